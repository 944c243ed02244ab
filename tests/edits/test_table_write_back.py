"""A table comes back in its own form, and differs only in the new terms."""

import csv
import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import kge
from kge.edits.changes import ChangeApplier
from kge.edits.write_back.csv_writer import patch_csv
from kge.edits.write_back.table_patch import TablePatch
from kge.errors import ExportError, InputError
from kge.graph.settings import InputSettings
from kge.graph.streams import open_stream
from kge.graph.tables.inputs import CsvInput
from kge.storage.records import Change, EntityChanges
from tests.run_helpers import (
    accept_proposals,
    create_run,
    enhance_offline,
    make_addition,
    make_flag,
    replace_proposals,
)

LONG_COLUMNS = {
    "id": [7, 7, 8],
    "language": ["en", "de", "en"],
    "label": ["Drill", None, "Hose"],
    "aliases": [["Driver"], ["Bohrmaschine"], []],
    "price": [1.5, 1.5, 2.5],
    "words": [1, 2, 3],
}
LONG_PROPOSALS = [
    make_addition("7", "Bohrer"),
    make_addition("7", "Schrauber", "alias"),
    make_addition("8", "Schlauch"),
]
FILLED_LONG_COLUMNS = {
    "id": [7, 7, 8, 8],
    "language": ["en", "de", "en", "de"],
    "label": ["Drill", "Bohrer", "Hose", "Schlauch"],
    "aliases": [["Driver"], ["Bohrmaschine", "Schrauber"], [], None],
    "price": [1.5, 1.5, 2.5, 2.5],  # Repeated in the rows of an entity, unlike "words".
    "words": [1, 2, 3, None],
}


def write_back(name, proposals, **options):
    run = create_run(name, proposals, to="de,ru", **options)
    accept_proposals(run, *(proposal for proposal in proposals if proposal.action == "flag"))
    output = Path(f"out{Path(name).suffix}")
    kge.export(run, "input", output, allow_uncalibrated=True)
    return output


