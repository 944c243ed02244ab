"""Evaluation examples: entities with a hidden term that the sources should recover."""

import logging
import random
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from itertools import batched
from typing import NamedTuple

from msgspec.structs import replace

from kge.config.schema import Config
from kge.errors import ConfigError, RunError
from kge.graph.format_detection import Inputs, to_input_list
from kge.graph.inputs import Input
from kge.graph.masking import mask_for_evaluation, mask_terms
from kge.graph.wikibase import WikibaseClient, WikibaseSettings
from kge.io.extras import import_extra
from kge.languages.codes import LANGUAGES
from kge.languages.text import normalize_text
from kge.languages.titles import parse_title
from kge.languages.variants import get_variant_match_key
from kge.pipeline.ensemble import SourceEnsemble, open_ensemble
from kge.sources import learned
from kge.sources.statements import StatementsSettings
from kge.terms import Entity, Field, Gap, WorkItem
from kge.transliteration.corpus import Corpus, open_corpus

log = logging.getLogger(__name__)

FractionCallback = Callable[[float], None]  # Receives the completed fraction, from 0 to 1.

# Reasons for leaving an entity out of an evaluation.
SEEN_IN_TRAINING = "a learned model was trained on it"
NOT_SUPPLIED = "not among the supplied entities"
NOT_SAMPLED = "over the sample size"

_QUERY_BATCH_SIZE = 1024
_MAX_FAILURE_RATE = 0.02  # A few requests fail on every attempt, as they would in a real run.


class EvaluationExample(NamedTuple):
    work_item: WorkItem
    field: Field
    expected_key: str  # The name key of the hidden term.

    @property
    def entity(self) -> Entity:
        return self.work_item.entity

    @property
    def language(self) -> str:
        return self.work_item.gaps[0].language


def open_entities(inputs: Inputs) -> Corpus:
    """Open `inputs`, which reports a missing file or extra. The entities are read lazily."""
    corpus = open_corpus(to_input_list(inputs), WikibaseClient(WikibaseSettings(), None))
    for input_ in corpus.inputs:
        input_.make_rewindable()  # Collecting class labels takes a second pass.
    return corpus


def read_entities(inputs: Inputs | None) -> dict[str, Entity]:
    """Return the Wikidata entities of `inputs` by ID, ignoring glossaries."""
    entities = () if inputs is None else open_entities(inputs).entities
    return {entity.id: entity for entity in entities}


def keep_sources(config: Config, names: Collection[str]) -> Config:
    if unknown_names := [name for name in names if name not in config.sources]:
        raise ConfigError(
            f"The configuration has no source {unknown_names[0]!r}. "
            f"Choose from {', '.join(config.sources)}."
        )
    sources = {name: settings for name, settings in config.sources.items() if name in names}
    return config.model_copy(update={"sources": sources})


def get_training_entity_ids(
    config: Config, language: str, field: Field = "label"
) -> frozenset[str]:
    """Return the IDs that the models for `field` were trained on, which evaluation must exclude."""
    sources = config.sources.values()
    if field != "description":
        return learned.get_training_entity_ids(sources, language)
    statement_sources = (source for source in sources if isinstance(source, StatementsSettings))
    return frozenset().union(
        *(source.get_training_entity_ids(language) for source in statement_sources)
    )


def create_example(
    entity: Entity, language: str, field: Field, *, is_blind: bool = True
) -> EvaluationExample:
    """Hide a term of `entity` and, if `is_blind`, also its sitelink, variants and `mul` terms."""
    masked_entity = (mask_for_evaluation if is_blind else mask_terms)(entity, [language])
    expected = get_hidden_term(entity, language, field)
    work_item = WorkItem(masked_entity, (Gap(language, (field,)),))
    return EvaluationExample(work_item, field, get_variant_match_key(expected, language))


def get_hidden_term(entity: Entity, language: str, field: Field) -> str:
    """Return the term that sources should recover: for a label, in the form that kge proposes."""
    term = normalize_text(entity.terms(language, field)[0])
    if field != "label":
        return term
    return parse_title(term, mask_for_evaluation(entity, [language])).name


