"""Helpers for all benchmarks. Run benchmarks from the repository root, on an idle machine."""

import gzip
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

# Generated inputs and converted models, which are kept between runs.
WORK_DIRECTORY = Path(tempfile.gettempdir(), "kge-benchmarks")
# Test data, as arguments of `get_data_path`.
LABELS_FILE = "labels/labels.jsonl.gz"  # Items with labels only.
ITEMS_FILE = "entities/items.jsonl.gz"  # Items with all terms, statements and sitelinks.
CORPUS_FILE = "corpus/items-1.jsonl.gz"  # A random mix of those kinds.
_RELEASE_COMMIT = "f5138c1"


def get_release_directory() -> Path:
    """Return a copy of version 0.1.0 from git, to put first in PYTHONPATH."""
    directory = WORK_DIRECTORY / _RELEASE_COMMIT
    if not directory.exists():
        command = ["git", "-C", Path(__file__).parents[1], "archive", _RELEASE_COMMIT]
        with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command))) as archive:
            archive.extractall(directory)
    return directory


def get_data_path(relative_path: str) -> Path:
    if "KGE_TEST_DATA" not in os.environ:
        sys.exit("Set KGE_TEST_DATA to the test data directory (see docs/development.md).")
    return Path(os.environ["KGE_TEST_DATA"], relative_path)


def read_items(relative_path: str, limit: int | None = None) -> list[dict]:
    """Return the first `limit` items of a test data file, as Wikibase JSON."""
    with gzip.open(get_data_path(relative_path)) as lines:
        return [json.loads(line) for line in islice(lines, limit)]


def remove_terms(item: dict, base_languages: Container[str]) -> None:
    """Remove the terms of `item` in `base_languages` and their variants."""
    for field in ("labels", "descriptions", "aliases"):
        item[field] = {
            language: term
            for language, term in item[field].items()
            if language.partition("-")[0] not in base_languages
        }


def measure_seconds(action: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the shortest wall-clock time of `repeat_count` calls of `action`."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        action()
        durations.append(time.perf_counter() - start_time)
    return min(durations)


@contextmanager
def open_scratch_directory() -> Iterator[Path]:
    """Yield a temporary directory, and use it as an empty cache that shares converted models."""
    models_directory = WORK_DIRECTORY / "models"
    models_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "models").symlink_to(models_directory)
        os.environ["KGE_CACHE"] = directory
        yield Path(directory)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()
