"""Distinguishes a term from a language model's abstentions, refusals and commentary."""

import re
from itertools import chain

from kge.data import load_data
from kge.errors import CallError
from kge.languages.text import normalize_text
from kge.sources.markers import InvalidTermError, validate_term

_UNKNOWN_PHRASES = chain.from_iterable(load_data("llm_languages")["unknown_phrases"].values())
# A phrase that means "unknown", or nothing but punctuation.
_ABSTENTION = re.compile(
    rf"(?:{'|'.join(map(re.escape, _UNKNOWN_PHRASES))}|[-?.…]*)\.?", re.IGNORECASE
)
# The prompts are in English, so refusals and commentary are too.
_REFUSAL = re.compile(
    r"\b(?:sorry|i apologi[sz]e|as an? (?:ai|language model)"
    r"|i(?: can ?not| can['’]t| won['’]t|(?: am|['’]m) (?:unable|not able)))\b",
    re.IGNORECASE,
)
# What gateways send in place of a completion, with status 200.
_SERVICE_ERROR = re.compile(
    r"^\W*error\b\W*[:\d]|\b(?:overloaded|rate.limit(?:ed| exceeded| reached)|too many requests"
    r"|try again|(?:service|temporarily|currently) (?:is )?unavailable|(?:server|internal) error"
    r"|error (?:has )?occurred|something went wrong|bad gateway|timed out|gateway time.?out"
    r"|quota exceeded|exceeded your|at capacity|server is busy)\b",
    re.IGNORECASE,
)
_PREAMBLE = re.compile(
    r"^(?:sure|certainly|of course|here (?:is|are)|here['’]s)\b|^(?:answer|name|label|translation):"
    r"|\b(?:name|translation|label|answer)\b.*(?:\bis\b|would be|:)"
    r"|\b(?:is called|is known as|translates? (?:to|as)|because)\b",
    re.IGNORECASE,
)


def check_for_error_message(text: str, source_names: tuple[str, ...]) -> None:
    """Raise `CallError` if `text`, unlike `source_names`, is an error message or an apology.

    Neither can be told from a temporary outage, so neither may be cached as an answer.
    """
    for pattern, reason in ((_SERVICE_ERROR, "error message"), (_REFUSAL, "refusal")):
        if pattern.search(text[:1000]) and not any(map(pattern.search, source_names)):
            raise CallError(reason, about_question=pattern is _REFUSAL)


def _classify_prose(text: str) -> str | None:
    """Return "refusal" or "preamble" if `text` is commentary rather than a term, else None."""
    if _REFUSAL.search(text):
        return "refusal"
    return "preamble" if _PREAMBLE.search(text[:1000]) else None


def parse_term(text: str, source_names: tuple[str, ...]) -> str | None:
    """Return the term in `text`, or None if the model abstained, or raise `InvalidTermError`.

    `source_names` are the names in the prompt. A term that resembles them is accepted even if it
    looks like commentary, since "Sorry" and "Unknown" are also titles.
    """
    term = normalize_text(text)
    if term in map(normalize_text, source_names):
        return term
    if _ABSTENTION.fullmatch(term):
        return None
    if (reason := _classify_prose(term)) and not any(map(_classify_prose, source_names)):
        raise InvalidTermError(reason)
    if "\n" in text.strip():
        raise InvalidTermError("preamble")
    if source_names:
        validate_term(term, max(source_names, key=len))
    return term
