"""Predicting an entity's name with one model: generating hypotheses, and reranking them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kge.data import load_data
from kge.terms import Entity
from kge.transliteration.arrays import FloatArray
from kge.transliteration.features import compute_features
from kge.transliteration.hypotheses import HypothesisSet, NameHypothesis, generate_hypotheses
from kge.transliteration.model_files import TransliterationModel
from kge.transliteration.reranker import Reranker
from kge.transliteration.source_labels import analyze_entities

_INFLECTING_LANGUAGES = load_data("transliteration")["inflecting_languages"]
# Below this, a spelled ordinary word or title is not offered at all.
_MIN_GUESS_PROBABILITY = 0.2


class NamePrediction(NamedTuple):
    text: str
    probability: float  # That `text` is the label, but for case, spaces and punctuation.
    origin: str  # The language of the label that contributed most.
    is_copy: bool


def generate_hypothesis_sets(
    model: TransliterationModel, entities: Sequence[Entity]
) -> dict[int, HypothesisSet]:
    """Return the hypotheses by index in `entities`, omitting entities that have none."""
    sets = (generate_hypotheses(model, analysis) for analysis in analyze_entities(model, entities))
    return {index: set_ for index, set_ in enumerate(sets) if set_.hypotheses_by_key}


def predict_names(
    model: TransliterationModel, reranker: Reranker, entities: Sequence[Entity]
) -> list[dict[str, NamePrediction]]:
    """Return each entity's predictions by `get_name_key`."""
    predictions: list[dict[str, NamePrediction]] = [{} for _ in entities]
    sets_by_index = generate_hypothesis_sets(model, entities)
    matrices = compute_features(model, list(sets_by_index.values()))
    for (index, set_), features in zip(sets_by_index.items(), matrices, strict=True):
        probabilities = _prefer_agreement(
            reranker.predict_probabilities(features), set_, model
        ).tolist()
        predictions[index] = {
            key: NamePrediction(
                hypothesis.text,
                probability,
                _get_origin(hypothesis, set_),
                bool(hypothesis.copied_languages),
            )
            for (key, hypothesis), probability in zip(
                set_.hypotheses_by_key.items(), probabilities, strict=True
            )
            if probability >= _MIN_GUESS_PROBABILITY or not hypothesis.is_guess
        }
    return predictions


def _prefer_agreement(
    probabilities: FloatArray, set_: HypothesisSet, model: TransliterationModel
) -> FloatArray:
    """Shift probability to personal names whose endings have one gender: Anna Vilsona.

    The reranker has too few examples from the languages that inflect foreign names.
    """
    if not (set_.analysis.entity.is_human and model.language in _INFLECTING_LANGUAGES):
        return probabilities
    texts = [hypothesis.text for hypothesis in set_.hypotheses_by_key.values()]
    weights = probabilities * np.exp(model.word_statistics.score_names(texts).agreement)
    return np.asarray(weights * probabilities.sum() / weights.sum())


def _get_origin(hypothesis: NameHypothesis, set_: HypothesisSet) -> str:
    entity, texts, labels, _ = set_.analysis
    scores = {
        label.source_name.language: label.weight * probability
        for label, probability in zip(labels, hypothesis.probabilities_by_label, strict=False)
        if probability
    }
    origin = (hypothesis.copied_languages or [max(scores, key=scores.__getitem__, default="en")])[0]
    if origin in entity.labels:
        return origin
    # Another label took the place of the English one.
    return next((code for code, label in entity.labels.items() if label == texts[origin]), origin)
