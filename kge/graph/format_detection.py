"""Detection of each input's format, and creation of the matching `Input`."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import Any, Literal, Protocol

import msgspec

from kge.errors import InputError, UnknownFormatError
from kge.graph import ids
from kge.graph.id_lists import is_id_list, parse_id_list
from kge.graph.inputs import DictionaryInput, Input, JsonStreamInput
from kge.graph.live_inputs import IdListInput, SparqlInput
from kge.graph.rdf.detection import detect_rdf_syntax
from kge.graph.settings import InputSettings
from kge.graph.streams import Stream, open_stream
from kge.graph.tables import inputs as tables
from kge.graph.wikibase import WikibaseClient, WikibaseSettings
from kge.io.extras import import_extra
from kge.io.files import PathLike
from kge.io.frames import is_frame
from kge.io.lines import NumberedLine, decode_text
from kge.io.workbooks import WORKBOOK_SUFFIXES


class Frame(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def columns(self) -> Any: ...


InputLike = PathLike | Mapping[str, Any] | Frame | Sequence[Any]  # The last is a table's row.
Inputs = InputLike | Iterable[InputLike]

_MAX_ID_LIST_LINE_LENGTH = 16_000_000  # A list may have all its IDs on one line.
_MAX_QUERY_BYTES = 1 << 20
_JSON_START = re.compile(r'[\s\[]*\{\s*"')  # An object, or an array of objects.
# A dictionary is a table's row unless it has only keys of the first set, or any of the second.
_WIKIBASE_KEYS = {"id", "type", "title", "code", "message", "lastrevid", "aliases", "descriptions"}
_WIKIBASE_ONLY_KEYS = {
    *("labels", "claims", "statements", "sitelinks", "lemmas", "representations", "glosses"),
    *("entities", "error", "missing", "context", "datatype", "pageid"),
}


def to_input_list(inputs: Inputs) -> list[InputLike]:
    is_single = isinstance(inputs, str | os.PathLike | Mapping) or is_frame(inputs)
    return [inputs] if is_single else list(inputs)  # type: ignore[arg-type, list-item]


def list_input_paths(inputs: Inputs) -> list[PathLike]:
    """Return the inputs that may be files."""
    return [input_ for input_ in to_input_list(inputs) if isinstance(input_, str | os.PathLike)]


def open_inputs(
    arguments: Inputs,
    client: WikibaseClient,
    sparql: str | None = None,
    settings: InputSettings | None = None,
) -> list[Input]:
    """Return an input per file or frame, and per sequence of adjacent IDs, dictionaries or rows.

    `sparql` is a query, or the path of a file that contains one.
    """
    settings = settings or InputSettings()
    inputs: list[Input] = []
    numbered_arguments = enumerate(to_input_list(arguments), 1)
    for argument_type, group in groupby(
        numbered_arguments, lambda pair: _classify_argument(pair[1])
    ):
        arguments_by_position: dict[int, Any] = dict(group)
        values = list(arguments_by_position.values())
        if argument_type == "collection" and _is_row(values[0]):
            inputs.append(tables.RowListInput(values, settings))
        elif argument_type == "collection":
            inputs.append(DictionaryInput(arguments_by_position))
        elif argument_type == "frame":
            inputs += (tables.FrameInput(frame, settings) for frame in values)
        elif argument_type == "id":
            graph_url = client.settings.graph_url
            entries = [ids.parse_reference(text, graph_url, "argument") for text in values]
            inputs.append(IdListInput(client, "ids", entries))
        else:
            inputs += _open_files(values, client, settings)
    query, query_path = _read_query(sparql, settings) if sparql else (None, None)
    if settings.endpoint:
        if inputs:
            raise InputError("--endpoint is a separate graph, so it takes no other input.")
        inputs.append(open_endpoint(settings, client.contact, query))
    elif query:
        inputs.append(SparqlInput(client, query, query_path))
    if not inputs:
        raise InputError("No input was specified. Pass files or item IDs, or use --sparql.")
    if len({get_graph_id([input_], client.settings) for input_ in inputs}) > 1:
        raise InputError(
            "A table or RDF file is a separate graph, so it cannot be combined with Wikibase input."
        )
    return inputs


def open_endpoint(
    settings: InputSettings, contact: str | None, selection: str | Iterable[str] | None
) -> Input:
    """Read the entities of `settings.endpoint`: all, or those that a query or their IDs select."""
    import_extra("pyoxigraph", "rdf")
    from kge.graph.rdf.inputs import EndpointInput

    return EndpointInput(settings, contact, selection)


def get_graph_id(inputs: Sequence[Input], settings: WikibaseSettings) -> str:
    """Return the URL of the Wikibase that the entity IDs belong to, or `TABLE_GRAPH_ID`."""
    return inputs[0].graph_id or settings.graph_url


def _classify_argument(argument: object) -> Literal["collection", "frame", "id", "file"]:
    if isinstance(argument, Mapping | list | tuple):
        return "collection"
    if is_frame(argument):
        return "frame"
    if not isinstance(argument, str | os.PathLike):
        raise InputError(
            "An input must be a path, an ID, a dictionary, a row or a data frame, "
            f"got {type(argument).__name__}."
        )
    is_id = isinstance(argument, str) and ids.is_reference(argument) and not Path(argument).exists()
    return "id" if is_id else "file"


def _is_row(value: Mapping[str, Any] | Sequence[Any]) -> bool:
    return not isinstance(value, Mapping) or (
        _WIKIBASE_ONLY_KEYS.isdisjoint(value) and not _WIKIBASE_KEYS.issuperset(value)
    )


def _open_files(
    paths: Iterable[PathLike], client: WikibaseClient, settings: InputSettings
) -> list[Input]:
    """Return an input per file, except that all RDF files form one."""
    results = [_open_file(path, client, settings) for path in paths]
    inputs = [result for result in results if isinstance(result, Input)]
    if rdf_files := [result for result in results if isinstance(result, tuple)]:
        import_extra("pyoxigraph", "rdf")
        from kge.graph.rdf.inputs import RdfFileInput

        inputs.append(RdfFileInput(rdf_files, settings))
    return inputs


def _open_file(
    path: PathLike, client: WikibaseClient, settings: InputSettings
) -> Input | tuple[Stream, str]:
    """Return the file's input or, for RDF, its stream and syntax."""
    if re.match("https?://", str(path)):
        raise InputError(
            f"{path} is not an entity's URL. Download a file first, or pass a SPARQL endpoint "
            "with --endpoint."
        )
    stream = open_stream(Path(path).expanduser(), settings.encoding)
    if stream.head.startswith(b"PAR1") and b"\0" in stream.head:
        return tables.ParquetInput(stream, settings)
    if Path(stream.name).suffix.lower() in WORKBOOK_SUFFIXES and b"\0" in stream.head:
        return tables.WorkbookInput(stream, settings)
    if stream.head.startswith(b"PK\x03\x04"):
        raise InputError(
            f"{stream.name} is a zip archive or a workbook. Extract it, or name it .xlsx or .ods."
        )
    # Invalid bytes are reported by the reader, which knows what they affect.
    if not (head := stream.head.decode(stream.encoding, "replace")):
        raise InputError(f"{stream.name} is empty.")
    if syntax := detect_rdf_syntax(stream.name, head):
        return stream, syntax
    if _JSON_START.match(head):
        _check_not_row(head, stream.name)
        return JsonStreamInput(stream)
    return _open_text(stream, head, client, settings)


