"""`kge review`, `kge import` and `kge report`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

import kge
from kge.cli import options


def review(
    run: options.RunDirectory,
    reads: options.ReviewerLanguages = "en",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 is any free port.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page, if this is a terminal.")] = True,
) -> None:
    """Accept, edit and reject a run's proposals on a local page."""
    import threading
    import webbrowser

    def announce_url(url: str) -> None:
        print(f"Review at {url}\nDecisions are saved as you go. Ctrl-C stops.", flush=True)
        if browser and sys.stdout.isatty():
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    try:
        kge.serve_review(run, reads=reads, port=port, on_ready=announce_url)
    except KeyboardInterrupt:
        print(f"\nNext: kge export {shlex.quote(str(run))} --format quickstatements -o batch.qs")


def import_sheet(
    run: options.RunDirectory,
    sheet: Annotated[Path, typer.Argument(metavar="SHEET", help="CSV, TSV, xlsx, xls or ods.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Overwrite conflicting earlier decisions.")
    ] = False,
    encoding: options.Encoding = None,
) -> None:
    """Import the decisions from a filled review sheet."""

    counts, problems = kge.import_sheet(run, sheet, overwrite=overwrite, encoding=encoding)
    for problem in problems:
        print(problem, file=sys.stderr)
    if counts:
        print(
            "Rows: "
            + ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(counts.items()))
        )
    if problems:
        print(f"Rows skipped: {len(problems):,}. Fix them and import again.", file=sys.stderr)
    elif not counts:
        print(f"No row of {sheet} has a decision or a correction.", file=sys.stderr)
    raise typer.Exit(0 if counts and not problems else 1)


def report(run: options.RunDirectory) -> None:
    """Regenerate a run's report, including its review decisions."""

    print(f"Report: {kge.report(run)}")
