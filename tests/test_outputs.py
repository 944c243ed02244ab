"""No command replaces or deletes a file that is not its own output."""

import os
import shutil
from pathlib import Path

import pytest

import kge
from kge.errors import ExportError, OutputError
from kge.io.outputs import check_output
from tests.fakes import make_wikibase_handler, make_wikidata_settings
from tests.helpers import make_item, write_items
from tests.run_helpers import (
    accept_proposals,
    create_run,
    enhance_offline,
    make_addition,
    make_flag,
    read_json_lines,
    read_quickstatements,
    replace_proposals,
    save_decision,
)

ITEMS = [make_item("Q1", {"en": "Cologne"}), make_item("Q2", {"de": "Rom (Stadt)"})]
ADDITION, FLAG = make_addition("Q1", "Köln"), make_flag("Q2", "Rom (Stadt)", "Rom")
FILLED_SHEET = "entity;proposal;decision;correction;check\nQ1;Köln;accept;;?0a1b\n"
# Each command reads items.jsonl, directly or as the input of the run.
COMMANDS = {
    "coverage --missing": lambda output: kge.coverage("items.jsonl", "de", missing=output),
    "coverage --chart": lambda output: kge.coverage("items.jsonl", "de", chart=output),
    "coverage --run": lambda output: kge.coverage(run="run", missing=output),
    "align labels": lambda output: kge.align_labels("items.jsonl", "en,de", output),
    "align text": lambda output: kge.align_text("items.jsonl", "items.jsonl", output),
    "export sheet": lambda output: kge.export("run", "sheet", output),
    "export entities": lambda output: kge.export("run", "entities", output),
    "export quickstatements": lambda output: kge.export("run", "quickstatements", output),
}


def read_files():
    return {path: path.read_bytes() for path in Path().glob("[!.]*") if path.is_file()}


def export_batch(output, syntax="quickstatements"):
    return kge.export("run", syntax, output, recheck=False)


@pytest.fixture
def run():
    run = create_run(ITEMS, [ADDITION, FLAG])
    accept_proposals(run, ADDITION, FLAG)
    return run


def test_no_command_replaces_a_file_that_only_another_run_reads(run, subtests):
    Path("products.csv").write_text("id,en\n1,rake\n")
    Path("terms.csv").write_text("en,de\nrake,Rechen\n")
    kge.enhance("products.csv", "de", config="offline", glossary="terms.csv", run="a/b", workers=0)
    for output in ("products.csv", "terms.csv"):
        for name, command in COMMANDS.items():
            with subtests.test(name), pytest.raises(OutputError, match="an input of the run .*b"):
                command(output)
    shutil.rmtree("a")
    assert check_output("products.csv") == Path("products.csv")


def test_no_command_replaces_an_input_a_file_of_a_run_or_a_filled_sheet(run, subtests):
    shutil.copytree("run", "other-run")
    Path("link.jsonl").symlink_to("run/proposals.jsonl")
    Path("hard-link.jsonl").hardlink_to("items.jsonl")
    Path("sheet.txt").write_text(FILLED_SHEET, "utf-16")
    Path("sheet.csv").write_text(FILLED_SHEET, "cp1252")
    messages_by_output = {
        "items.jsonl": "is also an input",
        "run/../hard-link.jsonl": "is also an input",
        "run/store.sqlite": "belongs to the run",
        "run/store.sqlite-wal": "belongs to the run",
        "other-run/summary.json": "belongs to the run",
        "link.jsonl": "belongs to the run",
        "sheet.txt": "may contain decisions",
        "sheet.csv": "may contain decisions",
        "run": "is not a file",
        "-": "is not a file",
    }
    files = read_files()
    for name, command in COMMANDS.items():
        for output, message in messages_by_output.items():
            with subtests.test(f"{name} {output}"), pytest.raises(OutputError, match=message):
                command(output)
    assert read_files() == files


def test_every_file_that_a_run_writes_is_protected(run):
    for path in run.folder.iterdir():
        with pytest.raises(OutputError, match="belongs to the run"):
            check_output(path)


