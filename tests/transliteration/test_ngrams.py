"""The array implementations of n-gram counting, scoring and search, against direct ones."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kge.transliteration.arrays import END_TOKEN_ID
from kge.transliteration.beam_search import search_paths
from kge.transliteration.ngram_trie import NGramTrie
from kge.transliteration.ngrams import NGramModel

ORDER = 4
SEQUENCE = st.lists(st.integers(1, 4), min_size=1, max_size=6)
CORPUS = st.lists(SEQUENCE, max_size=12).map(lambda sequences: [[1, 2, 3, 4], *sequences])
QUICK = settings(max_examples=30, deadline=None, derandomize=True)


def join_sequences(sequences):
    return np.array([END_TOKEN_ID, *(t for tokens in sequences for t in (*tokens, END_TOKEN_ID))])


def count_trie_ngrams(trie):
    ngrams, nodes = [()], np.arange(1, len(trie.counts))
    for prefix, token in zip(
        trie.compute_prefix_nodes()[1:], trie.get_last_tokens(nodes), strict=True
    ):
        ngrams.append((*ngrams[prefix], token))
    assert [ngrams[node] for node in trie.suffix_nodes] == [ngram[1:] for ngram in ngrams]
    return dict(zip(ngrams[1:], trie.counts[1:], strict=True))


@QUICK
@given(CORPUS, st.sampled_from([4, 70_000]))
def test_trie_has_the_count_of_each_ngram(sequences, max_token):
    sequences = [*sequences, [max_token]]  # A wide token takes several sorting passes.
    expected = Counter(
        (END_TOKEN_ID, *sequence, END_TOKEN_ID)[start:end]
        for sequence in sequences
        for start in range(len(sequence) + 1)
        for end in range(start + 1, min(start + ORDER, len(sequence) + 2) + 1)
    )
    assert count_trie_ngrams(NGramTrie(join_sequences(sequences), ORDER)) == expected


@QUICK
@given(CORPUS, SEQUENCE)
def test_next_token_probabilities_sum_to_one(sequences, history):
    model = NGramModel(NGramTrie(join_sequences(sequences), ORDER))
    scores = [model.score_sequences(np.array([0, *history, token]))[-1] for token in range(5)]
    assert np.exp(scores).sum() == pytest.approx(1, abs=1e-5)


@QUICK
@given(CORPUS, st.lists(SEQUENCE, min_size=1, max_size=3))
def test_backward_model_equals_forward_model_of_reversed_text(sequences, queries):
    tokens, query_tokens = join_sequences(sequences), join_sequences(queries)
    backward_model = NGramModel(NGramTrie(tokens, ORDER), is_backward=True)
    expected = NGramModel(NGramTrie(tokens[::-1], ORDER)).score_sequences(query_tokens[::-1])
    assert backward_model.score_sequences(query_tokens) == pytest.approx(expected[::-1], abs=1e-5)


@QUICK
@given(CORPUS, st.lists(st.sampled_from([1, 3]), min_size=1, max_size=3))
def test_beam_search_finds_the_best_path_and_scores_each_path_once(sequences, first_tokens):
    trie = NGramTrie(join_sequences(sequences), ORDER)
    model = NGramModel(trie)
    expected = {
        (*path, END_TOKEN_ID): model.score_sequences(join_sequences([path])).sum()
        for path in product(*((token, token + 1) for token in first_tokens))
    }
    token_ranges = np.array([[*first_tokens, END_TOKEN_ID], [2] * len(first_tokens) + [1]])
    _, scores, tokens = search_paths(trie, model, *token_ranges[:, :, None])
    paths = list(map(tuple, tokens.reshape(len(scores), -1).tolist()))
    assert len(set(paths)) == len(paths)
    assert scores == pytest.approx([expected[path] for path in paths], abs=1e-5)
    assert scores.max() == pytest.approx(max(expected.values()), abs=1e-5)
