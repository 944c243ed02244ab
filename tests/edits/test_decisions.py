import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from msgspec.structs import astuple

import kge
from kge.errors import DecisionError, RunError
from kge.io.database import open_sqlite
from kge.review.pages import PageLoader
from kge.storage.review_repository import ReviewRepository
from kge.storage.run_directory import open_exclusive_store
from tests.helpers import ROOT, SAMPLE, make_item, write_items
from tests.run_helpers import (
    DEFAULT_OPTIONS,
    accept_proposals,
    create_run,
    enhance_offline,
    export_quickstatements,
    get_key,
    load_decisions,
    make_addition,
    make_flag,
    replace_proposals,
    save_decision,
    save_proposals,
)

GERMAN_FILTER = kge.Filter("de")
CITIES = [make_item(f"Q{number}", {"en": f"City {number}"}) for number in (1, 2, 3)]


def count_undecided(run):
    with kge.open_ledger(run) as decision_store:
        return decision_store.count_matching(GERMAN_FILTER)


@pytest.mark.usefixtures("store_backend")
def test_decisions_survive_resume_and_rerank():
    titles = ["Köln", "Mailand", "Genf"]
    items = [
        make_item(f"Q{number}", sitelinks={"dewiki": title})
        for number, title in enumerate(titles, 1)
    ]
    input_path = write_items("in.jsonl", items)
    run = enhance_offline(input_path, limit=2)
    cologne, milan = run.proposals()
    save_decision(run, cologne)
    save_decision(run, milan, "rejected")
    assert count_undecided(enhance_offline(input_path)) == 1
    assert not list(enhance_offline(input_path, rho=9).proposals())
    assert export_quickstatements(run) == [("Q1", "Lde", "Köln")]
    assert count_undecided(enhance_offline(input_path)) == 1


def test_decisions_apply_to_their_value_after_rerank():
    run = create_run(CITIES, [make_addition("Q1", "Köln"), make_addition("Q2", "Mailand")])
    save_decision(run, make_addition("Q1", "Köln"))
    save_decision(run, make_addition("Q2", "Mailand"), "rejected")
    replace_proposals(run, [make_addition("Q1", "Cölln"), make_addition("Q2", "Milano")])
    assert export_quickstatements(run, min_confidence=0) == [
        ("Q1", "Lde", "Köln"),
        ("Q2", "Lde", "Milano"),
    ]
    with pytest.raises(DecisionError, match="“Köln” is already accepted"):
        save_decision(run, make_addition("Q1", "Cölln"))
    replace_proposals(run, [make_addition("Q2", "Mailand")])
    assert export_quickstatements(run, min_confidence=0) == [("Q1", "Lde", "Köln")]


@pytest.mark.parametrize(
    ("field", "edited_value", "reason"),
    [
        ("label", " \t", "1 to 250"),
        ("label", "x" * 251, "1 to 250"),
        ("label", "Кёльн", "script of German"),
        ("label", "Köln (Stadt)", "“Köln”"),
        ("label", "Colonia", "same as mul"),
        ("label", "Stadt", "same as the description"),
        ("label", "Bonn", "another item has the same label and description"),
        ("alias", "Domstadt", "has this name"),
        ("description", "eine Großstadt.", "style is “Großstadt”"),
        ("description", "Stadt seit 1850", "has a number"),
    ],
)
def test_invalid_edited_value_is_rejected(field, edited_value, reason):
    cologne = make_item(
        "Q1", {"en": "Cologne", "mul": "Colonia"}, {"de": "Stadt"}, {"de": ["Domstadt"]}
    )
    proposal = (
        make_flag("Q1", "Stadt", field=field)
        if field == "description"
        else make_addition("Q1", "K", field)
    )
    run = create_run([cologne, make_item("Q2", {"de": "Bonn"}, {"de": "Stadt"})], [proposal])
    with pytest.raises(DecisionError, match=reason):
        save_decision(run, proposal, result=edited_value)
    assert not load_decisions(run)


