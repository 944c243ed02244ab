"""Features that compare a name with the entity's labels in other languages."""

from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz

from kge.languages.codes import LANGUAGES, MUL, get_base_code
from kge.languages.phonetics import romanize_text
from kge.languages.text import get_match_key, strip_accents
from kge.ranking.confidence.features.arrays import (
    MISSING,
    Array,
    Features,
    Groups,
    are_nested,
    compare_pairs,
    divide,
    find_distinct,
    group_by_length,
    to_columns,
    to_word_sets,
)
from kge.ranking.confidence.features.batch import CandidateBatch, count_words
from kge.ranking.confidence.statistics import CorpusStatistics

_MAX_ROMANIZED_LABELS = 6
_MIN_RESPELLING_SIMILARITY = 75
# This power of a match rate gives nearly all the weight to the most closely related languages.
_RELATEDNESS_EXPONENT = 12


class _LabelGroups(NamedTuple):
    """One row for each distinct key among the other labels of each set."""

    by_set: Groups
    keys: Array
    word_sets: Array
    word_counts: Array
    # The number of languages with the label in the target's script, and in other scripts.
    counts: Array
    other_script_counts: Array
    rates: Array  # The highest match rate of those languages.
    relatedness: Array  # The total of those in the target's script.


def compute_agreement_features(batch: CandidateBatch, statistics: CorpusStatistics) -> Features:
    """Count the labels that equal each name, and classify how the others in its script differ."""
    groups = _group_labels(batch, statistics)
    names, labels = batch.by_set.join(groups.by_set)
    other_keys, word_sets, word_counts, counts, other_script_counts, rates, relatedness = (
        column[labels] for column in groups[1:]
    )
    keys = batch.keys[names]
    by_name = batch.group_by_name(names)
    similarities = compare_pairs(fuzz.ratio, keys, other_keys)
    is_equal = similarities == 100
    is_different = ~is_equal & (counts > 0)

    is_subset = are_nested(to_word_sets(batch.keys)[names], word_sets)
    is_respelled = ~is_subset & (similarities >= _MIN_RESPELLING_SIMILARITY)
    is_reaccented = np.zeros(len(names), bool)
    for pair in np.flatnonzero(is_respelled & is_different).tolist():
        is_reaccented[pair] = strip_accents(keys[pair]) == strip_accents(other_keys[pair])
    extra_words = batch.word_counts[names] - word_counts
    differences = {
        "longer": is_subset & (extra_words < 0),
        "shorter": is_subset & (extra_words > 0),
        "reordered": is_subset & (extra_words == 0),
        "reaccented": is_reaccented,
        "respelled": is_respelled & ~is_reaccented,
        "translated": ~is_subset & ~is_respelled,
    }
    return {
        "same_script_labels": by_name.sum(counts),
        "other_script_labels": by_name.sum(other_script_counts),
        "distinct_labels": by_name.sum(counts > 0),
        "agreeing_labels": by_name.sum(counts * is_equal),
        "dissenting_labels": by_name.sum(counts * is_different),
        "agreeing_share": by_name.mean(is_equal, counts),
        "kept_in_other_scripts": by_name.mean(is_equal, other_script_counts),
        "nearest_dissent": by_name.max(similarities, is_different),
        "mean_label_similarity": by_name.mean(similarities, counts),
        "related_label_similarity": by_name.mean(similarities, relatedness),
        "related_agreeing_share": by_name.mean(is_equal, relatedness),
        "match_rate_for": by_name.max(rates, is_equal),
        "match_rate_against": by_name.max(rates, is_different),
        **{
            f"labels_{difference}": by_name.mean(holds & is_different, counts)
            for difference, holds in differences.items()
        },
    }


def _group_labels(batch: CandidateBatch, statistics: CorpusStatistics) -> _LabelGroups:
    keys_by_profile = [profile.label_keys for profile in batch.profiles.values]
    codes = find_distinct(list(chain.from_iterable(keys_by_profile)))
    keys = find_distinct([key for key_by_code in keys_by_profile for key in key_by_code.values()])
    by_profile = group_by_length(keys_by_profile)
    # One row for each label of each set.
    sets, labels = Groups(batch.profiles.indices, by_profile.group_count).join(by_profile)
    language_pairs = [
        _compare_languages(language, code, statistics)
        for language in batch.languages.values
        for code in codes.values
    ]
    pair_indices = batch.languages.indices[sets] * len(codes.values) + codes.indices[labels]
    is_same_script, rates, relatedness = to_columns(language_pairs, 3)[:, pair_indices]

    key_count = max(1, len(keys.values))
    group_ids, indices = np.unique(sets * key_count + keys.indices[labels], return_inverse=True)
    set_indices, key_indices = np.divmod(group_ids, key_count)
    by_key = Groups(indices, len(group_ids))
    return _LabelGroups(
        by_set=batch.group_by_set(set_indices),
        keys=np.array(keys.values, dtype=object)[key_indices],
        word_sets=to_word_sets(keys.values)[key_indices],
        word_counts=count_words(keys.values)[key_indices],
        counts=by_key.sum(is_same_script),
        other_script_counts=by_key.sum(1 - is_same_script),
        rates=by_key.max(rates),
        relatedness=by_key.sum(relatedness),
    )


