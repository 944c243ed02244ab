"""The confidence model and its file format.

It has one forest per fold, fitted without that fold's entities. An entity is scored by the forest
of its fold, so no prediction is for an entity that the trees have seen.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from kge.ranking.confidence.features import compute_features
from kge.ranking.confidence.features.batch import CandidateBatch
from kge.ranking.confidence.forest import (
    Forest,
    get_fold,
    hash_model_file,
    load_forests,
    save_forests,
)
from kge.ranking.confidence.statistics import CorpusStatistics
from kge.ranking.reliability import Reliabilities
from kge.terms import Field

_SHIPPED_MODEL_PATH = Path(__file__).with_name("model.npz")


class ModelMetadata(msgspec.Struct, frozen=True):
    feature_names: list[str]
    statistics: CorpusStatistics
    # By language: the entity types for which the `offline` sources' confidence was found to hold.
    calibrated_types: dict[str, list[str]] = {}
    # The decision thresholds for WikiKGE-10, by setting and language.
    thresholds: dict[str, dict[str, Any]] = {}


@dataclass(frozen=True)
class ConfidenceModel:
    forests: Sequence[Forest]  # Indexed by the fold that was excluded from fitting.
    metadata: ModelMetadata

    def predict_log_odds(
        self, batch: CandidateBatch, field: Field, reliabilities: Reliabilities
    ) -> NDArray[np.float64]:
        """Return the log-odds that each of `batch.names` is a correct value for `field`."""
        log_odds = np.zeros(len(batch.names))
        if batch.names:
            features = compute_features(batch, field, self.metadata.statistics, reliabilities)
            columns = np.array([features[name] for name in self.metadata.feature_names], np.float32)
            folds = get_name_folds(batch)
            for fold, forest in enumerate(self.forests):
                rows = np.flatnonzero(folds == fold)
                log_odds[rows] = forest.predict_log_odds(columns.take(rows, axis=1).T)
        return log_odds

    def save(self, path: Path) -> None:
        save_forests(path, self.forests, self.metadata)

    @classmethod
    def load(cls, path: Path) -> ConfidenceModel:
        return cls(*load_forests(path, ModelMetadata))


def get_name_folds(batch: CandidateBatch) -> NDArray[np.int64]:
    """Return the fold of the entity of each of `batch.names`."""
    set_folds = np.array([get_fold(entry.entity.id) for entry in batch.candidate_sets], np.int64)
    return set_folds.take(batch.by_set.indices)


@cache
def load_shipped_model() -> ConfidenceModel:
    return ConfidenceModel.load(_SHIPPED_MODEL_PATH)


@cache
def get_shipped_model_fingerprint() -> str:
    return hash_model_file(_SHIPPED_MODEL_PATH)
