"""Decisions and the budget outlive a run, but stay with their graph and entity."""

import os
import shutil
from pathlib import Path

import pytest

import kge
from kge.storage.chunk import Chunk
from kge.storage.entity_signature import EntitySignature
from kge.terms import Entity
from tests.fakes import get_chat_requests, make_completion, make_llm_settings
from tests.helpers import ROOT, SAMPLE, make_item, make_town_items, write_items
from tests.run_helpers import (
    UNREACHABLE_WIKIBASE,
    create_run,
    enhance_offline,
    export_quickstatements,
    load_decisions,
    make_addition,
    save_decision,
)

CITIES = [
    make_item("Q1", {"en": "Cologne"}, sitelinks={"dewiki": "Köln"}),
    make_item("Q2", {"en": "Milan"}, sitelinks={"dewiki": "Mailand"}),
]
DECISIONS = {("Q1", "Köln"): "Cölln", ("Q2", "Mailand"): False}
PEOPLE = (
    "id,language,label\n1,en,Ada Lovelace\n1,fr,Ada Lovelace\n2,en,Alan Turing\n2,fr,Alan Turing\n"
)


def create_reviewed_run(**options):
    run = enhance_offline(write_items("in.jsonl", CITIES), **options)
    save_decision(run, make_addition("Q1", "Köln"), result="Cölln")
    save_decision(run, make_addition("Q2", "Mailand"), "rejected")
    return run


def test_decisions_reach_later_runs_after_touch_edit_and_deletion():
    first_run = create_reviewed_run(run=None)
    os.utime("in.jsonl", (0, 0))
    assert enhance_offline("in.jsonl", run=None).folder == first_run.folder
    shutil.rmtree(first_run.folder)
    later_run = enhance_offline(write_items("other.jsonl", CITIES[::-1]), to="de,fr")
    assert load_decisions(later_run) == DECISIONS
    assert export_quickstatements(later_run, to="de", min_confidence=0) == [("Q1", "Lde", "Cölln")]


def test_latest_decision_wins_and_reopened_one_stays_undecided():
    create_reviewed_run(run="first")
    second_run = enhance_offline("in.jsonl", run="second")
    save_decision(second_run, make_addition("Q1", "Köln"), "undecided")
    save_decision(second_run, make_addition("Q2", "Mailand"))
    for name in ("first", "second", "third"):
        run = enhance_offline("in.jsonl", run=name)
        assert load_decisions(run) == {("Q2", "Mailand"): "Mailand"}


def test_decisions_do_not_reach_another_wikibase_or_a_reused_id(caplog):
    create_reviewed_run()
    settings = {"wikibase": UNREACHABLE_WIKIBASE["wikibase"] | {"url": "http://127.0.0.1:1"}}
    assert not load_decisions(enhance_offline("in.jsonl", settings=settings, run="other"))
    write_items(
        "in.jsonl", [make_item("Q1", {"en": "Bonn"}, sitelinks={"dewiki": "Köln"}), CITIES[1]]
    )
    assert load_decisions(enhance_offline("in.jsonl", run="later")) == {("Q2", "Mailand"): False}
    assert "now name something else: 1 (Q1)" in caplog.text


@pytest.mark.parametrize(
    ("file_name", "content", "is_carried"),
    [
        ("people.csv", PEOPLE.replace("Alan Turing", "Grace Hopper"), True),
        ("people.csv", PEOPLE.replace("Ada Lovelace", "Grace Hopper"), False),
        ("next-week.csv", PEOPLE + "3,en,Grace Hopper\n", True),
        ("ships.csv", PEOPLE.replace("Alan Turing", "Queen Mary"), False),
    ],
)
def test_decisions_reach_only_the_same_table_and_entity(file_name, content, is_carried):
    Path("people.csv").write_text(PEOPLE)
    save_decision(enhance_offline("people.csv"), make_addition("1", "Ada Lovelace"), "rejected")
    Path(file_name).write_text(content)
    assert bool(load_decisions(enhance_offline(file_name, run="later"))) == is_carried


def test_decisions_of_a_released_run_are_carried_without_migrating_it():
    store = shutil.copytree(ROOT / "tests/released/f5138c1/run", "runs/old") + "/store.sqlite"
    content = Path(store).read_bytes()
    assert load_decisions(enhance_offline(SAMPLE))["Q1726", "München"] == "München"
    assert Path(store).read_bytes() == content


def test_unusable_history_is_reported_and_decisions_are_saved(caplog):
    Path(os.environ["KGE_CACHE"], "decisions.sqlite").write_text("not a database, " * 20)
    assert load_decisions(create_reviewed_run()) == DECISIONS
    assert "will not reach later runs" in caplog.text


def test_sheet_does_not_reach_a_reused_id():
    Path("people.csv").write_text(PEOPLE)
    run = create_run("people.csv", [make_addition("1", "Ada Lovelace")])
    sheet = kge.export(run, "sheet", "sheet.csv").files[0].path
    sheet.write_text(sheet.read_text().replace('Lovelace","",""', 'Lovelace","accept",""'))
    Path("people.csv").write_text(PEOPLE.replace("Ada Lovelace", "Grace Hopper"))
    later_run = enhance_offline("people.csv", run="later")
    assert "names something else" in kge.import_sheet(later_run, sheet).problems[0]
    assert not load_decisions(later_run)


def test_touched_or_edited_input_does_not_renew_the_budget(serve):
    server = serve(lambda request: make_completion({"label": {"de": "Stadt"}}))
    towns = make_town_items(20)
    job = {"to": "de", "config": {"sources": {"llm": make_llm_settings(server)}}}
    first_run = kge.enhance(write_items("in", towns), **job, settings={"budget": {"requests": 5}})
    request_count = len(get_chat_requests(server))
    os.utime("in", (0, 0))
    assert kge.enhance("in", **job).folder == first_run.folder
    for start in (1, 2):
        run = kge.enhance(write_items("in", towns[start:]), **job)
        assert run.folder != first_run.folder
        assert "budget" in run.summary.stopped
    assert len(get_chat_requests(server)) == request_count <= 5


MERCURY = {
    "labels": {"en": "Mercury"},
    "descriptions": {"en": "smallest planet"},
    "classes": ("class:planet",),
}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"labels": {"en": "mercury", "de": "Merkur"}}, True),
        ({"classes": ("class:rocky planet",)}, True),
        ({"labels": {"mul": "Mercury"}}, True),
        ({"descriptions": {"en": "smallest planet of the Sun"}}, True),
        ({"descriptions": {"en": "chemical element"}}, False),
        ({"labels": {"en": "Venus"}}, False),
    ],
)
def test_signature_tolerates_edits_but_not_namesakes(changes, expected):
    signature = EntitySignature.from_entity(Entity("1", **MERCURY))
    assert signature.matches(Entity("1", **MERCURY | changes)) == expected


def test_default_run_with_another_model_is_superseded():
    old_run = create_reviewed_run(run=None)
    with old_run.open_store() as store:
        state = store.load_state()
        state.consumed_input_identity = None
        store.save_chunk(state, Chunk(), [])
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("kge.sources.sitelink.SitelinkSource.fingerprint", "version 2")
        with pytest.raises(kge.KgeError, match=r"differs in models\.sitelink"):
            enhance_offline("in.jsonl", run=old_run.folder)
        for _ in range(2):
            run = enhance_offline("in.jsonl", run=None)
            assert run.folder.name == f"{old_run.folder.name}-v2"
    assert load_decisions(run) == DECISIONS
