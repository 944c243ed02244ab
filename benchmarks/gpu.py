"""Translation on a GPU: the recipe, the bare engine at its best, and whole runs.

All three translate the same corpus sentences, with the random weights and forced lengths of
nllb_shape.py. `--accuracy` compares the labels of t5-small on the GPU and on the CPU instead.
"""

import argparse
import random
from functools import partial
from itertools import product
from unittest.mock import patch

import ctranslate2
import nllb_shape
from common import (
    CORPUS_FILE,
    measure_seconds,
    open_scratch_directory,
    print_table,
    read_items,
    remove_terms,
)
from model_utilization import measure_utilization
from nllb_shape import MODEL_DIRECTORY, FixedLengthTranslator, run_in_subprocess
from translation_overhead import EchoTranslator

import kge
from kge.models import cuda

DEVICE = "cuda"
TARGET_LANGUAGES = ("cs", "da", "it", "nl", "pl", "pt", "ru", "sv")
ITEM_COUNT = 40_000
SENTENCE_COUNT = 16_384
ENGINE_SETTINGS = list(product(("float16", "int8_float16"), (1, 2, 4)))  # With replica counts.
BATCH_SIZES = (256, 1024, 4096)
SOURCE = {"type": "translation", "model": str(MODEL_DIRECTORY), "device": DEVICE}
RUNS = {
    "Translation alone": {"sources": {"nllb": SOURCE}},
    "`laptop`": {"extends": "laptop", "sources": {"nllb": SOURCE}},
    "`laptop`, float16": {
        "extends": "laptop",
        "sources": {"nllb": SOURCE | {"precision": "float16"}},
    },
}


def read_gap_items(item_count):
    items = read_items(CORPUS_FILE, item_count)
    for item in items:
        remove_terms(item, TARGET_LANGUAGES)
    return items


def collect_prompts():
    """Return a sample of a run's prompts, as the `source` and `target_prefix` of the engine."""
    prompts = []

    class RecordingTranslator(EchoTranslator):
        def translate_batch(self, sources, prefixes, **options):
            prompts.extend(zip(sources[:-1], prefixes, strict=False))  # Omits the padding row.
            return super().translate_batch(sources, prefixes, **options)

    config = {"sources": {"nllb": SOURCE | {"device": "cpu"}}}
    items = read_gap_items(SENTENCE_COUNT // 4)
    with (
        open_scratch_directory() as directory,
        patch("ctranslate2.Translator", RecordingTranslator),
    ):
        kge.enhance(items, TARGET_LANGUAGES, config=config, run=directory / "run")
    return list(zip(*random.Random(0).sample(prompts, SENTENCE_COUNT), strict=True))


def measure_recipe_rate(sources, prefixes):
    sentence_count = len(sources) // 16
    return nllb_shape.measure_recipe_rate(
        sources[:sentence_count], prefixes[:sentence_count], DEVICE
    )


def measure_engine_rates(sources, prefixes, compute_type, replica_count):
    """Return sentences per second by batch size: tokenized input, greedy, up to the marker."""
    engine = ctranslate2.Translator(
        str(MODEL_DIRECTORY), DEVICE, compute_type=compute_type, inter_threads=replica_count
    )
    options = nllb_shape.build_length_options(nllb_shape.SPAN_TOKEN_COUNT)
    rates = []
    for batch_size in BATCH_SIZES:
        translate = partial(
            engine.translate_batch,
            max_batch_size=batch_size,
            beam_size=1,
            return_scores=True,
            **options,
        )
        warmup_count = batch_size * replica_count
        translate(sources[:warmup_count], prefixes[:warmup_count])
        rates.append(len(sources) / measure_seconds(partial(translate, sources, prefixes)))
    return rates


def measure_run(config):
    items = read_gap_items(ITEM_COUNT)
    return measure_utilization(items, TARGET_LANGUAGES, config, FixedLengthTranslator)


def report_rates():
    prompts = run_in_subprocess(collect_prompts)
    recipe_rate = run_in_subprocess(measure_recipe_rate, *prompts)
    rates_by_settings = {
        settings: run_in_subprocess(measure_engine_rates, *prompts, *settings)
        for settings in ENGINE_SETTINGS
    }
    print(f"Sentences per second. The recipe: {recipe_rate:,.0f}. The bare engine:")
    print_table(
        ["Compute type", "Replicas", *(f"Batch {size}" for size in BATCH_SIZES)],
        [
            [*settings, *(f"{rate:,.0f}" for rate in rates)]
            for settings, rates in rates_by_settings.items()
        ],
    )
    best_rate, rows = max(map(max, rates_by_settings.values())), []
    for name, config in RUNS.items():
        run = run_in_subprocess(measure_run, config)
        rate = run.sentences_per_second
        rows.append(
            [name, *run.format_cells(), f"{rate / best_rate:.0%}", f"{rate / recipe_rate:.1f}"]
        )
    print("Whole runs of `kge.enhance`, including model loading")
    print_table(["Sources", *run.COLUMNS, "Of the engine's best", "Times the recipe"], rows)


def report_accuracy():
    import t5_small

    items, expected = t5_small.load_test_set()

    def predict_labels(**settings):
        config = t5_small.T5_CONFIG | {"sources": {"t5": t5_small.T5_SOURCE | settings}}
        return t5_small.enhance_with_api(items, config)

    systems = {
        "The recipe": partial(t5_small.translate_with_baseline, items, DEVICE),
        "kge, int8": partial(predict_labels, device=DEVICE),
        "kge, float16": partial(predict_labels, device=DEVICE, precision="float16"),
    }
    cpu_labels, rows = predict_labels(), []
    for name, predict in systems.items():
        labels = predict()
        agreement = len(labels.items() & cpu_labels.items()) / len(cpu_labels)
        rows.append([name, t5_small.format_accuracy(labels, expected), f"{agreement:.1%}"])
    print(f"t5-small; kge's accuracy on the CPU: {t5_small.format_accuracy(cpu_labels, expected)}")
    print_table(["", "Accuracy", "Equal to kge's on the CPU"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accuracy", action="store_true")
    arguments = parser.parse_args()
    if not cuda.count_usable_gpus(is_required=False):
        print("Not measured: there is no usable GPU.\n")
    elif arguments.accuracy:
        report_accuracy()
    else:
        with open_scratch_directory():
            nllb_shape.create_model()
        report_rates()


if __name__ == "__main__":
    main()
