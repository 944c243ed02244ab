"""Reopens the input of a run, and verifies that it is still what the run read."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from kge.errors import ExportError, InputError
from kge.graph.format_detection import (
    Inputs,
    list_input_paths,
    open_endpoint,
    open_inputs,
    to_input_list,
)
from kge.graph.inputs import ENDPOINT_ORIGIN, LIVE_ORIGIN, Input
from kge.graph.reader import EntityReader
from kge.graph.settings import InputSettings
from kge.graph.wikibase import WikibaseClient
from kge.io.files import PathLike
from kge.io.run_files import CONFIG_FILE
from kge.settings import read_toml
from kge.storage.run_directory import Run
from kge.storage.run_store import RunStore
from kge.storage.state import RunState


class RunInput(NamedTuple):
    local_inputs: list[Input]
    is_live: bool  # Whether the run also fetched entities from a Wikibase.


def load_run_state(store: RunStore) -> RunState:
    state = store.load_state()
    assert state  # A run with results has saved its state.
    return state


def list_run_input_paths(run: Run, state: RunState, replacement: Inputs = ()) -> list[PathLike]:
    """Return everything that may name a file that `run` read: inputs, classes, glossaries."""
    origins = [origin.removeprefix(f"{LIVE_ORIGIN}:") for origin in _list_origins(state)]
    settings = _iter_strings(read_toml(run.folder / CONFIG_FILE))
    return [
        *origins,
        *state.inputs,
        *list_input_paths(replacement),
        *(text for text in settings if "." in text or "/" in text),
    ]


def reopen_input(
    run: Run, store: RunStore, client: WikibaseClient, replacement: Inputs = ()
) -> RunInput:
    """Open `replacement`, or else the files that `run` read, with the run's input settings."""
    config_path = run.folder / CONFIG_FILE
    settings = InputSettings.parse(read_toml(config_path).get("input", {}), str(config_path))
    state = load_run_state(store)
    if settings.endpoint:
        return RunInput([open_endpoint(settings, client.contact, store.iter_entity_ids())], False)
    if replacement := to_input_list(replacement):
        inputs = open_inputs(replacement, client, settings=settings)
        local_inputs = [input_ for input_ in inputs if not input_.is_live]
        return RunInput(local_inputs, len(local_inputs) < len(inputs))
    if not state.origins or None in state.origins:
        raise InputError(
            "The run's input cannot be reopened, for example because it was a pipe. "
            "Specify it with --input."
        )
    origins = _list_origins(state)
    paths = [Path(origin) for origin in origins if not origin.startswith(LIVE_ORIGIN)]
    if missing_paths := [path for path in paths if not path.is_file()]:
        raise InputError(
            f"The run's input {missing_paths[0]} no longer exists. Specify its path with --input."
        )
    inputs = open_inputs(paths, client, settings=settings) if paths else []
    return RunInput(inputs, len(paths) < len(origins))


def check_input_unchanged(run_input: RunInput, state: RunState) -> None:
    """Raise `ExportError` unless the input has the records that the run read, and no others.

    A run that fetched entities is exempt: a live graph keeps changing, but keeps its IDs.
    """
    if any(origin.startswith((LIVE_ORIGIN, ENDPOINT_ORIGIN)) for origin in _list_origins(state)):
        return
    if run_input.is_live:
        return
    inputs = run_input.local_inputs
    names = [input_.name for input_ in inputs]
    # The checksum covers notices, which include the name that the run knew the input by.
    for input_, stored_name in zip(inputs, state.inputs, strict=False):
        input_.make_rewindable()
        input_.name = stored_name
    reader = EntityReader(inputs)
    has_read_all = bool(state.consumed_input_identity and not state.consumed_input_identity[0])
    if not reader.seek(state.position) or (has_read_all and next(reader, None)):
        raise ExportError(
            f"{', '.join(names[:3])} has changed since the run, so its IDs may now name other "
            "entities. Nothing was written. Run `kge enhance` on it again, or pass the original "
            "with --input."
        )
    for input_, name in zip(inputs, names, strict=True):
        input_.name = name


def _list_origins(state: RunState) -> list[str]:
    return [line for origin in state.origins if origin for line in origin.split("\n")]


def _iter_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for child in value.values() if isinstance(value, Mapping) else value:
            yield from _iter_strings(child)
