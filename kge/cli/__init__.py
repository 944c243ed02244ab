"""The command line. Commands parse arguments, call the API (imported lazily) and print."""

import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from kge.cli import align, evaluate
from kge.cli.coverage import coverage
from kge.cli.doctor import doctor
from kge.cli.enhance import enhance
from kge.cli.export import export
from kge.cli.learn import learn
from kge.cli.review import import_sheet, report, review
from kge.errors import KgeError

# The allocations between two garbage collections. Imports and models create many objects and few
# cycles, so that the default of 2,000 spends a tenth of a short command in the collector.
_GC_THRESHOLD = 100_000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(enhance)
app.command()(coverage)
app.command()(review)
app.command()(export)
app.command("import")(import_sheet)
app.command()(report)
app.command()(doctor)
app.command()(learn)
app.command()(evaluate.calibrate)
app.add_typer(evaluate.app, name="evaluate")
app.add_typer(align.app, name="align")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"kge {version('kge')}")
        raise typer.Exit


@app.callback()
def _configure_logging(
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show tracebacks of errors in sources.")
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Propose the labels, aliases and descriptions that Wikidata lacks, and flag wrong ones."""
    logger = logging.getLogger("kge")
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    logger.handlers = [_StderrHandler()]


class _StderrHandler(logging.Handler):
    """Resolves `sys.stderr` for each record, because a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every terminal can show every script.
        sys.stdout.reconfigure(errors="replace")
    gc.set_threshold(_GC_THRESHOLD)
    try:
        app(prog_name="kge")
    except KgeError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except SystemExit as exit_request:
        # After Ctrl-C all state is saved, so do not join threads blocked on a download or pipe.
        if exit_request.code == 130:
            sys.stdout.flush()
            os._exit(130)
        raise
    finally:
        gc.freeze()  # Otherwise the interpreter's exit traverses all objects, several times.
