"""Statements that write reviewers' decisions."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from msgspec.structs import asdict, astuple
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Table,
    and_,
    bindparam,
    delete,
    exists,
    func,
    insert,
    literal,
    null,
    or_,
    select,
)

from kge.errors import RunError
from kge.io.database import SQL_BATCH_SIZE, fetch_in_batches, insert_rows, translate_database_errors
from kge.storage.records import Filter, Key, StoredDecision
from kge.storage.review_queue import dequeue_all, dequeue_decided, enqueue_undecided, lock_decisions
from kge.storage.review_repository import KEY_COLUMNS, ReviewRepository, build_condition, get_table
from kge.storage.run_store import RunStore
from kge.storage.schema import decisions, existing_pairs, proposals, review_queue, work_items

# A filter, or the ID of the transaction that saved some decisions.
Selection = Filter | int

_DELETE_DECISION = delete(decisions).where(
    *(decisions.c[name] == bindparam(name) for name in KEY_COLUMNS)
)
_SELECT_PAIR_OWNERS = select(decisions.c.pair_hash, decisions.c.entity).where(
    decisions.c.pair_hash.in_(bindparam("batch"))
)
_SELECT_SIGNATURES = select(work_items.c.position, work_items.c.signature).where(
    work_items.c.position.in_(bindparam("batch"))
)


class DecisionRepository(ReviewRepository):
    """Reads and writes decisions in one transaction, without validating them."""

    @classmethod
    @contextmanager
    def open(cls, store: RunStore) -> Iterator[Self]:
        """Begin a transaction that commits on exit, or rolls back on an exception.

        Transactions are serialized, so that each is validated against all earlier decisions.
        """
        if store.is_read_only:
            raise RunError(
                f"Cannot save decisions: {store.location} is read-only. "
                "Copy the run to a writable directory."
            )
        with translate_database_errors(store.location), store.engine.begin() as connection:
            lock_decisions(connection)
            yield cls(connection)

    def replace_decisions(
        self, deleted_positions_by_key: dict[Key, int], new_decisions: Collection[StoredDecision]
    ) -> None:
        """Delete decisions, given with the positions of their entities, and then insert others."""
        connection = self._connection
        if deleted_positions_by_key:
            connection.execute(_DELETE_DECISION, list(map(asdict, deleted_positions_by_key)))
        rows = [
            (
                *astuple(decision.choice.key),
                decision.choice.status == "accepted",
                decision.choice.result,
                decision.position,
                decision.confidence,
                decision.pair_hash,
                decision.transaction_id,
            )
            for decision in new_decisions
        ]
        insert_rows(connection, decisions, rows)
        dequeue_decided(connection, {decision.position for decision in new_decisions})
        enqueue_undecided(connection, set(deleted_positions_by_key.values()))

    def insert_matching(
        self, review_filter: Filter, transaction_id: int, *, is_accepted: bool
    ) -> None:
        """Decide the undecided additions that match `review_filter`, with their proposed values."""
        columns, condition = review_queue.c, build_condition(review_filter)
        query = select(
            *columns[KEY_COLUMNS],
            literal(is_accepted),
            columns.value if is_accepted else null(),
            columns.position,
            -columns.negated_confidence,
            columns.pair_hash if is_accepted else null(),
            literal(transaction_id, BigInteger),
        )
        # Inserting is fastest in the order of the primary key.
        query = query.where(condition).order_by(columns.entity)
        self._connection.execute(insert(decisions).from_select(decisions.c.keys(), query))
        self._connection.execute(delete(review_queue).where(condition))

    def delete_decisions(self, selection: Selection) -> None:
        _, condition = _resolve_selection(selection)
        statement = delete(decisions).where(condition).returning(decisions.c.position)
        enqueue_undecided(self._connection, sorted(set(self._connection.scalars(statement))))

    def load_matching_keys(self, review_filter: Filter) -> list[Key]:
        """Return the keys of the undecided proposals that match, in input order."""
        return list(self._load_positions_by_key(build_condition(review_filter)))

    @contextmanager
    def exclude_possible_conflicts(self, review_filter: Filter) -> Iterator[list[Key]]:
        """Dequeue the entities for which accepting the matching additions needs validation.

        Yield the keys of those additions, in input order. The entities are queued again on exit.
        """
        condition = build_condition(review_filter)
        positions = select(review_queue.c.position).where(condition, _may_conflict(condition))
        positions_by_key = self._load_positions_by_key(
            condition & review_queue.c.position.in_(positions.correlate(None))
        )
        dequeue_all(self._connection, set(positions_by_key.values()))
        yield list(positions_by_key)
        enqueue_undecided(self._connection, set(positions_by_key.values()))

    def iter_key_pages(self, selection: Selection) -> Iterator[list[tuple[Key, str]]]:
        """Yield the selected keys in order of entity ID, each with its entity's signature."""
        table, condition = _resolve_selection(selection)
        query = select(table.c.position, *table.c[KEY_COLUMNS]).where(condition)
        query = query.order_by(table.c.entity).execution_options(yield_per=SQL_BATCH_SIZE)
        for rows in self._connection.execute(query).partitions():
            positions = {row[0] for row in rows}
            signature_rows = fetch_in_batches(self._connection, _SELECT_SIGNATURES, positions)
            signatures_by_position = {row[0]: row[1] for row in signature_rows}
            yield [(Key(*row[1:]), signatures_by_position[row[0]]) for row in rows]

    def iter_pair_owners(self, pair_hashes: Iterable[int]) -> Iterable[Sequence[Any]]:
        """Yield the pair hash and entity ID of each decision stored under `pair_hashes`."""
        return fetch_in_batches(self._connection, _SELECT_PAIR_OWNERS, pair_hashes)

    def rollback(self) -> None:
        self._connection.rollback()

    def _load_positions_by_key(self, condition: ColumnElement[bool]) -> dict[Key, int]:
        columns = review_queue.c
        query = select(columns.position, *columns[KEY_COLUMNS]).where(condition)
        # Labels sort first, so a pair conflict refuses the description, as it does in ranking.
        query = query.order_by(columns.position, columns.field.desc(), columns.value)
        return {Key(*key): position for position, *key in self._connection.execute(query)}


