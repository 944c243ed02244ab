"""The configured sources: their lifetime, and what they share."""

import logging
from collections import Counter, defaultdict
from collections.abc import (
    AsyncIterator,
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

from msgspec.structs import replace

from kge.concurrency import run_in_thread
from kge.config.schema import Config
from kge.errors import SourceUnavailableError
from kge.graph.classes import ClassLabels
from kge.graph.inputs import Input
from kge.pipeline.batch_query import BatchQuery, QueryFunction, get_query_order
from kge.ranking.cache import RankingCache
from kge.ranking.provenance import GENERATIVE_FAMILIES
from kge.sources.base import Context, Source
from kge.sources.budget import Budget
from kge.sources.cache import AnswerCache
from kge.sources.registry import load_source_class
from kge.sources.runner import SourceRunner
from kge.terms import WorkItem

log = logging.getLogger(__name__)

MetricsBySource = dict[str, dict[str, float]]


class SourceEnsemble:
    """Sources that share an answer cache, a budget and class labels. See `open_ensemble`."""

    def __init__(self, config: Config, sources_by_name: Mapping[str, Source[Any, Any]]) -> None:
        self.cache = AnswerCache(config.database)
        self.budget = Budget(config.budget)
        self.class_labels = ClassLabels(
            config.to if "description" in config.requested_fields else ()
        )
        runners = (
            SourceRunner(name, source, self.cache, self.budget)
            for name, source in sources_by_name.items()
        )
        self.runners = sorted(runners, key=get_query_order)
        self._config = config
        self._worker_metrics: MetricsBySource = {}

    @property
    def needs_classes(self) -> bool:
        return any(runner.source.needs_classes for runner in self.runners)

    @property
    def metrics(self) -> MetricsBySource:
        own_metrics = {runner.name: dict(runner.metrics) for runner in self.runners}
        return sum_metrics(own_metrics, self._worker_metrics)

    @property
    def model_batch_size(self) -> int:
        """The most questions that a shared model in this process takes per call, or 0."""
        sources = (runner.source for runner in self.runners if runner.is_started)
        return max((source.batch_size for source in sources if source.shares_model), default=0)

    def add_worker_metrics(self, metrics: MetricsBySource) -> None:
        self._worker_metrics = sum_metrics(self._worker_metrics, metrics)

    def pop_metrics(self) -> MetricsBySource:
        """Return the metrics accumulated since the previous call, and reset them."""
        metrics, self._worker_metrics = self.metrics, {}
        for runner in self.runners:
            runner.metrics.clear()
        return metrics

    async def collect_classes(self, inputs: Sequence[Input], limit: int | None) -> None:
        """Load class labels from `config.classes` or `inputs`, if any source needs them."""
        if self.needs_classes and self._config.wikibase.has_wikidata_ids:
            await run_in_thread(self.class_labels.load_classes, inputs, self._config.classes, limit)

    async def attach_values(self, work_items: Iterable[WorkItem]) -> list[WorkItem]:
        """Return `work_items` with their statements' values, and load their classes."""
        items = list(work_items)
        entities = await self.class_labels.attach_values([item.entity for item in items])
        return [replace(item, entity=entity) for item, entity in zip(items, entities, strict=True)]

    async def query_sources(
        self,
        work_items: Iterable[WorkItem],
        query_shared: QueryFunction = SourceRunner.query,
        ranking_cache: RankingCache | None = None,
    ) -> list[WorkItem]:
        """Return copies of `work_items` with the results of every source that was queried.

        `query_shared` is called in place of `SourceRunner.query` for shared sources.
        """
        work_items = await self.attach_values(work_items)
        batch = BatchQuery(self._config, work_items, self.class_labels.classes_by_id, ranking_cache)
        return await batch.query_sources(self.runners, query_shared)


@asynccontextmanager
async def open_ensemble(
    config: Config,
    *,
    should_create: Callable[[type[Source[Any, Any]]], bool] = lambda source_class: True,
    should_start: Callable[[Source[Any, Any]], bool] = lambda source: True,
    has_recorded_votes: bool = False,
) -> AsyncIterator[SourceEnsemble]:
    """Construct and start the sources of `config`, and close them on exit.

    Args:
        config: The configuration whose `sources` are opened.
        should_create: Selects the sources to construct, which may download their models.
        should_start: Selects those to start. The others can only build questions.
        has_recorded_votes: Whether the work items will already have generated votes to judge.

    Raises:
        SourceUnavailableError: A source cannot be constructed or started.
    """
    sources_by_name = await run_in_thread(
        _create_sources, config, should_create, has_recorded_votes
    )
    ensemble = SourceEnsemble(config, sources_by_name)
    async with AsyncExitStack() as exit_stack:
        exit_stack.callback(ensemble.cache.close)
        for runner in ensemble.runners:
            if should_start(runner.source):
                with _annotate_startup_error(runner.name):
                    await runner.start()
                exit_stack.push_async_callback(runner.close)
        yield ensemble


def _create_sources(
    config: Config,
    should_create: Callable[[type[Source[Any, Any]]], bool],
    has_recorded_votes: bool,
) -> dict[str, Source[Any, Any]]:
    """Construct the sources that the job needs. This may download their models."""
    context = Context(config.prompts, config.contact)
    classes = {name: load_source_class(settings.type) for name, settings in config.sources.items()}
    has_generative_source = has_recorded_votes or any(
        class_.family in GENERATIVE_FAMILIES for class_ in classes.values()
    )
    sources_by_name = {}
    for name, source_class in classes.items():
        if (
            source_class.only_for not in {None, *config.requested_fields}
            or (source_class.only_beside_generators and not has_generative_source)
            or not should_create(source_class)
        ):
            continue
        with _annotate_startup_error(name):
            source = sources_by_name[name] = source_class(config.sources[name], context)
        unserved = [language for language in config.to if not source.serves(language)]
        if unserved and source.family in GENERATIVE_FAMILIES:
            log.warning("Source %s does not support %s.", name, ", ".join(unserved))
        elif not has_generative_source:
            for message in filter(None, map(source.describe_unserved_language, unserved)):
                log.info(message)
    return sources_by_name


@contextmanager
def _annotate_startup_error(source_name: str) -> Iterator[None]:
    try:
        yield
    except SourceUnavailableError as error:
        raise SourceUnavailableError(
            f"The source {source_name!r} cannot start. {error}\nTo disable it, add --set "
            f"sources.{source_name}=false. To use no download or network, add --config offline."
        ) from error


def sum_metrics(*parts: MetricsBySource) -> MetricsBySource:
    """Add up the metrics of several processes or sessions, per source and metric."""
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for part in parts:
        for source_name, metrics in part.items():
            totals[source_name].update(metrics)
    return {source_name: dict(metrics) for source_name, metrics in totals.items()}
