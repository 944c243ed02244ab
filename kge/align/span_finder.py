"""Finding the translation of a span among the n-grams of an unannotated sentence."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from kge.align.records import Sentence, SentencePair, Span, SpanLink
from kge.align.scorers import create_scorer, load_word_encoder
from kge.align.scorers.base import Matrix
from kge.align.settings import AlignmentMethod
from kge.align.span_aligner import POSITION_WEIGHT
from kge.data import load_data
from kge.languages.word_boundaries import UNSPACED_SCRIPT_CLASS
from kge.models.encoder import TokenEmbeddings

# Tuned on the tuning split of benchmarks/alignment_text.py.
_THRESHOLD = 0.6
_THRESHOLD_WITHOUT_ENCODER = 0.55
_CONTEXT_WEIGHT = 0.4
_INVERSE_TEMPERATURE = 30
_BOUNDARY_PENALTY = 0.2
# In an unspaced script a prefix of a name scores almost as high as the name, so length is rewarded.
_BONUS_PER_CHARACTER = 0.02
_MAX_BONUS_CHARACTERS = 6
# Only the n-grams with the best context scores are embedded: a sentence has a hundred or more.
_MAX_CANDIDATES = 12
# How much longer than the source span a candidate can be.
_MAX_EXTRA_WORDS = 5

# In an unspaced script a name can start at any character, but a run of katakana is one word.
_TOKEN = regex.compile(
    rf"[\p{{sc=Kana}}ー]+|(?=[{UNSPACED_SCRIPT_CLASS}])\X|[\w--[{UNSPACED_SCRIPT_CLASS}]]+|\S",
    regex.V1,
)
_UNSPACED_CHARACTER = regex.compile(rf"(?=[{UNSPACED_SCRIPT_CLASS}])\X")
_WORD_CHARACTER = regex.compile(r"\w")
_BOUNDARY_PARTICLE = regex.compile(
    "^[{leading_particles}]|[{trailing_particles}]$".format_map(load_data("entity_spans"))
)


class _SpanSearch(NamedTuple):
    source: Span
    candidates: list[Span]
    context_scores: Matrix | None  # By candidate; None without an encoder.


class SpanFinder:
    """Links each source span to the n-gram of the target sentence that best translates it."""

    def __init__(self, method: AlignmentMethod) -> None:
        self._scorer = create_scorer(method)
        self._encoder = load_word_encoder(method)
        self.threshold = method.get_threshold(
            default=_THRESHOLD if self._encoder else _THRESHOLD_WITHOUT_ENCODER
        )

    def __call__(self, batch: Sequence[SentencePair]) -> list[list[SpanLink]]:
        embeddings_by_text = {}
        if self._encoder:
            texts = [sentence.text for pair in batch if pair[0].spans for sentence in pair]
            embeddings_by_text = dict(zip(texts, self._encoder.embed_tokens(texts), strict=True))
        searches_by_pair = [list(_create_searches(*pair, embeddings_by_text)) for pair in batch]
        groups = [
            ([search.source.text], [span.text for span in search.candidates])
            for searches in searches_by_pair
            for search in searches
        ]
        similarities = (matrix[0] for matrix in self._scorer(groups))
        return [
            self._select_links(
                [link for search in searches for link in _score_links(search, next(similarities))],
                *pair,
            )
            for pair, searches in zip(batch, searches_by_pair, strict=True)
        ]

    def _select_links(
        self, links: list[SpanLink], source: Sentence, target: Sentence
    ) -> list[SpanLink]:
        """Greedily select at most one link per source span, without overlapping target spans."""

        def get_priority(link: SpanLink) -> float:
            distance = link.source.start / len(source.text) - link.target.start / len(target.text)
            length = min(len(_UNSPACED_CHARACTER.findall(link.target.text)), _MAX_BONUS_CHARACTERS)
            return link.score - POSITION_WEIGHT * distance**2 + _BONUS_PER_CHARACTER * length

        links_by_source: dict[Span, SpanLink] = {}
        for link in sorted(links, key=get_priority, reverse=True):
            if (
                link.score >= self.threshold
                and link.source not in links_by_source
                and not any(
                    link.target.overlaps(other.target) for other in links_by_source.values()
                )
            ):
                links_by_source[link.source] = link
        return [links_by_source[span] for span in source.spans if span in links_by_source]


def _create_searches(
    source: Sentence, target: Sentence, embeddings_by_text: Mapping[str, TokenEmbeddings]
) -> Iterator[_SpanSearch]:
    for span in source.spans:
        candidates = list(_iter_candidates(target, span))
        if candidates and embeddings_by_text:
            scores = _compute_context_scores(
                span, candidates, embeddings_by_text[source.text], embeddings_by_text[target.text]
            )
            top_indices = np.argsort(-scores, kind="stable")[:_MAX_CANDIDATES]
            yield _SpanSearch(span, [candidates[i] for i in top_indices], scores[top_indices])
        elif candidates:
            yield _SpanSearch(span, candidates, None)


def _iter_candidates(sentence: Sentence, source_span: Span) -> Iterator[Span]:
    """Yield n-grams that start and end with a word and are not much longer than `source_span`."""
    text = sentence.text
    offsets = sentence.tokens or [match.span() for match in _TOKEN.finditer(text)]
    tokens = [text[start:end] for start, end in offsets]
    cumulative_lengths = [0, *accumulate(map(_get_length_in_words, tokens))]
    max_length = sum(map(_get_length_in_words, _TOKEN.findall(source_span.text))) + _MAX_EXTRA_WORDS
    word_indices = [index for index, token in enumerate(tokens) if _WORD_CHARACTER.search(token)]
    for position, first in enumerate(word_indices):
        for last in word_indices[position:]:
            if cumulative_lengths[last + 1] - cumulative_lengths[first] > max_length:
                break
            start, end = offsets[first][0], offsets[last][1]
            token_range = (first, last + 1) if sentence.tokens else None
            yield Span(text[start:end], start, end, source_span.type, tokens=token_range)


def _get_length_in_words(token: str) -> float:
    return 0.5 if _UNSPACED_CHARACTER.fullmatch(token) else 1


def _compute_context_scores(
    span: Span, candidates: list[Span], source: TokenEmbeddings, target: TokenEmbeddings
) -> Matrix:
    """Return the F1 score of the soft word alignment between `span` and each of `candidates`.

    Recall is the probability that a token of `span` aligns to the candidate, and precision the
    probability that a token of the candidate aligns to `span`.
    """
    (span_start,), (span_end,) = _find_token_ranges([span], source)
    if span_start == span_end or not len(target.vectors):
        return np.zeros(len(candidates), np.float32)
    affinity = np.exp(_INVERSE_TEMPERATURE * (source.vectors @ target.vectors.T))
    forward = (affinity / affinity.sum(axis=1, keepdims=True))[span_start:span_end].mean(axis=0)
    backward = (affinity / affinity.sum(axis=0))[span_start:span_end].sum(axis=0)
    forward_sums, backward_sums = (
        np.append(0, np.cumsum(probabilities, dtype=float)) for probabilities in (forward, backward)
    )
    starts, ends = _find_token_ranges(candidates, target)
    recall = forward_sums[ends] - forward_sums[starts]
    precision = (backward_sums[ends] - backward_sums[starts]) / np.maximum(ends - starts, 1)
    return np.asarray(2 * precision * recall / (precision + recall + 1e-9))


def _find_token_ranges(
    spans: list[Span], embeddings: TokenEmbeddings
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the start and end indices of the encoder tokens that each of `spans` covers."""
    starts, ends = embeddings.offsets.T
    return (
        np.searchsorted(ends, [span.start for span in spans], side="right"),
        np.searchsorted(starts, [span.end for span in spans]),
    )


def _score_links(search: _SpanSearch, similarities: Matrix) -> Iterator[SpanLink]:
    """Yield a link per candidate, scored by similarity and context, less any boundary penalty."""
    scores = similarities
    if search.context_scores is not None:
        scores = similarities + _CONTEXT_WEIGHT * (search.context_scores - similarities)
    source_name = search.source.text.removeprefix(load_data("entity_spans")["leading_article"])
    for span, score in zip(search.candidates, scores.tolist(), strict=True):
        has_case_mismatch = source_name[:1].isupper() and span.text[0].islower()
        is_penalized = has_case_mismatch or _BOUNDARY_PARTICLE.search(span.text)
        yield SpanLink(search.source, span, score * (1 - _BOUNDARY_PENALTY if is_penalized else 1))
