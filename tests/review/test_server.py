import json
import socket
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import kge
from kge.review import pages
from kge.storage.review_repository import ReviewRepository
from tests.helpers import make_item
from tests.run_helpers import create_run, make_addition, replace_proposals

ITEMS = [make_item(f"Q{number}") for number in range(1, 13)]


@pytest.fixture
def run():
    return create_run(ITEMS, [make_addition("Q1", "Köln")])


def post_json(url, name, body, **headers):
    origin, _, secret = url.partition("#")
    request = urllib.request.Request(
        f"{origin}api/{name}", json.dumps(body).encode(), {"X-Kge-Secret": secret} | headers
    )
    try:
        with urllib.request.urlopen(request) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def test_server_requires_secret_and_loopback_host_header(run, start_review):
    url = start_review(run)
    assert urlsplit(url).hostname == "127.0.0.1"
    assert post_json(url, "count", {"language": "de"}) == (200, 1)
    assert post_json(url + "x", "count", {"language": "de"})[0] == 403
    assert post_json(url, "count", {"language": "de"}, Host="rebound.example")[0] == 403


def test_invalid_request_returns_400_with_cause(run, start_review):
    url = start_review(run)
    status, text = post_json(url, "count", {})
    assert (status, json.loads(text)["message"]) == (
        400,
        "Object missing required field `language`",
    )
    status, text = post_json(url, "page", {"filter": {"language": "de"}, "reads": "jp"})
    assert (status, "Did you mean ja" in text) == (400, True)


def test_port_in_use_raises_error(run):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        pytest.raises(kge.KgeError, match="is in use"),
    ):
        kge.serve_review(run, port=listener.getsockname()[1])


_PROPOSAL_FIELDS = st.tuples(
    st.sampled_from(["alias", "description"]), st.sampled_from("abcde"), st.sampled_from([0.5, 0.9])
)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(_PROPOSAL_FIELDS, max_size=len(ITEMS)))
def test_pages_list_each_proposal_once_by_descending_confidence(run, monkeypatch, field_values):
    monkeypatch.setattr(pages, "ROWS_PER_PAGE", 2)
    proposals = [
        make_addition(f"Q{n}", text, field, confidence)
        for n, (field, text, confidence) in enumerate(field_values, 1)
    ]
    replace_proposals(run, proposals)
    with run.open_store() as store, ReviewRepository.open(store) as repository:
        loader = pages.PageLoader(repository, kge.Filter("de"), [])
        loaded_pages = [loader.load_page()]
        while loaded_pages[-1].next_cursor:
            loaded_pages.append(loader.load_page(loaded_pages[-1].next_cursor))
    expected = {}
    for proposal in sorted(proposals, key=lambda proposal: -proposal.confidence):
        group = proposal.value if proposal.field == "description" else proposal.entity
        expected.setdefault(group, []).append(proposal.entity)
    actual = [
        (row.key.entity, row.group.size if row.group else 1)
        for page in loaded_pages
        for row in page.rows
    ]
    assert actual == [(members[0], len(members)) for members in expected.values()]
