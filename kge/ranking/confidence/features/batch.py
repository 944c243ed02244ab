"""The candidate names of many candidate sets, flattened so that each name is a row."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from kge.ranking.cache import EntityProfile
from kge.ranking.candidate_set import CandidateSet
from kge.ranking.candidates import Candidate
from kge.ranking.confidence.features.arrays import (
    Array,
    Distinct,
    Features,
    Groups,
    find_distinct,
    group_by_length,
    to_columns,
)


class CandidateBatch:
    def __init__(
        self, candidate_sets: list[CandidateSet], names: list[Candidate], set_indices: Array
    ) -> None:
        """`set_indices` has the index in `candidate_sets` of each of `names`, and is sorted."""
        self.candidate_sets = candidate_sets
        self.names = names
        self.by_set = Groups(set_indices, len(candidate_sets))
        keys = [name.key for name in names]
        self.keys = np.array(keys, dtype=object)
        self.key_lengths = np.fromiter(map(len, keys), int)
        self.word_counts = count_words(keys)
        # A derived name shares the votes of another name.
        self.is_derived = np.array([bool(name.derivation_rule) for name in names], bool)

    @classmethod
    def from_sets(cls, candidate_sets: Sequence[CandidateSet]) -> CandidateBatch:
        """Return the batch of all names, omitting the sets without any."""
        sets = [entry for entry in candidate_sets if entry.name_candidates]
        names = [name for entry in sets for name in entry.name_candidates]
        return cls(sets, names, group_by_length([entry.name_candidates for entry in sets]).indices)

    def select_names(self, rows: Array) -> CandidateBatch:
        """Return the batch of the names with the ascending indices `rows`."""
        if len(rows) == len(self.names):
            return self
        kept_sets, set_indices = np.unique(self.by_set.indices[rows], return_inverse=True)
        return CandidateBatch(
            [self.candidate_sets[index] for index in kept_sets.tolist()],
            [self.names[row] for row in rows.tolist()],
            set_indices,
        )

    @cached_property
    def languages(self) -> Distinct[str]:
        """The target languages, with an index for each set."""
        return find_distinct([entry.language for entry in self.candidate_sets])

    @cached_property
    def profiles(self) -> Distinct[EntityProfile]:
        """The entity profiles, with an index for each set."""
        return find_distinct([entry.cache.profile for entry in self.candidate_sets])

    @cached_property
    def owners(self) -> list[CandidateSet]:
        """The set of each name."""
        return [self.candidate_sets[index] for index in self.by_set.indices.tolist()]

    def group_by_name(self, name_indices: Array) -> Groups:
        return Groups(name_indices.astype(int, copy=False), len(self.names))

    def group_by_set(self, set_indices: Array) -> Groups:
        return Groups(set_indices.astype(int, copy=False), len(self.candidate_sets))

    def expand(self, set_features: Features) -> Features:
        """Convert features with one value per set into features with one value per name."""
        return {name: values[self.by_set.indices] for name, values in set_features.items()}

    def describe_distinct[T](
        self,
        distinct: Distinct[T],
        describe: Callable[[T], Sequence[float]],
        feature_names: Sequence[str],
    ) -> Features:
        """Return features for each name, calling `describe` once per language or profile."""
        columns = to_columns(list(map(describe, distinct.values)), len(feature_names))
        name_columns = columns[:, distinct.indices[self.by_set.indices]]
        return dict(zip(feature_names, name_columns, strict=True))


def count_words(keys: Sequence[str]) -> Array:
    return np.array([key.count(" ") + 1 for key in keys], int)


def encode_code_points(texts: Sequence[str]) -> tuple[Array, Array]:
    """Return the code points of all `texts`, and the index of the text that each belongs to."""
    encoded = "".join(texts).encode("utf-32-le", "surrogatepass")
    return np.frombuffer(encoded, np.uint32).astype(int), group_by_length(texts).indices
