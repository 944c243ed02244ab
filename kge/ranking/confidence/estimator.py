"""Confidence estimation for a batch of candidate sets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched, islice
from operator import mul
from typing import Literal, NamedTuple

from kge.graph.ids import is_entity_id
from kge.ranking.cache import Prediction
from kge.ranking.candidate_set import CandidateSet
from kge.ranking.candidates import Candidate
from kge.ranking.confidence.features.batch import CandidateBatch
from kge.ranking.confidence.model import ConfidenceModel, load_shipped_model
from kge.ranking.confidence.statistics import classify_entity
from kge.ranking.provenance import is_measured
from kge.ranking.reliability import Reliabilities, Reliability
from kge.terms import Field

# The factor by which a trusted source's vote reduces the probability that its term is wrong.
_TRUSTED_ERROR_FACTOR = 0.05
# In the fitting data, capitalized ordinary words without a class are as often a title, which is
# copied, as a common noun. In a real graph they are rarely a title, so the log-odds are shifted.
_ORDINARY_COPY_SHIFT = -1.5
# Enough to amortize the fixed cost of the array operations. It bounds their memory.
_SETS_PER_BATCH = 1280


class CalibrationInputs(NamedTuple):
    """The terms of the weighted sum that `kge calibrate` fits, or their weights."""

    bias: float = 0
    log_odds: float = 1
    has_measured_vote: float = 0  # From a source other than the built-in graph and learned ones.
    is_copy: float = 0  # The term equals the label in another language.


Calibration = Mapping[Field, Mapping[str, CalibrationInputs]]  # Weights by field and language.


class Confidence(NamedTuple):
    probability: float
    is_calibrated: bool
    log_odds: float  # Before calibration and trust are applied.


# By field and candidate key. "alias" holds the probability that a name is correct in either field.
ConfidenceByCandidate = dict[tuple[Field, str], Confidence]


@dataclass(frozen=True)
class ConfidenceEstimator:
    model: ConfidenceModel = field(default_factory=load_shipped_model)
    calibration: Calibration = field(default_factory=dict)
    trusted_sources: frozenset[str] = frozenset()
    # Whether the sources and the graph are those on which the model's calibration was measured.
    is_precalibrated: bool = False

    def estimate_confidences(
        self,
        candidate_sets: Sequence[CandidateSet],
        field: Literal["label", "alias"],
        reliabilities: Reliabilities,
    ) -> list[ConfidenceByCandidate]:
        """Return, for each candidate set, the confidence in each of its names as `field`."""
        log_odds_by_set = self._predict_log_odds(candidate_sets, field, reliabilities)
        estimates = []
        for candidate_set, set_log_odds in zip(candidate_sets, log_odds_by_set, strict=True):
            is_calibrated = field == "label" and self._is_calibrated(candidate_set)
            confidences: ConfidenceByCandidate = {}
            for name, log_odds in zip(candidate_set.name_candidates, set_log_odds, strict=True):
                is_doubtful = self._is_ordinary_copy(name, candidate_set)
                shifted = log_odds + (_ORDINARY_COPY_SHIFT if is_doubtful else 0)
                confidences[field, name.key] = self.adjust_confidence(
                    name, field, candidate_set, shifted, is_calibrated=is_calibrated
                )
            estimates.append(confidences)
        return estimates

    def adjust_confidence(
        self,
        candidate: Candidate,
        field: Field,
        candidate_set: CandidateSet,
        log_odds: float,
        *,
        is_calibrated: bool,
    ) -> Confidence:
        """Apply the user's calibration and trusted sources to a model's `log_odds`."""
        adjusted_log_odds = log_odds
        if weights := self.calibration.get(field, {}).get(candidate_set.language):
            inputs = build_calibration_inputs(candidate, candidate_set, log_odds)
            adjusted_log_odds, is_calibrated = sum(map(mul, inputs, weights, strict=True)), True
        probability = sigmoid(adjusted_log_odds)
        if self.is_trusted(candidate):
            probability, is_calibrated = 1 - (1 - probability) * _TRUSTED_ERROR_FACTOR, False
        return Confidence(probability, is_calibrated, log_odds)

    def is_trusted(self, candidate: Candidate) -> bool:
        return (
            bool(self.trusted_sources)
            and not candidate.derivation_rule
            and any(vote.result.source in self.trusted_sources for vote in candidate.votes)
        )

    def _predict_log_odds(
        self, candidate_sets: Sequence[CandidateSet], field: Field, reliabilities: Reliabilities
    ) -> list[list[float]]:
        """Return the model's output for each set's names, reusing it for an unchanged set."""
        log_odds_by_set: list[list[float]] = [[] for _ in candidate_sets]
        inputs_by_index = {}
        for index, entry in enumerate(candidate_sets):
            inputs = id(self.model), field, _list_reliabilities(entry, reliabilities)
            last = entry.cache.last_prediction
            if last and last.names is entry.name_candidates and last.other_inputs == inputs:
                log_odds_by_set[index] = last.log_odds
            elif entry.name_candidates:
                inputs_by_index[index] = inputs
        for indices in batched(inputs_by_index, _SETS_PER_BATCH):
            batch = CandidateBatch.from_sets([candidate_sets[index] for index in indices])
            log_odds = iter(self.model.predict_log_odds(batch, field, reliabilities).tolist())
            for index, entry in zip(indices, batch.candidate_sets, strict=True):
                names = entry.name_candidates
                log_odds_by_set[index] = list(islice(log_odds, len(names)))
                prediction = Prediction(names, inputs_by_index[index], log_odds_by_set[index])
                entry.cache.last_prediction = prediction
        return log_odds_by_set

    def _is_ordinary_copy(self, name: Candidate, candidate_set: CandidateSet) -> bool:
        """Return whether `name` merely copies the ordinary words of an entity without a class."""
        entity = candidate_set.entity
        return (
            candidate_set.is_unbacked_copy(name)
            and not any(map(is_entity_id, entity.classes))
            and classify_entity(entity, self.model.metadata.statistics) == "ordinary words"
        )

    def _is_calibrated(self, candidate_set: CandidateSet) -> bool:
        metadata = self.model.metadata
        entity, calibrated_types = candidate_set.entity, metadata.calibrated_types
        return (
            self.is_precalibrated
            and is_entity_id(entity.id)
            and classify_entity(entity, metadata.statistics)
            in calibrated_types.get(candidate_set.language, ())
        )


def _list_reliabilities(
    candidate_set: CandidateSet, reliabilities: Reliabilities
) -> list[Reliability | None]:
    """Return the entries of `reliabilities` on which the set's features depend."""
    return [
        reliabilities.get(result.source, {}).get(result.language)
        for result in candidate_set.results
        if is_measured(result)
    ]


def build_calibration_inputs(
    candidate: Candidate, candidate_set: CandidateSet, log_odds: float
) -> CalibrationInputs:
    return CalibrationInputs(
        bias=1,
        log_odds=log_odds,
        has_measured_vote=any(is_measured(vote.result) for vote in candidate.votes),
        is_copy=candidate_set.count_equal_labels(candidate) > 0,
    )


def sigmoid(log_odds: float) -> float:
    return 1 / (1 + math.exp(-max(-30, log_odds)))  # The bound prevents overflow.


def logit(probability: float) -> float:
    clamped = min(1 - 1e-6, max(1e-6, probability))
    return math.log(clamped / (1 - clamped))
