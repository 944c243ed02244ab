"""The packaged models, and the labels of values: from the job, or else from the package.

The packaged labels are those of common countries, places, occupations and classes.
"""

import zipfile
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
import regex

from kge.descriptions.model import DescriptionModel, find_model_paths, load_model
from kge.languages.codes import MUL, get_base_code
from kge.languages.scripts import is_in_script
from kge.languages.text import normalize_text
from kge.terms import Entity

ValueKind = Literal["country", "place", "occupation", "class"]

SHIPPED_DIRECTORY = Path(__file__).with_name("models")
# It has LANGUAGE.json with labels by item ID, and `KINDS_MEMBER` with kinds by item ID.
LABELS_FILE = "labels.zip"
KINDS_MEMBER = "kinds"
_QUALIFIER = regex.compile(r"\s[(（][^()（）]*[)）]$")


@cache
def load_shipped_model(language: str) -> DescriptionModel | None:
    path = find_model_paths(SHIPPED_DIRECTORY).get(get_base_code(language))
    return load_model(path) if path else None


@cache
def load_shipped_labels(language: str) -> dict[str, str]:
    return msgspec.json.decode(_read_member(language), type=dict[str, str])


@cache
def load_value_kinds() -> dict[str, ValueKind]:
    return msgspec.json.decode(_read_member(KINDS_MEMBER), type=dict[str, ValueKind])


def _read_member(name: str) -> bytes:
    with zipfile.ZipFile(SHIPPED_DIRECTORY / LABELS_FILE) as archive:
        return archive.read(f"{name}.json") if f"{name}.json" in archive.namelist() else b"{}"


def get_value_label(
    entity: Entity, item_id: str, language: str, *, is_name: bool = False
) -> str | None:
    """Return the label in `language` of the value `item_id` of `entity`, without a qualifier.

    If `is_name` is set, a `mul` label is accepted too. A label in another script is not.
    """
    codes = (language, get_base_code(language))
    if value := entity.values_by_id.get(item_id):
        labels = [value.labels.get(code) for code in (*codes, *[MUL] * is_name)]
    else:
        labels = [load_shipped_labels(code).get(item_id) for code in codes]
    label = next((label for label in labels if label and is_in_script(label, language)), None)
    return label and _QUALIFIER.sub("", normalize_text(label))
