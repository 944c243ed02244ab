"""Exports changes into the run's own input, or as changes to its RDF graph."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from kge.edits.changes import ChangeApplier
from kge.edits.export_files import ExportedFile
from kge.edits.run_input import RunInput
from kge.errors import ExportError, OutputError
from kge.graph.inputs import ENDPOINT_ORIGIN, JsonStreamInput, ParsedInput
from kge.graph.rdf.detection import SYNTAXES_BY_SUFFIX
from kge.graph.tables.inputs import CsvInput, ParquetInput, TableInput, WorkbookInput
from kge.io.compression import open_compressed_output
from kge.io.outputs import get_format_suffix
from kge.io.workbooks import WORKBOOK_SUFFIXES

RdfChangeFormat = Literal["triples", "sparql-update"]

# The format that each suffix implies. Any other suffix implies none.
_FORMATS_BY_SUFFIX = {
    **SYNTAXES_BY_SUFFIX,
    **{suffix: suffix[1:] for suffix in (*WORKBOOK_SUFFIXES, ".parquet", ".jsonl", ".csv", ".ru")},
    ".tsv": "csv",
    ".json": "jsonld",
}


def has_parsed_input(run_input: RunInput) -> bool:
    return any(isinstance(input_, ParsedInput) for input_ in run_input.local_inputs)


def is_json_array(run_input: RunInput) -> bool:
    return any(
        isinstance(input_, JsonStreamInput) and input_.is_array
        for input_ in run_input.local_inputs[:1]
    )


def write_input(run_input: RunInput, applier: ChangeApplier, output: Path) -> ExportedFile:
    """Write the run's table or RDF file with the changes applied."""
    input_ = run_input.local_inputs[0]
    if len(run_input.local_inputs) > 1 or run_input.is_live or "\n" in (input_.origin or ""):
        raise ExportError(
            "--format input writes one file, but the run has several inputs. Use --format "
            "entities or, for RDF, triples or sparql-update."
        )
    if input_.origin == ENDPOINT_ORIGIN:
        raise ExportError("An endpoint has no file to write. Use --format sparql-update.")
    if not input_.origin:
        raise ExportError(
            f"The input {input_.name} is not a file. Pass a file with --input or, for a data frame "
            "or rows, call kge.fill_table."
        )
    if isinstance(input_, TableInput):
        return _write_chunks([_patch_table(input_, applier, output)], output, "input", applier)
    from kge.edits.write_back.rdf_patch import RdfPatch
    from kge.edits.write_back.rdf_writer import patch_rdf_file
    from kge.graph.rdf.inputs import RdfFileInput

    assert isinstance(input_, RdfFileInput)
    (file,) = input_.files
    _check_suffix(output, file.syntax)
    chunks = patch_rdf_file(file, RdfPatch(input_, applier, can_remove=True))
    return _write_chunks(chunks, output, "input", applier)


def write_rdf_changes(
    run_input: RunInput, applier: ChangeApplier, output: Path, format: RdfChangeFormat
) -> ExportedFile:
    match run_input:
        case ([ParsedInput() as rdf_input], False) if not isinstance(rdf_input, TableInput):
            from kge.edits.write_back import rdf_writer
            from kge.edits.write_back.rdf_patch import RdfPatch
            from kge.graph.rdf.inputs import RdfInput
        case _:
            raise ExportError(f"--format {format} needs a run over RDF alone. Use --format input.")
    assert isinstance(rdf_input, RdfInput)
    patch = RdfPatch(rdf_input, applier, can_remove=format == "sparql-update")
    if format == "sparql-update":
        _check_suffix(output, "ru")
        return _write_chunks([rdf_writer.format_sparql_update(patch)], output, format, applier)
    # N-Triples is a subset of these syntaxes.
    syntaxes = ("nq",) if patch.has_named_graphs else ("nt", "nq", "ttl", "trig")
    _check_suffix(output, *syntaxes)
    return _write_chunks([rdf_writer.format_triples(patch)], output, format, applier)


def _patch_table(table_input: TableInput, applier: ChangeApplier, output: Path) -> bytes:
    from kge.edits.write_back.table_patch import TablePatch

    patch = TablePatch(table_input, applier)
    if isinstance(table_input, WorkbookInput):
        from kge.edits.write_back.xlsx_writer import patch_workbook

        _check_suffix(output, table_input.path.suffix.lower()[1:], "xlsx")
        return patch_workbook(table_input, patch)
    if isinstance(table_input, ParquetInput):
        from kge.edits.write_back.frame_writer import patch_parquet

        _check_suffix(output, "parquet")
        return patch_parquet(table_input, patch)
    from kge.edits.write_back.csv_writer import patch_csv

    assert isinstance(table_input, CsvInput)
    _check_suffix(output, "csv")
    return patch_csv(table_input, patch)


def _check_suffix(output: Path, *formats: str) -> None:
    suffix = get_format_suffix(output)
    if _FORMATS_BY_SUFFIX.get(suffix, formats[0]) not in formats:
        raise OutputError(
            f"This export is a .{formats[0]} file, so {output} cannot end in {suffix}."
        )


def _write_chunks(
    chunks: Iterable[bytes], output: Path, format: str, applier: ChangeApplier
) -> ExportedFile:
    with open_compressed_output(output) as file:
        file.writelines(chunks)
    purpose = "input" if format == "input" else "changes"
    return ExportedFile(output, format, purpose, applier.counts_by_category.total())
