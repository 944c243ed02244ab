"""Grouping of matching votes into candidates, as in M-NTA."""

from collections.abc import Iterable, Sequence

from kge.languages.variants import get_variant_match_key
from kge.ranking.name_checker import NameChecker
from kge.ranking.provenance import is_attested
from kge.terms import Evidence, Field, Record, Score, SourceResult, Vote

# The `derivation_rule` of a candidate for the form that a name had before it was repaired.
UNREPAIRED = "as given"

_Spelling = tuple[str, tuple[str, ...]]  # A text, and the codes of its violations.


class NormalizedVote(Record, frozen=True):
    result: SourceResult  # The result that contains the vote.
    raw: Vote  # The vote as the source returned it.
    value: str  # The value after normalization and repair.

    @property
    def evidence(self) -> Evidence:
        """The vote's entry in `Proposal.evidence`. A source cannot overwrite the voter's keys."""
        result, raw = self.result, self.raw
        voter: Evidence = {"source": result.source, "family": result.family, "from": raw.origin}
        term: Evidence = {"as": raw.field, "value": raw.value, "strength": raw.strength}
        return {**voter, **term, **raw.evidence, **voter}


class Candidate(Record, frozen=True):
    """A name or description, with the votes that match it."""

    key: str  # From `get_variant_match_key`.
    value: str
    votes: tuple[NormalizedVote, ...] = ()
    violations: tuple[str, ...] = ()
    # Scores from judges. They affect the confidence, but not the agreement.
    scores: tuple[tuple[SourceResult, Score], ...] = ()
    # The field in which the entity already has this name. Such a candidate may have no votes.
    existing_field: Field | None = None
    # For a name derived from another, whose votes it shares: the rule, and the other's key.
    derivation_rule: str | None = None
    derived_from: str | None = None

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        score_evidence = (
            {
                **score.evidence,
                "source": result.source,
                "family": result.family,
                "from": None,
                "score": score.score,
            }
            for result, score in self.scores
        )
        return (*(vote.evidence for vote in self.votes), *score_evidence)

    @property
    def agreement(self) -> int:
        return len(self.votes)

    @property
    def label_strength(self) -> float:
        """The total strength of the votes for this name as a label."""
        return sum(vote.raw.strength for vote in self.votes if vote.raw.field == "label")

    def has_vote_for(self, field: Field) -> bool:
        return field in [vote.raw.field for vote in self.votes]


def sort_by_agreement(names: Iterable[Candidate]) -> list[Candidate]:
    """Sort by descending agreement, then by descending label strength, then alphabetically."""
    return sorted(names, key=lambda name: (-name.agreement, -name.label_strength, name.value))


def build_name_candidates(
    results: Sequence[SourceResult], checker: NameChecker, *, repair: bool
) -> list[Candidate]:
    """Group the label and alias votes of `results` by name key, repairing them if `repair`."""
    language = checker.language
    votes_by_key: dict[str, list[NormalizedVote]] = {}
    unrepaired_votes_by_key: dict[str, list[NormalizedVote]] = {}
    scores_by_key: dict[str, list[tuple[SourceResult, Score]]] = {}
    for result in results:
        for vote in result.votes:
            if vote.field == "description":
                continue
            name = checker.normalize_vote(result, vote, repair=repair)
            votes_by_key.setdefault(name.key, []).append(NormalizedVote(result, vote, name.value))
            if name.value != name.unrepaired_value:
                key = get_variant_match_key(name.unrepaired_value, language)
                unrepaired_vote = NormalizedVote(result, vote, name.unrepaired_value)
                unrepaired_votes_by_key.setdefault(key, []).append(unrepaired_vote)
        for score in result.scores:
            if score.field != "description":
                key = get_variant_match_key(score.value, language)
                scores_by_key.setdefault(key, []).append((result, score))
    candidates = []
    for key, votes in votes_by_key.items():
        value, violations = _select_spelling(votes, checker)
        scores = tuple(scores_by_key.get(key, ()))
        candidates.append(Candidate(key, value, tuple(votes), violations, scores))
    # Unrepaired forms are never proposed, but their votes support an existing name in that form.
    return candidates + [
        Candidate(key, votes[0].value, tuple(votes), ("needs repair",), derivation_rule=UNREPAIRED)
        for key, votes in unrepaired_votes_by_key.items()
        if key not in votes_by_key
    ]


def _select_spelling(matching_votes: list[NormalizedVote], checker: NameChecker) -> _Spelling:
    """Return the best spelling among `matching_votes`, and its violations.

    Prefer the fewest violations, then an attested spelling, then the most and strongest votes.
    """
    field: Field = "label" if "label" in [vote.raw.field for vote in matching_votes] else "alias"
    votes_by_spelling: dict[str, list[NormalizedVote]] = {}
    for vote in matching_votes:
        spelling = checker.apply_label_case(vote.value) if field == "label" else vote.value
        votes_by_spelling.setdefault(spelling, []).append(vote)
    options = [
        (spelling, checker.find_violations(spelling, field, [vote.result for vote in votes]))
        for spelling, votes in votes_by_spelling.items()
    ]
    if len(options) == 1:
        return options[0]
    return min(options, key=lambda option: _rank_spelling(option, votes_by_spelling[option[0]]))


def _rank_spelling(
    option: _Spelling, votes: list[NormalizedVote]
) -> tuple[int, bool, int, float, str]:
    spelling, violations = option
    has_attested_vote = any(is_attested(vote.result) for vote in votes)
    strength = sum(vote.raw.strength for vote in votes)
    return len(violations), not has_attested_vote, -len(votes), -strength, spelling
