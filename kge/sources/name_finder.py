"""Finds a name's translation in a sentence that was translated without markers.

A log-linear model scores each span of the translation against the alternative that the name is
absent. It needs no neural model. `benchmarks/name_finder.py` fits its weights and measures it.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, get_args

import numpy as np
import regex
from numpy.typing import NDArray
from rapidfuzz import fuzz, process

from kge.data import load_data
from kge.languages.phonetics import get_phonetic_key
from kge.languages.text import get_text_width, normalize_text
from kge.languages.word_boundaries import UNSPACED_SCRIPT_CLASS

Features = dict[str, NDArray[Any]]  # By feature name, one value per span.
_TokenClass = Literal[
    "edge", "quote", "punctuation", "number", "particle", "katakana", "hiragana", "unspaced",
    "opening_word", "capitalized", "short_word", "lowercase", "caseless",
]  # fmt: skip

_MIN_PROBABILITY = 0.5
# The number of spans is quadratic in this, and an ordinary sentence is far shorter.
_MAX_SENTENCE_LENGTH = 400
_MAX_WIDTH_RATIO = 4
_SIMILARITY_FLOOR = 0.5  # Unrelated strings reach about this similarity.
_MAX_SHORT_WORD_LENGTH = 3

_PARTICLES = load_data("name_particles")
_UNSPACED = f"[{UNSPACED_SCRIPT_CLASS}]"
_TOKEN = regex.compile(
    r"(?P<particle>(?<=\S)\L<suffixes>\b|\L<words>)"
    # A character that the model lacks, which is decoded as U+FFFD, is usually a quotation mark.
    r"|(?P<quote>(?<![a-zA-Z])['’]|['’](?!\w)|(?!['’])[\p{Quotation_Mark}《》\[\]【】\ufffd])"
    r"|(?P<number>\d+)|(?P<katakana>[\p{sc=Kana}ー]+)|(?P<hiragana>\p{sc=Hira})"
    rf"|(?P<unspaced>(?=\w)(?={_UNSPACED})\X)|(?P<caseless>\p{{Hangul}}+?(?=\L<suffixes>?\b))"
    rf"|(?P<word>[\w--{_UNSPACED}--\p{{Hangul}}]+|\p{{Hangul}}+)|(?P<punctuation>\S)",
    regex.V1,
    suffixes=_PARTICLES["suffixes"],
    words=_PARTICLES["words"],
)
_WORD = regex.compile(r"\w+")


def find_name(
    source_name: str, source_sentence: str, translated_sentence: str, hints: Sequence[str] = ()
) -> str | None:
    """Return the part of `translated_sentence` that translates `source_name`, or None if unsure.

    Args:
        source_name: The name in the source language.
        source_sentence: The sentence that was translated. It should contain `source_name`.
        translated_sentence: Its translation, in any language.
        hints: Likely forms of the name in that language, such as its translation in isolation.
    """
    spans, features = extract_span_features(
        source_name, source_sentence, translated_sentence, hints
    )
    if not spans:
        return None
    weights = load_data("name_finder_weights")
    odds = np.exp(np.array([weights[name] for name in features]) @ np.array([*features.values()]))
    best_index = int(np.argmax(odds))
    probability = odds[best_index] / (1 + odds.sum())  # The 1 is the odds that the name is absent.
    return spans[best_index] if probability >= _MIN_PROBABILITY else None


def extract_span_features(
    source_name: str, source_sentence: str, translated_sentence: str, hints: Sequence[str]
) -> tuple[list[str], Features]:
    """Return the spans that may translate `source_name`, and their features. See `find_name`."""
    name, source, text = map(normalize_text, (source_name, source_sentence, translated_sentence))
    if not (name and text) or max(len(source), len(text)) > _MAX_SENTENCE_LENGTH:
        return [], {}
    tokens = list(_TOKEN.finditer(text))
    classes = np.array([*map(_classify_token, tokens), "edge"])  # Index -1 is the edge too.
    offsets = np.cumsum([0, *(get_text_width(token[0]) + 1 for token in tokens)], dtype=float)
    offsets -= np.cumsum([0, *(text[token.end() : token.end() + 1] != " " for token in tokens)])

    # Span i consists of the tokens from starts[i] up to, but excluding, ends[i].
    word_indices = np.flatnonzero(~np.isin(classes, ("edge", "quote", "punctuation")))
    starts, lasts = (word_indices[indices] for indices in np.triu_indices(len(word_indices)))
    width_ratios = (offsets[lasts + 1] - offsets[starts] + 2) / (get_text_width(name) + 2)
    is_plausible = np.abs(np.log(width_ratios)) < np.log(_MAX_WIDTH_RATIO)
    starts, ends = starts[is_plausible], lasts[is_plausible] + 1
    if not len(starts):
        return [], {}
    ranges = list(zip(starts.tolist(), ends.tolist(), strict=True))
    spans = [text[tokens[start].start() : tokens[end - 1].end()] for start, end in ranges]

    def sum_over_spans(values_by_token: NDArray[Any]) -> NDArray[Any]:
        totals = np.cumulative_sum(values_by_token, dtype=float, include_initial=True)
        return np.asarray(totals[ends] - totals[starts])

    name_index = max(0, source.lower().find(name.lower()))
    before, after = source[:name_index], source[name_index + len(name) :]
    keys = [get_phonetic_key(token[0]) for token in tokens]
    name_similarity = _compare(
        ["".join(keys[start:end]) for start, end in ranges], [_join_keys(name)]
    )
    hint_similarity = _compare([span.lower() for span in spans], [hint.lower() for hint in hints])
    # Positive for a token that resembles a word of the name, and negative for another source word.
    affinity = _compare(keys, _split_keys(name)) - _compare(keys, _split_keys(f"{before} {after}"))
    log_width_ratio = np.log(width_ratios[is_plausible])
    left_share, right_share = offsets[starts] / offsets[-1], 1 - offsets[ends] / offsets[-1]
    is_quote, is_capitalized = classes == "quote", classes == "capitalized"
    features = {
        "bias": np.ones(len(spans)),
        "name_similarity": name_similarity,
        "name_copied": np.array([span.lower() == name.lower() for span in spans]),
        "hint_similarity": hint_similarity,
        "hint_copied": hint_similarity == 1,
        "name_words": sum_over_spans(np.maximum(affinity, 0)),
        "other_words": sum_over_spans(np.maximum(-affinity, 0)),
        "longer": np.maximum(log_width_ratio, 0),
        "shorter": np.maximum(-log_width_ratio, 0),
        "left_shift": np.abs(left_share - len(before) / len(source or name)),
        "right_shift": np.abs(right_share - len(after) / len(source or name)),
        "both_first": (starts == word_indices[0]) & (not before),
        "both_last": (ends > word_indices[-1]) & (not _WORD.search(after)),
        "quoted": is_quote[starts - 1] & is_quote[ends],
        "inner_quotes": sum_over_spans(is_quote),
        "inner_punctuation": sum_over_spans(classes == "punctuation")
        * name.replace(" ", "").isalnum(),
        "inner_particles": sum_over_spans(classes == "particle"),
        "capitalized_words": sum_over_spans(is_capitalized) * (not name.islower()),
        "case_mismatch": is_capitalized[starts] & name.islower(),
    }
    boundaries = {"before": starts - 1, "first": starts, "last": ends - 1, "after": ends}
    for boundary, indices in boundaries.items():
        boundary_classes = classes[indices]
        features |= {f"{boundary}_{key}": boundary_classes == key for key in get_args(_TokenClass)}
    return spans, features


def _classify_token(token: regex.Match[str]) -> str | None:
    word = token[0]
    if token.lastgroup != "word":
        return token.lastgroup
    if word[0].isupper():
        return "capitalized" if _WORD.search(token.string, 0, token.start()) else "opening_word"
    if not word[0].islower():
        return "caseless"
    return "short_word" if len(word) <= _MAX_SHORT_WORD_LENGTH else "lowercase"


@lru_cache(1024)
def _split_keys(text: str) -> list[str]:
    return [get_phonetic_key(word) for word in _WORD.findall(text)]


def _join_keys(text: str) -> str:
    return "".join(_split_keys(text))


def _compare(texts: Sequence[str], references: Sequence[str]) -> NDArray[np.float64]:
    """Return each text's best similarity to `references`, from 0 (unrelated) to 1 (equal)."""
    ratios = process.cdist(texts, list(filter(None, references)), scorer=fuzz.ratio) / 100
    best_ratios = ratios.max(axis=1, initial=_SIMILARITY_FLOOR)
    return np.asarray((best_ratios - _SIMILARITY_FLOOR) / (1 - _SIMILARITY_FLOOR))
