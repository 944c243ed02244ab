"""Paths and formats of WikiKGE-10's `names` directory. Its `.json` files are JSON Lines."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from kge.errors import ConfigError, InputError
from kge.io.files import PathLike, create_directory, write_json_lines
from kge.io.lines import read_json_lines
from kge.io.outputs import check_output
from kge.settings import StringList, split_list

LANGUAGES = ("ar", "de", "en", "es", "fr", "it", "ja", "ko", "ru", "zh")
GPT_VERSIONS = ("gpt-4", "gpt-3.5", "gpt-3")
THRESHOLDS_FILE, RESULTS_FILE = "thresholds.json", "results.json"


class _EntityRecord(msgspec.Struct):
    wikidata_id: str


class GoldNames(_EntityRecord):
    """The names of an entity that the annotators rated."""

    correct_values: list[str]
    incorrect_values: list[str] = []


class ExistingNames(_EntityRecord):
    """The names that Wikidata had for an entity when the benchmark was created."""

    values: list[str]
    primary: list[bool]  # True at the index of the label.


class Prediction(msgspec.Struct, array_like=True):
    score: int | float
    name: str
    is_from_label: bool = False


class _PredictedNames(_EntityRecord):
    values: list[Prediction]


Predictions = Mapping[str, list[Prediction]]  # By entity ID.


def to_wikidata_language(benchmark_language: str) -> str:
    return "zh-hans" if benchmark_language == "zh" else benchmark_language


def select_languages(requested: StringList | None, available: Sequence[str]) -> list[str]:
    """Return the `available` languages that are `requested`, by default all of them."""
    by_code = {code: name for name in available for code in (name, to_wikidata_language(name))}
    codes = split_list(requested or available)
    if unknown_codes := [code for code in codes if code not in by_code]:
        raise ConfigError(
            f"The benchmark has no language {unknown_codes[0]!r}. "
            f"Choose from {', '.join(available)}."
        )
    return list(dict.fromkeys(by_code[code] for code in codes))


def get_gold_path(names_directory: Path, language: str) -> Path:
    return names_directory / "gold" / f"{language}.json"


def get_existing_path(names_directory: Path, language: str) -> Path:
    return names_directory / "wikidata" / f"{language}.json"


def get_mnta_path(names_directory: Path, language: str, gpt_version: str = "gpt-4") -> Path:
    """Return the path of the paper's released M-NTA predictions."""
    return names_directory / "m-nta" / f"with_{gpt_version}" / f"{language}.m-nta.json"


def get_gpt_path(names_directory: Path, language: str, gpt_version: str) -> Path:
    """Return the path of a GPT's recorded answers. English, its source language, has none."""
    return names_directory / "gpt" / f"{language}.{gpt_version}.json"


def read_gold(path: Path) -> dict[str, GoldNames]:
    if not (gold_by_id := _read_records(path, GoldNames)):
        raise InputError(f"The gold file {path} contains no entities.")
    return gold_by_id


def read_existing(path: Path) -> dict[str, ExistingNames]:
    return _read_records(path, ExistingNames)


def read_predictions(path: Path) -> Predictions:
    records_by_id = _read_records(path, _PredictedNames)
    return {entity_id: record.values for entity_id, record in records_by_id.items()}


def write_predictions(path: Path, predictions: Predictions) -> None:
    write_json_lines(
        path, (_PredictedNames(entity_id, values) for entity_id, values in predictions.items())
    )


def _read_records[R: _EntityRecord](path: Path, record_type: type[R]) -> dict[str, R]:
    """Return records by entity ID. The last duplicate wins, as in the benchmark's scorers."""
    return {record.wikidata_id: record for record in read_json_lines(path, record_type)}


def create_output_directory(
    output_directory: Path, names_directory: Path, input_paths: Sequence[PathLike] = ()
) -> None:
    """Create a directory for prediction files, which have the same names as the gold files."""
    protected_paths = [*names_directory.glob("*/*.json"), *input_paths]
    file_names = (f"{code}{suffix}" for code in LANGUAGES for suffix in (".json", ".votes.jsonl"))
    for file_name in (*file_names, THRESHOLDS_FILE, RESULTS_FILE):
        check_output(output_directory / file_name, protected_paths)
    create_directory(output_directory)
