"""Tables of results with their notes, as plain text, Markdown or LaTeX."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from msgspec import Struct
from rich.cells import cell_len

from kge.errors import ConfigError
from kge.io.files import format_json
from kge.languages.text import normalize_text

ReportFormat = Literal["text", "json", "markdown", "latex"]
MISSING_CELL = "-"

_TERMINAL_WIDTH = 80
# Inline markup anywhere, and what would start a list or a rule at the beginning of a note.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~#$]|^[-+](?![\d.]|$)")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # At the start of a row, these would be arguments of the preceding line break.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


class Table(NamedTuple):
    """The first column names the rows, and the others are right-aligned."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Report(NamedTuple):
    tables: Sequence[Table]
    notes: Sequence[str]


class ReportableResult(Struct, frozen=True):
    """A result that can be formatted in every `ReportFormat`."""

    def build_report(self) -> Report:
        raise NotImplementedError

    def format(self, format: ReportFormat = "text") -> str:
        """Return the result as "text", "json", "markdown" or "latex"."""
        return format_json(self) if format == "json" else format_report(self.build_report(), format)


def format_report(report: Report, format: ReportFormat = "text") -> str:
    if format not in _FORMATTERS:
        raise ConfigError(
            f"Unknown format {format!r}. Choose from {', '.join(get_args(ReportFormat))}."
        )
    return "\n".join(_FORMATTERS[format](report))


def format_percentages(*values: float | None) -> list[str]:
    return [MISSING_CELL if value is None else f"{value:.1f}" for value in values]


def format_interval(interval: tuple[float, float]) -> str:
    return "{:z.1f} to {:z.1f}".format(*interval)


def describe_meanings(meanings: Mapping[str, str]) -> list[str]:
    return [f"{name.replace('_', ' ')}: {text}" for name, text in meanings.items()]


def describe_left_out(counts_by_language: Iterable[tuple[str, Mapping[str, int]]]) -> list[str]:
    """Return a note per reason for leaving entities out. A language may occur several times."""
    pairs = list(counts_by_language)
    return [
        f"Entities left out ({reason}): "
        f"{format_counts((language, counts.get(reason, 0)) for language, counts in pairs)}."
        for reason in dict.fromkeys(reason for _, counts in pairs for reason in counts)
    ] or ["Entities left out: none."]


def format_counts(counts_by_language: Iterable[tuple[str, int]]) -> str:
    """Return "de 3, ja 0 to 5": a range for differing counts, and no language with only zeros."""
    values_by_language: dict[str, set[int]] = {}
    for language, count in counts_by_language:
        values_by_language.setdefault(language, set()).add(count)
    return ", ".join(
        f"{language} {min(values):,}".lstrip() + f" to {max(values):,}" * (len(values) > 1)
        for language, values in sorted(values_by_language.items())
        if any(values)
    )


def _iter_text_lines(report: Report) -> Iterator[str]:
    for table in report.tables:
        rows = _convert_cells(table, _clean_keeping_indent)
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        gap = "  " if sum(widths) + 2 * (len(widths) - 1) <= _TERMINAL_WIDTH else " "
        header, *lines = (gap.join(_pad_cells(row, widths)) for row in rows)
        yield from (header, "-" * cell_len(header), *lines, "")
    yield from map(normalize_text, report.notes)


def _clean_keeping_indent(text: str) -> str:
    return " " * (len(text) - len(text.lstrip(" "))) + normalize_text(text)


def _pad_cells(row: Sequence[str], widths: Sequence[int]) -> Iterator[str]:
    for index, (cell, width) in enumerate(zip(row, widths, strict=True)):
        padding = " " * (width - cell_len(cell))
        yield padding + cell if index else cell + padding


def _iter_markdown_lines(report: Report) -> Iterator[str]:
    for table in report.tables:
        header, *rows = _convert_cells(table, _escape_markdown)
        alignments = ["---", *["---:"] * (len(header) - 1)]
        yield from (f"| {' | '.join(row)} |" for row in (header, alignments, *rows))
        yield ""
    yield from (f"- {_escape_markdown(note)}" for note in report.notes)


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", normalize_text(text))


def _iter_latex_lines(report: Report) -> Iterator[str]:
    """Yield a float that needs no package."""
    yield r"\begin{table*}\small\centering"
    for table in report.tables:
        header, *rows = (rf"{' & '.join(row)} \\" for row in _convert_cells(table, _escape_latex))
        yield rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
        yield from (r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}\par\medskip")
    yield from (r"\caption{%", *map(_escape_latex, report.notes), "}", r"\end{table*}")


def _escape_latex(text: str) -> str:
    return normalize_text(text).translate(_LATEX_ESCAPES)


def _convert_cells(table: Table, convert: Callable[[str], str]) -> list[list[str]]:
    return [list(map(convert, row)) for row in (table.header, *table.rows)]


_FORMATTERS: dict[str, Callable[[Report], Iterator[str]]] = {
    "text": _iter_text_lines,
    "markdown": _iter_markdown_lines,
    "latex": _iter_latex_lines,
}
