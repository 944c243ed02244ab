"""The scorer interface, and matrix operations that scorers share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A score from 0 to 1 for each source name (row) and target name (column).
Matrix = NDArray[np.float32]
# Source names and target names to compare. Neither sequence is empty.
NameGroup = tuple[Sequence[str], Sequence[str]]
# Scores many groups per call, so that a model can fill its batches.
Scorer = Callable[[Sequence[NameGroup]], list[Matrix]]


def build_score_matrix[T](
    sources: Sequence[T], targets: Sequence[T], score_pair: Callable[[T, T], float]
) -> Matrix:
    return np.array(
        [[score_pair(source, target) for target in targets] for source in sources], np.float32
    )


def solve_assignment(gains: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the rows and columns of the one-to-one assignment with the maximum total gain."""
    from scipy.optimize import linear_sum_assignment  # The import takes longer than a small job.

    rows, columns = linear_sum_assignment(gains, maximize=True)
    return rows, columns


def get_distinct_names(groups: Sequence[NameGroup]) -> list[str]:
    return list(dict.fromkeys(name for group in groups for names in group for name in names))
