"""The grammatical gender of a person's description.

Machine translation renders "mathematician" in the masculine. The rules match word endings in the
head of the phrase. They are approximate, so they reject a description when in doubt.
"""

from functools import lru_cache
from typing import Literal

import regex

from kge.data import load_data
from kge.descriptions.model import Gender
from kge.languages.codes import get_base_code
from kge.terms import Entity

_GENDER = load_data("grammatical_gender")
_RULE_BY_LANGUAGE = {code: rule for rule in _GENDER["rules"] for code in rule["languages"]}
_PERSON_DESCRIPTION = regex.compile(
    rf"\(born|\b(?:{'|'.join(_GENDER['english_occupations'])})(?=$|,| and | \(| from )"
)


def get_gender(entity: Entity) -> Gender | Literal["other"] | None:
    """Return the stated gender, or else the one that the person's descriptions agree on."""
    if entity.gender or not is_person(entity):
        return entity.gender
    has_feminine_word = is_female = is_male = False
    for language, description in entity.descriptions.items():
        base_code = get_base_code(language)
        is_feminine, is_masculine = _find_gender_markers(description, base_code)
        has_feminine_word |= is_feminine
        is_female |= is_feminine and not is_masculine
        is_male |= (
            is_masculine and not is_feminine and base_code not in _GENDER["generic_masculine"]
        )
    if is_male:
        return None if has_feminine_word else "male"
    return "female" if is_female else None


def is_gendered_language(language: str) -> bool:
    base_code = get_base_code(language)
    return base_code in _RULE_BY_LANGUAGE or base_code in _GENDER["languages_without_rules"]


def has_valid_gender(
    description: str, entity: Entity, language: str, *, is_source_gender_aware: bool
) -> bool:
    """Return whether `description` agrees with the gender of `entity`, or does not need to.

    For a gendered language without a rule, return `is_source_gender_aware`: whether the source of
    the description was given the person's gender.
    """
    if not is_gendered_language(language) or not is_person(entity):
        return True
    base_code = get_base_code(language)
    if not (rule := _RULE_BY_LANGUAGE.get(base_code)):
        return is_source_gender_aware
    is_feminine, is_masculine = _find_gender_markers(description, base_code)
    gender = get_gender(entity)
    if gender == "male":
        return not is_feminine
    if gender == "female":
        return not is_masculine and (is_feminine or rule["has_epicene_forms"])
    return not (is_feminine or is_masculine) and rule["has_epicene_forms"]


def is_person(entity: Entity) -> bool:
    """Decide by class, or for a graph without classes, by gender or the English description."""
    if entity.classes:
        return entity.is_human
    return bool(entity.gender or _PERSON_DESCRIPTION.search(entity.descriptions.get("en", "")))


def get_head_phrase(description: str, language: str) -> str:
    """Return the start of a person's `description`, which is about them rather than others."""
    rule = _RULE_BY_LANGUAGE.get(get_base_code(language), {"stop_words": ()})
    head_end = "|".join([r"[(\d]", *(rf"\b{word}\b" for word in rule["stop_words"])])
    return regex.split(head_end, description, maxsplit=1)[0]


@lru_cache(20_000)
def _find_gender_markers(description: str, base_code: str) -> tuple[bool, bool]:
    """Return whether the head of `description` has a feminine word, and a masculine word."""
    if not (rule := _RULE_BY_LANGUAGE.get(base_code)):
        return False, False
    head = get_head_phrase(description, base_code)
    is_feminine, is_masculine = (
        bool(regex.search(rf"(?<!\w)(?:{rule[gender]})(?![\w-])", head))
        for gender in ("feminine", "masculine")
    )
    return is_feminine, is_masculine
