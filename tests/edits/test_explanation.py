import pytest

import kge
from kge.edits.explanation import explain_proposal, format_sentence
from kge.terms import Entity
from tests.helpers import ROOT
from tests.run_helpers import make_addition

ENTITY = Entity("Q1", {"en": "Cologne", "fr": "Cologne", "it": "Colonia"})


def explain(proposal):
    return " ".join(map(format_sentence, explain_proposal(proposal, ENTITY)))


@pytest.mark.parametrize(
    ("votes", "expected"),
    [
        ([{"site": "dewiki", "title": "Köln"}], "The German Wikipedia article is “Köln”."),
        ([{"property": "P1705", "text": "Köln"}], "The item's native label is “Köln”."),
        (
            [{"agreeing": 6, "languages": "af da fr nl sv tr"}],
            "French, Dutch, Afrikaans and 3 more languages have the same name.",
        ),
        (
            [
                {"family": "mt", "from": "it", "sentence": "[Colonia] è una città."},
                {"family": "mt", "from": "en", "sentence": "[Cologne] is a city."},
            ],
            "Machine-translated (mine) from English “Cologne”; Italian “Colonia” agrees.",
        ),
        (
            [{"family": "llm", "value": "Koeln"}],
            "Suggested by a language model (mine) (as “Koeln”).",
        ),
        ([{"from": "de-ch", "text": "Köln"}], "Converted from German (Switzerland) “Köln”."),
        ([{"from": "en", "text": "Cologne"}], "Listed in mine for English “Cologne”."),
        ([{"family": "search", "mentions": 3}], "Found in 3 web search results."),
        ([{"family": "learned", "from": "xx", "rank": 1}], "Suggested by mine from xx."),
        ([{"reason": "listed in the city's glossary"}], "Listed in the city's glossary."),
    ],
)
def test_votes_are_explained_by_family_and_evidence(votes, expected):
    evidence = tuple(
        {"source": "mine", "family": "graph", "value": "Köln"} | vote for vote in votes
    )
    assert explain(make_addition("Q1", "Köln", evidence=evidence)) == expected


def test_scores_are_explained():
    evidence = (
        {"source": "witness", "family": "search", "score": 0.75, "pages": 2},
        {"source": "spelling", "family": "learned", "score": 0.92},
    )
    assert explain(make_addition("Q1", "Köln", evidence=evidence)) == (
        "2 web pages use it beside the item's name. The spelling check rates it 9 out of 10."
    )


def test_every_proposal_of_a_released_run_has_a_specific_reason():
    reasons = list(map(explain, kge.Run(ROOT / "tests/released/f5138c1/run").proposals()))
    assert all(reasons)
    assert not [reason for reason in reasons if "Suggested by" in reason]
