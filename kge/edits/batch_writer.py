"""Writes edits to separate files: additions, corrections, and the undo of the corrections."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path
from typing import Literal, TextIO, get_args

from kge.edits import quickstatements, wikibase_cli
from kge.edits.export_files import ExportedFile, ExportFiles, archive_file
from kge.io.files import open_atomic
from kge.storage.records import Change, Edit

log = logging.getLogger(__name__)

Syntax = Literal["quickstatements", "wikibase-cli"]
Purpose = Literal["additions", "corrections", "undo"]

# Terms have no references, so the edit summary is the only record of their provenance.
_PROVENANCE = "machine-suggested with kge"
_REVIEWED_SUMMARY = f"{_PROVENANCE} and accepted by a person"
_UNREVIEWED_SUMMARY = f"{_PROVENANCE} without full review by a person"
_UNDO_SUMMARY = f"undo a correction that was {_PROVENANCE}"


class BatchWriter:
    """Writes one batch. Changes that QuickStatements cannot encode go to a wikibase-cli file."""

    def __init__(self, export_files: ExportFiles, syntax: Syntax) -> None:
        self.counts_by_category: Counter[str] = Counter()
        self._export_files = export_files
        self._output = export_files.output
        self._syntax: Syntax = syntax
        self._files: dict[tuple[Purpose, Syntax], TextIO] = {}
        self._term_counts: Counter[tuple[Purpose, Syntax]] = Counter()
        self._cleanup = ExitStack()

    def write_edits(self, edits: Iterable[Edit]) -> list[ExportedFile]:
        """Write `edits`. No file is created or replaced until `edits` is exhausted."""
        with self._cleanup:
            self._get_file("additions", self._syntax)  # Written even if it stays empty.
            for entity, changes in edits:
                self._write_edit(entity.id, changes, entity.revision)
            for file in self._files.values():
                file.flush()  # A full disk must raise before the first file is replaced.
            self._remove_stale_files()
        self._export_files.save_manifest(self._get_path(*key) for key in self._files)
        return [
            ExportedFile(
                self._get_path(purpose, syntax), syntax, purpose, self._term_counts[purpose, syntax]
            )
            for purpose, syntax in product(get_args(Purpose), get_args(Syntax))
            if (purpose, syntax) in self._files
        ]

    def _write_edit(self, entity_id: str, changes: Sequence[Change], revision: int | None) -> None:
        for change in changes:
            self.counts_by_category[change.category] += 1
        additions = [change for change in changes if change.old is None]
        self._write_changes("additions", entity_id, additions, revision)
        if corrections := [change for change in changes if change.old is not None]:
            self._write_changes("corrections", entity_id, corrections, revision)
            # Relative to the old revision an undo would be empty, so it has no base revision.
            inverses = [change.create_inverse() for change in reversed(corrections)]
            self._write_changes("undo", entity_id, inverses, None)

    def _write_changes(
        self, purpose: Purpose, entity_id: str, changes: Sequence[Change], revision: int | None
    ) -> None:
        json_changes = []
        for change in changes:
            if self._syntax == "quickstatements" and quickstatements.can_encode(change):
                summary = _get_summary(purpose, change.is_reviewed)
                line = quickstatements.format_line(entity_id, change, summary)
                self._get_file(purpose, "quickstatements").write(line)
                self._term_counts[purpose, "quickstatements"] += 1
            else:
                json_changes.append(change)
        if json_changes:
            summary = _get_summary(purpose, all(change.is_reviewed for change in json_changes))
            line = wikibase_cli.format_line(entity_id, json_changes, summary, revision)
            self._get_file(purpose, "wikibase-cli").write(line)
            self._term_counts[purpose, "wikibase-cli"] += len(json_changes)

    def _get_file(self, purpose: Purpose, syntax: Syntax) -> TextIO:
        if (purpose, syntax) not in self._files:
            if (path := self._get_path(purpose, syntax)) != self._output:
                self._export_files.check_companion(path)
            self._files[purpose, syntax] = self._cleanup.enter_context(open_atomic(path))
        return self._files[purpose, syntax]

    def _get_path(self, purpose: Purpose, syntax: Syntax) -> Path:
        stem = self._output.stem + ("" if purpose == "additions" else f".{purpose}")
        suffix = self._output.suffix if syntax == self._syntax else ".wikibase-cli.jsonl"
        return self._output.with_name(stem + suffix)

    def list_paths(self) -> dict[Path, Purpose]:
        """Return every path that this batch may consist of, starting with the output."""
        syntaxes: tuple[Syntax, ...] = (self._syntax, "wikibase-cli")
        return {
            self._get_path(purpose, syntax): purpose
            for purpose, syntax in product(get_args(Purpose), syntaxes)
        }

    def _remove_stale_files(self) -> None:
        """Delete the previous export's files, which could be mistaken for this export's.

        Its undo file may still be needed, so that is archived.
        """
        current_paths = {self._get_path(*key) for key in self._files}
        for path, purpose in self.list_paths().items():
            if path == self._output or not path.exists():
                continue
            if not self._export_files.is_previous_file(path):
                log.warning("%s is not part of this export, and was left unchanged.", path)
            elif purpose == "undo":
                archive_file(path)
            elif path not in current_paths:
                path.unlink()


def is_batch_file(path: Path) -> bool:
    """Return whether `path` starts with an edit that kge exported."""
    with suppress(OSError), path.open("rb") as file:
        return _PROVENANCE.encode() in file.readline(1 << 20)
    return False


def _get_summary(purpose: Purpose, is_reviewed: bool) -> str:
    if purpose == "undo":
        return _UNDO_SUMMARY
    return _REVIEWED_SUMMARY if is_reviewed else _UNREVIEWED_SUMMARY
