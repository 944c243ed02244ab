"""Features of the votes for a name.

The built-in graph and learned sources have features of their own. Any other source is described
only by its family and its measured reliability, so the model applies to any number of them.
"""

import numpy as np

from kge.ranking.candidates import UNREPAIRED, Candidate
from kge.ranking.confidence.features.arrays import (
    MISSING,
    Array,
    Features,
    Groups,
    divide,
    to_columns,
)
from kge.ranking.confidence.features.batch import CandidateBatch
from kge.ranking.provenance import GRAPH_KINDS
from kge.ranking.reliability import PRIOR_RELIABILITY, Reliabilities
from kge.terms import SourceKind, SourceResult

# The types of voter. A pooled source gives several votes, one per source language or search result.
_BUILT_IN_KINDS: tuple[SourceKind, ...] = (*GRAPH_KINDS, "transliteration")
_LEARNED, _POOLED, _SINGLE = range(len(GRAPH_KINDS), len(GRAPH_KINDS) + 3)
_TYPE_BY_KIND = {kind: index for index, kind in enumerate(_BUILT_IN_KINDS)}


class _VoteTable:
    """One row per name and source that voted for it. A judge's score counts as a vote."""

    def __init__(self, batch: CandidateBatch, reliabilities: Reliabilities) -> None:
        # An answer is the output of one source for one candidate set.
        answer_rows: list[tuple[int, int, bool, float, int]] = []
        vote_rows: list[tuple[int, int, float, bool, bool]] = []
        name_index = 0
        for set_index, candidate_set in enumerate(batch.candidate_sets):
            answer_by_source: dict[str, int] = {}
            for result in candidate_set.results:
                if result.source not in answer_by_source:
                    answer_by_source[result.source] = len(answer_rows)
                    reliability = _get_reliability(result, reliabilities)
                    is_abstention = not (result.votes or result.scores or result.failure)
                    answer_rows.append((set_index, _get_type(result), is_abstention, *reliability))
            for name in candidate_set.name_candidates:
                for vote in name.votes:
                    answer = answer_by_source[vote.result.source]
                    is_label = vote.raw.field == "label"
                    vote_rows.append((name_index, answer, vote.raw.strength, is_label, False))
                for result, score in name.scores:
                    if result.kind == "generic" and score.score > 0:
                        answer = answer_by_source[result.source]
                        vote_rows.append((name_index, answer, score.score, False, True))
                name_index += 1

        set_indices, self.answer_types, self.is_abstention, *measurements = to_columns(
            answer_rows, 5
        )
        self.answer_reliabilities, self.answer_check_counts = measurements
        self.answers_by_set = batch.group_by_set(set_indices)
        names, answers, strengths, is_label, is_score = to_columns(vote_rows, 5)
        answer_count = max(1, len(answer_rows))
        pairs, pair_indices = np.unique(names * answer_count + answers, return_inverse=True)
        by_pair = Groups(pair_indices, len(pairs))
        name_indices, self.answers = np.divmod(pairs.astype(int), answer_count)
        self.by_name = batch.group_by_name(name_indices)
        self.types = self.answer_types[self.answers]
        self.vote_counts, self.label_vote_counts = by_pair.sizes, by_pair.sum(is_label)
        self.max_strengths = by_pair.max(strengths)

        # Relative to the source's best name, since its reliability is measured on that name.
        totals = by_pair.sum(strengths)
        direct_totals = totals * ~batch.is_derived[name_indices]
        by_answer = Groups(self.answers, len(answer_rows))
        self.shares = np.where(
            by_pair.max(is_score) > 0,
            self.max_strengths,
            divide(totals, by_answer.max(direct_totals)[self.answers]).clip(0, 1),
        )
        self.has_answered = by_answer.sizes > 0
        self.reliabilities = self.answer_reliabilities[self.answers]


def compute_vote_features(batch: CandidateBatch, reliabilities: Reliabilities) -> Features:
    table = _VoteTable(batch, reliabilities)
    sum_by_name = table.by_name.sum
    features = {
        **_compute_graph_features(batch, table),
        **_compute_learned_features(batch, table),
        **_compute_family_features(batch, table, "pooled", _POOLED),
        **_compute_family_features(batch, table, "single", _SINGLE),
    }
    is_measured = table.types >= _POOLED
    # The negative log probability that all measured sources for the name are wrong.
    support = sum_by_name(-np.log1p(-table.reliabilities * table.shares) * is_measured)
    # The overall support, by which names are weighted when they are compared with each other.
    weight = (
        sum_by_name(2 * table.reliabilities * table.vote_counts * is_measured)
        + 3 * (features["sitelink"] + features["native_name"] + features["variant"])
        + features["consensus"]
        + 2 * features["learned"].clip(0)
    )
    label_votes = sum_by_name(table.label_vote_counts * is_measured)
    return features | {
        **_compare_within_set(batch, "support", support),
        **_compare_within_set(batch, "weight", weight),
        **_compare_within_set(batch, "label_votes", label_votes),
        "source_count": table.by_name.sizes,
        "spelling_count": np.array(
            [len({vote.raw.value for vote in name.votes}) for name in batch.names]
        ),
        "repaired_votes": np.array(
            [sum(vote.value != vote.raw.value for vote in name.votes) for name in batch.names]
        ),
        "is_derived": batch.is_derived,
        "is_unrepaired": np.array([name.derivation_rule == UNREPAIRED for name in batch.names]),
        **batch.expand({"name_count": batch.by_set.sum((weight > 0) & ~batch.is_derived)}),
    }