def test_accepting_replacement_without_result_is_rejected():
    proposal = make_flag("Q1", "Rom (Stadt)", "Rom")
    run = create_run([make_item("Q1", {"de": "Rom (Stadt)"})], [proposal])
    with (
        kge.open_ledger(run) as decision_store,
        pytest.raises(DecisionError, match="replace it by “Rom”"),
    ):
        decision_store.decide([kge.Choice(get_key(proposal), "accepted")])


@pytest.mark.usefixtures("store_backend")
def test_edited_value_is_normalized_and_checked_for_pair_conflicts():
    first, second = make_addition("Q1", "A"), make_addition("Q2", "B")
    run = create_run(
        [make_item(entity_id, descriptions={"de": "Stadt"}) for entity_id in ("Q1", "Q2")],
        [first, second],
    )
    save_decision(run, first, result=" Ko\u0308ln\u200b\n")
    assert load_decisions(run) == {("Q1", "A"): "Köln"}
    with pytest.raises(DecisionError, match="another item"):
        save_decision(run, second, result="Köln")
    save_decision(run, first, "undecided")
    save_decision(run, second, result="Köln")
    assert export_quickstatements(run) == [("Q2", "Lde", "Köln")]


@pytest.mark.usefixtures("store_backend")
def test_decide_all_accepts_matching_undecided_additions_and_is_undoable():
    confident, rejected = make_addition("Q1", "Köln"), make_addition("Q2", "Genf")
    unmatched = [make_addition("Q3", "Bern", confidence=0.6), make_flag("Q4", "Rom (Stadt)", "Rom")]
    run = create_run(
        [*CITIES, make_item("Q4", {"de": "Rom (Stadt)"})], [confident, rejected, *unmatched]
    )
    save_decision(run, rejected, "rejected")
    review_filter = kge.Filter("de", min_confidence=0.8)
    with kge.open_ledger(run) as decision_store:
        with pytest.raises(DecisionError, match="matched 1 proposals, expected 2"):
            decision_store.decide_all(review_filter, "accepted", expected=2)
        result = decision_store.decide_all(review_filter, "accepted", expected=1)
        assert load_decisions(run) == {("Q1", "Köln"): "Köln", ("Q2", "Genf"): False}
        decision_store.undo(result.transaction_id)
        assert load_decisions(run) == {("Q2", "Genf"): False}
        with pytest.raises(DecisionError, match="Only undecided additions"):
            decision_store.decide_all(kge.Filter("de", action="flag"), "accepted", expected=1)
        decision_store.reopen_all(kge.Filter("de", "rejected"), expected=1)
    assert not load_decisions(run)


@pytest.mark.usefixtures("store_backend")
def test_accept_all_skips_what_an_export_would_drop():
    label, alias = make_addition("Q1", "Köln"), make_addition("Q1", "Cölln", "alias")
    descriptions = [make_addition(f"Q{number}", "Stadt", "description") for number in (1, 2, 3)]
    twin = make_addition("Q2", "Bonn")
    run = create_run(CITIES, [label, alias, twin, *descriptions])
    save_decision(run, label, result="Cölln")
    save_decision(run, twin, result="Cölln")
    with kge.open_ledger(run) as decision_store:
        preview = decision_store.preview_accept_all(GERMAN_FILTER)
        result = decision_store.decide_all(GERMAN_FILTER, "accepted", expected=4)
        with run.open_store() as store, ReviewRepository.open(store) as repository:
            group_filter = kge.Filter("de", "accepted", template="Stadt")
            (row, _), _ = astuple(PageLoader(repository, group_filter, []).load_page())
    assert (result.saved_count, result.refused_count) == (2, 2) == astuple(preview)[1:3]
    assert row.result == "Stadt"
    assert len(export_quickstatements(run)) == len(load_decisions(run)) == 4


def test_export_drops_nothing_that_ranking_proposed_and_accept_all_saved():
    run = enhance_offline(SAMPLE, "de,ru,zh-hant", fields="labels,aliases,descriptions")
    with kge.open_ledger(run) as decision_store:
        for review_filter in map(kge.Filter, run.summary.languages):
            count = decision_store.count_matching(review_filter)
            decision_store.decide_all(review_filter, "accepted", expected=count)
    result = kge.export(run, "wikibase-cli", "out.jsonl", recheck=False)
    assert (result.changes, result.dropped) == ({"addition": run.summary.proposal_count}, {})


