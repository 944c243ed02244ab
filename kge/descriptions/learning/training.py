"""Sampling of described entities, and training of a model on them."""

from collections.abc import Sequence
from itertools import chain

import regex

from kge.descriptions.gender import get_gender
from kge.descriptions.learning import vocabulary
from kge.descriptions.learning.agreement import learn_agreement
from kge.descriptions.learning.alignment import align_descriptions
from kge.descriptions.learning.paradigms import learn_paradigms
from kge.descriptions.learning.slots import create_slots
from kge.descriptions.learning.templates import learn_templates
from kge.descriptions.model import DescriptionModel, create_model
from kge.descriptions.roles import CREATOR_ROLES, get_values_by_role
from kge.descriptions.tokens import unify_script
from kge.descriptions.word_forms import get_common_noun
from kge.descriptions.wording import iter_slot_contexts
from kge.languages.scripts import is_in_script
from kge.languages.text import normalize_text
from kge.terms import MAX_TERM_LENGTH, Entity

_YEAR = regex.compile(r"(?<![0-9])(?:1[5-9]|20)[0-9]{2}(?![0-9])")


def create_example(entity: Entity, language: str) -> Entity | None:
    """Return the data of `entity` that teaches `language`, or None if there is none."""
    description = entity.descriptions.get(language)
    if not description or len(description) > MAX_TERM_LENGTH or not entity.classes:
        return None
    if not is_in_script(description, language):
        return None
    return Entity(
        entity.id,
        descriptions={language: normalize_text(description)},
        classes=entity.classes,
        gender=get_gender(entity),
        published=entity.published or _infer_publication_year(entity, description),
        statements=entity.statements,
        secondary_statements=entity.secondary_statements,
    )


def train_model(entities: Sequence[Entity], language: str) -> DescriptionModel:
    """Train on `entities` from `create_example`, with their `values_by_id` attached."""
    alignment = align_descriptions(entities, language)
    examples = create_slots(alignment)
    labels_by_id = _collect_labels(entities, language)
    templates = learn_templates(examples, alignment.function_words)
    slot_contexts = {
        slot_context
        for templates_by_roles in templates.values()
        for template in chain.from_iterable(templates_by_roles.values())
        for slot_context in iter_slot_contexts(template, alignment.function_words)
    }
    paradigms = learn_paradigms(examples, labels_by_id, slot_contexts)
    mentions_by_id, ambiguous_labels = vocabulary.learn_mentions(alignment, labels_by_id, language)
    return create_model(
        language,
        templates=templates,
        paradigms=paradigms,
        heads_by_class_id=vocabulary.learn_class_heads(alignment.examples, labels_by_id),
        agreement=learn_agreement(examples, paradigms, labels_by_id),
        function_words=tuple(sorted(alignment.function_words)),
        mentions_by_id=mentions_by_id,
        ambiguous_labels=ambiguous_labels,
        related_country_ids=vocabulary.learn_related_countries(alignment),
        salience_by_id=vocabulary.learn_salience(alignment.examples, mentions_by_id),
        training_entity_ids=tuple(sorted(entity.id for entity in entities)),
    )


def _collect_labels(entities: Sequence[Entity], language: str) -> dict[str, str]:
    entities_by_value_id = {item_id: entity for entity in entities for item_id in entity.value_ids}
    return {
        item_id: unify_script(label, language)
        for item_id, entity in entities_by_value_id.items()
        if (label := get_common_noun(entity, item_id, language))
    }


def _infer_publication_year(entity: Entity, description: str) -> tuple[int, ...]:
    """Return the only year in the description of a work that has no publication date."""
    is_work = not get_values_by_role(entity).keys().isdisjoint(CREATOR_ROLES)
    years = _YEAR.findall(description) if is_work else []
    return (int(years[0]),) if len(years) == 1 else ()
