"""Splitting of delimited text into records, without letting a stray quote merge rows."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kge.errors import InputError
from kge.io.lines import NumberedLine

_QUOTED_CELL = re.compile(r'(?<![^\t,;|\n ])"(?:[^"]|"")*+"(?![^\t,;|\n ])')
_QUOTING_HINT = "Enclose the cell in quotes, and double any quotes inside it."


class CsvRecord(NamedTuple):
    line_number: int  # Of the first line.
    cells: list[str]  # Without surrounding whitespace.
    text: str  # The unparsed lines, joined by "\n".


def parse_records(
    lines: Iterable[NumberedLine], delimiter: str, input_name: str, *, is_lenient: bool = False
) -> Iterator[CsvRecord]:
    """Yield the records in `lines`. A quoted cell may span lines.

    Tools that never quote write `"Weird Al" Yankovic` unescaped, which is invalid CSV. Such a line
    is split literally if it is tab-separated or `is_lenient` is set, and is otherwise an error.
    """
    lines = iter(lines)
    unread_lines: list[NumberedLine] = []  # In reverse order.
    record_lines: list[NumberedLine] = []

    def read_line() -> NumberedLine | None:
        return unread_lines.pop() if unread_lines else next(lines, None)

    def iter_record_text() -> Iterator[str]:
        yield record_lines[0][1]
        while continuation := read_line():
            record_lines.append(continuation)
            yield f"\n{continuation[1]}"

    while first_line := read_line():
        line_number, text = first_line
        if '"' not in text:
            cells = text.split(delimiter)
        else:
            record_lines[:] = [first_line]
            try:
                cells = next(
                    csv.reader(
                        iter_record_text(), delimiter=delimiter, strict=True, skipinitialspace=True
                    )
                )
            except csv.Error as error:
                if not (is_lenient or delimiter == "\t"):
                    raise InputError(
                        f"{input_name}:{line_number}: {error}. {_QUOTING_HINT}"
                    ) from error
                cells = text.split(delimiter)
                unread_lines += reversed(record_lines[1:])
            else:
                if len(record_lines) == 1 or not _has_merged_rows(cells, record_lines, delimiter):
                    text = "\n".join(line for _, line in record_lines)
                elif is_lenient and delimiter == "\t":
                    cells = text.split(delimiter)
                    unread_lines += reversed(record_lines[1:])
                else:
                    raise InputError(
                        f"{input_name}:{line_number}: a quote opens a cell that includes the rows "
                        f"up to line {record_lines[-1][0]}. {_QUOTING_HINT}"
                    )
        yield CsvRecord(line_number, [cell.strip() for cell in cells], text)


def remove_quoted_text(text: str) -> str:
    return _QUOTED_CELL.sub('""', text)


def has_unquoted_punctuation(record: CsvRecord, delimiter: str) -> bool:
    """Return whether a delimiter is spaced like punctuation, as in `A1,en,Paris, Texas`.

    The first two delimiters are exempt, because they follow a key and show the file's own spacing.
    """
    if delimiter not in ",;" or f"{delimiter} " not in record.text:
        return False
    cells = remove_quoted_text(record.text).split(delimiter)
    is_padded = [cell.startswith(" ") and cell.lstrip()[:1] not in '"' for cell in cells]
    return not any(is_padded[:3]) and any(is_padded[3:])


def _has_merged_rows(cells: list[str], lines: list[NumberedLine], delimiter: str) -> bool:
    """Return whether the continuation lines of a multi-line cell are delimited like rows."""

    def count_delimiters(text: str) -> int:
        return text.count(delimiter) - (delimiter != "\t") * text.count(f"{delimiter} ")

    index, cell = next((index, cell) for index, cell in enumerate(cells) if "\n" in cell)
    min_count = min(index, 2)
    return (
        count_delimiters(cell) > 0
        and count_delimiters(cell.partition("\n")[2]) >= min_count
        and all(
            count_delimiters(line) >= max(min_count, 1) for _, line in lines[1:] if line.strip()
        )
    )
