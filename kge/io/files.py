"""Atomic file output, file digests and JSON encoding."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import msgspec

from kge.errors import InputError, RunError

PathLike = str | os.PathLike[str]


@contextmanager
def open_atomic(path: Path) -> Iterator[TextIO]:
    """Open a temporary file that replaces `path` on success, so `path` is never partly written."""
    temporary_path = path.with_name(f".{path.name}.partial")
    try:
        try:
            with temporary_path.open("w", encoding="utf-8", newline="") as file:
                yield file
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}.") from error


def create_directory(directory: Path) -> None:
    """Create `directory` and its parents, or raise `InputError`."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the directory {directory}: {error.strerror}.") from error


def hash_file(path: Path) -> str:
    """Return the SHA-256 digest of the file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def encode_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def encode_json_line(value: object) -> str:
    return encode_json(value) + "\n"


def write_json_lines(path: Path, values: Iterable[object]) -> None:
    with open_atomic(path) as file:
        file.writelines(map(encode_json_line, values))


def format_json(value: object) -> str:
    return msgspec.json.format(encode_json(value), indent=2)


def write_json(path: Path, value: object) -> None:
    with open_atomic(path) as file:
        file.write(format_json(value) + "\n")
