"""Dynamic batching: groups requests from many coroutines into batches that fit in memory."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from kge.concurrency import cancel_tasks
from kge.errors import CallError

log = logging.getLogger(__name__)

# The input length, in tokens, that a batch size refers to. Longer inputs get smaller batches.
REFERENCE_LENGTH = 32

_MIN_PADDED_LENGTH = 16
_PARTIAL_BATCH_DELAY_SECONDS = 0.002
# A submission's results are cached only when all have arrived, so a rare key must not wait long.
_MAX_QUEUE_SECONDS = 10
# CTranslate2 raises a plain RuntimeError for every CUDA error, so only the message identifies it.
# It does not clear the error of a failed allocation, so the next call fails too, with this message.
_STALE_ERROR_MESSAGE = "cudaErrorInvalidDevice"
_OUT_OF_MEMORY_MESSAGES = ("out of memory", "ALLOC_FAILED", _STALE_ERROR_MESSAGE)


def get_padded_length(tokens: Sequence[str]) -> int:
    """Return a power of two. Finer steps would split the queue into many partial batches."""
    return max(_MIN_PADDED_LENGTH, 1 << (len(tokens) - 1).bit_length())


def add_padding_row(batch: list[list[str]], padding_token: str) -> list[list[str]]:
    """Append a row, if needed, that makes CTranslate2 pad `batch` to `get_padded_length`.

    Padding affects rounding enough to change one output in a thousand. With the same padding in
    every batch, a sentence's result on the CPU does not depend on a run's timing or resumption.
    """
    longest_row = max(batch, key=len)
    padding_length = get_padded_length(longest_row) - len(longest_row)
    return [*batch, longest_row + [padding_token] * padding_length] if padding_length else batch


class BatchLimit:
    """Maximum batch size, halved permanently on a CUDA out-of-memory error."""

    def __init__(self, size: int) -> None:
        self.size = size

    def run_in_batches[Item, Result](
        self,
        run_batch: Callable[[Sequence[Item]], Iterable[Result]],
        items: Sequence[Item],
        token_count: int,
    ) -> list[Result]:
        """Run `items` of `token_count` tokens each, in the largest batches that fit in memory."""
        job_weight = max(1, token_count / REFERENCE_LENGTH)
        results: list[Result] = []
        is_retry = False
        while remaining_jobs := items[len(results) :]:
            batch = remaining_jobs[: max(1, int(self.size / job_weight))]
            try:
                results.extend(run_batch(batch))
            except RuntimeError as error:
                if not any(message in str(error) for message in _OUT_OF_MEMORY_MESSAGES):
                    raise
                # A stale error says nothing about this batch, so retry once at the same size.
                if is_retry := _STALE_ERROR_MESSAGE in str(error) and not is_retry:
                    continue
                if len(batch) == 1:
                    raise CallError(
                        "out of GPU memory",
                        transient=False,
                        hint='Free GPU memory, or set precision = "int8" or device = "cpu".',
                    ) from error
                self.size = min(self.size, int(len(batch) * job_weight / 2))
                log.info("Out of GPU memory; reduced the batch size to %d.", self.size)
        return results


class _Submission[Result]:
    """The results of one call of `Batcher.submit`, which may arrive from several batches."""

    def __init__(self, job_count: int) -> None:
        self.job_count = job_count
        self.deadline = time.monotonic() + _MAX_QUEUE_SECONDS
        self.results_by_index: dict[int, Result] = {}
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()


type _Queue[Item, Result] = list[tuple[Item, _Submission[Result], int]]


class Batcher[Key: Hashable, Item: Hashable, Result]:
    """Groups items with equal keys into batches, and runs them on worker threads.

    Each call reads all of the model's weights, whatever the batch size. A partial batch therefore
    runs only when no full batch is queued, a replica is idle, and submissions have paused, or when
    it has waited for `_MAX_QUEUE_SECONDS`.
    """

    def __init__(
        self,
        run_batch: Callable[[Key, list[Item]], Sequence[Result]],
        limit: BatchLimit,
        replica_count: int,
    ) -> None:
        self._run_batch = run_batch
        self._limit = limit
        self._replica_count = replica_count
        self._queues_by_key: defaultdict[Key, _Queue[Item, Result]] = defaultdict(list)
        self._running_count = 0
        self._state_changed = asyncio.Event()
        # A second batch per replica keeps the model busy while the event loop is blocked.
        self._max_running_count = 2 * replica_count
        self._executor = ThreadPoolExecutor(self._max_running_count, "kge-model")
        self._dispatcher = asyncio.create_task(self._dispatch_batches())

    async def submit(self, jobs: Sequence[tuple[Key, Item]]) -> list[Result]:
        """Queue `jobs` and return their results, in order. Equal jobs share one result."""
        if not jobs:
            return []
        indices_by_job: dict[tuple[Key, Item], int] = {}
        indices = [indices_by_job.setdefault(job, len(indices_by_job)) for job in jobs]
        submission = _Submission[Result](len(indices_by_job))
        for (key, item), index in indices_by_job.items():
            self._queues_by_key[key].append((item, submission, index))
        self._state_changed.set()
        await submission.done
        return [submission.results_by_index[index] for index in indices]

    async def close(self) -> None:
        await cancel_tasks([self._dispatcher])
        await asyncio.to_thread(self._executor.shutdown)

    async def _dispatch_batches(self) -> None:
        while await self._state_changed.wait():
            self._state_changed.clear()
            self._start_batches(self._limit.size, self._max_running_count)
            if self._queues_by_key and self._running_count < self._replica_count:
                await asyncio.sleep(_PARTIAL_BATCH_DELAY_SECONDS)
                if not self._state_changed.is_set():
                    self._start_batches(1, self._replica_count)

    def _start_batches(self, min_size: int, max_running_count: int) -> None:
        queues, size = self._queues_by_key, self._limit.size
        while self._running_count < max_running_count:
            ready_keys = (
                key
                for key, queue in queues.items()
                if len(queue) >= min_size or queue[0][1].deadline <= time.monotonic()
            )
            if (key := next(ready_keys, None)) is None:
                return
            queue = queues.pop(key)
            batch = queue[:size]
            del queue[:size]
            if queue:  # Reinsert it last, so that it has time to refill.
                queues[key] = queue
            self._running_count += 1
            batch_future = asyncio.get_running_loop().run_in_executor(
                self._executor, self._run_batch, key, [item for item, _, _ in batch]
            )
            batch_future.add_done_callback(partial(self._set_results, batch))

    def _set_results(
        self, batch: _Queue[Item, Result], batch_future: asyncio.Future[Sequence[Result]]
    ) -> None:
        self._running_count -= 1
        self._state_changed.set()
        error = batch_future.exception()
        results = () if error else batch_future.result()
        for (_, submission, index), result in zip(batch, results, strict=False):
            submission.results_by_index[index] = result
        for submission in dict.fromkeys(submission for _, submission, _ in batch):
            if submission.done.done():  # It was canceled, or another of its batches failed.
                continue
            if error:
                submission.done.set_exception(error)
            elif len(submission.results_by_index) == submission.job_count:
                submission.done.set_result(None)
