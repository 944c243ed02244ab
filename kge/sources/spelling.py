"""A judge that gives other sources' labels the probability that the name models assign them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from kge.sources.base import FINAL_STAGE
from kge.sources.learned import LearnedSettings, NameModelSource, group_indices_by_language
from kge.terms import Answer, Evidence, Request, Score


class SpellingSettings(LearnedSettings):
    stage: int | None = FINAL_STAGE

    @classmethod
    def get_inherited_values(
        cls, name: str, tables_by_source: Mapping[str, Mapping[str, Any]]
    ) -> dict[str, Any]:
        """Default `sources.spelling.model` to `sources.learned.model`, so one key sets both."""
        model = tables_by_source.get("learned", {}).get("model")
        return {"model": model} if name == "spelling" else {}


class SpellingSource(NameModelSource):
    settings_type = SpellingSettings
    is_judge = True
    only_beside_generators = True

    def questions(self, request: Request) -> list[Request]:
        return [request] if any(term.field == "label" for term in request.candidates) else []

    async def answer(self, questions: Sequence[Request]) -> list[Answer]:
        scores_by_index: list[list[Score]] = [[] for _ in questions]
        for language, indices in group_indices_by_language(questions).items():
            candidates = [
                (index, term.value)
                for index in indices
                for term in questions[index].candidates
                if term.field == "label"
            ]
            entities = [questions[index].entity for index, _ in candidates]
            results = self.registry.score_names(
                entities, language, [name for _, name in candidates]
            )
            for (index, name), result in zip(candidates, results, strict=True):
                if result:
                    evidence: Evidence = {
                        key: round(value, 2) for key, value in result._asdict().items()
                    }
                    probability = round(math.exp(result.log_probability), 3)
                    scores_by_index[index].append(
                        Score(language, "label", name, probability, evidence)
                    )
        return [Answer(scores=tuple(scores)) for scores in scores_by_index]
