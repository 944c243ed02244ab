"""Concurrent processing of chunks, whose results are committed in input order."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from itertools import takewhile

import msgspec

from kge.concurrency import call_periodically, unwrap_exception_group
from kge.graph.inputs import Input
from kge.pipeline.chunking import ChunkReader, count_gaps
from kge.pipeline.ensemble import sum_metrics
from kge.pipeline.identity import get_input_identity
from kge.pipeline.reliability_sample import get_sample_end_position
from kge.pipeline.workers.executor import ShardExecutor
from kge.pipeline.workers.shards import (
    EMPTY_RESULT,
    RESULT_SCOPE_PREFIXES,
    Shard,
    ShardResult,
    iter_counter_keys,
)
from kge.ranking.reliability_measurement import measure_reliabilities
from kge.storage.chunk import Chunk
from kge.storage.run_store import RunStore
from kge.storage.state import RunState
from kge.terms import Usage, WorkItem

_SAVE_INTERVAL_SECONDS = 1


class Orchestrator:
    """The owner of the run state. No other class modifies or saves it."""

    def __init__(
        self,
        store: RunStore,
        state: RunState,
        inputs: Sequence[Input],
        executor: ShardExecutor,
        ranking_identity: dict[str, object],
    ) -> None:
        """Continue from `state`, and charge its usage to the budget of `executor`."""
        self.state = msgspec.structs.replace(
            state,
            origins=[input_.origin for input_ in inputs],
            # Calls that were in flight when the run was killed may have been billed.
            unaccounted_usage=state.unaccounted_usage + state.in_flight_usage,
        )
        self._store = store
        self._inputs = inputs
        self._executor = executor
        self._ranking_identity = ranking_identity
        self._previous_metrics = state.metrics_by_source
        self._start_time = time.monotonic() - state.elapsed_seconds
        previous_usage = (
            msgspec.convert(state.metrics_by_source.get(runner.name, {}), Usage)
            for runner in executor.ensemble.runners
        )
        self._budget = executor.ensemble.budget
        self._budget.spent = sum(previous_usage, self.state.unaccounted_usage)
        # Reservations must survive a crash, or a resumed run could exceed the budget.
        self._budget.on_reserve = self._save_state

    async def rerank(self) -> None:
        """Replace every proposal by ranking the stored votes, without querying any source."""
        self.state.ranking_identity = {}  # If re-ranking is interrupted, the next run restarts it.
        self.state.counts = {
            scope: counts
            for scope, counts in self.state.counts.items()
            if not scope.startswith(RESULT_SCOPE_PREFIXES)
        }
        await self._process_chunks(self._iter_stored_chunks(), rank_only=True)
        self.state.ranking_identity = self._ranking_identity

    async def process_input(self, reader: ChunkReader | None, limit: int | None) -> str | None:
        """Retry the stored failures, then process the unread input, if there is a `reader`.

        Returns:
            The reason why processing stopped before the end of the input, or None.
        """
        try:
            with call_periodically(self._save_state, _SAVE_INTERVAL_SECONDS):
                await self._process_chunks(self._iter_failed_chunks())
                if reader:
                    self.state.inputs = [input_.name for input_ in self._inputs]
                    self.state.consumed_input_identity = None
                    await self._process_chunks(reader.iter_chunks())
                await self._measure_sources()
            if self._budget.is_exhausted:
                return "The budget is exhausted. Raise it and rerun the command to resume."
            if reader and reader.error:
                return str(reader.error)
            self.state.consumed_input_identity = get_input_identity(self._inputs, limit)
            return None
        finally:
            self._save_state()

    async def _measure_sources(self) -> None:
        """Measure reliabilities on the stored sample, once, and rank it with them."""
        if self._executor.reliabilities.done():
            return
        reliabilities = self.state.reliabilities
        if self._executor.has_measured_source:
            end_position = get_sample_end_position(self.state)
            entries = (entry for page in self._iter_stored_pages() for entry in page.items())
            sample = takewhile(lambda entry: entry[0] <= end_position, entries)
            estimator = self._executor.ranker.estimator
            reliabilities = measure_reliabilities((item for _, item in sample), estimator)
        self._executor.reliabilities.set_result(reliabilities)
        if reliabilities != self.state.reliabilities or not self.state.ranking_identity:
            self.state.reliabilities = reliabilities
            await self.rerank()

    async def _process_chunks(
        self, chunks: AsyncGenerator[Chunk], *, rank_only: bool = False
    ) -> None:
        """Process `chunks` concurrently and commit them in order, until the budget runs out."""
        queue: asyncio.Queue[tuple[Chunk, Shard, asyncio.Task[ShardResult]] | None]
        queue, chunk_committed = asyncio.Queue(), asyncio.Event()
        pending_gap_counts: deque[int] = deque()

        async def submit_chunks() -> None:
            async with aclosing(chunks):
                while True:
                    with self._executor.scheduler.expect_shard():
                        chunk = await anext(chunks, None)
                    if chunk is None or (self._budget.is_exhausted and not rank_only):
                        break
                    shard = self._create_shard(chunk, rank_only)
                    task = task_group.create_task(self._process_shard(shard))
                    queue.put_nowait((chunk, shard, task))
                    pending_gap_counts.append(count_gaps(chunk))
                    while not self._executor.has_capacity(pending_gap_counts):
                        chunk_committed.clear()
                        await chunk_committed.wait()
            queue.put_nowait(None)

        with unwrap_exception_group():
            async with asyncio.TaskGroup() as task_group:
                task_group.create_task(submit_chunks())
                while entry := await queue.get():
                    chunk, shard, task = entry
                    if shard.is_sample:  # If this run is interrupted, the next one ranks it.
                        self.state.ranking_identity = {}
                    elif shard.reliabilities is None:  # The whole sample has been committed.
                        await self._measure_sources()
                    self._commit_chunk(chunk, await task)
                    pending_gap_counts.popleft()
                    chunk_committed.set()
                    await asyncio.sleep(0)  # Let idle workers get shards before the next commit.

    def _create_shard(self, chunk: Chunk, rank_only: bool) -> Shard:
        is_stored = not chunk.item_count
        is_measured = is_stored or self._executor.reliabilities.done()
        reliabilities = self.state.reliabilities if is_measured else None
        work_items = chunk.work_items_by_position
        return Shard(work_items, reliabilities, is_stored, rank_only, chunk.is_sample)

    async def _process_shard(self, shard: Shard) -> ShardResult:
        return await self._executor.process_shard(shard) if shard.work_items else EMPTY_RESULT

    def _save_state(self) -> None:
        """Save the state with the current metrics and budget reservations."""
        self._commit_chunk(Chunk(self.state.position), EMPTY_RESULT)

    def _commit_chunk(self, chunk: Chunk, result: ShardResult) -> None:
        """Save `chunk`, its `result` and the updated state in one transaction."""
        # Update a copy, so that after a failed write no later save counts this chunk.
        state = self.state.copy()
        state.position = chunk.end_position
        state.add_counts(result.counts)
        state.add_counts(chunk.counts)
        state.add_notices(chunk.notices)
        state.metrics_by_source = sum_metrics(
            self._previous_metrics, self._executor.ensemble.metrics
        )
        state.in_flight_usage = self._budget.reserved
        state.elapsed_seconds = time.monotonic() - self._start_time
        self._store.save_chunk(state, chunk, result.rows)
        self.state = state

    def _iter_stored_pages(self, *, only_failed: bool = False) -> Iterator[dict[int, WorkItem]]:
        kinds = {name: class_.kind for name, class_ in self._executor.source_classes.items()}
        return self._store.iter_work_item_pages(kinds, only_failed=only_failed)

    async def _iter_stored_chunks(self, *, only_failed: bool = False) -> AsyncGenerator[Chunk]:
        for page in self._iter_stored_pages(only_failed=only_failed):
            yield Chunk(self.state.position, work_items_by_position=page)

    async def _iter_failed_chunks(self) -> AsyncGenerator[Chunk]:
        """Yield failed work items without their results, with counts that cancel the old ones.

        The questions that succeeded the first time will be answered from the cache.
        """
        async for chunk in self._iter_stored_chunks(only_failed=True):
            work_items = list(chunk.work_items_by_position.values())
            rankings = self._executor.ranker.rank_work_items(work_items, self.state.reliabilities)
            for work_item, ranking in zip(work_items, rankings, strict=True):
                chunk.counts.subtract(iter_counter_keys(work_item, ranking))
            chunk.work_items_by_position = {
                position: WorkItem(work_item.entity, work_item.gaps)
                for position, work_item in chunk.work_items_by_position.items()
            }
            yield chunk
