"""A per-user record of the files that runs have read, so that no output replaces one."""

import hashlib
import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from kge.io.resources import get_cache_directory
from kge.io.run_files import has_store

log = logging.getLogger(__name__)

_MAX_RUNS_PER_INPUT = 100


def register_inputs(paths: Iterable[Path], run_directory: Path) -> None:
    """Record that the run in `run_directory` has read `paths`."""
    try:
        for path in paths:
            directories = dict.fromkeys((run_directory.resolve(), *list_dependent_runs(path)))
            entry_path = _get_entry_path(path)
            entry_path.parent.mkdir(parents=True, exist_ok=True)
            encoded_paths = list(map(os.fsencode, directories))[:_MAX_RUNS_PER_INPUT]
            entry_path.write_bytes(msgspec.msgpack.encode(encoded_paths))
    except OSError as error:
        log.warning("Cannot record the run's inputs, so `-o` may replace them: %s", error)


def list_dependent_runs(path: Path) -> list[Path]:
    """Return the directories of the existing runs that have read `path`, the latest first."""
    with suppress(OSError, msgspec.DecodeError):
        names = msgspec.msgpack.decode(_get_entry_path(path).read_bytes(), type=list[bytes])
        return list(filter(has_store, (Path(os.fsdecode(name)) for name in names)))
    return []


def _get_entry_path(path: Path) -> Path:
    digest = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]
    return get_cache_directory(create=False) / "inputs" / digest
