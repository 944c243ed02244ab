import gzip
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from kge.descriptions.inflection import inflect_text, learn_rules
from kge.descriptions.learning.training import create_example, train_model
from kge.descriptions.model import load_model, save_model
from kge.descriptions.writer import DescriptionWriter
from kge.errors import InputError
from kge.terms import Entity
from tests.descriptions.helpers import make_entity, make_person

# The label, the masculine and the feminine adjective, and the locative, in Polish.
COUNTRIES = [
    ("Niemcy", "niemiecki", "niemiecka", "Niemczech"),
    ("Stany Zjednoczone", "amerykański", "amerykańska", "Stanach Zjednoczonych"),
    ("Szwecja", "szwedzki", "szwedzka", "Szwecji"),
    ("Grecja", "grecki", "grecka", "Grecji"),
    ("Turcja", "turecki", "turecka", "Turcji"),
]
OCCUPATIONS = ["malarz", "pisarz", "dziennikarz", "kolarz"]


def make_value(label):
    return Entity(f"Q-{label}", {"pl": label})


def make_polish_person(gender, country, occupation, descriptions=None):
    values = [make_value(country), make_value(occupation)]
    person = make_person(gender, descriptions, P106=values[1].id, values=values)
    return replace(person, statements=person.statements | {"P27": (values[0].id,)})


def make_polish_town(country, descriptions=None):
    values = [make_value("miasto"), make_value(country)]
    town = make_entity(values[0].id, descriptions, values=values)
    return replace(town, statements={"P17": (values[1].id,)})


@pytest.fixture(scope="module")
def model():
    entities = []
    for country, masculine, feminine, locative in COUNTRIES:
        for occupation in OCCUPATIONS:
            for gender, text in (
                ("male", f"{masculine} {occupation}"),
                ("female", f"{feminine} {occupation[:-1]}ka"),
            ):
                entities.append(make_polish_person(gender, country, occupation, {"pl": text}))
            entities.append(make_polish_town(country, {"pl": f"miasto w {locative}"}))
            entities.append(make_polish_town(country, {"pl": f"miasto portowe w {locative}"}))
    examples = [
        replace(create_example(entity, "pl"), values_by_id=entity.values_by_id)
        for entity in entities
    ]
    return train_model(examples, "pl")


@pytest.mark.parametrize(
    ("entity", "expected"),
    [
        (make_polish_person("female", "Stany Zjednoczone", "malarz"), "amerykańska malarka"),
        (make_polish_person("female", "Niemcy", "piekarz"), "niemiecka piekarka"),
        (make_polish_person("female", "Niemcy", "geolog"), None),
        (make_polish_town("Niemcy"), "miasto w Niemczech"),
        (make_polish_town("Chorwacja"), "miasto w Chorwacji"),
        (make_polish_town("Węgry"), "miasto (Węgry)"),
    ],
)
def test_model_learns_templates_and_forms_and_extends_them_by_analogy(model, entity, expected):
    description = DescriptionWriter({"pl": model}).write_description(entity, "pl")
    assert (description and description.wording.text) == expected


def test_template_has_no_word_that_states_a_fact(model):
    assert model.templates["miasto"] == {"class country": ["{class} w {country}"]}


def test_saved_model_loads_unchanged(model):
    assert load_model(save_model(model, Path())) == model


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"text", "is corrupt"),
        (gzip.compress(b'{"format_version": 1')[:-4], "is corrupt"),
        (gzip.compress(b'{"format_version": 2}'), "from a later kge"),
        (gzip.compress(b'{"format_version": 1, "language": "cs"}'), "contains a model for cs"),
    ],
    ids=range(4),
)
def test_invalid_model_file_is_reported(content, message):
    path = Path("pl.descriptions.json.gz").absolute()
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_model(path)


@given(st.sets(st.text("abc", min_size=1, max_size=9), min_size=10), st.text("xy", max_size=3))
def test_regular_suffix_is_learned(lemmas, suffix):
    rules = learn_rules((lemma, lemma + suffix) for lemma in lemmas)
    assert inflect_text("unseen", rules) == "unseen" + suffix
