import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kge.graph.masking import mask_statements
from kge.graph.wikibase_json import parse_entities
from kge.terms import Entity, NativeName, WordForm


def parse_claims(claims, **options):
    document = json.dumps({"id": "Q1", "claims": claims}).encode()
    (entity,) = parse_entities(document, "here", **options)
    return entity


def make_snak(value):
    return {"snaktype": "value", "datavalue": {"value": value}}


def make_statement(value, rank="normal", **qualifiers):
    return {
        "mainsnak": make_snak(value),
        "rank": rank,
        "qualifiers": {property_id: [snak] for property_id, snak in qualifiers.items()},
    }


def make_date(year, precision=9):
    return {"time": f"+{year}-00-00T00:00:00Z", "precision": precision}


@pytest.mark.parametrize(
    ("statement", "has_ended"),
    [
        (make_statement({"id": "Q2"}, P582=make_snak(make_date(1956))), True),
        (make_statement({"id": "Q2"}, P582=make_snak(make_date(1900, precision=7))), True),
        (make_statement({"id": "Q2"}, P582={"snaktype": "somevalue"}), True),
        (make_statement({"id": "Q2"}, P582={"snaktype": "novalue"}), False),
        (make_statement({"id": "Q2"}, P582=make_snak(make_date(2999))), False),
        (make_statement({"numeric-id": 2}, P580=make_snak(make_date(1956))), False),
        ({"value": "Q2", "qualifiers": {"P582": ["1956-01-01T00:00:00.000Z"]}}, True),
        (
            {
                "value": {"type": "value", "content": "Q2"},
                "qualifiers": [{"property": {"id": "P582"}, "value": {"content": make_date(1956)}}],
            },
            True,
        ),
    ],
)
def test_statement_with_a_past_end_time_is_secondary(statement, has_ended):
    entity = parse_claims({"P17": [statement]})
    assert entity.countries == (() if has_ended else ("Q2",))
    assert entity.secondary_statements == ({"P17": ("Q2",)} if has_ended else {})


def test_preferred_statement_outranks_normal_ones():
    entity = parse_claims(
        {
            "P31": [make_statement({"id": "Q2"}), make_statement({"id": "Q3"}, "preferred")],
            "P21": [
                make_statement({"id": "Q6581097"}),
                make_statement({"id": "Q1052281"}, "preferred"),
            ],
            "P569": [make_statement(make_date(1950)), make_statement(make_date(1951), "preferred")],
            "P225": [make_statement("Parus ater"), make_statement("Periparus ater", "preferred")],
        }
    )
    assert (entity.classes, entity.get_values("P31")) == (("Q3", "Q2"), ("Q3",))
    assert (entity.gender, entity.born, entity.taxon_name) == ("female", 1951, "Periparus ater")


def test_native_names_are_current_and_of_the_best_rank_in_their_language():
    statements = [
        make_statement({"language": "fi", "text": "Pori"}),
        make_statement({"language": "sv", "text": "Biörneborg"}),
        make_statement({"language": "sv", "text": "Björneborg"}, "preferred"),
        make_statement({"language": "ru", "text": "Бьёрнеборг"}, P582=make_snak(make_date(1917))),
    ]
    assert parse_claims({"P1705": statements}).native_names == (
        NativeName("sv", "Björneborg", "P1705"),
        NativeName("fi", "Pori", "P1705"),
    )


def test_simplified_json_yields_the_same_fields():
    document = {
        "id": "Q1",
        "labels": {"en": "Ada"},
        "sitelinks": {"dewiki": "Ada (Malerin)", "frwiki": {"title": "Ada", "url": "…"}},
        "claims": {
            "P31": ["Q5"],
            "P21": ["Q6581072"],
            "P106": [{"value": "Q2"}, {"value": "Q3", "rank": "deprecated"}, {"value": None}, None],
            "P569": ["-000044-03-15T00:00:00.000Z"],
            "P570": [{"time": "1950-01-01T00:00:00.000Z", "precision": 9}],
            "P1559": [{"text": "Ada", "language": "en"}, "text without a language"],
            "P625": [[52.5, 13.4]],
        },
    }
    assert parse_entities(json.dumps(document).encode(), "here") == [
        Entity(
            "Q1",
            {"en": "Ada"},
            sitelinks={"dewiki": "Ada (Malerin)", "frwiki": "Ada"},
            classes=("Q5",),
            native_names=(NativeName("en", "Ada", "P1559"),),
            gender="female",
            born=-44,
            died=1950,
            statements={"P106": ("Q2",)},
        )
    ]


def test_simplified_date_in_another_order_is_not_misread():
    assert parse_claims({"P569": ["01/04/1940"]}).born is None


def test_description_statements_are_omitted_on_request_and_from_cache_keys():
    demonym = {"language": "pl", "text": "Polka"}
    claims = {
        "P31": ["Q6256"],
        "P30": ["Q46"],
        "P1549": [make_statement(demonym, P518=make_snak({"id": "Q1775415"}))],
    }
    entity = parse_claims(claims)
    assert entity.word_forms == (WordForm("pl", "Polka", "P1549", ("Q1775415",)),)
    assert mask_statements(entity) == parse_claims(claims, with_statements=False)
    assert msgspec.json.encode(mask_statements(entity)) == b'{"id":"Q1","classes":["Q6256"]}'


KEYS = "mainsnak datavalue value content qualifiers P582 P518 property id time precision text"
STATEMENTS = st.recursive(
    st.none() | st.integers() | st.sampled_from(["Q5", "+1950", ""]),
    lambda children: (
        st.lists(children, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), children, max_size=3)
    ),
    max_leaves=6,
)


@given(st.sampled_from(["P31", "P569", "P225", "P1705", "P17", "P1549"]), STATEMENTS)
def test_any_statement_yields_a_storable_entity_or_a_notice(property_id, statement):
    item = parse_claims({property_id: [statement]})
    if isinstance(item, Entity):
        assert msgspec.json.decode(msgspec.json.encode(item), type=Entity) == item
    else:
        assert item.detail.startswith("here: ")
