"""The interface of the two ways to obtain a graph before and after kge."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping

from kge.config.schema import Config
from kge.evaluation.downstream.graphs import Graph, Graphs
from kge.evaluation.downstream.seen_items import load_seen_item_ids
from kge.evaluation.examples import get_training_entity_ids

SEEN_REASON = "a model of kge was fitted on the entity"

# By language: the IDs of the entities under test, each with the tails of its test triples.
TestEntities = Mapping[str, Mapping[str, Collection[str]]]


class Experiment(ABC):
    is_hidden: bool  # Whether the terms were hidden for this evaluation.
    graph_meanings: str

    def __init__(self, graph: Graph, config: Config, *, has_real_graph: bool) -> None:
        self.graph = graph
        self.languages = config.to
        # A term that a graph really lacks is in no statistics, but one that was removed may be.
        needs_all_ids = has_real_graph and config.wikibase.has_wikidata_ids
        self._seen_ids = load_seen_item_ids() if needs_all_ids else frozenset()
        self._training_ids_by_language = {
            language: get_training_entity_ids(config, language)
            | get_training_entity_ids(config, language, "description")
            for language in config.to
        }

    def is_seen(self, entity_id: str, language: str) -> bool:
        return entity_id in self._seen_ids or entity_id in self._training_ids_by_language[language]

    @abstractmethod
    def find_exclusion_reason(self, entity_id: str, language: str) -> str | None:
        """Return why an entity of the graph cannot be tested in `language`, or None if it can."""

    @abstractmethod
    async def build_graphs(self, test_entities: TestEntities) -> dict[str, Graphs]:
        """Return the graphs to compare, by language."""
