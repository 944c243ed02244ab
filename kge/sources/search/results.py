"""Search results, and parsing them from HTML."""

import re
from typing import Annotated, NamedTuple

import soupsieve
from bs4 import BeautifulSoup, ParserRejectedMarkup, Tag, UnicodeDammit
from pydantic import AfterValidator

from kge.errors import CallError
from kge.languages.text import normalize_text
from kge.settings import Settings

# The limit for a title or snippet, in characters. Engines send a few hundred.
MAX_TEXT_LENGTH = 2000

# These far exceed any real page. Parsing and selection take time quadratic in them.
_MAX_TAGS = 50_000
_MAX_DEPTH = 200
_MAX_MATCHES = 50

_SURROGATE = re.compile(r"[\ud800-\udfff]")
# `_extract_snippet` delimits each highlight with the control characters STX and ETX.
_HIGHLIGHT = re.compile(r"\x02([^\x02\x03]*)\x03")
_SPACE_BETWEEN_HIGHLIGHTS = re.compile(r"\x03(\s*)\x02")


class SearchResult(NamedTuple):
    url: str
    title: str
    snippet: str
    highlights: tuple[str, ...] = ()
    display_url: str = ""  # The URL that the page prints; `url` is often the engine's redirect.
    entity_id: str | None = None  # The item that a wiki page is about.


def _validate_selector(selector: str) -> str:
    try:
        soupsieve.compile(selector)
    except soupsieve.SelectorSyntaxError as error:
        raise ValueError("not a CSS selector") from error
    return selector


Selector = Annotated[str, AfterValidator(_validate_selector)]


class Selectors(Settings):
    """CSS selectors for the parts of a result page."""

    result: Selector
    snippet: Selector
    no_results: Selector
    link: Selector = "a[href]"
    title: Selector = "h2, h3"
    shown_url: Selector = "cite, .result__url"
    highlight: Selector = "b, em, strong"


def parse_page(body: bytes, selectors: Selectors) -> list[SearchResult]:
    """Return the results on a page, or raise `CallError` if it is not a valid result page."""
    if body.count(b"<") > _MAX_TAGS:
        raise CallError(f"page with over {_MAX_TAGS:,} tags", transient=False)
    html = UnicodeDammit(body, is_html=True).unicode_markup
    # A page may declare any Python codec, and some yield surrogates, which cannot be stored.
    if html is None or _SURROGATE.search(html):
        raise CallError("garbled reply")
    page = _parse_html(html)
    elements = page.select(selectors.result, limit=_MAX_MATCHES)
    # A CAPTCHA page also has status 200, so an empty page must have the "no results" element.
    if not elements and not page.select_one(selectors.no_results):
        raise CallError(
            "blocked, or not a result page",
            hint="The engine blocks automated requests, or the `selectors` are outdated.",
        )
    return [_extract_result(element, selectors) for element in elements]


def parse_snippet(html: str) -> tuple[str, tuple[str, ...]]:
    """Return the text and the highlighted terms of an HTML snippet from a search API."""
    return _extract_snippet(_parse_html(f"<p>{html[:MAX_TEXT_LENGTH]}</p>"), "strong, b, em")


def _parse_html(html: str) -> BeautifulSoup:
    try:
        page = BeautifulSoup(html, "html.parser")
    except ParserRejectedMarkup:
        raise CallError("garbled reply") from None
    depths_by_id = {id(page): 0}
    for tag in page.find_all():
        depths_by_id[id(tag)] = depths_by_id[id(tag.parent)] + 1
    if max(depths_by_id.values()) > _MAX_DEPTH:
        raise CallError(f"page nested over {_MAX_DEPTH} deep", transient=False)
    return page


def _extract_result(element: Tag, selectors: Selectors) -> SearchResult:
    link, snippet = element.select_one(selectors.link), element.select_one(selectors.snippet)
    # Read these first, because `_extract_snippet` modifies the element.
    title = _select_text(element, selectors.title)
    display_url = _select_text(element, selectors.shown_url)
    text, highlights = _extract_snippet(snippet, selectors.highlight) if snippet else ("", ())
    url = str(link.get("href", "")) if link else ""
    return SearchResult(url, title, text, highlights, display_url)


def _select_text(element: Tag, selector: str) -> str:
    return normalize_text(match.get_text()) if (match := element.select_one(selector)) else ""


def _extract_snippet(snippet: Tag, highlight_selector: str) -> tuple[str, tuple[str, ...]]:
    """Return the snippet's text and highlighted terms.

    Engines highlight each word separately, so adjacent highlights are merged into one term.
    """
    text = normalize_text(snippet.get_text())
    for highlight in snippet.select(highlight_selector, limit=_MAX_MATCHES):
        highlight.insert_before("\x02")
        highlight.insert_after("\x03")
    delimited_text = _SPACE_BETWEEN_HIGHLIGHTS.sub(r"\1", snippet.get_text())
    return text, tuple(filter(None, map(normalize_text, _HIGHLIGHT.findall(delimited_text))))
