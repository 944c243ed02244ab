"""Splitting of a byte stream into its top-level JSON objects, without parsing them.

Dumps and JSON Lines have one object per line, which is the fast path. Any other layout (indented
API responses, arrays on one line) is scanned for balanced braces.
"""

import codecs
import re
from collections.abc import Callable, Iterator

from kge.errors import InputError

MAX_OBJECT_BYTES = 64 << 20
MAX_DEPTH = 100
# Consecutive lines without a quotation mark: blank lines, or text that is not JSON.
MAX_NON_JSON_LINES = 10_000
_MAX_CHUNK_BYTES = 8 << 20  # Larger than any entity: Wikidata limits a page to about 4 MB.
_SEPARATOR_BYTES = b"[], \t\r\n"  # What may occur between top-level objects.
_NON_SEPARATOR = re.compile(b"[^%s]" % re.escape(_SEPARATOR_BYTES))
# Matches up to the next brace outside a string, and captures that brace if there is one.
_NEXT_BRACE = re.compile(rb'(?:[^"{}]++|"(?:[^"\\\n]++|\\.)*+")*+([{}]?)')


def split_objects(
    read_line: Callable[[int], bytes], input_name: str
) -> Iterator[tuple[int, bytes]]:
    """Yield the first line number and the bytes of each object. `read_line` is a `readline` method.

    Text that is not an object is yielded too, for the parser to report. A `{"` in the first
    column always starts an object, so a truncated line does not invalidate the next one.
    """
    scanner = _BraceScanner(input_name)
    line_number, is_line_start = 0, True
    non_json_line_count = non_json_byte_count = 0
    while chunk := read_line(_MAX_CHUNK_BYTES):
        line_number += is_line_start
        if line_number == 1:
            chunk = chunk.removeprefix(codecs.BOM_UTF8)
        if b'"' in chunk:
            non_json_line_count = non_json_byte_count = 0
        else:
            non_json_line_count += 1
            non_json_byte_count += len(chunk)
        is_object_start = is_line_start and chunk.startswith(b'{"')
        is_line_start = chunk.endswith(b"\n")
        if is_object_start:
            yield from scanner.flush()
            stripped_chunk = chunk.rstrip(b", \t\r\n")
            if is_line_start and stripped_chunk.endswith(b"}"):  # The fast path.
                yield line_number, stripped_chunk
                continue
        yield from scanner.feed(chunk, line_number)
        if len(scanner.buffer) > MAX_OBJECT_BYTES:
            raise InputError(
                f"{input_name}:{scanner.start_line_number}: one JSON value is over the limit of "
                f"{MAX_OBJECT_BYTES >> 20} MB. Write one entity per line."
            )
        if non_json_line_count > MAX_NON_JSON_LINES or non_json_byte_count > MAX_OBJECT_BYTES:
            raise InputError(
                f"{input_name}:{line_number}: over the limit of {MAX_NON_JSON_LINES:,} lines or "
                f"{MAX_OBJECT_BYTES >> 20} MB of consecutive text without JSON."
            )
    yield from scanner.flush()


def split_line(line: bytes) -> list[bytes]:
    """Split a line of concatenated objects, such as `cat` produces from two API responses."""
    scanner = _BraceScanner("")
    try:
        return [data for _, data in (*scanner.feed(line, 0), *scanner.flush())]
    except InputError:
        return [line]


class _BraceScanner:
    """Buffers bytes, and yields an object whenever its braces balance."""

    def __init__(self, input_name: str) -> None:
        self._name = input_name
        self.buffer = bytearray()
        self.start_line_number = 0
        self._offset = self._depth = 0  # The scan position in `buffer`, and its brace depth.

    def feed(self, chunk: bytes, line_number: int) -> Iterator[tuple[int, bytes]]:
        if not self.buffer:
            self.start_line_number = line_number
            chunk = chunk.lstrip(_SEPARATOR_BYTES)
        self.buffer += chunk
        while (match := _NEXT_BRACE.match(self.buffer, self._offset)) and match[1]:
            self._offset = match.end()
            self._depth += 1 if match[1] == b"{" else -1
            if self._depth > MAX_DEPTH:
                raise InputError(
                    f"{self._name}:{line_number}: "
                    f"JSON is nested past the limit of {MAX_DEPTH} levels."
                )
            if self._depth <= 0:
                yield self.start_line_number, bytes(self.buffer[: self._offset])
                self._discard_prefix(self._offset)
                self.start_line_number = line_number
        if match:
            self._offset = match.end()
        if chunk.endswith(b"\n"):
            self._offset = len(self.buffer)  # A JSON string cannot span lines.
            if self._depth == 0:
                yield from self.flush()

    def flush(self) -> Iterator[tuple[int, bytes]]:
        """Yield any buffered bytes, which are not a complete object."""
        if self.buffer:
            yield self.start_line_number, bytes(self.buffer).rstrip()
            self._discard_prefix(len(self.buffer))

    def _discard_prefix(self, byte_count: int) -> None:
        """Discard the first `byte_count` bytes and any separators that follow them."""
        next_value = _NON_SEPARATOR.search(self.buffer, byte_count)
        del self.buffer[: next_value.start() if next_value else None]
        self._offset = self._depth = 0
