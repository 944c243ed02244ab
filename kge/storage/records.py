"""The records that the repositories take and return. None of them builds SQL."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from kge.terms import Entity, Field, Record

Action = Literal["add", "flag"]
Status = Literal["undecided", "accepted", "rejected"]


class Key(Record, frozen=True):
    """Identifies a proposal by its content, so that a decision on it survives a re-rank."""

    entity: str
    language: str
    field: Field
    action: Action
    value: str


class Choice(Record, frozen=True):
    """A reviewer's decision on one proposal. The status "undecided" deletes a stored decision."""

    key: Key
    status: Status
    # The term to write. If None, an addition is accepted as proposed and a flagged term removed.
    result: str | None = None
    # Whether to accept `result` even if it fails a style check.
    overrule: bool = False


class StoredDecision(Record, frozen=True):
    choice: Choice
    transaction_id: int
    position: int
    confidence: float
    pair_hash: int | None


class Filter(Record, frozen=True):
    """Selects the undecided proposals, or the decisions, of one language."""

    language: str
    status: Status = "undecided"
    field: Field | None = None
    action: Action | None = None
    min_confidence: float = 0
    # If set, only the added descriptions with this template match.
    template: str | None = None


class Cursor(NamedTuple):
    """A row's sort key in the review queue. Unlike an offset, decisions do not shift it."""

    confidence: float
    position: int
    field: Field
    action: Action
    value: str


class QueueEntry(NamedTuple):
    entity_id: str
    template: str | None  # Set for an undecided addition of a description.
    cursor: Cursor


class Change(Record, frozen=True):
    """A change to one term. An addition has no `old` value, and a removal has no `new` value."""

    language: str
    field: Field
    old: str | None
    new: str | None
    is_reviewed: bool = True

    @classmethod
    def from_decision(cls, key: Key, result: str | None) -> Change:
        return cls(key.language, key.field, key.value if key.action == "flag" else None, result)

    @property
    def category(self) -> str:
        if self.old is None:
            return "addition" if self.is_reviewed else "unreviewed addition"
        return "replacement" if self.new else "removal"

    def create_inverse(self) -> Change:
        return msgspec.structs.replace(self, old=self.new, new=self.old)


class EntityChanges(Record, frozen=True):
    position: int
    entity_id: str
    changes: Sequence[Change]


class Edit(NamedTuple):
    entity: Entity
    changes: Sequence[Change]
