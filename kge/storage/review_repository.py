"""Read queries for the review page, sheets and exports."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched, groupby
from operator import itemgetter
from typing import Any, Self

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Select,
    Table,
    and_,
    bindparam,
    exists,
    false,
    func,
    literal,
    null,
    select,
    true,
    tuple_,
    union_all,
)

from kge.io.database import SQL_BATCH_SIZE, fetch_in_batches, translate_database_errors
from kge.storage.records import Change, Choice, Cursor, EntityChanges, Filter, Key, QueueEntry
from kge.storage.review_state import EntityReviewState, StoredProposal
from kge.storage.rows import decode_entity, decode_proposal
from kge.storage.run_store import RunStore
from kge.storage.schema import (
    decisions,
    entities,
    existing_pairs,
    proposals,
    review_queue,
    work_items,
)
from kge.terms import Entity, Proposal

KEY_COLUMNS = Key.__struct_fields__
_ORDINAL_THEN_KEY = itemgetter(-1, 2, 3, 4, 5)

_SELECT_ENTITIES_BY_ID = (
    select(entities.c.id, work_items.c.position, work_items.c.entity)
    .join(work_items, work_items.c.position == entities.c.position)
    .where(entities.c.id.in_(bindparam("batch")))
)
_SELECT_STATES_BY_ID = _SELECT_ENTITIES_BY_ID.add_columns(work_items.c.signature)
_SELECT_ENTITIES_BY_POSITION = select(work_items.c.position, work_items.c.entity).where(
    work_items.c.position.in_(bindparam("batch"))
)
_SELECT_PROPOSALS_BY_POSITION = select(
    *proposals.c[*StoredProposal.__struct_fields__, *KEY_COLUMNS]
).where(proposals.c.position.in_(bindparam("batch")))
_SELECT_DECISIONS_BY_ENTITY_ID = select(
    *decisions.c["accepted", "result", "transaction_id", *KEY_COLUMNS]
).where(decisions.c.entity.in_(bindparam("batch")))
_SELECT_EXISTING_PAIRS = select(existing_pairs).where(
    existing_pairs.c.pair_hash.in_(bindparam("batch"))
)


class ReviewRepository:
    """Reads proposals and decisions from one consistent snapshot of the run store."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @classmethod
    @contextmanager
    def open(cls, store: RunStore) -> Iterator[Self]:
        with translate_database_errors(store.location), store.engine.connect() as connection:
            yield cls(connection)

    def count_matching(self, review_filter: Filter) -> int:
        return int(self._connection.scalar(select_matching(review_filter, func.count())) or 0)

    def load_review_states(self, entity_ids: Iterable[str]) -> dict[str, EntityReviewState]:
        """Return review state by entity ID, omitting `entity_ids` without a stored work item.

        Pass many IDs at once: one call per entity is much slower.
        """
        entity_rows = fetch_in_batches(self._connection, _SELECT_STATES_BY_ID, set(entity_ids))
        states_by_id = {
            entity_id: EntityReviewState(position, entity_data, signature)
            for entity_id, position, entity_data, signature in entity_rows
        }
        positions = [state.position for state in states_by_id.values()]
        proposal_rows = fetch_in_batches(self._connection, _SELECT_PROPOSALS_BY_POSITION, positions)
        for confidence, pair_hash, proposal_json, *key_values in proposal_rows:
            key, proposal = Key(*key_values), StoredProposal(confidence, pair_hash, proposal_json)
            states_by_id[key.entity].proposals_by_key[key] = proposal
        decision_rows = fetch_in_batches(
            self._connection, _SELECT_DECISIONS_BY_ENTITY_ID, states_by_id
        )
        for choice, transaction_id in map(_decode_decision, decision_rows):
            state = states_by_id[choice.key.entity]
            state.decisions_by_key[choice.key] = choice
            state.transaction_ids_by_key[choice.key] = transaction_id
        return states_by_id

    def load_first_entities(self, max_count: int) -> list[Entity]:
        query = select(work_items.c.entity).order_by(work_items.c.position).limit(max_count)
        return list(map(decode_entity, self._connection.scalars(query)))

    def load_entities_by_id(self, entity_ids: Iterable[str]) -> list[Entity]:
        rows = fetch_in_batches(self._connection, _SELECT_ENTITIES_BY_ID, entity_ids)
        return [decode_entity(entity_data) for _, _, entity_data in rows]

    def count_read_entities(self, entity_ids: Collection[str]) -> int:
        query = select(func.count()).where(entities.c.id.in_(entity_ids))
        return self._connection.execute(query).scalar_one()

    def iter_decision_pages(self) -> Iterator[list[tuple[Choice, int, Entity]]]:
        """Yield every decision with its transaction ID and entity."""
        query = select(
            *decisions.c["accepted", "result", "transaction_id", *KEY_COLUMNS], work_items.c.entity
        ).join(work_items, work_items.c.position == decisions.c.position)
        result = self._connection.execute(query.execution_options(yield_per=SQL_BATCH_SIZE))
        for rows in result.partitions():
            yield [(*_decode_decision(row[:-1]), decode_entity(row[-1])) for row in rows]

    def load_queue_entries(
        self,
        review_filter: Filter,
        limit: int,
        after: Cursor | None = None,
        excluded_templates: Collection[str] = (),
    ) -> list[QueueEntry]:
        """Return up to `limit` matching rows, most confident first."""
        table = get_table(review_filter)
        sort_key = _get_sort_key(table)
        template = table.c.get("template", null())
        query = select_matching(review_filter, table.c.entity, template, *sort_key)
        if after:
            query = query.where(tuple_(*sort_key) > (-after.confidence, *after[1:]))
        if excluded_templates:
            query = query.where(template.is_(None) | template.not_in(excluded_templates))
        rows = self._connection.execute(query.order_by(*sort_key).limit(limit))
        return [
            QueueEntry(entity_id, template_text, Cursor(-negated_confidence, *tiebreakers))
            for entity_id, template_text, negated_confidence, *tiebreakers in rows
        ]

    def iter_proposals(self, review_filter: Filter) -> Iterator[tuple[Proposal, Entity]]:
        """Yield each matching undecided proposal with its entity, most confident first."""
        position, ordinal = review_queue.c["position", "ordinal"]
        query = (
            select_matching(review_filter, proposals.c.json, work_items.c.entity)
            .join(proposals, (proposals.c.position == position) & (proposals.c.ordinal == ordinal))
            .join(work_items, work_items.c.position == position)
            .order_by(*_get_sort_key(review_queue))
            .execution_options(yield_per=SQL_BATCH_SIZE)
        )
        for proposal_json, entity_data in self._connection.execute(query):
            yield decode_proposal(proposal_json), decode_entity(entity_data)

    def iter_edit_pages(
        self, languages: Sequence[str], min_confidence: float | None, *, calibrated_only: bool
    ) -> Iterator[Sequence[EntityChanges]]:
        """Return pages of the accepted changes in `languages`, grouped by entity, in input order.

        Unless `min_confidence` is None, the undecided additions that reach it are included.
        Within an entity, accepted changes come first, by key, and then additions, best first.
        """
        shared_columns = ("position", *KEY_COLUMNS)
        select_accepted = select(*decisions.c[*shared_columns, "result"], literal(-1)).where(
            decisions.c.accepted, decisions.c.language.in_(languages)
        )
        select_unreviewed = select(
            *review_queue.c[shared_columns], review_queue.c.value, review_queue.c.ordinal
        ).where(
            review_queue.c.calibrated if calibrated_only else true(),
            _is_confident_addition(languages, min_confidence),
        )
        query = union_all(select_accepted, select_unreviewed).order_by("position")
        rows = self._connection.execute(query.execution_options(yield_per=SQL_BATCH_SIZE))
        groups = (
            EntityChanges(position, entity_id, _create_changes(entity_rows))
            for (position, entity_id), entity_rows in groupby(rows, itemgetter(0, 1))
        )
        return batched(groups, SQL_BATCH_SIZE)

    def count_uncalibrated_additions(
        self, languages: Sequence[str], min_confidence: float | None
    ) -> int:
        """Count the undecided additions that reach `min_confidence` but are not calibrated."""
        query = select(func.count()).where(
            ~review_queue.c.calibrated, _is_confident_addition(languages, min_confidence)
        )
        return self._connection.execute(query).scalar_one()

    def find_existing_pair_hashes(self, pair_hashes: Iterable[int]) -> set[int]:
        """Return those of `pair_hashes` that an entity in the run's input already has."""
        return {
            row[0]
            for row in fetch_in_batches(self._connection, _SELECT_EXISTING_PAIRS, pair_hashes)
        }

    def load_entities_by_position(self, positions: Iterable[int]) -> dict[int, Entity]:
        rows = fetch_in_batches(self._connection, _SELECT_ENTITIES_BY_POSITION, positions)
        return {position: decode_entity(entity_data) for position, entity_data in rows}


