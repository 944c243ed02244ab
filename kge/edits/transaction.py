"""Validates and saves decisions within one transaction."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack
from itertools import batched

from kge.edits.validation import apply_accepted_changes, check_acceptance, create_refusal
from kge.errors import DecisionError
from kge.languages.text import normalize_text
from kge.storage.decision_history import HistoryEntry
from kge.storage.decision_repository import DecisionRepository, Selection
from kge.storage.pair_conflicts import PAIR_CONFLICT_REASON, hash_entity_pair
from kge.storage.records import Choice, Filter, Key, Status, StoredDecision
from kge.storage.review_state import EntityReviewState

ENTITIES_PER_PREFETCH = 500


class DecisionTransaction:
    """Buffers decisions, and writes them on `flush` or before it loads the next batch."""

    def __init__(
        self,
        repository: DecisionRepository,
        languages: Collection[str],
        record_history: Callable[[Iterable[HistoryEntry]], None] | None = None,
    ) -> None:
        self.repository = repository
        self.transaction_id = time.time_ns() // 1000
        self._languages = languages
        self._record_history = record_history
        self._states_by_id: dict[str, EntityReviewState | None] = {}
        # For each loaded pair hash, the entities that may have that pair. None is an input entity.
        self._owners_by_pair_hash: dict[int, set[str | None]] = {}
        self._pending_by_key: dict[Key, tuple[StoredDecision, EntityReviewState]] = {}
        self._replaced_positions_by_key: dict[Key, int] = {}

    def iter_prefetched[T](
        self, items: Iterable[T], get_entity_id: Callable[[T], str]
    ) -> Iterator[T]:
        """Yield `items`, loading the review states of their entities in batches."""
        for batch in batched(items, ENTITIES_PER_PREFETCH):
            self._prefetch_states(map(get_entity_id, batch))
            yield from batch
        self.flush()

    def get_state(self, entity_id: str) -> EntityReviewState | None:
        if entity_id not in self._states_by_id:
            states_by_id = self.repository.load_review_states([entity_id])
            self._states_by_id[entity_id] = states_by_id.get(entity_id)
        return self._states_by_id[entity_id]

    def save_decision(self, choice: Choice) -> None:
        """Save `choice`, or raise `DecisionError` and change nothing if it is invalid.

        Its proposal need not exist, because a sheet may be imported after a re-rank.
        """
        self._save(normalize_decision(choice), self.transaction_id, overrule=choice.overrule)

    def restore_decision(self, choice: Choice, transaction_id: int) -> None:
        """Save a `choice` from another run, where it has passed or overruled the style checks."""
        self._save(choice, transaction_id, overrule=True)

    def decide_as_proposed(self, review_filter: Filter, status: Status) -> list[Key]:
        """Decide the matching additions in bulk. Return those that need `save_decision` instead."""
        repository, is_accepted = self.repository, status == "accepted"
        remaining_keys: list[Key] = []
        with ExitStack() as stack:
            if is_accepted:
                remaining_keys = stack.enter_context(
                    repository.exclude_possible_conflicts(review_filter)
                )
            self._begin_bulk_change(review_filter, status)
            repository.insert_matching(review_filter, self.transaction_id, is_accepted=is_accepted)
        return remaining_keys

    def delete_decisions(self, selection: Selection) -> None:
        self._begin_bulk_change(selection, "undecided")
        self.repository.delete_decisions(selection)

    def flush(self) -> None:
        if not (pending := self._pending_by_key.values()):
            return
        self.repository.replace_decisions(
            self._replaced_positions_by_key,
            [decision for decision, _ in pending if decision.choice.status != "undecided"],
        )
        if self._record_history:
            self._record_history(
                HistoryEntry(decision.choice, decision.transaction_id, state.signature)
                for decision, state in pending
            )
        self._pending_by_key, self._replaced_positions_by_key = {}, {}

    def _begin_bulk_change(self, selection: Selection, status: Status) -> None:
        """Record `status` for `selection` in the history, and drop the cached review states."""
        assert not self._pending_by_key  # The selection would not reflect them.
        self._states_by_id, self._owners_by_pair_hash = {}, {}
        if not self._record_history:
            return
        for page in self.repository.iter_key_pages(selection):
            self._record_history(
                HistoryEntry(
                    Choice(key, status, key.value if status == "accepted" else None),
                    self.transaction_id,
                    signature,
                )
                for key, signature in page
            )

    def _prefetch_states(self, entity_ids: Iterable[str]) -> None:
        """Replace the cached review states by those of `entity_ids`, loaded in one batch."""
        self.flush()
        self._states_by_id = dict.fromkeys(entity_ids)
        states_by_id = self.repository.load_review_states(self._states_by_id)
        self._states_by_id |= states_by_id
        self._owners_by_pair_hash = {}
        self._load_pair_owners(
            proposal.pair_hash
            for state in states_by_id.values()
            for proposal in state.proposals_by_key.values()
            if proposal.pair_hash
        )

    def _save(self, choice: Choice, transaction_id: int, *, overrule: bool) -> None:
        key, state = choice.key, self.get_state(choice.key.entity)
        if choice.status == "undecided" and not (state and key in state.decisions_by_key):
            return
        if state is None or key.language not in self._languages:
            raise DecisionError(f"This run has no proposals for {key.entity} in {key.language}.")
        is_accepted = choice.status == "accepted"
        pair_hash = self._validate_acceptance(choice, state, overrule) if is_accepted else None
        if state.decisions_by_key.pop(key, None):
            self._replaced_positions_by_key[key] = state.position
        if choice.status != "undecided":
            state.decisions_by_key[key] = choice
        proposal = state.proposals_by_key.get(key)
        confidence = proposal.confidence if proposal else 0
        decision = StoredDecision(choice, transaction_id, state.position, confidence, pair_hash)
        self._pending_by_key[key] = decision, state

    def _validate_acceptance(
        self, choice: Choice, state: EntityReviewState, overrule: bool
    ) -> int | None:
        """Raise `DecisionError` if `choice` cannot be accepted. Return the resulting pair hash."""
        key = choice.key
        if _is_validated_by_ranking(choice, state):
            pair_hash = _get_proposed_pair_hash(key, state)
            if not pair_hash:
                return None
            if (owners := self._get_pair_owners(pair_hash)) <= {key.entity}:
                owners.add(key.entity)
                return pair_hash
        entity = check_acceptance(choice, state, overrule=overrule)
        if key.field == "alias" or not (pair_hash := hash_entity_pair(entity, key.language)):
            return None
        owners = self._get_pair_owners(pair_hash)
        if any(self._has_pair(owner, pair_hash, key.language) for owner in owners - {key.entity}):
            raise create_refusal(choice, PAIR_CONFLICT_REASON)
        owners.add(key.entity)
        return pair_hash

    def _has_pair(self, entity_id: str | None, pair_hash: int, language: str) -> bool:
        if entity_id is None:
            return True
        # A stored hash is stale once the pair's other term is edited or undone, so recompute it.
        if not (state := self.get_state(entity_id)):
            return False
        entity, _ = apply_accepted_changes(state.entity, state.decisions_by_key.values(), language)
        return hash_entity_pair(entity, language) == pair_hash

    def _get_pair_owners(self, pair_hash: int) -> set[str | None]:
        if pair_hash not in self._owners_by_pair_hash:
            self._load_pair_owners([pair_hash])
        return self._owners_by_pair_hash[pair_hash]

    def _load_pair_owners(self, pair_hashes: Iterable[int]) -> None:
        owners_by_hash: dict[int, set[str | None]] = {pair_hash: set() for pair_hash in pair_hashes}
        for pair_hash, entity_id in self.repository.iter_pair_owners(owners_by_hash):
            owners_by_hash[pair_hash].add(entity_id)
        for pair_hash in self.repository.find_existing_pair_hashes(owners_by_hash):
            owners_by_hash[pair_hash].add(None)
        self._owners_by_pair_hash |= owners_by_hash


def normalize_decision(choice: Choice) -> Choice:
    """Return `choice` in stored form, where `result` is the normalized term to write, if any."""
    key = choice.key
    if choice.status != "accepted":
        return Choice(key, choice.status)
    if choice.result is not None:
        return Choice(key, "accepted", normalize_text(choice.result))
    return Choice(key, "accepted", key.value if key.action == "add" else None)


def _is_validated_by_ranking(choice: Choice, state: EntityReviewState) -> bool:
    """Return whether `choice` and the entity's other acceptances are all unedited additions.

    Ranking has checked those against the entity and each other, so only a pair can conflict.
    """
    key = choice.key
    return _is_unedited_addition(choice, state) and all(
        _is_unedited_addition(other, state)
        and (other.key.field != key.field or key.field == "alias")
        for other in state.decisions_by_key.values()
        if other.status == "accepted" and other.key.language == key.language
    )


def _is_unedited_addition(choice: Choice, state: EntityReviewState) -> bool:
    key = choice.key
    return key.action == "add" and choice.result == key.value and key in state.proposals_by_key


def _get_proposed_pair_hash(key: Key, state: EntityReviewState) -> int | None:
    """Return the hash of the proposed pair that the term of `key` is part of, if any."""
    for other_key, proposal in state.proposals_by_key.items():
        if proposal.pair_hash and other_key.language == key.language and key.field != "alias":
            return proposal.pair_hash
    return None
