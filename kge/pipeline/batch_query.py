"""Querying the sources about one batch of work items, in stages and with early stopping."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice

from msgspec.structs import replace

from kge.config.schema import Config
from kge.graph.masking import build_multilingual_requests, build_request, mask_statements
from kge.pipeline.early_stopping import QUERY_RANKING_SETTINGS, StoppingRule
from kge.pipeline.ranker_factory import get_trusted_sources
from kge.pipeline.source_request import SourceRequest
from kge.ranking.cache import RankingCache
from kge.ranking.candidate_set import build_candidate_set, get_terms_to_judge
from kge.ranking.provenance import GENERATIVE_FAMILIES
from kge.sources.runner import Outcome, SourceRunner
from kge.terms import Entity, Family, Request, WorkItem

# The metric that counts the questions that early stopping removed.
SKIPPED_METRIC = "skipped"

_DEFAULT_STAGES: dict[Family, int] = {"graph": 0, "learned": 0, "mt": 1, "llm": 2, "search": 2}

type QueryFunction = Callable[[SourceRunner, Sequence[object]], Awaitable[list[Outcome]]]
type _RequestsByItem = list[list[SourceRequest]]


def get_query_order(runner: SourceRunner) -> tuple[int, bool]:
    """Return a sort key that orders sources by stage, with proposers before judges."""
    source, stage = runner.source, runner.source.settings.stage
    return _DEFAULT_STAGES[source.family] if stage is None else stage, source.is_judge


class BatchQuery:
    def __init__(
        self,
        config: Config,
        work_items: Iterable[WorkItem],
        classes_by_id: Mapping[str, Entity],
        ranking_cache: RankingCache | None = None,
    ) -> None:
        self._config = config
        self._work_items = list(work_items)
        self._classes_by_id = classes_by_id
        self._ranking_cache = ranking_cache or RankingCache()
        # Sources with the same masking and languages share their requests.
        self._requests_by_key: dict[object, list[list[Request]]] = {}

    async def query_sources(
        self, runners: Sequence[SourceRunner], query_shared: QueryFunction
    ) -> list[WorkItem]:
        """Return copies of the work items with the results of `runners`, which are in order."""
        rule = None
        for _, group in groupby(runners, key=self._get_concurrency_group):
            queries = []
            for runner in group:
                query = query_shared if runner.is_shared else SourceRunner.query
                if self.uses_early_stopping(runner):
                    rule = rule or self._create_stopping_rule()
                    queries.append(self._query_in_rounds(runner, query, rule))
                else:
                    queries.append(self._query_at_once(runner, query))
            requests_by_source = await asyncio.gather(*queries)
            self._work_items = [
                _append_results(item, chain(*request_lists))
                for item, *request_lists in zip(self._work_items, *requests_by_source, strict=True)
            ]
        return self._work_items

    def get_requests(self, runner: SourceRunner) -> list[list[Request]]:
        """Return the source's requests for each work item, before early stopping narrows them."""
        source = runner.source
        languages = {gap.language for item in self._work_items for gap in item.gaps}
        # Statements that a source doesn't read must not be part of its cache keys.
        omits_statements = source.cached and not source.needs_statements
        # Released cache keys include the classes, whether or not their source reads them.
        has_classes = source.needs_classes or source.cached
        served_languages = frozenset(filter(source.serves, languages))
        key = served_languages, omits_statements, has_classes, source.multilingual
        if key not in self._requests_by_key:
            self._requests_by_key[key] = [
                self._build_requests(item, *key) for item in self._work_items
            ]
        return self._requests_by_key[key]

    def _build_requests(
        self,
        work_item: WorkItem,
        languages: frozenset[str],
        omits_statements: bool,
        has_classes: bool,
        is_multilingual: bool,
    ) -> list[Request]:
        gaps = tuple(gap for gap in work_item.gaps if gap.fields and gap.language in languages)
        entity = mask_statements(work_item.entity) if omits_statements else work_item.entity
        classes_by_id = self._classes_by_id if has_classes else {}
        if is_multilingual and gaps:
            return build_multilingual_requests(entity, gaps, classes_by_id)
        return [build_request(entity, (gap,), classes_by_id) for gap in gaps]

    def uses_early_stopping(self, runner: SourceRunner) -> bool:
        # With rho > 1, a label that is settled after one vote would be withheld.
        is_enabled = not self._config.asking.everyone and self._config.ranking.rho <= 1
        return is_enabled and runner.source.family in GENERATIVE_FAMILIES

    def _create_stopping_rule(self) -> StoppingRule:
        config = self._config
        return StoppingRule(config.asking, get_trusted_sources(config), self._ranking_cache)

    def _get_concurrency_group(self, runner: SourceRunner) -> object:
        """Return a key that is equal for the sources that are queried concurrently.

        A source with early stopping runs alone, since its votes may let the next one be skipped.
        """
        return runner.name if self.uses_early_stopping(runner) else get_query_order(runner)

    def _create_source_requests(self, runner: SourceRunner) -> _RequestsByItem:
        requests_by_item: Iterable[Iterable[Request]] = self.get_requests(runner)
        if runner.source.is_judge:
            requests_by_item = map(
                self._add_candidates, self._work_items, requests_by_item, strict=True
            )
        return [
            [SourceRequest(runner, request) for request in requests]
            for requests in requests_by_item
        ]

    def _add_candidates(self, item: WorkItem, requests: Iterable[Request]) -> Iterator[Request]:
        """Yield each of `requests` with the terms to judge, unless there are none."""
        for request in requests:
            candidate_sets = (
                build_candidate_set(item, gap.language, QUERY_RANKING_SETTINGS, self._ranking_cache)
                for gap in request.gaps
            )
            if terms := tuple(chain.from_iterable(map(get_terms_to_judge, candidate_sets))):
                yield replace(request, candidates=terms)

    async def _query_at_once(self, runner: SourceRunner, query: QueryFunction) -> _RequestsByItem:
        requests_by_item = self._create_source_requests(runner)
        await _send_questions(runner, query, list(chain(*requests_by_item)), one_voter=False)
        return requests_by_item

    async def _query_in_rounds(
        self, runner: SourceRunner, query: QueryFunction, rule: StoppingRule
    ) -> _RequestsByItem:
        """Send one voter's questions per round, omitting the labels that are settled by then."""
        requests_by_item = self._create_source_requests(runner)
        requests = open_requests = list(chain(*requests_by_item))
        rule.start_source(runner.name)
        while open_requests := [request for request in open_requests if request.pending_questions]:
            self._drop_settled_labels(rule, requests_by_item)
            await _send_questions(runner, query, open_requests, one_voter=True)
        runner.metrics[SKIPPED_METRIC] += sum(request.skipped_count for request in requests)
        return requests_by_item

    def _drop_settled_labels(self, rule: StoppingRule, requests_by_item: _RequestsByItem) -> None:
        pending_gaps = [
            [gap for request in requests for gap in request.pending_gaps]
            for requests in requests_by_item
        ]
        items = [
            _append_results(item, requests) if gaps else item
            for item, requests, gaps in zip(
                self._work_items, requests_by_item, pending_gaps, strict=True
            )
        ]
        settled_languages = rule.find_settled_languages(items, pending_gaps)
        for requests, languages in zip(requests_by_item, settled_languages, strict=True):
            for request in requests if languages else ():
                request.drop_labels(languages)


async def _send_questions(
    runner: SourceRunner,
    query: QueryFunction,
    requests: Sequence[SourceRequest],
    *,
    one_voter: bool,
) -> None:
    batches = [request.pop_questions(one_voter=one_voter) for request in requests]
    if questions := list(chain.from_iterable(batches)):
        outcomes = iter(await query(runner, questions))
        for request, batch in zip(requests, batches, strict=True):
            request.outcomes += islice(outcomes, len(batch))


def _append_results(work_item: WorkItem, requests: Iterable[SourceRequest]) -> WorkItem:
    results = list(work_item.results)
    for request in requests:
        if request.outcomes:
            results += request.iter_results()
    return WorkItem(work_item.entity, work_item.gaps, tuple(results))
