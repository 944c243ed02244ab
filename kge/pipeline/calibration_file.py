"""Storage of the weights that `kge calibrate` fits."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from kge.config.schema import Config
from kge.errors import ConfigError
from kge.io.files import write_json_lines
from kge.io.outputs import check_output
from kge.io.resources import get_cache_directory
from kge.ranking.confidence.estimator import Calibration, CalibrationInputs
from kge.ranking.confidence.forest import FOLD_COUNT
from kge.ranking.confidence.model import get_shipped_model_fingerprint
from kge.terms import Field

Weights = dict[Field, dict[str, CalibrationInputs]]  # By field and language.


class _CalibrationFile(msgspec.Struct):
    config_fingerprint: str = msgspec.field(name="fitted_to")
    # Index 0 is fitted to all examples. Index 1 + N holds out fold N, for evaluation.
    weights: list[dict[Field, dict[str, tuple[float, ...]]]]
    # The confidence model whose log-odds the weights apply to.
    model_fingerprint: str = msgspec.field(name="model", default="")

    @property
    def is_outdated(self) -> bool:
        return self.model_fingerprint != get_shipped_model_fingerprint()


def get_calibration_path(config: Config) -> Path:
    return (
        config.ranking.calibration
        or get_cache_directory(create=False) / "calibrations" / f"{_hash_config(config)}.json"
    )


def load_calibrations(config: Config, *, required: bool = True) -> list[Weights]:
    """Return the stored weights for `config`, or empty weights if they are missing or outdated.

    Raises:
        ConfigError: The file is invalid or was fitted to other sources, or `required` is True and
            the file that `ranking.calibration` names does not exist.
    """
    path = get_calibration_path(config)
    is_expected = path.exists() or (required and config.ranking.calibration)
    if not is_expected or (stored := _read_calibration_file(path)).is_outdated:
        return [{} for _ in range(1 + FOLD_COUNT)]
    if stored.config_fingerprint != _hash_config(config):
        raise ConfigError(
            f"{path} was fitted to other sources. Run `kge calibrate` with a new calibration file."
        )
    return msgspec.convert(stored.weights, list[Weights])


def has_outdated_calibration(config: Config) -> bool:
    """Return whether the configured file, or else every file in the cache, is for another model."""
    path = get_calibration_path(config)
    paths = [path] if config.ranking.calibration else list(path.parent.glob("*.json"))
    return bool(paths) and all(_read_calibration_file(path).is_outdated for path in paths)


def save_calibration(config: Config, calibrations: Sequence[Calibration]) -> Path:
    """Merge `calibrations` into the stored weights, keeping those of other languages."""
    weights = load_calibrations(config, required=False)
    for stored_weights, calibration in zip(weights, calibrations, strict=True):
        for field, weights_by_language in calibration.items():
            stored_weights.setdefault(field, {}).update(weights_by_language)
    path = check_output(get_calibration_path(config), content="JSON")
    path.parent.mkdir(parents=True, exist_ok=True)
    stored = _CalibrationFile(
        _hash_config(config), msgspec.to_builtins(weights), get_shipped_model_fingerprint()
    )
    write_json_lines(path, [stored])
    return path


def _read_calibration_file(path: Path) -> _CalibrationFile:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_CalibrationFile)
    except (OSError, msgspec.DecodeError) as error:
        raise ConfigError(f"Cannot read the calibration {path}: {error}") from error


def _hash_config(config: Config) -> str:
    """Hash what fitted weights depend on: early stopping, and the sources with their models."""
    sources = config.sources.values()
    parts = [
        *(settings.get_model_fingerprint().encode() for settings in sources),
        config.asking.model_dump_json().encode(),
        *sorted(msgspec.json.encode(settings.identity(), order="sorted") for settings in sources),
    ]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]
