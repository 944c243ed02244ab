"""Fitting the audit's probabilities to planted faults and untouched terms.

Run `python -m kge.evaluation.fitting.audit_model OUTPUT INPUT...` to write the model.
"""

import random
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from kge.evaluation.fitting.forest_trainer import TrainingSet, train_forests
from kge.evaluation.planted_faults import FAULTS_BY_FIELD, TYPOS, Target, plant_fault, replace_term
from kge.graph.inputs import JsonStreamInput
from kge.graph.masking import mask_terms
from kge.graph.reader import EntityReader, iter_entities_strict
from kge.graph.streams import open_stream
from kge.languages.codes import LANGUAGES
from kge.languages.titles import get_article_name
from kge.languages.variants import convert_to_variant
from kge.ranking.audit.description_errors import find_description_errors
from kge.ranking.audit.model import (
    ALL_LANGUAGES,
    FAULT_RATE,
    MAX_PROBABILITY,
    UNMEASURED_PROBABILITY,
    AuditMetadata,
    AuditModel,
    build_feature_matrix,
)
from kge.ranking.audit.name_errors import find_name_errors
from kge.ranking.audit.spelling_model import load_spelling_model
from kge.ranking.audit.typos import Correction, find_corrections
from kge.ranking.confidence.forest import get_fold
from kge.terms import FIELDS, Entity, Field
from kge.transliteration.training_data import get_hash_percentile

# The spelling models saw neither range of ID hashes. No part of the audit sees the second.
TYPO_PERCENTILES, SCORING_PERCENTILES = range(12), range(12, 16)
# The number of labels for the typo model, by language.
_LABEL_COUNTS = dict.fromkeys(("ar", "de", "es", "ru"), 3000) | dict.fromkeys(
    ("bn", "el", "en", "fa", "fr", "he", "hi", "hu", "ja", "ko", "lv", "pl", "tr", "uk", "zh"), 450
)
_RULE_LANGUAGES = (*_LABEL_COUNTS, "bg", "pt", "ro", "ta", "th", "ur", "zh-hans", "zh-hant")
_TERMS_PER_LANGUAGE = 5000
# Faults are planted in one of this many terms. False findings are rare, so all terms are checked.
_PLANTING_INTERVAL = 4
# The relative frequency of the kinds in `TYPOS`.
_TYPO_WEIGHTS = (4, 2, 3, 1.5, 0.3)
_TYPOS_PER_LABEL = 2
# The probability of each change that makes an example resemble harder input.
_NO_SITELINKS_RATE, _NO_STATEMENTS_RATE, _FEW_LABELS_RATE = 0.5, 0.2, 0.2
_NO_MODEL_RATE, _COPIED_TYPO_RATE = 0.08, 0.1
_TREE_COUNT, _TOTAL_LEARNING_RATE = 150, 36


def fit_audit_model(entities: Iterable[Entity]) -> AuditModel:
    """Fit the model to `entities`, omitting those in `SCORING_PERCENTILES`."""
    training_entities = [
        entity for entity in entities if get_hash_percentile(entity.id) not in SCORING_PERCENTILES
    ]
    training_set = _build_typo_training_set(
        [
            entity
            for entity in training_entities
            if get_hash_percentile(entity.id) in TYPO_PERCENTILES
        ]
    )
    metadata = AuditMetadata(
        measure_rules(training_entities),
        training_set.feature_names,
        typo_odds_factor=FAULT_RATE / (1 - FAULT_RATE) / _TYPOS_PER_LABEL,
    )
    return AuditModel(train_forests(training_set, _TREE_COUNT, _TOTAL_LEARNING_RATE), metadata)


def measure_rules(entities: Sequence[Entity]) -> dict[str, dict[str, float]]:
    """Return each rule's precision at `FAULT_RATE`, over `ALL_LANGUAGES` and by language.

    Only labels can be verified. So a rule that applies to labels is measured on them alone, and
    any other rule is not measured by language, which would reflect the language's real errors.
    """
    probabilities: dict[str, dict[str, float]] = {}
    for field in FIELDS:
        counts = {code: _count_findings(entities, code, field) for code in _RULE_LANGUAGES}
        total_counts = sum(counts.values(), Counter[tuple[str, bool]]())
        for rule in {rule for rule, _ in total_counts} - probabilities.keys():
            overall = _estimate_precision(total_counts, rule, UNMEASURED_PROBABILITY)
            probabilities[rule] = {ALL_LANGUAGES: overall} | {
                language: _estimate_precision(language_counts, rule, overall)
                for language, language_counts in counts.items()
                if field == "label"
                and (language_counts[rule, True] or language_counts[rule, False])
            }
    return probabilities


def _estimate_precision(counts: Counter[tuple[str, bool]], rule: str, prior: float) -> float:
    """Return the precision, smoothed with one finding that is true with the probability `prior`."""
    true_count = FAULT_RATE * _PLANTING_INTERVAL * counts[rule, True]
    precision = (true_count + prior) / (true_count + counts[rule, False] + 1)
    return round(min(precision, MAX_PROBABILITY), 3)


