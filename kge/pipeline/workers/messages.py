"""The protocol between a worker and its parent.

Besides the messages defined here, a worker sends a `logging.LogRecord` for each log message,
and an exception if it fails.
"""

import asyncio
from collections.abc import Callable, Sequence
from importlib.metadata import version
from itertools import count
from typing import Any, NamedTuple, Protocol

import msgspec

from kge.config.schema import Config
from kge.pipeline.ensemble import MetricsBySource, SourceEnsemble
from kge.pipeline.identity import hash_prompt_files
from kge.pipeline.workers.shards import Shard, ShardResult
from kge.ranking.ranker import Ranker
from kge.terms import Entity

_PAYLOAD_DECODER = msgspec.msgpack.Decoder(tuple[Shard, dict[str, Entity]])

type ShardResponse = tuple[ShardResult, MetricsBySource]  # The metrics since the last response.


class Transport(Protocol):
    """The parent's connection to one worker. Messages are pickles, and may be reordered."""

    def send(self, message: bytes) -> None: ...

    async def receive(self) -> bytes:
        """Return the next message, or raise `EOFError` if the worker has died."""

    def kill(self) -> None: ...


class WorkerSetup(NamedTuple):
    """What an executor needs. It is also the first message to a worker."""

    config: Config
    ranker: Ranker  # Sent as an object, because its calibration file is on the driver's machine.
    rank_only: bool
    log_level: int
    max_worker_count: int = 0  # How many subprocesses the executor may start.
    holds_models: bool = True  # If False, the parent answers for the sources that share a model.

    def for_worker(self, core_count: int, *, holds_models: bool) -> WorkerSetup:
        """Return the setup of a worker that has `core_count` cores and any working directory."""
        sources = {
            name: settings.limit_threads(core_count)
            for name, settings in self.config.sources.items()
        }
        prompts = self.config.prompts and self.config.prompts.resolve()
        return self._replace(
            config=self.config.model_copy(update={"sources": sources, "prompts": prompts}),
            max_worker_count=core_count if holds_models else 0,
            holds_models=holds_models,
        )


class WorkerInfo(NamedTuple):
    """A description of a process's environment. A worker sends it when it is ready."""

    version: str
    prompts: list[str]  # Hashes of the custom prompt files.
    models: dict[str, str]  # Fingerprints by source name.
    needs_classes: bool
    model_batch_size: int


class ShardRequest(NamedTuple):
    """Parent to worker. The response is a `ShardResponse`."""

    request_id: int
    # The shard and its class labels as MessagePack, which is several times faster than pickle.
    payload: bytes


class QueryRequest(NamedTuple):
    """Worker to parent: questions for a shared source. The response is their outcomes."""

    request_id: int
    source_name: str
    questions: Sequence[object]


class ReliabilitiesRequest(NamedTuple):
    """Worker to parent. The response comes once the sources have been measured."""

    request_id: int


class Response(NamedTuple):
    request_id: int
    value: Any


class Shutdown(NamedTuple):
    """Tells a worker to close its sources. The worker echoes it when it has done so."""


class PendingRequests[T]:
    """Matches responses to the requests that await them."""

    def __init__(self) -> None:
        self._request_ids = count()
        self._futures_by_id: dict[int, asyncio.Future[T]] = {}

    async def send_and_wait(self, send_request: Callable[[int], None]) -> T:
        """Call `send_request` with a new request ID, and return the value of the response."""
        request_id = next(self._request_ids)
        self._futures_by_id[request_id] = future = asyncio.Future[T]()
        try:
            send_request(request_id)
            return await future
        finally:
            del self._futures_by_id[request_id]

    def resolve(self, response: Response) -> None:
        if (future := self._futures_by_id.get(response.request_id)) and not future.done():
            future.set_result(response.value)

    def fail_all(self, error: Exception) -> None:
        for future in self._futures_by_id.values():
            if not future.done():
                future.set_exception(error)


def get_worker_info(ensemble: SourceEnsemble, config: Config) -> WorkerInfo:
    models = {runner.name: runner.source.fingerprint for runner in ensemble.runners}
    return WorkerInfo(
        version("kge"),
        hash_prompt_files(config),
        models,
        ensemble.needs_classes,
        ensemble.model_batch_size,
    )


async def encode_payload(shard: Shard, ensemble: SourceEnsemble) -> bytes:
    """Encode `shard` with the values and classes that its entities refer to."""
    classes_by_id = {}
    if not shard.rank_only:
        work_items = await ensemble.attach_values(shard.work_items.values())
        shard = msgspec.structs.replace(
            shard, work_items=dict(zip(shard.work_items, work_items, strict=True))
        )
        known_classes = ensemble.class_labels.classes_by_id
        classes_by_id = {
            class_id: known_classes[class_id]
            for work_item in work_items
            for class_id in work_item.entity.classes
            if class_id in known_classes
        }
    return msgspec.msgpack.encode((shard, classes_by_id))


def decode_payload(payload: bytes, ensemble: SourceEnsemble) -> Shard:
    """Return the shard in `payload`, and add its classes to `ensemble`."""
    shard, classes_by_id = _PAYLOAD_DECODER.decode(payload)
    ensemble.class_labels.classes_by_id.update(classes_by_id)
    return shard
