import time
from pathlib import Path

import pytest

import kge
from kge.errors import ConfigError, InputError
from kge.graph.ids import is_entity_id, parse_item_id
from kge.graph.wikibase import WikibaseClient, WikibaseSettings
from kge.io.http import build_user_agent
from kge.io.http_errors import parse_retry_after
from kge.terms import Entity
from tests.fakes import (
    NO_RATE_LIMIT,
    Response,
    get_chat_requests,
    make_completion,
    make_llm_settings,
    make_wikibase_handler,
    make_wikidata_settings,
)
from tests.helpers import disable_confidence_threshold, get_proposal_values, make_item

ITEMS = [make_item(f"Q{n}", {"en fr": f"Town {n}"}, classes=["Q1"]) for n in range(1, 301)]
ITEM_IDS = [item["id"] for item in ITEMS]
OFFLINE_CONFIG = disable_confidence_threshold({"extends": "offline"})
respond_with_items = make_wikibase_handler(ITEMS)


def read_ids(inputs, server, **options):
    """Read `inputs` from `server`, and return the ID of each entity or the kind of each notice."""
    items = kge.read(inputs, settings=make_wikidata_settings(server), **options)
    return [item.id if isinstance(item, Entity) else item.kind for item in items]


def test_ids_and_urls_are_fetched_in_batches_of_50_with_the_contact(serve):
    server = serve(respond_with_items)
    references = [
        "https://www.wikidata.org/wiki/Q1",
        "http://www.wikidata.org/entity/Q2",
        "q3",
        *ITEM_IDS[3:120],
    ]
    assert read_ids(references, server, contact="me@example.org") == ITEM_IDS[:120]
    assert [len(request.query["ids"].split("|")) for request in server.requests] == [50, 50, 20]
    assert server.requests[0].headers["User-Agent"].endswith("(me@example.org)")
    assert "languagefallback" not in server.requests[0].query


def test_live_input_requires_a_contact(serve, monkeypatch):
    monkeypatch.delenv("KGE_CONTACT")
    with pytest.raises(ConfigError, match="--contact"):
        kge.read("Q1", settings=make_wikidata_settings(serve(respond_with_items)))


def test_invalid_ids_do_not_fail_their_batch(serve):
    server = serve(make_wikibase_handler(ITEMS, redirects={"Q900": "Q1"}, unparsable={"Q7"}))
    Path("ids.txt").write_text(
        "Q1\nQ0\nQ7\nBerlin\nQ999\nQ900\nhttps://example.org/wiki/Item:Q2\nQ3\n"
    )
    settings = make_wikidata_settings(server)
    run = kge.enhance("ids.txt", "de", config=OFFLINE_CONFIG, settings=settings)
    assert get_proposal_values(run) == ["Town 1", "Town 3"]
    assert run.summary.skipped == {"broken": 4, "duplicate": 1, "missing entity": 1}
    assert run.summary.skipped_examples["broken"][0] == "ids.txt:2: 'Q0' is not an entity id"


def test_malformed_url_in_id_list_yields_a_malformed_notice(serve):
    Path("ids.txt").write_text("Q1\nhttp://www.wikidata.o]g/entity/Q2\n")
    assert read_ids("ids.txt", serve(respond_with_items)) == ["Q1", "broken"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" q42 ", "Q42"),
        ("wd:Q42", "Q42"),
        ("<https://m.wikidata.org/wiki/Q42#P31>", "Q42"),
        ("https://example.org/wiki/Item:Q42", None),
        ("P31", None),
        ("Audi Q7", None),
    ],
)
def test_parse_item_id_accepts_only_references_to_wikidata_items(text, expected):
    assert parse_item_id(text) == expected


def test_is_entity_id_accepts_only_canonical_item_and_property_ids():
    texts = ["Q42", "P31", "L1", "q42", "Q042", "wd:Q42", ""]
    assert list(filter(is_entity_id, texts)) == ["Q42", "P31"]


def test_retry_waits_for_retry_after_on_http_429_and_maxlag(serve):
    maxlag_headers = [("MediaWiki-API-Error", "maxlag"), ("Retry-After", "0.2")]
    failures = [
        Response("", 429, [("Retry-After", "0.3")]),
        Response({"error": {"code": "maxlag"}}, 200, maxlag_headers),
        "<html>",
    ]
    server = serve(lambda request: failures.pop(0) if failures else respond_with_items(request))
    start_time = time.monotonic()
    assert read_ids("Q1", server) == ["Q1"]
    assert time.monotonic() - start_time >= 0.5


@pytest.mark.parametrize("date", [f"21 Oct {10**20} 07:28 GMT", f"21 Oct 2015 07:28 +{10**20}"])
def test_retry_after_with_an_invalid_date_is_ignored(date):
    assert parse_retry_after({"Retry-After": date}) is None


