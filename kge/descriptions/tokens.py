"""Tokenization of descriptions and labels, and comparison of their words."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex
from rapidfuzz.distance import Prefix

from kge.data import load_data
from kge.languages.codes import get_base_code
from kge.languages.text import strip_accents
from kge.languages.variants import convert_to_variant

_UNSPACED = r"\p{sc=Han}\p{sc=Hiragana}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}"
_KATAKANA = r"\p{sc=Katakana}ー"
_WORD = rf"[\p{{L}}\p{{M}}\p{{N}}--[{_UNSPACED}{_KATAKANA}]]+"
# A script without spaces has one token per character, and a proclitic is a token of its own.
_TOKEN = regex.compile(
    rf"[{_UNSPACED}{load_data('description_style')['proclitics']}]|[{_KATAKANA}]+"
    rf"|{_WORD}(?:-{_WORD})*",
    regex.V1,
)
_ARABIC_DIACRITICS = dict.fromkeys(range(0x064B, 0x0656))  # A table that deletes them.
_MIN_STEM_LENGTH = 3
_MAX_ENDING_LENGTH = 2  # The characters that an inflection may replace.
_MAX_SUFFIX_LENGTH = 4  # The characters that it may add.
# The share of a country's name that its adjective repeats, as "Polo" in "Pologne" and "polonais".
_MIN_DERIVATION_SHARE = 0.55


class Token(NamedTuple):
    key: str  # In lowercase and without diacritics.
    start: int
    end: int


def tokenize_text(text: str) -> list[Token]:
    return [Token(_get_key(match[0]), *match.span()) for match in _TOKEN.finditer(text)]


@lru_cache(50_000)
def get_token_keys(text: str, language: str) -> tuple[str, ...]:
    return tuple(map(_get_key, _TOKEN.findall(unify_script(text, language))))


def unify_script(text: str, language: str) -> str:
    """Return Chinese `text` in simplified characters, so that all its variants share one model."""
    return convert_to_variant(text, "zh-hans") if get_base_code(language) == "zh" else text


@lru_cache(50_000)
def _get_key(word: str) -> str:
    key = word.lower()
    return key if key.isascii() else strip_accents(key).translate(_ARABIC_DIACRITICS)


def iter_phrase_starts(
    keys: Sequence[str], phrase_keys: Sequence[str], is_similar: Callable[[str, str], bool]
) -> Iterator[int]:
    """Yield each index of `keys` at which all words equal or resemble those of `phrase_keys`."""
    for start in range(len(keys) - len(phrase_keys) + 1 if phrase_keys else 0):
        if keys[start][:1] == phrase_keys[0][:1] and all(
            keys[start + offset] == phrase_key or is_similar(keys[start + offset], phrase_key)
            for offset, phrase_key in enumerate(phrase_keys)
        ):
            yield start


def is_inflection(word: str, lemma: str) -> bool:
    """Return whether the token keys `word` and `lemma` differ in at most an ending."""
    stem_length = max(_MIN_STEM_LENGTH, len(lemma) - _MAX_ENDING_LENGTH)
    return word == lemma or (
        len(lemma) >= _MIN_STEM_LENGTH
        and len(word) <= len(lemma) + min(_MAX_SUFFIX_LENGTH, len(lemma) - 1)
        and word.startswith(lemma[:stem_length])
    )


def is_derivation(word: str, name: str) -> bool:
    """Return whether the token key `word` may be an adjective for the place `name`."""
    if word[:_MIN_STEM_LENGTH] != name[:_MIN_STEM_LENGTH] or word.count("-") > name.count("-"):
        return False
    min_length = max(_MIN_STEM_LENGTH + 1, _MIN_DERIVATION_SHARE * len(name))
    return Prefix.similarity(word, name) >= min_length or is_inflection(word, name)
