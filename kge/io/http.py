"""HTTP requests with a User-Agent, bounded responses, and failures raised as `CallError`."""

import os
import time
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import msgspec
from pydantic import AfterValidator

from kge.errors import CallError, SourceUnavailableError
from kge.io import http_errors
from kge.io.contact import resolve_contact
from kge.io.credentials import expand_references, find_secrets

if TYPE_CHECKING:
    import aiohttp


UNREACHABLE_REASON = "cannot connect"
MAX_RESPONSE_BYTES = 8 << 20
_MIN_BYTES_PER_SECOND = 1024
_GRACE_PERIOD_SECONDS = 10
# A response that merely pauses, as that of a slow query does, has fewer chunks than this.
_MIN_CHUNKS_FOR_RATE_CHECK = 10


def _validate_url(url: str) -> str:
    url = expand_references(url)
    parts = urlsplit(url)
    if parts.scheme not in {"http", "https"} or not parts.hostname:
        raise ValueError("expected a URL that starts with http:// or https://")
    if parts.username or parts.password:
        raise ValueError(
            "the URL is written to the run directory, so it must not contain a password"
        )
    return url if parts.query else url.rstrip("/")


Url = Annotated[str, AfterValidator(_validate_url)]


def append_path(url: str, path: str) -> str:
    """Return `url` with `path` appended before its query, unless it already ends with `path`."""
    address, separator, query = url.partition("?")
    return f"{address.rstrip('/').removesuffix(path)}{path}{separator}{query}"


def build_user_agent(contact: str | None) -> str:
    """Return a User-Agent with `contact` or its default: Wikimedia throttles anonymous ones."""
    return f"{_get_product_token()} ({resolve_contact(contact)})"


@cache
def _get_product_token() -> str:
    return f"kge/{version('kge')}"


def read_api_key(variable_name: str) -> str:
    key = os.environ.get(variable_name, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        raise SourceUnavailableError(
            f"Set the environment variable {variable_name} to a valid API key."
        )
    return key


def open_session(contact: str | None, *, is_contact_required: bool = True) -> aiohttp.ClientSession:
    """Return a session without a timeout, which is left to `RetryExecutor`."""
    import aiohttp

    has_contact = contact or is_contact_required
    return aiohttp.ClientSession(
        headers={"User-Agent": build_user_agent(contact) if has_contact else _get_product_token()},
        timeout=aiohttp.ClientTimeout(),
        trust_env=True,
    )


async def fetch_body(
    session: aiohttp.ClientSession,
    url: str,
    *,
    params: Mapping[str, str] | None = None,
    form: Mapping[str, str] | None = None,
    accept: str = "*/*",
    key_header: Mapping[str, str] | None = None,
    max_bytes: int = MAX_RESPONSE_BYTES,
    allow_redirects: bool = False,
) -> bytes:
    """Return the response body of a GET request, or of a POST request if `form` is set.

    The values of `key_header` are redacted from error messages.
    By default a redirect is a failure: following it could leak an API key or lead to a CAPTCHA.
    """
    import aiohttp

    try:
        async with session.request(
            "POST" if form else "GET",
            url,
            params=params,
            data=form,
            headers={"Accept": accept, **(key_header or {})},
            allow_redirects=allow_redirects,
        ) as response:
            if response.status != 200:
                secrets = [*find_secrets({"url": url}), *(key_header or {}).values()]
                text = await http_errors.read_error_body(response.content.iter_any(), secrets)
                raise http_errors.StatusError(response.status, response.headers, text)
            body = await read_bounded_body(
                _enforce_min_rate(response.content.iter_any()), max_bytes
            )
            # MediaWiki sends its errors with status 200, and repeats their code in this header.
            error_code = response.headers.get("MediaWiki-API-Error", "")
            if http_errors.is_transient_mediawiki_error(error_code):
                retry_after = http_errors.parse_retry_after(response.headers)
                raise http_errors.create_mediawiki_error(error_code, retry_after)
            return body
    except aiohttp.ClientConnectorError:
        raise CallError(UNREACHABLE_REASON, service_unavailable=True) from None
    except aiohttp.ClientError:
        raise CallError("broken connection") from None


async def _enforce_min_rate(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Abort a slow, endless response, which would otherwise use the timeout of every attempt."""
    deadline, chunk_count = time.monotonic() + _GRACE_PERIOD_SECONDS, 0
    async for chunk in chunks:
        deadline += len(chunk) / _MIN_BYTES_PER_SECOND
        chunk_count += 1
        if chunk_count >= _MIN_CHUNKS_FOR_RATE_CHECK and time.monotonic() > deadline:
            raise CallError("reply under 1 kB a second", transient=False)
        yield chunk


async def read_bounded_body(
    chunks: AsyncIterable[bytes], max_bytes: int = MAX_RESPONSE_BYTES
) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > max_bytes:
            raise CallError(f"reply over {max_bytes >> 20} MB", transient=False)
    return bytes(body)


def decode_response[T](body: bytes, response_type: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=response_type)
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        raise CallError("garbled reply") from None
