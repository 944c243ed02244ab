"""M-NTA's machine translation: mark a term in a sentence, translate it, extract the span."""

from collections.abc import Iterator, Sequence

import pydantic
from msgspec.structs import replace
from pydantic import PositiveFloat, PositiveInt

from kge.errors import KgeError
from kge.languages.codes import get_base_code
from kge.languages.naming import get_default_label
from kge.models.translator import Translator, TranslatorSettings
from kge.settings import LanguageCode
from kge.sources.base import Context, Source, SourceSettings
from kge.sources.sentences import SentenceBuilder
from kge.sources.span_translation import TranslationQuestion, translate_spans
from kge.terms import Answer, Entity, Gap, Request

_CACHE_VERSION = 1  # Increment it when a change to translation invalidates cached answers.
# A call's answers are cached together, so this bounds the work that an interruption discards.
_MODEL_BATCHES_PER_CALL = 16
# English labels with their descriptions, chosen to cover names that are translated, copied,
# transliterated or partly foreign.
_SELF_TEST_TERMS = {
    "Munich": "city",
    "Black Sea": "sea between Europe and Asia",
    "Łódź": "city in Poland",
    "Hồ Chí Minh": "Vietnamese politician",
    "Pyotr Tchaikovsky": "Russian composer",
    "Mao Zedong": "Chinese politician",
    "World Health Organization": "agency of the United Nations",
    "IBM": "American technology company",
    "iPhone 15": "smartphone",
    "Alpha Centauri": "star system",
    "beta decay": "kind of radioactive decay",
    "The Old Man and the Sea": "novel by Ernest Hemingway",
}


class TranslationSettings(SourceSettings, TranslatorSettings):
    origins: tuple[LanguageCode, ...] = pydantic.Field(("en",), alias="from", min_length=1)
    # Whether to use another of the entity's languages if it has no term in any of `origins`.
    fallback: bool = True
    # The translator forms its own batches from the sentences of all concurrent calls.
    concurrency: PositiveInt = 1024
    timeout: PositiveFloat | None = None
    attempts: PositiveInt = 1

    operational = SourceSettings.operational | {"batch_size", "threads", "replicas_per_gpu"}


class TranslationSource(Source[TranslationSettings, TranslationQuestion]):
    family = "mt"
    settings_type = TranslationSettings
    needs_classes = True
    shares_model = True

    def __init__(self, settings: TranslationSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._sentence_builder = SentenceBuilder(context.prompts)
        self._translator = Translator(settings)
        self.fingerprint = self._translator.fingerprint
        self.batch_size = _MODEL_BATCHES_PER_CALL * self._translator.batch_size

    async def start(self) -> None:
        await self._translator.start()

    async def close(self) -> None:
        await self._translator.close()

    def serves(self, language: str) -> bool:
        return self._translator.prompt_format.supports_target(language)

    def cache_identity(self) -> object:
        return _CACHE_VERSION, self.fingerprint

    def questions(self, request: Request) -> list[TranslationQuestion]:
        questions = [
            question
            for origin in self.settings.origins
            for question in self._build_questions(request, origin)
        ]
        if not questions and self.settings.fallback:
            for origin in sorted({*request.entity.labels, *request.entity.descriptions}):
                if questions := list(self._build_questions(request, origin)):
                    break
        return questions

    def voter(self, question: TranslationQuestion) -> str:
        return question.origin

    async def answer(self, questions: Sequence[TranslationQuestion]) -> list[Answer]:
        return await translate_spans(self._translator, questions)

    async def run_self_test(self, name: str, languages: Sequence[str]) -> str | None:
        """Raise `KgeError` if the vocabulary filter changes the translation of a test name."""
        requests = (
            Request(Entity("Q1", {"en": label}, {"en": description}), (Gap(language, ("label",)),))
            for language in languages
            for label, description in _SELF_TEST_TERMS.items()
        )
        questions = [
            question
            for request in requests
            for question in self.questions(request)
            if question.filter_vocabulary
        ]
        if not questions:
            return None
        unfiltered_questions = [
            replace(question, filter_vocabulary=False) for question in questions
        ]
        names = [
            answer.votes[0].value if answer.votes else "nothing"
            for answer in await self.answer(questions + unfiltered_questions)
        ]
        name_pairs = zip(names, names[len(questions) :], strict=False)
        if differences := [
            f"{actual} for {expected}" for actual, expected in name_pairs if actual != expected
        ]:
            raise KgeError(
                f"The vocabulary filter changes {len(differences)} of {len(questions)} names: "
                f"{'; '.join(differences[:3])}. Add --set sources.{name}.cut_vocabulary=false."
            )
        return f"The vocabulary filter changes none of {len(questions)} names"

    def _build_questions(self, request: Request, origin: str) -> Iterator[TranslationQuestion]:
        """Yield a question per term in language `origin`, if the model can translate from it."""
        entity, (gap,) = request.entity, request.gaps
        is_target_language = get_base_code(origin) == get_base_code(gap.language)
        if is_target_language or not self._translator.prompt_format.supports_source(origin):
            return
        filter_vocabulary = self._translator.can_filter_vocabulary(gap.language)
        for field in gap.fields:
            terms = entity.terms(origin, field)
            if field == "label" and not terms:
                terms = self._get_default_labels(entity, origin)
            for term in terms:
                if field == "description":
                    name = entity.labels.get(origin) or get_default_label(entity, origin)
                    sentence = self._sentence_builder.build_for_description(term, name, origin)
                else:
                    sentence = self._sentence_builder.build_for_name(term, request, origin)
                yield TranslationQuestion(sentence, origin, gap.language, field, filter_vocabulary)

    def _get_default_labels(self, entity: Entity, origin: str) -> tuple[str, ...]:
        """Return the `mul` label, if it may substitute for the label in language `origin`.

        It may for the first origin and for those with a description. Other origins would
        translate the same input again, and their votes would not be independent.
        """
        is_independent = origin in entity.descriptions or origin == self.settings.origins[0]
        label = get_default_label(entity, origin) if is_independent else None
        return (label,) if label else ()
