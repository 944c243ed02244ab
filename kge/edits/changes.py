"""Applies changes to an entity's terms, and detects the changes that no longer apply."""

from collections import Counter
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from kge.languages.codes import MUL
from kge.storage.records import Change, Edit, EntityChanges
from kge.terms import Entity

# Returns the reason why an output format cannot hold a change, or None.
ConflictFinder = Callable[[Change], str | None]


def find_conflict(change: Change, entity: Entity) -> str | None:
    """Return the reason why `change` cannot be applied to `entity`, or None if it can."""
    language, field, old, new = change.language, change.field, change.old, change.new
    current_values = entity.terms(language, field)
    if old is not None and old not in current_values:
        return "changed since the run"
    if old is None and current_values and field != "alias":
        return "already filled"
    if new is None:
        return None
    if new in current_values or (field == "alias" and new == entity.labels.get(language)):
        return "already there"
    if field == "description":
        return "same as the label" if new == entity.labels.get(language) else None
    if field == "label" and new == entity.descriptions.get(language):
        return "same as the description"
    return "same as mul" if old is None and new in entity.names(MUL) else None


def apply_change(change: Change, entity: Entity) -> Entity:
    language = change.language
    if change.field == "alias":
        remaining = (alias for alias in entity.terms(language, "alias") if alias != change.old)
        aliases = (*remaining, change.new) if change.new else tuple(remaining)
        return replace(entity, aliases=entity.aliases | {language: aliases})
    is_label = change.field == "label"
    terms = (entity.labels if is_label else entity.descriptions).copy()
    if change.new:
        terms[language] = change.new
    else:
        terms.pop(language, None)
    return replace(entity, labels=terms) if is_label else replace(entity, descriptions=terms)


def apply_changes(
    changes: Iterable[Change],
    entity: Entity,
    dropped_counts: Counter[str],
    find_format_conflict: ConflictFinder | None = None,
) -> Edit:
    """Return the updated entity and the applied changes. Count conflicts in `dropped_counts`."""
    applied_changes = []
    for change in sorted(changes, key=_get_sort_key):
        if reason := find_conflict(change, entity) or (
            find_format_conflict and find_format_conflict(change)
        ):
            dropped_counts[reason] += 1
        else:
            entity = apply_change(change, entity)
            applied_changes.append(change)
    return Edit(entity, applied_changes)


class ChangeApplier:
    """Applies a run's changes to the entities of its reread input, and counts the outcomes."""

    def __init__(self, pages: Iterable[Iterable[EntityChanges]]) -> None:
        self.changes_by_id = {entry.entity_id: entry.changes for page in pages for entry in page}
        self.counts_by_category: Counter[str] = Counter()
        self.dropped_counts: Counter[str] = Counter()
        self.unseen_ids = set(self.changes_by_id)

    def apply_changes(
        self, entity: Entity, find_format_conflict: ConflictFinder | None = None
    ) -> Edit:
        self.unseen_ids.discard(entity.id)
        changes = self.changes_by_id.get(entity.id, ())
        edit = apply_changes(changes, entity, self.dropped_counts, find_format_conflict)
        for change in edit.changes:
            self.counts_by_category[change.category] += 1
        return edit

    def count_dropped(self) -> Counter[str]:
        """Return the counts by reason, once the whole input has been passed."""
        unseen_count = sum(len(self.changes_by_id[entity_id]) for entity_id in self.unseen_ids)
        return self.dropped_counts + Counter({"item no longer in the input": unseen_count})


def _get_sort_key(change: Change) -> tuple[bool, bool, str, bool, bool]:
    return (
        change.old is not None,  # Additions are uploaded first, so cannot rely on corrections.
        not change.is_reviewed,  # A reviewed change takes precedence.
        change.language,
        change.field != "label",  # The label, then the description, then aliases.
        change.field == "alias",
    )
