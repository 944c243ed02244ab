"""Estimation of each source's reliability from a sample of a run, without any labeled data.

A source's top label is checked against existing labels that were hidden from it, and against the
likely labels of sources in other families. The result depends only on the votes in the sample.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kge.languages.variants import get_variant_match_key
from kge.ranking.cache import RankingCache
from kge.ranking.candidate_set import CandidateSet, build_label_candidate_set
from kge.ranking.candidates import Candidate
from kge.ranking.confidence.estimator import ConfidenceEstimator
from kge.ranking.provenance import is_measured
from kge.ranking.reliability import PRIOR_RELIABILITY, Reliabilities, Reliability
from kge.ranking.settings import RankingSettings
from kge.terms import Family, WorkItem

# The size of the sample, per language.
MAX_HIDDEN_LABELS = 40
_MAX_GAPS = 200

# The probability from which another source's label is used as a reference. A copy needs more, so
# that translating an English label is not held against a source.
_MIN_PROBABILITY, _MIN_COPY_PROBABILITY = 0.3, 0.75
# Other sources know the answer mostly for easy names. A source that always agrees with them when
# they are right recovers about this share of all labels.
_RELIABILITY_AT_FULL_AGREEMENT = 0.75
_PRIOR_WEIGHT = 4  # In checked labels.
_MAX_ESTIMATE = 0.95
_SETTINGS = RankingSettings()


class _Sample(NamedTuple):
    """One entity in one language."""

    candidate_set: CandidateSet
    top_key_by_source: dict[str, str]


class _Reference(NamedTuple):
    label: Candidate
    probability: float


@dataclass
class _Checks:
    hidden: int = 0
    recovered: int = 0
    compared: int = 0
    agreed: int = 0
    weight: float = 0  # How many labels a flawless source would be expected to match.

    @property
    def match_count(self) -> int:
        return self.recovered + self.agreed


def measure_reliabilities(
    work_items: Iterable[WorkItem], estimator: ConfidenceEstimator
) -> dict[str, dict[str, Reliability]]:
    """Return the reliability of each measured source that gave a label in `work_items`."""
    cache = RankingCache()
    samples = _select_samples(work_items, cache)
    family_by_source = {
        result.source: result.family
        for sample in samples
        for result in sample.candidate_set.results
        if result.source in sample.top_key_by_source
    }
    families = sorted(set(family_by_source.values()))
    # The first pass relies only on the built-in sources, whose confidence needs no reliability.
    references = _find_references(samples, (), estimator, {}, cache)
    reliabilities = _estimate_reliabilities(
        samples, dict.fromkeys(families, references), family_by_source
    )
    if len(families) < 2:
        return reliabilities
    references_by_family = {
        family: _find_references(samples, set(families) - {family}, estimator, reliabilities, cache)
        for family in families
    }
    return _estimate_reliabilities(samples, references_by_family, family_by_source)


def _select_samples(work_items: Iterable[WorkItem], cache: RankingCache) -> list[_Sample]:
    """Return the first gaps and hidden labels of each language that a measured source answered."""
    missing: defaultdict[str, list[tuple[WorkItem, str]]] = defaultdict(list)
    hidden: defaultdict[str, list[tuple[WorkItem, str]]] = defaultdict(list)
    for work_item in work_items:
        if any(map(is_measured, work_item.results)):
            for gap in work_item.gaps:
                entries = (hidden if gap.language in work_item.entity.labels else missing)[
                    gap.language
                ]
                if "label" in gap.fields and len(entries) < _MAX_GAPS:
                    entries.append((work_item, gap.language))
    samples = []
    for language in sorted({*missing, *hidden}):
        # A run for aliases has more hidden labels, but must give the same result as one for labels.
        gap_count = len(missing[language])
        hidden_count = min(gap_count, MAX_HIDDEN_LABELS) if gap_count else _MAX_GAPS
        for work_item, _ in missing[language] + hidden[language][:hidden_count]:
            results = (result for result in work_item.results if result.language == language)
            candidate_set = build_label_candidate_set(
                work_item.entity, language, results, _SETTINGS, cache
            )
            if top_key_by_source := _find_top_keys(candidate_set):
                samples.append(_Sample(candidate_set, top_key_by_source))
    return samples


def _find_top_keys(candidate_set: CandidateSet) -> dict[str, str]:
    """Return, by measured source, the key of the label that it supports most."""
    support_by_source: defaultdict[str, defaultdict[str, float]] = defaultdict(
        lambda: defaultdict(float)
    )
    for name in candidate_set.label_candidates:
        supports = [(vote.result, vote.raw.strength) for vote in name.votes]
        supports += [(result, score.score) for result, score in name.scores if score.score]
        for result, support in supports:
            if is_measured(result):
                support_by_source[result.source][name.key] += support
    return {
        source: max(support_by_key, key=support_by_key.__getitem__)
        for source, support_by_key in support_by_source.items()
    }


def _find_references(
    samples: Sequence[_Sample],
    families: Iterable[Family],
    estimator: ConfidenceEstimator,
    reliabilities: Reliabilities,
    cache: RankingCache,
) -> list[_Reference | None]:
    """Return each missing label as predicted by the built-in sources and those of `families`."""
    included_families = set(families)

    def build_candidate_set(sample: _Sample) -> CandidateSet:
        entity, language = sample.candidate_set.entity, sample.candidate_set.language
        results = (
            result
            for result in sample.candidate_set.results
            if sample.candidate_set.is_label_missing
            and (not is_measured(result) or result.family in included_families)
        )
        return build_label_candidate_set(entity, language, results, _SETTINGS, cache)

    candidate_sets = list(map(build_candidate_set, samples))
    estimates = estimator.estimate_confidences(candidate_sets, "label", reliabilities)
    references = []
    for candidate_set, confidences in zip(candidate_sets, estimates, strict=True):
        labels = (
            _Reference(name, confidences["label", name.key].probability)
            for name in candidate_set.label_candidates
            if not name.violations
        )
        best = max(labels, key=lambda label: label.probability, default=None)
        references.append(best if best and _is_likely(best, candidate_set) else None)
    return references


def _is_likely(reference: _Reference, candidate_set: CandidateSet) -> bool:
    is_copy = candidate_set.is_unbacked_copy(reference.label)
    return reference.probability >= (_MIN_COPY_PROBABILITY if is_copy else _MIN_PROBABILITY)


def _estimate_reliabilities(
    samples: Sequence[_Sample],
    references_by_family: dict[Family, list[_Reference | None]],
    family_by_source: dict[str, Family],
) -> dict[str, dict[str, Reliability]]:
    reliabilities = {}
    for source, family in family_by_source.items():
        checks_by_language: defaultdict[str, _Checks] = defaultdict(_Checks)
        for sample, reference in zip(samples, references_by_family[family], strict=True):
            if key := sample.top_key_by_source.get(source):
                checks = checks_by_language[sample.candidate_set.language]
                _record_check(checks, key, sample.candidate_set, reference)
        reliabilities[source] = dict(_iter_estimates(checks_by_language, family))
    return reliabilities


def _record_check(
    checks: _Checks, key: str, candidate_set: CandidateSet, reference: _Reference | None
) -> None:
    language = candidate_set.language
    if not candidate_set.is_label_missing:
        names = candidate_set.entity.names(language)
        checks.hidden += 1
        checks.recovered += any(get_variant_match_key(name, language) == key for name in names)
        checks.weight += 1
    elif reference:
        checks.compared += 1
        checks.agreed += key == reference.label.key
        checks.weight += reference.probability / _RELIABILITY_AT_FULL_AGREEMENT


def _iter_estimates(
    checks_by_language: dict[str, _Checks], family: Family
) -> Iterator[tuple[str, Reliability]]:
    """Shrink each language's rate of matches toward the source's rate in the other languages."""
    total_matches = sum(checks.match_count for checks in checks_by_language.values())
    total_weight = sum(checks.weight for checks in checks_by_language.values())
    for language, checks in checks_by_language.items():
        prior = _shrink_rate(
            total_matches - checks.match_count,
            total_weight - checks.weight,
            PRIOR_RELIABILITY[family],
        )
        estimate = round(_shrink_rate(checks.match_count, checks.weight, prior), 2)
        counts = checks.hidden, checks.recovered, checks.compared, checks.agreed
        yield language, Reliability(estimate, *counts)


def _shrink_rate(match_count: float, weight: float, prior: float) -> float:
    return min(_MAX_ESTIMATE, (match_count + _PRIOR_WEIGHT * prior) / (weight + _PRIOR_WEIGHT))
