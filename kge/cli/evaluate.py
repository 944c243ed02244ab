"""`kge evaluate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import kge
from kge.cli import options
from kge.cli.downstream import downstream
from kge.cli.hidden_terms import SampleSize, hidden
from kge.cli.hidden_terms import calibrate as calibrate

if TYPE_CHECKING:
    from kge.api.options import Options

app = typer.Typer(
    no_args_is_help=True, help="Measure kge on public benchmarks, or on your own graph."
)

NamesDirectory = Annotated[
    Path, typer.Argument(metavar="NAMES_DIR", help="WikiKGE-10's `names` directory.")
]
Format = Annotated[
    Literal["text", "json", "markdown", "latex"], typer.Option(help="How to print the result.")
]
Languages = Annotated[
    list[str] | None, typer.Option("--to", help="Only these languages, such as de,ja.")
]
GptVersions = Annotated[str, typer.Option(help="The recorded GPT models to use.")]
SourceEntities = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="Terms in other languages, for the offline sources."),
]
_ALL_GPT_VERSIONS = "gpt-4,gpt-3.5,gpt-3"


@app.command()
def table(
    names: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAMES_DIR]",
            help="WikiKGE-10's `names` directory. By default it is downloaded.",
        ),
    ] = None,
    format: Format = "text",
    to: Languages = None,
    include_kge: Annotated[
        bool, typer.Option("--kge/--no-kge", help="Add kge's rows, which take most of the time.")
    ] = True,
    entities: SourceEntities = None,
    contact: options.Contact = None,
    as_json: options.AsJson = False,
) -> None:
    """Print the paper's Table 2 from the released files, with kge's cross-validated rows."""
    from kge.evaluation.benchmark_download import NAMES_URL

    result = kge.evaluate_table(
        names or NAMES_URL,
        languages=to,
        entities=entities,
        include_kge=include_kge,
        contact=contact,
    )
    print(result.format("json" if as_json else format))


@app.command()
def score(
    gold: Annotated[
        Path,
        typer.Argument(metavar="GOLD", help="A gold file, or the `gold` or `names` directory."),
    ],
    predictions: Annotated[
        Path,
        typer.Argument(
            metavar="PREDICTIONS", help="A file, or a directory of files such as de.json."
        ),
    ],
    coverage_threshold: Annotated[
        float | None,
        typer.Option(
            help="By default from thresholds.json beside the predictions, else 2. "
            "If no score reaches 2, every name counts."
        ),
    ] = None,
    precision_threshold: Annotated[
        float | None, typer.Option(help="From the same file, else 1.")
    ] = None,
    existing: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Wikidata's names, if not in ../wikidata.")
    ] = None,
    format: Format = "text",
    as_json: options.AsJson = False,
) -> None:
    """Score predictions as the benchmark does, and by new names and flags."""
    from kge.cli import evaluation_display as display

    format = "json" if as_json else format
    score_paths = (
        kge.score_directories if gold.is_dir() or predictions.is_dir() else kge.score_files
    )
    result = score_paths(
        gold,
        predictions,
        existing=existing,
        coverage_threshold=coverage_threshold,
        precision_threshold=precision_threshold,
    )
    if isinstance(result, dict):
        display.print_result(result, display.build_scores_report, format)
    else:
        print(result.format(format))


@app.command()
def replay(
    names: NamesDirectory,
    setting: Annotated[
        Literal["blind", "in-place"], typer.Option(help="Whether existing names are visible.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")],
    gpt: GptVersions = _ALL_GPT_VERSIONS,
    entities: SourceEntities = None,
    to: Languages = None,
    add: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE|DIR", help="Add your predictions, such as de.mine.json."),
    ] = None,
    family: Annotated[
        Literal["llm", "mt", "search"], typer.Option(help="The method behind --add.")
    ] = "llm",
    config: Annotated[
        str | None,
        typer.Option(metavar="PRESET|FILE", help="Add its sources, queried about --entities."),
    ] = None,
    source: Annotated[str | None, typer.Option(help="Add only this source of --config.")] = None,
    contact: options.Contact = None,
    assignments: options.Assignments = None,
    format: Format = "text",
    as_json: options.AsJson = False,
) -> None:
    """Rank the paper's recorded answers with kge. Add your own source to test what it gains."""
    from kge.cli import evaluation_display as display
    from kge.io.files import format_json

    format = "json" if as_json else format
    if not (add or config or source or assignments):
        paths = kge.replay(names, setting, output, gpt, entities=entities, languages=to)
        message = f"Wrote predictions and thresholds for {len(paths)} languages to {output}"
        print(format_json({"files": list(map(str, paths))}) if format == "json" else message)
        return
    source_options: Options = {
        "contact": contact,
        "settings": options.parse_assignments(assignments),
    }
    if config:
        source_options["config"] = config
    with display.open_query_progress_bar() as on_progress:
        gain = kge.replay_with_source(
            names,
            setting,
            output,
            gpt,
            add=add or (),
            family=family,
            source=source,
            entities=entities,
            languages=to,
            on_progress=on_progress,
            **source_options,
        )
    print(gain.format(format))
    print(f"Wrote the predictions with the added sources to {output}", file=sys.stderr)