def fill_table(table, proposals):
    run = enhance_offline(table, "de,ru")
    replace_proposals(run, proposals, table)
    return kge.fill_table(run, table, allow_uncalibrated=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_long_csv_keeps_every_other_byte(encoding):
    original = (
        "Price list;;;;\r\nid;locale;label;aliases;price\r\n"
        '007;en; Drill ;"a\nb";01,50\r\n007;de-DE;;Bohrgerät|falsch;01,50\r\n\r\n'
        "008;en;Hose;;2\r\n009;en;too;many;cells;here"
    )
    Path("in.csv").write_bytes(original.encode(encoding))
    proposals = [
        make_addition("007", "Bohrer; klein", calibrated=False),
        make_flag("007", "falsch", field="alias"),
        make_addition("008", "=Schlauch"),
    ]
    expected = original.replace(";;Bohrgerät|falsch", ';"Bohrer; klein";Bohrgerät')
    expected += "\r\n008;de-DE;'=Schlauch;;2\r\n"
    assert write_back("in.csv", proposals).read_bytes() == expected.encode(encoding)


def test_wide_csv_gets_columns_in_the_style_of_its_headings():
    Path("in.csv").write_text(
        '"sku","Name (en)","Name (de)"\n"01","Drill",""\n"02","Hose","Schlauch"\n'
    )
    proposals = [
        make_addition("01", "Bohrer"),
        make_addition("01", "Дрель", language="ru"),
        make_addition("02", "20 m", "description"),
    ]
    assert write_back("in.csv", proposals).read_text() == (
        '"sku","Name (en)","Name (de)","Name (ru)","description_de"\n'
        '"01","Drill","Bohrer","Дрель",\n"02","Hose","Schlauch",,"20 m"\n'
    )


@pytest.mark.parametrize(("label", "encoding"), [("Köln", "cp1252"), ("Кёльн", "utf-8-sig")])
def test_code_page_is_kept_unless_it_cannot_encode_a_term(label, encoding):
    Path("in.csv").write_text("id,fr,de\n1,Cölogne,\n", "cp1252")
    run = enhance_offline("in.csv", encoding="cp1252")
    replace_proposals(run, [make_addition("1", label)], [{"id": "1", "fr": "Cölogne"}])
    kge.export(run, "input", "out.csv", min_confidence=0)
    assert Path("out.csv").read_bytes() == f"id,fr,de\n1,Cölogne,{label}\n".encode(encoding)


@settings(max_examples=40)
@given(st.text('a ,;"\t\n', max_size=8), st.text('b,;"é', min_size=1), st.sampled_from(",;\t"))
def test_any_term_is_written_beside_any_other_cell(note, label, delimiter):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([["id", "en", "note"], ["1", "x", note]])
    Path("in.csv").write_bytes(buffer.getvalue().encode())
    csv_input = CsvInput(open_stream(Path("in.csv")), InputSettings())
    applier = ChangeApplier([[EntityChanges(1, "1", [Change("de", "label", None, label)])]])
    text = patch_csv(csv_input, TablePatch(csv_input, applier)).decode()
    assert list(csv.reader(io.StringIO(text), delimiter=delimiter)) == [
        ["id", "en", "note", "de"],
        ["1", "x", note, label],
    ]


def test_workbook_keeps_its_formulas_styles_and_other_parts():
    with xlsxwriter.Workbook("in.xlsx") as workbook:
        workbook.add_worksheet("notes").write_row(0, 0, ["Read", "me"])
        sheet = workbook.add_worksheet("terms")
        sheet.write_row(1, 1, ["id", "language", "label", "aliases", "price"])
        for index, row in enumerate([(7, "en", "Drill", "a\nb"), (7, "fr", "Perceuse")], 2):
            sheet.write_row(index, 1, row, workbook.add_format({"num_format": "000"}))
            sheet.write_formula(index, 5, "=1+0.5", None, 1.5)
        chart = workbook.add_chart({"type": "bar"})
        chart.add_series({"values": "=terms!$F$3:$F$4"})
        sheet.insert_chart("J1", chart)
    assert next(kge.read("in.xlsx")).aliases == {"en": ("a", "b")}
    output = write_back(
        "in.xlsx", [make_addition("7", "=Bohrer"), make_addition("7", "Gerät", "description")]
    )
    sheet = openpyxl.load_workbook(output, read_only=True, data_only=True)["terms"]
    assert list(sheet.iter_rows(min_row=2, min_col=2, values_only=True)) == [
        ("id", "language", "label", "aliases", "price", "description"),
        (7, "en", "Drill", "a\nb", 1.5, None),
        (7, "fr", "Perceuse", None, 1.5, None),
        (7, "de", "=Bohrer", None, 1.5, "Gerät"),
    ]
    sheet = openpyxl.load_workbook(output)["terms"]
    assert (sheet["F3"].value, sheet["B5"].number_format, sheet["D5"].data_type) == (
        "=1+0.5",
        "000",
        "s",
    )
    with zipfile.ZipFile("in.xlsx") as before, zipfile.ZipFile(output) as after:
        changed = [name for name in before.namelist() if before.read(name) != after.read(name)]
    assert changed == ["xl/worksheets/sheet2.xml"]


def test_workbook_with_two_tables_needs_a_sheet_name():
    with xlsxwriter.Workbook("in.xlsx") as workbook:
        for name in ("old", "new"):
            sheet = workbook.add_worksheet(name)
            sheet.write_row(0, 0, ["id", "en"])
            sheet.write_row(1, 0, [name, "Drill"])
    with pytest.raises(InputError, match="'old', 'new'.*input.sheet"):
        kge.read("in.xlsx")
    assert next(kge.read("in.xlsx", settings={"input": {"sheet": "new"}})).id == "new"


def test_parquet_keeps_its_schema():
    table = polars.DataFrame(LONG_COLUMNS).to_arrow().replace_schema_metadata({"owner": "shop"})
    pyarrow.parquet.write_table(table, "in.parquet")
    result = pyarrow.parquet.read_table(write_back("in.parquet", LONG_PROPOSALS))
    assert result.to_pydict() == FILLED_LONG_COLUMNS
    assert result.schema.equals(pyarrow.parquet.read_schema("in.parquet"), check_metadata=True)


def test_parquet_that_expands_past_the_limit_is_refused():
    labels = pyarrow.DictionaryArray.from_arrays([0] * 10_000, ["x" * 100_000])
    table = pyarrow.table({"id": range(10_000), "en": ["Ulm"] * 10_000, "note": labels})
    pyarrow.parquet.write_table(table, "in.parquet", store_schema=False)
    with pytest.raises(InputError, match="over the limit of 256 MB"):
        kge.read("in.parquet")


@pytest.mark.parametrize("create_frame", [pandas.DataFrame, polars.DataFrame, pyarrow.table])
def test_long_frame_comes_back_filled(create_frame):
    frame = create_frame(LONG_COLUMNS)
    filled = fill_table(frame, LONG_PROPOSALS)
    assert type(filled) is type(frame)
    assert pyarrow.table(filled).to_pydict() == FILLED_LONG_COLUMNS
    assert pyarrow.table(filled).schema.field("words").type == pyarrow.int64()
    assert pyarrow.table(frame).to_pydict() == LONG_COLUMNS


def test_wide_pandas_frame_keeps_its_index_and_fills_an_empty_column():
    frame = pandas.DataFrame({"sku": ["007", "008"], "en": ["Drill", "Hose"], "de": float("nan")})
    frame = frame.assign(ru=pandas.Series(["Дрель", None], dtype="string")).set_index("sku")
    proposals = [make_addition("008", "Schlauch"), make_addition("008", "Шланг", language="ru")]
    filled = fill_table(frame, proposals)
    assert (filled["ru"].dtype, filled["ru"]["008"]) == (frame["ru"].dtype, "Шланг")
    assert filled["de"].dropna().to_dict() == {"008": "Schlauch"}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([{"id": 1, "en": "Hose"}], [{"id": 1, "en": "Hose", "de": "Schlauch"}]),
        (
            [("id", "language", "label"), (1, "en", "Hose")],
            [["id", "language", "label"], [1, "en", "Hose"], [1, "de", "Schlauch"]],
        ),
    ],
)
def test_rows_come_back_filled(rows, expected):
    assert fill_table(rows, [make_addition("1", "Schlauch")]) == expected


