"""The translation model's utilization and mean batch size during `kge.enhance`.

Each run uses the `laptop` preset on real items whose German labels were removed.
"""

import time
from typing import NamedTuple
from unittest.mock import patch

import ctranslate2
from common import LABELS_FILE, measure_seconds, open_scratch_directory, print_table, read_items
from nllb_shape import MODEL_DIRECTORY, FixedLengthTranslator, create_model

import kge
from kge.models.devices import DeviceConfig


class ModelCall(NamedTuple):
    start_time: float
    end_time: float
    batch_size: int


class Utilization(NamedTuple):
    run_seconds: float
    busy_share: float
    mean_batch_size: float
    sentences_per_second: float

    COLUMNS = ("Run, s", "Engine busy", "Mean batch", "Sentences per second")

    def format_cells(self):
        formats = ".0f", ".0%", ".0f", ",.0f"
        return list(map(format, self, formats, strict=True))


def read_items_without_german(item_count):
    items = read_items(LABELS_FILE, item_count)
    for item in items:
        labels = item["labels"].items()
        item["labels"] = {code: label for code, label in labels if not code.startswith("de")}
    return items


def compute_busy_seconds(calls, replica_count):
    """Return the mean busy time of a replica. Calls in excess of `replica_count` are queued."""
    events = [(call.start_time, 1) for call in calls] + [(call.end_time, -1) for call in calls]
    total_seconds = active_count = previous_time = 0
    for event_time, delta in sorted(events):
        total_seconds += min(active_count, replica_count) * (event_time - previous_time)
        active_count, previous_time = active_count + delta, event_time
    return total_seconds / replica_count


def measure_utilization(items, languages, config, translator_class):
    """Measure one run of `kge.enhance`, whose `config` has a source named `nllb`."""
    calls = []

    class TimedTranslator(translator_class):
        def translate_batch(self, sources, *prefixes, **options):
            start_time = time.perf_counter()
            results = super().translate_batch(sources, *prefixes, **options)
            if prefixes:  # The warm-up batch on a GPU has none, and counts as loading.
                calls.append(ModelCall(start_time, time.perf_counter(), len(sources)))
            return results

    with open_scratch_directory() as directory, patch("ctranslate2.Translator", TimedTranslator):
        run_seconds = measure_seconds(
            lambda: kge.enhance(items, languages, config=config, run=directory / "run")
        )
    replica_count = DeviceConfig(kge.load_config(config).sources["nllb"]).replica_count
    sentence_count = sum(call.batch_size for call in calls)
    return Utilization(
        run_seconds,
        compute_busy_seconds(calls, replica_count) / run_seconds,
        sentence_count / len(calls),
        sentence_count / run_seconds,
    )


def main():
    with open_scratch_directory():
        create_model()
    models = {
        "NLLB-600M's shape": (str(MODEL_DIRECTORY), FixedLengthTranslator, 8000),
        "t5-small": ("google-t5/t5-small", ctranslate2.Translator, 20_000),
    }
    rows = []
    for name, (model, translator_class, item_count) in models.items():
        config = {"extends": "laptop", "sources": {"nllb": {"model": model}}}
        items = read_items_without_german(item_count)
        utilization = measure_utilization(items, "de", config, translator_class)
        rows.append([name, f"{item_count:,}", *utilization.format_cells()])
    print_table(["Model", "Entities", *Utilization.COLUMNS], rows)


if __name__ == "__main__":
    main()
