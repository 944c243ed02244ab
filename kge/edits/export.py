"""Exports a run as edits, entities or a review sheet, after checking that doing so is safe."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from kge.edits import sheet_writer
from kge.edits.batch_writer import BatchWriter, Syntax, is_batch_file
from kge.edits.changes import ChangeApplier
from kge.edits.conflicts import ConflictChecker
from kge.edits.edit_selection import EditSelection, EmptySelectionError
from kge.edits.entity_export import write_entities
from kge.edits.export_files import ExportedFile, ExportFiles, archive_file
from kge.edits.input_export import has_parsed_input, is_json_array, write_input, write_rdf_changes
from kge.edits.raw_entities import iter_raw_entities
from kge.edits.run_input import (
    check_input_unchanged,
    list_run_input_paths,
    load_run_state,
    reopen_input,
)
from kge.edits.sheet_import import has_unsaved_decisions
from kge.errors import ConfigError, ExportError
from kge.graph.format_detection import Inputs, to_input_list
from kge.graph.inputs import TABLE_GRAPH_ID
from kge.graph.wikibase import WIKIDATA_URL, WikibaseSettings
from kge.io.files import PathLike
from kge.io.outputs import Content, check_output
from kge.io.workbooks import WORKBOOK_SUFFIXES
from kge.settings import StringList, parse_language_codes
from kge.storage.records import Filter
from kge.storage.review_repository import ReviewRepository
from kge.storage.run_directory import RunLike, open_run

Format = Literal[
    "quickstatements", "wikibase-cli", "sheet", "entities", "input", "triples", "sparql-update"
]

_CONTENT_BY_FORMAT: dict[Format, Content] = {
    "quickstatements": "text",
    "wikibase-cli": "JSON",
    "entities": "JSON",
}


class ExportResult(NamedTuple):
    files: list[ExportedFile]
    changes: dict[str, int]  # Counts of additions, unreviewed additions, replacements and removals.
    dropped: dict[str, int]  # Counts of what was not exported, by reason.


def export(
    run: RunLike,
    format: Format,
    output: PathLike,
    *,
    min_confidence: float | None = None,
    allow_uncalibrated: bool = False,
    recheck: bool = True,
    to: StringList | None = None,
    reads: StringList = "en",
    inputs: Inputs = (),
    wikibase: str | None = None,
    contact: str | None = None,
) -> ExportResult:
    """Export the accepted changes in an output format, or the undecided proposals as a sheet.

    Args:
        run: A `Run`, or the path of a run directory.
        format: "quickstatements", "wikibase-cli", "sheet", "entities", "input" (the input in
            its own form) or, for RDF, "triples" or "sparql-update" (only the changes).
        output: The file to write. Corrections and their undo are written to files beside it.
        min_confidence: Also export the undecided additions whose calibrated confidence reaches
            this value. For a sheet, omit the rows below it.
        allow_uncalibrated: Export undecided additions even if their confidence is not calibrated:
            all of them, unless `min_confidence` is set. Refused for a Wikidata batch.
        recheck: Whether to fetch the items again and drop the edits that no longer apply.
        to: The languages to export. The default is all of the run's target languages.
        reads: The languages in which a sheet shows each entity's label and description.
        inputs: Replaces the run's inputs if they have moved or were piped.
        wikibase: The URL of the run's graph, required as confirmation unless it is Wikidata.
        contact: A contact address for the User-Agent header. The default is the last one used.

    Returns:
        The files written, and the counts of exported and dropped changes.

    Raises:
        ConfigError: If `format`, `min_confidence` or a language is invalid.
        ExportError: If there is nothing to export, the edits are for another graph, the recheck
            fails, the input has changed, or writing `output` would destroy data.
        InputError: If `format` needs the input, and it cannot be read again.
        RunError: If the run cannot be opened or a file cannot be written.
    """
    if format not in get_args(Format):
        raise ConfigError(f"format: expected one of {', '.join(get_args(Format))}, got {format!r}")
    run, inputs = open_run(run), to_input_list(inputs)
    selection, graph = EditSelection(run, to, min_confidence, allow_uncalibrated), run.summary.graph
    is_wikidata_batch = format in get_args(Syntax) and graph == WIKIDATA_URL
    if format in get_args(Syntax):
        _check_target_graph(graph, format, wikibase)
    if is_wikidata_batch and allow_uncalibrated:
        raise ExportError(
            "--allow-uncalibrated is for your own graph, and does not apply to a Wikidata batch. "
            "Review the proposals, or run `kge calibrate` and use --min-confidence."
        )
    with run.open_store() as store, ReviewRepository.open(store) as repository:
        input_paths = list_run_input_paths(run, load_run_state(store), inputs)
        if format == "sheet":
            is_unsaved = partial(has_unsaved_decisions, graph=graph, repository=repository)
            output = check_output(output, input_paths, has_unsaved_decisions=is_unsaved)
            filters = [
                Filter(code, min_confidence=min_confidence or 0) for code in selection.languages
            ]
            return _export_sheet(repository, graph, filters, parse_language_codes(reads), output)
        output = check_output(output, input_paths, content=_CONTENT_BY_FORMAT.get(format))
        export_files = ExportFiles(output, input_paths)
        try:
            edits = selection.select_edits(repository, is_for_wikidata=is_wikidata_batch)
        except EmptySelectionError as error:
            raise ExportError(f"{error}{_withdraw_previous_export(export_files, format)}") from None
        client = run.create_wikibase_client(contact)
        if format in ("quickstatements", "wikibase-cli"):
            checker = ConflictChecker(repository, client if recheck else None)
            writer = BatchWriter(export_files, format)
            files = writer.write_edits(chain.from_iterable(map(checker.filter_edits, edits.pages)))
            change_counts, dropped_counts = writer.counts_by_category, checker.dropped_counts
        else:
            run_input, applier = (
                reopen_input(run, store, client, inputs),
                ChangeApplier(edits.pages),
            )
            check_input_unchanged(run_input, load_run_state(store))
            if format in ("triples", "sparql-update"):
                files = [write_rdf_changes(run_input, applier, output, format)]
            elif format == "input" and has_parsed_input(run_input):
                files = [write_input(run_input, applier, output)]
            else:
                check_output(output, content="JSON")
                as_array = format == "input" and is_json_array(run_input)
                raw_entities = iter_raw_entities(run_input, store, client)
                files = [write_entities(raw_entities, applier, output, as_array=as_array)]
            export_files.save_manifest([output])
            change_counts, dropped_counts = applier.counts_by_category, applier.count_dropped()
    dropped_counts["unreviewed, and its confidence is not calibrated"] = edits.uncalibrated_count
    return ExportResult(files, dict(change_counts), dict(+dropped_counts))


def _export_sheet(
    repository: ReviewRepository,
    graph: str,
    filters: Sequence[Filter],
    reviewer_languages: Sequence[str],
    output: Path,
) -> ExportResult:
    suffix, row_count = output.suffix.lower(), sum(map(repository.count_matching, filters))
    if suffix in WORKBOOK_SUFFIXES and suffix != ".xlsx":
        raise ExportError(f"Cannot write a sheet to {output}. Use .xlsx, .csv or .tsv.")
    if not row_count:
        raise ExportError("No undecided proposal matches the options, so no sheet was written.")
    if suffix == ".xlsx" and row_count > sheet_writer.MAX_WORKBOOK_ROWS:
        raise ExportError(
            f"{row_count:,} rows exceed a workbook's limit of {sheet_writer.MAX_WORKBOOK_ROWS:,}. "
            "Select fewer with --to or --min-confidence."
        )
    rows = (
        sheet_writer.build_row(proposal, entity, graph, reviewer_languages)
        for review_filter in filters
        for proposal, entity in repository.iter_proposals(review_filter)
    )
    write_rows = sheet_writer.write_workbook if suffix == ".xlsx" else sheet_writer.write_csv
    write_rows(rows, output)
    return ExportResult([ExportedFile(output, "sheet", "rows", row_count)], {}, {})


def _check_target_graph(graph: str, format: Format, url: str | None) -> None:
    """Reject edits for any site but `graph`: neither syntax names a site, and IDs are per site."""
    if graph == TABLE_GRAPH_ID:
        raise ExportError(
            "This run was made from a table or from RDF, whose IDs are not Wikidata IDs, so it "
            "cannot be exported as edits. Use --format input."
        )
    target = WikibaseSettings.parse({"url": url}, "--wikibase").graph_url if url else WIKIDATA_URL
    if target != graph or (graph != WIKIDATA_URL and format == "quickstatements"):
        options = (
            "no --wikibase"
            if graph == WIKIDATA_URL
            else f"--format wikibase-cli --wikibase {graph}"
        )
        raise ExportError(
            f"This run was made from {graph}, and its IDs refer to different items on other sites. "
            f"To export edits for that site, give {options}."
        )


def _withdraw_previous_export(export_files: ExportFiles, format: Format) -> str:
    """Rename the previous export, whose changes are no longer accepted, and describe that."""
    output = export_files.output
    paths = [output]
    if format in ("quickstatements", "wikibase-cli"):
        purposes_by_path = BatchWriter(export_files, format).list_paths()
        paths = [path for path, purpose in purposes_by_path.items() if purpose != "undo"]
    new_names = [
        str(archive_file(path, "withdrawn-"))
        for path in paths
        if export_files.is_previous_file(path) or (path == output and is_batch_file(path))
    ]
    return f" The previous export was renamed to {', '.join(new_names)}." if new_names else ""
