"""Learning of templates: descriptions whose every content word fills a slot."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import regex

from kge.descriptions.learning.slots import SlottedExample
from kge.descriptions.model import ANY_HEAD, PERSON_HEAD
from kge.descriptions.roles import (
    CLASS,
    CREATOR_ROLES,
    NATIONALITY,
    OCCUPATION,
    RANK,
    SLOT,
    YEAR,
    get_roles_key,
)
from kge.descriptions.tokens import tokenize_text

_HEAD_SLOTS = (CLASS, OCCUPATION, RANK)
_MIN_COUNT = 3
# Shares of the templates for the same head and roles. A rare wording may be a mistake, and a rare
# content word, as in "{year} comedy {class}", is a fact rather than a part of the wording.
_MIN_SHARE = 0.02
_MIN_PERSON_SHARE = 0.1
_MIN_SHARE_WITH_CONTENT_WORD = 0.2
_MIN_HEADS_OF_GENERIC_TEMPLATE = 3
_MAX_TEMPLATES = 6
_MAX_FUNCTION_WORDS_PER_LITERAL = 2
# A person's years, or a remark, at the end of a description.
_FINAL_REMARK = regex.compile(r"\s*[(（][^()（）]*[)）]$|[.。]$")


def learn_templates(
    examples: Sequence[SlottedExample], function_words: Collection[str]
) -> dict[str, dict[str, list[str]]]:
    """Return the templates by head and roles. `ANY_HEAD` has those that several heads share."""
    counts_by_key: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for example, slots, final_literal in examples:
        heads = [slot for slot in slots if slot.name in _HEAD_SLOTS]
        if len(heads) == 1 and len({slot.name for slot in slots}) == len(slots) == len(
            {slot.role for slot in slots}
        ):
            head = PERSON_HEAD if example.entity.is_human else heads[0].text
            template = "".join(f"{slot.literal}{{{slot.name}}}" for slot in slots)
            template = " ".join((template + _FINAL_REMARK.sub("", final_literal)).split())
            if template.count("{") == template.count("}") == len(slots):
                counts_by_key[head, get_roles_key(slot.role for slot in slots)][template] += 1

    templates: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
    head_counts_by_roles: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (head, roles_key), counts in counts_by_key.items():
        min_share = _MIN_PERSON_SHARE if head == PERSON_HEAD else _MIN_SHARE
        valid_counts = Counter(
            {
                template: count
                for template, count in counts.items()
                if _has_only_function_words(template, function_words)
                or (
                    count >= _MIN_SHARE_WITH_CONTENT_WORD * counts.total()
                    and _has_only_function_words(template, function_words, (YEAR, *CREATOR_ROLES))
                )
            }
        )
        min_count = max(_MIN_COUNT, min_share * valid_counts.total())
        if frequent := _list_frequent(valid_counts, min_count):
            templates[head][roles_key] = frequent
        if head != PERSON_HEAD:
            head_counts_by_roles[roles_key].update(
                template for template in valid_counts if _is_generic(template, function_words)
            )
    for roles_key, counts in head_counts_by_roles.items():
        min_count = max(_MIN_HEADS_OF_GENERIC_TEMPLATE, _MIN_SHARE * counts.total())
        if frequent := _list_frequent(counts, min_count):
            templates[ANY_HEAD][roles_key] = frequent
    return dict(templates)


def _list_frequent(counts: Counter[str], min_count: float) -> list[str]:
    return [
        template for template, count in counts.most_common(_MAX_TEMPLATES) if count >= min_count
    ]


def _has_only_function_words(
    template: str, function_words: Collection[str], exempt_slots: Collection[str] = ()
) -> bool:
    """Return whether the literals of `template` add no fact.

    Any word but a number may precede one of `exempt_slots`, or follow an exempt year.
    """
    parts = SLOT.split(template)
    for index in range(0, len(parts), 2):
        keys = [token.key for token in tokenize_text(parts[index])]
        previous_slot = parts[index - 1] if index else None
        next_slot = parts[index + 1] if index + 1 < len(parts) else None
        if next_slot in exempt_slots or (previous_slot == YEAR and exempt_slots):
            is_valid = not any(key.isdecimal() for key in keys)
        elif previous_slot and next_slot:
            is_valid = len(keys) <= _MAX_FUNCTION_WORDS_PER_LITERAL and all(
                key in function_words for key in keys
            )
        else:
            is_valid = not keys
        if not is_valid:
            return False
    return True


def _is_generic(template: str, function_words: Collection[str]) -> bool:
    """Return whether `template` suits any class: no slot is an adjective or a bare genitive."""
    parts = SLOT.split(template)
    return _has_only_function_words(template, function_words) and all(
        slot != NATIONALITY and (literal.strip() or slot in {*_HEAD_SLOTS, YEAR} or index > 1)
        for index, (literal, slot) in enumerate(zip(parts[::2], parts[1::2], strict=False))
    )
