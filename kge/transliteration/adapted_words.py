"""Rejecting a hypothesis that keeps an English word which the target language is known to adapt.

A Latin-script language copies most names, so the reranker would prefer the copy even then.
"""

from collections.abc import Sequence

from kge.transliteration.generic_words import TemplateEvidence
from kge.transliteration.source_labels import SourceLabel
from kge.transliteration.source_names import REGNAL_ORIGIN, is_romanized
from kge.transliteration.tokenization import get_word_shape

# How many times more probable than the English word its attested replacement must be. Bots copy
# romanized names and those of rulers, so these need less.
_MIN_ODDS = 4
_MIN_ROMANIZED_ODDS = 1
_MIN_REGNAL_ODDS = 0.4
_MIN_PROBABILITY = 0.25


def find_adapted_words(english: SourceLabel, *, is_person: bool) -> set[str]:
    """Return the first word of a personal name if it has another form: Yevgeny, or King Henry."""
    origin, (word, *other_words) = english.source_name.origin, english.source_name.name.words
    if origin == REGNAL_ORIGIN and other_words and get_word_shape(other_words[0]) in {"A", "II"}:
        min_odds = _MIN_REGNAL_ODDS
    elif is_person:
        min_odds = _MIN_ROMANIZED_ODDS if is_romanized(origin) else _MIN_ODDS
    else:
        return set()
    options, attested_texts = english.word_predictions[0]
    threshold = max(_MIN_PROBABILITY, min_odds * options.get(word.lower(), 0))
    replacements = (text for text in attested_texts if text != word.lower())
    return {word for text in replacements if options.get(text, 0) >= threshold}


def find_translated_words(words: Sequence[str], templates: Sequence[TemplateEvidence]) -> set[str]:
    """Return the generic `words`, such as Island, that the best of `templates` translates."""

    def get_kept_probability(word: str) -> float:
        return sum(
            template.english_probability
            for template in templates
            if word.lower() in (template.prefix + template.suffix).lower()
        )

    best = max((template.english_probability for template in templates), default=0)
    return {
        word
        for word in words
        if best >= max(_MIN_PROBABILITY, _MIN_ODDS * get_kept_probability(word))
    }
