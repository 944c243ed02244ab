from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import kge
from kge.cli import options

if TYPE_CHECKING:
    from kge.api.options import InputOptions
    from kge.reporting.coverage import CoverageCounts

_FIELDS_BY_COLUMN = {
    "Label": "label",
    "By mul": "mul",
    "No label": "no_label",
    "Alias": "alias",
    "Description": "description",
}


def coverage(
    inputs: options.Inputs = None,
    to: options.TargetLanguages = None,
    run: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Show coverage before and after this run.")
    ] = None,
    as_json: options.AsJson = False,
    chart: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw an SVG chart.")] = None,
    missing: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="List the most linked items that lack a label."),
    ] = None,
    top: Annotated[int, typer.Option(min=0, help="Maximum items to list per language.")] = 500,
    limit: options.Limit = None,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    input_language: options.InputLanguage = None,
    endpoint: options.Endpoint = None,
    sparql: options.Sparql = None,
    wikibase: options.WikibaseUrl = None,
    contact: options.Contact = None,
    assignments: options.Assignments = None,
) -> None:
    """Count the labels, aliases and descriptions that entities have and lack."""
    from kge.api.coverage import list_missing_ids
    from kge.cli import display
    from kge.graph.notices import MALFORMED
    from kge.io.files import format_json

    input_options: InputOptions = {
        **options.build_input_options(encoding, columns, input_language, endpoint),
        "limit": limit,
        "sparql": sparql,
        "wikibase": wikibase,
        "contact": contact,
        "settings": options.parse_assignments(assignments),
    }
    result = kge.coverage(
        inputs or (), to, run=run, top=top, missing=missing, chart=chart, **input_options
    )
    if as_json:
        print(format_json(result))
    else:
        _print_coverage(result)
    console = display.create_console(stderr=as_json)
    for kind, count in result.skipped.items():
        example = result.skipped_examples[kind]
        console.print(f"Skipped, {kind}: {count:,} (first: {example!r})", soft_wrap=True)
    if missing:
        ids = list_missing_ids(result)
        console.print(
            f"Items without a label, for kge enhance: {missing} ({len(ids):,})", soft_wrap=True
        )
    if chart:
        console.print(f"Chart: {chart}", soft_wrap=True)
    raise typer.Exit(1 if MALFORMED in result.skipped else 0)


def _print_coverage(result: kge.Coverage) -> None:
    from kge.cli import display
    from kge.languages.codes import LANGUAGES

    console = display.create_console()
    for code, language in result.languages.items():
        console.print(f"{LANGUAGES[code].name} ({code})", style="bold")
        table = display.create_table(
            "", *map(display.create_numeric_column, ("Links", "Items", *_FIELDS_BY_COLUMN))
        )
        for tier, (min_links, max_links) in result.sitelinks.items():
            before = language.before[tier]
            table.add_row(
                tier, f"{min_links}–{max_links}", f"{before.items:,}", *_format_counts(before)
            )
            if language.after:
                table.add_row(
                    " after", "", "", *_format_counts(language.after[tier]), style="green"
                )
        console.print(table, "")


def _format_counts(counts: CoverageCounts) -> list[str]:
    values = (getattr(counts, name) for name in _FIELDS_BY_COLUMN.values())
    return [f"{value:,} {value / counts.items:>4.0%}" for value in values]
