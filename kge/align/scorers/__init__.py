"""Creating the scorer that the `scorer` option names."""

from collections.abc import Sequence
from random import Random

from kge.align.scorers.base import Matrix, NameGroup, Scorer, build_score_matrix
from kge.align.scorers.embedding import CombinedScorer, EmbeddingScorer
from kge.align.scorers.lexical import LexicalScorer
from kge.align.scorers.subword import STRATEGIES, SubwordScorer
from kge.align.settings import AlignmentMethod
from kge.errors import ConfigError, SourceUnavailableError
from kge.models.encoder import LABSE, Encoder, EncoderSettings

MULTILINGUAL_BERT = "google-bert/bert-base-multilingual-cased"
BASELINE_SCORERS = frozenset({"main-labels", "random"})
# A middle layer aligns words across languages better than the last layer does (SimAlign).
_WORD_ALIGNMENT_LAYER = 8


def create_scorer(method: AlignmentMethod) -> Scorer:
    """Create the scorer for `method`, loading its encoder if it has one."""
    if method.dictionary and method.scorer not in {"combined", "lexical"}:
        raise ConfigError(f"dictionary requires scorer combined or lexical, got {method.scorer}.")
    match method.scorer:
        case "combined":
            # First, to report errors early.
            lexical_scorer = LexicalScorer(method.dictionary, method.encoding)
            return CombinedScorer(EmbeddingScorer(_load_encoder(method)), lexical_scorer)
        case "cosine" | "euclidean":
            return EmbeddingScorer(_load_encoder(method), euclidean=method.scorer == "euclidean")
        case "lexical":
            return LexicalScorer(method.dictionary, method.encoding)
        case "main-labels":
            return _score_main_labels
        case "random":
            return _score_randomly
        case strategy:
            return SubwordScorer(_load_encoder(method, _WORD_ALIGNMENT_LAYER), STRATEGIES[strategy])


def load_word_encoder(method: AlignmentMethod) -> Encoder | None:
    """Load the scorer's encoder up to its word alignment layer, or return None if it has none."""
    has_encoder = method.scorer not in {"lexical", *BASELINE_SCORERS}
    return _load_encoder(method, _WORD_ALIGNMENT_LAYER) if has_encoder else None


def _load_encoder(method: AlignmentMethod, layer_count: int | None = None) -> Encoder:
    model = method.model or (MULTILINGUAL_BERT if method.scorer in STRATEGIES else LABSE)
    try:
        encoder = Encoder(EncoderSettings(model=model, device=method.device), layer_count)
    except SourceUnavailableError as error:
        raise SourceUnavailableError(
            f"{error}\nThe lexical scorer needs no model: add --scorer lexical."
        ) from error
    encoder.load()
    return encoder


def _score_main_labels(groups: Sequence[NameGroup]) -> list[Matrix]:
    """Score 1 for the first name of each side, which is its label, and 0 for all other pairs."""
    return [
        build_score_matrix(
            range(len(sources)), range(len(targets)), lambda row, column: row == column == 0
        )
        for sources, targets in groups
    ]


def _score_randomly(groups: Sequence[NameGroup]) -> list[Matrix]:
    """Return random scores that are seeded by the names, so that a run is reproducible."""
    return [
        build_score_matrix(*group, lambda source, target: Random(source + target).random())
        for group in groups
    ]
