"""How much a text looks like a name in the target language, by character n-grams."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kge.transliteration.arrays import (
    END_TOKEN_ID,
    FloatArray,
    IntArray,
    get_code_points,
    sum_by_sequence,
)
from kge.transliteration.ngram_trie import NGramTrie
from kge.transliteration.ngrams import NGramModel

_ORDER = 6
_UNKNOWN_CHARACTER = "\1"


class CharacterScores(NamedTuple):
    """By name, statistics of the log probabilities of its lowercase characters and of its end."""

    total: FloatArray
    mean: FloatArray
    minimum: FloatArray
    end: FloatArray


class CharacterModel:
    def __init__(self, names: Sequence[str]) -> None:
        code_points = get_code_points("\0".join(["", *names, _UNKNOWN_CHARACTER, ""]))
        is_known = np.bincount(code_points, minlength=code_points.max() + 2) > 0
        # By code point. The last element is for all higher code points.
        self._tokens = np.where(is_known, is_known.cumsum() - 1, ord(_UNKNOWN_CHARACTER))
        self._tokens = self._tokens.astype(np.int32)
        self._model = NGramModel(NGramTrie(self._tokens.take(code_points), _ORDER))

    def score_names(self, names: Sequence[str]) -> CharacterScores:
        tokens = self._encode_names(names)
        scores, ends = self._model.score_sequences(tokens), np.flatnonzero(tokens == END_TOKEN_ID)
        totals = sum_by_sequence(tokens, scores)
        return CharacterScores(
            total=totals,
            mean=totals / np.diff(ends),
            minimum=np.minimum.reduceat(scores, ends[:-1]),
            end=scores[ends[1:] - 1],
        )

    def score_totals(self, names: Sequence[str]) -> FloatArray:
        """Return the log probability of each name."""
        tokens = self._encode_names(names)
        return sum_by_sequence(tokens, self._model.score_sequences(tokens))

    def _encode_names(self, names: Sequence[str]) -> IntArray:
        texts = (name.lower().replace("\0", _UNKNOWN_CHARACTER) for name in names)
        code_points = get_code_points("\0".join(["", *texts, ""]))
        return self._tokens.take(code_points, mode="clip")
