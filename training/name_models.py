"""Training the shipped model of one language, with the code of `kge learn`."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kge.languages.codes import LANGUAGES
from kge.terms import Entity
from kge.transliteration.corpus import Corpus
from kge.transliteration.glossary import detect_glossary
from kge.transliteration.model_files import save_model
from kge.transliteration.training import train_model
from kge.transliteration.training_data import Exclusions, get_hash_percentile
from training.corpus import RERANKER_PERCENTILES


class Limits(NamedTuple):
    sample_size: int
    script_count: int
    reranker_example_count: int


LIMITS_BY_LANGUAGE = {
    language: Limits(group["sample"], group["scripts"], group["reranker_examples"])
    for group in tomllib.loads(Path(__file__).with_name("languages.toml").read_text())["groups"]
    for language in group["languages"]
}


def train_name_model(
    language: str,
    entities: Sequence[Entity],
    glossary_paths: Sequence[Path],
    benchmark_ids: set[str],
    output_directory: Path,
) -> Path:
    sample_size, script_count, _ = LIMITS_BY_LANGUAGE[language]
    # Russian is the only pivot: Arabic loses sounds that Persian and Urdu write.
    pivot = "ru" if LANGUAGES[language].primary_script == "Cyrl" else language
    glossaries = [
        glossary
        for glossary in map(detect_glossary, glossary_paths)
        if glossary and {language, pivot} & {*glossary.languages}
    ]
    labeled = [entity for entity in entities if {language, pivot} & entity.labels.keys()]
    exclusions = Exclusions(benchmark_ids, hold_out_percent=RERANKER_PERCENTILES.stop)
    [data] = Corpus(labeled, glossaries).sample_training_data([language], sample_size, exclusions)
    reranker_ids = [
        entity.id for entity in select_reranker_entities(language, labeled, benchmark_ids)
    ]
    data = data._replace(entity_ids=sorted([*data.entity_ids, *reranker_ids]))
    return save_model(train_model(data, script_count), output_directory)


def select_reranker_entities(
    language: str, entities: Sequence[Entity], benchmark_ids: set[str]
) -> list[Entity]:
    return [
        entity
        for entity in entities
        if language in entity.labels
        and entity.id not in benchmark_ids
        and get_hash_percentile(entity.id) in RERANKER_PERCENTILES
    ]
