"""Semantic similarity: each name is encoded as one sentence embedding."""

from collections.abc import Sequence

import numpy as np
from cachetools import LRUCache

from kge.align.scorers.base import Matrix, NameGroup, Scorer, get_distinct_names
from kge.models.encoder import Encoder, Vectors

_MAX_CACHED_NAMES = 30_000  # About 90 MB of LaBSE vectors.
_LEXICAL_WEIGHT = 0.5


class EmbeddingScorer:
    """Scores names by the cosine similarity or the Euclidean distance of their embeddings."""

    def __init__(self, encoder: Encoder, euclidean: bool = False) -> None:
        self._encoder = encoder
        self._is_euclidean = euclidean
        self._cache = LRUCache[str, Vectors](_MAX_CACHED_NAMES)

    def __call__(self, groups: Sequence[NameGroup]) -> list[Matrix]:
        vectors_by_name = self._embed_names(get_distinct_names(groups))
        return [
            self._compare_vectors(
                np.array([vectors_by_name[name] for name in sources]),
                np.array([vectors_by_name[name] for name in targets]),
            )
            for sources, targets in groups
        ]

    def _embed_names(self, names: Sequence[str]) -> dict[str, Vectors]:
        """Return a vector for each of `names`, even if they outnumber the cache's capacity."""
        vectors_by_name = {name: self._cache[name] for name in names if name in self._cache}
        if uncached_names := [name for name in names if name not in vectors_by_name]:
            for name, vector in zip(
                uncached_names, self._encoder.embed_texts(uncached_names), strict=True
            ):
                # A view of one row would keep the array of its whole batch in memory.
                vectors_by_name[name] = self._cache[name] = vector.copy()
        return vectors_by_name

    def _compare_vectors(self, sources: Vectors, targets: Vectors) -> Matrix:
        cosines = np.minimum(sources @ targets.T, 1)
        # The distance between unit vectors is sqrt(2 - 2 * cosine).
        return np.asarray(
            1 / (1 + np.sqrt(2 - 2 * cosines)) if self._is_euclidean else cosines.clip(0)
        )


class CombinedScorer:
    """Raises semantic scores toward higher lexical scores.

    A lower lexical score is ignored, because a translation need not resemble its source.
    """

    def __init__(self, semantic_scorer: Scorer, lexical_scorer: Scorer) -> None:
        self._semantic_scorer = semantic_scorer
        self._lexical_scorer = lexical_scorer

    def __call__(self, groups: Sequence[NameGroup]) -> list[Matrix]:
        return [
            semantic + _LEXICAL_WEIGHT * (lexical - semantic).clip(0)
            for semantic, lexical in zip(
                self._semantic_scorer(groups), self._lexical_scorer(groups), strict=True
            )
        ]
