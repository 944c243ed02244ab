"""Locations of the shipped presets and prompts, and of the user's cache directory."""

import os
from pathlib import Path

import platformdirs

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
# A wheel has the resource directories inside the package; a checkout has them next to it.
_RESOURCE_DIRECTORY = (
    _PACKAGE_DIRECTORY if (_PACKAGE_DIRECTORY / "configs").is_dir() else _PACKAGE_DIRECTORY.parent
)
CONFIGS_DIRECTORY = _RESOURCE_DIRECTORY / "configs"
PROMPTS_DIRECTORY = _RESOURCE_DIRECTORY / "prompts"


def get_cache_directory(*, create: bool = True) -> Path:
    directory = Path(os.environ.get("KGE_CACHE") or platformdirs.user_cache_dir("kge"))
    if create:
        directory.mkdir(parents=True, exist_ok=True)
    return directory


def find_prompt_file(name: str, override_directory: Path | None) -> Path:
    """Return the file `name` in `override_directory` if it exists, else the shipped file."""
    if override_directory and (override_directory / name).is_file():
        return override_directory / name
    return PROMPTS_DIRECTORY / name
