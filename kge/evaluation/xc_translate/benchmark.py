"""The accuracy of names on XC-Translate, for its recorded systems and for kge."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from kge.config.schema import Config
from kge.errors import InputError
from kge.evaluation.examples import FractionCallback
from kge.evaluation.measures import compute_interval, resample_clusters, round_percentages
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
from kge.evaluation.xc_translate.examples import LanguageExamples
from kge.evaluation.xc_translate.outcomes import Outcome, compute_outcomes

_MEANINGS = {
    "accuracy": (
        "the percentage of entities whose top name is one that XC-Translate's translators used, "
        "ignoring case and punctuation. Its 95% interval is by bootstrap over the entities."
    ),
    "proposed": "the percentage of entities that get a name; from kge, at its default threshold.",
    "precision": "the percentage of the proposed names that are correct.",
    "sentence": (
        "a recorded translation is correct if it contains such a name anywhere, as in the "
        "benchmark's m-ETA. This is more lenient than the other rows, which must isolate the name."
    ),
    "name": "the span that kge's name finder extracts from the recorded translations.",
    "kge": (
        "the offline sources, which see the entity's terms in other languages, ranked together "
        "with the extracted names. The recorded systems saw only an English sentence. The trees "
        "that score an entity were fitted without it."
    ),
}


class NameAccuracy(Struct, frozen=True):
    """The results of one system, in percent."""

    accuracy: float
    interval: tuple[float, float]
    proposed: float
    precision: float | None  # None if nothing is proposed.


class SystemAccuracy(Struct, frozen=True):
    overall: NameAccuracy  # Over the examples of all languages.
    languages: dict[str, NameAccuracy]


class XcTranslateResult(ReportableResult, frozen=True):
    systems: dict[str, SystemAccuracy]
    entities: dict[str, int]  # The number scored, by language.
    left_out: dict[str, dict[str, int]]  # By language and reason.
    meanings: dict[str, str]

    def build_report(self) -> Report:
        languages = [language for language, count in self.entities.items() if count]
        overall_rows, language_rows = [], []
        for name, system in self.systems.items():
            overall = system.overall
            accuracy, *others = format_percentages(
                overall.accuracy, overall.proposed, overall.precision
            )
            overall_rows.append([name, accuracy, format_interval(overall.interval), *others])
            accuracies = (system.languages[language].accuracy for language in languages)
            language_rows.append([name, *format_percentages(*accuracies)])
        tables = [
            Table(["XC-Translate", "Accuracy", "Interval", "Proposed", "Precision"], overall_rows),
            Table(["Accuracy", *languages], language_rows),
        ]
        notes = [
            *describe_meanings(self.meanings),
            f"Entities scored: {format_counts(self.entities.items())}.",
            *describe_left_out(self.left_out.items()),
        ]
        return Report(tables, notes)


def score_examples(
    examples_by_language: Mapping[str, LanguageExamples],
    config: Config,
    on_progress: FractionCallback | None,
) -> XcTranslateResult:
    left_out = {code: entry.left_out for code, entry in examples_by_language.items()}
    ids_by_language = {
        language: [example.entity.id for example in examples]
        for language, (examples, _) in examples_by_language.items()
        if examples
    }
    if not ids_by_language:
        reasons = " ".join(describe_left_out(left_out.items()))
        raise InputError(f"No entity of XC-Translate can be scored. {reasons}")
    outcomes_by_system: dict[str, dict[str, list[Outcome]]] = {}
    for completed_count, language in enumerate(ids_by_language, 1):
        examples = examples_by_language[language].examples
        for system, outcomes in compute_outcomes(examples, config).items():
            outcomes_by_system.setdefault(system, {})[language] = outcomes
        if on_progress:
            on_progress(completed_count / len(ids_by_language))
    all_ids = [entity_id for entity_ids in ids_by_language.values() for entity_id in entity_ids]
    systems = {
        system: SystemAccuracy(
            _summarize_outcomes([entry for group in groups.values() for entry in group], all_ids),
            {code: _summarize_outcomes(groups[code], ids_by_language[code]) for code in groups},
        )
        for system, groups in outcomes_by_system.items()
    }
    entity_counts = {code: len(entry.examples) for code, entry in examples_by_language.items()}
    return XcTranslateResult(systems, entity_counts, left_out, _MEANINGS)


def _summarize_outcomes(outcomes: Sequence[Outcome], entity_ids: Sequence[str]) -> NameAccuracy:
    """An entity that occurs in several languages is resampled in all of them at once."""
    accuracies, is_proposed = np.array(outcomes, dtype=float).T
    totals = resample_clusters(entity_ids, [(outcome.accuracy, 1) for outcome in outcomes])
    samples = 100 * totals[1:, 0] / totals[1:, 1]
    accuracy, proposed, precision = round_percentages(
        100 * value
        for value in (
            accuracies.mean(),
            is_proposed.mean(),
            accuracies @ is_proposed / max(1, is_proposed.sum()),
        )
    )
    return NameAccuracy(
        accuracy, compute_interval(samples), proposed, precision if is_proposed.any() else None
    )
