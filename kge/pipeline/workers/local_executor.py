"""The default executor, which uses this process until subprocesses are worth starting."""

import time
from contextlib import AsyncExitStack
from typing import Any

from kge.errors import SourceUnavailableError
from kge.pipeline.ensemble import open_ensemble
from kge.pipeline.workers.executor import ShardExecutor
from kge.pipeline.workers.messages import WorkerInfo, WorkerSetup, get_worker_info
from kge.pipeline.workers.processes import SubprocessTransport
from kge.pipeline.workers.scheduler import Limits, ScheduledHost
from kge.pipeline.workers.shards import Host, Shard, ShardResult, process_shard
from kge.sources.base import Source
from kge.sources.runner import SourceRunner

# Either shows that a job outlasts the start of a worker.
_MIN_CPU_SECONDS, _MIN_SHARD_COUNT = 0.5, 10
# With less of a core, the event loop mostly waits for a source, and workers would wait too.
_MIN_CPU_SHARE = 0.15
_INITIAL_WORKER_COUNT = 4
_MAX_WORKER_COUNT = 32


class LocalExecutor(ShardExecutor):
    """Once Python is the bottleneck, starts a pool that grows to one worker per core.

    This process then only serves the shared sources, so that it is free to feed their models.
    """

    def __init__(
        self, setup: WorkerSetup, exit_stack: AsyncExitStack, parent: Host | None = None
    ) -> None:
        super().__init__(setup, exit_stack, parent)
        self._local_process = _LocalProcess(self)
        self.scheduler.add_process(self._local_process, Limits())
        self._max_worker_count = min(setup.max_worker_count, _MAX_WORKER_COUNT)
        self._start_times: tuple[float, float] | None = None  # Of the thread's CPU, and the clock.

    async def start_sources(self) -> WorkerInfo | None:
        config = self._setup.config
        try:
            self.ensemble = await self._exit_stack.enter_async_context(
                open_ensemble(config, should_start=self._should_start)
            )
        except SourceUnavailableError:
            if self._setup.rank_only:
                return None
            raise
        if any(_must_have_one_instance(runner) for runner in self.ensemble.runners):
            self._max_worker_count = 0
        return get_worker_info(self.ensemble, config)

    def _should_start(self, source: Source[Any, Any]) -> bool:
        if source.is_remote:
            return not (self._setup.rank_only or self._parent)
        return not self._setup.rank_only and (self._setup.holds_models or not source.shares_model)

    def _scale_pool(self) -> None:
        self._start_times = self._start_times or (time.thread_time(), time.monotonic())
        if self._max_worker_count < 2 or self.scheduler.active_query_count:
            return
        if pool := self._pool:
            if self.scheduler.queued_count and pool.ready_count == pool.size:
                pool.grow_to(min(2 * pool.size, self._max_worker_count))
        elif self._is_worth_starting_pool(*self._start_times):
            setup = self._setup.for_worker(1, holds_models=False)
            pool = self._create_pool(SubprocessTransport, setup, fallback=self._local_process)
            pool.grow_to(min(_INITIAL_WORKER_COUNT, self._max_worker_count))

    def _is_worth_starting_pool(self, start_cpu_time: float, start_time: float) -> bool:
        has_shared_source = any(runner.is_shared for runner in self.ensemble.runners)
        if has_shared_source and not (self.scheduler.has_answer or self._local_process.has_result):
            return False  # Its speed is still unknown.
        cpu_seconds = time.thread_time() - start_cpu_time
        is_long = cpu_seconds > _MIN_CPU_SECONDS or self._submitted_count >= _MIN_SHARD_COUNT
        return is_long and cpu_seconds > _MIN_CPU_SHARE * (time.monotonic() - start_time)


class _LocalProcess:
    def __init__(self, executor: ShardExecutor) -> None:
        self.has_result = False
        self._executor = executor

    async def process_shard(self, shard: Shard) -> ShardResult:
        executor = self._executor
        host = ScheduledHost(executor.scheduler, self)
        result = await process_shard(shard, executor.ensemble, executor.ranker, host)
        self.has_result = True
        return result


def _must_have_one_instance(runner: SourceRunner) -> bool:
    """Return whether each worker would load its own model, or apply a rate limit separately."""
    source = runner.source
    is_limited = source.has_local_model() or source.settings.per_minute is not None
    return is_limited and not runner.is_shared
