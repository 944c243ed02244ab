"""Restricts a model's output vocabulary to the Latin script, which halves its output layer.

There is a single filter rather than one per script. A CTranslate2 replica that switches directly
between two filters keeps the token IDs of the first, and then writes the wrong language.
Switching between a filter and the full vocabulary is safe.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import regex

from kge.languages.codes import LANGUAGES, get_base_code

# A non-Latin letter, or whitespace, which separates the tokens in a vocabulary map.
_EXCLUDED_CHARACTER = regex.compile(r"[\s[\p{L}--[\p{scx=Latn}\p{scx=Common}]]]", regex.V1)
# Selecting rows of the output layer has a cost, so a filter that keeps more saves no time.
_MAX_KEPT_RATIO = 0.8


def select_latin_tokens(vocabulary: frozenset[str]) -> frozenset[str]:
    """Return the tokens without non-Latin letters, or none if filtering would not save time."""
    excluded_characters = set(filter(_EXCLUDED_CHARACTER.match, set("".join(vocabulary))))
    tokens = frozenset(filter(excluded_characters.isdisjoint, vocabulary))
    return tokens if len(tokens) <= _MAX_KEPT_RATIO * len(vocabulary) else frozenset()


@cache
def is_written_in_latin(language: str) -> bool:
    """Return whether `language` and its base language use only the Latin script.

    The base language matters because models write `sr-el` in Cyrillic.
    """
    codes = {language, get_base_code(language)} & LANGUAGES.keys()
    return all(LANGUAGES[code].scripts == ("Latn",) for code in codes)


@contextmanager
def open_filtered_model(model_directory: Path, allowed_tokens: frozenset[str]) -> Iterator[Path]:
    """Yield a directory with the model and, unless `allowed_tokens` is empty, a vocabulary map.

    CTranslate2 reads the map from the model's directory, which kge must not modify, so the map goes
    in a temporary directory of links to the model's files.
    """
    if not allowed_tokens:
        yield model_directory
        return
    with TemporaryDirectory(prefix="kge-") as directory:
        for pattern in ("model.bin", "config.json", "shared_vocabulary.*"):
            for file in model_directory.glob(pattern):
                try:
                    Path(directory, file.name).symlink_to(file.resolve())
                except OSError:  # On Windows, creating a symlink requires a privilege.
                    shutil.copy(file, directory)
        # The empty key before the tab allows these tokens for every input.
        Path(directory, "vmap.txt").write_bytes(f"\t{' '.join(allowed_tokens)}\n".encode())
        yield Path(directory)
