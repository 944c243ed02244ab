import pytest
from hypothesis import given
from hypothesis import strategies as st

from kge.languages.titles import parse_title
from tests.languages.helpers import FILM, HUMAN, TOWN, make_entity

OLIVE_OIL = {"en": "olive oil", "fr": "huile d'olive", "es": "aceite de oliva"}


@pytest.mark.parametrize(
    ("title", "labels", "class_id", "expected_name"),
    [
        ("Anexo:Episodios de Lost", {"en": "list of Lost episodes"}, None, "Episodios de Lost"),
        ("Sąrašas:Lietuvos upės", {"en": "list of rivers"}, None, "Lietuvos upės"),
        ("Ann Lee (Sängerin)", {"en": "Ann Lee (singer)"}, HUMAN, "Ann Lee"),
        ("Undertow (Film)", {"en": "Undertow (2004 film)"}, FILM, "Undertow"),
        ("Marktkirche (Halle (Saale))", {"en": "Market Church"}, None, "Marktkirche"),
        ("苹果（电影）", {"en": "Lost in Beijing"}, FILM, "苹果"),
        ("Warsaw (Ohio)", {"en de": "Warsaw", "eu": "Warsaw (Ohio)"}, TOWN, "Warsaw"),
        ("Ivanovka, Amur Oblast", {"ru": "Ивановка", "de": "Iwanowka"}, TOWN, "Ivanovka"),
        ("سالم، ماساچوست", {"en fr": "Salem"}, TOWN, "سالم"),
        ("Oxford (village), New York", {"de fr": "Oxford"}, TOWN, "Oxford"),
        (
            "Кинг, Мартин Лютер, младший",
            {"en": "Martin Luther King"},
            HUMAN,
            "Мартин Лютер Кинг, младший",
        ),
        (
            "Грей, Чарльз, 2-й граф Грей",
            {"en": "Charles Grey, 2nd Earl Grey"},
            HUMAN,
            "Чарльз Грей, 2-й граф Грей",
        ),
        (
            "Гарсиа Маркес, Габриэль",
            {"en": "Gabriel García Márquez"},
            HUMAN,
            "Габриэль Гарсиа Маркес",
        ),
        ("Аламбер, Жан д’", {"en": "Jean d'Alembert"}, HUMAN, "Жан д’Аламбер"),
        ("Adams, Douglas", {"en": "Douglas Adams"}, HUMAN, "Douglas Adams"),
    ],
)
def test_parts_that_only_tell_pages_apart_are_removed(title, labels, class_id, expected_name):
    assert parse_title(title, make_entity(labels, class_id)).name == expected_name


@pytest.mark.parametrize(
    ("title", "labels", "class_id"),
    [
        ("塩化鉄(III)", {"en": "iron(III) chloride"}, None),
        ("óxido de cromo (VI)", {"en": "chromium trioxide"}, None),
        ("Нойштадт (Доссе)", {"en": "Neustadt (Dosse)", "fr it": "Neustadt"}, TOWN),
        ("Halle (Saale)", {"de nl": "Halle (Saale)"}, TOWN),
        ("Kategorie:Oxford (Ohio)", {"en": "Category:Oxford, Ohio"}, None),
        ("USA:s flagga", {"en": "flag of the United States"}, None),
        ("Washington, D.C.", {"fr es": "Washington"}, TOWN),
        ("Привет, Джули", {"en": "Flipped"}, FILM),
        ("Иван Петров, Младши", {"en": "Ivan Petrov Jr."}, HUMAN),
        ("Чарлз, Принц на Велс", {"en": "Charles, Prince of Wales"}, HUMAN),
        ("Фелікс III, Папа Рымскі", {"en": "Felix III"}, HUMAN),
        ("Diana, Princess of Wales", {"fr": "Diana Spencer"}, HUMAN),
    ],
)
def test_parts_of_the_name_are_kept(title, labels, class_id):
    assert parse_title(title, make_entity(labels, class_id)) == (title, "", "", False)


def test_location_is_removed_even_if_the_english_label_has_it():
    entity = make_entity({"en": "Dayton (Ohio)"}, TOWN, descriptions={"en": "city in Ohio"})
    assert parse_title("Dayton (Ohio)", entity).name == "Dayton"


def test_comma_suffix_of_a_place_is_removed_without_a_similar_label():
    entity = make_entity({"zh": "长安镇"}, TOWN, statements={"P131": ("Q59218",)})
    assert parse_title("Chang'an Town, Dongguan", entity).name == "Chang'an Town"


def test_qualifier_that_carries_the_meaning_is_reported_but_kept():
    title = parse_title("Öl (Olive)", make_entity(OLIVE_OIL))
    assert (title.name, title.qualifier) == ("Öl (Olive)", "Olive")


def test_project_namespace_of_an_ordinary_item_is_reported_but_kept():
    title = parse_title("Portal:Musik", make_entity({"en": "music"}))
    assert (title.name, title.namespace) == ("Portal:Musik", "Portal")


@given(
    st.lists(st.sampled_from([*"()（）,،: ", ", ", "Anexo", "Ann", "Иван", "II"]), min_size=1),
    st.sampled_from([HUMAN, TOWN, None]),
)
def test_name_is_not_empty_and_has_only_characters_of_the_title(parts, class_id):
    text = "".join(parts)
    name = parse_title(text, make_entity({"en": "Ann"}, class_id)).name
    assert name
    assert set(name) <= set(text)
