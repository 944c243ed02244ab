import pytest

from kge.languages.casing import apply_mid_sentence_case
from tests.languages.helpers import make_entity

WEBSITE, SPORT = "Q35127", "Q31629"


@pytest.mark.parametrize(
    ("language", "label", "entity", "expected"),
    [
        (
            "it",
            "Bufo bufo",
            make_entity({"en": "common toad"}, taxon_name="Bufo bufo"),
            "Bufo bufo",
        ),
        (
            "it",
            "Rospo comune",
            make_entity({"en": "common toad"}, taxon_name="Bufo bufo"),
            "rospo comune",
        ),
        (
            "it",
            "Bufo vulgaris",
            make_entity({"en": "toad"}, taxon_name="Bufo bufo"),
            "Bufo vulgaris",
        ),
        ("en", "Victorian era", make_entity({"fr": "époque victorienne"}), "Victorian era"),
        ("en", "Gothic art", make_entity({"es": "arte gótico"}), "Gothic art"),
        ("en", "Basque", make_entity({"fr": "basque", "es": "euskera"}), "Basque"),
        ("en", "Urban planning", make_entity({"fr": "urbanisme"}), "urban planning"),
        ("en", "Historian", make_entity({"fr": "historien"}), "historian"),
        ("de", "Xkcd", make_entity({"en": "xkcd"}, WEBSITE), "xkcd"),
        ("de", "Grep", make_entity({"en ru": "grep"}), "grep"),
        ("de", "judo", make_entity({"en fr es it": "judo", "ru": "дзюдо"}, SPORT), "Judo"),
        ("gag", "Irmak", make_entity({"en": "river"}), "ırmak"),
        ("az", "İqlim", make_entity({"en": "climate"}), "iqlim"),
        ("tr", "Iptables", make_entity({"en": "iptables"}), "iptables"),
        ("nl", "IJzer", make_entity({"en": "iron"}), "ijzer"),
    ],
)
def test_initial_letter_follows_evidence(language, label, entity, expected):
    assert apply_mid_sentence_case(label, entity, language) == expected
