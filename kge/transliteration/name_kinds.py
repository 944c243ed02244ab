"""What kind of name an entity has, and which language it comes from."""

from collections.abc import Mapping
from itertools import islice

import regex

from kge.data import load_data
from kge.languages.codes import MUL, get_base_code
from kge.languages.phonetics import get_phonetic_similarity
from kge.terms import Entity

_CREATIVE_WORKS = load_data("transliteration")["creative_works"]
_GERMANIC_LANGUAGES = frozenset(load_data("transliteration")["germanic_languages"])
_MIN_LOANWORD_SIMILARITY = 0.8
_MAX_COMPARED_LABELS = 10
_LANGUAGE_BY_COUNTRY = {
    country_id: language
    for language, country_ids in load_data("name_origins").items()
    for country_id in country_ids
}
_REGNAL_NUMBER = regex.compile(r"\p{Ll} [IVX]+(?:$|,| \p{Ll})")


def get_native_language(entity: Entity) -> str:
    """Return the language of the entity's native name, else that of its country, else ""."""
    languages = [get_base_code(name.language) for name in entity.native_names]
    languages += [_LANGUAGE_BY_COUNTRY.get(country_id, "") for country_id in entity.countries]
    return next((language for language in languages if language not in {"", MUL}), "")


def is_common_noun(entity: Entity) -> bool:
    """Return whether `entity` is not a person and its English label starts in lowercase."""
    return not entity.is_human and entity.labels.get("en", "").partition(" ")[0].islower()


def is_international(labels: Mapping[str, str]) -> bool:
    """Return whether a language unrelated to English has a label like the English one."""
    return "en" in labels and any(
        get_phonetic_similarity(label, labels["en"]) >= _MIN_LOANWORD_SIMILARITY
        for code, label in islice(labels.items(), _MAX_COMPARED_LABELS)
        if get_base_code(code) not in _GERMANIC_LANGUAGES
    )


def has_regnal_number(entity: Entity) -> bool:
    """Return True for Charles III, but not for the abbey Cluny III."""
    may_be_human = entity.is_human or not entity.classes
    return may_be_human and bool(_REGNAL_NUMBER.search(entity.english_label))


def is_creative_work(entity: Entity) -> bool:
    return not entity.is_human and (
        bool(entity.published)
        or any(name.property == _CREATIVE_WORKS["title_property"] for name in entity.native_names)
        or any(class_id in _CREATIVE_WORKS["classes"] for class_id in entity.classes)
    )
