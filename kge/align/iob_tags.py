"""Building sentences from tokens with IOB2, IOB1 or BIOES tags."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import regex

from kge.align.records import Sentence, Span
from kge.data import load_data
from kge.errors import InputError
from kge.languages.word_boundaries import UNSPACED_SCRIPT_CLASS

# Group 1 is the position prefix and group 2 the entity type. Both are None for "O".
IOB_TAG = regex.compile(r"O|([BIESLU])-(\S+)", regex.IGNORECASE)
_TWO_UNSPACED_CHARACTERS = regex.compile(f"[{UNSPACED_SCRIPT_CLASS}]{{2}}")
_TYPE_ABBREVIATIONS: dict[str, str] = load_data("entity_spans")["type_abbreviations"]


class Token(NamedTuple):
    text: str
    tag: str
    entity_id: str | None
    location: str  # The file and line, for error messages.


def normalize_span_type(raw_type: str) -> str:
    span_type = raw_type.strip().upper()
    return _TYPE_ABBREVIATIONS.get(span_type, span_type)


def build_sentence(
    tokens: Sequence[Token], text: str | None, sentence_id: str | None, line_number: int
) -> Sentence:
    """Build a sentence with the spacing of `text`, if `text` contains `tokens` in order."""
    if blank_token := next((token for token in tokens if not token.text.strip()), None):
        raise InputError(f"{blank_token.location}: a token is blank. Remove it.")
    words = [token.text for token in tokens]
    if not text or not (offsets := _find_offsets(words, text)):
        text = _join_words(words)
        offsets = _find_offsets(words, text)
    spans = []
    for first, last, span_type in _decode_tags(tokens):
        start, end = offsets[first][0], offsets[last][1]
        entity_id = next(
            filter(None, (token.entity_id for token in tokens[first : last + 1])), None
        )
        spans.append(Span(text[start:end], start, end, span_type, entity_id, (first, last + 1)))
    return Sentence(text, tuple(spans), tuple(offsets), sentence_id, line_number)


def _join_words(words: Sequence[str]) -> str:
    """Join `words` with spaces, except between two characters of unspaced scripts."""
    return "".join(
        word
        if not previous or _TWO_UNSPACED_CHARACTERS.match(previous[-1] + word[0])
        else f" {word}"
        for previous, word in pairwise(["", *words])
    )


def _find_offsets(words: Sequence[str], text: str) -> list[tuple[int, int]]:
    """Return the start and end of each word in `text`.

    The list is empty if tokenization changed a word, such as "zum" into "zu dem".
    """
    offsets, end = [], 0
    for word in words:
        start = text.find(word, end)
        if start < 0 or text[end:start].strip():
            return []
        end = start + len(word)
        offsets.append((start, end))
    return offsets


def _decode_tags(tokens: Sequence[Token]) -> list[tuple[int, int, str]]:
    """Return the first token index, last token index and type of each tagged span."""
    spans: list[tuple[int, int, str]] = []
    open_span_type = None
    for index, token in enumerate(tokens):
        if not (match := IOB_TAG.fullmatch(token.tag)):
            raise InputError(
                f"{token.location}: {token.tag[:40]!r} is not a tag such as B-PER or O."
            )
        if not match[1]:
            open_span_type = None
            continue
        prefix, span_type = match[1].upper(), normalize_span_type(match[2])
        is_continuation = prefix in "IEL" and span_type == open_span_type
        spans.append((spans.pop()[0] if is_continuation else index, index, span_type))
        open_span_type = span_type if prefix in "BI" else None
    return spans
