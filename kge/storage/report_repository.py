"""Aggregate queries for the run report."""

from collections import Counter, defaultdict

from sqlalchemy import BigInteger, bindparam, cast, func, select

from kge.io.database import fetch_in_batches
from kge.storage.records import Action
from kge.storage.review_repository import ReviewRepository
from kge.storage.rows import decode_proposal
from kge.storage.schema import decisions, proposals, work_items
from kge.terms import Field, Proposal, Record

# Multiplicative hashing: the multiples of 2**32 divided by the golden ratio spread evenly.
_HASH_MULTIPLIER = 2654435761


class ConfidenceBin(Record, frozen=True):
    confidence: float
    field: Field
    action: Action
    is_calibrated: bool
    proposal_count: int


class DecisionCounts(Record, frozen=True):
    accepted_count: int
    edited_count: int  # The accepted additions whose value the reviewer changed.
    rejected_count: int


class ReportRepository(ReviewRepository):
    def sample_proposals(self, max_count: int) -> list[Proposal]:
        """Return up to `max_count` proposals in a pseudorandom order that is fixed for a run."""
        position, ordinal = proposals.c["position", "ordinal"]
        row_hash = (position + cast(ordinal, BigInteger) * 7919) * _HASH_MULTIPLIER % 2**32
        # The keys are sampled first, because that reads only the index.
        key_query = select(position, ordinal).order_by(row_hash, position, ordinal).limit(max_count)
        keys = [tuple(row) for row in self._connection.execute(key_query)]
        json_query = select(position, ordinal, proposals.c.json).where(
            position.in_(bindparam("batch")), ~proposals.c.has_pair_conflict
        )
        rows = fetch_in_batches(self._connection, json_query, sorted({key[0] for key in keys}))
        json_by_key = {row[:2]: row[2] for row in rows}
        return [decode_proposal(json_by_key[key]) for key in keys if key in json_by_key]

    def count_by_confidence(self) -> defaultdict[str, list[ConfidenceBin]]:
        """Count the proposals by kind and confidence, and return the counts by language."""
        columns = proposals.c["language", "confidence", "field", "action", "calibrated"]
        query = select(*columns, func.count()).where(~proposals.c.has_pair_conflict)
        bins_by_language = defaultdict(list)
        for language, *values in self._connection.execute(query.group_by(*columns)):
            bins_by_language[language].append(ConfidenceBin(*values))
        return bins_by_language

    def count_gaps_with_candidates(self) -> Counter[tuple[str, str]]:
        """Count the gaps for which a source returned a candidate, by language and field."""
        column = work_items.c.candidate_gaps
        counts: Counter[tuple[str, str]] = Counter()
        for gaps, count in self._connection.execute(select(column, func.count()).group_by(column)):
            for gap in gaps.split():
                language, _, field = gap.partition(":")
                counts[language, field] += count
        return counts

    def count_decisions_by_language(self) -> dict[str, DecisionCounts]:
        is_edited = (decisions.c.action == "add") & (decisions.c.result != decisions.c.value)
        query = select(
            decisions.c.language,
            func.count().filter(decisions.c.accepted),
            func.count().filter(is_edited),
            func.count().filter(~decisions.c.accepted),
        )
        rows = self._connection.execute(query.group_by(decisions.c.language))
        return {language: DecisionCounts(*counts) for language, *counts in rows}