@app.command()
def crossvalidate(
    names: NamesDirectory,
    gpt: GptVersions = _ALL_GPT_VERSIONS,
    entities: SourceEntities = None,
    as_json: options.AsJson = False,
) -> None:
    """Cross-validate the replay."""
    from kge.cli import evaluation_display as display

    result = kge.cross_validate(names, gpt, entities=entities)
    display.print_result(
        result, display.build_cross_validation_report, "json" if as_json else "text"
    )


@app.command("xc-translate")
def xc_translate(
    sentences: Annotated[
        Path, typer.Argument(metavar="SENTENCES", help="XC-Translate, with systems' outputs.")
    ],
    inputs: options.Inputs = None,
    to: Languages = None,
    sample: SampleSize = 2000,
    format: Format = "text",
    as_json: options.AsJson = False,
) -> None:
    """Score kge on XC-Translate's names, beside its recorded NLLB and GPT-4 outputs."""
    from kge.cli import evaluation_display as display

    with display.open_query_progress_bar() as on_progress:
        result = kge.evaluate_xc_translate(
            sentences, inputs or (), languages=to, sample=sample, on_progress=on_progress
        )
    print(result.format("json" if as_json else format))


@app.command()
def fit(
    names: NamesDirectory,
    inputs: options.Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")],
    translations: Annotated[
        Path | None, typer.Option(metavar="FILE", help="XC-Translate, with systems' outputs.")
    ] = None,
) -> None:
    """Refit the confidence model. Needs the `fit` extra, and half an hour."""

    kge.fit(names, inputs or (), output, translations=translations)
    print(f"Wrote {output}")


@app.command()
def wikikge(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")] = Path("runs/wikikge"),
    config: options.ConfigName = "laptop",
    source: Annotated[
        str | None, typer.Option(help="Run only this source of the configuration.")
    ] = None,
    to: options.TargetLanguages = None,
    names: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The `names` directory. By default it is downloaded."),
    ] = None,
    entities: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Source-language terms. By default from Wikidata."),
    ] = None,
    contact: options.Contact = None,
    assignments: options.Assignments = None,
    as_json: options.AsJson = False,
) -> None:
    """Run a configuration blind on WikiKGE-10, and compare it with the paper."""
    from kge.cli import evaluation_display as display
    from kge.evaluation import benchmark_download, benchmark_files

    with display.open_query_progress_bar() as on_progress:
        result = kge.evaluate_wikikge(
            output,
            names=names or benchmark_download.NAMES_URL,
            entities=entities,
            languages=to or benchmark_files.LANGUAGES,
            source=source,
            on_progress=on_progress,
            config=config,
            contact=contact,
            settings=options.parse_assignments(assignments),
        )
    display.print_result(result, display.build_benchmark_report, "json" if as_json else "text")


app.command()(hidden)
app.command()(downstream)
