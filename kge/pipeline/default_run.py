"""Selects the run directory of a command without `--run`."""

import glob
import hashlib
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from kge.config.schema import Config
from kge.errors import InputError, RunError
from kge.graph.inputs import Input
from kge.graph.reader import EntityReader
from kge.io.credentials import replace_with_checksums
from kge.io.run_files import has_store
from kge.pipeline.identity import get_input_identity, get_job_identity, iter_differing_keys
from kge.storage.location import open_store
from kge.storage.run_directory import DEFAULT_RUNS_DIRECTORY
from kge.storage.state import RunState


class StoredRun(NamedTuple):
    directory: Path
    state: RunState


class RunLocation(NamedTuple):
    directory: Path
    # For a new run, the latest run of the same job over earlier content of the same files.
    predecessor: StoredRun | None = None


def find_default_run(inputs: Sequence[Input], config: Config, limit: int | None) -> RunLocation:
    """Return the directory in which repeating a command resumes its run.

    A file that was saved again or appended to resumes. One with other changes gets a new directory,
    and so does an input without a fingerprint, such as a pipe.
    """
    input_stem = Path(inputs[0].name).name.partition(".")[0].replace(" ", "-")[:40]
    prefix = "-".join([input_stem, *config.to[:5]])
    fingerprints = [input_.fingerprint or str(time.time_ns()) for input_ in inputs]
    identity = [fingerprints, get_job_identity(inputs, config), limit]
    digest = hashlib.sha256(msgspec.json.encode(identity, order="sorted")).hexdigest()[:8]
    directory = DEFAULT_RUNS_DIRECTORY / f"{prefix}-{digest}"
    while has_store(successor := get_successor_directory(directory)):
        directory = successor
    are_files = all(input_.fingerprint and Path(input_.name).is_file() for input_ in inputs)
    if has_store(directory) or not are_files:
        return RunLocation(directory)
    runs = _iter_runs_of_job(prefix, inputs, config, limit)
    latest = max(runs, key=lambda run: run.state.start_time, default=None)
    if latest and _can_resume(latest.state, inputs, limit):
        return RunLocation(latest.directory)
    return RunLocation(directory, latest)


def get_successor_directory(directory: Path) -> Path:
    """Return the directory for the same job and input with other models: NAME-v2, NAME-v3..."""
    name, _, version = directory.name.rpartition("-v")
    if version.isdecimal():
        return directory.with_name(f"{name}-v{int(version) + 1}")
    return directory.with_name(f"{directory.name}-v2")


def _iter_runs_of_job(
    prefix: str, inputs: Sequence[Input], config: Config, limit: int | None
) -> Iterator[StoredRun]:
    """Yield the default runs that have the same settings, `limit` and input paths."""
    job_identity, paths = (
        get_job_identity(inputs, config),
        _resolve(input_.name for input_ in inputs),
    )
    for directory in filter(has_store, DEFAULT_RUNS_DIRECTORY.glob(f"{glob.escape(prefix)}-*")):
        state = None
        with suppress(RunError), open_store(directory, upgrade=False) as store:
            state = store.load_state()
        if (
            state
            and _resolve(state.inputs) == paths
            and (state.input_identity or state.consumed_input_identity or [None])[0] == limit
            and not any(
                iter_differing_keys(replace_with_checksums(state.job_identity), job_identity)
            )
        ):
            yield StoredRun(directory, state)


def _can_resume(state: RunState, inputs: Sequence[Input], limit: int | None) -> bool:
    """Return whether `inputs` start with the records that the run has read."""
    if state.input_identity == get_input_identity(inputs, limit):
        return True
    try:
        return EntityReader(inputs, limit).seek(state.position)
    except InputError:  # The new run reports it.
        return False


def _resolve(names: Iterable[str]) -> list[Path]:
    return [Path(name).resolve() for name in names]
