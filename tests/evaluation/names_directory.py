"""Minimal and partial copies of WikiKGE-10's `names` directory."""

import shutil
from pathlib import Path

from tests.helpers import write_items


def write_names_directory(language, correct_names, mnta_predictions, gpt_predictions=()):
    """Write a benchmark with the single entity Q1, whose label is the first correct name."""
    records_by_path = {
        f"gold/{language}.json": {"correct_values": correct_names},
        f"wikidata/{language}.json": {"values": correct_names[:1], "primary": [True]},
        f"m-nta/with_gpt-4/{language}.m-nta.json": {"values": mnta_predictions},
        f"gpt/{language}.gpt-4.json": {"values": gpt_predictions},
    }
    for relative_path, record in records_by_path.items():
        path = Path("names", relative_path)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_items(path, [{"wikidata_id": "Q1"} | record])
    return Path("names")


def copy_names_directory(source_directory, languages):
    """Copy the files of `languages` to a writable directory `names`."""
    for language in languages:
        for source_path in source_directory.rglob(f"{language}.*json"):
            path = "names" / source_path.relative_to(source_directory)
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source_path, path)
