"""`kge align labels` and `kge align text`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kge.cli import options

if TYPE_CHECKING:
    from kge.align.records import LabelAlignment, MatchCounts

app = typer.Typer(no_args_is_help=True, help="Match names across languages.")

_Scorer = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="combined (the default), lexical (no model), cosine, euclidean, subword-argmax, "
        "subword-itermax, subword-match, subword-cosine, or a baseline: main-labels, random.",
    ),
]
_Threshold = Annotated[float | None, typer.Option(help="Minimum score of a pair, from 0 to 1.")]
_Model = Annotated[
    str | None, typer.Option(metavar="NAME|DIR", help="An encoder in place of LaBSE or mBERT.")
]
_Device = Annotated[str | None, typer.Option(metavar="NAME", help="auto, cpu or cuda.")]
_Dictionary = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Words and their translations, in two columns.")
]
_Paper = Annotated[bool, typer.Option("--paper", help="The published method, with nothing added.")]


@app.command()
def labels(
    inputs: options.Inputs,
    languages: Annotated[list[str], typer.Option(help="Two or more, such as en,de.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", help="JSON Lines, or a glossary if .tsv."),
    ],
    scorer: _Scorer = None,
    matcher: Annotated[
        str | None, typer.Option(metavar="NAME", help="greedy (the default) or optimal.")
    ] = None,
    threshold: _Threshold = None,
    model: _Model = None,
    device: _Device = None,
    dictionary: _Dictionary = None,
    paper: _Paper = False,
    only: Annotated[
        list[str] | None,
        typer.Option(help="Classes: people, organisations, places, IDs, or a file of IDs."),
    ] = None,
    rich: Annotated[bool, typer.Option("--rich", help="Only richly labelled entities.")] = False,
    drop_foreign: Annotated[
        bool, typer.Option("--drop-foreign", help="Drop names in another language's letters.")
    ] = False,
    gold: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of rated pairs to score against.")
    ] = None,
    limit: options.Limit = None,
    contact: options.Contact = None,
    encoding: options.Encoding = None,
) -> None:
    """Match each entity's labels and aliases across languages, one to one."""
    from kge.api.alignment import align_labels

    method_options: dict[str, Any] = {"scorer": scorer, "matcher": matcher, "device": device}
    with _open_progress_counter("entities") as on_progress:
        result = align_labels(
            inputs or (),
            languages,
            output,
            only=only or (),
            rich=rich,
            drop_foreign=drop_foreign,
            gold=gold,
            limit=limit,
            contact=contact,
            on_progress=on_progress,
            threshold=threshold,
            model=model,
            dictionary=dictionary,
            paper=paper,
            encoding=encoding,
            **method_options,
        )
    _print_label_alignment(result)
    if result.first_broken:
        print(f"Malformed input at {result.first_broken}; the rest was read.", file=sys.stderr)
        raise typer.Exit(1)


@app.command()
def text(
    source: Annotated[Path, typer.Argument(help="Sentences with spans: IOB2, CoNLL, JSON Lines.")],
    target: Annotated[Path, typer.Argument(help="Their translations, with or without spans.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="JSON Lines.")],
    scorer: _Scorer = None,
    matcher: Annotated[
        str | None, typer.Option(metavar="NAME", help="optimal (the default), greedy or many.")
    ] = None,
    threshold: _Threshold = None,
    model: _Model = None,
    device: _Device = None,
    dictionary: _Dictionary = None,
    paper: _Paper = False,
    find: Annotated[
        bool, typer.Option("--find", help="Search the target's text even if it has spans.")
    ] = False,
    any_class: Annotated[
        bool, typer.Option("--any-class", help="Also pair spans of different classes.")
    ] = False,
    gold: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The correct pairs, to score against.")
    ] = None,
    encoding: options.Encoding = None,
) -> None:
    """Pair the named entities of two sentence-parallel files."""
    from kge.api.alignment import align_text

    method_options: dict[str, Any] = {"scorer": scorer, "matcher": matcher, "device": device}
    with _open_progress_counter("sentences") as on_progress:
        result = align_text(
            source,
            target,
            output,
            find=find,
            any_class=any_class,
            gold=gold,
            on_progress=on_progress,
            threshold=threshold,
            model=model,
            dictionary=dictionary,
            paper=paper,
            encoding=encoding,
            **method_options,
        )
    search_note = "; the target's spans were searched for in its text" * result.searched
    print(f"Sentences: {result.sentences:,}{search_note}")
    print(f"Pairs: {result.pairs:,}; Wikidata IDs carried over: {result.ids_carried:,}")
    target_note = f", {result.unmatched_target:,} in the target" * (not result.searched)
    print(f"Spans without a match: {result.unmatched_source:,} in the source{target_note}")
    if result.gold:
        print(_format_scores(result.gold))
    print(f"Written to {result.output}")


@contextmanager
def _open_progress_counter(unit: str) -> Iterator[Callable[[int], None]]:
    from rich.console import Console

    with Console(stderr=True).status("Starting") as status:
        yield lambda count: status.update(f"{count:,} {unit}")


def _print_label_alignment(result: LabelAlignment) -> None:
    print(f"Entities: {result.entities:,}")
    for reason, count in result.skipped.items():
        print(f"Skipped, {reason}: {count:,}")
    for summary in result.languages:
        print(f"{summary.source}-{summary.target}: entities named in both: {summary.entities:,}")
        print(f"  Pairs: {summary.pairs:,}; names without a match: {summary.unmatched:,}")
        if summary.labelled:
            print(
                f"  Main labels that are not each other's best match: {summary.labels_not_best:,} "
                f"of {summary.labelled:,} ({summary.labels_not_best / summary.labelled:.1%})"
            )
    if gold := result.gold:
        print(f"{_format_scores(gold)}, accuracy {gold.accuracy:.3f}")
        print(f"Rated pairs that were not among the names compared: {gold.not_in_input:,}")
    print(f"Written to {result.output}")


def _format_scores(counts: MatchCounts) -> str:
    return (
        f"Correct {counts.correct:,}, missed {counts.missed:,}, spurious {counts.spurious:,}: "
        f"precision {counts.precision:.3f}, recall {counts.recall:.3f}, F1 {counts.f1:.3f}"
    )
