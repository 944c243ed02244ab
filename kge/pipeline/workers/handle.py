"""The parent's side of the connection to one worker."""

import asyncio
import pickle
from collections.abc import Callable
from contextlib import suppress

from kge.pipeline.ensemble import SourceEnsemble
from kge.pipeline.workers.messages import (
    PendingRequests,
    Response,
    ShardRequest,
    ShardResponse,
    Shutdown,
    Transport,
    WorkerSetup,
    encode_payload,
)
from kge.pipeline.workers.shards import Shard, ShardResult

_SHUTDOWN_TIMEOUT_SECONDS = 5


class WorkerLostError(Exception):
    """A worker exited before it returned the result of a shard."""


class WorkerHandle:
    def __init__(self, transport: Transport, ensemble: SourceEnsemble) -> None:
        """`ensemble` is the parent's. It supplies class labels, and receives the metrics."""
        self.pending_shards = PendingRequests[ShardResponse]()
        self._transport = transport
        self._ensemble = ensemble
        self._exited = asyncio.Event()

    async def run(
        self, setup: WorkerSetup, on_message: Callable[[WorkerHandle, object], None]
    ) -> None:
        """Send `setup`, then receive messages until the worker shuts down.

        Messages other than responses and failures are passed to `on_message`.

        Raises:
            EOFError: The worker died.
            Exception: The error that the worker reported.
        """
        try:
            self.send(setup)
            while True:
                match pickle.loads(await self._transport.receive()):
                    case Shutdown():
                        return
                    case Exception() as error:
                        raise error
                    case Response() as response:
                        self.pending_shards.resolve(response)
                    case message:
                        on_message(self, message)
        finally:
            self._exited.set()
            self.pending_shards.fail_all(WorkerLostError())
            self._transport.kill()

    async def process_shard(self, shard: Shard) -> ShardResult:
        payload = await encode_payload(shard, self._ensemble)
        if self._exited.is_set():
            raise WorkerLostError
        result, metrics = await self.pending_shards.send_and_wait(
            lambda request_id: self.send(ShardRequest(request_id, payload))
        )
        self._ensemble.add_worker_metrics(metrics)
        return result

    async def shut_down(self) -> None:
        self.send(Shutdown())
        with suppress(TimeoutError):
            await asyncio.wait_for(self._exited.wait(), _SHUTDOWN_TIMEOUT_SECONDS)

    def send(self, message: object) -> None:
        if not self._exited.is_set():
            self._transport.send(pickle.dumps(message))
