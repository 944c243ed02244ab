"""Exports into a run's own table or RDF file, against scripts that add the labels unchecked."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas
from common import LABELS_FILE, open_scratch_directory, read_items
from exporting import query_store, read_sheet, write_sheet
from pyoxigraph import Literal, NamedNode, RdfFormat, Triple, parse, serialize
from timing import compare_timings, print_comparisons

import kge

ITEM_COUNTS = (1000, 10_000)
HEADER = ["id", "label_en", "label_de", "label_fr", "label_sw"]
LABEL_PREDICATE = NamedNode("http://www.w3.org/2000/01/rdf-schema#label")


def build_rows(item_count: int) -> list[list[str]]:
    """Return real labels in the columns of `HEADER`, with the last one empty."""
    return [
        [
            f"http://example.org/{item['id']}",
            *(item["labels"].get(code, {}).get("value", "") for code in ("en", "de", "fr")),
            "",
        ]
        for item in read_items(LABELS_FILE, item_count)
    ]


def write_turtle(rows: list[list[str]], path: Path) -> Path:
    triples = (
        Triple(NamedNode(entity_id), LABEL_PREDICATE, Literal(label, language=heading[-2:]))
        for entity_id, *labels in rows
        for heading, label in zip(HEADER[1:], labels, strict=True)
        if label
    )
    serialize(triples, path, RdfFormat.TURTLE)
    return path


def load_labels_by_id(run_directory: Path) -> dict[str, str]:
    return {entity_id: value for entity_id, value, _ in query_store(run_directory)}


def fill_sheet(input_path: Path, run_directory: Path, output_path: Path) -> None:
    labels_by_id = load_labels_by_id(run_directory)
    rows = [[*row[:-1], labels_by_id.get(row[0], row[-1])] for row in read_sheet(input_path)]
    write_sheet(rows, output_path)


def fill_turtle(input_path: Path, run_directory: Path, output_path: Path) -> None:
    additions = [
        Triple(NamedNode(entity_id), LABEL_PREDICATE, Literal(label, language="sw"))
        for entity_id, label in load_labels_by_id(run_directory).items()
    ]
    serialize([*(quad.triple for quad in parse(path=input_path)), *additions], output_path)


def fill_frame(frame: pandas.DataFrame, run_directory: Path) -> pandas.DataFrame:
    return frame.assign(label_sw=frame["id"].map(load_labels_by_id(run_directory)))


def time_write_back(item_count: int, directory: Path) -> Iterator[list[str]]:
    def create_run(input_: object, name: str) -> Path:
        options = {"config": "offline", "min_confidence": 0, "workers": 0}
        return kge.enhance(input_, "sw", run=directory / f"run-{name}", **options).folder

    def time_export(path: Path, baseline_name: str, baseline: Callable[..., None]) -> list[str]:
        run_directory, output_path = create_run(path, path.suffix), path.with_stem("output")
        return compare_timings(
            f"Write back {path.suffix}",
            item_count,
            baseline_name,
            partial(baseline, path, run_directory, output_path),
            partial(kge.export, run_directory, "input", output_path, allow_uncalibrated=True),
            setup=partial(output_path.unlink, missing_ok=True),
        )

    rows = build_rows(item_count)
    yield time_export(write_sheet([HEADER, *rows], directory / "input.csv"), "csv", fill_sheet)
    workbook_path = write_sheet([HEADER, *rows], directory / "input.xlsx")
    yield time_export(workbook_path, "calamine, XlsxWriter", fill_sheet)
    yield time_export(write_turtle(rows, directory / "input.ttl"), "pyoxigraph", fill_turtle)
    frame = pandas.DataFrame(rows, columns=HEADER)
    run_directory = create_run(frame, "frame")
    yield compare_timings(
        "Fill a data frame",
        item_count,
        "pandas",
        partial(fill_frame, frame, run_directory),
        partial(kge.fill_table, run_directory, frame, allow_uncalibrated=True),
    )


def main() -> None:
    rows = []
    for item_count in ITEM_COUNTS:
        with open_scratch_directory() as directory:
            rows += time_write_back(item_count, directory)
    print_comparisons("Items", rows)


if __name__ == "__main__":
    main()
