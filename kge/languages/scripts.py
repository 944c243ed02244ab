"""Checks of a text's script and letters against a language."""

import unicodedata
from functools import cache

import regex

from kge.data import load_data
from kge.languages.codes import LANGUAGES, get_base_code
from kge.languages.orthography import get_orthography, load_exemplar_letters
from kge.languages.text import compile_pattern

_SCRIPTS = load_data("scripts")

# A letter that belongs to a specific script, which modifier letters such as ʼ do not.
_SCRIPT_LETTER = regex.compile(r"[\p{L}--\p{scx=Common}--[ʼˈ]]", regex.V1)
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_GREEK_HOMOGLYPHS = _SCRIPTS["homoglyphs"]["Grek"]["native"]
# Other Greek letters are symbols in Latin words, as in "TNFα".
_MIXED_SCRIPTS = regex.compile(
    rf"\p{{sc=Latn}}[\p{{sc=Cyrl}}{_GREEK_HOMOGLYPHS}]|[\p{{sc=Cyrl}}{_GREEK_HOMOGLYPHS}]\p{{sc=Latn}}"
    r"|\p{sc=Latn}\p{sc=Grek}{3}|\p{sc=Grek}{3}\p{sc=Latn}"
)
_LATIN_LETTER = regex.compile(r"\p{sc=Latn}")
# A Cyrillic stress mark, or the Arabic character that stretches a word.
_READING_AID = regex.compile(
    r"(?<=(?i:[аеёиоуыэюяєії]))\u0301|(?<=\p{sc=Arab}\p{M}*)\u0640+(?=\p{sc=Arab})"
)


def is_in_script(text: str, language: str) -> bool:
    """Return whether `text` has a letter in one of the scripts of `language`, or no letters."""
    return bool(_compile_native_letter(language).search(text)) or not _SCRIPT_LETTER.search(text)


def find_foreign_letters(text: str, language: str) -> set[str]:
    """Return the letters that `language` does not use. Latin is allowed in every language."""
    return set() if text.isascii() else set(_compile_foreign_letter(language).findall(text))


def has_mixed_scripts(text: str, language: str) -> bool:
    """Return whether a single word has both Latin and Cyrillic or Greek letters, like "Моskva"."""
    if text.isascii() or not _LATIN_LETTER.search(text):
        return False
    for letter in get_orthography(language).extra_letters:
        text = text.replace(letter, " ").replace(letter.upper(), " ")
    return bool(_MIXED_SCRIPTS.search(text))


def normalize_letters(text: str, language: str) -> str:
    """Remove stress marks, and replace the letters of a neighboring orthography: ي in Persian."""
    if text.isascii():
        return text
    if "\u0301" in text or "\u0640" in text:
        text = _READING_AID.sub("", text)
    variants = get_orthography(language).letter_variants
    if not variants or variants.keys().isdisjoint(text) or _is_foreign_latin_name(text, language):
        return text
    return text.translate(str.maketrans(variants))


def replace_homoglyphs(text: str, language: str) -> str:
    """Rewrite each word that mixes scripts in one script, if its letters look the same there."""

    def convert_word(match: regex.Match[str]) -> str:
        if not has_mixed_scripts(word := match[0], language):
            return word
        spellings = [word.translate(table) for table in _build_homoglyph_tables()]
        unmixed = [spelling for spelling in spellings if not has_mixed_scripts(spelling, language)]
        return max(unmixed, key=lambda spelling: is_in_script(spelling, language), default=word)

    return _WORD.sub(convert_word, text) if has_mixed_scripts(text, language) else text


def strip_vowel_marks(text: str, language: str) -> str:
    """Remove the optional vowel marks of Arabic and Hebrew script."""
    pattern = get_orthography(language).vowel_marks
    return unicodedata.normalize("NFC", compile_pattern(pattern).sub("", text)) if pattern else text


def _is_foreign_latin_name(text: str, language: str) -> bool:
    """Return whether `text` keeps another orthography, like Turkish "Şanlıurfa" in Romanian."""
    if LANGUAGES[language].primary_script != "Latn":
        return False
    letters = load_exemplar_letters(get_base_code(language), "Latn", auxiliary=False)
    variants = get_orthography(language).letter_variants
    return any(
        letter.isalpha() and not letter.isascii() and not (letter in letters or letter in variants)
        for letter in text.lower()
    ) and all(letter not in letters for letter in variants)


@cache
def _build_homoglyph_tables() -> list[dict[int, int]]:
    return [
        table
        for letters in _SCRIPTS["homoglyphs"].values()
        for table in (
            str.maketrans(letters["latin"], letters["native"]),
            str.maketrans(letters["native"], letters["latin"]),
        )
    ]


def _build_character_class(*scripts: str) -> str:
    # Use script extensions (scx), because `sc=Katakana` excludes the long vowel mark ー.
    return "[" + "".join(rf"\p{{scx={script}}}" for script in scripts) + "]"


@cache
def _compile_native_letter(language: str) -> regex.Pattern[str]:
    native_characters = _build_character_class(*LANGUAGES[language].scripts)
    return regex.compile(rf"[\p{{L}}&&{native_characters}]", regex.V1)


@cache
def _compile_foreign_letter(language: str) -> regex.Pattern[str]:
    scripts, orthography = LANGUAGES[language].scripts, get_orthography(language)
    pattern = rf"[\p{{L}}--{_build_character_class(*scripts, 'Latn', 'Common')}]"
    for script in set(scripts).intersection(_SCRIPTS["scripts_with_distinct_alphabets"]):
        if exemplars := load_exemplar_letters(get_base_code(language), script, auxiliary=True):
            excluded = {*orthography.foreign_letters, *orthography.letter_variants}
            alphabet = "".join(sorted(exemplars.union(orthography.extra_letters) - excluded))
            pattern += rf"|[\p{{L}}&&\p{{sc={script}}}--[{alphabet}{alphabet.upper()}]]"
    return regex.compile(pattern, regex.V1)
