"""Terminal output of a run: the progress bar, the summary and the cost estimate."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

from rich import box
from rich import progress as rich_progress
from rich.console import Console
from rich.table import Column, Table

import kge
from kge.graph.notices import MALFORMED
from kge.io.run_files import PROPOSALS_FILE, REPORT_FILE
from kge.languages.codes import LANGUAGES
from kge.languages.text import normalize_text

_MAX_EXAMPLES = 3
_MAX_PROPOSALS_SCANNED = 20_000


def create_console(*, stderr: bool = False) -> Console:
    """Return a console that prints markup such as "[bold]" or ":smile:" literally."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def create_table(*columns: str | Column) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)


def create_numeric_column(header: str) -> Column:
    return Column(header, justify="right")


@contextmanager
def open_progress_bar() -> Iterator[Callable[[kge.Progress], None]]:
    error_console = create_console(stderr=True)
    bar = rich_progress.Progress(
        rich_progress.TextColumn("{task.description}"),
        rich_progress.BarColumn(),
        rich_progress.TaskProgressColumn(),
        rich_progress.TextColumn("{task.fields[rate]}"),
        rich_progress.TimeRemainingColumn(),
        console=error_console,
        transient=True,
        disable=not error_console.is_terminal,
        speed_estimate_period=120,
    )
    task = bar.add_task("", total=None, rate="")
    phase, phase_start_time, initial_entity_count = "", 0.0, 0.0

    def update_bar(progress: kge.Progress) -> None:
        nonlocal phase, phase_start_time, initial_entity_count
        if progress.phase != phase:
            phase, phase_start_time, initial_entity_count = (
                progress.phase,
                bar.get_time(),
                progress.entities,
            )
            bar.reset(task, description=phase, rate="")
        if progress.entities and (seconds := bar.get_time() - phase_start_time) > 0.1:
            rate = max(0, progress.entities - initial_entity_count) / seconds
            bar.update(task, rate=f"{progress.entities:,.0f} entities, {rate:,.1f}/s")
        if progress.fraction is not None:
            bar.update(task, total=1, completed=min(progress.fraction, 0.999))

    with bar:
        yield update_bar


def print_run(run: kge.Run) -> None:
    console, summary = create_console(), run.summary
    console.print(_build_language_table(run), "")
    for line in _iter_summary_lines(summary):
        console.print(line, soft_wrap=True)
    console.print(f"Proposals: {run.folder / PROPOSALS_FILE}", soft_wrap=True)
    console.print(f"Report: {run.folder / REPORT_FILE}", soft_wrap=True)
    console.print(f"Next: kge review {shlex.quote(str(run.folder))}", soft_wrap=True)
    for line in _iter_error_lines(summary):
        create_console(stderr=True).print(line, style="red", soft_wrap=True)


def print_estimate(estimate: kge.Estimate) -> None:
    console = create_console()
    console.print(f"{pluralize(estimate.entities, 'entity')}, {estimate.with_gaps:,} with gaps.")
    table = create_table(
        "Source", *map(create_numeric_column, ("Requests", "Tokens in", "Tokens out", "Cost"))
    )
    for name, usage in estimate.sources.items():
        amounts = usage.requests, usage.input_tokens, usage.output_tokens
        table.add_row(name, *(f"{amount:,}" for amount in amounts), f"{usage.cost:.4g}")
    console.print(table if estimate.sources else "No source calls an external service.")
    if estimate.sources and estimate.hidden_labels:
        labels = pluralize(estimate.hidden_labels, "existing label")
        console.print(f"This includes {labels}, requested to measure the sources' reliability.")


def _build_language_table(run: kge.Run) -> Table:
    languages = run.summary.languages
    examples: dict[tuple[str, str], list[str]] = defaultdict(list)  # By language and kind.
    for proposal in islice(run.proposals(), _MAX_PROPOSALS_SCANNED):
        kind: str = "flag" if proposal.action == "flag" else proposal.field
        if len(kind_examples := examples[proposal.language, kind]) < _MAX_EXAMPLES:
            kind_examples.append(f"{proposal.entity} {normalize_text(proposal.value)}")
    table = create_table("Language", create_numeric_column("No label"), "Proposed", "For example")
    for code, language in languages.items():
        headings = f"{code} {LANGUAGES[code].name}", f"{language.unlabelled:,}"
        if not language.proposals:
            table.add_row(*headings, "nothing")
        for kind, count in language.proposals.items():
            table.add_row(*headings, pluralize(count, kind), "\n".join(examples[code, kind]))
            headings = "", ""
    return table


def _iter_summary_lines(summary: kge.Summary) -> Iterator[str]:
    yield f"Read {pluralize(summary.entities, 'entity')} in {summary.seconds:.1f} s."
    for kind, count in summary.skipped.items():
        examples = "; ".join(map(normalize_text, summary.skipped_examples[kind][:_MAX_EXAMPLES]))
        yield f"Skipped, {kind}: {count:,} ({examples}{'; …' * (count > _MAX_EXAMPLES)})"
    for code, language in summary.languages.items():
        if language.withheld:
            yield f"Withheld in {code}: {_format_counts(language.withheld)}"
    yield "Votes: " + _format_counts(
        {name: source.votes + source.scores for name, source in summary.sources.items()}
    )
    for name, source in summary.sources.items():
        if source.reliability:
            descriptions = (
                f"{code} {source.describe_reliability(code)}" for code in source.reliability
            )
            yield f"Reliability of {name}: {', '.join(descriptions)}"
        if source.rejected:
            yield f"Rejected from {name}: {_format_counts(source.rejected)}"
        if skipped_count := source.effort.get("skipped"):
            yield f"Questions to {name} skipped by early stopping: {skipped_count:,}"
        if requests := source.effort.get("requests"):
            tokens = source.effort["input_tokens"] + source.effort["output_tokens"]
            cost = source.effort["cost"]
            yield f"Spent on {name}: {requests:,} requests, {tokens:,} tokens, cost {cost:.4g}"


def _iter_error_lines(summary: kge.Summary) -> Iterator[str]:
    if malformed_count := summary.skipped.get(MALFORMED):
        yield f"Skipped {pluralize(malformed_count, 'malformed record')}; the rest was read."
    for name, source in summary.sources.items():
        if source.failed:
            yield f"Source {name} failed: {_format_counts(source.failed)}. Rerun to retry."
    if summary.stopped:
        yield f"Run incomplete: {summary.stopped}"


def _format_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def pluralize(count: int, noun: str) -> str:
    plural = {"alias": "aliases", "entity": "entities"}.get(noun, f"{noun}s")
    return f"{count:,} {noun if count == 1 else plural}"
