"""The orthography profile of each language, from `orthography.toml` and CLDR."""

from functools import cache
from importlib.resources import files

import msgspec

from kge.data import load_data


class Orthography(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How a language writes names. `orthography.toml` documents the fields."""

    respells_names: bool = False
    capitalizes_nouns: bool = False
    capitalizes_proper_adjectives: bool = False
    is_case_reference: bool = False
    has_dotless_i: bool = False
    inverts_titles: bool = False
    extra_letters: str = ""
    foreign_letters: str = ""
    letter_variants: dict[str, str] = {}
    vowel_marks: str | None = None
    capital_digraph: str | None = None
    articles: tuple[str, ...] = ()
    separators: tuple[tuple[str, str], ...] = ()
    person_separators: tuple[tuple[str, str], ...] = ()
    name_suffixes: tuple[str, ...] = ()
    list_namespaces: tuple[str, ...] = ()
    surname_first_for: tuple[str, ...] = ()


@cache
def get_orthography(language: str) -> Orthography:
    """Return the profile of `language`, in which a variant's values override its base code's."""
    data, codes = load_data("orthography"), (language.partition("-")[0], language)
    values = {flag: True for flag, members in data["flags"].items() if set(codes) & set(members)}
    for code in codes:
        values |= data["languages"].get(code, {})
    return msgspec.convert(values, Orthography)


def collect_profile_values(key: str) -> frozenset[str]:
    """Return the elements of the list `key` in all profiles, for text of an unknown language."""
    profiles = load_data("orthography")["languages"].values()
    return frozenset(value for profile in profiles for value in profile.get(key, ()))


@cache
def load_exemplar_letters(base_code: str, script: str, *, auxiliary: bool) -> frozenset[str]:
    """Return CLDR's lowercase exemplar letters of a language, or an empty set if it has none.

    Args:
        base_code: A language code without a variant.
        script: An ISO 15924 code.
        auxiliary: Whether to include the letters that occur only in loanwords.
    """
    from gfmetadata import LanguageProto, text_format

    # `gflanguages.LoadLanguages` takes seconds, because it parses the files of all languages.
    path = files("gflanguages.data") / "languages" / f"{base_code}_{script}.textproto"
    if not path.is_file():
        return frozenset()
    exemplars = text_format.Parse(path.read_text(encoding="utf-8"), LanguageProto()).exemplar_chars
    characters = exemplars.base + (exemplars.auxiliary if auxiliary and exemplars.base else "")
    return frozenset(filter(str.isalpha, characters.lower()))
