"""The reranker's features that all hypotheses of an entity share."""

import math

from rapidfuzz import fuzz

from kge.languages.codes import LANGUAGES
from kge.languages.naming import has_personal_name
from kge.transliteration import name_kinds
from kge.transliteration.model_files import TransliterationModel
from kge.transliteration.source_labels import AnalyzedEntity
from kge.transliteration.word_alignment import get_phonetic_name_key

_SCRIPTS = [
    "Latn",
    "Cyrl",
    "Arab",
    "Deva",
    "Hani",
    "Hang",
    "Hebr",
    "Grek",
    "Thai",
    "Geor",
    "Armn",
    "Taml",
    "Beng",
]
# These have enough examples for their own calibration, and share a script with others.
_LANGUAGE_CODES = ["ar", "fa", "ur", "ru", "uk", "hi", "de", "pl", "hu", "tr", "sw", "lv"]


def describe_language(model: TransliterationModel) -> tuple[float, ...]:
    language = LANGUAGES[model.language]
    return (
        *(language.primary_script == script for script in _SCRIPTS),
        *(language.code == code for code in _LANGUAGE_CODES),
        "Kana" in language.scripts,
        language.respells_names,
        model.orthography.english_label_rate,
    )


def describe_entity(analysis: AnalyzedEntity, model: TransliterationModel) -> tuple[float, ...]:
    entity, labels, source_labels, is_international = analysis
    native_language = LANGUAGES.get(name_kinds.get_native_language(entity))
    texts = [label.source_name.name.text for label in source_labels] or [""]
    # Labels that sound alike show that the name is transliterated rather than translated.
    first_key, *other_keys = map(get_phonetic_name_key, texts)
    similarities = [fuzz.ratio(first_key, key) / 100 for key in other_keys] or [0]
    words = (
        zip(source_labels[0].source_name.name.words, source_labels[0].word_predictions, strict=True)
        if source_labels
        else ()
    )
    word_probabilities = [
        (max(options.values(), default=0), options.get(word.lower(), 0), bool(attested_texts))
        for word, (options, attested_texts) in words
    ] or [(0, 0, False)]
    return (
        *map(min, zip(*word_probabilities, strict=True)),
        is_international,
        has_personal_name(entity),
        entity.is_human,
        bool(entity.classes),
        name_kinds.is_common_noun(entity),
        name_kinds.is_creative_work(entity),
        name_kinds.has_regnal_number(entity),
        bool(native_language),
        bool(native_language and native_language.primary_script != "Latn"),
        bool(native_language and {"Hani", "Hang"} & {*native_language.scripts}),
        bool(native_language and native_language.code == model.language),
        any(map(str.isdecimal, texts[0])),
        texts[0].isdecimal(),
        any(map(str.islower, texts[0].split())),
        "," in labels.get("en", ""),
        math.log1p(texts[0].count(" ")),
        math.log(len(labels)) / 3,
        len(source_labels) / 3,
        len(set(labels.values())) / len(labels),
        max([label.weight for label in source_labels[1:]] or [0]),
        max(similarities),
        sum(similarities) / len(similarities),
    )
