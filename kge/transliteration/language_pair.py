"""Predicting target words from the words of one source: a language or a script."""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from cachetools import LRUCache
from msgspec import field

from kge.terms import Record
from kge.transliteration.decoder import GraphoneDecoder, ProbabilityByText, select_most_probable
from kge.transliteration.graphone_corpus import GraphoneCorpus, PairIndex
from kge.transliteration.patterns import NamePatterns
from kge.transliteration.source_names import COMMON_NOUN_ORIGIN
from kge.transliteration.tokenization import get_word_shape

ANY_SHAPE = ""  # The key of a rate among all words.

_MAX_OPTIONS_PER_WORD = 8
_MIN_OPTION_RATIO = 0.01  # To the probability of the best option.
# For a word in a personal name, the cap on occurrences that count against transliteration.
_MAX_COUNTEREXAMPLES = 2
# The weight of all origins together, in occurrences of a word with the queried origin.
_ORIGIN_PRIOR_WEIGHT = 1.5
# The weight of a pair that occurred once, with another origin.
_OTHER_ORIGIN_WEIGHT = 0.3
# A word is not decoded if the result would get less of its probability.
_MIN_DECODED_SHARE = 0.1
_MAX_CACHED_WORDS = 2048


class LanguagePairParameters(Record, frozen=True):
    """The stored form of a `LanguagePairModel`. All words are lowercase."""

    transliterations: GraphoneCorpus = field(name="spellings")
    # By source word and target word. A pair in `transliterations` with a count of 1 is omitted.
    pair_counts: dict[str, dict[str, int]] = field(name="written")
    # How often each source word was aligned to no target word.
    unaligned_counts: dict[str, int] = field(name="unmatched")
    # The fractions of rare words that were transliterated, and that were copied instead. A key is
    # a word shape, or the result of `get_origin_key` for one.
    transliteration_rates: dict[str, float] = field(name="spelled_share")
    patterns: NamePatterns
    copy_rates: dict[str, float] = field(default_factory=dict)
    # Like `pair_counts`, by the `get_origin_key` of a word whose origin decides its target.
    origin_pair_counts: dict[str, dict[str, int]] = field(default_factory=dict)


class WordQuery(NamedTuple):
    word: str
    origin: str = ""
    is_personal_name: bool = False  # Excludes translations: the surname Forest is not "Лес".
    is_decodable: bool = True  # Otherwise the options are attested words and a copy.


class WordPrediction(NamedTuple):
    # Lowercase target words. The missing probability is that of none being correct.
    options: ProbabilityByText
    attested_texts: Collection[str]  # The target words that the training data has for this word.


class _WordEvidence(NamedTuple):
    """What is known of a word before it is decoded, in occurrences."""

    counts: dict[str, float]
    counterexample_count: float
    attested_texts: Collection[str]
    copy_rate: float
    transliteration_rate: float

    @property
    def total(self) -> float:
        """Includes one occurrence, which copying and decoding share."""
        return sum(self.counts.values()) + self.counterexample_count + 1


def get_origin_key(text: str, origin: str) -> str:
    return f"{text}\t{origin}"


class LanguagePairModel:
    """Predicts target words from attested word pairs and from a graphone decoder."""

    def __init__(self, parameters: LanguagePairParameters) -> None:
        self.patterns = parameters.patterns
        self._parameters = parameters
        self._pair_index = PairIndex(parameters.transliterations)
        self._cache = LRUCache[WordQuery, WordPrediction](_MAX_CACHED_WORDS)

    @cached_property
    def decoder(self) -> GraphoneDecoder:
        return GraphoneDecoder(self._parameters.transliterations)

    def predict_words(self, queries: Collection[WordQuery]) -> dict[WordQuery, WordPrediction]:
        cached = {query: self._cache[query] for query in queries if query in self._cache}
        evidence_by_query = {
            query: self._collect_evidence(query) for query in queries if query not in cached
        }
        words_by_query = {
            query: (query.word.lower(), query.origin)
            for query, evidence in evidence_by_query.items()
            if query.is_decodable
            and evidence.transliteration_rate >= _MIN_DECODED_SHARE * evidence.total
        }
        words = set(words_by_query.values())
        decoded = self.decoder.transliterate_words(words) if words else {}
        predictions = {
            query: self._combine(
                query,
                evidence,
                decoded[words_by_query[query]] if query in words_by_query else {},
            )
            for query, evidence in evidence_by_query.items()
        }
        self._cache.update(predictions)
        return cached | predictions

    def find_origins(self, word: str) -> list[str]:
        """Return the origins of the names in which `word` was transliterated."""
        return list(self._pair_index.find_targets(word.lower()).values())

    def _collect_evidence(self, query: WordQuery) -> _WordEvidence:
        word, origin, parameters = query.word.lower(), query.origin, self._parameters
        transliterations = {
            text: _OTHER_ORIGIN_WEIGHT if origin and pair_origin not in {"", origin} else 1
            for text, pair_origin in self._pair_index.find_targets(word).items()
        }
        counts: dict[str, float] = {**transliterations, **parameters.pair_counts.get(word, {})}
        counterexample_count: float = parameters.unaligned_counts.get(word, 0)
        translations = [text for text in counts if text not in transliterations and text != word]
        shape = get_word_shape(query.word)
        origin_key = get_origin_key(shape, origin)
        rate_key = origin_key if origin_key in parameters.copy_rates else shape
        copy_rate = parameters.copy_rates.get(rate_key, parameters.copy_rates.get(ANY_SHAPE, 0))
        transliteration_rate = parameters.transliteration_rates.get(rate_key, 1)
        if shape == "II":  # A Roman numeral.
            copy_rate, transliteration_rate = 1, 0
        elif query.is_personal_name and len(word) > 1:
            counterexample_count += sum(map(counts.pop, translations))
            counterexample_count = min(counterexample_count, _MAX_COUNTEREXAMPLES)
            transliteration_rate = 1 - copy_rate
        # The surname Sand does not attest a spelling of the word "sand".
        attested_texts = translations if origin == COMMON_NOUN_ORIGIN else counts.keys()
        return _WordEvidence(
            counts, counterexample_count, attested_texts, copy_rate, transliteration_rate
        )

    def _combine(
        self, query: WordQuery, evidence: _WordEvidence, decoded: ProbabilityByText
    ) -> WordPrediction:
        word, total = query.word.lower(), evidence.total
        weights = {word: evidence.copy_rate / total}
        for text, probability in decoded.items():
            weight = evidence.transliteration_rate * probability / total
            weights[text] = weights.get(text, 0) + weight
        for text, count in evidence.counts.items():
            weights[text] = weights.get(text, 0) + count / total
        origin_key = get_origin_key(word, query.origin)
        if origin_counts := self._parameters.origin_pair_counts.get(origin_key, {}):
            total = sum(origin_counts.values()) + _ORIGIN_PRIOR_WEIGHT
            weights = {
                text: (origin_counts.get(text, 0) + _ORIGIN_PRIOR_WEIGHT * weight) / total
                for text, weight in weights.items()
            }
        return WordPrediction(
            select_most_probable(weights, _MAX_OPTIONS_PER_WORD, _MIN_OPTION_RATIO),
            (*evidence.attested_texts, *origin_counts),
        )
