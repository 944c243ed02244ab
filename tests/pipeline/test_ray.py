import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT
from tests.pipeline.conftest import PLUGINS_DIRECTORY


def test_ray_cluster_suite_passes(tiny_nllb, tmp_path):
    """Run `ray_cluster_tests.py` in a network namespace that has only the loopback interface.

    Even with usage reporting disabled, Ray probes for its own IP address and for cloud metadata
    services on startup. The environment variables and the bootstrap file prevent that, and the
    namespace guarantees it.
    """
    pytest.importorskip("ray")
    if os.geteuid() or not shutil.which("unshare") or not shutil.which("ip"):
        pytest.skip("a network namespace for PostgreSQL requires root, unshare and ip")
    home = tmp_path / "home"
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    environment = os.environ | {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "PYTHONPATH": os.pathsep.join(map(str, [ROOT, PLUGINS_DIRECTORY])),
        "KGE_TEST_NLLB": str(tiny_nllb),
    }
    environment.pop("PYTEST_XDIST_WORKER", None)
    namespace_prefix = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    pytest_command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        Path(__file__).with_name("ray_cluster_tests.py"),
    ]
    result = subprocess.run(
        [*namespace_prefix, *pytest_command],
        env=environment,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    if "skipped" in result.stdout:
        pytest.skip(result.stdout)
