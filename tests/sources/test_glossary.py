from pathlib import Path

import pytest

from kge.errors import InputError
from kge.sources.glossary import GlossarySettings
from kge.terms import Entity
from tests.helpers import get_proposal_values
from tests.run_helpers import enhance_offline

SKOS_LABEL = "<http://www.w3.org/2004/02/skos/core#prefLabel>"


def load_glossary(text, name="terms.csv", **settings):
    Path(name).write_text(text, settings.get("encoding"))
    return GlossarySettings(type="glossary", file=name, **settings).load_glossary()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("terms.csv", 'English;German;note\nchair;Bürostuhl;"two\nlines"\n'),
        ("terms.csv", "id,language,label\n1,en,chair\n1,de,Bürostuhl\n"),
        ("en-de.tsv", "German\tDeutsch\nchair\tBürostuhl\n"),
        ("terms.ttl", f'<urn:a> {SKOS_LABEL} "chair"@en, "Bürostuhl"@de .'),
    ],
)
def test_glossary_is_read_in_any_layout(name, text):
    glossary = load_glossary(text, name)
    assert glossary.translate_texts([("en-gb", "Chair")], "de") == ("Bürostuhl", "en-gb", "Chair")


def test_glossary_in_a_code_page_is_read_with_its_encoding():
    glossary = load_glossary("en,de\nchair,Bürostuhl\n", encoding="cp1252")
    assert glossary.translate_texts([("en", "chair")], "de")[0] == "Bürostuhl"


def test_glossary_with_one_language_is_refused():
    with pytest.raises(InputError, match="no term in two languages"):
        load_glossary("en,note\nchair,x\n")


def test_homonym_is_translated_only_if_case_or_another_language_decides():
    glossary = load_glossary(
        "en,fr,de\nApple,,Apple\napple,,Apfel\nbat,batte,Schläger\nbat,,Fledermaus\n"
    )
    assert glossary.translate_texts([("en", "apple")], "de")[0] == "Apfel"
    assert glossary.translate_texts([("en", "bat"), ("fr", "batte")], "de")[0] == "Schläger"
    assert glossary.translate_texts([("en", "bat")], "de") is None
    assert glossary.translate_texts([("it", "apple")], "de") is None


def test_terms_are_found_as_whole_words_in_any_script():
    glossary = load_glossary("en,ja,de\nhose,,Schlauch\nden,,Höhle\n,椅子,Stuhl\ngarden,庭,\n")
    entity = Entity("1", {"en": "Garden Hose", "ja": "事務用椅子"})
    assert glossary.find_terms(entity, ["de"]) == [
        {"en": "hose", "de": "Schlauch"},
        {"ja": "椅子", "de": "Stuhl"},
    ]


def test_edited_glossary_starts_a_new_run():
    rows = [{"id": "1", "en": "Hose"}]
    for term in ("Schlauch", "Gartenschlauch"):
        Path("terms.csv").write_text(f"en,de\nhose,{term}\n")
        assert get_proposal_values(enhance_offline(rows, run=None, glossary="terms.csv")) == [term]
