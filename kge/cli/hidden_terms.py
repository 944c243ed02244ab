"""`kge evaluate hidden` and `kge calibrate`, which hide terms of the user's graph."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import kge
from kge.cli import options

if TYPE_CHECKING:
    from kge.evaluation.sampling import LabelLimit

HiddenField = Annotated[Literal["label", "description"], typer.Option(help="The field to hide.")]
SampleSize = Annotated[int, typer.Option(min=1, help="Maximum test items per language.")]
LabelLimitOption = Annotated[
    str,
    typer.Option(
        metavar="real|all|N",
        help="Labels that a test item keeps; real matches the counts of items with gaps.",
    ),
]


def hidden(
    inputs: options.Inputs = None,
    to: options.TargetLanguages = None,
    config: options.ConfigName = "laptop",
    field: HiddenField = "label",
    sample: SampleSize = 2000,
    labels: LabelLimitOption = "real",
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")] = Path("runs/hidden"),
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
    as_json: options.AsJson = False,
) -> None:
    """Hide existing terms, and measure the precision and coverage of their proposals."""
    from kge.cli import evaluation_display as display

    source_options = options.build_source_options(
        config, limit, sparql, wikibase, classes, contact, assignments
    ) | options.build_input_options(encoding, columns, input_language, endpoint)
    with display.open_query_progress_bar() as on_progress:
        results = kge.evaluate_hidden(
            inputs or (),
            to or (),
            field=field,
            sample=sample,
            labels=_parse_label_limit(labels),
            output=output,
            on_progress=on_progress,
            **source_options,
        )
    display.print_result(results, display.build_hidden_report, "json" if as_json else "text")
    if not as_json:
        print(f"Plot: {output / 'precision.svg'}")


def calibrate(
    inputs: options.Inputs = None,
    to: options.TargetLanguages = None,
    config: options.ConfigName = "laptop",
    field: HiddenField = "label",
    sample: SampleSize = 2000,
    labels: LabelLimitOption = "real",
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
) -> None:
    """Fit the confidence to your sources and languages, from terms that your graph already has."""
    from kge.cli import evaluation_display as display

    source_options = options.build_source_options(
        config, limit, sparql, wikibase, classes, contact, assignments
    ) | options.build_input_options(encoding, columns, input_language, endpoint)
    with display.open_query_progress_bar() as on_progress:
        result = kge.calibrate(
            inputs or (),
            to or (),
            field=field,
            sample=sample,
            labels=_parse_label_limit(labels),
            on_progress=on_progress,
            **source_options,
        )
    display.print_result(result, display.build_calibration_report, "text")
    print(f"Runs with these sources now use {result.file}")


def _parse_label_limit(text: str) -> LabelLimit:
    if text.isdecimal() and int(text) > 0:
        return int(text)
    if text not in ("real", "all"):
        raise typer.BadParameter(
            f"expected real, all or a positive number, got {text!r}", param_hint="--labels"
        )
    return "real" if text == "real" else "all"
