"""Tokenizing names into words and separators."""

import unicodedata
from functools import lru_cache
from typing import NamedTuple

import regex

from kge.languages.text import normalize_text
from kge.languages.titles import parse_title
from kge.terms import Entity

# A source word and a target word.
WordPair = tuple[str, str]

MAX_WORD_LENGTH = 30
_MAX_WORDS_PER_NAME = 8

# Japanese has no spaces, but changes script at the boundaries of a foreign name.
_WORD = regex.compile(
    r"([\p{Katakana}ー]+|[\p{Han}\p{Hiragana}]+|\d+"
    r"|(?:[[\p{L}\p{M}\u200c]--[\p{Katakana}\p{Han}\p{Hiragana}]]+['’׳]?)+)",
    regex.V1,
)
_HANGUL = regex.compile(r"\p{Hangul}+")
_FIRST_HANGUL_SYLLABLE = "가"
_HAN = regex.compile(r"\p{Han}")
_STRESS_MARK = regex.compile(r"(?<=\p{sc=Cyrl})\u0301")
_ROMAN_NUMERAL = regex.compile(r"[IVX]{2,}")
_NON_ALPHANUMERIC = regex.compile(r"[\p{P}\p{Z}\p{Cf}]+")


class TokenizedName(NamedTuple):
    words: tuple[str, ...]
    separators: tuple[str, ...]  # The text before each word, and after the last one.

    @classmethod
    def from_text(cls, text: str) -> TokenizedName:
        parts = _WORD.split(text)
        return cls(tuple(parts[1::2]), tuple(parts[::2]))

    @property
    def parts(self) -> list[str]:
        """The separators and the words, alternating."""
        parts = [""] * (2 * len(self.words) + 1)
        parts[::2], parts[1::2] = self.separators, self.words
        return parts

    @property
    def text(self) -> str:
        return "".join(self.parts)

    @property
    def shape(self) -> str:
        """The text with each word replaced by its shape: "Aa-Aa a Aa" for "Jean-Paul van Dijk"."""
        return TokenizedName(tuple(map(get_word_shape, self.words)), self.separators).text

    def slice_words(self, start: int, end: int) -> TokenizedName:
        """Return `words[start:end]` with the separators between them."""
        return TokenizedName(self.words[start:end], ("", *self.separators[start + 1 : end], ""))

    def get_context(self, start: int, end: int) -> tuple[str, str]:
        """Return the text before and the text after `words[start:end]`."""
        parts = self.parts
        return "".join(parts[: 2 * start + 1]), "".join(parts[2 * end :])


@lru_cache(1 << 14)
def get_word_shape(word: str) -> str:
    """Return a code for the capitalization of `word`.

    The codes are "0" (digits), "A" (initial), "II" (Roman numeral), "AA" (acronym), "a"
    (lowercase), "x" (caseless script), "Aa" (capitalized) and "aA" (other mixed case).
    """
    if word.isdecimal():
        return "0"
    if word.isupper():
        return "A" if len(word) == 1 else "II" if _ROMAN_NUMERAL.fullmatch(word) else "AA"
    if word == word.lower():
        return "x" if word == word.title() else "a"  # Georgian is lowercase, but has no title case.
    return "Aa" if word[0].isupper() else "aA"


def clean_label(label: str, entity: Entity) -> str:
    """Return `label` with the given name first, and without a disambiguator or stress marks."""
    text = normalize_text(label)
    return parse_title(_STRESS_MARK.sub("", text) if "\u0301" in text else text, entity).name


def tokenize_name(text: str) -> TokenizedName | None:
    """Return None if `text` is too long or has a comma, which starts a qualifier."""
    name = TokenizedName.from_text(text)
    is_supported = (
        0 < len(name.words) <= _MAX_WORDS_PER_NAME
        and max(map(len, name.words)) <= MAX_WORD_LENGTH
        and not ("," in text or "،" in text)
    )
    return name if is_supported else None


def get_name_key(name: str) -> str:
    """Return `name` in lowercase, without spaces or punctuation."""
    key = name.lower().replace(" ", "")
    return key if key.isalnum() else _NON_ALPHANUMERIC.sub("", key) or name


def decompose_letters(word: str) -> str:
    """Decompose Hangul syllables into their letters (jamo), the units of transliteration."""
    if max(word, default="") < _FIRST_HANGUL_SYLLABLE:
        return word
    return _HANGUL.sub(lambda match: unicodedata.normalize("NFD", match[0]), word)


def has_han(text: str) -> bool:
    return bool(_HAN.search(text))
