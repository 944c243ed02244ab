"""Counting the statistics that the confidence model looks its features up in."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import permutations
from statistics import fmean

from kge.languages.codes import LANGUAGES
from kge.languages.text import get_match_key
from kge.models.hub import fetch_model
from kge.ranking.confidence.statistics import CorpusStatistics, split_words
from kge.terms import Entity

_MIN_LABELS_PER_LANGUAGE = 500  # A language with fewer labels is treated as unseen.
_MIN_SHARED_ITEMS = 100  # A match rate needs this many items with a label in both languages.
_MIN_MATCH_RATE = 0.02
_MIN_ITEMS_PER_CLASS = 5
_MIN_ITEMS_PER_WORD = 3
# Its tokenizer has the frequencies of about 12,000 words in English web text, with their case.
_WEB_TEXT_MODEL = "google-t5/t5-small"
_WORD_START = "\N{LOWER ONE EIGHTH BLOCK}"
_COPYING_CODES = frozenset(
    code
    for code, language in LANGUAGES.items()
    if language.primary_script == "Latn" and not language.respells_names and code[:2] != "en"
)


def count_statistics(entities: list[Entity], english_sentences: Iterable[str]) -> CorpusStatistics:
    label_counts = Counter(code for entity in entities for code in entity.labels)
    known_counts = {
        code: count
        for code, count in label_counts.items()
        if count >= _MIN_LABELS_PER_LANGUAGE and code in LANGUAGES
    }
    class_rates, word_rates = defaultdict(list), defaultdict(list)
    for entity in entities:
        english = entity.labels.get("en", "").lower()
        labels = [label.lower() for code, label in entity.labels.items() if code in _COPYING_CODES]
        if english and labels:
            for class_id in entity.classes:
                class_rates[class_id].append(labels.count(english) / len(labels))
            for word in set(split_words(english)):
                word_rates[word].append(sum(word in label for label in labels) / len(labels))
    return CorpusStatistics(
        label_counts=known_counts,
        match_rates=_compute_match_rates(entities, known_counts),
        class_copy_rates={
            class_id: round(fmean(rates), 2)
            for class_id, rates in class_rates.items()
            if len(rates) >= _MIN_ITEMS_PER_CLASS
        },
        lowercase_rates=_compute_lowercase_rates(entities, english_sentences)
        | _compute_web_lowercase_rates(),
        keep_rates={
            word: round(100 * fmean(rates))
            for word, rates in word_rates.items()
            if len(rates) >= _MIN_ITEMS_PER_WORD
        },
    )


def _compute_match_rates(
    entities: list[Entity], languages: Mapping[str, int]
) -> dict[str, dict[str, float]]:
    shared_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    match_counts: Counter[tuple[str, str]] = Counter()
    for entity in entities:
        codes = sorted(entity.labels.keys() & languages.keys())
        codes_by_key = defaultdict(list)
        for code in codes:
            shared_counts[code].update(codes)
            codes_by_key[get_match_key(entity.labels[code])].append(code)
        for matching_codes in codes_by_key.values():
            match_counts.update(permutations(matching_codes, 2))
    return {
        target: {
            code: round(rate, 2)
            for code, shared_count in counts.items()
            if shared_count >= _MIN_SHARED_ITEMS
            and (rate := match_counts[target, code] / shared_count) >= _MIN_MATCH_RATE
        }
        for target, counts in shared_counts.items()
    }


def _compute_lowercase_rates(entities: list[Entity], sentences: Iterable[str]) -> dict[str, int]:
    """Count each word once per distinct text, because bots repeat a description many times."""
    texts = {
        *sentences,
        *(text for entity in entities for text in entity.names("en")),
        *(text for entity in entities for text in entity.terms("en", "description")),
    }
    counts = Counter(word for text in texts for word in set(split_words(text)))
    return {
        word: round(100 * count / (count + counts[word.capitalize()])) or 1
        for word, count in counts.items()
        if word.islower()
    }


def _compute_web_lowercase_rates() -> dict[str, int]:
    """Return rates for everyday words, which a corpus of names has mostly in titles, or lacks."""
    tokenizer_path = fetch_model(_WEB_TEXT_MODEL, with_weights=False) / "tokenizer.json"
    probabilities = {
        token.removeprefix(_WORD_START): math.exp(log_probability)
        for token, log_probability in json.loads(tokenizer_path.read_bytes())["model"]["vocab"]
        if token.startswith(_WORD_START)
    }
    return {
        word: round(100 * probability / (probability + probabilities.get(word.capitalize(), 0)))
        or 1
        for word, probability in probabilities.items()
        if word.isascii() and word.isalpha() and word.islower() and len(word) > 2
    }
