"""The cells, columns and rows that a set of changes adds to a table, whatever its container."""

from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from kge.edits.changes import ChangeApplier
from kge.graph.tables.entities import ALIAS_SEPARATOR, TableParser, get_cell
from kge.graph.tables.inputs import TableInput
from kge.io.csv_records import CsvRecord
from kge.io.workbooks import CELL_LINE_BREAK
from kge.languages.text import normalize_text
from kge.storage.records import Change
from kge.terms import Entity

Cells = dict[int, str]  # By column position.


class NewRow(NamedTuple):
    template: CsvRecord  # A row of the same entity, which provides the `copied_positions`.
    cells: Cells


class TablePatch:
    """New columns and rows come last, so that no existing cell moves."""

    def __init__(self, table_input: TableInput, applier: ChangeApplier) -> None:
        table = table_input.open_table()
        rows = list(table.rows)
        self.header, self.delimiter = table.header, table.delimiter
        self.records = [record for record, _ in rows]
        self.new_headings: Cells = {}
        self.cells_by_row: dict[int, Cells] = defaultdict(dict)  # By `CsvRecord.line_number`.
        self._layout = table.layout
        self._new_rows_by_key: dict[tuple[str, str], NewRow] = {}
        self._positions = {
            (column.field, column.language): column.position for column in table.layout.term_columns
        }
        self._parser = TableParser(table.layout, table_input.name)
        # The valid rows of each entity, each with its language if the table is long.
        self._rows_by_id: dict[str, list[tuple[str | None, CsvRecord]]] = defaultdict(list)
        for record, has_extra_cells in rows:
            with suppress(ValueError):
                entity_id, language = self._parser.add_row(record, has_extra_cells)
                self._rows_by_id[entity_id].append((language, record))
        for item in table_input.items:
            if isinstance(item, Entity):
                for change in applier.apply_changes(
                    item, partial(self._find_conflict, item.id)
                ).changes:
                    self._add_change(item.id, change)
        self.new_rows = list(self._new_rows_by_key.values())
        self.copied_positions = self._find_entity_columns() if self.new_rows else set()

    def _find_conflict(self, entity_id: str, change: Change) -> str | None:
        if entity_id not in self._rows_by_id:
            return "its row is malformed"
        is_unwritable = change.field == "alias" and "|" in (change.new or "")
        return "an alias in a table cannot contain |" if is_unwritable else None

    def _add_change(self, entity_id: str, change: Change) -> None:
        is_long = self._layout.language_position is not None
        key = (change.field, None if is_long else change.language)
        if (position := self._positions.get(key)) is None:
            position = self._positions[key] = len(self.header.cells) + len(self.new_headings)
            self.new_headings[position] = self._layout.create_heading(*key)
        targets = [
            (record.cells, self.cells_by_row[record.line_number])
            for language, record in self._rows_by_id[entity_id]
            if language in {None, change.language}
        ] or [([], self._get_new_row(entity_id, change.language).cells)]
        # A term that is repeated in several rows is corrected in each, but added only once.
        for original_cells, cells in targets if change.old else targets[:1]:
            original = "" if position in self.new_headings else get_cell(original_cells, position)
            if (text := _edit_cell(cells.get(position, original), change)) is not None:
                cells[position] = text

    def _get_new_row(self, entity_id: str, language: str) -> NewRow:
        assert self._layout.language_position is not None
        tag = self._parser.language_tags.find_tag(language) or language
        row = NewRow(self._rows_by_id[entity_id][0][1], {self._layout.language_position: tag})
        return self._new_rows_by_key.setdefault((entity_id, language), row)

    def _find_entity_columns(self) -> set[int]:
        """Return the ID column, and those that the table repeats in all rows of an entity."""
        layout = self._layout
        groups = [rows for rows in self._rows_by_id.values() if len(rows) > 1]
        term_positions = {layout.language_position, *self._positions.values()}
        assert layout.id_position is not None  # Only a long table gets new rows.
        return {layout.id_position} | {
            position
            for position in range(len(self.header.cells))
            if position not in term_positions
            and any(get_cell(rows[0][1].cells, position) for rows in groups)
            and all(len({get_cell(row.cells, position) for _, row in rows}) == 1 for rows in groups)
        }


def _edit_cell(text: str, change: Change) -> str | None:
    """Return the cell's text after `change`, or None if it lacks the term to replace."""
    if change.field != "alias":
        return change.new or "" if normalize_text(text) == (change.old or "") else None
    text = text.replace(CELL_LINE_BREAK, "\n")
    separator = next((separator for separator in ("\n", " | ") if separator in text), "|")
    if change.old:
        aliases = [alias.strip() for alias in ALIAS_SEPARATOR.split(text) if alias.strip()]
        remaining = [alias for alias in aliases if normalize_text(alias) != change.old]
        if remaining == aliases:
            return None
        text = separator.join(remaining)
    return separator.join(filter(None, (text, change.new)))
