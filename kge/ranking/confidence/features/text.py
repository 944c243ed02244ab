"""Features of a name's own text."""

from functools import cache

import numpy as np
import regex

from kge.ranking.confidence.features.arrays import Array, Features, to_columns
from kge.ranking.confidence.features.batch import CandidateBatch, encode_code_points

# Each of these features is the number of the name's characters in the class.
_CHARACTER_CLASSES = {
    feature: regex.compile(pattern)
    for feature, pattern in {
        "characters": r"(?s).",
        "digits": r"\d",
        "latin": r"\p{Latin}",
        "han": r"\p{Han}",
        "katakana": r"\p{Katakana}",
        "hiragana": r"\p{Hiragana}",
        "capitals": r"\p{Lu}",
        "accented": r"(?=\p{Latin})[^\x00-\x7f]",
        "brackets": r"[()（）\[\]]",
        "commas": r"[,，、]",
        "full_stops": r"\.",
        "hyphens": r"[-–]",
        "name_dots": r"[・·＝]",
        "other_marks": r"[:/\"«»“”「」《》'’!?&+]",
    }.items()
}
_WORD_FEATURES = (
    "shortest_word",
    "last_word",
    "repeated_words",
    "lowercase_words",
    "starts_lowercase",
    "is_uppercase",
)


def compute_text_features(batch: CandidateBatch) -> Features:
    values = [name.value for name in batch.names]
    word_rows = list(map(_describe_words, values))
    return {
        **dict(zip(_CHARACTER_CLASSES, _count_characters(values), strict=True)),
        **dict(zip(_WORD_FEATURES, to_columns(word_rows, len(_WORD_FEATURES)), strict=True)),
        "words": batch.word_counts,
    }


def _count_characters(texts: list[str]) -> list[Array]:
    """Return, for each of `_CHARACTER_CLASSES`, the number of its characters in each text."""
    code_points, text_indices = encode_code_points(texts)
    # Each class is one bit of a character's mask.
    masks_by_code_point = np.bincount(code_points)
    distinct = np.flatnonzero(masks_by_code_point)
    masks_by_code_point[distinct] = list(map(_classify_character, distinct.tolist()))
    masks = masks_by_code_point[code_points].astype(np.uint16)
    return [
        np.bincount(text_indices[masks & 1 << bit > 0], minlength=len(texts))
        for bit in range(len(_CHARACTER_CLASSES))
    ]


@cache
def _classify_character(code_point: int) -> int:
    patterns = enumerate(_CHARACTER_CLASSES.values())
    return sum(1 << bit for bit, pattern in patterns if pattern.match(chr(code_point)))


def _describe_words(name: str) -> tuple[int, ...]:
    """Return the values of `_WORD_FEATURES`."""
    words = name.split() or [""]
    return (
        min(map(len, words)),
        len(words[-1]),
        len(words) - len(set(words)),
        sum(map(str.islower, words)),
        name[:1].islower(),
        name.isupper(),
    )
