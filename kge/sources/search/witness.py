"""The `witness` source: scores a candidate by the pages that mention it near the source name."""

from collections.abc import Sequence

import regex
from pydantic import PositiveInt

from kge.languages.word_boundaries import UNSPACED_SCRIPT_CLASS
from kge.sources.search.base import SearchSource, SearchSubject, has_title, strip_operators
from kge.sources.search.engines import EngineSettings
from kge.terms import Answer, Evidence, Record, Request, Score, Term

_MAX_DISTANCE_CHARACTERS = 150
# Pages in any language quote the English name, so a copy of the source name proves little.
_COPIED_NAME_WEIGHT = 0.15
# A character that would extend a word. It excludes scripts that are written without spaces, and
# Korean, which attaches particles to a name.
_WORD_CHARACTER = rf"[[\w\p{{M}}]--[{UNSPACED_SCRIPT_CLASS}\p{{Hangul}}]]"


class WitnessSettings(EngineSettings):
    candidates: PositiveInt = 3  # The number of top names to look up per entity and language.


class WitnessQuestion(Record, frozen=True):
    candidate: Term
    source_name: str
    subject: SearchSubject


class WitnessSource(SearchSource[WitnessSettings, WitnessQuestion]):
    settings_type = WitnessSettings
    is_judge = True

    def questions(self, request: Request) -> list[WitnessQuestion]:
        labels = request.entity.labels
        source_name = request.entity.english_label or (labels[min(labels)] if labels else "")
        if not strip_operators(source_name):
            return []
        names = [
            term
            for term in request.candidates
            if term.field != "description"
            and strip_operators(term.value)
            and self.accepts_query(_build_query(term.value, source_name))
        ]
        return [
            WitnessQuestion(name, source_name, SearchSubject.from_request(request))
            for name in names[: self.settings.candidates]
        ]

    async def answer(self, questions: Sequence[WitnessQuestion]) -> list[Answer]:
        (question,) = questions
        candidate, source_name = question.candidate, question.source_name
        query = _build_query(candidate.value, source_name)
        pages = [
            result
            for result in await self.fetch_independent_results(query, question.subject)
            # The entity's own article is already excluded, so one with this title is a namesake's.
            if not (self.settings.engine == "mediawiki" and has_title(result, candidate.value))
            and _is_mentioned_near(candidate.value, source_name, result.snippet)
        ]
        evidence: Evidence = {"query": query, "pages": len(pages)}
        if pages:
            evidence |= {"url": pages[0].url, "snippet": pages[0].snippet}
        weight = _COPIED_NAME_WEIGHT if candidate.value.casefold() == source_name.casefold() else 1
        value = round(weight * (1 - 0.5 ** len(pages)), 3)
        score = Score(candidate.language, candidate.field, candidate.value, value, evidence)
        return [Answer(scores=(score,))]


def _build_query(*names: str) -> str:
    return " ".join(dict.fromkeys(f'"{strip_operators(name)}"' for name in names))


def _is_mentioned_near(name: str, source_name: str, text: str) -> bool:
    """Return whether `text` mentions `name` near `source_name`.

    A mention inside the source name, such as "York" in "New York", does not count.
    """
    name_spans, source_spans = _find_mentions(name, text), _find_mentions(source_name, text)
    if name.casefold() == source_name.casefold():
        return bool(name_spans)
    return any(
        not (source_start <= start and end <= source_end)
        and max(start - source_end, source_start - end) <= _MAX_DISTANCE_CHARACTERS
        for start, end in name_spans
        for source_start, source_end in source_spans
    )


def _find_mentions(name: str, text: str) -> list[tuple[int, int]]:
    pattern = f"(?<!{_WORD_CHARACTER}){regex.escape(name)}(?!{_WORD_CHARACTER})"
    return [match.span() for match in regex.finditer(pattern, text, regex.IGNORECASE | regex.V1)]
