import pytest

import kge
from tests.align.helpers import make_sentence, read_records, write_file
from tests.helpers import run_cli, write_items


def align_sentences(source, target, scorer="lexical", **options):
    paths = (
        write_items("a.jsonl", [make_sentence(source)]),
        write_items("b.jsonl", [make_sentence(target)]),
    )
    return read_records(kge.align_text(*paths, "out.jsonl", scorer=scorer, **options).output)


def get_span_values(rows, key="text"):
    return [(row["source"][key], row["target"][key]) for row in rows]


def test_translations_are_aligned_and_unrelated_spans_are_not(labse):
    rows = align_sentences(
        "<Germany|LOC>, <Japan|LOC> and <Peru|LOC>",
        "<日本|LOC>、<泰晤士河|LOC>和<德國|LOC>",
        scorer=None,
    )
    assert get_span_values(rows) == [("Germany", "德國"), ("Japan", "日本")]


def test_span_types_must_match_unless_any_class_is_set():
    assert align_sentences("<Obama|ORG>", "<Обама|PER>") == []
    assert len(align_sentences("<Obama|ORG>", "<Обама|PER>", any_class=True)) == 1


def test_repeated_mentions_are_aligned_by_position_except_in_paper_mode():
    sentences = "<Nigeria|LOC> is <Nigeria|LOC>", "Ja, <Nigerias|LOC> Art ist <Nigeria|LOC>"
    assert get_span_values(align_sentences(*sentences), "start") == [(0, 4), (11, 21)]
    assert len(align_sentences(*sentences, paper=True)) == 4


def test_mentions_repeated_on_one_side_align_to_the_same_span():
    once, twice = "<Kiev|LOC> and its river", "<Київ|LOC> і річка, що через <Київ|LOC>"
    assert len(align_sentences(once, twice)) == len(align_sentences(twice, once)) == 2


def test_name_and_its_parenthetical_align_to_the_same_span(labse):
    source = "<Doctors Without Borders|ORG> left."
    assert (
        len(
            align_sentences(
                source, "<Lékaři bez hranic|ORG> (<MSF Doctors|ORG>) odešli.", scorer=None
            )
        )
        == 2
    )
    assert (
        len(
            align_sentences(
                source, "<Lékaři bez hranic|ORG> a <MSF Doctors|ORG> odešli.", scorer=None
            )
        )
        == 1
    )


def test_entity_ids_propagate_in_both_directions_and_override_similarity():
    rows = align_sentences("<Ulm|LOC|Q3012>, <Bonn|LOC>", "<Бонн|LOC|Q586>, <Ульм|LOC>")
    assert get_span_values(rows, "id") == [("Q3012", "Q3012"), ("Q586", "Q586")]
    rows = align_sentences("<Paris|LOC|Q90>", "<Paris|LOC|Q830149>, <Lutetia|LOC|Q90>")
    assert get_span_values(rows) == [("Paris", "Lutetia")]


def test_search_finds_spans_in_unannotated_text(labse):
    source = "<Angela Merkel|PER|Q567> visited the <United States|LOC|Q30> yesterday."
    expected_by_target = {
        "Gestern besuchte Angela Merkel die USA.": ["Angela Merkel", "USA"],
        "Вчера США посетила Ангела Меркель.": ["Ангела Меркель", "США"],
        "安格拉·默克爾昨天訪問了美國。": ["安格拉·默克爾", "美國"],
        "昨日、アンゲラ・メルケルは米国を訪問した。": ["アンゲラ・メルケル", "米国"],
        "Es regnet.": [],
        "": [],
    }
    write_items("a.jsonl", [make_sentence(source)] * len(expected_by_target))
    write_items("b.jsonl", list(map(make_sentence, expected_by_target)))
    rows = read_records(kge.align_text("a.jsonl", "b.jsonl", "out.jsonl").output)
    for index, names in enumerate(expected_by_target.values()):
        assert [row["target"]["text"] for row in rows if row["sentence"] == index] == names
    assert all(row["target"]["id"] == row["source"]["id"] for row in rows)


def test_search_preserves_span_order_without_overlap():
    rows = align_sentences("<Ulm|LOC> is <Ulm|LOC>, <Ulm|LOC>", "Ульм — это Ульм")
    assert [row["target"]["start"] for row in rows] == [0, 11]


def test_unannotated_source_is_rejected():
    with pytest.raises(kge.KgeError, match="a.jsonl has no entity spans"):
        align_sentences("Ulm", "<Ulm|LOC>")


def test_corrected_output_file_is_accepted_as_gold():
    rows = align_sentences("<Ulm|LOC>, <Bonn|LOC>", "<Ulm|LOC>, <Bonn|LOC>")
    rows[1]["sentence"] = 1
    write_items("gold.jsonl", rows)
    gold = kge.align_text("a.jsonl", "b.jsonl", "o.jsonl", scorer="lexical", gold="gold.jsonl").gold
    assert (gold.correct, gold.missed, gold.spurious, gold.f1) == (1, 1, 1, 0.5)
    with pytest.raises(kge.KgeError, match="bad.jsonl:1: .*`source`"):
        kge.align_text(
            "a.jsonl", "b.jsonl", "o.jsonl", gold=write_file("bad.jsonl", '{"sentence": 0}')
        )


def test_cli_aligns_the_english_chinese_pud_corpus(data, labse):
    paths = [data / f"parallel/pud.{code}.iob2.gz" for code in ("en", "zh")]
    process = run_cli("align", "text", *paths, "-o", "out.jsonl")
    assert process.returncode == 0 and "Sentences: 1,000" in process.stdout
    rows = read_records("out.jsonl")
    assert (rows[0]["sentence"], *get_span_values(rows)[0]) == (0, "United States", "美國")
    assert len(rows) > 700
