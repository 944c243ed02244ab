"""Conversion between Serbian Cyrillic and Latin."""

import regex

from kge.data import load_data
from kge.languages.codes import get_base_code
from kge.languages.naming import has_personal_name
from kge.terms import Entity

_DATA = load_data("scripts")["serbian"]
_CYRILLIC_BY_LATIN: dict[str, str] = dict(
    zip(_DATA["latin_alphabet"].split(), _DATA["cyrillic_alphabet"], strict=True)
)
_TO_LATIN_TABLE = str.maketrans(
    {cyrillic: latin for latin, cyrillic in _CYRILLIC_BY_LATIN.items()}
    | {cyrillic.upper(): latin.capitalize() for latin, cyrillic in _CYRILLIC_BY_LATIN.items()}
)
_WORD = regex.compile(r"\p{L}+")
# A digraph is two letters where a stem has a morpheme boundary, marked "|", inside it.
_BOUNDARIES = "|".join(
    "(?<={}){}".format(*stem.split("|")) for stem in _DATA["stems_with_separate_letters"]
)
_LETTER = regex.compile(rf"[lnd](?={_BOUNDARIES})|lj|nj|dž|.", regex.IGNORECASE)
_FOREIGN_SPELLING = regex.compile(_DATA["foreign_spelling"], regex.IGNORECASE)
_SERBIAN_LETTER = regex.compile("[čćđšž]", regex.IGNORECASE)
_ROMAN_NUMERAL = regex.compile(r"[IVX]+|[MDCL]*X[IVXLC]*|[MDCL]+(?:V?I{2,3})")
_INITIALS = regex.compile(r"(?:\p{Lu}\p{Ll}?\. ?)*")


class _AmbiguousWordError(Exception):
    """A word has no certain Cyrillic spelling."""


def convert_to_latin(text: str) -> str:
    def convert_word(match: regex.Match[str]) -> str:
        latin = match[0].translate(_TO_LATIN_TABLE)
        # In an uppercase word, Љ is "LJ" rather than "Lj".
        return latin.upper() if len(match[0]) > 1 and match[0].isupper() else latin

    return _WORD.sub(convert_word, text)


def convert_to_cyrillic(text: str, entity: Entity) -> str | None:
    """Return Latin `text` in Cyrillic, or None if it may have a foreign name or is ambiguous.

    Serbian Latin may keep the spelling of a foreign name, whereas Cyrillic respells it by sound.
    """
    foreign_words = {
        word
        for code, label in entity.labels.items()
        if get_base_code(code) not in _DATA["related_languages"]
        for word in _WORD.findall(label)
    }
    is_native_person = has_personal_name(entity) and bool(_SERBIAN_LETTER.search(text))

    def convert_word(match: regex.Match[str]) -> str:
        if _is_numeral(match, entity):
            return match[0]
        word, cyrillic = match[0], _convert_letters(match[0])
        is_copied = word[0].isupper() and word.isascii() and word in foreign_words
        # Another Cyrillic label with the same word confirms the spelling.
        is_certain = cyrillic in foreign_words or (
            not _FOREIGN_SPELLING.search(word) and (is_native_person or not is_copied)
        )
        if not is_certain:
            raise _AmbiguousWordError
        return cyrillic

    try:
        return _WORD.sub(convert_word, text)
    except _AmbiguousWordError:
        return None


def _is_numeral(match: regex.Match[str], entity: Entity) -> bool:
    """Return whether a word is a Roman numeral, rather than an initial or the conjunction "I"."""
    word, before, after = match[0], match.string[: match.start()], match.string[match.end() :]
    if not _ROMAN_NUMERAL.fullmatch(word):
        return False
    if len(word) > 1 or word == "X" or (before and after in {"", "."}):
        return True
    if after.startswith("."):
        if entity.is_human and (_INITIALS.fullmatch(before) or f"{word}." in entity.english_label):
            return False
        raise _AmbiguousWordError  # "Petar I. Karađorđević" or "Petar I. Jovanović".
    if not before and not regex.search(r"\b(?:[IV]|1st|5th|First|Fifth)\b", entity.english_label):
        raise _AmbiguousWordError  # "I svetski rat" or "I bog stvori ženu".
    return True


def _convert_letters(word: str) -> str:
    letters = _LETTER.findall(word)
    if any(letter.lower() not in _CYRILLIC_BY_LATIN for letter in letters):
        raise _AmbiguousWordError
    return "".join(
        _CYRILLIC_BY_LATIN[letter.lower()].upper()
        if letter[0].isupper()
        else _CYRILLIC_BY_LATIN[letter.lower()]
        for letter in letters
    )
