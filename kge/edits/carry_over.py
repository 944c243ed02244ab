"""Carries a user's decisions about a graph into later runs over it."""

import logging
from collections.abc import Iterable, Sequence
from operator import attrgetter
from pathlib import Path

from kge.edits.transaction import DecisionTransaction
from kge.errors import DecisionError, RunError
from kge.io.run_files import STORE_FILE
from kge.storage.decision_history import DecisionHistory, HistoryEntry
from kge.storage.decision_repository import DecisionRepository
from kge.storage.entity_signature import decode_signature, encode_signature
from kge.storage.location import open_store
from kge.storage.review_repository import ReviewRepository
from kge.storage.review_state import EntityReviewState
from kge.storage.run_directory import DEFAULT_RUNS_DIRECTORY, Run
from kge.storage.run_store import RunStore

log = logging.getLogger(__name__)


def carry_decisions(run: Run) -> None:
    """Apply to `run` the decisions that other runs over its graph have recorded since."""
    with run.open_store() as store:
        try:
            _merge_other_runs(run.folder)
            with DecisionHistory.open(lock=True) as history:
                _merge_run(history, run.folder, store)
                graph_key = history.find_graph_key(store)
            if graph_key:
                _apply_history(graph_key, store, run.summary.languages)
        except RunError as error:
            log.warning("Decisions from earlier runs were not carried over. %s", error)


def register_run(directory: Path, store: RunStore) -> str | None:
    """Return the graph key under which to record the run's decisions, or None if that fails."""
    try:
        with DecisionHistory.open(lock=True) as history:
            _merge_run(history, directory, store)
            return history.register_graph(store)
    except RunError as error:
        log.warning("Decisions will be saved in this run, but will not reach later runs. %s", error)
        return None


def _merge_other_runs(own_directory: Path) -> None:
    """Record the decisions of runs that predate the history, or were copied to this machine."""
    directories = {path.parent.resolve() for path in DEFAULT_RUNS_DIRECTORY.glob(f"*/{STORE_FILE}")}
    with DecisionHistory.open(lock=True) as history:
        for directory in history.find_unmerged_runs(directories - {own_directory.resolve()}):
            try:
                with open_store(directory, upgrade=False) as store:
                    _merge_run(history, directory, store)
            except RunError as error:
                log.warning("The decisions of %s were not carried over. %s", directory, error)
                history.mark_run_merged(directory)


def _merge_run(history: DecisionHistory, directory: Path, store: RunStore) -> None:
    if not history.find_unmerged_runs([directory]):
        return
    graph_key = None
    with ReviewRepository.open(store) as repository:
        for page in repository.iter_decision_pages():
            graph_key = graph_key or history.register_graph(store)
            entries = (
                HistoryEntry(choice, transaction_id, encode_signature(entity))
                for choice, transaction_id, entity in page
            )
            history.record_entries(graph_key, entries)
    history.mark_run_merged(directory)


def _apply_history(graph_key: str, store: RunStore, languages: Iterable[str]) -> None:
    languages, carried_count, reused_ids = set(languages), 0, set()
    with DecisionHistory.open() as history, DecisionRepository.open(store) as repository:
        transaction = DecisionTransaction(repository, languages)
        for entries in history.iter_entries(graph_key, store.iter_entity_ids()):
            for entry in transaction.iter_prefetched(
                _sort_for_replay(entries), attrgetter("choice.key.entity")
            ):
                key = entry.choice.key
                state = transaction.get_state(key.entity)
                if not (state and key.language in languages and _is_newer(entry, state)):
                    continue
                if decode_signature(entry.signature).matches(state.entity):
                    carried_count += _try_save(transaction, entry)
                else:
                    reused_ids.add(key.entity)
    if carried_count:
        log.info("Decisions carried over from other runs: %s.", f"{carried_count:,}")
    if reused_ids:
        log.warning(
            "Decisions were not carried over for IDs that now name something else: %s (%s).",
            f"{len(reused_ids):,}",
            ", ".join(sorted(reused_ids)[:3]),
        )


def _sort_for_replay(entries: Sequence[HistoryEntry]) -> list[HistoryEntry]:
    """Put acceptances last and newest first, so that the newest wins where two conflict."""
    return sorted(
        entries, key=lambda entry: (entry.choice.status == "accepted", -entry.transaction_id)
    )


def _is_newer(entry: HistoryEntry, state: EntityReviewState) -> bool:
    key = entry.choice.key
    is_different = entry.choice != state.get_decision(key)
    return is_different and entry.transaction_id > state.transaction_ids_by_key.get(key, 0)


def _try_save(transaction: DecisionTransaction, entry: HistoryEntry) -> bool:
    try:
        transaction.restore_decision(entry.choice, entry.transaction_id)
    except DecisionError:  # Usually, the accepted term has been added to the graph since.
        return False
    return True
