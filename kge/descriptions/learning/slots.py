"""Conversion of aligned spans to the slots of a template."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from kge.descriptions.learning.alignment import COUNTRY_ROLES, Alignment, Example, Span
from kge.descriptions.roles import COUNTRY, LOCATION, NATIONALITY, OCCUPATION, OCCUPATION_ROLES
from kge.descriptions.wording import START_CONTEXT, get_slot_context


class Slot(NamedTuple):
    name: str
    role: str
    literal: str  # The text between the previous slot and this one.
    context: str
    text: str
    span: Span
    is_modifier: bool  # Whether it modifies the next word, as in "in the German state".


class SlottedExample(NamedTuple):
    example: Example
    slots: list[Slot]
    final_literal: str


def create_slots(alignment: Alignment) -> list[SlottedExample]:
    """Return the slots of each example. A country's slot is `NATIONALITY` for an adjective."""
    slotted_examples = [
        _create_example_slots(example, alignment.function_words) for example in alignment.examples
    ]
    # In descriptions of people, the adjective's position is the usual one without a preposition.
    person_slots = [
        slot
        for slotted in slotted_examples
        for slot in slotted.slots
        if slotted.example.entity.is_human
        and slot.name == COUNTRY
        and slot.context in {START_CONTEXT, ""}
    ]
    context_counts = Counter(slot.context for slot in person_slots)
    adjective_context = max(context_counts, key=lambda key: context_counts[key], default=None)
    adjectives = {
        (slot.span.value, slot.text.lower())
        for slot in person_slots
        if slot.context == adjective_context
    }
    for slotted in slotted_examples:
        for index, slot in enumerate(slotted.slots):
            is_adjective = (slot.span.value, slot.text.lower()) in adjectives
            if slot.name == COUNTRY and slot.context == adjective_context and is_adjective:
                slotted.slots[index] = slot._replace(name=NATIONALITY)
    return slotted_examples


def _create_example_slots(example: Example, function_words: frozenset[str]) -> SlottedExample:
    slots, offset = [], 0
    occupation_roles: Iterator[str] = iter(OCCUPATION_ROLES)
    for span in example.spans:
        role = next(occupation_roles, OCCUPATION) if span.role == OCCUPATION else span.role
        literal = example.text[offset : example.tokens[span.start].start]
        context = get_slot_context(literal, function_words, is_first=not offset)
        name = COUNTRY if role in COUNTRY_ROLES else role
        is_modifier = _precedes_noun(example, span, function_words)
        text = example.get_span_text(span)
        slots.append(Slot(name, role, literal, context, text, span, is_modifier))
        offset = example.tokens[span.end - 1].end
    return SlottedExample(example, slots, example.text[offset:])


def _precedes_noun(example: Example, span: Span, function_words: frozenset[str]) -> bool:
    """Return whether a content word that is not a place directly follows `span`."""
    if span.end == len(example.tokens):
        return False
    token = example.tokens[span.end]
    is_place = any(
        other.start == span.end and other.role in {LOCATION, *COUNTRY_ROLES} and other.is_label
        for other in example.spans
    )
    is_adjacent = example.text[example.tokens[span.end - 1].end : token.start].isspace()
    return is_adjacent and not is_place and token.key not in function_words