def _compare_languages(
    language: str, other_code: str, statistics: CorpusStatistics
) -> tuple[bool, float, float]:
    """Return whether two languages share a script, their match rate and their relatedness."""
    is_same_script = other_code in _get_same_script_codes(LANGUAGES[language].primary_script)
    match_rates = statistics.match_rates.get(get_base_code(language), {})
    rate = match_rates.get(get_base_code(other_code), 0.0)
    return is_same_script, rate, is_same_script * rate**_RELATEDNESS_EXPONENT


def compute_phonetic_features(batch: CandidateBatch) -> Features:
    """Compare each romanized name with the English label and with labels in other scripts."""
    entities = [profile.entity for profile in batch.profiles.values]
    profile_indices = batch.profiles.indices[batch.by_set.indices]
    romanized_names, name_word_counts = _romanize_all(name.value for name in batch.names)
    labels_by_profile = [_select_non_latin_labels(entity.labels) for entity in entities]
    romanized_labels, label_word_counts = _romanize_all(chain.from_iterable(labels_by_profile))
    names, labels = Groups(profile_indices, len(entities)).join(group_by_length(labels_by_profile))
    similarities = compare_pairs(
        fuzz.token_sort_ratio, romanized_names[names], romanized_labels[labels]
    )
    extra_words = name_word_counts[names] - label_word_counts[labels]
    by_name = batch.group_by_name(names)

    english_labels = [entity.english_label for entity in entities]
    romanized_english, english_word_counts = (
        column[profile_indices] for column in _romanize_all(english_labels)
    )
    english_keys = np.array(list(map(get_match_key, english_labels)), dtype=object)[profile_indices]
    english_lengths = np.fromiter(map(len, romanized_english), int)
    english_features = {
        "similarity": compare_pairs(fuzz.ratio, batch.keys, english_keys),
        "word_similarity": compare_pairs(fuzz.token_set_ratio, batch.keys, english_keys),
        "phonetic_similarity": compare_pairs(fuzz.ratio, romanized_names, romanized_english),
        "word_ratio": divide(name_word_counts, english_word_counts),
        "length_ratio": divide(np.fromiter(map(len, romanized_names), int), english_lengths),
    }
    return {
        "max_phonetic_similarity": by_name.max(similarities),
        "mean_phonetic_similarity": by_name.mean(similarities),
        "non_latin_labels_longer": by_name.mean(extra_words < 0),
        "non_latin_labels_shorter": by_name.mean(extra_words > 0),
        **{
            f"english_{feature}": np.where(english_lengths > 0, values, MISSING)
            for feature, values in english_features.items()
        },
    }


def compare_with_existing_label(batch: CandidateBatch) -> Array:
    """Return the similarity of each name to the label in its own language, both romanized."""
    labels = [entry.entity.labels.get(entry.language, "") for entry in batch.candidate_sets]
    romanized_labels = np.array(list(map(_romanize, labels)), dtype=object)[batch.by_set.indices]
    romanized_names = np.array([_romanize(name.value) for name in batch.names], dtype=object)
    return compare_pairs(fuzz.ratio, romanized_names, romanized_labels)


def _select_non_latin_labels(labels: dict[str, str]) -> list[str]:
    codes = sorted(labels.keys() - _get_same_script_codes("Latn"), reverse=True)
    return [labels[code] for code in codes[:_MAX_ROMANIZED_LABELS]]


def _romanize_all(names: Iterable[str]) -> tuple[Array, Array]:
    """Return the romanized match key of each name, and its number of words."""
    keys = list(map(_romanize, names))
    return np.array(keys, dtype=object), count_words(keys)


@cache
def _get_same_script_codes(script: str) -> frozenset[str]:
    codes = (code for code, language in LANGUAGES.items() if language.primary_script == script)
    return frozenset({MUL, *codes})


@lru_cache(maxsize=1 << 14)
def _romanize(name: str) -> str:
    return get_match_key(romanize_text(name.replace("・", " ").replace("·", " ")))
