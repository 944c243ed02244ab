"""The paper's `search` source, which proposes the terms that an engine highlights most often."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from kge.languages.codes import LANGUAGES
from kge.languages.text import get_match_key
from kge.sources.base import Context
from kge.sources.markers import InvalidTermError, validate_term
from kge.sources.search.base import SearchSource, SearchSubject, strip_operators
from kge.sources.search.engines import MAX_RESULTS, EngineSettings
from kge.sources.search.results import SearchResult
from kge.sources.sentences import get_entity_context, iter_english_names
from kge.sources.templates import fill_template, read_template
from kge.terms import Answer, Field, Record, Request, Vote

_MAX_VOTES = 5
_MIN_MENTIONS = 2


class HighlightSettings(EngineSettings):
    # The other engines highlight only the words of the query.
    engine: Literal["brave", "html"] = "brave"


class HighlightQuestion(Record, frozen=True):
    query: str
    name: str  # The English name.
    field: Field
    subject: SearchSubject


class HighlightSource(SearchSource[HighlightSettings, HighlightQuestion]):
    settings_type = HighlightSettings
    needs_classes = True

    def __init__(self, settings: HighlightSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._query_template = read_template(
            "search_query.txt", context.prompts, ("name", "description", "language")
        )

    def questions(self, request: Request) -> list[HighlightQuestion]:
        subject = SearchSubject.from_request(request)
        return [
            HighlightQuestion(query, name, field, subject)
            for field, name in iter_english_names(request)
            if strip_operators(name) and (query := self._build_query(name, request))
        ]

    def _build_query(self, name: str, request: Request) -> str | None:
        """Return a query within the engine's limits, without the description if necessary."""
        queries = (
            fill_template(
                self._query_template,
                name=strip_operators(name),
                description=strip_operators(description),
                language=strip_operators(LANGUAGES[request.gaps[0].language].name),
            ).replace(" ()", "")  # The parentheses of an empty description.
            for description in (get_entity_context(request, "en") or "", "")
        )
        return next(filter(self.accepts_query, queries), None)

    async def answer(self, questions: Sequence[HighlightQuestion]) -> list[Answer]:
        (question,) = questions
        results = await self.fetch_independent_results(question.query, question.subject)
        votes, rejections = [], []
        for mentions in _find_frequent_highlights(results, question.query):
            term, result = mentions[0]
            try:
                validate_term(term, question.name)
            except InvalidTermError as error:
                rejections.append(str(error))
            else:
                votes.append(
                    Vote(
                        question.subject.language,
                        question.field,
                        term,
                        origin="en",
                        strength=min(1, len(mentions) / MAX_RESULTS),
                        evidence={
                            "query": question.query,
                            "mentions": len(mentions),
                            "url": result.url,
                            "snippet": result.snippet,
                        },
                    )
                )
        return [Answer(tuple(votes), rejected=tuple(rejections))]


def _find_frequent_highlights(
    results: list[SearchResult], query: str
) -> list[list[tuple[str, SearchResult]]]:
    """Return the (term, result) mentions of each frequent highlight, the most frequent first.

    Highlights that consist only of words from `query` are ignored.
    """
    query_words = set(get_match_key(query).split())
    mentions_by_key = defaultdict(list)
    for result in results:
        for term in result.highlights:
            if not query_words.issuperset(get_match_key(strip_operators(term)).split()):
                mentions_by_key[get_match_key(term)].append((term, result))
    most_frequent = sorted(mentions_by_key.values(), key=len, reverse=True)[:_MAX_VOTES]
    return [mentions for mentions in most_frequent if len(mentions) >= _MIN_MENTIONS]
