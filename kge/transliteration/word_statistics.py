"""How much a text looks like a name in the target language, by its whole words."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kge.transliteration.arrays import (
    END_TOKEN_ID,
    FloatArray,
    IntArray,
    KeyCounts,
    get_code_points,
    sum_by_sequence,
)

_SEPARATORS = "・·-\0"
_PSEUDOCOUNT = 2
_CODE_POINT_COUNT = 0x110000


class WordScores(NamedTuple):
    """Each array has one value per name."""

    known_share: FloatArray
    mean_log_count: FloatArray
    min_log_count: FloatArray
    # Positive if the endings of adjacent words agree, as in gender and case.
    agreement: FloatArray


class WordStatistics:
    def __init__(self, names: Sequence[str]) -> None:
        words, last_letters = _split_names(names)
        self._word_counts = Counter(words)
        is_pair, pairs = _encode_pairs(last_letters)
        distinct_pairs, counts = np.unique(pairs[is_pair], return_counts=True)
        self._ending_counts = [KeyCounts(keys, counts) for keys in _get_keys(distinct_pairs)]
        self._pair_count = int(counts.sum()) or 1

    def score_names(self, names: Sequence[str]) -> WordScores:
        words, last_letters = _split_names(names)
        log_counts = np.zeros(len(last_letters) - 1)
        log_counts[last_letters[1:] != END_TOKEN_ID] = np.log1p(
            [self._word_counts.get(word, 0) for word in words]
        )
        ends = np.flatnonzero(last_letters == END_TOKEN_ID)
        word_counts = (np.diff(ends) - 1).clip(min=1)
        known_counts = sum_by_sequence(last_letters, np.sign(log_counts))
        totals = sum_by_sequence(last_letters, log_counts)
        # An end token has the count 0, which must be the minimum only for a name without words.
        log_counts[ends[1:] - 1] = totals
        return WordScores(
            known_share=known_counts / word_counts,
            mean_log_count=totals / word_counts,
            min_log_count=np.minimum.reduceat(log_counts, ends[:-1]),
            agreement=sum_by_sequence(last_letters, self._compute_associations(last_letters)),
        )

    def _compute_associations(self, last_letters: IntArray) -> FloatArray:
        """Return the pointwise mutual information of each two adjacent `last_letters`."""
        is_pair, pairs = _encode_pairs(last_letters)
        left, right, observed = map(
            KeyCounts.get_counts, self._ending_counts, _get_keys(pairs), strict=True
        )
        expected = left / self._pair_count * right
        return np.asarray(np.log((observed + _PSEUDOCOUNT) / (expected + _PSEUDOCOUNT)) * is_pair)


def _split_names(names: Sequence[str]) -> tuple[list[str], IntArray]:
    """Return the lowercase words, and their last letters with an end token around each name."""
    text = "\n".join(["", *[name.replace("\n", " ") for name in names], ""]).lower()
    for separator in _SEPARATORS:
        text = text.replace(separator, " ")
    words = text.split()
    code_points = get_code_points(text)
    is_space = np.strings.isspace(code_points.view("<U1"))
    is_name_end = code_points == ord("\n")
    is_word_end = ~is_space & np.roll(is_space, -1)
    return words, np.where(is_name_end, END_TOKEN_ID, code_points)[is_name_end | is_word_end]


def _encode_pairs(last_letters: IntArray) -> tuple[NDArray[np.bool], IntArray]:
    """Return whether each two adjacent `last_letters` are in one name, and both as one number."""
    left, right = last_letters[:-1].astype(np.int64), last_letters[1:]
    return (left != END_TOKEN_ID) & (right != END_TOKEN_ID), left * _CODE_POINT_COUNT + right


def _get_keys(pairs: IntArray) -> list[IntArray]:
    """Return the left letters, the right letters and the `pairs`."""
    return [*np.divmod(pairs, _CODE_POINT_COUNT), pairs]
