"""Wording of facts without a learned template, by patterns that need no grammar."""

from collections.abc import Sequence
from functools import cache
from typing import Literal

import msgspec

from kge.data import load_data
from kge.descriptions.facts import Fact
from kge.descriptions.gender import has_valid_gender
from kge.descriptions.model import Gender
from kge.descriptions.roles import (
    COUNTRY,
    CREATOR_ROLES,
    LOCATION,
    NATIONALITY,
    OCCUPATION,
    OCCUPATION_ROLES,
    ORIGIN,
    PARENT,
    YEAR,
)
from kge.descriptions.shipped import get_value_label
from kge.descriptions.word_forms import (
    get_common_noun,
    get_demonym,
    get_female_form,
    is_untranslated,
)
from kge.descriptions.wording import Wording
from kge.languages.codes import get_base_code
from kge.terms import Entity, Record

# The order of the details in a pattern.
_DETAIL_ROLES = (*CREATOR_ROLES, PARENT, LOCATION, COUNTRY, ORIGIN, YEAR)


class Patterns(Record, frozen=True, forbid_unknown_fields=True):
    """A language's entry in description_patterns.toml, which documents the fields."""

    details: str
    separator: str
    place: str | None = None
    taxon: str | None = None
    demonym: str | None = None
    demonym_form: Literal["any", "lowercase", "adjective"] = "any"
    adjective_ending: str | None = None


@cache
def load_patterns(language: str) -> Patterns:
    table = load_data("description_patterns")
    overrides = table["languages"].get(get_base_code(language), {})
    return msgspec.convert(table["default"] | overrides, Patterns)


class PatternWriter:
    """Words facts about `entity`, whose grammatical gender is `gender` if it is a person."""

    def __init__(self, entity: Entity, language: str, gender: Gender | None) -> None:
        self._entity = entity
        self._language = language
        self._gender = gender
        self._patterns = load_patterns(language)

    def write_head(self, fact: Fact) -> str | None:
        """Return the word for an occupation, class or taxon rank, or None if there is none."""
        entity, language = self._entity, self._language
        label = get_common_noun(entity, fact.value, language)
        if not label or is_untranslated(entity, fact.value, language):
            return None
        if fact.role != OCCUPATION or self._gender == "male":
            return label
        if female_form := get_female_form(entity, fact.value, language):
            return female_form
        woman = Entity(entity.id, classes=entity.classes, gender="female")
        is_epicene = has_valid_gender(label, woman, language, is_source_gender_aware=False)
        return label if is_epicene else None

    def write_facts(self, heads: dict[Fact, str], details: Sequence[Fact]) -> Wording:
        """Return a wording of `heads` and of those `details` that have a label."""
        patterns, head_role = self._patterns, next(iter(heads)).role
        head_slots = OCCUPATION_ROLES if head_role == OCCUPATION else (head_role,)
        texts_by_slot = dict(zip(head_slots, heads.values(), strict=False))
        head_template = self._join_slots(list(texts_by_slot))
        if head_role == OCCUPATION and patterns.demonym and (demonym := self._get_demonym(details)):
            template = patterns.demonym.replace("{occupation}", head_template)
            texts_by_slot[NATIONALITY] = demonym
            return Wording(template, texts_by_slot, (*heads, *details), "forms")

        ordered_details = sorted(details, key=lambda fact: _DETAIL_ROLES.index(fact.role))
        texts_by_fact = {fact: text for fact in ordered_details if (text := self._get_name(fact))}
        roles = [fact.role for fact in texts_by_fact]
        if not roles:
            template = "{head}"
        elif roles == [PARENT] and patterns.taxon:
            template = patterns.taxon
        elif roles in ([COUNTRY], [LOCATION], [ORIGIN]) and patterns.place:
            template = patterns.place.replace("{place}", self._join_slots(roles))
        else:
            template = patterns.details.replace("{details}", self._join_slots(roles))
        texts_by_slot |= {fact.role: text for fact, text in texts_by_fact.items()}
        template = template.replace("{head}", head_template)
        return Wording(template, texts_by_slot, (*heads, *texts_by_fact), "pattern")

    def _join_slots(self, slots: Sequence[str]) -> str:
        return self._patterns.separator.join(f"{{{slot}}}" for slot in slots)

    def _get_demonym(self, details: Sequence[Fact]) -> str | None:
        patterns = self._patterns
        demonym = details and get_demonym(
            self._entity, details[0].value, self._language, self._gender, patterns.adjective_ending
        )
        if not demonym:
            return None
        return demonym.lower() if patterns.demonym_form == "lowercase" else demonym

    def _get_name(self, fact: Fact) -> str | None:
        if fact.role == YEAR:
            return fact.value
        is_name = fact.role == PARENT or fact.role in CREATOR_ROLES
        label = get_value_label(self._entity, fact.value, self._language, is_name=is_name)
        value = self._entity.values_by_id.get(fact.value)
        # A scientific name is valid in every language.
        return label or (value.taxon_name if value and fact.role == PARENT else None)
