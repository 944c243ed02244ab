"""A run's totals. The field names are the keys of `summary.json`."""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct

from kge.config.schema import Config
from kge.graph.notices import MALFORMED
from kge.ranking.reliability import Reliability
from kge.storage.pair_conflicts import PAIR_CONFLICT_REASON
from kge.storage.state import RunState


class LanguageSummary(Struct, frozen=True):
    labelled: int  # Input entities with a label in the language.
    unlabelled: int
    proposals: dict[str, int]  # Additions by field, and flags under "flag".
    withheld: dict[str, int]  # Candidates that were not proposed, by reason.
    described: int = 0  # Input entities with a description in the language.


class SourceSummary(Struct, frozen=True):
    votes: int
    scores: int
    rejected: dict[str, int]  # Discarded outputs, by reason.
    failed: dict[str, int]  # Unanswered questions, by reason.
    effort: dict[str, int | float]  # Metrics such as calls, tokens, cost and seconds.
    reliability: dict[str, Reliability] = {}  # By language. Empty for the built-in local sources.
    trusted: bool = False

    def describe_reliability(self, language: str) -> str:
        reliability = self.reliability[language]
        if self.trusted:
            return "trusted"
        is_measured = reliability.hidden or reliability.compared
        return f"{reliability.estimate:.0%}" + ("" if is_measured else " (assumed)")


class Summary(Struct, frozen=True):
    graph: str
    inputs: list[str]
    entities: int
    skipped: dict[str, int]  # Skipped input items, by reason.
    skipped_examples: dict[str, list[str]]
    languages: dict[str, LanguageSummary]
    sources: dict[str, SourceSummary]
    seconds: float
    stopped: str | None  # Why the run stopped before the end of its input.

    @property
    def ok(self) -> bool:
        """Whether all input was read and no source failed."""
        has_failure = any(source.failed for source in self.sources.values())
        return not (self.stopped or has_failure or MALFORMED in self.skipped)

    @property
    def proposal_count(self) -> int:
        return sum(sum(language.proposals.values()) for language in self.languages.values())


def build_summary(
    state: RunState,
    config: Config,
    conflict_counts: Mapping[tuple[str, str], int],
    stop_reason: str | None,
) -> Summary:
    """Summarize `state`. `conflict_counts` is the result of `RunStore.finalize_proposals`."""
    return Summary(
        graph=state.job_identity["graph"],
        inputs=state.inputs,
        entities=state.get_counts("input").get("entities", 0),
        skipped=state.get_counts("skipped"),
        skipped_examples=state.notices,
        languages={code: _summarize_language(state, code, conflict_counts) for code in config.to},
        sources={
            name: _summarize_source(state, name, settings.trusted)
            for name, settings in config.sources.items()
        },
        seconds=round(state.elapsed_seconds, 2),
        stopped=stop_reason,
    )


def _summarize_language(
    state: RunState, code: str, conflict_counts: Mapping[tuple[str, str], int]
) -> LanguageSummary:
    entity_counts = state.get_counts(f"language:{code}")
    conflicts_by_field = Counter(
        {field: count for (language, field), count in conflict_counts.items() if language == code}
    )
    conflicts_by_reason = Counter({PAIR_CONFLICT_REASON: conflicts_by_field.total()})
    return LanguageSummary(
        labelled=entity_counts.get("labelled", 0),
        unlabelled=entity_counts.get("unlabelled", 0),
        proposals=dict(Counter(state.get_counts(f"proposals:{code}")) - conflicts_by_field),
        withheld=dict(Counter(state.get_counts(f"withheld:{code}")) + conflicts_by_reason),
        described=entity_counts.get("described", 0),
    )


def _summarize_source(state: RunState, name: str, is_trusted: bool) -> SourceSummary:
    answer_counts = state.get_counts(f"answers:{name}")
    return SourceSummary(
        votes=answer_counts.get("votes", 0),
        scores=answer_counts.get("scores", 0),
        rejected=state.get_counts(f"rejected:{name}"),
        failed=state.get_counts(f"failed:{name}"),
        effort={
            metric: round(value, 6)
            for metric, value in state.metrics_by_source.get(name, {}).items()
        },
        reliability=state.reliabilities.get(name, {}),
        trusted=is_trusted,
    )
