"""Wording of facts with the templates and forms of a `DescriptionModel`."""

from collections.abc import Sequence

from kge.descriptions.facts import Fact
from kge.descriptions.gender import is_gendered_language
from kge.descriptions.inflection import get_label_shape, inflect_text
from kge.descriptions.model import (
    ANY_HEAD,
    GENDERS,
    PERSON_HEAD,
    UNINFLECTED_HEAD,
    DescriptionModel,
    Gender,
    Paradigm,
    get_agreement_key,
    get_paradigm_key,
)
from kge.descriptions.roles import (
    CLASS,
    COUNTRY,
    CREATOR_ROLES,
    NATIONALITY,
    OCCUPATION,
    OCCUPATION_ROLES,
    ORIGIN,
    YEAR,
    get_roles_key,
)
from kge.descriptions.shipped import get_value_label
from kge.descriptions.tokens import unify_script
from kge.descriptions.word_forms import get_common_noun, get_female_form
from kge.descriptions.wording import Wording, apply_euphony, iter_slot_contexts
from kge.terms import Entity

_EMPTY_PARADIGM = Paradigm()


class LearnedWriter:
    """Words facts about `entity`, whose grammatical gender is `gender` if it is a person."""

    def __init__(
        self, model: DescriptionModel, entity: Entity, language: str, gender: Gender | None
    ) -> None:
        self._model = model
        self._entity = entity
        self._language = language
        self._gender = gender

    def write_head(self, fact: Fact) -> str | None:
        """Return the word for an occupation, class or taxon rank, or None if there is none."""
        label = get_common_noun(self._entity, fact.value, self._language)
        label = label and unify_script(label, self._language)
        if fact.role != OCCUPATION:
            head = self._model.heads_by_class_id.get(fact.value) if fact.role == CLASS else None
            return head.text if head and (head.is_in_label or fact.mention_rate) else label
        if not label and fact.value in self._entity.values_by_id:
            return None
        male_form = self._get_paradigm(OCCUPATION, "male").forms_by_id.get(fact.value, label)
        if self._gender == "male":
            return male_form
        paradigm = self._get_paradigm(OCCUPATION, "female")
        return (
            paradigm.forms_by_id.get(fact.value)
            or get_female_form(self._entity, fact.value, self._language)
            or (male_form and inflect_text(male_form, paradigm.rules))
            or (None if is_gendered_language(self._language) else male_form)
        )

    def write_facts(self, heads: dict[Fact, str], details: Sequence[Fact]) -> Wording | None:
        """Return the most frequent template for exactly these facts that they can fill."""
        head_slots = OCCUPATION_ROLES if self._entity.is_human else (next(iter(heads)).role,)
        head_texts_by_slot = dict(zip(head_slots, heads.values(), strict=False))
        roles_key = get_roles_key([*head_texts_by_slot, *(fact.role for fact in details)])
        head = next(iter(heads.items()))
        for head_key in (PERSON_HEAD,) if self._entity.is_human else (head[1], ANY_HEAD):
            for template in self._model.templates.get(head_key, {}).get(roles_key, ()):
                if (texts_by_slot := self._fill_details(template, head, details)) is not None:
                    texts_by_slot = head_texts_by_slot | texts_by_slot
                    adapted = apply_euphony(template, texts_by_slot, self._language)
                    return Wording(adapted, texts_by_slot, (*heads, *details), "learned")
        return None

    def _fill_details(
        self, template: str, head: tuple[Fact, str], details: Sequence[Fact]
    ) -> dict[str, str] | None:
        facts_by_slot = {COUNTRY if fact.role == ORIGIN else fact.role: fact for fact in details}
        texts_by_slot = {}
        for slot, context in iter_slot_contexts(template, self._model.function_words):
            if slot == NATIONALITY:
                text = self._write_nationality(facts_by_slot[COUNTRY].value, *head)
            elif slot == YEAR:
                text = facts_by_slot[slot].value
            elif slot in facts_by_slot:
                text = self._write_name(facts_by_slot[slot].value, slot, context)
            else:
                continue
            if not text:
                return None
            texts_by_slot[slot] = text
        return texts_by_slot

    def _write_nationality(self, country_id: str, head: Fact, head_text: str) -> str | None:
        male_form, female_form = (
            self._get_paradigm(NATIONALITY, gender).forms_by_id.get(country_id)
            for gender in GENDERS
        )
        if not is_gendered_language(self._language):
            return male_form or female_form
        if male_form and not female_form:
            female_form = inflect_text(male_form, self._get_paradigm(NATIONALITY, "female").rules)
        if male_form == female_form:
            return male_form
        keys = [get_agreement_key(head_text, self._gender)]
        if head_text == get_common_noun(self._entity, head.value, self._language):
            keys.append(get_agreement_key(UNINFLECTED_HEAD, self._gender))
        agreement = self._model.agreement
        gender = next((agreement[key] for key in keys if key in agreement), self._gender)
        return gender and (male_form if gender == "male" else female_form)

    def _write_name(self, item_id: str, slot: str, context: str) -> str | None:
        paradigm = self._get_paradigm(slot, context)
        if form := paradigm.forms_by_id.get(item_id):
            return form
        is_creator = slot in CREATOR_ROLES
        label = get_value_label(self._entity, item_id, self._language, is_name=is_creator)
        if not label or "," in label or item_id in paradigm.excluded_ids:
            return None
        shapes = paradigm.label_shapes
        if shapes is not None and not shapes.get(get_label_shape(label, shapes)):
            return None
        return inflect_text(unify_script(label, self._language), paradigm.rules)

    def _get_paradigm(self, slot: str, context: str) -> Paradigm:
        return self._model.paradigms.get(get_paradigm_key(slot, context), _EMPTY_PARADIGM)
