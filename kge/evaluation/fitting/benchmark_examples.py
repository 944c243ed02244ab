"""Examples from WikiKGE-10's rated names and recorded translation, search and GPT votes."""

import random
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from kge.evaluation.benchmark_files import get_gold_path, read_gold
from kge.evaluation.fitting.hidden_labels import draw_sparse_entity
from kge.evaluation.fitting.runs import Example, SourceMix
from kge.evaluation.fitting.simulated_sources import get_recorded_results
from kge.evaluation.recorded import add_source_terms, find_languages, load_recorded_work_items
from kge.graph.masking import mask_terms
from kge.ranking.candidate_set import keep_label_votes
from kge.terms import Entity, Gap, SourceResult, WorkItem


def load_benchmark_examples(names_directory: Path) -> Iterator[Example]:
    """Yield an example per rated entity, with its existing names and no other terms."""
    for language in find_languages(names_directory):
        gold_by_id = read_gold(get_gold_path(names_directory, language))
        for work_item in load_recorded_work_items(names_directory, language, include_existing=True):
            if gold := gold_by_id.get(work_item.entity.id):
                yield Example(
                    work_item,
                    tuple(gold.correct_values),
                    is_rated=True,
                    incorrect_names=tuple(gold.incorrect_values),
                )


def join_entities(
    examples: list[Example], entities_by_id: Mapping[str, Entity]
) -> Iterator[Example]:
    """Yield the examples whose entity is in `entities_by_id`, with its terms in other languages."""
    for example in examples:
        if entity := entities_by_id.get(example.work_item.entity.id):
            yield example._replace(work_item=add_source_terms(example.work_item, entity))


def hide_existing_names(example: Example) -> Example:
    entity = mask_terms(example.work_item.entity, [example.language])
    return example._replace(work_item=replace(example.work_item, entity=entity))


def convert_to_label_example(example: Example, rng: random.Random) -> Example:
    """Return `example` as a gap in a sparse entity, with only the votes for labels."""
    language = example.language
    entity = draw_sparse_entity(hide_existing_names(example).work_item.entity, language, rng)
    results = tuple(map(keep_label_votes, example.work_item.results))
    return example._replace(work_item=WorkItem(entity, (Gap(language, ("label",)),), results))


def draw_recorded_mix(rng: random.Random) -> SourceMix:
    """Imitate a live run: usually one LLM, and fewer translations than were recorded, or none."""
    keep_rate = rng.choice((0, 0, 0, 0, 0.3, 0.6, 1))
    llm_choices = [(0,)] * 5 + [(1,), (2,), (0, 1)] + [()] * (5 if keep_rate else 1)
    llm_indices = rng.choice(llm_choices)

    def get_results(example: Example) -> Iterator[SourceResult]:
        pooled_result, *llm_results = get_recorded_results(example)
        if keep_rate:
            votes = tuple(vote for vote in pooled_result.votes if rng.random() < keep_rate)
            yield replace(pooled_result, votes=votes)
        yield from (result for index, result in enumerate(llm_results) if index in llm_indices)

    return get_results
