"""The public functions that read and enhance entities."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Unpack

from kge.api.options import (
    InputOptions,
    JobOptions,
    Options,
    build_config,
    check_options,
    prepare_job,
)
from kge.concurrency import run_blocking, run_in_thread
from kge.config.schema import Config
from kge.edits.carry_over import carry_decisions
from kge.graph.format_detection import Inputs
from kge.graph.inputs import Input
from kge.graph.notices import EntityOrNotice
from kge.graph.reader import EntityReader, create_empty_input_error
from kge.io.files import PathLike
from kge.io.input_registry import register_inputs
from kge.pipeline.diagnostics import Diagnosis, diagnose_sources
from kge.pipeline.dry_run import Estimate, estimate_usage
from kge.pipeline.job import Progress, run_job
from kge.reporting import run_report
from kge.settings import StringList
from kge.storage.run_directory import Run


def enhance(
    inputs: Inputs = (),
    to: StringList | None = None,
    *,
    run: PathLike | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    **options: Unpack[JobOptions],
) -> Run:
    """Propose the terms that entities lack in the target languages, and write a run directory.

    A second call with the same arguments resumes the run. If the run is complete, no source is
    queried, and the stored votes are re-ranked if the ranking settings have changed.
    Review decisions from other runs over the same graph are carried into the run.

    Args:
        inputs: Paths, "-" for standard input, item IDs or URLs, or entity dictionaries.
        to: The target language codes, such as "de,ja". Defaults to `to` in the configuration.
        run: The run directory. Defaults to a directory under `runs/` whose name is derived from
            the inputs and the configuration.
        on_progress: A callback that receives a `Progress` several times per second.
        **options: The keys of `JobOptions`, such as `config`, `fields` and `limit`.

    Returns:
        The run. `run.summary.ok` is False if a source call failed, the budget was exhausted or
        part of the input was unreadable.

    Raises:
        ConfigError: An option or configuration key is invalid.
        InputError: An input cannot be opened, or contains no entity.
        SourceUnavailableError: A source cannot start.
        RunError: The run directory is locked, unwritable or belongs to a different job.
        TypeError: `options` contains an unsupported keyword.
    """
    return run_blocking(enhance_async(inputs, to, run=run, on_progress=on_progress, **options))


async def enhance_async(
    inputs: Inputs = (),
    to: StringList | None = None,
    *,
    run: PathLike | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    **options: Unpack[JobOptions],
) -> Run:
    """Run `enhance` on the caller's event loop.

    Args:
        inputs: Paths, "-" for standard input, item IDs or URLs, or entity dictionaries.
        to: The target language codes, such as "de,ja".
        run: The run directory, by default one under `runs/`.
        on_progress: A callback that receives a `Progress` several times per second.
        **options: The keys of `JobOptions`.

    Returns:
        The run.

    Raises:
        KgeError: In the same cases as `enhance`.
        TypeError: `options` contains an unsupported keyword.
    """
    check_options(options, JobOptions)
    opened_inputs, config, limit = prepare_job(inputs, to, options)
    if not (config.audit or "description" in config.requested_fields):
        for opened_input in opened_inputs:
            opened_input.omit_statements()
    finished_run = await run_job(opened_inputs, config, run, limit, on_progress)
    register_inputs(_list_read_files(opened_inputs, config), finished_run.folder)
    summary = finished_run.summary
    if not (summary.entities or summary.stopped):
        examples = {kind: details[0] for kind, details in summary.skipped_examples.items()}
        raise create_empty_input_error(summary.inputs, examples)
    await run_in_thread(carry_decisions, finished_run)
    await run_in_thread(run_report.report, finished_run)
    return finished_run


def _list_read_files(inputs: Sequence[Input], config: Config) -> list[Path]:
    """Return the files that a job reads. ID lists are omitted: `coverage --missing` renews them."""
    origins = (line for input_ in inputs for line in (input_.origin or "").splitlines())
    source_values = (value for settings in config.sources.values() for _, value in settings)
    paths = (*map(Path, origins), config.classes, *source_values)
    return [path for path in paths if isinstance(path, Path) and path.is_file()]


def estimate(
    inputs: Inputs = (), to: StringList | None = None, **options: Unpack[JobOptions]
) -> Estimate:
    """Estimate what `enhance` would spend on external services, without querying any source.

    Args:
        inputs: Paths, "-" for standard input, item IDs or URLs, or entity dictionaries.
        to: The target language codes, such as "de,ja".
        **options: The keys of `JobOptions`.

    Returns:
        The entity counts, and the requests, tokens and cost of each remote source.

    Raises:
        ConfigError: An option or configuration key is invalid.
        InputError: An input cannot be read to its end.
        SourceUnavailableError: A remote source is misconfigured.
        TypeError: `options` contains an unsupported keyword.
    """
    check_options(options, JobOptions)
    return run_blocking(estimate_usage(*prepare_job(inputs, to, options)))


def doctor(to: StringList | None = None, **options: Unpack[Options]) -> list[Diagnosis]:
    """Start each configured source and send it a test question, bypassing the cache.

    Args:
        to: The target language codes. Defaults to `to` in the configuration, or "de,fr".
        **options: The keys of `Options`, such as `config`.

    Returns:
        One diagnosis per source. A failing source is reported there and raises no exception.

    Raises:
        ConfigError: An option or configuration key is invalid.
        TypeError: `options` contains an unsupported keyword.
    """
    check_options(options, Options)
    return run_blocking(diagnose_sources(build_config(to, options)))


def read(inputs: Inputs = (), **options: Unpack[InputOptions]) -> Iterator[EntityOrNotice]:
    """Stream the entities of `inputs`.

    Args:
        inputs: Paths, "-" for standard input, item IDs or URLs, or entity dictionaries.
        **options: The keys of `InputOptions`, such as `limit` and `sparql`.

    Returns:
        An iterator with an `Entity` for each valid record and a `Notice` for every other one.

    Raises:
        ConfigError: An option or configuration key is invalid.
        InputError: An input cannot be opened or, during iteration, read any further.
        TypeError: `options` contains an unsupported keyword.
    """
    check_options(options, InputOptions)
    # Reading uses no target language and no source, but a valid configuration requires both.
    opened_inputs, _, limit = prepare_job(inputs, "en", {"config": "offline", **options})
    return EntityReader(opened_inputs, limit)
