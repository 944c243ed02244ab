import json
import zipfile
from pathlib import Path

import kge
from tests.descriptions.helpers import CITY, POLAND
from tests.fakes import make_wikibase_handler, make_wikidata_settings
from tests.helpers import ROOT, make_item

JOB = {"fields": "descriptions", "config": "offline", "min_confidence": 0}
VILLAGE = make_item("Q9000009", {"en": "hamlet", "sw": "kitongoji"})
HAMLETS = [
    make_item(f"Q900001{index}", {"en": f"Hamlet {index}"}, classes=["Q9000009"])
    for index in range(3)
]


def list_values(run):
    return [proposal.value for proposal in run.proposals()]


def test_proposal_has_its_template_as_evidence():
    city = make_item("Q1", {"en": "Ełk"}, classes=[CITY], P17=[{"id": POLAND}])
    (proposal,) = kge.enhance(city, "de", **JOB).proposals()
    evidence = proposal.evidence[0]
    assert (proposal.value, proposal.calibrated) == ("Stadt in Polen", True)
    assert (evidence["template"], evidence["slot:country"]) == ("{class} in {country}", "Polen")


def test_value_labels_come_from_the_input_or_the_class_file():
    Path("classes.jsonl").write_text(json.dumps(VILLAGE), encoding="utf-8")
    assert list_values(kge.enhance(HAMLETS, "sw", **JOB)) == []
    assert list_values(kge.enhance([*HAMLETS, VILLAGE], "sw", **JOB)) == ["kitongoji"] * 3
    run = kge.enhance(HAMLETS, "sw", classes="classes.jsonl", **JOB)
    assert list_values(run) == ["kitongoji"] * 3


def test_input_supplies_the_labels_that_the_class_file_lacks():
    english_only = make_item(VILLAGE["id"], {"en": "hamlet"})
    Path("classes.jsonl").write_text(json.dumps(english_only), encoding="utf-8")
    run = kge.enhance([*HAMLETS, VILLAGE], "sw", classes="classes.jsonl", **JOB)
    assert list_values(run) == ["kitongoji"] * 3


def test_value_labels_are_fetched_once(serve):
    server = serve(make_wikibase_handler([*HAMLETS, VILLAGE]))
    item_ids = [item["id"] for item in HAMLETS]
    run = kge.enhance(item_ids, "sw", settings=make_wikidata_settings(server), **JOB)
    assert list_values(run) == ["kitongoji"] * 3
    assert [request.query["ids"] for request in server.requests][1:] == [VILLAGE["id"]]


def test_learn_teaches_a_language_from_items_and_their_values():
    towns = [
        make_item(
            f"Q{index}", {"en": "Ulm"}, {"eo": "urbo en Pollando"}, classes=[CITY], P17=[POLAND]
        )
        for index in range(1, 5)
    ]
    values = [make_item(CITY, {"eo": "urbo"}), make_item(POLAND, {"eo": "Pollando"})]
    assert kge.learn([*towns, *values], "eo", output="model")["eo"].descriptions == 4
    town = make_item("Q9", {"en": "Ełk"}, classes=[CITY], P17=[POLAND])
    run = kge.enhance(
        [town, *values], "eo", settings={"sources": {"learned": {"model": "model"}}}, **JOB
    )
    assert list_values(run) == ["urbo en Pollando"]


def test_lookup_table_of_a_released_model_is_used():
    Path("model").mkdir()
    released_path = ROOT / "tests/released/f5138c1/learned/uk.zip"
    table = {"en": {"\nasteroid found in 0": ["астероїд, відкритий у \t0\t році", 0.9]}}
    with zipfile.ZipFile(released_path) as old, zipfile.ZipFile("model/uk.zip", "w") as new:
        for name in old.namelist():
            new.writestr(name, json.dumps(table) if name == "descriptions.json" else old.read(name))
    item = make_item("Q1", {"en": "Ida"}, {"en": "asteroid found in 1884"})
    run = kge.enhance(item, "uk", settings={"sources": {"learned": {"model": "model"}}}, **JOB)
    assert list_values(run) == ["астероїд, відкритий у 1884 році"]
