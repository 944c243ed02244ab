"""Conversion of simulated runs into rows of features."""

import random
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from kge.evaluation.fitting.forest_trainer import TrainingSet
from kge.evaluation.fitting.runs import Example, SimulatedRun
from kge.evaluation.scoring import get_benchmark_key
from kge.languages.variants import get_variant_match_key
from kge.ranking.candidate_set import build_candidate_set
from kge.ranking.candidates import Candidate
from kge.ranking.confidence.estimator import ConfidenceEstimator
from kge.ranking.confidence.features import compute_features
from kge.ranking.confidence.features.batch import CandidateBatch
from kge.ranking.confidence.model import get_name_folds
from kge.ranking.confidence.statistics import CorpusStatistics
from kge.ranking.provenance import is_measured
from kge.ranking.reliability_measurement import measure_reliabilities
from kge.ranking.settings import RankingSettings
from kge.terms import WorkItem

_UNSEEN_LANGUAGE_RATE = 0.06  # The share of runs that get no statistics about their language.
# The share of runs for labels whose graph has labels to hide, and of their examples that are those.
_HIDDEN_RUN_RATE, _HIDDEN_EXAMPLE_SHARE = 0.4, 0.25


def build_training_set(
    runs: Iterable[SimulatedRun],
    statistics: CorpusStatistics,
    estimator: ConfidenceEstimator | None,
) -> TrainingSet:
    """Return a row per candidate. `estimator` measures the sources, as it would in a real run."""
    rng, settings = random.Random(0), RankingSettings()
    unseen_statistics = replace(statistics, label_counts={}, match_rates={})
    parts = []
    for field, examples in runs:
        work_items = [example.work_item for example in examples]
        has_measured_source = any(is_measured(result) for result in work_items[0].results)
        if field == "label" and has_measured_source and rng.random() < _HIDDEN_RUN_RATE:
            hidden_count = int(len(examples) * _HIDDEN_EXAMPLE_SHARE)
            work_items[:hidden_count] = map(_restore_label, examples[:hidden_count])
            examples = examples[hidden_count:]
        reliabilities = measure_reliabilities(work_items, estimator) if estimator else {}
        candidate_sets = [
            build_candidate_set(example.work_item, example.language, settings)
            for example in examples
        ]
        if not (batch := CandidateBatch.from_sets(candidate_sets)).names:
            continue
        run_statistics = unseen_statistics if rng.random() < _UNSEEN_LANGUAGE_RATE else statistics
        features = compute_features(batch, field, run_statistics, reliabilities)
        is_correct = [
            is_correct_name(name, example)
            for example, candidate_set in zip(examples, candidate_sets, strict=True)
            for name in candidate_set.name_candidates
        ]
        rows = ~batch.is_derived if field == "label" else np.s_[:]
        matrix = np.array(list(features.values()), np.float32).T
        parts.append((matrix[rows], np.array(is_correct)[rows], get_name_folds(batch)[rows]))
    matrix, targets, folds = map(np.concatenate, zip(*parts, strict=True))
    return TrainingSet(list(features), matrix, targets, folds)


def is_correct_name(name: Candidate, example: Example) -> bool:
    if not example.is_rated:
        language = example.language
        return any(
            get_variant_match_key(text, language) == name.key for text in example.correct_names
        )
    key = get_benchmark_key(name.value)
    is_flagged = name.existing_field and key in map(get_benchmark_key, example.incorrect_names)
    return not is_flagged and key in map(get_benchmark_key, example.correct_names)


def _restore_label(example: Example) -> WorkItem:
    """Return the work item of `example` with its correct names as existing ones."""
    entity, language = example.work_item.entity, example.language
    if example.correct_names:
        entity = replace(
            entity,
            labels=entity.labels | {language: example.correct_names[0]},
            aliases=entity.aliases | {language: example.correct_names[1:]},
        )
    return replace(example.work_item, entity=entity)
