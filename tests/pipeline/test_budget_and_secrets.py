"""A run stays within its budget, and its directory has no API key or contact address."""

import json
from pathlib import Path

import pytest

import kge
from kge.errors import ConfigError
from tests.fakes import (
    NO_RATE_LIMIT,
    Response,
    get_chat_requests,
    make_completion,
    make_llm_settings,
    make_wikibase_handler,
    make_wikidata_settings,
)
from tests.helpers import disable_confidence_threshold, get_proposal_keys, make_item, write_items
from tests.run_helpers import accept_proposals

TOWNS = [make_item(f"Q{index}", {"en": f"Town {index}"}) for index in range(1, 51)]
ANSWER = make_completion({"label": {"de": "Stadt"}})


def find_files_containing(text, directory):
    paths = (path for path in Path(directory).rglob("*") if path.is_file())
    return [path for path in paths if text.encode() in path.read_bytes()]


@pytest.mark.parametrize("budget", [{"requests": 30}, {"tokens": 4000}, {"cost": 0.004}])
def test_resume_keeps_the_budget_until_it_is_changed(serve, budget):
    server = serve(lambda request: ANSWER)
    llm_settings = make_llm_settings(server, input_price=1, output_price=1)
    config = disable_confidence_threshold({"sources": {"llm": llm_settings}})
    job = {"inputs": write_items("in", TOWNS), "to": "de", "config": config}
    for settings in ({"budget": budget}, {}, {}):
        run = kge.enhance(**job, settings=settings)
        assert "budget" in run.summary.stopped
        assert 25 <= len(get_chat_requests(server)) == len(get_proposal_keys(run)) <= 36
    assert kge.estimate(**job).sources["llm"].requests == 50 - len(get_proposal_keys(run))
    run = kge.enhance(**job, settings={"budget": dict.fromkeys(budget, "unlimited")})
    assert run.summary.ok
    assert len(get_proposal_keys(run)) == len(get_chat_requests(server)) == 50


def test_inherited_cost_limit_requires_prices(serve):
    job = {
        "inputs": TOWNS,
        "to": "de",
        "config": {"sources": {"llm": make_llm_settings(serve(lambda request: ANSWER))}},
    }
    prices = {"input_price": 1, "output_price": 1}
    kge.enhance(**job, settings={"budget": {"cost": 0}, "sources": {"llm": prices}})
    with pytest.raises(ConfigError, match="cannot be enforced without prices"):
        kge.enhance(**job)


def test_keys_reach_their_servers_but_no_file_or_log(serve, caplog, monkeypatch):
    llm_server = serve(
        lambda request: (
            Response({"error": f"{request.target} {request.body[-80:]}"}, 400)
            if b"Town 2" in request.body
            else ANSWER
        )
    )
    search_server = serve(lambda request: {"results": []})
    wikibase = make_wikibase_handler(TOWNS)
    wikibase_server = serve(
        lambda request: Response("", 503) if "Q51" in request.query["ids"] else wikibase(request)
    )
    llm_settings = {
        "base_url": f"{llm_server.url}/v1?key=secret-1",
        "extra_body": {"seed": 1, "auth": {"value": "secret-2"}},
    }
    config = {
        "wikibase": {"url": f"{wikibase_server.url}/w/api.php?t=secret-3", **NO_RATE_LIMIT},
        "asking": {"everyone": True},
        "sources": {
            "llm": make_llm_settings(llm_server, **llm_settings),
            "witness": {
                "engine": "searxng",
                "url": f"{search_server.url}?token=secret-4",
                **NO_RATE_LIMIT,
            },
        },
    }
    item_ids = [f"Q{number}" for number in range(1, 52)]
    caplog.set_level("DEBUG", "kge")
    run = kge.enhance(item_ids, "de", config=config, run="run")
    assert "HTTP 503" in run.summary.stopped
    assert run.summary.sources["llm"].failed == {"HTTP 400": 11}
    assert find_files_containing("secret-", ".") == []
    assert "secret-" not in caplog.text
    assert search_server.requests[-1].query["token"] == "secret-4"

    # The stored configuration resumes the run, given the keys.
    with pytest.raises(ConfigError, match="variable KGE_SECRET_LLM_BASE_URL_KEY"):
        kge.load_config("run/config.toml")
    variables = ("LLM_BASE_URL_KEY", "LLM_AUTH_VALUE", "WIKIBASE_URL_T", "WITNESS_URL_TOKEN")
    for number, variable in enumerate(variables, 1):
        monkeypatch.setenv(f"KGE_SECRET_{variable}", f"secret-{number}")
    llm_server.respond, wikibase_server.respond = lambda request: ANSWER, wikibase
    assert kge.enhance(item_ids, config="run/config.toml", run="run").summary.ok
    request = llm_server.requests[-1]
    assert request.target == "/v1/chat/completions?key=secret-1"
    assert json.loads(request.body)["auth"] == {"value": "secret-2"}
    assert wikibase_server.requests[-1].query["t"] == "secret-3"


def test_contact_is_remembered_for_export_outside_the_run_directory(serve, monkeypatch):
    monkeypatch.delenv("KGE_CONTACT")
    item = make_item("Q1", {"en": "Cologne"}, sitelinks={"dewiki": "Köln"})
    server = serve(make_wikibase_handler([item]))
    settings = make_wikidata_settings(server)
    options = {"config": "offline", "min_confidence": 0, "contact": "me@example.org"}
    run = kge.enhance(item, "de", settings=settings, **options)
    assert find_files_containing("me@example.org", run.folder) == []
    accept_proposals(run, *run.proposals())
    kge.export(run, "quickstatements", "batch.qs")
    assert server.requests[-1].headers["User-Agent"].endswith("(me@example.org)")
