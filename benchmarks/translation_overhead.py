"""Sentences per CPU second of a whole run with an engine that costs nothing, beside version 0.1.0.

The engine echoes its input, and has a GPU's batch size. The tokenizer is XLM-R's, which resembles
NLLB's in size. Each run has its own process and an empty cache.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import mean
from typing import ClassVar, NamedTuple
from unittest.mock import patch

from common import (
    CORPUS_FILE,
    WORK_DIRECTORY,
    get_release_directory,
    open_scratch_directory,
    print_table,
    read_items,
    remove_terms,
)

import kge

MODEL_DIRECTORY = WORK_DIRECTORY / "echo-model"
TARGET_LANGUAGES = ("it", "nl", "pl", "sv")
LANGUAGE_TOKENS = [
    f"{code}_Latn" for code in ("eng", "deu", "spa", "fra", "ita", "nld", "pol", "swe")
]
BATCH_SIZE = 1024
SOURCE = {
    "type": "translation",
    "model": str(MODEL_DIRECTORY),
    "device": "cpu",
    "batch_size": BATCH_SIZE,
    "cut_vocabulary": False,  # As on a GPU.
}
CONFIGS = {
    "translation": {"sources": {"nllb": SOURCE}},
    "laptop": {"extends": "laptop", "sources": {"nllb": SOURCE}},
}
INPUTS = {"nouns": ("labels/classes.jsonl.gz", 2500), "corpus": (CORPUS_FILE, 20_000)}


class Result(NamedTuple):
    hypotheses: list[list[str]]
    scores: list[float]


class EchoTranslator:
    batch_sizes: ClassVar[list[int]] = []

    def __init__(self, *arguments, **options):
        pass

    def translate_batch(self, sources, prefixes, end_token, **options):
        self.batch_sizes.append(len(sources))
        end_tokens, results = set(end_token), []
        for tokens in sources:
            end = next(index for index, token in enumerate(tokens) if token in end_tokens)
            results.append(Result([tokens[: end + 1]], [-0.1]))
        return results


class Measurement(NamedTuple):
    """A run, less the time of a run on one item, which loads the same models."""

    sentence_count: int
    cpu_seconds: float  # Of the driver.
    wall_seconds: float
    mean_batch_size: float
    peak_megabytes: int  # Of the driver.


def create_model() -> None:
    from huggingface_hub import hf_hub_download

    MODEL_DIRECTORY.mkdir(parents=True, exist_ok=True)
    tokenizer_file = hf_hub_download("FacebookAI/xlm-roberta-base", "tokenizer.json")
    shutil.copyfile(tokenizer_file, MODEL_DIRECTORY / "tokenizer.json")
    tokens = [token for token, _ in json.loads(Path(tokenizer_file).read_bytes())["model"]["vocab"]]
    (MODEL_DIRECTORY / "shared_vocabulary.json").write_text(json.dumps(tokens + LANGUAGE_TOKENS))
    (MODEL_DIRECTORY / "model.bin").touch()


def write_input(input_name: str) -> Path:
    path = WORK_DIRECTORY / f"gaps-{input_name}.jsonl"
    with path.open("w", encoding="utf-8") as file:
        for item in read_items(*INPUTS[input_name]):
            remove_terms(item, TARGET_LANGUAGES)
            print(json.dumps(item, ensure_ascii=False), file=file)
    return path


def time_run(input_path: str, **options) -> tuple[float, float]:
    """Return the CPU seconds of this process, and the wall-clock seconds."""
    EchoTranslator.batch_sizes.clear()
    with open_scratch_directory() as directory, patch("ctranslate2.Translator", EchoTranslator):
        cpu_time, wall_time = time.process_time(), time.perf_counter()
        kge.enhance(input_path, TARGET_LANGUAGES, run=directory / "run", **options)
        return time.process_time() - cpu_time, time.perf_counter() - wall_time


def measure_run(config_name: str, input_path: str) -> Measurement:
    run = partial(time_run, input_path, config=CONFIGS[config_name])
    # The first run also imports modules, so the second one measures the start-up.
    _, startup_times = run(limit=1), run(limit=1)
    cpu_seconds, wall_seconds = run()
    return Measurement(
        sum(EchoTranslator.batch_sizes),
        cpu_seconds - startup_times[0],
        wall_seconds - startup_times[1],
        mean(EchoTranslator.batch_sizes),
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    )


def measure_in_subprocess(
    config_name: str, input_path: Path, core_count: int = 1, *, is_release: bool = False
) -> Measurement:
    cores = sorted(os.sched_getaffinity(0))[:core_count]
    output = subprocess.check_output(
        [sys.executable, __file__, "--measure", config_name, input_path],
        env=os.environ | ({"PYTHONPATH": str(get_release_directory())} if is_release else {}),
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    return Measurement(*json.loads(output))


def main() -> None:
    create_model()
    rate_rows, core_rows = [], []
    for input_name, (_, item_count) in INPUTS.items():
        input_path = write_input(input_name)
        for config_name in CONFIGS:
            release = measure_in_subprocess(config_name, input_path, is_release=True)
            current = measure_in_subprocess(config_name, input_path)
            release_rate, rate = (
                run.sentence_count / run.cpu_seconds for run in (release, current)
            )
            names = f"{item_count:,}, {input_name}", config_name
            rate_rows.append(
                [
                    *names,
                    f"{release.sentence_count:,} / {current.sentence_count:,}",
                    f"{release_rate:,.0f} / {rate:,.0f}",
                    f"{rate / release_rate:.2f}",
                    f"{release.mean_batch_size:.0f} / {current.mean_batch_size:.0f}",
                    f"{release.peak_megabytes} / {current.peak_megabytes}",
                ]
            )
            if input_name == "corpus":
                parallel = measure_in_subprocess(config_name, input_path, core_count=2)
                core_rows.append(
                    [
                        *names,
                        f"{current.wall_seconds / parallel.wall_seconds:.2f}",
                        f"{parallel.mean_batch_size / BATCH_SIZE:.0%}",
                        f"{parallel.sentence_count / parallel.cpu_seconds:,.0f}",
                    ]
                )
    print("On one core: version 0.1.0 / this version")
    columns = ["Sentences", "Per CPU second", "Speedup", "Mean batch", "Peak MB"]
    print_table(["Items", "Sources", *columns], rate_rows)
    print("On two cores, with default workers")
    columns = ["Speedup over one core", "Mean batch", "Sentences per CPU second of the driver"]
    print_table(["Items", "Sources", *columns], core_rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measure", nargs=2, metavar=("CONFIG", "INPUT"), help="do only one run")
    if arguments := parser.parse_args().measure:
        print(json.dumps(measure_run(*arguments)))
    else:
        main()