def select_matching(review_filter: Filter, *columns: Any) -> Select[*tuple[Any, ...]]:
    """Build a query for `columns` of the proposals or decisions that match `review_filter`."""
    return (
        select(*columns).select_from(get_table(review_filter)).where(build_condition(review_filter))
    )


def build_condition(review_filter: Filter) -> ColumnElement[bool]:
    """Build the condition by which `review_filter` selects rows of its table."""
    table = get_table(review_filter)
    conditions = [table.c.language == review_filter.language]
    if review_filter.field:
        conditions.append(table.c.field == review_filter.field)
    if review_filter.action:
        conditions.append(table.c.action == review_filter.action)
    if review_filter.min_confidence:
        conditions.append(_get_sort_key(table)[0] <= -review_filter.min_confidence)
    if table is decisions:
        conditions.append(table.c.accepted == (review_filter.status == "accepted"))
    if (template := review_filter.template) is not None:
        conditions.append(
            table.c.template == template
            if table is review_queue
            else exists().where(
                *(proposals.c[name] == decisions.c[name] for name in ("position", *KEY_COLUMNS)),
                proposals.c.template == template,
            )
        )
    return and_(*conditions)


def get_table(review_filter: Filter) -> Table:
    return review_queue if review_filter.status == "undecided" else decisions


