"""Running the tasks on the graphs of an experiment."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from kge.concurrency import run_in_thread
from kge.evaluation.downstream.bootstrap import compare_graphs
from kge.evaluation.downstream.embedding import Embedder
from kge.evaluation.downstream.experiment import Experiment, TestEntities
from kge.evaluation.downstream.graphs import Graph, Graphs
from kge.evaluation.downstream.result import (
    DownstreamResult,
    DownstreamSettings,
    TaskResult,
    format_named_counts,
)
from kge.evaluation.downstream.selection import Selection, select_task_items
from kge.evaluation.downstream.task_files import Mention, Question, TaskItem, Triple
from kge.evaluation.downstream.tasks import (
    CompletionTask,
    LinkingTask,
    Observations,
    QuestionTask,
    Task,
)
from kge.evaluation.downstream.triples import split_triples
from kge.graph.ids import parse_item_id

log = logging.getLogger(__name__)

_MIN_RELIABLE_ENTITY_COUNT = 30

_Selections = Mapping[Task[Any], Mapping[str, Selection[TaskItem]]]  # By task and language.


class TaskItems(NamedTuple):
    questions: Sequence[Question]
    mentions: Sequence[Mention]
    triples: Sequence[Triple]


async def compare_tasks(
    items: TaskItems,
    experiment: Experiment,
    settings: DownstreamSettings,
    embedder: Embedder | None,
) -> DownstreamResult:
    """Score each task that has items. Mentions and triples require `embedder`."""
    selections = await run_in_thread(
        lambda: {
            task: select_task_items(task, experiment, settings.sample, settings.seed)
            for task in _create_tasks(items, experiment.graph, settings, embedder)
        }
    )
    graphs = await experiment.build_graphs(_collect_test_entities(selections))
    results = {
        task.name: {
            code: await run_in_thread(_score_selection, task, selection, graphs[code], code)
            for code, selection in selections_by_language.items()
        }
        for task, selections_by_language in selections.items()
    }
    meanings = {name: text for task in selections for name, text in task.meanings.items()}
    notes = list(_iter_notes(items, experiment, settings))
    return DownstreamResult(experiment.is_hidden, settings, results, meanings, notes)


def _create_tasks(
    items: TaskItems, graph: Graph, settings: DownstreamSettings, embedder: Embedder | None
) -> Iterator[Task[Any]]:
    def resolve_id(raw_id: str) -> str:
        return raw_id if raw_id in graph else parse_item_id(raw_id) or raw_id

    if items.questions:
        yield QuestionTask([question.convert_ids(resolve_id) for question in items.questions])
    if items.mentions:
        assert embedder
        mentions = [mention.convert_ids(resolve_id) for mention in items.mentions]
        yield LinkingTask(mentions, embedder, settings.fallback)
    if items.triples:
        assert embedder
        triples = [triple.convert_ids(resolve_id) for triple in items.triples]
        split = split_triples(triples, graph, settings.seed)
        yield CompletionTask(split, settings.sample, embedder, settings.fallback)


def _collect_test_entities(selections: _Selections) -> TestEntities:
    test_entities: dict[str, defaultdict[str, set[str]]] = {}
    for language, selection in chain.from_iterable(entry.items() for entry in selections.values()):
        targets_by_id = test_entities.setdefault(language, defaultdict(set))
        for item in selection.items:
            for entity_id in item.entity_ids:
                targets_by_id[entity_id].update(item.target_ids)
    return test_entities


def _score_selection(
    task: Task[Any], selection: Selection[TaskItem], graphs: Graphs, language: str
) -> TaskResult:
    items, left_out = selection
    log.info("Scoring %s in %s", task.name.replace("_", " "), language)
    observations = task.observe_items(items, graphs, language) if items else Observations({})
    measures = {
        name: compare_graphs(rows)
        for name, rows in observations.by_measure.items()
        if any(row.weight for row in rows)
    }
    entity_count = len({entity_id for item in items for entity_id in item.entity_ids})
    notes = list(observations.notes)
    if 0 < entity_count < _MIN_RELIABLE_ENTITY_COUNT:
        notes.append(f"With under {_MIN_RELIABLE_ENTITY_COUNT} entities, intervals are too narrow.")
    return TaskResult(len(items), entity_count, left_out, measures, notes)


def _iter_notes(
    items: TaskItems, experiment: Experiment, settings: DownstreamSettings
) -> Iterator[str]:
    yield experiment.graph_meanings
    yield (
        "Figures are in percent. The interval is the gain's, by paired bootstrap over the "
        "entities. One that includes 0 shows no gain."
    )
    if items.mentions or items.triples:
        yield (
            "The linker and the completion model are plain baselines that measure terms. They are "
            "not the paper's mGENRE and Align-KGC, so their figures are not comparable with it. "
            f"Fallback language: {settings.fallback or 'none'}. Encoder: {settings.model}."
        )
    ignored_counts = Counter(
        item.language
        for item in chain(*items)
        if item.language and not any(map(item.applies_to, experiment.languages))
    )
    if ignored_counts:
        yield f"Items in other languages were ignored: {format_named_counts(ignored_counts)}."
