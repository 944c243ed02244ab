"""The features of candidate names, computed for a whole batch as one array per feature."""

from collections.abc import Callable
from operator import getitem

import numpy as np

from kge.ranking.cache import FeatureRows
from kge.ranking.confidence.features.arrays import Features
from kge.ranking.confidence.features.batch import CandidateBatch
from kge.ranking.confidence.features.copying import compute_copying_features
from kge.ranking.confidence.features.language import compute_language_features
from kge.ranking.confidence.features.other_labels import (
    compute_agreement_features,
    compute_phonetic_features,
)
from kge.ranking.confidence.features.other_names import compute_other_name_features
from kge.ranking.confidence.features.text import compute_text_features
from kge.ranking.confidence.features.votes import compute_vote_features
from kge.ranking.confidence.statistics import CorpusStatistics
from kge.ranking.reliability import Reliabilities
from kge.terms import Field


def compute_features(
    batch: CandidateBatch, field: Field, statistics: CorpusStatistics, reliabilities: Reliabilities
) -> Features:
    """Return, by feature name, a value for each of `batch.names` as a candidate for `field`."""
    gap_rows = [owner.cache.feature_rows for owner in batch.owners]
    profile_rows = [owner.cache.profile.feature_rows for owner in batch.owners]
    vote_features = compute_vote_features(batch, reliabilities)
    return {
        "is_for_label": np.full(len(batch.names), field == "label"),
        "violations": np.array([len(name.violations) for name in batch.names]),
        **vote_features,
        **compute_other_name_features(batch, vote_features["weight"]),
        **_get_cached_features(_compute_shared_features, batch, statistics, profile_rows),
        **_get_cached_features(_compute_gap_features, batch, statistics, gap_rows),
    }


def _compute_shared_features(batch: CandidateBatch, statistics: CorpusStatistics) -> Features:
    """Return the features that are the same in every target language."""
    return {
        **compute_text_features(batch),
        **compute_phonetic_features(batch),
        **compute_copying_features(batch, statistics),
    }


def _compute_gap_features(batch: CandidateBatch, statistics: CorpusStatistics) -> Features:
    """Return the features that depend on the target language, but not on votes."""
    return compute_language_features(batch, statistics) | compute_agreement_features(
        batch, statistics
    )


def _get_cached_features(
    compute: Callable[[CandidateBatch, CorpusStatistics], Features],
    batch: CandidateBatch,
    statistics: CorpusStatistics,
    caches: list[FeatureRows],
) -> Features:
    """Return the result of `compute`, applying it only to the names that their cache lacks."""
    keys = [(name.value, name.key, id(statistics)) for name in batch.names]
    # Several names may have the same cache and key.
    index_by_new_key = {
        (id(cache), key): index
        for index, (cache, key) in enumerate(zip(caches, keys, strict=True))
        if key not in cache
    }
    new_indices = sorted(index_by_new_key.values())
    features = compute(batch.select_names(np.array(new_indices, int)), statistics)
    new_rows = np.array(list(features.values()), np.float32).T.copy()
    for index, row in zip(new_indices, new_rows, strict=True):
        caches[index][keys[index]] = row.tobytes()
    rows = np.frombuffer(b"".join(map(getitem, caches, keys, strict=True)), np.float32)
    return dict(zip(features, rows.reshape(-1, len(features)).T, strict=True))
