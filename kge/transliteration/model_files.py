"""Saving and loading models: one zip archive of JSON per target language, with no code in it."""

import hashlib
import io
import zipfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from kge.io.files import open_atomic
from kge.io.model_files import (
    check_format_version,
    check_model_name,
    read_model_data,
    translate_model_errors,
)
from kge.terms import Record
from kge.transliteration.character_model import CharacterModel
from kge.transliteration.generic_words import GenericWordParameters
from kge.transliteration.language_pair import LanguagePairModel, LanguagePairParameters
from kge.transliteration.orthography import OrthographyStatistics
from kge.transliteration.word_statistics import WordStatistics

# Version 1 has no script sources, `copy_rates`, generic words or target names.
_FORMAT_VERSION = 2


class _Metadata(Record, frozen=True):
    format_version: int = msgspec.field(name="format")
    language: str
    # By descending weight.
    weights_by_source_language: dict[str, float] = msgspec.field(name="sources")
    # By language, how often its label is also the target's, when it differs from the English one.
    copy_rates: dict[str, float] = msgspec.field(default_factory=dict)


class ModelParameters(NamedTuple):
    """The result of training for one target language."""

    language: str
    weights_by_source_language: dict[str, float]
    copy_rates: dict[str, float]
    parameters_by_source: Mapping[str, LanguagePairParameters]
    orthography: OrthographyStatistics
    generic_words: GenericWordParameters
    target_names: list[str]  # Lowercase, for the `CharacterModel`.
    training_entity_ids: list[str]


def save_model(model: ModelParameters, directory: Path) -> Path:
    """Write `model` to LANGUAGE.zip in `directory`, and return that path."""
    members = {
        "about.json": _Metadata(
            _FORMAT_VERSION, model.language, model.weights_by_source_language, model.copy_rates
        ),
        "habits.json": model.orthography,
        "generic-words.json": model.generic_words,
        "names.json": model.target_names,
        "seen.json": model.training_entity_ids,
        **{f"from-{code}.json": pair for code, pair in model.parameters_by_source.items()},
    }
    path = directory / f"{model.language}.zip"
    with open_atomic(path) as file, zipfile.ZipFile(file.buffer, "w") as archive:
        for name, value in members.items():
            # The default date of a ZipInfo is constant, so equal models give identical files.
            archive.writestr(zipfile.ZipInfo(name), msgspec.json.encode(value), zipfile.ZIP_LZMA)
    return path


class TransliterationModel:
    """The model of one target language. Each archive member is decoded on first use."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with translate_model_errors(path):
            # In memory, so that retraining cannot change the model of a running job.
            self._archive_bytes = path.read_bytes()
            self._archive = zipfile.ZipFile(io.BytesIO(self._archive_bytes))
        metadata = self._decode_member("about.json", _Metadata)
        check_format_version(path, metadata.format_version, _FORMAT_VERSION)
        check_model_name(path, metadata.language, ".zip")
        self.language = metadata.language
        self.weights_by_source_language = metadata.weights_by_source_language
        self.copy_rates = metadata.copy_rates
        self.has_name_statistics = metadata.format_version > 1
        member_names = self._archive.namelist()
        self.sources = {name[5:-5] for name in member_names if name.startswith("from-")}
        self._language_pairs_by_source: dict[str, LanguagePairModel] = {}

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self._archive_bytes).hexdigest()[:12]

    @cached_property
    def orthography(self) -> OrthographyStatistics:
        return self._decode_member("habits.json", OrthographyStatistics)

    @cached_property
    def generic_words(self) -> GenericWordParameters:
        if not self.has_name_statistics:
            return GenericWordParameters()
        return self._decode_member("generic-words.json", GenericWordParameters)

    @property
    def character_model(self) -> CharacterModel:
        return self._name_statistics[0]

    @property
    def word_statistics(self) -> WordStatistics:
        return self._name_statistics[1]

    @cached_property
    def _name_statistics(self) -> tuple[CharacterModel, WordStatistics]:
        names = self.read_target_names()
        return CharacterModel(names), WordStatistics(names)

    def read_target_names(self) -> list[str]:
        """Return a sample of the lowercase training names."""
        return self._decode_member("names.json", list[str]) if self.has_name_statistics else []

    @cached_property
    def training_entity_ids(self) -> frozenset[str]:
        return self._decode_member("seen.json", frozenset[str])

    def preload(self) -> None:
        """Build the largest parts, which nearly every name needs."""
        _ = self._name_statistics
        if "en" in self.sources:
            _ = self.get_language_pair_model("en").decoder

    def get_language_pair_model(self, source: str) -> LanguagePairModel:
        """Return the model from `source`, one of `sources`, building it on first use."""
        if source not in self._language_pairs_by_source:
            parameters = self._decode_member(f"from-{source}.json", LanguagePairParameters)
            self._language_pairs_by_source[source] = LanguagePairModel(parameters)
        return self._language_pairs_by_source[source]

    def _decode_member[T](self, name: str, value_type: type[T]) -> T:
        with translate_model_errors(self._path), self._archive.open(name) as file:
            return msgspec.json.decode(read_model_data(file, self._path), type=value_type)
