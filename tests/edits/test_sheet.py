import csv
import datetime
import io
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import kge
from kge.errors import ExportError, InputError
from kge.languages.text import normalize_text
from tests.helpers import make_item, run_cli
from tests.run_helpers import (
    create_run,
    load_decisions,
    make_addition,
    make_flag,
    replace_proposals,
    save_decision,
)

VALUES = ["=1+1", "1984", "007", "'s-Hertogenbosch", "March 1", "TRUE", 'Köln; "am Rhein"']
ITEMS = [make_item(f"Q{number}", {"en": "=HYPERLINK()"}) for number in range(1, 9)]
PROPOSALS = [make_addition(f"Q{number}", value) for number, value in enumerate(VALUES, 1)]
ALL_ACCEPTED = {(proposal.entity, proposal.value): proposal.value for proposal in PROPOSALS}


def export_sheet(run, name="sheet.csv"):
    Path(name).unlink(missing_ok=True)
    kge.export(run, "sheet", name)
    if name.endswith(".xlsx"):
        header, *rows = openpyxl.load_workbook(name).active.values
        return [dict(zip(header, row, strict=True)) for row in rows]
    return list(csv.DictReader(io.StringIO(Path(name).read_text("utf-8-sig"))))


def save_sheet(rows, name="sheet.csv", encoding="utf-8", preamble="", **dialect):
    if name.endswith(".xlsx"):
        workbook = openpyxl.Workbook()
        workbook.active.append(["Notes"])
        worksheet = workbook.create_sheet("review")
        for row in [list(rows[0]), *(list(row.values()) for row in rows)]:
            worksheet.append(row)
            for cell in worksheet[worksheet.max_row]:
                cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type
        workbook.save(name)
        return name
    with Path(name).open("w", encoding=encoding, errors="replace", newline="") as file:
        file.write(preamble)
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return name


def fill_decisions(rows, decision="accept"):
    return [row | {"decision": decision} for row in rows]


@pytest.fixture
def run():
    return create_run(ITEMS, PROPOSALS)


