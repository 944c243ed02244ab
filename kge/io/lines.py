"""Decoding of text input, and size-limited reading of lines from possibly compressed files.

All text is decoded strictly, and no code page is guessed: a wrong guess would corrupt names.
"""

import codecs
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import msgspec

from kge.errors import ConfigError, InputError
from kge.io.compression import open_decompressed

MAX_LINE_LENGTH = 1_000_000
# Consecutive blank lines. A spreadsheet has this many rows, and may save them all.
MAX_BLANK_LINES = 1 << 20
MAX_IN_MEMORY_BYTES = 256 << 20  # For a file whose entire content is held in memory.
JSON_TOO_DEEP_MESSAGE = "JSON is nested too deeply to read"

_ENCODING_EXAMPLES = "cp1252 (Western European), cp1251 (Cyrillic) or cp932 (Japanese)"

NumberedLine = tuple[int, str]  # Line numbers start at 1.


def validate_encoding(encoding: str) -> str:
    """Return Python's name for the text encoding `encoding`, or raise `ConfigError`."""
    try:
        "a".encode(encoding)  # Unlike `codecs.lookup`, this rejects codecs such as base64.
    except (LookupError, ValueError) as error:
        raise ConfigError(
            f"--encoding {encoding!r} is unknown. Expected a name such as {_ENCODING_EXAMPLES}."
        ) from error
    return codecs.lookup(encoding).name


def get_encoding(head: bytes, encoding: str | None = None) -> str:
    """Return the Unicode encoding that the first bytes declare, else `encoding`, else UTF-8."""
    declared = json.detect_encoding(head)
    return validate_encoding(encoding) if encoding and declared == "utf-8" else declared


def decode_text(data: bytes, input_name: str, encoding: str | None = None) -> str:
    """Decode the content of `input_name`, keeping its line terminators."""
    try:
        text = data.decode(get_encoding(data, encoding))
    except UnicodeDecodeError as error:
        raise _create_encoding_error(input_name, _get_error_line_number(error), error) from error
    if "\0" in text:
        raise _create_binary_error(input_name, text.count("\n", 0, text.index("\0")) + 1)
    return text


def read_lines(
    path: Path, max_bytes: int | None = None, *, encoding: str | None = None
) -> Iterator[NumberedLine]:
    """Yield the lines of `path`, decompressed if necessary, without their line terminators."""
    try:
        with path.open("rb") as file, open_decompressed(file) as stream:
            yield from read_stream_lines(stream, str(path), max_bytes, encoding=encoding)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def read_stream_lines(
    stream: io.BufferedReader,
    input_name: str,
    max_bytes: int | None = None,
    max_line_length: int = MAX_LINE_LENGTH,
    *,
    encoding: str | None = None,
) -> Iterator[NumberedLine]:
    """Yield the lines of `stream` without their line terminators, then close it."""
    line_number = byte_count = blank_line_count = 0
    try:
        with io.TextIOWrapper(stream, get_encoding(stream.peek(4), encoding)) as text_stream:
            while line := text_stream.readline(max_line_length + 1):
                line_number += 1
                blank_line_count = blank_line_count + 1 if line.isspace() else 0
                byte_count += len(line.encode())
                if len(line) > max_line_length:
                    raise InputError(
                        f"{input_name}:{line_number}: "
                        f"over the limit of {max_line_length:,} characters."
                    )
                if blank_line_count > MAX_BLANK_LINES:
                    raise InputError(
                        f"{input_name}:{line_number}: over the limit of {MAX_BLANK_LINES:,} "
                        "consecutive blank lines."
                    )
                if "\0" in line:
                    raise _create_binary_error(input_name, line_number)
                if max_bytes and byte_count > max_bytes:
                    raise InputError(
                        f"{input_name} is over the limit of {max_bytes >> 20} MB. Split it."
                    )
                yield line_number, line.rstrip("\n")
    except UnicodeDecodeError as error:
        # The error refers to the buffer being decoded, which starts in the first unread line.
        raise _create_encoding_error(
            input_name, line_number + _get_error_line_number(error), error
        ) from error


def transcode_to_utf8(stream: IO[bytes], input_name: str, encoding: str) -> io.BufferedReader:
    return io.BufferedReader(_Utf8Transcoder(stream, input_name, encoding))


class _Utf8Transcoder(io.RawIOBase):
    def __init__(self, stream: IO[bytes], input_name: str, encoding: str) -> None:
        self._reader = codecs.getreader(encoding)(stream)
        self._input_name = input_name
        self._line_count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            text = self._reader.read(len(buffer) // 4)  # A character has at most 4 bytes.
        except UnicodeDecodeError as error:
            line_number = self._line_count + _get_error_line_number(error)
            raise _create_encoding_error(self._input_name, line_number, error) from error
        self._line_count += text.count("\n")
        data = text.encode()
        buffer[: len(data)] = data
        return len(data)


def _get_error_line_number(error: UnicodeDecodeError) -> int:
    """Return the line number of the invalid byte within the bytes that were being decoded."""
    return len(error.object[: error.start + 1].splitlines())


def describe_encoding_error(encoding: str) -> str:
    """Return the probable cause of a failure to decode with `encoding`, and its fix."""
    if encoding == "utf-8":
        cause = 'not UTF-8 text. Its encoding is probably a legacy code page, as in Excel\'s "CSV"'
    else:
        cause = "the text is truncated, or not in the declared encoding"
    return f"{cause}. Pass the encoding with --encoding, such as {_ENCODING_EXAMPLES}."


def _create_encoding_error(
    input_name: str, line_number: int, error: UnicodeDecodeError
) -> InputError:
    return InputError(f"{input_name}:{line_number}: {describe_encoding_error(error.encoding)}")


def _create_binary_error(input_name: str, line_number: int) -> InputError:
    return InputError(f"{input_name}:{line_number}: not UTF-8 text: it contains a null byte.")


def read_json_lines[T](path: Path, value_type: type[T], encoding: str | None = None) -> list[T]:
    return [
        decode_json(line, value_type, f"{path}:{line_number}")
        for line_number, line in read_lines(path, MAX_IN_MEMORY_BYTES, encoding=encoding)
        if line.strip()
    ]


def decode_json[T](text: str, value_type: type[T], location: str) -> T:
    """Decode one line of JSON Lines, or raise an `InputError` that starts with `location`."""
    try:
        return msgspec.json.decode(text, type=value_type, strict=False)
    except msgspec.DecodeError as error:
        is_object = isinstance(error, msgspec.ValidationError) and text.lstrip().startswith("{")
        hint = "" if is_object else " Write one JSON object per line."
        raise InputError(f"{location}: {error}.{hint}") from error
    except RecursionError as error:
        raise InputError(f"{location}: {JSON_TOO_DEEP_MESSAGE}.") from error
