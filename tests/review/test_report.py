import pytest
from bs4 import BeautifulSoup

import kge
from kge.cli.display import print_run
from tests.fakes import make_completion, make_llm_settings
from tests.helpers import make_item, write_items
from tests.run_helpers import (
    create_run,
    enhance_offline,
    make_addition,
    replace_proposals,
    save_decision,
)


def read_table_after_heading(run, heading):
    page = BeautifulSoup((run.folder / "report.html").read_text(), "html.parser")
    for chart in page("svg"):
        chart.decompose()
    rows = page.find("h2", string=heading).find_next("table").find_all("tr")[1:]
    return [[" ".join(cell.text.split()) for cell in row.find_all("td")] for row in rows]


def test_report_shows_coverage_and_sources_without_paths_or_contact(tmp_path):
    items = [
        make_item("Q1", sitelinks={"dewiki": "Köln"}),
        make_item("Q2", {"de": "Genf"}, {"de": "Stadt"}),
        make_item("Q3"),
        make_item("Q4"),
    ]
    run = enhance_offline(write_items(tmp_path / "in.jsonl", items), contact="me@example.org")
    assert read_table_after_heading(run, "Coverage gained")[0][:3] == [
        "German de",
        "25% → 50% +1",
        "25%",
    ]
    assert ["sitelink", "1", "–", "–", "100%", "0%"] in [
        row[:6] for row in read_table_after_heading(run, "Sources")
    ]
    assert read_table_after_heading(run, "Sample proposals")[0][1] == "Köln new label"
    text = (run.folder / "report.html").read_text()
    assert str(tmp_path) not in text
    assert "me@example.org" not in text


@pytest.mark.usefixtures("store_backend")
def test_report_shows_confidence_histogram_and_decision_counts():
    proposals = [
        make_addition(f"Q{n}", f"Ort {n}", confidence=confidence)
        for n, confidence in enumerate([0.5, 0.7, 0.9, 1], 1)
    ]
    run = create_run([make_item(proposal.entity) for proposal in proposals], proposals)
    save_decision(run, proposals[0], "rejected")
    save_decision(run, proposals[1], result="Platz")
    save_decision(run, proposals[2])
    assert "confidence: 0, 0, 0, 0, 0, 1, 0, 1, 0, 2" in kge.report(run).read_text()
    assert read_table_after_heading(run, "Review") == [["German", "2", "1", "1", "33%"]]


def test_report_counts_gaps_without_candidate_and_expected_errors():
    items = [make_item(f"Q{n}", sitelinks={"dewiki": f"Ort {n}"}) for n in range(1, 11)]
    items += [make_item("Q11"), make_item("Q12", {"de": "Genf"}, {"de": "Stadt"})]
    run = enhance_offline(write_items("items.jsonl", items), fields="labels,descriptions")
    assert [row[:4] for row in read_table_after_heading(run, "What to expect")] == [
        ["German labels", "11", "1", "10"],
        ["German descriptions", "11", "11", "0"],
    ]
    proposals = [
        make_addition(f"Q{n}", f"Ort {n}", confidence=0.7, calibrated=n > 2) for n in range(1, 11)
    ]
    replace_proposals(run, proposals)
    assert "For 2 of these proposals the confidence is" in kge.report(run).read_text()
    assert read_table_after_heading(run, "What to expect")[0][3:] == ["10", "about 3", "2"]


def test_report_and_terminal_show_reliability_by_source_and_language(serve, capsys):
    llm_settings = make_llm_settings(serve(lambda _: make_completion({"label": {"de": "Stadt"}})))
    items = [make_item(f"Q{n}", {"en": "Town", "de": "Stadt" if n else "Ort"}) for n in range(4)]
    items += [make_item(f"Q{n}", {"en": f"Town {n}"}) for n in range(4, 8)]
    sources = {"llm": llm_settings, "own": llm_settings | {"type": "llm", "trusted": True}}
    run = kge.enhance(write_items("in.jsonl", items), "de", config={"sources": sources})
    estimate = f"{run.summary.sources['llm'].reliability['de'].estimate:.0%}"
    measured_row, trusted_row = read_table_after_heading(run, "Reliability of the sources")
    assert measured_row[:3] == ["llm German", estimate, "3 of 4"]
    assert trusted_row[:2] == ["own German", "trusted"]
    print_run(run)
    assert f"Reliability of llm: de {estimate}" in capsys.readouterr().out
