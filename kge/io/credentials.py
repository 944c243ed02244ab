"""Finds API keys in a URL's query or in `extra_body`, to keep them out of files and messages."""

import hashlib
import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

_KeyPath = tuple[str, ...]
_Replacer = Callable[[_KeyPath, str], str]

_SECRET_NAME = re.compile(
    r"(?:key|token|secret|password|passwd|pwd|auth|credential|sig|signature)s?(?![a-z])|authoriz"
)
# Under any other name, a value is secret if it looks generated: long, or not a lowercase word.
_SECRET_VALUE = re.compile(r"[\w.+/=%~:-]{16,}|(?![a-z]+$)[\w.+/=%~:-]{8,}")
_PUBLIC_NAMES = frozenset({"api-version", "api_version", "model"})
_URL_WITH_QUERY = re.compile(r"(https?://[^?\s]+)(\?.*)", re.IGNORECASE)
_QUERY_PARAMETER = re.compile(r"(?<=[?&])([^=&]*=)?([^&]*)")
# Other variables are not expanded, so that a shared configuration cannot read the environment.
_REFERENCE = re.compile(r"\$\{(KGE_SECRET_\w+)\}")


def replace_with_references(table: dict[str, Any]) -> dict[str, Any]:
    """Return `table` with a `${KGE_SECRET_...}` reference in place of each secret."""

    def build_reference(path: _KeyPath, _secret: str) -> str:
        name = "_".join(part for part in path if part not in {"sources", "extra_body"})
        return f"${{KGE_SECRET_{re.sub('[^A-Z0-9]+', '_', name.upper()).strip('_')}}}"

    return _replace_secrets(table, build_reference)


def replace_with_checksums(table: dict[str, Any]) -> dict[str, Any]:
    """Return `table` with a 16-bit checksum in place of each secret. It is idempotent.

    The checksum detects a changed value, but is too short to confirm a guess.
    """
    return _replace_secrets(
        table, lambda _path, secret: f"{{{hashlib.sha256(secret.encode()).hexdigest()[:4]}}}"
    )


def find_secrets(table: dict[str, Any]) -> list[str]:
    """Return the secrets in `table`, both as written and URL-decoded."""
    secrets: list[str] = []

    def collect_secret(_path: _KeyPath, secret: str) -> str:
        secrets.extend((secret, unquote(secret)))
        return secret

    _replace_secrets(table, collect_secret)
    return secrets


def expand_references[T](value: T) -> T:
    """Replace each `${KGE_SECRET_...}` in `value` by that variable, or raise `ValueError`."""

    def read_variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise ValueError(f"set the environment variable {match[1]}, since keys are not stored")
        return os.environ[match[1]]

    return _map_strings(value, lambda _path, text: _REFERENCE.sub(read_variable, text))


def strip_query(url: str) -> str:
    """Return `url` without its query, for display."""
    return url.partition("?")[0]


def _replace_secrets(table: dict[str, Any], replace: _Replacer) -> dict[str, Any]:
    def replace_in_string(path: _KeyPath, text: str) -> str:
        def replace_parameter(match: re.Match[str]) -> str:
            prefix, value = match.groups("")
            name = prefix.removesuffix("=")
            is_secret = _is_secret((name,), value)
            return prefix + replace((*path, name), value) if is_secret else match[0]

        if url := _URL_WITH_QUERY.fullmatch(text):
            return url[1] + _QUERY_PARAMETER.sub(replace_parameter, url[2])
        if "extra_body" in path and _is_secret(path[path.index("extra_body") :], text):
            return replace(path, text)
        return text

    return _map_strings(table, replace_in_string)


def _is_secret(names: _KeyPath, value: str) -> bool:
    if not value or names[-1] in _PUBLIC_NAMES or re.fullmatch(r"\{\w+\}", value):
        return False  # The braces are a slot, such as {query}, or a checksum.
    return bool(_SECRET_NAME.search(" ".join(names).lower()) or _SECRET_VALUE.fullmatch(value))


def _map_strings[T](value: T, convert: _Replacer, path: _KeyPath = ()) -> T:
    """Return a copy of the JSON `value` with `convert(path, text)` in place of each string."""
    result: Any = value
    if isinstance(value, str):
        result = convert(path, value)
    elif isinstance(value, dict):
        result = {key: _map_strings(value[key], convert, (*path, str(key))) for key in value}
    elif isinstance(value, list):
        result = [
            _map_strings(child, convert, (*path, str(index))) for index, child in enumerate(value)
        ]
    converted_value: T = result
    return converted_value
