"""The base of executors, which own a process's sources and the workers that it started."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AsyncExitStack, suppress

from kge.pipeline.ensemble import SourceEnsemble
from kge.pipeline.reliability_sample import has_measured_source
from kge.pipeline.workers.handle import WorkerLostError
from kge.pipeline.workers.messages import Transport, WorkerInfo, WorkerSetup
from kge.pipeline.workers.pool import (
    MAX_CONSECUTIVE_CRASHES,
    WorkerPool,
    create_crash_error,
)
from kge.pipeline.workers.scheduler import DEFAULT_SLOT_COUNT, Process, Scheduler
from kge.pipeline.workers.shards import Host, Shard, ShardResult
from kge.ranking.reliability import Reliabilities
from kge.sources.registry import load_source_class
from kge.sources.runner import Outcome, SourceRunner

_MIN_PENDING_SHARDS = 6  # Keeps the other sources busy while one is slow.
# Early stopping leaves only a part of the gaps for each round of queries to a model.
_PENDING_GAPS_PER_MODEL_QUESTION = 4
_MAX_PENDING_SHARDS = 128  # Bounds memory where few entities have gaps.


class ShardExecutor(ABC):
    def __init__(
        self, setup: WorkerSetup, exit_stack: AsyncExitStack, parent: Host | None = None
    ) -> None:
        """Create an executor whose sources and workers are closed by `exit_stack`.

        In a worker, `parent` answers for the sources that this process does not start.
        """
        self.ensemble = SourceEnsemble(setup.config, {})  # Empty until `start_sources` is called.
        self.ranker = setup.ranker
        self.has_measured_source = has_measured_source(setup.config)
        self.source_classes = {
            name: load_source_class(settings.type)
            for name, settings in setup.config.sources.items()
        }
        # The driver sets them once the sources have been measured.
        self.reliabilities = asyncio.Future[Reliabilities]()
        self._setup = setup
        self._exit_stack = exit_stack
        self._parent = parent
        self.scheduler = Scheduler(self)
        self._pool: WorkerPool | None = None
        # Numbers of shards that query sources.
        self._submitted_count = self._started_count = self._finished_count = 0

    @abstractmethod
    async def start_sources(self) -> WorkerInfo | None:
        """Start the sources and describe them.

        With `rank_only`, they are constructed only so that their fingerprints can be compared,
        and the result is None if they are unavailable or would require a worker.
        """

    @abstractmethod
    def _scale_pool(self) -> None:
        """Start the workers that the shards submitted so far call for."""

    @property
    def completed_share(self) -> float:
        """An estimate of the share of the submitted work that is done."""
        if not self._submitted_count:
            return 1
        runners = self.ensemble.runners
        question_count = sum(runner.submitted_count for runner in runners)
        answer_count = sum(runner.completed_count for runner in runners)
        active_count = self._started_count - self._finished_count
        partial_count = active_count * answer_count / max(1, question_count)
        return (self._finished_count + partial_count) / self._submitted_count

    def has_capacity(self, gap_counts: Collection[int]) -> bool:
        """Return whether to submit a shard, given the `gap_counts` of the uncommitted ones."""
        shard_count = len(gap_counts)
        worker_count = self._pool.ready_count if self._pool else 0
        if shard_count < max(_MIN_PENDING_SHARDS, 2 * DEFAULT_SLOT_COUNT * worker_count):
            return True
        # A remote source is slower than a local model at any batch size.
        if any(runner.source.is_remote for runner in self.ensemble.runners):
            return False
        question_count = self.ensemble.model_batch_size
        if self._pool and self._pool.worker_info:
            question_count += worker_count * self._pool.worker_info.model_batch_size
        return (
            sum(gap_counts) < _PENDING_GAPS_PER_MODEL_QUESTION * question_count
            and shard_count < _MAX_PENDING_SHARDS
        )

    async def process_shard(self, shard: Shard) -> ShardResult:
        """Process `shard` in the least busy process, and in another if that one dies."""
        is_counted = not shard.rank_only
        self._submitted_count += is_counted
        self._scale_pool()
        for attempt in range(MAX_CONSECUTIVE_CRASHES):
            async with self.scheduler.acquire_process() as process:
                self._started_count += is_counted and not attempt
                if self.scheduler.queued_count:
                    self._scale_pool()
                with suppress(WorkerLostError):
                    result = await process.process_shard(shard)
                    self._finished_count += is_counted
                    return result
        first_item = next(iter(shard.work_items.values()))
        raise create_crash_error(f"processing the shard that starts at {first_item.entity.id}")

    async def query(self, runner: SourceRunner, questions: Sequence[object]) -> list[Outcome]:
        if self._parent and not runner.is_started:
            return await self._parent.query(runner, questions)
        return await runner.query(questions)

    async def wait_for_reliabilities(self) -> Reliabilities:
        if self._parent:
            return await self._parent.wait_for_reliabilities()
        return await asyncio.shield(self.reliabilities)

    def _create_pool(
        self,
        launch_worker: Callable[[], Transport],
        setup: WorkerSetup,
        fallback: Process | None = None,
    ) -> WorkerPool:
        self._pool = WorkerPool(launch_worker, setup, self.ensemble, self.scheduler, fallback)
        self._exit_stack.push_async_exit(self._pool.close)
        return self._pool
