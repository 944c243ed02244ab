"""Fake loopback servers, for services that cannot run locally and for fault injection."""

import json
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import pytest

NO_RATE_LIMIT = {"backoff": 0, "per_minute": 1e6}


class Response(NamedTuple):
    body: object = ""
    status: int = 200
    headers: tuple = ()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = SimpleNamespace(
            target=self.path,
            path=url.path,
            query=dict(parse_qsl(url.query)),
            body=body,
            headers=self.headers,
        )
        self.server.requests.append(request)
        response = self.server.respond(request)
        body, status, headers = response if isinstance(response, Response) else Response(response)
        body = json.dumps(body) if isinstance(body, dict) else body
        with suppress(ConnectionError):
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            for chunk in [body] if isinstance(body, str | bytes) else body:
                self.wfile.write(chunk.encode() if isinstance(chunk, str) else chunk)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serve_http(respond):
    """Yield a server that replies with `respond(request)`, and has `url` and `requests`."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.respond, server.requests = respond, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def serve():
    """Return a function like `serve_http` whose servers stop when the test ends."""
    with ExitStack() as stack:
        yield lambda respond: stack.enter_context(serve_http(respond))


def make_wikibase_handler(items, redirects=None, unparsable=()):
    """Return a handler that implements `wbgetentities` over `items`."""

    def respond(request):
        items_by_id = {item["id"]: item for item in items}
        ids = request.query["ids"].split("|")
        assert len(ids) <= 50
        if invalid_ids := [entity_id for entity_id in ids if entity_id in unparsable]:
            return {"error": {"code": "no-such-entity", "id": invalid_ids[0]}}
        targets = {entity_id: (redirects or {}).get(entity_id, entity_id) for entity_id in ids}
        return {
            "entities": {
                entity_id: items_by_id.get(target_id, {"id": entity_id, "missing": ""})
                for entity_id, target_id in targets.items()
            }
        }

    return respond


def make_wikidata_settings(server):
    """Return settings that read "Wikidata" from a loopback server."""
    return {
        "wikibase": {
            "api": f"{server.url}/w/api.php",
            "sparql": f"{server.url}/sparql",
            **NO_RATE_LIMIT,
        }
    }


def make_completion(content, finish_reason="stop", **message):
    text = json.dumps(content) if isinstance(content, dict) else content
    return {
        "choices": [{"message": {"content": text, **message}, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10},
    }


def make_llm_settings(server, **settings):
    return {
        "type": "llm",
        "base_url": f"{server.url}/v1",
        "model": "test",
        "backoff": 0,
        **settings,
    }


def get_chat_requests(server):
    return [json.loads(request.body) for request in server.requests if request.body]
