"""Precision, recall and F1 from counts, with bootstrap intervals and a paired test."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

# The last axis holds the numerator and denominator of precision, then those of recall.
CountArray = NDArray[np.float64]

MEANINGS = {
    "coverage": (
        "predicted names against the names rated correct. P is the share of predicted names that "
        "are correct, and R the share of correct names that are predicted."
    ),
    "precision": (
        "the benchmark's task of detecting wrong names. P is the share of rated names that are "
        "judged as the raters did, and R the share of wrong names that are not predicted."
    ),
    "new_names": (
        "coverage of only the names that Wikidata lacked. An unrated name counts as wrong, so P "
        "is a lower bound."
    ),
    "flags": "Wikidata's names that are not predicted, against the names rated wrong.",
    "coverage_relaxed": "coverage by entity, for which one correct name suffices.",
    "precision_relaxed": "precision by entity, for which one detected wrong name suffices.",
}
_SAMPLE_COUNT = 1000


class Percentages(NamedTuple):
    precision: NDArray[np.float64]
    recall: NDArray[np.float64]
    f1: NDArray[np.float64]


class Measure(Struct, frozen=True):
    """Precision, recall and F1 of one metric, in percent, rounded to two decimals."""

    P: float
    R: float
    F1: float
    interval: tuple[float, float]  # The 95% interval of F1, by bootstrap over the entities.
    counts: tuple[int, ...]  # The numerator and denominator of P, then those of R.
    threshold: float | None  # The minimum score of a predicted name. None if cross-validated.
    entities: int  # The number of entities scored.
    unanswered: int  # How many of those have no prediction at any score.
    left_out: dict[str, int]  # The number of other entities, by reason.
    meaning: str

    def compute_unrounded(self) -> tuple[float, ...]:
        """Return P, R and F1. Rounding the rounded fields again could change the last digit."""
        return tuple(map(float, compute_percentages(np.array(self.counts, dtype=float))))


Scores = dict[str, Measure]  # By metric.


class PairedCounts(NamedTuple):
    """The counts of two systems on the same entities, with one row per entity."""

    entity_ids: Sequence[str]
    baseline: CountArray
    extended: CountArray


class PairedTest(Struct, frozen=True):
    """The F1 of two systems on the same entities, in percent."""

    baseline: float
    extended: float
    gain: float
    interval: tuple[float, float]  # The 95% interval of `gain`, by paired bootstrap.
    p_value: float  # Two-sided, by approximate randomization.


def compute_percentages(totals: CountArray) -> Percentages:
    precision = 100 * totals[..., 0] / np.maximum(totals[..., 1], 1)
    recall = 100 * totals[..., 2] / np.maximum(totals[..., 3], 1)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-9)
    return Percentages(precision, recall, f1)


@lru_cache(16)  # The systems of a table share their samples in each language.
def draw_bootstrap_weights(entity_count: int) -> NDArray[np.uint8]:
    """Return how often each entity is drawn, with one row per sample. The result is seeded."""
    probabilities = np.full(entity_count, 1 / entity_count)
    weights = np.random.default_rng(0).multinomial(entity_count, probabilities, _SAMPLE_COUNT)
    return weights.astype(np.uint8)  # The mean is 1, and even 20 is practically impossible.


def resample_clusters(cluster_ids: Sequence[str], rows: ArrayLike) -> NDArray[np.float64]:
    """Return the column sums of `rows`, followed by a row of sums per bootstrap resample.

    Rows with equal `cluster_ids` are correlated, so they are drawn together.
    """
    values = np.asarray(rows, np.float64)
    unique_ids, cluster_indices = np.unique(cluster_ids, return_inverse=True)
    cluster_sums = np.zeros((len(unique_ids), values.shape[1]))
    np.add.at(cluster_sums, cluster_indices, values)
    resampled_sums = draw_bootstrap_weights(len(unique_ids)) @ cluster_sums
    return np.vstack([cluster_sums.sum(axis=0), resampled_sums])


def compute_interval(samples: NDArray[np.float64]) -> tuple[float, float]:
    lower, upper = round_percentages(np.percentile(samples, [2.5, 97.5]))
    return lower, upper


def round_percentages(values: Iterable[float | NDArray[np.float64]]) -> list[float]:
    return [round(float(value), 2) for value in values]


def run_paired_test(groups: Sequence[PairedCounts]) -> PairedTest:
    """Test the difference in the mean F1 of `groups`, such as languages.

    An entity that occurs in several groups is resampled and swapped in all of them at once.
    """
    entity_ids = sorted({entity_id for group in groups for entity_id in group.entity_ids})
    index_by_id = {entity_id: index for index, entity_id in enumerate(entity_ids)}
    weights = draw_bootstrap_weights(len(entity_ids))
    is_swapped = np.random.default_rng(1).integers(2, size=weights.shape, dtype=bool)
    f1_pairs, resampled_gains, swapped_gains = [], [], []
    for group_ids, baseline, extended in groups:
        columns = [index_by_id[entity_id] for entity_id in group_ids]
        totals = np.array([baseline.sum(axis=0), extended.sum(axis=0)])
        f1_pairs.append(compute_percentages(totals).f1)
        group_weights, shifts = weights[:, columns], is_swapped[:, columns] @ (extended - baseline)
        resampled_gains.append(_compute_gain(group_weights @ baseline, group_weights @ extended))
        swapped_gains.append(_compute_gain(totals[0] + shifts, totals[1] - shifts))
    baseline_f1, extended_f1 = np.mean(f1_pairs, axis=0)
    gain = extended_f1 - baseline_f1
    extreme_count = np.sum(np.abs(np.mean(swapped_gains, axis=0)) >= abs(gain) - 1e-9)
    baseline_f1, extended_f1, gain = round_percentages((baseline_f1, extended_f1, gain))
    interval = compute_interval(np.mean(resampled_gains, axis=0))
    p_value = round(float(extreme_count + 1) / (_SAMPLE_COUNT + 1), 3)
    return PairedTest(baseline_f1, extended_f1, gain, interval, p_value)


def _compute_gain(baseline: CountArray, extended: CountArray) -> NDArray[np.float64]:
    return compute_percentages(extended).f1 - compute_percentages(baseline).f1
