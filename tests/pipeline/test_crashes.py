"""A run that is killed or fills its disk must resume to the results of an uninterrupted run."""

import os
import random
import shutil
import subprocess
import threading
import time
from pathlib import Path

import pytest

import kge
from tests.fakes import get_chat_requests, make_llm_settings
from tests.helpers import (
    KGE_COMMAND,
    disable_confidence_threshold,
    make_item,
    make_town_items,
    read_run_results,
    run_cli,
    wait_until,
    write_items,
)
from tests.pipeline.helpers import (
    HIDDEN_LABEL_COUNT,
    LLM_RESPONSE,
    OFFLINE_CONFIG,
    add_llm_source,
    count_rows,
    write_job_config,
    write_town_input,
)


def count_stored_entities():
    return count_rows("run/store.sqlite", "entities")


@pytest.mark.parametrize("worker_count", [0, 2])
def test_run_killed_at_random_times_matches_uninterrupted_run(worker_count, probe):
    rng = random.Random(worker_count)
    write_town_input(3000)
    arguments = write_job_config(probe.make_config())
    arguments += ["--run", "run", "--workers", str(worker_count)]

    def run_and_kill_when(condition):
        with subprocess.Popen([*KGE_COMMAND, *arguments], stdout=subprocess.DEVNULL) as process:
            wait_until(lambda: condition() or process.poll() is not None)
            time.sleep(rng.uniform(0, 0.05))
            process.kill()

    run_and_kill_when(Path("run/store.sqlite").exists)
    for min_count in [*sorted(rng.sample(range(1, 2000), 3)), 3001]:
        run_and_kill_when(lambda min_count=min_count: count_stored_entities() >= min_count)
        assert count_stored_entities() >= min_count
    assert run_cli(*arguments).returncode == 0
    kge.enhance("in", "de", config=probe.make_config(), run="uninterrupted", workers=0)
    assert read_run_results("run") == read_run_results("uninterrupted")


def test_budget_counts_calls_in_flight_when_run_is_killed(serve):
    process_killed = threading.Event()
    server = serve(lambda request: (not request.body or process_killed.wait(60)) and LLM_RESPONSE)
    write_items("in", make_town_items(20))
    arguments = write_job_config(
        {"sources": {"llm": make_llm_settings(server, concurrency=4)}, "budget": {"requests": 10}}
    )
    with subprocess.Popen([*KGE_COMMAND, *arguments]) as process:
        wait_until(lambda: len(get_chat_requests(server)) == 4)
        process.kill()
    process_killed.set()
    write_job_config({"sources": {"llm": make_llm_settings(server)}})  # The run keeps its budget.
    assert "budget is exhausted" in run_cli(*arguments).stderr
    assert len(get_chat_requests(server)) == 10


def test_resume_reuses_cached_answers_and_class_labels(probe, monkeypatch, serve):
    server = serve(lambda request: LLM_RESPONSE)
    config = add_llm_source(probe.make_config(), server)
    job = {"inputs": write_town_input(20), "to": "de", "config": config, "run": "run"}
    assert not kge.enhance(**job, settings={"budget": {"requests": 5}}).summary.ok
    monkeypatch.delattr("kge.graph.classes.ClassLabels.load_classes")
    assert kge.enhance(**job, settings={"budget": {"requests": "unlimited"}}).summary.ok
    assert len(get_chat_requests(server)) == 20 + HIDDEN_LABEL_COUNT
    assert '"classes":"city"' in read_run_results("run")[1][-1]


@pytest.fixture
def small_disk():
    """A resizable tmpfs, mounted at `small` in a private mount namespace."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("cannot create a mount namespace")
    Path("small").mkdir()
    script = "mount -t tmpfs none small && echo && read _"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", script], **pipes) as namespace_process:
        assert namespace_process.stdout.readline()
        yield SmallDisk(namespace_process.pid)


class SmallDisk:
    def __init__(self, process_id):
        """Access the mount namespace that the process `process_id` keeps alive."""
        self.path = Path(f"/proc/{process_id}/cwd/small")  # As seen from outside the namespace.
        self._nsenter_prefix = [
            "nsenter",
            "-U",
            "-m",
            "--preserve-credentials",
            "-t",
            str(process_id),
            "-w",
        ]

    def resize(self, kilobytes):
        options = f"remount,size={kilobytes}k"
        subprocess.run([*self._nsenter_prefix, "mount", "-o", options, "small"], check=True)

    def run_cli(self, *arguments, **environment):
        return subprocess.run(
            [*self._nsenter_prefix, *KGE_COMMAND, *arguments],
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )


def assert_disk_full_error(result):
    assert (result.returncode, "Traceback" in result.stderr) == (2, False), result.stderr
    assert "disk is full" in result.stderr or "No space left" in result.stderr, result.stderr


def test_run_resumes_after_run_directory_disk_was_full(small_disk):
    write_items("in", make_town_items(3000))
    arguments = write_job_config(OFFLINE_CONFIG)
    assert run_cli(*arguments, "--run", "uninterrupted").returncode == 0
    for kilobytes in (4, 1500):
        small_disk.resize(kilobytes)
        assert_disk_full_error(small_disk.run_cli(*arguments, "--run", "small/run"))
    small_disk.resize(50_000)
    assert small_disk.run_cli(*arguments, "--run", "small/run").returncode == 0
    assert read_run_results(small_disk.path / "run") == read_run_results("uninterrupted")

    used_kilobytes = shutil.disk_usage(small_disk.path).used // 1024
    # Enough for the store, but not to rewrite the proposals.
    small_disk.resize(used_kilobytes + 300)
    assert_disk_full_error(result := small_disk.run_cli(*arguments, "--run", "small/run"))
    assert "proposals.jsonl" in result.stderr
    assert read_run_results(small_disk.path / "run") == read_run_results("uninterrupted")


def test_run_resumes_after_cache_disk_was_full(small_disk, serve):
    server = serve(lambda request: LLM_RESPONSE)
    write_items("in", make_town_items(150))
    config = {"sources": {"llm": make_llm_settings(server, concurrency=2)}}
    arguments = [*write_job_config(disable_confidence_threshold(config)), "--run", "run"]
    small_disk.resize(200)
    assert_disk_full_error(result := small_disk.run_cli(*arguments, KGE_CACHE="small/cache"))
    assert "the cache in small/cache" in result.stderr
    small_disk.resize(50_000)
    assert small_disk.run_cli(*arguments, KGE_CACHE="small/cache").returncode == 0
    assert len(read_run_results("run")[1]) == 150
    assert 150 <= len(get_chat_requests(server)) <= 150 + 10  # Only in-flight calls are repeated.


@pytest.mark.parametrize(
    ("export_format", "file_name"),
    [("quickstatements", "out.qs"), ("sheet", "out.xlsx"), ("entities", "out.jsonl.gz")],
)
def test_export_to_full_disk_leaves_no_partial_file(export_format, file_name, small_disk):
    people = [
        make_item(f"Q{number}", {"en fr it": "Ada Lovelace"}, classes=["Q5"])
        for number in range(1, 2001)
    ]
    run = kge.enhance(write_items("in", people), "de", config="offline")
    arguments = ["export", str(run.folder), "--format", export_format]
    arguments += ["--min-confidence", "0", "--no-recheck"]
    small_disk.resize(8)
    assert_disk_full_error(small_disk.run_cli(*arguments, "-o", f"small/{file_name}"))
    assert not list(small_disk.path.iterdir())
