"""Writes an `RdfPatch` into its file, or on its own as triples or a SPARQL update."""

import codecs
import json
import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from lxml import etree
from pyoxigraph import DefaultGraph, Quad, RdfFormat, parse, serialize

from kge.edits.write_back.rdf_patch import RdfPatch
from kge.errors import ExportError
from kge.graph.rdf.parsing import PLACEHOLDER_BASE, RdfFile, get_rdf_format

log = logging.getLogger(__name__)

_ESCAPED_BACKSLASH = re.compile(r"\\\\([uU]?)")
_RDF_ROOT_TAG = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}RDF"


def patch_rdf_file(file: RdfFile, patch: RdfPatch) -> Iterable[bytes]:
    """Append the additions to the original text, which keeps its comments and layout."""
    if patch.removed and file.syntax not in {"nt", "nq"}:
        log.warning("Corrections rewrite the file, so its comments and layout are not kept.")
        quads = (quad for quad in file.read_quads() if quad not in patch.removed)
        return [_serialize_quads(chain(quads, patch.added), file.syntax, file.prefixes)]
    if file.syntax == "rdf":
        return [_patch_xml(file, patch.added)]
    if file.syntax == "jsonld":
        return [_patch_json(file, patch.added)]
    return _patch_lines(file, patch)


def format_triples(patch: RdfPatch) -> bytes:
    """Return the additions as N-Triples, with a fourth term for those in a named graph."""
    _check_absolute_iris(patch.added)
    return _serialize_quads(patch.added, "nq")


def format_sparql_update(patch: RdfPatch) -> bytes:
    _check_absolute_iris([*patch.removed, *patch.added])
    operations = [
        f"{keyword} DATA {{\n{''.join(_iter_update_lines(quads))}}}"
        for keyword, quads in (("DELETE", patch.removed), ("INSERT", patch.added))
        if quads
    ]
    return (" ;\n".join(operations) + "\n").encode()


def _iter_update_lines(quads: Iterable[Quad]) -> Iterator[str]:
    for quad in quads:
        triple = _ESCAPED_BACKSLASH.sub(_escape_following_letter, f"{quad.triple} .")
        is_default = isinstance(quad.graph_name, DefaultGraph)
        yield f"  {triple}\n" if is_default else f"  GRAPH {quad.graph_name} {{ {triple} }}\n"


def _escape_following_letter(match: re.Match[str]) -> str:
    """SPARQL 1.1 decodes Unicode escapes before it parses, even after an escaped backslash."""
    return rf"\\\U{ord(match[1]):08X}" if match[1] else match[0]


def _check_absolute_iris(quads: Iterable[Quad]) -> None:
    if any(str(quad.subject).startswith(f"<{PLACEHOLDER_BASE}") for quad in quads):
        raise ExportError(
            "The input has relative IRIs and declares no base, so its changes cannot stand alone. "
            "Use --format input."
        )


def _serialize_quads(
    quads: Iterable[Quad], syntax: str, prefixes: dict[str, str] | None = None
) -> bytes:
    data = serialize(quads, format=get_rdf_format(syntax), prefixes=prefixes) or b""
    return data.replace(PLACEHOLDER_BASE.encode(), b"")


def _patch_lines(file: RdfFile, patch: RdfPatch) -> Iterator[bytes]:
    line = b"\n"
    with file.stream.open_utf8() as lines:
        for line in lines:
            yield _remove_quads(line, patch) if patch.removed else line
    terminator = b"\r\n" if b"\r\n" in file.stream.head else b"\n"
    if patch.added:
        yield b"" if line.endswith(b"\n") else terminator
        yield _serialize_quads(patch.added, file.syntax).replace(b"\n", terminator)


def _remove_quads(line: bytes, patch: RdfPatch) -> bytes:
    quads = list(parse(line.removeprefix(codecs.BOM_UTF8), RdfFormat.N_QUADS))
    remaining = [quad for quad in quads if quad not in patch.removed]
    return line if remaining == quads else _serialize_quads(remaining, "nq")


def _patch_xml(file: RdfFile, quads: list[Quad]) -> bytes:
    root = file.load_xml()
    additions = etree.fromstring(_serialize_quads(quads, "rdf"))
    if root.tag == _RDF_ROOT_TAG:
        root.extend(additions)
    else:  # A document with a single node may omit the root element.
        additions.insert(0, root)
        root = additions
    return etree.tostring(root.getroottree(), encoding="utf-8", xml_declaration=True) + b"\n"


def _patch_json(file: RdfFile, quads: list[Quad]) -> bytes:
    """Add expanded nodes, which mean the same under any context, to the top-level graph."""
    document: Any = file.load_json()
    nodes = json.loads(_serialize_quads(quads, "jsonld"))
    if isinstance(document, list):
        document += nodes
    elif document.keys() <= {"@context", "@graph"} and isinstance(document.get("@graph"), list):
        document["@graph"] += nodes
    else:
        context = {"@context": document.pop("@context")} if "@context" in document else {}
        node = document["@graph"] if document.keys() == {"@graph"} else document
        document = context | {"@graph": [node, *nodes]}
    return f"{json.dumps(document, ensure_ascii=False, indent=2)}\n".encode()
