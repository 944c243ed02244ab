"""Selection of the facts that an item's description states."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from kge.data import load_data
from kge.descriptions.lexicon import Lexicon
from kge.descriptions.model import DescriptionModel
from kge.descriptions.roles import (
    CLASS,
    COUNTRY,
    CREATOR_ROLES,
    IGNORED_CLASS_IDS,
    LOCATION,
    OCCUPATION,
    ORIGIN,
    PARENT,
    RANK,
    YEAR,
    get_values_by_role,
)
from kge.descriptions.shipped import get_value_label, load_value_kinds
from kge.descriptions.tokens import get_token_keys, is_derivation, is_inflection, iter_phrase_starts
from kge.terms import Entity

_REFERENCE_LANGUAGES: list[str] = load_data("description_style")["reference_languages"]
_QUALIFYING_WORDS = frozenset(load_data("description_style")["english"]["qualifying_words"])
_MAX_READ_DESCRIPTIONS = 6
_DEFAULT_SALIENCE = 0.4  # For an occupation or class that the model has not seen.


class Fact(NamedTuple):
    role: str
    value: str  # An item ID, or a year.
    mention_rate: float = 0  # The share of the item's other descriptions that mention it.
    salience: float = 0  # The share of similar items whose description mentions it.


class FactSelection(NamedTuple):
    heads: list[Fact]  # The occupations, classes or taxon ranks, the most salient first.
    details: list[Fact]  # At most one per role, the most important first.
    description_count: int  # The number of other descriptions that were read.


class MentionReader:
    """Finds the items that the descriptions of one entity mention."""

    def __init__(self, entity: Entity, get_lexicon: Callable[[str], Lexicon]) -> None:
        self._entity = entity
        languages = [code for code in _REFERENCE_LANGUAGES if code in entity.descriptions]
        self.languages = (languages or sorted(entity.descriptions))[:_MAX_READ_DESCRIPTIONS]
        self._indexes_by_id: defaultdict[str, list[int]] = defaultdict(list)
        for language in self.languages:
            indexes_by_id = get_lexicon(language).find_item_ids(entity.descriptions[language])
            for item_id, index in (dict(self._find_labels(language)) | indexes_by_id).items():
                self._indexes_by_id[item_id].append(index)

    @property
    def mentions_country(self) -> bool:
        return any(load_value_kinds().get(item_id) == "country" for item_id in self._indexes_by_id)

    def get_rate(self, item_id: str) -> float:
        return len(self._indexes_by_id.get(item_id, ())) / max(1, len(self.languages))

    def get_mean_index(self, item_id: str) -> float:
        indexes = self._indexes_by_id.get(item_id, [0])
        return sum(indexes) / len(indexes)

    def _find_labels(self, language: str) -> Iterator[tuple[str, int]]:
        """Yield the values whose label or word form is in the description, and its token index."""
        entity = self._entity
        keys, country_ids = (
            get_token_keys(entity.descriptions[language], language),
            entity.countries,
        )
        for item_id, value in entity.values_by_id.items():
            forms = [form.text for form in value.word_forms if form.language == language]
            is_similar = is_derivation if item_id in country_ids else is_inflection
            for text in (*forms, *value.terms(language, "label")):
                for start in iter_phrase_starts(keys, get_token_keys(text, language), is_similar):
                    yield item_id, start


def select_facts(entity: Entity, mentions: MentionReader, model: DescriptionModel) -> FactSelection:
    """Return the facts that other descriptions mention, or else the most salient ones."""
    values_by_role = get_values_by_role(entity)
    head_role = OCCUPATION if entity.is_human else RANK if RANK in values_by_role else CLASS
    heads = [
        Fact(
            head_role, id_, mentions.get_rate(id_), model.salience_by_id.get(id_, _DEFAULT_SALIENCE)
        )
        for id_ in values_by_role.get(head_role, ())
        if id_ not in IGNORED_CLASS_IDS and (head_role != CLASS or not _is_misleading(id_, entity))
    ]
    heads.sort(
        key=lambda fact: (-fact.mention_rate, mentions.get_mean_index(fact.value), -fact.salience)
    )
    facts_by_role = {
        role: fact
        for role, item_ids in values_by_role.items()
        if (fact := _select_value(role, item_ids, mentions))
    }
    if entity.is_human:
        details = list(_select_nationality(values_by_role.get(COUNTRY, ()), mentions, model))
    elif head_role == RANK:
        details = [facts_by_role[PARENT]] if PARENT in facts_by_role else []
    elif entity.published or not values_by_role.keys().isdisjoint((ORIGIN, *CREATOR_ROLES)):
        details = list(_select_work_details(entity, facts_by_role, mentions))
    else:
        details = list(_select_places(facts_by_role, mentions))
    return FactSelection(heads, details, len(mentions.languages))


def _is_misleading(class_id: str, entity: Entity) -> bool:
    """Return whether the English description qualifies the class, as in "former municipality"."""
    if _QUALIFYING_WORDS.isdisjoint(get_token_keys(entity.descriptions.get("en", ""), "en")[:2]):
        return False
    label = get_value_label(entity, class_id, "en") or ""
    return _QUALIFYING_WORDS.isdisjoint(get_token_keys(label, "en"))


def _select_value(role: str, item_ids: Sequence[str], mentions: MentionReader) -> Fact | None:
    """Return the only value, or else the most mentioned one. Unmentioned ones may be outdated."""
    best_id = max(item_ids, key=lambda id_: (mentions.get_rate(id_), -mentions.get_mean_index(id_)))
    rate = mentions.get_rate(best_id)
    return Fact(role, best_id, rate) if rate or len(item_ids) == 1 else None


def _select_nationality(
    country_ids: Sequence[str], mentions: MentionReader, model: DescriptionModel
) -> Iterator[Fact]:
    related_ids = [
        related_id
        for country_id in country_ids
        for related_id in model.related_country_ids.get(country_id, ())
        if mentions.get_rate(related_id)
    ]
    fact = _select_value(COUNTRY, [*country_ids, *related_ids], mentions) if country_ids else None
    # If the descriptions name only other countries, the citizenship is not what they are known by.
    if fact and (fact.mention_rate or not mentions.mentions_country):
        yield fact


def _select_work_details(
    entity: Entity, facts_by_role: dict[str, Fact], mentions: MentionReader
) -> Iterator[Fact]:
    if entity.published and (year := entity.published[0]) > 0:
        mention_count = sum(str(year) in entity.descriptions[code] for code in mentions.languages)
        yield Fact(YEAR, str(year), mention_count / max(1, len(mentions.languages)))
    creators = [facts_by_role[role] for role in CREATOR_ROLES if role in facts_by_role]
    # A film whose director is unknown is not "by" its composer.
    if origin := facts_by_role.get(ORIGIN):
        creators = [fact for fact in creators if fact.mention_rate or fact.role != "composer"]
    if creators:
        yield max(creators, key=lambda fact: fact.mention_rate)
    if origin and (origin.mention_rate or not creators):
        yield origin
    elif not (creators or entity.published):
        yield from _select_places(facts_by_role, mentions)


def _select_places(facts_by_role: dict[str, Fact], mentions: MentionReader) -> Iterator[Fact]:
    country, location = facts_by_role.get(COUNTRY), facts_by_role.get(LOCATION)
    if country and location and country.value == location.value:
        location = None
    is_location_used = location and (
        location.mention_rate >= 0.5 or not country or not mentions.languages
    )
    if country:
        yield country
    if location and is_location_used:
        yield location
