"""The versions of a graph that are compared in one language."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from kge.graph.filtering import deduplicate_entities
from kge.graph.inputs import Input
from kge.graph.reader import EntityReader, iter_entities_strict
from kge.languages.codes import MUL
from kge.languages.variants import get_variant_match_key
from kge.terms import Entity

Graph = Mapping[str, Entity]  # By entity ID.


class Graphs(NamedTuple):
    """Each version is `base` with a few entities replaced, so they all have the same IDs."""

    base: Graph
    before: Graph  # The replaced entities.
    after: Graph
    real: Graph | None

    @property
    def replacements(self) -> list[Graph]:
        return [self.before, self.after, *([] if self.real is None else [self.real])]

    def get_versions(self, entity_id: str) -> list[Entity]:
        """Return the entity before, after and, if there is a real graph, in that."""
        entity = self.base[entity_id]
        return [replaced.get(entity_id, entity) for replaced in self.replacements]


def read_graph(inputs: Sequence[Input], limit: int | None = None) -> dict[str, Entity]:
    entities = iter_entities_strict(deduplicate_entities(EntityReader(inputs, limit)))
    return {entity.id: entity for entity in entities}


def get_name_keys(entity: Entity, language: str) -> set[str]:
    """Return the match keys of the labels and aliases in `language` and in `mul`."""
    return to_match_keys(entity.names(language) + entity.names(MUL), language)


def to_match_keys(names: Iterable[str], language: str) -> set[str]:
    return {get_variant_match_key(name, language) for name in names}
