"""The parser of page titles, and of any name that may have been copied from one.

A title may have a namespace, an inverted personal name and a qualifier in brackets or after a
comma. The entity's other names decide whether such a part belongs to the name.
"""

from statistics import median
from typing import NamedTuple

import regex

from kge.data import load_data
from kge.languages.codes import LANGUAGES, MUL, get_base_code
from kge.languages.naming import find_latin_label, has_administrative_location, may_be_person
from kge.languages.orthography import collect_profile_values
from kge.languages.phonetics import get_phonetic_similarity
from kge.languages.text import get_match_key, get_text_width
from kge.languages.variants import convert_name_to_variant
from kge.terms import Entity

_LIST_NAMESPACES = collect_profile_values("list_namespaces")
_NAME_SUFFIXES = collect_profile_values("name_suffixes")
_PROJECT_CLASS_IDS = frozenset(
    class_id
    for kind in load_data("special_kinds")["namespaces"].values()
    for class_id in load_data("special_kinds")["classes"][kind]
)
# The phonetic similarity above which two texts count as spellings of one name.
_MIN_SIMILARITY = 0.55

_TITLE_PUNCTUATION = regex.compile(r"[:,،，)）]")
# Not "EU:n", "Re:Zero" or "Alien: Covenant".
_NAMESPACE = regex.compile(
    r"((?:\p{Lu}\p{Ll}{2}|[\p{Lo}--\p{Han}--\p{Kana}--\p{Hira}]\p{M}*\p{Lo})[\p{Ll}\p{Lo}\p{M} ]*)"
    r":([\p{Lu}\p{Lo}\d¿¡«\"].*)",
    regex.V1,
)
# The name, and the content of a final bracket, in which brackets may nest.
_FINAL_BRACKET = regex.compile(
    r"(?P<name>.*?\S)(?: |(?<=[\p{Lo}\p{M}ー])|(?=（))"
    r"(?P<bracket>[(（](?P<content>(?:[^()（）]++|(?&bracket))+)[)）])"
)
# An oxidation state, a charge or a stereodescriptor.
_CHEMICAL_NOTATION = regex.compile(r"[IVX]+(?:, ?[IVX]+)*|\d?[+−±-]")
# A class or a year, as in "(planet)", "(Beatles album)" and "(2005 film)".
_DESCRIPTIVE_QUALIFIER = regex.compile(r"(?:.* )?\p{Ll}+|\d{4}\b.*")
_COMMA = regex.compile(r"[,،] |[，،]")
_PROPER_START = regex.compile(r"[\p{Lu}\p{Lo}]")
_REGNAL_SUFFIX = regex.compile(r"[IVX]+\.?")


class Title(NamedTuple):
    # The name in label style. It keeps a namespace or qualifier that cannot be removed safely.
    name: str
    namespace: str = ""  # A prefix that is not part of the name, without its colon.
    qualifier: str = ""  # A suffix that is not part of the name, without its punctuation.
    is_inverted: bool = False  # Whether the surname stood first, before a comma.


def parse_title(text: str, entity: Entity, *, reorder: bool = True) -> Title:
    """Split `text` into a name and the parts that only tell pages apart.

    Args:
        text: A page title, label or alias.
        entity: The entity that `text` names.
        reorder: Whether to convert "Адамс, Дуглас" to "Дуглас Адамс".
    """
    if not _TITLE_PUNCTUATION.search(text):
        return Title(text)
    namespace = ""
    if match := _NAMESPACE.fullmatch(text):
        if match[1] in _LIST_NAMESPACES:
            namespace, text = match[1], match[2]
        elif _is_project_page(entity):
            return Title(text)  # The label of a category or template is its full title.
        else:
            return Title(text, namespace=match[1])  # The page is not an article on the entity.

    name, qualifier = _split_bracket(text, entity)
    if qualifier and _is_meaning_lost(name, entity):
        return Title(text, namespace, qualifier)
    if reordered := _reorder_name(name, entity):
        return Title(reordered if reorder else name, namespace, qualifier, is_inverted=reorder)
    name, comma_qualifier = _split_comma(name, entity)
    if comma_qualifier:  # "Oxford (village), New York" has both kinds.
        name = _split_bracket(name, entity)[0]
    return Title(name, namespace, comma_qualifier or qualifier)


def get_article_name(entity: Entity, language: str) -> str | None:
    """Return the name in the title of the entity's article on the Wikipedia of `language`."""
    site = LANGUAGES[language].site_id
    # The title of a redirect may be a misspelling or a subtopic of the target article.
    if not (title := entity.sitelinks.get(site)) or site in entity.redirected_sites:
        return None
    return convert_name_to_variant(parse_title(title, entity).name, entity, language)


def _is_project_page(entity: Entity) -> bool:
    """Return whether `entity` may be a category, a template or another page with a namespace."""
    titles = entity.sitelinks.values()
    return (
        not entity.labels
        or not _PROJECT_CLASS_IDS.isdisjoint(entity.classes)
        or any(":" in label for label in entity.labels.values())
        or 2 * sum(":" in title for title in titles) > len(titles) > 1
    )


def _get_reliable_names(entity: Entity) -> list[str]:
    """Return the native names and the English and `mul` labels, which are the best maintained."""
    labels = (entity.labels[code] for code in ("en", MUL) if code in entity.labels)
    return [*labels, *(name.text for name in entity.native_names)]


def _split_bracket(text: str, entity: Entity) -> tuple[str, str]:
    match = _FINAL_BRACKET.fullmatch(text) if text.endswith((")", "）")) else None
    if not match or _is_bracket_part_of_name(match["name"], match["content"], entity):
        return text, ""
    return match["name"], match["content"]


