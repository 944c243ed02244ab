"""The check that a description names no place, nationality or occupation that the item lacks."""

from collections.abc import Iterator, Sequence
from typing import Literal

import regex

from kge.data import load_data
from kge.descriptions.gender import get_head_phrase, is_person
from kge.descriptions.lexicon import Mention, load_shipped_lexicon
from kge.descriptions.roles import BIRTHPLACE, COUNTRY, LOCATION, get_values_by_role
from kge.descriptions.shipped import get_value_label, load_value_kinds
from kge.descriptions.support import EntitySupport
from kge.descriptions.tokens import Token, tokenize_text, unify_script
from kge.languages.codes import get_base_code
from kge.terms import Entity

FactKind = Literal["place", "nationality", "occupation"]

# The similarity, from 0 to 100, at which two romanized words are taken for the same word.
_MIN_NAME_SIMILARITY = 75
_MIN_OCCUPATION_SIMILARITY = 85
_CAPITALIZED_RUN = regex.compile(r"(?<![\w-])\p{Lu}[\w-]*(?: \p{Lu}[\w-]*)*")


class FactChecker:
    """Checks descriptions in `language` against the statements and other terms of `entity`."""

    def __init__(self, entity: Entity, language: str) -> None:
        self._entity = entity
        self._language = language
        self._support = EntitySupport(entity, language)

    def find_unsupported_facts(
        self, description: str, *, check_names: bool = True
    ) -> Iterator[FactKind]:
        """Yield the kind of each fact in `description` that has no support.

        With `check_names`, a capitalized word that the lexicon lacks must also have support, if
        the entity is located somewhere.
        """
        text = unify_script(description, self._language)
        tokens = tokenize_text(text)
        keys = [token.key for token in tokens]
        mentions = list(load_shipped_lexicon(self._language).find_mentions(keys))
        for mention in mentions:
            kind = self._classify_mention(mention, text, tokens[mention.start])
            if kind and not self._is_supported(mention, kind, keys[mention.start : mention.end]):
                yield kind
        is_located = not get_values_by_role(self._entity).keys().isdisjoint((COUNTRY, LOCATION))
        if check_names and is_located and not is_person(self._entity):
            for index in self._iter_name_indexes(text, tokens):
                is_known = any(start == index or start < index < end for start, end, *_ in mentions)
                if not (
                    is_known or self._support.has_similar_word(keys[index], _MIN_NAME_SIMILARITY)
                ):
                    yield "place"

    def _classify_mention(self, mention: Mention, text: str, token: Token) -> FactKind | None:
        """Return what `mention`, which starts with `token`, says about the entity, if anything."""
        kinds = {load_value_kinds().get(item_id) for item_id in mention.item_ids}
        if "occupation" in kinds:
            # After the head it is about someone else, as in "daughter of a painter".
            is_in_head = token.start < len(get_head_phrase(text, self._language))
            return "occupation" if is_in_head and is_person(self._entity) else None
        is_adjective = "country" in kinds and not mention.is_name
        if "class" in kinds or (text[token.start].islower() and not is_adjective):
            return None
        if is_adjective and is_person(self._entity):
            return "nationality"
        return "place" if kinds & {"country", "place"} else None

    def _is_supported(self, mention: Mention, kind: FactKind, keys: Sequence[str]) -> bool:
        entity, support, item_ids = self._entity, self._support, mention.item_ids
        if support.has_any_item(item_ids):
            return True
        if kind == "place" and not item_ids.isdisjoint(entity.get_values(BIRTHPLACE)):
            return True
        if kind == "occupation":
            english_labels = filter(None, (get_value_label(entity, id_, "en") for id_ in item_ids))
            if any(map(support.has_english_phrase, english_labels)):
                return True
        similarity = _MIN_OCCUPATION_SIMILARITY if kind == "occupation" else _MIN_NAME_SIMILARITY
        return bool(keys) and all(support.has_similar_word(key, similarity) for key in keys)

    def _iter_name_indexes(self, text: str, tokens: Sequence[Token]) -> Iterator[int]:
        """Yield the last token of each run of capitalized words, except one that starts `text`."""
        noun_capitals = load_data("description_style")["noun_capitals"]
        prepositions = noun_capitals.get(get_base_code(self._language))
        for run in _CAPITALIZED_RUN.finditer(text):
            previous_keys = [token.key for token in tokens if token.end <= run.start()]
            # An article may stand between the preposition and the name.
            if previous_keys and (not prepositions or {*previous_keys[-2:]} & {*prepositions}):
                yield sum(token.start < run.end() for token in tokens) - 1
