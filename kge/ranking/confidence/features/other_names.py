"""Features that show whether a name is a misspelling, a part or a longer form of other names.

Each name is compared with its competitors, and with the names that the entity already has.
"""

from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from kge.languages.text import strip_accents
from kge.ranking.confidence.features.arrays import (
    MISSING,
    Array,
    Features,
    Groups,
    are_nested,
    compare_pairs,
    divide,
    find_distinct,
    to_word_sets,
)
from kge.ranking.confidence.features.batch import CandidateBatch, encode_code_points

_MAX_COMPARED_NAMES = 12  # Per name, which keeps the cost linear.
_BITS_PER_CODE_POINT = 21


class _Tokens(NamedTuple):
    """One row for each distinct word or bigram of each name."""

    by_name: Groups
    by_token: Groups  # Equal tokens are in the same group only within a candidate set.


def compute_other_name_features(batch: CandidateBatch, weights: Array) -> Features:
    """Compare the names of each set. `weights` has the overall support for each name."""
    existing_fields = np.array([name.existing_field for name in batch.names], dtype=object)
    is_label, is_alias = existing_fields == "label", existing_fields == "alias"
    exact_votes = [
        [vote.raw.value for vote in name.votes].count(name.value) for name in batch.names
    ]
    is_existing = is_label | is_alias
    return {
        **_compare_names(
            batch,
            {"competitor": weights * ~batch.is_derived, "existing": 2.0 * is_label + is_alias},
        ),
        "is_label": is_label,
        "is_alias": is_alias,
        "alias_position": _find_alias_positions(batch),
        "votes_with_exact_spelling": np.array(exact_votes),
        **batch.expand(
            {
                "existing_count": batch.by_set.sum(is_existing),
                "existing_supported": batch.by_set.mean(weights > 0, is_existing),
                "existing_label_weight": batch.by_set.max(weights, is_label),
            }
        ),
    }


def _find_alias_positions(batch: CandidateBatch) -> Array:
    positions = np.full(len(batch.names), MISSING)
    end = 0
    for candidate_set in batch.candidate_sets:
        names = candidate_set.name_candidates
        start, end = end, end + len(names)
        if aliases := candidate_set.entity.aliases.get(candidate_set.language):
            position_by_alias = {alias: position for position, alias in enumerate(aliases)}
            positions[start:end] = [position_by_alias.get(name.value, MISSING) for name in names]
    return positions


def _compare_names(batch: CandidateBatch, weights_by_prefix: Features) -> Features:
    """Compare the names once per array of weights. A set's only name has `MISSING` values."""
    rows = np.flatnonzero(batch.by_set.sizes[batch.by_set.indices] > 1)
    comparer = _NameComparer(batch.select_names(rows))
    features: Features = {}
    for prefix, weights in weights_by_prefix.items():
        comparisons, has_others = comparer.compare_names(weights[rows])
        columns = np.full((len(comparisons), len(batch.names)), MISSING, np.float32)
        columns[:, rows[has_others]] = [values[has_others] for values in comparisons.values()]
        features |= zip((f"{prefix}_{name}" for name in comparisons), columns, strict=True)
    return features


