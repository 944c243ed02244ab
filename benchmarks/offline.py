"""The time and memory of `kge enhance --config offline`, compared with version 0.1.0.

Each run is a new process with an empty cache and the default workers. Usage: offline.py [REPEATS]
"""

import compileall
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from common import (
    CORPUS_FILE,
    get_data_path,
    get_release_directory,
    open_scratch_directory,
    print_table,
)
from reading import generate_dump
from timing import KGE_COMMAND, copy_first_lines

REPOSITORY_DIRECTORY = Path(__file__).resolve().parents[1]
ITEM_COUNT = 3000
DEMO_REPEAT_COUNT = 3


class Measurement(NamedTuple):
    wall_seconds: float
    cpu_seconds: float  # Including that of workers.
    peak_megabytes: float  # Of the largest process.


def measure_run(checkout: Path, input_path: Path, languages: str) -> Measurement:
    arguments = "enhance", input_path, "--to", languages, "--config", "offline", "--run", "run"
    with open_scratch_directory() as directory:
        start_time = time.perf_counter()
        process = subprocess.Popen(
            [*KGE_COMMAND, *arguments],
            cwd=directory,
            env=os.environ | {"PYTHONPATH": str(checkout)},
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall_seconds = time.perf_counter() - start_time
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Measurement(wall_seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def compare_versions(title: str, input_path: Path, languages: str, repeat_count: int) -> list[str]:
    """Alternate between the versions, and return a table row with the fastest run of each."""
    checkouts = get_release_directory(), REPOSITORY_DIRECTORY
    pairs = [
        [measure_run(checkout, input_path, languages) for checkout in checkouts]
        for _ in range(repeat_count)
    ]
    release, current = map(min, zip(*pairs, strict=True))
    return [
        title,
        languages,
        f"{release.wall_seconds:.1f} / {current.wall_seconds:.1f}",
        f"{current.wall_seconds / release.wall_seconds:.2f}",
        f"{release.cpu_seconds:.1f} / {current.cpu_seconds:.1f}",
        f"{release.peak_megabytes:.0f} / {current.peak_megabytes:.0f}",
    ]


def main(repeat_count: int = 1) -> None:
    for checkout in (get_release_directory(), REPOSITORY_DIRECTORY):
        compileall.compile_dir(checkout / "kge", quiet=1)  # As an installation does.
    sample_path = REPOSITORY_DIRECTORY / "examples" / "sample.jsonl"
    rows = [compare_versions("10, demo", sample_path, "de,ru,ja,ko,el", DEMO_REPEAT_COUNT)]
    with open_scratch_directory() as directory:
        corpus_path = directory / "corpus.jsonl.gz"
        copy_first_lines(get_data_path(CORPUS_FILE), ITEM_COUNT, corpus_path)
        cases = [("dump", generate_dump(ITEM_COUNT), language) for language in ("sw", "de")]
        cases += [("corpus", corpus_path, language) for language in ("ru", "ja")]
        rows += [
            compare_versions(f"{ITEM_COUNT:,}, {name}", path, language, repeat_count)
            for name, path, language in cases
        ]
    print("Version 0.1.0 / this version")
    print_table(["Items", "Into", "Seconds", "Ratio", "CPU seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
