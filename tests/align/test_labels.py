import csv
import io
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kge
from kge.align.records import NamePair
from kge.api.alignment import write_glossary_rows
from kge.languages.text import normalize_text
from tests.align.helpers import read_records, write_file
from tests.helpers import make_item, run_cli, write_items

MIRAMAX = make_item(
    "Q465224",
    {"en": "Miramax", "de": "Miramax Films"},
    aliases={"en": ["Miramax Films"], "de": ["Miramax", "Weinstein-Studio"]},
    classes=["Q4830453"],
)
CURIE = make_item(
    "Q7186", {"mul": "Marie Curie", "ru": "Мария Кюри"}, aliases={"ru": ["Curie"]}, classes=["Q5"]
)


def align_items(items, languages="en,de", scorer="lexical", **options):
    result = kge.align_labels(items, languages, "out.jsonl", scorer=scorer, **options)
    return result, [(row["source"], row["target"]) for row in read_records(result.output)]


def test_label_can_be_aligned_to_an_alias(labse):
    result, pairs = align_items([MIRAMAX], scorer=None)
    assert pairs == [("Miramax", "Miramax"), ("Miramax Films", "Miramax Films")]
    (summary,) = result.languages
    assert (summary.unmatched, summary.labelled, summary.labels_not_best) == (1, 1, 1)


def test_identical_names_are_aligned_despite_similar_aliases(labse):
    oxford = make_item(
        "Q34433",
        {"en": "University of Oxford", "de": "Universität von Oxford"},
        aliases={"en": ["University of Oxford -- Elections"], "de": ["University of Oxford"]},
    )
    assert ("University of Oxford",) * 2 in align_items([oxford], scorer=None)[1]


def test_unrelated_names_are_aligned_only_in_paper_mode(labse):
    kane = make_item("Q44430", {"en": "Kane", "fr": "Glenn Jacobs"})
    assert align_items([kane], "en,fr", scorer=None)[1] == []
    assert align_items([kane], "en,fr", scorer=None, paper=True)[1] == [("Kane", "Glenn Jacobs")]


def test_default_scorer_f1_exceeds_0_93_on_alphabetically_adjacent_names(data, labse):
    name_pairs = sorted(
        (entity.labels["en"], entity.labels["ru"])
        for entity in kge.read(data / "labels/labels.jsonl.gz", limit=8000)
        if {"en", "ru"} <= entity.labels.keys()
    )
    # Each item gets the first four English and the last four Russian names of a window of five.
    windows = [name_pairs[start : start + 5] for start in range(0, len(name_pairs) - 4, 25)]
    items = [
        make_item(
            f"Q{index}",
            aliases={
                "en": [english for english, _ in window[:4]],
                "ru": sorted(russian for _, russian in window[1:]),
            },
        )
        for index, window in enumerate(windows, 1)
    ]
    expected = {pair for window in windows for pair in window[1:4]}
    actual = set(align_items(items, "en,ru", scorer=None)[1])
    assert 2 * len(actual & expected) / (len(actual) + len(expected)) > 0.93


def test_main_labels_and_random_baselines_are_deterministic():
    assert align_items([MIRAMAX], scorer="main-labels")[1] == [("Miramax", "Miramax Films")]
    assert align_items([make_item("Q1", aliases={"en de": ["Ulm"]})], scorer="main-labels")[1] == []
    pairs = align_items([MIRAMAX], scorer="random")[1]
    assert len(pairs) == 2 and pairs == align_items([MIRAMAX], scorer="random")[1]


def test_all_language_pairs_are_aligned_with_mul_as_default_label():
    result, _ = align_items([MIRAMAX, CURIE], ["en", "DE", "ru"])
    assert [(summary.source, summary.target, summary.pairs) for summary in result.languages] == [
        ("en", "de", 3),
        ("en", "ru", 1),
        ("de", "ru", 1),
    ]


def test_rich_only_and_drop_foreign_options_filter_the_input():
    rich = make_item("Q1", {"en de fr es": "A"}, aliases={"en de fr": ["B", "C", "D"]})
    assert align_items([MIRAMAX, rich], rich=True)[0].skipped == {"not richly labelled": 1}
    class_file = write_file("classes.csv", "class\nhttp://www.wikidata.org/entity/Q5\n")
    for only in ("People", "places,q5", str(class_file)):
        assert align_items([MIRAMAX, CURIE], only=only)[1] == [("Marie Curie", "Marie Curie")]
    unmatched = [
        align_items([CURIE], "en,ru", drop_foreign=drop)[0].languages[0].unmatched
        for drop in (False, True)
    ]
    assert unmatched == [1, 0]


def test_duplicate_entity_is_aligned_once():
    result, pairs = align_items([MIRAMAX, CURIE, MIRAMAX])
    assert (pairs, result.skipped) == (align_items([MIRAMAX, CURIE])[1], {"duplicate": 1})


