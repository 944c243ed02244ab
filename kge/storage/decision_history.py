"""The user's latest decision on each proposal, by graph. It outlives the runs that it came from."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched, chain
from pathlib import Path
from typing import Self

import msgspec
import platformdirs
import sqlalchemy as sa
from sqlalchemy.schema import CreateTable

from kge.errors import RunError
from kge.graph.inputs import TABLE_GRAPH_ID
from kge.io.database import SQL_BATCH_SIZE, open_sqlite, translate_database_errors
from kge.storage.entity_signature import EntitySignature
from kge.storage.records import Choice, Key
from kge.storage.review_repository import ReviewRepository
from kge.storage.run_store import RunStore
from kge.terms import Record

_SAMPLE_SIZE = 32
_KEY_COLUMNS = ("graph", *Key.__struct_fields__)
_metadata = sa.MetaData()
_decisions = sa.Table(
    "decisions",
    _metadata,
    *(sa.Column(name, sa.Text, primary_key=True) for name in _KEY_COLUMNS),
    # "undecided" records that a decision was withdrawn, so that an older copy does not restore it.
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("result", sa.Text),
    sa.Column("transaction_id", sa.BigInteger, nullable=False),
    sa.Column("signature", sa.Text, nullable=False),
    sqlite_with_rowid=False,
)
# Tables have no URL, so each is recorded by its path and by a sample of its entities.
_tables = sa.Table(
    "tables",
    _metadata,
    sa.Column("graph", sa.Text, nullable=False),
    sa.Column("path", sa.Text, unique=True),
    sa.Column("sample", sa.LargeBinary, nullable=False),  # JSON: signatures by entity ID.
)
# The run directories whose earlier decisions have been copied. Later ones are recorded as made.
_merged_runs = sa.Table("merged_runs", _metadata, sa.Column("path", sa.Text, primary_key=True))

_UPSERT_DECISION = """
    INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
    SET (status, result, transaction_id, signature)
        = (excluded.status, excluded.result, excluded.transaction_id, excluded.signature)
    WHERE excluded.transaction_id >= transaction_id"""
_decode_sample = msgspec.json.Decoder(dict[str, EntitySignature]).decode


class HistoryEntry(Record, frozen=True):
    choice: Choice
    transaction_id: int
    signature: str  # From `encode_signature`.


def get_history_path() -> Path:
    directory = os.environ.get("KGE_CACHE") or platformdirs.user_data_dir("kge")
    return Path(directory, "decisions.sqlite")


class DecisionHistory:
    """One transaction on the history."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    @classmethod
    @contextmanager
    def open(cls, *, lock: bool = False) -> Iterator[Self]:
        """Begin a transaction that commits on exit. Raise `RunError` if the file is unusable.

        A transaction that reads and then writes needs `lock`, which excludes other writers.
        """
        path = get_history_path()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RunError(f"Cannot create {path}: {error.strerror}.") from error
        engine = open_sqlite(path)
        try:
            with translate_database_errors(path), engine.connect() as connection:
                for table in _metadata.tables.values():
                    with connection.begin():
                        connection.execute(CreateTable(table, if_not_exists=True))
                with connection.begin():
                    if lock:
                        connection.execute(_merged_runs.delete().where(sa.false()))
                    yield cls(connection)
        finally:
            engine.dispose()

    def record_entries(self, graph_key: str, entries: Iterable[HistoryEntry]) -> None:
        """Save each of `entries`, unless its key has a more recent entry."""
        rows = [
            (
                graph_key,
                *msgspec.structs.astuple(entry.choice.key),
                entry.choice.status,
                entry.choice.result,
                entry.transaction_id,
                entry.signature,
            )
            for entry in entries
        ]
        if rows:
            self._connection.exec_driver_sql(_UPSERT_DECISION, rows)

    def find_graph_key(self, store: RunStore) -> str | None:
        """Return the key of the run's graph, or None if it has no decisions.

        A table is the same graph as an earlier one that has its path, or most of its entities.
        """
        graph, path = _get_graph_and_path(store)
        if graph != TABLE_GRAPH_ID:
            has_entries = sa.exists().where(_decisions.c.graph == graph).select()
            return graph if self._connection.scalar(has_entries) else None
        rows = self._connection.execute(sa.select(_tables)).all()
        with ReviewRepository.open(store) as repository:
            matches = chain(
                (row for row in rows if path and row.path == path),
                (
                    row
                    for row in reversed(rows)
                    if _has_sample(repository, _decode_sample(row.sample))
                ),
            )
            return next((row.graph for row in matches), None)

    def register_graph(self, store: RunStore) -> str:
        """Return the key of the run's graph. For a table, record its path and its sample."""
        graph, path = _get_graph_and_path(store)
        if graph != TABLE_GRAPH_ID:
            return graph
        graph_key = self.find_graph_key(store) or f"table:{uuid.uuid7()}"
        with ReviewRepository.open(store) as repository:
            entities = repository.load_first_entities(_SAMPLE_SIZE)
        sample = {entity.id: EntitySignature.from_entity(entity) for entity in entities}
        self._connection.execute(
            _tables.delete().where(_tables.c.graph == graph_key, _tables.c.path == path)
        )
        row = {"graph": graph_key, "path": path, "sample": msgspec.json.encode(sample)}
        self._connection.execute(_tables.insert(), row)
        return graph_key

    def iter_entries(
        self, graph_key: str, entity_ids: Iterable[str]
    ) -> Iterator[list[HistoryEntry]]:
        """Yield the entries of `entity_ids` in batches."""
        query = sa.select(_decisions).where(
            _decisions.c.graph == graph_key, _decisions.c.entity.in_(sa.bindparam("batch"))
        )
        for batch in batched(entity_ids, SQL_BATCH_SIZE):
            if rows := self._connection.execute(query, {"batch": batch}).all():
                yield [
                    HistoryEntry(
                        Choice(Key(*key), status, result),
                        transaction_id,
                        signature,
                    )
                    for _, *key, status, result, transaction_id, signature in rows
                ]

    def find_unmerged_runs(self, directories: Iterable[Path]) -> list[Path]:
        merged_paths = set(self._connection.scalars(sa.select(_merged_runs.c.path)))
        return [path for path in directories if path.resolve().as_uri() not in merged_paths]

    def mark_run_merged(self, directory: Path) -> None:
        self._connection.execute(
            _merged_runs.insert().prefix_with("OR IGNORE"), {"path": directory.resolve().as_uri()}
        )


def _get_graph_and_path(store: RunStore) -> tuple[str, str | None]:
    """Return the run's graph ID, and the path of its first input if that is a file."""
    state = store.load_state()
    assert state  # It is saved before any proposal.
    return state.job_identity["graph"], next(iter(state.origins), None)


def _has_sample(repository: ReviewRepository, sample: dict[str, EntitySignature]) -> bool:
    """Return whether the run has read most IDs of `sample`, and most name the same entities."""
    if 2 * repository.count_read_entities(sample) <= len(sample):
        return False
    entities = repository.load_entities_by_id(sample)
    match_count = sum(
        sample[entity.id].matches(entity) and not sample[entity.id].has_other_class(entity)
        for entity in entities
    )
    # An entity is stored only while it has a gap, so the run may have none to compare.
    return 2 * match_count > len(entities)
