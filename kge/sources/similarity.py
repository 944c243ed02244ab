"""A judge that finds similar candidate descriptions, so that they count as agreeing."""

import asyncio
from collections.abc import Sequence
from itertools import combinations

from pydantic import Field, PositiveFloat, PositiveInt

from kge.models.encoder import Encoder, EncoderSettings, Vectors
from kge.sources.base import FINAL_STAGE, Context, Source, SourceSettings
from kge.terms import Answer, Record, Request, Score


class SimilaritySettings(SourceSettings, EncoderSettings):
    # The minimum cosine similarity of matching descriptions. The default suits LaBSE.
    threshold: float = Field(0.75, ge=0, le=1)
    stage: int | None = FINAL_STAGE
    concurrency: PositiveInt = 1
    timeout: PositiveFloat | None = None

    operational = SourceSettings.operational | {"batch_size", "threads", "replicas_per_gpu"}


class SimilarityQuestion(Record, frozen=True):
    language: str
    descriptions: tuple[str, ...]


class SimilaritySource(Source[SimilaritySettings, SimilarityQuestion]):
    family = "learned"
    kind = "similarity"
    settings_type = SimilaritySettings
    is_judge = True
    only_for = "description"
    shares_model = True
    batch_size = 128

    def __init__(self, settings: SimilaritySettings, context: Context) -> None:
        super().__init__(settings, context)
        self._encoder = Encoder(settings)
        self.fingerprint = self._encoder.fingerprint

    async def start(self) -> None:
        await asyncio.to_thread(self._encoder.load)

    def questions(self, request: Request) -> list[SimilarityQuestion]:
        texts = sorted(term.value for term in request.candidates if term.field == "description")
        return (
            [SimilarityQuestion(request.gaps[0].language, tuple(texts))] if len(texts) > 1 else []
        )

    async def answer(self, questions: Sequence[SimilarityQuestion]) -> list[Answer]:
        texts = [text for question in questions for text in question.descriptions]
        vectors = await asyncio.to_thread(self._encoder.embed_texts, texts)
        vectors_by_text = dict(zip(texts, vectors, strict=True))
        return [
            Answer(scores=self._score_pairs(question, vectors_by_text)) for question in questions
        ]

    def _score_pairs(
        self, question: SimilarityQuestion, vectors_by_text: dict[str, Vectors]
    ) -> tuple[Score, ...]:
        return tuple(
            Score(question.language, "description", first, round(cosine, 3), similar_to=second)
            for first, second in combinations(question.descriptions, 2)
            if (cosine := float(vectors_by_text[first] @ vectors_by_text[second]))
            >= self.settings.threshold
        )
