"""A client for a live Wikibase: entities by ID, and IDs by SPARQL query."""

import logging
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Any

import msgspec
from pydantic import PositiveFloat, PositiveInt

from kge.concurrency import run_on_shared_loop
from kge.errors import CallError, InputError
from kge.graph.json_objects import MAX_OBJECT_BYTES
from kge.graph.notices import MALFORMED, EntityOrNotice, Notice
from kge.graph.wikibase_json import parse_entities
from kge.io import http
from kge.io.credentials import strip_query
from kge.io.http_errors import StatusError, create_mediawiki_error
from kge.io.retry import CallLimits, RetryExecutor

log = logging.getLogger(__name__)

WIKIDATA_URL = "https://www.wikidata.org"
# The second endpoint is being retired, but it alone has Blazegraph's extensions to SPARQL.
_WIKIDATA_SPARQL_URLS = (
    "https://query-next.wikidata.org/sparql",
    "https://query.wikidata.org/sparql",
)
IDS_PER_REQUEST = 50
ALL_PROPS = "info|labels|descriptions|aliases|claims|sitelinks"  # For `wbgetentities`.
# How Blazegraph and QLever report a timeout, with status 500 and 429 respectively.
_QUERY_TIMEOUT_MESSAGE = re.compile("TimeoutException|timed out")
_QUERY_TIMEOUT_HINT = "Add a filter or LIMIT to the query."


class WikibaseSettings(CallLimits):
    url: http.Url = WIKIDATA_URL  # The site, or its api.php.
    api: http.Url | None = None  # Overrides the action API endpoint derived from `url`.
    sparql: http.Url | None = None  # Overrides the SPARQL endpoint derived from `url`.
    maxlag: int | None = None
    # Whether IDs such as P31 and Q5 have the same meaning on this Wikibase as on Wikidata.
    wikidata_ids: bool = False
    timeout: PositiveFloat | None = 90
    attempts: PositiveInt = 8
    # Wikimedia allows 200 requests per minute across its sites, shared with the search source.
    per_minute: PositiveFloat | None = 70

    @property
    def graph_url(self) -> str:
        """The canonical URL of the site, which identifies the graph."""
        site_url = strip_query(self.url).rstrip("/").removesuffix("/api.php").removesuffix("/w")
        is_wikidata = site_url.partition("://")[2].removeprefix("www.") == "wikidata.org"
        return WIKIDATA_URL if is_wikidata else site_url

    @property
    def api_url(self) -> str:
        if self.api or strip_query(self.url).endswith("/api.php"):
            return self.api or self.url
        return self._build_url("/w/api.php")

    @property
    def sparql_urls(self) -> tuple[str, ...]:
        """The SPARQL endpoints, in the order in which they are tried."""
        if self.graph_url == WIKIDATA_URL and not self.sparql:
            return _WIKIDATA_SPARQL_URLS
        return (self.sparql or self._build_url("/query/sparql"),)

    @property
    def has_wikidata_ids(self) -> bool:
        return self.wikidata_ids or self.graph_url == WIKIDATA_URL

    def _build_url(self, path: str) -> str:
        """Return the URL of `path` on the site, with the query of `url`, which may hold a key."""
        return self.graph_url + path + self.url.removeprefix(strip_query(self.url))


class _ApiError(msgspec.Struct):
    code: str
    id: str | None = None


class _EntitiesResponse(msgspec.Struct):
    entities: dict[str, msgspec.Raw] = {}
    error: _ApiError | None = None
    warnings: dict[str, Any] = {}


class _SparqlResults(msgspec.Struct):
    bindings: list[dict[str, dict[str, Any]]]


class _SparqlResponse(msgspec.Struct):
    head: dict[str, list[str]]
    results: _SparqlResults


