"""Creating, resuming and re-ranking runs."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import kge
from kge.errors import RunError
from kge.storage import schema
from kge.storage.run_directory import open_exclusive_store
from tests.helpers import (
    KGE_COMMAND,
    SAMPLE,
    disable_confidence_threshold,
    get_proposal_keys,
    get_proposal_values,
    make_item,
    make_town_items,
    run_cli,
    write_items,
)
from tests.pipeline.helpers import (
    OFFLINE_CONFIG,
    clear_answer_cache,
    count_rows,
    write_job_config,
)


def test_proposal_rows_have_documented_keys_and_are_deterministic():
    first_run = kge.enhance(SAMPLE, "ru,de", config="offline", run="first")
    kge.enhance(SAMPLE, ["de", "RU"], config=first_run.folder / "config.toml", run="second")
    text = Path("first/proposals.jsonl").read_text()
    assert text == Path("second/proposals.jsonl").read_text()
    row = json.loads(text.splitlines()[0])
    expected_keys = "entity language field action value agreement confidence reasons evidence"
    assert list(row)[:9] == expected_keys.split()
    assert {"source", "family", "from"} <= row["evidence"][0].keys()
    assert first_run.summary.graph == "https://www.wikidata.org"


async def test_sync_and_async_apis_work_inside_running_event_loop():
    async_run = await kge.enhance_async(SAMPLE, "de", config="offline", run="async")
    sync_run = kge.enhance(SAMPLE, "de", config="offline", run="sync")
    assert get_proposal_keys(async_run) == get_proposal_keys(sync_run) != []


def test_higher_limit_resumes_within_multi_entity_record():
    api_response = {"entities": {item["id"]: item for item in make_town_items(5)}}
    run = kge.enhance(api_response, "de", config=OFFLINE_CONFIG, run="run", limit=2)
    assert [proposal.entity for proposal in run.proposals()] == ["Q1", "Q2"]
    run = kge.enhance(api_response, "de", config=OFFLINE_CONFIG, run="run")
    assert [proposal.entity for proposal in run.proposals()] == list(api_response["entities"])
    assert (run.summary.entities, run.summary.skipped) == (5, {})


def test_duplicate_entities_are_processed_once():
    run = kge.enhance(
        write_items("in", make_town_items(2000) * 2 + make_town_items(1)),
        "de",
        config=OFFLINE_CONFIG,
    )
    assert (len(get_proposal_keys(run)), run.summary.skipped) == (2000, {"duplicate": 2001})


def test_resume_detects_duplicates_of_stored_entities():
    path = write_items("in", make_town_items(3) * 2)
    kge.enhance(path, "de", config=OFFLINE_CONFIG, run="run", limit=2)
    run = kge.enhance(path, "de", config=OFFLINE_CONFIG, run="run")
    assert (len(get_proposal_keys(run)), run.summary.skipped) == (3, {"duplicate": 3})


def test_reranking_with_new_rho_needs_no_model(tiny_nllb):
    shutil.copytree(tiny_nllb, "model")
    config = disable_confidence_threshold(
        {"sources": {"mt": {"type": "translation", "model": "./model", "from": ["en", "de"]}}}
    )
    items = [
        make_item("Q1", {"en": "Vienna", "de": "Wien"}, {"en": "city", "de": "Ort"}),
        make_item("Q2", {"en": "Moscow"}, {"en": "city"}),
    ]
    first_run = kge.enhance(items, "ru", config=config)
    assert get_proposal_values(first_run) == ["Вена", "Москва"]
    os.utime("model/config.json", (0, 0))
    with pytest.raises(RunError, match="differs in models.mt"):
        kge.enhance(items, "ru", config=config, run=first_run.folder)
    shutil.rmtree("model")
    shutil.rmtree("cache")
    second_run = kge.enhance(items, "ru", config=config, rho=2)
    assert (second_run.folder, get_proposal_values(second_run)) == (first_run.folder, ["Вена"])
    assert second_run.summary.languages["ru"].withheld == {"below rho": 1}
    assert second_run.summary.sources["mt"].votes == 3


@pytest.mark.parametrize(
    ("changed_arguments", "message"),
    [
        ({"to": "es"}, "differs in to"),
        (
            {"settings": {"sources": {"variant": False}}},
            "sources.variant.*--config run/config.toml",
        ),
        ({"wikibase": "http://127.0.0.1:9"}, "differs in graph"),
        ({"inputs": make_town_items(4)[1:]}, "different content"),
        ({"inputs": make_town_items(2)}, "different content"),
        ({"limit": 1}, "more than --limit 1"),
    ],
)
def test_run_directory_of_different_job_is_rejected_and_unchanged(changed_arguments, message):
    job = {"inputs": make_town_items(3), "to": "de", "config": OFFLINE_CONFIG, "run": "run"}
    expected_keys = get_proposal_keys(kge.enhance(**job))
    with pytest.raises(RunError, match=message):
        kge.enhance(**job | changed_arguments)
    assert get_proposal_keys(kge.enhance(**job)) == expected_keys


def test_existing_user_files_are_not_overwritten():
    Path("config.toml").write_text("# user's file")
    with pytest.raises(RunError, match="not a run directory"):
        kge.enhance(SAMPLE, "de", config="offline", run=".")
    assert Path("config.toml").read_text() == "# user's file"


def test_locked_run_directory_is_rejected():
    with open_exclusive_store(Path("run")):
        result = run_cli("enhance", SAMPLE, "--to", "de", "--config", "offline", "--run", "run")
    assert (result.returncode, "Another kge command" in result.stderr) == (2, True)


def test_truncated_archive_keeps_partial_results_and_resumes_when_complete():
    archive = gzip.compress(write_items("in", make_town_items(3000)).read_bytes())
    Path("in.gz").write_bytes(archive[: len(archive) // 2])
    truncated_run = kge.enhance("in.gz", "de", config=OFFLINE_CONFIG, run="run")
    assert "truncated" in truncated_run.summary.stopped
    assert 0 < len(get_proposal_keys(truncated_run)) < 3000
    Path("in.gz").write_bytes(archive)
    resumed_run = kge.enhance("in.gz", "de", config=OFFLINE_CONFIG, run="run")
    assert (resumed_run.summary.ok, len(get_proposal_keys(resumed_run))) == (True, 3000)


def test_interrupted_run_resumes_to_same_proposals(t5_small):
    items = [make_item(f"Q{n}", {"en": f"South Africa {n}"}, {"en": "film"}) for n in range(1, 81)]
    job = {"inputs": write_items("in", items), "to": "de"}
    config = {"sources": {"t5": t5_small}, "ranking": {"min_confidence": 0}}
    # Calls of 32 questions, two seconds apart, so that each signal arrives between two of them.
    call_limits = {"batch_size": 2, "concurrency": 1, "per_minute": 30}
    arguments = write_job_config(config | {"sources": {"t5": t5_small | call_limits}})
    for stop_signal, expected_status in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)):
        initial_count = count_rows("cache/answers.sqlite", "answers")
        process = subprocess.Popen(
            [*KGE_COMMAND, *arguments, "--run", "interrupted"], stderr=subprocess.PIPE, text=True
        )
        while (
            count_rows("cache/answers.sqlite", "answers") <= initial_count
            and process.poll() is None
        ):
            time.sleep(0.02)
        process.send_signal(stop_signal)
        assert "Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode == expected_status
    resumed_run = kge.enhance(**job, config=config, run="interrupted")
    clear_answer_cache()
    uninterrupted_run = kge.enhance(**job, config=config, run="uninterrupted")
    assert resumed_run.summary.sources["t5"].effort["cached"] >= 64
    assert list(resumed_run.proposals()) == list(uninterrupted_run.proposals()) != []
    assert resumed_run.summary.languages == uninterrupted_run.summary.languages


def test_migrations_create_declared_schema():
    with open_exclusive_store(Path("run")) as store, store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_run_resumes_with_its_saved_config():
    expected_keys = get_proposal_keys(kge.enhance(SAMPLE, "de", config="offline", run="run"))
    assert (
        get_proposal_keys(kge.enhance(SAMPLE, config="run/config.toml", run="run")) == expected_keys
    )


def test_consecutive_dictionaries_form_one_input_and_keep_their_indexes():
    inputs = [SAMPLE, make_item("Q1", {"en": "Ulm"}), {"id": "Q2", "labels": 7}, make_item("Q3")]
    summary = kge.enhance(inputs, "de", config=OFFLINE_CONFIG).summary
    assert summary.inputs[1:] == ["inputs 2 to 4"]
    assert "input 3" in str(summary.skipped_examples)
