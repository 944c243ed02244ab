import os
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from tests.helpers import require_model

settings.register_profile(
    "seeded", derandomize=True, max_examples=100, deadline=None, database=None
)
settings.load_profile("seeded")

pytest_plugins = ["tests.fakes", "tests.servers", "tests.postgres", "tests.tiny_models"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No skips in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def data():
    directory = os.environ.get("KGE_TEST_DATA")
    if not directory or not Path(directory).is_dir():
        pytest.skip("KGE_TEST_DATA does not name the directory of public test data")
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def model_cache(tmp_path_factory):
    """A directory of converted models, shared by all xdist workers."""
    base_directory = tmp_path_factory.getbasetemp()
    directory = (
        base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory
    ) / "models"
    directory.mkdir(exist_ok=True)
    return directory


@pytest.fixture(scope="session")
def build_once(model_cache):
    """Return a function that calls `build(directory)` once for all xdist workers."""

    def get_directory(build):
        directory = model_cache / build.__name__
        with FileLock(directory.with_suffix(".lock")):
            if not directory.exists():
                partial_directory = Path(tempfile.mkdtemp(dir=model_cache))
                build(partial_directory)
                partial_directory.rename(directory)
        return directory

    return get_directory


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path, model_cache, monkeypatch):
    """A separate working directory and answer cache for each test; converted models are shared."""
    cache = tmp_path / "cache"
    cache.mkdir()
    (cache / "models").symlink_to(model_cache)
    monkeypatch.setenv("KGE_CACHE", str(cache))
    monkeypatch.setenv("KGE_CONTACT", "tests@example.org")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def t5_small():
    return {"type": "translation", "model": require_model("google-t5/t5-small")}


@pytest.fixture(scope="session")
def labse():
    return require_model("sentence-transformers/LaBSE")
