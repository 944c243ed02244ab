"""Retries, the circuit breaker, call limits and diagnostics of sources that fail."""

import gzip
import json
import random
import threading
import time
import urllib.request
from functools import cache

import pytest

import kge
from tests.fakes import (
    NO_RATE_LIMIT,
    Response,
    get_chat_requests,
    make_completion,
    make_llm_settings,
)
from tests.helpers import (
    get_proposal_keys,
    make_item,
    run_cli,
    write_items,
)
from tests.pipeline.helpers import (
    LLM_RESPONSE,
    OFFLINE_CONFIG,
    clear_answer_cache,
)

TOWNS = [make_item(f"Q{index}", {"en": f"Town {index}"}) for index in range(300)]


def test_failed_call_is_reported_and_retried_on_resume(serve):
    server = serve(lambda request: Response("", 500) if b"Town 7" in request.body else LLM_RESPONSE)
    write_items("in", TOWNS[:10])
    arguments = ["enhance", "in", "--to", "de", "--config", "offline", "--run", "run"]
    arguments += ["--min-confidence", 0]
    arguments += [
        f"--set=sources.llm.{key}={value}" for key, value in make_llm_settings(server).items()
    ]
    result = run_cli(*arguments)
    assert result.returncode == 1
    assert "Source llm failed: HTTP 500 1" in result.stderr
    assert len(get_chat_requests(server)) == 9 + 4  # Nine successes, and four attempts at Q7.
    server.respond = lambda request: LLM_RESPONSE
    assert run_cli(*arguments).returncode == 0
    assert len(get_chat_requests(server)) == 14
    assert len(get_proposal_keys(kge.Run("run"))) == 10


def test_circuit_breaker_stops_calls_to_failing_server(serve):
    server = serve(lambda request: Response("", 503))
    run = kge.enhance(
        TOWNS[:30], "de", config={"sources": {"llm": make_llm_settings(server, concurrency=1)}}
    )
    assert len(get_chat_requests(server)) == 8 * 4
    assert run.summary.sources["llm"].failed == {
        "HTTP 503": 8,
        "not asked after repeated failures": 22,
    }


def test_question_specific_failures_do_not_open_circuit_breaker(serve):
    server = serve(
        lambda request: make_completion("{") if b"Town 1" in request.body else LLM_RESPONSE
    )
    run = kge.enhance(
        TOWNS[:30], "de", config={"sources": {"llm": make_llm_settings(server, concurrency=1)}}
    )
    assert run.summary.sources["llm"].failed == {"malformed answer": 11}


def test_calls_respect_concurrency_and_rate_limits(serve):
    request_lock = threading.Lock()

    def reject_concurrent_requests(request):
        if not request_lock.acquire(blocking=False):
            return Response("", 400)
        time.sleep(0.005)
        request_lock.release()
        return LLM_RESPONSE

    server, start_time = serve(reject_concurrent_requests), time.monotonic()
    config = {"sources": {"llm": make_llm_settings(server, concurrency=1, per_minute=1200)}}
    assert kge.enhance(TOWNS[:11], "de", config=config).summary.ok
    assert time.monotonic() - start_time >= 0.5


def test_slow_source_does_not_block_earlier_stage(serve):
    fast_source_finished = threading.Event()

    def respond_immediately(request):
        if len(fast_server.requests) > len(TOWNS):
            fast_source_finished.set()
        return LLM_RESPONSE

    def respond_after_fast_source(request):
        can_respond = not request.body or fast_source_finished.wait(20)
        return LLM_RESPONSE if can_respond else Response("", 400)

    fast_server, slow_server = serve(respond_immediately), serve(respond_after_fast_source)
    sources = {
        "slow": make_llm_settings(slow_server),
        "fast": make_llm_settings(fast_server, stage=1),
    }
    assert kge.enhance(TOWNS, "de", config={"sources": sources}).summary.ok


