"""Reads a filled-in review sheet, tolerating the changes that spreadsheets make when saving."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, cast

from kge.data import load_data
from kge.edits.sheet_writer import CHECKSUM_PREFIX, ExportedValues, compute_checksum
from kge.errors import DecisionError
from kge.io.lines import MAX_IN_MEMORY_BYTES, read_lines
from kge.io.tables import TableText, find_header, read_rows_with_header, unescape_cell
from kge.io.workbooks import WORKBOOK_SUFFIXES, read_worksheets
from kge.languages.text import strip_accents
from kge.storage.records import Choice, Key
from kge.terms import Field

_REQUIRED_COLUMNS = (
    "entity",
    "language",
    "field",
    "current",
    "proposal",
    "decision",
    "correction",
    "check",
)
_get_checksummed_cells = itemgetter("entity", "language", "field", "current", "proposal")
_EMPTY_CELLS = dict.fromkeys((*_REQUIRED_COLUMNS, "name"), "")
_MEANING_BY_KEYWORD: dict[str, str] = {
    keyword: meaning
    for meaning, keywords in load_data("sheet_keywords").items()
    for keyword in keywords
}
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|Err:\d+")
# An abbreviated year, as in "'71" or "'90s Hits", whose apostrophe is part of the term.
_ABBREVIATED_YEAR = re.compile(r"'\d\d(?:$|[^\W\d]| \D)")
_CHECKSUM = re.compile(r"[0-9a-f]{12}$")
_MAX_STRIPPED_ZEROS = 7


class SheetRow(NamedTuple):
    location: str  # The table's name and the line number.
    content: Choice | DecisionError
    entity_name: str  # The labels by which the reviewer identified the entity.


def read_sheet(
    path: Path,
    graph: str,
    load_exported_values: Callable[[str], Iterable[ExportedValues]],
    encoding: str | None = None,
) -> Iterator[SheetRow]:
    """Yield the choice in each filled-in row, or the error that makes the row invalid.

    `load_exported_values` returns the rows of an entity ID. They identify a row whose terms have
    lost characters to a legacy code page.
    """
    for table_name, text in _read_tables(path, encoding):
        for row in read_rows_with_header(text, table_name, _REQUIRED_COLUMNS):
            cells = _EMPTY_CELLS | row.cells
            content: Choice | DecisionError | None = None
            try:
                if cells["decision"] or cells["correction"]:
                    values = _recover_exported_values(cells, graph, load_exported_values)
                    content = _parse_choice(cells, values)
                elif _CHECKSUM.search(cells["check"]):
                    # Raises if a term was typed over the proposal.
                    _recover_exported_values(cells, graph, load_exported_values)
            except DecisionError as error:
                content = error
            if content:
                yield SheetRow(f"{table_name}:{row.line_number}", content, cells["name"])


def is_encoded_form(cell: str, text: str) -> bool:
    """Return whether a legacy code page may have turned `text` into `cell`.

    It replaces a character that it lacks by "?" or by the letter without its accent. If UTF-8 is
    misread in that code page, each character outside ASCII becomes several.
    """
    if len(cell) == len(text):
        return all(
            actual in (original, "?", strip_accents(original))
            for actual, original in zip(cell, text, strict=True)
        )
    return len(cell) == len(text.encode()) and all(
        byte > 127 or actual == chr(byte) for actual, byte in zip(cell, text.encode(), strict=True)
    )


def _read_tables(path: Path, encoding: str | None) -> Sequence[tuple[str, TableText]]:
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return [(str(path), read_lines(path, MAX_IN_MEMORY_BYTES, encoding=encoding))]
    worksheets = read_worksheets(path)
    review_sheets = [(name, text) for name, text in worksheets if find_header(text, ["decision"])]
    return review_sheets or worksheets[:1]  # `read_rows` then reports the missing header.


def _parse_choice(cells: dict[str, str], values: ExportedValues) -> Choice:
    entity_id, language, field, old, new = values
    key = Key(entity_id, language, cast("Field", field), "flag" if old else "add", old or new)
    meaning = _get_meaning(cells["decision"]) if cells["decision"] else "accepted"
    if meaning in {None, "notes"}:
        raise DecisionError(
            f"The decision {cells['decision'][:40]!r} is not recognized. Write accept or reject."
        )
    if meaning == "rejected":
        if cells["correction"]:
            raise DecisionError("The row is both rejected and corrected. Clear one of the cells.")
        return Choice(key, "rejected")
    overrule = meaning == "overruled"
    correction = cells["correction"] and _parse_correction(cells, new, overrule)
    return Choice(key, "accepted", correction or new or None, overrule)


def _parse_correction(cells: dict[str, str], proposed_value: str, overrule: bool) -> str:
    correction = cells["correction"]
    # If the proposal's cell has the same escaped start, the correction was copied from it.
    is_copy = cells["proposal"] != proposed_value and cells["proposal"][:3] == correction[:3]
    if is_copy or not _ABBREVIATED_YEAR.match(correction):
        correction = unescape_cell(correction)
    if _SPREADSHEET_ERROR.fullmatch(correction):
        raise DecisionError(
            "The spreadsheet converted the correction to a formula, a date or a number. "
            "Type it again with a leading apostrophe."
        )
    if overrule or correction == proposed_value:
        return correction
    if _get_meaning(correction) or not any(map(str.isalnum, correction)):
        raise DecisionError(
            f"The correction “{correction[:40]}” looks like a decision or a note. Clear it, and "
            "write accept or reject under decision. If it is the term, write overrule there."
        )
    if "?" in correction and "?" not in proposed_value:
        cause = "a doubt, or a character that was lost when the sheet was saved"
        raise DecisionError(
            f"The “?” in the correction “{correction[:40]}” may be {cause}. Type the term again "
            'and save as xlsx or "CSV UTF-8". If it belongs there, write overrule under decision.'
        )
    return correction


@lru_cache(maxsize=256)
def _get_meaning(cell: str) -> str | None:
    # NFKC converts the full-width letters of East Asian keyboards.
    keyword = unicodedata.normalize("NFKC", cell).lower().rstrip(".!\N{VARIATION SELECTOR-16}")
    return _MEANING_BY_KEYWORD.get(keyword)


def _recover_exported_values(
    cells: dict[str, str],
    graph: str,
    load_exported_values: Callable[[str], Iterable[ExportedValues]],
) -> ExportedValues:
    """Return the values that match the row's checksum and, but for saving, its cells."""
    values: ExportedValues = _get_checksummed_cells(cells)
    if compute_checksum(graph, *values) == cells["check"]:
        return values
    match = _CHECKSUM.search(cells["check"].lower())
    checksum = match and CHECKSUM_PREFIX + match[0]
    for values in product(
        _list_possible_originals(cells["entity"]),
        [cells["language"].lower()],
        [cells["field"].lower()],
        _list_possible_originals(cells["current"]),
        _list_possible_originals(cells["proposal"]),
    ):
        if compute_checksum(graph, *values) == checksum:
            return values
    if checksum and not cells["check"].startswith(CHECKSUM_PREFIX):
        old_cell, new_cell = unescape_cell(cells["current"]), unescape_cell(cells["proposal"])
        for values in load_exported_values(unescape_cell(cells["entity"])):
            if compute_checksum(graph, *values) == checksum and all(
                map(is_encoded_form, (old_cell, new_cell), values[3:], strict=True)
            ):
                return values
    raise DecisionError(
        "The row differs from what this run exported. Restore its entity, language, field, "
        "current, proposal and check cells, and enter a better term under correction."
    )


def _list_possible_originals(cell: str) -> list[str]:
    """List the values that become `cell` if a spreadsheet strips an apostrophe or leading zeros."""
    if cell.isdecimal():
        return ["0" * zero_count + cell for zero_count in range(_MAX_STRIPPED_ZEROS + 1)]
    return [cell[1:], cell] if cell.startswith("'") else [cell]
