"""A worker, which starts its sources once and then processes the shards that it receives."""

import asyncio
import logging.handlers
import pickle
import queue
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from typing import Any

from kge.concurrency import reduce_garbage_collection, unwrap_exception_group
from kge.errors import KgeError
from kge.pipeline.workers.local_executor import LocalExecutor
from kge.pipeline.workers.messages import (
    PendingRequests,
    QueryRequest,
    ReliabilitiesRequest,
    Response,
    ShardRequest,
    Shutdown,
    WorkerSetup,
    decode_payload,
    get_worker_info,
)
from kge.ranking.reliability import Reliabilities
from kge.sources.runner import Outcome, SourceRunner


class Worker:
    """Runs on its own thread. `put_message` and `get_message` are thread-safe."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._inbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._parent = _Parent(self._send)
        threading.Thread(target=self._run_loop, daemon=True).start()

    def put_message(self, message: bytes) -> None:
        self._loop.call_soon_threadsafe(self._inbox.put_nowait, message)

    def get_message(self) -> bytes:
        """Block until there is a message for the parent, and return it."""
        return self._outbox.get()

    def _send(self, message: object) -> None:
        self._outbox.put(pickle.dumps(message))

    def _run_loop(self) -> None:
        try:
            self._loop.run_until_complete(self._start_and_serve())
            self._send(Shutdown())
        except KgeError as error:
            self._send(error)
        except BaseException:  # noqa: BLE001  # Otherwise the parent would wait forever.
            self._send(RuntimeError(f"A worker failed.\n{traceback.format_exc()}"))

    async def _start_and_serve(self) -> None:
        setup: WorkerSetup = pickle.loads(await self._inbox.get())
        logger = logging.getLogger("kge")
        logger.setLevel(setup.log_level)
        logger.handlers, logger.propagate = [_PicklingLogHandler(self._outbox)], False
        async with AsyncExitStack() as exit_stack:
            exit_stack.enter_context(reduce_garbage_collection())
            executor = LocalExecutor(setup, exit_stack, self._parent)
            if not setup.rank_only:
                await executor.start_sources()
            self._send(get_worker_info(executor.ensemble, setup.config))
            with unwrap_exception_group():
                await self._serve_requests(executor)

    async def _serve_requests(self, executor: LocalExecutor) -> None:
        async with asyncio.TaskGroup() as task_group:
            while not isinstance(message := pickle.loads(await self._inbox.get()), Shutdown):
                if isinstance(message, Response):
                    self._parent.pending_requests.resolve(message)
                else:
                    task_group.create_task(self._process_request(message, executor))

    async def _process_request(self, request: ShardRequest, executor: LocalExecutor) -> None:
        result = await executor.process_shard(decode_payload(request.payload, executor.ensemble))
        self._send(Response(request.request_id, (result, executor.ensemble.pop_metrics())))


class _Parent:
    """The `Host` of a worker, reached through messages."""

    def __init__(self, send: Callable[[object], None]) -> None:
        self.pending_requests = PendingRequests[Any]()
        self._send = send

    async def query(self, runner: SourceRunner, questions: Sequence[object]) -> list[Outcome]:
        outcomes: list[Outcome] = await self.pending_requests.send_and_wait(
            lambda request_id: self._send(QueryRequest(request_id, runner.name, questions))
        )
        return outcomes

    async def wait_for_reliabilities(self) -> Reliabilities:
        reliabilities: Reliabilities = await self.pending_requests.send_and_wait(
            lambda request_id: self._send(ReliabilitiesRequest(request_id))
        )
        return reliabilities


class _PicklingLogHandler(logging.handlers.QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        self.queue.put_nowait(pickle.dumps(record))
