"""Formats edits for `wb edit-entity --batch`."""

from collections.abc import Iterable
from typing import Any

from kge.io.files import encode_json_line
from kge.storage.records import Change


def format_line(
    entity_id: str, changes: Iterable[Change], summary: str, revision: int | None
) -> str:
    edit: dict[str, Any] = {"id": entity_id}
    for change in changes:
        if change.field != "alias":
            edit.setdefault(f"{change.field}s", {})[change.language] = change.new
            continue
        # An alias without "add" or "remove" would replace all aliases in the language.
        aliases = edit.setdefault("aliases", {}).setdefault(change.language, [])
        if change.old is not None:
            aliases.append({"value": change.old, "remove": True})
        if change.new is not None:
            aliases.append({"value": change.new, "add": True})
    if revision:
        edit["baserevid"] = revision
    return encode_json_line(edit | {"summary": summary})
