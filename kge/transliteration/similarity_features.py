"""The reranker's features of how similar a hypothesis is to the alternatives."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Indel
from rapidfuzz.process import cpdist

from kge.transliteration.arrays import (
    FloatArray,
    IntArray,
    concatenate_ranges,
    get_start_indices,
)
from kge.transliteration.hypotheses import HypothesisSet
from kge.transliteration.source_labels import MAX_SOURCE_LABELS

_MIN_WEIGHT = 1e-4  # That of a hypothesis that is only a copy.


def compute_similarities(
    sets: Sequence[HypothesisSet], weights: FloatArray, sizes: IntArray
) -> FloatArray:
    """Return each hypothesis's expected similarity to the others, and to the labels' renderings.

    `weights` has those of the source labels of each set, and `sizes` its number of hypotheses.
    """
    # A reference is in a column: 0 for the hypotheses, else the index of its source label. The
    # first label is left out, because it already dominates the probabilities.
    keys, references = list[str](), list[str]()
    values, columns, reference_counts = list[float](), list[int](), list[int]()
    for set_ in sets:
        keys += set_.hypotheses_by_key
        groups = set_.best_renderings | {
            0: {
                key: hypothesis.mean_probability + hypothesis.generic_word_score + _MIN_WEIGHT
                for key, hypothesis in set_.hypotheses_by_key.items()
            }
        }
        for column, group in groups.items():
            references += group
            values += group.values()
            columns += [column] * len(group)
        reference_counts.append(sum(map(len, groups.values())))
    # Each pair is a row and a reference of its set.
    pair_counts = np.repeat(reference_counts, sizes)
    rows = np.arange(len(keys)).repeat(pair_counts)
    indices = concatenate_ranges(
        get_start_indices(np.array(reference_counts)).repeat(sizes), pair_counts
    )
    similarities = cpdist(
        np.array(keys, object)[rows].tolist(),
        np.array(references, object)[indices].tolist(),
        scorer=Indel.normalized_similarity,
    )
    cells = rows * MAX_SOURCE_LABELS + np.array(columns)[indices]
    pair_values = np.array(values)[indices]
    totals, weighted = (
        np.bincount(cells, summands, len(keys) * MAX_SOURCE_LABELS).reshape(len(keys), -1)
        for summands in (pair_values, pair_values * similarities)
    )
    means = weighted / np.where(totals, totals, 1)
    other_weights = (weights.repeat(sizes, axis=0) * (totals > 0))[:, 1:]
    weight_totals = other_weights.sum(axis=1)
    features = np.column_stack(
        [
            means[:, 0],
            (means[:, 1:] * other_weights).sum(axis=1) / np.where(weight_totals, weight_totals, 1),
            means[:, 1:].sum(axis=1) / 3,
            means[:, 1:].max(axis=1),
        ]
    )
    maxima = np.maximum.reduceat(features, get_start_indices(sizes)).repeat(sizes, axis=0)
    return np.hstack([features, 4 * (features - maxima).clip(min=-0.4)])
