import json

import pytest

import kge
from kge.errors import ConfigError, SourceUnavailableError
from kge.sources.base import Context
from kge.sources.search.base import strip_operators
from kge.sources.search.engines import EngineSettings
from kge.sources.search.results import parse_page
from kge.sources.search.witness import WitnessSettings, WitnessSource
from tests.fakes import NO_RATE_LIMIT, Response
from tests.helpers import disable_confidence_threshold, get_proposal_values, make_item

COLOGNE = make_item("Q365", {"en": "Cologne"}, {"en": "city"})


def make_result_page(*results):
    """Return a page in DuckDuckGo's layout for (URL, snippet) pairs."""
    elements = (
        f'<div class="result"><a class="result__a" href="{url}">t</a>'
        f'<a class="result__snippet">{snippet}</a></div>'
        for url, snippet in results
    )
    return f'<meta charset="utf-8">{"".join(elements)}'


def enhance_with_search(server, item=COLOGNE, **settings):
    defaults = {"engine": "html", "layout": "duckduckgo", "url": f"{server.url}/html?q={{query}}"}
    sources = {"search": defaults | NO_RATE_LIMIT | settings}
    return kge.enhance(item, "de", config=disable_confidence_threshold({"sources": sources}))


@pytest.mark.parametrize(
    ("file_name", "layout", "result_count", "expected_highlight"),
    [
        ("google.html", "google", 8, "Fetch"),
        ("bing.html", "bing", 10, None),
        ("duckduckgo-html.html", "duckduckgo", 28, "Hello"),
        ("google-no-results.html", "google", 0, None),
    ],
)
def test_saved_result_page_is_parsed(data, file_name, layout, result_count, expected_highlight):
    selectors = EngineSettings(type="search", layout=layout).selectors
    results = parse_page((data / "search" / file_name).read_bytes(), selectors)
    assert len(results) == result_count
    assert all(result.url.startswith("http") and result.title for result in results)
    assert sum(bool(result.snippet) for result in results) >= result_count - 1
    if expected_highlight:
        assert any(expected_highlight in result.highlights for result in results)


def test_only_repeated_highlights_outside_the_query_are_proposed(serve):
    html = make_result_page(
        ("https://a.example", "<b>Cologne</b> heißt <b>Stadt</b> <b>Köln</b>, <b>Kölle</b>"),
        ("https://b.example", "<b>Cologne</b>: <b>Stadt Köln</b>, <b>German</b> <b>city</b>"),
        ("https://www.wikidata.org/wiki/Q365", "<b>Kölle</b>"),
        ("/l/?u=https%3A%2F%2Fde.wikipedia.org%2Fwiki%2FK", "<b>Kölle</b>"),
    )
    server = serve(lambda request: Response("", 404) if request.path == "/robots.txt" else html)
    run = enhance_with_search(server)
    assert get_proposal_values(run) == ["Stadt Köln"]
    assert run.summary.sources["search"].votes == 1
    assert server.requests[-1].query["q"] == "Cologne (city) in German"
    assert server.requests[-1].headers["User-Agent"].startswith("kge/")


