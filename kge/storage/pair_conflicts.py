"""Detects proposals that would duplicate another entity's label-description pair.

Wikibase rejects an edit that gives two items the same label and description in one language.
"""

import hashlib
from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, delete, exists, func, insert, select, text, tuple_, update

from kge.storage.schema import existing_pairs, pending_pairs, proposals
from kge.terms import Entity, Proposal

# The reason under which summaries and exports count a pair conflict.
PAIR_CONFLICT_REASON = "same label and description as another item"
# Spelled like the condition of `ix_proposals_conflicts`, or SQLite would not use that index.
HAS_PAIR_CONFLICT = text("clash")


def hash_entity_pair(entity: Entity, language: str) -> int | None:
    """Hash the label and description of `entity`, or return None if the pair is incomplete."""
    return _hash_pair(
        entity, language, entity.labels.get(language), entity.descriptions.get(language)
    )


def iter_existing_pair_hashes(entity: Entity, languages: Sequence[str]) -> Iterator[int]:
    return filter(None, (hash_entity_pair(entity, language) for language in languages))


def iter_proposed_pair_hashes(
    entity: Entity, entity_proposals: Sequence[Proposal]
) -> Iterator[int | None]:
    """Yield, for each proposal, the hash of the pair that it completes, or None.

    If both terms are proposed, the description gets the hash, so a conflict withholds only it.
    """
    added_values = {
        (proposal.language, proposal.field): proposal.value
        for proposal in entity_proposals
        if proposal.action == "add"
    }
    for proposal in entity_proposals:
        language = proposal.language
        adds_description = (language, "description") in added_values and not entity.is_property
        completing_field = "description" if adds_description else "label"
        completes_pair = proposal.action == "add" and proposal.field == completing_field
        label = added_values.get((language, "label")) or entity.labels.get(language)
        description = added_values.get((language, "description")) or entity.descriptions.get(
            language
        )
        yield _hash_pair(entity, language, label, description) if completes_pair else None


def index_pending_pairs(connection: Connection) -> None:
    sorted_pairs = select(pending_pairs).order_by(pending_pairs.c.pair_hash)
    connection.execute(insert(existing_pairs).from_select(["pair_hash"], sorted_pairs))
    connection.execute(delete(pending_pairs))


def update_conflict_flags(connection: Connection) -> dict[tuple[str, str], int]:
    """Set `has_pair_conflict` on the proposals whose pair exists or was proposed earlier.

    Return their count by language and field.
    """
    columns = proposals.c
    occurrence = func.row_number().over(partition_by=columns.pair_hash, order_by=columns.position)
    pairs = (
        select(columns.position, columns.ordinal, columns.pair_hash, occurrence.label("occurrence"))
        .where(columns.pair_hash.is_not(None))
        .subquery()
    )
    conflicting_keys = select(pairs.c.position, pairs.c.ordinal).where(
        (pairs.c.occurrence > 1) | exists().where(existing_pairs.c.pair_hash == pairs.c.pair_hash)
    )
    is_conflicting = tuple_(columns.position, columns.ordinal).in_(conflicting_keys)
    connection.execute(update(proposals).where(HAS_PAIR_CONFLICT).values(has_pair_conflict=False))
    connection.execute(update(proposals).where(is_conflicting).values(has_pair_conflict=True))
    count_query = (
        select(columns.language, columns.field, func.count())
        .where(HAS_PAIR_CONFLICT)
        .group_by(columns.language, columns.field)
    )
    return {(language, field): count for language, field, count in connection.execute(count_query)}


def _hash_pair(
    entity: Entity, language: str, label: str | None, description: str | None
) -> int | None:
    if entity.is_property:
        description = "\0"  # A property's label must be unique regardless of its description.
    if not (label and description):
        return None
    digest = hashlib.blake2b(f"{language}\n{label}\n{description}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