class _NameComparer:
    def __init__(self, batch: CandidateBatch) -> None:
        self._batch = batch
        keys = batch.keys.tolist()
        self._unspaced_ids = find_distinct([key.replace(" ", "") for key in keys]).indices
        self._unaccented_ids = find_distinct(list(map(strip_accents, keys))).indices
        self._word_sets = to_word_sets(keys)
        word_owners = np.repeat(np.arange(len(keys)), batch.word_counts)
        code_points, owners = encode_code_points(keys)
        is_bigram = owners[1:] == owners[:-1]
        bigrams = code_points[:-1] << _BITS_PER_CODE_POINT | code_points[1:]
        self._tokens_by_unit = {
            "word": self._index_tokens(
                word_owners,
                find_distinct([word for key in keys for word in key.split(" ")]).indices,
            ),
            "bigram": self._index_tokens(owners[1:][is_bigram], bigrams[is_bigram]),
        }

    def compare_names(self, weights: Array) -> tuple[Features, Array]:
        """Compare each name with the other names of its set that have a positive weight.

        Return the features, and a mask of the names for which there are such other names.
        """
        batch = self._batch
        ranks = batch.by_set.rank(weights)
        weights = np.where(ranks < _MAX_COMPARED_NAMES, weights, 0)
        compared = np.flatnonzero(weights > 0)
        names, rows = batch.by_set.join(batch.group_by_set(batch.by_set.indices[compared]))
        is_other = names != compared[rows]
        names, others = names[is_other], compared[rows[is_other]]
        features = self._compare_pairs(names, others, weights[others])
        total_weights = batch.group_by_name(names).sum(weights[others])
        for unit, (by_name, by_token) in self._tokens_by_unit.items():
            own_weights = weights[by_name.indices]
            support = (by_token.sum(own_weights)[by_token.indices] - own_weights).round(6)
            features[f"rarest_{unit}"] = by_name.min(support)
            features[f"known_{unit}s"] = by_name.mean(support > 0)
            features[f"mean_{unit}"] = divide(by_name.mean(support), total_weights)
        return features, total_weights > 0

    def _compare_pairs(self, names: Array, others: Array, weights: Array) -> Features:
        batch, by_name = self._batch, self._batch.group_by_name(names)
        keys, other_keys = batch.keys[names], batch.keys[others]
        similarities = compare_pairs(fuzz.ratio, keys, other_keys)
        edit_counts = compare_pairs(Levenshtein.distance, keys, other_keys)
        lengths, other_lengths = batch.key_lengths[names], batch.key_lengths[others]
        extra_words = batch.word_counts[names] - batch.word_counts[others]
        is_top = by_name.rank(weights) == 0
        # Where neither key is a subsequence of the other, it cannot be a substring.
        is_needed = is_top | (edit_counts == abs(lengths - other_lengths))
        partial_similarities = compare_pairs(fuzz.partial_ratio, keys, other_keys, is_needed)
        is_substring = partial_similarities == 100
        is_subset = are_nested(self._word_sets[names], self._word_sets[others])
        # Each of these features is the total weight of the other names that have the relation.
        relations = {
            "inside": is_substring & (lengths < other_lengths),
            "around": is_substring & (lengths > other_lengths),
            "fewer_words": is_subset & (extra_words < 0),
            "more_words": is_subset & (extra_words > 0),
            "reordered": is_subset & (extra_words == 0),
            "respaced": self._unspaced_ids[names] == self._unspaced_ids[others],
            "reaccented": self._unaccented_ids[names] == self._unaccented_ids[others],
            "near": edit_counts <= np.where(lengths > 8, 2, 1),
        }
        # Each of these features is the comparison with the other name of the highest weight.
        top_comparisons = {
            "top_similarity": similarities,
            "top_partial_similarity": partial_similarities,
            "top_word_similarity": compare_pairs(fuzz.token_set_ratio, keys, other_keys, is_top),
            "top_edits": edit_counts,
            "top_length_ratio": divide(lengths, other_lengths),
            "top_extra_words": extra_words,
            "top_common_prefix": compare_pairs(Prefix.similarity, keys, other_keys, is_top),
            "top_common_suffix": compare_pairs(Postfix.similarity, keys, other_keys, is_top),
        }
        return {
            **{name: by_name.sum(weights * holds) for name, holds in relations.items()},
            **{name: by_name.sum(values * is_top) for name, values in top_comparisons.items()},
            "max_similarity": by_name.max(similarities),
            "mean_similarity": by_name.mean(similarities, weights),
            "closest_weight": by_name.max(weights, by_name.rank(similarities) == 0),
        }

    def _index_tokens(self, name_indices: Array, tokens: Array) -> _Tokens:
        batch = self._batch
        set_tokens = batch.by_set.indices[name_indices] << 2 * _BITS_PER_CODE_POINT | tokens
        # The sort is stable, so the repetitions of a token in one name become adjacent.
        order = np.argsort(set_tokens, kind="stable")
        names = name_indices[order]
        starts_group = np.diff(set_tokens[order], prepend=-1) != 0
        is_distinct = starts_group | (np.diff(names, prepend=-1) != 0)
        groups = Groups(starts_group.cumsum()[is_distinct] - 1, int(starts_group.sum()))
        return _Tokens(batch.group_by_name(names[is_distinct]), groups)
