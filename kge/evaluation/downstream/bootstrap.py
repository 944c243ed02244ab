"""Measures on several versions of a graph, with intervals from a paired cluster bootstrap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from kge.evaluation.measures import compute_interval, resample_clusters


class Observation(NamedTuple):
    """One item's share of a measure, which is the sum of the values over that of the weights."""

    cluster: str  # An entity ID. Its items are correlated, so they are resampled together.
    values: Sequence[float]  # For the graphs before, after and, if there is one, the real graph.
    weight: float = 1


class Percentage(Struct, frozen=True):
    value: float
    interval: tuple[float, float]  # The 95% percentile interval.


class Comparison(Struct, frozen=True):
    """One measure on each graph."""

    count: int  # The denominator: a number of entities, names, questions, mentions or triples.
    gain: Percentage  # `after` minus `before`, in points.
    before: Percentage
    after: Percentage
    real: Percentage | None = None

    def list_percentages(self) -> list[Percentage]:
        return [self.before, self.after, *([self.real] if self.real else [])]


def compare_graphs(observations: Sequence[Observation]) -> Comparison:
    """Return a measure on each graph. The weights of `observations` must not sum to 0."""
    # Every graph is measured on the same resamples, which pairs them.
    totals = resample_clusters(
        [entry.cluster for entry in observations],
        [(entry.weight, *entry.values) for entry in observations],
    )
    totals = totals[totals[:, 0] > 0]
    by_graph = 100 * totals[:, 1:].T / totals[:, 0]
    gain = by_graph[1] - by_graph[0]
    return Comparison(round(totals[0, 0]), *map(_summarize_resamples, (gain, *by_graph)))


def _summarize_resamples(values: NDArray[np.float64]) -> Percentage:
    """Summarize `values`, of which the first is the sample's and the others its resamples'."""
    return Percentage(round(float(values[0]), 2), compute_interval(values[1:]))
