"""Fitting the confidence model: collecting examples, simulating runs and training the forests."""

import logging
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import filterfalse
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import msgspec

from kge.config.loading import load_config
from kge.evaluation import thresholds
from kge.evaluation.examples import get_training_entity_ids
from kge.evaluation.fitting import benchmark_examples, hidden_labels, translation_examples
from kge.evaluation.fitting.corpus_statistics import count_statistics
from kge.evaluation.fitting.forest_trainer import train_forests
from kge.evaluation.fitting.runs import (
    Example,
    SimulatedRun,
    SourceMix,
    add_built_in_results,
    add_judge_scores,
    get_built_in_proposers,
    group_by_language,
    simulate_runs,
)
from kge.evaluation.fitting.simulated_sources import (
    add_answer_pools,
    draw_simulated_mix,
    get_recorded_results,
)
from kge.evaluation.fitting.training_set import build_training_set, is_correct_name
from kge.evaluation.xc_translate.sentences import read_sentences
from kge.ranking.confidence.estimator import ConfidenceEstimator
from kge.ranking.confidence.model import ConfidenceModel, ModelMetadata
from kge.ranking.confidence.statistics import CorpusStatistics, classify_entity
from kge.ranking.ranker import Ranker
from kge.ranking.settings import RankingSettings
from kge.terms import Entity
from kge.transliteration.training_data import get_hash_percentile

log = logging.getLogger(__name__)

_HELD_OUT_PERCENT = 12  # The share of the corpus that the shipped learned models exclude.
_MAX_TREE_COUNT, _PRELIMINARY_TREE_COUNT, _ROWS_PER_TREE = 300, 60, 500
_PRELIMINARY_RUN_STEP = 4  # The preliminary model is fitted to every fourth run.
# Real answers are scarce, so each is used in several sparse entities and several runs.
_SPARSE_COPY_COUNT, _RECORDED_RUN_COUNT = 2, 6
# Many titles in the corpus lack a class, which they have on Wikidata. In a real graph, capitalized
# ordinary words without a class are more often a catalog entry, so those get extra runs.
_CATALOG_RUN_COUNT = 3
# A language and entity type counts as calibrated with this many proposals, at this tolerance.
_MIN_CHECKED_PROPOSALS, _MAX_OVERCONFIDENCE = 25, 0.08


class ExampleSets(NamedTuple):
    statistics: CorpusStatistics
    hidden_labels: list[Example]
    hidden_aliases: list[Example]
    translations: list[Example]  # From XC-Translate.
    # From WikiKGE-10: all its entities without other terms, and those that the corpus has.
    rated_names: list[Example]
    rated_names_with_terms: list[Example]
    rated_labels: list[Example]


def collect_examples(
    names_directory: Path, corpus: Iterable[Entity], translations_path: Path | None
) -> ExampleSets:
    """Query the built-in sources, only about entities that their models have not seen."""
    rng, config = random.Random(0), load_config("offline", {})
    get_seen_ids = cache(lambda language: get_training_entity_ids(config, language))

    def is_unseen(entity: Entity, language: str) -> bool:
        return entity.id not in get_seen_ids(language)

    def keep_unseen(examples: Iterable[Example]) -> list[Example]:
        return [entry for entry in examples if is_unseen(entry.work_item.entity, entry.language)]

    entities_by_id = {entity.id: entity for entity in corpus if not entity.is_property}
    rated = list(benchmark_examples.load_benchmark_examples(names_directory))
    sentences = read_sentences(translations_path) if translations_path else []
    benchmark_ids = {example.work_item.entity.id for example in rated}
    benchmark_ids.update(sentence.entity for sentence in sentences)
    others = [entity for entity in entities_by_id.values() if entity.id not in benchmark_ids]
    held_out, counted = list(filter(_is_held_out, others)), list(filterfalse(_is_held_out, others))

    log.info("Querying the built-in sources about %d hidden items", len(held_out))
    hidden = add_built_in_results(
        list(hidden_labels.generate_hidden_examples(held_out, is_unseen, rng))
    )
    aliases = list(hidden_labels.generate_alias_examples(held_out, is_unseen, rng))
    log.info("Querying the built-in sources about the benchmarks' items")
    joined = keep_unseen(benchmark_examples.join_entities(rated, entities_by_id))
    labels = [
        benchmark_examples.convert_to_label_example(example, rng)
        for example in joined * _SPARSE_COPY_COUNT
        if example.correct_names
    ]
    translations = keep_unseen(
        translation_examples.generate_examples(sentences, entities_by_id, rng)
    )
    # Unlike the trees, the statistics have no folds, so they must not see the test split.
    english_sentences = (sentence.source for sentence in sentences if not sentence.is_test)
    return ExampleSets(
        statistics=count_statistics(counted, english_sentences),
        hidden_labels=add_judge_scores(add_answer_pools(hidden, rng)),
        hidden_aliases=add_built_in_results(aliases),
        translations=add_judge_scores(add_built_in_results(translations)),
        rated_names=rated,
        rated_names_with_terms=add_judge_scores(add_built_in_results(joined)),
        rated_labels=add_judge_scores(add_answer_pools(add_built_in_results(labels), rng)),
    )


