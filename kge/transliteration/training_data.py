"""Sampling training data from input of any size, in bounded memory."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import chain
from typing import NamedTuple

from kge.graph.sampling import HashSample
from kge.languages.codes import LANGUAGES
from kge.terms import Entity
from kge.transliteration.tokenization import MAX_WORD_LENGTH, TokenizedName, WordPair

# A glossary row takes less memory than an entity, so its sample is larger.
_GLOSSARY_ROWS_PER_ENTITY = 2


class Exclusions(NamedTuple):
    """The entities to exclude from training, so that a model can be evaluated on them."""

    entity_ids: Collection[str] = ()
    names: Collection[str] = ()  # The names of those entities.
    hold_out_percent: int = 0  # Also excludes this percentage of all entities.

    def excludes(self, entity_id: str) -> bool:
        return (
            entity_id in self.entity_ids or get_hash_percentile(entity_id) < self.hold_out_percent
        )


def get_hash_percentile(entity_id: str) -> int:
    """Return a stable hash from 0 to 99 that is independent of the cross-validation fold."""
    return hashlib.sha256(entity_id.encode()).digest()[0] * 100 // 256


class TrainingData(NamedTuple):
    """The sample for one target language."""

    language: str
    labeled_entities: list[Entity]
    # From glossaries, by source language and output language: the target or a pivot language.
    word_pairs_by_languages: dict[tuple[str, str], list[WordPair]]
    entity_ids: list[str]

    @property
    def target_word_pairs(self) -> dict[str, list[WordPair]]:
        """The glossary pairs into the target language, by source language."""
        return {
            source: pairs
            for (source, output_language), pairs in self.word_pairs_by_languages.items()
            if output_language == self.language
        }


class TrainingSampler:
    """Samples entities and glossary rows for one target language."""

    def __init__(
        self, language: str, size: int, exclusions: Exclusions, glossary_languages: Collection[str]
    ) -> None:
        self._language = language
        self._exclusions = exclusions
        # A glossary into another language with the same non-Latin script can serve as a pivot.
        script = LANGUAGES[language].primary_script
        self.output_languages = {language} | {
            code
            for code in glossary_languages
            if LANGUAGES[code].primary_script == script != "Latn"
        }
        self._labeled_entities = HashSample[Entity](size)
        self._excluded_names = HashSample[list[str]](size)
        self._rows_by_output = {
            code: HashSample[dict[str, str]](size * _GLOSSARY_ROWS_PER_ENTITY)
            for code in sorted(self.output_languages)
        }

    def add_entity(self, entity: Entity) -> None:
        """Sample `entity`, keeping only the fields that training uses."""
        if self._exclusions.excludes(entity.id):
            if names := [name for code in self._rows_by_output for name in entity.names(code)]:
                self._excluded_names.add(entity.id, names)
            return
        if self._language in entity.labels and len(entity.labels) > 1:
            statements = {"P17": entity.countries[:2]} if entity.countries else {}
            reduced_entity = Entity(
                entity.id,
                entity.labels,
                classes=entity.classes,
                native_names=entity.native_names,
                statements=statements,
            )
            self._labeled_entities.add(entity.id, reduced_entity)

    def add_glossary_row(self, names_by_language: dict[str, str]) -> None:
        if len(names_by_language) > 1:
            for code in self.output_languages.intersection(names_by_language):
                self._rows_by_output[code].add(
                    repr(sorted(names_by_language.items())), names_by_language
                )

    def build_training_data(self) -> TrainingData:
        """Combine the samples. Glossary words become word pairs, and longer names entities."""
        # A glossary has no IDs and may be derived from the excluded entities, so match by word.
        excluded_words = _collect_words(
            chain(self._exclusions.names, *self._excluded_names.get_values())
        )
        labeled = self._labeled_entities.get_values()
        entity_ids = sorted(entity.id for entity in labeled)
        word_pairs: defaultdict[tuple[str, str], list[WordPair]] = defaultdict(list)
        for output_language, rows in self._rows_by_output.items():
            for row in rows.get_values():
                if excluded_words and _collect_words([row[output_language]]) <= excluded_words:
                    continue
                sources = {
                    code: row[code] for code in row if code not in {output_language, self._language}
                }
                for source, name in sources.items():
                    if (
                        " " not in name
                        and max(len(name), len(row[output_language])) <= MAX_WORD_LENGTH
                    ):
                        word_pairs[source, output_language].append(
                            (name.lower(), row[output_language].lower())
                        )
                if output_language == self._language and any(
                    " " in name for name in sources.values()
                ):
                    labeled.append(Entity("", row))
        return TrainingData(self._language, labeled, dict(word_pairs), entity_ids)


def _collect_words(names: Iterable[str]) -> set[str]:
    return {word.lower() for name in names for word in TokenizedName.from_text(name).words}
