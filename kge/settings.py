"""The base class of validated settings, and parsing of TOML files and list options."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from kge.errors import ConfigError
from kge.languages.codes import resolve_language

StringList = str | Iterable[str]  # A list option: "de,ja" or ["de", "ja"].

_MAX_TOML_CHARACTERS = 250_000
_MAX_TOML_DEPTH = 32
# tomllib's time and memory are quadratic in the number of parts of a dotted key, so keys with too
# many parts are rejected before parsing.
_TOO_DEEP_DOTTED_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{_MAX_TOML_DEPTH}}}"""
)


def _validate_language_code(raw_code: str) -> str:
    try:
        return resolve_language(raw_code).code
    except ConfigError as error:
        raise ValueError(str(error)) from error


LanguageCode = Annotated[str, AfterValidator(_validate_language_code)]


class Settings(BaseModel):
    """An immutable, validated configuration table that rejects unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,
        allow_inf_nan=False,
    )

    @classmethod
    def parse(cls, table: Mapping[str, Any], origin: str, prefix: tuple[str, ...] = ()) -> Self:
        """Validate `table`, or raise a `ConfigError` that names `origin` and each invalid key.

        `prefix` is the key path of `table` within the configuration.
        """
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            # One message per key: a list with an invalid element is also reported as too short.
            messages_by_key: dict[str, str] = {}
            for details in error.errors():
                key = ".".join(part for part in prefix + details["loc"] if isinstance(part, str))
                messages_by_key.setdefault(key, f"{key}: {cls._describe_error(details)}")
            # Not chained: pydantic's message includes the values, which may be secret.
            raise ConfigError(f"{origin}: " + "; ".join(messages_by_key.values())) from None

    @classmethod
    def _describe_error(cls, details: Mapping[str, Any]) -> str:
        match details["type"]:
            case "missing":
                return "this key is required"
            case "literal_error":
                return f"expected {details['ctx']['expected']}"
            case "extra_forbidden":
                *table_path, key = details["loc"]
                matches = difflib.get_close_matches(key, cls._list_keys(table_path), n=1)
                return f"unknown key (did you mean {matches[0]}?)" if matches else "unknown key"
            case _:
                return str(details["msg"]).removeprefix("Value error, ")

    @classmethod
    def _list_keys(cls, table_path: Sequence[str]) -> list[str]:
        """Return the valid keys of the nested table at `table_path`."""
        types_by_key = {
            field.alias or name: field.annotation for name, field in cls.model_fields.items()
        }
        if not table_path:
            return list(types_by_key)
        table_type = types_by_key.get(table_path[0])
        if isinstance(table_type, type) and issubclass(table_type, Settings):
            return table_type._list_keys(table_path[1:])
        return []


def split_list(option: StringList) -> list[str]:
    """Return the elements of a list option: "de, ja", "de;ja" or an iterable of such strings."""
    parts = re.split("[,;]", option if isinstance(option, str) else ",".join(option))
    return [part.strip() for part in parts if part.strip()]


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file within the size and depth limits, or raise `ConfigError`."""
    too_deep_message = f"{path} is nested past the limit of {_MAX_TOML_DEPTH} levels."
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_TOML_CHARACTERS + 1)
        if len(text) > _MAX_TOML_CHARACTERS:
            raise ConfigError(f"{path} is over the limit of {_MAX_TOML_CHARACTERS:,} characters.")
        if _TOO_DEEP_DOTTED_KEY.search(text):
            raise ConfigError(too_deep_message)
        table = tomllib.loads(text)
    except RecursionError as error:
        raise ConfigError(too_deep_message) from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot read {path}: {error}") from error
    if _exceeds_depth(table, _MAX_TOML_DEPTH):
        raise ConfigError(too_deep_message)
    return table


def _exceeds_depth(value: object, max_depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return max_depth == 0 or any(_exceeds_depth(child, max_depth - 1) for child in children)


def parse_language_codes(raw_codes: str | Iterable[str]) -> list[str]:
    """Resolve comma- or space-separated `raw_codes` to Wikidata's codes, without duplicates."""
    codes = (code for part in split_list(raw_codes) for code in part.split())
    return list(dict.fromkeys(resolve_language(code).code for code in codes))


def check_limit(limit: int | None) -> None:
    if limit is not None and limit < 1:
        raise ConfigError(f"limit must be at least 1, got {limit}.")
