"""The input, output and result records of alignment."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from kge.terms import Record

NameField = Literal["label", "alias"]
# Receives the number of entities or sentences processed so far.
CountCallback = Callable[[int], None]


class EntityNames(NamedTuple):
    """An entity's names in two languages. In each mapping, the label comes before the aliases."""

    entity_id: str
    languages: tuple[str, str]
    fields_by_source_name: dict[str, NameField]
    fields_by_target_name: dict[str, NameField]

    @property
    def name_count(self) -> int:
        return len(self.fields_by_source_name) + len(self.fields_by_target_name)

    @property
    def has_both_labels(self) -> bool:
        return (
            "label" in self.fields_by_source_name.values()
            and "label" in self.fields_by_target_name.values()
        )


class NamePair(Record, frozen=True):
    """Two equivalent names of an entity: one output line of `kge align labels`."""

    entity: str
    source: str
    target: str
    score: float
    source_language: str
    target_language: str
    source_field: NameField
    target_field: NameField


class Span(Record, frozen=True):
    """An entity mention. Offsets are zero-based and `end` is exclusive, as in a slice."""

    text: str
    start: int
    end: int
    type: str | None = None
    id: str | None = None  # The Wikidata item that the mention refers to.
    tokens: tuple[int, int] | None = None  # The range of token indices, if the file is tokenized.

    def overlaps(self, other: Span) -> bool:
        return self.start < other.end and other.start < self.end


class Sentence(Record, frozen=True):
    text: str
    spans: tuple[Span, ...] = ()
    tokens: tuple[tuple[int, int], ...] = ()  # Offsets into `text`, if the file is tokenized.
    id: str | None = None
    line_number: int = 0


# A source sentence and its translation.
SentencePair = tuple[Sentence, Sentence]


class SpanLink(NamedTuple):
    """A scored alignment of two spans within one sentence pair."""

    source: Span
    target: Span
    score: float


class SpanPair(Record, frozen=True):
    """Two aligned spans and their position in the corpus: one output line of `kge align text`."""

    sentence: int  # The zero-based index of the sentence pair.
    source: Span
    target: Span
    score: float
    sentence_id: str | None = None


class MatchCounts(Record, frozen=True):
    """The comparison of aligned pairs with a gold standard, in the terms of MUC-5."""

    correct: int
    missed: int
    spurious: int

    @property
    def precision(self) -> float:
        return self.correct / max(1, self.correct + self.spurious)

    @property
    def recall(self) -> float:
        return self.correct / max(1, self.correct + self.missed)

    @property
    def f1(self) -> float:
        return 2 * self.correct / max(1, 2 * self.correct + self.missed + self.spurious)


class RatedMatchCounts(MatchCounts, frozen=True):
    """The comparison with a gold standard that also lists incorrect pairs."""

    rightly_left_out: int  # True negatives.
    not_in_input: int  # Rated pairs that were not among the compared names.

    @property
    def accuracy(self) -> float:
        agreement_count = self.correct + self.rightly_left_out
        return agreement_count / max(1, agreement_count + self.missed + self.spurious)


class LanguagePairSummary(Record, frozen=True):
    """The counts of `align_labels` for one source and target language."""

    source: str
    target: str
    entities: int = 0  # Entities with a name in both languages.
    pairs: int = 0
    unmatched: int = 0  # Names that are in no pair.
    labelled: int = 0  # Entities with a label in both languages.
    labels_not_best: int = 0  # Of those, how many have a label that is more similar to an alias.


class LabelAlignment(Record, frozen=True):
    """The result of `align_labels`."""

    output: Path
    entities: int  # Distinct entities read.
    languages: tuple[LanguagePairSummary, ...]
    skipped: dict[str, int]  # Counts by reason.
    first_broken: str | None  # The first parse error, if any. Reading continued after it.
    gold: RatedMatchCounts | None


class TextAlignment(Record, frozen=True):
    """The result of `align_text`."""

    output: Path
    sentences: int
    searched: bool  # Whether the target spans were found by search instead of read from the file.
    pairs: int
    unmatched_source: int
    unmatched_target: int
    ids_carried: int  # Pairs in which a Wikidata ID was copied from one span to the other.
    gold: MatchCounts | None
