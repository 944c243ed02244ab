"""The stored form of transliterated word pairs, from which the n-gram models are built."""

import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import field

from kge.terms import Record
from kge.transliteration.arrays import END_TOKEN_ID, IntArray, get_code_points
from kge.transliteration.tokenization import WordPair, decompose_letters

_MAX_GRAPHONES = 50_000  # Each is stored as one character, below the UTF-16 surrogates.
_PAIRS_PER_BLOCK = 64


class GraphoneCorpus(Record, frozen=True):
    """Word pairs as graphone sequences. They take less space than the n-grams built from them."""

    graphones: list[str]  # Sorted. Each is a source letter followed by its target letters.
    # Code point n encodes `graphones[n - 1]`, and NUL separates the pairs, which are sorted.
    encoded_pairs: str = field(name="words")
    origins: list[str] = field(default_factory=list)  # See `SourceName.origin`.
    encoded_origins: str = ""  # For each pair, the index in `origins` as a code point.

    @classmethod
    def from_segments(
        cls,
        segments_by_pair: Mapping[WordPair, Sequence[str]],
        origins_by_pair: Mapping[WordPair, str],
    ) -> GraphoneCorpus:
        """Encode word pairs, given the target segment of each source letter."""
        sequences_by_pair = {
            pair: [letter + segment for letter, segment in zip(pair[0], segments, strict=True)]
            for pair, segments in sorted(segments_by_pair.items())
        }
        counts = Counter(
            graphone for sequence in sequences_by_pair.values() for graphone in sequence
        )
        graphones = sorted(graphone for graphone, _ in counts.most_common(_MAX_GRAPHONES))
        codes_by_graphone = {graphone: chr(token) for token, graphone in enumerate(graphones, 1)}
        encodings_by_pair = {
            pair: "".join([codes_by_graphone[graphone] for graphone in sequence])
            for pair, sequence in sequences_by_pair.items()
            if codes_by_graphone.keys() >= set(sequence)
        }
        pair_origins = [origins_by_pair.get(pair, "") for pair in encodings_by_pair]
        origins = sorted(set(pair_origins))
        encoded_origins = "".join(chr(bisect_left(origins, origin)) for origin in pair_origins)
        return cls(graphones, "\0".join(encodings_by_pair.values()), origins, encoded_origins)

    @property
    def tokens(self) -> IntArray:
        """All pairs, in the layout that `NGramTrie` expects."""
        return get_code_points(f"\0{self.encoded_pairs}\0")

    @property
    def letters(self) -> IntArray:
        """By token, the code point of the source letter. That of the end token is 0."""
        return get_code_points("".join(["\0", *(graphone[0] for graphone in self.graphones)]))


class PairIndex:
    """Finds the pairs of a source word: its block by binary search, then within the block."""

    def __init__(self, corpus: GraphoneCorpus) -> None:
        self._corpus, tokens = corpus, corpus.tokens
        self._segments = ["", *(graphone[1:] for graphone in corpus.graphones)]
        # The source words, each between two NULs, at the offsets that they have in `tokens`.
        self._sources = corpus.letters.take(tokens).tobytes().decode("utf-32-le")
        offsets = np.flatnonzero(tokens == END_TOKEN_ID)
        self._offsets = offsets.astype(np.int32).data
        self._block_words = [
            self._sources[self._offsets[index] + 1 : self._offsets[index + 1]]
            for index in range(0, len(offsets) - 1, _PAIRS_PER_BLOCK)
        ]

    def find_targets(self, word: str) -> dict[str, str]:
        """Return the origin of each target word that is paired with the lowercase `word`."""
        letters, offsets, corpus = decompose_letters(word), self._offsets, self._corpus
        pattern, block = f"\0{letters}\0", bisect_left(self._block_words, letters)
        # The first match is in the preceding block, or is the first pair of `block`.
        min_index = max(0, block - 1) * _PAIRS_PER_BLOCK
        max_index = min(block * _PAIRS_PER_BLOCK + 1, len(offsets) - 1)
        offset = self._sources.find(pattern, offsets[min_index], offsets[max_index] + 1)
        if offset < 0:
            return {}
        index, origins_by_target = bisect_left(offsets, offset, min_index, max_index), {}
        while self._sources.startswith(pattern, offsets[index]):
            pair = corpus.encoded_pairs[offsets[index] : offsets[index + 1] - 1]
            target = unicodedata.normalize("NFC", pair.translate(self._segments))
            code = corpus.encoded_origins[index : index + 1]
            origins_by_target[target] = code and corpus.origins[ord(code)]
            index += 1
        return origins_by_target
