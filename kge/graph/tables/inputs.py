"""An input for each container of a table."""

import logging
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, dropwhile, islice
from typing import Any

from kge.errors import InputError, UnknownFormatError
from kge.graph.inputs import ParsedInput
from kge.graph.settings import InputSettings
from kge.graph.streams import Stream
from kge.graph.tables.entities import Table, TableParser
from kge.graph.tables.layout import LayoutError, TableLayout, detect_layout
from kge.io import frames
from kge.io.csv_records import CsvRecord
from kge.io.lines import NumberedLine
from kge.io.tables import (
    HEAD_ROW_COUNT,
    Header,
    iter_header_candidates,
    iter_lines,
    read_data_records,
)
from kge.io.workbooks import read_worksheets

log = logging.getLogger(__name__)


def find_table_header(
    lines: Iterable[NumberedLine], input_name: str, settings: InputSettings
) -> tuple[Header, TableLayout]:
    """Return the first row that is a valid header, or raise about the closest candidate."""
    best_score, message = None, f"{input_name} is empty."
    for header in iter_header_candidates(lines):
        try:
            return header, detect_layout(header.columns, settings)
        except LayoutError as error:
            score = (error.recognized_count, len(header.columns))
            if best_score is None or score > best_score:
                best_score = score
                message = _describe_error(
                    f"{input_name}:{header.line_number}", header.columns, error
                )
    raise UnknownFormatError(message)


def _describe_error(location: str, headings: Sequence[str], error: LayoutError) -> str:
    return f"{location}: {error}. The columns are {str(list(headings))[1:-1][:300]}."


class TableInput(ParsedInput):
    def __init__(self, name: str, settings: InputSettings, stream: Stream | None = None) -> None:
        self.name, self.settings = name, settings
        table = self.open_table()
        log.info("Columns of %s: %s", name, table.layout.describe_columns())
        parser = TableParser(table.layout, name)
        self._set_items(parser.parse_rows(table.rows), "it has no rows below the header")
        self.class_entities = list(parser.classes_by_id.values())
        self._set_origin([stream] if stream else [], settings)

    def open_table(self) -> Table:
        """Read the table again. A pipe can be read only once."""
        table = self._read_table()
        head = list(islice(rows := iter(table.rows), HEAD_ROW_COUNT))
        layout = table.layout.drop_numeric_columns([record.cells for record, _ in head])
        return table._replace(layout=layout, rows=chain(head, rows))

    @abstractmethod
    def _read_table(self) -> Table: ...

    def _parse_text(self, lines: Iterator[NumberedLine]) -> Table:
        head = list(islice(lines, HEAD_ROW_COUNT))
        (line_number, delimiter, headings), layout = find_table_header(
            head, self.name, self.settings
        )
        header = Header(line_number, delimiter, [heading.lower() for heading in headings])
        data_lines = dropwhile(lambda line: line[0] <= line_number, chain(head, lines))
        rows = read_data_records(data_lines, header, self.name)
        return Table(layout, CsvRecord(line_number, headings, ""), rows, delimiter)

    def _parse_cells(self, headings: list[str], rows: Iterable[list[str]]) -> Table:
        """Return a table whose rows are numbered from 1."""
        try:
            layout = detect_layout(headings, self.settings)
        except LayoutError as error:
            raise UnknownFormatError(_describe_error(self.name, headings, error)) from None
        records = (
            (CsvRecord(number, cells, ""), any(cells[len(headings) :]))
            for number, cells in enumerate(rows, 1)
            if any(cells)
        )
        return Table(layout, CsvRecord(0, headings, ""), records)


class CsvInput(TableInput):
    def __init__(self, stream: Stream, settings: InputSettings) -> None:
        self.stream = stream
        super().__init__(stream.name, settings, stream)

    def _read_table(self) -> Table:
        return self._parse_text(self.stream.read_lines())


class WorkbookInput(TableInput):
    def __init__(self, stream: Stream, settings: InputSettings) -> None:
        self.path = stream.get_path()
        texts_by_name = {
            name.removeprefix(f"{self.path}[")[:-1]: text
            for name, text in read_worksheets(self.path)
        }
        self.sheet_name = _select_worksheet(texts_by_name, stream.name, settings)
        self._text = texts_by_name[self.sheet_name]
        super().__init__(stream.name, settings, stream)

    def _read_table(self) -> Table:
        return self._parse_text(iter_lines(self._text, self.name))


def _select_worksheet(texts_by_name: Mapping[str, str], name: str, settings: InputSettings) -> str:
    """Return the name of the only worksheet that is a table of terms, or else of the first."""

    def has_terms(text: str) -> bool:
        try:
            return bool(find_table_header(iter_lines(text), name, settings))
        except UnknownFormatError:
            return False

    if settings.sheet and settings.sheet in texts_by_name:
        return settings.sheet
    candidates = [sheet for sheet, text in texts_by_name.items() if has_terms(text)]
    if settings.sheet or len(candidates) > 1 or not texts_by_name:
        raise InputError(
            f"{name} has the worksheets {list(texts_by_name)}. "
            "Choose one with --set input.sheet=NAME."
        )
    return next(iter(candidates or texts_by_name))


class ParquetInput(TableInput):
    def __init__(self, stream: Stream, settings: InputSettings) -> None:
        self.path = stream.get_path()
        super().__init__(stream.name, settings, stream)

    def _read_table(self) -> Table:
        return self._parse_cells(*frames.read_parquet_cells(self.path))


class FrameInput(TableInput):
    """A pandas, Polars or Arrow table."""

    def __init__(self, frame: Any, settings: InputSettings) -> None:
        self.frame = frame
        super().__init__("frame", settings)

    def _read_table(self) -> Table:
        return self._parse_cells(*frames.read_frame_cells(self.frame))


class RowListInput(TableInput):
    """Rows as dictionaries by heading, or as sequences of which the first is the header."""

    def __init__(self, rows: Sequence[Any], settings: InputSettings) -> None:
        self.rows = rows
        self.has_dictionaries = isinstance(rows[0], Mapping)
        if any(isinstance(row, Mapping) != self.has_dictionaries for row in rows):
            raise InputError("Rows must be all dictionaries, or all lists below a header.")
        self.keys = list(dict.fromkeys(chain(*rows)) if self.has_dictionaries else rows[0])
        super().__init__("rows", settings)

    def _read_table(self) -> Table:
        values = (
            (map(row.get, self.keys) for row in self.rows)
            if self.has_dictionaries
            else self.rows[1:]
        )
        rows = (list(map(frames.format_cell, row)) for row in values)
        return self._parse_cells(list(map(frames.format_cell, self.keys)), rows)
