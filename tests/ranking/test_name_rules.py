import pytest
from hypothesis import given
from hypothesis import strategies as st

from kge.ranking.candidates import build_name_candidates
from kge.ranking.name_checker import NameChecker
from kge.ranking.name_rules import check_name
from kge.terms import SourceResult, Vote
from tests.languages.helpers import FILM, HUMAN, TOWN, make_entity


def build_candidate(name, entity, language, family="llm", kind="generic"):
    result = SourceResult("test", family, language, (Vote(language, "label", name),), kind=kind)
    return build_name_candidates([result], NameChecker(entity, language), repair=True)[0]


@pytest.mark.parametrize(
    ("language", "name", "labels", "expected_code", "expected_replacement"),
    [
        ("ur", "كراچي", {"en": "Karachi"}, "wrong letter", "کراچی"),
        ("ar", "الکویت", {"en": "Kuwait"}, "wrong letter", "الكويت"),
        ("de-ch", "Gießen", {"en": "Giessen"}, "wrong letter", "Giessen"),
        ("ro", "Constanţa", {"en": "Constanta"}, "wrong letter", "Constanța"),
        ("uk", "Ки́їв", {"en": "Kyiv"}, "wrong letter", "Київ"),
        ("ru", "Mосква", {"en": "Moscow"}, "wrong script", "Москва"),
        ("de", "Bеrlin", {"en": "Berlin"}, "wrong script", "Berlin"),
        ("uk", "Рыбинск", {"en": "Rybinsk"}, "wrong script", None),
        ("kk", "Ђаково", {"en": "Đakovo"}, "wrong script", None),
        ("ar", "ٹورانٹو", {"en": "Toronto"}, "wrong script", None),
        ("ru", "Ada Byron", {"en uk": "Ada Byron", "ja": "エイダ"}, "wrong script", None),
        ("de", "Tom &#38; Jerry", {"en": "Tom and Jerry"}, "markup", "Tom & Jerry"),
        ("de", "[[Köln|Stadt Köln]]", {"en": "Cologne"}, "markup", "Stadt Köln"),
        ("de", "**Köln**", {"en": "Cologne"}, "markup", "Köln"),
        ("de", "K%C3%B6ln", {"en": "Cologne"}, "markup", "Köln"),
        ("de", "10<sup>3</sup> m", {"en": "kilometre"}, "markup", None),
        ("de", "KÃ¶ln", {"en": "Cologne"}, "broken encoding", "Köln"),
        ("fr", "« Cologne »", {"en": "Cologne"}, "stray punctuation", "Cologne"),
        ("fr", "Cologne,", {"en": "Cologne"}, "stray punctuation", "Cologne"),
        ("es", "¡Nirvana!", {"en": "Nirvana"}, "stray punctuation", "Nirvana"),
        ("fr", "Baucau (ville", {"en": "Baucau"}, "stray punctuation", None),
        ("fr", "Apollo 31", {"en de": "Apollo 13"}, "changed number", None),
        ("ja", "ヘンリー7世", {"en": "Henry VIII"}, "changed number", None),
        ("pt", "Anexo:Lista de rios", {"en": "Rivers"}, "namespace", "Lista de rios"),
    ],
)
def test_typed_name_and_vote_get_the_same_correction(
    language, name, labels, expected_code, expected_replacement
):
    entity = make_entity(labels)
    (violation,) = check_name(name, "label", entity, language)
    assert (violation.code, violation.replacement) == (expected_code, expected_replacement)
    assert violation.message.endswith(".")
    assert violation.is_overridable is (expected_code not in {"markup", "broken encoding"})
    candidate = build_candidate(name, entity, language)
    assert candidate.value == (expected_replacement or name)
    assert candidate.violations == (() if expected_replacement else (expected_code,))


@pytest.mark.parametrize(
    ("language", "name", "labels"),
    [
        ("ro", "Şanlıurfa", {"en": "Urfa"}),
        ("cv", "Чăваш Ен", {"en": "Chuvashia"}),
        ("en", "TNFα", {"de": "TNFα"}),
        ("es", "¿Quién engañó a Roger Rabbit?", {"en": "Who Framed Roger Rabbit"}),
        ("de", "Sammy Davis Jr.", {"en": "Sammy Davis"}),
        ("de", ".NET", {"en": ".NET"}),
        ("de", "AT&T", {"en": "AT&T"}),
        ("he", 'צה"ל', {"en": "IDF"}),
        ("fr", "saison 2010-2011", {"en": "2010–11 season"}),
        ("th", "พ.ศ. 2543", {"en": "2000"}),
        ("ja", "ヘンリー8世", {"en": "Henry VIII"}),
        ("es", "12 monos", {"en": "Twelve Monkeys"}),
        ("ru", "Pink Floyd", {"en uk bg": "Pink Floyd", "ja": "ピンク・フロイド"}),
    ],
)
def test_valid_name_has_no_violation(language, name, labels):
    assert check_name(name, "label", make_entity(labels), language) == []


