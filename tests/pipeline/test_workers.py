"""Workers that run as local subprocesses."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import kge
from kge.errors import ConfigError, RunError, SourceUnavailableError
from tests.fakes import get_chat_requests
from tests.helpers import is_running, make_town_items, read_run_results, wait_until, write_items
from tests.pipeline.helpers import LLM_RESPONSE, add_llm_source
from tests.pipeline.shared_worker_tests import SharedWorkerTests

requires_multiple_cores = pytest.mark.skipif(
    os.process_cpu_count() < 2, reason="requires at least two CPU cores"
)


class TestSubprocessWorkers(SharedWorkerTests):
    @pytest.fixture
    def worker_options(self):
        return {"workers": 2}

    @pytest.fixture
    def nllb_path(self, tiny_nllb):
        return tiny_nllb


def test_small_run_starts_no_worker(probe):
    kge.enhance(make_town_items(300), "de", config=probe.make_config())
    assert not probe.get_process_ids("started")


@requires_multiple_cores
@pytest.mark.parametrize("stop_signal", [signal.SIGKILL, signal.SIGINT])
def test_automatic_workers_exit_with_driver_and_do_not_rerun_script(stop_signal, probe):
    write_items("in", make_town_items(20_000))
    config = probe.make_config(cpu_seconds=0.002)
    Path("script.py").write_text(
        f"import kge\nopen('runs.txt', 'a').write('once')\nkge.enhance('in', 'de', config={config})"
    )
    with subprocess.Popen([sys.executable, "script.py"], stderr=subprocess.DEVNULL) as script:
        wait_until(lambda: len(probe.get_process_ids("answered") - {script.pid}) >= 2)
        script.send_signal(stop_signal)
    wait_until(
        lambda: not any(map(is_running, probe.get_process_ids("started"))), timeout_seconds=20
    )
    assert Path("runs.txt").read_text() == "once"


async def test_canceled_run_sends_no_further_request_for_its_workers(probe, serve):
    server = serve(lambda request: time.sleep(0.05) or LLM_RESPONSE)
    config = add_llm_source(probe.make_config(), server, concurrency=1)
    run = asyncio.create_task(
        kge.enhance_async(make_town_items(200), "de", config=config, workers=1)
    )
    await asyncio.to_thread(wait_until, lambda: get_chat_requests(server))
    request_count = len(get_chat_requests(server))
    run.cancel()
    await asyncio.wait([run])
    assert len(get_chat_requests(server)) <= request_count + 1  # One may have been in transit.


@requires_multiple_cores
@pytest.mark.parametrize("worker_count", [None, 2])
def test_workers_share_the_model_of_the_driver(worker_count, probe):
    config, model = probe.add_model(probe.make_config(cpu_seconds=0.001))
    job = {"inputs": write_items("in", make_town_items(6000)), "to": "de", "config": config}

    def disable_delay_once_worker_answers(progress):
        if probe.get_process_ids("answered"):
            probe.disable_delay()

    run = kge.enhance(
        **job, run="parallel", workers=worker_count, on_progress=disable_delay_once_worker_answers
    )
    assert probe.get_process_ids("answered")
    assert not model.get_process_ids("started")
    assert run.summary.sources["model"].votes == 6000


@requires_multiple_cores
@pytest.mark.parametrize("max_start_count", [1, 2])  # The driver alone, or with one worker.
def test_run_continues_without_automatic_workers_that_cannot_start(max_start_count, probe, caplog):
    config = probe.make_config(cpu_seconds=0.003, max_start_count=max_start_count)

    def disable_delay_after_warning(progress):
        if "Continuing with fewer workers" in caplog.text:
            probe.disable_delay()

    run = kge.enhance(
        write_items("in", make_town_items(4000)),
        "de",
        config=config,
        on_progress=disable_delay_after_warning,
    )
    assert "Unavailable in this process" in caplog.text
    assert len(read_run_results(run.folder)[1]) == 4000


def test_run_is_not_created_if_requested_workers_cannot_start(probe):
    with pytest.raises(
        SourceUnavailableError, match="'probe' cannot start. Unavailable in this process"
    ):
        kge.enhance(
            make_town_items(1),
            "de",
            config=probe.make_config(max_start_count=0),
            run="run",
            workers=1,
        )
    assert not Path("run").exists()


def test_workers_with_different_model_fingerprints_are_rejected(probe):
    config = probe.make_config(fingerprint_per_process=True, crash_on="Q1", max_crashes=1)
    with pytest.raises(RunError, match="differs in models.probe"):
        kge.enhance(make_town_items(1), "de", config=config, workers=1)


def test_shard_that_crashes_every_worker_is_reported_and_resumable(probe, monkeypatch):
    monkeypatch.setattr("kge.pipeline.workers.executor.MAX_CONSECUTIVE_CRASHES", 2)
    job = {"inputs": make_town_items(100), "to": "de", "run": "run"}
    with pytest.raises(RunError, match="died while processing the shard that starts at Q1\\."):
        kge.enhance(**job, config=probe.make_config(crash_on="Q7", max_crashes=9), workers=1)
    assert len(list(kge.enhance(**job, config=probe.make_config()).proposals())) == 100


@pytest.mark.parametrize(
    "settings", [{"ray": "local"}, {"ray": "auto", "count": 0}, {"gpus": 1}, {"count": -1}]
)
def test_invalid_worker_settings_are_rejected(settings):
    with pytest.raises(ConfigError, match="workers"):
        kge.load_config("offline", {"workers": settings})
