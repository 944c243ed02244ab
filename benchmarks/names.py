"""The shipped name models: accuracy on sparse unseen items, speed and memory.

Each item keeps its English label and up to three others. The top name is that of a whole `offline`
run, and the model's own is its most probable one. Usage: names.py [LANGUAGE...]
"""

import random
import sys
import time
import tracemalloc
from itertools import accumulate, islice
from statistics import fmean
from typing import NamedTuple

from common import get_data_path, open_scratch_directory, print_table

import kge
from kge.graph.gaps import get_special_kind
from kge.transliteration.registry import ModelRegistry
from kge.transliteration.training_data import get_hash_percentile
from training.corpus import read_json_lines
from training.evaluation import is_same_name, thin_entity

LANGUAGE_GROUPS = {
    "Other scripts": [
        "ru",
        "uk",
        "ja",
        "ko",
        "ar",
        "he",
        "el",
        "zh",
        "hi",
        "bn",
        "ta",
        "fa",
        "th",
        "ka",
        "hy",
        "ur",
    ],
    "Latin script": ["de", "pl", "sw", "tr", "lv", "hu"],
}
TEST_PERCENTILES = range(10)
ITEM_COUNT = 500
OTHER_LABEL_COUNT = 3
TARGET_PRECISION = 0.8


class Outcome(NamedTuple):
    confidence: float
    is_correct: bool


NO_ANSWER = Outcome(0, False)


def read_test_items():
    """Return each test entity with its statements, which a run needs as Wikibase JSON."""
    items = [
        item
        for path in sorted(get_data_path("corpus").glob("items-*.jsonl.gz"))
        for item in read_json_lines(path)
        if get_hash_percentile(item["id"]) in TEST_PERCENTILES
    ]
    entities = [entity for entity in kge.read(items) if not get_special_kind(entity)]
    return entities, {item["id"]: item["claims"] for item in items}


def sample_items(entities, language):
    """Return the thinned entities, and their hidden labels by ID."""
    eligible = (entity for entity in entities if {"en", language} <= entity.labels.keys())
    selected, generator = list(islice(eligible, ITEM_COUNT)), random.Random(0)
    thinned = [thin_entity(entity, language, OTHER_LABEL_COUNT, generator) for entity in selected]
    return thinned, {entity.id: entity.labels[language] for entity in selected}


def evaluate_run(entities, claims_by_id, language, expected_by_id):
    items = [
        {
            "type": "item",
            "id": entity.id,
            "labels": {
                code: {"language": code, "value": text} for code, text in entity.labels.items()
            },
            "claims": claims_by_id[entity.id],
        }
        for entity in entities
    ]
    with open_scratch_directory() as directory:
        run = kge.enhance(
            items, language, config="offline", min_confidence=0, run=directory / "run"
        )
        outcomes = [
            Outcome(
                proposal.confidence, is_same_name(proposal.value, expected_by_id[proposal.entity])
            )
            for proposal in run.proposals()
        ]
    return outcomes + [NO_ANSWER] * (len(entities) - len(outcomes))


def evaluate_model(entities, language, expected_by_id):
    """Return the model's outcomes, and its CPU seconds including loading."""
    start_time = time.process_time()
    results = ModelRegistry([]).predict_names(entities, language)
    seconds = time.process_time() - start_time
    outcomes = [
        Outcome(names[0].probability, is_same_name(names[0].text, expected_by_id[entity.id]))
        if names
        else NO_ANSWER
        for entity, names in zip(entities, results, strict=True)
    ]
    return outcomes, seconds


def measure_model_megabytes(entities, language):
    tracemalloc.start()
    registry = ModelRegistry([])
    registry.predict_names(entities, language)
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return size / 1e6


def format_outcomes(outcomes):
    ranked = sorted(outcomes, key=lambda outcome: -outcome.confidence)
    correct_counts = enumerate(accumulate(outcome.is_correct for outcome in ranked), 1)
    answered = [count for count, correct in correct_counts if correct >= TARGET_PRECISION * count]
    confident = [outcome.is_correct for outcome in outcomes if outcome.confidence >= 0.8]
    return [
        f"{fmean(outcome.is_correct for outcome in outcomes):.1%}",
        f"{max(answered, default=0) / len(outcomes):.1%}",
        f"{fmean(confident):.0%} of {len(confident)}" if confident else "none",
    ]


def format_row(title, run_outcomes, model_outcomes, seconds):
    cells = *format_outcomes(run_outcomes), *format_outcomes(model_outcomes)
    return [title, len(run_outcomes), *cells, f"{len(model_outcomes) / seconds:.0f}"]


def main():
    entities, claims_by_id = read_test_items()
    rows = []
    for title, languages in ({"All": sys.argv[1:]} if sys.argv[1:] else LANGUAGE_GROUPS).items():
        all_run_outcomes, all_model_outcomes, total_seconds = [], [], 0
        for language in languages:
            thinned, expected_by_id = sample_items(entities, language)
            run_outcomes = evaluate_run(thinned, claims_by_id, language, expected_by_id)
            model_outcomes, seconds = evaluate_model(thinned, language, expected_by_id)
            rows.append(format_row(language, run_outcomes, model_outcomes, seconds))
            all_run_outcomes += run_outcomes
            all_model_outcomes += model_outcomes
            total_seconds += seconds
        rows.append(format_row(title, all_run_outcomes, all_model_outcomes, total_seconds))
    columns = ["Top name right", "Answered at 80% precision", "Precision from 0.8"]
    model_columns = [f"Model: {column.lower()}" for column in columns]
    print_table(["", "Items", *columns, *model_columns, "Names per CPU second"], rows)
    sizes = [
        [code, f"{measure_model_megabytes(sample_items(entities, code)[0], code):.0f}"]
        for code in ("ru", "ka")
    ]
    print_table(["", "Memory after 500 items, MB"], sizes)


if __name__ == "__main__":
    main()
