"""Assignment of shards to processes, and the delay of their model queries."""

import asyncio
from types import SimpleNamespace

import pytest

from kge.pipeline.workers.scheduler import Limits, Scheduler


def make_runner(batch_size):
    source = SimpleNamespace(shares_model=True, batch_size=batch_size)
    return SimpleNamespace(source=source, is_started=True)


async def record_events(shard_count, batch_size):
    """Run shards that prepare and then ask one question. Return their steps, in order."""
    events = []

    async def send_query(runner, questions):
        events.append("query")
        return questions

    scheduler = Scheduler(SimpleNamespace(query=send_query))
    scheduler.add_process("process", Limits(1))

    async def run_shard(index):
        async with scheduler.acquire_process() as process:
            await asyncio.sleep(0.001)
            events.append("prepare")
            assert await scheduler.query(process, make_runner(batch_size), [index]) == [index]

    async with asyncio.timeout(5):
        await asyncio.gather(*map(run_shard, range(shard_count)))
    return events


async def test_queries_after_the_first_wait_until_no_shard_can_run():
    events = await record_events(shard_count=5, batch_size=100)
    assert events == ["prepare", "query", *["prepare"] * 4, *["query"] * 4]


async def test_delayed_queries_are_sent_once_they_fill_a_call():
    events = await record_events(shard_count=5, batch_size=2)
    assert events == ["prepare", "query", *["prepare", "prepare", "query", "query"] * 2]


async def test_shards_go_to_the_least_busy_process_and_wait_for_a_slot():
    scheduler, assigned, finish = Scheduler(None), [], asyncio.Event()
    for name in "ab":
        scheduler.add_process(name, Limits(2))

    async def run_shard():
        async with scheduler.acquire_process() as process:
            assigned.append(process)
            await finish.wait()

    shards = asyncio.gather(*(run_shard() for _ in range(5)))
    await asyncio.sleep(0.01)
    assert (assigned, scheduler.queued_count) == (["a", "b", "a", "b"], 1)
    scheduler.remove_process("a")
    finish.set()
    await shards
    assert assigned[-1] == "b"


async def test_failure_reaches_queued_shards():
    scheduler = Scheduler(None)
    acquisition = asyncio.ensure_future(scheduler.acquire_process().__aenter__())
    await asyncio.sleep(0)
    scheduler.fail(ValueError("no worker"))
    with pytest.raises(ValueError, match="no worker"):
        await acquisition
