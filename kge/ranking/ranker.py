"""Selection of the candidates to propose and the existing terms to flag."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from kge.descriptions.summary import list_distinct_wordings
from kge.languages.codes import MUL, REGIONAL_VARIANTS, get_base_code
from kge.languages.variants import get_variant_match_key
from kge.ranking.audit import audit_terms
from kge.ranking.cache import RankingCache
from kge.ranking.candidate_set import (
    CandidateSet,
    build_candidate_set,
    build_label_candidate_set,
    group_results,
)
from kge.ranking.candidates import UNREPAIRED, Candidate
from kge.ranking.confidence.estimator import (
    Confidence,
    ConfidenceByCandidate,
    ConfidenceEstimator,
    logit,
)
from kge.ranking.descriptions import estimate_description_confidence, sort_descriptions
from kge.ranking.reliability import Reliabilities
from kge.ranking.settings import RankingSettings
from kge.terms import Field, Proposal, Record, WorkItem

_MAX_ALTERNATIVES = 4


class WithheldCandidate(NamedTuple):
    """A top candidate that a rule or a threshold excluded from the proposals."""

    language: str
    reason: str


class RankingResult(Record, frozen=True):
    proposals: tuple[Proposal, ...]
    withheld: tuple[WithheldCandidate, ...]


class RatedTerm(NamedTuple):
    """A term to propose, unless a rule or a threshold withholds it."""

    field: Field
    candidate: Candidate
    confidence: Confidence
    alternatives: tuple[str, ...] = ()


class RatedGap(NamedTuple):
    candidate_set: CandidateSet
    terms: list[RatedTerm]  # The best label, all aliases and the best description, if requested.
    name_confidences: ConfidenceByCandidate  # Empty unless the gap includes aliases.


class Ranker:
    """Proposes additions to `requested_fields` and, if `audit` is set, flags existing terms."""

    def __init__(
        self,
        settings: RankingSettings,
        requested_fields: Collection[Field],
        estimator: ConfidenceEstimator,
        *,
        audit: bool = False,
    ) -> None:
        self.estimator = estimator
        self._settings = settings
        self._requested_fields = requested_fields
        self._is_audit_enabled = audit

    def rank_work_items(
        self,
        work_items: Sequence[WorkItem],
        reliabilities: Reliabilities,
        cache: RankingCache | None = None,
    ) -> list[RankingResult]:
        """Return a result per work item. `cache` may hold what was computed during the queries."""
        rated_gaps = iter(self.rate_gaps(work_items, reliabilities, cache))
        return [self._select_proposals(islice(rated_gaps, len(item.gaps))) for item in work_items]

    def rate_gaps(
        self,
        work_items: Sequence[WorkItem],
        reliabilities: Reliabilities,
        cache: RankingCache | None = None,
    ) -> list[RatedGap]:
        """Return the best terms for every gap of `work_items`, running the model once per field."""
        cache = cache or RankingCache()
        sets = [pair for item in work_items for pair in self._iter_candidate_sets(item, cache)]
        label_sets = [label_set for _, label_set in sets if label_set.is_label_missing]
        alias_sets = [full_set for full_set, _ in sets if full_set.includes_aliases]
        labels = iter(self.estimator.estimate_confidences(label_sets, "label", reliabilities))
        aliases = iter(self.estimator.estimate_confidences(alias_sets, "alias", reliabilities))
        rated_gaps = []
        for full_set, label_set in sets:
            label = (
                self._rate_label(label_set, next(labels)) if label_set.is_label_missing else None
            )
            name_confidences = next(aliases) if full_set.includes_aliases else {}
            terms = list(self._iter_rated_terms(full_set, label, name_confidences))
            rated_gaps.append(RatedGap(full_set, terms, name_confidences))
        return rated_gaps

    def _iter_candidate_sets(
        self, work_item: WorkItem, cache: RankingCache
    ) -> Iterator[tuple[CandidateSet, CandidateSet]]:
        """Yield, per gap, the set with all votes and the set from which the label is selected."""
        entity, settings = work_item.entity, self._settings
        results_by_language = group_results(work_item)
        # In M-NTA, a vote for a name as an alias counts toward its agreement as the label.
        has_label_set = settings.order == "confidence"
        for gap in work_item.gaps:
            language, results = gap.language, results_by_language[gap.language]
            if has_label_set and gap.fields == ("label",):
                label_set = build_label_candidate_set(entity, language, results, settings, cache)
                yield label_set, label_set
                continue
            gap_item = WorkItem(entity, (gap,), tuple(results))
            full_set = label_set = build_candidate_set(gap_item, language, settings, cache)
            if has_label_set and full_set.is_label_missing:
                label_set = build_label_candidate_set(entity, language, results, settings, cache)
            yield full_set, label_set

    def _rate_label(
        self, candidate_set: CandidateSet, confidences: ConfidenceByCandidate
    ) -> RatedTerm | None:
        if not (labels := self._sort_names(candidate_set.label_candidates, "label", confidences)):
            return None
        best, *others = labels
        return RatedTerm("label", best, confidences["label", best.key], _list_valid_values(others))

    def _iter_rated_terms(
        self,
        candidate_set: CandidateSet,
        label: RatedTerm | None,
        name_confidences: ConfidenceByCandidate,
    ) -> Iterator[RatedTerm]:
        entity, language = candidate_set.entity, candidate_set.language
        # The existing names and the top label, which no other proposal may duplicate.
        used_keys = {name.key for name in candidate_set.name_candidates if name.existing_field}
        if label:
            used_keys.add(label.candidate.key)
            if "label" in self._requested_fields:
                yield label
        if "alias" in self._requested_fields:
            # A lower-ranked label is not an alias unless a source voted for it as one.
            aliases = [
                name
                for name in candidate_set.name_candidates
                if (name.has_vote_for("alias") or name.derived_from in used_keys)
                and name.key not in used_keys
                and name.derivation_rule != UNREPAIRED
            ]
            for alias in self._sort_names(aliases, "alias", name_confidences):
                yield RatedTerm("alias", alias, name_confidences["alias", alias.key])
        if "description" in self._requested_fields and language not in entity.descriptions:
            used_keys.update(
                get_variant_match_key(name, language) for name in entity.terms(MUL, "label")
            )
            if description := self._rate_description(candidate_set, used_keys):
                yield description

    def _rate_description(
        self, candidate_set: CandidateSet, excluded_keys: set[str]
    ) -> RatedTerm | None:
        """Return the best description. One below `rho` is returned only if all of them are."""
        eligible = [
            candidate
            for candidate in candidate_set.description_candidates
            if candidate.key not in excluded_keys
        ]
        if not eligible:
            return None
        preferred = list(filter(self.estimator.is_trusted, eligible)) or [
            candidate for candidate in eligible if candidate.agreement >= self._settings.rho
        ]
        best, *others = sort_descriptions(preferred or eligible)
        probability, is_calibrated = estimate_description_confidence(best)
        confidence = self.estimator.adjust_confidence(
            best, "description", candidate_set, logit(probability), is_calibrated=is_calibrated
        )
        # The store uses these if another entity has the same label and description.
        wordings = list_distinct_wordings(best.value, candidate_set.entity, candidate_set.language)
        return RatedTerm("description", best, confidence, (*wordings, *_list_valid_values(others)))

    def _sort_names(
        self, names: list[Candidate], field: Field, confidences: ConfidenceByCandidate
    ) -> list[Candidate]:
        """Sort best first: valid, then trusted, then reaching `rho`, then by `order`."""
        if len(names) < 2:
            return names
        return sorted(
            names,
            key=lambda name: (
                bool(name.violations),
                not self.estimator.is_trusted(name),
                name.agreement < self._settings.rho,
                -name.agreement if self._settings.order == "agreement" else 0,
                -confidences[field, name.key].log_odds,
                name.value,
            ),
        )

    def _select_proposals(self, gaps: Iterable[RatedGap]) -> RankingResult:
        proposals, withheld = [], []
        for candidate_set, terms, name_confidences in gaps:
            language = candidate_set.language
            mul_keys = {
                get_variant_match_key(name, language) for name in candidate_set.entity.names(MUL)
            }
            for term in terms:
                if reason := self._find_withholding_reason(term, candidate_set, mul_keys):
                    withheld.append(WithheldCandidate(language, reason))
                else:
                    proposals.append(_build_addition(term, candidate_set))
            if self._is_audit_enabled:
                proposals += audit_terms(candidate_set, name_confidences, self._settings)
        return RankingResult(tuple(proposals), tuple(withheld))

    def _find_withholding_reason(
        self, term: RatedTerm, candidate_set: CandidateSet, mul_keys: set[str]
    ) -> str | None:
        entity, language, candidate = candidate_set.entity, candidate_set.language, term.candidate
        base_code = get_base_code(language)
        if candidate.violations:
            return candidate.violations[0]
        if candidate.key in mul_keys:
            return "same as mul"
        if language in REGIONAL_VARIANTS and candidate.value in entity.terms(base_code, term.field):
            return f"same as {base_code}"
        if term.field == "label" and candidate.value == entity.descriptions.get(language):
            return "same as description"
        if candidate.agreement < self._settings.rho and not self.estimator.is_trusted(candidate):
            return "below rho"
        if round(term.confidence.probability, 3) < self._settings.min_confidence:
            return "low confidence"
        return None


def _list_valid_values(candidates: Sequence[Candidate]) -> tuple[str, ...]:
    return tuple([candidate.value for candidate in candidates if not candidate.violations])


def _build_addition(term: RatedTerm, candidate_set: CandidateSet) -> Proposal:
    candidate, rule = term.candidate, term.candidate.derivation_rule
    return Proposal(
        entity=candidate_set.entity.id,
        language=candidate_set.language,
        field=term.field,
        action="add",
        value=candidate.value,
        agreement=candidate.agreement,
        confidence=round(term.confidence.probability, 3),
        reasons=(f"the name that the sources gave, {rule}",) if rule else (),
        evidence=candidate.evidence,
        calibrated=term.confidence.is_calibrated,
        alternatives=term.alternatives[:_MAX_ALTERNATIVES],
    )