def test_values_are_exported_as_literal_text(run):
    rows = export_sheet(run)
    assert [row["proposal"] for row in rows] == [f"'{value}" for value in VALUES[:-1]] + VALUES[-1:]
    assert rows[0]["name"] == "'=HYPERLINK()"
    assert [row["proposal"] for row in export_sheet(run, "sheet.xlsx")] == VALUES
    cells = [cell for row in openpyxl.load_workbook("sheet.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells if cell.value} == {"s"}


@pytest.mark.parametrize(
    "save_options",
    [
        {"delimiter": ";", "encoding": "utf-8-sig"},
        {"delimiter": "\t", "preamble": "Für Anna\n\n", "lineterminator": "\n"},
        {"name": "saved.xlsx"},
    ],
)
def test_import_accepts_any_delimiter_order_and_file_format(run, save_options):
    rows = [dict(reversed(row.items())) for row in fill_decisions(export_sheet(run), " Yes ")]
    rows[0]["proposal"], rows[1]["proposal"], rows[2]["proposal"] = "=1+1", 1984, 7
    assert kge.import_sheet(run, save_sheet(rows[::-1], **save_options)) == ({"accepted": 7}, [])
    assert load_decisions(run) == ALL_ACCEPTED


@pytest.mark.parametrize("exported_format", ["xlsx", "csv"])
def test_sheet_filled_and_saved_by_libreoffice_imports(run, exported_format):
    expected = ALL_ACCEPTED | {
        ("Q4", "'s-Hertogenbosch"): "Den Bosch",
        ("Q5", "March 1"): False,
        ("Q6", "TRUE"): "Правда",
        ("Q7", VALUES[-1]): 'Kölle; "Alaaf"',
    }
    for suffix in ("xlsx", "ods", "csv"):
        path = Path(__file__).parent / "libreoffice" / f"from-{exported_format}.{suffix}"
        counts, problems = kge.import_sheet(run, path)
        assert (sum(counts.values()), problems) == (7, [])
        assert load_decisions(run) == expected


def test_import_reports_invalid_rows_and_saves_valid_rows(run):
    rows = fill_decisions(export_sheet(run))
    rows[0]["decision"] = "maybe"
    rows[1] |= {"decision": "", "proposal": "1985"}
    rows[2] |= {"decision": "reject", "correction": "Bond"}
    rows[3]["correction"] = "Ден-Бос"
    rows[4]["correction"] = "#NAME?"
    rows[5] |= {"decision": "", "correction": "'007"}
    rows.append(rows[6] | {"decision": "no"})
    result = run_cli("import", "run", save_sheet(rows))
    causes = [
        "not recognized",
        "differs from what this run exported",
        "both",
        "write overrule",
        "formula",
    ]
    for line, (message, cause) in enumerate(
        zip(result.stderr.splitlines(), causes, strict=False), 2
    ):
        assert message.startswith(f"sheet.csv:{line}: ")
        assert cause in message
    assert result.stderr.count("Another row has a different decision") == 2
    assert (result.returncode, load_decisions(run)) == (1, {("Q6", "TRUE"): "007"})


def test_import_rejects_corrections_corrupted_by_encoding_or_date_conversion(run):
    row = export_sheet(run)[0] | {"correction": "Erdős"}
    assert "CSV UTF-8" in kge.import_sheet(run, save_sheet([row], encoding="ascii")).problems[0]
    sheet_with_date = save_sheet([row | {"correction": datetime.date(2001, 9, 11)}], "saved.xlsx")
    assert "saved.xlsx[review]:2: " in kge.import_sheet(run, sheet_with_date).problems[0]
    assert not load_decisions(run)


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_decision_under_correction_is_queried_and_apostrophe_of_year_is_kept(run, name):
    corrections = ["'71", "ok", "Reject", "?", "нет", "Mai?", "Yes"]
    rows = [
        row | {"correction": text}
        for row, text in zip(export_sheet(run, name), corrections, strict=True)
    ]
    rows[-1]["decision"] = "overrule"
    problems = kge.import_sheet(run, save_sheet(rows, name)).problems
    assert len(problems) == 5
    assert all("write overrule" in problem for problem in problems)
    assert sorted(load_decisions(run).values()) == ["'71", "Yes"]


def test_style_check_is_overruled_but_length_limit_is_not():
    items = [make_item(f"Q{n}", {"en": "Amsterdam", "uk": "Гурт"}) for n in (1, 2)]
    proposals = [make_addition(f"Q{n}", "Амстердам", "alias", language="uk") for n in (1, 2)]
    run = create_run(items, proposals, to="uk")
    rows = export_sheet(run)
    assert rows[0]["current label"] == "Гурт"
    rows[0]["correction"], rows[1]["correction"] = "Amsterdam (band)", "а" * 251
    assert "write overrule" in kge.import_sheet(run, save_sheet(rows)).problems[0]
    (problem,) = kge.import_sheet(run, save_sheet(fill_decisions(rows, "overrule"))).problems
    assert "1 to 250 characters" in problem
    assert load_decisions(run) == {("Q1", "Амстердам"): "Amsterdam (band)"}


def test_sheet_in_legacy_code_page_needs_encoding_and_keeps_its_decisions():
    items = [make_item("Q1", {"en": "Cologne"}), make_item("Q2", {"en": "Erdős"})]
    run = create_run(items, [make_addition("Q1", "Koeln"), make_addition("Q2", "Erdős")])
    rows = fill_decisions(export_sheet(run))
    rows[0]["correction"] = "Köln"
    typed_over_row = rows[1] | {"proposal": "Erdös", "decision": "reject"}
    sheet = save_sheet([*rows, typed_over_row], encoding="cp1252")
    with pytest.raises(InputError, match=r"--encoding.*cp1252"):
        kge.import_sheet(run, sheet)
    (problem,) = kge.import_sheet(run, sheet, encoding="cp1252").problems
    assert problem.startswith("sheet.csv:4: The row differs")
    assert load_decisions(run) == {("Q1", "Koeln"): "Köln", ("Q2", "Erdős"): "Erdős"}


@pytest.mark.usefixtures("store_backend")
def test_import_replaces_stored_decision_only_with_overwrite(run):
    sheet = save_sheet(fill_decisions(export_sheet(run)))
    save_decision(run, PROPOSALS[0], "rejected")
    assert "--overwrite" in kge.import_sheet(run, sheet).problems[0]
    assert load_decisions(run)["Q1", "=1+1"] is False
    assert kge.import_sheet(run, sheet, overwrite=True).counts == {
        "accepted": 1,
        "already known": 6,
    }


@pytest.mark.usefixtures("store_backend")
def test_sheet_exported_before_rerank_decides_its_original_values():
    items = [
        make_item("Q1"),
        make_item("Q2", {"de": "Rom  (Stadt)"}),
        make_item("Q3", aliases={"de": ["alt"]}),
    ]
    flags = [make_flag("Q2", "Rom  (Stadt)", "Rom"), make_flag("Q3", "alt", field="alias")]
    run = create_run(items, [make_addition("Q1", "Köln"), *flags])
    rows = fill_decisions(export_sheet(run))
    assert [row["change"] for row in rows] == ["replace", "remove", "add"]
    replace_proposals(run, [make_addition("Q1", "Cölln"), make_flag("Q2", "Rom  (Stadt)", "Roma")])
    assert not kge.import_sheet(run, save_sheet(rows)).problems
    expected = {("Q1", "Köln"): "Köln", ("Q2", "Rom  (Stadt)"): "Rom", ("Q3", "alt"): None}
    assert load_decisions(run) == expected


def test_export_does_not_overwrite_sheet_with_unsaved_decisions(run):
    sheet = save_sheet(fill_decisions(export_sheet(run)[:2]))
    with pytest.raises(ExportError, match="kge import"):
        kge.export(run, "sheet", sheet)
    kge.import_sheet(run, sheet)
    assert kge.export(run, "sheet", sheet).files[0].total == 5


def test_import_rejects_files_that_are_not_sheets(run):
    Path("bad.xlsx").write_text("entity")
    Path("bad.csv").write_text("a,b\n")
    with Path("huge.csv").open("w") as file:
        file.truncate(300 << 20)
    causes_by_name = {
        "bad.xlsx": "not a workbook",
        "bad.csv": "no header",
        "huge.csv": "limit",
        "no": "No",
    }
    for name, cause in causes_by_name.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            kge.import_sheet(run, name)


_SPECIAL_TEXT = st.sampled_from(
    [*"=+-@'\",;|.0 ", "007", "1e3", "_x000D_", "<r>", "</r>", "א", "東"]
)
_TERMS = (
    st.lists(_SPECIAL_TEXT | st.text(max_size=2), max_size=5)
    .map("".join)
    .map(normalize_text)
    .filter(bool)
)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(_TERMS, min_size=1, max_size=8), st.sampled_from(["sheet.csv", "sheet.xlsx"]))
@example(["<r>&</r>", "_x000D_"], "sheet.xlsx")
def test_any_value_survives_export_and_import(run, values, name):
    proposals = [make_addition(f"Q{number}", value) for number, value in enumerate(values, 1)]
    replace_proposals(run, proposals)
    rows = export_sheet(run, name)
    if name.endswith(".csv"):
        assert not any(cell[:1] in tuple("=+-@") for row in rows for cell in row.values())
    assert not kge.import_sheet(run, save_sheet(fill_decisions(rows), name)).problems
    assert load_decisions(run) == {
        (proposal.entity, proposal.value): proposal.value for proposal in proposals
    }
    with kge.open_ledger(run) as decision_store:
        decision_store.reopen_all(kge.Filter("de", "accepted"), expected=len(values))