def test_entity_over_the_name_count_or_length_limit_is_skipped():
    many_aliases = make_item("Q1", aliases={"en de": list(map(str, range(501)))})
    long_label = make_item("Q2", {"en de": "word " * 201})
    assert align_items([many_aliases, long_label])[0].skipped == {
        "over 500 names in a language": 1,
        "a name of over 1,000 characters": 1,
    }


GOLD_CSV = """Entity,Lan1,Lan2,Label1,Label2,Best
Q465224,EN,DE,Miramax,Miramax,Yes
Q465224,DE,EN,Miramax Films,Miramax,No
Q465224,EN,DE,Miramax Films,Miramax Films,No
Q465224,EN,DE,Miramax,Weinstein-Studio,Yes
Q398,SV,EN,Bahrain,Bahrain,Yes
"""


@pytest.mark.parametrize("separator", ",;\t")
def test_gold_pairs_are_evaluated_in_both_directions(separator):
    gold = align_items([MIRAMAX], gold=write_file("gold.csv", GOLD_CSV.replace(",", separator)))[
        0
    ].gold
    assert (gold.correct, gold.missed, gold.spurious, gold.not_in_input) == (1, 1, 1, 1)
    assert gold.accuracy == gold.f1 == 0.5


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Best", "Rank", "gold.csv: no header row has the columns .* best"),
        ("No", "Maybe", "gold.csv:3: best is 'Maybe'"),
        ("SV", "XX", "gold.csv:6: 'XX' is not a Wikidata language"),
        ("Bahrain,B", "Manama, Bahrain,B", "gold.csv:6: the cell count differs"),
    ],
)
def test_malformed_gold_file_is_rejected(old, new, message):
    with pytest.raises(kge.KgeError, match=message):
        align_items([MIRAMAX], gold=write_file("gold.csv", GOLD_CSV.replace(old, new)))


@pytest.mark.parametrize(
    ("languages", "output", "options", "message"),
    [
        ("en,en", "o.jsonl", {}, "at least two"),
        ("en,de,fr", "o.tsv", {}, "exactly two"),
        ("en,de", "./in.jsonl", {}, "also an input"),
        ("en,de", ".", {}, "is not a file"),
        ("en,de", "o.csv", {}, "cannot have the suffix .csv"),
        ("en,de", "o.jsonl.gz", {}, "does not write .gz"),
        ("en,de", "nowhere/o.jsonl", {}, "Cannot write"),
        ("en,de", "o.jsonl", {"threshold": 80}, "threshold"),
        ("en,de", "o.jsonl", {"treshold": 1}, "did you mean threshold"),
        ("en,de", "o.jsonl", {"only": "cats"}, "'cats' is not people"),
    ],
)
def test_invalid_options_are_rejected_without_writing_output(languages, output, options, message):
    with pytest.raises(kge.KgeError, match=message):
        kge.align_labels(write_items("in.jsonl", [MIRAMAX]), languages, output, **options)
    assert [path.name for path in Path().glob("*.*")] == ["in.jsonl"]


@given(st.lists(st.text(st.sampled_from('=+-@"\t\r\n a東'), min_size=1), min_size=2, max_size=2))
def test_glossary_cells_are_escaped_against_formulas(names):
    file = io.StringIO()
    write_glossary_rows(file, [NamePair("Q1", *names, 1, "en", "de", "label", "label")])
    (cells,) = csv.reader(file.getvalue().splitlines(), delimiter="\t")
    assert [cell.removeprefix("'") for cell in cells] == list(map(normalize_text, names))
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


def test_cli_continues_after_a_malformed_line_and_exits_with_status_1():
    path = write_items("in.jsonl", [MIRAMAX])
    write_file(path, '{"id": "Q1", "labels\n' + path.read_text())
    process = run_cli(
        "align", "labels", path, "--languages", "en,de", "-o", "o.tsv", "--scorer=lexical"
    )
    assert Path("o.tsv").read_text() == "Miramax\tMiramax\nMiramax Films\tMiramax Films\n"
    assert "best match: 1 of 1 (100.0%)" in process.stdout
    assert process.returncode == 1 and "in.jsonl:1" in process.stderr


def test_package_import_does_not_load_numpy():
    code = "import sys, kge.align; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_gold_class_and_dictionary_files_can_have_title_rows():
    expected_counts = align_items([MIRAMAX], gold=write_file("gold.csv", GOLD_CSV))[0].gold
    gold_with_title = "Rated in May\n\n" + GOLD_CSV.replace("Lan1", "Language 1").replace(
        "Best", "best_match"
    )
    assert (
        align_items([MIRAMAX], gold=write_file("gold.csv", gold_with_title))[0].gold
        == expected_counts
    )
    classes = write_file("classes.csv", "My classes\n;\nname;item\nhuman, person;wd:Q5\n")
    assert align_items([MIRAMAX, CURIE], only=str(classes))[1] == [("Marie Curie", "Marie Curie")]
    town = make_item("Q1", {"en": "town", "de": "Stadt"})
    words = write_file("words.tsv", "Words, by Anna\n\ntown\tStadt\n")
    assert (align_items([town])[1], align_items([town], dictionary=words)[1]) == (
        [],
        [("town", "Stadt")],
    )
