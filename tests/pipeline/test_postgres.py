"""Runs whose store and answer cache are in PostgreSQL."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select

import kge
from kge.errors import ConfigError, DecisionError, RunError
from kge.storage import schema
from kge.storage.chunk import Chunk
from kge.storage.run_directory import open_exclusive_store
from tests.fakes import get_chat_requests, make_llm_settings
from tests.helpers import (
    SAMPLE,
    make_item,
    make_town_items,
    read_run_results,
    run_cli,
    write_items,
)
from tests.pipeline.helpers import (
    LLM_RESPONSE,
    OFFLINE_CONFIG,
    add_llm_source,
    write_town_input,
)
from tests.postgres import PASSWORD
from tests.run_helpers import create_run, enhance_offline, make_addition, make_flag, save_decision


def test_concurrent_runs_in_one_database_match_sqlite_results(database, postgres):
    jobs = {"a": {"inputs": SAMPLE, "audit": True}, "b": {"inputs": write_town_input(1200)}}

    def run_job(backend, name, **options):
        run_directory = f"{backend}/{name}/run"
        kge.enhance(to="de,sw", config=OFFLINE_CONFIG, run=run_directory, **jobs[name], **options)

    with ThreadPoolExecutor() as executor:
        list(executor.map(lambda name: run_job("postgres", name, database=database), jobs))
    assert len(postgres.list_schemas()) == 2
    for name in jobs:
        run_job("sqlite", name)
        postgres_run, sqlite_run = Path("postgres", name, "run"), Path("sqlite", name, "run")
        assert read_run_results(postgres_run) == read_run_results(sqlite_run)
        assert not (postgres_run / "store.sqlite").exists()
        postgres_sample, sqlite_sample = (
            (run / "report.html").read_text().split("<h2")[-1] for run in (postgres_run, sqlite_run)
        )
        assert postgres_sample == sqlite_sample


def test_schema_matches_metadata_and_stores_nul_characters(database):
    proposals = [make_flag("Q1", "Köln\0", "Köln"), make_addition("Q2", "Bonn")]
    run = create_run(
        [make_item("Q1", {"de": "Köln\0"}), make_item("Q2"), make_item("Q\0")],
        proposals,
        database=database,
    )
    save_decision(run, proposals[0])
    with (
        kge.open_ledger(run) as decision_store,
        decision_store.run_store.engine.connect() as connection,
    ):
        assert connection.scalar(select(schema.decisions.c.value)) == "Köln\0"
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_answer_cache_is_stored_in_database(database, serve):
    server = serve(lambda request: LLM_RESPONSE)
    job = {"config": {"sources": {"llm": make_llm_settings(server)}}, "database": database}
    kge.enhance(make_town_items(5), "de", run="first", **job)
    assert not list(Path("cache").glob("answers*"))
    assert kge.enhance(make_town_items(5), "de", run="second", **job).summary.ok
    assert len(get_chat_requests(server)) == 5


def test_copied_run_directory_shares_store_and_lock(database):
    job = {"inputs": make_town_items(3), "to": "de", "config": OFFLINE_CONFIG, "database": database}
    kge.enhance(**job, run="run", limit=2)
    shutil.copytree("run", "copy")
    with open_exclusive_store(Path("run"), database), pytest.raises(RunError, match="Another kge"):
        kge.enhance(**job, run="copy")
    assert kge.enhance(**job, run="copy").summary.entities == 3


def test_changed_or_missing_store_location_is_rejected(database, postgres):
    enhance_offline(make_town_items(1), run="postgres", database=database)
    enhance_offline(make_town_items(1), run="sqlite")
    with pytest.raises(RunError, match=f"Give --database {database}"):
        enhance_offline(make_town_items(1), run="postgres")
    with pytest.raises(RunError, match="Give no --database"):
        enhance_offline(make_town_items(1), run="sqlite", database=database)
    postgres.execute(f"DROP SCHEMA {postgres.list_schemas()[0]} CASCADE")
    with pytest.raises(RunError, match="The store of postgres is missing"):
        kge.report("postgres")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://kge:hunter2@127.0.0.1:1/kge",
        "postgresql://kge:hun/ter@hunter2@127.0.0.1:1/kge",
        "postgresql://kge@127.0.0.1:1/kge?password=hunter2",
        "postgresql://kge:hunter2/kge",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_url_with_password_is_rejected_without_echoing_password(url):
    with pytest.raises(ConfigError, match="database: ") as exception_info:
        enhance_offline(make_town_items(1), database=url)
    assert "hunter2" not in str(exception_info.value)
    assert not Path("run").exists()


def test_password_appears_in_no_output_or_run_file(database, monkeypatch):
    arguments = [
        "-v",
        "enhance",
        SAMPLE,
        "--to",
        "de",
        "--config",
        "offline",
        "--database",
        database,
    ]
    valid_result = run_cli(*arguments, "--run", "run")
    monkeypatch.setenv("PGPASSWORD", f"not-{PASSWORD}")
    invalid_result = run_cli(*arguments, "--run", "run")
    assert (valid_result.returncode, invalid_result.returncode) == (0, 2)
    assert "password authentication failed" in invalid_result.stderr
    outputs = [
        valid_result.stdout,
        valid_result.stderr,
        invalid_result.stdout,
        invalid_result.stderr,
    ]
    assert not any(
        PASSWORD in text for text in (*outputs, *map(Path.read_text, Path("run").iterdir()))
    )


def test_run_survives_database_restarts(database, postgres, serve, probe, caplog):
    def restart_database_twice(request):
        if len(server.requests) in {100, 300} and not restart_lock.locked():
            with restart_lock:
                postgres.stop()
                time.sleep(1)
                postgres.start()
        return LLM_RESPONSE

    server, restart_lock = serve(restart_database_twice), threading.Lock()
    config = add_llm_source(probe.make_config(), server, concurrency=2)
    job = {"inputs": write_items("in", make_town_items(400)), "to": "de", "config": config}
    kge.enhance(**job, run="restarted", database=database, workers=1)
    assert "is not responding" in caplog.text
    assert len(get_chat_requests(server)) == 400
    kge.enhance(**job, run="uninterrupted")
    assert read_run_results("restarted") == read_run_results("uninterrupted")


def test_commit_with_lost_acknowledgment_is_not_applied_twice(database):
    import psycopg

    run = enhance_offline(make_town_items(1), database=database)
    with open_exclusive_store(run.folder, database) as store:
        state, dialect = store.load_state(), store.engine.dialect
        state.elapsed_seconds += 1

        def commit_and_disconnect(connection):
            del dialect.do_commit
            connection.commit()
            connection.dbapi_connection.close()
            raise psycopg.OperationalError("connection lost")

        dialect.do_commit = commit_and_disconnect
        store.save_chunk(state, Chunk(positions_by_id={"Q2": 2}, pair_hashes=[7]), [])
        with store.engine.connect() as connection:
            pairs = connection.exec_driver_sql("SELECT digest FROM pending_pairs").all()
    assert pairs == [(7,)]


def test_stale_writer_cannot_overwrite_state_after_database_restart(database, postgres):
    job = {"inputs": make_town_items(3), "database": database}
    run = enhance_offline(**job, limit=1)
    shutil.copytree("run", "copy")
    with open_exclusive_store(run.folder, database) as store:
        stale_state = store.load_state()
        postgres.stop()
        postgres.start()
        enhance_offline(**job, run="copy")
        with pytest.raises(RunError, match="changed while this command could not reach it"):
            store.save_chunk(stale_state, Chunk(), [])
    assert enhance_offline(**job).summary.entities == 3


def test_concurrent_transactions_cannot_accept_competing_labels(database):
    competing_labels = [make_addition("Q1", "Köln"), make_addition("Q1", "Cöln")]
    run = create_run([make_item("Q1")], competing_labels, database=database)
    with kge.open_ledger(run) as decision_store, ThreadPoolExecutor() as executor:
        with decision_store.begin_transaction() as transaction:
            transaction.save_decision(
                kge.Choice(kge.Key("Q1", "de", "label", "add", "Köln"), "accepted")
            )
            second_decision = executor.submit(save_decision, run, competing_labels[1])
            time.sleep(0.5)
        with pytest.raises(DecisionError, match="already accepted"):
            second_decision.result()
