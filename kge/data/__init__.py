"""Facts about languages and Wikidata classes, in TOML files that need no Python to correct."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def load_data(name: str) -> dict[str, Any]:
    """Return the content of `NAME.toml` in this package. Callers must not modify it."""
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))
