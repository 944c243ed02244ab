"""The run store as the pipeline uses it: run state, work items and proposals."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import msgspec
from sqlalchemy import Connection, Engine, Select, bindparam, delete, event, select, tuple_, update

from kge.errors import RunError
from kge.io.database import (
    acquire_advisory_lock,
    execute_in_batches,
    insert_rows,
    is_postgres,
    retry_on_disconnect,
)
from kge.io.files import encode_json
from kge.storage import schema
from kge.storage.chunk import Chunk
from kge.storage.distinct_descriptions import resolve_pair_conflicts
from kge.storage.pair_conflicts import index_pending_pairs
from kge.storage.review_queue import dequeue_all, enqueue_undecided, lock_decisions, rebuild_queue
from kge.storage.rows import ResultRows, decode_work_item
from kge.storage.state import RunState
from kge.terms import SourceKind, WorkItem

_WORK_ITEMS_PER_PAGE = 256
_ROWS_PER_PAGE = 2000
_DECISION_PRAGMAS = """
    PRAGMA synchronous = FULL;  -- Unlike votes, decisions lost in a power failure cannot be redone.
    PRAGMA cache_size = -65536;  -- In KiB.
"""
_DELETE_STATE = delete(schema.run).returning(schema.run.c.state)
_DELETE_WORK_ITEMS, _DELETE_PROPOSALS = (
    delete(table).where(table.c.position.in_(bindparam("batch")))
    for table in (schema.work_items, schema.proposals)
)
_UPDATE_CANDIDATE_GAPS = (
    update(schema.work_items)
    .where(
        schema.work_items.c.position.in_(bindparam("batch")),
        schema.work_items.c.candidate_gaps != bindparam("new_gaps"),
    )
    .values(candidate_gaps=bindparam("new_gaps"))
)


class RunStore:
    """An open run store. Proposals and decisions are reviewed through its repositories."""

    def __init__(
        self, engine: Engine, location: str, cleanup: ExitStack, *, is_read_only: bool = False
    ) -> None:
        """`location` is for messages, and `cleanup` closes the store."""
        self.engine = engine
        self.location = location
        self.is_read_only = is_read_only
        self._cleanup = cleanup
        self._last_state_json: str | None = None

    def acquire_write_lock(self) -> None:
        """Prevent other commands from writing votes or proposals until the store is closed."""
        with self._begin_write():
            pass

    def configure_for_decisions(self) -> None:
        """Make later commits durable, and bulk updates fast. PostgreSQL needs no settings."""
        if not is_postgres(self.engine):
            self.engine.dispose()  # Pooled connections have the previous settings.
            event.listen(
                self.engine,
                "connect",
                lambda connection, _record: connection.executescript(_DECISION_PRAGMAS),
            )

    def load_state(self) -> RunState | None:
        rows = self._fetch_rows(select(schema.run.c.state))
        self._last_state_json = rows[0].state if rows else None
        return msgspec.json.decode(rows[0].state, type=RunState) if rows else None

    def iter_entity_ids(self) -> Iterator[str]:
        """Yield the ID of every entity that the run has read, in input order."""
        for rows in self._iter_pages(select(schema.entities), ["position"], _ROWS_PER_PAGE):
            yield from (entity_id for _, entity_id in rows)

    def iter_work_item_pages(
        self, kinds_by_source: Mapping[str, SourceKind], *, only_failed: bool = False
    ) -> Iterator[dict[int, WorkItem]]:
        """Yield pages of work items by position. The store may be written between pages."""
        query = select(schema.work_items)
        if only_failed:
            query = query.where(schema.work_items.c.failed.is_(True))
        for rows in self._iter_pages(query, ["position"], _WORK_ITEMS_PER_PAGE):
            yield {row.position: decode_work_item(row, kinds_by_source) for row in rows}

    def iter_proposal_text(self) -> Iterator[str]:
        """Yield the text of `proposals.jsonl`, a page of lines at a time."""
        columns = schema.proposals.c
        query = select(*columns["position", "ordinal", "json"]).where(~columns.has_pair_conflict)
        for rows in self._iter_pages(query, ["position", "ordinal"], _ROWS_PER_PAGE):
            yield "\n".join([*(line for _, _, line in rows), ""])

    @retry_on_disconnect
    def save_chunk(self, state: RunState, chunk: Chunk, result_rows: Sequence[ResultRows]) -> None:
        """Commit `state`, `chunk` and `result_rows` together, replacing the chunk's older rows."""
        state_json = encode_json(state)
        with self._begin_write() as connection:
            stored_json = connection.scalar(_DELETE_STATE)
            insert_rows(connection, schema.run, [(state_json,)])
            if stored_json == self._last_state_json:
                _write_chunk(connection, chunk, result_rows)
            # If these are equal, this is a retry of a commit whose acknowledgment was lost.
            elif stored_json != state_json:
                raise RunError(
                    f"The run in {self.location} changed while this command could not reach it. "
                    "Repeat the command to resume."
                )
        self._last_state_json = state_json

    @retry_on_disconnect
    def finalize_proposals(self) -> dict[tuple[str, str], int]:
        """Extend or withhold proposals with a duplicate pair, and queue the others for review.

        Return the number of withheld proposals by language and field.
        """
        with self._begin_write() as connection:
            index_pending_pairs(connection)
            if is_postgres(connection):  # The planner's statistics may describe empty tables.
                connection.exec_driver_sql("ANALYZE proposals, existing_pairs")
            conflict_counts = resolve_pair_conflicts(connection)
            rebuild_queue(connection)
            return conflict_counts

    def _iter_pages(
        self, query: Select[*tuple[Any, ...]], key_names: Sequence[str], page_size: int
    ) -> Iterator[Sequence[Any]]:
        """Yield the rows of `query` by keyset pagination, with one transaction per page."""
        key_columns = [query.selected_columns[name] for name in key_names]
        query = query.order_by(*key_columns).limit(page_size)
        last_key = (-1,) * len(key_names)
        while rows := self._fetch_rows(query.where(tuple_(*key_columns) > last_key)):
            yield rows
            last_key = tuple(getattr(rows[-1], name) for name in key_names)

    @retry_on_disconnect
    def _fetch_rows(self, query: Select[*tuple[Any, ...]]) -> Sequence[Any]:
        with self.engine.connect() as connection:
            return connection.execute(query).all()

    @cached_property
    def _write_connection(self) -> Connection:
        return self._cleanup.enter_context(self.engine.connect())

    @contextmanager
    def _begin_write(self) -> Iterator[Connection]:
        connection = self._write_connection
        with connection.begin():
            lock_decisions(connection)
            # This lock belongs to the connection, so it must be reacquired after a server restart.
            if is_postgres(connection) and not acquire_advisory_lock(
                connection, "pg_try_advisory_lock"
            ):
                raise create_lock_error(self.location)
            yield connection


