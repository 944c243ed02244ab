"""A source that records the processes in which it runs, and can slow them down or kill them."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from kge.errors import SourceUnavailableError
from kge.sources.base import Source, SourceSettings
from kge.terms import Answer, Vote


class ProbeSettings(SourceSettings):
    event_directory: Path
    cpu_seconds: float = 0  # CPU time to consume per question.
    crash_on: str = ""  # The ID of an entity whose question kills the process.
    max_crashes: int = 0
    max_start_count: int | None = None  # If set, the source starts in only so many processes.
    fingerprint_per_process: bool = False

    operational = SourceSettings.operational | {
        "cpu_seconds",
        "crash_on",
        "max_crashes",
        "max_start_count",
    }


class Probe(Source):
    family = "learned"
    settings_type = ProbeSettings
    cached = False
    needs_classes = True
    batch_size = 4096

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.fingerprint = str(os.getpid()) if settings.fingerprint_per_process else ""

    async def start(self):
        if self.settings.max_start_count is not None and not self._acquire_start_slot():
            raise SourceUnavailableError("Unavailable in this process.")
        print("Output on stdout must not corrupt a worker's messages.")
        self._record_event("started")

    async def close(self):
        self._record_event("closed")

    async def answer(self, questions):
        settings, directory = self.settings, self.settings.event_directory
        self._record_event("answered")
        should_crash = any(request.entity.id == settings.crash_on for request in questions)
        if should_crash and len(list(directory.glob("died-*"))) < settings.max_crashes:
            self._record_event("died")
            os.kill(os.getpid(), signal.SIGKILL)
        deadline = time.thread_time() + settings.cpu_seconds * len(questions)
        while time.thread_time() < deadline and not (directory / "no_delay").exists():
            pass
        return [Answer((self._make_vote(request),)) for request in questions]

    def _acquire_start_slot(self):
        for index in range(self.settings.max_start_count):
            with suppress(FileExistsError):
                (self.settings.event_directory / f"slot_{index}").touch(exist_ok=False)
                return True
        time.sleep(0.5)  # The workers that did start report first.
        return False

    def _make_vote(self, request):
        class_labels = ", ".join(entity.labels["en"] for entity in request.classes)
        label = request.entity.labels["en"]
        return Vote(request.gaps[0].language, "label", label, evidence={"classes": class_labels})

    def _record_event(self, event):
        (self.settings.event_directory / f"{event}-{os.getpid()}").touch()


class ModelProbe(Probe):
    cached = True
    shares_model = True
