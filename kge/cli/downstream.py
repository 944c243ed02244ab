"""`kge evaluate downstream`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import kge
from kge.cli import options

_TASK_PANEL = "Tasks"
_NO_FALLBACK = "none"


def _create_file_option(help_text: str) -> object:
    return typer.Option(metavar="FILE", help=help_text, rich_help_panel=_TASK_PANEL)


def downstream(
    inputs: options.Inputs = None,
    to: options.TargetLanguages = None,
    run: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Compare the graph before and after this run."),
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="With --run: the real terms, as the ceiling."),
    ] = None,
    config: Annotated[
        str | None,
        typer.Option(
            metavar="PRESET|FILE", help="Without --run: what fills the terms. By default laptop."
        ),
    ] = None,
    questions: Annotated[
        list[Path] | None, _create_file_option("Questions: answers; language, names.")
    ] = None,
    mentions: Annotated[
        list[Path] | None, _create_file_option("Mentions: mention, entity; language, left, right.")
    ] = None,
    triples: Annotated[
        list[Path] | None, _create_file_option("Triples: head, relation, tail; split.")
    ] = None,
    statements: Annotated[
        bool,
        typer.Option(
            "--statements",
            help="Use the graph's statements as triples.",
            rich_help_panel=_TASK_PANEL,
        ),
    ] = False,
    min_confidence: Annotated[
        float | None, typer.Option(help="Apply only the unreviewed additions that reach this.")
    ] = None,
    fallback: Annotated[
        str,
        typer.Option(
            metavar="CODE|none", help="A language that the linker and completion model also read."
        ),
    ] = "en",
    model: Annotated[
        str | None, typer.Option(metavar="NAME|DIR", help="An encoder in place of distiluse.")
    ] = None,
    sample: Annotated[int, typer.Option(min=1, help="Maximum items per task and language.")] = 500,
    seed: Annotated[int, typer.Option(min=0, help="For the sample and the split.")] = 0,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the result as JSON.")
    ] = None,
    limit: options.Limit = None,
    sparql: options.Sparql = None,
    wikibase: options.WikibaseUrl = None,
    classes: options.Classes = None,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    input_language: options.InputLanguage = None,
    endpoint: options.Endpoint = None,
    contact: options.Contact = None,
    assignments: options.Assignments = None,
    format: Annotated[
        Literal["text", "json", "markdown", "latex"], typer.Option(help="How to print the result.")
    ] = "text",
    as_json: options.AsJson = False,
) -> None:
    """Measure what question answering, entity linking and graph completion gain from kge.

    With --run: compare a graph before and after that run.

    Without it: hide terms in INPUT, fill them with --config, and compare with the real ones.
    """
    from kge.cli import evaluation_display
    from kge.models.encoder import DISTILUSE

    source_options = options.build_source_options(
        config or ("" if run else "laptop"), limit, sparql, wikibase, classes, contact, assignments
    ) | options.build_input_options(encoding, columns, input_language, endpoint)
    with evaluation_display.open_query_progress_bar() as on_progress:
        result = kge.evaluate_downstream(
            inputs or (),
            to,
            run=run,
            reference=reference or (),
            questions=questions or (),
            mentions=mentions or (),
            triples=triples or (),
            statements=statements,
            min_confidence=min_confidence,
            fallback=None if fallback.lower() == _NO_FALLBACK else fallback,
            model=model or DISTILUSE,
            sample=sample,
            seed=seed,
            output=output,
            on_progress=on_progress,
            **source_options,
        )
    print(result.format("json" if as_json else format))
