"""Locates a run's store: a SQLite file in the run directory, or a PostgreSQL schema."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from sqlalchemy import Engine, inspect
from sqlalchemy.schema import CreateSchema

from kge.errors import RunError
from kge.io.database import open_postgres, open_sqlite, translate_database_errors
from kge.io.files import write_json
from kge.io.run_files import POINTER_FILE, STORE_FILE, has_store
from kge.storage.migration import upgrade_schema
from kge.storage.run_store import RunStore

# In bytes. A store is mostly appended to, and a work item would leave much of 4 KiB unused.
_PAGE_SIZE = 16384


class _PostgresLocation(msgspec.Struct):
    """The content of `POINTER_FILE`."""

    database: str
    schema: str

    def __str__(self) -> str:
        return f"the schema {self.schema} of {self.database}"

    def create_engine(self) -> Engine:
        # As in SQLite, a reader sees one snapshot of the run for its whole transaction.
        return open_postgres(self.database, self.schema, "REPEATABLE READ")


def initialize_store_location(directory: Path, database: str | None) -> None:
    """Create a new run's schema in `database`, or check that an existing run's store is there."""
    if has_store(directory):
        location = _read_postgres_location(directory)
        if database != (location and location.database):
            option = f"--database {location.database}" if location else "no --database"
            raise RunError(
                f"The store of the run {directory} is in {location or STORE_FILE}. "
                f"Give {option} to resume the run, or choose another directory with --run."
            )
    elif database:
        run_name = re.sub("[^a-z0-9]+", "_", directory.resolve().name.lower())[:40]
        location = _PostgresLocation(database, f"kge_{run_name}_{secrets.token_hex(6)}")
        engine = location.create_engine()
        with translate_database_errors(database), engine.begin() as connection:
            connection.execute(CreateSchema(location.schema))
        engine.dispose()
        write_json(directory / POINTER_FILE, location)


@contextmanager
def open_store(directory: Path, *, upgrade: bool = True) -> Iterator[RunStore]:
    """Open the store of `directory`. Database errors are raised as `RunError`.

    Without `upgrade`, a store keeps its schema revision, so only its state, entities and
    decisions can be read.
    """
    postgres, path = _read_postgres_location(directory), directory / STORE_FILE
    location = str(postgres or path)
    is_read_only = (
        not postgres
        and path.exists()
        and not all(os.access(required_path, os.W_OK) for required_path in (directory, path))
    )
    with translate_database_errors(location), ExitStack() as cleanup:
        if is_read_only:
            path = _copy_database(path, Path(cleanup.enter_context(TemporaryDirectory())))
        engine = postgres.create_engine() if postgres else open_sqlite(path, _PAGE_SIZE)
        cleanup.callback(engine.dispose)
        if postgres and not inspect(engine).has_schema(postgres.schema):
            raise RunError(f"The store of {directory} is missing: {location} does not exist.")
        if upgrade:
            with engine.begin() as connection:
                upgrade_schema(connection, location)
        yield RunStore(engine, location, cleanup, is_read_only=is_read_only)


def _copy_database(path: Path, directory: Path) -> Path:
    """Copy a database and its write-ahead log. Reading a log and migrating need write access."""
    try:
        for source in (path, *path.parent.glob(f"{path.name}-wal")):
            shutil.copyfile(source, directory / source.name)
    except OSError as error:
        raise RunError(
            f"Cannot copy the read-only {path} to {directory}: {error.strerror}."
        ) from error
    return directory / path.name


def _read_postgres_location(directory: Path) -> _PostgresLocation | None:
    path = directory / POINTER_FILE
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=_PostgresLocation)
    except FileNotFoundError:
        return None
    except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise RunError(f"Cannot read {path}: {error}") from error
