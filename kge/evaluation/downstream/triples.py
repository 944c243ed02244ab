"""The triples for graph completion: their split, and what a run may know about the test triples."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, filterfalse, islice
from typing import NamedTuple

from msgspec.structs import replace

from kge.errors import InputError
from kge.evaluation.downstream.graphs import Graph, Graphs
from kge.evaluation.downstream.task_files import Triple
from kge.terms import Entity

TEST_SHARE = 0.2  # Of triples that have no `split`.
TRAINING_TRIPLES_PER_TEST_TRIPLE = 4

TailsByQuery = Mapping[tuple[str, str], Collection[str]]  # Tail IDs by head ID and relation.


class TripleSplit(NamedTuple):
    training: list[Triple]  # In random order of their heads.
    test: list[Triple]
    known_tails: TailsByQuery  # From every split, to filter ranks.


def extract_statement_triples(graph: Graph) -> list[Triple]:
    """Return the statements of `graph`, except its classes, whose values are in `graph`."""
    triples = [
        Triple(entity.id, property_id, value_id)
        for entity in graph.values()
        for property_id, value_ids in entity.statements.items()
        for value_id in value_ids
        if value_id in graph
    ]
    if not triples:
        raise InputError("No statement has a value that is in the graph. Use --triples.")
    return triples


def split_triples(triples: Sequence[Triple], graph: Graph, seed: int) -> TripleSplit:
    """Split `triples`. A test triple is never a training triple, even if a file lists it twice."""
    known_tails = defaultdict(set)
    triples_by_split: defaultdict[str, dict[Triple, None]] = defaultdict(dict)
    for triple in triples:
        known_tails[triple.head, triple.relation].add(triple.tail)
        split = triple.split or (
            "test" if _hash_to_fraction(seed, *_get_key(triple)) < TEST_SHARE else "train"
        )
        triples_by_split[split][replace(triple, split=None)] = None
    test_keys = set(map(_get_key, triples_by_split["test"]))
    training = [
        triple
        for triple in triples_by_split["train"]
        if triple.head in graph and triple.tail in graph and _get_key(triple) not in test_keys
    ]
    if not training or not test_keys:
        raise InputError(
            "Graph completion needs training and test triples whose entities are in the graph, "
            f"but the {len(triples):,} triples give {len(training):,} and {len(test_keys):,}."
        )
    # Sampling whole heads gives the same number of triples with fewer texts to encode.
    training.sort(key=lambda triple: _hash_to_fraction(seed, triple.head))
    return TripleSplit(training, list(triples_by_split["test"]), known_tails)


def sample_training_triples(
    training: Sequence[Triple], graphs: Graphs, language: str, test_size: int
) -> list[Triple]:
    """Return the first of `training`, preferring heads that have a label in `language`."""

    def has_label(triple: Triple) -> bool:
        return any(language in head.labels for head in graphs.get_versions(triple.head))

    ordered_triples = chain(filter(has_label, training), filterfalse(has_label, training))
    return list(islice(ordered_triples, TRAINING_TRIPLES_PER_TEST_TRIPLE * test_size))


def _get_key(triple: Triple) -> tuple[str, str, str]:
    return triple.head, triple.relation, triple.tail


def _hash_to_fraction(seed: int, *texts: str) -> float:
    digest = hashlib.blake2b("\t".join((str(seed), *texts)).encode(), digest_size=4).digest()
    return int.from_bytes(digest) / 2**32


def remove_values(entity: Entity, value_ids: Collection[str]) -> Entity:
    """Return `entity` without any statement or class whose value is in `value_ids`."""

    def filter_ids(item_ids: Sequence[str]) -> tuple[str, ...]:
        return tuple(item_id for item_id in item_ids if item_id not in value_ids)

    def filter_statements(statements: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
        return {name: kept for name, ids in statements.items() if (kept := filter_ids(ids))}

    return replace(
        entity,
        classes=filter_ids(entity.classes),
        statements=filter_statements(entity.statements),
        secondary_statements=filter_statements(entity.secondary_statements),
    )


def revert_leaking_descriptions(graphs: Graphs, test: Iterable[Triple]) -> tuple[Graphs, int]:
    """Revert each description that the run wrote while it could read a test triple of the entity.

    Such a description may be that very statement in words. Return also how many were reverted.
    """
    reverted_by_id = {}
    for triple in test:
        before, after, *_ = graphs.get_versions(triple.head)
        if after.descriptions != before.descriptions and triple.tail in before.value_ids:
            reverted_by_id[triple.head] = replace(after, descriptions=before.descriptions)
    return graphs._replace(after={**graphs.after, **reverted_by_id}), len(reverted_by_id)
