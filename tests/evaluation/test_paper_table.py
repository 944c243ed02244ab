import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import kge
from kge.evaluation.report import Report, Table, format_report
from kge.languages.text import normalize_text
from tests.evaluation.names_directory import copy_names_directory, write_names_directory
from tests.helpers import run_cli

# Table 2 of Conia et al. (2023): coverage and precision F1 for each language, then the averages.
PUBLISHED_ROWS = {
    "GPT-3": "18.2 34.1 47.4 64.9 - - 45.3 60.2 45.4 62.2 49.4 62.2 "
    "21.4 49.1 26.0 42.7 32.3 53.5 22.1 50.8 34.2 53.3",
    "GPT-3.5": "27.4 42.1 50.5 66.2 - - 50.6 63.2 50.5 63.3 53.7 64.9 "
    "28.9 54.4 31.9 47.3 36.8 56.3 29.2 55.7 39.9 57.0",
    "GPT-4": "29.9 44.0 51.3 66.1 - - 50.7 63.0 51.4 63.6 54.7 65.6 "
    "33.7 56.3 34.6 48.9 40.2 58.5 31.3 56.5 42.0 58.1",
    "M-NTA + GPT-3": "41.3 73.6 57.5 77.3 41.3 64.8 55.4 74.7 57.1 69.9 61.3 75.1 "
    "34.0 65.8 50.0 76.6 44.1 66.5 34.7 70.0 53.0 79.4",
    "M-NTA + GPT-3.5": "42.7 74.4 57.5 77.6 41.3 64.8 55.6 75.0 57.3 70.0 61.7 75.2 "
    "35.2 67.0 50.6 76.7 44.8 66.9 36.1 71.4 53.6 79.9",
    "M-NTA + GPT-4": "43.2 74.4 57.1 77.5 41.3 64.8 55.8 75.0 57.4 70.3 61.7 75.5 "
    "35.2 67.9 51.2 76.8 45.3 67.1 36.8 72.0 53.9 80.1",
}


@pytest.fixture(scope="module")
def table(data):
    return kge.evaluate_table(data / "wikikge10" / "names", include_kge=False)


def read_markdown_rows(text):
    """Return the text of each row's cells, as a Markdown renderer parses them."""
    rows, is_in_cell = [], False
    for token in MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text):
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline" and is_in_cell:
            assert {child.type for child in token.children} <= {"text"}
            rows[-1].append("".join(child.content for child in token.children))
        is_in_cell = token.type in {"th_open", "td_open"}
    return rows


def test_table_matches_the_authors_scorers(data, table):
    expected_by_system = json.loads((data / "wikikge10" / "expected.json").read_text())
    systems = json.loads(table.format("json"))["systems"]
    rows = read_markdown_rows(table.format("markdown"))
    printed_precisions = {row[0]: dict(zip(rows[0], row, strict=True)) for row in rows[8:]}
    for key, expected_by_language in expected_by_system.items():
        system = key.upper().replace("+", " + ")
        assert systems[system]["languages"].keys() == expected_by_language.keys()
        for language, expected in expected_by_language.items():
            scores = systems[system]["languages"][language]
            # The authors print two decimals for coverage, and one for precision.
            for metric, tolerance in (("coverage", 0.001), ("precision", 0.051)):
                actual = {name: scores[metric][name] for name in expected[metric]}
                assert actual == pytest.approx(expected[metric], abs=tolerance)
            assert float(printed_precisions[system][language]) == expected["precision"]["F1"]


def test_table_is_within_sampling_error_of_the_published_one(table):
    """The test data has 70% of the benchmark's entities."""
    assert list(table.systems) == list(PUBLISHED_ROWS)
    for name, row in PUBLISHED_ROWS.items():
        system, cells = table.systems[name], row.split()
        for offset, metric in enumerate(("coverage", "precision")):
            *published, average = cells[offset::2]
            pairs = zip(table.languages, published, strict=True)
            expected = {language: float(cell) for language, cell in pairs if cell != "-"}
            actual = {language: scores[metric].F1 for language, scores in system.languages.items()}
            assert actual == pytest.approx(expected, abs=1.3)
            # The paper divides by nine, even where a row has ten languages.
            assert system.mean[metric].F1 * len(actual) / 9 == pytest.approx(
                float(average), abs=0.6
            )


def test_text_markdown_and_latex_have_the_same_cells(table):
    markdown_rows = read_markdown_rows(table.format("markdown"))
    latex_lines = [line for line in table.format("latex").splitlines() if line.endswith(r" \\")]
    assert [line.removesuffix(r" \\").split(" & ") for line in latex_lines] == markdown_rows
    text_lines = {" ".join(line.split()) for line in table.format("text").splitlines()}
    assert {" ".join(row) for row in markdown_rows} <= text_lines


def test_command_adds_cross_validated_rows(data):
    copy_names_directory(data / "wikikge10" / "names", ["ko"])
    systems = json.loads(run_cli("evaluate", "table", "names", "--json").stdout)["systems"]
    coverage = {name: system["languages"]["ko"]["coverage"] for name, system in systems.items()}
    assert list(coverage)[-2:] == ["kge + GPT-4", "kge + all GPTs"]
    assert coverage["kge + GPT-4"]["threshold"] is None
    assert coverage["kge + GPT-4"]["F1"] > coverage["M-NTA + GPT-4"]["F1"] + 4
    assert coverage["kge + GPT-4"]["entities"] == coverage["M-NTA + GPT-4"]["entities"]


def test_files_of_all_systems_are_downloaded_once(serve):
    directory = write_names_directory("de", ["Bonn"], [[2, "Bonn", True]], [[1, "Bon", True]])
    server = serve(
        lambda request: (directory / re.sub(r"gpt-3(\.5)?", "gpt-4", request.path[1:])).read_bytes()
    )
    for _ in range(2):
        table = kge.evaluate_table(server.url, languages="de", include_kge=False)
    assert len(server.requests) == 8
    assert [system.mean["coverage"].F1 for system in table.systems.values()] == [0] * 3 + [100] * 3


MARKUP = st.text(st.sampled_from([*"\\`*_[]()<>|&~#$%{}^!-+;: \na1ü字"]), min_size=1)


@given(MARKUP)
def test_markdown_cell_stays_text(name):
    text = format_report(Report([Table(["a", "b"], [[name, "1"]])], [name]), "markdown")
    assert read_markdown_rows(text) == [["a", "b"], [normalize_text(name), "1"]]


@given(MARKUP)
def test_latex_cell_has_no_active_character(name):
    lines = format_report(Report([Table(["a", "b"], [[name, "1"]])], []), "latex").splitlines()
    (row,) = (line for line in lines if line.endswith(r" & 1 \\"))
    escapes = r"\\[&%$#_{}]|\\text[a-z]+\{\}|\{[\[\]*]\}"
    assert not set(re.sub(escapes, "", row.removesuffix(r" & 1 \\"))) & set("\\&%$#_{}~^<>|[]*")
