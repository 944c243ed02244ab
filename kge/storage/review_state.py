"""An entity's proposals and decisions, as loaded for review."""

from functools import cached_property

from kge.storage.records import Choice, Key
from kge.storage.rows import decode_entity, decode_proposal
from kge.terms import Entity, Proposal, Record


class StoredProposal(Record, frozen=True):
    confidence: float
    pair_hash: int | None
    json: str


class EntityReviewState:
    """The entity and its proposals are decoded on demand, which most decisions do not need."""

    def __init__(self, position: int, entity_data: bytes, signature: str) -> None:
        self.position = position
        self.signature = signature
        self.proposals_by_key: dict[Key, StoredProposal] = {}
        self.decisions_by_key: dict[Key, Choice] = {}
        self.transaction_ids_by_key: dict[Key, int] = {}
        self._entity_data = entity_data

    @cached_property
    def entity(self) -> Entity:
        """The entity as the run read it."""
        return decode_entity(self._entity_data)

    def get_proposal(self, key: Key) -> Proposal | None:
        stored = self.proposals_by_key.get(key)
        return decode_proposal(stored.json) if stored else None

    def get_decision(self, key: Key) -> Choice:
        return self.decisions_by_key.get(key) or Choice(key, "undecided")