def test_changed_frame_is_refused():
    fill_table(polars.DataFrame({"id": [1], "en": ["Hose"]}), [make_addition("1", "Schlauch")])
    with pytest.raises(ExportError, match="has changed since the run"):
        kge.fill_table("run", polars.DataFrame({"id": [1], "en": ["Rake"]}), min_confidence=0)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_proposals_are_a_frame(library):
    run = enhance_offline([{"id": "1", "en": "Drill"}], glossary=write_glossary())
    (row,) = pyarrow.table(kge.load_proposals(run, library)).to_pylist()
    assert (row["entity"], row["value"], row["better"]) == ("1", "Bohrer", None)
    assert "glossary" in row["sources"]


def write_glossary():
    Path("glossary.csv").write_text("en,de\nDrill,Bohrer\n")
    return "glossary.csv"


def test_output_with_the_suffix_of_another_format_is_refused():
    Path("in.csv").write_text("id,en\n1,Hose\n")
    run = create_run("in.csv", [make_addition("1", "Schlauch")])
    with pytest.raises(ExportError, match="is a .csv file, so out.xlsx"):
        kge.export(run, "input", "out.xlsx", min_confidence=0)


def test_malformed_row_does_not_become_valid_through_a_new_column():
    Path("in.csv").write_text("id,en\n1,Paris, Texas\n2,Hose\n")
    output = write_back("in.csv", [make_addition("2", "Schlauch")])
    assert output.read_text() == "id,en,de\n1,Paris, Texas,\n2,Hose,Schlauch\n"


def test_json_array_stays_an_array():
    Path("in.json").write_text('[{"id": "Q1", "labels": {"en": "Cologne"}}, {"id": "Q2"}]')
    output = write_back("in.json", [make_addition("Q1", "Köln")])
    assert json.loads(output.read_text()) == [
        {"id": "Q1", "labels": {"en": "Cologne", "de": "Köln"}},
        {"id": "Q2"},
    ]


def test_unattended_export_without_changes_writes_an_unchanged_copy():
    Path("in.csv").write_text("id,en,de\n1,Hose,Schlauch")
    assert write_back("in.csv", []).read_bytes() == Path("in.csv").read_bytes()
