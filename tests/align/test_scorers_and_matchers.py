import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from kge.align.matchers import (
    FORBIDDEN_SCORE,
    boost_by_margin,
    match_greedy,
    match_many,
    match_optimal,
)
from kge.align.scorers import create_scorer, embedding, subword
from kge.align.scorers.embedding import EmbeddingScorer
from kge.align.scorers.lexical import LexicalScorer
from kge.align.settings import AlignmentMethod
from kge.errors import InputError, SourceUnavailableError
from tests.align.helpers import write_file
from tests.conftest import require_model

SCORE_MATRICES = arrays(
    np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.floats(0, 1, width=32)
)


def make_matrix(*rows):
    return np.array(rows, np.float32)


def test_matchers_select_different_pairs_from_the_same_scores():
    scores = make_matrix([0.9, 0.8], [0.8, 0.1])
    assert match_greedy(scores, 0) == [(0, 0), (1, 1)]
    assert match_greedy(scores, 0.5) == [(0, 0)]
    assert match_optimal(scores, 0.5) == [(0, 1), (1, 0)]
    assert match_optimal(scores, 0.75) == [(0, 0)]
    assert match_many(scores, 0.5) == [(0, 0), (0, 1), (1, 0)]
    assert match_many(scores, 0.95) == [(0, 0), (1, 1)]


@pytest.mark.parametrize("matcher", [match_greedy, match_optimal, match_many])
def test_forbidden_pair_is_never_selected(matcher):
    assert matcher(make_matrix([FORBIDDEN_SCORE, 0], [FORBIDDEN_SCORE, FORBIDDEN_SCORE]), 0) == [
        (0, 1)
    ]


@given(SCORE_MATRICES, st.sampled_from([0, 0.25, 0.5, 1]))
def test_optimal_is_one_to_one_and_no_worse_than_greedy(scores, threshold):
    gains = []
    for cells in (match_greedy(scores, threshold), match_optimal(scores, threshold)):
        assert len({row for row, _ in cells}) == len({column for _, column in cells}) == len(cells)
        assert all(scores[cell] >= threshold for cell in cells)
        gains.append(sum(scores[cell] - threshold for cell in cells))
    assert gains[1] >= gains[0] - 1e-5


@given(SCORE_MATRICES)
def test_margin_boost_is_symmetric_and_never_lowers_a_score(scores):
    boosted = boost_by_margin(scores)
    assert (boosted >= scores - 1e-6).all() and (boosted <= 1).all()
    assert np.allclose(boost_by_margin(scores.T), boosted.T)


def test_margin_boost_requires_a_positive_margin():
    assert boost_by_margin(make_matrix([0.6, 0.3], [0.3, 0.3]))[0, 0] > 0.9
    assert boost_by_margin(make_matrix([0.6, 0.6], [0.6, 0.6]))[0, 0] == pytest.approx(0.6)


def test_subword_strategies_align_the_expected_cells():
    scores = make_matrix([0.9, 0.8, 0.1], [0.85, 0.2, 0.1])
    cells_by_strategy = {
        name: np.argwhere(strategy(scores)).tolist()
        for name, strategy in subword.STRATEGIES.items()
    }
    assert cells_by_strategy["subword-argmax"] == [[0, 0]]
    assert cells_by_strategy["subword-itermax"] == [[0, 0], [0, 1], [1, 0]]
    assert cells_by_strategy["subword-match"] == [[0, 1], [1, 0]]
    assert len(cells_by_strategy["subword-cosine"]) == 6


@pytest.mark.parametrize("scorer", ["combined", "euclidean", "subword-itermax", "lexical"])
def test_scorer_matches_names_across_scripts(scorer, labse):
    require_model("google-bert/bert-base-multilingual-cased")
    group = ["Marie Curie", "Amsterdam", "Toyota"], ["Мари Кюри", "アムステルダム", "Тойота", "!"]
    (scores,) = create_scorer(AlignmentMethod(scorer=scorer))([group])
    assert scores.argmax(axis=1).tolist() == [0, 1, 2]
    assert scores.min() >= 0 and scores.max() <= 1


class RecordingEncoder:
    """Embeds a name as a unit vector whose angle is the length of the name."""

    def __init__(self):
        self.embedded_names = []

    def embed_texts(self, names):
        self.embedded_names.extend(names)
        return np.array([[np.cos(len(name)), np.sin(len(name))] for name in names], np.float32)


def test_each_name_is_embedded_once():
    encoder = RecordingEncoder()
    scorer = EmbeddingScorer(encoder)
    scorer([(["Ulm", "Bonn"], ["Ulm"]), (["Bonn"], ["Бонн"])])
    scorer([(["Ulm"], ["Ульм"])])
    assert encoder.embedded_names == ["Ulm", "Bonn", "Бонн", "Ульм"]


def test_embedding_scores_are_unchanged_when_a_batch_exceeds_the_cache(monkeypatch):
    groups = [(["Ulm", "Bonn", "Essen"], ["Ульм", "Бонн", "Эссен"])]
    expected = EmbeddingScorer(RecordingEncoder())(groups)
    monkeypatch.setattr(embedding, "_MAX_CACHED_NAMES", 2)
    scorer = EmbeddingScorer(RecordingEncoder())
    assert np.array_equal(scorer(groups), expected)
    assert np.array_equal(scorer(groups), expected)  # Two of the names are now cached.


def test_dictionary_raises_the_lexical_score_of_a_translation():
    group = ["Black Forest"], ["Schwarzwald"]
    dictionary = write_file("words.tsv", "\ufeffBlack\tschwarz\r\n\r\nWald\tforest\t0.9\r\n")
    assert LexicalScorer(dictionary)([group])[0] > LexicalScorer()([group])[0] + 0.25
    with pytest.raises(InputError, match="words.tsv:2: expected a word"):
        LexicalScorer(write_file("words.tsv", "black\tschwarz\nforest\n"))


@given(st.text(max_size=20), st.text(max_size=20))
def test_lexical_scores_are_symmetric_and_between_0_and_1(name, other_name):
    (scores,) = LexicalScorer()([([name, other_name], [name, other_name])])
    assert scores[0, 0] == 1
    assert 0 <= scores[0, 1] == scores[1, 0] <= 1


def test_unusable_model_error_suggests_lexical_scorer(tmp_path):
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(SourceUnavailableError, match="(?s)Cannot convert.*--scorer lexical"):
        create_scorer(AlignmentMethod(model=str(tmp_path)))
