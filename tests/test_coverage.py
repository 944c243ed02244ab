import inspect
import json
from pathlib import Path
from xml.etree import ElementTree

import kge
from kge.reporting.coverage import CoverageCounts
from tests.helpers import make_item, run_cli, write_items
from tests.run_helpers import create_run, make_addition, save_decision


def make_linked_item(number, link_count, *terms):
    return make_item(f"Q{number}", *terms, sitelinks={f"w{n}wiki": "x" for n in range(link_count)})


ITEMS = [
    make_linked_item(1001, 9, {"de ru": "Köln"}, {"de": "Stadt"}, {"de": ["Kölle"]}),
    make_linked_item(1002, 4, {"mul": "Ada Lovelace"}),
    *(make_linked_item(number, link_count) for number, link_count in [(3, 2), (4, 5), (5, 3)]),
    *(make_linked_item(number, 0) for number in range(6, 11)),
]


def test_terms_are_counted_by_tier_and_mul_counts_only_for_its_script():
    result = kge.coverage(
        [*ITEMS, ITEMS[0], make_item("Q11", {"en": "Category:A"})], "de,ru", top=3
    )
    german, russian = result.languages.values()
    assert german.before["all"] == CoverageCounts(10, 1, 1, 8, 1, 9, 1, 9)
    assert [german.before[tier].items for tier in ("head", "torso", "tail")] == [1, 4, 5]
    assert result.sitelinks == {"all": (0, 9), "head": (9, 9), "torso": (2, 5), "tail": (0, 0)}
    assert (german.before["torso"].mul, russian.before["torso"].mul) == (1, 0)
    assert (german.missing, russian.missing) == (["Q4", "Q5", "Q3"], ["Q4", "Q1002", "Q5"])
    assert result.skipped == {"duplicate": 1, "category": 1}


def test_coverage_after_run_excludes_rejected_proposals():
    proposals = [
        make_addition("Q3", "Drei"),
        make_addition("Q4", "Vier"),
        make_addition("Q1002", "Ada"),
        make_addition("Q5", "Ort", "description"),
    ]
    run = create_run(ITEMS, proposals)
    save_decision(run, proposals[0], "rejected")
    for result in (kge.coverage("run"), kge.coverage("items.jsonl", run=run)):
        german = result.languages["de"]
        assert (german.before["all"].label, german.after["all"]) == (
            1,
            CoverageCounts(10, 3, 0, 7, 1, 9, 2, 8),
        )


def test_command_prints_json_and_writes_chart_and_id_list():
    options = "--to de --json --chart chart.svg --missing gaps.txt --top 2".split()  # noqa: SIM905
    result = run_cli("coverage", write_items("in.jsonl", ITEMS), *options)
    assert json.loads(result.stdout)["languages"]["de"]["before"]["all"]["no_label"] == 8
    assert Path("gaps.txt").read_text() == "Q4\nQ5\n"
    assert {"German (de)", "20%"} <= set(ElementTree.parse("chart.svg").getroot().itertext())


def test_input_of_only_skipped_items_has_no_tiers():
    result = kge.coverage(make_item("Q1", {"en": "Category:A"}), "de")
    kge.draw_coverage(result, "chart.svg")
    assert (result.sitelinks, result.languages["de"].before["all"]) == ({}, CoverageCounts())


def test_signature_is_inspectable_despite_lazy_imports():
    assert "run" in inspect.signature(kge.coverage).parameters
