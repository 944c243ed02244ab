"""The forms of a value's label that the graph itself states: female forms and demonyms."""

import regex

from kge.data import load_data
from kge.descriptions.gender import is_gendered_language
from kge.descriptions.model import Gender
from kge.descriptions.shipped import get_value_label
from kge.languages.codes import get_base_code
from kge.languages.scripts import is_in_script
from kge.languages.text import normalize_text
from kge.terms import Entity, WordForm

_FEATURES: dict[str, list[str]] = load_data("description_patterns")["features"]
_DEMONYM, _FEMALE_FORM = "P1549", "P2521"


def get_common_noun(entity: Entity, item_id: str, language: str) -> str | None:
    """Return the label of a class or occupation, without a capital that English lacks."""
    label = get_value_label(entity, item_id, language)
    english_label = get_value_label(entity, item_id, "en")
    if not label or not english_label or not (english_label.islower() and label[1:].islower()):
        return label
    capitalizes_nouns = get_base_code(language) in load_data("description_style")["noun_capitals"]
    return label if capitalizes_nouns else label[0].lower() + label[1:]


def is_untranslated(entity: Entity, item_id: str, language: str) -> bool:
    """Return whether a common noun's label is a copy of the English one, not a word like "film"."""
    base_code, english_label = get_base_code(language), get_value_label(entity, item_id, "en")
    if base_code == "en" or get_value_label(entity, item_id, language) != english_label:
        return False
    other_labels = (
        get_value_label(entity, item_id, code)
        for code in load_data("description_style")["reference_languages"]
        if code not in {"en", base_code}
    )
    return not any(label and label.lower() == english_label for label in other_labels)


def get_female_form(entity: Entity, item_id: str, language: str) -> str | None:
    forms = _list_forms(entity, item_id, language, _FEMALE_FORM)
    return normalize_text(forms[0].text) if forms else None


def get_demonym(
    entity: Entity, item_id: str, language: str, gender: Gender | None, ending: str | None = None
) -> str | None:
    """Return the singular demonym for `gender`. With `ending`, only a matching lowercase one."""
    forms = [
        form
        for form in _list_forms(entity, item_id, language, _DEMONYM)
        if not ending or (form.text.islower() and regex.search(f"(?:{ending})$", form.text))
    ]
    gender_ids = _FEATURES[gender] if gender else ()
    matches = [form for form in forms if any(id_ in gender_ids for id_ in form.features)]
    is_invariant = (
        not is_gendered_language(language)
        or get_base_code(language) in (load_data("grammatical_gender")["invariant_demonyms"])
    )
    if not matches and is_invariant:
        matches = [form for form in forms if {*form.features}.isdisjoint(_FEATURES["plural"])]
    return normalize_text(matches[0].text) if matches else None


def _list_forms(entity: Entity, item_id: str, language: str, property_id: str) -> list[WordForm]:
    value = entity.values_by_id.get(item_id)
    return [
        form
        for form in (value.word_forms if value else ())
        if form.property == property_id
        and form.language in {language, get_base_code(language)}
        and is_in_script(form.text, language)
        and form.text.strip()
    ]
