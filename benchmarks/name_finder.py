"""Accuracy of finding a name in an unmarked translation, on XC-Translate's test split.

With the argument `fit`, the weights are first refitted on its validation split and on kge's own
sentence templates, and written to kge/data/name_finder_weights.toml.
"""

import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tomli_w
from common import get_data_path, print_table, read_items
from scipy.optimize import minimize

import kge
from kge.languages.text import get_match_key
from kge.sources.name_finder import extract_span_features, find_name
from kge.sources.sentences import SentenceBuilder
from kge.terms import Entity, Request

WEIGHTS_FILE = Path(kge.__file__).parent / "data" / "name_finder_weights.toml"
EXAMPLE_COUNT = 4000
TEMPLATE_EXAMPLE_COUNT = 1000
ABSENT_NAME_SHARE = 0.1
L2_PENALTY = 0.5


class Example(NamedTuple):
    name: str
    sentence: str
    translation: str
    expected: str | None
    language: str


@cache
def read_entities() -> list[Entity]:
    return list(kge.read(sorted(get_data_path("corpus").glob("items-*.jsonl.gz"))))


def iter_recorded_examples(split: str, system: str | None) -> Iterator[Example]:
    """Yield the translations of `system`, or of people, that contain the reference name."""
    names_by_id = {entity.id: entity.labels.get("en") for entity in read_entities()}
    for row in read_items("downstream/xc-translate.jsonl.gz"):
        name, target = names_by_id.get(row["entity"]), row["targets"][0]
        translation = row["outputs"].get(system, "") if system else target["translation"]
        is_usable = name and name.lower() in row["source"].lower()
        if row["split"] == split and is_usable and target["mention"] in translation:
            yield Example(name, row["source"], translation, target["mention"], row["language"])


def iter_template_examples(rng: random.Random) -> Iterator[Example]:
    """Yield sentences built from an item's own labels and descriptions in two languages."""
    builder = SentenceBuilder(None)
    for entity in read_entities():
        languages = sorted(entity.labels.keys() & entity.descriptions.keys())
        if "en" in languages and len(languages) > 1:
            language = rng.choice([code for code in languages if code != "en"])
            source, target = (
                builder.build_for_name(entity.labels[code], Request(entity, ()), code)
                for code in ("en", language)
            )
            yield Example(source.span, source.text, target.text, target.span, language)


def simulate_hints(example: Example, other: Example, rng: random.Random) -> list[str]:
    """Return no hint, or one that is correct, half correct or another entity's name."""
    name, other_name = example.expected, other.expected
    half_correct = name[: len(name) // 2] + other_name[len(other_name) // 2 :]
    return rng.choice([[], [], [], [name], [half_correct], [other_name]])


def fit_weights() -> None:
    rng = random.Random(0)
    examples = [
        *rng.sample(list(iter_recorded_examples("validation", None)), EXAMPLE_COUNT),
        *rng.sample(list(iter_template_examples(rng)), TEMPLATE_EXAMPLE_COUNT),
    ]
    matrices, expected_sum = [], 0
    for example in examples:
        hints = simulate_hints(example, rng.choice(examples), rng)
        name, sentence, translation, expected, _ = example
        if rng.random() < ABSENT_NAME_SHARE:
            translation, expected = translation.replace(expected, ""), None
        spans, features = extract_span_features(name, sentence, translation, hints)
        if spans and (expected is None or expected in spans):
            feature_names = list(features)
            matrices.append(np.array(list(features.values()), np.float32).T)
            expected_sum += matrices[-1][spans.index(expected)].astype(float) if expected else 0
    span_counts = [len(matrix) for matrix in matrices]
    first_rows, matrix = np.cumsum([0, *span_counts[:-1]]), np.concatenate(matrices)

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp((matrix @ weights.astype(np.float32)).astype(float))
        totals = 1 + np.add.reduceat(odds, first_rows)
        probabilities = (odds / np.repeat(totals, span_counts)).astype(np.float32)
        loss = np.log(totals).sum() - expected_sum @ weights + L2_PENALTY * weights @ weights
        return loss, probabilities @ matrix - expected_sum + 2 * L2_PENALTY * weights

    initial_weights = np.zeros(len(feature_names))
    weights = minimize(
        compute_loss_and_gradient, initial_weights, method="L-BFGS-B", jac=True, tol=1e-6
    ).x
    WEIGHTS_FILE.write_text(
        "# Written by `python benchmarks/name_finder.py fit` from Wikidata (CC0) and XC-Translate\n"
        "# (Conia et al. 2024, CC BY-SA 4.0). kge/sources/name_finder.py defines the features.\n"
        + tomli_w.dumps(dict(zip(feature_names, weights.round(2).tolist(), strict=True)))
    )


def measure_accuracy(system: str | None) -> None:
    examples = list(iter_recorded_examples("test", system))
    examples = random.Random(0).sample(examples, min(len(examples), EXAMPLE_COUNT))
    counts, start_time = Counter(), time.process_time()
    for name, sentence, translation, expected, language in examples:
        span = find_name(name, sentence, translation)
        for key in (language, "All"):
            counts[key, "sentences"] += 1
            counts[key, "found"] += span is not None
            counts[key, "correct"] += get_match_key(span or "") == get_match_key(expected)
    milliseconds = 1000 * (time.process_time() - start_time) / len(examples)
    print(f"Translations by {system or 'people'}, no hints, {milliseconds:.1f} ms each:\n")
    rows = [
        [
            key,
            counts[key, "sentences"],
            f"{counts[key, 'found'] / counts[key, 'sentences']:.0%}",
            f"{counts[key, 'correct'] / max(1, counts[key, 'found']):.0%}",
        ]
        for key in [*sorted({example.language for example in examples}), "All"]
    ]
    print_table(["Language", "Sentences", "Name found", "Of those, exact"], rows)


if __name__ == "__main__":
    if sys.argv[1:] == ["fit"]:
        fit_weights()
    measure_accuracy(None)
    measure_accuracy("nllb")