def test_resume_after_an_outage_does_not_repeat_the_sparql_query(serve):
    bindings = [
        {"item": {"type": "uri", "value": f"http://www.wikidata.org/entity/{item_id}"}}
        for item_id in ITEM_IDS
    ]
    failing_ids = {"Q101"}

    def respond(request):
        if request.path == "/sparql":
            return {"head": {"vars": ["item"]}, "results": {"bindings": bindings}}
        if failing_ids & set(request.query["ids"].split("|")):
            return Response("", 503)
        return respond_with_items(request)

    server = serve(respond)
    options = {
        "to": "de",
        "sparql": "SELECT ?item {}",
        "config": OFFLINE_CONFIG,
        "settings": make_wikidata_settings(server),
    }
    stopped_run = kge.enhance(**options)
    assert len(get_proposal_values(stopped_run)) == 100
    assert "HTTP 503" in stopped_run.summary.stopped

    failing_ids.clear()
    server.requests.clear()
    assert len(get_proposal_values(kge.enhance(**options))) == 300
    assert [request.path for request in server.requests] == ["/w/api.php"] * 4


def test_truncated_sparql_response_raises_instead_of_returning_partial_results(serve):
    server = serve(
        lambda request: '{"head": {}, "results": {"bindings": [ java.util.concurrent.Timeout'
    )
    with pytest.raises(InputError, match="truncated SPARQL response"):
        list(kge.read(sparql="SELECT ?item {}", settings=make_wikidata_settings(server)))


def test_class_labels_are_fetched_once(serve):
    wikibase_server = serve(respond_with_items)
    llm_server = serve(lambda request: make_completion({"label": {"de": None}}))
    kge.enhance(
        ITEM_IDS[1:],
        "de",
        config={"sources": {"llm": make_llm_settings(llm_server)}},
        settings=make_wikidata_settings(wikibase_server),
    )
    queries = [request.query for request in wikibase_server.requests]
    assert [query["ids"] for query in queries if query["props"] == "labels"] == ["Q1"]
    prompts = [request["messages"][1]["content"] for request in get_chat_requests(llm_server)]
    assert all('"class":["Town 1"]' in prompt for prompt in prompts)


def test_custom_wikibase_is_recorded_and_its_statements_are_ignored(serve):
    item = make_item("Q1", {"en fr": "Town"}, classes=["Q4167836"])  # A category on Wikidata.
    server = serve(make_wikibase_handler([item]))
    run = kge.enhance(
        f"{server.url}/wiki/Item:Q1",
        "de",
        config=OFFLINE_CONFIG,
        wikibase=server.url,
        settings={"wikibase": NO_RATE_LIMIT},
    )
    assert (run.summary.graph, get_proposal_values(run)) == (server.url, ["Town"])


@pytest.mark.parametrize("max_entity_count", [0, 1, 20])
def test_entities_omitted_from_an_oversized_response_are_fetched_separately(
    serve, max_entity_count
):
    def respond(request):
        entities = list(respond_with_items(request)["entities"].items())
        warnings = {"result": {"*": "This result was truncated"}}
        return {"entities": dict(entities[:max_entity_count]), "warnings": warnings}

    expected_ids = ITEM_IDS[:25] if max_entity_count else ["broken"] * 25
    assert read_ids(ITEM_IDS[:25], serve(respond)) == expected_ids


@pytest.mark.parametrize(
    "response",
    [
        Response("SPARQL-QUERY: queryStr=...\njava.util.concurrent.TimeoutException", 500),
        Response({"exception": "Operation timed out"}, 429),
        Response("upstream request timeout", 504),
        None,
    ],
    ids=["Blazegraph", "QLever", "gateway", "no response"],
)
def test_sparql_query_that_times_out_is_sent_once(serve, response):
    server = serve(lambda request: response or time.sleep(1) or "")
    settings = make_wikidata_settings(server)
    settings["wikibase"]["timeout"] = 60 if response else 0.3
    with pytest.raises(InputError, match="timed out"):
        list(kge.read(sparql="SELECT ?item {}", settings=settings))
    assert len(server.requests) == 1


def test_query_that_the_new_endpoint_refuses_goes_to_the_old_one(serve, monkeypatch):
    assert WikibaseSettings().sparql_urls[0] == "https://query-next.wikidata.org/sparql"
    result = {
        "head": {"vars": ["item"]},
        "results": {"bindings": [{"item": {"type": "uri", "value": "x"}}]},
    }
    server = serve(lambda request: result if request.path == "/old" else Response("", 400))
    urls = (f"{server.url}/new", f"{server.url}/old")
    monkeypatch.setattr("kge.graph.wikibase._WIKIDATA_SPARQL_URLS", urls)
    client = WikibaseClient(WikibaseSettings(**NO_RATE_LIMIT), None)
    assert client.select_uris("SELECT ?item { SERVICE wikibase:label {} }") == ["x"]
    assert [request.path for request in server.requests] == ["/new", "/old"]


@pytest.mark.parametrize(
    ("contact", "expected"),
    [
        ("Me <me@example.org>", "Me <me@example.org>"),
        ("https://example.org/me", "https://example.org/me"),
        ("[[User:Foo]]", "[[User:Foo]]"),
        ("User:Foo Bar", "[[User:Foo Bar]]"),
    ],
)
def test_contact_is_sent_in_a_form_that_wikimedia_recognizes(contact, expected):
    assert build_user_agent(contact).endswith(f" ({expected})")


@pytest.mark.parametrize("contact", ["Foo", "@foo", "example.org", "me@example.org\r\nHost: x"])
def test_unrecognized_contact_is_refused(contact):
    with pytest.raises(ConfigError, match="would not recognize.*--contact"):
        build_user_agent(contact)
