"""Selecting the decision thresholds for WikiKGE-10, and cross-validating the replay."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kge.evaluation.benchmark_files import (
    Predictions,
    get_existing_path,
    get_gold_path,
    read_existing,
    read_gold,
)
from kge.evaluation.measures import CountArray, Scores, compute_percentages
from kge.evaluation.recorded import find_languages
from kge.evaluation.replay import SETTINGS, BenchmarkSetting, Replayer
from kge.evaluation.scoring import MetricCounts, Thresholds
from kge.ranking.confidence.estimator import ConfidenceEstimator
from kge.ranking.confidence.forest import FOLD_COUNT, get_fold

_THRESHOLD_GRID = np.arange(1, 100)  # In percent.
_MIN_NEW_NAME_PRECISION = 80  # In percent.


def count_metrics(
    names_directory: Path, predictions_by_language: Mapping[str, Predictions]
) -> dict[str, MetricCounts]:
    return {
        language: MetricCounts(
            read_gold(get_gold_path(names_directory, language)),
            predictions,
            read_existing(get_existing_path(names_directory, language)),
        )
        for language, predictions in predictions_by_language.items()
    }


def fit_thresholds(
    names_directory: Path, estimator: ConfidenceEstimator
) -> dict[BenchmarkSetting, dict[str, Thresholds]]:
    thresholds_by_setting = {}
    for setting in SETTINGS:
        replayer = Replayer(names_directory, setting, estimator=estimator)
        predictions = replayer.predict_languages(find_languages(names_directory))
        thresholds_by_setting[setting] = _select_thresholds(
            count_metrics(names_directory, predictions)
        )
    return thresholds_by_setting


def cross_validate(replayer: Replayer, languages: Iterable[str]) -> dict[str, Scores]:
    """Score each fold with the forest fitted without it, at thresholds from the other folds."""
    metric_counts = count_metrics(replayer.names_directory, replayer.predict_languages(languages))
    return {
        language: metric_counts[language].summarize_counts(counts)
        for language, counts in count_held_out(metric_counts).items()
    }


def count_held_out(
    counts_by_language: Mapping[str, MetricCounts],
) -> dict[str, dict[str, CountArray]]:
    """Return each entity's counts by language and metric, at thresholds from the other folds."""
    if not counts_by_language:
        return {}
    fold_thresholds = [_select_thresholds(counts_by_language, fold) for fold in range(FOLD_COUNT)]
    held_out_counts = {}
    for language, counts in counts_by_language.items():
        by_fold = [counts.count_by_entity(thresholds[language]) for thresholds in fold_thresholds]
        folds = _get_folds(counts)[:, None]
        held_out_counts[language] = {
            metric: np.choose(folds, [fold_counts[metric] for fold_counts in by_fold])
            for metric in by_fold[0]
        }
    return held_out_counts


def _get_folds(counts: MetricCounts) -> NDArray[np.int64]:
    return np.array([get_fold(entity_id) for entity_id in counts.entity_ids])


def _select_thresholds(
    counts_by_language: Mapping[str, MetricCounts], excluded_fold: int | None = None
) -> dict[str, Thresholds]:
    """Maximize F1, except for new names: use the lowest threshold with 80% overall precision."""

    def count_grid(metric: str) -> CountArray:
        return np.array(
            [
                counts.count_by_threshold(
                    metric, _THRESHOLD_GRID, _get_folds(counts) != excluded_fold
                )
                for counts in counts_by_language.values()
            ]
        )

    new_name_precision = compute_percentages(count_grid("new_names").sum(axis=0)).precision
    precise_thresholds = _THRESHOLD_GRID[new_name_precision >= _MIN_NEW_NAME_PRECISION]
    coverage_f1, precision_f1, flags_f1 = (
        compute_percentages(count_grid(metric)).f1 for metric in ("coverage", "precision", "flags")
    )
    return {
        language: Thresholds(
            coverage=_find_best_threshold(coverage_f1[index], coverage_f1),
            precision=_find_best_threshold(precision_f1[index], precision_f1),
            new_names=int(precise_thresholds.min(initial=100)),
            # Some languages have too few incorrect names for a separate threshold.
            flags=_find_best_threshold(flags_f1.mean(axis=0), flags_f1),
        )
        for index, language in enumerate(counts_by_language)
    }


def _find_best_threshold(f1_curve: NDArray[np.float64], all_curves: NDArray[np.float64]) -> int:
    """Return the peak of the noisy `f1_curve`, smoothed and shrunk toward the mean curve."""
    shrunk_curve = f1_curve + all_curves.mean(axis=0) / 3
    smoothed_curve = np.convolve(np.pad(shrunk_curve, 6, mode="edge"), np.hanning(13), mode="valid")
    return int(_THRESHOLD_GRID[smoothed_curve.argmax()])
