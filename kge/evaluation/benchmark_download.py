"""Downloading WikiKGE-10, and the source-language terms that it does not include."""

import logging
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import batched
from pathlib import Path

import msgspec

from kge.concurrency import run_blocking
from kge.errors import CallError, InputError
from kge.evaluation.benchmark_files import (
    GPT_VERSIONS,
    get_existing_path,
    get_gold_path,
    get_gpt_path,
    get_mnta_path,
)
from kge.graph.wikibase import IDS_PER_REQUEST, WikibaseClient
from kge.io import http
from kge.io.files import PathLike, create_directory, encode_json_line, open_atomic
from kge.io.resources import get_cache_directory
from kge.io.retry import CallLimits, RetryExecutor

log = logging.getLogger(__name__)

_COMMIT = "5369da791641deb3469ea04184efb4ee9cc56923"
NAMES_URL = f"https://raw.githubusercontent.com/apple/ml-kge/{_COMMIT}/data/names"


def resolve_names_directory(
    location: PathLike, relative_paths: Iterable[Path], contact: str | None
) -> Path:
    """Return the `names` directory at `location`. From a URL, `relative_paths` are cached first."""
    location = os.fspath(location)
    if not location.startswith(("http://", "https://")):
        return Path(location).expanduser()
    directory = get_cache_directory() / "wikikge10" / f"{zlib.crc32(location.encode()):08x}"
    for relative_path in relative_paths:
        if not (path := directory / relative_path).exists():
            run_blocking(_download_file(f"{location}/{relative_path.as_posix()}", path, contact))
    return directory


def iter_benchmark_paths(languages: Iterable[str], *, with_gpt: bool = False) -> Iterator[Path]:
    """Yield the files of `languages`: those of all systems if `with_gpt`, else M-NTA's best."""
    root = Path()
    for language in languages:
        yield from (get_gold_path(root, language), get_existing_path(root, language))
        for version in GPT_VERSIONS if with_gpt else GPT_VERSIONS[:1]:
            yield get_mnta_path(root, language, version)
            if with_gpt and language != "en":
                yield get_gpt_path(root, language, version)


async def _download_file(url: str, path: Path, contact: str | None) -> None:
    try:
        async with http.open_session(contact) as session:
            body = await RetryExecutor(CallLimits()).call_with_retries(
                partial(http.fetch_body, session, url, allow_redirects=True)
            )
    except CallError as error:
        raise InputError(
            f"Cannot download {url}: {error}. Pass a local copy of WikiKGE-10's `names` directory."
        ) from error
    create_directory(path.parent)
    with open_atomic(path) as file:
        file.write(body.decode(errors="replace"))


def download_entities(entity_ids: Sequence[str], wikibase: WikibaseClient, path: Path) -> None:
    """Save the current entities to `path`, so that a repeated evaluation has the same input."""
    log.info("Downloading %d entities to %s (first run only)", len(entity_ids), path)
    with open_atomic(path) as file:
        for batch in batched(entity_ids, IDS_PER_REQUEST):
            for entity_id, document in zip(batch, wikibase.fetch_documents(batch), strict=True):
                if isinstance(document, bytes):
                    # A merged item is returned under its new ID; the benchmark uses the old ID.
                    file.write(encode_json_line(msgspec.json.decode(document) | {"id": entity_id}))
