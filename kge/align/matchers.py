"""Selecting pairs from a score matrix. A pair with a negative score is never selected."""

from collections.abc import Callable

import numpy as np

from kge.align.scorers.base import Matrix, solve_assignment
from kge.align.settings import MatcherName

# A (row, column) index into a score matrix.
Cell = tuple[int, int]

FORBIDDEN_SCORE = -1.0
_MARGIN_WEIGHT = 8
# Unrelated names score about this, so a lower competing score adds no evidence.
_MIN_COMPETING_SCORE = 0.3
# Assumed for a name without competitors, whose margin is unknown and so earns a smaller boost.
_DEFAULT_COMPETING_SCORE = 0.5


def match_greedy(scores: Matrix, threshold: float) -> list[Cell]:
    """Match one to one, in order of descending score (Amaral et al., 2022)."""
    return _match_best_first(scores, min_score=threshold, min_reuse_score=np.inf)


def match_optimal(scores: Matrix, threshold: float) -> list[Cell]:
    """Match one to one, maximizing the sum of the scores' excess over `threshold`.

    Applying `threshold` only after the assignment would let two weak pairs displace a strong one.
    """
    gains = np.where(scores >= threshold, scores.astype(float) - threshold + 1e-9, 0)
    rows, columns = solve_assignment(gains)
    return [cell for cell in zip(rows.tolist(), columns.tolist(), strict=True) if gains[cell]]


def match_many(scores: Matrix, threshold: float) -> list[Cell]:
    """Match greedily, reusing names in pairs that reach `threshold`.

    This is the method of Nevěřilová and Žižková (2024).
    """
    return _match_best_first(scores, min_score=0, min_reuse_score=threshold)


def _match_best_first(scores: Matrix, min_score: float, min_reuse_score: float) -> list[Cell]:
    cells, used_rows, used_columns = [], set(), set()
    for index in np.argsort(-scores, axis=None, kind="stable").tolist():
        cell = row, column = divmod(index, scores.shape[1])
        if scores[cell] < min_score:
            break
        if scores[cell] >= min_reuse_score or not (row in used_rows or column in used_columns):
            used_rows.add(row)
            used_columns.add(column)
            cells.append(cell)
    return sorted(cells)


MATCHERS: dict[MatcherName, Callable[[Matrix, float], list[Cell]]] = {
    "optimal": match_optimal,
    "greedy": match_greedy,
    "many": match_many,
}


def boost_by_margin(scores: Matrix) -> Matrix:
    """Boost each score by its margin over the best competing scores in its row and column.

    No single threshold on similarity works: 0.6 is a match among unrelated names, but noise among
    similar names. No score is lowered, so that one spelling variant does not exclude another.
    """
    margins = scores - (_get_competing_scores(scores) + _get_competing_scores(scores.T).T) / 2
    return np.asarray(1 - (1 - scores) * np.exp(-_MARGIN_WEIGHT * margins.clip(0)))


def _get_competing_scores(scores: Matrix) -> Matrix:
    """Return, for each cell, the highest other score in its row."""
    if scores.shape[1] == 1:
        return np.full_like(scores, _DEFAULT_COMPETING_SCORE)
    sorted_scores = np.sort(scores, axis=1)
    best, second_best = sorted_scores[:, -1:], sorted_scores[:, -2:-1]
    return np.where(scores == best, second_best, best).clip(_MIN_COMPETING_SCORE)