def _get_sort_key(table: Table) -> list[ColumnElement[Any]]:
    """Return the ascending sort key of `table`: a `Cursor` with its confidence negated."""
    first = table.c.negated_confidence if table is review_queue else -table.c.confidence
    return [first, *table.c[Cursor._fields[1:]]]


def _decode_decision(row: Sequence[Any]) -> tuple[Choice, int]:
    is_accepted, result, transaction_id, *key_values = row
    return Choice(
        Key(*key_values), "accepted" if is_accepted else "rejected", result
    ), transaction_id


def _is_confident_addition(
    languages: Sequence[str], min_confidence: float | None
) -> ColumnElement[bool]:
    """Match the undecided additions that reach `min_confidence`, or no row if it is None."""
    columns = review_queue.c
    return and_(
        false() if min_confidence is None else columns.negated_confidence <= -min_confidence,
        columns.language.in_(languages),
        columns.action == "add",
    )


def _create_changes(rows: Iterable[Row[*tuple[Any, ...]]]) -> list[Change]:
    """Convert one entity's rows from `iter_edit_pages`, where a decision has the ordinal -1."""
    return [
        Change(language, field, value if action == "flag" else None, result, ordinal == -1)
        for _, _, language, field, action, value, result, ordinal in sorted(
            rows, key=_ORDINAL_THEN_KEY
        )
    ]
