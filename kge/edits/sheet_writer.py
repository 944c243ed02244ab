"""Writes undecided proposals as a sheet that a reviewer fills in."""

import csv
import hashlib
import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from kge.edits.entity_summary import list_key_statements, summarize_for_reviewer
from kge.edits.explanation import explain_proposal, format_confidence, format_sentence
from kge.edits.validation import get_suggested_value
from kge.io.files import open_atomic
from kge.io.tables import escape_cell
from kge.languages.text import normalize_text
from kge.terms import Entity, Proposal

# The entity ID, language, field, old value and new value of a row, which its checksum covers.
ExportedValues = tuple[str, str, str, str, str]

# 8-bit code pages lack this character, so its loss shows that other text may have lost some too.
CHECKSUM_PREFIX = "◆"
LIST_SEPARATOR = " / "
MAX_WORKBOOK_ROWS = 1_048_575

_WIDTHS_BY_COLUMN = {
    "entity": 12,
    "name": 28,
    "about": 36,
    "language": 10,
    "current label": 24,
    "field": 12,
    "change": 9,
    "current": 22,
    "proposal": 32,
    "decision": 11,
    "correction": 28,
    "confidence": 12,
    "alternatives": 28,
    "why": 60,
    "statements": 50,
    "check": 18,
}
_COLUMNS = list(_WIDTHS_BY_COLUMN)
# The columns whose text may come from the input or a source, and so is normalized and escaped.
_INPUT_TEXT_INDICES = [
    index
    for index, column in enumerate(_COLUMNS)
    if column not in {"language", "field", "change", "confidence", "check"}
]


def compute_checksum(
    graph: str, entity_id: str, language: str, field: str, old: str, new: str
) -> str:
    """Hash a row's exported values, which binds its decision to them even if rows are reordered."""
    old, new = old and normalize_text(old), new and normalize_text(new)
    values = graph, normalize_text(entity_id), language, field, old, new
    return CHECKSUM_PREFIX + hashlib.blake2b(msgspec.json.encode(values), digest_size=6).hexdigest()


def get_exported_values(proposal: Proposal, entity: Entity) -> ExportedValues:
    old = proposal.value if proposal.action == "flag" else ""
    new = get_suggested_value(proposal, entity) or ""
    return entity.id, proposal.language, proposal.field, old, new


def build_row(
    proposal: Proposal, entity: Entity, graph: str, reviewer_languages: Sequence[str]
) -> list[str]:
    values = _, language, field, old, new = get_exported_values(proposal, entity)
    summaries = summarize_for_reviewer(entity, reviewer_languages, language)
    labels = {summary.label: None for summary in summaries if summary.label}
    descriptions = [summary.description for summary in summaries if summary.description]
    row = [  # In the order of `_COLUMNS`.
        entity.id,
        LIST_SEPARATOR.join(labels),
        LIST_SEPARATOR.join(descriptions),
        language,
        entity.labels.get(language, ""),
        field,
        "add" if not old else "replace" if new else "remove",
        old,
        new,
        "",
        "",
        format_confidence(proposal.confidence),
        LIST_SEPARATOR.join(proposal.alternatives),
        " ".join(map(format_sentence, explain_proposal(proposal, entity))),
        "; ".join(map(str, list_key_statements(entity, reviewer_languages))),
        compute_checksum(graph, *values),
    ]
    return _convert_input_text(row, normalize_text)


def _convert_input_text(row: list[str], convert: Callable[[str], str]) -> list[str]:
    for index in _INPUT_TEXT_INDICES:
        if cell := row[index]:
            row[index] = convert(cell)
    return row


def write_csv(rows: Iterable[list[str]], output: Path) -> None:
    with open_atomic(output) as file:
        file.write("\ufeff")  # Without a byte order mark, Excel assumes the system's encoding.
        # Every cell is quoted, because some spreadsheets also split unquoted cells at semicolons.
        writer = csv.writer(
            file, delimiter="\t" if output.suffix.lower() == ".tsv" else ",", quoting=csv.QUOTE_ALL
        )
        writer.writerow(_COLUMNS)
        writer.writerows(_convert_input_text(row, escape_cell) for row in rows)


def write_workbook(rows: Iterable[list[str]], output: Path) -> None:
    from xlsxwriter import Workbook

    buffer = io.BytesIO()  # XlsxWriter cannot clean up if it writes to a full disk.
    with open_atomic(output) as file:
        with Workbook(buffer, {"constant_memory": True}) as workbook:
            _add_review_worksheet(workbook, rows)
        file.buffer.write(buffer.getbuffer())


def _add_review_worksheet(workbook: Any, rows: Iterable[list[str]]) -> None:
    sheet = workbook.add_worksheet("review")
    text_format = workbook.add_format({"num_format": "@"})
    input_format = workbook.add_format({"num_format": "@", "bg_color": "#fff8dc"})
    for column_index, (column, width) in enumerate(_WIDTHS_BY_COLUMN.items()):
        cell_format = input_format if column in {"decision", "correction"} else text_format
        sheet.set_column(column_index, column_index, width, cell_format)
    sheet.write_row(0, 0, _COLUMNS, workbook.add_format({"bold": True, "bottom": 1}))
    sheet.freeze_panes(1, 2)
    row_index = 0
    for row_index, row in enumerate(rows, 1):
        for column_index, cell in enumerate(row):
            if cell.startswith("<r>"):  # Unless it is split, XlsxWriter treats it as rich-text XML.
                sheet.write_rich_string(
                    row_index, column_index, cell[:1], cell[1:2], cell[2:], text_format
                )
            elif cell:
                sheet.write_string(row_index, column_index, cell, text_format)
    decision_index = _COLUMNS.index("decision")
    dropdown = {
        "validate": "list",
        "source": ["accept", "reject", "overrule"],
        "input_message": "Choose accept or reject, or type a better term under correction. "
        "Choose overrule to keep a correction that the import has queried.",
    }
    sheet.data_validation(1, decision_index, row_index, decision_index, dropdown)
    sheet.autofilter(0, 0, row_index, len(_COLUMNS) - 1)
