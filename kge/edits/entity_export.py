"""Writes the input's entities with the changes merged into their JSON."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from kge.edits.changes import ChangeApplier
from kge.edits.export_files import ExportedFile
from kge.edits.raw_entities import RawEntity, build_term_json
from kge.errors import ExportError
from kge.graph.notices import MALFORMED
from kge.io.compression import open_compressed_output
from kge.storage.records import Change
from kge.terms import Entity

_JSON_KEYS_BY_FIELD = {"label": "labels", "alias": "aliases", "description": "descriptions"}
_NON_ENTITY_NOTICE_KINDS = (MALFORMED, "error reply", "missing entity")
# Values stay undecoded, so statements keep their exact number formats and escapes.
_DOCUMENT_DECODER = msgspec.json.Decoder(dict[str, msgspec.Raw])


def write_entities(
    raw_entities: Iterable[RawEntity], applier: ChangeApplier, output: Path, *, as_array: bool
) -> ExportedFile:
    """Write JSON Lines or, like a dump, an array with one entity per line."""
    entity_count = 0
    start, separator, end = (b"[\n", b",\n", b"\n]\n") if as_array else (b"", b"\n", b"\n")
    with open_compressed_output(output) as file:
        file.write(start)
        for item, document in raw_entities:
            if isinstance(item, Entity):
                if changes := applier.apply_changes(item).changes:
                    document = _merge_changes(document, changes)
            elif item.kind in _NON_ENTITY_NOTICE_KINDS or not document:
                applier.dropped_counts[f"input that is no entity ({item.kind})"] += 1
                continue
            line = msgspec.json.format(document, indent=-1) if b"\n" in document else document
            file.write(separator + line if entity_count else line)
            entity_count += 1
        file.write(end)
        if applier.unseen_ids and applier.unseen_ids == applier.changes_by_id.keys():
            raise ExportError("The input contains none of the run's entities. Check --input.")
    return ExportedFile(output, "entities", "entities", entity_count)


def _merge_changes(document: bytes, changes: Sequence[Change]) -> bytes:
    members: dict[str, Any] = _DOCUMENT_DECODER.decode(document)
    terms_by_field = {
        field: msgspec.json.decode(members.get(json_key, b"{}")) or {}
        for field, json_key in _JSON_KEYS_BY_FIELD.items()
    }
    # The REST API encodes a term as a plain string, and new terms must use the same encoding.
    has_string_terms = any(
        isinstance(term, str)
        for term in (*terms_by_field["label"].values(), *terms_by_field["description"].values())
    )
    for change in changes:
        language, new = change.language, change.new
        terms = members[_JSON_KEYS_BY_FIELD[change.field]] = terms_by_field[change.field]
        new_term = build_term_json(language, new) if new and not has_string_terms else new
        if change.field == "alias":
            aliases = [term for term in terms.get(language, ()) if _get_text(term) != change.old]
            terms[language] = [*aliases, new_term] if new_term else aliases
        else:
            terms[language] = new_term
        if not terms[language]:
            del terms[language]
    return msgspec.json.encode(members)


def _get_text(term: str | dict[str, str]) -> str:
    return term if isinstance(term, str) else term["value"]
