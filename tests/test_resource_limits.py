"""Every reader rejects 1 GB of input while limited to 512 MB of memory."""

import bz2
import gzip
import json
import lzma
import os
import threading
import time
import zipfile
import zlib
from compression import zstd
from contextlib import suppress
from functools import cache
from itertools import chain, repeat
from pathlib import Path

import openpyxl
import pytest

import kge
from kge.errors import InputError
from kge.io import http
from kge.io.workbooks import read_worksheets
from tests.fakes import Response, make_wikidata_settings
from tests.helpers import SAMPLE, write_items
from tests.resource_limits import get_rejection_message

MEGABYTE = 1 << 20
ENTITY_LINE = '{"id": "Q1", "labels": {"en": "Ulm", "de": "Ulm"}}\n'
SENTENCE_LINE = '{"text": "Ulm", "spans": [{"start": 0, "end": 3}]}\n'
ALIGN_LABELS_PREFIX = f"kge.align_labels({str(SAMPLE)!r}, 'en,de', 'out.jsonl', scorer='lexical', "
ALIGN_TEXT_PREFIX = "kge.align_text('corpus', 'corpus', 'out.jsonl', scorer='lexical', "
# For each reader: a statement that reads the file "in", and a valid start of that file.
READERS = {
    "entities": ("list(kge.read('in'))", ENTITY_LINE),
    "classes": (
        "from kge.graph.classes import ClassLabels; "
        "ClassLabels().load_classes([], Path('in'), None)",
        ENTITY_LINE,
    ),
    "table": ("kge.read('in')", "id,language,label\n1,en,Ulm\n"),
    "ids": ("kge.read('in')", "Q1\n"),
    "turtle": ("kge.read('in')", '<urn:a> <urn:b> "a" .\n'),
    "query": ("kge.read(sparql='in')", "SELECT ?item {}\n"),
    "corpus": ("kge.align_text('in', 'corpus', 'out.jsonl', scorer='lexical')", "Ulm\tB-LOC\n"),
    "dictionary": (ALIGN_LABELS_PREFIX + "dictionary='in')", "town\tStadt\n"),
    "class list": (ALIGN_LABELS_PREFIX + "only='in')", "Q5\n"),
    "gold names": (ALIGN_LABELS_PREFIX + "gold='in')", "entity,lan1,lan2,label1,label2,best\n"),
    "gold links": (ALIGN_TEXT_PREFIX + "gold='in')", "\n"),
    "benchmark": ("kge.score_files('in', 'in')", "\n"),
    "sheet": (
        "from kge.edits.sheet_reader import read_sheet; "
        "list(read_sheet(Path('in'), 'table', list))",
        "entity,language,field,current,proposal,decision,correction,check\n",
    ),
    "configuration": ("kge.load_config('in')", "extends = 'offline'\n"),
}
DECOMPRESSING_READERS = [name for name in READERS if name != "configuration"]


@pytest.fixture(autouse=True)
def valid_corpus(isolated_environment):
    Path("corpus").write_text(SENTENCE_LINE)


