"""The answers of a user's source, in the form in which they join the recorded ensemble."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from kge.config.schema import Config
from kge.evaluation.benchmark_files import (
    Predictions,
    get_gold_path,
    read_gold,
    to_wikidata_language,
)
from kge.evaluation.examples import NOT_SUPPLIED, SEEN_IN_TRAINING, get_training_entity_ids
from kge.evaluation.prediction_files import PathsBySystem, read_matching_predictions
from kge.evaluation.replay import Replayer
from kge.terms import Family, SourceResult, Vote, WorkItem

# Keeps an added source apart from a recorded or built-in one that has the same name.
_NAME_PREFIX = "added:"


@dataclass
class AddedAnswers:
    """The recorded work items of one language, and what the added sources answered for them."""

    work_items: list[WorkItem]
    results_by_id: dict[str, list[SourceResult]] = field(default_factory=dict)
    # The reason by entity ID, for those that a configured source could not be queried about.
    exclusions: dict[str, str] = field(default_factory=dict)

    def add_results(self, entity_id: str, results: Iterable[SourceResult]) -> None:
        for result in results:
            renamed = replace(result, source=_NAME_PREFIX + result.source)
            self.results_by_id.setdefault(entity_id, []).append(renamed)

    def has_answer(self, entity_id: str) -> bool:
        return any(
            result.votes or result.scores for result in self.results_by_id.get(entity_id, ())
        )

    def extend_work_items(self) -> list[WorkItem]:
        return [
            replace(item, results=(*item.results, *self.results_by_id.get(item.entity.id, ())))
            for item in self.work_items
        ]


def load_added_answers(
    replayer: Replayer, language: str, paths_by_system: PathsBySystem, family: Family
) -> AddedAnswers:
    """Return the recorded work items of `language`, with a source per system that has a file."""
    # A source may answer for the rated entities for which nothing was recorded.
    gold_path = get_gold_path(replayer.names_directory, language)
    answers = AddedAnswers(
        replayer.load_work_items(language, read_gold(gold_path) if gold_path.exists() else ())
    )
    entity_ids = {item.entity.id for item in answers.work_items}
    code, reference = to_wikidata_language(language), f"{replayer.names_directory} in {language}"
    for system, paths in paths_by_system.items():
        if path := paths.get(language):
            predictions = read_matching_predictions(path, entity_ids, reference)
            for entity_id, votes in _iter_votes(predictions, code):
                answers.add_results(entity_id, [SourceResult(system, family, code, votes)])
    return answers


def _iter_votes(predictions: Predictions, language: str) -> Iterator[tuple[str, tuple[Vote, ...]]]:
    """Yield one vote per name, whose strength is its score relative to the entity's best.

    Reliability is measured on labels, so in a file that marks none the best name is the label.
    """
    marks_labels = any(name.is_from_label for names in predictions.values() for name in names)
    for entity_id, names in predictions.items():
        ranked = sorted((name for name in names if name.score > 0), key=lambda name: -name.score)
        votes = (
            Vote(
                language,
                "label" if (name.is_from_label if marks_labels else index == 0) else "alias",
                name.name,
                strength=name.score / ranked[0].score,
            )
            for index, name in enumerate(ranked)
        )
        yield entity_id, tuple(votes)


def select_queryable_items(
    answers_by_language: Mapping[str, AddedAnswers], replayer: Replayer, config: Config
) -> list[WorkItem]:
    """Return the work items to query the sources of `config` about, and exclude the others."""
    queryable_items = []
    for language, answers in answers_by_language.items():
        seen_ids = get_training_entity_ids(config, to_wikidata_language(language))
        queryable_ids = replayer.get_joinable_ids(language) - seen_ids
        for item in answers.work_items:
            if item.entity.id in queryable_ids:
                queryable_items.append(item)
            else:
                is_supplied = item.entity.id in replayer.entities_by_id
                answers.exclusions[item.entity.id] = (
                    SEEN_IN_TRAINING if is_supplied else NOT_SUPPLIED
                )
    return queryable_items


def add_queried_results(
    answers_by_language: Mapping[str, AddedAnswers],
    work_items: Sequence[WorkItem],
    completed_items: Sequence[WorkItem],
) -> None:
    """Record the results that `completed_items` have in addition to those of `work_items`."""
    by_code = {to_wikidata_language(key): answers for key, answers in answers_by_language.items()}
    for item, completed in zip(work_items, completed_items, strict=True):
        new_results = completed.results[len(item.results) :]
        by_code[item.gaps[0].language].add_results(item.entity.id, new_results)
