"""Exports, sheet import, Accept all and the report, on real proposals, against minimal scripts.

The baseline scripts write the same rows, but validate nothing and add no context to a sheet.
"""

import csv
import gzip
import json
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import xlsxwriter
from common import LABELS_FILE, get_data_path, open_scratch_directory
from python_calamine import CalamineWorkbook
from timing import compare_timings, copy_first_lines, make_cli_action, print_comparisons

import kge
from kge.storage.decision_history import get_history_path

PROPOSALS_QUERY = "SELECT entity, value, confidence FROM proposals"
HISTOGRAM_QUERY = "SELECT round(confidence, 1), count(*) FROM proposals GROUP BY 1"


def query_store(run_directory: Path, query: str = PROPOSALS_QUERY) -> list:
    with closing(sqlite3.connect(run_directory / "store.sqlite")) as connection:
        return connection.execute(query).fetchall()


def export_quickstatements(run_directory: Path, output_path: Path) -> None:
    lines = (f'{entity_id}\tLsw\t"{value}"\n' for entity_id, value, _ in query_store(run_directory))
    output_path.write_text("".join(lines), encoding="utf-8")


def export_wikibase_cli(run_directory: Path, output_path: Path) -> None:
    rows = query_store(run_directory)
    edits = ({"id": entity_id, "labels": {"sw": value}} for entity_id, value, _ in rows)
    output_path.write_text("\n".join(map(json.dumps, edits)), encoding="utf-8")


def export_entities(input_path: Path, run_directory: Path, output_path: Path) -> None:
    labels_by_id = {entity_id: value for entity_id, value, _ in query_store(run_directory)}
    with gzip.open(input_path) as lines, output_path.open("w", encoding="utf-8") as file:
        for item in map(json.loads, lines):
            if item["id"] in labels_by_id:
                item["labels"]["sw"] = {"language": "sw", "value": labels_by_id[item["id"]]}
            file.write(json.dumps(item) + "\n")


def export_sheet(run_directory: Path, output_path: Path) -> None:
    write_sheet(query_store(run_directory), output_path)


def write_sheet(rows: list, path: Path) -> Path:
    if path.suffix == ".csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
    else:
        with xlsxwriter.Workbook(path, {"strings_to_urls": False}) as workbook:
            worksheet = workbook.add_worksheet()
            for index, row in enumerate(rows):
                worksheet.write_row(index, 0, row)
    return path


def read_sheet(path: Path) -> list[list]:
    if path.suffix == ".xlsx":
        workbook = CalamineWorkbook.from_path(path)
        return workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def import_sheet(run_directory: Path, sheet_path: Path) -> None:
    header, *rows = read_sheet(sheet_path)
    column_indices = [header.index(name) for name in ("entity", "proposal", "decision")]
    with closing(sqlite3.connect(run_directory / "baseline.sqlite")) as connection, connection:
        connection.execute("CREATE TABLE decisions (entity PRIMARY KEY, value, decision)")
        values = ([row[index] for index in column_indices] for row in rows)
        connection.executemany("INSERT INTO decisions VALUES (?, ?, ?)", values)


def copy_proposals(run_directory: Path) -> None:
    with closing(sqlite3.connect(run_directory / "store.sqlite")) as connection, connection:
        connection.execute("CREATE TABLE accepted (entity PRIMARY KEY, value, confidence)")
        connection.execute(f"INSERT INTO accepted {PROPOSALS_QUERY}")


def accept_all(run_directory: Path) -> None:
    with kge.open_ledger(run_directory) as decision_store:
        expected_count = decision_store.count_matching(kge.Filter("sw"))
        decision_store.decide_all(kge.Filter("sw"), "accepted", expected=expected_count)


def write_accepted_sheets(sheet_path: Path) -> list[Path]:
    """Write CSV and xlsx copies of a sheet, with every row accepted."""
    header, *rows = read_sheet(sheet_path)
    for row in rows:
        row[header.index("decision")] = "accept"
    file_names = "filled.csv", "filled.xlsx"
    return [write_sheet([header, *rows], sheet_path.with_name(name)) for name in file_names]


def time_features(item_count: int, directory: Path) -> Iterator[list[str]]:
    original_run, run_directory = directory / "original", directory / "run"
    input_path = directory / "input.jsonl.gz"
    copy_first_lines(get_data_path(LABELS_FILE), item_count, input_path)
    kge.enhance(input_path, "sw", config="offline", min_confidence=0, run=original_run)
    proposal_count = len(query_store(original_run))

    def reset_decisions() -> None:
        get_history_path().unlink(missing_ok=True)
        shutil.rmtree(run_directory, ignore_errors=True)
        shutil.copytree(original_run, run_directory)

    def time_export(
        format: str, file_name: str, baseline_name: str, baseline: Callable[[Path, Path], None]
    ) -> list[str]:
        path = directory / file_name
        return compare_timings(
            f"Export {format}, {path.suffix}",
            proposal_count,
            baseline_name,
            partial(baseline, run_directory, path),
            partial(kge.export, run_directory, format, path, recheck=False),
            make_cli_action(
                "export", run_directory, "--format", format, "--no-recheck", "-o", path
            ),
            setup=partial(path.unlink, missing_ok=True),
        )

    reset_decisions()
    yield time_export("sheet", "sheet.csv", "sqlite3, csv", export_sheet)
    yield time_export("sheet", "sheet.xlsx", "sqlite3, XlsxWriter", export_sheet)
    sheet_paths = write_accepted_sheets(directory / "sheet.csv")
    yield compare_timings(
        "Accept all",
        proposal_count,
        "sqlite3",
        partial(copy_proposals, run_directory),
        partial(accept_all, run_directory),
        setup=reset_decisions,
    )
    for sheet_path in sheet_paths:
        yield compare_timings(
            f"Import {sheet_path.suffix}",
            proposal_count,
            "csv, sqlite3" if sheet_path.suffix == ".csv" else "calamine, sqlite3",
            partial(import_sheet, run_directory, sheet_path),
            partial(kge.import_sheet, run_directory, sheet_path),
            make_cli_action("import", run_directory, sheet_path),
            setup=reset_decisions,
        )
    yield time_export("quickstatements", "batch.qs", "sqlite3", export_quickstatements)
    yield time_export("wikibase-cli", "edits.ndjson", "sqlite3, json", export_wikibase_cli)
    yield time_export(
        "entities", "entities.jsonl", "sqlite3, json", partial(export_entities, input_path)
    )
    yield compare_timings(
        "Report",
        proposal_count,
        "sqlite3, one histogram",
        partial(query_store, run_directory, HISTOGRAM_QUERY),
        partial(kge.report, run_directory),
        make_cli_action("report", run_directory),
    )


def main() -> None:
    rows = []
    for item_count in (300, 24_000):
        with open_scratch_directory() as directory:
            rows += time_features(item_count, directory)
    print_comparisons("Proposals", rows)


if __name__ == "__main__":
    main()
