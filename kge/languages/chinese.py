"""Conversion between simplified and traditional Chinese, which treats names differently."""

from collections.abc import Callable
from functools import cache

import regex

from kge.data import load_data

_DATA = load_data("scripts")["chinese"]
OPENCC_CONFIG_BY_LANGUAGE: dict[str, str] = _DATA["opencc_configurations"]
_TO_SIMPLIFIED = "t2s"
_PHONETIC_CHARACTER = regex.compile("|".join(_DATA["phonetic_characters"]))
_HAN = regex.compile(r"\p{sc=Han}")
# A Chinese, Korean or Japanese name, as opposed to a transliteration with "·".
_NATIVE_NAME = regex.compile(r"\p{sc=Han}{2,4}")


def convert_text(text: str, language: str) -> str:
    """Convert ordinary text to the script of the Chinese variant `language`."""
    config_name = OPENCC_CONFIG_BY_LANGUAGE[language]
    if config_name != _TO_SIMPLIFIED and _is_already_traditional(text):
        return text
    converted = _load_converter(config_name)(text)
    # The offsets in `text` apply to `converted` only if the lengths are equal.
    if config_name != _TO_SIMPLIFIED and len(converted) == len(text):
        for match in _PHONETIC_CHARACTER.finditer(text):
            converted = converted[: match.start()] + match[0] + converted[match.end() :]
    return converted


def convert_personal_name(name: str, language: str) -> str | None:
    """Convert `name` character by character. Return None if a character has two forms in names."""
    config_name = OPENCC_CONFIG_BY_LANGUAGE[language]
    if config_name == _TO_SIMPLIFIED:
        return _convert_characters(name, config_name, _DATA["kept_in_simplified_names"])
    if _is_already_traditional(name):
        return name
    converted = _convert_characters(name, config_name, _DATA["kept_in_traditional_names"])
    if not _NATIVE_NAME.fullmatch(name):
        return converted
    if not set(name[1:]).isdisjoint(_DATA["ambiguous_in_given_names"]):
        return None
    surname: str = _DATA["traditional_surnames"].get(name[0], converted[0])
    return surname + converted[1:]


def has_wrong_characters(text: str, language: str) -> bool:
    """Return whether `text` has a character that no word or name has in the variant `language`."""
    if (converted := convert_text(text, language)) == text:
        return False
    if OPENCC_CONFIG_BY_LANGUAGE[language] == _TO_SIMPLIFIED:
        return not set(text) - set(converted) <= set(_DATA["kept_in_simplified_names"])
    return not _is_valid_traditional(text)


def _convert_characters(text: str, config_name: str, kept_characters: str) -> str:
    convert = _load_converter(config_name)
    return "".join(
        character if character in kept_characters else convert(character) for character in text
    )


@cache
def _load_converter(config_name: str) -> Callable[[str], str]:
    import opencc

    return opencc.OpenCC(config_name).convert  # type: ignore[no-any-return]


def _is_already_traditional(text: str) -> bool:
    """Return whether `text` must be kept: OpenCC would replace characters valid in both scripts."""
    return _load_converter(_TO_SIMPLIFIED)(text) != text and _is_valid_traditional(text)


def _is_valid_traditional(text: str) -> bool:
    """Return whether every Han character is in Big5, the traditional character set."""
    return all(character.encode("big5", "ignore") for character in _HAN.findall(text))