def _count_findings(
    entities: Sequence[Entity], language: str, field: Field
) -> Counter[tuple[str, bool]]:
    """Count the findings by rule, and by whether they were caused by a planted fault."""
    counts: Counter[tuple[str, bool]] = Counter()
    targets = islice(_iter_correct_terms(entities, language, field), _TERMS_PER_LANGUAGE)
    for index, target in enumerate(targets):
        false_rules = _find_rules(target.text, field, target)
        counts.update((rule, False) for rule in false_rules)
        for planter in FAULTS_BY_FIELD[field].values() if index % _PLANTING_INTERVAL == 0 else ():
            if text := plant_fault(planter, target):
                rules = _find_rules(text, field, target) - false_rules
                counts.update((rule, True) for rule in rules)
    return counts


def _iter_correct_terms(
    entities: Iterable[Entity], language: str, field: Field
) -> Iterator[Target]:
    """Yield all aliases and descriptions, or the labels that their article title confirms."""
    rng = random.Random(0)
    for entity in entities:
        for text in entity.terms(language, field):
            if field != "label" or _is_confirmed_by_title(text, entity, language):
                yield Target(text, _hide_evidence(entity, language, rng), language, rng)


def _is_confirmed_by_title(label: str, entity: Entity, language: str) -> bool:
    """Return whether `label` is the title, with or without its qualifier."""
    if not (article_name := get_article_name(entity, language)):
        return False
    title = convert_to_variant(entity.sitelinks[LANGUAGES[language].site_id], language)
    return label.lower() in {article_name.lower(), title.lower()}


def _hide_evidence(entity: Entity, language: str, rng: random.Random) -> Entity:
    """Remove sitelinks, statements or other labels at random, as sparse input lacks them."""
    if rng.random() < _NO_SITELINKS_RATE:
        entity = replace(entity, sitelinks={})
    if rng.random() < _NO_STATEMENTS_RATE:
        entity = replace(entity, classes=(), statements={})
    if rng.random() < _FEW_LABELS_RATE:
        codes = [code for code in entity.labels if code != language]
        hidden_codes = rng.sample(codes, max(0, len(codes) - rng.randint(1, 3)))
        entity = mask_terms(entity, hidden_codes)
    return entity


def _find_rules(text: str, field: Field, target: Target) -> set[str]:
    entity, language = replace_term(target.entity, target.language, field, text), target.language
    if field != "description":
        return {finding.rule for finding in find_name_errors(text, field, entity, language)}
    # The English description stands in for the candidates that sources would give.
    masked_entity = mask_terms(entity, [language])
    replacements = masked_entity.terms("en", field)
    findings = find_description_errors(text, masked_entity, language, replacements)
    return {finding.rule for finding in findings}


def _build_typo_training_set(entities: Sequence[Entity]) -> TrainingSet:
    """Return the corrections that undo planted typos, and all corrections of untouched labels.

    The odds of a row then compare its typo with no typo, so a label's rows can be summed.
    """
    rng = random.Random(0)
    rows = [
        (correction, is_typo, get_fold(entity.id))
        for language, label_count in _LABEL_COUNTS.items()
        for entity in islice(
            (entity for entity in entities if language in entity.labels), label_count
        )
        for correction, is_typo in _iter_typo_rows(entity, language, rng)
    ]
    corrections, targets, folds = zip(*rows, strict=True)
    feature_names = list(corrections[0].features)
    matrix = build_feature_matrix(corrections, feature_names)
    return TrainingSet(feature_names, matrix, np.array(targets), np.array(folds))


def _iter_typo_rows(
    entity: Entity, language: str, rng: random.Random
) -> Iterator[tuple[Correction, bool]]:
    label = entity.labels[language]
    masked_entity = mask_terms(_hide_evidence(entity, language, rng), [language])
    model = None if rng.random() < _NO_MODEL_RATE else load_spelling_model(language)
    for correction in find_corrections(label, masked_entity, language, model):
        yield correction, False
    for planter in rng.choices(list(TYPOS.values()), _TYPO_WEIGHTS, k=_TYPOS_PER_LABEL):
        if not (typo := plant_fault(planter, Target(label, entity, language, rng))):
            continue
        # Bots copy a label, with its typo, to other languages.
        copies = [code for code, text in masked_entity.labels.items() if text == label]
        copy_count = rng.randint(1, 2) if rng.random() < _COPIED_TYPO_RATE else 0
        labels_with_copies = masked_entity.labels | dict.fromkeys(copies[:copy_count], typo)
        for correction in find_corrections(
            typo, replace(masked_entity, labels=labels_with_copies), language, model
        ):
            if correction.label.lower() == label.lower():
                yield correction, True


if __name__ == "__main__":
    _output_path, *_input_paths = map(Path, sys.argv[1:])
    _reader = EntityReader([JsonStreamInput(open_stream(path)) for path in _input_paths])
    fit_audit_model(iter_entities_strict(_reader)).save(_output_path)
