"""The description tables in a LANGUAGE.zip model, which `kge learn` used to write.

A table predicts a description from the item's description in another language.
"""

import zipfile
from collections import defaultdict
from pathlib import Path

import msgspec
import regex

from kge.io.model_files import read_model_data, translate_model_errors
from kge.terms import Entity, Vote

# A target text and its probability, by source language and by gender and source text.
LookupTables = dict[str, dict[str, tuple[str, float]]]

_MEMBER_NAME = "descriptions.json"
_NUMBER = regex.compile(r"[0-9]+")
# In a target text, an index between tabs refers to a number in the source text.
_PLACEHOLDER = regex.compile(r"\t([0-9]+)\t")


def load_lookup_tables(path: Path) -> LookupTables:
    """Return the tables in the model at `path`, which are empty if it has none."""
    with translate_model_errors(path), zipfile.ZipFile(path) as archive:
        if _MEMBER_NAME not in archive.namelist():
            return {}
        with archive.open(_MEMBER_NAME) as member:
            return msgspec.json.decode(read_model_data(member, path), type=LookupTables)


def look_up_description(entity: Entity, language: str, tables: LookupTables) -> Vote | None:
    """Return a vote for the text with the highest total probability over the source languages."""
    gender = entity.gender or ("unknown" if entity.is_human else "")
    probabilities_by_text = defaultdict(list)
    for source_language, table in tables.items():
        source_text = entity.descriptions.get(source_language, "")
        if entry := table.get(f"{gender}\n{_NUMBER.sub('0', source_text.lower())}"):
            probabilities_by_text[_fill_numbers(entry[0], source_text)].append(entry[1])
    if not probabilities_by_text:
        return None
    text, probabilities = max(probabilities_by_text.items(), key=lambda item: sum(item[1]))
    support = sum(probabilities) / sum(map(sum, probabilities_by_text.values()))
    reason = "Items with the same description in another language have this one."
    strength = round(max(probabilities) * support, 3)
    return Vote(language, "description", text, None, strength, {"reason": reason})


def _fill_numbers(target_text: str, source_text: str) -> str:
    numbers = _NUMBER.findall(source_text)
    return _PLACEHOLDER.sub(lambda match: numbers[int(match[1])], target_text)
