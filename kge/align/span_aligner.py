"""Aligning the annotated spans of two parallel sentences (Nevěřilová and Žižková, 2024)."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import regex

from kge.align.matchers import FORBIDDEN_SCORE, MATCHERS, Cell
from kge.align.records import Sentence, SentencePair, Span, SpanLink
from kge.align.scorers import create_scorer
from kge.align.scorers.base import Matrix
from kge.align.settings import DEFAULT_THRESHOLDS, AlignmentMethod

# Small, because translators reorder names: position only breaks ties between equal scores.
POSITION_WEIGHT = 0.02
# An already matched span gets a second match with different text only if the score is at least
# this fraction of the way from the threshold to 1.
_SECOND_MATCH_FRACTION = 0.7
_OPENING_BRACKET = regex.compile(r"[\s\p{Quotation_Mark}]*[(\[（【][\s\p{Quotation_Mark}]*")


class SpanAligner:
    """Links the annotated spans of a source sentence to those of its translation."""

    def __init__(self, method: AlignmentMethod, ignores_span_types: bool = False) -> None:
        self._method = method
        self._ignores_span_types = ignores_span_types
        self.scorer = create_scorer(method)
        self.threshold = method.get_threshold(default=DEFAULT_THRESHOLDS[method.scorer].text)

    def __call__(self, batch: Sequence[SentencePair]) -> list[list[SpanLink]]:
        groups = [
            ([span.text for span in source.spans], [span.text for span in target.spans])
            for source, target in batch
            if source.spans and target.spans
        ]
        matrices = iter(self.scorer(groups))
        return [
            self._link_spans(source, target, next(matrices))
            if source.spans and target.spans
            else []
            for source, target in batch
        ]

    def _link_spans(
        self, source: Sentence, target: Sentence, similarities: Matrix
    ) -> list[SpanLink]:
        scores = np.array(
            [
                [
                    self._apply_constraints(source_span, target_span, similarity)
                    for target_span, similarity in zip(target.spans, row, strict=True)
                ]
                for source_span, row in zip(source.spans, similarities, strict=True)
            ],
            np.float32,
        )
        if self._method.paper or self._method.matcher == "many":
            cells = MATCHERS[self._method.matcher](scores, self.threshold)
        else:
            cells = self._match_with_positions(source, target, scores)
        return [
            SpanLink(source.spans[row], target.spans[column], float(scores[row, column]))
            for row, column in sorted(cells)
        ]

    def _apply_constraints(self, source: Span, target: Span, similarity: float) -> float:
        """Return `similarity`, unless the spans' Wikidata IDs or types determine the score."""
        if source.id and target.id and not self._method.paper:
            return 1 if source.id == target.id else FORBIDDEN_SCORE
        has_type_mismatch = source.type and target.type and source.type != target.type
        return FORBIDDEN_SCORE if has_type_mismatch and not self._ignores_span_types else similarity

    def _match_with_positions(
        self, source: Sentence, target: Sentence, raw_scores: Matrix
    ) -> list[Cell]:
        """Match one to one with ties broken by position, then add repeated mentions."""
        # Squared, so that identical mentions are matched in their order of occurrence.
        distances = np.subtract.outer(_get_positions(source), _get_positions(target)) ** 2
        scores = (raw_scores + POSITION_WEIGHT * (1 - distances)).astype(np.float32)
        scores[raw_scores < self.threshold] = FORBIDDEN_SCORE
        cells = MATCHERS[self._method.matcher](scores, self.threshold)
        target_repeats = self._match_repeats(scores, cells, target)
        source_repeats = self._match_repeats(scores.T, _transpose_cells(cells), source)
        return [*cells, *target_repeats, *_transpose_cells(source_repeats)]

    def _match_repeats(
        self, scores: Matrix, cells: list[Cell], sentence: Sentence
    ) -> Iterator[Cell]:
        """Match the spans of `sentence` that are not in `cells` but mention a matched name again.

        The columns of `scores` and `cells` are the spans of `sentence`.
        """
        rows_by_column = {column: row for row, column in cells}
        second_match_threshold = self.threshold + _SECOND_MATCH_FRACTION * (1 - self.threshold)
        for column in set(range(scores.shape[1])) - rows_by_column.keys():
            repeated_rows = [
                row
                for matched_column, row in rows_by_column.items()
                if _is_repeat(sentence, column, matched_column)
                and scores[row, column] >= self.threshold
            ]
            similar_rows = [
                row
                for row in rows_by_column.values()
                if scores[row, column] >= second_match_threshold
            ]
            if rows := repeated_rows or similar_rows:
                yield rows[scores[rows, column].argmax()], column


def _transpose_cells(cells: Iterable[Cell]) -> list[Cell]:
    return [(column, row) for row, column in cells]


def _get_positions(sentence: Sentence) -> list[float]:
    """Return the start of each span, as a fraction of the sentence length."""
    return [span.start / len(sentence.text) for span in sentence.spans]


def _is_repeat(sentence: Sentence, span_index: int, other_index: int) -> bool:
    """Return whether two spans have equal text, or are a name and its parenthetical.

    "European Union (EU)" is an example of the latter.
    """
    first, second = (sentence.spans[index] for index in sorted((span_index, other_index)))
    separator = sentence.text[first.end : second.start]
    return first.text == second.text or bool(_OPENING_BRACKET.fullmatch(separator))
