"""Conversion of a server's error response to a `CallError`."""

import asyncio
import math
import time
from collections.abc import AsyncIterable, Iterable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

import msgspec

from kge.errors import CallError
from kge.languages.text import normalize_text

_MAX_BODY_BYTES = 64 << 10
_BODY_TIMEOUT_SECONDS = 2
_MAX_EXPLANATION_LENGTH = 300
# The keys under which OpenAI, vLLM, Ollama, Brave and QLever nest their error messages.
_MESSAGE_KEYS = ("error", "message", "detail", "exception")
_HINTS_BY_STATUS = {
    401: "Check the API key in the environment variable that `api_key_env` names.",
    404: "Check the URL, and the `model` if the source has one.",
    429: "Lower `per_minute` or `concurrency`, or check your quota.",
}
_TRANSIENT_MEDIAWIKI_PREFIXES = (
    "maxlag",
    "readonly",
    "ratelimited",
    "internal_api_error",
    "cirrussearch-",
)


class StatusError(CallError):
    """A response whose status is not 200. Its `hint` quotes the server's explanation."""

    def __init__(self, status_code: int, headers: Mapping[str, str], body: str = "") -> None:
        is_denied = status_code in {401, 403}
        # A denial may quote part of the API key, which cannot be redacted reliably.
        explanation = "" if is_denied else _extract_explanation(body)
        hints = (
            explanation and f'The server says: "{explanation}"',
            _HINTS_BY_STATUS.get(status_code),
        )
        super().__init__(
            f"HTTP {status_code}",
            transient=status_code in {408, 429} or status_code >= 500,
            about_question=status_code in {400, 413, 414, 422},
            retry_after=parse_retry_after(headers),
            status_code=status_code,
            service_unavailable=is_denied,
            hint=" ".join(filter(None, hints)) or None,
        )
        self.body = body


async def read_error_body(chunks: AsyncIterable[bytes], secrets: Iterable[str]) -> str:
    """Return the start of an error response, with `secrets` redacted. It never raises."""
    body = bytearray()
    # The status is the failure, so an error from any HTTP library only shortens the body.
    with suppress(Exception):
        async with asyncio.timeout(_BODY_TIMEOUT_SECONDS):
            async for chunk in chunks:
                body += chunk[:_MAX_BODY_BYTES]
                if len(body) >= _MAX_BODY_BYTES:
                    break
    text = body.decode(errors="replace").replace("\\/", "/")  # JSON may escape a key's slashes.
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def is_transient_mediawiki_error(error_code: str) -> bool:
    return error_code.startswith(_TRANSIENT_MEDIAWIKI_PREFIXES)


def create_mediawiki_error(error_code: str, retry_after: float | None = None) -> CallError:
    if error_code == "maxlag" and retry_after is None:
        retry_after = 5  # The delay in seconds that MediaWiki's manual recommends.
    return CallError(
        f"API error {error_code[:40]}",
        transient=is_transient_mediawiki_error(error_code),
        retry_after=retry_after,
    )


def parse_retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the Retry-After header, a number or a date, in seconds; None if absent or invalid."""
    header = headers.get("Retry-After", "")
    with suppress(ValueError):
        return seconds if math.isfinite(seconds := float(header)) else None
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(header).timestamp() - time.time()
    return None


def _extract_explanation(body: str) -> str:
    """Return the message in a JSON or plain-text `body` as one line, or "" for an HTML page."""
    message: object = body
    with suppress(msgspec.DecodeError, RecursionError):
        message = msgspec.json.decode(body)
    while isinstance(message, dict):
        message = next(filter(None, map(message.get, _MESSAGE_KEYS)), body)
    text = normalize_text(str(message))
    return "" if text.startswith("<") else text[:_MAX_EXPLANATION_LENGTH]