def fit_confidence_model(examples: ExampleSets, names_directory: Path) -> ConfidenceModel:
    runs = list(_iter_runs(examples, random.Random(0)))
    # Reliability is a feature, but measuring it takes a model.
    log.info("Fitting a preliminary model")
    preliminary = _train_model(
        runs[::_PRELIMINARY_RUN_STEP], examples.statistics, None, _PRELIMINARY_TREE_COUNT
    )
    log.info("Fitting the model to %d simulated runs", len(runs))
    model = _train_model(
        runs, examples.statistics, ConfidenceEstimator(preliminary), _MAX_TREE_COUNT
    )
    estimator = ConfidenceEstimator(model)
    metadata = msgspec.structs.replace(
        model.metadata,
        calibrated_types=_find_calibrated_types(examples.hidden_labels, estimator),
        thresholds=msgspec.to_builtins(thresholds.fit_thresholds(names_directory, estimator)),
    )
    return replace(model, metadata=metadata)


def _is_held_out(entity: Entity) -> bool:
    """Return whether `entity` is for examples, rather than for the statistics."""
    is_sampled = get_hash_percentile(entity.id) < _HELD_OUT_PERCENT
    return is_sampled or hidden_labels.is_complete_item(entity)


def _iter_runs(examples: ExampleSets, rng: random.Random) -> Iterator[SimulatedRun]:
    """Drop sources at random, so that every preset is a mix that the model has seen."""
    draw_recorded_mix = benchmark_examples.draw_recorded_mix
    catalog_entries = list(filter(hidden_labels.is_catalog_entry, examples.hidden_labels))
    for hidden in (examples.hidden_labels, *[catalog_entries] * _CATALOG_RUN_COUNT):
        yield from simulate_runs(hidden, "label", _draw_offline_mix, rng)
        yield from simulate_runs(hidden, "label", draw_simulated_mix, rng)
    yield from simulate_runs(examples.rated_labels, "label", draw_simulated_mix, rng)
    yield from simulate_runs(examples.translations, "label", translation_examples.draw_mix, rng)
    for _ in range(_RECORDED_RUN_COUNT):
        yield from simulate_runs(examples.rated_labels, "label", draw_recorded_mix, rng)

    yield from simulate_runs(examples.hidden_aliases, "alias", _draw_offline_mix, rng)
    for in_place in (examples.rated_names, examples.rated_names_with_terms):
        blind = list(map(benchmark_examples.hide_existing_names, in_place))
        for setting in (in_place, blind):
            yield from simulate_runs(setting, "alias", lambda _: get_recorded_results, rng)
            sample = setting if in_place is examples.rated_names_with_terms else setting[::3]
            yield from simulate_runs(sample, "alias", draw_recorded_mix, rng)


def _draw_offline_mix(rng: random.Random) -> SourceMix:
    return lambda example: ()


def _train_model(
    runs: Sequence[SimulatedRun],
    statistics: CorpusStatistics,
    estimator: ConfidenceEstimator | None,
    max_tree_count: int,
) -> ConfidenceModel:
    training_set = build_training_set(runs, statistics, estimator)
    tree_count = min(max_tree_count, 1 + len(training_set.matrix) // _ROWS_PER_TREE)
    metadata = ModelMetadata(training_set.feature_names, statistics)
    return ConfidenceModel(train_forests(training_set, tree_count), metadata)


def _find_calibrated_types(
    examples: Sequence[Example], estimator: ConfidenceEstimator
) -> dict[str, list[str]]:
    """Return, by language, the entity types for which `offline` is as precise as it claims."""
    ranker = Ranker(RankingSettings(), ["label"], estimator)
    types_by_language = {}
    for group in group_by_language(examples):
        offline_examples = [entry.replace_results(get_built_in_proposers(entry)) for entry in group]
        gaps = ranker.rate_gaps([example.work_item for example in offline_examples], {})
        outcomes_by_type = defaultdict(list)
        for example, gap in zip(group, gaps, strict=True):
            for _, name, confidence, _ in gap.terms:
                if confidence.probability >= 0.5 and not name.violations:
                    entity = example.work_item.entity
                    entity_type = classify_entity(entity, estimator.model.metadata.statistics)
                    outcome = confidence.probability, is_correct_name(name, example)
                    outcomes_by_type[entity_type].append(outcome)
        if types := [
            name for name, outcomes in outcomes_by_type.items() if _is_calibrated(outcomes)
        ]:
            types_by_language[group[0].language] = sorted(map(str, types))
    return types_by_language


def _is_calibrated(outcomes: Sequence[tuple[float, bool]]) -> bool:
    overconfidence = fmean(probability - is_correct for probability, is_correct in outcomes)
    confident = [is_correct for probability, is_correct in outcomes if probability >= 0.8]
    return (
        len(outcomes) >= _MIN_CHECKED_PROPOSALS
        and overconfidence <= _MAX_OVERCONFIDENCE
        and sum(confident) >= 0.8 * len(confident)
    )
