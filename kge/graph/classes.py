"""Labels of the items that entities refer to: their classes, and their statements' values."""

import asyncio
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import batched, islice
from pathlib import Path

from cachetools import LRUCache
from msgspec.structs import replace

from kge.concurrency import run_in_thread
from kge.data import load_data
from kge.errors import InputError
from kge.graph.entity_store import EntityStore
from kge.graph.filtering import EntityIdSet
from kge.graph.inputs import Input, JsonStreamInput
from kge.graph.live_inputs import IdListInput
from kge.graph.reader import EntityReader, iter_entities_strict
from kge.graph.streams import open_stream
from kge.graph.wikibase import IDS_PER_REQUEST, WikibaseClient
from kge.languages.codes import MUL, get_base_code
from kge.terms import Entity

log = logging.getLogger(__name__)

_MAX_CACHED_VALUES = 10_000
_IDS_PER_INSERT = 100_000


class ClassLabels:
    def __init__(self, description_languages: Sequence[str] = ()) -> None:
        """Provide classes and, if there are `description_languages`, all statement values."""
        # The classes of the entities passed to `attach_values`, with only their labels.
        self.classes_by_id: dict[str, Entity] = {}
        self._description_base_codes = set(map(get_base_code, description_languages))
        self._values_by_id = LRUCache[str, Entity | None](_MAX_CACHED_VALUES)
        self._store: EntityStore | None = None
        self._client: WikibaseClient | None = None
        self._fetch_lock = asyncio.Lock()

    def use_store(self, store: EntityStore, inputs: Sequence[Input]) -> None:
        """Read items from `store`. Fetch others only if one of `inputs` is itself fetched."""
        self._store = store
        self._client = next(
            (input_.client for input_ in inputs if isinstance(input_, IdListInput)), None
        )

    def load_classes(
        self,
        inputs: Sequence[Input],
        class_file: Path | None,
        limit: int | None,
        *,
        store: EntityStore | None = None,
        entities: Iterable[Entity] | None = None,
    ) -> None:
        """Fill and use `store`, from `class_file` and from the local `inputs`.

        It gets the items that `entities` refer to, by default those of `inputs`.
        """
        store = store or EntityStore()
        self.use_store(store, inputs)
        # Descriptions need many more items than a class file usually has. A pipe is read once.
        is_rereadable = all(input_.fingerprint for input_ in inputs)
        if not class_file or (self._description_base_codes and is_rereadable):
            store.put_entities(map(_reduce_item, self._find_items(store, inputs, limit, entities)))
        if class_file:
            store.put_entities(
                _merge_items(_reduce_item(item), store.get_entity(item.id))
                for item in _read_class_file(class_file)
            )
        store.put_entities(entity for input_ in inputs for entity in input_.class_entities)
        if self._description_base_codes and not self._client and (count := store.count_missing()):
            log.info(
                "The input lacks %s of the items that its statements name. "
                "For more descriptions, pass them with --classes.",
                f"{count:,}",
            )

    async def attach_values(self, entities: Sequence[Entity]) -> Sequence[Entity]:
        """Return `entities` with their `values_by_id`, and add their classes to `classes_by_id`."""
        if (store := self._store) is None:
            return entities
        async with self._fetch_lock:  # Prevents concurrent calls from fetching an item twice.
            if self._client:
                await self._fetch_missing_items(self._client, store, entities)
            class_ids = {class_id for entity in entities for class_id in entity.classes}
            for class_id in class_ids - self.classes_by_id.keys():
                if item := store.get_entity(class_id):
                    self.classes_by_id[class_id] = Entity(class_id, item.labels)
            if not self._description_base_codes:
                return entities
            return [
                replace(entity, values_by_id=dict(self._iter_values(store, entity)))
                for entity in entities
            ]

    def _iter_values(self, store: EntityStore, entity: Entity) -> Iterator[tuple[str, Entity]]:
        for item_id in entity.value_ids:
            if item_id not in self._values_by_id:
                item = store.get_entity(item_id)
                self._values_by_id[item_id] = item and self._restrict_languages(item)
            if value := self._values_by_id[item_id]:
                yield item_id, value

    def _restrict_languages(self, item: Entity) -> Entity:
        """Keep the languages that descriptions are written in or read from, to keep runs small."""
        other_codes = {MUL, *load_data("description_style")["reference_languages"]}

        def is_kept(code: str) -> bool:
            return code in other_codes or get_base_code(code) in self._description_base_codes

        return replace(
            item,
            labels={code: label for code, label in item.labels.items() if is_kept(code)},
            word_forms=tuple(form for form in item.word_forms if is_kept(form.language)),
        )

    def _iter_required_ids(self, entities: Iterable[Entity]) -> Iterator[str]:
        for entity in entities:
            yield from entity.value_ids if self._description_base_codes else entity.classes

    def _require_ids(self, store: EntityStore, entities: Iterable[Entity]) -> None:
        for item_ids in batched(self._iter_required_ids(entities), _IDS_PER_INSERT):
            store.require_ids(set(item_ids))

    async def _fetch_missing_items(
        self, client: WikibaseClient, store: EntityStore, entities: Sequence[Entity]
    ) -> None:
        required_ids = sorted(set(self._iter_required_ids(entities)))
        store.require_ids(required_ids)
        props = "labels|claims" if self._description_base_codes else "labels"
        for item_ids in batched(list(filter(store.is_missing, required_ids)), IDS_PER_REQUEST):
            items = await run_in_thread(client.fetch_entities, item_ids, props)
            # A redirect is stored under the requested ID, and a deleted item without labels.
            store.put_entities(
                replace(_reduce_item(item), id=item_id)
                if isinstance(item, Entity)
                else Entity(item_id)
                for item_id, item in zip(item_ids, items, strict=True)
            )

    def _find_items(
        self,
        store: EntityStore,
        inputs: Sequence[Input],
        limit: int | None,
        entities: Iterable[Entity] | None,
    ) -> Iterator[Entity]:
        """Return the required items of the local inputs, in two passes as order is arbitrary.

        The second pass ends at the last of them, so it is skipped if the inputs have none.
        """
        inputs = [input_ for input_ in inputs if not isinstance(input_, IdListInput)]
        if entities is None:
            for input_ in inputs:
                input_.make_rewindable()
            input_ids = EntityIdSet()
            self._require_ids(
                store, (item for item in _iter_entities(inputs, limit) if input_ids.add(item.id))
            )
            item_count = sum(item_id in input_ids for item_id in store.iter_missing_ids())
        else:
            self._require_ids(store, entities)
            item_count = store.count_missing()
        items = (item for item in _iter_entities(inputs, limit) if store.is_missing(item.id))
        return islice(items, item_count)


def _reduce_item(item: Entity) -> Entity:
    """Keep only the data that is used when `item` is the value of a statement."""
    return Entity(
        item.id,
        item.labels,
        taxon_name=item.taxon_name,
        statements={
            property_id: item_ids
            for property_id, item_ids in item.statements.items()
            if property_id in load_data("wikidata_properties")["transitive"]
        },
        word_forms=item.word_forms,
    )


def _merge_items(item: Entity, other: Entity | None) -> Entity:
    """Return `item` with the labels and other data that only `other` has."""
    if other is None:
        return item
    return Entity(
        item.id,
        other.labels | item.labels,
        taxon_name=item.taxon_name or other.taxon_name,
        statements=other.statements | item.statements,
        word_forms=item.word_forms or other.word_forms,
    )


def _read_class_file(path: Path) -> Iterator[Entity]:
    reader = EntityReader([JsonStreamInput(open_stream(path))])
    return iter_entities_strict(reader, "The class file is invalid")


def _iter_entities(inputs: Sequence[Input], limit: int | None) -> Iterator[Entity]:
    with suppress(InputError):  # The main pass encounters the same error, and reports it.
        yield from (item for item in EntityReader(inputs, limit) if isinstance(item, Entity))
