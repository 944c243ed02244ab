"""Conversion and comparison of terms across the script variants of a language."""

from kge.data import load_data
from kge.languages import chinese, serbian
from kge.languages.codes import get_base_code
from kge.languages.naming import has_personal_name
from kge.languages.orthography import get_orthography
from kge.languages.scripts import is_in_script
from kge.languages.text import get_match_key
from kge.terms import Entity

_SCRIPTS = load_data("scripts")
_LATIN_CODES = frozenset(_SCRIPTS["serbian"]["latin_codes"])
_CYRILLIC_CODES = frozenset(_SCRIPTS["serbian"]["cyrillic_codes"])


def convert_to_variant(text: str, language: str) -> str:
    """Convert ordinary text to a Chinese variant or Serbian Latin; otherwise return it as is."""
    if language in chinese.OPENCC_CONFIG_BY_LANGUAGE:
        return chinese.convert_text(text, language)
    return serbian.convert_to_latin(text) if language in _LATIN_CODES else text


def convert_name_to_variant(name: str, entity: Entity, language: str) -> str | None:
    """Convert a name of `entity` from another variant of `language`. None means it is ambiguous."""
    if language in _CYRILLIC_CODES and not is_in_script(name, language):
        return serbian.convert_to_cyrillic(name, entity)
    # Without a class, a longer name is more likely to be that of a place or an organization.
    if language in chinese.OPENCC_CONFIG_BY_LANGUAGE and (
        entity.is_human or (has_personal_name(entity) and (len(name) <= 3 or "·" in name))
    ):
        return chinese.convert_personal_name(name, language)
    return convert_to_variant(name, language)


def is_wrong_variant(text: str, language: str) -> bool:
    if language in chinese.OPENCC_CONFIG_BY_LANGUAGE:
        return chinese.has_wrong_characters(text, language)
    return convert_to_variant(text, language) != text


def get_variant_match_key(name: str, language: str) -> str:
    """Return the match key of `name`, ignoring the script if `language` accepts two."""
    if variant := _SCRIPTS["comparison_variants"].get(language):
        name = convert_to_variant(name, variant)
    elif not name.isascii() and get_orthography(language).has_dotless_i:
        # "I" is the capital of "ı" in native words, and of "i" in foreign ones.
        name = name.replace("İ", "i").replace("ı", "i")
    return get_match_key(name)


def has_script_variants(language: str) -> bool:
    return get_base_code(language) in _SCRIPTS["languages_with_script_variants"]
