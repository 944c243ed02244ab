"""The training command, on generated data."""

import gzip
import json
from itertools import product
from pathlib import Path

import pytest
from typer.testing import CliRunner

from kge.terms import Entity
from kge.transliteration.registry import ModelRegistry
from kge.transliteration.training_data import get_hash_percentile
from tests.helpers import make_item
from training.__main__ import app
from training.evaluation import is_same_name

TO_CYRILLIC = str.maketrans("bdklmnaiou", "бдклмнаиоу")
NAMES = map("".join, product("bdklmn", "aiou", "bdklmn", "aio"))
NAMES_BY_ID = {f"Q{index}": name for index, name in enumerate(NAMES, 1)}
TRAINING_IDS = [entity_id for entity_id in NAMES_BY_ID if get_hash_percentile(entity_id) >= 12]


def write_json_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = "".join(f"{json.dumps(row)}\n" for row in rows).encode()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def test_command_trains_a_model_and_a_reranker_without_held_out_entities():
    items = [
        make_item(entity_id, {"en": name.title(), "ru": name.translate(TO_CYRILLIC).title()})
        for entity_id, name in NAMES_BY_ID.items()
    ]
    for relative_path, rows in {
        "corpus/items-1.jsonl.gz": items,
        "corpus/name-forms.jsonl.gz": [{"id": "Q0", "forms": ["vova", "petro", "вова"]}],
        "wikikge10/names/gold/ru.json": [{"wikidata_id": TRAINING_IDS[0]}],
        "downstream/xc-translate.jsonl.gz": [{"entity": TRAINING_IDS[1]}],
    }.items():
        write_json_lines(Path("data", relative_path), rows)
    result = CliRunner().invoke(app, ["data", "--to", "ru", "-o", "models"], catch_exceptions=False)
    assert result.exit_code == 0
    registry = ModelRegistry([], Path("models"))
    assert registry.get_models("ru")[0].training_entity_ids == set(TRAINING_IDS[2:])
    [[best, *_]] = registry.predict_names([Entity("Q0", {"en": "Vobumi"})], "ru")
    assert best.text == "Вобуми"
    assert CliRunner().invoke(app, ["data", "--to", "xx"]).exit_code == 2


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Керри Фокс", "Фокс, Керри (актриса)", True),
        ("ジョン・スミス", "ジョン スミス", True),
        ("Керри Фокс", "Фокс Керри", False),
        ("कमल", "कमला", False),
        ("保罗", "保羅", False),
    ],
)
def test_is_same_name(first, second, expected):
    assert is_same_name(first, second) == expected
