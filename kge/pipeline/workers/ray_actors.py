"""Workers as actors on an existing Ray cluster."""

import logging
import os
from contextlib import AsyncExitStack
from typing import Any

import ray
from ray.exceptions import RayError

from kge.config.schema import WorkerSettings
from kge.errors import RunError
from kge.pipeline.workers.worker import Worker

_DISABLE_USAGE_STATS = {"RAY_USAGE_STATS_ENABLED": "0"}


class KgeWorker:
    """A synchronous wrapper around `Worker`.

    Ray runs a class that has coroutine methods on one event loop, which `get_message` would block.
    """

    def __init__(self) -> None:
        self._worker = Worker()

    def put_message(self, message: bytes) -> None:
        self._worker.put_message(message)

    def get_message(self) -> bytes:
        return self._worker.get_message()


class ActorTransport:
    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def send(self, message: bytes) -> None:
        self._actor.put_message.remote(message)

    async def receive(self) -> bytes:
        try:
            message: bytes = await self._actor.get_message.remote()
        except RayError as error:
            raise EOFError(str(error)) from error
        return message

    def kill(self) -> None:
        ray.kill(self._actor)


class RayCluster:
    def __init__(
        self, settings: WorkerSettings, has_local_model: bool, exit_stack: AsyncExitStack
    ) -> None:
        """Connect to Ray, unless the program already has, and choose the workers' resources.

        If `has_local_model`, a worker defaults to one GPU and its share of the node's CPUs or,
        without GPUs, to a whole node.
        """
        if not ray.is_initialized():
            _connect_to_cluster(settings.ray)
            exit_stack.callback(ray.shutdown)
        nodes = ray.nodes()  # type: ignore[no-untyped-call]
        resources_by_node = [node["Resources"] for node in nodes if node["Alive"]]
        has_gpus = any(resources.get("GPU") for resources in resources_by_node)
        self._gpus_per_worker = (
            int(has_local_model and has_gpus) if settings.gpus is None else settings.gpus
        )
        self.cpus_per_worker = settings.cpus or (
            self._get_cpu_share(resources_by_node) if has_local_model else 1
        )
        self.worker_count = settings.count or sum(map(self._count_worker_slots, resources_by_node))
        if not self.worker_count:
            raise RunError(
                f"No node of the Ray cluster has {self.cpus_per_worker} CPUs and "
                f"{self._gpus_per_worker:g} GPUs for a worker. Lower workers.cpus or "
                "workers.gpus, or set --workers to wait for such a node."
            )

    def launch_worker(self) -> ActorTransport:
        actor_class: Any = ray.remote(KgeWorker)
        actor = actor_class.options(
            num_cpus=self.cpus_per_worker,
            num_gpus=self._gpus_per_worker,
            max_concurrency=2,  # One call is always blocked in `get_message`.
            runtime_env={"env_vars": _DISABLE_USAGE_STATS},
        ).remote()
        return ActorTransport(actor)

    def _get_cpu_share(self, resources_by_node: list[dict[str, float]]) -> int:
        """Return the most CPUs that a worker can have without leaving a node or a GPU unused."""
        shares = (
            node["CPU"] * (self._gpus_per_worker / node["GPU"] if self._gpus_per_worker else 1)
            for node in resources_by_node
            if node.get("CPU") and node.get("GPU", 0) >= self._gpus_per_worker
        )
        return max(1, int(min(shares, default=1)))

    def _count_worker_slots(self, resources: dict[str, float]) -> int:
        slot_count = int(resources.get("CPU", 0) / self.cpus_per_worker)
        if self._gpus_per_worker:
            return min(slot_count, int(resources.get("GPU", 0) / self._gpus_per_worker))
        return slot_count


def _connect_to_cluster(address: str | None) -> None:
    os.environ.update(_DISABLE_USAGE_STATS)
    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise RunError(f"Cannot connect to the Ray cluster at {address}: {error}") from error
