"""Ranking an evaluation's work items in batches, which bounds the memory of their candidates."""

from collections.abc import Collection, Iterable, Iterator
from itertools import batched

from kge.config.schema import Config
from kge.ranking.confidence.estimator import ConfidenceEstimator
from kge.ranking.ranker import Ranker, RankingResult
from kge.ranking.reliability import Reliabilities
from kge.terms import Field, Proposal, WorkItem

RANKING_BATCH_SIZE = 500


def iter_rankings(
    ranker: Ranker, work_items: Iterable[WorkItem], reliabilities: Reliabilities
) -> Iterator[RankingResult]:
    for batch in batched(work_items, RANKING_BATCH_SIZE):
        yield from ranker.rank_work_items(batch, reliabilities)


def iter_top_proposals(
    work_items: Iterable[WorkItem],
    fields: Collection[Field],
    config: Config,
    estimator: ConfidenceEstimator,
    reliabilities: Reliabilities,
) -> Iterator[Proposal | None]:
    """Yield the first proposal of each work item at any confidence, or None if it has none."""
    ranker = Ranker(config.ranking.model_copy(update={"min_confidence": 0}), fields, estimator)
    for ranking in iter_rankings(ranker, work_items, reliabilities):
        yield next(iter(ranking.proposals), None)
