"""The identity of a job, which decides whether a command may resume a stored run."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kge.config.schema import Config
from kge.errors import RunError
from kge.graph.format_detection import get_graph_id
from kge.graph.inputs import Input
from kge.io.credentials import replace_with_checksums
from kge.io.files import hash_file


def get_job_identity(inputs: Sequence[Input], config: Config) -> dict[str, Any]:
    """Return the settings that determine the votes.

    Ranking settings, the budget and call limits are excluded, so they may change on resume.
    """
    identity = config.model_dump(mode="json", include={"to", "fields", "audit", "skip"})
    early_stopping = config.asking.model_dump(mode="json", exclude_defaults=True)
    # Early stopping skips no question when aliases are requested.
    if early_stopping and "alias" not in config.requested_fields:
        identity["asking"] = early_stopping
    return identity | {
        "graph": get_graph_id(inputs, config.wikibase),
        "statements": config.wikibase.has_wikidata_ids,
        "classes": [_hash_file(config.classes)] if config.classes else [],
        "prompts": hash_prompt_files(config),
        "sources": replace_with_checksums(
            {name: settings.identity() for name, settings in config.sources.items()}
        ),
    }


def get_input_identity(inputs: Sequence[Input], limit: int | None) -> list[Any]:
    """Return `limit` and the fingerprints of `inputs`, which determine the entities read."""
    return [limit, *(input_.fingerprint for input_ in inputs)]


def hash_prompt_files(config: Config) -> list[str]:
    paths = sorted(config.prompts.glob("*")) if config.prompts else []
    return [_hash_file(path) for path in paths if path.is_file()]


def check_same_identity(
    run_directory: Path, stored: Mapping[str, Any], current: Mapping[str, Any], hint: str = ""
) -> None:
    """Raise `RunError`, naming the differing keys, unless `stored` matches `current`."""
    if keys := ", ".join(iter_differing_keys(stored, current)):
        raise create_job_mismatch_error(run_directory, f"it differs in {keys}", hint)


def create_job_mismatch_error(run_directory: Path, reason: str, hint: str = "") -> RunError:
    return RunError(
        f"{run_directory} belongs to another job: {reason}. Choose another directory with --run; "
        f"cached answers and review decisions will be reused. {hint}".strip()
    )


def iter_differing_keys(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """Yield the dotted keys whose values differ. The order of the `skip` list is ignored."""
    for key in sorted(old.keys() | new.keys()):
        old_value, new_value = old.get(key), new.get(key)
        if key == "skip" and isinstance(old_value, list) and isinstance(new_value, list):
            old_value, new_value = set(old_value), set(new_value)
        if isinstance(old_value, dict) and isinstance(new_value, dict):
            yield from (f"{key}.{subkey}" for subkey in iter_differing_keys(old_value, new_value))
        elif old_value != new_value:
            yield key


def _hash_file(path: Path) -> str:
    return hash_file(path)[:16]
