"""Selects the changes of a run that an export includes."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from kge.errors import ConfigError, ExportError
from kge.settings import StringList
from kge.storage.records import EntityChanges
from kge.storage.review_repository import ReviewRepository
from kge.storage.run_directory import Run


class EmptySelectionError(ExportError):
    """No change is accepted or reaches the minimum confidence."""


class SelectedEdits(NamedTuple):
    pages: Iterator[Sequence[EntityChanges]]
    uncalibrated_count: int  # Additions that were omitted only for being uncalibrated.


class EditSelection:
    def __init__(
        self,
        run: Run,
        to: StringList | None,
        min_confidence: float | None,
        allow_uncalibrated: bool,
    ) -> None:
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise ConfigError(
                f"min-confidence: expected a number from 0 to 1, got {min_confidence}"
            )
        self.languages = run.select_languages(to)
        self._run = run
        self._min_confidence = (min_confidence or 0) if allow_uncalibrated else min_confidence
        self._allow_uncalibrated = allow_uncalibrated

    def select_edits(self, repository: ReviewRepository, *, is_for_wikidata: bool) -> SelectedEdits:
        min_confidence = self._min_confidence
        uncalibrated_count = (
            0
            if self._allow_uncalibrated
            else repository.count_uncalibrated_additions(self.languages, min_confidence)
        )
        pages = repository.iter_edit_pages(
            self.languages, min_confidence, calibrated_only=not self._allow_uncalibrated
        )
        if first_page := next(pages, None):
            return SelectedEdits(chain([first_page], pages), uncalibrated_count)
        if self._allow_uncalibrated:  # An unattended job needs its output even without changes.
            return SelectedEdits(pages, uncalibrated_count)
        override = "" if is_for_wikidata else ", or give --allow-uncalibrated"
        if min_confidence is None:
            alternative = (
                f"export unreviewed additions with --min-confidence, such as 0.95{override}"
            )
        elif uncalibrated_count:
            alternative = (
                f"run `kge calibrate` for this run's sources{override}: {uncalibrated_count:,} "
                "additions reach --min-confidence, but their confidence is not calibrated"
            )
        else:
            alternative = (
                f"lower --min-confidence: no undecided addition reaches {min_confidence:g}"
            )
        raise EmptySelectionError(
            "Nothing has been accepted, so there is nothing to export. Either review the proposals "
            f"with `kge review {shlex.quote(str(self._run.folder))}`, or {alternative}."
        )
