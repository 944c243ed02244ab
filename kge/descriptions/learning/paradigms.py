"""Learning of the forms that values take: inflected, adjectival and feminine."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from kge.descriptions.inflection import InflectionRules, get_label_shape, inflect_text, learn_rules
from kge.descriptions.learning.slots import Slot, SlottedExample
from kge.descriptions.model import (
    GENDERS,
    Paradigm,
    get_paradigm_key,
)
from kge.descriptions.roles import (
    CLASS,
    COUNTRY,
    CREATOR_ROLES,
    LOCATION,
    NATIONALITY,
    OCCUPATION,
    YEAR,
)
from kge.descriptions.wording import START_CONTEXT

_FormCounts = defaultdict[str, Counter[str]]  # By item ID.

_MIN_FORM_SHARE = 0.4
# A place takes a context if it does so at this fraction of the rate of other places. It keeps a
# few instances of "in Schweiz" from competing with "in der Schweiz".
_MIN_CONTEXT_LIFT = 0.35
_MIN_FREQUENT_VALUE_COUNT = 4
_MIN_SHAPE_COUNT = 3
_MIN_SHAPE_SHARE = 0.3
_MIN_CAPITAL_COUNT = 10


def learn_paradigms(
    examples: Sequence[SlottedExample],
    labels_by_id: Mapping[str, str],
    slot_contexts: Collection[tuple[str, str]],
) -> dict[str, Paradigm]:
    """Learn occupations and nationalities by gender, and other values in `slot_contexts`."""
    counts: defaultdict[str, defaultdict[str, _FormCounts]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(Counter))
    )
    for example, slots, _ in examples:
        entity = example.entity
        for slot in slots:
            if slot.span.role == OCCUPATION or slot.name == NATIONALITY:
                # A word that only occurs with an occupation, as "general" does, may be narrower.
                if entity.gender in GENDERS and (slot.span.is_label or slot.name == NATIONALITY):
                    name = NATIONALITY if slot.name == NATIONALITY else OCCUPATION
                    counts[name][entity.gender][slot.span.value][slot.text] += 1
            elif (
                slot.name not in {CLASS, YEAR}
                and (slot.name, slot.context) in slot_contexts
                and _is_context_form(slot, labels_by_id)
            ):
                counts[slot.name][slot.context][slot.span.value][slot.text] += 1
    paradigms = {}
    for name, counts_by_context in counts.items():
        if name == OCCUPATION:
            named_paradigms = _learn_occupations(counts_by_context, labels_by_id)
        elif name == NATIONALITY:
            named_paradigms = _learn_nationalities(counts_by_context)
        elif name in {COUNTRY, LOCATION}:
            named_paradigms = _learn_places(counts_by_context, labels_by_id)
        else:
            named_paradigms = _learn_names(counts_by_context, labels_by_id)
        for context, paradigm in named_paradigms:
            paradigms[get_paradigm_key(name, context)] = paradigm
    return paradigms


def _is_context_form(slot: Slot, labels_by_id: Mapping[str, str]) -> bool:
    """Return whether the text of `slot` is what its context calls for in any template.

    That is a modifier at the start, as in "deutsches Label", and otherwise a whole phrase.
    """
    if slot.context == START_CONTEXT:
        return not slot.is_modifier or slot.text != labels_by_id.get(slot.span.value)
    # A lowercase word for a capitalized label is an adjective.
    is_adjective = slot.text[0].islower() and labels_by_id.get(slot.span.value, "A")[0].isupper()
    return slot.name in CREATOR_ROLES or not (slot.is_modifier or is_adjective)


def _learn_occupations(
    counts_by_gender: Mapping[str, _FormCounts], labels_by_id: Mapping[str, str]
) -> Iterator[tuple[str, Paradigm]]:
    male_counts, female_counts = counts_by_gender["male"], counts_by_gender["female"]
    for counts_by_id in (male_counts, female_counts):
        for item_id, counts in counts_by_id.items():
            counts_by_id[item_id] = _recase_forms(
                counts, is_lower=not labels_by_id[item_id][0].isupper()
            )
    # The label is the masculine form, unless several descriptions agree on another one.
    for item_id in male_counts.keys() | female_counts.keys():
        male_counts[item_id][labels_by_id[item_id]] += 2
    male_forms = _select_forms(male_counts)
    yield "male", Paradigm(male_forms)
    yield "female", _learn_female_paradigm(male_forms, female_counts)


def _learn_nationalities(
    counts_by_gender: Mapping[str, _FormCounts],
) -> Iterator[tuple[str, Paradigm]]:
    male_counts, female_counts = counts_by_gender["male"], counts_by_gender["female"]
    if _get_lowercase_share(sum(male_counts.values(), Counter())) > 0.5:
        for counts_by_id in (male_counts, female_counts):
            for item_id, counts in counts_by_id.items():
                # A capital that most of many descriptions have is correct, as in "Schweizer".
                if counts.total() < _MIN_CAPITAL_COUNT or _get_lowercase_share(counts) > 0.3:
                    counts_by_id[item_id] = _recase_forms(counts, is_lower=True)
    male_forms = _select_forms(male_counts)
    yield "male", Paradigm(male_forms)
    yield "female", _learn_female_paradigm(male_forms, female_counts)


def _get_lowercase_share(counts: Counter[str]) -> float:
    return sum(count for form, count in counts.items() if form[0].islower()) / (counts.total() or 1)


def _learn_female_paradigm(male_forms: Mapping[str, str], counts_by_id: _FormCounts) -> Paradigm:
    forms_by_id = _select_forms(counts_by_id)
    rules = _learn_label_rules(forms_by_id, male_forms)
    # A form that was seen once may be a mistake, so a rule overrides it.
    return Paradigm(
        {
            item_id: form
            for item_id, form in forms_by_id.items()
            if counts_by_id[item_id][form] > 1
            or not inflect_text(male_forms.get(item_id, ""), rules)
        },
        rules,
    )


def _learn_names(
    counts_by_context: Mapping[str, _FormCounts], labels_by_id: Mapping[str, str]
) -> Iterator[tuple[str, Paradigm]]:
    for context, counts_by_id in counts_by_context.items():
        forms_by_id = _select_forms(counts_by_id)
        yield context, Paradigm(forms_by_id, _learn_label_rules(forms_by_id, labels_by_id))


def _learn_places(
    counts_by_context: Mapping[str, _FormCounts], labels_by_id: Mapping[str, str]
) -> Iterator[tuple[str, Paradigm]]:
    """Learn the forms of places, and which places take which preposition and article."""
    value_counts = Counter[str]()
    for context, counts_by_id in counts_by_context.items():
        if context[:1].isalpha():
            value_counts.update({id_: counts.total() for id_, counts in counts_by_id.items()})
    shapes_by_id = _classify_labels(
        {id_: labels_by_id[id_] for id_ in value_counts if id_ in labels_by_id}
    )
    shape_counts = Counter(shapes_by_id.values())
    frequent_ids = {
        id_ for id_, count in value_counts.items() if count >= _MIN_FREQUENT_VALUE_COUNT
    }
    for context, counts_by_id in counts_by_context.items():
        forms_by_id = _select_forms(counts_by_id)
        if not context[:1].isalpha():
            yield context, Paradigm(forms_by_id, _learn_label_rules(forms_by_id, labels_by_id))
            continue
        context_share = (
            sum(counts.total() for counts in counts_by_id.values()) / value_counts.total()
        )
        forms_by_id = {
            id_: form
            for id_, form in forms_by_id.items()
            if counts_by_id[id_].total() >= _MIN_CONTEXT_LIFT * context_share * value_counts[id_]
        }
        context_shape_counts = Counter(shapes_by_id.get(item_id) for item_id in forms_by_id)
        shapes = {
            shape: context_shape_counts[shape] >= max(_MIN_SHAPE_COUNT, _MIN_SHAPE_SHARE * count)
            for shape, count in shape_counts.items()
        }
        if any(shapes.values()):
            rules = _learn_label_rules(forms_by_id, labels_by_id)
            excluded_ids = tuple(sorted(frequent_ids - forms_by_id.keys()))
            yield context, Paradigm(forms_by_id, rules, shapes, excluded_ids)
        else:
            yield context, Paradigm(forms_by_id)


def _learn_label_rules(
    forms_by_id: Mapping[str, str], labels_by_id: Mapping[str, str]
) -> InflectionRules:
    return learn_rules(
        (labels_by_id[item_id], form)
        for item_id, form in forms_by_id.items()
        if item_id in labels_by_id
    )


def _classify_labels(labels_by_id: Mapping[str, str]) -> dict[str, str]:
    """Return the shape of each label. A word is generic if several labels have it."""
    word_counts = Counter(
        word for label in labels_by_id.values() if " " in label for word in label.split()
    )
    generic_words = {word for word, count in word_counts.items() if count >= _MIN_SHAPE_COUNT}
    return {id_: get_label_shape(label, generic_words) for id_, label in labels_by_id.items()}


def _select_forms(counts_by_id: _FormCounts) -> dict[str, str]:
    """Return each value's most frequent form, unless its uses disagree too much."""
    return {
        item_id: form
        for item_id, counts in sorted(counts_by_id.items())
        for form, count in counts.most_common(1)
        if count >= _MIN_FORM_SHARE * counts.total()
    }


def _recase_forms(counts: Counter[str], *, is_lower: bool) -> Counter[str]:
    """Merge the forms that differ in their initial, which may be capitalized as a first word."""
    recased_counts = Counter[str]()
    for form, count in counts.items():
        is_acronym = form[1:2].isupper()
        initial = form[0].lower() if is_lower and not is_acronym else form[0].upper()
        recased_counts[initial + form[1:]] += count
    return recased_counts
