"""Preparing an entity's labels as the input of a model, for both training and prediction.

A model has one `LanguagePairModel` for each source. A source is a language, such as "en", or a
script, such as "Cyrl", which pools all its languages that are not sources themselves.
"""

from collections import Counter
from collections.abc import Container
from functools import cache
from typing import NamedTuple

import regex

from kge.data import load_data
from kge.languages.codes import LANGUAGES, MUL, get_base_code
from kge.languages.scripts import is_in_script
from kge.languages.variants import convert_to_variant
from kge.terms import Entity
from kge.transliteration import name_kinds
from kge.transliteration.tokenization import (
    TokenizedName,
    clean_label,
    get_word_shape,
    tokenize_name,
)

COMMON_NOUN_ORIGIN = "common"
REGNAL_ORIGIN = "regnal"
MIN_SOURCE_WEIGHT = 0.15

_DEVANAGARI_LIKE_SCRIPTS = load_data("transliteration")["devanagari_like_scripts"]
_TO_DEVANAGARI = {code_point: 0x900 + code_point % 128 for code_point in range(0x980, 0xD80)}


class SourceName(NamedTuple):
    source: str
    language: str  # That of the label.
    name: TokenizedName
    # What decides the spelling of its words: a language code, an `_ORIGIN` constant or "".
    origin: str
    is_personal_name: bool

    @property
    def layout_groups(self) -> tuple[str, ...]:
        """The groups of names that may have their own word order, the most specific first."""
        return tuple(filter(None, (self.origin, "person"))) if self.is_personal_name else ()


def get_source_labels(entity: Entity, target: str) -> dict[str, str]:
    """Return the labels and native names that are not in a variant of `target`.

    Without an English label, the `mul` label or the most frequent Latin one takes its place.
    """
    labels = {name.language: name.text for name in entity.native_names} | entity.labels
    base_code = get_base_code(target)
    usable = {
        code: label
        for code, label in labels.items()
        if code in LANGUAGES and get_base_code(code) != base_code
    }
    if "en" not in usable and base_code != "en":
        latin_labels = [label for code, label in sorted(usable.items()) if keeps_latin_names(code)]
        substitutes = (
            labels.get(MUL, ""),
            *(text for text, _ in Counter(latin_labels).most_common()),
        )
        if substitute := next((text for text in substitutes if get_script(text, "en")), None):
            usable["en"] = substitute
    return usable


def get_source(label: str, language: str, source_languages: Container[str]) -> str | None:
    """Return the source that reads `label`, or None if it is not in a script of `language`."""
    if not (script := get_script(label, language)):
        return None
    if language in source_languages:
        return language
    return "Deva" if script in _DEVANAGARI_LIKE_SCRIPTS else script


def get_script(label: str, language: str) -> str | None:
    """Return the script of `language` that `label` is in. Kana takes precedence over Han."""
    scripts = LANGUAGES[language].scripts
    for script in reversed(scripts) if "Kana" in scripts else scripts:
        if _compile_letter(script).search(label):
            return "Kana" if script == "Hira" else script
    return scripts[0] if label and is_in_script(label, language) else None


def is_in_primary_script(text: str, language: str) -> bool:
    """Like `is_in_script`, but False for Latin where it is a second script, as in Serbian."""
    script = get_script(text, language)
    return bool(script) and (script != "Latn" or LANGUAGES[language].primary_script == "Latn")


@cache
def _compile_letter(script: str) -> regex.Pattern[str]:
    return regex.compile(rf"[\p{{L}}&&\p{{scx={script}}}]", regex.V1)


def create_source_name(entity: Entity, label: str, language: str, source: str) -> SourceName | None:
    """Return None if `label` is too long or has a qualifier."""
    text = clean_label(label, entity)
    if not (name := tokenize_name(text.translate(_TO_DEVANAGARI) if source == "Deva" else text)):
        return None
    origin = _get_english_origin(entity) if language == "en" else get_base_code(language)
    is_personal_name = entity.is_human and origin != REGNAL_ORIGIN and _has_personal_shape(name)
    return SourceName(source, language, name, origin, is_personal_name)


def _get_english_origin(entity: Entity) -> str:
    """English keeps the native spelling of a name, so its origin is that of the entity."""
    if name_kinds.is_common_noun(entity):
        return COMMON_NOUN_ORIGIN
    if name_kinds.has_regnal_number(entity):
        return REGNAL_ORIGIN
    return name_kinds.get_native_language(entity)


def _has_personal_shape(name: TokenizedName) -> bool:
    """Return whether `name` is given names or initials and a surname.

    "Alfred the Great" is not, so its words can be translated.
    """
    *given_shapes, surname_shape = map(get_word_shape, name.words)
    return (
        bool(given_shapes) and {*given_shapes} <= {"Aa", "A", "x"} and surname_shape in {"Aa", "x"}
    )


def convert_to_training_variant(text: str, target: str) -> str:
    variant = load_data("transliteration")["training_variants"].get(target)
    return convert_to_variant(text, variant) if variant else text


@cache
def keeps_latin_names(code: str) -> bool:
    """Return whether the language uses the Latin script and does not respell foreign names."""
    return LANGUAGES[code].primary_script == "Latn" and not LANGUAGES[code].respells_names


def is_romanized(origin: str) -> bool:
    """Return whether `origin` is a language in another script than Latin."""
    return origin in LANGUAGES and LANGUAGES[origin].primary_script != "Latn"
