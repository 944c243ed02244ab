"""A pool of workers that replaces dead ones and serves their queries to shared sources."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from kge.concurrency import cancel_tasks
from kge.errors import RunError
from kge.pipeline.ensemble import SourceEnsemble
from kge.pipeline.identity import iter_differing_keys
from kge.pipeline.workers.handle import WorkerHandle
from kge.pipeline.workers.messages import (
    QueryRequest,
    ReliabilitiesRequest,
    Response,
    Transport,
    WorkerInfo,
    WorkerSetup,
    get_worker_info,
)
from kge.pipeline.workers.scheduler import DEFAULT_SLOT_COUNT, Limits, Process, Scheduler

log = logging.getLogger(__name__)

# A shard or a startup that crashes this many workers in a row is assumed to crash all of them.
MAX_CONSECUTIVE_CRASHES = 5


class WorkerPool:
    def __init__(
        self,
        launch_worker: Callable[[], Transport],
        setup: WorkerSetup,
        ensemble: SourceEnsemble,
        scheduler: Scheduler,
        fallback: Process | None,
    ) -> None:
        """Create an empty pool, whose workers are added to `scheduler` once they are ready.

        They replace the `fallback` process. With one, a worker that cannot start is not an error,
        and `fallback` continues if there is no other.
        """
        self.size = 0
        self.worker_info: WorkerInfo | None = None  # None until a worker is ready.
        self._error: Exception | None = None  # The first fatal error.
        self._launch_worker = launch_worker
        self._setup = setup
        self._ensemble = ensemble
        self._scheduler = scheduler
        self._fallback = fallback
        self._ready_workers: set[WorkerHandle] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._startup_ended = asyncio.Event()
        self._logged_texts: set[str] = set()  # All workers log the same startup messages.
        if fallback:  # A shard stays in its process, so leave the others to the workers.
            scheduler.add_process(fallback, Limits(total_count=DEFAULT_SLOT_COUNT))

    @property
    def ready_count(self) -> int:
        return len(self._ready_workers)

    def grow_to(self, size: int) -> None:
        while self.size < size:
            self.size += 1
            self._spawn_task(self._supervise_worker())

    async def wait_until_ready(self) -> WorkerInfo:
        await self._startup_ended.wait()
        if self._error:
            raise self._error
        assert self.worker_info
        return self.worker_info

    async def close(self, error_type: type[BaseException] | None, *_: object) -> None:
        """Shut down the workers, or kill them after an error or cancellation.

        They then have unfinished shards, whose queries would continue to spend the budget.
        """
        try:
            if not error_type:
                await asyncio.gather(*(worker.shut_down() for worker in self._ready_workers))
        finally:
            await cancel_tasks(self._tasks)

    async def _supervise_worker(self) -> None:
        """Run one worker, and launch a replacement whenever it dies."""
        failed_start_count = 0
        while failed_start_count < MAX_CONSECUTIVE_CRASHES:
            worker = None
            try:
                worker = WorkerHandle(self._launch_worker(), self._ensemble)
                await worker.run(self._setup, self._handle_message)
                return
            except EOFError:
                log.warning("A worker died. Starting a replacement.")
                log.debug("The worker's transport raised an exception", exc_info=True)
                failed_start_count = 0 if worker in self._ready_workers else failed_start_count + 1
            except Exception as error:
                if worker in self._ready_workers:
                    raise
                self._handle_startup_error(error)
                return
            finally:
                if worker in self._ready_workers:
                    self._ready_workers.remove(worker)
                    self._scheduler.remove_process(worker)
        self._handle_startup_error(create_crash_error("starting"))

    def _handle_startup_error(self, error: Exception) -> None:
        if not self._fallback:
            raise error
        self._log_once(
            logging.WARNING, f"Continuing with fewer workers, because one cannot start: {error}"
        )
        if not self._ready_workers:
            self._scheduler.add_process(self._fallback, Limits())

    def _log_once(self, level: int, text: str) -> None:
        if text not in self._logged_texts:
            self._logged_texts.add(text)
            log.log(level, text)

    def _handle_message(self, worker: WorkerHandle, message: object) -> None:
        match message:
            case WorkerInfo() if not self._error:
                self._register_worker(worker, message)
            case QueryRequest(request_id, source_name, questions):
                runner = next(
                    entry for entry in self._ensemble.runners if entry.name == source_name
                )
                self._respond(worker, request_id, self._scheduler.query(worker, runner, questions))
            case ReliabilitiesRequest(request_id):
                self._respond(worker, request_id, self._scheduler.wait_for_reliabilities(worker))
            case logging.LogRecord(levelno=level, msg=text):
                self._log_once(level, text)

    def _register_worker(self, worker: WorkerHandle, info: WorkerInfo) -> None:
        """Mark `worker` as ready, or raise `RunError` if its environment is inconsistent.

        The first worker is compared with its parent, except for the models, which the parent
        may not have. Later workers are compared with the first.
        """
        parent = get_worker_info(self._ensemble, self._setup.config)
        expected = self.worker_info or info._replace(version=parent.version, prompts=parent.prompts)
        if keys := ", ".join(iter_differing_keys(expected._asdict(), info._asdict())):
            raise RunError(
                f"A worker's environment differs in {keys}. Install the same version of kge, "
                "models and prompts on every machine."
            )
        self.worker_info = info
        self._ready_workers.add(worker)
        # A worker that holds a model schedules its shards itself.
        limits = Limits(math.inf) if info.model_batch_size else Limits()
        self._scheduler.add_process(worker, limits)
        if self._fallback:
            self._scheduler.remove_process(self._fallback)
        self._startup_ended.set()

    def _respond(self, worker: WorkerHandle, request_id: int, value: Awaitable[object]) -> None:
        async def send_response() -> None:
            worker.send(Response(request_id, await value))

        # The task outlives the worker, so that a paid answer still reaches the cache.
        self._spawn_task(send_response())

    def _spawn_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        """Run `coroutine` in the background. An exception from it fails every pending shard."""
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if task.cancelled() or not isinstance(error := task.exception(), Exception) or self._error:
            return
        self._error = error
        self._startup_ended.set()
        self._scheduler.fail(error)
        for worker in self._ready_workers:
            worker.pending_shards.fail_all(error)


def create_crash_error(activity: str) -> RunError:
    return RunError(
        f"{MAX_CONSECUTIVE_CRASHES} consecutive workers died while {activity}. If they ran out "
        "of memory, lower --workers. On Ray, check that every machine has this version of kge."
    )
