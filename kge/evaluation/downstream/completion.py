"""Graph completion with a plain text-embedding model, which predicts the tail of a triple.

For each relation, a ridge regression maps the head's vector to the tail's. The encoder is frozen,
and the regression is fitted to training triples only, once for each graph.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from kge.evaluation.downstream.bootstrap import Observation
from kge.evaluation.downstream.embedding import Embedder
from kge.evaluation.downstream.graphs import Graphs
from kge.evaluation.downstream.task_files import Triple
from kge.evaluation.downstream.triples import TailsByQuery, TripleSplit
from kge.models.encoder import Vectors, normalize_vectors

_RIDGE_PENALTY = 1.0
_TIE_TOLERANCE = 1e-5  # Matrix products of equal vectors may differ in their last digits.

MEANINGS = {
    "mrr": (
        "The mean reciprocal rank of a test triple's tail among the tails that its relation has "
        "in the sample, from labels and descriptions in the language alone. Other correct tails "
        "are skipped, and a tie gets its mean rank."
    ),
    "hits_at_1": "Test triples whose tail ranks first.",
    "hits_at_10": "Test triples whose tail is among the first ten.",
    "mrr_with_fallback": "The same rank if the model also reads the fallback language.",
}


def observe_triples(
    split: TripleSplit, graphs: Graphs, languages: Sequence[str], embedder: Embedder
) -> dict[str, list[Observation]]:
    """Rank the tails of `split.test` by the first of `languages`, and then by all of them."""
    split = split._replace(test=sorted(split.test, key=lambda triple: triple.relation))
    ranks = _compute_ranks(split, graphs, languages[:1], embedder)
    values_by_measure = {"mrr": 1 / ranks, "hits_at_1": ranks <= 1, "hits_at_10": ranks <= 10}
    if len(languages) > 1:
        fallback_ranks = _compute_ranks(split, graphs, languages, embedder)
        values_by_measure["mrr_with_fallback"] = 1 / fallback_ranks
    head_ids = [triple.head for triple in split.test]
    return {
        name: list(map(Observation, head_ids, values.tolist(), strict=True))
        for name, values in values_by_measure.items()
    }


def _compute_ranks(
    split: TripleSplit, graphs: Graphs, languages: Sequence[str], embedder: Embedder
) -> NDArray[np.float64]:
    """Return a row per test triple, which must be sorted by relation, and a column per graph."""
    training_by_relation = _group_by_relation(split.training)
    groups = [
        (training_by_relation[relation], test)
        for relation, test in _group_by_relation(split.test).items()
    ]
    triples = (triple for training, test in groups for triple in (*training, *test))
    entity_ids = sorted({id_ for triple in triples for id_ in (triple.head, triple.tail)})
    ranks_by_graph = []
    for entities in zip(*map(graphs.get_versions, entity_ids), strict=True):
        # The languages' vectors are concatenated, so that the regression can weigh them.
        vectors = embedder.embed_entities(entities, languages).reshape(len(entities), -1)
        vectors_by_id = dict(zip(entity_ids, vectors, strict=True))
        ranks_by_graph.append(
            [
                rank
                for training, test in groups
                for rank in rank_tails(training, test, split.known_tails, vectors_by_id)
            ]
        )
    return np.array(ranks_by_graph).T


def _group_by_relation(triples: Sequence[Triple]) -> defaultdict[str, list[Triple]]:
    triples_by_relation = defaultdict(list)
    for triple in triples:
        triples_by_relation[triple.relation].append(triple)
    return triples_by_relation


def rank_tails(
    training: Sequence[Triple],
    test: Sequence[Triple],
    known_tails: TailsByQuery,
    vectors_by_id: Mapping[str, Vectors],
) -> Iterator[float]:
    """Yield the filtered rank of the tail of each of `test`. All triples have one relation."""

    def stack_vectors(entity_ids: Sequence[str]) -> Vectors:
        return np.array([vectors_by_id[entity_id] for entity_id in entity_ids])

    candidate_ids = sorted({triple.tail for triple in (*training, *test)})
    indices_by_id = {entity_id: index for index, entity_id in enumerate(candidate_ids)}
    # Without centering, the most generic tail would be the nearest to every prediction.
    candidates = stack_vectors(candidate_ids)
    candidates = normalize_vectors(candidates - candidates.mean(axis=0))
    # A relation without a training triple is taken to be the identity.
    predictions = stack_vectors([triple.head for triple in test])
    if training:
        heads = stack_vectors([triple.head for triple in training])
        tails = candidates[[indices_by_id[triple.tail] for triple in training]]
        predictions = _predict_vectors(heads, tails, predictions)
    for triple, scores in zip(test, predictions @ candidates.T, strict=True):
        correct_ids = known_tails[triple.head, triple.relation]
        correct_indices = [indices_by_id[id_] for id_ in correct_ids if id_ in indices_by_id]
        margins = np.delete(scores, correct_indices) - scores[indices_by_id[triple.tail]]
        tie_count = np.count_nonzero(abs(margins) <= _TIE_TOLERANCE)
        yield float(1 + np.count_nonzero(margins > _TIE_TOLERANCE) + tie_count / 2)


def _predict_vectors(heads: Vectors, tails: Vectors, test_heads: Vectors) -> Vectors:
    """Fit a ridge regression with an intercept from `heads` to `tails`, and apply it."""
    head_mean, tail_mean = heads.mean(axis=0), tails.mean(axis=0)
    inputs, targets, queries = heads - head_mean, tails - tail_mean, test_heads - head_mean
    # The dual and primal forms are equivalent, so the smaller system is solved.
    penalty = _RIDGE_PENALTY * np.eye(min(inputs.shape), dtype=np.float32)
    if len(inputs) < inputs.shape[1]:
        weights = np.linalg.solve(inputs @ inputs.T + penalty, inputs @ queries.T)
    else:
        weights = inputs @ np.linalg.solve(inputs.T @ inputs + penalty, queries.T)
    return np.asarray(weights.T @ targets + tail_mean)
