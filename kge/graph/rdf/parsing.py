"""Parsing of RDF files into quads, without any request and without reading another file."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import IO, Any, cast

from lxml import etree
from pyoxigraph import Quad, RdfFormat, parse

from kge.errors import InputError
from kge.graph.json_objects import MAX_DEPTH
from kge.graph.streams import Stream
from kge.io.lines import decode_text, describe_encoding_error

# Resolves relative IRIs. Unlike the file's own URL, it stays the same when the file moves.
PLACEHOLDER_BASE = "https://relative.invalid/"

_SCHEMA_CONTEXT_URL = re.compile(r"https?://schema\.org(?:/(?:docs/jsonldcontext\.json(?:ld)?)?)?")
_SCHEMA_CONTEXT = {"@vocab": "http://schema.org/", "id": "@id", "type": "@type"}
_ERROR_PREFIX = re.compile(r"^Parser error (?:at|between) line [^:]*: ")


def get_rdf_format(syntax: str) -> RdfFormat:
    return cast("RdfFormat", RdfFormat.from_extension(syntax))


class RdfFile:
    def __init__(self, stream: Stream, syntax: str) -> None:
        self.stream = stream
        self.syntax = syntax
        self.prefixes: dict[str, str] = {}  # Set once `read_quads` is exhausted.

    def read_quads(self) -> Iterator[Quad]:
        try:
            if self.syntax == "rdf":
                yield from self._read_xml_quads()
            elif self.syntax == "jsonld":
                document = self._inline_contexts(self.load_json())
                yield from self._parse(json.dumps(document).encode())
            else:
                with self.stream.open_utf8() as file:
                    if file.peek(3).startswith(codecs.BOM_UTF8):
                        file.read(3)
                    yield from self._parse(_DepthLimitedReader(file))
        except (SyntaxError, MemoryError) as error:  # The latter is for an overlong token.
            raise self._create_error(error, getattr(error, "lineno", None)) from error

    def load_json(self) -> Any:
        name = self.stream.name
        try:
            return json.loads(decode_text(self.stream.read_bytes(), name, self.stream.encoding))
        except json.JSONDecodeError as error:
            raise InputError(f"{name}:{error.lineno}: invalid JSON: {error.msg}.") from error
        except (RecursionError, ValueError) as error:
            raise InputError(f"{name}: JSON is too deeply nested or too large to read.") from error

    def load_xml(self) -> etree._Element:
        """Return the root element. libxml2 limits its depth and the expansion of entities."""
        encoding = self.stream.encoding
        data = self.stream.read_bytes()
        is_unicode = encoding.startswith("utf")  # If so, the XML declaration takes precedence.
        parser = etree.XMLParser(
            resolve_entities="internal", no_network=True, encoding=None if is_unicode else "utf-8"
        )
        if not is_unicode:
            data = decode_text(data, self.stream.name, encoding).encode()
        try:
            return etree.fromstring(data, parser)
        except etree.XMLSyntaxError as error:
            raise self._create_error(error, error.lineno) from error

    def _parse(self, data: Any) -> Iterator[Quad]:
        quads = parse(data, get_rdf_format(self.syntax), base_iri=PLACEHOLDER_BASE)
        yield from quads
        self.prefixes = quads.prefixes

    def _read_xml_quads(self) -> Iterator[Quad]:
        root = self.load_xml()
        try:
            yield from self._parse(etree.tostring(root, encoding="utf-8"))
        except SyntaxError as error:
            # The parser reports no position, so find the first node that fails on its own.
            for node in root.iterchildren("*"):
                try:
                    list(self._parse(etree.tostring(node, encoding="utf-8", with_tail=False)))
                except SyntaxError:
                    raise self._create_error(error, node.sourceline) from error
            raise self._create_error(error, root.sourceline) from error

    def _inline_contexts(self, value: Any, depth: int = 0, *, is_context: bool = False) -> Any:
        """Return `value` with schema.org's context in place of its URL, and refuse other URLs."""
        if depth > MAX_DEPTH:
            raise InputError(f"{self.stream.name} is nested past the limit of {MAX_DEPTH} levels.")
        if isinstance(value, list):
            return [self._inline_contexts(item, depth + 1, is_context=is_context) for item in value]
        if isinstance(value, dict):
            return {
                key: self._inline_contexts(
                    item, depth + 1, is_context=key in {"@context", "@import"}
                )
                for key, item in value.items()
            }
        if not (is_context and isinstance(value, str)):
            return value
        if _SCHEMA_CONTEXT_URL.fullmatch(value):
            return _SCHEMA_CONTEXT
        raise InputError(
            f"{self.stream.name}: the remote context {value[:200]!r} is not fetched. "
            'Put its content under "@context".'
        )

    def _create_error(self, error: Exception, line_number: Any) -> InputError:
        location = f"{self.stream.name}:{line_number}" if line_number else self.stream.name
        message = _ERROR_PREFIX.sub("", getattr(error, "msg", None) or str(error))[:300]
        if re.search("Invalid UTF-8|Invalid bytes in character encoding", message):
            return InputError(f"{location}: {describe_encoding_error('utf-8')}")
        return InputError(f"{location}: invalid {get_rdf_format(self.syntax).name}: {message}")


class _DepthLimitedReader:
    """Limits the nesting of triple terms, which the parser follows until its stack overflows."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._depth = 0

    def read(self, byte_count: int) -> bytes:
        data = self._file.read(min(byte_count, 4096))
        if self._depth or b"(" in data:
            self._depth = max(0, self._depth + data.count(b"<<(") - data.count(b")>>"))
        if self._depth > MAX_DEPTH:
            raise SyntaxError(f"triple terms are nested past the limit of {MAX_DEPTH} levels")
        return data
