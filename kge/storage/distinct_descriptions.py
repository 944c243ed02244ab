"""Adds a fact to the proposed descriptions of entities that would otherwise be indistinguishable.

The ranker sees one entity at a time, so it lists the longer wordings among a proposal's
alternatives, and they are chosen here. The original wording becomes the last alternative.
"""

from collections.abc import Callable, Iterator
from itertools import batched
from typing import Any

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, bindparam, select, update

from kge.descriptions.summary import MAX_DISTINCTIONS, is_distinct_wording
from kge.io.database import SQL_BATCH_SIZE
from kge.io.files import encode_json
from kge.storage.pair_conflicts import (
    HAS_PAIR_CONFLICT,
    iter_proposed_pair_hashes,
    update_conflict_flags,
)
from kge.storage.rows import decode_entity, decode_proposal
from kge.storage.schema import proposals, work_items
from kge.storage.templates import get_template
from kge.terms import Proposal

_REASON = "extended because another item has the same label and description"
_COLUMNS = proposals.c
_IS_DESCRIPTION = (_COLUMNS.field == "description") & (_COLUMNS.action == "add")
_UPDATE_ROW = update(proposals).where(
    _COLUMNS.position == bindparam("row_position"), _COLUMNS.ordinal == bindparam("row_ordinal")
)


def resolve_pair_conflicts(connection: Connection) -> dict[tuple[str, str], int]:
    """Extend conflicting descriptions, flag the remaining conflicts, and return their counts.

    All proposals with the same pair are extended, so a fact that they share does not separate
    them. Each call starts from the original wordings, so a resumed run gives the same result.
    """
    _rewrite_descriptions(connection, _COLUMNS.json.contains(_REASON), _restore_wording)
    counts = update_conflict_flags(connection)
    other = proposals.alias()
    is_involved = _COLUMNS.pair_hash.in_(select(other.c.pair_hash).where(HAS_PAIR_CONFLICT))
    for _ in range(MAX_DISTINCTIONS):
        if not counts or not _rewrite_descriptions(connection, is_involved, _extend_wording):
            break
        counts = update_conflict_flags(connection)
    return counts


def _restore_wording(proposal: Proposal) -> Proposal:
    if _REASON not in proposal.reasons:
        return proposal
    *alternatives, original = proposal.alternatives
    reasons = tuple(reason for reason in proposal.reasons if reason != _REASON)
    return replace(proposal, value=original, alternatives=tuple(alternatives), reasons=reasons)


def _extend_wording(proposal: Proposal) -> Proposal:
    """Return `proposal` with its next longer wording, or unchanged if it has no further one."""
    original = _restore_wording(proposal)
    wordings = [text for text in original.alternatives if is_distinct_wording(text, original.value)]
    next_index = wordings.index(proposal.value) + 1 if proposal.value in wordings else 0
    if next_index == len(wordings):
        return proposal
    return replace(
        original,
        value=wordings[next_index],
        alternatives=(*original.alternatives, original.value),
        reasons=(*original.reasons, _REASON),
    )


def _rewrite_descriptions(
    connection: Connection, condition: ColumnElement[bool], rewrite: Callable[[Proposal], Proposal]
) -> bool:
    """Apply `rewrite` to the descriptions that meet `condition`. Return whether any changed."""
    key_query = select(_COLUMNS.position, _COLUMNS.ordinal).where(_IS_DESCRIPTION, condition)
    has_changes = False
    for keys in batched(connection.execute(key_query).all(), SQL_BATCH_SIZE):
        if rows := list(_iter_rewritten_rows(connection, set(map(tuple, keys)), rewrite)):
            connection.execute(_UPDATE_ROW, rows)
            has_changes = True
    return has_changes


def _iter_rewritten_rows(
    connection: Connection, keys: set[tuple[int, ...]], rewrite: Callable[[Proposal], Proposal]
) -> Iterator[dict[str, Any]]:
    positions = {position for position, _ in keys}
    entity_query = select(work_items.c.position, work_items.c.entity).where(
        work_items.c.position.in_(positions)
    )
    entities = {
        position: decode_entity(data) for position, data in connection.execute(entity_query)
    }
    query = select(_COLUMNS.position, _COLUMNS.ordinal, _COLUMNS.field, _COLUMNS.json).where(
        _COLUMNS.position.in_(positions), _COLUMNS.field != "alias"
    )
    rows = connection.execute(query).all()
    # A pair includes the proposed label, if the entity has none.
    labels_by_position: dict[int, list[Proposal]] = {position: [] for position in positions}
    for position, _, field, text in rows:
        if field == "label":
            labels_by_position[position].append(decode_proposal(text))
    for position, ordinal, _, text in rows:
        if (position, ordinal) in keys and (new := rewrite(old := decode_proposal(text))) != old:
            entity_proposals = [new, *labels_by_position[position]]
            yield {
                "row_position": position,
                "row_ordinal": ordinal,
                "value": new.value,
                "pair_hash": next(iter_proposed_pair_hashes(entities[position], entity_proposals)),
                "template": (template := get_template(new)) and template.key,
                "json": encode_json(new),
            }
