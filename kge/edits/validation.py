"""Checks an acceptance with the rules of ranking and export, and explains each refusal."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import astuple

from kge.data import load_data
from kge.edits.changes import apply_change, apply_changes, find_conflict
from kge.errors import DecisionError
from kge.graph.masking import mask_terms
from kge.languages.characters import find_text_violation
from kge.languages.codes import LANGUAGES
from kge.languages.violations import Violation
from kge.ranking.descriptions import build_description_candidates, normalize_description
from kge.ranking.name_rules import check_name
from kge.storage.records import Change, Choice
from kge.storage.review_state import EntityReviewState
from kge.terms import MAX_TERM_LENGTH, Entity, Field, Proposal, SourceResult, Vote

_MAX_QUOTED_LENGTH = 80


class StyleError(DecisionError):
    """A term fails only checks that `Choice.overrule` overrides."""


def check_acceptance(choice: Choice, state: EntityReviewState, *, overrule: bool) -> Entity:
    """Return the entity with `choice` and the other accepted changes in its language applied.

    Raises:
        DecisionError: If an export would drop `choice`, or another accepted change because of it.
        StyleError: If a typed term fails a style check, and `overrule` is False.
    """
    key, result = choice.key, choice.result
    violations: list[Violation] = []
    if result is None:
        proposal = state.get_proposal(key)
        if proposal and (replacement := get_suggested_value(proposal, state.entity)):
            raise create_refusal(choice, "not a removal", value=replacement)
    elif not _is_proposed_value(choice, state):
        violations = list(_find_violations(result, key.field, state.entity, key.language))
    if errors := [violation for violation in violations if not violation.is_overridable]:
        raise DecisionError(_format_refusal(choice, errors[0].message))
    entity = _apply_acceptance(choice, state)
    if violations and not overrule:
        messages = dict.fromkeys(violation.message for violation in violations)
        raise StyleError(_format_refusal(choice, " ".join(messages)))
    return entity


def apply_accepted_changes(
    entity: Entity, choices: Iterable[Choice], language: str
) -> tuple[Entity, Counter[str]]:
    """Apply the accepted `choices` as an export does, and count the dropped ones by reason."""
    dropped_counts: Counter[str] = Counter()
    changes = [
        Change.from_decision(choice.key, choice.result)
        for choice in sorted(choices, key=lambda choice: astuple(choice.key))
        if choice.status == "accepted" and choice.key.language == language
    ]
    return apply_changes(changes, entity, dropped_counts).entity, dropped_counts


def get_suggested_value(proposal: Proposal, entity: Entity) -> str | None:
    """Return the term that accepting `proposal` writes, or None if it removes the flagged term."""
    if proposal.action == "add":
        return proposal.value
    is_duplicate = proposal.field == "alias" and proposal.better in entity.names(proposal.language)
    return None if is_duplicate else proposal.better


def create_refusal(choice: Choice, reason: str, **values: object) -> DecisionError:
    """Return the error for `reason`, a key of `refusals.toml`."""
    key = choice.key
    return DecisionError(
        _format_refusal(choice, _explain(reason, key.field, key.language, **values))
    )


def _apply_acceptance(choice: Choice, state: EntityReviewState) -> Entity:
    key, entity = choice.key, state.entity
    others = [
        other
        for other_key, other in state.decisions_by_key.items()
        if other.status == "accepted" and other_key.language == key.language and other_key != key
    ]
    if not others:  # The common case, in a fraction of the time.
        change = Change.from_decision(key, choice.result)
        if reason := find_conflict(change, entity):
            raise create_refusal(choice, reason)
        return apply_change(change, entity)
    for other in others:
        if other.key.field == key.field != "alias" and other.result:
            raise create_refusal(choice, "already accepted", value=other.result)
    _, dropped_before = apply_accepted_changes(entity, others, key.language)
    updated_entity, dropped_after = apply_accepted_changes(entity, [*others, choice], key.language)
    if reason := next(iter(dropped_after - dropped_before), None):
        raise create_refusal(choice, reason)
    return updated_entity


def _is_proposed_value(choice: Choice, state: EntityReviewState) -> bool:
    """Return whether ranking has validated `choice.result`, with the evidence of its sources."""
    key = choice.key
    proposal = state.get_proposal(key)
    if proposal is None:
        return False
    best_value = proposal.value if key.action == "add" else proposal.better
    return choice.result in (best_value, *proposal.alternatives)


def _find_violations(text: str, field: Field, entity: Entity, language: str) -> Iterator[Violation]:
    def create_violation(code: str, *, is_overridable: bool, **values: object) -> Violation:
        return Violation(code, _explain(code, field, language, **values), is_overridable, None)

    masked_entity = mask_terms(entity, [language])
    if not 0 < len(text) <= MAX_TERM_LENGTH:
        yield create_violation("length", is_overridable=False, value=MAX_TERM_LENGTH)
    elif field != "description":
        yield from check_name(text, field, masked_entity, language)
    elif violation := find_text_violation(text):
        yield violation
    else:
        # Case is ignored, because the reviewer knows whether the first word is a proper noun.
        normalized = normalize_description(text, masked_entity, language)
        if normalized.lower() != text.lower():
            yield create_violation("description style", is_overridable=True, value=normalized)
        result = SourceResult("reviewer", "graph", language, (Vote(language, field, text),))
        for candidate in build_description_candidates([result], masked_entity, language):
            for code in candidate.violations:
                yield create_violation(code, is_overridable=True)


def _explain(reason: str, field: Field, language: str, **values: object) -> str:
    sentences_by_reason: dict[str, str] = load_data("refusals")
    sentence = sentences_by_reason.get(reason, sentences_by_reason["other"])
    return sentence.format(reason=reason, field=field, language=LANGUAGES[language].name, **values)


def _format_refusal(choice: Choice, sentence: str) -> str:
    key = choice.key
    value = key.value if choice.result is None else choice.result
    return f"{key.entity}, {key.field} “{value[:_MAX_QUOTED_LENGTH]}”: {sentence}"
