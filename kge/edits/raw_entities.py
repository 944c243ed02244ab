"""Rereads a run's input as its original JSON, of which the store keeps only a part."""

from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

import msgspec

from kge.edits.run_input import RunInput
from kge.graph.inputs import Input, ParsedInput
from kge.graph.json_objects import split_line
from kge.graph.notices import EntityOrNotice
from kge.graph.wikibase import IDS_PER_REQUEST, WikibaseClient
from kge.graph.wikibase_json import parse_entities
from kge.storage.run_store import RunStore
from kge.terms import Entity


class RawEntity(NamedTuple):
    item: EntityOrNotice
    document: bytes


class _ApiResponse(msgspec.Struct):
    entities: dict[str, msgspec.Raw] | list[msgspec.Raw] | None = None


def iter_raw_entities(
    run_input: RunInput, store: RunStore, client: WikibaseClient
) -> Iterator[RawEntity]:
    """Yield the contents of the local inputs, then the entities that the run fetched by ID."""
    file_inputs, has_live_input = run_input
    seen_ids = set()
    for input_ in file_inputs:
        for raw_entity in _read_input(input_):
            if has_live_input and isinstance(raw_entity.item, Entity):
                seen_ids.add(raw_entity.item.id)
            yield raw_entity
    if has_live_input:
        missing_ids = (
            entity_id for entity_id in store.iter_entity_ids() if entity_id not in seen_ids
        )
        for batch in batched(missing_ids, IDS_PER_REQUEST):
            yield from (
                _parse_document(document, client.settings.graph_url)
                for document in client.fetch_documents(batch)
                if isinstance(document, bytes)
            )


def build_term_json(language: str, value: str) -> dict[str, str]:
    return {"language": language, "value": value}


def _read_input(input_: Input) -> Iterator[RawEntity]:
    for record in input_.read_records():
        items = record.load()
        if isinstance(input_, ParsedInput):
            yield from (RawEntity(item, _encode_table_item(item)) for item in items)
        elif len(items) == 1 and b'"entities"' not in record.identity:
            yield RawEntity(items[0], record.identity)
        else:
            yield from (
                _parse_document(document, input_.name)
                for json_object in split_line(record.identity)
                for document in _unwrap_api_response(json_object)
            )


def _parse_document(document: bytes, location: str) -> RawEntity:
    return RawEntity(parse_entities(document, location, is_response_member=True)[0], document)


def _unwrap_api_response(json_object: bytes) -> list[bytes]:
    """Return the entities in `json_object` if it is an API response, else `[json_object]`."""
    try:
        entities = msgspec.json.decode(json_object, type=_ApiResponse).entities
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return [json_object]
    if entities is None:
        return [json_object]
    return list(map(bytes, entities.values() if isinstance(entities, dict) else entities))


def _encode_table_item(item: EntityOrNotice) -> bytes:
    """Encode an entity from a table or RDF as Wikibase JSON. A notice has no JSON."""
    if not isinstance(item, Entity):
        return b""
    document = {
        "type": "item",
        "id": item.id,
        "labels": {code: build_term_json(code, text) for code, text in item.labels.items()},
        "descriptions": {
            code: build_term_json(code, text) for code, text in item.descriptions.items()
        },
        "aliases": {
            code: [build_term_json(code, text) for text in aliases]
            for code, aliases in item.aliases.items()
        },
    }
    return msgspec.json.encode(document)
