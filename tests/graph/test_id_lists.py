from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kge
from kge.errors import InputError
from kge.graph.id_lists import is_id_list, parse_id_list
from kge.graph.wikibase import WIKIDATA_URL
from tests.fakes import make_wikibase_handler, make_wikidata_settings
from tests.helpers import make_item

URL = "http://www.wikidata.org/entity/"


def parse_text(text):
    lines = list(enumerate(text.split("\n"), 1))
    assert is_id_list(lines)
    return list(parse_id_list(lines, "list", WIKIDATA_URL))


@pytest.mark.parametrize(
    "text",
    [
        "q64\n\n Q90 \n",
        "Q64, Q90",
        "My list, 2026\n# to do\nQ64\nQ90",
        "Items for Q3 2026\nQ64\nQ90",
        "Items for Q3\nQ64\nQ90",
        "# Q1\nQ64 Q90 # two cities, not Q2",
        "Q64 Berlin\nQ90 Paris, France",
        "Q64,Berlin\nQ90,Audi Q7",
        f"Berlin {URL}Q64\nAudi Q7 <{URL}Q90>",
        f"item,itemLabel\n{URL}Q64,Audi Q7\n{URL}Q90,x",
        f"itemLabel,item\nAudi Q7,{URL}Q64\nP1,{URL}Q90",
        f"item,country\n{URL}Q64,{URL}Q183\n{URL}Q90,{URL}Q142",
        f"country,item\n{URL}Q183,{URL}Q64\n,{URL}Q90",
        f"?city\t?lang\n<{URL}Q64>\ten\n<{URL}Q90>\tfr",
        "Cities of Q3\nquarter;QID\nQ1;Q64\nquarter;QID\nQ2;Q90",
        '#,name,Wikidata ID\n1,"Symphony #5\nQ5",Q64\n2,Paris,Q90',
        "item,name\nQ64,Berlin\nQ90,Paris",
    ],
)
def test_id_list_is_read_in_common_layouts(text):
    assert parse_text(text) == ["Q64", "Q90"]


@pytest.mark.parametrize(
    "text", ["Q3 2026 items\nQ64", f"item,country\n,{URL}Q183\n{URL}Q64,{URL}Q183\n{URL}Q64,"]
)
def test_line_without_an_unambiguous_id_is_reported(text):
    notice, *entity_ids = parse_text(text)
    assert (notice.kind, set(entity_ids)) == ("broken", {"Q64"})


@given(st.lists(st.integers(1, 10**9), min_size=1), st.sampled_from(["\n", " ", ",", ";", "\t"]))
def test_plain_ids_are_read_with_any_separator(numbers, separator):
    entity_ids = [f"Q{number}" for number in numbers]
    assert parse_text(separator.join(entity_ids)) == entity_ids


def test_id_list_in_utf_16_is_read(serve):
    server = serve(make_wikibase_handler([make_item("Q42"), make_item("Q64")]))
    Path("ids.txt").write_text("Q42\r\nQ64\r\n", "utf-16")
    entities = kge.read("ids.txt", settings=make_wikidata_settings(server))
    assert [entity.id for entity in entities] == ["Q42", "Q64"]


@pytest.mark.parametrize(
    "text",
    [
        "code,tongue,text\nP100,en,Garden hose\nP101,en,Rake",
        "sku,name,quarter\nA1,Drill,Q1\nA2,Hose,Q2",
        "id,question\nQ1,How old are you?\nQ2,Where do you live?",
        "item,price\nP100,5\nP101,7",
        "quarter,product\nQ1,P100\nQ2,P101",
        "quarter,revenue\nQ1 2026,100\nQ2 2026,200",
        "Q1,en,How old are you?\nQ2,en,Where do you live?",
        "P100,Garden hose\nP101,Rake",
        "P100 Garden hose\nP101 Rake",
        "Drill,Q1\nHose,Q2",
    ],
)
def test_private_table_is_not_sent_to_wikidata(text, serve):
    server = serve(make_wikibase_handler([]))
    Path("table.csv").write_text(text)
    with pytest.raises(InputError, match="column"):
        list(kge.read("table.csv", settings=make_wikidata_settings(server)))
    assert not server.requests
