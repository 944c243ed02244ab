"""A source that proposes labels with the shipped name models and with those of `kge learn`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pydantic import DirectoryPath, PositiveFloat

from kge.errors import InputError, SourceUnavailableError
from kge.sources.base import Context, Source, SourceSettings
from kge.terms import Answer, Evidence, Request, Vote
from kge.transliteration.prediction import NamePrediction
from kge.transliteration.registry import load_registry
from kge.transliteration.source_names import keeps_latin_names

_MAX_VOTES = 5
_MIN_PROBABILITY = 0.01


class LearnedSettings(SourceSettings):
    # A directory written by `kge learn`. Its models take precedence over the shipped ones.
    model: DirectoryPath | None = None
    timeout: PositiveFloat | None = None

    def get_model_fingerprint(self) -> str:
        return load_registry(self.model).fingerprint


def get_training_entity_ids(sources: Iterable[SourceSettings], language: str) -> frozenset[str]:
    """Return the IDs of the entities that the name models of `sources` saw in `language`."""
    return frozenset(
        entity_id
        for settings in sources
        if isinstance(settings, LearnedSettings)
        for model in load_registry(settings.model).get_models(language)
        for entity_id in model.training_entity_ids
    )


class NameModelSource(Source[LearnedSettings, Request]):
    """The base class of the sources that use the name models."""

    family = "learned"
    kind = "transliteration"
    settings_type = LearnedSettings
    cached = False  # An answer takes milliseconds, and caching a whole dump would fill a disk.
    batch_size = 1024

    def __init__(self, settings: LearnedSettings, context: Context) -> None:
        super().__init__(settings, context)
        try:
            self.registry = load_registry(settings.model)
        except InputError as error:
            raise SourceUnavailableError(str(error)) from error
        # The shipped models are part of the program, so an upgrade does not prevent a resume.
        self.fingerprint = self.registry.custom_fingerprint

    @classmethod
    def is_precalibrated(cls, settings: LearnedSettings, languages: Sequence[str]) -> bool:
        return load_registry(settings.model).custom_models.keys().isdisjoint(languages)

    def serves(self, language: str) -> bool:
        return language in self.registry.languages

    def describe_unserved_language(self, language: str) -> str | None:
        if keeps_latin_names(language):
            return None
        return f"There is no transliteration model for {language}; train one with `kge learn`."


def group_indices_by_language(requests: Sequence[Request]) -> dict[str, list[int]]:
    indices_by_language = defaultdict(list)
    for index, request in enumerate(requests):
        indices_by_language[request.gaps[0].language].append(index)
    return indices_by_language


class LearnedSource(NameModelSource):
    def questions(self, request: Request) -> list[Request]:
        return [request] if "label" in request.gaps[0].fields else []

    async def answer(self, questions: Sequence[Request]) -> list[Answer]:
        answers = [Answer()] * len(questions)
        indices_by_language = group_indices_by_language(questions)
        self.registry.preload_models(indices_by_language)
        for language, indices in indices_by_language.items():
            entities = [questions[index].entity for index in indices]
            results = self.registry.predict_names(entities, language)
            for index, predictions in zip(indices, results, strict=True):
                answers[index] = Answer(tuple(_create_votes(predictions, language)))
        return answers


def _create_votes(predictions: Sequence[NamePrediction], language: str) -> Iterator[Vote]:
    for rank, (text, probability, origin, is_copy) in enumerate(predictions[:_MAX_VOTES], 1):
        if (strength := round(probability, 3)) >= _MIN_PROBABILITY:
            method = "keeping" if is_copy else "words"
            evidence: Evidence = {"by": method, "place": rank, "overall": strength}
            yield Vote(language, "label", text, origin, strength, evidence)
