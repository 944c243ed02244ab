"""Scheduling of shards onto processes, and of their queries to shared sources."""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import NamedTuple, Protocol

from kge.pipeline.workers.shards import Host, Shard, ShardResult
from kge.ranking.reliability import Reliabilities
from kge.sources.runner import Outcome, SourceRunner

# One shard runs while the next is ready, so a process never waits for its parent.
DEFAULT_SLOT_COUNT = 2


class Process(Protocol):
    async def process_shard(self, shard: Shard) -> ShardResult: ...


class Limits(NamedTuple):
    """How many shards a process may have when another is assigned to it."""

    runnable_count: float = DEFAULT_SLOT_COUNT
    total_count: float = math.inf


class Scheduler:
    """Keeps processes busy and models' batches full. It affects timing, never results.

    A shard is *runnable* unless it waits for its `Host`. Only runnable shards occupy a
    process's slots. Queries to a model are delayed, and then sent together, for as long as their
    processes have other shards to run.
    """

    def __init__(self, host: Host) -> None:
        self.queued_count = 0  # The shards that wait for a slot.
        self.active_query_count = 0
        self.has_answer = False  # Whether a query has returned.
        self._host = host
        self._reader_count = 0
        self._limits: dict[Process, Limits] = {}
        self._shard_counts = Counter[Process]()
        self._runnable_counts = Counter[Process]()
        self._delayed_question_counts = Counter[Process]()
        self._queue_lock = asyncio.Lock()  # Makes the queue first in, first out.
        self._slots_changed = asyncio.Event()
        self._queries_released = asyncio.Event()
        self._error: Exception | None = None

    def add_process(self, process: Process, limits: Limits) -> None:
        """Start assigning shards to `process`, or change its `limits`."""
        self._limits[process] = limits
        self._slots_changed.set()

    def remove_process(self, process: Process) -> None:
        """Assign no more shards to `process`. Those that it has may continue."""
        self._limits.pop(process, None)

    def fail(self, error: Exception) -> None:
        """Make every current and future `acquire_process` raise `error`."""
        self._error = error
        self._slots_changed.set()

    @contextmanager
    def expect_shard(self) -> Iterator[None]:
        """Keep delaying queries while another shard is being read."""
        self._reader_count += 1
        try:
            yield
        finally:
            self._reader_count -= 1
            # By then, the task of the new shard has joined the queue.
            asyncio.get_running_loop().call_later(0, self._release_if_idle)

    @asynccontextmanager
    async def acquire_process(self) -> AsyncIterator[Process]:
        """Wait for a free slot, and yield its process."""
        self.queued_count += 1
        try:
            async with self._queue_lock:
                while not (process := self._find_free_process()):
                    self._slots_changed.clear()
                    await self._slots_changed.wait()
        finally:
            self.queued_count -= 1
        self._shard_counts[process] += 1
        self._add_runnable(process, +1)
        try:
            yield process
        finally:
            self._shard_counts[process] -= 1
            self._add_runnable(process, -1)

    async def query(
        self, process: Process, runner: SourceRunner, questions: Sequence[object]
    ) -> list[Outcome]:
        """Query a shared source for a shard of `process`, whose slot is free meanwhile."""
        # The first query is sent at once, which shows early whether the model is the bottleneck.
        is_first = not (self.has_answer or self.active_query_count)
        is_delayed = runner.source.shares_model and runner.is_started and not is_first
        released = self._queries_released
        if is_delayed:
            self._delayed_question_counts[process] += len(questions)
            if self._delayed_question_counts.total() >= runner.source.batch_size:
                self._release_queries()
        with self._suspend_shard(process):
            if is_delayed:
                await released.wait()
            return await self._send_and_count(runner, questions)

    async def wait_for_reliabilities(self, process: Process) -> Reliabilities:
        with self._suspend_shard(process):
            return await self._host.wait_for_reliabilities()

    @contextmanager
    def _suspend_shard(self, process: Process) -> Iterator[None]:
        self._add_runnable(process, -1)
        try:
            yield
        finally:
            self._add_runnable(process, +1)

    async def _send_and_count(
        self, runner: SourceRunner, questions: Sequence[object]
    ) -> list[Outcome]:
        self.active_query_count += 1
        try:
            return await self._host.query(runner, questions)
        finally:
            self.active_query_count -= 1
            self.has_answer = True

    def _find_free_process(self) -> Process | None:
        if self._error:
            raise self._error
        free_processes = (
            process
            for process, limits in self._limits.items()
            if self._runnable_counts[process] < limits.runnable_count
            and self._shard_counts[process] < limits.total_count
        )
        return min(free_processes, key=self._shard_counts.__getitem__, default=None)

    def _add_runnable(self, process: Process, delta: int) -> None:
        self._runnable_counts[process] += delta
        self._slots_changed.set()
        self._release_if_idle()

    def _release_if_idle(self) -> None:
        if not (self.queued_count or self._reader_count) and any(
            self._runnable_counts[waiting] <= 0 for waiting in self._delayed_question_counts
        ):
            self._release_queries()

    def _release_queries(self) -> None:
        self._delayed_question_counts.clear()
        self._queries_released.set()
        self._queries_released = asyncio.Event()


class ScheduledHost(NamedTuple):
    """The `Host` of the shards in one process."""

    scheduler: Scheduler
    process: Process

    async def query(self, runner: SourceRunner, questions: Sequence[object]) -> list[Outcome]:
        return await self.scheduler.query(self.process, runner, questions)

    async def wait_for_reliabilities(self) -> Reliabilities:
        return await self.scheduler.wait_for_reliabilities(self.process)
