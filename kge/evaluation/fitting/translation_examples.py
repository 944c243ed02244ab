"""Examples from XC-Translate: the names in sentences that real systems translated."""

import random
from collections.abc import Iterator, Mapping, Sequence

from kge.evaluation.fitting.hidden_labels import draw_sparse_entity
from kge.evaluation.fitting.runs import Example, SourceMix
from kge.evaluation.fitting.simulated_sources import get_recorded_results
from kge.evaluation.xc_translate.sentences import (
    SYSTEMS,
    Sentence,
    build_result,
    contains_label,
    group_sentences,
    list_mentions,
    mask_entity,
)
from kge.terms import Entity, Gap, WorkItem

# The dataset selects hard names, so more of it would bias the model against easy ones.
_MAX_EXAMPLES = 3000
# An LLM that is asked for a label makes none of the span finder's errors, so it is used least.
_MIXES = (("nllb",), ("nllb",), ("google",), ("google",), ("nllb", "google"), ("nllb", "gpt-4"))


def generate_examples(
    sentences: Sequence[Sentence], entities_by_id: Mapping[str, Entity], rng: random.Random
) -> Iterator[Example]:
    """Yield a sample of the entities whose English label occurs in their sentences."""
    groups = group_sentences(
        sentence
        for sentence in sentences
        if (entity := entities_by_id.get(sentence.entity)) and contains_label(sentence, entity)
    )
    for group in rng.sample(groups, min(_MAX_EXAMPLES, len(groups))):
        entity, language = entities_by_id[group[0].entity], group[0].language
        sparse_entity = draw_sparse_entity(mask_entity(entity, group[0]), language, rng)
        results = tuple(build_result(system, entity.english_label, group) for system in SYSTEMS)
        work_item = WorkItem(sparse_entity, (Gap(language, ("label",)),), results)
        yield Example(work_item, (*list_mentions(group), *entity.names(language)))


def draw_mix(rng: random.Random) -> SourceMix:
    systems = rng.choice(_MIXES)
    return lambda example: (
        result for result in get_recorded_results(example) if result.source in systems
    )
