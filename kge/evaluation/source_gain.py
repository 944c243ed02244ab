"""The paired test of what a user's source adds to the recorded ensemble."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from kge.evaluation.added_source import AddedAnswers
from kge.evaluation.benchmark_files import get_existing_path, get_gold_path
from kge.evaluation.measures import MEANINGS, PairedCounts, PairedTest, run_paired_test
from kge.evaluation.replay import BenchmarkSetting, Replayer
from kge.evaluation.report import (
    Report,
    ReportableResult,
    Table,
    describe_left_out,
    describe_meanings,
    format_counts,
    format_interval,
    format_percentages,
)
from kge.evaluation.scoring import BENCHMARK_METRICS, METRICS
from kge.evaluation.thresholds import count_held_out, count_metrics

_TEST_MEANINGS = {
    "gain": (
        "F1 with the added sources minus F1 without them, on the same entities, in percentage "
        "points. Each side has its own cross-validated thresholds."
    ),
    "interval": "the gain's 95% interval, by paired bootstrap over the entities.",
    "p": (
        "the probability of so large a difference if the sources changed nothing, by swapping "
        "each entity's two outcomes at random. It is not corrected for multiple tests. If few "
        "entities change, rely on it rather than on the interval."
    ),
}


class LanguageGain(Struct, frozen=True):
    entities: int  # The number of entities in the test.
    answered: int  # How many of those an added source voted on or scored.
    left_out: dict[str, int]  # The number of the other rated entities, by reason.
    tests: dict[str, PairedTest]  # By metric. Empty if `entities` is 0.


class SourceGain(ReportableResult, frozen=True):
    sources: list[str]
    setting: BenchmarkSetting
    files: list[str]  # The prediction files of the ensemble with the added sources.
    languages: dict[str, LanguageGain]
    mean: dict[str, PairedTest]  # By metric, for the mean F1 of `languages`.
    untested_languages: dict[str, str]  # The reason by language.
    meanings: dict[str, str]

    def build_report(self) -> Report:
        tables = []
        for metric, mean_test in self.mean.items():
            tests = {
                code: gain.tests[metric] for code, gain in self.languages.items() if gain.tests
            }
            if len(tests) > 1:
                tests["Mean"] = mean_test
            title = f"{metric.replace('_', ' ').capitalize()} F1"
            rows = [[name, *_format_test(test)] for name, test in tests.items()]
            tables.append(Table([title, "Without", "With", "Gain", "Interval", "p"], rows))
        gains = self.languages.items()
        tested = format_counts((code, gain.entities) for code, gain in gains)
        answered = format_counts((code, gain.answered) for code, gain in gains)
        notes = [
            f"Added to the recorded ensemble ({self.setting}): {', '.join(self.sources)}.",
            *describe_meanings(self.meanings),
            f"Entities tested: {tested or 0}. Answered by an added source: {answered or 0}.",
            *describe_left_out((code, gain.left_out) for code, gain in gains),
        ]
        for reason in dict.fromkeys(self.untested_languages.values()):
            codes = (code for code, other in self.untested_languages.items() if other == reason)
            notes.append(f"Languages left out ({reason}): {', '.join(codes)}.")
        return Report(tables, notes)


def _format_test(test: PairedTest) -> list[str]:
    return [
        *format_percentages(test.baseline, test.extended),
        f"{test.gain:+z.1f}",
        format_interval(test.interval),
        f"{test.p_value:.3f}",
    ]


def measure_source_gain(
    replayer: Replayer,
    answers_by_language: Mapping[str, AddedAnswers],
    source_names: Sequence[str],
    output_directory: Path,
) -> SourceGain:
    """Write the replay with the added answers, and compare it with the replay without them."""
    extended = {
        language: replayer.rank_work_items(language, answers.extend_work_items())
        for language, answers in answers_by_language.items()
    }
    paths = replayer.write_predictions(extended, output_directory)
    untested_languages = {
        language: reason
        for language, answers in answers_by_language.items()
        if (reason := _find_untested_reason(replayer.names_directory, language, answers))
    }
    extended = {code: extended[code] for code in extended if code not in untested_languages}
    baseline = {
        language: replayer.rank_work_items(language, answers_by_language[language].work_items)
        for language in extended
    }
    baseline_counts = count_metrics(replayer.names_directory, baseline)
    before = count_held_out(baseline_counts)
    after = count_held_out(count_metrics(replayer.names_directory, extended))

    # In the blind setting, the ranker cannot know which names are new or existing.
    metrics = BENCHMARK_METRICS if replayer.setting == "blind" else METRICS
    gains, pairs_by_metric = {}, dict[str, list[PairedCounts]]()
    for language, counts in baseline_counts.items():
        answers = answers_by_language[language]
        reasons = list(map(answers.exclusions.get, counts.entity_ids))
        rows = [index for index, reason in enumerate(reasons) if not reason]
        entity_ids, tests = [counts.entity_ids[index] for index in rows], {}
        for metric in metrics if rows else ():
            pair = PairedCounts(
                entity_ids, before[language][metric][rows], after[language][metric][rows]
            )
            pairs_by_metric.setdefault(metric, []).append(pair)
            tests[metric] = run_paired_test([pair])
        answered_count = sum(map(answers.has_answer, entity_ids))
        left_out = dict(Counter(filter(None, reasons)))
        gains[language] = LanguageGain(len(rows), answered_count, left_out, tests)
    return SourceGain(
        sources=list(source_names),
        setting=replayer.setting,
        files=list(map(str, paths)),
        languages=gains,
        mean={metric: run_paired_test(pairs) for metric, pairs in pairs_by_metric.items()},
        untested_languages=untested_languages,
        meanings={metric: MEANINGS[metric] for metric in metrics} | _TEST_MEANINGS,
    )


def _find_untested_reason(
    names_directory: Path, language: str, answers: AddedAnswers
) -> str | None:
    if not any(map(answers.has_answer, answers.results_by_id)):
        return "no added source answered"
    paths = (get_path(names_directory, language) for get_path in (get_gold_path, get_existing_path))
    return None if all(map(Path.exists, paths)) else "no file in gold/ or wikidata/"
