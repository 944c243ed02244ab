"""Grouping of the input into chunks of work items, each committed in one transaction."""

import logging
from collections.abc import AsyncGenerator, Iterable
from itertools import islice

from kge.concurrency import run_in_thread
from kge.config.schema import Config
from kge.errors import InputError
from kge.graph.filtering import EntityIdSet, filter_entity
from kge.graph.gaps import find_gaps
from kge.graph.notices import DUPLICATE, MALFORMED, EntityOrNotice, Notice
from kge.graph.reader import EntityReader
from kge.pipeline.reliability_sample import ReliabilitySample
from kge.storage.chunk import Chunk
from kge.storage.pair_conflicts import iter_existing_pair_hashes
from kge.storage.state import RunState
from kge.terms import Entity, WorkItem

log = logging.getLogger(__name__)

_ITEMS_PER_READ = 128
# A chunk ends when it reaches either size. The second applies where few entities have gaps.
_GAPS_PER_CHUNK = 512
_INPUT_ITEMS_PER_CHUNK = 8192


class ChunkReader:
    def __init__(
        self,
        reader: EntityReader,
        config: Config,
        stored_ids: Iterable[str] = (),
        state: RunState | None = None,
    ) -> None:
        """Read from `reader`. A resumed run passes its `stored_ids`, which are duplicates."""
        self.sample = ReliabilitySample(config, state)
        # The error that ended reading early. Items before it are still yielded.
        self.error: InputError | None = None
        self._reader = reader
        self._config = config
        self._requested_fields = config.requested_fields
        self._seen_ids = EntityIdSet()
        for entity_id in stored_ids:
            self._seen_ids.add(entity_id)

    async def iter_chunks(self) -> AsyncGenerator[Chunk]:
        while chunk := await self._read_chunk():
            yield chunk

    async def _read_chunk(self) -> Chunk | None:
        next_position = self._reader.position.entity_count + 1
        chunk = Chunk(is_sample=self.sample.includes_position(next_position))
        while (
            count_gaps(chunk) < _GAPS_PER_CHUNK
            and chunk.item_count < _INPUT_ITEMS_PER_CHUNK
            and not self.error
            and (items := await run_in_thread(self._read_batch))
        ):
            self._add_items(chunk, items)
        self.sample.add_hidden_labels(chunk)
        return chunk if chunk.item_count else None

    def _read_batch(self) -> list[EntityOrNotice]:
        items: list[EntityOrNotice] = []
        try:
            for item in islice(self._reader, _ITEMS_PER_READ):
                items.append(item)
        except InputError as error:
            self.error = error
        return items

    def _add_items(self, chunk: Chunk, items: list[EntityOrNotice]) -> None:
        """Add `items`, which must be the batch that the reader returned last."""
        chunk.item_count += len(items)
        chunk.end_position = self._reader.position
        position = chunk.end_position.entity_count - sum(isinstance(item, Entity) for item in items)
        for item in items:
            if isinstance(item, Notice):
                _add_notice(chunk, item)
            else:
                position += 1
                self._add_entity(chunk, item, position)

    def _add_entity(self, chunk: Chunk, entity: Entity, position: int) -> None:
        if not self._seen_ids.add(entity.id):
            _add_notice(chunk, Notice(DUPLICATE, entity.id))
            return
        chunk.positions_by_id[entity.id] = position
        chunk.counts["input", "entities"] += 1
        config = self._config
        item = filter_entity(
            entity, config.skip, has_wikidata_ids=self._config.wikibase.has_wikidata_ids
        )
        if isinstance(item, Notice):
            _add_notice(chunk, item)
            return
        for language in config.to:
            scope = f"language:{language}"
            chunk.counts[scope, "labelled" if language in item.labels else "unlabelled"] += 1
            chunk.counts[scope, "described"] += language in item.descriptions
        self.sample.add_entity(item, position)
        chunk.pair_hashes += iter_existing_pair_hashes(item, config.to)
        if gaps := find_gaps(item, config.to, self._requested_fields, audit=config.audit):
            chunk.work_items_by_position[position] = WorkItem(item, gaps)


def count_gaps(chunk: Chunk) -> int:
    return sum(len(item.gaps) for item in chunk.work_items_by_position.values())


def _add_notice(chunk: Chunk, notice: Notice) -> None:
    chunk.counts["skipped", notice.kind] += 1
    chunk.notices.append((notice.kind, notice.detail))
    if notice.kind == MALFORMED:
        log.warning("Malformed input at %s", notice.detail)
