"""WikiKGE-10's two tasks as its authors score them, and metrics for new names and flags.

Each precision and recall is a ratio of sums, and every predicted name changes those sums by a
fixed delta. Scores, bootstrap intervals and threshold curves all derive from these deltas.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from kge.evaluation.benchmark_files import ExistingNames, GoldNames, Predictions
from kge.evaluation.measures import (
    MEANINGS,
    CountArray,
    Measure,
    Scores,
    compute_interval,
    compute_percentages,
    draw_bootstrap_weights,
    round_percentages,
)

BENCHMARK_METRICS = ("coverage", "precision")
METRICS = (*BENCHMARK_METRICS, "new_names", "flags")
# By metric: the count that is zero for an entity that cannot affect it, and the reason.
_EXCLUSIONS = {
    "coverage": (3, "from coverage, for having no correct name"),
    "precision": (1, "from precision, for having no rated name"),
    "flags": (1, "from flags, for having no name in Wikidata"),
}
_CountRows = list[tuple[int, int, int, int]]  # One row of counts for each of `METRICS`.


class Thresholds(Struct, frozen=True):
    """The minimum score of a predicted name, for each metric. The defaults are the paper's."""

    coverage: float = 2
    precision: float = 1
    new_names: float = 2
    flags: float = 1


def get_benchmark_key(name: str) -> str:
    """Normalize `name` as the authors do. Dropping combining marks suits only their languages."""
    return "".join(
        character for character in name.lower() if character.isalnum() or character == " "
    )


class MetricCounts:
    """The counts of one set of predictions, at any threshold.

    The metrics "new_names" and "flags" are computed only if `existing_by_id` is passed.
    """

    def __init__(
        self,
        gold_by_id: Mapping[str, GoldNames],
        predictions: Predictions,
        existing_by_id: Mapping[str, ExistingNames] | None = None,
    ) -> None:
        self._metrics = BENCHMARK_METRICS if existing_by_id is None else METRICS
        self.entity_ids = list(gold_by_id)
        self._is_unanswered = np.array([not predictions.get(key) for key in gold_by_id])
        self._unrated_count = len(predictions.keys() - gold_by_id.keys())
        baselines, entity_indices, scores, deltas = [], [], [], []
        for entity_index, (entity_id, gold) in enumerate(gold_by_id.items()):
            existing = existing_by_id.get(entity_id) if existing_by_id else None
            rated_names = _RatedNames(gold, existing.values if existing else ())
            baselines.append(rated_names.count_without_predictions())
            max_score_by_key = {
                get_benchmark_key(prediction.name): prediction.score
                for prediction in sorted(
                    predictions.get(entity_id, ()), key=lambda prediction: prediction.score
                )
            }
            entity_indices += [entity_index] * len(max_score_by_key)
            scores += list(max_score_by_key.values())
            deltas += [rated_names.compute_deltas(key) for key in max_score_by_key]
        self._baselines = np.array(baselines, dtype=float).reshape(-1, len(METRICS), 4)
        self._deltas = np.array(deltas, dtype=float).reshape(-1, len(METRICS), 4)
        self._entity_indices = np.array(entity_indices, dtype=int)
        self._scores = np.array(scores, dtype=float)

    def compute_scores(self, thresholds: Thresholds) -> Scores:
        return self.summarize_counts(self.count_by_entity(thresholds), thresholds)

    def summarize_counts(
        self, counts_by_metric: Mapping[str, CountArray], thresholds: Thresholds | None = None
    ) -> Scores:
        """Return the measure of each metric, from counts with a row for each of `entity_ids`."""
        bootstrap_weights = draw_bootstrap_weights(len(self.entity_ids)).astype(float)
        scores = {}
        for metric, counts in counts_by_metric.items():
            base_metric, totals = metric.removesuffix("_relaxed"), counts.sum(axis=0)
            is_scored, left_out = self._find_scored_entities(base_metric)
            precision, recall, f1 = round_percentages(compute_percentages(totals))
            scores[metric] = Measure(
                precision,
                recall,
                f1,
                interval=compute_interval(compute_percentages(bootstrap_weights @ counts).f1),
                counts=tuple(map(int, totals)),
                threshold=getattr(thresholds, base_metric) if thresholds else None,
                entities=int(is_scored.sum()),
                unanswered=int(self._is_unanswered[is_scored].sum()),
                left_out={reason: count for reason, count in left_out.items() if count},
                meaning=MEANINGS[metric],
            )
        return scores

    def _find_scored_entities(self, metric: str) -> tuple[NDArray[np.bool], dict[str, int]]:
        """Return which entities affect `metric`, and the number of the others by reason."""
        is_scored = np.ones(len(self.entity_ids), dtype=bool)
        left_out = {"predicted, but not in the gold file": self._unrated_count}
        if metric in _EXCLUSIONS:
            column, reason = _EXCLUSIONS[metric]
            is_scored = self._baselines[:, METRICS.index(metric), column] > 0
            left_out[reason] = int(np.sum(~is_scored))
        return is_scored, left_out

    def count_by_entity(self, thresholds: Thresholds) -> dict[str, CountArray]:
        """Return the counts by metric, with one row per entity."""
        counts = {}
        for index, metric in enumerate(self._metrics):
            counts[metric] = self._baselines[:, index].copy()
            is_predicted = self._scores >= getattr(thresholds, metric)
            np.add.at(
                counts[metric],
                self._entity_indices[is_predicted],
                self._deltas[is_predicted, index],
            )
        return counts | _compute_relaxed_counts(counts["coverage"], counts["precision"])

    def count_by_threshold(
        self, metric: str, thresholds: NDArray[np.int64], is_included: NDArray[np.bool]
    ) -> CountArray:
        """Return the counts of `metric` summed over the included entities, by threshold."""
        index, is_selected = METRICS.index(metric), is_included[self._entity_indices]
        is_predicted = self._scores[is_selected] >= thresholds[:, None]
        deltas = is_predicted @ self._deltas[is_selected, index]
        return np.asarray(self._baselines[is_included, index].sum(axis=0) + deltas)


