"""Lists of entity IDs: one or several per line, or one column of a table.

Product codes and quarters also look like IDs (P100, Q1), and a list is sent to Wikidata. So beside
other text, an ID counts only if its URL, its heading or its position shows that it is one.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from typing import NamedTuple

from kge.data import load_data
from kge.graph.ids import is_qualified_reference, is_reference, parse_item_id, parse_reference
from kge.graph.notices import Notice
from kge.io.csv_records import CsvRecord, parse_records
from kge.io.lines import NumberedLine
from kge.io.tables import HEAD_ROW_COUNT, detect_delimiter
from kge.languages.codes import LANGUAGES

_HEADINGS = load_data("table_headings")["id_lists"]
_TOKEN_SEPARATOR = re.compile(r'[\s,;|"]+')
_COMMENT_LINE = re.compile(r'[\s"]*#(?![\t,;|"])')  # "#" alone may be a column's heading.
_TRAILING_COMMENT = re.compile(r"[\s,;|]#")
_HEAD_LINE_COUNT = 2 * HEAD_ROW_COUNT


class _IdColumn(NamedTuple):
    delimiter: str
    position: int
    first_line_number: int
    header: list[str] | None


def is_id_list(lines: Iterable[NumberedLine]) -> bool:
    """Return whether the first of `lines` are a list of IDs, and not a table with other content."""
    head = list(islice(_remove_comments(lines), _HEAD_LINE_COUNT))
    if records := _parse_table(head):
        return _find_id_column(records, detect_delimiter(head)) is not None
    return any(_find_references(line) for _, line in head)


def parse_id_list(
    lines: Iterable[NumberedLine], input_name: str, graph_url: str
) -> Iterator[str | Notice]:
    """Yield the IDs in `lines`, and a notice for each line below the first ID that has none."""
    lines = _remove_comments(lines)
    head = list(islice(lines, _HEAD_LINE_COUNT))
    column = _find_id_column(_parse_table(head), detect_delimiter(head))
    lines = chain(head, lines)
    entries = _read_column(lines, column, input_name) if column else _read_lines(lines)
    for line_number, text in entries:
        yield parse_reference(text, graph_url, f"{input_name}:{line_number}")


def _remove_comments(lines: Iterable[NumberedLine]) -> Iterator[NumberedLine]:
    for line_number, line in lines:
        if "#" in line:
            if _COMMENT_LINE.match(line):
                continue
            # In any other line, "#" may be part of a label.
            if _has_only_references(text := _TRAILING_COMMENT.split(line, 1)[0]):
                line = text
        if line.strip(' \t\xa0,;|"'):
            yield line_number, line


def _split_tokens(line: str) -> list[str]:
    return [token for token in _TOKEN_SEPARATOR.split(line) if token]


def _has_only_references(line: str) -> bool:
    return bool(tokens := _split_tokens(line)) and all(map(is_reference, tokens))


def _find_references(line: str) -> list[str]:
    """Return all references if the line has nothing else, else a leading item ID or a URL."""
    tokens = _split_tokens(line)
    references = list(filter(is_reference, tokens))
    if references == tokens:
        return references
    return list(filter(is_qualified_reference, references))[:1] or list(
        filter(parse_item_id, tokens[:1])
    )


def _read_lines(lines: Iterable[NumberedLine]) -> Iterator[NumberedLine]:
    lines = dropwhile(lambda line: not _find_references(line[1]), lines)
    line_number, line = next(lines)  # `is_id_list` has found this line.
    references = _find_references(line)
    following = list(islice(lines, HEAD_ROW_COUNT))
    # "Q3 2026 items" above plain IDs is more probably a title than an annotated ID.
    is_ambiguous = (
        following
        and not (_has_only_references(line) or is_qualified_reference(references[0]))
        and all(_has_only_references(text) for _, text in following)
    )
    yield from ((line_number, text) for text in ([line] if is_ambiguous else references))
    for line_number, line in chain(following, lines):
        yield from ((line_number, text) for text in _find_references(line) or [line])


def _parse_table(head: Sequence[NumberedLine]) -> list[CsvRecord]:
    """Return the records of `head` if it has several columns, and otherwise an empty list."""
    records = list(parse_records(head, detect_delimiter(head), "list", is_lenient=True))
    rows = [record for record in records if any(map(is_reference, _split_tokens(record.text)))]
    multi_column_rows = [row for row in rows if sum(map(bool, row.cells)) > 1]
    annotated_count = sum(not _has_only_references(row.text) for row in multi_column_rows)
    has_header = multi_column_rows and any(_find_header(records, row) for row in rows)
    return records if has_header or annotated_count * 2 > len(rows) else []


def _find_header(records: Sequence[CsvRecord], first_row: CsvRecord) -> list[str] | None:
    """Return the cells above `first_row` if they include a heading for each of its values."""
    index = records.index(first_row)
    cells = records[index - 1].cells if index else []
    is_header = sum(map(bool, cells)) > 1 and not any(first_row.cells[len(cells) :])
    return cells if is_header and not any(map(is_reference, cells)) else None


def _find_id_column(records: Sequence[CsvRecord], delimiter: str) -> _IdColumn | None:
    rows = [record for record in records if any(map(is_reference, record.cells))]
    if not rows:
        return None
    header = _find_header(records, rows[0])
    headings = [re.sub(r"[\W_]", "", heading).lower() for heading in header or ()]
    columns = [
        [row.cells[position] for row in rows if position < len(row.cells)]
        for position in range(min(len(rows[0].cells), 100))
    ]
    has_languages = any(all(cell.lower() in LANGUAGES for cell in cells) for cells in columns)
    ranks_by_position = {}
    for position, cells in enumerate(columns):
        references = list(filter(is_reference, cells))
        heading = headings[position] if position < len(headings) else None
        if len(references) * 2 <= len(rows):
            continue
        is_named = heading in _HEADINGS["explicit"] or heading in _HEADINGS["items"]
        is_explicit = heading in _HEADINGS["explicit"] or f"{heading}label" in headings
        is_item_column = (is_named or (not header and position == 0)) and all(
            map(parse_item_id, references)
        )
        if is_qualified_reference(references[0]) or (
            (is_explicit or is_item_column) and not has_languages
        ):
            ranks_by_position[position] = (not is_named, position)
    if not ranks_by_position:
        return None
    return _IdColumn(delimiter, min(ranks_by_position.values())[1], rows[0].line_number, header)


def _read_column(
    lines: Iterable[NumberedLine], column: _IdColumn, input_name: str
) -> Iterator[NumberedLine]:
    for line_number, cells, text in parse_records(
        lines, column.delimiter, input_name, is_lenient=True
    ):
        if line_number >= column.first_line_number and cells != column.header:
            cell = cells[column.position] if column.position < len(cells) else ""
            yield line_number, cell if is_reference(cell) else text