def test_read_only_released_run_is_exported_but_not_decided(monkeypatch):
    run = kge.Run(shutil.copytree(ROOT / "tests/released/f5138c1/run", "run"))
    contents = {path: path.read_bytes() for path in run.folder.iterdir()}
    # File permissions do not apply to root, as whom CI runs.
    monkeypatch.setattr("os.access", lambda path, mode: not Path(path).is_relative_to(run.folder))
    assert ("Q1726", "Lde", "München") in export_quickstatements(run)
    with pytest.raises(RunError, match="is read-only"):
        save_decision(run, make_addition("Q1726", "München"), "rejected")
    assert {path: path.read_bytes() for path in run.folder.iterdir()} == contents


@pytest.mark.usefixtures("store_backend")
def test_decisions_are_saved_during_concurrent_rerank():
    proposals = [make_addition(f"Q{number}", f"Ort {number}") for number in range(1, 41)]
    run = create_run([make_item(proposal.entity) for proposal in proposals], proposals)
    stop_event = threading.Event()

    def rerank_until_stopped():
        with open_exclusive_store(run.folder, DEFAULT_OPTIONS.get("database")) as store:
            while not stop_event.is_set():
                save_proposals(store, proposals)

    rerank_future = ThreadPoolExecutor().submit(rerank_until_stopped)
    try:
        with kge.open_ledger(run) as decision_store:
            for proposal in proposals:
                decision_store.decide([kge.Choice(get_key(proposal), "accepted")])
    finally:
        stop_event.set()
        rerank_future.result()
    assert export_quickstatements(run) == [
        (proposal.entity, "Lde", proposal.value) for proposal in proposals
    ]


def test_postgres_store_at_revision_0002_is_upgraded(database):
    proposals = [make_addition(f"Q{number}", "Stadt", "description") for number in (1, 2, 3)]
    run = create_run(CITIES, proposals, database=database)
    save_decision(run, proposals[0], "rejected")
    with run.open_store() as store, store.engine.begin() as connection:
        connection.exec_driver_sql(
            """ALTER TABLE proposals DROP template;
            DROP TABLE review_queue, pending_pairs;
            DROP INDEX ix_proposals_conflicts;
            ALTER TABLE cases DROP candidate_gaps, DROP signature;
            CREATE INDEX ix_proposals_queue ON proposals (language);
            CREATE INDEX ix_proposals_descriptions ON proposals (language);
            UPDATE alembic_version SET version_num = '0002'"""
        )
    with kge.open_ledger(run) as decision_store:
        assert decision_store.count_matching(kge.Filter("de", template="Stadt")) == 2


def test_store_at_revision_0001_is_upgraded():
    proposals = [
        make_addition("Q1", "Köln"),
        make_addition("Q2", "Genf", confidence=None, calibrated=False),
    ]
    run = create_run(CITIES, proposals)
    path = run.folder / "store.sqlite"
    latest_path = path.rename("newer.sqlite")
    engine = open_sqlite(path)
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "kge.storage:migrations")
        command.upgrade(config, "0001")
    engine.dispose()
    with closing(sqlite3.connect(path)) as old_store, old_store:
        old_store.execute("ATTACH ? AS newer", [str(latest_path)])
        for table in ("run", "entities", "cases", "proposals"):
            columns = ", ".join(
                row[1] for row in old_store.execute(f"PRAGMA main.table_info({table})")
            )
            old_store.execute(f"INSERT INTO {table} SELECT {columns} FROM newer.{table}")
        old_store.execute("UPDATE main.proposals SET confidence = NULL WHERE entity = 'Q2'")
    assert export_quickstatements(run, min_confidence=0) == [("Q1", "Lde", "Köln")]
    accept_proposals(run, proposals[1])
    assert count_undecided(run) == 1
