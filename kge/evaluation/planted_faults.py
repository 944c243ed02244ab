"""Faults to plant in correct terms, for fitting and scoring the audit."""

import random
from collections.abc import Callable
from typing import NamedTuple

import regex
from msgspec.structs import replace

from kge.data import load_data
from kge.languages.codes import LANGUAGES
from kge.languages.naming import find_latin_label
from kge.languages.orthography import get_orthography
from kge.languages.scripts import is_in_script
from kge.languages.text import strip_accents
from kge.languages.variants import convert_to_variant
from kge.terms import Entity, Field

_LETTER = regex.compile(r"[\p{L}\p{M}]")
_HOMOGLYPHS = load_data("scripts")["homoglyphs"]["Cyrl"]
_OTHER_VARIANTS = {"zh-hans": "zh-hant", "zh-hant": "zh-hans"}


class Target(NamedTuple):
    """A term in which to plant a fault."""

    text: str
    entity: Entity
    language: str
    rng: random.Random


# Returns the faulty text, or None or the same text if the fault does not apply.
Planter = Callable[[Target], str | None]


def plant_fault(planter: Planter, target: Target) -> str | None:
    """Return the faulty text, or None if the fault does not apply to `target`."""
    text = planter(target)
    return text if text and text != target.text else None


def replace_term(entity: Entity, language: str, field: Field, text: str) -> Entity:
    """Return `entity` with `text` as its only term of `field` in `language`."""
    if field == "alias":
        return replace(entity, aliases=entity.aliases | {language: (text,)})
    if field == "label":
        return replace(entity, labels=entity.labels | {language: text})
    return replace(entity, descriptions=entity.descriptions | {language: text})


def _replace_match(
    target: Target, pattern: str | regex.Pattern[str], convert: Callable[[str], str]
) -> str | None:
    """Apply `convert` to one random match of `pattern`."""
    if not (matches := list(regex.finditer(pattern, target.text, overlapped=True))):
        return None
    match = target.rng.choice(matches)
    return target.text[: match.start()] + convert(match[0]) + target.text[match.end() :]


def _drop_letter(target: Target) -> str | None:
    return _replace_match(target, _LETTER, lambda letter: "")


def _double_letter(target: Target) -> str | None:
    return _replace_match(target, _LETTER, lambda letter: letter + letter.lower())


def _swap_letters(target: Target) -> str | None:
    return _replace_match(target, r"([\p{L}\p{M}])(?!(?i:\1))[\p{L}\p{M}]", lambda pair: pair[::-1])


def _hit_wrong_key(target: Target) -> str | None:
    """Replace a letter by another one of the term, or insert that."""
    other = target.rng.choice(_LETTER.findall(target.text.lower()) or [""])
    is_inserted = target.rng.random() < 0.5
    return _replace_match(target, _LETTER, lambda letter: letter * is_inserted + other)


def _drop_space(target: Target) -> str | None:
    return _replace_match(target, r"(?<=\p{L}) (?=\p{L})", lambda space: "")


def _add_qualifier(target: Target) -> str | None:
    """Append the last word of the description in brackets, or else that of the label."""
    words = regex.findall(r"\w+", target.entity.descriptions.get(target.language, target.text))
    return f"{target.text} ({words[-1]})" if words else None


def _copy_other_script(target: Target) -> str | None:
    """Use the Latin label in a non-Latin language, and a label in another script otherwise."""
    labels = [find_latin_label(target.entity)]
    if LANGUAGES[target.language].primary_script == "Latn":
        labels = sorted(target.entity.labels.values())
    labels = [label for label in labels if not is_in_script(label, target.language)]
    return target.rng.choice(labels) if labels else None


def _mix_scripts(target: Target) -> str | None:
    letters = _HOMOGLYPHS["latin"] + _HOMOGLYPHS["native"]
    table = str.maketrans(letters, _HOMOGLYPHS["native"] + _HOMOGLYPHS["latin"])
    return _replace_match(target, f"[{letters}]", lambda letter: letter.translate(table))


def _use_letter_variants(target: Target) -> str:
    variants = get_orthography(target.language).letter_variants
    return target.text.translate(
        {ord(own): other for other, own in variants.items() if len(own) == 1}
    )


def _use_other_variant(target: Target) -> str:
    return convert_to_variant(target.text, _OTHER_VARIANTS.get(target.language, target.language))


def _invert_name(target: Target) -> str | None:
    given_name, _, surname = target.text.rpartition(" ")
    return f"{surname}, {given_name}" if given_name and target.entity.is_human else None


def _copy_english_spelling(target: Target) -> str | None:
    """Use the English label if it differs only in word order or accents."""
    english_label = target.entity.english_label
    words, english_words = (
        sorted(strip_accents(text).split()) for text in (target.text, english_label)
    )
    return english_label if words == english_words else None


def _add_namespace(target: Target) -> str | None:
    namespaces = get_orthography(target.language).list_namespaces
    return f"{namespaces[0]}:{target.text}" if namespaces else None


def _change_number(target: Target) -> str | None:
    return _replace_match(target, r"(?<![0-9])[0-9]{1,4}\b", lambda number: str(int(number) + 1))


def _copy_english_description(target: Target) -> str | None:
    return target.entity.descriptions.get("en")


def _keep_last_word(target: Target) -> str:
    return target.text.rpartition(" ")[2]


def _repeat_label(target: Target) -> str | None:
    return target.entity.labels.get(target.language, "").lower()


def _add_markup(target: Target) -> str:
    return f"<i>{target.text}</i>"


def _misdecode(target: Target) -> str:
    return target.text.encode().decode("cp1252", "replace")


TYPOS: dict[str, Planter] = {
    "dropped letter": _drop_letter,
    "doubled letter": _double_letter,
    "swapped letters": _swap_letters,
    "wrong key": _hit_wrong_key,
    "dropped space": _drop_space,
}
# The faults that rules detect.
FAULTS_BY_FIELD: dict[Field, dict[str, Planter]] = {
    "label": {
        "qualifier": _add_qualifier,
        "wrong script": _copy_other_script,
        "mixed scripts": _mix_scripts,
        "wrong letter": _use_letter_variants,
        "wrong variant": _use_other_variant,
        "inverted name": _invert_name,
        "English spelling": _copy_english_spelling,
        "namespace": _add_namespace,
        "changed number": _change_number,
        "stray comma": lambda target: f"{target.text},",
        "final period": lambda target: f"{target.text}.",
        "markup": _add_markup,
        "broken encoding": _misdecode,
    },
    "alias": {"repeated label": _repeat_label},
    "description": {
        "wrong script": _copy_english_description,
        "wrong variant": _use_other_variant,
        "changed number": _change_number,
        "truncated": _keep_last_word,
        "markup": _add_markup,
        "broken encoding": _misdecode,
    },
}
