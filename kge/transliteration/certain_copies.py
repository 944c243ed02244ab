"""Recognizing a name that a Latin-script language keeps, which saves running its model."""

from kge.data import load_data
from kge.languages.codes import LANGUAGES
from kge.terms import Entity
from kge.transliteration import name_kinds
from kge.transliteration.prediction import NamePrediction
from kge.transliteration.source_names import keeps_latin_names
from kge.transliteration.tokenization import clean_label

_SURNAME_FIRST_LANGUAGES = load_data("transliteration")["surname_first_languages"]
_MIN_PERSON_LABELS = 3
_MIN_OTHER_LABELS = 6
_PROBABILITY = 0.98  # Measured on the reranker's entities.


def find_certain_copy(entity: Entity, target: str) -> NamePrediction | None:
    """Return the one name that all Latin labels have, if there are enough of them."""
    if not keeps_latin_names(target):
        return None
    codes = [code for code in entity.labels if code in LANGUAGES]
    latin_codes = sorted(filter(keeps_latin_names, codes), key=lambda code: (code != "en", code))
    min_count = _MIN_PERSON_LABELS if entity.is_human else _MIN_OTHER_LABELS
    if len(latin_codes) < min_count or len({entity.labels[code] for code in latin_codes}) > 1:
        return None
    if entity.is_human and _may_change_personal_name(entity, target, len(codes) > len(latin_codes)):
        return None
    text = clean_label(entity.labels[latin_codes[0]], entity)
    return NamePrediction(text, _PROBABILITY, latin_codes[0], is_copy=True)


def _may_change_personal_name(entity: Entity, target: str, has_other_script: bool) -> bool:
    """Return whether `target` may have its own romanization, regnal name or word order."""
    native_language = name_kinds.get_native_language(entity)
    is_romanized = (
        not keeps_latin_names(native_language) if native_language in LANGUAGES else has_other_script
    )
    is_reordered = target in _SURNAME_FIRST_LANGUAGES and native_language in {"", target}
    return is_romanized or is_reordered or name_kinds.has_regnal_number(entity)
