import kge
from tests.descriptions.helpers import POLAND, WRITER
from tests.helpers import make_item

JOB = {"fields": "descriptions", "config": "offline", "min_confidence": 0}


def make_writer(item_id, birth_year, birthplace_id="Q64"):
    return make_item(
        item_id,
        {"en de": "Jan Nowak"},
        classes=["Q5"],
        P21=[{"id": "Q6581097"}],
        P27=[{"id": POLAND}],
        P106=[{"id": WRITER}],
        P19=[{"id": birthplace_id}],
        P569=[{"time": f"+{birth_year}-01-01T00:00:00Z", "precision": 9}],
    )


def list_values(run):
    return [proposal.value for proposal in run.proposals()]


def test_items_with_the_same_label_get_a_fact_that_differs():
    items = [make_writer("Q1", 1950), make_writer("Q2", 1950, "Q270"), make_writer("Q3", 1971)]
    expected = [
        "polnischer Schriftsteller (Berlin)",
        "polnischer Schriftsteller (Warschau)",
        "polnischer Schriftsteller (1971–)",
    ]
    assert list_values(kge.enhance(items, "de", run="run", limit=1, **JOB)) == [
        "polnischer Schriftsteller"
    ]
    for limit in (2, None, None):
        run = kge.enhance(items, "de", run="run", limit=limit, **JOB)
    assert list_values(run) == expected
