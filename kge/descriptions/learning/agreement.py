"""Learning of the gender in which a nationality agrees with a class or an occupation."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kge.descriptions.learning.slots import Slot, SlottedExample
from kge.descriptions.model import (
    GENDERS,
    UNINFLECTED_HEAD,
    Gender,
    Paradigm,
    get_agreement_key,
    get_paradigm_key,
)
from kge.descriptions.roles import CLASS, NATIONALITY, OCCUPATION
from kge.descriptions.tokens import is_inflection

_MIN_COUNT = 2


def learn_agreement(
    examples: Sequence[SlottedExample],
    paradigms: Mapping[str, Paradigm],
    labels_by_id: Mapping[str, str],
) -> dict[str, Gender | None]:
    """Return the gender of the adjectives that each head takes, by `get_agreement_key`."""
    counts_by_key: defaultdict[str, Counter[Gender | None]] = defaultdict(Counter)
    for example, slots, _ in examples:
        head = next((slot for slot in slots if slot.name in {CLASS, OCCUPATION}), None)
        adjective = next((slot for slot in slots if slot.name == NATIONALITY), None)
        gender = example.entity.gender if example.entity.is_human else None
        if (
            not head
            or not adjective
            or gender == "other"
            or (example.entity.is_human and not gender)
        ):
            continue
        for agreement in _iter_adjective_genders(adjective, paradigms):
            counts_by_key[get_agreement_key(head.text, gender)][agreement] += 1
            if gender == "female" and head.text == labels_by_id.get(head.span.value):
                counts_by_key[get_agreement_key(UNINFLECTED_HEAD, gender)][agreement] += 1
    return {
        key: agreement
        for key, counts in counts_by_key.items()
        for agreement, count in counts.most_common(1)
        if count >= _MIN_COUNT
    }


def _iter_adjective_genders(
    adjective: Slot, paradigms: Mapping[str, Paradigm]
) -> Iterator[Gender | None]:
    """Yield the gender of `adjective`, or None for a third one, if its form shows it."""
    text, genders_by_form = adjective.text.lower(), {}
    for gender in GENDERS:
        paradigm = paradigms.get(get_paradigm_key(NATIONALITY, gender), Paradigm())
        if form := paradigm.forms_by_id.get(adjective.span.value):
            genders_by_form[form.lower()] = gender
    if len(genders_by_form) == len(GENDERS) and any(
        is_inflection(text, form) for form in genders_by_form
    ):
        yield genders_by_form.get(text)
