"""Reading sentences with entity spans, from one file or from two parallel files."""

from collections.abc import Iterator
from itertools import chain, dropwhile, islice, zip_longest
from pathlib import Path

from msgspec import Struct

from kge.align.conll import has_tag_column, read_conll
from kge.align.iob_tags import Token, build_sentence, normalize_span_type
from kge.align.records import Sentence, SentencePair, Span
from kge.errors import InputError
from kge.graph.ids import parse_item_id
from kge.io.lines import decode_json, read_lines

MAX_CHARACTERS_PER_SENTENCE = 5_000
MAX_SPANS_PER_SENTENCE = 100
_FORMAT_DETECTION_LINE_COUNT = 50


class _JsonSpan(Struct):
    start: int
    end: int
    text: str | None = None
    type: str | None = None
    label: str | None = None  # Another name for `type`.
    id: str | int | None = None
    qid: str | None = None  # Another name for `id`.


class _JsonSentence(Struct):
    """A JSON Lines record, with the keys that Prodigy, spaCy and Hugging Face use."""

    id: str | int | None = None
    text: str | None = None
    spans: list[_JsonSpan] | None = None
    entities: list[_JsonSpan] | None = None  # Another name for `spans`.
    tokens: list[str] | None = None
    tags: list[str] | None = None
    ner_tags: list[str] | None = None  # Another name for `tags`.


def read_sentence_pairs(
    source_path: Path, target_path: Path, encoding: str | None = None
) -> Iterator[SentencePair]:
    """Yield sentence pairs, and raise `InputError` where the lengths or sentence IDs differ."""
    sentence_pairs = zip_longest(
        read_sentences(source_path, encoding), read_sentences(target_path, encoding)
    )
    for index, (source, target) in enumerate(sentence_pairs):
        if not (source and target):
            shorter_path, longer_path, unpaired = (
                (target_path, source_path, source) if source else (source_path, target_path, target)
            )
            raise InputError(
                f"The files differ in length: {shorter_path} ends before sentence {index} "
                f"(from 0), which is {unpaired.id or repr(unpaired.text[:40])} at "
                f"{longer_path}:{unpaired.line_number}."
            )
        if source.id and target.id and source.id != target.id:
            raise InputError(
                f"The files are not parallel: sentence {index} (from 0) is {source.id} at "
                f"{source_path}:{source.line_number}, but {target.id} at "
                f"{target_path}:{target.line_number}."
            )
        yield source, target


def read_sentences(path: Path, encoding: str | None = None) -> Iterator[Sentence]:
    """Yield the sentences of a JSON Lines or CoNLL file, or the lines of an untagged .txt file."""
    lines: Iterator[tuple[int, str]] = dropwhile(
        lambda line: not line[1].strip(), read_lines(path, encoding=encoding)
    )
    if not (first_lines := list(islice(lines, _FORMAT_DETECTION_LINE_COUNT))):
        raise InputError(f"{path} is empty.")
    lines = chain(first_lines, lines)
    suffixes = {suffix.lower() for suffix in path.suffixes}
    starts_with_json = "".join(first_lines[0][1].split()).startswith('{"')
    if suffixes & {".json", ".jsonl"} or starts_with_json:
        sentences: Iterator[Sentence] = (
            _parse_json(line, path, number) for number, line in lines if line.strip()
        )
    elif ".txt" in suffixes and not has_tag_column(first_lines):
        sentences = (Sentence(line, line_number=number) for number, line in lines if line.strip())
    else:
        sentences = read_conll(lines, path)
    for sentence in sentences:
        if (
            len(sentence.text) > MAX_CHARACTERS_PER_SENTENCE
            or len(sentence.spans) > MAX_SPANS_PER_SENTENCE
        ):
            raise InputError(
                f"{path}:{sentence.line_number}: a sentence is over the limit of "
                f"{MAX_CHARACTERS_PER_SENTENCE:,} characters or {MAX_SPANS_PER_SENTENCE} spans. "
                "Split it."
            )
        yield sentence


def _parse_json(line: str, path: Path, line_number: int) -> Sentence:
    location = f"{path}:{line_number}"
    record = decode_json(line, _JsonSentence, location)
    sentence_id = None if record.id is None else str(record.id)
    json_spans = record.spans or record.entities or []
    if record.tokens and not json_spans:
        tags = record.tags or record.ner_tags or ["O"] * len(record.tokens)
        if len(tags) != len(record.tokens):
            raise InputError(f"{location}: {len(record.tokens)} tokens, but {len(tags)} tags.")
        tokens = [
            Token(word, tag, None, location) for word, tag in zip(record.tokens, tags, strict=True)
        ]
        return build_sentence(tokens, record.text, sentence_id, line_number)
    if record.text is None:
        raise InputError(f'{location}: expected "text" with "spans", or "tokens" with "tags".')
    spans = sorted(
        {_convert_span(json_span, record.text, location) for json_span in json_spans},
        key=lambda span: (span.start, span.end, span.type or ""),
    )
    return Sentence(record.text, tuple(spans), id=sentence_id, line_number=line_number)


def _convert_span(span: _JsonSpan, sentence_text: str, location: str) -> Span:
    """Validate the offsets of `span` against `sentence_text`, and normalize its type and ID."""
    text = sentence_text[span.start : span.end]
    if span.start < 0 or span.end > len(sentence_text) or not text.strip():
        raise InputError(f"{location}: there is no text from {span.start} to {span.end}.")
    if span.text not in (None, text):
        raise InputError(
            f"{location}: the text from {span.start} to {span.end} is {text!r}, not "
            f"{span.text!r}. Offsets count characters from 0, and the end is exclusive."
        )
    raw_type = span.type or span.label
    return Span(
        text,
        span.start,
        span.end,
        type=normalize_span_type(raw_type) if raw_type else None,
        id=parse_item_id(str(span.qid or span.id)),
    )
