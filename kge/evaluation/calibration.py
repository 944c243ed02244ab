"""Fitting the confidence to a set of sources, using examples from the user's graph."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

from kge.config.schema import Config
from kge.errors import InputError
from kge.evaluation.batch_ranking import RANKING_BATCH_SIZE
from kge.evaluation.examples import EvaluationExample
from kge.evaluation.hidden import ScoredExample, score_examples
from kge.evaluation.regression import fit_logistic_regression
from kge.pipeline.ranker_factory import create_estimator
from kge.ranking.confidence.estimator import (
    Calibration,
    CalibrationInputs,
    build_calibration_inputs,
)
from kge.ranking.confidence.forest import FOLD_COUNT, get_fold
from kge.ranking.ranker import Ranker
from kge.ranking.reliability import Reliabilities
from kge.terms import Field

_MIN_ANSWERED_ITEMS = 100  # Per language.
_L2_PENALTY = 2.0  # Keeps the weights near their prior when there are few examples.


class _TopCandidate(NamedTuple):
    entity_id: str
    language: str
    inputs: CalibrationInputs
    is_correct: bool


def fit_calibrations(
    examples: Sequence[EvaluationExample], config: Config, reliabilities: Reliabilities
) -> list[Calibration]:
    """Return the calibration fitted to all `examples`, then one for each held-out fold."""
    rows = list(_iter_top_candidates(examples, config, reliabilities))
    for language in config.to:
        answered_count = sum(row.language == language for row in rows)
        if answered_count < _MIN_ANSWERED_ITEMS:
            raise InputError(
                f"The sources answered for {answered_count} items in {language}, but calibration "
                f"needs {_MIN_ANSWERED_ITEMS}. Add input items, or remove {language} from --to."
            )
    fold_training_sets = (
        [row for row in rows if get_fold(row.entity_id) != fold] for fold in range(FOLD_COUNT)
    )
    return [
        _fit_calibration(training_rows, examples[0].field, config.to)
        for training_rows in (rows, *fold_training_sets)
    ]


def score_held_out(
    examples: Sequence[EvaluationExample],
    config: Config,
    calibrations: Sequence[Calibration],
    reliabilities: Reliabilities,
) -> list[ScoredExample]:
    """Score each example with the element of `calibrations` that was fitted without its fold."""
    scored_examples = []
    for fold, calibration in enumerate(calibrations[1:]):
        held_out = [example for example in examples if get_fold(example.entity.id) == fold]
        estimator = create_estimator(config, calibration)
        scored_examples += score_examples(held_out, config, estimator, reliabilities)
    return scored_examples


def _iter_top_candidates(
    examples: Sequence[EvaluationExample], config: Config, reliabilities: Reliabilities
) -> Iterator[_TopCandidate]:
    ranker = Ranker(config.ranking, config.requested_fields, create_estimator(config, {}))
    for batch in batched(examples, RANKING_BATCH_SIZE):
        gaps = ranker.rate_gaps([example.work_item for example in batch], reliabilities)
        yield from (
            _TopCandidate(
                example.entity.id,
                example.language,
                build_calibration_inputs(candidate, gap.candidate_set, confidence.log_odds),
                is_correct=candidate.key == example.expected_key,
            )
            for example, gap in zip(batch, gaps, strict=True)
            for _, candidate, confidence, _ in gap.terms
            if not candidate.violations
        )


def _fit_calibration(
    rows: Sequence[_TopCandidate], field: Field, languages: Sequence[str]
) -> Calibration:
    """Fit weights to all languages, then use them as the prior for each language."""
    shared_weights = _fit_weights(rows, CalibrationInputs())
    return {
        field: {
            language: _fit_weights(
                [row for row in rows if row.language == language], shared_weights
            )
            for language in languages
        }
    }


def _fit_weights(rows: Sequence[_TopCandidate], prior: CalibrationInputs) -> CalibrationInputs:
    """Fit a logistic regression with an L2 penalty on the distance from `prior`."""
    features, outcomes = [row.inputs for row in rows], [row.is_correct for row in rows]
    weights = fit_logistic_regression(features, outcomes, prior, _L2_PENALTY)
    return CalibrationInputs(*weights.round(4).tolist())
