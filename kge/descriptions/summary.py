"""An item's statements in words: for a prompt, and to tell items with the same label apart."""

from collections.abc import Iterator

from kge.data import load_data
from kge.descriptions.patterns import load_patterns
from kge.descriptions.roles import BIRTHPLACE, CREATOR_ROLES, LOCATION, get_values_by_role
from kge.descriptions.shipped import get_value_label
from kge.descriptions.tokens import get_token_keys, is_inflection
from kge.languages.variants import convert_to_variant
from kge.terms import MAX_TERM_LENGTH, Entity

_MAX_VALUES_PER_PROPERTY = 4
MAX_DISTINCTIONS = 3
_CLOSING_BRACKETS = (")", "）")


def summarize_statements(entity: Entity) -> dict[str, list[str] | int]:
    """Return the English labels of the current values by property name, and the years."""
    summary: dict[str, list[str] | int] = {}
    for property_id, name in load_data("wikidata_properties")["descriptive"].items():
        labels = [
            label[:MAX_TERM_LENGTH]
            for item_id in entity.get_values(property_id)[:_MAX_VALUES_PER_PROPERTY]
            if (label := get_value_label(entity, item_id, "en", is_name=True))
        ]
        if labels:
            summary[name] = labels
    published = entity.published[0] if entity.published else None
    years = {"born": entity.born, "died": entity.died, "published": published}
    return summary | {name: year for name, year in years.items() if year}


def list_distinct_wordings(description: str, entity: Entity, language: str) -> list[str]:
    """Return versions of `description` that each add one fact, the most distinctive first."""
    patterns, keys = load_patterns(language), get_token_keys(description, language)
    wordings = []
    for fact in dict.fromkeys(_iter_distinguishing_facts(entity, language)):
        is_stated = all(
            any(is_inflection(key, fact_key) and (key == fact_key or key.isalpha()) for key in keys)
            for fact_key in get_token_keys(fact, language)
        )
        if description.endswith(_CLOSING_BRACKETS):
            wording = description[:-1] + patterns.separator + fact + description[-1]
        else:
            wording = patterns.details.format(head=description, details=fact)
        if not is_stated and len(wording) <= MAX_TERM_LENGTH:
            wordings.append(convert_to_variant(wording, language))
    return wordings[:MAX_DISTINCTIONS]


def is_distinct_wording(wording: str, description: str) -> bool:
    """Return whether `wording` is `description` with a fact added in brackets."""
    prefix = description[:-1] if description.endswith(_CLOSING_BRACKETS) else description
    return wording.startswith(prefix) and wording.endswith(_CLOSING_BRACKETS)


def _iter_distinguishing_facts(entity: Entity, language: str) -> Iterator[str]:
    if entity.born and entity.born > 0:
        yield f"{entity.born}–{entity.died or ''}"
    if entity.published and entity.published[0] > 0:
        yield str(entity.published[0])
    values_by_role = get_values_by_role(entity)
    # In brackets after a person's description, a place is read as the place of origin.
    place_ids = (*values_by_role.get(LOCATION, ()), *entity.get_values(BIRTHPLACE))
    creator_ids = [item_id for role in CREATOR_ROLES for item_id in values_by_role.get(role, ())]
    for item_id in (*creator_ids, *place_ids):
        if label := get_value_label(entity, item_id, language, is_name=item_id in creator_ids):
            yield label
