"""Blind evaluation of a configuration on WikiKGE-10, compared with the paper's predictions."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from kge.config.schema import Config
from kge.errors import InputError
from kge.evaluation.benchmark_files import (
    THRESHOLDS_FILE,
    GoldNames,
    Prediction,
    Predictions,
    get_existing_path,
    get_mnta_path,
    read_existing,
    read_predictions,
    to_wikidata_language,
    write_predictions,
)
from kge.evaluation.examples import NOT_SUPPLIED, SEEN_IN_TRAINING, get_training_entity_ids
from kge.evaluation.measures import Scores
from kge.evaluation.replay import build_candidate_sets, predict_names
from kge.evaluation.scoring import MetricCounts, Thresholds
from kge.graph.masking import mask_for_evaluation
from kge.io.files import write_json, write_json_lines
from kge.pipeline.ranker_factory import create_estimator
from kge.ranking.confidence.model import load_shipped_model
from kge.terms import Entity, Gap, WorkItem

GoldByLanguage = Mapping[str, Mapping[str, GoldNames]]
_RHO_VALUES = range(1, 7)


class LanguageScores(Struct, frozen=True):
    entities: int  # The number of entities evaluated.
    kge: Scores
    paper: Scores  # The released predictions of M-NTA with GPT-4, on the same entities.
    left_out: dict[str, int]  # The number of the other rated entities, by reason.


class MeanScores(Struct, frozen=True):
    """Means over the languages, in percent."""

    coverage_p: float
    coverage_r: float
    coverage_f1: float
    precision_f1: float


class BenchmarkResult(Struct, frozen=True):
    languages: dict[str, LanguageScores]
    by_rho: dict[int, MeanScores]  # Ranking by agreement alone, at each minimum agreement.
    without_source: dict[str, MeanScores]  # Ablation of each source.
    # The number of rated entities in each language that has none to evaluate.
    unevaluated_languages: dict[str, int]


def create_blind_work_items(
    entities: Iterable[Entity], gold_by_language: GoldByLanguage, config: Config
) -> list[WorkItem]:
    """Return the benchmark's work items, excluding the learned models' training entities."""
    benchmark_ids = set[str]().union(*gold_by_language.values())
    entities_by_id = {entity.id: entity for entity in entities if entity.id in benchmark_ids}
    work_items = []
    for language, gold_by_id in gold_by_language.items():
        code = to_wikidata_language(language)
        test_ids = gold_by_id.keys() - get_training_entity_ids(config, code)
        work_items += [
            WorkItem(
                mask_for_evaluation(entities_by_id[entity_id], [code]),
                (Gap(code, ("label", "alias")),),
            )
            for entity_id in sorted(test_ids & entities_by_id.keys())
        ]
    if not work_items:
        raise InputError("The input has none of the benchmark's entities. Check --entities.")
    return work_items


class _LanguageEvaluator:
    """Ranks and scores the completed work items of one benchmark language."""

    def __init__(
        self,
        names_directory: Path,
        language: str,
        gold_by_id: Mapping[str, GoldNames],
        work_items: Sequence[WorkItem],
        config: Config,
    ) -> None:
        self._names_directory, self.language = names_directory, language
        self._work_items, self._config = work_items, config
        self._gold_by_id = {item.entity.id: gold_by_id[item.entity.id] for item in work_items}
        seen_ids = get_training_entity_ids(config, to_wikidata_language(language))
        self._left_out = Counter(
            SEEN_IN_TRAINING if entity_id in seen_ids else NOT_SUPPLIED
            for entity_id in gold_by_id
            if entity_id not in self._gold_by_id
        )
        self._existing_by_id = read_existing(get_existing_path(names_directory, language))

    @property
    def thresholds(self) -> Thresholds:
        ranking = self._config.ranking
        if ranking.order == "agreement":
            return Thresholds(ranking.rho, ranking.flag_below, ranking.rho, ranking.flag_below)
        return Thresholds(**load_shipped_model().metadata.thresholds["blind"][self.language])

    def compare_with_paper(self, output_directory: Path) -> LanguageScores:
        """Write the votes and predictions, and score them and the paper's predictions."""
        write_json_lines(
            output_directory / f"{self.language}.votes.jsonl",
            (
                {
                    "entity": item.entity.id,
                    # `kind` is internal to ranking; its default value is not serialized.
                    "reports": [replace(result, kind="generic") for result in item.results],
                }
                for item in self._work_items
            ),
        )
        predictions = self._predict_names(self._work_items)
        write_predictions(output_directory / f"{self.language}.json", predictions)
        paper_predictions = read_predictions(get_mnta_path(self._names_directory, self.language))
        return LanguageScores(
            entities=len(self._work_items),
            kge=self._count_metrics(predictions).compute_scores(self.thresholds),
            paper=self._count_metrics(paper_predictions).compute_scores(Thresholds()),
            left_out=dict(self._left_out),
        )

    def score_by_rho(self) -> dict[int, Scores]:
        metric_counts = self._count_metrics(self._predict_by_agreement(self._work_items))
        return {rho: metric_counts.compute_scores(Thresholds(rho, rho)) for rho in _RHO_VALUES}

    def score_without_source(self, source_name: str) -> Scores:
        work_items = [
            replace(
                item,
                results=tuple(result for result in item.results if result.source != source_name),
            )
            for item in self._work_items
        ]
        return self._count_metrics(self._predict_names(work_items)).compute_scores(self.thresholds)

    def _predict_names(self, work_items: Sequence[WorkItem]) -> Predictions:
        if self._config.ranking.order == "agreement":
            return self._predict_by_agreement(work_items)
        return predict_names(work_items, self._config.ranking, create_estimator(self._config, {}))

    def _predict_by_agreement(self, work_items: Sequence[WorkItem]) -> Predictions:
        return {
            candidate_set.entity.id: [
                Prediction(candidate.agreement, candidate.value, candidate.has_vote_for("label"))
                for candidate in candidate_set.name_candidates
                if not candidate.derivation_rule
            ]
            for candidate_set in build_candidate_sets(work_items, self._config.ranking)
        }

    def _count_metrics(self, predictions: Predictions) -> MetricCounts:
        evaluated = {key: predictions.get(key, []) for key in self._gold_by_id}
        return MetricCounts(self._gold_by_id, evaluated, self._existing_by_id)


