import shlex
from pathlib import Path
from typing import Annotated

import typer

import kge
from kge.cli import options


def learn(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="INPUT...",
            help="Entities, as for enhance, or glossaries: CSV or TSV with a column per language.",
        ),
    ] = None,
    to: options.TargetLanguages = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The model directory.")
    ] = Path("learned"),
    sample: Annotated[int, typer.Option(min=1, help="Maximum items per language.")] = 100_000,
    hold_out: Annotated[
        int, typer.Option(min=0, max=99, metavar="PERCENT", help="Hold out items for testing.")
    ] = 0,
    leave_out: Annotated[
        list[str] | None,
        typer.Option(metavar="INPUT", help="Items, or WikiKGE-10's `names`, to exclude."),
    ] = None,
    limit: options.Limit = None,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    input_language: options.InputLanguage = None,
    endpoint: options.Endpoint = None,
    sparql: options.Sparql = None,
    wikibase: options.WikibaseUrl = None,
    classes: options.Classes = None,
    contact: options.Contact = None,
    assignments: options.Assignments = None,
) -> None:
    """Learn how languages write names and descriptions, from entities or glossaries."""
    from kge.cli import display

    models = kge.learn(
        inputs or (),
        to,
        output=output,
        sample=sample,
        hold_out=hold_out,
        leave_out=leave_out or (),
        classes=classes,
        limit=limit,
        encoding=encoding,
        columns=options.parse_columns(columns),
        input_language=input_language,
        endpoint=endpoint,
        sparql=sparql,
        wikibase=wikibase,
        contact=contact,
        settings=options.parse_assignments(assignments),
    )
    count_columns = map(display.create_numeric_column, ("Names", "Glossary words", "Descriptions"))
    table = display.create_table("Language", *count_columns, "Sources")
    for language, model in models.items():
        counts = (f"{count:,}" for count in (model.names, model.words, model.descriptions))
        table.add_row(language, *counts, " ".join(model.sources))
    display.create_console().print(table)
    print(f"\nTo use it: kge enhance ... --set sources.learned.model={shlex.quote(str(output))}")
