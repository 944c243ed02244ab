"""Descriptions from statements: share answered, agreement with hidden ones, time and memory."""

import gzip
import json
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec
from common import ITEMS_FILE, get_data_path, open_scratch_directory, print_table, read_items
from timing import copy_first_lines

import kge
from kge.terms import Proposal
from kge.transliteration.training_data import get_hash_percentile

LEARNED_LANGUAGES = ("ar", "de", "es", "ru")
PATTERN_LANGUAGES = ("sw", "hi", "pl", "ja")
HOLD_OUT_PERCENT = 12  # As in training/descriptions.py.
CORPUS_FILE = "corpus/items-1.jsonl.gz"
VALUES_FILE = "corpus/referenced.jsonl.gz"
CONFIDENCE_BANDS = (0.5, 0.7, 0.9)


def iter_held_out_items() -> Iterator[dict]:
    for path in sorted(get_data_path("corpus").glob("items-*")):
        with gzip.open(path) as lines:
            for item in map(msgspec.json.decode, lines):
                if item["descriptions"] and get_hash_percentile(item["id"]) < HOLD_OUT_PERCENT:
                    yield item


def write_items(path: Path, items: list[dict]) -> Path:
    path.write_text("".join(json.dumps(item) + "\n" for item in items), encoding="utf-8")
    return path


def describe_items(items: list[dict], language: str, directory: Path) -> dict[str, Proposal]:
    """Return the default proposals for `items`, with their descriptions in `language` hidden."""
    masked_items = [
        item | {"descriptions": {c: d for c, d in item["descriptions"].items() if c != language}}
        for item in items
    ]
    run = kge.enhance(
        write_items(directory / f"{language}.jsonl", masked_items),
        language,
        fields="descriptions",
        config="offline",
        classes=get_data_path(VALUES_FILE),
        run=directory / language,
    )
    return {proposal.entity: proposal for proposal in run.proposals()}


def split_words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def measure_agreement(held_out_items: list[dict], directory: Path) -> None:
    rows, totals, matches = [], Counter(), Counter()
    for language in LEARNED_LANGUAGES:
        items = [item for item in held_out_items if language in item["descriptions"]]
        hidden_texts = {item["id"]: item["descriptions"][language]["value"] for item in items}
        proposals = describe_items(items, language, directory).values()
        match_count = 0
        for proposal in proposals:
            is_match = split_words(proposal.value) <= split_words(hidden_texts[proposal.entity])
            band = max(bound for bound in CONFIDENCE_BANDS if proposal.confidence >= bound)
            match_count += is_match
            totals[band] += 1
            matches[band] += is_match
        shares = len(proposals) / len(items), match_count / len(proposals)
        rows.append([language, f"{len(items):,}", *(f"{share:.1%}" for share in shares)])
    print_table(["Language", "Items", "Answered", "Hidden wording or a subset"], rows)
    print_table(
        ["Confidence from", "Proposals", "Hidden wording or a subset"],
        [[band, totals[band], f"{matches[band] / totals[band]:.0%}"] for band in sorted(totals)],
    )


def measure_pattern_languages(directory: Path) -> None:
    rows = []
    for language in PATTERN_LANGUAGES:
        items = [item for item in read_items(ITEMS_FILE) if language not in item["descriptions"]]
        values = [
            proposal.value for proposal in describe_items(items, language, directory).values()
        ]
        examples = "; ".join(values[:: len(values) // 3][:3])
        rows.append([language, len(items), f"{len(values) / len(items):.1%}", examples])
    print_table(["Language", "Gaps", "Answered", "Examples"], rows)


def measure_scaling(directory: Path) -> None:
    rows = []
    for item_count in (4_900, 49_000):
        path = copy_first_lines(get_data_path(CORPUS_FILE), item_count, directory / "items.jsonl")
        options = [
            "--to",
            "de,sw",
            "--fields",
            "descriptions",
            "--config",
            "offline",
            "--workers",
            "0",
        ]
        command = [sys.executable, "-m", "kge", "enhance", path, *options]
        process = subprocess.Popen(
            [*command, "--run", directory / f"run-{item_count}"], stdout=subprocess.DEVNULL
        )
        _, _, usage = os.wait4(process.pid, 0)
        cpu_seconds = usage.ru_utime + usage.ru_stime
        rows.append([f"{item_count:,}", f"{cpu_seconds:.1f}", usage.ru_maxrss // 1024])
    print_table(["Items", "CPU seconds", "Peak MB"], rows)


def main() -> None:
    with open_scratch_directory() as directory:
        measure_scaling(directory)
        measure_agreement(list(iter_held_out_items()), directory)
        measure_pattern_languages(directory)


if __name__ == "__main__":
    main()
