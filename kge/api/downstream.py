"""The function behind `kge evaluate downstream`."""

import os
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager
from typing import Unpack

from kge.api.options import SourceOptions, build_config, check_options, prepare_job
from kge.concurrency import reduce_garbage_collection, run_blocking
from kge.errors import ConfigError
from kge.evaluation.downstream.comparison import TaskItems, compare_tasks
from kge.evaluation.downstream.embedding import Embedder
from kge.evaluation.downstream.experiment import Experiment
from kge.evaluation.downstream.hidden_experiment import open_hidden_experiment
from kge.evaluation.downstream.result import DownstreamResult, DownstreamSettings
from kge.evaluation.downstream.run_experiment import (
    list_run_paths,
    open_run_experiment,
    read_run_edits,
    read_run_settings,
    reopen_run_input,
)
from kge.evaluation.downstream.task_files import Mention, Question, Triple, read_task_items
from kge.evaluation.downstream.triples import extract_statement_triples
from kge.evaluation.examples import FractionCallback
from kge.graph.format_detection import InputLike, Inputs, list_input_paths, to_input_list
from kge.io.files import PathLike, create_directory, write_json
from kge.io.outputs import check_output
from kge.languages.codes import resolve_language
from kge.models.encoder import DISTILUSE
from kge.settings import StringList
from kge.storage.run_directory import Run, RunLike, open_run

Paths = PathLike | Iterable[PathLike]

# These select and rank the terms to fill, which an existing run has already done.
_FILLING_OPTIONS = ("config", "settings", "rho", "classes", "glossary", "database")


def evaluate_downstream(
    inputs: Inputs = (),
    to: StringList | None = None,
    *,
    run: RunLike | None = None,
    reference: Inputs = (),
    questions: Paths = (),
    mentions: Paths = (),
    triples: Paths = (),
    statements: bool = False,
    min_confidence: float | None = None,
    fallback: str | None = "en",
    model: str = DISTILUSE,
    sample: int = 500,
    seed: int = 0,
    output: PathLike | None = None,
    on_progress: FractionCallback | None = None,
    **options: Unpack[SourceOptions],
) -> DownstreamResult:
    """Measure what question answering, entity linking and graph completion gain from kge's terms.

    With `run`, a graph is compared before and after that run. Without it, the terms of the tasks'
    entities are hidden and then filled with `config`, and both graphs are compared with the input.

    Args:
        inputs: The graph, in any form that `enhance` accepts. With `run`, by default its input.
        to: The target language codes. With `run`, by default all of its languages.
        run: An existing run, or its directory.
        reference: With `run`, entities with the real terms, which are scored as the ceiling.
        questions: Files of questions with `answers`, and optionally `language` and `names`.
        mentions: Files with `mention` and `entity`, and optionally `language`, `left` and `right`.
        triples: Files with `head`, `relation` and `tail`, and optionally `split`.
        statements: Whether to use the statements of the graph as triples.
        min_confidence: The lowest confidence of an unreviewed addition that is applied.
        fallback: A language whose terms the linker and the completion model also read, or None.
        model: The encoder, as a Hugging Face Hub ID or a directory.
        sample: The maximum number of items per task and language.
        seed: The seed of the sample and of the split of triples.
        output: A JSON file for the result.
        on_progress: Called with the fraction of items for which the sources have been queried.
        **options: The keys of `SourceOptions`, such as `config`.

    Returns:
        Each measure on each graph, by task and language, with its meaning and with the number
        of items that were left out for each reason.

    Raises:
        ConfigError: No task is given, or an option or the configuration is invalid.
        InputError: A file is unreadable or invalid, or no item of a task can be scored.
        RunError: `run` has no results, or sources failed for more than 2% of the items.
        SourceUnavailableError: The encoder or a source cannot start.
    """
    check_options(options, SourceOptions)
    inputs, reference = to_input_list(inputs), to_input_list(reference)
    questions, mentions, triples = map(_to_path_list, (questions, mentions, triples))
    if not (questions or mentions or triples or statements):
        raise ConfigError("Specify a task: --questions, --mentions, --triples or --statements.")
    if triples and statements:
        raise ConfigError("--triples and --statements both supply the triples. Specify one.")
    if reference and not run:
        raise ConfigError("--reference requires --run. Without a run, INPUT is the real graph.")
    if sample < 1 or seed < 0:
        raise ConfigError(f"Expected sample >= 1 and seed >= 0, got {sample} and {seed}.")
    fallback = resolve_language(fallback).code if fallback else None
    input_paths = [*list_input_paths([*inputs, *reference]), *questions, *mentions, *triples]
    opened_run = open_run(run) if run else None
    input_paths += list_run_paths(opened_run) if opened_run else []
    input_paths += [options.get("classes") or "", options.get("glossary") or ""]
    output_path = check_output(output, input_paths, content="JSON") if output else None

    encoding = options.get("encoding")
    items = TaskItems(
        read_task_items(questions, Question, encoding),
        read_task_items(mentions, Mention, encoding),
        read_task_items(triples, Triple, encoding),
    )
    experiment_context = (
        _prepare_run_experiment(opened_run, inputs, to, reference, min_confidence, options)
        if opened_run
        else _prepare_hidden_experiment(inputs, to, min_confidence, on_progress, options)
    )
    embedder = Embedder(model) if mentions or triples or statements else None
    settings = DownstreamSettings(model, fallback, sample, seed)

    async def run_experiment() -> DownstreamResult:
        async with experiment_context as experiment:
            all_triples = (
                extract_statement_triples(experiment.graph) if statements else items.triples
            )
            all_items = items._replace(triples=all_triples)
            return await compare_tasks(all_items, experiment, settings, embedder)

    with reduce_garbage_collection():
        result = run_blocking(run_experiment())
    if output_path:
        create_directory(output_path.parent)
        write_json(output_path, result)
    return result


def _to_path_list(paths: Paths) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def _prepare_hidden_experiment(
    inputs: list[InputLike],
    to: StringList | None,
    min_confidence: float | None,
    on_progress: FractionCallback | None,
    options: SourceOptions,
) -> AbstractAsyncContextManager[Experiment]:
    overrides = {"fields": "labels,aliases,descriptions", "audit": False}
    job = prepare_job(inputs, to, {**options, **overrides, "min_confidence": min_confidence})
    return open_hidden_experiment(job.inputs, job.config, job.limit, on_progress)


def _prepare_run_experiment(
    run: Run,
    inputs: list[InputLike],
    to: StringList | None,
    reference: list[InputLike],
    min_confidence: float | None,
    options: SourceOptions,
) -> AbstractAsyncContextManager[Experiment]:
    if names := [name for name in _FILLING_OPTIONS if options.get(name)]:
        raise ConfigError(f"`{names[0]}` does not apply to an existing run. Omit it, or --run.")
    languages = run.select_languages(to)
    run_options = {**options, "config": read_run_settings(run), "settings": {}}
    edits = read_run_edits(run, languages, min_confidence)
    if inputs or options.get("sparql"):
        opened_inputs = prepare_job(inputs, languages, run_options).inputs
    else:
        opened_inputs = reopen_run_input(run, options.get("contact"))
    reference_options = run_options | {"sparql": None}
    reference_inputs = (
        prepare_job(reference, languages, reference_options).inputs if reference else []
    )
    config = build_config(languages, run_options)
    return open_run_experiment(opened_inputs, config, options.get("limit"), edits, reference_inputs)
