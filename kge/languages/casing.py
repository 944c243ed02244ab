"""The letter case of a label's first word, decided from the entity's other names."""

import regex

from kge.data import load_data
from kge.languages.codes import LANGUAGES, get_base_code
from kge.languages.naming import get_non_latin_labels
from kge.languages.orthography import get_orthography
from kge.terms import Entity

_DATA = load_data("letter_case")
_REFERENCE_CODES = load_data("orthography")["flags"]["is_case_reference"]
_PROPER_WORDS = {
    *_DATA["english"]["proper_words"].split(),
    *(language.name for language in LANGUAGES.values()),
}
_PROPER_ADJECTIVE = regex.compile(_DATA["english"]["proper_adjective"])
_COMMON_WORDS = frozenset(_DATA["english"]["common_words"].split())
_TAXON_CLASS_ID = "Q16521"
# The number of languages that must write a lowercase name alike for it to count as a brand.
_MIN_BRAND_LANGUAGES = 4


def convert_to_lowercase(text: str, language: str) -> str:
    """Return `text` in lowercase by the rules of `language`: "İzmir" is "izmir" in Turkish."""
    if get_orthography(language).has_dotless_i:
        text = text.replace("I", "ı")
    return text.replace("İ", "i").lower()


def apply_mid_sentence_case(label: str, entity: Entity, language: str) -> str:
    """Return `label` as written mid-sentence, without a capital that only its position required."""
    if entity.taxon_name and label.lower() == entity.taxon_name.lower():
        return entity.taxon_name
    orthography, first_word = get_orthography(language), label.partition(" ")[0]
    has_no_capital = label[:1] == label[:1].lower() and not orthography.capitalizes_nouns
    if has_no_capital or _is_scientific_name(label, entity):
        return label
    initial_length = 2 if label[:2] == orthography.capital_digraph else 1
    initial, rest = label[:initial_length], label[initial_length:]
    # A name that other languages share keeps its dotted i in Turkish.
    shared_name = initial.lower() + rest
    is_shared = shared_name in entity.labels.values()
    if (tail := first_word[initial_length:]) != tail.lower():  # "IPhone", but also "NATO".
        return shared_name if is_shared else label
    if entity.is_human or (reference := _find_lowercase_label(entity, language)) is None:
        return label
    if orthography.capitalizes_nouns:
        if is_shared and _is_brand(shared_name, entity):
            return shared_name
        is_single_noun = label == first_word and reference.islower()
        return initial.upper() + rest if is_single_noun else label
    uncapitalized = shared_name if is_shared else convert_to_lowercase(initial, language) + rest
    # "economy of France" contains a proper noun, which another language may put first.
    if reference != reference.lower() and uncapitalized == uncapitalized.lower():
        return label
    return label if _starts_with_proper_word(label, entity, language) else uncapitalized


def _is_scientific_name(label: str, entity: Entity) -> bool:
    """Return whether `label` names a taxon by its genus, or as another language does."""
    genus = (entity.taxon_name or "").partition(" ")[0]
    return bool(genus or _TAXON_CLASS_ID in entity.classes) and (
        label.startswith(f"{genus} ") or (" " in label and label in entity.labels.values())
    )


def _find_lowercase_label(entity: Entity, language: str) -> str | None:
    """Return a label whose lowercase initial shows that the name is a common noun, or None."""
    english_label = entity.english_label
    if english_label[:1].islower():
        return english_label
    # An English capital is inconclusive for the reference languages, which do not capitalize
    # the names of languages and months.
    if english_label and not get_orthography(language).is_case_reference:
        return None
    labels = [entity.labels[code] for code in _REFERENCE_CODES if code in entity.labels]
    lowercase_labels = [label for label in labels if label[:1].islower()]
    return lowercase_labels[0] if 2 * len(lowercase_labels) > len(labels) else None


def _is_brand(name: str, entity: Entity) -> bool:
    """Return whether the lowercase `name` is a name in every language, rather than a loanword."""
    if any(class_id in _DATA["brand_classes"] for class_id in entity.classes):
        return True
    if name in get_non_latin_labels(entity) or any(map(str.isdigit, name)):
        return True
    codes = {get_base_code(code) for code, label in entity.labels.items() if label == name}
    is_unanimous = all(label.lower() == name for label in entity.labels.values())
    return is_unanimous and len(codes) >= _MIN_BRAND_LANGUAGES and bool(entity.classes)


def _starts_with_proper_word(label: str, entity: Entity, language: str) -> bool:
    """Return whether the first word keeps a capital that the reference languages lack."""
    first_word, space, _ = label.partition(" ")
    # A name that non-Latin languages keep in Latin script is a title or a Latin term.
    if space and label in get_non_latin_labels(entity) and label.isascii():
        return True
    if entity.english_label or not get_orthography(language).capitalizes_proper_adjectives:
        return False  # A lowercase English label shows that there is no proper adjective.
    if get_base_code(language) != "en":
        return bool(space)
    if first_word.partition("-")[0] in _PROPER_WORDS:
        return True
    is_adjective = bool(space and _PROPER_ADJECTIVE.fullmatch(first_word))
    return is_adjective and first_word.lower() not in _COMMON_WORDS