def _open_text(stream: Stream, head: str, client: WikibaseClient, settings: InputSettings) -> Input:
    head_lines: list[NumberedLine] = list(enumerate(re.split(r"\r\n?|\n", head), 1))
    try:
        tables.find_table_header(head_lines, stream.name, settings)
    except UnknownFormatError as error:
        table_error = error
    else:
        return tables.CsvInput(stream, settings)
    # JSON that is an empty array, or whose first line is malformed.
    if head.lstrip()[:1] in "[{" or '{"' in head or ".json" in Path(stream.name).name:
        return JsonStreamInput(stream)
    if not settings.columns and is_id_list(head_lines):
        lines = stream.read_lines(_MAX_ID_LIST_LINE_LENGTH)
        entries = parse_id_list(lines, stream.name, client.settings.graph_url)
        return IdListInput(client, stream.name, entries, stream.origin)
    # Invalid bytes may have hidden a heading. Reading them raises the error that names the cause.
    list(islice(stream.read_lines(), len(head_lines) - 1))
    if settings.columns:
        raise table_error
    raise UnknownFormatError(
        f"{stream.name} is not Wikibase JSON, RDF, a list of item IDs or a table of terms. "
        f'{table_error} To read a column of Wikidata IDs, give it the heading "qid".'
    )


def _check_not_row(head: str, input_name: str) -> None:
    """Refuse JSON Lines of a table's rows, which would be read as entities without terms."""
    with suppress(msgspec.DecodeError, RecursionError):
        record = msgspec.json.decode(head.lstrip("[ \r\n").partition("\n")[0].rstrip(",\r]"))
        if isinstance(record, dict) and _is_row(record) and {"label", "name"} & record.keys():
            raise UnknownFormatError(
                f"{input_name}:1: this is a table's row, and not Wikibase JSON or JSON-LD. "
                "Save the rows as CSV or Parquet, or pass them from Python."
            )


def _read_query(sparql: str, settings: InputSettings) -> tuple[str, str | None]:
    """Return the query, and its absolute path if `sparql` names a file."""
    if "{" in sparql:
        return sparql, None
    stream = open_stream(Path(sparql), settings.encoding)
    text = decode_text(stream.read_bytes(_MAX_QUERY_BYTES), stream.name, stream.encoding)
    return text, stream.origin
