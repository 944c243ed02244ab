"""Finding a user's prediction files, and the thresholds at which they are scored."""

import re
from collections.abc import Collection, Iterable, Iterator, Set
from pathlib import Path

from kge.errors import InputError
from kge.evaluation.benchmark_files import (
    THRESHOLDS_FILE,
    Predictions,
    read_predictions,
    to_wikidata_language,
)
from kge.evaluation.scoring import Thresholds
from kge.io.compression import COMPRESSION_SUFFIXES
from kge.io.lines import decode_json, read_lines

PathsBySystem = dict[str, dict[str, Path]]  # By system name, then by language.

_SUFFIXES = re.compile(
    rf"\.jsonl?(?:{'|'.join(map(re.escape, COMPRESSION_SUFFIXES))})?$", re.IGNORECASE
)
_VOTES_SUFFIX = ".votes.jsonl"  # `evaluate wikikge` writes these next to its predictions.
_MAX_THRESHOLDS_BYTES = 1 << 20
# Two files for the same language share at least this share of the smaller one's entities.
_MIN_SHARED_RATE = 0.1


def list_json_files(directory: Path, pattern: str = "*") -> dict[Path, str]:
    """Return the names of the JSON files in `directory`, without their suffixes, by path."""
    return {
        path: _get_stem(path)
        for path in sorted(directory.glob(pattern))
        if _SUFFIXES.search(path.name)
        and not (path.name.startswith(".") or path.name.endswith(_VOTES_SUFFIX))
    }


def _get_stem(path: Path) -> str:
    return path.name[: match.start()] if (match := _SUFFIXES.search(path.name)) else path.stem


def find_prediction_files(locations: Iterable[Path], languages: Collection[str]) -> PathsBySystem:
    """Group the files at `locations` by the system and the language in their names.

    `de.gpt-4.json` is the system "gpt-4", and `mine/de.json` the system "mine". A directory is
    searched together with its direct subdirectories.
    """
    paths_by_system: PathsBySystem = {}
    for location in locations:
        if not location.exists():
            raise InputError(f"Cannot read {location}: No such file or directory.")
        if not (files := list(_iter_files(location, languages))):
            example = next(iter(languages))
            raise InputError(
                f"{location} has no prediction file for {', '.join(languages)}. Put the language "
                f"in the file name, as in {example}.json or {example}.my-system.json."
            )
        for system, language, path in files:
            other_path = paths_by_system.setdefault(system, {}).setdefault(language, path)
            if not other_path.samefile(path):
                raise InputError(
                    f"{other_path} and {path} are both the system {system!r} in {language}. "
                    f"Name the systems apart, as in {language}.my-system.json."
                )
    return dict(sorted(paths_by_system.items()))


def _iter_files(location: Path, languages: Collection[str]) -> Iterator[tuple[str, str, Path]]:
    """Yield the system, language and path of each file at `location` for one of `languages`."""
    language_by_code = {
        code.lower(): language
        for language in languages
        for code in (to_wikidata_language(language), language)
    }
    if location.is_dir():
        stems = list_json_files(location) | list_json_files(location, "[!.]*/*")
    else:
        stems = {location: _get_stem(location)}
    for path, stem in stems.items():
        parts = re.split(r"[._]", stem)
        if code := next((part for part in parts if part.lower() in language_by_code), None):
            name = re.sub(rf"(?:^|[._]){re.escape(code)}(?=[._]|$)", "", stem, count=1).strip("._")
            subdirectory = path.parent.name if path.parent.parent == location else ""
            system = "/".join(filter(None, (subdirectory, name))) or path.absolute().parent.name
            yield system, language_by_code[code.lower()], path


def read_matching_predictions(path: Path, entity_ids: Set[str], reference: object) -> Predictions:
    """Read `path`, unless it has so few of the `entity_ids` of `reference` that it is a mix-up."""
    predictions = read_predictions(path)
    shared_count = len(predictions.keys() & entity_ids)
    if shared_count < min(len(entity_ids), len(predictions)) * _MIN_SHARED_RATE:
        raise InputError(
            f"{reference} and {path} have only {shared_count} entities in common. "
            "Check that they are for the same language."
        )
    return predictions


def read_thresholds(directory: Path) -> dict[str, Thresholds]:
    """Return the thresholds in `directory` by prediction file name, without its suffix."""
    if not (path := directory / THRESHOLDS_FILE).exists():
        return {}
    text = "".join(line for _, line in read_lines(path, _MAX_THRESHOLDS_BYTES))
    return decode_json(text, dict[str, Thresholds], str(path))


def find_thresholds(path: Path, predictions: Predictions) -> Thresholds:
    """Return the thresholds stored next to `path`, else the paper's for such `predictions`.

    An ensemble's names need two votes. If no score reaches that, the file is a single system's,
    all of whose answers count.
    """
    if stored := read_thresholds(path.parent).get(_get_stem(path)):
        return stored
    scores = {name.score for names in predictions.values() for name in names if name.score > 0}
    if not scores or max(scores) >= Thresholds().coverage:
        return Thresholds()
    lowest = min(scores)
    return Thresholds(coverage=lowest, precision=lowest, new_names=lowest, flags=lowest)
