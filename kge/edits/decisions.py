"""The public interface to a run's decisions."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from operator import attrgetter

from msgspec.structs import replace

from kge.edits.carry_over import register_run
from kge.edits.transaction import DecisionTransaction, normalize_decision
from kge.edits.validation import StyleError
from kge.errors import DecisionError
from kge.storage.decision_history import DecisionHistory
from kge.storage.decision_repository import DecisionRepository
from kge.storage.records import Choice, Filter, Key, Status
from kge.storage.review_repository import ReviewRepository
from kge.storage.run_directory import Run, RunLike, open_run
from kge.storage.run_store import RunStore
from kge.storage.templates import get_template
from kge.terms import Record


class StaleDecisionError(DecisionError):
    """The stored decision, `current`, is not the one that the reviewer was shown."""

    def __init__(self, current: Choice) -> None:
        key, result = current.key, f" as “{current.result}”" if current.result else ""
        change = "reopened" if current.status == "undecided" else f"{current.status}{result}"
        super().__init__(
            f"{key.entity}, {key.field} “{key.value}”: It was {change} in another tab or sheet, so "
            "your decision was not saved. Decide again to replace that one."
        )
        self.current = current


class BulkResult(Record, frozen=True):
    transaction_id: int
    saved_count: int
    refused_count: int  # The proposals that failed a check, which remain undecided.
    first_refusal: str | None


class DecisionStore:
    """A run's decisions. Each method is one transaction, which is durable when it returns.

    A method that raises `DecisionError` saves nothing. The bulk methods raise it unless exactly
    `expected` rows match, so that they change only what the reviewer was shown.
    """

    def __init__(self, run: Run, run_store: RunStore) -> None:
        self.run = run
        self.run_store = run_store
        run_store.configure_for_decisions()

    def count_matching(self, review_filter: Filter) -> int:
        with ReviewRepository.open(self.run_store) as repository:
            return repository.count_matching(review_filter)

    def decide(self, choices: Iterable[Choice]) -> int:
        """Validate and save all of `choices`, or none of them.

        Args:
            choices: The decisions. One with the status "undecided" deletes a stored decision.

        Returns:
            The transaction ID, for `undo`.

        Raises:
            DecisionError: If a choice violates a rule or conflicts with another decision. Set
                `Choice.overrule` to accept a term that fails only style checks.
        """
        with self.begin_transaction() as transaction:
            for choice in transaction.iter_prefetched(choices, attrgetter("key.entity")):
                transaction.save_decision(choice)
        return transaction.transaction_id

    def replace_decision(self, previous: Choice, choice: Choice) -> Choice:
        """Save `choice` and return its stored form, if the stored decision is still `previous`."""
        with self.begin_transaction() as transaction:
            state = transaction.get_state(choice.key.entity)
            if state and (current := state.get_decision(choice.key)) != normalize_decision(
                previous
            ):
                raise StaleDecisionError(current)
            transaction.save_decision(choice)
        return normalize_decision(choice)

    def decide_all(
        self,
        review_filter: Filter,
        status: Status,
        *,
        expected: int,
        template: str | None = None,
        overrule: bool = False,
        replaces: int | None = None,
    ) -> BulkResult:
        """Decide the matching undecided additions, each with the checks of a single decision.

        Flags are excluded: a change to an existing term requires an individual decision.

        Args:
            review_filter: Selects the proposals.
            status: The decision.
            expected: The number of proposals that the reviewer was shown.
            template: A corrected wording, whose slots are filled from each proposal's evidence.
            overrule: Whether to accept `template` even if it fails a style check.
            replaces: The ID of a transaction that is undone first.
        """
        review_filter = _limit_to_additions(review_filter)
        with self.begin_transaction() as transaction:
            if replaces is not None:
                transaction.delete_decisions(replaces)
            _check_match_count(transaction, review_filter, expected)
            result = _decide_matching(transaction, review_filter, status, template, overrule)
            if result.first_refusal and not result.saved_count:
                raise DecisionError(result.first_refusal)
        return result

    def preview_accept_all(self, review_filter: Filter) -> BulkResult:
        """Return the counts that accepting all matching additions would give, and save nothing."""
        with DecisionRepository.open(self.run_store) as repository:
            transaction = DecisionTransaction(repository, self.run.summary.languages)
            result = _decide_matching(transaction, _limit_to_additions(review_filter), "accepted")
            repository.rollback()
        return result

    def reopen_all(self, review_filter: Filter, *, expected: int) -> None:
        """Delete the matching decisions, which makes their proposals undecided."""
        with self.begin_transaction() as transaction:
            _check_match_count(transaction, review_filter, expected)
            if review_filter.status != "undecided":
                transaction.delete_decisions(review_filter)

    def undo(self, transaction_id: int) -> None:
        """Delete the decisions that were saved under `transaction_id`."""
        with self.begin_transaction() as transaction:
            transaction.delete_decisions(transaction_id)

    @contextmanager
    def begin_transaction(self) -> Iterator[DecisionTransaction]:
        """Yield a transaction that commits to the run, and then to the decision history."""
        with ExitStack() as stack:
            record_history = None
            if graph_key := self._graph_key:
                history = stack.enter_context(DecisionHistory.open())
                record_history = partial(history.record_entries, graph_key)
            repository = stack.enter_context(DecisionRepository.open(self.run_store))
            transaction = DecisionTransaction(
                repository, self.run.summary.languages, record_history
            )
            yield transaction
            transaction.flush()

    @cached_property
    def _graph_key(self) -> str | None:
        return register_run(self.run.folder, self.run_store)


@contextmanager
def open_ledger(run: RunLike) -> Iterator[DecisionStore]:
    """Open a run's decisions for reading and writing.

    Args:
        run: A `Run`, or the path of a run directory.

    Returns:
        A context manager for the run's `DecisionStore`.

    Raises:
        RunError: If `run` has no results, or its store is missing or unusable.
    """
    run = open_run(run)
    with run.open_store() as run_store:
        yield DecisionStore(run, run_store)


def _decide_matching(
    transaction: DecisionTransaction,
    review_filter: Filter,
    status: Status,
    template: str | None = None,
    overrule: bool = False,
) -> BulkResult:
    """Skip the proposals that fail a check, but raise a `StyleError`, which can be overruled."""
    match_count = transaction.repository.count_matching(review_filter)
    keys = (
        transaction.decide_as_proposed(review_filter, status)
        if template is None and status != "undecided"
        else transaction.repository.load_matching_keys(review_filter)
    )
    refused_count, first_refusal = 0, None
    for key in transaction.iter_prefetched(keys, attrgetter("entity")):
        result = None if template is None else _fill_template(template, key, transaction)
        try:
            transaction.save_decision(Choice(key, status, result, overrule))
        except StyleError:
            raise
        except DecisionError as error:
            refused_count, first_refusal = refused_count + 1, first_refusal or str(error)
    saved_count = match_count - refused_count
    return BulkResult(transaction.transaction_id, saved_count, refused_count, first_refusal)


def _fill_template(text: str, key: Key, transaction: DecisionTransaction) -> str:
    state = transaction.get_state(key.entity)
    proposal = state and state.get_proposal(key)
    if not (template := proposal and get_template(proposal)):
        raise DecisionError(f"Only descriptions can be edited together, but not a {key.field}.")
    return template.fill_correction(text)


def _limit_to_additions(review_filter: Filter) -> Filter:
    if review_filter.status != "undecided" or review_filter.action == "flag":
        raise DecisionError(
            "Only undecided additions can be decided in bulk, but the filter has "
            f"status={review_filter.status!r} and action={review_filter.action!r}."
        )
    return replace(review_filter, action="add")


def _check_match_count(
    transaction: DecisionTransaction, review_filter: Filter, expected_count: int
) -> None:
    if (count := transaction.repository.count_matching(review_filter)) != expected_count:
        raise DecisionError(
            f"Filter matched {count:,} proposals, expected {expected_count:,}: another tab or "
            "sheet has changed them. No decisions were saved; reload the page."
        )
