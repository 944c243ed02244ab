"""Ranking the paper's recorded answers, and writing the result as WikiKGE-10 prediction files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from kge.concurrency import run_blocking
from kge.config.loading import load_config
from kge.errors import ConfigError
from kge.evaluation.benchmark_files import (
    GPT_VERSIONS,
    THRESHOLDS_FILE,
    Prediction,
    Predictions,
    to_wikidata_language,
    write_predictions,
)
from kge.evaluation.examples import get_training_entity_ids, query_sources
from kge.evaluation.prediction_files import read_thresholds
from kge.evaluation.recorded import add_source_terms, load_recorded_work_items
from kge.io.files import write_json
from kge.ranking.candidate_set import CandidateSet, build_candidate_set
from kge.ranking.confidence.estimator import ConfidenceEstimator
from kge.ranking.reliability_measurement import measure_reliabilities
from kge.ranking.settings import RankingSettings
from kge.terms import Entity, WorkItem

# Whether Wikidata's existing names are hidden or visible.
BenchmarkSetting = Literal["blind", "in-place"]
SETTINGS: tuple[BenchmarkSetting, ...] = get_args(BenchmarkSetting)


@dataclass(frozen=True)
class Replayer:
    """Ranks the recorded answers. The `offline` sources vote on `entities_by_id` too."""

    names_directory: Path
    setting: BenchmarkSetting
    gpt_versions: Sequence[str] = GPT_VERSIONS
    entities_by_id: Mapping[str, Entity] = field(default_factory=dict)
    estimator: ConfidenceEstimator = field(default_factory=ConfidenceEstimator)

    def __post_init__(self) -> None:
        if self.setting not in SETTINGS:
            raise ConfigError(f"Unknown setting {self.setting!r}. Choose {' or '.join(SETTINGS)}.")

    def get_joinable_ids(self, language: str) -> set[str]:
        """Return the IDs of `entities_by_id` that the shipped name models have not seen."""
        if not self.entities_by_id:
            return set()
        config, code = load_config("offline", {}), to_wikidata_language(language)
        return self.entities_by_id.keys() - get_training_entity_ids(config, code)

    def load_work_items(self, language: str, additional_ids: Iterable[str] = ()) -> list[WorkItem]:
        """Return the recorded work items, with the terms of the joinable entities."""
        work_items = load_recorded_work_items(
            self.names_directory,
            language,
            include_existing=self.setting == "in-place",
            gpt_versions=self.gpt_versions,
            additional_ids=additional_ids,
        )
        joinable_ids = self.get_joinable_ids(language)
        return [
            add_source_terms(item, self.entities_by_id[item.entity.id])
            if item.entity.id in joinable_ids
            else item
            for item in work_items
        ]

    def rank_work_items(self, language: str, work_items: Sequence[WorkItem]) -> Predictions:
        joinable_ids = self.get_joinable_ids(language)
        if joined := [item for item in work_items if item.entity.id in joinable_ids]:
            config = load_config("offline", {})
            completed = run_blocking(query_sources(config, joined, has_recorded_votes=True))
            work_items = list({item.entity.id: item for item in (*work_items, *completed)}.values())
        return predict_names(work_items, RankingSettings(), self.estimator)

    def predict_languages(self, languages: Iterable[str]) -> dict[str, Predictions]:
        return {code: self.rank_work_items(code, self.load_work_items(code)) for code in languages}

    def write_predictions(
        self, predictions_by_language: Mapping[str, Predictions], output_directory: Path
    ) -> list[Path]:
        """Write a file per language and the shipped thresholds, and return the former."""
        paths = [output_directory / f"{language}.json" for language in predictions_by_language]
        for path, predictions in zip(paths, predictions_by_language.values(), strict=True):
            write_predictions(path, predictions)
        thresholds = self.estimator.model.metadata.thresholds[self.setting]
        # The directory may also hold other languages, from an earlier replay.
        write_json(
            output_directory / THRESHOLDS_FILE,
            read_thresholds(output_directory)
            | {language: thresholds[language] for language in predictions_by_language},
        )
        return paths


def build_candidate_sets(
    work_items: Sequence[WorkItem], settings: RankingSettings
) -> list[CandidateSet]:
    return [build_candidate_set(item, item.gaps[0].language, settings) for item in work_items]


def predict_names(
    work_items: Sequence[WorkItem], settings: RankingSettings, estimator: ConfidenceEstimator
) -> Predictions:
    """Return every candidate name, scored by its probability of being correct, in percent."""
    candidate_sets = build_candidate_sets(work_items, settings)
    reliabilities = measure_reliabilities(work_items, estimator)
    estimates = estimator.estimate_confidences(candidate_sets, "alias", reliabilities)
    return {
        candidate_set.entity.id: sorted(
            (
                Prediction(
                    round(100 * confidences["alias", candidate.key].probability),
                    candidate.value,
                    candidate.has_vote_for("label"),
                )
                for candidate in candidate_set.name_candidates
            ),
            key=lambda prediction: (-prediction.score, prediction.name),
        )
        for candidate_set, confidences in zip(candidate_sets, estimates, strict=True)
    }
