"""The public functions that return data frames."""

import logging
from typing import Any, Literal

from kge.edits.changes import ChangeApplier
from kge.edits.edit_selection import EditSelection
from kge.edits.run_input import check_input_unchanged, load_run_state, reopen_input
from kge.edits.write_back.frame_writer import patch_frame, patch_rows
from kge.edits.write_back.table_patch import TablePatch
from kge.errors import ConfigError, InputError
from kge.graph.tables.inputs import FrameInput, RowListInput
from kge.settings import StringList
from kge.storage.review_repository import ReviewRepository
from kge.storage.run_directory import RunLike, open_run

log = logging.getLogger(__name__)


def load_proposals(run: RunLike, library: Literal["pandas", "polars", "pyarrow"] = "pandas") -> Any:
    """Return a run's proposals as a data frame, in the order of `proposals.jsonl`.

    Args:
        run: A `Run`, or the path of a run directory.
        library: The library whose frame is returned.

    Returns:
        A frame with the columns entity, language, field, action, value, better, agreement,
        confidence, calibrated, sources and reasons.

    Raises:
        ConfigError: If `library` is unknown or not installed.
        RunError: If the run cannot be opened.
    """
    import narwhals

    text = narwhals.String()
    schema = dict.fromkeys(("entity", "language", "field", "action", "value", "better"), text) | {
        "agreement": narwhals.Int64(),
        "confidence": narwhals.Float64(),
        "calibrated": narwhals.Boolean(),
    }
    proposals = list(open_run(run).proposals())
    columns = {name: [getattr(proposal, name) for proposal in proposals] for name in schema}
    columns["sources"] = [
        ", ".join(dict.fromkeys(str(vote.get("source")) for vote in proposal.evidence))
        for proposal in proposals
    ]
    columns["reasons"] = ["; ".join(proposal.reasons) for proposal in proposals]
    try:
        schema |= {"sources": text, "reasons": text}
        return narwhals.from_dict(columns, schema, backend=library).to_native()
    except (ImportError, ValueError) as error:
        raise ConfigError(f"Cannot create a frame with {library!r}: {error}") from error


def fill_table(
    run: RunLike,
    table: Any,
    *,
    min_confidence: float | None = None,
    allow_uncalibrated: bool = False,
    to: StringList | None = None,
) -> Any:
    """Return a copy of the data frame or list of rows that a run read, with its changes applied.

    Args:
        run: A `Run`, or the path of a run directory.
        table: The run's input, which is not modified.
        min_confidence: Also apply the undecided additions whose calibrated confidence reaches this.
        allow_uncalibrated: Whether to apply undecided additions even if they are not calibrated.
        to: The languages to apply. The default is all of the run's target languages.

    Returns:
        A table of the same type. New columns and rows come last.

    Raises:
        ExportError: If there is nothing to apply, or `table` has changed since the run.
        InputError: If `table` is neither a data frame nor a list of rows.
    """
    run = open_run(run)
    selection = EditSelection(run, to, min_confidence, allow_uncalibrated)
    with run.open_store() as store, ReviewRepository.open(store) as repository:
        applier = ChangeApplier(selection.select_edits(repository, is_for_wikidata=False).pages)
        run_input = reopen_input(run, store, run.create_wikibase_client(), table)
        check_input_unchanged(run_input, load_run_state(store))
    match run_input.local_inputs:
        case [FrameInput() as frame_input]:
            result = patch_frame(frame_input.frame, TablePatch(frame_input, applier))
        case [RowListInput() as row_input]:
            result = patch_rows(row_input, TablePatch(row_input, applier))
        case _:
            raise InputError("table must be a data frame or rows. For a file, call kge.export.")
    for reason, count in applier.count_dropped().items():
        log.warning("Dropped, %s: %d", reason, count)
    return result
