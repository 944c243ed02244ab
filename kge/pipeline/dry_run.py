"""Estimation of a job's usage of external services, without calling them."""

from collections.abc import Sequence
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from kge.config.schema import Config
from kge.graph.gaps import find_gaps
from kge.graph.inputs import Input
from kge.graph.reader import EntityReader
from kge.pipeline.batch_query import BatchQuery
from kge.pipeline.chunking import ChunkReader
from kge.pipeline.ensemble import SourceEnsemble, open_ensemble
from kge.sources.runner import SourceRunner
from kge.terms import Request, Term, Usage

# More candidates than a judge normally scores, so that its estimate is an upper bound.
_PLACEHOLDER_CANDIDATE_COUNT = 20


class Estimate(Struct, frozen=True):
    """The expected size and cost of a job.

    Attributes:
        entities: The number of distinct entities in the input.
        with_gaps: The number of entities that sources would be queried about.
        sources: The usage of each remote source, excluding cached answers. It assumes that no
            label is settled early and that judges get their maximum number of candidates.
        hidden_labels: The number of existing labels that are requested to measure the reliability
            of the sources. `sources` includes their usage.
    """

    entities: int
    with_gaps: int
    sources: dict[str, Usage]
    hidden_labels: int = 0


async def estimate_usage(inputs: Sequence[Input], config: Config, limit: int | None) -> Estimate:
    entity_count = work_item_count = 0
    async with open_ensemble(
        config, should_create=lambda class_: class_.is_remote, should_start=lambda source: False
    ) as ensemble:
        await ensemble.collect_classes(inputs, limit)
        usage_by_source = {runner.name: Usage() for runner in ensemble.runners}
        chunk_reader = ChunkReader(EntityReader(inputs, limit), config)
        async for chunk in chunk_reader.iter_chunks():
            work_items = await ensemble.attach_values(chunk.work_items_by_position.values())
            entity_count += len(chunk.positions_by_id)
            work_item_count += sum(
                bool(find_gaps(item.entity, config.to, config.requested_fields, audit=config.audit))
                for item in work_items
            )
            batch = BatchQuery(config, work_items, ensemble.class_labels.classes_by_id)
            for runner in ensemble.runners:
                usage_by_source[runner.name] += _estimate_source_usage(ensemble, runner, batch)
    if chunk_reader.error:
        raise chunk_reader.error
    hidden_label_count = chunk_reader.sample.hidden_label_count
    return Estimate(entity_count, work_item_count, usage_by_source, hidden_label_count)


def _estimate_source_usage(
    ensemble: SourceEnsemble, runner: SourceRunner, batch: BatchQuery
) -> Usage:
    source = runner.source
    requests = chain.from_iterable(batch.get_requests(runner))
    questions_by_key: dict[bytes, object] = {}
    uncached_questions: list[object] = []
    for request in map(_add_placeholder_candidates, requests) if source.is_judge else requests:
        questions = source.questions(request)
        if batch.uses_early_stopping(runner) and _can_be_narrowed(request):
            # The narrowed request would have different cache keys, so assume a cache miss.
            uncached_questions += questions
        else:
            questions_by_key |= {runner.get_cache_key(question): question for question in questions}
    cached_answers = ensemble.cache.get_answers(list(questions_by_key))
    uncached_questions += [
        question for key, question in questions_by_key.items() if key not in cached_answers
    ]
    return sum(filter(None, map(source.estimate, uncached_questions)), Usage())


def _can_be_narrowed(request: Request) -> bool:
    """Return whether early stopping could remove part, but not all, of `request`."""
    field_count = sum(len(gap.fields) for gap in request.gaps)
    return field_count > 1 and any(
        "label" in gap.fields and "alias" not in gap.fields for gap in request.gaps
    )


def _add_placeholder_candidates(request: Request) -> Request:
    language = request.gaps[0].language
    terms = (Term(language, "label", str(index)) for index in range(_PLACEHOLDER_CANDIDATE_COUNT))
    return replace(request, candidates=tuple(terms))
