"""Parsing of CSV and TSV files as spreadsheets save them, and escaping of cells for output."""

import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from typing import NamedTuple

from kge.errors import InputError
from kge.io.csv_records import (
    CsvRecord,
    has_unquoted_punctuation,
    parse_records,
    remove_quoted_text,
)
from kge.io.lines import NumberedLine, read_stream_lines

TableText = str | Iterable[NumberedLine]
NumberedCells = tuple[int, list[str]]  # A row's first line number, and its cells.

_FORMULA_PREFIX = re.compile("[-=+@]")
# Text that a spreadsheet converts to a formula, an error, a number, a date or a boolean.
_COERCIBLE_TEXT = re.compile(
    _FORMULA_PREFIX.pattern + r"""|[#'.,($€£\d]|[^\W\d]{3,9}[-./ ]*\d[-\d./, ]*$|(?i:true|false)$"""
)
_DELIMITERS = "\t,;|"
HEAD_ROW_COUNT = 20  # Rows searched for the header, the delimiter or the start of the data.


class Row(NamedTuple):
    line_number: int
    cells: dict[str, str]  # By column name. A short row lacks its last columns.
    has_extra_cells: bool  # Whether an unquoted delimiter seems to have split a cell.


class Header(NamedTuple):
    line_number: int
    delimiter: str
    columns: list[str]


def escape_cell(cell: str, *, formulas_only: bool = False) -> str:
    """Prefix an apostrophe to a cell that a spreadsheet would not import as literal text.

    With `formulas_only`, cells that would become numbers, dates or booleans are left unchanged.
    """
    pattern = _FORMULA_PREFIX if formulas_only else _COERCIBLE_TEXT
    return f"'{cell}" if pattern.match(cell) else cell


def unescape_cell(cell: str) -> str:
    return cell[1:] if escape_cell(cell[1:]) == cell else cell


def find_header(
    text: TableText,
    required_columns: Collection[str],
    normalize_heading: Callable[[str], str] = str.lower,
) -> Header | None:
    """Return the first row that has `required_columns` with any delimiter, skipping title rows."""
    for line_number, delimiter, headings in iter_header_candidates(text):
        columns = list(map(normalize_heading, headings))
        if set(columns).issuperset(required_columns):
            return Header(line_number, delimiter, columns)
    return None


def iter_header_candidates(text: TableText) -> Iterator[Header]:
    """Yield each of the first lines, split at each of the delimiters."""
    for line in islice(iter_lines(text), HEAD_ROW_COUNT):
        for delimiter in _DELIMITERS:
            (record,) = parse_records([line], delimiter, "table", is_lenient=True)
            yield Header(line[0], delimiter, [cell.strip('"').strip() for cell in record.cells])


def read_rows_with_header(
    text: TableText,
    input_name: str,
    required_columns: Collection[str],
    normalize_heading: Callable[[str], str] = str.lower,
) -> Iterator[Row]:
    """Yield the rows below the header, omitting empty rows and repetitions of the header.

    `normalize_heading` converts a header cell to its column name.
    """
    lines = iter_lines(text, input_name)
    header = find_header(lines, required_columns, normalize_heading)
    if header is None:
        raise InputError(
            f"{input_name}: no header row has the columns {', '.join(required_columns)}."
        )
    columns = header.columns
    for column, count in Counter(columns).items():
        if column and count > 1:
            raise InputError(
                f"{input_name}:{header.line_number}: the column {column!r} appears twice."
            )
    for record, has_extra_cells in read_data_records(lines, header, input_name, normalize_heading):
        cells_by_column = dict(zip(columns, record.cells, strict=False))
        yield Row(record.line_number, cells_by_column, has_extra_cells)


def read_data_records(
    lines: Iterable[NumberedLine],
    header: Header,
    input_name: str,
    normalize_heading: Callable[[str], str] = str.lower,
) -> Iterator[tuple[CsvRecord, bool]]:
    """Yield each record in the `lines` below `header`, with its `Row.has_extra_cells`."""
    _, delimiter, columns = header
    records = (
        record
        for record in parse_records(lines, delimiter, input_name)
        if any(record.cells)
        # Comparing the first cell first avoids normalizing every cell of every data row.
        if normalize_heading(record.cells[0]) != columns[0]
        or list(map(normalize_heading, record.cells))[: len(columns)] != columns
    )
    head = list(islice(records, HEAD_ROW_COUNT))
    # Some tools end every data row with a delimiter.
    max_cell_count = max(len(columns), min((len(record.cells) for record in head), default=0))
    for record in chain(head, records):
        cells = record.cells
        has_extra_cells = len(cells) != len(columns) and (
            len(cells) > max_cell_count
            or any(cells[len(columns) :])
            or has_unquoted_punctuation(record, delimiter)
        )
        yield record, has_extra_cells


def read_rows_without_header(text: TableText, input_name: str) -> Iterator[NumberedCells]:
    """Return the non-empty rows of a table that needs no header."""
    lines = dropwhile(
        lambda line: not line[1].strip(f" {_DELIMITERS}"), iter_lines(text, input_name)
    )
    if not (head := list(islice(lines, HEAD_ROW_COUNT))):
        raise InputError(f"{input_name} is empty.")
    records = parse_records(chain(head, lines), detect_delimiter(head), input_name, is_lenient=True)
    return ((record.line_number, record.cells) for record in records if any(record.cells))


def detect_delimiter(lines: Sequence[NumberedLine]) -> str:
    """Return the delimiter that occurs outside quotes in most of `lines`."""
    unquoted_lines = remove_quoted_text("\n".join(line for _, line in lines)).split("\n")
    return max(_DELIMITERS, key=lambda delimiter: sum(delimiter in line for line in unquoted_lines))


def skip_title_rows(
    rows: Iterator[NumberedCells], is_data_row: Callable[[list[str]], object]
) -> Iterator[NumberedCells]:
    """Return `rows` from the first one that satisfies `is_data_row`.

    If none of the first `HEAD_ROW_COUNT` does, return all rows, so the caller can reject them.
    """
    head = list(islice(rows, HEAD_ROW_COUNT))
    return chain(list(dropwhile(lambda row: not is_data_row(row[1]), head)) or head, rows)


def iter_lines(text: TableText, input_name: str = "table") -> Iterator[NumberedLine]:
    """Return the lines of `text`. A string is subject to the same limits as a file."""
    if isinstance(text, str):
        return read_stream_lines(io.BufferedReader(io.BytesIO(text.encode())), input_name)
    return iter(text)
