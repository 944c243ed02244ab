"""Beam search over an n-gram model for many words at once, with one array row per hypothesis."""

from typing import NamedTuple

import numpy as np

from kge.transliteration.arrays import (
    END_TOKEN_ID,
    FloatArray,
    IntArray,
    concatenate_ranges,
    get_start_indices,
)
from kge.transliteration.ngram_trie import NGramTrie
from kge.transliteration.ngrams import NGramModel

# A hypothesis is pruned when its log probability is this far below the best one for its word.
_PRUNING_THRESHOLD = 6.5
_MIN_BEAM_SIZE = 14
# The beam grows with the vocabulary, because Chinese has thousands of graphones.
_TOKENS_PER_BEAM_ENTRY = 200


class Hypotheses(NamedTuple):
    word_indices: IntArray
    scores: FloatArray  # Log probabilities.
    paths: IntArray  # Their concatenated tokens. Each path includes its end token.


class _Beam(NamedTuple):
    word_indices: IntArray
    scores: FloatArray
    nodes: IntArray  # The longest known n-gram at the end of each hypothesis.


def search_paths(
    trie: NGramTrie, model: NGramModel, first_tokens: IntArray, token_counts: IntArray
) -> Hypotheses:
    """Return the most probable complete hypotheses, those of each word adjacent.

    Args:
        trie: The n-grams of `model`.
        model: A forward model.
        first_tokens: By position and word, the first of the consecutive tokens that may stand
            there. After the last letter of a word, it is the end token.
        token_counts: The number of those tokens.
    """
    word_count, results = first_tokens.shape[1], []
    beam = _Beam(np.arange(word_count), np.zeros(word_count), np.full(word_count, 1 + END_TOKEN_ID))
    paths = np.zeros((word_count, 0), np.int64)
    for token_ranges in zip(first_tokens, token_counts, strict=True):
        parents, beam = _extend_beam(trie, model, beam, *token_ranges)
        paths = np.column_stack([paths[parents], trie.get_last_tokens(beam.nodes)])
        is_complete = paths[:, -1] == END_TOKEN_ID
        results.append(
            (beam.word_indices[is_complete], beam.scores[is_complete], paths[is_complete].ravel())
        )
        beam, paths = _Beam._make(column[~is_complete] for column in beam), paths[~is_complete]
    return Hypotheses(*map(np.concatenate, zip(*results, strict=True)))


def _extend_beam(
    trie: NGramTrie, model: NGramModel, beam: _Beam, first_tokens: IntArray, token_counts: IntArray
) -> tuple[IntArray, _Beam]:
    """Return the best extensions by one token, and before them the row in `beam` of each.

    A hypothesis backs off to a shorter context only while an extension could escape pruning. That
    spares most of them the shortest contexts, which nearly every token continues.
    """
    min_scores, matches = np.full(len(first_tokens), -np.inf), []
    unigram_scores = model.log_probabilities[concatenate_ranges(1 + first_tokens, token_counts)]
    max_unigram_scores = np.maximum.reduceat(unigram_scores, get_start_indices(token_counts))
    rows, (words, scores, contexts) = np.arange(len(beam.nodes)), beam
    while len(rows):
        nodes, counts = trie.find_children(contexts, first_tokens[words], token_counts[words])
        node_scores = scores.repeat(counts) + model.log_probabilities.take(nodes)
        node_words = words.repeat(counts)
        np.maximum.at(min_scores, node_words, node_scores - _PRUNING_THRESHOLD)
        kept = np.flatnonzero(node_scores > min_scores.take(node_words))
        matches.append((rows.repeat(counts)[kept], node_scores[kept], nodes[kept]))
        scores = scores + model.log_backoff_weights.take(contexts)
        contexts = trie.suffix_nodes.take(contexts)
        max_scores = scores + np.where(contexts, 0, max_unigram_scores[words])
        kept = np.flatnonzero((counts < token_counts[words]) & (max_scores > min_scores[words]))
        rows, words, scores, contexts = rows[kept], words[kept], scores[kept], contexts[kept]
    rows, scores, nodes = map(np.concatenate, zip(*matches, strict=True))
    words = beam.word_indices[rows]
    kept = np.flatnonzero(scores > min_scores[words])
    # Of the matches of a token, the first has the longest context and so the highest score.
    keys = rows[kept] * trie.vocabulary_size + trie.get_last_tokens(nodes[kept])
    kept = kept[np.unique(keys, return_index=True)[1]]
    beam_size = max(_MIN_BEAM_SIZE, trie.vocabulary_size // _TOKENS_PER_BEAM_ENTRY)
    kept = kept[_select_best(words[kept], scores[kept] - min_scores[words[kept]], beam_size)]
    return rows[kept], _Beam(words[kept], scores[kept], nodes[kept])


def _select_best(word_indices: IntArray, margins: FloatArray, beam_size: int) -> IntArray:
    """Return the indices of the `beam_size` highest `margins` over the pruning bound per word."""
    # A radix sort of 16-bit integers is several times faster than a sort of floats.
    costs = ((1 - margins / _PRUNING_THRESHOLD) * 0xFFFF).astype(np.uint16)
    order = np.lexsort((costs, word_indices.astype(np.uint16)))
    sorted_words = word_indices[order]
    is_kept = np.ones(len(order), bool)
    is_kept[beam_size:] = sorted_words[beam_size:] != sorted_words[:-beam_size]
    return np.asarray(order[is_kept])
