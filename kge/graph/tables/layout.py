"""The meaning of a table's columns, from its headings and the `columns` setting.

A *long* table has a language column and one row per entity and language. A *wide* table has one
row per entity, and its headings name the languages: "de", "German", "description (de)".
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from kge.data import load_data
from kge.errors import ConfigError
from kge.graph.settings import InputSettings
from kge.languages.codes import LANGUAGES, LEGACY_CODES, MUL, resolve_language
from kge.terms import FIELDS, Field

_HEADINGS = load_data("table_headings")
_MAX_HEADING_LENGTH = 80
_SEPARATOR = re.compile(r"[\W_]+")
_LANGUAGE_TAG = re.compile(r"([a-z]{2,3})(?:[-_](?:hans|hant|latn|cyrl))?(?:[-_][a-z]{2})?")
_ID_HEADING = re.compile(r"(?i:[\W_]id)$|[a-z]I[Dd]$")  # "product_id" or "productId".


class LayoutError(ValueError):
    """The headings are not those of a table of terms."""

    def __init__(self, message: str, recognized_count: int) -> None:
        super().__init__(message)
        self.recognized_count = recognized_count


class _Role(NamedTuple):
    kind: str  # A key of the `columns` table in table_headings.toml, or "class".
    language: str | None = None


class _Heading(NamedTuple):
    role: _Role
    rank: int  # Among the headings for `role`; the lowest is used.
    pattern: tuple[str, str] | None = None  # The text before and after the language.


class TermColumn(NamedTuple):
    position: int
    field: Field
    language: str | None  # None in a long table.


class TableLayout(NamedTuple):
    headings: Sequence[str]
    id_position: int | None  # None if the rows of a wide table are identified by number.
    language_position: int | None  # None in a wide table.
    class_position: int | None
    term_columns: list[TermColumn]

    def drop_numeric_columns(self, rows: Sequence[Sequence[str]]) -> TableLayout:
        """Remove the columns whose heading only looks like a language, such as "no" or "kg"."""

        def is_numeric(column: TermColumn) -> bool:
            if not _LANGUAGE_TAG.fullmatch(self.headings[column.position].lower()):
                return False
            cells = [cell for row in rows for cell in row[column.position :][:1] if cell]
            return bool(cells) and not any(map(str.isalpha, "".join(cells)))

        text_columns = [column for column in self.term_columns if not is_numeric(column)]
        return self._replace(term_columns=text_columns or self.term_columns)

    def create_heading(self, field: Field, language: str | None) -> str:
        """Return the heading for a new column, in the style of the others for `field`."""
        word: str = _HEADINGS["columns"][field][0]
        if language is None:
            return word
        for column in self.term_columns:
            parsed = _parse_heading(self.headings[column.position])
            if parsed and parsed.pattern and column.field == field:
                heading = language.join(parsed.pattern)
                if heading not in self.headings and heading not in _HEADINGS["ambiguous_codes"]:
                    return heading
        return f"{word}_{language}"

    def describe_columns(self) -> str:
        roles = [(self.id_position, "id"), (self.language_position, "language")]
        roles += [
            (column.position, " ".join(filter(None, (column.language, column.field))))
            for column in self.term_columns
        ]
        roles.append((self.class_position, "class"))
        return ", ".join(
            f"{role} = {self.headings[position]!r}"
            for position, role in roles
            if position is not None
        )


def detect_layout(headings: Sequence[str], settings: InputSettings) -> TableLayout:
    """Return the layout of a table with `headings`, or raise `LayoutError`."""
    positions = _assign_roles(headings, settings)

    def create_error(message: str) -> LayoutError:
        return LayoutError(message, len(positions))

    columns = [
        TermColumn(position, role.kind, role.language)
        for role, position in positions.items()
        if role.kind in FIELDS
    ]
    plain_columns = [column for column in columns if not column.language]
    columns = [column for column in columns if column.language]
    plain_label_position = positions.get(_Role("label"))
    language_position = None if plain_label_position is None else positions.get(_Role("language"))
    if language_position is not None:
        columns = plain_columns
    elif language := settings.language:
        columns[:0] = [
            column._replace(language=language)
            for column in plain_columns
            if _Role(column.field, language) not in positions
        ]
    elif plain_label_position is not None:
        # "name" beside "name_de" is a term, whereas beside "en" and "de" it may be a key.
        heading = headings[plain_label_position]
        if all(
            headings[column.position].lower() not in get_codes_by_heading() for column in columns
        ):
            raise create_error(
                f"there is no language column for {heading!r}. Name one with "
                "--column language=HEADING, or pass its language, as in --input-language en"
            )
    if not any(column.field == "label" for column in columns):
        raise create_error(
            "there is no label column. Name it with --column label=HEADING or, if it holds one "
            "language, as in --column en=HEADING"
        )
    is_numbered = settings.columns.get("id") == "" and language_position is None
    if _Role("id") not in positions and not is_numbered:
        raise create_error("there is no id column. Name it with --column id=HEADING")
    return TableLayout(
        headings,
        positions.get(_Role("id")),
        language_position,
        positions.get(_Role("class")),
        columns,
    )


def _assign_roles(headings: Sequence[str], settings: InputSettings) -> dict[_Role, int]:
    """Return the position of the column for each role, in column order."""
    folded_headings = [heading.casefold() for heading in headings]
    explicit_headings = {_parse_role(key): heading for key, heading in settings.columns.items()}
    explicit_positions: dict[_Role, int] = {}
    for role, heading in explicit_headings.items():
        if heading.casefold() in folded_headings and heading:
            explicit_positions[role] = folded_headings.index(heading.casefold())
    candidates = sorted(
        (parsed.rank, position, parsed.role)
        for position, parsed in _parse_headings(headings)
        if parsed.role not in explicit_headings and position not in explicit_positions.values()
    )
    positions = dict(explicit_positions)
    for _, position, role in candidates:
        positions.setdefault(role, position)
    for role, heading in explicit_headings.items():
        if heading and role not in positions:
            raise LayoutError(f"there is no column {heading!r}", len(positions))
    for position in positions.values():
        if folded_headings.count(folded_headings[position]) > 1:
            raise LayoutError(f"the column {headings[position]!r} appears twice", len(headings))
    return dict(sorted(positions.items(), key=lambda item: item[1]))


def _parse_headings(headings: Sequence[str]) -> Iterator[tuple[int, _Heading]]:
    for position, heading in enumerate(headings):
        if position == 0 and _ID_HEADING.search(heading):
            yield position, _Heading(_Role("id"), len(_HEADINGS["columns"]["id"]))
        elif parsed := _parse_heading(heading):
            yield position, parsed


def _parse_role(key: str) -> _Role:
    if key.lower() == "class":
        return _Role("class")
    if parsed := _parse_heading(key):
        return parsed.role
    raise ConfigError(
        f"--column {key}: expected id, language, label, aliases, description, class, a language "
        "code, or a field and a code such as description_de."
    )


def _parse_heading(heading: str) -> _Heading | None:
    if not heading or len(heading) > _MAX_HEADING_LENGTH:
        return None
    if parsed := _parse_kind(heading):
        return parsed
    if heading.lower() not in _HEADINGS["ambiguous_codes"] and (code := _parse_language(heading)):
        return _Heading(_Role("label", code), 0, ("", ""))
    for separator in _SEPARATOR.finditer(heading):
        start, end = separator.span()
        suffix = heading[len(heading.rstrip(")]")) :]
        for word, language, pattern in (
            (heading[:start], heading[end:].removesuffix(suffix), (heading[:end], suffix)),
            (heading[end:], heading[:start], ("", heading[start:])),
        ):
            parsed = _parse_kind(word)
            if parsed and parsed.role.kind in FIELDS and (code := _parse_language(language)):
                return _Heading(_Role(parsed.role.kind, code), parsed.rank, pattern)
    return None


def _parse_kind(heading: str) -> _Heading | None:
    word = _SEPARATOR.sub("", heading.lower().removeprefix("skos:"))
    for kind, words in _HEADINGS["columns"].items():
        if word in words:
            return _Heading(_Role(kind), words.index(word))
    return None


def _parse_language(text: str) -> str | None:
    if code := get_codes_by_heading().get(text.lower()):
        return code
    # `resolve_language` is slow for an unknown code, so it gets only likely locales.
    if (match := _LANGUAGE_TAG.fullmatch(text.lower())) and match[1] in get_codes_by_heading():
        try:
            return resolve_language(text).code
        except ConfigError:
            return None
    return None


@cache
def get_codes_by_heading() -> dict[str, str]:
    """Return language codes by current code, legacy code and lowercase English name."""
    codes_by_name = {language.name.lower(): code for code, language in reversed(LANGUAGES.items())}
    return codes_by_name | LEGACY_CODES | {code: code for code in (*LANGUAGES, MUL)}
