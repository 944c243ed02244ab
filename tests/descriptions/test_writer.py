import pytest
from hypothesis import given
from hypothesis import strategies as st

from kge.data import load_data
from kge.descriptions.patterns import load_patterns
from kge.descriptions.summary import (
    is_distinct_wording,
    list_distinct_wordings,
    summarize_statements,
)
from kge.descriptions.writer import DescriptionWriter
from kge.terms import Entity, WordForm
from tests.descriptions.helpers import (
    CITY,
    FILM,
    GERMANY,
    JOURNALIST,
    POLAND,
    POLITICIAN,
    SWITZERLAND,
    WRITER,
    make_entity,
    make_person,
)

FEMININE, MASCULINE, PLURAL = ("Q1775415",), ("Q499327",), ("Q146786",)
NEW_OCCUPATION = Entity(
    "Q9000002",
    {"en": "kite maker", "de": "Drachenbauer", "pl": "latawcarz", "sw": "fundi", "ja": "凧職人"},
    word_forms=(WordForm("pl", "latawcarka", "P2521"),),
)
NEW_COUNTRY = Entity(
    "Q9000003",
    {
        "en": "Freedonia",
        "de": "Freedonien",
        "pl": "Fredonia",
        "sw": "Fredonia",
        "ja": "フリードニア",
    },
    word_forms=(
        WordForm("pl", "Fredończycy", "P1549", PLURAL),
        WordForm("pl", "Fredonka", "P1549", FEMININE),
        WordForm("pl", "fredoński", "P1549", MASCULINE),
    ),
)


def describe(entity, language):
    description = DescriptionWriter().write_description(entity, language)
    return description and description.wording.text


@pytest.mark.parametrize(
    ("language", "male", "female"),
    [
        ("de", "polnischer Schriftsteller", "polnische Schriftstellerin"),
        ("es", "escritor polaco", "escritora polaca"),
        ("ru", "польский писатель", "польская писательница"),
        ("ar", "كاتب بولندي", "كاتبة بولندية"),
        ("en", "Polish writer", "Polish writer"),
    ],
)
def test_learned_wording_agrees_with_gender(language, male, female):
    assert [
        describe(make_person(gender, P27=POLAND, P106=WRITER), language)
        for gender in ("male", "female", None)
    ] == [male, female, male if male == female else None]


def test_gender_is_inferred_from_other_descriptions_only_if_they_agree():
    def describe_writer(**descriptions):
        return describe(make_person(None, descriptions, P27=POLAND, P106=WRITER), "de")

    assert describe_writer(es="escritora polaca") == "polnische Schriftstellerin"
    assert describe_writer(es="escritora polaca", ar="كاتب بولندي") is None
    assert describe_writer(ru="польский писатель") is None  # Also said of women.


@pytest.mark.parametrize(
    ("english", "expected"),
    [
        ("German journalist", "deutscher Journalist"),
        ("Polish politician and writer", "polnischer Politiker und Schriftsteller"),
        ("Brazilian journalist", "Journalist"),
    ],
)
def test_facts_are_those_that_other_descriptions_mention(english, expected):
    statements = {"P27": f"{POLAND} {GERMANY}", "P106": f"{WRITER} {JOURNALIST} {POLITICIAN}"}
    assert describe(make_person("male", {"en": english}, **statements), "de") == expected


@pytest.mark.parametrize(
    ("language", "country_id", "expected"),
    [
        ("de", POLAND, "Stadt in Polen"),
        ("de", SWITZERLAND, "Stadt in der Schweiz"),
        ("ru", POLAND, "город в Польше"),
    ],
)
def test_place_takes_its_own_article_and_case(language, country_id, expected):
    assert describe(make_entity(CITY, P17=country_id), language) == expected


def test_ended_statement_is_not_described():
    city = make_entity(CITY, P17=POLAND, secondary_statements={"P17": (GERMANY,)})
    assert describe(city, "de") == "Stadt in Polen"


def test_class_that_other_descriptions_qualify_is_not_used():
    assert describe(make_entity(CITY, {"en": "former city in Poland"}, P17=POLAND), "de") is None


def test_work_has_its_year_and_creator():
    director = Entity("Q9000002", {"mul": "Ada Lind"})
    film = make_entity(FILM, P57=director.id, published=(1999, 2001), values=[director])
    assert [describe(film, language) for language in ("de", "pl", "ru")] == [
        "Film von Ada Lind (1999)",
        "film (Ada Lind, 1999)",
        "фильм 1999 года",
    ]


def test_taxon_has_its_rank_and_parent():
    rank = Entity("Q7432", {"en": "species", "sw": "spishi"})
    parent = Entity("Q9000002", taxon_name="Parus")
    taxon = make_entity("Q16521", P105=rank.id, P171=parent.id, values=[rank, parent])
    assert [describe(taxon, "en"), describe(taxon, "sw")] == ["species of Parus", "spishi (Parus)"]


@pytest.mark.parametrize(
    ("language", "gender", "expected"),
    [
        ("de", "female", "Drachenbauerin (Freedonien)"),
        ("pl", "male", "fredoński latawcarz"),
        ("pl", "female", "latawcarka (Fredonia)"),  # "Fredonka" is a noun.
        ("pl", None, None),
        ("sw", None, "fundi (Fredonia)"),
        ("ja", "female", "フリードニアの凧職人"),
        ("hi", "male", None),
    ],
)
def test_unseen_values_use_rules_graph_forms_or_patterns(language, gender, expected):
    values = [NEW_OCCUPATION, NEW_COUNTRY]
    person = make_person(gender, P106=NEW_OCCUPATION.id, P27=NEW_COUNTRY.id, values=values)
    assert describe(person, language) == expected


def test_label_copied_from_english_is_not_used():
    occupation = Entity("Q9000002", {"en": "kite maker", "sw": "kite maker"})
    assert describe(make_person("male", P106=occupation.id, values=[occupation]), "sw") is None


def test_every_pattern_entry_is_valid():
    for language in load_data("description_patterns")["languages"]:
        patterns = load_patterns(language)
        assert patterns.details.format(head="a", details="b").startswith("a")
        assert (patterns.demonym_form == "adjective") == bool(patterns.adjective_ending)


@given(st.text(max_size=20), st.text(max_size=20), st.sampled_from(["de", "ru", "zh", "sw"]))
def test_any_label_stays_text(label, other_description, language):
    place = Entity("Q9000002", {language: label})
    city = make_entity(CITY, {"en": other_description}, P131=place.id, values=[place])
    if text := describe(city, language):
        assert text.count("{") <= label.count("{")


def test_distinct_wordings_add_one_new_fact():
    person = make_person("male", born=1950, P19="Q64", P106=WRITER)
    wordings = list_distinct_wordings("Schriftsteller", person, "de")
    assert wordings == ["Schriftsteller (1950–)", "Schriftsteller (Berlin)"]
    assert all(is_distinct_wording(wording, "Schriftsteller") for wording in wordings)
    assert list_distinct_wordings("Autor (1950)", person, "de") == ["Autor (1950, Berlin)"]


def test_summary_names_properties_and_values_in_english():
    assert summarize_statements(make_person("male", born=1950, P106=f"{WRITER} Q9000009")) == {
        "occupation": ["writer"],
        "born": 1950,
    }
