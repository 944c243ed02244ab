"""Aligning the words of a name with the words of its equivalent in another language."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz import fuzz

from kge.languages.phonetics import get_phonetic_key
from kge.transliteration.tokenization import TokenizedName, WordPair, has_han

# The share of its target word's occurrences that a translation must have. Without it, the
# asteroid "8001 Ramsden", or 小行星8001, would teach that Ramsden is 小行星.
MIN_TRANSLATION_SHARE = 0.03
_MIN_MERGE_GAIN = 0.1
_MIN_LINK_SIMILARITY = 0.55
_MIN_MATCH_SIMILARITY = 0.7
_MIN_DICE_COEFFICIENT = 0.25
_NON_INITIAL_VOWEL = re.compile("(?<=.)[aeiouh]")


class WordAlignment(NamedTuple):
    source: TokenizedName
    target: TokenizedName
    links: dict[int, int]  # The target word index for each aligned source word index.

    @property
    def word_pairs(self) -> list[WordPair]:
        """The aligned words, in lowercase."""
        return [
            (self.source.words[source_index].lower(), self.target.words[target_index].lower())
            for source_index, target_index in self.links.items()
        ]

    def get_target_context(self, start: int, end: int) -> tuple[str, str] | None:
        """Return the target text around `source.words[start:end]`, if they stay adjacent in it."""
        indices = [self.links[index] for index in range(start, end) if index in self.links]
        if len(indices) < end - start or max(indices) - min(indices) >= len(indices):
            return None
        return self.target.get_context(min(indices), max(indices) + 1)

    def get_unaligned_pairs(self) -> dict[tuple[int, int], WordPair]:
        """Return all pairs of unaligned words, in lowercase, by source and target index."""
        return {
            (source_index, target_index): (source_word.lower(), target_word.lower())
            for source_index, source_word in enumerate(self.source.words)
            if source_index not in self.links
            for target_index, target_word in enumerate(self.target.words)
            if target_index not in self.links.values()
        }

    def add_links(self, scores: Mapping[tuple[int, int], float], min_score: float) -> None:
        """Link unaligned words greedily, given `scores` by source and target index."""
        for (source, target), score in sorted(scores.items(), key=lambda item: -item[1]):
            if (
                score >= min_score
                and source not in self.links
                and target not in self.links.values()
            ):
                self.links[source] = target


def align_words(name_pairs: Sequence[tuple[TokenizedName, TokenizedName]]) -> list[WordAlignment]:
    """Link words by phonetic similarity, then by co-occurrence, then if only one pair remains."""
    alignments = [WordAlignment(source, target, {}) for source, target in name_pairs]
    for alignment in alignments:
        # In a shorter target, a run of Han characters can cover a name and its adjacent words.
        is_target_shorter = len(alignment.source.words) > len(alignment.target.words)
        similarities = {
            indices: compute_phonetic_similarity(source_word, target_word)
            for indices, (source_word, target_word) in alignment.get_unaligned_pairs().items()
            if not (is_target_shorter and has_han(target_word))
        }
        alignment.add_links(similarities, _MIN_LINK_SIMILARITY)
    pair_counts = Counter(
        pair for alignment in alignments for pair in set(alignment.get_unaligned_pairs().values())
    )
    source_counts = Counter(word.lower() for source, _ in name_pairs for word in source.words)
    target_counts = Counter(word.lower() for _, target in name_pairs for word in target.words)
    for alignment in alignments:
        dice_coefficients = {
            indices: 2 * pair_counts[pair] / (source_counts[pair[0]] + target_counts[pair[1]])
            for indices, pair in alignment.get_unaligned_pairs().items()
            if pair_counts[pair] > 1
        }
        alignment.add_links(dice_coefficients, _MIN_DICE_COEFFICIENT)
        if len(remaining := alignment.get_unaligned_pairs()) == 1:
            [(indices, pair)] = remaining.items()
            if pair_counts[pair] >= MIN_TRANSLATION_SHARE * target_counts[pair[1]]:
                alignment.links.update([indices])
    return alignments


def merge_source_words(source: TokenizedName, target: TokenizedName) -> TokenizedName:
    """Join adjacent words of `source` that `target` writes as one: "Sa Kaeo" for สระแก้ว."""

    def get_similarity(word: str) -> float:
        return max(compute_phonetic_similarity(word, other) for other in target.words)

    words, separators = list(source.words), list(source.separators)
    for index in reversed(range(len(words) - 1)):
        first, second = words[index : index + 2]
        similarity = get_similarity(first + second)
        best_part = max(get_similarity(first), get_similarity(second))
        if similarity > max(_MIN_LINK_SIMILARITY, best_part + _MIN_MERGE_GAIN):
            words[index : index + 2] = [first + second.lower()]
            del separators[index + 1]
    return TokenizedName(tuple(words), tuple(separators))


def is_phonetic_match(pair: WordPair) -> bool:
    """Return whether the two words sound similar enough to be trusted as a transliteration."""
    return compute_phonetic_similarity(*pair) >= _MIN_MATCH_SIMILARITY


@lru_cache(1 << 16)
def compute_phonetic_similarity(word: str, other_word: str) -> float:
    """Return a similarity from 0 to 1 for two words in any scripts."""
    (key, skeleton), (other_key, other_skeleton) = _get_keys(word), _get_keys(other_word)
    return (fuzz.ratio(key, other_key) + fuzz.ratio(skeleton, other_skeleton)) / 200 if key else 0


def get_phonetic_name_key(name: str) -> str:
    return "".join([_get_keys(word)[0] for word in name.split()])


@lru_cache(1 << 16)
def _get_keys(word: str) -> tuple[str, str]:
    """Return the phonetic key and its consonant skeleton.

    Vowels are unreliable: Arabic and Hebrew omit them, and Japanese inserts them.
    """
    key = get_phonetic_key(word.lower())
    return key, _NON_INITIAL_VOWEL.sub("", key)
