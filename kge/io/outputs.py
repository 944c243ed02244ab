"""The check that every command applies to a path before it writes there."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from kge.errors import InputError, OutputError
from kge.io.compression import COMPRESSION_SUFFIXES
from kge.io.files import PathLike
from kge.io.input_registry import list_dependent_runs
from kge.io.lines import read_lines
from kge.io.run_files import is_run_file
from kge.io.tables import HEAD_ROW_COUNT, TableText, find_header, iter_lines, read_rows_with_header
from kge.io.workbooks import WORKBOOK_SUFFIXES, read_worksheets

Content = Literal["JSON", "text"]

_NON_OUTPUT_SUFFIXES = frozenset({*WORKBOOK_SUFFIXES, ".parquet", ".sqlite", ".toml"})
_INVALID_SUFFIXES_BY_CONTENT = {
    "text": _NON_OUTPUT_SUFFIXES,
    "JSON": _NON_OUTPUT_SUFFIXES | {".csv", ".tsv", ".ttl", ".nt", ".nq", ".rdf"},
}
_SHEET_COLUMNS = ("decision", "correction")


def is_filled_sheet(path: Path) -> bool:
    """Return whether `path` is a review sheet with a decision, or an unreadable workbook."""
    try:
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            return any(_has_decision(text) for _, text in read_worksheets(path))
        # Latin-1 decodes any byte, and the headings are ASCII in every code page.
        return _has_decision(read_lines(path, encoding="latin-1"))
    except InputError:
        return True


def check_output(
    output: PathLike,
    inputs: Iterable[PathLike | None] = (),
    *,
    content: Content | None = None,
    has_unsaved_decisions: Callable[[Path], bool] = is_filled_sheet,
) -> Path:
    """Return `output` as a path, after checking that writing it destroys no work.

    Args:
        output: The file to write. It may exist, and its directory need not.
        inputs: Everything that the command reads. Entries that are not files are ignored.
        content: What will be written, if the suffix of `output` does not select the format.
        has_unsaved_decisions: Whether an existing, non-empty file must be kept as a sheet.

    Raises:
        OutputError: If `output` is not a regular file, has the suffix of another format, or is an
            input, a file or an input of any run, or a filled review sheet.
    """
    path = Path(output).expanduser()
    if str(path) == "-" or (path.exists() and not path.is_file()):
        raise OutputError(f"The output {output} is not a file. Pass a file name.")
    if is_run_file(path) or is_run_file(path.resolve()):
        raise OutputError(f"The output {output} belongs to the run. Choose another file name.")
    if path.exists() and any(_is_same_file(path, input_) for input_ in inputs if input_):
        raise OutputError(f"The output {output} is also an input. Choose another file name.")
    if path.exists() and (run_directories := list_dependent_runs(path)):
        raise OutputError(
            f"The output {output} is an input of the run {run_directories[0]}. "
            "Choose another file name."
        )
    if path.exists() and path.stat().st_size and has_unsaved_decisions(path):
        raise OutputError(
            f"{output} may contain decisions that are not saved in a run. "
            "Import them with `kge import`, or choose another file name."
        )
    suffix = get_format_suffix(path)
    if content and suffix in _INVALID_SUFFIXES_BY_CONTENT[content]:
        raise OutputError(f"The output is {content}, so {output} cannot have the suffix {suffix}.")
    return path


def get_format_suffix(path: PathLike) -> str:
    """Return the lowercase suffix that names the format: ".csv" for "names.CSV.gz"."""
    path = Path(str(path).lower())
    return Path(path.stem).suffix if path.suffix in COMPRESSION_SUFFIXES else path.suffix


def _is_same_file(path: Path, input_: PathLike) -> bool:
    # An input may also be an entity ID or a query, and standard input may be a redirected file.
    with suppress(OSError, ValueError):
        return path.samefile("/dev/stdin" if str(input_) == "-" else Path(input_).expanduser())
    return False


def _has_decision(text: TableText) -> bool:
    lines = iter_lines(text)
    try:
        head = list(islice(lines, HEAD_ROW_COUNT))
    except InputError:  # A binary file.
        return False
    return bool(find_header(head, _SHEET_COLUMNS)) and any(
        row.cells.get(column)
        for row in read_rows_with_header(chain(head, lines), "sheet", _SHEET_COLUMNS)
        for column in _SHEET_COLUMNS
    )
