"""Import of optional dependencies."""

from importlib import import_module
from types import ModuleType

from kge.errors import ConfigError


def import_extra(module_name: str, extra: str) -> ModuleType:
    """Import `module_name`, or raise a `ConfigError` that names the `extra` that installs it."""
    try:
        return import_module(module_name)
    except ImportError as error:
        raise ConfigError(
            f"{module_name} is not installed. Install its extra: pip install 'kge[{extra}]'"
        ) from error
