"""Training boosted trees with LightGBM, and converting them to plain arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kge.io.extras import import_extra
from kge.ranking.confidence.forest import FOLD_COUNT, Forest

_TREE_DEPTH = 7
_SPLITS_PER_TREE = 2**_TREE_DEPTH - 1
_LIGHTGBM_PARAMETERS = {
    "objective": "binary",
    "max_depth": _TREE_DEPTH,
    "num_leaves": 80,
    "min_data_in_leaf": 40,
    "feature_fraction": 0.3,
    "bagging_fraction": 0.5,
    "bagging_freq": 1,
    "lambda_l2": 20,
    "max_bin": 63,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}
_TOTAL_LEARNING_RATE = 30  # The learning rate times the number of trees.
_MAX_LEARNING_RATE = 0.3
# More of these never makes a name less likely to be correct, whatever the noise in the data.
_INCREASING_FEATURES = {
    "sitelink",
    "support",
    "support_lead",
    "pooled_reliability_for",
    "single_reliability_for",
    "learned_lead",
    "agreeing_labels",
}


class TrainingSet(NamedTuple):
    feature_names: list[str]
    matrix: NDArray[np.float32]  # One row per candidate name.
    is_correct: NDArray[np.bool]
    folds: NDArray[np.int64]


def train_forests(
    training_set: TrainingSet, tree_count: int, total_learning_rate: float = _TOTAL_LEARNING_RATE
) -> Sequence[Forest]:
    """Train one forest per fold, on all the other folds."""
    lightgbm = import_extra("lightgbm", "fit")
    parameters = _LIGHTGBM_PARAMETERS | {
        "learning_rate": min(_MAX_LEARNING_RATE, total_learning_rate / tree_count),
        "monotone_constraints": [
            int(name in _INCREASING_FEATURES) for name in training_set.feature_names
        ],
    }
    dataset = lightgbm.Dataset(training_set.matrix, training_set.is_correct, params=parameters)
    subsets = (
        dataset.subset(np.flatnonzero(training_set.folds != fold).tolist())
        for fold in range(FOLD_COUNT)
    )
    return [
        _convert_trees(lightgbm.train(parameters, subset, tree_count).dump_model(), tree_count)
        for subset in subsets
    ]


def _convert_trees(model: dict[str, Any], tree_count: int) -> Forest:
    forest = Forest(
        np.zeros((tree_count, _SPLITS_PER_TREE), np.uint8),
        np.zeros((tree_count, _SPLITS_PER_TREE), np.float32),
        np.zeros((tree_count, _SPLITS_PER_TREE + 1), np.float16),
    )
    for tree_index, tree in enumerate(model["tree_info"]):
        _copy_subtree(tree["tree_structure"], forest, tree_index, node_index=0)
    return forest


def _copy_subtree(node: dict[str, Any], forest: Forest, tree_index: int, node_index: int) -> None:
    """Copy `node` into `forest`, repeating shallow leaves so that the tree is complete."""
    if node_index >= _SPLITS_PER_TREE:
        forest.leaves[tree_index, node_index - _SPLITS_PER_TREE] = node["leaf_value"]
        return
    forest.features[tree_index, node_index] = node.get("split_feature", 0)
    forest.thresholds[tree_index, node_index] = node.get("threshold", 0)
    _copy_subtree(node.get("left_child", node), forest, tree_index, 2 * node_index + 1)
    _copy_subtree(node.get("right_child", node), forest, tree_index, 2 * node_index + 2)
