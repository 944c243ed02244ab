"""Inputs whose entities are fetched from a Wikibase: lists of IDs, and SPARQL queries."""

from collections.abc import Generator, Iterable, Sequence
from functools import partial
from itertools import batched
from pathlib import Path

import msgspec
from isal.isal_zlib import crc32

from kge.graph.ids import parse_reference
from kge.graph.inputs import LIVE_ORIGIN, Input, InputRecord, limit_malformed_rows
from kge.graph.notices import EntityOrNotice, Notice
from kge.graph.wikibase import IDS_PER_REQUEST, WikibaseClient
from kge.io.files import open_atomic
from kge.io.http import build_user_agent
from kge.io.run_files import QUERY_RESULT_FILE


class IdListInput(Input):
    """Entities fetched in batches. A record's identity is its IDs, because live entities change."""

    is_live = True

    def __init__(
        self,
        client: WikibaseClient,
        name: str,
        entries: Iterable[str | Notice],
        path: str | None = None,
    ) -> None:
        self.origin = f"{LIVE_ORIGIN}:{path}" if path else LIVE_ORIGIN
        build_user_agent(client.contact)  # Reports a missing contact before the sources start.
        self.name = name
        self.client = client
        self._set_entries(entries)
        self.fingerprint = str(crc32(msgspec.json.encode(self._entries)))

    def _set_entries(self, entries: Iterable[str | Notice]) -> None:
        self._entries = list(dict.fromkeys(limit_malformed_rows(entries)))
        self.size = len(self._entries)

    def read_records(self) -> Generator[InputRecord]:
        self.consumed_size = 0
        for batch in batched(self._entries, IDS_PER_REQUEST):
            self.consumed_size += len(batch)
            yield InputRecord(msgspec.json.encode(batch), partial(self._fetch_batch, batch))

    def _fetch_batch(self, batch: Sequence[str | Notice]) -> list[EntityOrNotice]:
        entity_ids = [entry for entry in batch if isinstance(entry, str)]
        fetched_items = iter(self.client.fetch_entities(entity_ids) if entity_ids else ())
        return [next(fetched_items) if isinstance(entry, str) else entry for entry in batch]


class SparqlInput(IdListInput):
    """The entities that a SPARQL query selects."""

    def __init__(self, client: WikibaseClient, query: str, path: str | None = None) -> None:
        super().__init__(client, "query", (), path)
        self.fingerprint = self._query = query
        self._result_path: Path | None = None

    def set_run_directory(self, directory: Path) -> None:
        checksum = f"{crc32(self._query.encode()):08x}"
        self._result_path = directory / QUERY_RESULT_FILE.format(checksum=checksum)

    def read_records(self) -> Generator[InputRecord]:
        graph_url = self.client.settings.graph_url
        self._set_entries(parse_reference(uri, graph_url, self.name) for uri in self._load_uris())
        yield from super().read_records()

    def _load_uris(self) -> list[str]:
        """Execute the query once per run and store its result, which changes over time."""
        if self._result_path and self._result_path.is_file():
            return self._result_path.read_text(encoding="utf-8").splitlines()
        uris = self.client.select_uris(self._query)
        if self._result_path:
            with open_atomic(self._result_path) as file:
                file.writelines(f"{uri}\n" for uri in uris)
        return uris
