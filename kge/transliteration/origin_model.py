"""How a word's origin shifts its spelling: "ch" is ш in a French name and ч in an English one."""

from collections.abc import Sequence

import numpy as np

from kge.transliteration.arrays import (
    END_TOKEN_ID,
    FloatArray,
    IntArray,
    KeyCounts,
    get_code_points,
    sum_by_sequence,
)
from kge.transliteration.graphone_corpus import GraphoneCorpus

_PSEUDOCOUNT = 1.5


class OriginModel:
    """Compares how often one origin and all origins turn two letters into two graphones."""

    def __init__(self, corpus: GraphoneCorpus) -> None:
        self._ids_by_origin = {origin: index for index, origin in enumerate(corpus.origins)}
        self._letter_ids = np.unique(corpus.letters, return_inverse=True)[1]  # By token.
        bigrams = self._encode_bigrams(corpus.tokens, get_code_points(corpus.encoded_origins))
        distinct_bigrams, counts = np.unique(bigrams, return_counts=True)
        self._counts = [KeyCounts(keys, counts) for keys in self._get_keys(distinct_bigrams)]

    def score_sequences(self, tokens: IntArray, origins: Sequence[str]) -> FloatArray:
        """Return a log-likelihood ratio for each sequence. It is 0 if its origin is unknown."""
        origin_ids = np.array([self._ids_by_origin.get(origin, -1) for origin in origins])
        keys = self._get_keys(self._encode_bigrams(tokens, origin_ids))
        graphones, letters, origin_graphones, origin_letters = map(
            KeyCounts.get_counts, self._counts, keys, strict=True
        )
        expected = origin_letters * graphones / np.maximum(letters, 1)
        ratios = (origin_graphones + _PSEUDOCOUNT) / (expected + _PSEUDOCOUNT)
        return sum_by_sequence(tokens, np.log(ratios))

    def _encode_bigrams(self, tokens: IntArray, origin_ids: IntArray) -> IntArray:
        """Return each bigram as a number whose three digits are its origin and its tokens."""
        base, lengths = len(self._letter_ids), np.diff(np.flatnonzero(tokens == END_TOKEN_ID))
        bigrams = (origin_ids.astype(np.int64) * base).repeat(lengths)
        bigrams += tokens[:-1]
        bigrams *= base
        bigrams += tokens[1:]
        return bigrams

    def _get_keys(self, bigrams: IntArray) -> list[IntArray]:
        """Return the graphone bigrams and the letter bigrams, without and with their origin."""
        base = len(self._letter_ids)
        graphones = bigrams % base**2
        letters = self._letter_ids[graphones // base] * base + self._letter_ids[graphones % base]
        return [graphones, letters, bigrams, bigrams - graphones + letters]
