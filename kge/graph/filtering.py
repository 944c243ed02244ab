"""Filtering of duplicate entities, and of the special kinds that a job skips."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from kge.graph.gaps import SpecialKind, get_special_kind
from kge.graph.notices import DUPLICATE, EntityOrNotice, Notice
from kge.graph.wikibase_json import strip_statements
from kge.terms import Entity


def filter_entity(
    entity: Entity, skipped_kinds: Collection[SpecialKind], *, has_wikidata_ids: bool
) -> EntityOrNotice:
    """Return `entity`, or a notice if its kind is in `skipped_kinds`.

    Statements are removed unless the graph uses Wikidata's IDs.
    """
    if not has_wikidata_ids:
        entity = strip_statements(entity)
    kind = get_special_kind(entity)
    return Notice(kind, entity.id) if kind and kind in skipped_kinds else entity


class EntityIdSet:
    """A set of entity IDs, stored as one bit each: a `set` of Wikidata's would take gigabytes."""

    def __init__(self) -> None:
        self._bitmaps_by_prefix: dict[str, int] = defaultdict(int)

    def __contains__(self, entity_id: str) -> bool:
        prefix, bit = _split_id(entity_id)
        return bool(self._bitmaps_by_prefix.get(prefix, 0) & bit)

    def add(self, entity_id: str) -> bool:
        """Add `entity_id`, and return whether it was absent."""
        prefix, bit = _split_id(entity_id)
        bitmap = self._bitmaps_by_prefix[prefix]
        self._bitmaps_by_prefix[prefix] = bitmap | bit
        return not bitmap & bit


def _split_id(entity_id: str) -> tuple[str, int]:
    """Return the key of the ID's bitmap, and its bit."""
    # IDs that differ only in their last three digits share a bitmap. Bit 0 is for other IDs.
    if len(entity_id) > 3 and entity_id.isascii() and entity_id[-3:].isdecimal():
        return entity_id[:-3], 2 << int(entity_id[-3:])
    return entity_id, 1


def deduplicate_entities(items: Iterable[EntityOrNotice]) -> Iterator[EntityOrNotice]:
    """Replace every entity whose ID occurred earlier with a `DUPLICATE` notice."""
    seen_ids = EntityIdSet()
    for item in items:
        if isinstance(item, Entity) and not seen_ids.add(item.id):
            item = Notice(DUPLICATE, item.id)
        yield item
