"""The scorer, matcher and threshold settings of alignment, and their presets."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from kge.settings import Settings

ScorerName = Literal[
    "combined",
    "cosine",
    "euclidean",
    "subword-argmax",
    "subword-itermax",
    "subword-match",
    "subword-cosine",
    "lexical",
    "main-labels",
    "random",
]
MatcherName = Literal["optimal", "greedy", "many"]
Device = Literal["auto", "cpu", "cuda"]


class Thresholds(NamedTuple):
    """The minimum score of a pair in `align_labels` and in `align_text`."""

    labels: float
    text: float


# The default thresholds, tuned on the tuning splits of
# benchmarks/alignment_labels.py and alignment_text.py.
DEFAULT_THRESHOLDS: dict[ScorerName, Thresholds] = {
    "combined": Thresholds(0.76, 0.45),
    "cosine": Thresholds(0.72, 0.3),
    "euclidean": Thresholds(0.56, 0.45),
    "subword-argmax": Thresholds(0.84, 0.75),
    "subword-itermax": Thresholds(0.82, 0.75),
    "subword-match": Thresholds(0.82, 0.75),
    "subword-cosine": Thresholds(0.74, 0.7),
    "lexical": Thresholds(0.7, 0.2),
    "main-labels": Thresholds(0.5, 0.5),
    "random": Thresholds(0.0, 0.0),
}


class AlignmentMethod(Settings):
    """The validated options that determine how names are scored and matched."""

    scorer: ScorerName = "combined"
    matcher: MatcherName = "optimal"
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None  # None for the scorer's default.
    model: str | None = None  # None for LaBSE, or for multilingual BERT with a subword scorer.
    device: Device = "auto"
    dictionary: Path | None = None
    encoding: str | None = None  # Of every text file that is not Unicode.
    # Disables kge's additions to the papers: the margin boost, and matching by position,
    # parenthetical or Wikidata ID.
    paper: bool = False

    def get_threshold(self, default: float) -> float:
        return default if self.threshold is None else self.threshold


# Among similar aliases, the optimal matcher would split two identical names into two weaker pairs.
LABEL_DEFAULTS = {"matcher": "greedy"}
LABEL_PAPER_PRESET = {"scorer": "cosine", "threshold": 0}
TEXT_PAPER_PRESET = {
    "scorer": "cosine",
    "matcher": "many",
    "threshold": 0.3,
    "model": "sentence-transformers/distiluse-base-multilingual-cased-v2",
}
