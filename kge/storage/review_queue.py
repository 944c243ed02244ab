"""Maintains the `review_queue` table. Every function here requires `lock_decisions`."""

from collections.abc import Iterable

from sqlalchemy import Connection, bindparam, delete, exists, false, insert, or_, select, tuple_

from kge.io.database import execute_in_batches, is_postgres
from kge.storage.schema import decisions, proposals, review_queue

# An entity has one label and one description per language, so accepting one also decides any
# competing value that a re-rank proposes.
_HAS_DECISION = exists().where(
    *(decisions.c[name] == proposals.c[name] for name in ("entity", "language", "field", "action")),
    or_(
        decisions.c.value == proposals.c.value,
        decisions.c.result == proposals.c.value,
        decisions.c.accepted & (decisions.c.field != "alias"),
    ),
)
_IS_IN_BATCH = proposals.c.position.in_(bindparam("batch"))
# What each column of the queue is derived from.
_SOURCES_BY_KEY = {
    key: -proposals.c.confidence if key == "negated_confidence" else proposals.c[key]
    for key in review_queue.c.keys()  # noqa: SIM118
}
_QUEUE_KEY = tuple(review_queue.primary_key)
_PROPOSAL_KEY = tuple(_SOURCES_BY_KEY[column.key] for column in _QUEUE_KEY)
_SELECT_UNDECIDED = select(*_SOURCES_BY_KEY.values()).where(
    ~proposals.c.has_pair_conflict, ~_HAS_DECISION
)
_IS_QUEUED = exists().where(
    *(column == source for column, source in zip(_QUEUE_KEY, _PROPOSAL_KEY, strict=True))
)
_INSERT_ALL = insert(review_queue).from_select(
    list(_SOURCES_BY_KEY), _SELECT_UNDECIDED.order_by(*_PROPOSAL_KEY)
)
_INSERT_BATCH = insert(review_queue).from_select(
    list(_SOURCES_BY_KEY), _SELECT_UNDECIDED.where(_IS_IN_BATCH, ~_IS_QUEUED)
)
_DELETE_BATCH, _DELETE_DECIDED_IN_BATCH = (
    delete(review_queue).where(tuple_(*_QUEUE_KEY).in_(select(*_PROPOSAL_KEY).where(condition)))
    for condition in (_IS_IN_BATCH, _IS_IN_BATCH & _HAS_DECISION)
)
_DELETE_NO_DECISION = delete(decisions).where(false())


def lock_decisions(connection: Connection) -> None:
    """Exclude other writers of decisions and proposals. Must be a transaction's first statement."""
    if is_postgres(connection):
        connection.exec_driver_sql("LOCK TABLE decisions IN SHARE ROW EXCLUSIVE MODE")
    else:
        connection.execute(_DELETE_NO_DECISION)  # Takes the database's write lock.


def rebuild_queue(connection: Connection) -> None:
    """Queue all undecided proposals. One sorted insert is much cheaper than one per chunk."""
    connection.execute(delete(review_queue))
    connection.execute(_INSERT_ALL)


def enqueue_undecided(connection: Connection, positions: Iterable[int]) -> None:
    """Queue the undecided proposals of the entities at `positions`, if they are not queued."""
    execute_in_batches(connection, _INSERT_BATCH, positions)


def dequeue_decided(connection: Connection, positions: Iterable[int]) -> None:
    execute_in_batches(connection, _DELETE_DECIDED_IN_BATCH, positions)


def dequeue_all(connection: Connection, positions: Iterable[int]) -> None:
    """Dequeue the proposals of the entities at `positions`, before they are replaced."""
    execute_in_batches(connection, _DELETE_BATCH, positions)
