import csv
import io
from pathlib import Path
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kge
from kge.errors import ConfigError, InputError
from kge.graph import language_tags
from kge.io.tables import read_rows_without_header
from kge.terms import Entity
from tests.helpers import run_cli

TABLE = """\
id,language,label,aliases,description
007,en,"Bond, James",JB|Jim,spy
2,de,Köln,,
007,fr,Bond,,
"""


def read_text(text, **options):
    Path("table.csv").write_bytes(text.encode())
    return list(kge.read("table.csv", **options))


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        "[Draft]\n" + TABLE,
        "sep=;\nOur names;;;;\n;;;;\nLabel;ID; Language ;Description;Aliases\n"
        'Bond, James;007;EN;spy;"JB\nJim"\n\nKöln;2;de\nBond;007;fr;;',
        "id\tlanguage\tlabel\taliases\tdescription\n"
        "007\ten\tBond, James\tJB | Jim\tspy\n2\tde\tKöln\t\t\n007\tfr\tBond",
    ],
)
def test_table_is_read_in_common_spreadsheet_layouts(text):
    Path("table.csv").write_bytes(text.encode())
    assert list(kge.read("table.csv")) == [
        Entity("007", {"en": "Bond, James", "fr": "Bond"}, {"en": "spy"}, {"en": ("JB", "Jim")}),
        Entity("2", {"de": "Köln"}),
    ]


def test_quoted_heading_may_contain_the_delimiter():
    text = 'id,"note, if any",language,label\n1,,en,Ulm\n'
    assert read_text(text) == [Entity("1", {"en": "Ulm"})]


def test_tsv_cell_may_contain_unescaped_quotes():
    text = 'id\tlanguage\tlabel\n1\ten\t"Weird Al" Yankovic\n'
    assert read_text(text) == [Entity("1", {"en": '"Weird Al" Yankovic'})]


def test_unquoted_cell_may_exceed_the_csv_field_size_limit():
    text = f"id,language,label,note\n1,en,Ulm,{'x' * (csv.field_size_limit() + 1)}\n"
    assert read_text(text) == [Entity("1", {"en": "Ulm"})]


@pytest.mark.parametrize(
    "label", ["東京" * 5000, "x" + "東京" * 5000], ids=["unshifted", "shifted"]
)
def test_format_detection_tolerates_a_character_split_at_the_end_of_the_head(label):
    Path("table.csv").write_bytes(f"id,language,label\n1,ja,{label}\n".encode())
    assert list(kge.read("table.csv")) == [Entity("1", {"ja": label})]


