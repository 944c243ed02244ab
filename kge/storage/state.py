"""A run's progress and counters, saved in the same transaction as the work that they describe."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from msgspec import Struct, convert, field
from msgspec.structs import replace

from kge.graph.reader import ReaderPosition
from kge.ranking.reliability import Reliability
from kge.terms import Usage

# A scope, such as "rejected:nllb", and the name of a counter in that scope.
CounterKey = tuple[str, str]

_MAX_EXAMPLES_PER_NOTICE_KIND = 100


class RunState(Struct):
    """Stored as JSON, so each field's serialized name must not change."""

    # The settings that determine the votes. A run directory contains exactly one job.
    job_identity: dict[str, Any] = field(name="job")
    model_fingerprints: dict[str, str] = field(name="fingerprints")
    # The settings with which the stored proposals were ranked.
    ranking_identity: dict[str, Any] = field(name="ranking")
    inputs: list[str]
    position: ReaderPosition = ReaderPosition()
    # The inputs' fingerprints and the entity limit, set once all input has been read.
    consumed_input_identity: list[Any] | None = field(name="finished", default=None)
    # Keyed by scope, then by counter name.
    counts: dict[str, dict[str, int]] = {}
    metrics_by_source: dict[str, dict[str, int | float]] = field(
        name="effort", default_factory=dict
    )
    # Example details of skipped input items, keyed by notice kind.
    notices: dict[str, list[str]] = {}
    elapsed_seconds: float = field(name="seconds", default=0.0)
    # The `origin` of each input.
    origins: list[str | None] = []
    # The maximum usage of the calls in progress.
    in_flight_usage: Usage = field(name="in_flight", default=Usage())
    # Usage that counts toward the budget but is in no metric: calls that were in flight when the
    # run was killed, and what runs over earlier content of the same input have spent.
    unaccounted_usage: Usage = field(name="unaccounted", default=Usage())
    # Keyed by source, then by language.
    reliabilities: dict[str, dict[str, Reliability]] = {}
    # The inputs' fingerprints and the entity limit of the latest command, and its Unix time.
    input_identity: list[Any] | None = None
    start_time: float = 0

    @property
    def total_usage(self) -> Usage:
        """Everything that counts toward the budget."""
        source_usages = (convert(metrics, Usage) for metrics in self.metrics_by_source.values())
        return sum(source_usages, self.unaccounted_usage + self.in_flight_usage)

    @property
    def has_failures(self) -> bool:
        return any(self.get_counts(scope) for scope in self.counts if scope.startswith("failed:"))

    def copy(self) -> Self:
        """Return a copy that `add_counts` and `add_notices` can change. Other values are shared."""
        return replace(
            self,
            counts={scope: counts.copy() for scope, counts in self.counts.items()},
            notices={kind: details.copy() for kind, details in self.notices.items()},
        )

    def get_counts(self, scope: str) -> dict[str, int]:
        """Return the nonzero counters of `scope`, sorted by name."""
        return {name: count for name, count in sorted(self.counts.get(scope, {}).items()) if count}

    def add_counts(self, counts: Mapping[CounterKey, int]) -> None:
        for (scope, name), count in counts.items():
            counts_by_name = self.counts.setdefault(scope, {})
            counts_by_name[name] = counts_by_name.get(name, 0) + count

    def add_notices(self, notices: Iterable[tuple[str, str]]) -> None:
        for kind, detail in notices:
            examples = self.notices.setdefault(kind, [])
            if len(examples) < _MAX_EXAMPLES_PER_NOTICE_KIND:
                examples.append(detail)
