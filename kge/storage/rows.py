"""Converts work items and proposals to and from the rows of the run store."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from isal import isal_zlib

from kge.io.files import encode_json
from kge.ranking.ranker import RankingResult
from kge.storage.entity_signature import encode_signature
from kge.storage.pair_conflicts import iter_proposed_pair_hashes
from kge.storage.templates import get_template
from kge.terms import Entity, Gap, Proposal, SourceKind, SourceResult, Term, WorkItem

_MIN_COMPRESSED_BYTES = 1024  # Compressing less saves little, and takes longer than encoding it.
_ENTITY_DECODER = msgspec.json.Decoder(Entity)
_GAPS_DECODER = msgspec.json.Decoder(tuple[Gap, ...])
_RESULTS_DECODER = msgspec.json.Decoder(tuple[SourceResult, ...])

decode_proposal = msgspec.json.Decoder(Proposal).decode


class ResultRows:
    """The rows of one ranked work item. Workers encode them, which offloads the single writer.

    A row has a value for each column of its table, in order.
    """

    work_item_row: tuple[Any, ...] | None = None
    # After a re-rank, the only column of the stored work item that may change.
    candidate_gaps: str | None = None

    def __init__(
        self,
        position: int,
        work_item: WorkItem,
        ranking: RankingResult,
        *,
        is_stored: bool = True,
        rank_only: bool = False,
    ) -> None:
        """`rank_only` states that `work_item` is stored with the same results."""
        self.position = position
        self.proposal_rows = _encode_proposals(position, work_item.entity, ranking.proposals)
        additions = [proposal for proposal in ranking.proposals if proposal.action == "add"]
        if rank_only:
            self.candidate_gaps = encode_candidate_gaps(work_item, additions)
        # A stored work item is kept even if a retry leaves it empty: a decision may need it.
        elif is_stored or _has_output(work_item, ranking):
            self.work_item_row = _encode_work_item(position, work_item, additions)


def decode_entity(data: bytes) -> Entity:
    return _ENTITY_DECODER.decode(data if data.startswith(b"{") else isal_zlib.decompress(data))


def decode_work_item(row: Any, kinds_by_source: Mapping[str, SourceKind] | None = None) -> WorkItem:
    """Decode a row of `schema.work_items`. Stored results may lack their `kind`, so it is set."""
    results = _RESULTS_DECODER.decode(row.results)
    if kinds_by_source:
        results = tuple(
            msgspec.structs.replace(result, kind=kind)
            if (kind := kinds_by_source[result.source]) != result.kind
            else result
            for result in results
        )
    return WorkItem(decode_entity(row.entity), _GAPS_DECODER.decode(row.gaps), results)


def encode_candidate_gaps(work_item: WorkItem, additions: Iterable[Term | Proposal]) -> str:
    """List the languages and fields with a vote or an addition for a term that the entity lacks.

    An alias that ranking derives from another name is among `additions`, but has no vote.
    """
    entity = work_item.entity
    gaps = {
        (term.language, term.field)
        for terms in (additions, *[result.votes for result in work_item.results])
        for term in terms
        if term.field != "alias" or term.value not in entity.names(term.language)
    }
    return " ".join(
        [
            f"{language}:{field}"
            for language, field in sorted(gaps)
            if field == "alias" or not entity.terms(language, field)
        ]
    )


def _has_output(work_item: WorkItem, ranking: RankingResult) -> bool:
    return bool(ranking.proposals or ranking.withheld) or any(
        result.votes or result.failure or result.rejected for result in work_item.results
    )


def _encode_work_item(
    position: int, work_item: WorkItem, additions: Iterable[Proposal]
) -> tuple[Any, ...]:
    data = msgspec.json.encode(work_item.entity)
    return (
        position,
        data if len(data) < _MIN_COMPRESSED_BYTES else isal_zlib.compress(data, 1),
        encode_json(work_item.gaps),
        encode_json(work_item.results),
        work_item.has_failure,
        encode_candidate_gaps(work_item, additions),
        encode_signature(work_item.entity),
    )


def _encode_proposals(
    position: int, entity: Entity, proposals: tuple[Proposal, ...]
) -> list[tuple[Any, ...]]:
    pair_hashes = iter_proposed_pair_hashes(entity, proposals)
    return [
        (
            position,
            ordinal,
            proposal.entity,
            proposal.language,
            proposal.field,
            proposal.action,
            proposal.value,
            proposal.confidence or 0,
            pair_hash,
            False,  # Pair conflicts are marked once all entities are stored.
            encode_json(proposal),
            proposal.calibrated,
            (template := get_template(proposal)) and template.key,
        )
        for ordinal, (proposal, pair_hash) in enumerate(zip(proposals, pair_hashes, strict=True))
    ]
