"""Statistics about languages, classes and English words, from which features are looked up."""

import re
from typing import Literal

from msgspec import Struct

from kge.terms import Entity

EntityType = Literal["person", "ordinary words", "other"]
_MIN_ORDINARY_LOWERCASE_RATE = 30

split_words = re.compile(r"[^\W\d_]+").findall


class CorpusStatistics(Struct, frozen=True):
    """Counted on other entities than those that the trees are fitted to."""

    label_counts: dict[str, int] = {}  # By language.
    # By target language and other language: how often their labels are equal.
    match_rates: dict[str, dict[str, float]] = {}
    # By class: how often a label in Latin script equals the English label.
    class_copy_rates: dict[str, float] = {}
    # By English word, in percent: how often it is written in lowercase. Names have no entry.
    lowercase_rates: dict[str, int] = {}
    # By word of an English label, in percent: how often the labels in Latin script keep it.
    keep_rates: dict[str, int] = {}


def classify_entity(entity: Entity, statistics: CorpusStatistics) -> EntityType:
    """Return the group in which the calibration of an entity's label is measured."""
    if entity.is_human:
        return "person"
    words = split_words(entity.english_label)
    is_ordinary = all(
        word.islower()
        or statistics.lowercase_rates.get(word.lower(), 0) >= _MIN_ORDINARY_LOWERCASE_RATE
        for word in words
    )
    return "ordinary words" if words and is_ordinary else "other"
