"""Scoring prediction files against WikiKGE-10's gold files."""

import logging
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from kge.errors import InputError
from kge.evaluation.benchmark_files import GoldNames, Predictions, read_existing, read_gold
from kge.evaluation.measures import Scores
from kge.evaluation.prediction_files import (
    find_prediction_files,
    find_thresholds,
    list_json_files,
    read_matching_predictions,
)
from kge.evaluation.score_table import ScoresBySystem, ScoreTable, build_score_table
from kge.evaluation.scoring import MetricCounts, Thresholds, get_benchmark_key
from kge.io.files import PathLike
from kge.languages.text import normalize_text

log = logging.getLogger(__name__)


def score_files(
    gold: PathLike,
    predictions: PathLike,
    *,
    existing: PathLike | None = None,
    coverage_threshold: float | None = None,
    precision_threshold: float | None = None,
) -> Scores:
    """Score a prediction file against a WikiKGE-10 gold file.

    Args:
        gold: The gold file of one language.
        predictions: The prediction file of the same language.
        existing: The file of Wikidata's names, or its directory. Defaults to the directory
            `wikidata` next to that of `gold`, if there is one.
        coverage_threshold: The minimum score for "coverage" and "new_names". Defaults to the
            value in `thresholds.json` next to `predictions`, or else 2. If no score reaches 2, as
            in a single system's file, every name with a positive score counts.
        precision_threshold: The same for "precision" and "flags", with 1 in place of 2.

    Returns:
        Precision, recall and F1 by metric. "new_names" and "flags" require `existing`.

    Raises:
        InputError: A file is unreadable or invalid, `gold` is empty, or the two files have almost
            no entity in common.
    """
    gold, predictions = Path(gold), Path(predictions)
    if gold.is_dir() or predictions.is_dir():
        raise InputError("score_files takes two files. For a directory, call score_directories.")
    gold_by_id = read_gold(gold)
    predictions_by_id = read_matching_predictions(predictions, gold_by_id.keys(), gold)
    thresholds = find_thresholds(predictions, predictions_by_id)
    if coverage_threshold is not None:
        thresholds = replace(thresholds, coverage=coverage_threshold, new_names=coverage_threshold)
    if precision_threshold is not None:
        thresholds = replace(thresholds, precision=precision_threshold, flags=precision_threshold)
    _warn_if_below_thresholds(predictions, predictions_by_id, thresholds)
    _warn_if_unnormalized(predictions, predictions_by_id, gold_by_id)
    existing_path = Path(existing or gold.resolve().parent.parent / "wikidata")
    if existing_path.is_dir():
        existing_path /= gold.name
    existing_by_id = read_existing(existing_path) if existing or existing_path.is_file() else None
    return MetricCounts(gold_by_id, predictions_by_id, existing_by_id).compute_scores(thresholds)


def _warn_if_below_thresholds(path: Path, predictions: Predictions, thresholds: Thresholds) -> None:
    scores = [name.score for names in predictions.values() for name in names]
    if not scores:
        log.warning("%s has no predicted name.", path)
    elif max(scores) < (threshold := max(thresholds.coverage, thresholds.precision)):
        message = "No name in %s reaches the threshold %g: the highest score is %g."
        log.warning(message, path, threshold, max(scores))


def _warn_if_unnormalized(
    path: Path, predictions: Predictions, gold_by_id: Mapping[str, GoldNames]
) -> None:
    """Normalizing the names instead would depart from the authors' scorers."""
    missed_names = []
    for entity_id, gold in gold_by_id.items():
        for name in (prediction.name for prediction in predictions.get(entity_id, ())):
            if (normalized := normalize_text(name)) != name:
                keys = set(map(get_benchmark_key, gold.correct_values))
                if get_benchmark_key(normalized) in keys and get_benchmark_key(name) not in keys:
                    missed_names.append(name)
    if missed_names:
        log.warning(
            "%s: %d names, such as %a, count as wrong only because of their whitespace or Unicode "
            "form, which the benchmark does not normalize. Write them in NFC, with single spaces.",
            path,
            len(missed_names),
            missed_names[0],
        )


def score_directories(
    gold: PathLike,
    predictions: PathLike,
    *,
    existing: PathLike | None = None,
    coverage_threshold: float | None = None,
    precision_threshold: float | None = None,
) -> ScoreTable:
    """Score every system and language in a directory, as `score_files` does.

    Args:
        gold: WikiKGE-10's `names` or `gold` directory, or one gold file.
        predictions: A directory or a file. File names contain the language, and may contain a
            system: `de.json`, `de.gpt-4.json`. Each subdirectory holds further systems.
        existing: The directory of Wikidata's names, if it is not `wikidata` next to `gold`.
        coverage_threshold: As in `score_files`. By default each file has its own.
        precision_threshold: As in `score_files`.

    Returns:
        The scores by system, language and metric. `format` turns them into a table.

    Raises:
        InputError: No file is named after a language of `gold`, or `score_files` fails.
    """
    gold_paths = _find_gold_files(Path(gold))
    paths_by_system = find_prediction_files([Path(predictions)], gold_paths)
    languages = {language for paths in paths_by_system.values() for language in paths}
    if existing and len(languages) > 1 and not Path(existing).is_dir():
        raise InputError(f"For several languages, --existing must be a directory, not {existing}.")
    scores_by_system = {
        system: {
            language: score_files(
                gold_paths[language],
                path,
                existing=existing,
                coverage_threshold=coverage_threshold,
                precision_threshold=precision_threshold,
            )
            for language, path in paths.items()
        }
        for system, paths in paths_by_system.items()
    }
    notes = describe_thresholds(scores_by_system)
    if missing_languages := [language for language in gold_paths if language not in languages]:
        notes.append(f"Languages left out (no prediction file): {', '.join(missing_languages)}.")
    return build_score_table(scores_by_system, notes)


def describe_thresholds(scores_by_system: ScoresBySystem) -> list[str]:
    """Return a note for each group of systems whose coverage and precision thresholds agree."""
    systems_by_description: dict[str, list[str]] = {}
    for system, scores_by_language in scores_by_system.items():
        parts = []
        for metric in ("coverage", "precision"):
            values = [scores[metric].threshold or 0 for scores in scores_by_language.values()]
            limits = dict.fromkeys(f"{value:g}" for value in (min(values), max(values)))
            parts.append(f"{' to '.join(limits)} for {metric}")
        systems_by_description.setdefault(" and ".join(parts), []).append(system)
    return [
        f"Minimum score of a predicted name for {', '.join(systems)}: {description}."
        for description, systems in systems_by_description.items()
    ]


def _find_gold_files(location: Path) -> dict[str, Path]:
    """Return the gold files at `location` by language."""
    if not location.exists():
        raise InputError(f"Cannot read {location}: No such file or directory.")
    if not location.is_dir():
        return {location.name.partition(".")[0]: location}
    directory = location / "gold" if (location / "gold").is_dir() else location
    if not (languages_by_path := list_json_files(directory)):
        raise InputError(f"{location} has no gold file, such as de.json or gold/de.json.")
    return {language: path for path, language in languages_by_path.items()}
