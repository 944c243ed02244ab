"""The early stopping rule. A label is *settled* when more votes are unlikely to change it."""

from collections.abc import Iterator, Sequence

from kge.config.schema import EarlyStoppingSettings
from kge.ranking.cache import RankingCache
from kge.ranking.candidate_set import CandidateSet, build_label_candidate_set, group_results
from kge.ranking.candidates import Candidate
from kge.ranking.confidence.estimator import ConfidenceByCandidate, ConfidenceEstimator
from kge.ranking.provenance import is_copying
from kge.ranking.reliability import Reliability
from kge.ranking.settings import RankingSettings
from kge.terms import Gap, SourceResult, WorkItem

_MIN_PROBABILITY_WITH_LEAD = 0.7  # From this probability, a lead in votes settles a label.
# Assumed for earlier sources, so that one that later proves unreliable silences no other. Using the
# measured reliability would make the queries depend on when it was measured.
_PESSIMISTIC_RELIABILITY = Reliability(0.3, 0, 0, 0, 0)

# Used instead of the run's ranking settings while sources are queried, because the run's
# settings may change on resume without any source being queried again.
QUERY_RANKING_SETTINGS = RankingSettings()

_GapKey = tuple[int, str]  # The index of a work item, and a target language.


def can_be_settled(gap: Gap, work_item: WorkItem) -> bool:
    return "label" in gap.fields and gap.language not in work_item.entity.labels


class StoppingRule:
    """Tracks the settled labels of one batch of work items, based only on votes and scores."""

    def __init__(
        self,
        settings: EarlyStoppingSettings,
        trusted_sources: frozenset[str],
        cache: RankingCache | None = None,
    ) -> None:
        self._cache = cache or RankingCache()
        self._settings = settings
        # The user's calibration is not applied, because it is fitted to this rule's output.
        self._estimator = ConfidenceEstimator(trusted_sources=trusted_sources)
        self._settled_gaps: set[_GapKey] = set()
        # The number of votes and scores that each gap had when it was last evaluated.
        self._evidence_counts: dict[_GapKey, int] = {}
        # The gaps that are settled only if the source being queried is reliable.
        self._gaps_settled_by_source: set[_GapKey] = set()
        self._source_name = ""

    def start_source(self, source_name: str) -> None:
        """Reopen the gaps that the previous source settled, to evaluate them more strictly."""
        for key in self._gaps_settled_by_source:
            self._settled_gaps.remove(key)
            del self._evidence_counts[key]
        self._gaps_settled_by_source.clear()
        self._source_name = source_name

    def find_settled_languages(
        self, work_items: Sequence[WorkItem], pending_gaps: Sequence[Sequence[Gap]]
    ) -> list[set[str]]:
        """Return, per work item, the languages whose label is settled now or was earlier.

        Args:
            work_items: The same work items on every call, with the results received so far.
            pending_gaps: Per work item, the gaps that still have unsent questions. Only these
                are evaluated; otherwise a gap's outcome would depend on how many rounds the
                other work items take.
        """
        candidate_sets = dict(self._iter_changed_sets(work_items, pending_gaps))
        results = [result for entry in candidate_sets.values() for result in entry.results]
        pessimistic = {result.language: _PESSIMISTIC_RELIABILITY for result in results}
        earlier_sources = {result.source for result in results} - {self._source_name}
        estimates = self._estimator.estimate_confidences(
            list(candidate_sets.values()), "label", dict.fromkeys(earlier_sources, pessimistic)
        )
        for (key, candidate_set), confidences in zip(
            candidate_sets.items(), estimates, strict=True
        ):
            if self._is_settled(candidate_set, confidences):
                self._settled_gaps.add(key)
                if any(result.source == self._source_name for result in candidate_set.results):
                    self._gaps_settled_by_source.add(key)
        return [
            {gap.language for gap in item.gaps if (index, gap.language) in self._settled_gaps}
            for index, item in enumerate(work_items)
        ]

    def _iter_changed_sets(
        self, work_items: Sequence[WorkItem], pending_gaps: Sequence[Sequence[Gap]]
    ) -> Iterator[tuple[_GapKey, CandidateSet]]:
        """Yield the set of each unsettled gap that has new votes or scores."""
        for index, (item, gaps) in enumerate(zip(work_items, pending_gaps, strict=True)):
            if not (gaps and item.results):
                continue
            results_by_language = group_results(item)
            for gap in gaps:
                key, results = (index, gap.language), results_by_language[gap.language]
                if can_be_settled(gap, item) and self._record_new_evidence(key, results):
                    candidate_set = build_label_candidate_set(
                        item.entity, gap.language, results, QUERY_RANKING_SETTINGS, self._cache
                    )
                    yield key, candidate_set

    def _record_new_evidence(self, key: _GapKey, results: list[SourceResult]) -> bool:
        """Store an unsettled gap's number of votes and scores, and return whether it grew."""
        if key in self._settled_gaps:
            return False
        previous_count = self._evidence_counts.get(key, 0)
        count = sum([len(result.votes) + len(result.scores) for result in results])
        self._evidence_counts[key] = count
        return count > previous_count

    def _is_settled(self, candidate_set: CandidateSet, confidences: ConfidenceByCandidate) -> bool:
        labels = [label for label in candidate_set.label_candidates if not label.violations]
        if not labels:
            return False
        best = max(labels, key=lambda label: confidences["label", label.key].probability)
        probability = confidences["label", best.key].probability
        is_settled = probability >= self._settings.settled_at or (
            probability >= _MIN_PROBABILITY_WITH_LEAD
            and _count_lead(best, labels) >= self._settings.lead
        )
        return is_settled and not candidate_set.is_unbacked_copy(best)


def _count_lead(best: Candidate, labels: list[Candidate]) -> int:
    """Return how many more independent votes `best` has than any other of `labels`."""
    other_counts = (_count_independent_votes(label) for label in labels if label is not best)
    return _count_independent_votes(best) - max(other_counts, default=0)


def _count_independent_votes(label: Candidate) -> int:
    """Count the sources that only read other labels as one voter."""
    copying_count = sum(is_copying(vote.result) for vote in label.votes)
    return label.agreement - max(0, copying_count - 1)
