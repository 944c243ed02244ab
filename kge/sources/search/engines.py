"""Search engine clients and their settings."""

import asyncio
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, Self
from urllib.parse import quote, quote_plus, urljoin

import aiohttp
import msgspec
from protego import Protego
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from kge.data import load_data
from kge.errors import CallError
from kge.io import http
from kge.io.http_errors import StatusError, create_mediawiki_error
from kge.io.resources import CONFIGS_DIRECTORY
from kge.languages.codes import LANGUAGES, get_base_code
from kge.settings import read_toml
from kge.sources.base import SourceSettings
from kge.sources.budget import PricedSourceSettings
from kge.sources.search.results import SearchResult, Selectors, parse_page, parse_snippet

MAX_RESULTS = 10


class EngineSettings(PricedSourceSettings):
    engine: Literal["mediawiki", "searxng", "brave", "html"] = "mediawiki"
    url: http.Url | None = None
    api_key_env: str = Field("BRAVE_API_KEY", pattern=r"^[A-Z_][A-Z0-9_]*$")
    layout: str | None = None  # A table of configs/search/pages.toml, with default `selectors`.
    selectors: Selectors | None = None
    exclude: tuple[str, ...] = ()  # Sites to ignore, in addition to Wikidata and its mirrors.
    price: NonNegativeFloat | None = None  # Per thousand requests.
    concurrency: PositiveInt = 2
    per_minute: PositiveFloat | None = 60
    timeout: PositiveFloat | None = 30

    operational = SourceSettings.operational | {"api_key_env", "price"}

    @model_validator(mode="before")
    @classmethod
    def _apply_layout(cls, table: dict[str, Any]) -> dict[str, Any]:
        if "layout" not in table:
            return table
        layouts = read_toml(CONFIGS_DIRECTORY / "search" / "pages.toml")
        if str(table["layout"]) not in layouts:
            raise ValueError(f"layout must be one of {', '.join(layouts)}")
        return table | {"selectors": layouts[table["layout"]] | dict(table.get("selectors", {}))}

    @model_validator(mode="after")
    def _check_required_keys(self) -> Self:
        if self.engine == "html" and not (self.selectors and "{query}" in (self.url or "")):
            raise ValueError(
                "the html engine requires a `url` with {query}, and `layout` or `selectors`"
            )
        if self.engine == "searxng" and not self.url:
            raise ValueError("the searxng engine requires the `url` of your SearXNG server")
        return self

    def find_missing_prices(self) -> list[str]:
        return ["price"] if self.engine == "brave" and self.price is None else []


class SearchEngine(ABC):
    default_url: ClassVar[str] = ""
    unavailable_hint: ClassVar[str] = "Check `url` and the network connection."
    max_query_length: ClassVar[int] = 2000
    max_query_words: ClassVar[int] = 1000

    def __init__(self, settings: EngineSettings, session: aiohttp.ClientSession) -> None:
        self.url = settings.url or self.default_url
        self._settings = settings
        self._session = session

    @classmethod
    def supports_language(cls, settings: EngineSettings, language: str) -> bool:
        return True

    @classmethod
    def accepts_query(cls, query: str) -> bool:
        return len(query) <= cls.max_query_length and len(query.split()) <= cls.max_query_words

    @abstractmethod
    async def search(self, query: str, language: str) -> list[SearchResult]: ...

    async def probe(self) -> None:
        """Raise an error if the engine is unusable, without making a billed request."""
        await self.search("kge", "en")


class _MediaWikiPage(msgspec.Struct):
    title: str
    snippet: str = ""
    pageprops: dict[str, Any] = {}


class _MediaWikiQuery(msgspec.Struct):
    search: list[_MediaWikiPage]
    pages: list[_MediaWikiPage] = []


class _MediaWikiResponse(msgspec.Struct):
    query: _MediaWikiQuery | None = None
    error: dict[str, Any] = {}


class MediaWikiEngine(SearchEngine):
    default_url = "https://{wiki}.wikipedia.org/w/api.php"
    max_query_length = 300  # CirrusSearch's limit.

    @classmethod
    def supports_language(cls, settings: EngineSettings, language: str) -> bool:
        """Return whether `language` has a Wikipedia. A configured `url` is always queried."""
        subdomain = LANGUAGES[language].wikipedia_subdomain
        return bool(settings.url) or subdomain in load_data("wikipedias")["subdomains"]

    async def search(self, query: str, language: str) -> list[SearchResult]:
        subdomain = LANGUAGES[language].wikipedia_subdomain
        url = self.url.replace("{wiki}", load_data("wikipedias")["moved"].get(subdomain, subdomain))
        search_params = {"srsearch": query, "srwhat": "text", "srlimit": str(MAX_RESULTS)}
        # The search runs twice: the list has the snippets, and the generator has the item IDs.
        params = {
            "action": "query",
            "format": "json",
            "formatversion": "2",
            "list": "search",
            **search_params,
            "generator": "search",
            "prop": "pageprops",
            "ppprop": "wikibase_item",
            **{f"g{key}": value for key, value in search_params.items()},
        }
        body = await http.fetch_body(self._session, url, params=params)
        response = http.decode_response(body, _MediaWikiResponse)
        if response.query is None:
            raise (
                create_mediawiki_error(str(response.error["code"]))
                if "code" in response.error
                else CallError("garbled reply")
            )
        entity_ids_by_title = {
            page.title: page.pageprops.get("wikibase_item") for page in response.query.pages
        }
        return [
            SearchResult(
                url=urljoin(url, f"index.php?title={quote(page.title)}"),
                title=page.title,
                snippet=parse_snippet(page.snippet)[0],
                entity_id=entity_ids_by_title.get(page.title),
            )
            for page in response.query.search[:MAX_RESULTS]
        ]


