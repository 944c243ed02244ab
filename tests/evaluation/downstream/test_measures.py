import numpy as np
import pytest

from kge.errors import InputError
from kge.evaluation.downstream import completion
from kge.evaluation.downstream.bootstrap import Observation, Percentage, compare_graphs
from kge.evaluation.downstream.graphs import Graphs
from kge.evaluation.downstream.linking import MAX_CANDIDATES, find_candidates
from kge.evaluation.downstream.task_files import Triple
from kge.evaluation.downstream.triples import (
    extract_statement_triples,
    revert_leaking_descriptions,
    sample_training_triples,
    split_triples,
)
from kge.terms import Entity


def test_interval_matches_the_normal_approximation_of_a_proportion():
    observations = [Observation(str(index), (0, index % 2)) for index in range(400)]
    comparison = compare_graphs(observations)
    assert (comparison.count, comparison.gain.value, comparison.real) == (400, 50, None)
    assert comparison.gain.interval == pytest.approx((45.1, 54.9), abs=0.6)


def test_identical_graphs_have_a_gain_of_exactly_zero_because_resamples_are_paired():
    observations = [Observation(str(index), (index % 2, index % 2, 1)) for index in range(50)]
    comparison = compare_graphs(observations)
    assert comparison.gain == Percentage(0, (0, 0))
    assert comparison.before.interval[0] < 50 < comparison.before.interval[1]


def test_repeating_the_items_of_an_entity_does_not_narrow_the_interval():
    observations = [Observation(str(index), (0, index % 2)) for index in range(20)]
    assert compare_graphs(observations * 10).gain == compare_graphs(observations).gain


def test_lookup_finds_an_inflected_name_only_in_the_graphs_that_have_it():
    before = Entity("Q1", {"en": "Moscow"})
    after = Entity("Q1", {"en": "Moscow"}, aliases={"ru": ("Москва",)})
    graphs = Graphs({"Q1": after, "Q2": Entity("Q2", {"ru": "Минск"})}, {"Q1": before}, {}, None)
    candidates = find_candidates(["москве", "moscow"], graphs, ["ru", "en"])
    assert candidates == {"москве": [[], [(after, 0.83)]], "moscow": [[(before, 1)], [(after, 1)]]}


def test_lookup_keeps_the_candidates_with_the_most_labels_among_equal_names():
    entities = {f"Q{number}": Entity(f"Q{number}", {"de": "Neustadt"}) for number in range(9)}
    entities["Q8"] = Entity("Q8", {"de": "Neustadt", "fr": "Neustadt"})
    candidates, _ = find_candidates(["neustadt"], Graphs(entities, {}, {}, None), ["de"])[
        "neustadt"
    ]
    assert (len(candidates), candidates[0].entity.id) == (MAX_CANDIDATES, "Q8")


def test_statements_become_triples_if_their_value_is_in_the_graph():
    graph = {"Q1": Entity("Q1", statements={"P19": ("Q2", "Q3")})}
    with pytest.raises(InputError, match="No statement has a value that is in the graph"):
        extract_statement_triples(graph)
    assert extract_statement_triples(graph | {"Q2": Entity("Q2")}) == [Triple("Q1", "P19", "Q2")]


def test_training_triples_exclude_every_test_and_validation_triple():
    graph = {str(number): Entity(str(number)) for number in range(200)}
    triples = [Triple(str(number), "in", "0") for number in range(2, 200)]
    triples += [Triple("1", "in", "0", "train"), Triple("1", "in", "0", "test")]
    triples += [Triple("1", "near", "0", "dev")]
    split = split_triples(triples, graph, seed=0)
    assert set(split.training).isdisjoint(split.test)
    assert len(split.training) + len(split.test) == 199
    assert 25 < len(split.test) < 55
    assert split_triples(triples, graph, seed=1).test != split.test


def test_training_sample_prefers_heads_with_a_label_in_the_language():
    base = {str(number): Entity(str(number)) for number in range(9)}
    graphs = Graphs(base, {}, {"8": Entity("8", {"de": "Acht"})}, None)
    training = [Triple(head_id, "in", "0") for head_id in base]
    sample = sample_training_triples(training, graphs, "de", test_size=1)
    assert [triple.head for triple in sample] == ["8", "0", "1", "2"]


@pytest.mark.parametrize("head_count", [2, 40])  # Fewer and more than the vectors' dimension.
def test_tail_is_ranked_by_the_training_heads_that_resemble_the_test_head(head_count):
    north, south, tail_a, tail_b = np.eye(4, dtype=np.float32)
    vectors = {"north": north, "south": south, "a": tail_a, "b": tail_b, "empty": 0 * north}
    training = [Triple("north", "in", "a"), Triple("south", "in", "b")] * (head_count // 2)
    vectors |= {"right": north, "wrong": north, "both": north}
    test = [Triple(head, "in", tail) for head, tail in (("right", "a"), ("wrong", "b"))]
    test += [Triple("empty", "in", "a"), Triple("both", "in", "b")]
    known_tails = {(triple.head, "in"): {triple.tail} for triple in test}
    known_tails["both", "in"].add("a")
    assert list(completion.rank_tails(training, test, known_tails, vectors)) == [1, 2, 1.5, 1]


def test_description_is_reverted_if_the_run_could_read_the_test_triple():
    base = {id_: Entity(id_, statements={"P27": ("Q30",)}) for id_ in ("Q1", "Q2")}
    after = {id_: Entity(id_, {"de": "Name"}, {"de": "US-Amerikaner"}) for id_ in base}
    test = [Triple("Q1", "citizen of", "Q30"), Triple("Q2", "born in", "Q60")]
    graphs, reverted_count = revert_leaking_descriptions(Graphs(base, {}, after, None), test)
    assert reverted_count == 1
    assert graphs.after == {"Q1": Entity("Q1", {"de": "Name"}), "Q2": after["Q2"]}
