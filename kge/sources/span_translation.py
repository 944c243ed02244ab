"""Translates the spans of many sentences, in rounds: marked, marked differently, then unmarked."""

import math
from collections.abc import Generator, Sequence
from itertools import chain, islice
from typing import Any

import msgspec

from kge.languages.text import normalize_text
from kge.languages.variants import convert_to_variant
from kge.models.characters import CharacterSet
from kge.models.translator import Translation, TranslationRequest, Translator
from kge.sources.markers import (
    UNKNOWN_TOKEN_REASON,
    InvalidTermError,
    restore_characters,
    select_markers,
    validate_description,
    validate_term,
)
from kge.sources.sentences import Sentence
from kge.terms import MAX_TERM_LENGTH, Answer, Evidence, Field, Record, Vote

# Yields the requests of its next round, receives their translations, and returns a result.
type _Rounds[T] = Generator[list[TranslationRequest], list[Translation], T]


class TranslationQuestion(Record, frozen=True):
    """One sentence to translate. Its JSON encoding is the cache key."""

    sentence: Sentence
    origin: str
    language: str
    field: Field
    # Part of the cache key because the vocabulary filter changes the scores slightly.
    filter_vocabulary: bool = msgspec.field(name="cut", default=False)

    def build_request(self, text: str, stop_characters: str = "") -> TranslationRequest:
        return TranslationRequest(
            text, self.origin, self.language, stop_characters, self.filter_vocabulary
        )


async def translate_spans(
    translator: Translator, questions: Sequence[TranslationQuestion]
) -> list[Answer]:
    """Answer `questions` with one call of `translator` per round."""
    generators = [_translate_span(translator.characters, question) for question in questions]
    answers = [Answer()] * len(questions)
    translations_by_index: dict[int, Any] = dict.fromkeys(range(len(questions)))
    while translations_by_index:
        requests_by_index = {}
        for index, translations in translations_by_index.items():
            try:
                requests_by_index[index] = generators[index].send(translations)
            except StopIteration as stop:
                answers[index] = stop.value
        results = iter(await translator.translate(list(chain(*requests_by_index.values()))))
        translations_by_index = {
            index: list(islice(results, len(requests)))
            for index, requests in requests_by_index.items()
        }
    return answers


def _translate_span(characters: CharacterSet, question: TranslationQuestion) -> _Rounds[Answer]:
    sentence = question.sentence
    if max(len(sentence.before), len(sentence.span), len(sentence.after)) > 2 * MAX_TERM_LENGTH:
        return Answer(rejected=("too long",))
    if not characters.can_tokenize(sentence.text):
        parts = sentence.before, sentence.span, sentence.after
        sentence = Sentence(*map(characters.replace_unknown, parts))
        if not characters.can_tokenize(sentence.span):
            return Answer(rejected=(UNKNOWN_TOKEN_REASON,))
    rejections: tuple[str, ...] = ()
    for markers in select_markers(sentence.span):
        text = markers.mark_span(sentence)
        (translation,) = yield [question.build_request(text, markers.closing)]
        try:
            span = markers.extract_span(_get_complete_text(translation), sentence)
            vote = _build_vote(question, sentence, span, text, translation)
            return Answer((vote,), rejected=rejections)
        except InvalidTermError as error:
            rejections += (str(error),)
    try:
        # Without markers, the model would still lack the same token.
        if UNKNOWN_TOKEN_REASON not in rejections:
            vote = yield from _translate_unmarked(question, sentence)
            return Answer((vote,), rejected=rejections)
    except InvalidTermError as error:
        rejections += (str(error),)
    return Answer(rejected=rejections)


def _translate_unmarked(question: TranslationQuestion, sentence: Sentence) -> _Rounds[Vote]:
    """Translate the span alone and, if it is a name with context, find it in its sentence."""
    has_context = question.field != "description" and sentence.text != sentence.span
    texts = [sentence.span, sentence.text] if has_context else [sentence.span]
    translations = yield list(map(question.build_request, texts))
    translated_text = _get_complete_text(translations[-1])
    span: str | None = normalize_text(translations[0].text)
    if span and not sentence.span.endswith((".", "。")):
        span = span.rstrip(".。")  # Models complete a phrase to a sentence.
    if has_context:
        from kge.sources.name_finder import find_name

        span = find_name(sentence.span, sentence.text, translated_text, [span] if span else [])
    if not span:
        raise InvalidTermError("name not found")
    return _build_vote(question, sentence, span, texts[-1], translations[-1])


def _get_complete_text(translation: Translation) -> str:
    if not translation.is_complete:
        raise InvalidTermError("loop")
    return translation.text


def _build_vote(
    question: TranslationQuestion,
    sentence: Sentence,
    span: str,
    source_text: str,
    translation: Translation,
) -> Vote:
    """Return the vote for the translated `span`, or raise `InvalidTermError`.

    `sentence` is that of `question`, with substitutes for the characters that the model lacks.
    """
    source_span = sentence.span
    span = restore_characters(span, source_span, question.sentence.span)
    validate_term(span, source_span)
    if question.field == "description":
        validate_description(span, source_span)
    if question.language == "sr-el":
        span = convert_to_variant(span, "sr-el")
    evidence: Evidence = {
        "sentence": source_text,
        "translation": translation.text,
        "score": round(translation.score, 3),
    }
    strength = round(math.exp(translation.score), 3)
    return Vote(question.language, question.field, span, question.origin, strength, evidence)