class _WebHit(msgspec.Struct):
    url: str
    title: str = ""
    content: str | None = None  # SearXNG's snippet.
    description: str = ""  # Brave's snippet.


class _SearxngResponse(msgspec.Struct):
    results: list[_WebHit]
    unresponsive_engines: list[Any] = []


class SearxngEngine(SearchEngine):
    unavailable_hint = "Check `url`, and list `json` under `search.formats` in SearXNG's settings."

    async def search(self, query: str, language: str) -> list[SearchResult]:
        params = {"q": query, "format": "json", "language": get_base_code(language)}
        body = await http.fetch_body(
            self._session, http.append_path(self.url, "/search"), params=params
        )
        response = http.decode_response(body, _SearxngResponse)
        if response.unresponsive_engines and not response.results:
            raise CallError("its engines did not respond")
        return [SearchResult(hit.url, hit.title, hit.content or "") for hit in response.results]


class _BraveSection(msgspec.Struct):
    results: list[_WebHit] = []


class _BraveResponse(msgspec.Struct):
    type: Literal["search"]
    web: _BraveSection = msgspec.field(default_factory=_BraveSection)


class BraveEngine(SearchEngine):
    default_url = "https://api.search.brave.com/res/v1/web/search"
    max_query_length = 400
    max_query_words = 50

    async def probe(self) -> None:
        http.read_api_key(self._settings.api_key_env)

    async def search(self, query: str, language: str) -> list[SearchResult]:
        # `search_lang` is omitted: it accepts only a short list of Brave's own language codes.
        params = {"q": query, "count": str(MAX_RESULTS), "text_decorations": "true"}
        key_header = {"X-Subscription-Token": http.read_api_key(self._settings.api_key_env)}
        try:
            body = await http.fetch_body(
                self._session,
                self.url,
                params=params,
                accept="application/json",
                key_header=key_header,
            )
        except StatusError as error:
            if "SUBSCRIPTION_TOKEN_INVALID" not in error.body:
                raise
            # Brave reports a wrong key with status 422, as if the query were invalid.
            raise CallError(
                "invalid API key",
                transient=False,
                service_unavailable=True,
                hint=f"Check the environment variable {self._settings.api_key_env}.",
            ) from None
        return [
            SearchResult(hit.url, hit.title, *parse_snippet(hit.description))
            for hit in http.decode_response(body, _BraveResponse).web.results[:MAX_RESULTS]
        ]


class HtmlEngine(SearchEngine):
    """Scrapes an engine's result pages, as far as its robots.txt allows."""

    unavailable_hint = "Use an engine that allows automated requests, such as Brave's API."

    def __init__(self, settings: EngineSettings, session: aiohttp.ClientSession) -> None:
        super().__init__(settings, session)
        self._robots_rules: Protego | None = None
        self._crawl_lock = asyncio.Lock()

    async def probe(self) -> None:
        await self._enforce_robots_rules(self._build_url("kge", "en"))

    async def search(self, query: str, language: str) -> list[SearchResult]:
        url = self._build_url(query, language)
        await self._enforce_robots_rules(url)
        assert self._settings.selectors
        body = await http.fetch_body(self._session, url)
        return await asyncio.to_thread(parse_page, body, self._settings.selectors)

    def _build_url(self, query: str, language: str) -> str:
        url = self.url.replace("{language}", get_base_code(language))
        return url.replace("{query}", quote_plus(query))

    async def _enforce_robots_rules(self, url: str) -> None:
        """Raise `CallError` if robots.txt disallows `url`, else wait for its crawl delay."""
        async with self._crawl_lock:
            if self._robots_rules is None:
                self._robots_rules = Protego.parse(await self._fetch_robots_txt(url))
            if not self._robots_rules.can_fetch(url, "kge"):
                raise CallError(
                    "forbidden by robots.txt", transient=False, service_unavailable=True
                )
            await asyncio.sleep(self._robots_rules.crawl_delay("kge") or 0)

    async def _fetch_robots_txt(self, url: str) -> str:
        try:
            body = await http.fetch_body(
                self._session, urljoin(url, "/robots.txt"), allow_redirects=True
            )
        except CallError as error:
            # An unreachable robots.txt disallows everything; a missing one allows everything.
            if error.transient:
                raise
            return ""
        return body.decode("utf-8-sig", "replace")


ENGINES: dict[str, type[SearchEngine]] = {
    "mediawiki": MediaWikiEngine,
    "searxng": SearxngEngine,
    "brave": BraveEngine,
    "html": HtmlEngine,
}
