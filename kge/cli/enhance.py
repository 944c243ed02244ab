import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import kge
from kge.cli import options

if TYPE_CHECKING:
    from kge.api.options import JobOptions


def enhance(
    inputs: options.Inputs = None,
    to: options.TargetLanguages = None,
    config: options.ConfigName = "laptop",
    fields: Annotated[
        str | None,
        typer.Option(help="Fields to propose: labels (the default), aliases, descriptions."),
    ] = None,
    audit: Annotated[
        bool | None,
        typer.Option("--audit/--no-audit", help="Also flag existing terms that look wrong."),
    ] = None,
    rho: Annotated[int | None, typer.Option(help="Minimum agreement of an addition.")] = None,
    min_confidence: Annotated[
        float | None, typer.Option(help="Minimum confidence of an addition.")
    ] = None,
    limit: options.Limit = None,
    run: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run directory. Default: under runs/.")
    ] = None,
    glossary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own terms, trusted over all sources.")
    ] = None,
    classes: options.Classes = None,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    input_language: options.InputLanguage = None,
    endpoint: options.Endpoint = None,
    sparql: options.Sparql = None,
    wikibase: options.WikibaseUrl = None,
    contact: options.Contact = None,
    workers: Annotated[
        int | None,
        typer.Option(min=0, help="Worker processes; 0 for none. Default: automatic."),
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the workers on this Ray cluster.")
    ] = None,
    database: Annotated[
        str | None, typer.Option(metavar="URL", help="Keep the store and cache in PostgreSQL.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only estimate requests, tokens and cost.")
    ] = False,
    as_json: options.AsJson = False,
    assignments: options.Assignments = None,
) -> None:
    """Propose the terms that entities lack. Rerun the command to resume or re-rank."""
    import msgspec

    from kge.cli import display
    from kge.io.files import format_json

    job_options: JobOptions = {
        **options.build_source_options(
            config, limit, sparql, wikibase, classes, contact, assignments
        ),
        **options.build_input_options(encoding, columns, input_language, endpoint),
        "glossary": glossary,
        "fields": fields,
        "audit": audit,
        "rho": rho,
        "min_confidence": min_confidence,
        "workers": workers,
        "ray": ray,
        "database": database,
    }
    if dry_run:
        estimate = kge.estimate(inputs or (), to, **job_options)
        if as_json:
            print(format_json(estimate))
        else:
            display.print_estimate(estimate)
        return
    try:
        with display.open_progress_bar() as on_progress:
            result = kge.enhance(inputs or (), to, run=run, on_progress=on_progress, **job_options)
    except KeyboardInterrupt:
        print("Interrupted. Completed work is saved; rerun the command to resume.", file=sys.stderr)
        raise typer.Exit(130) from None
    if as_json:
        summary = msgspec.to_builtins(result.summary)
        print(format_json({"run": str(result.folder), "ok": result.summary.ok} | summary))
    else:
        display.print_run(result)
    raise typer.Exit(0 if result.summary.ok else 1)
