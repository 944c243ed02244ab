"""A graph before and after an existing run."""

import logging
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from msgspec.structs import replace

from kge.concurrency import run_in_thread
from kge.config.schema import Config
from kge.edits.changes import ChangeApplier
from kge.edits.edit_selection import EditSelection
from kge.edits.run_input import (
    check_input_unchanged,
    list_run_input_paths,
    load_run_state,
    reopen_input,
)
from kge.errors import ExportError, InputError
from kge.evaluation.downstream.experiment import SEEN_REASON, Experiment, TestEntities
from kge.evaluation.downstream.graphs import Graph, Graphs, read_graph
from kge.graph.inputs import Input
from kge.io.files import PathLike
from kge.io.run_files import CONFIG_FILE
from kge.settings import read_toml
from kge.storage.records import EntityChanges
from kge.storage.review_repository import ReviewRepository
from kge.storage.run_directory import Run
from kge.terms import Entity

log = logging.getLogger(__name__)

_FITTED_SOURCE_TYPES = ("learned", "spelling", "statements")


class RunExperiment(Experiment):
    """The input is the graph before the run. A reference supplies the real terms, if any."""

    is_hidden = False
    graph_meanings = (
        "Before: the run's input. After: with its accepted changes and its undecided additions. "
        "Real, if there is a reference: with the terms of the reference, the ceiling."
    )

    def __init__(
        self, graph: Graph, config: Config, edits: Iterable[EntityChanges], reference: Graph | None
    ) -> None:
        super().__init__(graph, config, has_real_graph=reference is not None)
        applier = ChangeApplier([edits])
        changed_ids = sorted(applier.changes_by_id.keys() & graph.keys())
        if applier.changes_by_id and not changed_ids:
            raise InputError("The input contains none of the entities that the run changed.")
        if reference is not None and reference.keys().isdisjoint(graph):
            raise InputError("The reference contains none of the entities of the input.")
        applied_edits = [applier.apply_changes(graph[entity_id]) for entity_id in changed_ids]
        for reason, count in applier.count_dropped().items():
            log.warning("%s of the run's changes were not applied: %s.", f"{count:,}", reason)
        self._changed_keys = {
            (entity.id, change.language) for entity, changes in applied_edits for change in changes
        }
        after = {entity.id: entity for entity, _ in applied_edits}
        real = reference and {
            entity_id: _copy_terms(entity, graph[entity_id], self.languages)
            for entity_id, entity in reference.items()
            if entity_id in graph
        }
        self._graphs = Graphs(graph, {}, after, real)

    def find_exclusion_reason(self, entity_id: str, language: str) -> str | None:
        """Keep a seen entity that has its label and is unchanged: no model affects its outcome."""
        has_label = language in self.graph[entity_id].labels
        is_affected = not has_label or (entity_id, language) in self._changed_keys
        return SEEN_REASON if is_affected and self.is_seen(entity_id, language) else None

    async def build_graphs(self, test_entities: TestEntities) -> dict[str, Graphs]:
        return dict.fromkeys(test_entities, self._graphs)


@asynccontextmanager
async def open_run_experiment(
    inputs: Sequence[Input],
    config: Config,
    limit: int | None,
    edits: Iterable[EntityChanges],
    reference_inputs: Sequence[Input],
) -> AsyncIterator[Experiment]:
    graph = await run_in_thread(read_graph, inputs, limit)
    reference = await run_in_thread(read_graph, reference_inputs) if reference_inputs else None
    yield RunExperiment(graph, config, edits, reference)


def _copy_terms(source: Entity, target: Entity, languages: Collection[str]) -> Entity:
    """Return `target` with the terms that `source` has in `languages`."""

    def select_terms[T](terms: dict[str, T]) -> dict[str, T]:
        return {code: term for code, term in terms.items() if code in languages}

    return replace(
        target,
        labels=target.labels | select_terms(source.labels),
        aliases=target.aliases | select_terms(source.aliases),
        descriptions=target.descriptions | select_terms(source.descriptions),
    )


def read_run_settings(run: Run) -> dict[str, Any]:
    """Return a configuration with the input settings and the fitted models of `run`.

    The other sources are omitted, because their files and keys need not exist any more.
    """
    table = read_toml(run.folder / CONFIG_FILE)
    sources = {
        name: settings
        for name, settings in table["sources"].items()
        if settings.get("type") in _FITTED_SOURCE_TYPES
    }
    graph_settings = {key: table[key] for key in ("input", "wikibase") if key in table}
    return graph_settings | {"sources": sources or {"sitelink": {}}}


def read_run_edits(
    run: Run, languages: Sequence[str], min_confidence: float | None
) -> list[EntityChanges]:
    """Return the accepted changes, and the undecided additions that reach `min_confidence`."""
    selection = EditSelection(run, languages, min_confidence, allow_uncalibrated=True)
    with run.open_store() as store, ReviewRepository.open(store) as repository:
        pages = selection.select_edits(repository, is_for_wikidata=False).pages
        return [edit for page in pages for edit in page]


def list_run_paths(run: Run) -> list[PathLike]:
    """Return everything that may name a file that `run` read."""
    with run.open_store() as store:
        return list_run_input_paths(run, load_run_state(store))


def reopen_run_input(run: Run, contact: str | None) -> list[Input]:
    """Open the files that `run` read, or raise `InputError` if they are missing or changed."""
    message = (
        f"The input of {run.folder} is not a file, or is missing or changed. Pass the graph as it "
        "was before the run as INPUT."
    )
    try:
        with run.open_store() as store:
            run_input = reopen_input(run, store, run.create_wikibase_client(contact))
            check_input_unchanged(run_input, load_run_state(store))
    except (InputError, ExportError) as error:
        raise InputError(message) from error
    if run_input.is_live:
        raise InputError(message)
    return run_input.local_inputs
