"""The public function behind `kge coverage`."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from kge.api.options import InputOptions, check_options, prepare_job
from kge.graph.format_detection import Inputs, list_input_paths, to_input_list
from kge.graph.gaps import SPECIAL_KIND_LANGUAGE
from kge.graph.notices import EntityOrNotice
from kge.graph.reader import EntityReader, create_empty_input_error
from kge.io.files import PathLike, open_atomic
from kge.io.outputs import check_output
from kge.io.run_files import has_store
from kge.languages.codes import MUL
from kge.reporting.coverage import Coverage, CoverageCounter
from kge.reporting.rendering import draw_coverage
from kge.settings import StringList
from kge.terms import Entity

# `kge.storage` is imported lazily: that takes longer than counting a small file.
if TYPE_CHECKING:
    from kge.storage.run_directory import RunLike


def coverage(
    inputs: Inputs = (),
    to: StringList | None = None,
    *,
    run: "RunLike | None" = None,  # noqa: UP037 (unquoted, `inspect.signature` would fail)
    top: int = 500,
    missing: PathLike | None = None,
    chart: PathLike | None = None,
    **options: Unpack[InputOptions],
) -> Coverage:
    """Count the labels, aliases and descriptions that the input entities have and lack.

    Args:
        inputs: Files, entity IDs or entity dictionaries. A single run directory is taken as `run`.
        to: The languages to count.
        run: If set, also count the terms after applying this run's accepted changes and undecided
            additions. `inputs` and `to` then default to the run's.
        top: How many items without a label to list per language, most sitelinks first.
        missing: A file to which the IDs of those items are written.
        chart: An SVG file to which a chart is written.
        **options: The input options, such as `limit`, `sparql` and `wikibase`.

    Returns:
        The counts by language and sitelink tier.

    Raises:
        ConfigError: If an option or a language is invalid, or an output would destroy a file.
        InputError: If an input cannot be read.
        RunError: If `run` cannot be opened.
    """
    check_options(options, InputOptions)
    match inputs := to_input_list(inputs):
        case [str() | os.PathLike() as path] if run is None and has_store(Path(path)):
            run, inputs = path, []
    input_paths = [*list_input_paths(inputs), options.get("sparql")]
    if run is not None:
        input_paths += _list_run_input_paths(run)
    missing_path = check_output(missing, input_paths, content="text") if missing else None
    chart_path = check_output(chart, input_paths) if chart else None
    if run is not None:
        result = _count_run_coverage(run, inputs, to, top, options)
    else:
        result = _count_input_coverage(inputs, to, top, options)
    if missing_path:
        with open_atomic(missing_path) as file:
            file.writelines(f"{entity_id}\n" for entity_id in list_missing_ids(result))
    if chart_path:
        draw_coverage(result, chart_path)
    return result


def list_missing_ids(result: Coverage) -> list[str]:
    """Return the distinct IDs without a label, alternating between the languages."""
    interleaved_ids = zip_longest(*(language.missing for language in result.languages.values()))
    return list(dict.fromkeys(filter(None, chain.from_iterable(interleaved_ids))))


def _count_input_coverage(
    inputs: Inputs, to: StringList | None, max_missing: int, options: InputOptions
) -> Coverage:
    opened_inputs, config, limit = prepare_job(inputs, to, {"config": "offline", **options})
    for opened_input in opened_inputs:
        opened_input.restrict_languages((*config.to, MUL, SPECIAL_KIND_LANGUAGE))
        opened_input.omit_statements()
    reader = EntityReader(opened_inputs, limit)
    result = CoverageCounter(config.to, max_missing, None).compute_coverage(
        reader,
        config.skip,
        has_wikidata_ids=config.wikibase.has_wikidata_ids,
    )
    if not reader.position.entity_count:
        names = [opened_input.name for opened_input in opened_inputs]
        raise create_empty_input_error(names, result.skipped_examples)
    return result


def _list_run_input_paths(run: RunLike) -> list[PathLike]:
    from kge.edits.run_input import list_run_input_paths, load_run_state
    from kge.storage.run_directory import open_run

    run = open_run(run)
    with run.open_store() as store:
        return list_run_input_paths(run, load_run_state(store))


def _count_run_coverage(
    run: RunLike, inputs: Inputs, to: StringList | None, max_missing: int, options: InputOptions
) -> Coverage:
    from kge.edits.changes import ChangeApplier
    from kge.edits.raw_entities import iter_raw_entities
    from kge.edits.run_input import load_run_state, reopen_input
    from kge.storage.review_repository import ReviewRepository
    from kge.storage.run_directory import open_run

    run = open_run(run)
    languages = run.select_languages(to)
    client = run.create_wikibase_client(options.get("contact"))
    with run.open_store() as store, ReviewRepository.open(store) as repository:
        pages = repository.iter_edit_pages(languages, min_confidence=0, calibrated_only=False)
        applier = ChangeApplier(pages)
        state = load_run_state(store)
        raw_entities = iter_raw_entities(reopen_input(run, store, client, inputs), store, client)
        items = (raw_entity.item for raw_entity in raw_entities)
        limit = options.get("limit") or (None if inputs else state.position.entity_count)
        return CoverageCounter(
            languages, max_missing, lambda entity: applier.apply_changes(entity).entity
        ).compute_coverage(
            _limit_entities(items, limit),
            state.job_identity["skip"],
            has_wikidata_ids=state.job_identity["statements"],
        )


def _limit_entities(items: Iterable[EntityOrNotice], limit: int | None) -> Iterator[EntityOrNotice]:
    """Yield `items` until `limit` entities have been yielded. Notices do not count."""
    entity_count = 0
    for item in items:
        yield item
        entity_count += isinstance(item, Entity)
        if entity_count == limit:
            return
