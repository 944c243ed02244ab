"""Processing of a shard, the work items of one chunk, into store rows and run counters."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from kge.pipeline.ensemble import SourceEnsemble
from kge.ranking.cache import RankingCache
from kge.ranking.ranker import Ranker, RankingResult
from kge.ranking.reliability import Reliabilities
from kge.sources.runner import Outcome, SourceRunner
from kge.storage.rows import ResultRows
from kge.storage.state import CounterKey
from kge.terms import Record, WorkItem

# The scopes that `iter_counter_keys` yields. Re-ranking resets and recounts them.
RESULT_SCOPE_PREFIXES = ("answers:", "rejected:", "failed:", "proposals:", "withheld:")


class Host(Protocol):
    """What a shard may need from outside its process."""

    async def query(self, runner: SourceRunner, questions: Sequence[object]) -> list[Outcome]:
        """Query a shared source."""

    async def wait_for_reliabilities(self) -> Reliabilities: ...


class Shard(Record, frozen=True):
    work_items: Mapping[int, WorkItem]  # By position in the input.
    reliabilities: Reliabilities | None  # None until the sources have been measured.
    is_stored: bool  # Whether the work items come from the store rather than the input.
    rank_only: bool = False  # Whether they already have their source results.
    is_sample: bool = False  # Whether the measurement needs them, so they are stored unranked.


class ShardResult(NamedTuple):
    rows: Sequence[ResultRows]
    counts: Counter[CounterKey]


EMPTY_RESULT = ShardResult((), Counter())
_EMPTY_RANKING = RankingResult((), ())


async def process_shard(
    shard: Shard, ensemble: SourceEnsemble, ranker: Ranker, host: Host
) -> ShardResult:
    """Query the sources about the work items of `shard`, and rank the candidates."""
    work_items: Sequence[WorkItem] = list(shard.work_items.values())
    ranking_cache = RankingCache()
    if not shard.rank_only:
        work_items = await ensemble.query_sources(work_items, host.query, ranking_cache)
    if shard.is_sample:
        rankings = [_EMPTY_RANKING] * len(work_items)
    else:
        if (reliabilities := shard.reliabilities) is None:
            reliabilities = await host.wait_for_reliabilities()
        rankings = ranker.rank_work_items(work_items, reliabilities, ranking_cache)
    is_stored = shard.is_stored or shard.is_sample
    ranked_items = list(zip(shard.work_items, work_items, rankings, strict=True))
    return ShardResult(
        rows=[
            ResultRows(position, item, ranking, is_stored=is_stored, rank_only=shard.rank_only)
            for position, item, ranking in ranked_items
        ],
        counts=Counter(
            key for _, item, ranking in ranked_items for key in iter_counter_keys(item, ranking)
        ),
    )


def iter_counter_keys(work_item: WorkItem, ranking: RankingResult) -> Iterator[CounterKey]:
    """Yield a key for each vote, score, rejection, failure, proposal and withheld candidate."""
    for result in work_item.results:
        for _ in result.votes:
            yield f"answers:{result.source}", "votes"
        for _ in result.scores:
            yield f"answers:{result.source}", "scores"
        for reason in result.rejected:
            yield f"rejected:{result.source}", reason
        if result.failure:
            yield f"failed:{result.source}", result.failure
    for proposal in ranking.proposals:
        yield (
            f"proposals:{proposal.language}",
            "flag" if proposal.action == "flag" else proposal.field,
        )
    for withheld in ranking.withheld:
        yield f"withheld:{withheld.language}", withheld.reason
