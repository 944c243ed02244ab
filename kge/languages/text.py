"""Text normalization, and the key by which names are compared."""

import unicodedata
from functools import lru_cache

import regex

# Zero-width joiners and non-joiners are excluded: Persian and Indic spelling needs them.
_INVISIBLE = regex.compile(r"[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]+")
_CONTROL = regex.compile(r"\p{Cc}+")
_PUNCTUATION = regex.compile(r"\p{P}+")
_ACCENT = regex.compile(r"[\u0300-\u036f]+")
_NUMBER = regex.compile(r"\d{1,3}(?:[,. \u202f]\d{3})+(?!\d)|\d{1,20}")

# For patterns from data files. `regex.search` takes longer to find a cached pattern than to run it.
compile_pattern = lru_cache(maxsize=1024)(regex.compile)


def normalize_text(text: str) -> str:
    """Return `text` in NFC, with single spaces and no invisible or control characters."""
    if not text.isprintable():
        text = _CONTROL.sub(" ", _INVISIBLE.sub("", text))
    return unicodedata.normalize("NFC", " ".join(text.split()))


@lru_cache(maxsize=1 << 14)  # Sources, rules and features all need the keys of the same labels.
def get_match_key(name: str) -> str:
    """Return `name` in lowercase without punctuation, which is how M-NTA compares names.

    A name that consists only of punctuation, like the band "!!!", keeps it.
    """
    lowercase = name.lower()
    if lowercase.replace(" ", "").isalnum():  # Fast path: there is no punctuation.
        return normalize_text(lowercase)
    return normalize_text(_PUNCTUATION.sub("", lowercase)) or normalize_text(lowercase)


def extract_numbers(text: str) -> set[int]:
    """Return the integers in `text`, in any script's digits and with any thousands separator."""
    # Truncate to 40 digits, because int() rejects very long strings.
    return {int("".join(filter(str.isdecimal, match))[:40]) for match in _NUMBER.findall(text)}


def get_text_width(text: str) -> int:
    """Return the approximate length in Latin letters: a wide (CJK) character counts as three."""
    return sum(3 if unicodedata.east_asian_width(character) == "W" else 1 for character in text)


def strip_accents(text: str) -> str:
    return text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", text))
