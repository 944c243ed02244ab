"""Hiding the terms of the entities under test, and filling them with a configuration."""

from collections.abc import AsyncIterator, Generator, Iterable, Sequence
from contextlib import asynccontextmanager

from kge.concurrency import run_in_thread
from kge.config.schema import Config
from kge.edits.changes import apply_change
from kge.evaluation.batch_ranking import iter_rankings
from kge.evaluation.downstream.experiment import SEEN_REASON, Experiment, TestEntities
from kge.evaluation.downstream.graphs import Graph, Graphs, read_graph
from kge.evaluation.downstream.triples import remove_values
from kge.evaluation.examples import FractionCallback, query_ensemble, start_sources
from kge.graph.filtering import filter_entity
from kge.graph.inputs import Input, InputRecord
from kge.graph.masking import mask_for_evaluation
from kge.pipeline.ensemble import SourceEnsemble
from kge.pipeline.ranker_factory import create_estimator, create_ranker
from kge.ranking.reliability_measurement import measure_reliabilities
from kge.storage.records import Change
from kge.terms import Entity, Field, Gap, Proposal, WorkItem


class HiddenExperiment(Experiment):
    """The input is the real graph. The entities that are not under test keep their terms."""

    is_hidden = True
    graph_meanings = (
        "Hidden: the scored entities lack their terms in the language. Filled: they have the terms "
        "that kge proposes. Real: they have their own, the ceiling. They keep their labels in all "
        "other languages, so they are easier to fill than most real gaps."
    )

    def __init__(
        self,
        graph: Graph,
        config: Config,
        inputs: Sequence[Input],
        ensemble: SourceEnsemble,
        on_progress: FractionCallback | None,
    ) -> None:
        super().__init__(graph, config, has_real_graph=True)
        self._config = config
        self._inputs = inputs
        self._ensemble = ensemble
        self._on_progress = on_progress

    def find_exclusion_reason(self, entity_id: str, language: str) -> str | None:
        if self.is_seen(entity_id, language):
            return SEEN_REASON
        has_label = language in self.graph[entity_id].labels
        return None if has_label else "the entity has no label to hide"

    async def build_graphs(self, test_entities: TestEntities) -> dict[str, Graphs]:
        # The tails of test triples are removed too, or a description could restate them.
        hidden_by_language = {
            language: {
                id_: remove_values(mask_for_evaluation(self.graph[id_], [language]), tail_ids)
                for id_, tail_ids in tails_by_id.items()
            }
            for language, tails_by_id in test_entities.items()
        }
        work_items = [
            work_item
            for language, hidden in hidden_by_language.items()
            for entity in hidden.values()
            if (work_item := self._create_work_item(entity, language))
        ]
        filled_by_language = {code: dict(hidden) for code, hidden in hidden_by_language.items()}
        work_items = await self._query_sources(work_items, test_entities)
        for proposal in await run_in_thread(self._rank_candidates, work_items):
            filled = filled_by_language[proposal.language]
            change = Change(proposal.language, proposal.field, None, proposal.value)
            filled[proposal.entity] = apply_change(change, filled[proposal.entity])
        return {
            language: Graphs(self.graph, hidden, filled_by_language[language], real={})
            for language, hidden in hidden_by_language.items()
        }

    def _create_work_item(self, hidden_entity: Entity, language: str) -> WorkItem | None:
        """Request a description only where one was hidden, so that the real graph is a ceiling."""
        config = self._config
        entity = filter_entity(
            hidden_entity, config.skip, has_wikidata_ids=config.wikibase.has_wikidata_ids
        )
        fields: tuple[Field, ...] = ("label", "alias")
        if language in self.graph[hidden_entity.id].descriptions:
            fields += ("description",)
        return WorkItem(entity, (Gap(language, fields),)) if isinstance(entity, Entity) else None

    async def _query_sources(
        self, work_items: Sequence[WorkItem], test_entities: TestEntities
    ) -> list[WorkItem]:
        entity_ids = {
            entity_id
            for work_item in work_items
            for entity_id in (work_item.entity.id, *work_item.entity.value_ids)
        }
        entities = [
            _mask_if_tested(self.graph[entity_id], test_entities)
            for entity_id in sorted(entity_ids & self.graph.keys())
        ]
        inputs = [
            _ReferencedEntities(entities, self._inputs),
            *(input_ for input_ in self._inputs if input_.is_live),
        ]
        return await query_ensemble(self._ensemble, work_items, inputs, self._on_progress)

    def _rank_candidates(self, work_items: Sequence[WorkItem]) -> list[Proposal]:
        reliabilities = measure_reliabilities(work_items, create_estimator(self._config, {}))
        return [
            proposal
            for ranking in iter_rankings(create_ranker(self._config), work_items, reliabilities)
            for proposal in ranking.proposals
            if proposal.action == "add"
        ]


def _mask_if_tested(entity: Entity, test_entities: TestEntities) -> Entity:
    """Hide a statement's value too, or a description could contain the value's real label."""
    languages = [code for code, entity_ids in test_entities.items() if entity.id in entity_ids]
    return mask_for_evaluation(entity, languages) if languages else entity


@asynccontextmanager
async def open_hidden_experiment(
    inputs: Sequence[Input], config: Config, limit: int | None, on_progress: FractionCallback | None
) -> AsyncIterator[Experiment]:
    """Start the sources, which reports a missing extra or key, and then read the graph."""
    async with start_sources(config) as ensemble:
        graph = await run_in_thread(read_graph, inputs, limit)
        yield HiddenExperiment(graph, config, inputs, ensemble, on_progress)


class _ReferencedEntities(Input):
    """Supplies classes and statement values from memory, which saves two passes over `inputs`."""

    name = fingerprint = "graph"

    def __init__(self, entities: Iterable[Entity], inputs: Sequence[Input]) -> None:
        self._entities = entities
        self.class_entities = [entity for input_ in inputs for entity in input_.class_entities]

    def read_records(self) -> Generator[InputRecord]:
        yield InputRecord(b"", lambda: list(self._entities))
