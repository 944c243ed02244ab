"""Loading of a configuration from a preset, the files that extend it, and overrides."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kge.config.schema import Config
from kge.errors import ConfigError
from kge.io.files import PathLike
from kge.io.resources import CONFIGS_DIRECTORY
from kge.settings import read_toml
from kge.sources.base import SourceSettings
from kge.sources.registry import load_source_class

ConfigLike = PathLike | Mapping[str, Any]

# The keys outside `[sources]` that hold paths. Sources declare theirs in `path_keys`.
_PATH_KEYS = {"calibration", "classes", "prompts"}


@dataclass(frozen=True)
class _FileString:
    """A string value from a configuration file, with the directory of that file.

    Whether it is a path is decided after merging, because that depends on the source's `type`,
    which another file may set.
    """

    text: str
    directory: Path


def list_presets() -> list[str]:
    return sorted(path.stem for path in CONFIGS_DIRECTORY.glob("*.toml"))


def load_config(config: ConfigLike = "laptop", *overrides: Mapping[str, Any]) -> Config:
    """Load and validate a configuration.

    Args:
        config: A preset name, the path of a TOML file, or a dictionary with the same keys.
            Relative paths in a file are resolved against the directory of that file.
        *overrides: Tables that are merged over `config`, in order. A value of None leaves its
            key unchanged, and `sources.NAME = False` disables a source.

    Returns:
        The validated configuration.

    Raises:
        ConfigError: A file cannot be read, or a key or value is invalid.
    """
    # Presets are valid, so an error message must not name one as the origin of the error.
    is_file = not isinstance(config, Mapping) and os.fspath(config).lower() not in list_presets()
    config_name = str(config) if is_file else "configuration"
    table = _load_table(config, Path(), visited_paths=())
    for override in overrides:
        sources = override.get("sources")
        for name, value in sources.items() if isinstance(sources, Mapping) else ():
            if value is False and name not in table.get("sources", ()):
                raise ConfigError(
                    f"{config_name}: sources.{name}: cannot disable an undefined source"
                )
        table = _merge_tables(table, override)
    if "sources" not in table:
        raise ConfigError(
            f'{config_name} defines no sources. Add extends = "laptop", or another preset.'
        )
    if isinstance(table["sources"], dict):
        table["sources"] = _parse_sources(table["sources"], config_name)
    parsed_config = Config.parse(_resolve_paths(table, _PATH_KEYS), config_name)
    parsed_config.check_prices()
    return parsed_config


def _load_table(
    config: ConfigLike, directory: Path, visited_paths: tuple[Path, ...]
) -> dict[str, Any]:
    """Return the table of `config` merged over the tables that it `extends`, recursively."""
    if isinstance(config, Mapping):
        table = dict(config)
        parent = table.pop("extends", None)
    else:
        path = _find_config_file(os.fspath(config), directory)
        if path in visited_paths:
            raise ConfigError(f"{path}: extends: circular reference to this file")
        directory, visited_paths = path.parent, (*visited_paths, path)
        table = read_toml(path)
        parent = table.pop("extends", None)
        table = _attach_directory(table, directory)
    if parent is None:
        return table
    return _merge_tables(_load_table(str(parent), directory, visited_paths), table)


def _find_config_file(name: str, directory: Path) -> Path:
    presets = list_presets()
    path = (
        CONFIGS_DIRECTORY / f"{name.lower()}.toml"
        if name.lower() in presets
        else directory / Path(name).expanduser()
    )
    if not path.is_file():
        raise ConfigError(f"{name!r} is neither a file nor a preset ({', '.join(presets)}).")
    return path.resolve()


def _merge_tables(base: Mapping[str, Any], override: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in override.items():
        if isinstance(value, Mapping):
            base_table = base[key] if isinstance(base.get(key), Mapping) else {}
            merged[key] = _merge_tables(base_table, value)
        elif value is not None:
            merged[key] = value
    return merged


def _attach_directory(value: Any, directory: Path) -> Any:
    """Wrap every string in the nested table `value` in a `_FileString`."""
    if isinstance(value, dict):
        return {key: _attach_directory(child, directory) for key, child in value.items()}
    return _FileString(value, directory) if isinstance(value, str) else value


def _resolve_paths(value: Any, path_keys: Collection[str] = (), key: str = "") -> Any:
    """Unwrap every `_FileString` in `value`, resolving those whose key is in `path_keys`.

    A string that names no existing path is left unchanged, since it may be a model ID.
    """
    if isinstance(value, dict):
        return {name: _resolve_paths(child, path_keys, name) for name, child in value.items()}
    if not isinstance(value, _FileString):
        return value
    if key in path_keys and (path := value.directory / Path(value.text).expanduser()).exists():
        return str(path)
    return value.text


def _parse_sources(sources: Mapping[str, Any], config_name: str) -> dict[str, SourceSettings]:
    """Validate the table of each enabled source with the settings class of its `type`."""
    classes_by_source = {
        name: _load_settings_class(name, table, config_name)
        for name, table in sources.items()
        if table is not False
    }
    tables_by_source = {
        name: _resolve_paths({"type": name, **sources[name]}, settings_class.path_keys)
        for name, settings_class in classes_by_source.items()
    }
    return {
        name: settings_class.parse(
            settings_class.get_inherited_values(name, tables_by_source) | tables_by_source[name],
            config_name,
            ("sources", name),
        )
        for name, settings_class in classes_by_source.items()
    }


def _load_settings_class(name: str, table: object, config_name: str) -> type[SourceSettings]:
    if not isinstance(table, Mapping):
        raise ConfigError(
            f"{config_name}: sources.{name}: expected a table, or false to disable it"
        )
    try:
        return load_source_class(str(_resolve_paths(table.get("type", name)))).settings_type
    except ConfigError as error:
        raise ConfigError(f"{config_name}: sources.{name}.type: {error}") from error
