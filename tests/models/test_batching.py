import asyncio
import threading
import time

from kge.models.batching import REFERENCE_LENGTH, Batcher, BatchLimit


async def test_full_batch_runs_before_partial_batch():
    batches, unblocked = [], threading.Event()

    def run_batch(key, items):
        batches.append(items)
        unblocked.wait()
        return items

    batcher = Batcher(run_batch, BatchLimit(3), replica_count=1)
    tasks, submissions = [], [["a1"], ["b1", "b1"], ["c1", "b2"], ["c2", "c3"]]
    for items in submissions:
        tasks.append(asyncio.create_task(batcher.submit([(item[0], item) for item in items])))
        await asyncio.sleep(0)
        while not batches:
            await asyncio.sleep(0.001)
    unblocked.set()
    assert await asyncio.gather(*tasks) == submissions
    assert batches == [["a1"], ["c1", "c2", "c3"], ["b1", "b2"]]
    await batcher.close()


async def test_overdue_partial_batch_runs_between_full_batches(monkeypatch):
    monkeypatch.setattr("kge.models.batching._MAX_QUEUE_SECONDS", 0)
    batcher = Batcher(lambda key, items: [time.monotonic()] * len(items), BatchLimit(2), 1)
    start_times = await batcher.submit([("common", index) for index in range(100)] + [("rare", 0)])
    assert start_times[-1] < start_times[-2]
    await batcher.close()


async def test_failed_batch_fails_only_the_submissions_that_it_contains():
    batcher = Batcher(lambda key, items: [item / key for item in items], BatchLimit(3), 1)
    submissions = batcher.submit([(0, 1), (1, 1)]), batcher.submit([(1, 2)])
    error, results = await asyncio.gather(*submissions, return_exceptions=True)
    assert (type(error), results) == (ZeroDivisionError, [2])
    await batcher.close()


def test_longer_inputs_get_smaller_batches():
    batch_sizes = BatchLimit(8).run_in_batches(
        lambda jobs: [len(jobs)] * len(jobs), range(5), token_count=4 * REFERENCE_LENGTH
    )
    assert batch_sizes == [2, 2, 2, 2, 1]
