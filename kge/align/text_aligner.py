"""Aligning the entity spans of two parallel files."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from kge.align.batching import batch_by_weight
from kge.align.corpus import read_sentence_pairs
from kge.align.records import CountCallback, SentencePair, SpanLink, SpanPair
from kge.align.settings import AlignmentMethod
from kge.align.span_aligner import SpanAligner
from kge.align.span_finder import SpanFinder
from kge.errors import InputError

# Not a sentence count, because the memory of a span search grows with sentence length.
_CHARACTERS_PER_BATCH = 50_000


class TextAligner:
    """Validates both files on construction, so that input errors precede the slow model load."""

    def __init__(
        self, source_path: Path, target_path: Path, forces_search: bool, encoding: str | None
    ) -> None:
        self._paths = source_path, target_path
        self._encoding = encoding
        for path in self._paths:
            if path.is_fifo() or path.is_char_device():
                raise InputError(f"{path} is read twice, so it must be a file and not a pipe.")
        self.sentence_count = source_span_count = target_span_count = 0
        for source, target in read_sentence_pairs(*self._paths, self._encoding):
            self.sentence_count += 1
            source_span_count += len(source.spans)
            target_span_count += len(target.spans)
        if not source_span_count:
            raise InputError(
                f"{source_path} has no entity spans. The source needs tags such as B-PER, or in "
                'JSON Lines "spans" with "start" and "end". Only the target can be unannotated.'
            )
        self.uses_search = forces_search or not target_span_count
        self.counts = Counter[str]()  # By field name of `TextAlignment`.

    def align_spans(
        self,
        method: AlignmentMethod,
        ignores_span_types: bool,
        on_progress: CountCallback | None,
    ) -> Iterator[SpanPair]:
        linker = SpanFinder(method) if self.uses_search else SpanAligner(method, ignores_span_types)
        sentence_pairs = read_sentence_pairs(*self._paths, self._encoding)
        sentence_index = 0
        for batch in batch_by_weight(sentence_pairs, _count_characters, _CHARACTERS_PER_BATCH):
            for sentences, links in zip(batch, linker(batch), strict=True):
                self._update_counts(sentences, links)
                yield from (_create_span_pair(sentence_index, sentences, link) for link in links)
                sentence_index += 1
            if on_progress:
                on_progress(sentence_index)

    def _update_counts(self, sentences: SentencePair, links: list[SpanLink]) -> None:
        source, target = sentences
        target_spans = () if self.uses_search else target.spans
        self.counts.update(
            pairs=len(links),
            unmatched_source=len(set(source.spans) - {link.source for link in links}),
            unmatched_target=len(set(target_spans) - {link.target for link in links}),
            ids_carried=sum(bool(link.source.id) != bool(link.target.id) for link in links),
        )


def _count_characters(sentences: SentencePair) -> int:
    """Return the total length plus 1, so that empty sentences also fill a batch."""
    return 1 + sum(len(sentence.text) for sentence in sentences)


def _create_span_pair(sentence_index: int, sentences: SentencePair, link: SpanLink) -> SpanPair:
    """Create the output record, copying a Wikidata ID to the span that lacks one."""
    return SpanPair(
        sentence=sentence_index,
        source=replace(link.source, id=link.source.id or link.target.id),
        target=replace(link.target, id=link.target.id or link.source.id),
        score=round(link.score, 3),
        sentence_id=sentences[0].id or sentences[1].id,
    )
