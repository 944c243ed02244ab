"""The reranker's input: one row of language-independent features for each hypothesis."""

import math
from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from kge.transliteration.arrays import (
    FloatArray,
    IntArray,
    get_start_indices,
    stack_rows,
)
from kge.transliteration.entity_features import describe_entity, describe_language
from kge.transliteration.generic_words import TemplateEvidence
from kge.transliteration.hypotheses import HypothesisSet, NameHypothesis
from kge.transliteration.model_files import TransliterationModel
from kge.transliteration.similarity_features import compute_similarities
from kge.transliteration.source_labels import MAX_SOURCE_LABELS
from kge.transliteration.source_names import get_script, keeps_latin_names

# The first columns, from `_describe_fluency`, are 0 for a model without `has_name_statistics`.
FLUENCY_FEATURE_COUNT = 17
_PROBABILITY_FLOOR = 1e-4
_NO_TEMPLATE = TemplateEvidence("", "", 0, 0, 0)
_NO_COPY = (0,) * 7
_get_rendering_evidence = attrgetter(
    "mean_probability",
    "template_probability",
    "core_probability",
    "generic_word_score",
    "known_share",
    "is_guess",
)


def compute_features(
    model: TransliterationModel, sets: Sequence[HypothesisSet]
) -> list[FloatArray]:
    """Return a matrix for each of `sets`, each with a hypothesis. Values are mostly 0 to 1."""
    if not sets:
        return []
    hypotheses = [hypothesis for set_ in sets for hypothesis in set_.hypotheses_by_key.values()]
    sizes = np.array([len(set_.hypotheses_by_key) for set_ in sets])
    starts = get_start_indices(sizes)
    first_rows = starts.repeat(sizes)  # By row, that of the first hypothesis of its set.
    # The probabilities by hypothesis and source label, and the weights of those labels.
    probabilities = stack_rows([hypothesis.probabilities_by_label for hypothesis in hypotheses])
    weights = np.zeros((len(sets), MAX_SOURCE_LABELS))
    for row, set_ in zip(weights, sets, strict=True):
        labels = set_.analysis.source_labels
        row[: len(labels)] = [label.weight for label in labels]
    row_weights = weights.repeat(sizes, axis=0)
    language_features = describe_language(model)
    blocks = (
        _describe_fluency([hypothesis.text for hypothesis in hypotheses], first_rows, model),
        _describe_renderings(hypotheses, probabilities, row_weights, first_rows),
        _describe_ranks(sets, row_weights, first_rows),
        stack_rows([row for set_ in sets for row in _describe_templates(set_)]),
        stack_rows([row for set_ in sets for row in _describe_texts(set_, model)]),
        compute_similarities(sets, weights, sizes),
        np.broadcast_to(language_features, (len(hypotheses), len(language_features))),
        stack_rows([describe_entity(set_.analysis, model) for set_ in sets]).repeat(sizes, axis=0),
        _summarize_sets(sets, hypotheses, probabilities, starts).repeat(sizes, axis=0),
    )
    return np.split(np.hstack(blocks), starts[1:])


def _scale_log(probabilities: FloatArray) -> FloatArray:
    """Map `probabilities` to a logarithmic scale from 0 to 1."""
    return np.asarray(1 - np.log(probabilities + _PROBABILITY_FLOOR) / math.log(_PROBABILITY_FLOOR))


def _describe_fluency(
    texts: Sequence[str], first_rows: IntArray, model: TransliterationModel
) -> FloatArray:
    """Return a constant, the scores, and their differences from those of the first hypothesis."""
    total, mean, minimum, end = model.character_model.score_names(texts)
    word_scores = model.word_statistics.score_names(texts)
    scores = np.column_stack([total / 10, mean, minimum / 5, end / 2, *word_scores])
    columns = np.column_stack([np.ones(len(texts)), scores, scores - scores[first_rows]])
    return np.asarray(np.arcsinh(columns) * model.has_name_statistics)


def _describe_renderings(
    hypotheses: Sequence[NameHypothesis],
    probabilities: FloatArray,
    weights: FloatArray,
    first_rows: IntArray,
) -> FloatArray:
    means, templates, cores, generic_words, known_shares, is_guess = stack_rows(
        list(map(_get_rendering_evidence, hypotheses))
    ).T
    *_, second_highest, highest = np.sort(probabilities).T
    label_counts = np.count_nonzero(probabilities, axis=1)
    return np.column_stack(
        [
            means,
            _scale_log(means),
            (means / np.where(means, means, 1)[first_rows]).clip(max=1),
            highest,
            _scale_log(highest),
            _scale_log(second_highest),
            _scale_log(probabilities[:, 0]),
            _scale_log((probabilities * weights)[:, 1:].max(axis=1)),
            (np.sqrt(probabilities) * weights).sum(axis=1),
            label_counts / 3,
            label_counts / np.count_nonzero(weights, axis=1).clip(min=1),
            _scale_log(templates),
            _scale_log(cores),
            _scale_log(generic_words),
            known_shares,
            known_shares == 1,
            is_guess,
        ]
    )


