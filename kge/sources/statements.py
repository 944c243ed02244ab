"""A source that writes descriptions from an item's statements."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import DirectoryPath, PositiveFloat

from kge.descriptions.confidence import estimate_probability
from kge.descriptions.lookup_tables import load_lookup_tables, look_up_description
from kge.descriptions.model import find_model_paths, load_model
from kge.descriptions.roles import YEAR
from kge.descriptions.shipped import SHIPPED_DIRECTORY, get_value_label
from kge.descriptions.writer import Description, DescriptionWriter
from kge.errors import InputError, SourceUnavailableError
from kge.languages.codes import LANGUAGES
from kge.languages.variants import convert_to_variant
from kge.sources.base import Context, Source, SourceSettings
from kge.terms import Answer, Entity, Evidence, Request, Vote


class StatementsSettings(SourceSettings):
    # A directory written by `kge learn`. What it cannot word is left to the shipped models.
    model: DirectoryPath | None = None
    timeout: PositiveFloat | None = None

    @classmethod
    def get_inherited_values(
        cls, name: str, tables_by_source: Mapping[str, Mapping[str, Any]]
    ) -> dict[str, Any]:
        """Default `sources.statements.model` to `sources.learned.model`, so one key sets both."""
        return {"model": tables_by_source.get("learned", {}).get("model")}

    def get_training_entity_ids(self, language: str) -> frozenset[str]:
        """Return the IDs of the entities whose descriptions in `language` the models have seen."""
        directories = filter(None, (SHIPPED_DIRECTORY, self.model))
        paths = filter(None, (find_model_paths(path).get(language) for path in directories))
        return frozenset(id_ for path in paths for id_ in load_model(path).training_entity_ids)


class StatementsSource(Source[StatementsSettings, Request]):
    family = "learned"
    kind = "statements"
    settings_type = StatementsSettings
    cached = False
    needs_classes = True
    only_for = "description"
    batch_size = 4096

    def __init__(self, settings: StatementsSettings, context: Context) -> None:
        super().__init__(settings, context)
        directory = settings.model
        model_paths = find_model_paths(directory) if directory else {}
        archive_paths = sorted(directory.glob("*.zip")) if directory else []
        try:
            models = {language: load_model(path) for language, path in model_paths.items()}
            self._tables_by_language = {
                path.stem: load_lookup_tables(path)
                for path in archive_paths
                if path.stem in LANGUAGES
            }
        except InputError as error:
            raise SourceUnavailableError(str(error)) from error
        self._custom_writer = DescriptionWriter(models) if models else None
        self._shipped_writer = DescriptionWriter()
        self.fingerprint = _hash_files(
            [*sorted(SHIPPED_DIRECTORY.iterdir()), *model_paths.values()]
        )

    @classmethod
    def is_precalibrated(cls, settings: StatementsSettings, languages: Sequence[str]) -> bool:
        return True

    def questions(self, request: Request) -> list[Request]:
        return [request] if "description" in request.gaps[0].fields else []

    async def answer(self, questions: Sequence[Request]) -> list[Answer]:
        votes = (
            self._create_vote(request.entity, request.gaps[0].language) for request in questions
        )
        return [Answer((vote,) if vote else ()) for vote in votes]

    def _create_vote(self, entity: Entity, language: str) -> Vote | None:
        description = self._custom_writer and self._custom_writer.write_description(
            entity, language
        )
        if not description or description.wording.method != "learned":
            if vote := look_up_description(
                entity, language, self._tables_by_language.get(language, {})
            ):
                return vote
            description = self._shipped_writer.write_description(entity, language) or description
        if not description:
            return None
        return Vote(
            language,
            "description",
            convert_to_variant(description.wording.text, language),
            strength=round(estimate_probability(description), 3),
            evidence=_create_evidence(description, entity, language),
        )


def _create_evidence(description: Description, entity: Entity, language: str) -> Evidence:
    wording = description.wording
    facts = (
        fact.value
        if fact.role == YEAR
        else get_value_label(entity, fact.value, "en", is_name=True) or fact.value
        for fact in wording.facts
    )
    return {
        "reason": f"Written from the statements: {', '.join(facts)}.",
        "wording": wording.method,
        "template": wording.template,
        "gender": description.gender,
        **{
            f"slot:{slot}": convert_to_variant(text, language)
            for slot, text in wording.texts_by_slot.items()
        },
    }


def _hash_files(paths: Sequence[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]
