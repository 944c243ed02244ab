"""What an entity's terms and statements show about the kind of name that it has."""

import regex

from kge.data import load_data
from kge.languages.codes import LANGUAGES, MUL, get_base_code
from kge.languages.orthography import get_orthography
from kge.languages.phonetics import get_phonetic_similarity
from kge.languages.scripts import find_foreign_letters, is_in_script
from kge.languages.text import get_match_key, strip_accents
from kge.terms import Entity

_NON_LATIN_CODES = {code for code, language in LANGUAGES.items() if "Latn" not in language.scripts}
_NON_LATIN_SITES = {
    language.site_id
    for code, language in LANGUAGES.items()
    if code in _NON_LATIN_CODES and code == get_base_code(code)
}
_LATIN_REFERENCE_CODES = tuple(
    code
    for code in ("en", MUL, "de", *load_data("orthography")["flags"]["is_case_reference"])
    if code not in _NON_LATIN_CODES
)
_MIN_SURNAME_SIMILARITY = 0.7
# Two or three capitalized words or initials, but no acronym or model number.
_PERSONAL_NAME = regex.compile(r"(?:\p{Lu}(?:\.|['’]?\p{Lu}?\p{Ll}[\p{L}'’-]*)(?: |$)){2,3}")


def may_be_person(entity: Entity) -> bool:
    """Return whether `entity` is a human, or has no class that says otherwise."""
    return entity.is_human or not entity.classes


def has_administrative_location(entity: Entity) -> bool:
    """Return whether a statement locates `entity` in a town, a district or a similar area."""
    return bool(entity.get_values("P131"))


def has_personal_name(entity: Entity) -> bool:
    """Return whether `entity` is a human, or has no class and a label like "Nathan Myhrvold"."""
    if entity.classes:
        return entity.is_human
    return bool(_PERSONAL_NAME.fullmatch(find_latin_label(entity)))


def find_latin_label(entity: Entity) -> str:
    """Return the label in the best-maintained Latin-script language, or an empty string."""
    return next(
        (entity.labels[code] for code in _LATIN_REFERENCE_CODES if code in entity.labels), ""
    )


def find_native_spelling(name: str, entity: Entity, language: str) -> str | None:
    """Return the native name in `language` if `name` is that name as foreigners write it.

    They omit its accents, and put a surname last that the language puts first.
    """
    native_texts = [native.text for native in entity.native_names if native.language == language]
    if name in native_texts or LANGUAGES[language].primary_script != "Latn":
        return None
    is_surname_first = entity.is_human and bool(get_orthography(language).surname_first_for)
    for text in native_texts:
        surname, _, given_name = text.partition(" ")
        orders = (text, f"{given_name} {surname}") if is_surname_first else (text,)
        if any(name in {order, strip_accents(order)} for order in orders):
            return text
    return None


def move_surname_last(name: str, entity: Entity, language: str) -> str:
    """Convert "Сорокин Олег Иванович", the order of documents, if the Latin label shows it."""
    surname, _, given_names = name.partition(" ")
    if not entity.is_human or LANGUAGES[language].primary_script != "Cyrl" or "," in name:
        return name
    first_latin_word, *other_latin_words = find_latin_label(entity).split() or [""]
    if not (given_names and other_latin_words):
        return name
    is_surname_first = (
        get_phonetic_similarity(surname, other_latin_words[-1])
        > _MIN_SURNAME_SIMILARITY
        > get_phonetic_similarity(surname, first_latin_word)
    )
    return f"{given_names} {surname}" if is_surname_first else name


def has_english_name_order(name: str, entity: Entity, language: str) -> bool:
    """Return whether `name` is in English order, but `language` puts the surname first."""
    item_ids = get_orthography(language).surname_first_for
    return (
        bool(item_ids)
        and entity.is_human
        and " " in name
        and strip_accents(name) == strip_accents(entity.english_label)
        and any(item_id in item_ids for item_id in (*entity.countries, *entity.get_values("P103")))
    )


def is_latin_name_allowed(name: str, entity: Entity, language: str) -> bool:
    """Return whether a Latin `name`, such as "IBM", is valid in a non-Latin `language`."""
    if entity.is_human or not is_in_script(name, "en"):
        return False
    is_acronym = name.isupper() and len(name) <= 6
    return is_acronym or is_kept_in_latin(name, entity, language)


def is_kept_in_latin(name: str, entity: Entity, language: str) -> bool:
    """Return whether `name` is the label in at least a third of the non-Latin languages.

    A third of those that share the script of `language` is also sufficient. Bots copy people's
    Latin labels, so a personal name needs a non-Latin article title or a majority.
    """
    key, script = get_match_key(name), LANGUAGES[language].primary_script
    non_latin_codes = entity.labels.keys() & _NON_LATIN_CODES
    matching_codes = {code for code in non_latin_codes if get_match_key(entity.labels[code]) == key}
    if has_personal_name(entity):
        titles = (entity.sitelinks[site] for site in entity.sitelinks.keys() & _NON_LATIN_SITES)
        if not any(title.startswith(name) for title in titles):
            return len(matching_codes) >= max(2, len(non_latin_codes) / 2)
    same_script_codes = {
        code for code in non_latin_codes if LANGUAGES[code].primary_script == script
    }
    return any(
        codes and 3 * len(codes & matching_codes) >= len(codes)
        for codes in (non_latin_codes, same_script_codes)
    )


def get_non_latin_labels(entity: Entity) -> list[str]:
    """Return the labels of languages that do not use Latin script, whatever script they are in."""
    return [label for code, label in entity.labels.items() if code in _NON_LATIN_CODES]


def get_default_label(entity: Entity, language: str) -> str | None:
    """Return the `mul` label if it is in the script of `language`, where it acts as a default."""
    label = entity.labels.get(MUL)
    if label and is_in_script(label, language) and not find_foreign_letters(label, language):
        return label
    return None
