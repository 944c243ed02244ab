"""Files and pipes as decompressed byte streams."""

import io
import sys
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from kge.errors import InputError
from kge.graph.json_objects import split_objects
from kge.io.compression import get_compressed_position, open_decompressed
from kge.io.lines import (
    MAX_IN_MEMORY_BYTES,
    MAX_LINE_LENGTH,
    NumberedLine,
    get_encoding,
    read_stream_lines,
    transcode_to_utf8,
)

_HEAD_BYTES = 1 << 16
_BUFFER_BYTES = 1 << 17


class Stream(ABC):
    """A file or a pipe. `fingerprint`, `origin` and `size` (in bytes) are as in `Input`."""

    fingerprint: str | None = None
    origin: str | None = None
    size = 0

    def __init__(self, name: str, encoding: str | None) -> None:
        self.name = name
        with self.open() as file:
            self.head = file.peek(_HEAD_BYTES)[:_HEAD_BYTES]  # For format detection.
        self.encoding = get_encoding(self.head, encoding)

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """Open the decompressed content, and convert read errors to `InputError`."""
        try:
            with self._open_content() as file:
                yield file
        except OSError as error:
            raise create_read_error(self.name, error) from error

    def read_lines(self, max_line_length: int = MAX_LINE_LENGTH) -> Iterator[NumberedLine]:
        """Yield the lines of text that will be held in memory."""
        with self.open() as file:
            yield from read_stream_lines(
                file, self.name, MAX_IN_MEMORY_BYTES, max_line_length, encoding=self.encoding
            )

    def get_path(self) -> Path:
        """Return the absolute path, for a reader that needs random access or a second pass."""
        if not self.origin:
            raise InputError(f"{self.name} must be a file for this format, and not a pipe.")
        return Path(self.origin)

    def read_bytes(self, max_bytes: int = MAX_IN_MEMORY_BYTES) -> bytes:
        with self.open() as file:
            data = b"".join(islice(iter(partial(file.read, 1 << 20), b""), (max_bytes >> 20) + 1))
        if len(data) > max_bytes:
            raise InputError(f"{self.name} is over the limit of {max_bytes >> 20} MB.")
        return data

    @contextmanager
    def open_utf8(self) -> Iterator[io.BufferedReader]:
        """Open the content for a parser that reads only UTF-8 bytes."""
        with self.open() as file:
            is_utf8 = self.encoding.startswith("utf-8")
            yield file if is_utf8 else transcode_to_utf8(file, self.name, self.encoding)

    @abstractmethod
    def _open_content(self) -> AbstractContextManager[io.BufferedReader]: ...

    @abstractmethod
    def get_position(self) -> int:
        """Return the part of `size` that has been read. The stream must be open."""

    def make_rewindable(self) -> None:  # noqa: B027
        """Prepare JSON content to be opened again. Other formats are held in memory instead."""


class FileStream(Stream):
    def __init__(self, path: Path, encoding: str | None) -> None:
        if path.is_dir():
            raise InputError(f"{path} is a directory. Pass the files in it, as in {path}/*.json.")
        self._path = path
        super().__init__(str(path), encoding)
        status = path.stat()
        self.origin, self.size = str(path.resolve()), status.st_size
        self.fingerprint = f"{self.origin} {status.st_size} {status.st_mtime_ns}"

    @contextmanager
    def _open_content(self) -> Iterator[io.BufferedReader]:
        file: Any = self._path.open("rb", _BUFFER_BYTES)
        with file, open_decompressed(file) as self._content:
            yield self._content

    def get_position(self) -> int:
        return get_compressed_position(self._content)


class PipeStream(Stream):
    """Standard input or a named pipe. It has a `size` only once it is copied for rereading."""

    def __init__(self, pipe: Any, name: str, encoding: str | None) -> None:
        self._content: Any = open_decompressed(pipe)
        super().__init__(name, encoding)

    def _open_content(self) -> AbstractContextManager[io.BufferedReader]:
        if self.size:
            self._content.seek(0)
        return nullcontext(self._content)

    def get_position(self) -> int:
        return int(self._content.tell()) if self.size else 0

    def make_rewindable(self) -> None:
        if self.size:
            return
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, copy.close)

        def copy_line(max_bytes: int) -> bytes:
            line: bytes = self._content.readline(max_bytes)
            copy.write(line)
            return line

        try:
            # Splitting enforces the input limits, so that oversized input cannot fill the disk.
            for _ in split_objects(copy_line, self.name):
                pass
        except OSError as error:
            raise InputError(f"Cannot copy {self.name} to a temporary file: {error}") from error
        self.size, self._content = copy.tell(), copy


def open_stream(path: Path, encoding: str | None = None) -> Stream:
    if str(path) == "-":
        return PipeStream(sys.stdin.buffer, "stdin", encoding)
    if path.is_fifo():
        return PipeStream(path.open("rb"), str(path), encoding)
    return FileStream(path, encoding)


def create_read_error(name: str, error: OSError, line_number: int = 0) -> InputError:
    """Return the error for a failed read. `line_number` is the last intact line, if known."""
    if error.strerror:  # Set by the operating system, but not by decompression.
        return InputError(f"Cannot read {name}: {error.strerror}.")
    location = f" after line {line_number}" if line_number else ""
    return InputError(f"{name} is truncated or corrupt{location}: {error}.")
