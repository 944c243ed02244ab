"""Entities by ID in a SQLite file, so that their number does not determine memory use."""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from kge.errors import RunError
from kge.terms import Entity

_DECODER = msgspec.msgpack.Decoder(Entity)
_SCHEMA = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS entities (id TEXT PRIMARY KEY, entity BLOB);
    CREATE TABLE IF NOT EXISTS identity (value BLOB);
"""


class EntityStore:
    """A set of required IDs, and the entities that were found. Used by one thread at a time."""

    def __init__(self, path: Path | None = None) -> None:
        """Open the store at `path`, or if it is None, a temporary one."""
        self._location = path or "a temporary file"
        with self._translate_errors():
            self._connection = sqlite3.connect(path or "", check_same_thread=False)
            weakref.finalize(self, self._connection.close)
            self._connection.executescript(_SCHEMA)

    def get_identity(self) -> bytes | None:
        """Return the identity of the input from which the store was completely filled, if any."""
        with self._translate_errors():
            row = self._connection.execute("SELECT value FROM identity").fetchone()
        return row[0] if row else None

    def set_identity(self, identity: bytes) -> None:
        self._write_rows("INSERT INTO identity VALUES (?)", [(identity,)])

    def clear(self) -> None:
        with self._translate_errors():
            self._connection.executescript("DELETE FROM identity; DELETE FROM entities;")

    def require_ids(self, entity_ids: Iterable[str]) -> None:
        self._write_rows("INSERT OR IGNORE INTO entities VALUES (?, NULL)", zip(entity_ids))

    def is_missing(self, entity_id: str) -> bool:
        """Return whether `entity_id` is required and has no entity yet."""
        query = "SELECT 1 FROM entities WHERE id = ? AND entity IS NULL"
        return bool(self._connection.execute(query, (entity_id,)).fetchone())

    def iter_missing_ids(self) -> Iterator[str]:
        rows = self._connection.execute("SELECT id FROM entities WHERE entity IS NULL")
        return (entity_id for (entity_id,) in rows)

    def count_missing(self) -> int:
        query = "SELECT count(*) FROM entities WHERE entity IS NULL"
        return int(self._connection.execute(query).fetchone()[0])

    def put_entities(self, entities: Iterable[Entity]) -> None:
        rows = ((entity.id, msgspec.msgpack.encode(entity)) for entity in entities)
        self._write_rows("INSERT OR REPLACE INTO entities VALUES (?, ?)", rows)

    def get_entity(self, entity_id: str) -> Entity | None:
        query = "SELECT entity FROM entities WHERE id = ? AND entity IS NOT NULL"
        row = self._connection.execute(query, (entity_id,)).fetchone()
        return _DECODER.decode(row[0]) if row else None

    def _write_rows(self, statement: str, rows: Iterable[tuple[object, ...]]) -> None:
        with self._translate_errors(), self._connection:
            self._connection.executemany(statement, rows)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise RunError(f"Cannot keep class labels in {self._location}: {error}.") from error