def create_lock_error(location: object) -> RunError:
    return RunError(f"Another kge command is using {location}. Wait for it to end.")


def _write_chunk(connection: Connection, chunk: Chunk, result_rows: Sequence[ResultRows]) -> None:
    work_item_rows = [result.work_item_row for result in result_rows if result.work_item_row]
    # A chunk without new entities is a re-rank or a retry of stored work items.
    replaced_positions = [] if chunk.positions_by_id else [row.position for row in result_rows]
    if replaced_positions:
        dequeue_all(connection, replaced_positions)
        execute_in_batches(connection, _DELETE_PROPOSALS, replaced_positions)
        execute_in_batches(connection, _DELETE_WORK_ITEMS, [row[0] for row in work_item_rows])
        _update_candidate_gaps(connection, result_rows)
    entity_rows = [(position, entity_id) for entity_id, position in chunk.positions_by_id.items()]
    proposal_rows = [row for result in result_rows for row in result.proposal_rows]
    insert_rows(connection, schema.entities, entity_rows)
    insert_rows(connection, schema.pending_pairs, [(value,) for value in chunk.pair_hashes])
    insert_rows(connection, schema.work_items, work_item_rows)
    insert_rows(connection, schema.proposals, proposal_rows)
    enqueue_undecided(connection, replaced_positions)  # Review may continue during a re-rank.


def _update_candidate_gaps(connection: Connection, result_rows: Sequence[ResultRows]) -> None:
    positions_by_gaps = defaultdict(list)
    for result in result_rows:
        if result.candidate_gaps is not None:
            positions_by_gaps[result.candidate_gaps].append(result.position)
    for gaps, positions in positions_by_gaps.items():
        execute_in_batches(connection, _UPDATE_CANDIDATE_GAPS, positions, new_gaps=gaps)