def test_invalid_rows_are_reported_by_line_and_the_graph_is_recorded_as_table():
    Path("table.csv").write_text(TABLE + "2,jp,x,,\n2,de,Cöln,,\n3,en,a,b,c,d\n")
    result = run_cli("enhance", "table.csv", "--to", "es", "--config", "offline", "--run", "run")
    assert result.returncode == 1
    for message in (":5: 'jp'", ":6: 2 already has 'Köln'", ":7: more cells"):
        assert message in result.stderr
    assert kge.Run("run").summary.graph == "table"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TABLE.encode("cp1252"), "table.csv:3: .*UTF-8"),
        ("id,Français\n1,x\n".encode("cp1252"), "table.csv:1: .*--encoding"),
        (b"", "is empty"),
        (b"PK\3\4", "is a zip archive or a workbook"),
        (b"id,language,text\nQ1,en,x", "table.csv:1: there is no label column"),
        (b'id,language,label\n1,en,"open\n2,en,x', "table.csv:2: "),
    ],
)
def test_unreadable_table_raises_an_error_that_names_the_cause(content, message):
    Path("table.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        kge.read("table.csv")


@pytest.mark.parametrize("line_terminator", ["\n", "\r\n", "\r"])
def test_encoding_error_beyond_the_first_buffer_names_its_line(line_terminator):
    lines = ["id,language,label", *["1,en,Ulm"] * 5000, "2,de,Köln", "3,de,Bonn"]
    Path("table.csv").write_bytes(line_terminator.join(lines).encode("cp1252"))
    with pytest.raises(InputError, match="table.csv:5002: not UTF-8"):
        kge.read("table.csv")


@given(st.text('ab ,;"\t\n=é', min_size=1).map(str.strip).filter(bool), st.sampled_from(",;\t"))
def test_any_label_round_trips_through_csv(label, delimiter):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows(
        [["id", "language", "label"], ["1", "en", label]]
    )
    assert read_text(buffer.getvalue()) == [Entity("1", {"en": " ".join(label.split())})]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-8-sig"])
def test_unicode_table_is_read_whatever_encoding_is_passed(encoding):
    Path("table.txt").write_text("id\tlanguage\tlabel\r\nA1\tde\tMünchen\r\n", encoding)
    for options in ({}, {"encoding": "cp1251"}):
        assert list(kge.read("table.txt", **options)) == [Entity("A1", {"de": "München"})]


def test_code_page_is_named_as_the_cause_and_read_with_the_option():
    Path("table.csv").write_text("id,language,label\nA1,de,München\n", "cp1252")
    with pytest.raises(InputError, match="table.csv:2: .*code page.*--encoding.*cp1252"):
        kge.read("table.csv")
    assert list(kge.read("table.csv", encoding="cp1252")) == [Entity("A1", {"de": "München"})]
    with pytest.raises(ConfigError, match="'base64' is unknown"):
        kge.read("table.csv", encoding="base64")


def test_json_in_utf_16_is_read():
    Path("items.jsonl").write_text('{"id": "Q1", "labels": {"ja": "東京"}}\r\n' * 2000, "utf-16")
    assert list(kge.read("items.jsonl")) == [Entity("Q1", {"ja": "東京"})] * 2000


@pytest.mark.parametrize("delimiter", "\t,;")
def test_stray_quotes_do_not_merge_rows(delimiter):
    text = 'id,language,label\nA1,en,"Heroes\nA2,en,Low\nA3,en,Blue Monday 12"\nA4,en,Lodger\n'
    Path("table.txt").write_text(text.replace(",", delimiter))
    with pytest.raises(InputError, match="table.txt:2: a quote opens .* line 4"):
        kge.read("table.txt")


def test_unclosed_quote_in_tsv_is_literal():
    Path("table.tsv").write_text('id\tlanguage\tlabel\nA1\ten\t"Heroes\nA2\ten\tLow\n')
    assert [entity.labels["en"] for entity in kge.read("table.tsv")] == ['"Heroes', "Low"]


@pytest.mark.parametrize("row", ["Paris, Texas,,", "Washington, D.C.", "1,000 Ways,,"])
def test_row_with_an_unquoted_comma_is_reported(row):
    Path("table.csv").write_text(f"id,language,label,aliases,description\nA1,en,{row}\nA2,en,Ulm,,")
    notice, entity = kge.read("table.csv")
    assert notice.detail.startswith("table.csv:2: more cells than columns")
    assert entity == Entity("A2", {"en": "Ulm"})


def test_delimiter_after_every_data_row_is_ignored():
    Path("table.csv").write_text("id,language,label\nA1,en,Ulm,\nA2,en,Bonn,\n")
    assert [entity.id for entity in kge.read("table.csv")] == ["A1", "A2"]


@pytest.mark.parametrize(
    ("language", "message"),
    [("english", "100,000 malformed rows"), ("x{}", "50 unknown language codes")],
)
def test_large_table_with_unknown_languages_is_rejected_after_few_lookups(
    language, message, monkeypatch
):
    rows = (f"{index},{language.format(index)},Ulm\n" for index in range(110_000))
    Path("table.csv").write_text("id,language,label\n" + "".join(rows))
    spy = Mock(wraps=language_tags.resolve_language)
    monkeypatch.setattr(language_tags, "resolve_language", spy)
    with pytest.raises(InputError, match=message):
        kge.read("table.csv")
    assert spy.call_count <= 51


def test_table_without_header_may_have_multi_line_cells():
    text = 'en,ru,note\nByron,Байрон,"poet;\nsee also, Ада"\nMunich,Мюнхен,\n'
    assert list(read_rows_without_header(text, ""))[1:] == [
        (2, ["Byron", "Байрон", "poet;\nsee also, Ада"]),
        (4, ["Munich", "Мюнхен", ""]),
    ]


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("id,en,de,description_en,no", {}),
        ("SKU,English,German,Description (en),kg", {}),
        ("product_id,name_en-IE,name_de-DE,en description,price", {}),
        ("uri,prefLabel@en,prefLabel@de,definition@en,to", {}),
        ("sku,name,name_de,description,price", {"input_language": "en"}),
        ("Nr,Titel,de,Text,id", {"columns": {"id": "nr", "en": "Titel", "description_en": "Text"}}),
    ],
)
def test_wide_table_is_read_with_common_headings(header, options):
    assert read_text(f"{header}\n007,Hose,Schlauch,20 m,1.5\n", **options) == [
        Entity("007", {"en": "Hose", "de": "Schlauch"}, {"en": "20 m"})
    ]


def test_long_table_is_read_with_other_headings():
    assert read_text("id,locale,label\nP100,en-US,Rake\n")[0].id == "P100"
    columns = {"id": "Artikel", "language": "Sprache", "label": "Text", "class": "Gruppe"}
    assert read_text("Artikel;Sprache;Text;Gruppe\n1;de;Harke;Q5\n", columns=columns) == [
        Entity("1", {"de": "Harke"}, classes=("class:Q5",))
    ]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("sku,name,name_de\n1,Hose,\n", {}, "no language column for 'name'.*--input-language"),
        ("en,de\nHose,\n", {}, "no id column.*--column id="),
        ("id,en,en\n1,a,b\n", {}, "'en' appears twice"),
        ("id,en\n1,Hose\n", {"columns": {"de": "Titel"}}, "no column 'Titel'.*'id', 'en'"),
        ("id,en\n1,Hose\n", {"columns": {"colour": "en"}}, "--column colour: expected"),
        ("id,en\n,\n", {}, "contains no entity: it has no rows"),
        ('{"id": "1", "language": "en", "label": "Hose"}\n', {}, "is a table's row"),
    ],
)
def test_unclear_table_raises_an_error_that_names_the_fix(text, options, message):
    with pytest.raises(kge.KgeError, match=message):
        read_text(text, **options)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "no records"),
        ('{"id": "L1", "type": "lexeme"}', "lexeme"),
        ("id,en\n,x", "needs an id"),
    ],
)
def test_input_without_an_entity_is_an_error_that_names_the_cause(text, cause):
    Path("in").write_text(text)
    for function in (kge.coverage, kge.enhance):
        with pytest.raises(InputError, match=f"in contains no entity.*{cause}"):
            function("in", "de", config="offline")


def test_footer_of_a_wide_table_is_skipped_with_a_notice():
    notice, entity = read_text("sku,en,price\n1,Hose,5\nTotal,,5\n")
    assert (notice.kind, entity.id) == ("row without terms", "1")


def test_stray_quotes_in_tsv_without_header_are_literal():
    rows = [['"Heroes', "Герои"], ["Low", "Лоу"], ['12"', "12"]]
    text = "\n".join(map("\t".join, rows))
    assert [cells for _, cells in read_rows_without_header(text, "")] == rows
