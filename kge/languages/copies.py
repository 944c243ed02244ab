"""Names that a language translates or respells, so that it cannot copy them from another."""

from functools import lru_cache

import regex

from kge.data import load_data
from kge.languages.codes import get_base_code
from kge.languages.naming import has_administrative_location
from kge.languages.text import compile_pattern
from kge.terms import Entity, Field

_DATA = load_data("translated_names")
_GENERIC_WORDS = frozenset(_DATA["generic_words"].split())
_TRANSLATORS = frozenset(_DATA["generic_word_translators"])
# One given name and a numeral, as in "Henry IV", but not "Malcolm X" or "Loudon Wainwright III".
_REGNAL_NAME = regex.compile(
    r"(?:(?:Pope|King|Queen|Emperor) )?\p{Lu}\p{Ll}+ (?!X$)[IVX]+\.?(?:$|,| \p{Ll})"
)
# The number of translating languages whose label shows that a generic word is part of the name.
_MIN_KEEPING_LANGUAGES = 2
# Each of an entity's names is looked up among the same aliases.
_to_set = lru_cache(maxsize=64)(frozenset[str])


def find_copy_error(name: str, field: Field, entity: Entity, language: str) -> str | None:
    """Return the kind of name that `name` is, if `language` would not copy it from other labels."""
    base_code = get_base_code(language)
    kind = _classify_copy(name, field, entity, base_code)
    own_labels = (
        label for code, label in entity.labels.items() if get_base_code(code) == base_code
    )
    # A regional variant copies its base language.
    return None if kind and name in own_labels else kind


def _classify_copy(name: str, field: Field, entity: Entity, base_code: str) -> str | None:
    if entity.is_human and _REGNAL_NAME.match(name) and name in entity.labels.values():
        return "regnal name"
    is_english = name == entity.labels.get("en") or name in _to_set(entity.aliases.get("en", ()))
    if base_code == "en" or not is_english:
        return None
    if field == "label" and _is_english_romanization(name, entity, base_code):
        return "English romanization"
    # Bots copy English aliases to every language.
    if (field == "alias" or base_code in _TRANSLATORS) and _has_generic_word(name, entity):
        return "English generic word"
    return None


def _is_english_romanization(name: str, entity: Entity, base_code: str) -> bool:
    pattern = _DATA["english_romanization"].get(base_code)
    if not (pattern and entity.is_human and compile_pattern(pattern).search(name.lower())):
        return False
    if entity.native_names:
        return all(native.language in _DATA["cyrillic_languages"] for native in entity.native_names)
    return bool(entity.countries) and set(entity.countries) <= set(_DATA["cyrillic_countries"])


def _has_generic_word(name: str, entity: Entity) -> bool:
    """Return whether `name` says in English what kind of place the entity is."""
    words = name.split()
    generic_words = _GENERIC_WORDS.intersection((words[0], words[-1]))
    if len(words) < 2 or not generic_words or entity.is_human:
        return False
    description = entity.descriptions.get("en", "").lower()
    is_place = (
        has_administrative_location(entity)
        or bool(entity.get_values("P17"))
        or any(word.lower() in description for word in generic_words)
    )
    keeping_count = sum(entity.labels.get(code) == name for code in _TRANSLATORS)
    return is_place and keeping_count < _MIN_KEEPING_LANGUAGES
