"""The subset of QuickStatements V1 syntax that versions 2 and 3 of the tool parse identically."""

import re

from kge.languages.text import normalize_text
from kge.storage.records import Change

_PREFIXES_BY_FIELD = {"label": "L", "alias": "A", "description": "D"}
# The syntax has no escaping. At least one version splits at pipes, replaces curly quotes, continues
# on the next line after an unpaired quote or a backslash, or starts a comment inside a value.
_UNSAFE_TEXT = re.compile(r'[|"“”\\]|/\*|\*/')
_SAFE_LANGUAGE_CODE = re.compile(r"[a-z-]+")


def can_encode(change: Change) -> bool:
    if change.field == "alias" and change.old is not None:
        return False  # Version 2 cannot remove an alias in a batch that runs in the background.
    value = change.new or ""
    is_safe_value = not _UNSAFE_TEXT.search(value) and value == normalize_text(value)
    return is_safe_value and bool(_SAFE_LANGUAGE_CODE.fullmatch(change.language))


def format_line(entity_id: str, change: Change, summary: str) -> str:
    # An empty value removes the term. A tab before the comment would invalidate the line.
    command = f"{_PREFIXES_BY_FIELD[change.field]}{change.language}"
    return f'{entity_id}\t{command}\t"{change.new or ""}" /* {summary} */\n'
