"""Applies a `TablePatch` to the text of a CSV file. Other cells keep their exact characters."""

import logging
import re

from kge.edits.write_back.table_patch import Cells, TablePatch
from kge.graph.tables.entities import get_cell
from kge.graph.tables.inputs import CsvInput
from kge.io.csv_records import CsvRecord
from kge.io.lines import decode_text
from kge.io.tables import escape_cell

log = logging.getLogger(__name__)

_LINE_TERMINATOR = re.compile(r"(\r\n?|\n)")


def patch_csv(csv_input: CsvInput, patch: TablePatch) -> bytes:
    stream = csv_input.stream
    parts = _LINE_TERMINATOR.split(decode_text(stream.read_bytes(), stream.name, stream.encoding))
    editor = _RecordEditor(patch.delimiter, len(patch.new_headings))
    header_index = 2 * (patch.header.line_number - 1)  # `parts` alternates lines and terminators.
    terminator, header_text = parts[header_index + 1], parts[header_index]
    for record in patch.records:
        if (cells := patch.cells_by_row.get(record.line_number, {})) or patch.new_headings:
            start = 2 * (record.line_number - 1)
            end = start + 2 * record.text.count("\n") + 1
            text = editor.edit_record("".join(parts[start:end]), record, cells)
            parts[start:end] = [text, *[""] * (end - start - 1)]
    if patch.new_headings:
        parts[header_index] = editor.edit_record(header_text, patch.header, patch.new_headings)
    if patch.new_rows and parts[-1]:
        parts.append(terminator)
    for row in patch.new_rows:
        raw_cells = editor.split_record(row.template.text, row.template)
        copied_cells = [
            get_cell(raw_cells, position) if position in patch.copied_positions else ""
            for position in range(len(patch.header.cells))
        ]
        parts += [editor.join_cells(copied_cells, row.cells, raw_cells), terminator]
    text = "".join(parts)
    try:
        return text.encode(stream.encoding)
    except UnicodeEncodeError:
        log.warning("The output is UTF-8, because %s cannot encode the new terms.", stream.encoding)
        return text.encode("utf-8-sig")


class _RecordEditor:
    def __init__(self, delimiter: str, new_column_count: int) -> None:
        self._delimiter = delimiter
        self._new_cells = [""] * new_column_count
        escaped = re.escape(delimiter)
        self._cell = re.compile(f'( *"(?:[^"]|"")*+"|[^{escaped}]*){escaped}')

    def split_record(self, text: str, record: CsvRecord) -> list[str]:
        """Return the cells of `text` with their quotes and padding."""
        raw_cells: list[str] = self._cell.findall(text + self._delimiter)
        return raw_cells if len(raw_cells) == len(record.cells) else text.split(self._delimiter)

    def edit_record(self, text: str, record: CsvRecord, cells: Cells) -> str:
        raw_cells = self.split_record(text, record)
        return self.join_cells(raw_cells, cells, raw_cells)

    def join_cells(self, raw_cells: list[str], cells: Cells, style_cells: list[str]) -> str:
        """Return a line of `raw_cells`, overridden by `cells` and quoted like `style_cells`."""
        is_all_quoted = all(cell.startswith('"') for cell in style_cells if cell)
        # A row with too many or too few cells stays so: its cells must not shift into new columns.
        raw_cells = raw_cells + self._new_cells
        raw_cells += [""] * (max(cells, default=0) + 1 - len(raw_cells))
        for position, text in cells.items():
            text = escape_cell(text, formulas_only=True)
            # A spreadsheet may split at any common delimiter, whichever the file uses.
            needs_quotes = is_all_quoted or re.search(f'["\n\t;{self._delimiter}]', text)
            raw_cells[position] = '"' + text.replace('"', '""') + '"' if needs_quotes else text
        return self._delimiter.join(raw_cells)
