"""XC-Translate's records, and their conversion to the entities and votes that ranking takes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from kge.data import load_data
from kge.graph.masking import mask_for_evaluation
from kge.io.lines import read_json_lines
from kge.languages.text import normalize_text
from kge.sources.name_finder import find_name
from kge.terms import Entity, Family, SourceResult, Vote

# The family of each system, and how many sentences about an entity stand in for its voters.
SYSTEMS: dict[str, tuple[Family, int]] = {
    "nllb": ("mt", 4),
    "google": ("mt", 1),
    "gpt-4": ("llm", 1),
}


class _Target(msgspec.Struct):
    mention: str


class Sentence(msgspec.Struct):
    entity: str
    types: list[str]
    language: str
    source: str
    targets: list[_Target]
    outputs: dict[str, str]  # By system.
    split: str = "test"

    @property
    def is_test(self) -> bool:
        return self.split == "test"


def read_sentences(path: Path) -> list[Sentence]:
    return read_json_lines(path, Sentence)


def group_sentences(sentences: Iterable[Sentence]) -> list[list[Sentence]]:
    """Return one list per entity and target language."""
    sentences_by_gap = defaultdict(list)
    for sentence in sentences:
        sentences_by_gap[sentence.entity, sentence.language].append(sentence)
    return list(sentences_by_gap.values())


def contains_label(sentence: Sentence, entity: Entity) -> bool:
    """Return whether the English sentence has the label, without which no name can be extracted."""
    label = normalize_text(entity.english_label)
    return bool(label) and label in normalize_text(sentence.source)


def list_mentions(sentences: Iterable[Sentence]) -> list[str]:
    """Return the names that the human translators used."""
    return [target.mention for sentence in sentences for target in sentence.targets]


def mask_entity(entity: Entity, sentence: Sentence) -> Entity:
    """Hide the target language of `sentence`, whose types stand in for missing classes."""
    class_ids = load_data("xc_translate_types")
    classes = entity.classes or tuple(filter(None, map(class_ids.get, sentence.types)))
    return mask_for_evaluation(replace(entity, classes=classes), [sentence.language])


def build_result(system: str, english_label: str, sentences: Sequence[Sentence]) -> SourceResult:
    """Return a vote for each name that is found in the translations of `system`."""
    (family, sentence_count), language = SYSTEMS[system], sentences[0].language
    names = (
        find_name(english_label, sentence.source, sentence.outputs[system].strip())
        for sentence in sentences[:sentence_count]
        if system in sentence.outputs
    )
    votes = tuple(Vote(language, "label", name) for name in names if name)
    return SourceResult(system, family, language, votes)
