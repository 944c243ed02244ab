"""Boosted trees stored as arrays, so that inference needs only NumPy and no pickle."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from kge.io.files import hash_file

FOLD_COUNT = 5
# These keep the intermediate arrays within the CPU cache.
_ROWS_PER_BATCH, _SPLITS_PER_BLOCK = 512, 256


def get_fold(entity_id: str) -> int:
    """Return the cross-validation fold of an entity, which is the same in every process."""
    return zlib.crc32(entity_id.encode()) % FOLD_COUNT


class _InferenceLayout(NamedTuple):
    # The distinct splits of all trees.
    features: NDArray[np.int64]
    thresholds: NDArray[np.float32]
    splits_by_level: list[NDArray[np.intp]]  # Indices of distinct splits, by node and tree.
    leaves: NDArray[np.float64]  # The leaves of all trees, concatenated.
    leaf_offsets: NDArray[np.int64]  # The index of each tree's first leaf.


@dataclass(frozen=True)
class Forest:
    """Complete binary trees, one per row. The children of node n are 2n + 1 and 2n + 2."""

    features: NDArray[np.uint8]  # The index of the feature that each split tests.
    thresholds: NDArray[np.float32]  # A greater value selects the right child.
    leaves: NDArray[np.float16]

    def predict_log_odds(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """Return the sum of the trees' outputs for each row of features in `matrix`.

        Sums of 16-bit floats are exact in 64 bits, so a row's result does not depend on its batch.
        """
        log_odds = np.empty(len(matrix))
        for start in range(0, len(matrix), _ROWS_PER_BATCH):
            rows = np.s_[start : start + _ROWS_PER_BATCH]
            leaf_indices = self._find_leaves(matrix[rows]) + self._layout.leaf_offsets
            log_odds[rows] = self._layout.leaves.take(leaf_indices).sum(0)
        return log_odds

    def _find_leaves(self, matrix: NDArray[np.float32]) -> NDArray[np.uint8]:
        """Return the index of the leaf that each tree (axis 0) selects for each row (axis 1).

        Each distinct split is tested once. The rows that reach a node are kept as a bit set, so
        one operation moves them all down a level.
        """
        layout, tree_count = self._layout, len(self.features)
        passing_rows = self._test_splits(matrix)
        node_rows = np.full((1, tree_count, passing_rows.shape[1]), 0xFF, np.uint8)
        leaves = np.zeros((tree_count, len(matrix)), np.uint8)
        for splits in layout.splits_by_level:
            child_rows = np.empty((len(node_rows), 2, *node_rows.shape[1:]), np.uint8)
            left_rows, right_rows = child_rows[:, 0], child_rows[:, 1]
            np.bitwise_and(node_rows, passing_rows.take(splits, axis=0), out=right_rows)
            np.bitwise_xor(node_rows, right_rows, out=left_rows)
            goes_right = np.unpackbits(np.bitwise_or.reduce(right_rows), axis=1, count=len(matrix))
            leaves += leaves + goes_right
            node_rows = child_rows.reshape(-1, *node_rows.shape[1:])
        return leaves

    def _test_splits(self, matrix: NDArray[np.float32]) -> NDArray[np.uint8]:
        """Return, for each distinct split, the bit set of the rows that go to the right."""
        layout, columns = self._layout, np.ascontiguousarray(matrix.T)
        passing_rows = np.empty((len(layout.features), math.ceil(len(matrix) / 8)), np.uint8)
        for start in range(0, len(passing_rows), _SPLITS_PER_BLOCK):
            block = np.s_[start : start + _SPLITS_PER_BLOCK]
            is_greater = columns[layout.features[block]] > layout.thresholds[block]
            passing_rows[block] = np.packbits(is_greater, axis=1)
        return passing_rows

    @cached_property
    def _layout(self) -> _InferenceLayout:
        tree_count, split_count = self.features.shape
        split_ids = self.features.astype(np.int64) << 32 | self.thresholds.view(np.uint32)
        distinct_ids, splits = np.unique(split_ids.T.ravel(), return_inverse=True)
        level_starts = [2**level - 1 for level in range(1, split_count.bit_length())]
        return _InferenceLayout(
            features=distinct_ids >> 32,
            thresholds=distinct_ids.astype(np.uint32).view(np.float32)[:, None],
            splits_by_level=np.split(splits.reshape(split_count, tree_count), level_starts),
            leaves=self.leaves.astype(np.float64).ravel(),
            leaf_offsets=np.arange(tree_count)[:, None] * (split_count + 1),
        )


def save_forests(path: Path, forests: Sequence[Forest], metadata: object) -> None:
    """Write an `.npz` file with `forests` as arrays, and `metadata` as JSON."""
    arrays: dict[str, Any] = {
        field.name: np.stack([getattr(forest, field.name) for forest in forests])
        for field in fields(Forest)
    }
    encoded_metadata = np.frombuffer(msgspec.json.encode(metadata, order="sorted"), np.uint8)
    np.savez_compressed(path, metadata=encoded_metadata, **arrays)


def load_forests[T](path: Path, metadata_type: type[T]) -> tuple[list[Forest], T]:
    with np.load(path, allow_pickle=False) as archive:
        forests = map(Forest, *(archive[field.name] for field in fields(Forest)), strict=True)
        return list(forests), msgspec.json.decode(archive["metadata"].tobytes(), type=metadata_type)


def hash_model_file(path: Path) -> str:
    return hash_file(path)[:12]
