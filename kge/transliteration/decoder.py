"""Transliterating words by beam search over a joint n-gram model of graphones."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from itertools import batched
from operator import itemgetter

import numpy as np
import regex
from anyascii import anyascii

from kge.transliteration.arrays import (
    END_TOKEN_ID,
    FloatArray,
    IntArray,
    get_code_points,
    sum_by_sequence,
)
from kge.transliteration.beam_search import search_paths
from kge.transliteration.graphone_corpus import GraphoneCorpus
from kge.transliteration.ngram_trie import NGramTrie
from kge.transliteration.ngrams import NGramModel
from kge.transliteration.origin_model import OriginModel
from kge.transliteration.tokenization import decompose_letters

# Alternative texts, in order of descending probability.
ProbabilityByText = dict[str, float]
# A lowercase word and its `SourceName.origin`.
WordWithOrigin = tuple[str, str]

_ORDER = 5
_ORIGIN_WEIGHT = 0.6
_MAX_RESULTS_PER_WORD = 8
_WORDS_PER_BATCH = 512
# A Hangul letter outside a syllable, an initial mark, or a vowel sign that follows a vowel.
_MALFORMED_SYLLABLE = regex.compile(
    r"[\u1100-\u11ff]|^\p{M}"
    r"|[\p{InSC=Vowel_Dependent}\p{InSC=Vowel_Independent}][\p{InSC=Vowel_Dependent}&&\p{M}]",
    regex.V1 | regex.MULTILINE,
)


class GraphoneDecoder:
    """Searches with a left-to-right n-gram model, and rescores with a right-to-left one."""

    def __init__(self, corpus: GraphoneCorpus) -> None:
        self._trie = NGramTrie(corpus.tokens, _ORDER)
        self._forward_model = NGramModel(self._trie)
        self._backward_model = NGramModel(self._trie, is_backward=True)
        self._origin_model = OriginModel(corpus) if any(corpus.origins) else None
        self._segments = ["\0", *(graphone[1:] for graphone in corpus.graphones)]  # By token.
        self._letters = corpus.letters  # Sorted, so the tokens of a letter are consecutive.
        self._alphabet = frozenset(graphone[0] for graphone in corpus.graphones)

    def transliterate_words(
        self, words: Collection[WordWithOrigin]
    ) -> dict[WordWithOrigin, ProbabilityByText]:
        """Transliterate `words`. A word with an unknown letter gets an empty result."""
        letters_by_word = {
            word: letters for word in words if (letters := self._map_letters(word[0]))
        }
        by_length = sorted(letters_by_word, key=lambda word: len(letters_by_word[word]))
        weights_by_word: dict[WordWithOrigin, dict[str, float]] = {word: {} for word in words}
        for batch in batched(by_length, _WORDS_PER_BATCH):
            token_ranges = self._find_token_ranges([letters_by_word[word] for word in batch])
            word_indices, scores, paths = search_paths(
                self._trie, self._forward_model, *token_ranges
            )
            path_words = [batch[index] for index in word_indices.tolist()]
            weights = np.exp(self._rescore(np.append(END_TOKEN_ID, paths), scores, path_words))
            texts = "".join([self._segments[token] for token in paths.tolist()])[:-1]
            for word, text, weight in zip(
                path_words,
                unicodedata.normalize("NFC", texts).split("\0"),
                weights.tolist(),
                strict=True,
            ):
                word_weights = weights_by_word[word]
                word_weights[text] = word_weights.get(text, 0) + weight
        return {word: _normalize_weights(weights) for word, weights in weights_by_word.items()}

    def _find_token_ranges(self, words: Sequence[str]) -> tuple[IntArray, IntArray]:
        """Return the first token and the token count of each letter, by position and word."""
        width = max(map(len, words)) + 1
        text = "".join([word.ljust(width, "\0") for word in words])
        letters = get_code_points(text).reshape(len(words), width).T
        first_tokens = self._letters.searchsorted(letters)
        return first_tokens, self._letters.searchsorted(letters, "right") - first_tokens

    def _rescore(
        self, tokens: IntArray, forward_scores: FloatArray, words: Sequence[WordWithOrigin]
    ) -> FloatArray:
        """Combine each path's scores. The backward one captures dependencies on later letters."""
        backward_scores = sum_by_sequence(tokens, self._backward_model.score_sequences(tokens))
        scores = (forward_scores + backward_scores) / 2
        if self._origin_model:
            origins = [origin for _, origin in words]
            scores += _ORIGIN_WEIGHT * self._origin_model.score_sequences(tokens, origins)
        return scores

    def _map_letters(self, word: str) -> str:
        """Return `word` with unknown letters converted to ASCII, or "" if any remain unknown."""
        letters = decompose_letters(word)
        if self._alphabet.issuperset(letters):
            return letters
        letters = "".join(
            letter if letter in self._alphabet else anyascii(letter).lower() for letter in letters
        )
        return letters if self._alphabet.issuperset(letters) else ""


def _normalize_weights(weights: dict[str, float]) -> ProbabilityByText:
    """Return the most probable non-empty texts, with weights divided by the total of all texts."""
    if _MALFORMED_SYLLABLE.search("\n".join(weights)):
        weights = {text: weights[text] for text in weights if not _MALFORMED_SYLLABLE.search(text)}
    total = sum(weights.values())
    weights.pop("", None)
    top_weights = select_most_probable(weights, _MAX_RESULTS_PER_WORD)
    return {text: weight / total for text, weight in top_weights.items()}


def select_most_probable(
    probabilities: Mapping[str, float], count: int, min_ratio: float = 0
) -> ProbabilityByText:
    """Return up to `count` of the highest values that exceed `min_ratio` times the highest."""
    items = sorted(probabilities.items(), key=itemgetter(1), reverse=True)[:count]
    while items and items[-1][1] <= min_ratio * items[0][1]:
        items.pop()
    return dict(items)