def _compute_graph_features(batch: CandidateBatch, table: _VoteTable) -> Features:
    features: Features = {}
    for kind in GRAPH_KINDS:
        # The strength of a consensus is left out, because the labels behind it are features.
        strengths = np.ones(len(table.types)) if kind == "consensus" else table.max_strengths
        features[kind] = table.by_name.sum(strengths * (table.types == _TYPE_BY_KIND[kind]))
        features |= batch.expand({f"{kind}_in_set": batch.by_set.max(features[kind])})
    is_from_graph = table.types < _LEARNED
    is_alias = table.label_vote_counts < table.vote_counts
    features["graph_label"] = table.by_name.max(table.label_vote_counts, is_from_graph)
    features["graph_alias"] = table.by_name.max(table.max_strengths, is_from_graph & is_alias)
    return features


def _compute_learned_features(batch: CandidateBatch, table: _VoteTable) -> Features:
    strengths = table.by_name.max(table.max_strengths, table.types == _LEARNED)
    probabilities, surprisals, max_surprisals, similarities = to_columns(
        list(map(_read_spelling_score, batch.names)), 4
    )
    return {
        **_compare_within_set(batch, "learned", strengths),
        "learned_probability": np.maximum(strengths, probabilities),
        "spelling_surprisal": surprisals,
        "spelling_surprisal_per_character": np.where(
            surprisals < 0, MISSING, surprisals / (batch.key_lengths + 1)
        ),
        "spelling_max_surprisal": max_surprisals,
        "spelling_similarity": similarities,
    }


def _read_spelling_score(name: Candidate) -> tuple[float, float, float, float]:
    """Return the judge's probability, two negative log probabilities and similarity for `name`."""
    for result, score in name.scores:
        match result.kind, score.evidence:
            case "transliteration", {
                "log_probability": float(total) | int(total),
                "min_log_probability": float(minimum) | int(minimum),
                "similarity": float(similarity) | int(similarity),
            }:
                return score.score, -total, -minimum, similarity
    return MISSING, MISSING, MISSING, MISSING


def _compute_family_features(
    batch: CandidateBatch, table: _VoteTable, prefix: str, voter_type: int
) -> Features:
    """Describe the votes of the measured sources of one `voter_type`."""
    is_selected = table.types == voter_type
    has_answered = (table.answer_types == voter_type) & table.has_answered
    answers_by_set = table.answers_by_set
    set_features = batch.expand(
        {
            "answering": answers_by_set.sum(has_answered),
            "abstaining": answers_by_set.sum(
                (table.answer_types == voter_type) * table.is_abstention
            ),
            "best_reliability": answers_by_set.max(table.answer_reliabilities, has_answered),
            "checks": answers_by_set.max(table.answer_check_counts, has_answered),
            "total_reliability": answers_by_set.sum(table.answer_reliabilities * has_answered),
        }
    )
    weighted_shares = table.reliabilities * table.shares * is_selected
    vote_counts = table.by_name.sum(table.vote_counts * is_selected)
    features = {
        **_compare_within_set(batch, "votes", vote_counts),
        "answering": set_features["answering"],
        "abstaining": set_features["abstaining"],
        "best_reliability": set_features["best_reliability"],
        "checks": set_features["checks"],
        "sources": table.by_name.sum(is_selected),
        "label_sources": table.by_name.sum((table.label_vote_counts > 0) & is_selected),
        "reliability_for": table.by_name.max(weighted_shares, is_selected),
        "reliability_against": (
            set_features["total_reliability"] - table.by_name.sum(weighted_shares)
        ).round(6),
        "reliability_gap": set_features["best_reliability"]
        - table.by_name.max(table.reliabilities, is_selected),
    }
    return {f"{prefix}_{name}": values for name, values in features.items()}


def _compare_within_set(batch: CandidateBatch, name: str, values: Array) -> Features:
    """Return `values`, and how they compare with those of the other names that are not derived."""
    direct_values = np.where(batch.is_derived, 0, values.clip(0))
    best_other = batch.by_set.max_of_others(direct_values).clip(0)
    total = batch.by_set.sum(direct_values)[batch.by_set.indices]
    return {
        name: values,
        f"{name}_of_best_other": best_other,
        f"{name}_lead": values.clip(0) - best_other,
        f"{name}_share": divide(values.clip(0), total),
        f"{name}_total": total,
    }


def _get_type(result: SourceResult) -> int:
    if result.kind != "generic":
        return _TYPE_BY_KIND.get(result.kind, -1)
    return _POOLED if result.family in {"mt", "search"} else _SINGLE


def _get_reliability(result: SourceResult, reliabilities: Reliabilities) -> tuple[float, int]:
    """Return the source's reliability, and the number of labels on which it was checked."""
    if measured := reliabilities.get(result.source, {}).get(result.language):
        return measured.estimate, measured.hidden + measured.compared
    return PRIOR_RELIABILITY[result.family], 0
