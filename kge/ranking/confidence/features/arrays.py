"""Array operations that the feature modules share."""

from collections.abc import Callable, Hashable, Iterable, Sequence, Sized
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process

Array = NDArray[Any]
Features = dict[str, Array]
MISSING = -1.0  # The value of a feature that does not apply. Other values are rarely negative.


class Distinct[T](NamedTuple):
    """A sequence, stored as its distinct values in order of appearance."""

    values: list[T]
    indices: Array  # The index in `values` of each element.


class Groups(NamedTuple):
    """An assignment of rows to groups. The reductions return one value per group."""

    indices: Array  # The group of each row.
    group_count: int

    @property
    def sizes(self) -> Array:
        return np.bincount(self.indices, minlength=self.group_count)

    def sum(self, values: Array) -> Array:
        return np.bincount(self.indices, values, self.group_count)

    def mean(self, values: Array, weights: Array | None = None) -> Array:
        if weights is None:
            return divide(self.sum(values), self.sizes)
        return divide(self.sum(values * weights), self.sum(weights))

    def max(self, values: Array, where: Array | slice = np.s_[:]) -> Array:
        """Return the maximum of the rows that `where` selects, and at least `MISSING`."""
        maxima = np.full(self.group_count, MISSING)
        np.maximum.at(maxima, self.indices[where], values[where].astype(float))
        return maxima

    def min(self, values: Array) -> Array:
        minima = np.full(self.group_count, np.inf)
        np.minimum.at(minima, self.indices, values.astype(float))
        return np.where(np.isinf(minima), MISSING, minima)

    def rank(self, values: Array) -> Array:
        """Return each row's rank in its group by descending value, from 0. Ties keep row order."""
        order = np.lexsort((-values, self.indices))
        sizes = self.sizes
        ranks = np.empty(len(order), dtype=int)
        ranks[order] = np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes)
        return ranks

    def max_of_others(self, values: Array) -> Array:
        """Return, for each row, the maximum of the other rows in its group."""
        is_first = self.rank(values) == 0
        return np.where(
            is_first, self.max(values, ~is_first)[self.indices], self.max(values)[self.indices]
        )

    def join(self, other: Groups) -> tuple[Array, Array]:
        """Return the row indices of all pairs in the same group. `other` must be sorted."""
        sizes = other.sizes
        match_counts = sizes[self.indices]
        rows = np.repeat(np.arange(len(self.indices)), match_counts)
        offsets = (sizes.cumsum() - sizes)[self.indices] - (match_counts.cumsum() - match_counts)
        return rows, np.arange(len(rows)) + offsets[rows]


def group_by_length(lists: Sequence[Sized]) -> Groups:
    """Return the groups that assign each element of the concatenated `lists` to its list."""
    lengths = np.fromiter(map(len, lists), int)
    return Groups(np.repeat(np.arange(len(lists)), lengths), len(lists))


def divide(numerators: Array, denominators: Array) -> Array:
    """Return the quotients, with `MISSING` where a denominator is not positive."""
    quotients = np.full(len(denominators), MISSING)
    return np.divide(numerators, denominators, out=quotients, where=denominators > 0)


def to_columns(rows: Sequence[Sequence[float]], column_count: int) -> Array:
    return np.fromiter(chain.from_iterable(rows), float).reshape(-1, column_count).T


def find_distinct[T: Hashable](values: Sequence[T]) -> Distinct[T]:
    index_by_value = dict(zip(dict.fromkeys(values), count(), strict=False))
    return Distinct(list(index_by_value), np.fromiter(map(index_by_value.__getitem__, values), int))


def to_word_sets(keys: Iterable[str]) -> Array:
    """Return the set of words in each key. `<=` on two such arrays tests for subsets."""
    return np.fromiter((frozenset(key.split(" ")) for key in keys), object)


def are_nested(word_sets: Array, other_word_sets: Array) -> Array:
    """Return, for each pair of sets, whether one contains the other."""
    return np.asarray((word_sets <= other_word_sets) | (word_sets >= other_word_sets))


def compare_pairs(
    scorer: Callable[..., float], texts: Array, other_texts: Array, where: Array | slice = np.s_[:]
) -> Array:
    """Return the RapidFuzz score of each pair of texts that `where` selects, and 0 for the rest."""
    scores = np.zeros(len(texts), np.float32)
    scores[where] = process.cpdist(
        texts[where].tolist(), other_texts[where].tolist(), scorer=scorer, dtype=np.float32
    )
    return scores