def thin_entity(
    entity: Entity, target_language: str, other_count: int, rng: random.Random
) -> Entity:
    """Keep the terms in English and in up to `other_count` random languages, but at least one."""
    others = sorted(entity.labels.keys() - {"en"})
    count = other_count if "en" in entity.labels else max(1, other_count)
    languages = ["en", *rng.sample(others, min(count, len(others)))]
    return keep_languages(entity, languages, target_language)


def keep_languages(entity: Entity, languages: Collection[str], target_language: str) -> Entity:
    """Keep the terms in `languages`, and the sitelinks in those and in `target_language`."""
    dropped_languages = {*entity.labels, *entity.descriptions, *entity.aliases} - {*languages}
    kept_sites = {
        LANGUAGES[code].site_id for code in (*languages, target_language) if code in LANGUAGES
    }
    sitelinks = {site: title for site, title in entity.sitelinks.items() if site in kept_sites}
    return replace(mask_terms(entity, dropped_languages), sitelinks=sitelinks)


def subsample_labels(
    example: EvaluationExample, max_labels: int, popularity: Counter[str], rng: random.Random
) -> EvaluationExample:
    """Keep the terms of at most `max_labels` languages, sampled by `popularity`."""
    entity = example.entity
    if len(entity.labels) <= max_labels:
        return example
    # Sorting by an exponential variate divided by the weight samples without replacement.
    shuffled = sorted(entity.labels, key=lambda code: rng.expovariate(1) / (popularity[code] + 1))
    sparse_entity = keep_languages(entity, shuffled[:max_labels], example.language)
    return example._replace(work_item=replace(example.work_item, entity=sparse_entity))


def count_language_popularity(entities: Iterable[Entity]) -> Counter[str]:
    """Count label languages, weighted so that entities with many labels do not dominate."""
    popularity: Counter[str] = Counter()
    for entity in entities:
        popularity.update(dict.fromkeys(entity.labels, 100 // max(1, len(entity.labels)) + 1))
    return popularity


async def query_sources(
    config: Config, work_items: Sequence[WorkItem], *, has_recorded_votes: bool = False
) -> list[WorkItem]:
    """Return `work_items` with the results of the configured sources."""
    async with start_sources(config, has_recorded_votes=has_recorded_votes) as ensemble:
        return await query_ensemble(ensemble, work_items)


def start_sources(
    config: Config, *, has_recorded_votes: bool = False
) -> AbstractAsyncContextManager[SourceEnsemble]:
    """Open the sources. Do so before any other work, since it reports a missing extra or key."""
    if config.database:  # The answer cache connects only when it is first used.
        import_extra("psycopg", "postgres")
    return open_ensemble(config, has_recorded_votes=has_recorded_votes)


async def query_ensemble(
    ensemble: SourceEnsemble,
    work_items: Sequence[WorkItem],
    inputs: Sequence[Input] = (),
    on_progress: FractionCallback | None = None,
    limit: int | None = None,
) -> list[WorkItem]:
    """Return `work_items` with the results of `ensemble`, or raise if too many requests failed.

    Class labels are read from the first `limit` entities of `inputs`.
    """
    completed: list[WorkItem] = []
    await ensemble.collect_classes(inputs, limit)
    for batch in batched(work_items, _QUERY_BATCH_SIZE):
        completed += await ensemble.query_sources(batch)
        if on_progress:
            on_progress(len(completed) / len(work_items))
    failure_counts = Counter(
        f"{result.source}: {result.failure}"
        for work_item in completed
        for result in work_item.results
        if result.failure
    )
    causes = ", ".join(f"{cause} ({count})" for cause, count in failure_counts.items())
    failed_count = sum(work_item.has_failure for work_item in completed)
    if ensemble.budget.is_exhausted or failed_count > _MAX_FAILURE_RATE * len(completed):
        raise RunError(
            f"Sources failed for {failed_count} of {len(completed)} items, which would bias the "
            f"results: {causes}. Fix the cause or raise the budget, then repeat the command; "
            "successful answers are cached."
        )
    if failed_count:
        log.warning("Sources failed for %d items, which are still scored: %s", failed_count, causes)
    return completed
