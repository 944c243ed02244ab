"""What became of a run's gaps, and how many of its proposals are expected to be wrong."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from kge.storage.report_repository import ConfidenceBin, ReportRepository
from kge.storage.summary import LanguageSummary, Summary
from kge.terms import FIELDS

_HISTOGRAM_BIN_COUNT = 10


class Outcome(NamedTuple):
    """The counts for one field in one language, or for its flags."""

    name: str
    gap_count: int | None  # None for flags. For aliases, every item is a gap.
    no_candidate_count: int | None
    proposal_count: int
    uncalibrated_count: int
    expected_wrong_count: float


class LanguageOutcomes(NamedTuple):
    rows: list[Outcome]
    histogram: list[int]  # The additions in each tenth of the confidence range.


def count_outcomes(
    repository: ReportRepository, summary: Summary, requested_fields: Collection[str]
) -> dict[str, LanguageOutcomes]:
    """Return the outcomes by language. `requested_fields` are in the plural, as configured."""
    candidate_counts, outcomes_by_language = repository.count_gaps_with_candidates(), {}
    bins_by_language = repository.count_by_confidence()
    for code, language in summary.languages.items():
        bins = bins_by_language[code]
        additions = [bin_ for bin_ in bins if bin_.action == "add"]
        rows = [
            _build_outcome(
                name,
                [bin_ for bin_ in additions if bin_.field == field],
                gap_count,
                gap_count - candidate_counts[code, field],
            )
            for field, (name, gap_count) in zip(FIELDS, _count_gaps(language), strict=True)
            if name in requested_fields
        ]
        if flags := [bin_ for bin_ in bins if bin_.action == "flag"]:
            rows.append(_build_outcome("flags", flags, None, None))
        outcomes_by_language[code] = LanguageOutcomes(rows, _build_histogram(additions))
    return outcomes_by_language


def _count_gaps(language: LanguageSummary) -> list[tuple[str, int]]:
    item_count = language.labelled + language.unlabelled
    return [
        ("labels", language.unlabelled),
        ("aliases", item_count),
        ("descriptions", item_count - language.described),
    ]


def _build_outcome(
    name: str, bins: Sequence[ConfidenceBin], gap_count: int | None, no_candidate_count: int | None
) -> Outcome:
    return Outcome(
        name,
        gap_count,
        no_candidate_count,
        proposal_count=sum(bin_.proposal_count for bin_ in bins),
        uncalibrated_count=sum(bin_.proposal_count for bin_ in bins if not bin_.is_calibrated),
        expected_wrong_count=sum((1 - bin_.confidence) * bin_.proposal_count for bin_ in bins),
    )


def _build_histogram(bins: Sequence[ConfidenceBin]) -> list[int]:
    counts = [0] * _HISTOGRAM_BIN_COUNT
    for bin_ in bins:
        index = int(round(bin_.confidence * _HISTOGRAM_BIN_COUNT, 6))
        counts[min(index, _HISTOGRAM_BIN_COUNT - 1)] += bin_.proposal_count
    return counts
