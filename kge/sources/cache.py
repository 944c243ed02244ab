"""A persistent cache of source answers, shared by all runs."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import msgspec
from sqlalchemy import Column, Engine, LargeBinary, MetaData, Table, bindparam, select
from sqlalchemy.schema import CreateSchema, CreateTable

from kge.errors import RunError
from kge.io.database import (
    acquire_advisory_lock,
    fetch_in_batches,
    insert_rows,
    open_postgres,
    open_sqlite,
    retry_on_disconnect,
    translate_database_errors,
)
from kge.io.resources import get_cache_directory
from kge.terms import Answer

_POSTGRES_SCHEMA = "kge_cache"
_ANSWERS_TABLE = Table(
    "answers",
    MetaData(),
    Column("key", LargeBinary, primary_key=True),
    Column("answer", LargeBinary, nullable=False),
)
_SELECT_ANSWERS = select(_ANSWERS_TABLE).where(_ANSWERS_TABLE.c.key.in_(bindparam("batch")))
_ANSWER_DECODER = msgspec.json.Decoder(Answer)


class AnswerCache:
    def __init__(self, database_url: str | None = None) -> None:
        """Use PostgreSQL at `database_url`, or SQLite in the cache directory if it is None."""
        self._database_url = database_url
        self._pending_answers: dict[bytes, Answer] = {}

    def get_answers(self, keys: Sequence[bytes]) -> dict[bytes, Answer]:
        """Return the cached answers by key, omitting `keys` that have none."""
        with self._translate_errors():
            return self._select_answers(keys)

    async def put_answers(self, answers_by_key: dict[bytes, Answer]) -> None:
        self._pending_answers |= answers_by_key
        try:
            # Yield once, so that all answers of a model batch are written in one transaction.
            await asyncio.sleep(0)
        finally:
            pending_answers, self._pending_answers = self._pending_answers, {}
            if pending_answers:
                with self._translate_errors():
                    self._insert_answers(pending_answers)

    def close(self) -> None:
        if "_engine" in vars(self):
            self._engine.dispose()

    @cached_property
    def _engine(self) -> Engine:
        """The engine, opened lazily so that a run without cached sources creates no database."""
        if self._database_url:
            engine = open_postgres(self._database_url, _POSTGRES_SCHEMA, "READ COMMITTED")
        else:
            engine = open_sqlite(get_cache_directory() / "answers.sqlite")
        with engine.begin() as connection:
            if self._database_url:
                # Workers start concurrently, and PostgreSQL's IF NOT EXISTS is not race-free.
                acquire_advisory_lock(connection, "pg_advisory_xact_lock")
                connection.execute(CreateSchema(_POSTGRES_SCHEMA, if_not_exists=True))
            connection.execute(CreateTable(_ANSWERS_TABLE, if_not_exists=True))
        return engine

    @retry_on_disconnect
    def _select_answers(self, keys: Sequence[bytes]) -> dict[bytes, Answer]:
        with self._engine.connect() as connection:
            rows = fetch_in_batches(connection, _SELECT_ANSWERS, keys)
            return {key: _ANSWER_DECODER.decode(encoded_answer) for key, encoded_answer in rows}

    @retry_on_disconnect
    def _insert_answers(self, answers_by_key: dict[bytes, Answer]) -> None:
        # Sorted by key, so that two writers of the same keys cannot deadlock.
        rows = [(key, msgspec.json.encode(answers_by_key[key])) for key in sorted(answers_by_key)]
        with self._engine.begin() as connection:
            insert_rows(connection, _ANSWERS_TABLE, rows, skip_duplicates=True)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        location = f"the cache in {self._database_url or get_cache_directory(create=False)}"
        try:
            with translate_database_errors(location):
                yield
        except OSError as error:
            raise RunError(f"Cannot use {location}: {error.strerror}.") from error
