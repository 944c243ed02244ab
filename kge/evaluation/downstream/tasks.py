"""The three tasks behind one interface, with the meaning of each measure."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from kge.evaluation.downstream import completion, linking, questions
from kge.evaluation.downstream.bootstrap import Observation
from kge.evaluation.downstream.embedding import Embedder
from kge.evaluation.downstream.graphs import Graphs
from kge.evaluation.downstream.task_files import Mention, Question, TaskItem, Triple
from kge.evaluation.downstream.triples import (
    TripleSplit,
    revert_leaking_descriptions,
    sample_training_triples,
)


class Observations(NamedTuple):
    by_measure: dict[str, list[Observation]]
    notes: Sequence[str] = ()


class Task[T: TaskItem](ABC):
    name: ClassVar[str]
    meanings: ClassVar[dict[str, str]]  # By measure.

    def __init__(self, items: Sequence[T]) -> None:
        self.items = items  # In all languages.

    @abstractmethod
    def observe_items(self, items: Sequence[T], graphs: Graphs, language: str) -> Observations:
        """Return the outcome of each of `items` in each of `graphs`."""


class QuestionTask(Task[Question]):
    name = "question_answering"
    meanings = questions.MEANINGS

    def observe_items(
        self, items: Sequence[Question], graphs: Graphs, language: str
    ) -> Observations:
        by_measure = questions.observe_questions(items, graphs, language)
        note = "No correct names are known: add `names` to the questions, or pass --reference."
        return Observations(by_measure, () if by_measure["name_coverage"] else (note,))


class LinkingTask(Task[Mention]):
    name = "entity_linking"
    meanings = linking.MEANINGS

    def __init__(self, items: Sequence[Mention], embedder: Embedder, fallback: str | None) -> None:
        super().__init__(items)
        self._embedder = embedder
        self._fallback = fallback

    def observe_items(
        self, items: Sequence[Mention], graphs: Graphs, language: str
    ) -> Observations:
        languages = _list_languages(language, self._fallback)
        return Observations(linking.observe_mentions(items, graphs, languages, self._embedder))


class CompletionTask(Task[Triple]):
    name = "graph_completion"
    meanings = completion.MEANINGS

    def __init__(
        self, split: TripleSplit, sample_size: int, embedder: Embedder, fallback: str | None
    ) -> None:
        super().__init__(split.test)
        self._sample_size = sample_size
        self._split = split
        self._embedder = embedder
        self._fallback = fallback

    def observe_items(self, items: Sequence[Triple], graphs: Graphs, language: str) -> Observations:
        training = sample_training_triples(
            self._split.training, graphs, language, self._sample_size
        )
        split = self._split._replace(training=training, test=list(items))
        notes = [f"Training triples: {len(training):,}."]
        graphs, reverted_count = revert_leaking_descriptions(graphs, items)
        if reverted_count:
            notes.append(
                "New descriptions that were not used, because the run could read a test triple "
                f"of their entity: {reverted_count:,}."
            )
        languages = _list_languages(language, self._fallback)
        by_measure = completion.observe_triples(split, graphs, languages, self._embedder)
        return Observations(by_measure, notes)


def _list_languages(language: str, fallback: str | None) -> list[str]:
    return [language, fallback] if fallback and fallback != language else [language]
