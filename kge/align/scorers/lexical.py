"""Lexical similarity of romanized names, after MPAligner. It needs no model."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import regex
from rapidfuzz import fuzz

from kge.align.scorers.base import Matrix, NameGroup, build_score_matrix
from kge.errors import InputError
from kge.io.lines import MAX_IN_MEMORY_BYTES, read_lines
from kge.io.tables import read_rows_without_header, skip_title_rows
from kge.languages.phonetics import get_phonetic_key
from kge.languages.text import normalize_text

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
# A shorter word would match part of almost any long name.
_MIN_SUBSTRING_LENGTH = 4
_SUBSTRING_DISCOUNT = 0.9


class _PhoneticName(NamedTuple):
    text: str
    words: list[tuple[str, ...]]  # For each word, its phonetic key and those of its translations.


class LexicalScorer:
    """Scores two names by the fraction of each name's letters that match words of the other."""

    def __init__(self, dictionary_path: Path | None = None, encoding: str | None = None) -> None:
        self._translation_keys_by_word = (
            _read_dictionary(dictionary_path, encoding) if dictionary_path else {}
        )

    def __call__(self, groups: Sequence[NameGroup]) -> list[Matrix]:
        return [
            build_score_matrix(
                self._encode_names(sources), self._encode_names(targets), _score_pair
            )
            for sources, targets in groups
        ]

    def _encode_names(self, names: Sequence[str]) -> list[_PhoneticName]:
        return [
            _PhoneticName(
                name,
                [
                    (key, *self._translation_keys_by_word.get(word, ()))
                    for word in _split_words(name)
                    if (key := get_phonetic_key(word))
                ],
            )
            for name in names
        ]


def _split_words(name: str) -> list[str]:
    return _WORD.findall(normalize_text(name).lower())


def _score_pair(source: _PhoneticName, target: _PhoneticName) -> float:
    if source.text == target.text:
        return 1.0
    if not (source.words and target.words):
        return 0.0
    return (_compute_coverage(source, target) + _compute_coverage(target, source)) / 2


def _compute_coverage(name: _PhoneticName, other: _PhoneticName) -> float:
    """Return the mean similarity of the words of `name` to `other`, weighted by word length."""
    other_keys = [key for keys in other.words for key in keys]
    joined_key = "".join(keys[0] for keys in other.words)
    # A compound can correspond to several translated words.
    if (joined_translation := "".join(keys[-1] for keys in other.words)) != joined_key:
        other_keys.append(joined_translation)
    matched_length = sum(
        len(keys[0]) * max(_score_word(key, other_keys, joined_key) for key in keys)
        for keys in name.words
    )
    return matched_length / sum(len(keys[0]) for keys in name.words)


def _score_word(key: str, other_keys: Sequence[str], joined_key: str) -> float:
    """Return the best similarity of `key` to one of `other_keys` or a substring of `joined_key`.

    Substrings match the parts of compounds and of names that are written without spaces.
    """
    word_score = max(fuzz.ratio(key, other_key) for other_key in other_keys)
    can_be_substring = _MIN_SUBSTRING_LENGTH <= len(key) < len(joined_key)
    substring_score = fuzz.partial_ratio(key, joined_key) if can_be_substring else 0
    return max(word_score, _SUBSTRING_DISCOUNT * substring_score) / 100


def _read_dictionary(path: Path, encoding: str | None) -> dict[str, list[str]]:
    """Return the phonetic keys of the translations of each single word in either column."""
    translation_keys_by_word = defaultdict(list)
    rows = read_rows_without_header(
        read_lines(path, MAX_IN_MEMORY_BYTES, encoding=encoding), str(path)
    )
    for line_number, cells in skip_title_rows(rows, _is_dictionary_entry):
        if not _is_dictionary_entry(cells):
            raise InputError(f"{path}:{line_number}: expected a word, a tab and its translation.")
        left_words, right_words = _split_words(cells[0]), _split_words(cells[1])
        for words, translation in ((left_words, right_words), (right_words, left_words)):
            if len(words) == 1:
                translation_keys_by_word[words[0]].append(
                    "".join(map(get_phonetic_key, translation))
                )
    return translation_keys_by_word


def _is_dictionary_entry(cells: list[str]) -> bool:
    return len(cells) >= 2 and all(cells[:2])
