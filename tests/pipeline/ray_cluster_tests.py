"""Tests against real Ray and PostgreSQL. `test_ray.py` runs them in a network namespace."""

import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import ray

import kge
from kge.errors import RunError
from tests.helpers import (
    KGE_COMMAND,
    is_running,
    make_town_items,
    read_run_results,
    run_cli,
    wait_until,
    write_items,
)
from tests.pipeline.helpers import (
    write_job_config,
    write_town_input,
)
from tests.pipeline.shared_worker_tests import SharedWorkerTests
from tests.postgres import PASSWORD


@pytest.fixture(scope="session")
def model_cache():
    """The model cache of the parent test, which the cluster inherits through `KGE_CACHE`."""
    return Path(os.environ["KGE_CACHE"], "models")


@pytest.fixture(scope="session")
def cluster_address(model_cache):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run test_ray.py instead."
    assert (Path.home() / "ray_bootstrap_config.yaml").exists()
    os.environ["PGPASSWORD"] = PASSWORD
    with tempfile.TemporaryDirectory() as temporary_directory:
        ray_context = ray.init(
            address="local",
            num_cpus=2,
            num_gpus=0,
            resources={"TPU": 0},
            include_dashboard=False,
            object_store_memory=10**8,
            _temp_dir=f"{temporary_directory}/ray",
        )
        yield ray_context.address_info["gcs_address"]
        ray.shutdown()


@pytest.fixture
def worker_options(cluster_address, database):
    return {"ray": cluster_address, "database": database, "settings": {"workers": {"cpus": 1}}}


class TestRayWorkers(SharedWorkerTests):
    @pytest.fixture
    def nllb_path(self):
        return os.environ["KGE_TEST_NLLB"]


def test_killed_driver_releases_actors_and_resumes(cluster_address, database, probe):
    write_town_input(2000)
    arguments = write_job_config(probe.make_config(cpu_seconds=0.002))
    arguments += ["--run", "distributed", "--ray", cluster_address, "--database", database]
    with subprocess.Popen([*KGE_COMMAND, *arguments]) as driver:
        wait_until(lambda: len(probe.get_process_ids("answered")) == 2)
        driver.send_signal(signal.SIGKILL)
    wait_until(
        lambda: not any(map(is_running, probe.get_process_ids("started"))), timeout_seconds=60
    )
    result = run_cli(*arguments)
    assert result.returncode == 0, result.stderr
    kge.enhance("in", "de", config=probe.make_config(), run="local", workers=0)
    assert read_run_results("distributed") == read_run_results("local")
    kge.export("distributed", "sheet", "distributed.csv")
    kge.export("local", "sheet", "local.csv")
    assert Path("distributed.csv").read_text() == Path("local.csv").read_text()


def test_actor_shares_its_model_with_its_subprocesses(cluster_address, probe):
    config, model = probe.add_model(probe.make_config(cpu_seconds=0.001))

    def disable_delay_once_subprocess_answers(progress):
        if len(probe.get_process_ids("answered")) > 1:
            probe.disable_delay()

    run = kge.enhance(
        write_items("in", make_town_items(8000)),
        "de",
        config=config,
        ray=cluster_address,
        on_progress=disable_delay_once_subprocess_answers,
    )
    assert len(model.get_process_ids("started")) == 1
    assert probe.get_process_ids("answered") > model.get_process_ids("answered")
    assert run.summary.sources["model"].votes == 8000
    wait_until(lambda: not any(map(is_running, probe.get_process_ids("started"))))


def test_worker_resources_exceeding_every_node_are_rejected(cluster_address):
    with pytest.raises(RunError, match="No node of the Ray cluster has 1 CPUs and 1 GPUs"):
        kge.enhance(
            make_town_items(1),
            "de",
            config="offline",
            ray=cluster_address,
            settings={"workers": {"gpus": 1}},
        )
