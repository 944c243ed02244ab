"""Sampling examples from a graph of any size, with as few labels as the items that have gaps."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from kge.config.schema import Config
from kge.errors import InputError
from kge.evaluation.examples import (
    NOT_SAMPLED,
    SEEN_IN_TRAINING,
    EvaluationExample,
    count_language_popularity,
    create_example,
    get_training_entity_ids,
    subsample_labels,
)
from kge.graph.filtering import deduplicate_entities, filter_entity
from kge.graph.notices import EntityOrNotice
from kge.graph.reader import iter_entities_strict
from kge.graph.sampling import HashSample
from kge.terms import Entity, Field

# How many labels an example keeps: as many as items with a gap have, all, or at most this number.
LabelLimit = Literal["real", "all"] | int
_EntitySample = HashSample[tuple[int, Entity]]  # Each entity with its position in the input.

_MIN_GAP_COUNT = 20
# For a graph with fewer gaps. On Wikidata, items with a gap have a median of 5 to 18 labels.
_DEFAULT_LABEL_COUNTS = (1, 1, 2, 3, 4, 5, 7, 10, 14, 18, 25)


class Sample(NamedTuple):
    examples: list[EvaluationExample]
    left_out: dict[str, dict[str, int]]  # The number of other entities, by language and reason.


def draw_sample(
    items: Iterable[EntityOrNotice],
    config: Config,
    field: Field,
    size: int,
    label_limit: LabelLimit,
) -> Sample:
    """Return up to `size` examples per target language. The result is deterministic."""
    with_term: dict[str, _EntitySample] = defaultdict(lambda: HashSample(size))
    with_gap: dict[str, _EntitySample] = defaultdict(lambda: HashSample(size))
    training_ids = {
        language: get_training_entity_ids(config, language, field) for language in config.to
    }
    no_term_reason = f"no {field} to hide"
    skipped_counts, counts_by_language = Counter[str](), defaultdict[str, Counter[str]](Counter)
    has_wikidata_ids = config.wikibase.has_wikidata_ids
    for position, entity in enumerate(deduplicate_entities(iter_entities_strict(items))):
        if isinstance(entity, Entity):
            entity = filter_entity(entity, config.skip, has_wikidata_ids=has_wikidata_ids)
        if not isinstance(entity, Entity):
            skipped_counts[f"skipped as {entity.kind}"] += 1
        elif not entity.labels:
            skipped_counts["no label in any language"] += 1
        else:
            for language in config.to:
                key = f"{language}:{entity.id}"  # Each language gets a different sample.
                if not entity.terms(language, field):
                    with_gap[language].add(key, (position, entity))
                    reason = no_term_reason
                elif entity.id in training_ids[language]:
                    reason = SEEN_IN_TRAINING
                else:
                    with_term[language].add(key, (position, entity))
                    reason = NOT_SAMPLED  # Those that stay in the sample are subtracted below.
                counts_by_language[language][reason] += 1
    sample = Sample([], {})
    for language in config.to:
        entities, counts = _list_in_input_order(with_term[language]), counts_by_language[language]
        if not entities and (seen_count := counts[SEEN_IN_TRAINING]):
            raise InputError(
                f"The input has only {seen_count:,} items that the learned model for {language} "
                "has seen. Add other items, or learn with --hold-out 10."
            )
        if not entities:
            raise InputError(f"No item in the input has a {field} in {language} to hide.")
        counts[NOT_SAMPLED] -= len(entities)
        sample.left_out[language] = dict(counts + skipped_counts)
        examples = [create_example(entity, language, field) for entity in entities]
        gap_entities = _list_in_input_order(with_gap[language])
        sample.examples.extend(
            _limit_labels(examples, gap_entities, label_limit, random.Random(language))
        )
    return sample


def _list_in_input_order(sample: _EntitySample) -> list[Entity]:
    return [entity for _, entity in sorted(sample.get_values())]


def _limit_labels(
    examples: list[EvaluationExample],
    gap_entities: Sequence[Entity],
    label_limit: LabelLimit,
    rng: random.Random,
) -> list[EvaluationExample]:
    """Remove labels from `examples`, imitating the label languages of `gap_entities`."""
    if label_limit == "all":
        return examples
    if len(gap_entities) >= _MIN_GAP_COUNT:
        label_counts = [len(entity.labels) for entity in gap_entities]
        popularity = count_language_popularity(gap_entities)
    else:
        label_counts = list(_DEFAULT_LABEL_COUNTS)
        popularity = count_language_popularity(example.entity for example in examples)
    # Pair limits and examples by rank, so that the distribution of label counts matches.
    limits = [rng.choice(label_counts) if label_limit == "real" else label_limit for _ in examples]
    sorted_examples = sorted(examples, key=lambda example: len(example.entity.labels))
    return [
        subsample_labels(example, max_labels, popularity, rng)
        for example, max_labels in zip(sorted_examples, sorted(limits), strict=True)
    ]
