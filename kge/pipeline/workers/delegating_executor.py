"""The executor for a configured pool: a number of subprocesses, or a Ray cluster."""

import os
from typing import Any

from kge.io.extras import import_extra
from kge.pipeline.ensemble import open_ensemble
from kge.pipeline.workers.executor import ShardExecutor
from kge.pipeline.workers.messages import WorkerInfo
from kge.pipeline.workers.pool import WorkerPool
from kge.pipeline.workers.processes import SubprocessTransport
from kge.sources.base import Source


class DelegatingExecutor(ShardExecutor):
    """Sends every shard to a worker. This process runs only shared sources."""

    async def start_sources(self) -> WorkerInfo | None:
        if self._setup.rank_only:
            return None
        self.ensemble = await self._exit_stack.enter_async_context(
            open_ensemble(self._setup.config, should_create=self._runs_in_driver)
        )
        return await self._start_pool().wait_until_ready()

    def _runs_in_driver(self, source_class: type[Source[Any, Any]]) -> bool:
        uses_ray = bool(self._setup.config.workers.ray)
        return source_class.is_remote or (source_class.shares_model and not uses_ray)

    def _scale_pool(self) -> None:
        if not self._pool:
            self._start_pool()

    def _start_pool(self) -> WorkerPool:
        setup, settings = self._setup, self._setup.config.workers
        if settings.ray:
            import_extra("ray", "cluster")
            from kge.pipeline.workers.ray_actors import RayCluster

            has_local_model = not setup.rank_only and any(
                class_.has_local_model() for class_ in self.source_classes.values()
            )
            cluster = RayCluster(settings, has_local_model, self._exit_stack)
            worker_count = cluster.worker_count
            worker_setup = setup.for_worker(cluster.cpus_per_worker, holds_models=True)
            pool = self._create_pool(cluster.launch_worker, worker_setup)
        else:
            worker_count = settings.count or 1
            core_count = max(1, (os.process_cpu_count() or 1) // worker_count)
            worker_setup = setup.for_worker(core_count, holds_models=False)
            pool = self._create_pool(SubprocessTransport, worker_setup)
        pool.grow_to(worker_count)
        return pool
