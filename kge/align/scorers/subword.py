"""Similarity of aligned subwords, after SimAlign (Jalili Sabet et al., 2020)."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from kge.align.scorers.base import (
    Matrix,
    NameGroup,
    build_score_matrix,
    get_distinct_names,
    solve_assignment,
)
from kge.models.encoder import Encoder, Vectors

# Whether each source subword (row) is aligned to each target subword (column).
AlignmentMask = NDArray[np.bool_]
AlignmentStrategy = Callable[[Matrix], AlignmentMask]

# The weight of a pair in the second iteration of itermax, by its number of unaligned subwords.
_ITERMAX_WEIGHTS = np.array([0, 0.9, 1], np.float32)


def _align_argmax(similarities: Matrix) -> AlignmentMask:
    """Align the subwords that are each other's most similar."""
    rows, columns = np.indices(similarities.shape)
    return np.asarray(
        (similarities.argmax(axis=0) == rows)
        & (similarities.argmax(axis=1, keepdims=True) == columns)
    )


def _align_itermax(similarities: Matrix) -> AlignmentMask:
    """Align by argmax, then again among the pairs that have an unaligned subword."""
    mask = _align_argmax(similarities)
    unaligned_counts = (~mask.any(axis=1, keepdims=True)).astype(int) + ~mask.any(axis=0)
    second_mask = _align_argmax(similarities * _ITERMAX_WEIGHTS[unaligned_counts])
    return np.asarray(mask | (second_mask & (unaligned_counts > 0)))


def _align_one_to_one(similarities: Matrix) -> AlignmentMask:
    mask = np.zeros(similarities.shape, bool)
    mask[solve_assignment(similarities)] = True
    return mask


def _align_all_pairs(similarities: Matrix) -> AlignmentMask:
    return np.ones(similarities.shape, bool)


STRATEGIES: dict[str, AlignmentStrategy] = {
    "subword-argmax": _align_argmax,
    "subword-itermax": _align_itermax,
    "subword-match": _align_one_to_one,
    "subword-cosine": _align_all_pairs,
}


class SubwordScorer:
    """Scores two names by the mean similarity of the subwords that a strategy aligns."""

    def __init__(self, encoder: Encoder, strategy: AlignmentStrategy) -> None:
        self._encoder = encoder
        self._strategy = strategy

    def __call__(self, groups: Sequence[NameGroup]) -> list[Matrix]:
        names = get_distinct_names(groups)
        embeddings_by_name = dict(zip(names, self._encoder.embed_tokens(names), strict=True))
        return [
            build_score_matrix(
                [embeddings_by_name[name].vectors for name in sources],
                [embeddings_by_name[name].vectors for name in targets],
                self._score_pair,
            )
            for sources, targets in groups
        ]

    def _score_pair(self, source: Vectors, target: Vectors) -> float:
        similarities = ((source @ target.T + 1) / 2).clip(0, 1)
        return (
            float(similarities[self._strategy(similarities)].mean()) if similarities.size else 0.0
        )