class WikibaseClient:
    """A blocking client, like a file reader. Raises `InputError` when retries are exhausted."""

    def __init__(self, settings: WikibaseSettings, contact: str | None) -> None:
        self.settings = settings
        self.contact = contact
        self._executor = RetryExecutor(settings)

    def fetch_entities(
        self, entity_ids: Sequence[str], props: str = ALL_PROPS
    ) -> list[EntityOrNotice]:
        """Return one item per ID, in order, for up to `IDS_PER_REQUEST` IDs. Follow redirects."""
        return [
            parse_entities(document, self.settings.graph_url, is_response_member=True)[0]
            if isinstance(document, bytes)
            else document
            for document in self.fetch_documents(entity_ids, props)
        ]

    def fetch_documents(
        self, entity_ids: Sequence[str], props: str = ALL_PROPS
    ) -> list[bytes | Notice]:
        """Return the unparsed JSON of each entity, or a notice if the API rejects its ID."""
        response = self._call_with_retries(
            partial(self._request_entities, entity_ids, props), self.settings.api_url
        )
        if response.error and len(entity_ids) > 1:
            # One invalid ID fails the request. Isolate it, or bisect if the error does not name it.
            invalid_id = response.error.id
            index = (
                entity_ids.index(invalid_id) if invalid_id in entity_ids else len(entity_ids) // 2
            )
            batches = (entity_ids[:index], [entity_ids[index]], entity_ids[index + 1 :])
            return self._fetch_batches(batches, props)
        documents_by_id: dict[str, bytes | Notice] = {
            entity_id: bytes(document) for entity_id, document in response.entities.items()
        }
        omitted_ids = [entity_id for entity_id in entity_ids if entity_id not in documents_by_id]
        if omitted_ids and len(entity_ids) == 1:
            problem = "does not accept the id" if response.error else "is unable to send the entity"
            return [Notice(MALFORMED, f"{self.settings.graph_url}: it {problem} {entity_ids[0]}")]
        # Wikibase omits the entities that exceed its limit on the size of a response.
        split_index = len(omitted_ids) // 2 if len(omitted_ids) == len(entity_ids) else 0
        documents = self._fetch_batches(
            (omitted_ids[:split_index], omitted_ids[split_index:]), props
        )
        documents_by_id.update(zip(omitted_ids, documents, strict=True))
        return [documents_by_id[entity_id] for entity_id in entity_ids]

    def _fetch_batches(self, batches: Iterable[Sequence[str]], props: str) -> list[bytes | Notice]:
        return [
            document
            for batch in batches
            if batch
            for document in self.fetch_documents(batch, props)
        ]

    def select_uris(self, query: str) -> list[str]:
        """Execute a SPARQL query, and return the URIs of the first column that has any."""
        response = self._execute_query(query)
        for variable in response.head.get("vars", ()):
            cells = [row[variable] for row in response.results.bindings if variable in row]
            if uris := [str(cell.get("value")) for cell in cells if cell.get("type") == "uri"]:
                return uris
        if response.results.bindings:
            raise InputError("The query selects no entities. Select ?item, not only its label.")
        return []

    def _execute_query(self, query: str) -> _SparqlResponse:
        """Return the response of the first endpoint that answers `query`."""
        errors = []
        for url in self.settings.sparql_urls:
            try:
                # A query that timed out would time out again, and count against the user's quota.
                return self._call_with_retries(
                    partial(self._request_query, url, query), url, retry_timeouts=False
                )
            except InputError as error:
                log.debug("SPARQL endpoint failed: %s", error)
                errors.append(error)
        raise InputError("\n".join(map(str, errors))) from errors[0].__cause__

    def _call_with_retries[T](
        self, function: Callable[[], Awaitable[T]], url: str, *, retry_timeouts: bool = True
    ) -> T:
        try:
            return run_on_shared_loop(
                self._executor.call_with_retries(function, retry_timeouts=retry_timeouts)
            )
        except CallError as error:
            advice = (
                "Check the query."
                if error.about_question
                else "Run the same command again to resume."
            )
            message = " ".join(filter(None, (f"{strip_query(url)}: {error}.", error.hint, advice)))
            raise InputError(message) from error

    async def _request_entities(self, entity_ids: Sequence[str], props: str) -> _EntitiesResponse:
        # `languagefallback` is omitted, because fallback terms would hide the gaps.
        params = {
            "action": "wbgetentities",
            "format": "json",
            "ids": "|".join(entity_ids),
            "props": props,
        }
        if self.settings.maxlag is not None:
            params["maxlag"] = str(self.settings.maxlag)
        async with http.open_session(self.contact) as session:
            body = await http.fetch_body(
                session,
                self.settings.api_url,
                params=params,
                max_bytes=MAX_OBJECT_BYTES,
                allow_redirects=True,
            )
        response = http.decode_response(body, _EntitiesResponse)
        if response.error and response.error.code != "no-such-entity":
            raise create_mediawiki_error(response.error.code)
        if not (response.error or response.warnings or response.entities.keys() & entity_ids):
            raise CallError("incomplete reply")
        return response

    async def _request_query(self, url: str, query: str) -> _SparqlResponse:
        try:
            async with http.open_session(self.contact) as session:
                body = await http.fetch_body(
                    session,
                    url,
                    form={"query": query},
                    accept="application/sparql-results+json",
                    max_bytes=4 * MAX_OBJECT_BYTES,
                )
        except StatusError as error:
            if error.status_code == 504 or _QUERY_TIMEOUT_MESSAGE.search(error.body):
                raise CallError(
                    "the query timed out", about_question=True, hint=_QUERY_TIMEOUT_HINT
                ) from None
            raise
        try:
            return http.decode_response(body, _SparqlResponse)
        except CallError:
            # The service truncates the response when a query times out. The rows received so far
            # must not be mistaken for the complete result.
            raise CallError(
                "truncated SPARQL response, probably a query timeout",
                about_question=True,
                hint=_QUERY_TIMEOUT_HINT,
            ) from None
