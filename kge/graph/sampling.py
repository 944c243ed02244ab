"""Deterministic sampling from a stream, in bounded memory."""

import heapq
import zlib


class HashSample[T]:
    """Keeps the `size` values whose keys hash highest, regardless of order or duplicates."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._heap: list[tuple[int, str]] = []
        self._values_by_key: dict[str, T] = {}

    def add(self, key: str, value: T) -> None:
        if key not in self._values_by_key:
            self._values_by_key[key] = value
            heapq.heappush(self._heap, (zlib.crc32(key.encode()), key))
            if len(self._heap) > self._size:
                del self._values_by_key[heapq.heappop(self._heap)[1]]

    def get_values(self) -> list[T]:
        return [self._values_by_key[key] for _, key in sorted(self._heap)]
