"""The fitted probabilities of the audit's findings, and their file format.

Both parts are measured on planted faults and untouched terms, assuming that each kind of fault
occurs in `FAULT_RATE` of terms. An untouched term counts as correct even if it is not, so the
probabilities are lower bounds at that rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from kge.ranking.audit.typos import Correction
from kge.ranking.confidence.forest import (
    Forest,
    get_fold,
    hash_model_file,
    load_forests,
    save_forests,
)

FAULT_RATE = 0.01
_SHIPPED_MODEL_PATH = Path(__file__).with_name("model.npz")
# For a rule that fired on no term of the training data.
UNMEASURED_PROBABILITY = 0.5
ALL_LANGUAGES = "*"
# The samples are too small to support a higher probability.
MAX_PROBABILITY = 0.99


class AuditMetadata(msgspec.Struct, frozen=True):
    # The probability that a term with a finding is wrong: by rule, then by language.
    rule_probabilities: dict[str, dict[str, float]]
    feature_names: list[str]
    # Converts the forests' odds, which reflect the training mix, to the assumed rate of typos.
    typo_odds_factor: float


@dataclass(frozen=True)
class AuditModel:
    forests: Sequence[Forest]  # Indexed by the fold that was excluded from fitting.
    metadata: AuditMetadata

    def get_rule_probability(self, rule: str, language: str) -> float:
        by_language = self.metadata.rule_probabilities.get(rule)
        if by_language is None:
            return UNMEASURED_PROBABILITY
        return by_language.get(language, by_language[ALL_LANGUAGES])

    def rate_corrections(
        self, corrections: Sequence[Correction], entity_id: str
    ) -> tuple[Correction, float]:
        """Return the most probable of `corrections`, and the probability that any one applies."""
        matrix = build_feature_matrix(corrections, self.metadata.feature_names)
        odds = np.exp(self.forests[get_fold(entity_id)].predict_log_odds(matrix))
        total_odds = self.metadata.typo_odds_factor * float(odds.sum())
        return corrections[int(odds.argmax())], min(total_odds / (1 + total_odds), MAX_PROBABILITY)

    def save(self, path: Path) -> None:
        save_forests(path, self.forests, self.metadata)


def build_feature_matrix(
    corrections: Sequence[Correction], feature_names: Sequence[str]
) -> NDArray[np.float32]:
    rows = [[correction.features[name] for name in feature_names] for correction in corrections]
    return np.array(rows, np.float32).reshape(-1, len(feature_names))


@cache
def get_audit_model_fingerprint() -> str:
    return hash_model_file(_SHIPPED_MODEL_PATH)


@cache
def load_audit_model() -> AuditModel:
    return AuditModel(*load_forests(_SHIPPED_MODEL_PATH, AuditMetadata))
