"""The result of a downstream evaluation, and its report."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from kge.evaluation.downstream.bootstrap import Comparison
from kge.evaluation.report import (
    Report,
    ReportableResult,
    Table,
    describe_meanings,
    format_interval,
    format_percentages,
)


class DownstreamSettings(Struct, frozen=True):
    model: str  # The encoder.
    fallback: str | None  # The language that the linker and the completion model also read.
    sample: int
    seed: int


class TaskResult(Struct, frozen=True):
    scored: int  # Questions, mentions or test triples.
    entities: int  # The distinct entities that they test.
    left_out: dict[str, int]  # The other items in the language, by reason.
    measures: dict[str, Comparison]
    notes: list[str]


class DownstreamResult(ReportableResult, frozen=True):
    # Whether `before` is the graph with hidden terms, and `after` that graph filled by kge.
    hidden: bool
    settings: DownstreamSettings
    tasks: dict[str, dict[str, TaskResult]]  # By task and language.
    meanings: dict[str, str]  # By measure.
    notes: list[str]

    def build_report(self) -> Report:
        meanings = {_format_name(name): text for name, text in self.meanings.items()}
        notes = [*self.notes, *describe_meanings(meanings), *self._describe_items()]
        return Report(list(map(self._build_table, self.tasks)), notes)

    def _build_table(self, task: str) -> Table:
        rows = [
            [
                f"{language} {_format_name(name)}",
                *format_percentages(*(entry.value for entry in measure.list_percentages())),
                f"{measure.gain.value:+z.1f}",
                format_interval(measure.gain.interval),
            ]
            for language, result in self.tasks[task].items()
            for name, measure in result.measures.items()
        ]
        graph_names = ["Hidden", "Filled", "Real"] if self.hidden else ["Before", "After", "Real"]
        graph_count = len(rows[0]) - 3  # Without a real graph, its column is omitted.
        title = _format_name(task).capitalize()
        return Table([title, *graph_names[:graph_count], "Gain", "95% interval"], rows)

    def _describe_items(self) -> Iterator[str]:
        for task, results_by_language in self.tasks.items():
            for language, result in results_by_language.items():
                yield (
                    f"{_format_name(task).capitalize()} in {language}. Items: {result.scored:,}. "
                    f"Entities: {result.entities:,}. "
                    f"Items left out: {format_named_counts(result.left_out) or 'none'}. "
                    f"{' '.join(result.notes)}"
                )


def format_named_counts(counts_by_name: Mapping[str, int]) -> str:
    return "; ".join(f"{name} ({count:,})" for name, count in counts_by_name.items())


def _format_name(name: str) -> str:
    return name.replace("mrr", "MRR").replace("_", " ")
