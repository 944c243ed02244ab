"""Labels of WikiKGE-10 items from a running LLM alone, from the graph alone, and from both.

Usage: live_llm.py DIRECTORY, where DIRECTORY/llm.toml has a `[sources.llm]` table. The inputs and
the answer cache are kept in DIRECTORY, so a second run sends the server only new questions.
"""

import gzip
import json
import os
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Container, Iterator
from pathlib import Path

from common import get_data_path, print_table

import kge
from kge.evaluation.benchmark_files import get_gold_path, read_gold, to_wikidata_language
from kge.evaluation.scoring import get_benchmark_key
from kge.io.files import write_json_lines
from kge.settings import read_toml

LANGUAGES = ("ar", "de", "es", "fr", "it", "ja", "ko", "ru", "zh")
ITEMS_PER_LANGUAGE = 17
MAX_OTHER_LABELS = 3
METHODS = ("LLM alone", "Graph alone", "Both")


def read_correct_names(language: str) -> dict[str, set[str]]:
    """Return the benchmark keys of the correct names, by entity ID."""
    gold = read_gold(get_gold_path(get_data_path("wikikge10/names"), language))
    return {
        entity_id: set(map(get_benchmark_key, names.correct_values))
        for entity_id, names in gold.items()
        if names.correct_values
    }


def iter_items(entity_ids: Container[str]) -> Iterator[dict]:
    """Yield the items with `entity_ids`. The corpus comes last, because it has statements."""
    corpus_files = sorted(get_data_path("corpus").glob("items-*.jsonl.gz"))
    for path in (get_data_path("wikikge10/entities.jsonl.gz"), *corpus_files):
        with gzip.open(path) as lines:
            yield from (item for item in map(json.loads, lines) if item["id"] in entity_ids)


def thin_item(item: dict, language: str, rng: random.Random) -> dict:
    """Keep the English label and description, the classes, and a few labels not in `language`."""
    other_codes = sorted(
        code for code in item["labels"] if code.partition("-")[0] not in {"en", language}
    )
    label_count = min(len(other_codes), rng.randint(0, MAX_OTHER_LABELS))
    descriptions, claims = item.get("descriptions", {}), item.get("claims", {})
    return {
        "type": "item",
        "id": item["id"],
        "labels": {
            code: item["labels"][code] for code in ("en", *rng.sample(other_codes, label_count))
        },
        "descriptions": {"en": descriptions["en"]} if "en" in descriptions else {},
        "claims": {"P31": claims["P31"]} if "P31" in claims else {},
    }


def write_inputs(input_directory: Path) -> None:
    """Write a seeded sample of thinned items per language. No item is in two samples."""
    ids_by_language = {language: read_correct_names(language).keys() for language in LANGUAGES}
    items = iter_items(set().union(*ids_by_language.values()))
    unused_items = {item["id"]: item for item in items if "en" in item["labels"]}
    rng = random.Random(0)
    input_directory.mkdir()
    for language, entity_ids in ids_by_language.items():
        sample = rng.sample(sorted(entity_ids & unused_items.keys()), ITEMS_PER_LANGUAGE)
        thinned_items = [thin_item(unused_items.pop(id_), language, rng) for id_ in sample]
        write_json_lines(input_directory / f"{language}.jsonl", thinned_items)


def get_proposed_labels(run: kge.Run) -> dict[str, str]:
    return {proposal.entity: proposal.value for proposal in run.proposals()}


def get_llm_labels(run: kge.Run) -> dict[str, str]:
    """Return the LLM's votes as they were before any check or threshold, by entity ID."""
    with run.open_store() as store:
        return {
            work_item.entity.id: vote.value
            for page in store.iter_work_item_pages(dict.fromkeys(run.summary.sources, "generic"))
            for work_item in page.values()
            for result in work_item.results
            if result.source == "llm"
            for vote in result.votes
        }


def predict_labels(directory: Path, language: str) -> dict[str, dict[str, str]]:
    """Return the labels of each of `METHODS`, by entity ID."""
    job = {
        "inputs": directory / "inputs" / f"{language}.jsonl",
        "to": to_wikidata_language(language),
        "config": "offline",
    }
    # Early stopping is off, so that the LLM answers for every item.
    llm_settings = read_toml(directory / "llm.toml") | {"asking": {"everyone": True}}
    with tempfile.TemporaryDirectory() as runs_directory:
        graph_run = kge.enhance(run=Path(runs_directory, "graph"), **job)
        run = kge.enhance(run=Path(runs_directory, "both"), settings=llm_settings, **job)
        if failures := run.summary.sources["llm"].failed:
            print(f"{language}: failed LLM calls: {failures}", file=sys.stderr)
        labels = get_llm_labels(run), get_proposed_labels(graph_run), get_proposed_labels(run)
    return dict(zip(METHODS, labels, strict=True))


def format_counts(counts: Counter) -> list[str]:
    return [
        f"{counts[method, True]} of {counts[method, True] + counts[method, False]}"
        for method in METHODS
    ]


def main(directory: Path) -> None:
    os.environ["KGE_CACHE"] = str(directory / "cache")
    if not (directory / "inputs").is_dir():
        write_inputs(directory / "inputs")
    rows, answers, totals = [], [], Counter()
    for language in LANGUAGES:
        correct_names = read_correct_names(language)
        labels_by_method = predict_labels(directory, language)
        counts = Counter(
            (method, get_benchmark_key(label) in correct_names[entity_id])
            for method, labels in labels_by_method.items()
            for entity_id, label in labels.items()
        )
        totals += counts
        rows.append([language, ITEMS_PER_LANGUAGE, *format_counts(counts)])
        answers += (
            {"entity": entity_id, "language": to_wikidata_language(language), "label": label}
            for entity_id, label in labels_by_method["LLM alone"].items()
        )
        write_json_lines(directory / "answers.jsonl", answers)
    rows.append(["All", ITEMS_PER_LANGUAGE * len(LANGUAGES), *format_counts(totals)])
    print("Correct labels, of those proposed:\n")
    print_table(["Language", "Items", *METHODS], rows)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        main(Path(sys.argv[1]))
    else:  # As under `python -m benchmarks`, which has no LLM server.
        print(f"Skipped. {__doc__.partition('\n\n')[2]}")
