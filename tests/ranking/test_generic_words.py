"""Titles and generic words appear only where the item has them, and are not copied from English."""

import pytest

import kge
from tests.helpers import get_proposal_values, make_item

KING = make_item("Q1", {"en": "Gustav III"}, {"en": "king of Sweden"}, classes=["Q5"])
CANTON = make_item(
    "Q2",
    {"fr": "canton de Briey", "de nl": "Kanton Briey", "en": "canton of Briey"},
    classes=["Q184188"],
)
BOROUGH = make_item(
    "Q3",
    {"en de fr it sv": "Bemowo"},
    {"en": "district of Warsaw"},
    aliases={"en nl sv fi da nb": ["Bemowo District"]},
)


@pytest.mark.parametrize(
    ("item", "language", "forbidden_text"),
    [(KING, "ko", "교황"), (CANTON, "ja", "州"), (BOROUGH, "pl", "District")],
    ids=["pope", "state", "english alias"],
)
def test_proposal_has_no_foreign_title_or_generic_word(item, language, forbidden_text):
    run = kge.enhance(item, language, config="offline", fields="labels,aliases")
    assert sum(source.votes for source in run.summary.sources.values()) > 0
    assert not any(forbidden_text in value for value in get_proposal_values(run))
