"""Batching a stream by the total weight of its items, not by their count."""

from collections.abc import Callable, Iterable, Iterator


def batch_by_weight[T](
    items: Iterable[T], get_weight: Callable[[T], int], target_weight: int
) -> Iterator[list[T]]:
    """Yield batches that each end with the item that brings their weight to `target_weight`."""
    batch, batch_weight = [], 0
    for item in items:
        batch.append(item)
        batch_weight += get_weight(item)
        if batch_weight >= target_weight:
            yield batch
            batch, batch_weight = [], 0
    if batch:
        yield batch
