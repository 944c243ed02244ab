"""Recognition of the items that a description mentions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from kge.descriptions.model import DescriptionModel
from kge.descriptions.shipped import load_shipped_labels, load_shipped_model, load_value_kinds
from kge.descriptions.tokens import get_token_keys, is_derivation
from kge.languages.codes import get_base_code

_MAX_MENTION_TOKENS = 8
# Removing these from the end of a place's name finds most of its case forms.
_CASE_ENDING_LETTERS = "aeiouyаеиоуыьюяі"
_MIN_STEM_LENGTH = 4
_PREFIX_LENGTH = 4


class Mention(NamedTuple):
    start: int  # Token indexes.
    end: int
    item_ids: frozenset[str]  # The items that the words may denote.
    is_name: bool  # Whether the words are a label, rather than an adjective or a synonym.


class Lexicon:
    """The words for common values in one language: shipped labels, and what `model` learned."""

    def __init__(self, language: str, model: DescriptionModel | None) -> None:
        self._language = language
        self._ids_by_label: defaultdict[str, set[str]] = defaultdict(set)
        self._ids_by_learned_form: defaultdict[str, set[str]] = defaultdict(set)
        self._ids_by_stem: defaultdict[str, set[str]] = defaultdict(set)
        # Without a model, a country's adjective is recognized by its resemblance to the label.
        self._countries_by_prefix: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        kinds_by_id = load_value_kinds()
        for item_id, label in load_shipped_labels(language).items():
            keys = get_token_keys(label, language)
            self._ids_by_label[" ".join(keys)].add(item_id)
            if kinds_by_id[item_id] in {"country", "place"}:
                self._ids_by_stem[_get_stem(keys)].add(item_id)
            if kinds_by_id[item_id] == "country":
                self._add_country(item_id, keys, model)
        for item_id, forms in model.mentions_by_id.items() if model else ():
            for form in forms:
                self._ids_by_learned_form[form].add(item_id)
        self._ambiguous_labels = frozenset(model.ambiguous_labels if model else ())
        self.find_item_ids = lru_cache(20_000)(self._find_item_ids)

    def _add_country(
        self, item_id: str, keys: Sequence[str], model: DescriptionModel | None
    ) -> None:
        if model:
            # A long name is shortened before a function word: "United States" of America.
            for end in range(2, len(keys)):
                if keys[end] in model.function_words and len(keys[end - 1]) > 1:
                    self._ids_by_label[" ".join(keys[:end])].add(item_id)
        elif len(keys) == 1 and len(keys[0]) >= _PREFIX_LENGTH:
            self._countries_by_prefix[keys[0][:_PREFIX_LENGTH]].append((keys[0], item_id))

    def find_mentions(self, keys: Sequence[str]) -> Iterator[Mention]:
        """Yield the longest mentions in the token `keys` that do not overlap, in order."""
        end = 0
        for mention in self._iter_all_mentions(keys):
            if mention.start >= end:
                end = max(end, mention.end)
                yield mention

    def _find_item_ids(self, text: str) -> dict[str, int]:
        """Return the token index at which `text` first mentions each item, even within a phrase."""
        keys = get_token_keys(text, self._language)
        return {
            item_id: mention.start
            for mention in reversed(list(self._iter_all_mentions(keys)))
            for item_id in mention.item_ids
        }

    def _iter_all_mentions(self, keys: Sequence[str]) -> Iterator[Mention]:
        """Yield mentions by start, longest first. A part of a compound has no length."""
        for start, key in enumerate(keys):
            for end in range(min(len(keys), start + _MAX_MENTION_TOKENS), start + 1, -1):
                yield from self._look_up(keys[start:end], start, end)
            if mentions := list(self._look_up([key], start, start + 1)):
                yield from mentions
            elif "-" in key:
                for part in key.split("-"):
                    yield from self._look_up([part], start, start)
            elif item_ids := self._find_derived_countries(key):
                yield Mention(start, start + 1, item_ids, is_name=False)

    def _look_up(self, keys: Sequence[str], start: int, end: int) -> Iterator[Mention]:
        phrase = " ".join(keys)
        if len(phrase) < 2 or phrase in self._ambiguous_labels:
            return
        label_ids = self._ids_by_label.get(phrase)
        if learned_ids := self._ids_by_learned_form.get(phrase):
            yield Mention(start, end, frozenset(learned_ids.union(label_ids or ())), is_name=False)
        elif item_ids := label_ids or self._ids_by_stem.get(_get_stem(keys)):
            yield Mention(start, end, frozenset(item_ids), is_name=True)

    def _find_derived_countries(self, key: str) -> frozenset[str]:
        countries = self._countries_by_prefix.get(key[:_PREFIX_LENGTH], ())
        return frozenset(item_id for name, item_id in countries if is_derivation(key, name))


def load_shipped_lexicon(language: str) -> Lexicon:
    return _create_shipped_lexicon(get_base_code(language))


@cache
def _create_shipped_lexicon(base_code: str) -> Lexicon:
    return Lexicon(base_code, load_shipped_model(base_code))


def _get_stem(keys: Sequence[str]) -> str:
    return " ".join(map(_get_word_stem, keys))


def _get_word_stem(key: str) -> str:
    stem = key.rstrip(_CASE_ENDING_LETTERS)
    return stem if len(stem) >= _MIN_STEM_LENGTH else key