def _resolve_selection(selection: Selection) -> tuple[Table, ColumnElement[bool]]:
    if isinstance(selection, Filter):
        return get_table(selection), build_condition(selection)
    return decisions, decisions.c.transaction_id == selection


def _may_conflict(is_selected: ColumnElement[bool]) -> ColumnElement[bool]:
    """Match the queued additions that ranking has not validated against all that is accepted.

    Ranking has validated an entity's proposals against each other. That leaves the pairs of other
    entities, and the entity's acceptances that are not among its proposed additions.
    """
    queued, accepted = review_queue.c, decisions.alias("accepted")
    repeated_pairs = (
        select(queued.pair_hash)
        .where(is_selected, queued.pair_hash.is_not(None))
        .group_by(queued.pair_hash)
        .having(func.count() > 1)
    )
    is_as_proposed = exists().where(
        *(proposals.c[name] == accepted.c[name] for name in ("position", *KEY_COLUMNS)),
        proposals.c.action == "add",
        proposals.c.value == accepted.c.result,
        proposals.c.pair_hash.is_(None)
        | and_(proposals.c.pair_hash == accepted.c.pair_hash, ~_is_pair_taken(proposals)),
    )
    has_other_acceptance = exists().where(
        accepted.c.entity == queued.entity,
        accepted.c.language == queued.language,
        accepted.c.accepted,
        ~is_as_proposed,
    )
    has_used_pair = queued.pair_hash.in_(repeated_pairs.correlate(None)) | _is_pair_taken(
        review_queue
    )
    return has_other_acceptance | (queued.pair_hash.is_not(None) & has_used_pair)


def _is_pair_taken(table: Table) -> ColumnElement[bool]:
    """Match the rows of `table` whose pair another entity has, in the input or by a decision."""
    pair_hash, entity_id = table.c["pair_hash", "entity"]
    return or_(
        exists().where(existing_pairs.c.pair_hash == pair_hash),
        exists().where(decisions.c.pair_hash == pair_hash, decisions.c.entity != entity_id),
    )
