"""Reading and validation of the model files that `kge learn` writes."""

import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec

from kge.errors import InputError

_MAX_DECOMPRESSED_BYTES = 256 << 20
_FORMAT_ERRORS = (
    *(zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError),
    *(KeyError, msgspec.DecodeError),  # A missing archive member, and invalid JSON.
)


@contextmanager
def translate_model_errors(path: Path) -> Iterator[None]:
    """Convert the errors from reading, decompressing and decoding `path` to `InputError`."""
    try:
        yield
    except _FORMAT_ERRORS as error:
        raise InputError(
            f"{path} is corrupt, or was not written by `kge learn`: {error}."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def read_model_data(file: IO[bytes] | io.BufferedIOBase, path: Path) -> bytes:
    """Return the decompressed content of `file`, which is the model at `path` or a part of it."""
    data = file.read(_MAX_DECOMPRESSED_BYTES + 1)
    if len(data) > _MAX_DECOMPRESSED_BYTES:
        raise InputError(f"{path} is over the limit of {_MAX_DECOMPRESSED_BYTES >> 20} MB.")
    return data


def check_format_version(path: Path, version: int, max_version: int) -> None:
    if version > max_version:
        raise InputError(
            f"{path} has format version {version}, from a later kge. "
            "Upgrade kge, or run `kge learn` again."
        )


def check_model_name(path: Path, language: str, suffix: str) -> None:
    """Raise `InputError` unless `path` is named after the model's `language`."""
    if path.name != (expected_name := language + suffix):
        raise InputError(f"{path} contains a model for {language}. Rename it to {expected_name}.")
