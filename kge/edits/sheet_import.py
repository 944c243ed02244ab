"""Imports the decisions in a review sheet into a run."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import batched, product
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from kge.edits.decisions import open_ledger
from kge.edits.sheet_reader import SheetRow, is_encoded_form, read_sheet
from kge.edits.sheet_writer import LIST_SEPARATOR, ExportedValues, get_exported_values
from kge.edits.transaction import ENTITIES_PER_PREFETCH, DecisionTransaction, normalize_decision
from kge.edits.validation import StyleError
from kge.errors import DecisionError, InputError, OutputError
from kge.io.files import PathLike
from kge.io.outputs import is_filled_sheet
from kge.io.tables import unescape_cell
from kge.languages.text import normalize_text
from kge.storage.records import Choice, Key
from kge.storage.review_repository import ReviewRepository
from kge.storage.review_state import EntityReviewState
from kge.storage.run_directory import RunLike

_ROWS_PER_TRANSACTION = 10_000
_OVERRULE_HINT = " If it is right as it is, write overrule under decision."


class ImportResult(NamedTuple):
    counts: dict[str, int]  # Rows by outcome: accepted, corrected, rejected and already known.
    problems: list[str]  # The location and error message of each skipped row.


def import_sheet(
    run: RunLike, sheet: PathLike, *, overwrite: bool = False, encoding: str | None = None
) -> ImportResult:
    """Save the decisions in a review sheet. Importing the same sheet again changes nothing.

    Args:
        run: A `Run`, or the path of a run directory.
        sheet: A sheet from `export`, filled in and saved as CSV, TSV, xlsx, xls or ods.
        overwrite: Whether a row replaces a stored decision that it contradicts. By default such
            a row is skipped.
        encoding: The code page of a CSV or TSV file that is not Unicode, such as "cp1252".

    Returns:
        The row counts by outcome, and a message for each skipped row.

    Raises:
        InputError: If `sheet` cannot be read or lacks a required column.
        RunError: If the run cannot be opened.
    """
    counts_by_outcome: Counter[str] = Counter()
    problems_by_index: dict[int, str] = {}
    with open_ledger(run) as decision_store:
        with ReviewRepository.open(decision_store.run_store) as repository:
            graph = decision_store.run.summary.graph
            rows = list(_read_rows(Path(sheet).expanduser(), graph, repository, encoding))
        contradicted_keys = _find_contradicted_keys(_get_choices(rows))
        # The order of the decisions' primary key, in which writing them is fastest.
        indexed_rows = sorted(enumerate(rows), key=_get_entity_id)
        # Several short transactions, so that other reviewers can write in between.
        for transaction_rows in batched(indexed_rows, _ROWS_PER_TRANSACTION):
            with decision_store.begin_transaction() as transaction:
                for index, row in transaction.iter_prefetched(transaction_rows, _get_entity_id):
                    try:
                        outcome = _import_row(row, transaction, contradicted_keys, overwrite)
                        counts_by_outcome[outcome] += 1
                    except DecisionError as error:
                        hint = _OVERRULE_HINT if isinstance(error, StyleError) else ""
                        problems_by_index[index] = f"{row.location}: {error}{hint}"
    problems = [problems_by_index[index] for index in sorted(problems_by_index)]
    return ImportResult(dict(counts_by_outcome), problems)


def has_unsaved_decisions(sheet: Path, graph: str, repository: ReviewRepository) -> bool:
    """Return whether the file `sheet` has a decision that is not stored.

    Raises:
        OutputError: If the file is not a sheet, and so must not be replaced by one.
    """
    if not (sheet.exists() and sheet.stat().st_size):
        return False
    try:
        batches = batched(_read_rows(sheet, graph, repository), ENTITIES_PER_PREFETCH)
        return not all(_is_batch_saved(batch, repository) for batch in batches)
    except InputError as error:
        if is_filled_sheet(sheet):
            return True
        raise OutputError(
            f"{sheet} exists, and cannot be read as a review sheet. Choose another file name."
        ) from error


def _read_rows(
    path: Path, graph: str, repository: ReviewRepository, encoding: str | None = None
) -> Iterator[SheetRow]:
    def load_exported_values(entity_id: str) -> Iterator[ExportedValues]:
        for state in repository.load_review_states([entity_id]).values():
            for proposal in filter(None, map(state.get_proposal, state.proposals_by_key)):
                yield get_exported_values(proposal, state.entity)

    return read_sheet(path, graph, load_exported_values, encoding)


def _find_contradicted_keys(choices: Iterable[Choice]) -> set[Key]:
    choices_by_key: dict[Key, Choice] = {}
    return {
        choice.key for choice in choices if choices_by_key.setdefault(choice.key, choice) != choice
    }


def _is_batch_saved(rows: tuple[SheetRow, ...], repository: ReviewRepository) -> bool:
    choices = _get_choices(rows)
    states_by_id = repository.load_review_states(choice.key.entity for choice in choices)
    pairs = (_resolve_choice(choice, states_by_id.get(choice.key.entity)) for choice in choices)
    return len(choices) == len(rows) and all(choice == stored for choice, stored in pairs)


def _get_entity_id(indexed_row: tuple[int, SheetRow]) -> str:
    content = indexed_row[1].content
    return content.key.entity if isinstance(content, Choice) else ""


def _get_choices(rows: Iterable[SheetRow]) -> list[Choice]:
    return [row.content for row in rows if isinstance(row.content, Choice)]


def _import_row(
    row: SheetRow,
    transaction: DecisionTransaction,
    contradicted_keys: set[Key],
    overwrite: bool,
) -> str:
    """Save the choice in `row` and return its outcome, or raise `DecisionError`."""
    if isinstance(row.content, DecisionError):
        raise row.content
    key = row.content.key
    if key in contradicted_keys:
        raise DecisionError(
            f"Another row has a different decision on “{key.value}” for {key.entity}."
        )
    state = transaction.get_state(key.entity)
    if state and not _is_same_entity(row.entity_name, row.content, state):
        raise DecisionError(
            f"The row is about “{row.entity_name[:80]}”, but {key.entity} names something else in "
            "this run. Import the sheet into the run that exported it, or restore its name cell."
        )
    choice, stored_choice = _resolve_choice(row.content, state)
    if stored_choice == choice:
        return "already known"
    if stored_choice and not overwrite:
        stored_result = f" as “{stored_choice.result}”" if stored_choice.result else ""
        raise DecisionError(
            f"“{key.value}” for {key.entity} was already {stored_choice.status}{stored_result}. "
            "To replace that decision, give --overwrite."
        )
    transaction.save_decision(replace(choice, overrule=True) if row.content.overrule else choice)
    return "corrected" if choice.result not in {None, key.value} else choice.status


def _is_same_entity(entity_name: str, choice: Choice, state: EntityReviewState) -> bool:
    """Return whether a row is about the run's entity. All tables have the same checksums."""
    key = choice.key
    # The same proposed name identifies it, but many entities share a proposed description.
    is_corrected_description = key.field == "description" and choice.result not in {None, key.value}
    if not entity_name or (key in state.proposals_by_key and not is_corrected_description):
        return True
    cell = normalize_text(unescape_cell(entity_name))
    names = {cell, *cell.split(LIST_SEPARATOR)}
    labels = [normalize_text(label) for label in state.entity.labels.values()]
    return any(
        is_encoded_form(name, label) or name == label.lstrip("0")
        for name, label in product(names, labels)
    )


def _resolve_choice(
    choice: Choice, state: EntityReviewState | None
) -> tuple[Choice, Choice | None]:
    """Return `choice` in stored form, and the choice that is currently stored for its key."""
    if state is None:
        return choice, None
    key = choice.key
    # Cells are normalized, so they lose a flagged term's double spaces and invisible characters.
    if key.action == "flag" and key.value not in (
        terms := state.entity.terms(key.language, key.field)
    ):
        original = next((term for term in terms if normalize_text(term) == key.value), key.value)
        choice = replace(choice, key=replace(key, value=original))
    return normalize_decision(choice), state.decisions_by_key.get(choice.key)
