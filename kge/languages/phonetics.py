"""Comparison of names across scripts and romanizations."""

import re
from functools import lru_cache

from anyascii import anyascii
from rapidfuzz import fuzz

from kge.data import load_data

_PHONETIC_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in load_data("phonetic_keys")["rules"]
]
_NON_ALPHANUMERIC = re.compile("[^a-z0-9]")
_VOWELS = str.maketrans("", "", "aeiou")
# Several times faster than converting each text.
_romanize_character = lru_cache(maxsize=1 << 14)(anyascii)


def romanize_text(text: str) -> str:
    """Return `text` in lowercase ASCII, character by character."""
    return (text if text.isascii() else "".join(map(_romanize_character, text))).lower()


@lru_cache(maxsize=1 << 16)
def get_phonetic_key(word: str) -> str:
    """Return an ASCII form of `word` that is equal for many of its respellings."""
    key = _NON_ALPHANUMERIC.sub("", romanize_text(word))
    for pattern, replacement in _PHONETIC_RULES:
        key = pattern.sub(replacement, key)
    return key


def get_phonetic_similarity(name: str, other_name: str) -> float:
    """Return the similarity, from 0 to 1, of two names in any scripts.

    Consonants count twice, because Arabic and Hebrew omit most vowels.
    """
    key, other_key = get_phonetic_key(name), get_phonetic_key(other_name)
    consonant_ratio = fuzz.ratio(key.translate(_VOWELS), other_key.translate(_VOWELS))
    return (fuzz.ratio(key, other_key) + consonant_ratio) / 200