def _is_bracket_part_of_name(name: str, content: str, entity: Entity) -> bool:
    """Return whether the bracket is like those of "Neustadt (Dosse)" and "copper(II)"."""
    if entity.is_human:
        return False
    bracket, labels = f"({content})".lower(), entity.labels
    if any(bracket in native_name.text.lower() for native_name in entity.native_names):
        return True
    # Qualifiers are translated, so a bracket that most languages share is not one.
    sharing_codes = [code for code, label in labels.items() if bracket in label.lower()]
    if _CHEMICAL_NOTATION.fullmatch(content):
        return bool(sharing_codes) or name not in labels.values()
    is_majority = 2 * len(sharing_codes) > len(labels) and name not in labels.values()
    if _DESCRIPTIVE_QUALIFIER.fullmatch(content):
        return is_majority and len(set(map(get_base_code, sharing_codes))) > 2
    if _is_location(content, entity):
        return False
    reliable_contents = [
        match["content"]
        for match in map(_FINAL_BRACKET.fullmatch, _get_reliable_names(entity))
        if match and not _DESCRIPTIVE_QUALIFIER.fullmatch(match["content"])
    ]
    other_contents = [
        match["content"] for match in map(_FINAL_BRACKET.fullmatch, labels.values()) if match
    ]
    if 2 * len(other_contents) > len(labels) and name not in labels.values():
        # The bracket of a song title may be translated with the rest of it.
        return bool(reliable_contents) or not any(
            map(_DESCRIPTIVE_QUALIFIER.fullmatch, other_contents)
        )
    return any(
        get_phonetic_similarity(content, other) >= _MIN_SIMILARITY for other in reliable_contents
    )


def _is_location(suffix: str, entity: Entity) -> bool:
    """Return whether the English description or title gives `suffix` as the entity's location."""
    description, title = entity.descriptions.get("en", ""), entity.sitelinks.get("enwiki", "")
    return title.endswith(f", {suffix}") or any(
        f"{prefix} {suffix}" in description for prefix in (" in", ",")
    )


def _is_meaning_lost(name: str, entity: Entity) -> bool:
    """Return whether `name` is only the head of a common noun: "cemetery" for "Jewish cemetery"."""
    labels = entity.labels.values()
    if " " in name or entity.is_human or name.lower() in map(str.lower, labels):
        return False
    lowercase_labels = [label for label in labels if label[:1].islower()]
    # "commune of France" does not count: a label may leave the country to the description.
    phrase_count = sum(" " in label and label.islower() for label in lowercase_labels)
    return (
        3 * len(lowercase_labels) >= len(labels) > 0
        and 3 * phrase_count > 2 * len(lowercase_labels)
        and 3 * get_text_width(name) <= 2 * median(map(len, lowercase_labels))
    )


def _split_comma(text: str, entity: Entity) -> tuple[str, str]:
    """Split "Oxford, Ohio", but not "Washington, D.C." or "Good Bye, Lenin!"."""
    name, *rest = _COMMA.split(text, maxsplit=1)
    if entity.is_human or not rest or not _PROPER_START.match(rest[0]) or text[-1] in ".!?":
        return text, ""
    labels = entity.labels.values()
    plain_labels = [label for label in labels if not _COMMA.search(label)]
    if any(native_name.text == text for native_name in entity.native_names):
        return text, ""
    if name in plain_labels:
        is_qualifier = 2 * len(plain_labels) >= len(labels) or name == entity.english_label
    else:
        # Most labels that lack a comma must sound like `name`, and less like the whole text.
        match_count = sum(
            get_phonetic_similarity(name, label)
            >= max(_MIN_SIMILARITY, get_phonetic_similarity(text, label) + 0.05)
            for label in plain_labels
        )
        has_reliable_comma = any(map(_COMMA.search, _get_reliable_names(entity)))
        # The labels of a place may be translated, or in a script that hides their sound.
        is_place_name = has_administrative_location(entity) and rest[0].istitle()
        is_qualifier = (
            bool(plain_labels)
            and not has_reliable_comma
            and (
                2 * match_count >= len(plain_labels)
                or (is_place_name and len(plain_labels) == len(labels))
            )
        )
    return (name, rest[0]) if is_qualifier else (text, "")


def _reorder_name(text: str, entity: Entity) -> str | None:
    """Return "Given Surname, rest" if `text` is a person's "Surname, Given, rest", else None."""
    surname, _, remainder = text.partition(", ")
    given_name, separator, rest = remainder.partition(", ")
    if (
        not (given_name[:1].isupper() and may_be_person(entity))
        or given_name.lower() in _NAME_SUFFIXES
        or _REGNAL_SUFFIX.fullmatch(given_name)
    ):
        return None
    space = "" if given_name.endswith(("'", "’", "-")) else " "  # A particle, as in "Жанна д’Арк".
    reordered = f"{given_name}{space}{surname}{separator}{rest}"
    if get_match_key(reordered) in map(get_match_key, entity.labels.values()):
        return reordered
    if not regex.match(r"\p{sc=Cyrl}", text):
        return None  # Other Wikipedias do not invert titles, so the comma precedes a rank.
    latin_name, comma, _ = find_latin_label(entity).partition(",")
    similarity = get_phonetic_similarity(f"{given_name} {surname}", latin_name)
    gain = similarity - get_phonetic_similarity(f"{surname} {given_name}", latin_name)
    if not entity.is_human:
        is_inverted = gain > 0 and similarity > 0.45 and not comma
    elif comma:  # "Charles, Prince of Wales" is not inverted.
        is_inverted = gain > 0.1
    else:  # Nor is a whole name before the comma, as in "Felix III, Pope".
        is_inverted = (
            " " not in surname or get_phonetic_similarity(surname, latin_name) <= similarity + 0.1
        )
    return reordered if is_inverted else None
