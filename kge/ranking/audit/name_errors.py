"""Findings for existing labels and aliases that violate the rules for names."""

from collections.abc import Iterator

from kge.graph.masking import mask_terms
from kge.languages.casing import convert_to_lowercase
from kge.languages.naming import get_non_latin_labels, has_administrative_location, is_kept_in_latin
from kge.languages.orthography import get_orthography
from kge.languages.scripts import find_foreign_letters, has_mixed_scripts, is_in_script
from kge.languages.titles import get_article_name
from kge.languages.violations import Violation
from kge.ranking.audit.findings import Finding
from kge.ranking.name_rules import NameContext, find_violations
from kge.terms import Entity, Field

# Measured separately for each kind of evidence, which follows this prefix.
LATIN_NAME_RULE = "Latin name"
# People search by foreign, qualified and variant spellings, so an alias breaks only these rules.
_ALIAS_RULES = {"broken encoding", "markup", "mixed scripts", "unknown character", "wrong variant"}
# The number of other labels that show that a suffix is unnecessary, unless one is the bare name.
_MIN_UNQUALIFIED_LABELS = 2
_MIN_RESPELLED_LABELS = 3


def find_name_errors(name: str, field: Field, entity: Entity, language: str) -> Iterator[Finding]:
    """Yield a finding for each rule that `name`, a term of the unmasked `entity`, violates."""
    masked_entity, article_name = mask_terms(entity, [language]), get_article_name(entity, language)
    native_texts = (native.text for native in entity.native_names if native.language == language)
    is_attested = (article_name or "").lower() == name.lower() or name in native_texts
    context = NameContext(masked_entity, language, field, is_attested)
    for violation in find_violations(name, context):
        rule = _classify_violation(violation, name, context, article_name)
        if rule and (field == "label" or rule in _ALIAS_RULES):
            yield Finding(rule, f"{violation.code}: {violation.message}", violation.replacement)
    label = entity.labels.get(language, "")
    if field == "alias" and (
        name.lower() == label.lower()
        or convert_to_lowercase(name, language) == convert_to_lowercase(label, language)
    ):
        yield Finding("repeats the label", "repeats the label")


def _classify_violation(
    violation: Violation, name: str, context: NameContext, article_name: str | None
) -> str | None:
    """Return the rule under which `violation` is measured, or None if it is tolerated."""
    entity, language = context.entity, context.language
    match violation.code:
        case "wrong script" if has_mixed_scripts(name, language):
            return "mixed scripts"
        case "wrong script" if not find_foreign_letters(name, language):
            evidence = _find_respelling_evidence(name, entity, language, article_name)
            return evidence and f"{LATIN_NAME_RULE}, {evidence}"
        case "inverted name" if get_orthography(language).inverts_titles:
            return None
        case "namespace" if not violation.replacement:
            return None  # The entity may be a project page whose other labels lack the namespace.
        case "disambiguator":
            labels = entity.labels.values()
            is_unnecessary = (
                entity.is_human
                or violation.replacement in labels
                or len(labels) >= _MIN_UNQUALIFIED_LABELS
            )
            # The label of a property must be unique, so it may need a disambiguator. Accepting a
            # flag without a replacement would remove the label.
            if entity.is_property or not (is_unnecessary and violation.replacement):
                return None
    return violation.code


def _find_respelling_evidence(
    name: str, entity: Entity, language: str, article_name: str | None
) -> str | None:
    """Return the strongest reason why `language` would not keep the Latin `name`, if any.

    Bands, companies and products often keep a Latin name.
    """
    if article_name and is_in_script(article_name, language):
        return "article title"
    if entity.is_human:
        return "person"
    if is_kept_in_latin(name, entity, language):
        return None
    if name.islower():
        return "common noun"
    if has_administrative_location(entity):
        return "place"
    labels = get_non_latin_labels(entity)
    respelled_labels = [label for label in labels if not is_in_script(label, "en")]
    if any(is_in_script(label, language) for label in respelled_labels):
        return "respelled in the same script"
    if len(respelled_labels) == len(labels) >= _MIN_RESPELLED_LABELS:
        return "always respelled"
    return "respelled in other scripts" if respelled_labels else "no evidence"
