"""The votes of a candidate set, arranged so that auditing each name takes constant time."""

from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from kge.languages.codes import LANGUAGES
from kge.ranking.candidate_set import CandidateSet
from kge.ranking.candidates import Candidate, sort_by_agreement
from kge.ranking.provenance import get_graph_kind, is_generated, is_learned

# The consensus strength at which a copy may replace a Latin-script label.
_MIN_COPY_STRENGTH = 0.6


class VoteIndex:
    def __init__(self, candidate_set: CandidateSet) -> None:
        self.candidate_set = candidate_set
        self.name_by_key = {name.key: name for name in candidate_set.name_candidates}
        self.has_failure = any(result.failure for result in candidate_set.results)

    @cached_property
    def generative_voter_count(self) -> int:
        """The number of (source, origin) pairs that generated a name.

        Graph and learned sources know few names, so the absence of their vote is weak evidence.
        """
        return len(
            {
                (result.source, vote.origin)
                for result in filter(is_generated, self.candidate_set.results)
                for vote in result.votes
                if vote.field != "description"
            }
        )

    def iter_competitors(self, key: str) -> Iterator[Candidate]:
        """Yield the valid names other than the one with `key`, by descending agreement."""
        return (name for name in self._supported_names if name.key != key)

    def select_replacement(self, key: str) -> str | None:
        """Return the best other label, unless it may be a neighboring language's word."""
        is_latin = LANGUAGES[self.candidate_set.language].primary_script == "Latn"
        labels = (
            name.value
            for name in self.iter_competitors(key)
            for vote in name.votes
            if vote.raw.field == "label"
            and (
                get_graph_kind(vote.result, vote.raw) != "consensus"
                or (is_latin and vote.raw.strength >= _MIN_COPY_STRENGTH)
            )
        )
        return next(labels, None)

    @cached_property
    def _supported_names(self) -> list[Candidate]:
        """The valid names without learned votes, which cannot dispute a spelling."""
        names = (
            replace(name, votes=tuple(vote for vote in name.votes if not is_learned(vote.result)))
            for name in self.candidate_set.name_candidates
            if not (name.violations or name.derivation_rule)
        )
        return sort_by_agreement(name for name in names if name.votes)
