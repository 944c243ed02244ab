"""A run's report: one self-contained page that can be attached to a request for approval."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from kge.edits.entity_summary import EntitySummary, summarize_for_reviewer
from kge.edits.explanation import Sentence, explain_proposal, format_confidence
from kge.graph.inputs import TABLE_GRAPH_ID
from kge.io.run_files import REPORT_FILE
from kge.reporting.outcomes import count_outcomes
from kge.reporting.rendering import render_template
from kge.storage.records import Key
from kge.storage.report_repository import ReportRepository
from kge.storage.review_state import EntityReviewState
from kge.storage.run_directory import RunLike, open_run
from kge.terms import Proposal

_MAX_SAMPLE_SIZE = 10_000
_EXAMPLES_PER_LANGUAGE = 10


class _Example(NamedTuple):
    proposal: Proposal
    entity_summary: EntitySummary | None
    status: str
    confidence: str
    explanation: list[Sentence]


def report(run: RunLike) -> Path:
    """Write `report.html` in the run directory.

    `enhance` writes it too, so call this to include the decisions made since then.

    Args:
        run: A `Run`, or the path of a run directory.

    Returns:
        The path of the report.

    Raises:
        RunError: If the run cannot be opened or the report cannot be written.
    """
    run = open_run(run)
    summary, output = run.summary, run.folder / REPORT_FILE
    with run.open_store() as store, ReportRepository.open(store) as repository:
        state = store.load_state()
        assert state  # It is saved before the results.
        # A random sample, because the best proposals would overstate the run's quality.
        sample = repository.sample_proposals(_MAX_SAMPLE_SIZE)
        additions = [proposal for proposal in sample if proposal.action == "add"]
        voter_sets = [
            {str(vote["source"]) for vote in proposal.evidence if "value" in vote}
            for proposal in additions
        ]
        render_template(
            "report.html",
            output,
            run_name=run.folder.resolve().name,
            version=version("kge"),
            summary=summary,
            graph=None if summary.graph == TABLE_GRAPH_ID else summary.graph,
            # The report is meant to be published, and a full path could identify its author.
            input_names=[Path(name).name for name in summary.inputs],
            ranking=state.ranking_identity,
            outcomes_by_language=count_outcomes(repository, summary, state.job_identity["fields"]),
            decision_counts_by_language=repository.count_decisions_by_language(),
            sample_size=len(sample),
            addition_count=len(additions),
            supported_counts_by_source=Counter(name for names in voter_sets for name in names),
            corroborated_counts_by_source=Counter(
                name for names in voter_sets if len(names) > 1 for name in names
            ),
            examples_by_language=_select_examples(repository, sample),
        )
    return output


def _select_examples(
    repository: ReportRepository, sample: Sequence[Proposal]
) -> dict[str, list[_Example]]:
    proposals_by_language: dict[str, list[Proposal]] = defaultdict(list)
    for proposal in sample:
        if len(proposals := proposals_by_language[proposal.language]) < _EXAMPLES_PER_LANGUAGE:
            proposals.append(proposal)
    states_by_id = repository.load_review_states(
        proposal.entity for proposals in proposals_by_language.values() for proposal in proposals
    )
    return {
        code: [_build_example(proposal, states_by_id[proposal.entity]) for proposal in proposals]
        for code, proposals in sorted(proposals_by_language.items())
    }


def _build_example(proposal: Proposal, state: EntityReviewState) -> _Example:
    summaries = summarize_for_reviewer(state.entity, ["en"], proposal.language)
    key = Key(proposal.entity, proposal.language, proposal.field, proposal.action, proposal.value)
    choice = state.decisions_by_key.get(key)
    status: str = choice.status if choice else ""
    if choice and choice.result not in {None, proposal.value, proposal.better}:
        status = f"edited to “{choice.result}”"
    return _Example(
        proposal,
        next((summary for summary in summaries if summary.label), None),
        status,
        format_confidence(proposal.confidence),
        explain_proposal(proposal, state.entity),
    )
