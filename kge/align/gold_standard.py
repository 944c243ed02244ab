"""Evaluating aligned pairs against a gold-standard file."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from kge.align.records import EntityNames, MatchCounts, NamePair, RatedMatchCounts, SpanPair
from kge.errors import ConfigError, InputError
from kge.graph.ids import parse_item_id
from kge.io.lines import MAX_IN_MEMORY_BYTES, read_json_lines, read_lines
from kge.io.tables import Row, read_rows_with_header
from kge.languages.codes import resolve_language
from kge.languages.text import normalize_text

_COLUMNS = ("entity", "lan1", "lan2", "label1", "label2", "best")
# Other headings in the two tables of Amaral et al., in lowercase without spaces or underscores.
_COLUMN_ALIASES = {
    "entityid": "entity",
    "lang1": "lan1",
    "language1": "lan1",
    "lang2": "lan2",
    "language2": "lan2",
    "bestmatch": "best",
}
_BOOLEANS_BY_TEXT = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


class GoldNamePairs:
    """Name pairs that are each rated as a best match or not. Unrated pairs are not evaluated."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        # By (entity ID, source language, target language), then by (source name, target name).
        # Each rating is stored in both directions.
        self._ratings: dict[tuple[str, str, str], dict[tuple[str, str], bool]] = defaultdict(dict)
        self._confusion_matrix = Counter[tuple[bool, bool]]()  # By (is best, was aligned).
        lines = read_lines(path, MAX_IN_MEMORY_BYTES, encoding=encoding)
        for row in read_rows_with_header(lines, str(path), _COLUMNS, _normalize_heading):
            self._add_rating(row, f"{path}:{row.line_number}")
        if not self._ratings:
            raise InputError(f"{path} has a header, but no rated pairs.")
        self._rating_count = sum(map(len, self._ratings.values())) // 2

    def _add_rating(self, row: Row, location: str) -> None:
        cells = row.cells
        if row.has_extra_cells or not cells.keys() >= set(_COLUMNS):
            raise InputError(f"{location}: the cell count differs from the header's column count.")
        if (entity_id := parse_item_id(cells["entity"])) is None:
            raise InputError(f"{location}: {cells['entity']!r} is not an item ID such as Q42.")
        if (is_best := _BOOLEANS_BY_TEXT.get(cells["best"].lower())) is None:
            raise InputError(f"{location}: best is {cells['best']!r}, and must be yes or no.")
        try:
            source, target = (resolve_language(cells[column]).code for column in ("lan1", "lan2"))
        except ConfigError as error:
            raise InputError(f"{location}: {error}") from error
        names = normalize_text(cells["label1"]), normalize_text(cells["label2"])
        if self._ratings[entity_id, source, target].setdefault(names, is_best) != is_best:
            raise InputError(f"{location}: an earlier row has the opposite rating for {names}.")
        self._ratings[entity_id, target, source][names[::-1]] = is_best

    def evaluate_pairs(self, names: EntityNames, pairs: Sequence[NamePair]) -> None:
        """Record whether each rated pair among `names` is in the aligned `pairs`."""
        if not (ratings := self._ratings.pop((names.entity_id, *names.languages), None)):
            return
        sources = set(map(normalize_text, names.fields_by_source_name))
        targets = set(map(normalize_text, names.fields_by_target_name))
        aligned = {(normalize_text(pair.source), normalize_text(pair.target)) for pair in pairs}
        self._confusion_matrix.update(
            (is_best, (source, target) in aligned)
            for (source, target), is_best in ratings.items()
            if source in sources and target in targets
        )

    def get_counts(self) -> RatedMatchCounts:
        return RatedMatchCounts(
            correct=self._confusion_matrix[True, True],
            missed=self._confusion_matrix[True, False],
            spurious=self._confusion_matrix[False, True],
            rightly_left_out=self._confusion_matrix[False, False],
            not_in_input=self._rating_count - self._confusion_matrix.total(),
        )


def _normalize_heading(heading: str) -> str:
    column = re.sub(r"[\W_]", "", heading).lower()
    return _COLUMN_ALIASES.get(column, column)


class _Offsets(Struct, frozen=True):
    start: int
    end: int


class _SpanPairKey(Struct, frozen=True):
    """The fields of a `SpanPair` that evaluation compares."""

    sentence: int
    source: _Offsets
    target: _Offsets


class GoldSpanPairs:
    """All correct span pairs, from a manually corrected output file of `kge align text`."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self._expected_keys = set(read_json_lines(path, _SpanPairKey, encoding))
        if not self._expected_keys:
            raise InputError(f"{path} is empty.")
        self._counts_by_correctness = Counter[bool]()

    def evaluate_pair(self, pair: SpanPair) -> None:
        source, target = (_Offsets(span.start, span.end) for span in (pair.source, pair.target))
        is_correct = _SpanPairKey(pair.sentence, source, target) in self._expected_keys
        self._counts_by_correctness[is_correct] += 1

    def get_counts(self) -> MatchCounts:
        return MatchCounts(
            correct=self._counts_by_correctness[True],
            missed=len(self._expected_keys) - self._counts_by_correctness[True],
            spurious=self._counts_by_correctness[False],
        )
