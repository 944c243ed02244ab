"""Entity linking with a plain linker: a name lookup, then the encoder over the descriptions."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import batched, chain
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process

from kge.evaluation.downstream.bootstrap import Observation
from kge.evaluation.downstream.embedding import Embedder
from kge.evaluation.downstream.graphs import Graphs, get_name_keys
from kge.evaluation.downstream.task_files import Mention
from kge.languages.variants import get_variant_match_key
from kge.models.encoder import normalize_vectors
from kge.terms import Entity

MAX_CANDIDATES = 5
# From 0 to 100. An exact lookup would miss inflected names and OCR errors.
MIN_NAME_SIMILARITY = 75
CONTEXT_LENGTH = 50  # In characters, on each side of the mention.
_COMPARISONS_PER_BATCH = 10_000_000

MEANINGS = {
    "candidate_recall": (
        f"Mentions whose entity is among the {MAX_CANDIDATES} candidates with the most similar "
        f"label or alias in the language or the fallback, if at least {MIN_NAME_SIMILARITY}% alike."
    ),
    "accuracy": (
        "Mentions linked to their entity. A candidate's score is that similarity plus the cosine "
        "of the mention's context and the candidate's label and description."
    ),
}


class Candidate(NamedTuple):
    entity: Entity
    name_similarity: float  # From 0 to 1.


def observe_mentions(
    mentions: Sequence[Mention], graphs: Graphs, languages: Sequence[str], embedder: Embedder
) -> dict[str, list[Observation]]:
    """Link `mentions`, which are in the first of `languages`, by the terms in all of them."""
    keys = [get_variant_match_key(mention.mention, languages[0]) for mention in mentions]
    candidates_by_key = find_candidates(set(keys), graphs, languages)
    cases = [
        (mention, candidates)
        for mention, key in zip(mentions, keys, strict=True)
        for candidates in candidates_by_key[key]
    ]
    is_recalled = [
        any(candidate.entity.id == mention.entity for candidate in candidates)
        for mention, candidates in cases
    ]
    # The encoder can change the outcome only if the entity is one of several candidates.
    ambiguous_indices = [
        index for index, case in enumerate(cases) if is_recalled[index] and len(case[1]) > 1
    ]
    is_correct = is_recalled.copy()
    linked_ids = _disambiguate([cases[index] for index in ambiguous_indices], languages, embedder)
    for index, entity_id in zip(ambiguous_indices, linked_ids, strict=True):
        is_correct[index] = entity_id == cases[index][0].entity
    graph_count = len(graphs.replacements)
    return {
        name: [
            Observation(mention.entity, values)
            for mention, values in zip(mentions, batched(outcomes, graph_count), strict=True)
        ]
        for name, outcomes in (("candidate_recall", is_recalled), ("accuracy", is_correct))
    }


def find_candidates(
    mention_keys: Collection[str], graphs: Graphs, languages: Sequence[str]
) -> dict[str, list[list[Candidate]]]:
    """Return the candidates of each of `mention_keys` in each graph, best first."""
    # The graphs share most names, so one index of all their versions is searched once.
    ids_by_name_key = defaultdict(list)
    for entity in chain.from_iterable(
        graph.values() for graph in (graphs.base, *graphs.replacements)
    ):
        for name_key in _get_lookup_keys(entity, languages):
            ids_by_name_key[name_key].append(entity.id)
    similarities_by_key: dict[str, defaultdict[str, dict[str, float]]] = {
        key: defaultdict(dict) for key in mention_keys
    }
    for key, name_key, similarity in _iter_similar_names(list(mention_keys), list(ids_by_name_key)):
        for entity_id in ids_by_name_key[name_key]:
            similarities_by_key[key][entity_id][name_key] = similarity
    return {
        key: _select_candidates(similarities_by_id, graphs, languages)
        for key, similarities_by_id in similarities_by_key.items()
    }


def _get_lookup_keys(entity: Entity, languages: Sequence[str]) -> set[str]:
    return {key for language in languages for key in get_name_keys(entity, language)}


def _iter_similar_names(
    mention_keys: list[str], name_keys: list[str]
) -> Iterator[tuple[str, str, float]]:
    for batch in batched(name_keys, max(1, _COMPARISONS_PER_BATCH // len(mention_keys))):
        similarities = process.cdist(
            mention_keys, batch, scorer=fuzz.ratio, score_cutoff=MIN_NAME_SIMILARITY, dtype=np.uint8
        )
        for row, column in zip(*similarities.nonzero(), strict=True):
            yield mention_keys[row], batch[column], int(similarities[row, column]) / 100


def _select_candidates(
    similarities_by_id: dict[str, dict[str, float]], graphs: Graphs, languages: Sequence[str]
) -> list[list[Candidate]]:
    """Keep, in each graph, the entities that have one of the similar names in that graph."""
    candidates_by_graph: list[list[Candidate]] = [[] for _ in graphs.replacements]
    # Ties go to the entity with more labels before the run, as a measure of its popularity.
    for entity_id in sorted(
        similarities_by_id, key=lambda id_: (-len(graphs.get_versions(id_)[0].labels), id_)
    ):
        similarities = similarities_by_id[entity_id]
        versions = graphs.get_versions(entity_id)
        for candidates, entity in zip(candidates_by_graph, versions, strict=True):
            if keys := _get_lookup_keys(entity, languages) & similarities.keys():
                candidates.append(Candidate(entity, max(similarities[key] for key in keys)))
    return [
        sorted(candidates, key=lambda candidate: -candidate.name_similarity)[:MAX_CANDIDATES]
        for candidates in candidates_by_graph
    ]


def _disambiguate(
    cases: Sequence[tuple[Mention, list[Candidate]]], languages: Sequence[str], embedder: Embedder
) -> Iterator[str]:
    """Yield the ID of the best candidate of each mention."""
    context_vectors = embedder.embed_texts([_get_context(mention) for mention, _ in cases])
    entities = [candidate.entity for _, candidates in cases for candidate in candidates]
    entity_vectors = iter(
        normalize_vectors(embedder.embed_entities(entities, languages).sum(axis=1))
    )
    for (_, candidates), context_vector in zip(cases, context_vectors, strict=True):
        scores = [
            candidate.name_similarity + next(entity_vectors) @ context_vector
            for candidate in candidates
        ]
        yield candidates[np.argmax(scores)].entity.id


def _get_context(mention: Mention) -> str:
    parts = mention.left[-CONTEXT_LENGTH:], mention.mention, mention.right[:CONTEXT_LENGTH]
    return " ".join(parts).strip()
