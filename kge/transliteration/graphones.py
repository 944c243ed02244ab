"""Segmenting word pairs into graphones: a source letter and the target letters that it produces.

"smith" and "смит" become s:с m:м i:и t:т h:. The probability of each target segment, given a
source letter, is estimated by expectation maximization (EM). Pairs with equal lengths are
processed together, as one array.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np

from kge.transliteration.arrays import FloatArray, IntArray
from kge.transliteration.tokenization import WordPair

_MAX_SEGMENT_LENGTH = 3
# By segment length. Without a prior, EM drifts to long segments, which match few words.
_LENGTH_PRIOR = np.array([0.5, 1, 0.02, 0.0005])
_EM_ITERATION_COUNT = 5
_MAX_TRAINING_PAIRS = 10_000
_PAIRS_PER_BATCH = 4096
_MIN_PROBABILITY = 1e-7


class Segmentation(NamedTuple):
    segments: tuple[str, ...]  # The target word, in one segment per source letter.
    # The log-likelihood ratio per target letter, against a model that ignores the source word.
    log_gain: float


class _Lattice(NamedTuple):
    """All possible segmentations of pairs with one source length and one target length."""

    pairs: Sequence[WordPair]
    letter_ids: IntArray  # By source position and pair.
    segment_ids: IntArray  # By segment length, segment end and pair.


class _Vocabulary:
    """The IDs of the source letters and target segments of the training pairs.

    Letter ID 0 is an unknown letter. Segment ID 0 is an impossible segment, and -1 an unknown one.
    """

    def __init__(self, pairs: Sequence[WordPair]) -> None:
        letters = {letter for source, _ in pairs for letter in source}
        segments = {
            target[start : start + length]
            for _, target in pairs
            for length in range(_MAX_SEGMENT_LENGTH + 1)
            for start in range(len(target))
        }
        self.ids_by_letter = {letter: index for index, letter in enumerate(sorted(letters), 1)}
        self.ids_by_segment = {segment: index for index, segment in enumerate(sorted(segments), 1)}

    def build_lattices(self, pairs: Sequence[WordPair]) -> Iterator[_Lattice]:
        pairs_by_lengths = defaultdict(list)
        for source, target in pairs:
            if len(target) <= _MAX_SEGMENT_LENGTH * len(source):
                pairs_by_lengths[len(source), len(target)].append((source, target))
        for (_, target_length), group in pairs_by_lengths.items():
            for batch in batched(group, _PAIRS_PER_BATCH):
                letter_ids = [
                    [self.ids_by_letter.get(letter, 0) for letter in source] for source, _ in batch
                ]
                segment_ids = np.zeros(
                    (_MAX_SEGMENT_LENGTH + 1, target_length + 1, len(batch)), np.int64
                )
                segment_ids[0] = self.ids_by_segment[""]
                for length in range(1, _MAX_SEGMENT_LENGTH + 1):
                    for end in range(length, target_length + 1):
                        segment_ids[length, end] = [
                            self.ids_by_segment.get(target[end - length : end], -1)
                            for _, target in batch
                        ]
                yield _Lattice(batch, np.array(letter_ids).T, segment_ids)


def segment_pairs(
    pairs: Sequence[WordPair], training_pairs: Sequence[WordPair]
) -> dict[WordPair, Segmentation]:
    """Segment `pairs` with a model of `training_pairs`, omitting those whose target is too long."""
    if not training_pairs:
        return {}
    training_pairs = training_pairs[:: len(training_pairs) // _MAX_TRAINING_PAIRS + 1]
    vocabulary = _Vocabulary(training_pairs)
    probabilities = _estimate_probabilities(vocabulary, training_pairs)
    letters, counts = np.unique(
        [letter for _, target in training_pairs for letter in target], return_counts=True
    )
    unigram_scores = dict(
        zip(letters.tolist(), np.log(counts / counts.sum()).tolist(), strict=True)
    )
    unknown_letter_score = min(unigram_scores.values())
    segmentations = {}
    for lattice in vocabulary.build_lattices(pairs):
        best_paths = _find_best_paths(lattice, probabilities)
        for (source, target), boundaries, score in zip(lattice.pairs, *best_paths, strict=True):
            baseline = sum(unigram_scores.get(letter, unknown_letter_score) for letter in target)
            segmentations[source, target] = Segmentation(
                segments=tuple([target[start:end] for start, end in pairwise(boundaries)]),
                log_gain=(score - baseline) / len(target),
            )
    return segmentations


def _estimate_probabilities(vocabulary: _Vocabulary, pairs: Sequence[WordPair]) -> FloatArray:
    """Return the EM estimate of P(segment | letter), by letter ID and segment ID."""
    lattices = list(vocabulary.build_lattices(pairs))
    probabilities = np.ones((len(vocabulary.ids_by_letter) + 1, len(vocabulary.ids_by_segment) + 2))
    probabilities[:, 0] = 0
    for _ in range(_EM_ITERATION_COUNT):
        counts = np.zeros_like(probabilities)
        for lattice in lattices:
            # Flat indices, for which `np.add.at` is much faster.
            indices = lattice.letter_ids[:, None, None] * counts.shape[1] + lattice.segment_ids
            expected_counts = _compute_expected_counts(lattice, probabilities)
            np.add.at(counts.ravel(), indices.ravel(), expected_counts.ravel())
        probabilities = counts / (counts.sum(axis=1, keepdims=True) + 1) + _MIN_PROBABILITY
        probabilities[:, 0] = 0
    return probabilities


def _compute_edge_weights(lattice: _Lattice, probabilities: FloatArray) -> FloatArray:
    """Return the edge weights by source position, segment length, segment end and pair."""
    edge_probabilities = probabilities[lattice.letter_ids[:, None, None], lattice.segment_ids]
    return edge_probabilities * _LENGTH_PRIOR[:, None, None]


def _extend_paths(path_weights: FloatArray, edge_weights: FloatArray) -> FloatArray:
    """Return the path weights after one more source letter, by segment length, end and pair."""
    extended = np.zeros_like(edge_weights)
    end_count = len(path_weights)
    for length in range(min(_MAX_SEGMENT_LENGTH + 1, end_count)):
        extended[length, length:] = (
            edge_weights[length, length:] * path_weights[: end_count - length]
        )
    return extended


def _compute_expected_counts(lattice: _Lattice, probabilities: FloatArray) -> FloatArray:
    """Return the expected count of each edge, by the forward-backward algorithm."""
    edge_weights = _compute_edge_weights(lattice, probabilities)
    counts = np.empty_like(edge_weights)
    forward, backward = np.zeros((2, *edge_weights.shape[2:]))
    forward[0] = 1
    for position, weights in enumerate(edge_weights):
        counts[position] = _extend_paths(forward, weights)
        forward = counts[position].sum(axis=0)
    backward[-1] = 1 / forward[-1]
    for position in reversed(range(len(edge_weights))):
        counts[position] *= backward
        suffix_weights, backward = edge_weights[position] * backward, np.zeros_like(backward)
        for length in range(min(_MAX_SEGMENT_LENGTH + 1, len(backward))):
            backward[: len(backward) - length] += suffix_weights[length, length:]
    return counts


def _find_best_paths(
    lattice: _Lattice, probabilities: FloatArray
) -> tuple[list[list[int]], list[float]]:
    """Return the segment boundaries and log probability of each pair's Viterbi path.

    The length prior influences the choice of path, but is not part of its probability.
    """
    edge_weights = _compute_edge_weights(lattice, probabilities)
    best_weights, backpointers = np.zeros(edge_weights.shape[2:]), []
    best_weights[0] = 1
    for weights in edge_weights:
        extended = _extend_paths(best_weights, weights)
        backpointers.append(extended.argmax(axis=0))
        best_weights = extended.max(axis=0)
    pair_indices = np.arange(len(lattice.pairs))
    ends, scores = [np.full(len(pair_indices), len(best_weights) - 1)], np.log(best_weights[-1])
    for best_lengths in reversed(backpointers):
        lengths = best_lengths[ends[-1], pair_indices]
        scores -= np.log(_LENGTH_PRIOR[lengths])
        ends.append(ends[-1] - lengths)
    return np.array(ends[::-1]).T.tolist(), scores.tolist()
