"""Features that show whether an entity's name stays the same across languages, or is translated."""

import re
from functools import partial
from itertools import chain, repeat
from math import fsum

import numpy as np

from kge.graph.ids import is_entity_id
from kge.languages.codes import LANGUAGES, MUL
from kge.ranking.cache import EntityProfile
from kge.ranking.confidence.features.arrays import MISSING, Features, group_by_length
from kge.ranking.confidence.features.batch import CandidateBatch
from kge.ranking.confidence.statistics import CorpusStatistics, split_words
from kge.terms import Entity

_NOUN_CAPITALIZING_CODES = frozenset(
    code for code, language in LANGUAGES.items() if language.capitalizes_nouns
)
_REGNAL_NUMBER = re.compile(r" [IVX]+\b")
_ENTITY_FEATURES = (
    "label_count",
    "has_mul_label",
    "is_human",
    "has_regnal_number",
    "class_copy_rate",
    "lowercase_label_share",
    "english_starts_lowercase",
    "english_lowercase_word_share",
    "english_word_count",
    *(
        f"{reduction}_word_{rate}"
        for rate in ("lowercase_rate", "keep_rate")
        for reduction in ("min", "mean", "max", "last")
    ),
    "unknown_word_share",
)


def has_regnal_number(name: str) -> bool:
    return bool(_REGNAL_NUMBER.search(name))


def compute_copying_features(batch: CandidateBatch, statistics: CorpusStatistics) -> Features:
    describe_entity = partial(_describe_entity, statistics=statistics)
    return {
        **batch.describe_distinct(batch.profiles, describe_entity, _ENTITY_FEATURES),
        **_compute_english_word_features(batch, statistics),
    }


def _compute_english_word_features(batch: CandidateBatch, statistics: CorpusStatistics) -> Features:
    """Show whether each name has English words that were left untranslated."""
    words_by_name = [name.key.split() for name in batch.names]
    words = list(chain.from_iterable(words_by_name))
    lowercase_rates = np.fromiter(map(statistics.lowercase_rates.get, words, repeat(0)), float)
    keep_rates = np.fromiter(map(statistics.keep_rates.get, words, repeat(MISSING)), float)
    by_name, is_known = group_by_length(words_by_name), keep_rates != MISSING
    return {
        "name_lowercase_rate": by_name.mean(lowercase_rates),
        "name_keep_rate": by_name.mean(keep_rates, is_known),
        "name_translation_rate": by_name.max(100 - keep_rates, is_known),
        "name_known_word_share": by_name.mean(is_known),
    }


def _describe_entity(profile: EntityProfile, statistics: CorpusStatistics) -> tuple[float, ...]:
    """Return the values of `_ENTITY_FEATURES`."""
    entity = profile.entity
    class_rates = [
        statistics.class_copy_rates[class_id]
        for class_id in entity.classes
        if class_id in statistics.class_copy_rates
    ]
    # Lowercase indicates a common noun, except where every noun has a capital.
    initials = [
        label[:1] for code, label in entity.labels.items() if code not in _NOUN_CAPITALIZING_CODES
    ]
    lowercase_count = sum(map(str.islower, initials))
    cased_count = lowercase_count + sum(map(str.isupper, initials))
    words = split_words(entity.english_label)
    return (
        len(entity.labels),
        MUL in entity.labels,
        # The classes of another graph say nothing that the model has learned.
        entity.is_human if any(map(is_entity_id, entity.classes)) else MISSING,
        has_regnal_number(entity.english_label),
        fsum(class_rates) / len(class_rates) if class_rates else MISSING,
        lowercase_count / cased_count if cased_count else MISSING,
        words[0].islower() if words else MISSING,
        sum(map(str.islower, words)) / len(words) if words else MISSING,
        len(words),
        *_describe_words(entity, [word.lower() for word in words], statistics),
    )


def _describe_words(
    entity: Entity, words: list[str], statistics: CorpusStatistics
) -> tuple[float, ...]:
    """Return how ordinary the `words` of the English label are, whatever their letter case."""
    description_words = split_words(entity.descriptions.get("en", ""))
    lowercase_rates = [
        100 if word in description_words else statistics.lowercase_rates.get(word, 0)
        for word in words
    ]
    keep_rates = [statistics.keep_rates[word] for word in words if word in statistics.keep_rates]
    unknown_share = 1 - len(keep_rates) / len(words) if words else MISSING
    return *_summarize_rates(lowercase_rates), *_summarize_rates(keep_rates), unknown_share


def _summarize_rates(rates: list[int]) -> tuple[float, ...]:
    return (min(rates), sum(rates) / len(rates), max(rates), rates[-1]) if rates else (MISSING,) * 4
