"""Reading corpora with one token per line, such as CoNLL-2003 and Universal NER."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import regex

from kge.align.iob_tags import IOB_TAG, Token, build_sentence
from kge.align.records import Sentence
from kge.errors import InputError
from kge.graph.ids import parse_item_id
from kge.io.lines import NumberedLine

MAX_TOKENS_PER_SENTENCE = 1_000

# "# key = value" or "# remark". "#" followed by a tag, and "#hashtag", are tokens.
_COMMENT = regex.compile(
    r"#\p{Zs}*+(?<key>\w[\w.\p{Zs}]*+)=(?<value>.*)|#+ (?!(?:\S+ )*(?:O|[BI]-\S+)\s*$).*"
)
# A comment with one of these keys starts a sentence, even without a preceding blank line.
_METADATA_KEYS = ("sent_id", "id", "text")
# The ID of a CoNLL-U row that is not a word: a contraction (3-4) or an elided word (3.1).
_NON_WORD_ROW_ID = regex.compile(r"\d+[-.]\d+")


class _SentenceBlock(NamedTuple):
    metadata: dict[str, str]
    rows: list[tuple[int, list[str]]]  # The line number and cells of each token.


class _Columns(NamedTuple):
    word: int
    tag: int | None


def read_conll(lines: Iterable[NumberedLine], path: Path) -> Iterator[Sentence]:
    """Yield the sentences in `lines`, detecting the word and tag columns from the first."""
    columns = None
    for metadata, rows in _split_sentences(lines, path):
        columns = columns or _detect_columns([cells for _, cells in rows])
        tokens = [
            _parse_token(cells, columns, f"{path}:{line_number}")
            for line_number, cells in rows
            if not (columns.word > 0 and _NON_WORD_ROW_ID.fullmatch(cells[0]))
        ]
        sentence_id = metadata.get("sent_id") or metadata.get("id")
        yield build_sentence(tokens, metadata.get("text"), sentence_id, line_number=rows[0][0])


def has_tag_column(lines: Iterable[NumberedLine]) -> bool:
    rows = [_split_row(line) for _, line in lines if line.strip() and not _COMMENT.fullmatch(line)]
    return bool(rows) and _detect_columns(rows).tag is not None


def _split_sentences(lines: Iterable[NumberedLine], path: Path) -> Iterator[_SentenceBlock]:
    block = _SentenceBlock({}, [])
    for line_number, line in lines:
        comment = _COMMENT.fullmatch(line)
        key = comment["key"].strip().lower() if comment and comment["key"] else ""
        if block.rows and (key in _METADATA_KEYS or not line.strip()):
            yield block
            block = _SentenceBlock({}, [])
        if comment and key in _METADATA_KEYS:
            block.metadata[key] = comment["value"].strip()
        elif not comment and line.strip() and not line.startswith("-DOCSTART-"):
            block.rows.append((line_number, _split_row(line)))
        if len(block.rows) > MAX_TOKENS_PER_SENTENCE:
            raise InputError(
                f"{path}:{block.rows[0][0]}: a sentence is over the limit of "
                f"{MAX_TOKENS_PER_SENTENCE:,} tokens. Put a blank line between sentences."
            )
    if block.rows:
        yield block


def _split_row(line: str) -> list[str]:
    line = line.strip(" ").rstrip("\t")
    return [cell.strip() for cell in line.split("\t")] if "\t" in line else line.split()


def _detect_columns(rows: Sequence[Sequence[str]]) -> _Columns:
    column_count = max(map(len, rows))
    # The last column of tags, because CoNLL-2003 has phrase tags before its entity tags.
    tag_column = max(
        (column for column in range(1, column_count) if _is_tag_column(rows, column)), default=None
    )
    has_row_ids = column_count > 1 and tag_column != 1 and all(row[0][:1].isdigit() for row in rows)
    return _Columns(word=1 if has_row_ids else 0, tag=tag_column)


def _is_tag_column(rows: Sequence[Sequence[str]], column: int) -> bool:
    """Return whether at least half of `rows` have an IOB tag at index `column`."""
    tag_count = sum(len(row) > column and bool(IOB_TAG.fullmatch(row[column])) for row in rows)
    return tag_count >= len(rows) / 2


def _parse_token(cells: Sequence[str], columns: _Columns, location: str) -> Token:
    required_count = (columns.tag or columns.word) + 1
    if len(cells) < required_count:
        raise InputError(
            f"{location}: expected at least {required_count} columns, as in the first sentence, "
            f"but found {len(cells)}."
        )
    extra_cells = cells[required_count:]
    if columns.tag is None and any(cell.startswith("B-") for cell in extra_cells):
        raise InputError(f"{location}: this row has a tag, but the first sentence has no tags.")
    entity_id = next(filter(None, map(parse_item_id, extra_cells)), None)
    tag = cells[columns.tag] if columns.tag else "O"
    return Token(cells[columns.word], tag, entity_id, location)
