"""The amount of work that ranking does, counted in operations rather than in time."""

import sys
from functools import partial
from itertools import islice, product

import pytest

import kge
from kge.graph.masking import mask_terms
from kge.pipeline.ranker_factory import create_ranker
from kge.sources.base import Context
from kge.sources.consensus import ConsensusSource
from kge.terms import Entity, Gap, SourceResult, Vote, WorkItem

FIELDS = ("label", "alias")


def count_operations(function):
    """Return the number of Python calls and loop iterations that `function` performs."""
    monitoring, tool_id = sys.monitoring, sys.monitoring.PROFILER_ID
    events = monitoring.events.PY_START, monitoring.events.PY_RESUME, monitoring.events.JUMP
    operation_count = 0

    def count_event(*_):
        nonlocal operation_count
        operation_count += 1

    monitoring.use_tool_id(tool_id, "operation counter")
    try:
        for event in events:
            monitoring.register_callback(tool_id, event, count_event)
        monitoring.set_events(tool_id, sum(events))
        function()
    finally:
        monitoring.free_tool_id(tool_id)
    return operation_count


def generate_names(template, count):
    syllables = product(["ka", "lo", "mi", "nu", "re", "ta"], repeat=4)
    return tuple(template.format("".join(word).title()) for word in islice(syllables, count))


def build_work_item(template, name_count):
    """Return an item with `name_count` each of existing, shared and generated aliases."""
    names = generate_names(template, 3 * name_count)
    existing, shared, generated = names[::3], names[1::3], names[2::3]
    entity = Entity(
        "Q1",
        labels=dict.fromkeys(("en", "fr", "de"), "Kalo"),
        aliases={"de": existing, "en": shared, "fr": shared, "mul": shared[::2]},
    )
    results = tuple(
        SourceResult(source, "llm", "de", tuple(Vote("de", "alias", name) for name in votes))
        for source, votes in {"a": generated, "b": generated[::2], "c": existing[::2]}.items()
    )
    return WorkItem(entity, (Gap("de", FIELDS),), results)


@pytest.mark.parametrize("template", ["{} Lake", "{} Company.", "{} (river)"])
def test_operations_are_linear_in_the_number_of_aliases(template):
    config = kge.load_config(
        "offline", {"to": ["de"], "fields": ["labels", "aliases"], "audit": True}
    )
    ranker = create_ranker(config)

    source = ConsensusSource(config.sources["consensus"], Context(config.prompts, config.contact))

    def rank_aliases(name_count):
        item = build_work_item(template, name_count)
        votes = tuple(source.votes(mask_terms(item.entity, ["de"]), item.gaps[0]))
        results = (SourceResult("consensus", "graph", "de", votes, kind="consensus"), *item.results)
        (ranking,) = ranker.rank_work_items([WorkItem(item.entity, item.gaps, results)], {})
        assert len(ranking.proposals) + len(ranking.withheld) >= 2 * name_count

    rank_aliases(10)  # Load the models.
    small, large = (count_operations(partial(rank_aliases, count)) for count in (40, 400))
    assert large < 11 * small
