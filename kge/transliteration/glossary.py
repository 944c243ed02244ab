"""Reading a glossary: a table with one column per language and one row per name."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice, zip_longest
from pathlib import Path

from kge.errors import InputError
from kge.graph.tables.layout import get_codes_by_heading
from kge.io.lines import read_lines
from kge.io.tables import read_rows_without_header, skip_title_rows
from kge.languages.codes import LANGUAGES
from kge.languages.scripts import is_in_script
from kge.languages.text import normalize_text

# The optional second suffix is that of a compression format.
_TABLE_FILE_NAME = re.compile(r".*\.(?:csv|tsv|tab|txt)(?:\.\w+)?", re.IGNORECASE)
_LANGUAGES_IN_FILE_NAME = re.compile(r"(?<![^\W_])([a-z]{2,3})[-_]([a-z]{2,3})\.", re.IGNORECASE)
_HEADER_SEARCH_ROW_COUNT = 20
_LANGUAGE_CHECK_ROW_COUNT = 200


class Glossary:
    """A glossary file whose `headings` come from its header row or from its file name."""

    def __init__(
        self, path: Path, headings: list[str], encoding: str | None, *, has_header: bool
    ) -> None:
        self._path = path
        self._headings = headings
        self._encoding = encoding
        self._has_header = has_header
        first_rows = [cells for _, cells in islice(self._read_cells(), _LANGUAGE_CHECK_ROW_COUNT)]
        self._column_languages = [
            self._detect_column_language(heading, list(filter(None, cells)))
            for heading, *cells in zip_longest(headings, *first_rows, fillvalue="")
        ]
        self.languages = list(filter(None, self._column_languages))
        if len(self.languages) < 2 or len(set(self.languages)) < len(self.languages):
            raise InputError(
                f"{path} needs one column each for at least two languages, got {self.languages}."
            )

    def read_rows(self) -> Iterator[dict[str, str]]:
        """Yield the non-empty names of each row, by language."""
        for line_number, cells in self._read_cells():
            # An extra numeric cell is allowed: in a file without a header it is usually a count.
            if any(cell and not cell.isdecimal() for cell in cells[len(self._headings) :]):
                raise InputError(
                    f"{self._path}:{line_number}: more cells than the {len(self._headings)} "
                    "columns. Put quotes around a name that contains the separator."
                )
            names = zip(self._column_languages, map(normalize_text, cells), strict=False)
            yield {language: name for language, name in names if language and name}

    def _read_cells(self) -> Iterator[tuple[int, list[str]]]:
        rows = read_rows_without_header(
            read_lines(self._path, encoding=self._encoding), str(self._path)
        )
        if self._has_header:
            rows = dropwhile(lambda row: row[1] != self._headings, rows)
        rows = skip_title_rows(rows, lambda cells: sum(map(bool, cells)) > 1)
        return (row for row in rows if row[1] != self._headings)

    def _detect_column_language(self, heading: str, names: Sequence[str]) -> str | None:
        code = _get_language(heading)
        # "id" and "no" are the codes of Indonesian and Norwegian, but often head row numbers.
        if not code or sum(bool(re.search(r"\d", name)) for name in names) > len(names) / 2:
            return None
        if sum(is_in_script(name, code) for name in names) < len(names) / 2:
            raise InputError(
                f"{self._path}: the column for {LANGUAGES[code].name} is in another script. "
                "List the languages in the order of the columns."
            )
        return code


def detect_glossary(path: Path, encoding: str | None = None) -> Glossary | None:
    """Open `path` as a glossary if it is a table whose header or file name lists languages."""
    if not (path.is_file() and _TABLE_FILE_NAME.fullmatch(path.name)):
        return None
    rows = read_rows_without_header(read_lines(path, encoding=encoding), str(path))
    first_rows = [cells for _, cells in islice(rows, _HEADER_SEARCH_ROW_COUNT)]
    if any({"label", "language"} <= set(map(str.lower, cells)) for cells in first_rows):
        return None  # An entity table.
    match = _LANGUAGES_IN_FILE_NAME.search(path.name)
    file_name_headings = list(match.groups()) if match else []
    file_name_languages = _parse_languages(file_name_headings)
    # A short name can look like a language code, so a header must agree with the file name.
    for cells in first_rows:
        if (languages := _parse_languages(cells)) and languages >= file_name_languages:
            return Glossary(path, cells, encoding, has_header=True)
    return (
        Glossary(path, file_name_headings, encoding, has_header=False)
        if file_name_languages
        else None
    )


def _parse_languages(headings: Sequence[str]) -> set[str]:
    """Return the language codes of `headings`, or an empty set if there are fewer than two."""
    codes = {code for heading in headings if (code := _get_language(heading))}
    return codes if len(codes) > 1 else set()


def _get_language(heading: str) -> str | None:
    code = get_codes_by_heading().get(heading.lower())
    return code if code in LANGUAGES else None
