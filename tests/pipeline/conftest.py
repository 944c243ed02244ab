import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.pipeline.shared_worker_tests")

PLUGINS_DIRECTORY = Path(__file__).with_name("plugins")


class Probe:
    """Configures the probe source in `plugins`, and reads the events that it records."""

    def __init__(self, event_directory):
        self._event_directory = event_directory
        event_directory.mkdir(exist_ok=True)

    def make_config(self, **settings):
        sources = {"probe": {"event_directory": str(self._event_directory), **settings}}
        return {"extends": "offline", "ranking": {"min_confidence": 0}, "sources": sources}

    def add_model(self, config):
        """Return `config` with a source that shares a model, and the `Probe` of its events."""
        model = Probe(self._event_directory / "model")
        table = model.make_config()["sources"]["probe"] | {"type": "model-probe"}
        return config | {"sources": config["sources"] | {"model": table}}, model

    def disable_delay(self):
        (self._event_directory / "no_delay").touch()

    def get_process_ids(self, event):
        """Return the other processes that recorded `event`: started, answered, closed or died."""
        paths = self._event_directory.glob(f"{event}-*")
        return {int(path.name.partition("-")[2]) for path in paths} - {os.getpid()}


@pytest.fixture
def probe(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(PLUGINS_DIRECTORY)
    monkeypatch.setenv("PYTHONPATH", str(PLUGINS_DIRECTORY), prepend=os.pathsep)
    return Probe(tmp_path / "events")
