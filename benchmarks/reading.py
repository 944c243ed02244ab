"""Reading dumps and tables, computing coverage, and a complete `offline` run over a dump."""

import bz2
import csv
import gzip
import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec
from common import (
    ITEMS_FILE,
    LABELS_FILE,
    WORK_DIRECTORY,
    get_data_path,
    open_scratch_directory,
    read_items,
)
from isal import igzip
from qwikidata.json_dump import WikidataJsonDump
from timing import compare_timings, make_cli_action, print_comparisons

import kge


class RawItem(msgspec.Struct):
    labels: dict[str, msgspec.Raw] = {}
    aliases: dict[str, msgspec.Raw] = {}
    descriptions: dict[str, msgspec.Raw] = {}
    sitelinks: dict[str, msgspec.Raw] = {}


def generate_dump(item_count: int, suffix: str = "gz") -> Path:
    """Return a cached dump of real items with statements and sitelinks, repeated under new IDs."""
    path = WORK_DIRECTORY / f"dump-{item_count}.json.{suffix}"
    if path.exists():
        return path
    WORK_DIRECTORY.mkdir(exist_ok=True)
    items, partial_path = read_items(ITEMS_FILE), path.with_suffix(".partial")
    open_compressed = partial(gzip.open, compresslevel=6) if suffix == "gz" else bz2.open
    with open_compressed(partial_path, "wt") as file:
        file.write("[\n")
        for index in range(item_count):
            item = items[index % len(items)] | {"id": f"Q{index + 1}"}
            terminator = ",\n" if index < item_count - 1 else "\n]\n"
            file.write(json.dumps(item, separators=(",", ":")) + terminator)
    return partial_path.rename(path)


def read_with_qwikidata(dump_path: Path) -> int:
    return sum(1 for _ in WikidataJsonDump(str(dump_path)))


def read_with_kge(path: Path) -> int:
    return sum(1 for _ in kge.read(path))


def read_with_csv(table_path: Path) -> dict[str, dict[str, str]]:
    labels_by_id = defaultdict(dict)
    with table_path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            labels_by_id[row["id"]][row["language"]] = row["label"]
    return labels_by_id


def count_coverage(dump_path: Path) -> Counter:
    """Count as fast as possible: no validation, deduplication or skipping of special items."""
    decoder, counts = msgspec.json.Decoder(RawItem), Counter()
    with igzip.open(dump_path) as lines:
        for line in lines:
            if line.startswith(b"{"):
                item = decoder.decode(line.rstrip(b",\n"))
                flags = ("sw" in terms for terms in (item.labels, item.aliases, item.descriptions))
                counts[len(item.sitelinks), *flags] += 1
    return counts


def time_dump_reading(item_count: int, suffix: str) -> list[str]:
    dump_path = generate_dump(item_count, suffix)
    return compare_timings(
        f"Read {suffix}",
        item_count,
        "qwikidata",
        partial(read_with_qwikidata, dump_path),
        partial(read_with_kge, dump_path),
    )


def time_gzip_features(item_count: int, directory: Path) -> Iterator[list[str]]:
    dump_path, run_directory = generate_dump(item_count), directory / "run"
    yield time_dump_reading(item_count, "gz")
    yield compare_timings(
        "Coverage",
        item_count,
        "msgspec and isal",
        partial(count_coverage, dump_path),
        partial(kge.coverage, dump_path, "sw"),
        make_cli_action("coverage", dump_path, "--to", "sw"),
    )
    options = "--to", "sw", "--config", "offline", "--run", run_directory
    yield compare_timings(
        "Enhance, `offline`",
        item_count,
        "qwikidata, only reading",
        partial(read_with_qwikidata, dump_path),
        partial(kge.enhance, dump_path, "sw", config="offline", run=run_directory),
        make_cli_action("enhance", dump_path, *options),
        setup=partial(shutil.rmtree, run_directory, ignore_errors=True),
    )


def time_table_reading(item_count: int, directory: Path) -> list[str]:
    table_path = directory / "table.csv"
    with table_path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "language", "label"])
        for entity in kge.read(get_data_path(LABELS_FILE), limit=item_count):
            writer.writerows([entity.id, code, label] for code, label in entity.labels.items())
    return compare_timings(
        "Read a table",
        item_count,
        "csv",
        partial(read_with_csv, table_path),
        partial(read_with_kge, table_path),
    )


def main() -> None:
    with open_scratch_directory() as directory:
        rows = [time_dump_reading(item_count, "bz2") for item_count in (300, 3_000)]
        rows += [time_table_reading(item_count, directory) for item_count in (200, 20_000)]
        rows += [*time_gzip_features(3_000, directory), *time_gzip_features(30_000, directory)]
    print_comparisons("Entities", rows)


if __name__ == "__main__":
    main()
