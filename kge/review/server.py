"""The review page's HTTP server. Its API requires the secret from the URL that it prints."""

import asyncio
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import msgspec
from aiohttp import typedefs, web

from kge.concurrency import run_in_thread
from kge.edits.decisions import BulkResult, DecisionStore, StaleDecisionError, open_ledger
from kge.edits.validation import StyleError
from kge.errors import ConfigError, KgeError
from kge.graph.inputs import TABLE_GRAPH_ID
from kge.languages.codes import LANGUAGES
from kge.review.pages import PageLoader, ReviewPage
from kge.settings import StringList, parse_language_codes
from kge.storage.records import Choice, Cursor, Filter, Status
from kge.storage.review_repository import ReviewRepository
from kge.storage.run_directory import RunLike

_HOST = "127.0.0.1"
_STATIC_DIRECTORY = Path(__file__).with_name("static")
# The file name and content type, by URL path.
_STATIC_FILES = {
    "/": ("index.html", "text/html"),
    "/review.css": ("review.css", "text/css"),
    **{f"/{path.name}": (path.name, "text/javascript") for path in _STATIC_DIRECTORY.glob("*.js")},
}
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _PageRequest(msgspec.Struct):
    filter: Filter
    reviewer_languages: str = msgspec.field(name="reads")
    after: Cursor | None = None


class _DecisionRequest(msgspec.Struct):
    previous: Choice  # The decision that the page shows.
    choice: Choice


class _BulkRequest(msgspec.Struct):
    """The arguments of `DecisionStore.decide_all`."""

    review_filter: Filter = msgspec.field(name="filter")
    status: Status
    expected: int
    template: str | None = None
    overrule: bool = False
    replaces: int | None = None


class _ReopenRequest(msgspec.Struct):
    filter: Filter
    expected: int


async def run_review_server(
    run: RunLike, reviewer_languages: StringList, port: int, on_ready: Callable[[str], None]
) -> None:
    """Serve until the task is canceled. `on_ready` receives the page's URL."""
    secret = secrets.token_urlsafe(16)
    with open_ledger(run) as decision_store:
        app = web.Application(middlewares=[_create_access_middleware(secret)])
        app.on_response_prepare.append(_add_security_headers)
        app.add_routes(_create_routes(decision_store, parse_language_codes(reviewer_languages)))
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, _HOST, port).start()
            except OSError as error:
                raise ConfigError(
                    f"Port {port} is in use or not permitted. Omit --port to use any free port."
                ) from error
            # Browsers do not send a URL's fragment to any server.
            on_ready(f"http://{_HOST}:{runner.addresses[0][1]}/#{secret}")
            await asyncio.Event().wait()
        finally:
            await runner.cleanup()


def _create_access_middleware(secret: str) -> typedefs.Middleware:
    @web.middleware
    async def check_access(request: web.Request, handler: typedefs.Handler) -> web.StreamResponse:
        # DNS rebinding can point another site's name at loopback, but cannot change this header.
        if request.host.partition(":")[0] not in {_HOST, "localhost"}:
            raise web.HTTPForbidden(text="Unexpected host. Open the URL that kge review printed.")
        # Not a cookie, which browsers also send in cross-site requests and to other ports.
        received = request.headers.get("X-Kge-Secret", "").encode(errors="replace")
        is_authorized = secrets.compare_digest(received, secret.encode())
        if not is_authorized and request.path not in _STATIC_FILES:
            raise web.HTTPForbidden(
                text="Invalid secret. Open the full URL that kge review printed most recently."
            )
        return await handler(request)

    return check_access


async def _add_security_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_SECURITY_HEADERS)


def _create_routes(
    decision_store: DecisionStore, reviewer_languages: list[str]
) -> list[web.RouteDef]:
    def describe_run(_body: None) -> dict[str, Any]:
        summary = decision_store.run.summary
        return {
            "name": decision_store.run.folder.resolve().name,
            "graph": None if summary.graph == TABLE_GRAPH_ID else summary.graph,
            "languages": {code: LANGUAGES[code].name for code in summary.languages},
            "reads": ",".join(reviewer_languages),
        }

    def get_page(body: _PageRequest) -> ReviewPage:
        codes = parse_language_codes(body.reviewer_languages)
        with ReviewRepository.open(decision_store.run_store) as repository:
            return PageLoader(repository, body.filter, codes).load_page(body.after)

    def count_by_status(body: Filter) -> dict[str, int]:
        return {
            status: decision_store.count_matching(msgspec.structs.replace(body, status=status))
            for status in get_args(Status)
        }

    def decide(body: _DecisionRequest) -> Choice:
        return decision_store.replace_decision(body.previous, body.choice)

    def decide_all(body: _BulkRequest) -> BulkResult:
        return decision_store.decide_all(**msgspec.structs.asdict(body))

    def reopen_all(body: _ReopenRequest) -> None:
        decision_store.reopen_all(body.filter, expected=body.expected)

    return [
        *(web.get(path, _serve_static_file) for path in _STATIC_FILES),
        _create_api_route("/api/about", describe_run, None),
        _create_api_route("/api/page", get_page, _PageRequest),
        _create_api_route("/api/counts", count_by_status, Filter),
        _create_api_route("/api/count", decision_store.count_matching, Filter),
        _create_api_route("/api/decide", decide, _DecisionRequest),
        _create_api_route("/api/preview", decision_store.preview_accept_all, Filter),
        _create_api_route("/api/reopen-all", reopen_all, _ReopenRequest),
        _create_api_route("/api/decide-all", decide_all, _BulkRequest),
        _create_api_route("/api/undo", decision_store.undo, int),
    ]


def _create_api_route(path: str, function: Callable[[Any], object], body_type: Any) -> web.RouteDef:
    """Create a JSON endpoint that runs the blocking `function` on a thread."""

    async def handle_request(request: web.Request) -> web.Response:
        try:
            body = msgspec.json.decode(await request.read(), type=body_type)
            result = await run_in_thread(function, body)
        except (KgeError, msgspec.DecodeError, UnicodeDecodeError) as error:
            details = {
                "message": str(error),
                "can_overrule": isinstance(error, StyleError),
                "current": error.current if isinstance(error, StaleDecisionError) else None,
            }
            return web.json_response(body=msgspec.json.encode(details), status=400)
        return web.json_response(body=msgspec.json.encode(result))

    return web.post(path, handle_request)


async def _serve_static_file(request: web.Request) -> web.Response:
    file_name, content_type = _STATIC_FILES[request.path]
    body = (_STATIC_DIRECTORY / file_name).read_bytes()
    return web.Response(body=body, content_type=content_type, charset="utf-8")