def test_export_keeps_the_id_list_and_class_file_of_its_run(serve, monkeypatch):
    Path("items.txt").write_text("Q1\n")
    settings = make_wikidata_settings(serve(make_wikibase_handler(ITEMS)))
    classes = write_items("classes.jsonl", ITEMS).resolve()
    enhance_offline("items.txt", settings=settings, classes=classes)
    monkeypatch.chdir("run")
    for output in ("../items.txt", "../classes.jsonl"):
        with pytest.raises(OutputError, match="is also an input"):
            kge.export(".", "quickstatements", output)


def test_json_is_not_written_to_a_table_suffix(run):
    for format, output in [("entities", "out.CSV.gz"), ("wikibase-cli", "out.csv")]:
        with pytest.raises(OutputError, match="is JSON, so .* .csv"):
            kge.export(run, format, output)


def test_export_deletes_only_stale_files_of_the_same_export(run):
    export_batch("de.wikibase-cli.jsonl", "wikibase-cli")
    other_export = read_files()
    export_batch("de.qs")
    save_decision(run, FLAG, "rejected")
    export_batch("de.qs")
    assert not Path("de.corrections.qs").exists()
    assert other_export.items() <= read_files().items()


def test_export_does_not_replace_or_delete_an_edited_companion_file(run):
    export_batch("de.qs")
    Path("de.corrections.qs").write_text("edited")
    files = read_files()
    with pytest.raises(OutputError, match="would also replace de.corrections.qs"):
        export_batch("de.qs")
    assert read_files() == files
    save_decision(run, FLAG, "rejected")
    export_batch("de.qs")
    assert Path("de.corrections.qs").read_text() == "edited"


def test_export_without_accepted_changes_renames_the_withdrawn_export(run):
    export_batch("de.qs")
    kge.export(run, "entities", "de.jsonl")
    Path("notes.txt").write_text("notes")
    for proposal in (ADDITION, FLAG):
        save_decision(run, proposal, "rejected")
    with pytest.raises(ExportError, match="Nothing has been accepted.*renamed to de.withdrawn-"):
        export_batch("de.qs")
    for format, output in [("entities", "de.jsonl"), ("quickstatements", "notes.txt")]:
        with pytest.raises(ExportError, match="Nothing has been accepted"):
            kge.export(run, format, output)
    current_names = {path.name for path in read_files() if "withdrawn" not in path.name}
    assert current_names == {"items.jsonl", "notes.txt", "de.undo.qs"}
    (withdrawn,) = Path().glob("de.withdrawn-*.qs")
    assert read_quickstatements(withdrawn) == [("Q1", "Lde", "Köln")]


@pytest.mark.parametrize(
    "rows", ["1,en,Grace Hopper\n2,en,Ada Lovelace\n", "1,en,Ada Lovelace\n2,en,Alan Turing\n"]
)
def test_entity_export_refuses_a_changed_input(rows):
    Path("table.csv").write_text("id,language,label\n1,en,Ada Lovelace\n")
    run = create_run("table.csv", [make_addition("1", "Ada Lovelace")])
    Path("table.csv").write_text("id,language,label\n" + rows)
    with pytest.raises(ExportError, match="table.csv has changed since the run"):
        kge.export(run, "entities", "out.jsonl", min_confidence=0)
    assert not Path("out.jsonl").exists()


def test_entity_export_accepts_a_touched_and_moved_input_with_a_malformed_row():
    Path("table.csv").write_text("id,language,label\n1,en,Zürich\n2,,Bonn\n", "cp1252")
    run = enhance_offline("table.csv", encoding="cp1252")
    Path("copy.csv").write_text(Path("table.csv").read_text("cp1252"))
    replace_proposals(run, [make_addition("1", "Zürich")], "copy.csv")
    os.utime("table.csv", (0, 0))
    kge.export(run, "entities", "out.jsonl", min_confidence=0)
    moved_path = Path("table.csv").rename("moved.csv")
    kge.export(run, "entities", "out.jsonl", min_confidence=0, inputs=moved_path)
    assert read_json_lines("out.jsonl")[0]["labels"]["de"]["value"] == "Zürich"
