"""Masking of entities. This module alone decides which of an entity's data a source receives."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from kge.languages.codes import LANGUAGES, LEGACY_CODES, MUL, get_base_code
from kge.terms import Entity, Gap, Request


def mask_terms(entity: Entity, languages: Collection[str]) -> Entity:
    """Return `entity` without its labels, descriptions and aliases in `languages`."""
    return replace(
        entity,
        labels=_omit_languages(entity.labels, languages),
        descriptions=_omit_languages(entity.descriptions, languages),
        aliases=_omit_languages(entity.aliases, languages),
    )


def mask_statements(entity: Entity) -> Entity:
    """Return `entity` without the statements that only some sources read.

    A request may be a cache key, which must not depend on data that its source ignores.
    """
    return replace(
        entity,
        taxon_name=None,
        statements={},
        secondary_statements={},
        word_forms=(),
        values_by_id={},
    )


def mask_for_evaluation(entity: Entity, languages: Collection[str]) -> Entity:
    """Return `entity` without terms, sitelinks or name statements in `languages`.

    The variants of `languages` are masked too, and so is `mul`.
    """
    base_codes = {get_base_code(code) for code in languages} | {MUL}
    term_codes = {*entity.labels, *entity.descriptions, *entity.aliases}
    site_codes = (*LANGUAGES, *LEGACY_CODES) if entity.sitelinks else ()
    # The prefix "dewik" matches "dewiki", "dewikiquote" and "dewiktionary".
    site_prefixes = tuple(
        code.replace("-", "_") + "wik" for code in site_codes if get_base_code(code) in base_codes
    )
    return replace(
        mask_terms(entity, {code for code in term_codes if get_base_code(code) in base_codes}),
        sitelinks={
            site: title
            for site, title in entity.sitelinks.items()
            if not site.startswith(site_prefixes)
        },
        native_names=tuple(
            name for name in entity.native_names if get_base_code(name.language) not in base_codes
        ),
    )


def build_request(
    entity: Entity, gaps: tuple[Gap, ...], classes_by_id: Mapping[str, Entity]
) -> Request:
    """Return a request for `gaps` in which the entity and its classes lack the gaps' languages."""
    languages = [gap.language for gap in gaps]
    masked_classes = tuple(
        mask_terms(classes_by_id[class_id], languages)
        for class_id in entity.classes
        if class_id in classes_by_id
    )
    # A variant that repeats an audited label would reveal that label to the source.
    audited_labels = {
        (get_base_code(code), entity.labels[code]) for code in languages if code in entity.labels
    }
    if audited_labels:
        languages += [
            code
            for code, label in entity.labels.items()
            if (get_base_code(code), label) in audited_labels
        ]
    return Request(mask_terms(entity, languages), gaps, masked_classes)


def build_multilingual_requests(
    entity: Entity, gaps: tuple[Gap, ...], classes_by_id: Mapping[str, Entity]
) -> list[Request]:
    """Return one request for all `gaps`, or several if masking them all leaves no source term."""
    request = build_request(entity, gaps, classes_by_id)
    needs_description = any("description" in gap.fields for gap in gaps)
    is_overmasked = (entity.labels and not request.entity.labels) or (
        needs_description and entity.descriptions and not request.entity.descriptions
    )
    if len(gaps) == 1 or not is_overmasked:
        return [request]
    middle = len(gaps) // 2
    return [
        *build_multilingual_requests(entity, gaps[:middle], classes_by_id),
        *build_multilingual_requests(entity, gaps[middle:], classes_by_id),
    ]


def _omit_languages[T](terms: dict[str, T], languages: Collection[str]) -> dict[str, T]:
    if terms.keys().isdisjoint(languages):
        return terms
    remaining_terms = terms.copy()  # Much faster than filtering: a class has hundreds of labels.
    for code in languages:
        remaining_terms.pop(code, None)
    return remaining_terms
