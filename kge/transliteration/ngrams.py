"""An interpolated Kneser-Ney model of the n-grams in a trie, in either reading direction."""

from itertools import pairwise

import numpy as np

from kge.transliteration.arrays import FloatArray, IntArray
from kge.transliteration.ngram_trie import NGramTrie

# By n-gram count: 0, 1, 2, and 3 or more.
_DISCOUNTS = np.array([0, 0.95, 1.5, 2.0])


class NGramModel:
    """Predicts the last token of an n-gram or, with `is_backward`, the first.

    Attributes:
        log_probabilities: By node, that of the predicted token given the rest of the n-gram.
        log_backoff_weights: By node, the factor for a token that never occurred in this context.
    """

    def __init__(self, trie: NGramTrie, *, is_backward: bool = False) -> None:
        self._trie, self._is_backward = trie, is_backward
        contexts, backoffs = trie.compute_prefix_nodes(), trie.suffix_nodes
        if is_backward:
            contexts, backoffs = backoffs, contexts
        levels = trie.levels
        self.log_probabilities = np.zeros(len(contexts), np.float32)
        self.log_backoff_weights = np.zeros(len(contexts), np.float32)
        probabilities = np.array([1 / trie.vocabulary_size])  # Those of the shorter level.
        for shorter, level, longer in zip(levels, levels[1:], [*levels[2:], None], strict=False):
            counts = trie.counts[level]
            if longer:
                # An n-gram counts once for each distinct token that extends its context, if any.
                extensions = np.bincount(backoffs[longer] - level.start, minlength=len(counts))
                counts = np.where(extensions, extensions, counts)
            level_contexts = np.subtract(contexts[level], shorter.start, dtype=np.intp)
            shares, backoff_weights = _discount_counts(counts, level_contexts, len(probabilities))
            probabilities = probabilities.take(backoffs[level] - shorter.start)
            probabilities = shares + backoff_weights.take(level_contexts) * probabilities
            self.log_probabilities[level] = np.log(probabilities, dtype=np.float32)
            self.log_backoff_weights[shorter] = np.log(backoff_weights, dtype=np.float32)

    def score_sequences(self, tokens: IntArray) -> FloatArray:
        """Return the log probability of each of `tokens[1:]`, or backward of `tokens[:-1]`."""
        nodes_by_length = self._trie.find_ngrams(tokens)
        if not self._is_backward:  # Index each n-gram by its last position.
            nodes_by_length = [np.roll(nodes, shift) for shift, nodes in enumerate(nodes_by_length)]
        target_slice, context_slice = slice(1, None), slice(None, -1)
        if self._is_backward:
            target_slice, context_slice = context_slice, target_slice
        scores = self.log_probabilities[nodes_by_length[0][target_slice]].astype(float)
        for shorter, longer in pairwise(nodes_by_length):
            contexts, ngrams = shorter[context_slice], longer[target_slice]
            scores += np.where(contexts >= 0, self.log_backoff_weights[contexts], 0)
            scores = np.where(ngrams >= 0, self.log_probabilities[ngrams], scores)
        return scores


def _discount_counts(
    counts: IntArray, contexts: IntArray, context_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return each n-gram's discounted share of its context, and each context's remaining share."""
    discounts = _DISCOUNTS.take(counts, mode="clip")
    totals = np.bincount(contexts, counts, context_count)
    remainders = np.bincount(contexts, discounts, context_count)
    backoff_weights = np.divide(remainders, totals, out=np.ones(context_count), where=totals > 0)
    return (counts - discounts) / totals.take(contexts), backoff_weights
