"""Builds pages of the review queue, most confident rows first."""

from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from kge.edits.entity_summary import (
    EntitySummary,
    KeyStatement,
    list_key_statements,
    summarize_entity,
    summarize_for_reviewer,
)
from kge.edits.explanation import Sentence, explain_proposal, format_confidence
from kge.edits.validation import get_suggested_value
from kge.storage.records import Cursor, Filter, Key, QueueEntry, Status
from kge.storage.review_repository import ReviewRepository
from kge.storage.review_state import EntityReviewState
from kge.storage.templates import Template, get_template
from kge.terms import Entity, Proposal, Record

ROWS_PER_PAGE = 40
_MAX_GROUP_EXAMPLES = 5


class Group(Record, frozen=True):
    """The undecided descriptions that share a template."""

    key: str  # For `Filter.template`.
    size: int
    has_slots: bool
    examples: list[tuple[str, str]]  # The name and the description of the next few entities.


class ReviewRow(Record, frozen=True, omit_defaults=False):
    """One proposal or decision, or the first proposal of a group."""

    key: Key
    status: Status
    result: str | None  # The accepted term, or else `suggestion`.
    suggestion: str | None  # The term that accepting would write or, for a group, its template.
    proposal: Proposal | None  # None if the run does not propose a value that was decided.
    confidence: str
    explanation: list[Sentence]
    target_summary: EntitySummary
    context_summaries: list[EntitySummary]
    statements: list[KeyStatement]
    group: Group | None


class ReviewPage(Record, frozen=True, omit_defaults=False):
    rows: list[ReviewRow]
    next_cursor: Cursor | None


class PageLoader:
    def __init__(
        self, repository: ReviewRepository, review_filter: Filter, reviewer_languages: Sequence[str]
    ) -> None:
        self._repository = repository
        self._filter = review_filter
        self._reviewer_languages = reviewer_languages

    def load_page(self, after: Cursor | None = None) -> ReviewPage:
        # One extra entry shows whether there is a next page.
        entries = list(islice(self._iter_entries(after), ROWS_PER_PAGE + 1))
        next_cursor = entries[ROWS_PER_PAGE - 1].cursor if len(entries) > ROWS_PER_PAGE else None
        del entries[ROWS_PER_PAGE:]
        states_by_id = self._repository.load_review_states(entry.entity_id for entry in entries)
        rows = [self._build_row(entry, states_by_id[entry.entity_id]) for entry in entries]
        return ReviewPage(rows, next_cursor)

    def _iter_entries(self, cursor: Cursor | None) -> Iterator[QueueEntry]:
        """Yield the queue entries after `cursor`, but only the first entry of each group."""
        # A group may have 100,000 members, so the query skips groups that were already seen.
        seen_templates: set[str] = set()
        while entries := self._repository.load_queue_entries(
            self._filter, ROWS_PER_PAGE + 1, cursor, seen_templates
        ):
            for entry in entries:
                cursor = entry.cursor
                if entry.template is None or not (group_filter := self._get_group_filter(entry)):
                    yield entry
                elif entry.template not in seen_templates:
                    seen_templates.add(entry.template)
                    # The group's first entry may be on an earlier page.
                    if self._repository.load_queue_entries(group_filter, 1) == [entry]:
                        yield entry

    def _get_group_filter(self, entry: QueueEntry) -> Filter | None:
        is_grouped = entry.template is not None and self._filter.template is None
        return replace(self._filter, template=entry.template) if is_grouped else None

    def _build_row(self, entry: QueueEntry, state: EntityReviewState) -> ReviewRow:
        entity, language, cursor = state.entity, self._filter.language, entry.cursor
        key = Key(entity.id, language, cursor.field, cursor.action, cursor.value)
        proposal, group = state.get_proposal(key), None
        suggestion = key.value if key.action == "add" else None
        if proposal:
            suggestion = get_suggested_value(proposal, entity)
            group_filter, template = self._get_group_filter(entry), get_template(proposal)
            if group_filter and template and (group := self._load_group(group_filter, template)):
                suggestion = template.text
        status = self._filter.status
        return ReviewRow(
            key,
            status,
            result=state.get_decision(key).result if status == "accepted" else suggestion,
            suggestion=suggestion,
            proposal=proposal,
            confidence=format_confidence(proposal.confidence if proposal else None),
            explanation=explain_proposal(proposal, entity) if proposal else [],
            target_summary=summarize_entity(entity, language),
            context_summaries=summarize_for_reviewer(entity, self._reviewer_languages, language),
            statements=list_key_statements(entity, self._reviewer_languages),
            group=group,
        )

    def _load_group(self, group_filter: Filter, template: Template) -> Group | None:
        """Return the group that `group_filter` selects, or None if it has a single member."""
        _, *others = self._repository.load_queue_entries(group_filter, 1 + _MAX_GROUP_EXAMPLES)
        if not others:
            return None
        states_by_id = self._repository.load_review_states(entry.entity_id for entry in others)
        examples = [
            (self._get_display_name(states_by_id[entry.entity_id].entity), entry.cursor.value)
            for entry in others
        ]
        size = self._repository.count_matching(group_filter)
        return Group(template.key, size, bool(template.values_by_slot), examples)

    def _get_display_name(self, entity: Entity) -> str:
        summaries = summarize_for_reviewer(entity, self._reviewer_languages, self._filter.language)
        return next((summary.label for summary in summaries if summary.label), entity.id)
