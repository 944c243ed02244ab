import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

import kge
from kge.cli import options

# The noun that a file's total counts, and the text after it.
_DESCRIPTIONS_BY_PURPOSE = {
    "additions": ("term", " to add"),
    "corrections": ("term", " to replace or remove"),
    "undo": ("term", " to restore, to undo those corrections"),
    "rows": ("row", ". Write accept or reject under decision, or a better term under correction."),
    "entities": ("entity", ""),
    "input": ("term", " changed in a copy of the input"),
    "changes": ("term", " to change"),
}


def export(
    run: options.RunDirectory,
    format: Annotated[
        Literal[
            "quickstatements",
            "wikibase-cli",
            "sheet",
            "entities",
            "input",
            "triples",
            "sparql-update",
        ],
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="input (with the new terms), sheet, quickstatements, wikibase-cli, entities, "
            "or for RDF: triples, sparql-update.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The output file.")
    ],
    min_confidence: Annotated[
        float | None,
        typer.Option(
            help="Also export undecided additions whose calibrated confidence reaches this."
        ),
    ] = None,
    allow_uncalibrated: Annotated[
        bool,
        typer.Option(
            "--allow-uncalibrated",
            help="Also export undecided, uncalibrated additions. Not for Wikidata batches.",
        ),
    ] = False,
    recheck: Annotated[
        bool, typer.Option(help="Re-read the items, and drop edits that now conflict.")
    ] = True,
    to: options.TargetLanguages = None,
    reads: options.ReviewerLanguages = "en",
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="FILE", help="The run's input, if it was piped or moved."),
    ] = None,
    wikibase: options.WikibaseUrl = None,
    contact: options.Contact = None,
    as_json: options.AsJson = False,
) -> None:
    """Export accepted proposals into the input or as edits, or undecided ones as a review sheet."""

    result = kge.export(
        run,
        format,
        output,
        min_confidence=min_confidence,
        allow_uncalibrated=allow_uncalibrated,
        recheck=recheck,
        to=to,
        reads=reads,
        inputs=inputs or (),
        wikibase=wikibase,
        contact=contact,
    )
    if as_json:
        from kge.io.files import format_json

        files = [file._asdict() | {"path": str(file.path)} for file in result.files]
        print(format_json(result._asdict() | {"files": files}))
        return
    from kge.cli.display import pluralize

    site = shlex.quote(kge.Run(run).summary.graph)
    for file in result.files:
        noun, suffix = _DESCRIPTIONS_BY_PURPOSE[file.purpose]
        print(f"{file.path}: {pluralize(file.total, noun)}{suffix}")
        if format == "quickstatements" and file.format != format:
            print("  QuickStatements cannot encode these terms, so they are for wikibase-cli.")
        if file.format == "wikibase-cli" and file.total:
            print(f"  wb edit-entity --batch --instance {site} < {shlex.quote(str(file.path))}")
    if result.changes:
        print(
            "Changes: " + ", ".join(f"{kind} {count:,}" for kind, count in result.changes.items())
        )
    for reason, count in result.dropped.items():
        print(f"Dropped, {reason}: {count:,}")
    if format == "sheet":
        print(f"Then: kge import {shlex.join([str(run), str(output)])}")
