"""Reading the public data, and its split by the hash percentile of each entity's ID."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import kge
from kge.graph.gaps import get_special_kind
from kge.terms import Entity

# The name models see only the higher percentiles, and nothing sees the lower ones.
RERANKER_PERCENTILES = range(12, 16)


def read_json_lines(path: Path) -> Iterator[Any]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        yield from map(json.loads, file)


def read_entities(data_directory: Path) -> list[Entity]:
    """Return the corpus without categories, templates and the other kinds that kge skips."""
    entities = kge.read(sorted(data_directory.glob("corpus/items-*.jsonl.gz")))
    return [
        entity for entity in entities if isinstance(entity, Entity) and not get_special_kind(entity)
    ]


def read_benchmark_ids(data_directory: Path) -> set[str]:
    """Return the entity IDs of WikiKGE-10 and XC-Translate."""
    gold_paths = (data_directory / "wikikge10/names/gold").iterdir()
    entity_ids = {row["wikidata_id"] for path in gold_paths for row in read_json_lines(path)}
    sentences = read_json_lines(data_directory / "downstream/xc-translate.jsonl.gz")
    return entity_ids | {row["entity"] for row in sentences}
