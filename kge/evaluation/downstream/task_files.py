"""The items of the three tasks, and their files: JSON Lines or a table with a header."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from kge.errors import ConfigError, InputError
from kge.io.files import PathLike
from kge.io.lines import MAX_IN_MEMORY_BYTES, NumberedLine, decode_json, read_lines
from kge.io.outputs import get_format_suffix
from kge.io.tables import HEAD_ROW_COUNT, TableText, read_rows_with_header
from kge.io.workbooks import WORKBOOK_SUFFIXES, read_worksheets
from kge.languages.codes import get_base_code, resolve_language
from kge.languages.text import normalize_text
from kge.terms import Record

Split = Literal["train", "dev", "val", "valid", "validation", "test"]
IdConverter = Callable[[str], str]
_LocatedRecord = tuple[str, dict[str, Any]]  # "FILE:LINE", and the values by field name.

_MAX_MENTION_LENGTH = 1000  # It is compared with every name in the graph.
_LIST_FIELDS, _LIST_SEPARATOR = ("answers", "names"), "|"
_ID_FIELDS = ("answers", "entity", "head", "tail")


class TaskItem(Record, frozen=True, kw_only=True):
    language: str | None = None  # None if the item applies to every language.

    @property
    def entity_ids(self) -> tuple[str, ...]:
        """The entities whose terms the item tests. The first is its bootstrap cluster."""
        raise NotImplementedError

    @property
    def target_ids(self) -> tuple[str, ...]:
        """The entities to predict from `entity_ids`, whose link to them no source may read."""
        return ()

    def applies_to(self, language: str) -> bool:
        return get_base_code(self.language or language) == get_base_code(language)

    def convert_ids(self, convert: IdConverter) -> Self:
        raise NotImplementedError


class Question(TaskItem, frozen=True):
    answers: Annotated[tuple[str, ...], Meta(min_length=1)]
    names: tuple[str, ...] = ()  # The correct names of the answers.

    @property
    def entity_ids(self) -> tuple[str, ...]:
        return self.answers

    def convert_ids(self, convert: IdConverter) -> Self:
        return replace(self, answers=tuple(map(convert, self.answers)))


class Mention(TaskItem, frozen=True):
    mention: Annotated[str, Meta(max_length=_MAX_MENTION_LENGTH)]
    entity: str
    left: str = ""  # The text before the mention.
    right: str = ""

    @property
    def entity_ids(self) -> tuple[str, ...]:
        return (self.entity,)

    def convert_ids(self, convert: IdConverter) -> Self:
        return replace(self, entity=convert(self.entity))


class Triple(TaskItem, frozen=True):
    head: str
    relation: str
    tail: str
    split: Split | None = None

    @property
    def entity_ids(self) -> tuple[str, ...]:
        return (self.head,)

    @property
    def target_ids(self) -> tuple[str, ...]:
        return (self.tail,)

    def convert_ids(self, convert: IdConverter) -> Self:
        return replace(self, head=convert(self.head), tail=convert(self.tail))


def read_task_items[T: TaskItem](
    paths: Iterable[PathLike], item_type: type[T], encoding: str | None = None
) -> list[T]:
    """Return the items of all `paths`, ignoring the fields that `item_type` does not declare.

    Raises:
        InputError: A file is unreadable, has no items, or has an invalid one.
    """
    fields = msgspec.structs.fields(item_type)
    field_names = [field.name for field in fields]
    required_names = [field.name for field in fields if field.required]
    items: list[T] = []
    for path in paths:
        previous_count = len(items)
        for location, record in _read_records(Path(path).expanduser(), required_names, encoding):
            try:
                values = {name: _normalize_value(name, record.get(name)) for name in field_names}
                present_values = {name: value for name, value in values.items() if value}
                items.append(msgspec.convert(present_values, item_type))
            except (msgspec.ValidationError, ConfigError) as error:
                raise InputError(f"{location}: {str(error).removesuffix('.')}.") from error
        if len(items) == previous_count:
            raise InputError(f"{path} has no rows with {', '.join(required_names)}.")
    return items


def _normalize_value(field_name: str, value: object) -> object:
    """Convert a cell or JSON value to the field's type. An invalid value is left to validation."""
    if field_name in _LIST_FIELDS:
        elements = value.split(_LIST_SEPARATOR) if isinstance(value, str) else value
        elements = elements if isinstance(elements, list) else [elements]
        return list(filter(None, (_normalize_scalar(field_name, entry) for entry in elements)))
    return _normalize_scalar(field_name, value)


def _normalize_scalar(field_name: str, value: object) -> object:
    if type(value) is int:
        return str(value)
    if not isinstance(value, str):
        return value
    if field_name in _ID_FIELDS:
        return value.strip()
    text = normalize_text(value)
    if field_name == "language" and text:
        return resolve_language(text).code
    return text.lower() if field_name == "split" else text


def _read_records(
    path: Path, required_names: list[str], encoding: str | None
) -> Iterator[_LocatedRecord]:
    if (suffix := get_format_suffix(path)) in WORKBOOK_SUFFIXES:
        for sheet_name, text in read_worksheets(path):
            if text.strip():
                yield from _read_table(text, sheet_name, required_names)
        return
    lines: Iterator[NumberedLine] = read_lines(path, MAX_IN_MEMORY_BYTES, encoding=encoding)
    head = list(islice(lines, HEAD_ROW_COUNT))
    lines = chain(head, lines)
    starts_with_object = "".join(line for _, line in head).lstrip("[ \t").startswith("{")
    if not (starts_with_object or ".json" in suffix):
        yield from _read_table(lines, str(path), required_names)
        return
    for line_number, line in lines:
        if line.strip():
            location = f"{path}:{line_number}"
            yield location, decode_json(line, dict[str, Any], location)


def _read_table(
    text: TableText, input_name: str, required_names: list[str]
) -> Iterator[_LocatedRecord]:
    for row in read_rows_with_header(text, input_name, required_names):
        location = f"{input_name}:{row.line_number}"
        if row.has_extra_cells:
            raise InputError(
                f"{location}: the row has more cells than the header. Quote each cell that "
                "contains the delimiter."
            )
        yield location, row.cells