@pytest.mark.parametrize(
    ("response", "expected_failures"),
    [
        ("<form id=captcha>", {"blocked, or not a result page": 1}),
        (Response("", 302, [("Location", "/sorry")]), {"HTTP 302": 1}),
        ("<div class=no-results>", {}),
        ("<![】<div class=result>", {"blocked, or not a result page": 1}),
        ("<meta charset=unicode_escape><div class=result>\\ud800", {"garbled reply": 1}),
        ("<div class=result>" * 3000, {"page nested over 200 deep": 1}),
        ("<p></p>" * 1_000_000, {"page with over 50,000 tags": 1}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_page_is_a_failure_but_empty_results_are_not(serve, response, expected_failures):
    server = serve(lambda request: "" if request.path == "/robots.txt" else response)
    assert enhance_with_search(server).summary.sources["search"].failed == expected_failures


def test_robots_txt_disallow_stops_the_run_before_any_search(serve):
    server = serve(lambda request: "User-agent: *\nDisallow: /*?q=")
    with pytest.raises(SourceUnavailableError, match="robots.txt"):
        enhance_with_search(server)
    assert [request.path for request in server.requests] == ["/robots.txt"]


def test_saved_brave_response_yields_a_proposal(data, serve, monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", "token")
    response = json.loads((data / "search" / "brave.json").read_bytes())
    server = serve(lambda request: response)
    (proposal,) = enhance_with_search(server, engine="brave", url=server.url).proposals()
    assert "hello world" in map(str.lower, (proposal.value, *proposal.alternatives))
    assert server.requests[0].headers["X-Subscription-Token"] == "token"


@pytest.mark.parametrize(
    ("hit", "expected_failures"),
    [
        ({"description": "<b>a</b>x" * 100_000, "title": " (" * 100_000}, {}),
        ({"description": "<![ "}, {}),
        ({"description": 5}, {"garbled reply": 1}),
    ],
    ids=["huge", "broken markup", "wrong type"],
)
def test_malformed_snippet_fails_only_for_wrong_json_type(
    serve, monkeypatch, hit, expected_failures
):
    monkeypatch.setenv("BRAVE_API_KEY", "token")
    server = serve(lambda request: {"type": "search", "web": {"results": [{"url": "a"} | hit]}})
    run = enhance_with_search(server, engine="brave", url=server.url)
    assert run.summary.sources["search"].failed == expected_failures


def test_wrong_brave_key_is_diagnosed(serve, monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", "token")
    server = serve(lambda request: Response({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}, 422))
    (diagnosis,) = kge.doctor("de", config={"sources": {"search": {"url": server.url}}})
    assert diagnosis.detail == "invalid API key. Check the environment variable BRAVE_API_KEY."


def test_description_is_omitted_from_a_query_over_50_words(serve, monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", "token")
    server = serve(lambda request: {"type": "search"})
    item = make_item("Q1", {"en": "Cologne"}, {"en": "a b " * 30})
    enhance_with_search(server, item, engine="brave", url=server.url)
    assert [request.query["q"] for request in server.requests] == ["Cologne in German"]


def test_witness_serves_only_languages_with_a_wikipedia_unless_url_is_set():
    codes = ["de-ch", "nb", "be-tarask", "yue", "sms", "ksf"]
    for url, expected_codes in ((None, codes[:4]), ("http://127.0.0.1/api.php", codes)):
        source = WitnessSource(WitnessSettings(type="witness", url=url), Context())
        assert list(filter(source.serves, codes)) == expected_codes


def test_witness_uses_the_current_subdomain_and_skips_overlong_queries(serve):
    server = serve(lambda request: {"query": {"search": []}})
    items = [
        make_item(
            f"Q{length}",
            {"en": "a" * length},
            P1705=[{"language": "be-tarask", "text": "Менск" * (length // 5)}],
        )
        for length in (5, 200)
    ]
    sources = {"native-name": {}, "witness": {"url": f"{server.url}/{{wiki}}", **NO_RATE_LIMIT}}
    settings = {"asking": {"everyone": True}}
    assert kge.enhance(items, "be-tarask", config={"sources": sources} | settings).summary.ok
    assert [request.path for request in server.requests] == ["/en", "/be-tarask"]


def test_search_source_rejects_engine_that_highlights_only_the_query():
    with pytest.raises(ConfigError, match="sources.search.engine"):
        kge.load_config({"sources": {"search": {"engine": "mediawiki"}}})


def test_query_operators_are_stripped_from_names():
    name = '!wd :fr "O’Neill" -x <3 insource:/a/ J.F.K.'
    assert strip_operators(name) == "wd fr O’Neill x 3 insource a J.F.K"


def get_witness_score(item, candidate, **settings):
    """Propose `candidate` through a native label statement, and return the witness's score."""
    item["claims"] |= make_item("", P1705=[{"language": "de", "text": candidate}])["claims"]
    sources = {"native-name": {}, "witness": settings | NO_RATE_LIMIT}
    run = kge.enhance(item, "de", config=disable_confidence_threshold({"sources": sources}))
    assert run.summary.ok
    (proposal,) = run.proposals()
    assert proposal.agreement == 1
    return proposal.evidence[-1]["score"]


@pytest.mark.parametrize(
    ("item", "candidate", "expected_score"),
    [
        (make_item("Q365", {"en": "Cologne"}), "Köln", 0.5),
        (make_item("Q365", {"en": "Cologne"}), "Kölle", 0),
        (make_item("Q1", {"en": "Bonn"}), "Köln", 0),
        (make_item("Q490", {"en": "Milan"}, sitelinks={"dewiki": "Mailand"}), "Italien", 0),
    ],
    ids=["attested", "not attested", "not near the source name", "own article"],
)
@pytest.mark.parametrize("engine", ["mediawiki", "searxng"])
def test_witness_scores_candidate_on_real_engine(
    engine, item, candidate, expected_score, mediawiki, searx
):
    url = mediawiki.api if engine == "mediawiki" else searx.url
    assert get_witness_score(item, candidate, engine=engine, url=url) == expected_score


def test_witness_ignores_own_article_without_sitelink(mediawiki):
    assert get_witness_score(make_item("Q490", {"en": "Milan"}), "Italien", url=mediawiki.api) == 0
    assert get_witness_score(make_item("Q2", {"en": "Milan"}), "Italien", url=mediawiki.api) == 0.5


def test_witness_ignores_namesake_article_titled_with_candidate(mediawiki):
    assert get_witness_score(make_item("Q925", {"en": "Mercury"}), "Merkur", url=mediawiki.api) == 0


def test_witness_scores_saved_wikipedia_response(data, serve):
    server = serve(lambda request: (data / "search" / "mediawiki.json").read_bytes())
    assert get_witness_score(make_item("Q1", {"en": "programming"}), "Python", url=server.url) > 0.5
