"""Recognition of Wikidata's own RDF, whose entities have statements and sitelinks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace
from pyoxigraph import Literal, NamedNode, Quad

from kge.graph.ids import is_entity_id
from kge.graph.statements import CORE_PROPERTY_IDS, DESCRIPTION_PROPERTY_IDS, YEAR_PRECISION
from kge.graph.wikibase_json import parse_entities
from kge.terms import Entity

ENTITY_PREFIX = "http://www.wikidata.org/entity/"

_PROPERTY_IDS_BY_PREDICATE = {
    f"http://www.wikidata.org/prop/direct/{property_id}": property_id
    for property_id in (*CORE_PROPERTY_IDS, *DESCRIPTION_PROPERTY_IDS)
}
_SITELINK_PREDICATE = "http://schema.org/about"
_WIKIPEDIA_ARTICLE = re.compile(r"https://([a-z-]+)\.wikipedia\.org/wiki/")
# Besides entities, a dump has names for sitelinks and for its own ontology.
_WIKIMEDIA_IRI = re.compile(
    r"https?://(?:[\w-]+\.)*(?:wik(?:ipedia|idata|imedia|ibooks|inews|iquote|isource|iversity"
    r"|ivoyage|ifunctions|tionary)\.org|mediawiki\.org|wikiba\.se)/"
)


def parse_entity_iri(iri: str) -> str | None:
    """Return the ID of a Wikidata item or property, or None for any other IRI."""
    entity_id = iri.removeprefix(ENTITY_PREFIX)
    return entity_id if entity_id != iri and is_entity_id(entity_id) else None


def is_wikidata_graph(entities_by_iri: Mapping[str, Entity]) -> bool:
    """Return whether all named subjects are Wikimedia's, unlike in a graph that links there."""
    return all(map(_WIKIMEDIA_IRI.match, entities_by_iri)) and any(
        map(parse_entity_iri, entities_by_iri)
    )


class WikidataStatements:
    def __init__(self) -> None:
        self._values_by_iri: dict[str, list[tuple[str, Any]]] = defaultdict(list)
        self._articles_by_iri: dict[str, list[str]] = defaultdict(list)

    def add_quad(self, quad: Quad, predicate: str) -> int:
        """Keep `quad` if it is a sitelink or a statement in use, and return its length or 0."""
        property_id = _PROPERTY_IDS_BY_PREDICATE.get(predicate)
        if not property_id and predicate != _SITELINK_PREDICATE:
            return 0
        subject, value = quad.subject, quad.object
        if not (isinstance(subject, NamedNode) and isinstance(value, NamedNode | Literal)):
            return 0
        if property_id:
            self._values_by_iri[subject.value].append((property_id, _convert_value(value)))
        else:
            self._articles_by_iri[value.value].append(subject.value)
        return len(subject.value) + len(value.value)

    def iter_entities(self, entities_by_iri: Mapping[str, Entity]) -> Iterator[Entity]:
        """Yield the items and properties under their IDs, with statements and sitelinks."""
        for iri, terms in entities_by_iri.items():
            if not (entity_id := parse_entity_iri(iri)):
                continue
            claims = defaultdict(list)
            for property_id, value in self._values_by_iri.get(iri, ()):
                claims[property_id].append({"mainsnak": {"datavalue": {"value": value}}})
            document = {
                "id": entity_id,
                "type": "property" if entity_id.startswith("P") else "item",
                "claims": claims,
                "sitelinks": dict(self._iter_sitelinks(iri)),
            }
            (entity,) = parse_entities(msgspec.json.encode(document), iri)
            assert isinstance(entity, Entity)
            yield replace(
                entity, labels=terms.labels, aliases=terms.aliases, descriptions=terms.descriptions
            )

    def _iter_sitelinks(self, iri: str) -> Iterator[tuple[str, str]]:
        for article_iri in self._articles_by_iri.get(iri, ()):
            if match := _WIKIPEDIA_ARTICLE.match(article_iri):
                title = unquote(article_iri[match.end() :]).replace("_", " ")
                yield match[1].replace("-", "_") + "wiki", title


def _convert_value(value: NamedNode | Literal) -> Any:
    """Return the object of a direct statement as a Wikibase data value."""
    if isinstance(value, NamedNode):
        return (entity_id := parse_entity_iri(value.value)) and {"id": entity_id}
    if value.language:
        return {"language": value.language, "text": value.value}
    if value.datatype.value.endswith("#dateTime"):
        # Direct statements omit the precision of a date.
        return {"time": value.value, "precision": YEAR_PRECISION}
    return value.value