def test_doctor_reports_how_to_fix_failing_sources(serve):
    healthy_server = serve(lambda request: make_completion({"label": {"de": "München"}}))
    sources = {
        "healthy": make_llm_settings(healthy_server),
        "not_found": make_llm_settings(serve(lambda request: Response("", 404))),
        "missing_key": make_llm_settings(healthy_server, api_key_env="ABSENT_KEY"),
    }
    diagnoses = kge.doctor(config={"extends": "offline", "sources": sources})
    failed_sources = [diagnosis.source for diagnosis in diagnoses if not diagnosis.ok]
    assert failed_sources == ["not_found", "missing_key"]
    details_by_source = {diagnosis.source: diagnosis.detail for diagnosis in diagnoses}
    assert "München" in details_by_source["healthy"]
    assert "`model`" in details_by_source["not_found"]
    assert "ABSENT_KEY" in details_by_source["missing_key"]
    assert run_cli("doctor", "--config", "offline").returncode == 0


@pytest.fixture
def start_flaky_proxy(serve):
    """A factory of proxies that replay a server's responses and fail at their `failure_rate`."""

    def start_proxy(upstream_url):
        rng = random.Random(0)

        @cache
        def fetch_response(target, body):
            request = urllib.request.Request(
                upstream_url + target, body or None, {"Content-Type": "application/json"}
            )
            with urllib.request.urlopen(request) as response:
                return response.read()

        def respond(request):
            if rng.random() >= proxy.failure_rate:
                return fetch_response(request.target, request.body)
            rate_limited = Response("", 429, [("Retry-After", "0.01")])
            failure = rng.choice([rate_limited, Response("", 500), '{"cho', "<html>", "timeout"])
            if failure == "timeout":
                time.sleep(1.5)
                return ""
            return failure

        proxy = serve(respond)
        proxy.failure_rate = 0
        return proxy

    return start_proxy


def test_resuming_after_random_failures_matches_run_without_failures(
    data, t5_small, labse, llama, mediawiki, start_flaky_proxy
):
    with gzip.open(data / "entities" / "items.jsonl.gz") as lines:
        items = [
            item
            for item in map(json.loads, lines)
            if "de" not in item["labels"]
            and "en" in item["descriptions"]
            and "de" not in item["descriptions"]
            and item["claims"].get("P31")
        ][:3]
    llm_proxy, wiki_proxy = start_flaky_proxy(llama.url), start_flaky_proxy(mediawiki.url)
    sources = {
        "t5": t5_small,
        "llm": make_llm_settings(llm_proxy),
        "witness": {"url": f"{wiki_proxy.url}/api.php", **NO_RATE_LIMIT},
        "similarity": {"model": labse},
    }
    job = {
        "to": "de",
        "fields": "labels,descriptions",
        "config": OFFLINE_CONFIG | {"sources": sources},
    }
    reference_run = kge.enhance(items, run="reference", **job)
    expected_proposals = list(reference_run.proposals())
    assert reference_run.summary.ok
    assert {proposal.field for proposal in expected_proposals} == {"label", "description"}
    families = {vote["family"] for proposal in expected_proposals for vote in proposal.evidence}
    assert {"mt", "llm", "search"} <= families

    clear_answer_cache()
    llm_proxy.failure_rate = wiki_proxy.failure_rate = 0.6
    no_retries = {"sources": {name: {"timeout": 1, "attempts": 1} for name in ("llm", "witness")}}
    runs = [kge.enhance(items, run="flaky", settings=no_retries, **job)]
    llm_proxy.failure_rate = wiki_proxy.failure_rate = 0.2
    while not runs[-1].summary.ok and len(runs) < 15:
        runs.append(kge.enhance(items, run="flaky", settings=no_retries, **job))
    assert (runs[0].summary.ok, runs[-1].summary.ok) == (False, True)
    assert list(runs[-1].proposals()) == expected_proposals
