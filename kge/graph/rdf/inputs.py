"""An input for RDF files, and one for SPARQL endpoints."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

from msgspec.structs import replace
from pyoxigraph import NamedNode, Quad

from kge.data import load_data
from kge.graph.inputs import ENDPOINT_ORIGIN, ParsedInput
from kge.graph.notices import EntityOrNotice
from kge.graph.rdf.endpoint import SparqlEndpoint
from kge.graph.rdf.entities import EntityCollector
from kge.graph.rdf.parsing import PLACEHOLDER_BASE, RdfFile
from kge.graph.rdf.wikidata import ENTITY_PREFIX, is_wikidata_graph, parse_entity_iri
from kge.graph.settings import InputSettings, expand_iris
from kge.graph.streams import Stream
from kge.graph.wikibase import WIKIDATA_URL
from kge.terms import Entity

DISJOINT_PREDICATES = expand_iris(load_data("rdf")["disjoint_predicates"])


class RdfInput(ParsedInput):
    def __init__(self, name: str, settings: InputSettings) -> None:
        self.name, self.settings = name, settings
        collector = EntityCollector(name, settings)
        collector.add_quads(self.read_quads())
        self.language_tags = collector.language_tags
        self.get_language_code = collector.get_language_code
        items: list[EntityOrNotice] = [*collector.notices_by_key.values()]
        items += self._select_entities(self._build_entities(collector))
        predicates = ", ".join(settings.predicates.label)
        self._set_items(
            items,
            f"none of its {collector.triple_count:,} triples has a label predicate ({predicates}). "
            "Name others with --set input.predicates.label=IRI",
        )

    @abstractmethod
    def read_quads(self) -> Iterable[Quad]:
        """Read the quads again. A pipe can be read only once."""

    def get_entity_id(self, iri: str) -> str:
        if self.graph_id == WIKIDATA_URL:
            return parse_entity_iri(iri) or iri
        return iri.removeprefix(PLACEHOLDER_BASE) or iri

    def _select_entities(self, entities: Iterable[Entity]) -> Iterable[Entity]:
        return entities

    def _build_entities(self, collector: EntityCollector) -> Iterator[Entity]:
        entities_by_iri = collector.build_entities()
        if is_wikidata_graph(entities_by_iri):
            self.graph_id = WIKIDATA_URL
            yield from collector.wikidata.iter_entities(entities_by_iri)
            return
        self.class_entities = collector.attach_classes(entities_by_iri)
        for iri, entity in entities_by_iri.items():
            is_relative = iri.startswith(PLACEHOLDER_BASE)
            yield replace(entity, id=self.get_entity_id(iri)) if is_relative else entity


class RdfFileInput(RdfInput):
    """One graph, whose triples may be spread over several files, such as one per language."""

    def __init__(self, files: Iterable[tuple[Stream, str]], settings: InputSettings) -> None:
        """Read each stream in its syntax."""
        self.files = [RdfFile(stream, syntax) for stream, syntax in files]
        streams = [file.stream for file in self.files]
        super().__init__(", ".join(stream.name for stream in streams), settings)
        self._set_origin(streams, settings)

    def read_quads(self) -> Iterator[Quad]:
        return chain.from_iterable(file.read_quads() for file in self.files)


class EndpointInput(RdfInput):
    """The labelled subjects of an endpoint: all, or those that a query or their IDs select."""

    def __init__(
        self, settings: InputSettings, contact: str | None, selection: str | Iterable[str] | None
    ) -> None:
        assert settings.endpoint
        endpoint = SparqlEndpoint(settings.endpoint, contact)
        self._subjects: Collection[str] | None = None
        if isinstance(selection, str):
            self._subjects = dict.fromkeys(endpoint.select_iris(selection))
        elif selection is not None:
            self._subjects = dict.fromkeys(
                entity_id if ":" in entity_id else ENTITY_PREFIX + entity_id
                for entity_id in selection
            )
        predicates = settings.predicates
        self._quads = endpoint.fetch_quads(
            {*DISJOINT_PREDICATES, *(iri for _, iris in predicates for iri in iris)}, self._subjects
        )
        if self._subjects is not None:
            class_iris = {
                quad.object.value for quad in self._quads if isinstance(quad.object, NamedNode)
            }
            self._quads += endpoint.fetch_quads(predicates.label, class_iris - {*self._subjects})
        super().__init__(endpoint.name, settings)
        self._set_origin([], settings)
        self.origin = ENDPOINT_ORIGIN

    def read_quads(self) -> list[Quad]:
        return self._quads

    def _select_entities(self, entities: Iterable[Entity]) -> Iterable[Entity]:
        if self._subjects is None:
            return entities
        selected_ids = set(map(self.get_entity_id, self._subjects))
        return (entity for entity in entities if entity.id in selected_ids)
