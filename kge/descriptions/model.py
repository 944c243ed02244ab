"""What `kge learn` knows about a language's descriptions, and its file: compressed JSON."""

# ruff: noqa: RUF012  # msgspec copies an empty default.
import gzip
from functools import lru_cache
from pathlib import Path
from typing import Literal

import msgspec

from kge.descriptions.inflection import InflectionRules
from kge.io.files import open_atomic
from kge.io.model_files import (
    check_format_version,
    check_model_name,
    read_model_data,
    translate_model_errors,
)
from kge.terms import Record

Gender = Literal["female", "male"]
GENDERS: tuple[Gender, ...] = ("male", "female")

FILE_SUFFIX = ".descriptions.json.gz"
# Keys of `DescriptionModel.templates` that are not the wording of a class.
PERSON_HEAD, ANY_HEAD = "<person>", "<any>"
# The head in a key of `DescriptionModel.agreement` for all occupations without a feminine form.
UNINFLECTED_HEAD = "<uninflected>"
_FORMAT_VERSION = 1


class Paradigm(Record, frozen=True):
    """How values are written in one slot and context, such as a country after "in der"."""

    forms_by_id: dict[str, str] = {}
    rules: InflectionRules = {}  # They derive the forms of other values from their labels.
    # If set, whether `rules` apply to the labels of each shape, from `get_label_shape`.
    label_shapes: dict[str, bool] | None = None
    excluded_ids: tuple[str, ...] = ()  # Frequent values that do not occur in this context.


class ClassHead(Record, frozen=True):
    """The word that descriptions use for a class, such as "city" for "big city"."""

    text: str
    is_in_label: bool = False  # If not, it is true of most instances, but maybe not of all.


class DescriptionModel(Record, frozen=True):
    format_version: int
    language: str
    # By head and by `get_roles_key`, the most frequent first.
    templates: dict[str, dict[str, list[str]]] = {}
    paradigms: dict[str, Paradigm] = {}  # By `get_paradigm_key`.
    heads_by_class_id: dict[str, ClassHead] = {}
    # The gender of the adjectives that a head takes, by `get_agreement_key`. None means neither.
    agreement: dict[str, Gender | None] = {}
    function_words: tuple[str, ...] = ()
    # The words besides its label that mention a value, as token keys joined by spaces.
    mentions_by_id: dict[str, tuple[str, ...]] = {}
    # Labels that are mostly ordinary words, in the same form.
    ambiguous_labels: tuple[str, ...] = ()
    # The countries whose adjective describes a country's citizens: Italy for the Kingdom of Italy.
    related_country_ids: dict[str, tuple[str, ...]] = {}
    # The share of the items with an occupation or class whose description mentions it.
    salience_by_id: dict[str, float] = {}
    training_entity_ids: tuple[str, ...] = ()


def create_model(language: str, **fields: object) -> DescriptionModel:
    return DescriptionModel(_FORMAT_VERSION, language, **fields)  # type: ignore[arg-type]


def get_paradigm_key(slot: str, context: str) -> str:
    """Return the key for `slot`. `context` is a gender or the words that precede the slot."""
    return f"{slot}|{context}"


def get_agreement_key(head: str, gender: Gender | None) -> str:
    return f"{head}|{gender or ''}"


def save_model(model: DescriptionModel, directory: Path) -> Path:
    path = directory / f"{model.language}{FILE_SUFFIX}"
    with open_atomic(path) as file:
        # Without a timestamp, equal models give identical files.
        file.buffer.write(gzip.compress(msgspec.json.encode(model, order="sorted"), mtime=0))
    return path


def find_model_paths(directory: Path) -> dict[str, Path]:
    """Return the paths of the models in `directory`, by language."""
    paths = sorted(directory.glob(f"*{FILE_SUFFIX}"))
    return {path.name.removesuffix(FILE_SUFFIX): path for path in paths}


def load_model(path: Path) -> DescriptionModel:
    """Return the model at `path`, or raise `InputError`."""
    with translate_model_errors(path):
        return _decode_model(path, path.stat().st_mtime_ns)


class _Header(Record, frozen=True):
    format_version: int


@lru_cache(32)
def _decode_model(path: Path, mtime_ns: int) -> DescriptionModel:
    """`mtime_ns` is part of the cache key, so that a retrained model is loaded again."""
    with gzip.open(path) as file:
        data = read_model_data(file, path)
    version = msgspec.json.decode(data, type=_Header).format_version
    check_format_version(path, version, _FORMAT_VERSION)
    model = msgspec.json.decode(data, type=DescriptionModel)
    check_model_name(path, model.language, FILE_SUFFIX)
    return model
