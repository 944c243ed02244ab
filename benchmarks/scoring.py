"""Scoring, the table, replay, hidden-label evaluation and calibration, against minimal scripts."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from common import LABELS_FILE, get_data_path, open_scratch_directory
from timing import compare_timings, copy_first_lines, make_cli_action, print_comparisons

import kge


def read_records(path: Path) -> dict[str, dict]:
    records = map(json.loads, path.read_bytes().splitlines())
    return {record["wikidata_id"]: record for record in records}


def normalize_name(name: str) -> str:
    return "".join(letter for letter in name.lower() if letter.isalnum() or letter == " ")


def compute_coverage_f1(gold_path: Path, predictions_path: Path) -> float:
    """Compute one of kge's metrics, without its confidence interval."""
    predictions_by_id, match_count, name_count = read_records(predictions_path), 0, 0
    for entity_id, gold in read_records(gold_path).items():
        if correct_names := set(map(normalize_name, gold["correct_values"])):
            predictions = predictions_by_id.get(entity_id, {}).get("values", ())
            names = {normalize_name(name) for score, name, *_ in predictions if score >= 2}
            match_count += len(names & correct_names)
            name_count += len(names) + len(correct_names)
    return 200 * match_count / name_count


def count_votes(names_directory: Path) -> list[Counter]:
    """Rank the recorded answers as the paper does, without checks or confidence."""
    counters = []
    for path in names_directory.glob("m-nta/*/*.json"):
        for record in read_records(path).values():
            counters.append(Counter())
            for vote_count, name, *_ in record["values"]:
                counters[-1][normalize_name(name)] += vote_count
    return counters


def compute_majority_accuracy(input_path: Path, sample_size: int) -> float:
    """Hide each German label, and predict the most common of the other labels."""
    label_sets = [
        entity.labels
        for entity in kge.read(input_path)
        if "de" in entity.labels and len(entity.labels) > 1
    ]
    pairs = [(labels.pop("de"), Counter(labels.values())) for labels in label_sets[:sample_size]]
    return sum(expected == counts.most_common(1)[0][0] for expected, counts in pairs) / len(pairs)


def copy_german_subset(entity_count: int, output_directory: Path) -> None:
    """Copy WikiKGE-10's German files, limited to `entity_count` entities."""
    names_directory = get_data_path("wikikge10/names")
    entity_ids = sorted(read_records(names_directory / "gold/de.json"))[:entity_count]
    for input_path in names_directory.rglob("de.*"):
        records_by_id = read_records(input_path)
        records = [
            records_by_id[entity_id] for entity_id in entity_ids if entity_id in records_by_id
        ]
        output_path = output_directory / input_path.relative_to(names_directory)
        output_path.parent.mkdir(parents=True, exist_ok=True)
        output_path.write_text("".join(json.dumps(record) + "\n" for record in records))


def time_wikikge(max_entities: int, directory: Path) -> Iterator[list[str]]:
    names_directory, output_directory = directory / "names", directory / "predictions"
    copy_german_subset(max_entities, names_directory)
    gold_path = names_directory / "gold/de.json"
    predictions_path = names_directory / "m-nta/with_gpt-4/de.m-nta.json"
    entity_count = len(read_records(gold_path))
    yield compare_timings(
        "Score",
        entity_count,
        "json, one measure",
        partial(compute_coverage_f1, gold_path, predictions_path),
        partial(kge.score_files, gold_path, predictions_path),
        make_cli_action("evaluate", "score", gold_path, predictions_path),
    )
    paths = sorted(names_directory.glob("gpt/*.json")) + sorted(names_directory.glob("m-nta/*/*"))
    yield compare_timings(
        "Table, released rows",
        entity_count,
        "json, one measure",
        lambda: [compute_coverage_f1(gold_path, path) for path in paths],
        partial(kge.evaluate_table, names_directory, include_kge=False),
        make_cli_action("evaluate", "table", names_directory, "--no-kge"),
    )
    options = "--setting", "blind", "-o", output_directory
    yield compare_timings(
        "Replay",
        entity_count,
        "json, counting votes",
        partial(count_votes, names_directory),
        partial(kge.replay, names_directory, "blind", output_directory),
        make_cli_action("evaluate", "replay", names_directory, *options),
    )


def time_hidden_labels(sample_size: int, directory: Path) -> Iterator[list[str]]:
    input_path = directory / "labels.jsonl.gz"
    copy_first_lines(get_data_path(LABELS_FILE), 5 * sample_size, input_path)
    arguments = input_path, "--to", "de", "--config", "offline", "--sample", sample_size
    for feature, function, subcommand in (
        ("Evaluate hidden", kge.evaluate_hidden, ("evaluate", "hidden")),
        ("Calibrate", kge.calibrate, ("calibrate",)),
    ):
        yield compare_timings(
            feature,
            sample_size,
            "the most common label",
            partial(compute_majority_accuracy, input_path, sample_size),
            partial(function, input_path, "de", config="offline", sample=sample_size),
            make_cli_action(*subcommand, *arguments),
        )


def main() -> None:
    rows = []
    for max_entities, sample_size in ((50, 300), (1000, 3000)):
        with open_scratch_directory() as directory:
            rows += time_wikikge(max_entities, directory)
            rows += time_hidden_labels(sample_size, directory)
    print_comparisons("Entities", rows)


if __name__ == "__main__":
    main()
