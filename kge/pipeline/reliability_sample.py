"""The part of the input on which the reliability of sources is measured.

It ends a fixed number of entities after the first gap. Within it, some existing labels are
requested as if they were missing, and pass through the cache, budget and store like any gap.
"""

from collections import defaultdict

from kge.config.schema import Config
from kge.ranking.reliability_measurement import MAX_HIDDEN_LABELS
from kge.sources.registry import load_source_class
from kge.storage.chunk import Chunk
from kge.storage.state import RunState
from kge.terms import Entity, Gap, WorkItem

_SAMPLE_ENTITY_COUNT = 2048
# The run's counters, by which a resumed run continues the same sample.
_END_SCOPE, _END_COUNTER = "sample", "end_position"
_HIDDEN_SCOPE = "hidden_labels"


def has_measured_source(config: Config) -> bool:
    return any(
        load_source_class(settings.type).kind == "generic" and not settings.trusted
        for settings in config.sources.values()
    )


def get_sample_end_position(state: RunState) -> int:
    return state.get_counts(_END_SCOPE).get(_END_COUNTER, _SAMPLE_ENTITY_COUNT)


class ReliabilitySample:
    def __init__(self, config: Config, state: RunState | None) -> None:
        """Continue the sample of the stored run with `state`, if there is one."""
        self._is_needed = has_measured_source(config)
        self._languages = config.to if "label" in config.requested_fields else ()
        self._end_position = state.get_counts(_END_SCOPE).get(_END_COUNTER) if state else None
        self._hidden_counts = defaultdict(int, state.get_counts(_HIDDEN_SCOPE) if state else {})
        # The first entities of the current chunk that have a label, by language and position.
        self._labeled_entities: defaultdict[str, dict[int, Entity]] = defaultdict(dict)

    @property
    def hidden_label_count(self) -> int:
        return sum(self._hidden_counts.values())

    def includes_position(self, position: int) -> bool:
        return self._is_needed and (self._end_position is None or position <= self._end_position)

    def add_entity(self, entity: Entity, position: int) -> None:
        if self.includes_position(position):
            for language in entity.labels.keys() & self._languages:
                entities = self._labeled_entities[language]
                if len(entities) < MAX_HIDDEN_LABELS and len(entity.labels) > 1:
                    entities[position] = entity

    def add_hidden_labels(self, chunk: Chunk) -> None:
        """Request up to one existing label per missing one, from the entities added to `chunk`."""
        work_items = chunk.work_items_by_position
        if self._is_needed and work_items and self._end_position is None:
            self._end_position = min(work_items) - 1 + _SAMPLE_ENTITY_COUNT
            chunk.counts[_END_SCOPE, _END_COUNTER] = self._end_position
        for language, entities in sorted(self._labeled_entities.items()):
            count = min(
                chunk.counts[f"language:{language}", "unlabelled"],
                MAX_HIDDEN_LABELS - self._hidden_counts[language],
            )
            for position, entity in list(entities.items())[:count]:
                work_item = work_items.get(position, WorkItem(entity, ()))
                work_items[position] = _request_label(work_item, language)
                self._hidden_counts[language] += 1
                chunk.counts[_HIDDEN_SCOPE, language] += 1
        self._labeled_entities.clear()
        chunk.work_items_by_position = dict(sorted(work_items.items()))


def _request_label(work_item: WorkItem, language: str) -> WorkItem:
    fields_by_language = {gap.language: gap.fields for gap in work_item.gaps}
    if "label" not in (fields := fields_by_language.get(language, ())):
        fields_by_language[language] = ("label", *fields)
    return WorkItem(
        work_item.entity, tuple(Gap(*gap) for gap in sorted(fields_by_language.items()))
    )
