"""The local input types, whose records a resumed run can skip without parsing them."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from isal.isal_zlib import crc32

from kge.errors import InputError
from kge.graph.json_objects import split_line, split_objects
from kge.graph.notices import MALFORMED, EntityOrNotice, Notice
from kge.graph.settings import InputSettings
from kge.graph.streams import Stream, create_read_error
from kge.graph.wikibase_json import parse_entities
from kge.terms import Entity

TABLE_GRAPH_ID = "table"  # Stands for any graph that is not a Wikibase, including RDF.
LIVE_ORIGIN = "live"
ENDPOINT_ORIGIN = "endpoint"  # The URL is in the run's `InputSettings`.
MAX_MALFORMED_ROWS = 100_000  # In a table or an ID list, which are held in memory.

_JsonParser = Callable[..., list[EntityOrNotice]]


class InputRecord(NamedTuple):
    # Identical whenever the same input is read. A resumed run verifies a checksum of these.
    identity: bytes
    load: Callable[[], list[EntityOrNotice]]  # Parses or fetches the record's entities.


class Input(ABC):
    """A file, pipe, list or query that provides entities."""

    name: str
    # Changes whenever the content may have changed. None if only reading the input can tell.
    fingerprint: str | None
    # How a later command can reopen the input: an absolute path, an `_ORIGIN`, or None.
    # RDF has one path per line. `LIVE_ORIGIN` is followed by ":" and the path of any list.
    origin: str | None = None
    # Labels for `Entity.classes`, if the classes are not among the input's own entities.
    class_entities: Sequence[Entity] = ()
    graph_id: str | None = None  # None for the configured Wikibase.
    is_live = False  # Whether the entities are fetched from a Wikibase.
    size = 0  # In a unit that the subclass chooses; 0 if unknown.
    consumed_size = 0  # The part of `size` that the current pass has read.

    @abstractmethod
    def read_records(self) -> Generator[InputRecord]: ...

    def make_rewindable(self) -> None:  # noqa: B027
        """Prepare for several calls to `read_records`. Must precede the first one."""

    def restrict_languages(self, languages: Collection[str]) -> None:  # noqa: B027
        """Allow terms outside `languages` to be omitted, where that speeds up reading."""

    def omit_statements(self) -> None:  # noqa: B027
        """Allow the statements that only descriptions need to be omitted."""

    def set_run_directory(self, directory: Path) -> None:  # noqa: B027
        """Set the directory for any state that a resumed run needs to read the same records."""


class _JsonInput(Input):
    """Wikibase JSON, of which only the parts that a job needs are decoded."""

    def __init__(self) -> None:
        self._parse: _JsonParser = parse_entities

    def restrict_languages(self, languages: Collection[str]) -> None:
        self._parse = partial(self._parse, languages=frozenset(languages))

    def omit_statements(self) -> None:
        self._parse = partial(self._parse, with_statements=False)


class JsonStreamInput(_JsonInput):
    """A file or a pipe, with one record per top-level object."""

    def __init__(self, stream: Stream) -> None:
        super().__init__()
        self.name, self.fingerprint, self.origin = stream.name, stream.fingerprint, stream.origin
        self.size = stream.size
        self._stream = stream
        self.is_array = stream.head.decode(stream.encoding, "replace").lstrip().startswith("[")

    def make_rewindable(self) -> None:
        self._stream.make_rewindable()
        self.size = self._stream.size

    def read_records(self) -> Generator[InputRecord]:
        line_number = 0
        with self._stream.open_utf8() as file:
            try:
                for line_number, data in split_objects(file.readline, self.name):
                    self.consumed_size = self._stream.get_position()
                    location = f"{self.name}:{line_number}"
                    yield InputRecord(data, partial(_parse_line, data, location, self._parse))
            except OSError as error:
                raise create_read_error(self.name, error, line_number) from error


def _parse_line(data: bytes, location: str, parse: _JsonParser) -> list[EntityOrNotice]:
    """Parse `data` as one JSON object or, if that fails, as several concatenated objects."""
    items = parse(data, location)
    if items and isinstance(items[0], Notice) and len(parts := split_line(data)) > 1:
        return [item for part in parts for item in parse(part, location)]
    return items


class DictionaryInput(_JsonInput):
    """Entities or API responses passed as dictionaries, keyed by their position among the inputs.

    They form a single input, because a run writes its list of inputs with every commit.
    """

    def __init__(self, documents_by_position: Mapping[int, Mapping[str, Any]]) -> None:
        super().__init__()
        self._json_by_position = {
            position: msgspec.json.encode(dict(document))
            for position, document in documents_by_position.items()
        }
        first, last = min(documents_by_position), max(documents_by_position)
        self.name = f"input {first}" if first == last else f"inputs {first} to {last}"
        checksum = 0
        for data in self._json_by_position.values():
            checksum = crc32(data, checksum)
        self.fingerprint = str(checksum)
        self.size = len(documents_by_position)

    def read_records(self) -> Generator[InputRecord]:
        for record_count, (position, data) in enumerate(self._json_by_position.items(), 1):
            self.consumed_size = record_count
            yield InputRecord(data, partial(self._parse, data, f"input {position}"))


class ParsedInput(Input):
    """A table or RDF, parsed in full on construction, with one record per entity or notice."""

    graph_id: str | None = TABLE_GRAPH_ID
    fingerprint: str | None = None

    def _set_items(self, items: Iterable[EntityOrNotice], empty_reason: str) -> None:
        """Store `items`, whose notices come first. Raise `InputError` if nothing was read."""
        self.items = list(limit_malformed_rows(items))
        self.size, self._parsed_name = len(self.items), self.name
        match self.items:
            case []:
                raise InputError(f"{self.name} contains no entity: {empty_reason}.")
            case [
                Notice(kind, detail),
                *_,
            ] if kind != MALFORMED and isinstance(self.items[-1], Notice):
                raise InputError(f"{self.name} contains no entity. First skipped: {detail}")

    def _set_origin(self, streams: Sequence[Stream], settings: InputSettings) -> None:
        if not streams:
            content = msgspec.json.encode([self.items, self.class_entities])
            self.fingerprint = hashlib.sha256(content).hexdigest()[:16]
        elif all(stream.origin for stream in streams):
            self.origin = "\n".join(str(stream.origin) for stream in streams)
            fingerprint = "\n".join(str(stream.fingerprint) for stream in streams)
            self.fingerprint = settings.extend_fingerprint(fingerprint)

    def read_records(self) -> Generator[InputRecord]:
        for record_count, item in enumerate(self.items, 1):
            self.consumed_size = record_count
            if isinstance(item, Notice):  # `name` is reassigned to verify a moved file.
                item = Notice(item.kind, self.name + item.detail.removeprefix(self._parsed_name))
            yield InputRecord(msgspec.json.encode(item), partial(list, [item]))


def limit_malformed_rows[T](rows: Iterable[T]) -> Generator[T]:
    """Yield `rows`, and raise `InputError` once more than `MAX_MALFORMED_ROWS` are notices."""
    malformed_count = 0
    for row in rows:
        if (
            isinstance(row, Notice)
            and (malformed_count := malformed_count + 1) > MAX_MALFORMED_ROWS
        ):
            raise InputError(
                f"{row.detail}; over the limit of {MAX_MALFORMED_ROWS:,} malformed rows."
            )
        yield row