def score_work_items(
    work_items: Sequence[WorkItem],
    gold_by_language: GoldByLanguage,
    config: Config,
    names_directory: Path,
    output_directory: Path,
) -> BenchmarkResult:
    """Score the completed `work_items`, and write their votes, predictions and thresholds."""
    evaluators = []
    for language, gold_by_id in gold_by_language.items():
        code = to_wikidata_language(language)
        if language_items := [item for item in work_items if item.gaps[0].language == code]:
            evaluators.append(
                _LanguageEvaluator(names_directory, language, gold_by_id, language_items, config)
            )
    write_json(
        output_directory / THRESHOLDS_FILE,
        {evaluator.language: evaluator.thresholds for evaluator in evaluators},
    )
    rho_sweeps = [evaluator.score_by_rho() for evaluator in evaluators]
    queried_sources = {result.source for item in work_items for result in item.results}
    return BenchmarkResult(
        languages={
            evaluator.language: evaluator.compare_with_paper(output_directory)
            for evaluator in evaluators
        },
        by_rho={rho: _compute_means(sweep[rho] for sweep in rho_sweeps) for rho in _RHO_VALUES},
        without_source={
            name: _compute_means(evaluator.score_without_source(name) for evaluator in evaluators)
            for name in config.sources
            if name in queried_sources and len(queried_sources) > 1
        },
        unevaluated_languages={
            language: len(gold_by_id)
            for language, gold_by_id in gold_by_language.items()
            if all(evaluator.language != language for evaluator in evaluators)
        },
    )


def _compute_means(language_scores: Iterable[Scores]) -> MeanScores:
    rows = [
        (scores["coverage"].P, scores["coverage"].R, scores["coverage"].F1, scores["precision"].F1)
        for scores in language_scores
    ]
    return MeanScores(*(round(fmean(column), 2) for column in zip(*rows, strict=True)))
