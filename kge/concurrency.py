"""Bridges between asyncio and blocking code."""

import asyncio
import gc
import threading
from collections.abc import Callable, Collection, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any

# A loop joins its default executor on shutdown, which would block Ctrl-C during a download.
_THREAD_POOL = ThreadPoolExecutor(thread_name_prefix="kge")
_ALLOCATIONS_PER_COLLECTION = 200_000


async def run_in_thread[T](function: Callable[..., T], *arguments: Any) -> T:
    """Call `function(*arguments)` on a background thread that loop shutdown does not join."""
    return await asyncio.get_running_loop().run_in_executor(_THREAD_POOL, function, *arguments)


async def cancel_tasks(tasks: Collection[asyncio.Task[Any]]) -> None:
    """Cancel `tasks` and wait until they have ended, discarding their exceptions."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@contextmanager
def call_periodically(callback: Callable[[], None], interval_seconds: float) -> Iterator[None]:
    """Call `callback` from a background task. An exception from it is raised on exit."""

    async def call_forever() -> None:
        while True:
            callback()
            await asyncio.sleep(interval_seconds)

    task = asyncio.create_task(call_forever())
    try:
        yield
    finally:
        if not task.cancel():
            task.result()


@contextmanager
def reduce_garbage_collection() -> Iterator[None]:
    """Collect cycles less often. A run has millions of live objects, and creates few cycles."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def unwrap_exception_group() -> Iterator[None]:
    """Re-raise the first exception of an `ExceptionGroup`, for callers of a `TaskGroup`."""
    try:
        yield
    except ExceptionGroup as group:
        error = group.exceptions[0]
        raise error from error.__cause__


def run_blocking[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Run `coroutine` to completion on a new thread and event loop.

    The calling thread may already be running a loop, as in a notebook. `KeyboardInterrupt`
    cancels the coroutine, and is re-raised once its cleanup has finished.
    """
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(coroutine)

    def run_task() -> T:
        with runner:
            return loop.run_until_complete(task)

    executor = ThreadPoolExecutor(1, "kge-loop")
    future = executor.submit(run_task)
    executor.shutdown(wait=False)
    try:
        return future.result()
    except KeyboardInterrupt:
        if not future.done():
            loop.call_soon_threadsafe(task.cancel)
            wait([future])
        raise


def run_on_shared_loop[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Run `coroutine` on a process-wide event loop, and block until it completes.

    Calls that share a semaphore or rate limiter need this, as asyncio binds those to one loop.
    """
    return asyncio.run_coroutine_threadsafe(coroutine, _get_shared_loop()).result()


@cache
def _get_shared_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="kge-network", daemon=True).start()
    return loop
