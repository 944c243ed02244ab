import pytest

from kge.ranking.descriptions import build_description_candidates
from kge.terms import Entity, SourceResult, Vote
from tests.descriptions.helpers import (
    CITY,
    FILM_ACTOR,
    GERMANY,
    POLAND,
    WRITER,
    make_entity,
    make_person,
)

PROVINCE = Entity("Q9000002", {"en": "Bohol"}, statements={"P17": ("Q928",)})
TOWN = make_entity(CITY, {"en": "city on an island"}, P131=PROVINCE.id, values=[PROVINCE])
WOMAN = make_person(
    "female", {"en": "actress and journalist"}, born=1950, P27=GERMANY, P106=FILM_ACTOR, P19="Q270"
)
MAN = make_person(None, {"de": "polnischer Autor"}, P27=POLAND, P106=WRITER)


@pytest.mark.parametrize("family", ["graph", "llm"])
@pytest.mark.parametrize(
    ("entity", "language", "text", "expected"),
    [
        (TOWN, "de", "Stadt in der Provinz Bohol", None),
        (TOWN, "de", "Stadt auf den Philippinen", None),
        (TOWN, "ru", "город в провинции Бохоль", None),
        (TOWN, "de", "Stadt in der Provinz Basilan", "unsupported place"),
        (TOWN, "de", "japanische Stadt", "unsupported place"),
        (TOWN, "ru", "город в Польше", "unsupported place"),
        (TOWN, "ja", "フィリピンのメトロ・マニラ内の都市", "unsupported place"),
        (WOMAN, "de", "deutsche Schauspielerin und Journalistin (* 1950)", None),
        (WOMAN, "de", "Schauspielerin aus Warschau", None),
        (WOMAN, "de", "Schauspielerin aus Berlin", "unsupported place"),
        (WOMAN, "de", "polnische Schauspielerin", "unsupported nationality"),
        (WOMAN, "de", "deutsch-französische Schauspielerin", "unsupported nationality"),
        (WOMAN, "fr", "actrice espagnole", "unsupported nationality"),
        (WOMAN, "es", "pintora alemana", "unsupported occupation"),
        (WOMAN, "de", "deutsche Schauspielerin (* 1951)", "changed number"),
        (WOMAN, "de", "deutscher Schauspieler", "gender"),
        (
            make_entity(CITY, {"en": "city in Austria"}),
            "es",
            "ciudad de Australia",
            "unsupported place",
        ),
        (TOWN, "ja", "明るい都市", None),
        (MAN, "es", "escritor polaco", None),
        (MAN, "es", "escritora polaca", "gender"),
        (MAN, "en", "Polish writer, son of a painter", None),
    ],
)
def test_description_with_unsupported_fact_has_violation(family, entity, language, text, expected):
    result = SourceResult("source", family, language, (Vote(language, "description", text),))
    (candidate,) = build_description_candidates([result], entity, language)
    assert next(iter(candidate.violations), None) == expected
