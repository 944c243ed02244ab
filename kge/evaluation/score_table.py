"""The scores of several systems in several languages, and their layout as a report."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from kge.evaluation.measures import MEANINGS, Measure, Scores, round_percentages
from kge.evaluation.report import (
    Report,
    ReportableResult,
    Table,
    describe_left_out,
    describe_meanings,
    format_counts,
    format_percentages,
)

ScoresBySystem = Mapping[str, Mapping[str, Scores]]  # By system name, then by language.


class MeanMeasure(Struct, frozen=True):
    """Unweighted means over languages, in percent."""

    P: float
    R: float
    F1: float


class SystemScores(Struct, frozen=True):
    languages: dict[str, Scores]
    mean: dict[str, MeanMeasure]  # By metric, over the system's languages.


class _Row(NamedTuple):
    system: str
    metric: str
    measures: dict[str, Measure]  # By language.


class ScoreTable(ReportableResult, frozen=True):
    languages: list[str]
    systems: dict[str, SystemScores]
    notes: list[str]  # What the systems are, and what is missing.

    def build_report(self) -> Report:
        rows = [
            _Row(name, metric, _get_measures(system.languages, metric))
            for name, system in self.systems.items()
            for metric in system.mean
        ]
        metrics = list(dict.fromkeys(row.metric for row in rows))
        shared = [code for code in self.languages if all(code in row.measures for row in rows)]
        mean_columns = {"Mean": self.languages}
        notes = ["Figures are F1 in percent. Mean is over the languages that a row has."]
        if 0 < len(shared) < len(self.languages):
            mean_columns["Shared"] = shared
            notes.append("Shared is the mean over the languages that all rows have.")
        # One table per metric or per system, whichever gives fewer.
        is_by_metric = len(metrics) <= len(self.systems)
        cells_by_title: dict[str, list[list[str]]] = {}
        for row in rows:
            label = row.metric.replace("_", " ")
            title, name = (label.capitalize(), row.system) if is_by_metric else (row.system, label)
            cells = format_percentages(*self._iter_f1_values(row, mean_columns))
            cells_by_title.setdefault(title, []).append([name, *cells])
        tables = [
            Table([f"{title} F1", *self.languages, *mean_columns], cells)
            for title, cells in cells_by_title.items()
        ]
        scores = [pair for system in self.systems.values() for pair in system.languages.items()]
        return Report(tables, [*notes, *self.notes, *describe_scores(scores)])

    def _iter_f1_values(
        self, row: _Row, mean_columns: Mapping[str, Sequence[str]]
    ) -> Iterator[float | None]:
        f1_values = {code: measure.compute_unrounded()[2] for code, measure in row.measures.items()}
        yield from map(f1_values.get, self.languages)
        for languages in mean_columns.values():
            yield fmean(f1_values[code] for code in languages if code in f1_values)


def build_score_table(scores_by_system: ScoresBySystem, notes: Sequence[str] = ()) -> ScoreTable:
    systems = {
        name: SystemScores(dict(scores), _compute_means(scores))
        for name, scores in scores_by_system.items()
    }
    languages = sorted({code for scores in scores_by_system.values() for code in scores})
    return ScoreTable(languages, systems, list(notes))


def describe_scores(scores_by_language: Sequence[tuple[str, Scores]]) -> list[str]:
    """Say what the metrics mean, and how many entities they score and leave out.

    A language occurs once per system, and may be an empty string.
    """
    metrics = [name for name in MEANINGS if any(name in scores for _, scores in scores_by_language)]
    notes = describe_meanings({metric: MEANINGS[metric] for metric in metrics})
    totals = [(code, scores["precision"]) for code, scores in scores_by_language]
    scored = format_counts((code, measure.entities) for code, measure in totals)
    notes.append(f"Entities scored: {scored or 0}.")
    if unanswered := format_counts((code, measure.unanswered) for code, measure in totals):
        notes.append(f"Of those, scored without any prediction: {unanswered}.")
    return notes + describe_left_out(
        (code, dict(pair for measure in scores.values() for pair in measure.left_out.items()))
        for code, scores in scores_by_language
    )


def _get_measures(scores_by_language: Mapping[str, Scores], metric: str) -> dict[str, Measure]:
    return {code: scores[metric] for code, scores in scores_by_language.items() if metric in scores}


def _compute_means(scores_by_language: Mapping[str, Scores]) -> dict[str, MeanMeasure]:
    means = {}
    for metric in MEANINGS:
        if measures := _get_measures(scores_by_language, metric).values():
            columns = zip(*(measure.compute_unrounded() for measure in measures), strict=True)
            means[metric] = MeanMeasure(*round_percentages(map(fmean, columns)))
    return means
