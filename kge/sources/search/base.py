"""The base class of the search sources: engine lifecycle and result filtering."""

import asyncio
from contextlib import suppress
from typing import Self
from urllib.parse import unquote

import msgspec
import regex

from kge.data import load_data
from kge.errors import CallError, SourceUnavailableError
from kge.io import http
from kge.io.credentials import strip_query
from kge.languages.codes import LANGUAGES
from kge.languages.text import get_match_key
from kge.sources.base import PROBE_TIMEOUT_SECONDS, Source
from kge.sources.search.engines import ENGINES, MAX_RESULTS, EngineSettings
from kge.sources.search.results import MAX_TEXT_LENGTH, SearchResult
from kge.terms import Record, Request, Usage

# A run of non-word characters. An apostrophe, period or hyphen inside a word is part of the word.
_WORD_SEPARATOR = regex.compile(r"(?:(?!(?<=\w)['’.-]\w)[^\w\p{M}])+")
# A disambiguator or site name after a page's title, as in "Paris (band)" or "Paris - Wikipedia".
_TITLE_SUFFIX = regex.compile(r" (?:\(.*\)|[-–—|] .*)$")


class SearchSubject(Record, frozen=True):
    """The entity that a search is about, with what identifies its own Wikipedia article."""

    entity_id: str = msgspec.field(name="id")
    language: str
    article_title: str | None = msgspec.field(name="article")

    @classmethod
    def from_request(cls, request: Request) -> Self:
        language = LANGUAGES[request.gaps[0].language]
        return cls(request.entity.id, language.code, request.entity.sitelinks.get(language.site_id))


def strip_operators(text: str) -> str:
    """Return the words of `text`, without punctuation that an engine could parse as syntax."""
    return _WORD_SEPARATOR.sub(" ", text).strip()


def has_title(result: SearchResult, title: str) -> bool:
    """Return whether the result's title matches `title`, with or without its suffix."""
    return get_match_key(title) in {
        get_match_key(result.title),
        get_match_key(_TITLE_SUFFIX.sub("", result.title)),
    }


class SearchSource[SettingsT: EngineSettings, QuestionT](Source[SettingsT, QuestionT]):
    family = "search"
    is_remote = True

    async def start(self) -> None:
        self._session = http.open_session(self.context.contact)
        self._engine = ENGINES[self.settings.engine](self.settings, self._session)
        try:
            await self._probe_engine()
        except BaseException:
            await self._session.close()
            raise

    async def _probe_engine(self) -> None:
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._engine.probe(), PROBE_TIMEOUT_SECONDS)
        except CallError as error:
            if error.service_unavailable:
                raise SourceUnavailableError(
                    f"{strip_query(self._engine.url)}: {error}. {self._engine.unavailable_hint}"
                ) from error

    async def close(self) -> None:
        await self._session.close()

    def serves(self, language: str) -> bool:
        return ENGINES[self.settings.engine].supports_language(self.settings, language)

    def accepts_query(self, query: str) -> bool:
        return ENGINES[self.settings.engine].accepts_query(query)

    def estimate(self, question: QuestionT, *, at_most: bool = False) -> Usage:
        return Usage(requests=1, cost=(self.settings.price or 0) / 1000)

    async def fetch_independent_results(
        self, query: str, subject: SearchSubject
    ) -> list[SearchResult]:
        """Return the top results for `query`, without those that only repeat Wikidata."""
        excluded_sites = [
            *load_data("wikidata_mirrors")["domains"],
            # Only MediaWiki reports which item an article is about, so others get no Wikipedia.
            *([] if self.settings.engine == "mediawiki" else ["wikipedia.org"]),
            *self.settings.exclude,
        ]
        top_results = (
            result._replace(
                title=result.title[:MAX_TEXT_LENGTH], snippet=result.snippet[:MAX_TEXT_LENGTH]
            )
            for result in (await self._engine.search(query, subject.language))[:MAX_RESULTS]
        )
        return [
            result
            for result in top_results
            if not any(
                site in f"{unquote(result.url)} {result.display_url}".lower()
                for site in excluded_sites
            )
            and result.entity_id != subject.entity_id
            and not (subject.article_title and has_title(result, subject.article_title))
        ]
