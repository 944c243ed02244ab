"""Marks a span in a sentence, extracts it from the translation, and validates the result."""

import re
from itertools import pairwise

import regex

from kge.languages.text import extract_numbers, get_text_width, normalize_text
from kge.sources.sentences import Sentence

UNKNOWN_TOKEN_REASON = "unknown token"

# A model writes its unknown token, decoded as U+FFFD, where its training text had 《 or «.
_OPENING, _CLOSING = r'\[［【〔〖(（{<〈《「『«“„"\ufffd', r'\]］】〕〗)）}>〉》」』»”“"\ufffd'
_ENCLOSING_CHARACTER = re.compile(f"[{_OPENING}{_CLOSING}]")
# An optional article, and text in any brackets or quotation marks.
_ENCLOSED_SUBJECT = re.compile(
    rf"([a-zA-Z]{{1,3}}[ '’])?[{_OPENING}]+([^{_OPENING}{_CLOSING}]+)[{_CLOSING}]+"
)
_DASH = regex.compile(r"\p{Pd}")
_UNKNOWN_DASH = re.compile(r"(?<=[\d ])\ufffd(?=[\d ])")
_REPETITION = regex.compile(
    r"(\w)\1{4,}"  # A character, five times.
    r"|(.{2,}?)\2{2,}"  # A substring, three times.
    r"|(?:^|\s)(\S{3,}(?: \S+)*) \3(?:\s|$)"  # A word or phrase, twice.
)
# A long span's markers tend to close early, around its first word.
_MIN_DESCRIPTION_WIDTH_RATIO = 0.45


class InvalidTermError(Exception):
    """A model's output is not a usable term. The message is counted as the rejection reason."""


class Markers:
    """A pair of brackets. The first character of each side is used to mark a span.

    The other characters are what models convert it to in CJK text.
    """

    def __init__(self, opening: str, closing: str) -> None:
        self.opening, self.closing = opening, closing
        self.characters = frozenset(opening + closing)
        self._deletions = str.maketrans("", "", opening + closing)
        left, right = re.escape(opening), re.escape(closing)
        text = f"[^{left}{right}]*"
        self._marked_sentence = re.compile(f"{text}(?:[{left}] ?)+({text})(?: ?[{right}])+{text}")

    def mark_span(self, sentence: Sentence) -> str:
        """Return `sentence` with its span in markers, and no such brackets anywhere else."""
        before, after = sentence.before, sentence.after
        if not self.characters.isdisjoint(before + after):
            before, after = before.translate(self._deletions), after.translate(self._deletions)
        return f"{before}{self.opening[0]}{sentence.span}{self.closing[0]}{after}"

    def extract_span(self, translation: str, sentence: Sentence) -> str:
        """Return the marked text in the `translation` of `sentence`, or raise `InvalidTermError`.

        The markers may be doubled, have quotation marks inside them, or have become other
        brackets or quotation marks.
        """
        has_enclosure = _ENCLOSING_CHARACTER.search(sentence.span)
        if match := self._marked_sentence.fullmatch(translation):
            span = match[1].strip()
            if not has_enclosure and (match := _ENCLOSED_SUBJECT.fullmatch(span)) and not match[1]:
                span = match[2]
        elif sum(character in self.opening for character in translation) > 1:
            raise InvalidTermError("doubled markers")
        # Later in the sentence, other brackets may enclose a title from the description.
        elif not (sentence.before or has_enclosure) and (
            match := _ENCLOSED_SUBJECT.match(translation)
        ):
            span = match[2]
        else:
            span = ""
        if not (span := normalize_text(span)):
            raise InvalidTermError("lost markers")
        return span


# In order of preference. Models drop quotation marks, and NLLB has no tokens for most of them.
_MARKERS = (Markers("[［【", "]］】"), Markers("(（", ")）"))


def select_markers(span: str) -> list[Markers]:
    """Return the markers that do not occur in `span`, in order of preference."""
    return [markers for markers in _MARKERS if markers.characters.isdisjoint(span)]


def restore_characters(span: str, source_span: str, original_span: str) -> str:
    """Put characters that the model lacks back into `span`, the translation of `source_span`.

    `source_span` is `original_span` with substitutes for those characters.
    """
    if "\ufffd" in span and (dash := _DASH.search(original_span)):
        span = _UNKNOWN_DASH.sub(dash[0], span)
    if source_span != original_span:
        for word, original_word in zip(source_span.split(), original_span.split(), strict=False):
            if word != original_word:
                # A lone dash must not match the hyphen of another word.
                pattern = rf"(?<![a-zA-Z0-9]){re.escape(word)}(?![a-zA-Z0-9])"
                span = original_word.join(re.split(pattern, span, maxsplit=1))
    return span


def validate_term(span: str, original: str) -> None:
    """Raise `InvalidTermError` if `span` cannot be a translation of `original`."""
    if "\ufffd" in span:
        raise InvalidTermError(UNKNOWN_TOKEN_REASON)
    if span == original:
        return
    if _has_repetition(span) and not _has_repetition(original.replace("-", " ")):
        raise InvalidTermError("loop")
    if _is_too_long(span, original):
        raise InvalidTermError("became a sentence")


def validate_description(span: str, original: str) -> None:
    """Raise `InvalidTermError` if `span` has a number that `original` lacks, or is truncated."""
    if not extract_numbers(span) <= extract_numbers(original):
        raise InvalidTermError("changed number")
    if get_text_width(span) < _MIN_DESCRIPTION_WIDTH_RATIO * get_text_width(original):
        raise InvalidTermError("cut short")


def _has_repetition(text: str) -> bool:
    if len(set(pairwise(text))) > len(text) - 3:
        return False  # Fast path: every repetition has at least two duplicate character pairs.
    # The slice bounds the pattern's backtracking. Repeated digits, as in 1000000, are normal.
    return any(any(map(str.isalpha, match[0])) for match in _REPETITION.finditer(text[:300]))


def _is_too_long(span: str, original: str) -> bool:
    if span.isascii() and len(span) <= 2 * len(original):
        return False  # Fast path.
    span_width, original_width = get_text_width(span), get_text_width(original)
    if original.isupper() and len(original) <= 6 and span_width <= 60:
        return False  # An acronym may be expanded.
    # Chinese and Japanese have no spaces, and German has compounds, so width counts too.
    original_word_count = max(len(original.split()), original_width // 6)
    excess_width = span_width - 2 * original_width
    return excess_width > 14 or (excess_width > 0 and len(span.split()) >= original_word_count + 3)
