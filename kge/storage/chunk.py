"""The unit of work that one store transaction commits."""

from collections import Counter
from dataclasses import dataclass, field

from kge.graph.reader import ReaderPosition
from kge.storage.state import CounterKey
from kge.terms import WorkItem


@dataclass
class Chunk:
    # Where the reader resumes once this chunk is committed.
    end_position: ReaderPosition = field(default_factory=ReaderPosition)
    # Input items read for this chunk, including skipped ones.
    item_count: int = 0
    # The input position of each newly read entity. Empty if the work items are already stored.
    positions_by_id: dict[str, int] = field(default_factory=dict)
    # Keyed by input position.
    work_items_by_position: dict[int, WorkItem] = field(default_factory=dict)
    # Hashes of the label-description pairs that the newly read entities already have.
    pair_hashes: list[int] = field(default_factory=list)
    counts: Counter[CounterKey] = field(default_factory=Counter)
    # Whether it has entities of the sample on which sources are measured.
    is_sample: bool = False
    # The kind and detail of each skipped input item.
    notices: list[tuple[str, str]] = field(default_factory=list)
