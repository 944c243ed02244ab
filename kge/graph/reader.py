"""Sequential reading of inputs, with a position that a run can store and resume from."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from itertools import islice

from isal.isal_zlib import crc32
from msgspec import field

from kge.errors import InputError
from kge.graph.inputs import Input, InputRecord
from kge.graph.notices import MALFORMED, EntityOrNotice
from kge.terms import Entity, Record


class ReaderPosition(Record, frozen=True):
    record_count: int = field(name="records", default=0)
    checksum: int = 0  # CRC-32 of the identities of those records.
    # Items of the last record that have not been yielded.
    pending_item_count: int = field(name="unread", default=0)
    entity_count: int = field(name="entities", default=0)


class EntityReader(Iterator[EntityOrNotice]):
    """Yields the entities and notices of `inputs`, and stops after `limit` entities."""

    def __init__(self, inputs: Sequence[Input], limit: int | None = None) -> None:
        self._limit = limit
        sizes = [input_.size for input_ in inputs]
        self._total_size = sum(sizes) if all(sizes) else 0  # 0 if unknown.
        self._current_input: Input | None = None
        self._records = self._iter_records(inputs)
        self._pending_items: deque[EntityOrNotice] = deque()
        self._finished_size = self._record_count = self._checksum = self._entity_count = 0

    @property
    def position(self) -> ReaderPosition:
        return ReaderPosition(
            self._record_count, self._checksum, len(self._pending_items), self._entity_count
        )

    @property
    def progress_fraction(self) -> float | None:
        """The progress from 0 to 1, or None if there is neither a limit nor a total size."""
        fractions = [self._entity_count / self._limit] if self._limit else []
        if self._total_size:
            current_size = self._current_input.consumed_size if self._current_input else 0
            fractions.append((self._finished_size + current_size) / self._total_size)
        return max(fractions, default=None)

    def seek(self, position: ReaderPosition) -> bool:
        """Skip to `position` without parsing. Return False if it came from different input."""
        record = None
        for record in islice(self._records, max(0, position.record_count - self._record_count)):
            self._count_record(record)
        if (self._record_count, self._checksum) != (position.record_count, position.checksum):
            return False
        if record and position.pending_item_count:
            self._pending_items.extend(record.load()[-position.pending_item_count :])
        self._entity_count = position.entity_count
        return True

    def __next__(self) -> EntityOrNotice:
        if self._limit is not None and self._entity_count >= self._limit:
            raise StopIteration
        while not self._pending_items:
            record = next(self._records)
            # Load before counting, so that a failure leaves the position unchanged.
            self._pending_items.extend(record.load())
            self._count_record(record)
        item = self._pending_items.popleft()
        self._entity_count += isinstance(item, Entity)
        return item

    def _count_record(self, record: InputRecord) -> None:
        self._record_count += 1
        self._checksum = crc32(record.identity, self._checksum)

    def _iter_records(self, inputs: Sequence[Input]) -> Generator[InputRecord]:
        for input_ in inputs:
            self._current_input = input_
            yield from input_.read_records()
            self._current_input = None
            self._finished_size += input_.size


def iter_entities_strict(
    items: Iterable[EntityOrNotice], error_prefix: str = "Malformed input"
) -> Iterator[Entity]:
    """Yield the entities in `items`, for a job whose result a skipped line would distort.

    A `MALFORMED` notice raises `InputError`; other notices are ignored.
    """
    for item in items:
        if isinstance(item, Entity):
            yield item
        elif item.kind == MALFORMED:
            raise InputError(f"{error_prefix} at {item.detail}")


def create_empty_input_error(
    input_names: Sequence[str], examples_by_kind: Mapping[str, str]
) -> InputError:
    """Return the error for inputs without any entity, with an example of each kind of notice."""
    causes = "; ".join(f"{kind}: {example}" for kind, example in examples_by_kind.items())
    cause = f"Skipped, {causes}" if causes else "It has no records."
    return InputError(f"{', '.join(input_names[:3])} contains no entity. {cause}")