def test_number_that_a_model_appends_is_rejected():
    entity = make_entity({"en": "Erik"})
    assert build_candidate("Erik 2", entity, "de").violations == ("changed number",)


def test_alias_may_be_inverted():
    assert check_name("Янг, Нил", "alias", make_entity({"en": "Neil Young"}, HUMAN), "ru") == []


@pytest.mark.parametrize(
    ("language", "copied_name", "native_name"),
    [("hu", "Béla Bartók", "Bartók Béla"), ("cs", "Antonin Dvorak", "Antonín Dvořák")],
)
def test_copy_counts_for_the_native_name(language, copied_name, native_name):
    entity = make_entity({"en": copied_name}, HUMAN, {language: native_name})
    assert build_candidate(copied_name, entity, language, "graph").value == native_name


def test_english_order_is_not_copied_for_a_hungarian():
    entity = make_entity({"en": "Imre Nagy"}, HUMAN, statements={"P27": ("Q28",)})
    assert build_candidate("Imre Nagy", entity, "hu", "graph").violations == ("name order",)
    assert build_candidate("Imre Nagy", entity, "de", "graph").violations == ()


@pytest.mark.parametrize(("language", "is_valid"), [("ku-arab", False), ("ru", True)])
def test_latin_title_is_valid_only_if_the_wikipedia_is_not_latin(language, is_valid):
    entity = make_entity({"en": "Amed"}, TOWN)
    candidate = build_candidate("Amed", entity, language, "graph", "sitelink")
    assert (not candidate.violations) is is_valid


def test_copy_with_letters_of_a_neighbor_is_rejected_rather_than_repaired():
    candidate = build_candidate("المدينة", make_entity({"ar": "المدينة"}), "fa", "graph")
    assert candidate.violations == ("wrong letter",)


@given(
    st.lists(
        st.sampled_from([*"()[]«\"¿?.,: <>&;%\\'*ÃVI2é里ي", "&amp;", "Ив", "Ann"]), min_size=1
    ),
    st.sampled_from(["de", "ru", "fa", "sr-ec", "zh-hant", "tr"]),
    st.sampled_from([HUMAN, FILM, None]),
)
def test_valid_candidate_passes_the_check_of_typed_names(parts, language, class_id):
    entity = make_entity({"en": "Ann 2"}, class_id)
    candidate = build_candidate("".join(parts), entity, language)
    assert candidate.violations or not check_name(candidate.value, "label", entity, language)


RUSSIAN, CANADIAN = {"P27": ("Q159",)}, {"P17": ("Q16",)}


@pytest.mark.parametrize(
    ("entity", "language", "expected_violations"),
    [
        (make_entity({"en": "Charles II of Spain"}, HUMAN), "it", ("copied regnal name",)),
        (make_entity({"en": "Loudon Wainwright III"}, HUMAN), "it", ()),
        (
            make_entity({"en": "Yuri Zhirkov"}, HUMAN, statements=RUSSIAN),
            "de",
            ("copied English romanization",),
        ),
        (make_entity({"en": "Ivan Petrov"}, HUMAN, statements=RUSSIAN), "cs", ()),
        (
            make_entity({"en": "Moose Lake"}, statements=CANADIAN),
            "fr",
            ("copied English generic word",),
        ),
        (make_entity({"en": "Moose Lake"}, statements=CANADIAN), "sv", ()),
        (make_entity({"en es it": "Long Island"}, statements=CANADIAN), "fr", ()),
    ],
)
def test_copy_is_rejected_where_the_language_changes_the_name(
    entity, language, expected_violations
):
    name = entity.labels["en"]
    assert (
        build_candidate(name, entity, language, "graph", "consensus").violations
        == expected_violations
    )
    assert build_candidate(name, entity, language, "llm").violations == ()


@pytest.mark.parametrize(("family", "is_valid"), [("llm", True), ("mt", False)])
def test_latin_brand_needs_a_source_that_may_know_it(family, is_valid):
    candidate = build_candidate("Ryzen", make_entity({"en": "Ryzen"}), "ja", family)
    assert (not candidate.violations) is is_valid
