"""The reports of the evaluation commands whose results are plain dictionaries and records."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import TYPE_CHECKING, Any

import msgspec

import kge
from kge.evaluation.measures import MEANINGS, Scores
from kge.evaluation.report import (
    Report,
    ReportFormat,
    Table,
    describe_left_out,
    describe_meanings,
    format_interval,
    format_percentages,
    format_report,
)
from kge.evaluation.score_table import describe_scores
from kge.evaluation.scoring import BENCHMARK_METRICS, METRICS
from kge.io.files import format_json

if TYPE_CHECKING:
    from kge.api.evaluation import CalibrationResult
    from kge.evaluation.hidden import CurvePoint, GroupResult, LanguageResult
    from kge.evaluation.wikikge import BenchmarkResult, MeanScores

_GROUP_HEADERS = {
    "top_right": "Top",
    "answered_at_90": "At 90%",
    "answered_at_95": "At 95%",
    "from_half": "From 0.5",
    "from_nine_tenths": "From 0.9",
}


@contextmanager
def open_query_progress_bar() -> Iterator[Callable[[float], None]]:
    from kge.cli.display import open_progress_bar

    with open_progress_bar() as update_bar:
        update_bar(kge.Progress("Querying sources", 0, None))
        yield lambda fraction: update_bar(kge.Progress("Querying sources", 0, fraction))


def print_result[T](result: T, build_report: Callable[[T], Report], format: ReportFormat) -> None:
    print(format_json(result) if format == "json" else format_report(build_report(result), format))


def build_scores_report(scores: Scores) -> Report:
    rows = [
        [
            metric.replace("_", " "),
            *format_percentages(*measure.compute_unrounded()),
            format_interval(measure.interval),
            f"{measure.threshold:g}",
        ]
        for metric, measure in scores.items()
    ]
    notes = [
        "Figures are in percent. The interval is F1's 95% interval, by bootstrap over the "
        "entities. A name is predicted if its score reaches the threshold.",
        *describe_scores([("", scores)]),
    ]
    return Report([Table(["Measure", "P", "R", "F1", "Interval", "Threshold"], rows)], notes)


def build_cross_validation_report(results: Mapping[Any, Mapping[str, Scores]]) -> Report:
    scores_by_language = {
        code: {
            metric: results["blind" if metric in BENCHMARK_METRICS else "in-place"][code][metric]
            for metric in METRICS
        }
        for code in results["blind"]
    }
    values_by_language = {
        code: [
            *(scores[metric].compute_unrounded()[2] for metric in BENCHMARK_METRICS),
            *scores["new_names"].compute_unrounded()[:2],
            scores["flags"].compute_unrounded()[2],
        ]
        for code, scores in scores_by_language.items()
    }
    headers = ("Coverage F1", "Precision F1", "New names P", "New names R", "Flags F1")
    notes = [
        "Figures are in percent. Wikidata's names are hidden for coverage and precision (blind), "
        "and visible for new names and flags (in-place).",
        *describe_scores(list(scores_by_language.items())),
    ]
    return Report([_build_language_table(headers, values_by_language)], notes)


def build_benchmark_report(result: BenchmarkResult) -> Report:
    values_by_language = {
        f"{code} ({language.entities})": [
            scores[metric].F1
            for metric in BENCHMARK_METRICS
            for scores in (language.kge, language.paper)
        ]
        for code, language in result.languages.items()
    }
    headers = ("Coverage F1", "paper", "Precision F1", "paper")
    tables = [
        _build_language_table(headers, values_by_language),
        _build_means_table("ρ", result.by_rho),
    ]
    notes = [
        *describe_meanings({metric: MEANINGS[metric] for metric in BENCHMARK_METRICS}),
        "paper: the released predictions of M-NTA with GPT-4, on the entities counted in brackets.",
        "ρ: the means when every name with that many votes is predicted.",
    ]
    if result.without_source:
        tables.append(_build_means_table("Without", result.without_source))
        notes.append("Without: the means when the same votes are ranked without that source.")
    left_out = [
        (code, language.left_out | language.kge["coverage"].left_out)
        for code, language in result.languages.items()
    ]
    left_out += (
        (code, {"no supplied entity of the language can be scored": count})
        for code, count in result.unevaluated_languages.items()
    )
    return Report(tables, [*notes, *describe_left_out(left_out)])


def build_hidden_report(results: Mapping[str, LanguageResult]) -> Report:
    from kge.evaluation.class_names import UNNAMED_CLASS

    rows = []
    for code, language in results.items():
        rows.append(_format_group(code, language.overall))
        rows += (_format_group(f"  {name}", group) for name, group in language.by_type.items())
        rows += _format_label_count_groups(language)
    report = _build_group_report(rows, results)
    if any(
        name.startswith(UNNAMED_CLASS) for result in results.values() for name in result.by_type
    ):
        hint = "The input lacks the item of an unnamed class. Pass it with --classes."
        return report._replace(notes=[*report.notes, hint])
    return report


def build_calibration_report(result: CalibrationResult) -> Report:
    (_, before, after), rows = result, []
    for code, language in after.items():
        rows.append(_format_group(f"{code} before", before[code].overall))
        rows.append(_format_group(f"{code} after", language.overall))
        rows += _format_label_count_groups(language)
    return _build_group_report(rows, after)


def _build_group_report(
    rows: Sequence[Sequence[str]], results: Mapping[str, LanguageResult]
) -> Report:
    meanings = next(iter(results.values())).meanings
    notes = [
        *describe_meanings({header: meanings[key] for key, header in _GROUP_HEADERS.items()}),
        "N labels: the items of which the sources saw that many labels in other languages.",
        *describe_left_out((code, result.left_out) for code, result in results.items()),
    ]
    return Report([Table(["In percent", "Items", *_GROUP_HEADERS.values()], rows)], notes)


def _format_label_count_groups(result: LanguageResult) -> Iterable[list[str]]:
    groups = result.by_label_count.items()
    return (_format_group(f"  {count} labels", group) for count, group in groups)


def _format_group(name: str, result: GroupResult) -> list[str]:
    return [
        name,
        f"{result.items:,}",
        *format_percentages(result.top_right, result.answered_at_90, result.answered_at_95),
        *map(_format_point, (result.from_half, result.from_nine_tenths)),
    ]


def _format_point(point: CurvePoint) -> str:
    if point.precision is None:
        return "0"
    return "/".join(format_percentages(point.answered, point.precision))


def _build_language_table(
    headers: Sequence[str], values_by_language: Mapping[str, Sequence[float]]
) -> Table:
    means = list(map(fmean, zip(*values_by_language.values(), strict=True)))
    rows = [*values_by_language.items(), ("mean", means)]
    return Table(
        ["Language", *headers], [[name, *format_percentages(*values)] for name, values in rows]
    )


def _build_means_table(title: str, means_by_name: Mapping[Any, MeanScores]) -> Table:
    rows = [
        [str(name), *format_percentages(*msgspec.structs.astuple(means))]
        for name, means in means_by_name.items()
    ]
    return Table([title, "Coverage P", "R", "F1", "Precision F1"], rows)
