"""Array operations on concatenated sequences, each of which is followed by the end token."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.integer]
FloatArray = NDArray[np.float64]

# Follows each sequence, and so also precedes the next one. An array of tokens starts with it too.
END_TOKEN_ID = 0


class KeyCounts:
    """A counter of non-negative integers that takes and returns arrays."""

    def __init__(self, keys: IntArray, counts: IntArray) -> None:
        """Add up `counts` by `keys`."""
        distinct_keys, indices = np.unique(keys, return_inverse=True)
        # The sentinel exceeds all keys, so that every search returns a valid index.
        self._keys = np.concatenate([distinct_keys, [np.iinfo(np.int64).max]])
        self._counts = np.bincount(indices, counts, len(self._keys)).astype(np.int32)

    def get_counts(self, keys: IntArray) -> IntArray:
        indices = self._keys.searchsorted(keys)
        return np.where(self._keys[indices] == keys, self._counts[indices], 0)


def sum_by_sequence(tokens: IntArray, scores: FloatArray) -> FloatArray:
    """Return the total of `scores`, which has a value for each of `tokens[1:]`, by sequence."""
    sequence_indices = np.cumsum(tokens[:-1] == END_TOKEN_ID) - 1
    return np.asarray(np.bincount(sequence_indices, scores), float)


def stack_rows(rows: Sequence[Sequence[float]]) -> FloatArray:
    """Like `np.array`, which is slower because it infers the type and the shape."""
    return np.fromiter(chain.from_iterable(rows), float).reshape(len(rows), -1)


def get_code_points(text: str) -> IntArray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<i4")


def get_start_indices(lengths: IntArray) -> IntArray:
    """Return the index at which each sequence starts, if sequences of `lengths` are joined."""
    return np.asarray(lengths.cumsum() - lengths)


def concatenate_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    """Return the concatenation of `range(start, start + length)` for each start and length."""
    offsets = (starts - get_start_indices(lengths)).repeat(lengths)
    return np.asarray(offsets + np.arange(len(offsets)))
