"""The training corpus: entities and glossaries."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from kge.errors import InputError, UnknownFormatError
from kge.graph.format_detection import InputLike, open_inputs
from kge.graph.gaps import get_special_kind
from kge.graph.inputs import Input
from kge.graph.reader import EntityReader, iter_entities_strict
from kge.graph.settings import InputSettings
from kge.graph.wikibase import WikibaseClient
from kge.graph.wikibase_json import strip_statements
from kge.terms import Entity
from kge.transliteration.glossary import Glossary, detect_glossary
from kge.transliteration.training_data import Exclusions, TrainingData, TrainingSampler


class Corpus(NamedTuple):
    entities: Iterable[Entity]
    glossaries: Sequence[Glossary] = ()
    inputs: Sequence[Input] = ()  # Those that `entities` are read from.

    def sample_training_data(
        self, languages: Sequence[str], size: int, exclusions: Exclusions
    ) -> list[TrainingData]:
        """Sample up to `size` entities for each of `languages`, in one pass over the corpus."""
        glossary_languages = {code for glossary in self.glossaries for code in glossary.languages}
        samplers = [
            TrainingSampler(language, size, exclusions, glossary_languages)
            for language in languages
        ]
        for entity in self.entities:
            if not (entity.is_property or get_special_kind(entity)):
                for sampler in samplers:
                    sampler.add_entity(entity)
        for glossary in self.glossaries:
            if any(sampler.output_languages & {*glossary.languages} for sampler in samplers):
                for row in glossary.read_rows():
                    for sampler in samplers:
                        sampler.add_glossary_row(row)
        return [sampler.build_training_data() for sampler in samplers]


def open_corpus(
    inputs: Sequence[InputLike],
    wikibase: WikibaseClient,
    sparql: str | None = None,
    limit: int | None = None,
    settings: InputSettings | None = None,
) -> Corpus:
    """Open each of `inputs` as a glossary if it is one, and otherwise as a source of entities."""
    glossaries, entity_inputs, settings = [], [], settings or InputSettings()
    for input_ in inputs:
        if isinstance(input_, str | os.PathLike) and (
            glossary := detect_glossary(Path(input_).expanduser(), settings.encoding)
        ):
            glossaries.append(glossary)
        else:
            entity_inputs.append(input_)
    if glossaries and not (entity_inputs or sparql):
        return Corpus((), glossaries)
    try:
        opened_inputs = open_inputs(entity_inputs, wikibase, sparql, settings)
    except UnknownFormatError as error:
        raise InputError(
            f"{error} It is not a glossary either: a glossary is a .csv or .tsv file with its "
            "languages in the header, as in en,ru, or in the file name, as in en-ru.tsv."
        ) from error
    entities = iter_entities_strict(EntityReader(opened_inputs, limit))
    return Corpus(
        entities if wikibase.settings.has_wikidata_ids else map(strip_statements, entities),
        glossaries,
        opened_inputs,
    )
