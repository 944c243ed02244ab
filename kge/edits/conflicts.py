"""Checks edits against the live graph and against each other before they are exported."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import batched

from kge.edits.changes import apply_changes
from kge.errors import ExportError, InputError
from kge.graph.ids import is_entity_id
from kge.graph.notices import Notice
from kge.graph.wikibase import IDS_PER_REQUEST, WikibaseClient
from kge.io.credentials import strip_query
from kge.storage.pair_conflicts import PAIR_CONFLICT_REASON, hash_entity_pair
from kge.storage.records import Edit, EntityChanges
from kge.storage.review_repository import ReviewRepository

log = logging.getLogger(__name__)

_TERM_PROPS = "info|labels|descriptions|aliases"
# A person waits for an export, so it fails within a minute. A run may retry for much longer.
_RECHECK_LIMITS = {"timeout": 15, "attempts": 3}


class ConflictChecker:
    """Filters pages of edits. Without a `client`, entities are checked as the run read them."""

    def __init__(self, repository: ReviewRepository, client: WikibaseClient | None) -> None:
        self.dropped_counts: Counter[str] = Counter()
        self._repository = repository
        self._client = client and _create_recheck_client(client)
        self._fetched_count = 0
        self._used_pair_hashes: set[int] = set()

    def filter_edits(self, page: Sequence[EntityChanges]) -> Iterator[Edit]:
        """Yield the edits of `page` without conflicting changes, each with its updated entity."""
        page = list(self._drop_invalid_ids(page))
        loaded = self._fetch_edits(page, self._client) if self._client else self._load_edits(page)
        edits = [apply_changes(edit.changes, edit.entity, self.dropped_counts) for edit in loaded]
        hashes_by_edit = [_hash_changed_pairs(edit) for edit in edits]
        self._used_pair_hashes |= self._repository.find_existing_pair_hashes(
            pair_hash for hashes in hashes_by_edit for pair_hash in hashes.values()
        )
        for edit, hashes_by_language in zip(edits, hashes_by_edit, strict=True):
            for language, pair_hash in hashes_by_language.items():
                if pair_hash in self._used_pair_hashes:
                    edit = self._drop_pair_changes(edit, language)
                self._used_pair_hashes.add(pair_hash)
            if edit.changes:
                yield edit

    def _drop_invalid_ids(self, page: Sequence[EntityChanges]) -> Iterator[EntityChanges]:
        # An input file may use any ID, even LAST or CREATE, which are QuickStatements commands.
        for entry in page:
            if is_entity_id(entry.entity_id):
                yield entry
            else:
                self.dropped_counts["not an item id"] += len(entry.changes)

    def _load_edits(self, page: Sequence[EntityChanges]) -> Iterator[Edit]:
        entities = self._repository.load_entities_by_position([entry.position for entry in page])
        return (Edit(entities[entry.position], entry.changes) for entry in page)

    def _fetch_edits(self, page: Sequence[EntityChanges], client: WikibaseClient) -> Iterator[Edit]:
        self._fetched_count += len(page)
        log.info(
            "Fetching items from %s: %s", client.settings.graph_url, f"{self._fetched_count:,}"
        )
        for batch in batched(page, IDS_PER_REQUEST):
            try:
                live_items = client.fetch_entities(
                    [entry.entity_id for entry in batch], _TERM_PROPS
                )
            except InputError as error:
                raise ExportError(
                    f"Cannot fetch the items from {strip_query(client.settings.api_url)}: "
                    f"{error.__cause__}. "
                    "Nothing was written. Try again, or give --no-recheck, which risks overwriting "
                    "terms that were added since the run."
                ) from error
            for entry, live_item in zip(batch, live_items, strict=True):
                if isinstance(live_item, Notice):
                    self.dropped_counts["item deleted or unreadable"] += len(entry.changes)
                elif live_item.id != entry.entity_id:
                    self.dropped_counts["item merged"] += len(entry.changes)
                else:
                    yield Edit(live_item, entry.changes)

    def _drop_pair_changes(self, edit: Edit, language: str) -> Edit:
        remaining = [
            change
            for change in edit.changes
            if change.language != language or change.field == "alias"
        ]
        self.dropped_counts[PAIR_CONFLICT_REASON] += len(edit.changes) - len(remaining)
        return Edit(edit.entity, remaining)


def _create_recheck_client(client: WikibaseClient) -> WikibaseClient:
    """Return a client with `_RECHECK_LIMITS` in place of the limits that are at their default."""
    limits = _RECHECK_LIMITS | client.settings.model_dump(
        include=set(_RECHECK_LIMITS), exclude_defaults=True
    )
    return WikibaseClient(client.settings.model_copy(update=limits), client.contact)


def _hash_changed_pairs(edit: Edit) -> dict[str, int]:
    """Return, by language, the hash of each complete label-description pair that `edit` changes."""
    return {
        change.language: pair_hash
        for change in edit.changes
        if change.field != "alias" and (pair_hash := hash_entity_pair(edit.entity, change.language))
    }