@cache
def make_bomb(compress, filler):
    """Return 1 GB of repeated `filler`, compressed as concatenated streams."""
    return compress(filler * (8 * MEGABYTE // len(filler))) * 128


def create_endless_pipe(name, start, filler):
    """Create a named pipe that supplies `start`, then 1 GB of `filler` unless its reader exits."""

    def write_pipe():
        with suppress(BrokenPipeError), Path(name).open("wb") as pipe:
            pipe.writelines(chain([start], repeat(filler * (MEGABYTE // len(filler)), 1024)))

    os.mkfifo(name)
    threading.Thread(target=write_pipe, daemon=True).start()


@pytest.mark.parametrize("reader", [name for name in READERS if name != "turtle"])
def test_line_of_1_gb_is_rejected(reader):
    """The file is sparse after its first 10 kB, which determine the format."""
    statement, start = READERS[reader]
    with Path("in").open("w") as file:
        file.write(start + "a" * 10_000)
        file.truncate(1 << 30)
    assert "over the limit" in get_rejection_message(statement)


@pytest.mark.parametrize("reader", DECOMPRESSING_READERS)
def test_compression_bomb_of_blank_lines_is_rejected(reader):
    statement, start = READERS[reader]
    Path("in").write_bytes(gzip.compress(start.encode()) + make_bomb(gzip.compress, b"\n"))
    assert "the limit of" in get_rejection_message(statement)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress])
def test_compression_bomb_after_valid_entities_is_rejected(compress):
    valid_lines = "".join(ENTITY_LINE.replace("Ulm", os.urandom(999).hex()) for _ in range(50))
    Path("in").write_bytes(compress(valid_lines.encode()) + make_bomb(compress, b" "))
    assert "compression bomb" in get_rejection_message("for item in kge.read('in'): pass")


@pytest.mark.parametrize(
    ("reader", "filler", "message"),
    [
        ("entities", b" ", "64 MB"),
        ("entities", b"\r\n", "10,000 lines"),
        ("entities", b"{}\n", "10,000 lines"),
        ("entities", b"[", "64 MB"),
        ("entities", b'{"a":', "100 levels"),
        ("table", b"\n", "blank lines"),
        ("table", b"x\n", "malformed rows"),
        ("ids", b" \n", "blank lines"),
        ("ids", b"x\n", "malformed rows"),
    ],
)
def test_endless_pipe_is_rejected(reader, filler, message):
    statement, start = READERS[reader]
    create_endless_pipe("in", start.encode(), filler)
    assert message in get_rejection_message(statement)


def test_copying_a_pipe_for_rereading_stops_at_the_input_limit():
    create_endless_pipe("in", ENTITY_LINE.encode(), b"\n")
    assert "10,000 lines" in get_rejection_message(
        "kge.evaluate_hidden('in', 'de', config='offline')"
    )


DEEPLY_NESTED_JSON = '{"a":' + "[" * 400_000 + "]" * 400_000 + "}\n"


@pytest.mark.parametrize(
    ("reader", "content", "message"),
    [
        ("classes", DEEPLY_NESTED_JSON, "in:1: JSON is nested too deeply"),
        ("classes", "{\n" + '"a":{' * 1_000_000, "in:2: JSON is nested past the limit"),
        ("corpus", DEEPLY_NESTED_JSON, "in:1: JSON is nested too deeply"),
        ("benchmark", DEEPLY_NESTED_JSON, "in:1: JSON is nested too deeply"),
        ("gold links", DEEPLY_NESTED_JSON, "in:1: JSON is nested too deeply"),
        ("configuration", "a = " + "[" * 100_000, "nested past the limit"),
        ("configuration", "a." * 100_000 + "a = 1", "nested past the limit"),
        ("configuration", "a = " + "{a.a.a.a.a = " * 300 + "1" + "}" * 300, "nested past"),
    ],
    ids=lambda value: value[:14],
)
def test_deep_nesting_is_rejected(reader, content, message):
    Path("in").write_text(content)
    assert message in get_rejection_message(READERS[reader][0])


@pytest.mark.parametrize(
    ("reader", "content"),
    [
        ("corpus", f"# a{' ' * 900_000}b\n# a = b{' ' * 900_000}c\n"),
        ("table", "".join(f"1,en,Ulm,alias {n}\n" for n in range(100_000))),
        ("ids", f"http://{'/' * 490}\n" * 20_000),
    ],
    ids=["comments", "aliases", "urls"],
)
def test_parsing_time_is_not_quadratic(reader, content):
    """The last line is invalid, so its error proves that it was reached within the CPU limit."""
    statement, start = READERS[reader]
    Path("in").write_text(start.replace("label", "label,aliases") + content + "\0")
    assert "not UTF-8" in get_rejection_message(statement)


def test_run_stopped_by_a_compression_bomb_resumes_with_the_fixed_file():
    items = [
        {"id": f"Q{n}", "labels": dict.fromkeys(["en", "fr"], "Ulm"), "x": os.urandom(9999).hex()}
        for n in range(1, 301)
    ]
    valid_stream = gzip.compress(write_items("in", items[:250]).read_bytes(), 1)
    Path("in").write_bytes(valid_stream + make_bomb(gzip.compress, b" "))
    options = {"inputs": "in", "to": "de", "config": "offline", "run": "run", "min_confidence": 0}
    stopped_run = kge.enhance(**options)
    assert "compression bomb" in stopped_run.summary.stopped
    assert len(list(stopped_run.proposals())) == 250
    write_items("in", items)
    assert [proposal.entity for proposal in kge.enhance(**options).proposals()] == [
        item["id"] for item in items
    ]


def compress_chunks(chunks):
    compressor = zlib.compressobj(wbits=31)
    return (compressor.compress(chunk) + compressor.flush(zlib.Z_SYNC_FLUSH) for chunk in chunks)


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
@pytest.mark.parametrize(
    ("arguments", "max_megabytes"), [("'Q1'", 64), ("sparql='SELECT ?item {}'", 256)]
)
def test_endless_response_is_rejected_without_retry(arguments, max_megabytes, encoding, serve):
    def respond(request):
        spaces = repeat(b" " * MEGABYTE)
        body = compress_chunks(spaces) if encoding == "gzip" else spaces
        return Response(body, headers=[("Content-Encoding", encoding)])

    server = serve(respond)
    message = get_rejection_message(
        f"list(kge.read({arguments}, settings={make_wikidata_settings(server)}))"
    )
    assert f"reply over {max_megabytes} MB" in message
    assert len(server.requests) == 1


def test_compression_bomb_response_is_rejected(serve):
    response = Response(make_bomb(gzip.compress, b" "), headers=[("Content-Encoding", "gzip")])
    settings = make_wikidata_settings(serve(lambda request: response))
    assert "reply over 64 MB" in get_rejection_message(f"list(kge.read('Q1', settings={settings}))")


def delay_chunks(chunks, delay_seconds):
    for chunk in chunks:
        yield chunk
        time.sleep(delay_seconds)


def test_response_below_minimum_rate_is_aborted_but_a_single_pause_is_allowed(serve, monkeypatch):
    monkeypatch.setattr(http, "_GRACE_PERIOD_SECONDS", 0.1)
    slow_server = serve(lambda request: delay_chunks(repeat(b" "), 0.02))
    with pytest.raises(InputError, match="under 1 kB a second"):
        list(kge.read("Q1", settings=make_wikidata_settings(slow_server)))
    assert len(slow_server.requests) == 1
    text = json.dumps({"entities": {"Q1": {"id": "Q1"}}})
    pausing_server = serve(lambda request: delay_chunks([text[:9], text[9:]], 0.3))
    assert [
        entity.id for entity in kge.read("Q1", settings=make_wikidata_settings(pausing_server))
    ] == ["Q1"]


def test_stalled_response_times_out(serve):
    settings = make_wikidata_settings(serve(lambda request: delay_chunks(repeat(b" "), 1)))
    settings["wikibase"] |= {"timeout": 0.1, "attempts": 2}
    with pytest.raises(InputError, match="timed out"):
        list(kge.read("Q1", settings=settings))


def test_deeply_nested_response_is_rejected(serve):
    settings = make_wikidata_settings(serve(lambda request: DEEPLY_NESTED_JSON))
    assert "garbled reply" in get_rejection_message(f"list(kge.read('Q1', settings={settings}))")


def write_workbook(name, member, chunks):
    """Write a workbook whose zip member `member`, which holds the cells, consists of `chunks`."""
    if name.endswith(".xlsx"):
        openpyxl.Workbook().save("empty.xlsx")
        with zipfile.ZipFile("empty.xlsx") as empty_workbook:
            contents_by_path = {
                path: empty_workbook.read(path)
                for path in empty_workbook.namelist()
                if path != member
            }
    else:
        mime_type = "application/vnd.oasis.opendocument.spreadsheet"
        contents_by_path = {"mimetype": mime_type, "META-INF/manifest.xml": "<manifest:manifest/>"}
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in contents_by_path.items():
            archive.writestr(path, content)
        with archive.open(member, "w") as file:
            file.writelines(chunk.encode() for chunk in chunks)


def make_xlsx(row, text_chunks):
    """Return `write_workbook` arguments for a sheet with text in column 78 of `row`."""
    start = f'<worksheet><sheetData><row r="1"><c r="A1"><v>1</v></c></row><row r="{row}">'
    start += f'<c r="BZ{row}" t="inlineStr"><is><t>'
    end = "</t></is></c></row></sheetData></worksheet>"
    return "in.xlsx", "xl/worksheets/sheet1.xml", chain([start], text_chunks, [end])


def make_ods(row_count, text_chunks):
    """Return `write_workbook` arguments for `row_count` rows of 78 identical text cells."""
    start = (
        '<office:document-content><table:table table:name="Sheet">'
        f'<table:table-row table:number-rows-repeated="{row_count}">'
        '<table:table-cell table:number-columns-repeated="78" office:value-type="string"><text:p>'
    )
    end = "</text:p></table:table-cell></table:table-row></table:table></office:document-content>"
    return "in.ods", "content.xml", chain([start], text_chunks, [end])


@pytest.mark.parametrize("make_workbook", [make_xlsx, make_ods])
@pytest.mark.parametrize(
    ("row_count", "megabytes"), [(2, 300), (1_000_000, 0)], ids=["zip", "cells"]
)
def test_workbook_that_exceeds_resource_limits_is_rejected(make_workbook, row_count, megabytes):
    name, *content = make_workbook(2, ["Köln"])
    write_workbook(name, *content)
    ((sheet_name, text),) = read_worksheets(Path(name))
    assert (sheet_name, text.splitlines()[1].split(",")[77]) == (f"{name}[Sheet]", "Köln")
    write_workbook(*make_workbook(row_count, chain("x", repeat("a" * MEGABYTE, megabytes))))
    statement = READERS["sheet"][0].replace("'in'", repr(name))
    assert "over the limit of memory or time" in get_rejection_message(statement)
