"""One `enhance` job: validate the stored run, start the sources, process the input, publish."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import NamedTuple

from kge.concurrency import call_periodically, reduce_garbage_collection, run_in_thread
from kge.config.schema import Config
from kge.errors import RunError
from kge.graph.inputs import Input
from kge.graph.reader import EntityReader
from kge.io.credentials import replace_with_checksums
from kge.io.files import PathLike
from kge.io.run_files import CLASSES_FILE, CONFIG_FILE, has_store
from kge.pipeline.batch_query import SKIPPED_METRIC
from kge.pipeline.chunking import ChunkReader
from kge.pipeline.class_cache import load_class_labels
from kge.pipeline.default_run import StoredRun, find_default_run, get_successor_directory
from kge.pipeline.identity import (
    check_same_identity,
    create_job_mismatch_error,
    get_input_identity,
    get_job_identity,
    iter_differing_keys,
)
from kge.pipeline.orchestrator import Orchestrator
from kge.pipeline.ranker_factory import create_ranker, describe_calibration, get_ranking_identity
from kge.pipeline.workers.delegating_executor import DelegatingExecutor
from kge.pipeline.workers.executor import ShardExecutor
from kge.pipeline.workers.local_executor import LocalExecutor
from kge.pipeline.workers.messages import WorkerInfo, WorkerSetup
from kge.storage.run_directory import (
    Run,
    open_exclusive_store,
    read_budget,
    write_config,
    write_results,
)
from kge.storage.run_store import RunStore
from kge.storage.state import RunState
from kge.storage.summary import build_summary

log = logging.getLogger(__name__)

_PROGRESS_INTERVAL_SECONDS = 0.2


class Progress(NamedTuple):
    """A progress update from `enhance`.

    Attributes:
        phase: A description of the current step, for display.
        entities: The number of entities processed, counting those in progress fractionally.
        fraction: The completed share of the job, from 0 to 1, or None if its size is unknown.
    """

    phase: str
    entities: float
    fraction: float | None


class _ModelChangedError(RunError):
    def __init__(self, run: StoredRun, keys: str) -> None:
        super().__init__(*create_job_mismatch_error(run.directory, f"it differs in {keys}").args)
        self.run = run


async def run_job(
    inputs: Sequence[Input],
    config: Config,
    run_directory: PathLike | None,
    limit: int | None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Run:
    """Start or resume a run. Without `run_directory`, one that cannot resume is superseded."""
    if run_directory:
        return await Job(inputs, config, Path(run_directory), limit).run(on_progress)
    directory, predecessor = await run_in_thread(find_default_run, inputs, config, limit)
    try:
        return await Job(inputs, config, directory, limit, predecessor).run(on_progress)
    except _ModelChangedError as error:
        job = Job(inputs, config, get_successor_directory(directory), limit, error.run)
    return await job.run(on_progress)


class Job:
    def __init__(
        self,
        inputs: Sequence[Input],
        config: Config,
        run_directory: Path,
        limit: int | None,
        predecessor: StoredRun | None = None,
    ) -> None:
        """A new run shares the budget of `predecessor`, which it supersedes."""
        self._inputs = inputs
        self._config = config
        self._run_directory = run_directory
        self._predecessor = predecessor
        self._limit = limit
        self._job_identity = get_job_identity(inputs, config)
        self._ranking_identity = get_ranking_identity(config)
        # These are used only to report progress.
        self._phase = "Starting sources"
        self._reader: EntityReader | None = None
        self._executor: ShardExecutor | None = None

    async def run(self, on_progress: Callable[[Progress], None] | None = None) -> Run:
        """Start or resume the run, and write its results to the run directory."""
        async with AsyncExitStack() as exit_stack:
            exit_stack.enter_context(reduce_garbage_collection())
            if on_progress:
                exit_stack.enter_context(
                    call_periodically(
                        lambda: on_progress(self._get_progress()), _PROGRESS_INTERVAL_SECONDS
                    )
                )
            # An existing store is locked now. A new one is created after the sources have
            # started, so that a startup error leaves no run directory behind.
            store_context = open_exclusive_store(self._run_directory, self._config.database)
            store = (
                exit_stack.enter_context(store_context) if has_store(self._run_directory) else None
            )
            state = store.load_state() if store else None
            if state:
                self._check_resumable(state)
                self._config = self._config.inherit_budget(read_budget(self._run_directory))
            elif self._predecessor:
                self._config = self._config.inherit_budget(read_budget(self._predecessor.directory))

            is_complete = bool(state and self._is_input_consumed(state) and not state.has_failures)
            executor = self._executor = self._create_executor(exit_stack, rank_only=is_complete)
            worker_info = await executor.start_sources()

            if store is None:
                store = exit_stack.enter_context(store_context)
                if store.load_state():
                    raise create_job_mismatch_error(
                        self._run_directory, "a concurrent command has just created it"
                    )
            state = self._create_or_verify_state(state, worker_info)
            if message := describe_calibration(self._config):
                log.info(message)
            await self._prepare_inputs(executor, worker_info, is_complete)
            return await self._process_run(store, state, executor)

    def _create_executor(self, exit_stack: AsyncExitStack, *, rank_only: bool) -> ShardExecutor:
        config = self._config
        setup = WorkerSetup(config, create_ranker(config), rank_only, log.getEffectiveLevel())
        if config.workers.ray or config.workers.count:
            return DelegatingExecutor(setup, exit_stack)
        if config.workers.count is None:
            setup = setup._replace(max_worker_count=os.process_cpu_count() or 1)
        return LocalExecutor(setup, exit_stack)

    def _check_resumable(self, state: RunState) -> None:
        hint = f"To resume that job, use --config {self._run_directory / CONFIG_FILE}."
        stored_identity = replace_with_checksums(state.job_identity)  # Version 0.1 stored keys.
        check_same_identity(self._run_directory, stored_identity, self._job_identity, hint)
        rho = self._config.ranking.rho
        if rho > 1 and any(
            metrics.get(SKIPPED_METRIC) for metrics in state.metrics_by_source.values()
        ):
            raise RunError(
                f"{self._run_directory} used early stopping, so it lacks the votes that --rho "
                f"{rho} counts. Choose another directory with --run; cached answers will be reused."
            )

    def _create_or_verify_state(
        self, state: RunState | None, worker_info: WorkerInfo | None
    ) -> RunState:
        """Return a new state if `state` is None, or else check that its models are unchanged."""
        if state is None:
            assert worker_info  # Only a complete run can proceed without its sources.
            input_names = [input_.name for input_ in self._inputs]
            state = RunState(
                self._job_identity, worker_info.models, self._ranking_identity, input_names
            )
            if self._predecessor:
                state.unaccounted_usage = self._predecessor.state.total_usage
                log.info(
                    "The input or a model has changed since %s, so this is a new run. It shares "
                    "that run's decisions and budget.",
                    self._predecessor.directory,
                )
            return state
        if worker_info:
            # An empty fingerprint marks a shipped model, which is upgraded with the program.
            current = {name: value for name, value in worker_info.models.items() if value}
            stored = {name: state.model_fingerprints.get(name) for name in current}
            if names := ", ".join(iter_differing_keys({"models": stored}, {"models": current})):
                raise _ModelChangedError(StoredRun(self._run_directory, state), names)
        return state

    async def _prepare_inputs(
        self, executor: ShardExecutor, worker_info: WorkerInfo | None, is_complete: bool
    ) -> None:
        for input_ in self._inputs:
            input_.set_run_directory(self._run_directory)
        if is_complete:
            log.info("This run is complete, so no source is queried. For a new run, use --run.")
        elif worker_info and worker_info.needs_classes:
            self._phase = "Collecting class labels"
            await run_in_thread(
                load_class_labels,
                executor.ensemble.class_labels,
                self._inputs,
                self._config,
                self._limit,
                self._run_directory / CLASSES_FILE,
            )

    async def _process_run(self, store: RunStore, state: RunState, executor: ShardExecutor) -> Run:
        """Re-rank if necessary, retry failures, process the unread input, and publish."""
        chunk_reader = (
            None if self._is_input_consumed(state) else await self._open_input(store, state)
        )
        # Written before any call, so that a killed run keeps its budget.
        write_config(self._run_directory, self._config)
        state.input_identity = get_input_identity(self._inputs, self._limit)
        state.start_time = time.time()
        orchestrator = Orchestrator(store, state, self._inputs, executor, self._ranking_identity)
        if state.ranking_identity != self._ranking_identity:
            self._phase = "Ranking"
            await orchestrator.rerank()

        self._phase = "Enhancing"
        stop_reason = await orchestrator.process_input(chunk_reader, self._limit)

        self._phase = "Writing results"
        conflict_counts = await run_in_thread(store.finalize_proposals)
        summary = build_summary(orchestrator.state, self._config, conflict_counts, stop_reason)
        return await run_in_thread(write_results, self._run_directory, store, summary)

    async def _open_input(self, store: RunStore, state: RunState) -> ChunkReader:
        """Return a chunk reader that starts after the last committed entity."""
        self._phase = "Seeking to the resume position"
        entity_count = state.position.entity_count
        if self._limit is not None and self._limit < entity_count:
            reason = f"it has read {entity_count} entities, more than --limit {self._limit}"
            raise create_job_mismatch_error(self._run_directory, reason)
        reader = EntityReader(self._inputs, self._limit)
        if not await run_in_thread(reader.seek, state.position):
            reason = f"its input was {', '.join(state.inputs[:3])}, with different content"
            raise create_job_mismatch_error(self._run_directory, reason)
        self._reader = reader
        return await run_in_thread(
            ChunkReader, reader, self._config, store.iter_entity_ids(), state
        )

    def _is_input_consumed(self, state: RunState) -> bool:
        has_fingerprints = all(input_.fingerprint for input_ in self._inputs)
        return has_fingerprints and state.consumed_input_identity == get_input_identity(
            self._inputs, self._limit
        )

    def _get_progress(self) -> Progress:
        if not (self._reader and self._executor):
            return Progress(self._phase, 0, None)
        scale = self._executor.completed_share  # The reader runs ahead of the sources.
        entity_count, fraction = self._reader.position.entity_count, self._reader.progress_fraction
        return Progress(self._phase, entity_count * scale, fraction and fraction * scale)