def _describe_ranks(
    sets: Sequence[HypothesisSet], weights: FloatArray, first_rows: IntArray
) -> FloatArray:
    """Describe each hypothesis's rank, and the labels whose best rendering it is."""
    is_best, row = np.zeros(weights.shape), 0
    for set_ in sets:
        keys = list(set_.hypotheses_by_key)
        for index, (key, *_) in set_.best_renderings.items():
            if key in set_.hypotheses_by_key:
                is_best[row + keys.index(key), index] = 1
        row += len(keys)
    ranks = np.arange(row) - first_rows
    return np.column_stack(
        [1 / (1 + ranks), is_best.sum(axis=1) / 2, (is_best * weights).sum(axis=1), is_best[:, 0]]
    )


def _describe_templates(set_: HypothesisSet) -> list[tuple[float, ...]]:
    """Describe the longest template that each text has, however it was generated."""
    best = set_.templates[0] if set_.templates else _NO_TEMPLATE
    rows_by_affixes = [
        (
            template.prefix.lower(),
            template.suffix.lower(),
            (
                bool(template.prefix or template.suffix),
                template.max_probability,
                template.mean_probability,
                template.english_probability,
                best.max_probability - template.max_probability,
                best.mean_probability - template.mean_probability,
                bool(best.prefix or best.suffix),
            ),
        )
        for template in (*reversed(set_.templates), _NO_TEMPLATE)
    ]
    rows_by_affixes.sort(key=lambda item: -len(item[0] + item[1]))
    rows: list[tuple[float, ...]] = []
    for hypothesis in set_.hypotheses_by_key.values():
        text = hypothesis.text.lower()
        for prefix, suffix, row in rows_by_affixes:
            if text.startswith(prefix) and text.endswith(suffix):
                rows.append(row)
                break
    return rows


def _describe_texts(set_: HypothesisSet, model: TransliterationModel) -> list[tuple[float, ...]]:
    labels, rows = set_.analysis.labels, []
    for hypothesis in set_.hypotheses_by_key.values():
        codes, text = hypothesis.copied_languages, hypothesis.text
        english_label = labels.get("en", text)
        rows.append(
            (
                *(_describe_copy(text, codes, len(labels), model) if codes else _NO_COPY),
                math.log(len(text)) / 3,
                math.log(len(text) / len(english_label)),
                math.asinh(text.count(" ") - english_label.count(" ")),
            )
        )
    return rows


def _describe_copy(
    text: str, codes: Sequence[str], label_count: int, model: TransliterationModel
) -> tuple[float, ...]:
    """Describe a `text` that is the label in the languages `codes`."""
    copy_rates = [model.copy_rates.get(code, 0) for code in codes]
    non_latin_count = len(codes) - sum(map(keeps_latin_names, codes))
    return (
        "en" in codes,
        math.log1p(len(codes)) / 2,
        len(codes) / label_count,
        max(copy_rates),
        min(2, sum(copy_rates)),
        min(2, non_latin_count) / 2,
        get_script(text, "en") == "Latn",
    )


def _summarize_sets(
    sets: Sequence[HypothesisSet],
    hypotheses: Sequence[NameHypothesis],
    probabilities: FloatArray,
    starts: IntArray,
) -> FloatArray:
    """Return the strongest evidence in each set."""
    means, generic_words, copy_counts = stack_rows(
        [
            (
                hypothesis.mean_probability,
                hypothesis.generic_word_score,
                len(hypothesis.copied_languages),
            )
            for hypothesis in hypotheses
        ]
    ).T
    return np.column_stack(
        [
            _scale_log(np.maximum.reduceat(means, starts)),
            _scale_log(np.maximum.reduceat(generic_words, starts)),
            np.maximum.reduceat(np.count_nonzero(probabilities, axis=1), starts) / 3,
            np.maximum.reduceat(copy_counts, starts) / [len(set_.analysis.labels) for set_ in sets],
            np.add.reduceat(means, starts),
        ]
    )