class _RatedNames:
    """The benchmark keys of one entity's correct, incorrect and existing names."""

    def __init__(self, gold: GoldNames, existing_names: Iterable[str]) -> None:
        self._correct = [get_benchmark_key(name) for name in gold.correct_values]
        self._incorrect = [get_benchmark_key(name) for name in gold.incorrect_values]
        self._existing = set(map(get_benchmark_key, existing_names))

    def count_without_predictions(self) -> _CountRows:
        """Return the counts when nothing is predicted, so that every existing name is flagged."""
        incorrect_count = len(self._incorrect)
        flagged_count = len(self._existing.intersection(self._incorrect))
        return [
            (0, 0, 0, len(set(self._correct))),
            # The authors report accuracy as precision, and count duplicate names.
            (
                incorrect_count,
                len(self._correct) + incorrect_count,
                incorrect_count,
                incorrect_count,
            ),
            (0, 0, 0, len(set(self._correct) - self._existing)),
            (flagged_count, len(self._existing), flagged_count, flagged_count),
        ]

    def compute_deltas(self, key: str) -> _CountRows:
        """Return how the counts change when the name with `key` is predicted."""
        correct_count, incorrect_count = self._correct.count(key), self._incorrect.count(key)
        is_correct, is_existing = correct_count > 0, key in self._existing
        is_new_and_correct = is_correct and not is_existing
        is_missed_flag = is_existing and incorrect_count > 0
        return [
            # Coverage skips entities that have no correct name.
            (is_correct, bool(self._correct), is_correct, 0),
            (correct_count - incorrect_count, 0, -incorrect_count, 0),
            (is_new_and_correct, not is_existing, is_new_and_correct, 0),
            (-is_missed_flag, -is_existing, -is_missed_flag, 0),
        ]


def _compute_relaxed_counts(coverage: CountArray, precision: CountArray) -> dict[str, CountArray]:
    """Count each entity once: one correct name found, or one incorrect name detected, suffices."""
    relaxed: CountArray = np.minimum(precision, 1)
    has_incorrect_name = precision[:, 3] > 0
    relaxed[has_incorrect_name, 0] = relaxed[has_incorrect_name, 2]
    return {"coverage_relaxed": np.minimum(coverage, 1), "precision_relaxed": relaxed}
