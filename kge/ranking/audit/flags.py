"""Conversion of findings about existing terms into flag proposals."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kge.languages.variants import get_variant_match_key
from kge.ranking.audit.description_errors import find_description_errors
from kge.ranking.audit.findings import Finding
from kge.ranking.audit.model import load_audit_model
from kge.ranking.audit.name_errors import LATIN_NAME_RULE, find_name_errors
from kge.ranking.audit.spelling_model import load_spelling_model
from kge.ranking.audit.typos import find_corrections
from kge.ranking.audit.vote_index import VoteIndex
from kge.ranking.candidate_set import CandidateSet
from kge.ranking.candidates import Candidate
from kge.ranking.confidence.estimator import ConfidenceByCandidate
from kge.ranking.descriptions import sort_by_informativeness
from kge.ranking.provenance import is_generated
from kge.ranking.settings import RankingSettings
from kge.terms import Field, Proposal

# The probability from which a typing error is reported. About 1 in 200 correct labels reaches it.
_MIN_TYPO_PROBABILITY = 0.15
# The same for a Latin name in another script's language. All other rules always report.
_MIN_LATIN_NAME_PROBABILITY = 0.5
# Thresholds on the error probability from the confidence model.
_LOW_ERROR_PROBABILITY, _HIGH_ERROR_PROBABILITY = 0.25, 0.5
_MAX_LISTED_VOTERS = 6


class _RatedFinding(NamedTuple):
    probability: float  # The probability that the term is wrong.
    reason: str
    replacement: str | None


def audit_terms(
    candidate_set: CandidateSet, confidences: ConfidenceByCandidate, settings: RankingSettings
) -> Iterator[Proposal]:
    """Yield a flag for each existing term in the set's language that is probably wrong."""
    entity, language = candidate_set.entity, candidate_set.language
    votes = VoteIndex(candidate_set)
    for field in ("label", "alias"):
        for name in dict.fromkeys(entity.terms(language, field)):
            key = get_variant_match_key(name, language)
            findings = list(_check_name(name, field, votes)) if settings.audit_rules else []
            error_probability = 1 - confidences["alias", key].probability
            findings += _check_votes(key, field, votes, settings, error_probability)
            if findings:
                yield _build_flag(field, name, findings, candidate_set, votes.name_by_key)
    if settings.audit_rules and (description := entity.descriptions.get(language)):
        candidates = sort_by_informativeness(candidate_set.description_candidates)
        replacements = [candidate.value for candidate in candidates if not candidate.violations]
        errors = find_description_errors(
            description, candidate_set.masked_entity, language, replacements
        )
        if findings := list(_rate_findings(errors, language)):
            candidate_by_key = {candidate.key: candidate for candidate in candidates}
            yield _build_flag("description", description, findings, candidate_set, candidate_by_key)


def _rate_findings(findings: Iterable[Finding], language: str) -> Iterator[_RatedFinding]:
    for rule, reason, replacement in findings:
        probability = load_audit_model().get_rule_probability(rule, language)
        if probability >= _MIN_LATIN_NAME_PROBABILITY or not rule.startswith(LATIN_NAME_RULE):
            yield _RatedFinding(probability, reason, replacement)


def _check_name(name: str, field: Field, votes: VoteIndex) -> Iterator[_RatedFinding]:
    """Yield the findings of the rules or, for a label that has none, a probable typing error."""
    candidate_set = votes.candidate_set
    entity, language = candidate_set.entity, candidate_set.language
    findings = list(find_name_errors(name, field, entity, language))
    for finding in _rate_findings(findings, language):
        if finding.replacement or field == "alias":
            yield finding
        else:
            key = get_variant_match_key(name, language)
            yield finding._replace(replacement=votes.select_replacement(key))
    # Alternative spellings are valid aliases.
    if field == "alias" or findings:
        return
    suggested_names = [
        (f"{result.source} from {vote.origin}" if vote.origin else result.source, vote.value)
        for result in filter(is_generated, candidate_set.results)
        for vote in result.votes
        if vote.field != "description"
    ]
    corrections = find_corrections(
        name, candidate_set.masked_entity, language, load_spelling_model(language), suggested_names
    )
    if corrections:
        correction, probability = load_audit_model().rate_corrections(corrections, entity.id)
        if probability >= _MIN_TYPO_PROBABILITY:
            voters = ", ".join(correction.voters[:_MAX_LISTED_VOTERS])
            evidence = f"as in {voters}" if voters else "which is a more usual spelling"
            reason = f"near miss of “{correction.label}”, {evidence}"
            yield _RatedFinding(probability, reason, correction.label)


def _check_votes(
    key: str,
    field: Field,
    votes: VoteIndex,
    settings: RankingSettings,
    error_probability: float,
) -> Iterator[_RatedFinding]:
    """Yield a finding if enough sources answered and too few of them gave the name with `key`."""
    voter_count = votes.generative_voter_count
    # A source that failed might have voted for the name.
    if voter_count < settings.min_voters or votes.has_failure:
        return
    # The votes of a derived alias are for another name.
    name = votes.name_by_key[key]
    vote_count = 0 if name.derived_from else name.agreement
    replacement = votes.select_replacement(key) if field == "label" else None
    is_plausible_alias = field == "alias" and error_probability < _LOW_ERROR_PROBABILITY
    if vote_count < settings.flag_below and not (settings.audit_rules and is_plausible_alias):
        reason = f"unsupported: given by {vote_count} of {voter_count} voters"
        yield _RatedFinding(error_probability, reason, replacement)
    elif settings.audit_rules and error_probability >= _HIGH_ERROR_PROBABILITY:
        reason = f"weakly supported: {vote_count} answers"
        if competitor := next(votes.iter_competitors(key), None):
            reason += f", against {competitor.agreement} for “{competitor.value}”"
        yield _RatedFinding(error_probability, reason, replacement)


def _build_flag(
    field: Field,
    value: str,
    findings: list[_RatedFinding],
    candidate_set: CandidateSet,
    candidate_by_key: dict[str, Candidate],
) -> Proposal:
    """Merge `findings` into a flag. Its evidence is the replacement's, if that is a candidate."""
    language = candidate_set.language
    replacement = next((finding.replacement for finding in findings if finding.replacement), None)
    flagged = candidate_by_key.get(get_variant_match_key(value, language))
    evidence_candidate = candidate_by_key.get(
        get_variant_match_key(replacement or "", language), flagged
    )
    return Proposal(
        entity=candidate_set.entity.id,
        language=language,
        field=field,
        action="flag",
        value=value,
        agreement=flagged.agreement if flagged else 0,
        confidence=round(max(finding.probability for finding in findings), 3),
        reasons=tuple(finding.reason for finding in findings),
        evidence=evidence_candidate.evidence if evidence_candidate else (),
        better=replacement,
    )
