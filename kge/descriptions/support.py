"""What an entity's statements and terms support: items that they name, and their words."""

from collections.abc import Iterator
from functools import cached_property

from anyascii import anyascii
from rapidfuzz import fuzz, process

from kge.data import load_data
from kge.descriptions.gender import is_person
from kge.descriptions.lexicon import load_shipped_lexicon
from kge.descriptions.roles import BIRTHPLACE
from kge.descriptions.shipped import get_value_label, load_shipped_model, load_value_kinds
from kge.descriptions.tokens import get_token_keys
from kge.languages.codes import get_base_code
from kge.terms import Entity

_MAX_READ_LANGUAGES = 12  # Each needs a lexicon in memory.
_MIN_FUZZY_LENGTH = 4


class EntitySupport:
    """The support for descriptions in `language`. Each kind is computed on first use."""

    def __init__(self, entity: Entity, language: str) -> None:
        self._entity = entity
        self._language = language

    def has_any_item(self, item_ids: frozenset[str]) -> bool:
        """Return whether a statement other than the birthplace, or a term, names one of them."""
        return bool(item_ids & self._stated_ids or item_ids & self._mentioned_ids)

    def has_english_phrase(self, phrase: str) -> bool:
        """Return whether a value's English label has `phrase`, as "film actor" has "actor"."""
        return any(f" {phrase} " in f" {label} " for label in self._list_value_labels("en"))

    def has_similar_word(self, key: str, min_similarity: int) -> bool:
        """Return whether the entity has the token `key`, a compound of it, or a similar word.

        `min_similarity`, from 0 to 100, applies to romanized words with the same initial.
        """
        word = anyascii(key).lower()
        if len(word) < _MIN_FUZZY_LENGTH:
            return word in self._romanized_words
        if any(other.endswith(word) for other in self._romanized_words):
            return True
        others = [other for other in self._romanized_words if other[:1] == word[:1]]
        return bool(
            process.extractOne(word, others, scorer=fuzz.ratio, score_cutoff=min_similarity)
        )

    @cached_property
    def _stated_ids(self) -> set[str]:
        """The values of the statements, and what those values are located in or a subclass of."""
        entity = self._entity
        item_ids = {
            item_id
            for statements in (entity.statements, entity.secondary_statements)
            for property_id, values in statements.items()
            if property_id != BIRTHPLACE
            for item_id in values
        }
        values = [value for item_id, value in entity.values_by_id.items() if item_id in item_ids]
        item_ids.update(parent_id for value in values for parent_id in value.value_ids)
        return {entity.id, *entity.classes, *item_ids}

    @cached_property
    def _mentioned_ids(self) -> set[str]:
        """The items in the entity's terms and in its values' labels, and related countries."""
        item_ids = set[str]()
        for language, text in self._iter_readable_texts():
            item_ids.update(load_shipped_lexicon(language).find_item_ids(text))
        if model := load_shipped_model("en"):
            for country_id in self._entity.countries:
                item_ids.update(model.related_country_ids.get(country_id, ()))
        return item_ids

    @cached_property
    def _romanized_words(self) -> set[str]:
        """The words of the entity's terms, titles and values, except those for known countries.

        A known country is compared by its ID, because "Austria" resembles "Australia".
        """
        entity, kinds_by_id = self._entity, load_value_kinds()
        texts = set(entity.descriptions.values())
        if not is_person(entity):
            texts.update(entity.labels.values(), entity.sitelinks.values())
        keys = {key for text in texts for key in get_token_keys(text, self._language)}
        country_keys = set[str]()
        for language, text in self._iter_readable_texts():
            keys.update(text_keys := get_token_keys(text, language))
            for mention in load_shipped_lexicon(language).find_mentions(text_keys):
                if any(kinds_by_id.get(item_id) == "country" for item_id in mention.item_ids):
                    country_keys.update(text_keys[mention.start : mention.end])
        return {anyascii(key).lower() for key in keys - country_keys}

    def _iter_readable_texts(self) -> Iterator[tuple[str, str]]:
        """Yield the language and text of the terms that a lexicon is used on."""
        entity, base_code = self._entity, get_base_code(self._language)
        variants = (code for code in entity.descriptions if get_base_code(code) == base_code)
        reference_languages = load_data("description_style")["reference_languages"]
        codes = dict.fromkeys((*variants, *reference_languages, *sorted(entity.descriptions)))
        for code in [code for code in codes if code in entity.descriptions][:_MAX_READ_LANGUAGES]:
            yield code, entity.descriptions[code]
        # A person's name says nothing about them: Anatole France, Josephine Baker.
        if not is_person(entity):
            yield "en", entity.english_label
        for code in ("en", self._language):
            yield from ((code, label) for label in self._list_value_labels(code))

    def _list_value_labels(self, language: str) -> list[str]:
        entity = self._entity
        labels = (get_value_label(entity, item_id, language) for item_id in entity.value_ids)
        return [label for label in labels if label]
