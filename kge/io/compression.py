"""Transparent decompression. Corrupt data and decompression bombs raise `OSError`."""

import io
import os
import re
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from kge.io.files import open_atomic

COMPRESSION_SUFFIXES = frozenset({".gz", ".bz2", ".xz", ".zst"})

# Wikidata's JSON compresses about 10 to 1, and a decompression bomb 1,000 to 1 or more.
MAX_COMPRESSION_RATIO = 256

# Maximum output buffered before the ratio is enforced. It spans several bzip2 blocks, because
# the compressed position does not advance within a block.
_WINDOW_BYTES = 4 << 20
_CHUNK_BYTES = 128 << 10
# Small enough that a decompressor's read-ahead cannot satisfy the ratio for a whole window.
_COMPRESSED_BYTES_PER_READ = _WINDOW_BYTES // MAX_COMPRESSION_RATIO
# More threads would only wait for the parser, and each may hold blocks of up to 45 MB.
_MAX_BZIP2_THREADS = 4
# The group names are xopen's format names.
_MAGIC_NUMBER = re.compile(
    rb"(?P<gz>\x1f\x8b)|(?P<bz2>BZh[1-9])|(?P<xz>\xfd7zXZ)|(?P<zst>\x28\xb5\x2f\xfd|P\x2a\x4d\x18)"
)
# Empty bzip2 streams, then zero padding.
_VALID_TRAILER = re.compile(rb"(?:BZh.\x17rE8P\x90\0{4})*\0*")


def open_decompressed(file: io.BufferedReader) -> io.BufferedReader:
    """Return a decompressing reader, or `file` itself if it has no compression magic number."""
    if not (match := _MAGIC_NUMBER.match(file.peek(8))):
        return file
    if match.lastgroup == "bz2" and file.seekable():
        return io.BufferedReader(_ParallelBzip2Decompressor(file), _CHUNK_BYTES)
    return io.BufferedReader(_SequentialDecompressor(file, match.lastgroup), _CHUNK_BYTES)


@contextmanager
def open_compressed_output(path: Path) -> Iterator[IO[bytes]]:
    """Open `path` atomically, with compression if it ends in .gz, .bz2, .xz or .zst."""
    from xopen import xopen

    compression: Any = path.suffix[1:] if path.suffix in COMPRESSION_SUFFIXES else None
    with (
        open_atomic(path) as file,
        xopen(file.buffer, "wb", threads=0, format=compression) as stream,
    ):
        yield stream


def get_compressed_position(stream: io.BufferedReader) -> int:
    """Return the byte offset in the underlying file of a stream from `open_decompressed`."""
    return stream.raw.get_position() if isinstance(stream.raw, _Decompressor) else stream.tell()


class _Decompressor(io.RawIOBase, ABC):
    """Wraps a library's decompressing reader to enforce the ratio limit and unify its errors."""

    def __init__(self, file: io.BufferedReader, reader: Any) -> None:
        self._file = file
        self._reader = reader
        self._window: deque[memoryview] = deque()
        self._error: OSError | None = None
        self._is_exhausted = False

    @abstractmethod
    def get_position(self) -> int:
        """Return the number of compressed bytes consumed."""

    @abstractmethod
    def _read_trailer(self) -> bytes:
        """Return the first compressed bytes that the reader left unread."""

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self._reader.close()
        super().close()

    def readinto(self, buffer: Any) -> int:
        """Fill `buffer`. An error is raised only once the data before it has been returned."""
        if not self._window:
            self._fill_window()
        if not self._window:
            if self._error:
                raise self._error
            return 0
        chunk = self._window.popleft()
        if len(chunk) > len(buffer):
            self._window.appendleft(chunk[len(buffer) :])
            chunk = chunk[: len(buffer)]
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def _fill_window(self) -> None:
        """Buffer output until it is within `MAX_COMPRESSION_RATIO` of the input consumed."""
        byte_count, start_position = 0, self.get_position()
        while not (self._error or self._is_exhausted) and (chunk := self._read_chunk()):
            self._window.append(memoryview(chunk))
            byte_count += len(chunk)
            if byte_count <= MAX_COMPRESSION_RATIO * (self.get_position() - start_position):
                return
            if byte_count >= _WINDOW_BYTES:
                self._window.clear()
                self._error = OSError(
                    f"the compression ratio is over the limit of {MAX_COMPRESSION_RATIO} to 1, "
                    "which indicates a compression bomb. If you trust the file, decompress it first"
                )

    def _read_chunk(self) -> bytes:
        try:
            chunk: bytes = self._reader.read1(_CHUNK_BYTES)
        except Exception as error:  # noqa: BLE001 (each library defines its own exception types)
            self._error = OSError(str(error).rstrip(".!") or "decompression ran out of memory")
            return b""
        self._is_exhausted = not chunk
        # The libraries report end of file when a later stream has a corrupt header.
        if self._is_exhausted and not _VALID_TRAILER.fullmatch(self._read_trailer()):
            self._error = OSError("the remaining data cannot be decompressed")
        return chunk


class _SequentialDecompressor(_Decompressor):
    def __init__(self, file: io.BufferedReader, compression_format: str | None) -> None:
        from xopen import xopen

        self._counting_reader = _CountingReader(file)
        reader = xopen(
            cast("Any", self._counting_reader), "rb", threads=0, format=compression_format
        )
        super().__init__(file, reader)

    def get_position(self) -> int:
        return self._counting_reader.byte_count

    def _read_trailer(self) -> bytes:
        return self._file.read(_COMPRESSED_BYTES_PER_READ)


class _ParallelBzip2Decompressor(_Decompressor):
    def __init__(self, file: io.BufferedReader) -> None:
        import indexed_bzip2

        thread_count = min(os.cpu_count() or 1, _MAX_BZIP2_THREADS)
        super().__init__(file, indexed_bzip2.open(file.fileno(), parallelization=thread_count))
        # The reader's threads abort the process if Python exits while the file is partly read.
        weakref.finalize(self, self._reader.close)

    def get_position(self) -> int:
        return int(self._reader.tell_compressed()) // 8  # The library counts bits.

    def _read_trailer(self) -> bytes:
        # Bypass the buffer, which is stale because the reader has moved the file descriptor.
        raw_file: Any = self._file.raw
        raw_file.seek(self.get_position())
        return bytes(raw_file.read(_COMPRESSED_BYTES_PER_READ))


class _CountingReader(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.byte_count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(min(len(buffer), _COMPRESSED_BYTES_PER_READ))
        buffer[: len(data)] = data
        self.byte_count += len(data)
        return len(data)
