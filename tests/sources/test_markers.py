import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from kge.errors import ConfigError
from kge.languages.text import normalize_text
from kge.sources.markers import (
    InvalidTermError,
    restore_characters,
    select_markers,
    validate_description,
    validate_term,
)
from kge.sources.sentences import Sentence, SentenceBuilder
from kge.terms import Entity, Request

SQUARE_BRACKETS = select_markers("")[0]


@pytest.mark.parametrize(
    ("language", "descriptions", "class_labels", "expected"),
    [
        ("en", {"en": "American company"}, {"en": "business"}, "[X] is an American company."),
        ("en", {"en": "the {name} [sic]."}, {}, "[X] is the {name} sic."),
        ("en", {"de": "Firma"}, {"en": "university"}, "[X] is a university."),
        ("en", {}, {"de": "Firma"}, "[X]"),
        ("zh-hant", {"zh-hant": "公司"}, {}, "[X]是公司。"),
        ("sw", {"sw": "kampuni"}, {}, "[X]: kampuni."),
    ],
)
def test_sentence_context_falls_back_from_description_to_class_to_none(
    language, descriptions, class_labels, expected
):
    request = Request(Entity("Q1", descriptions=descriptions), (), (Entity("Q2", class_labels),))
    assert (
        SQUARE_BRACKETS.mark_span(SentenceBuilder(None).build_for_name("X", request, language))
        == expected
    )


def test_template_without_required_slot_is_rejected(tmp_path):
    (tmp_path / "sentences.toml").write_text('de = "{Name} ist {description}"')
    with pytest.raises(ConfigError, match="sentences.toml: de must contain"):
        SentenceBuilder(tmp_path)


@given(st.text("ab []()«»【", min_size=1).map(normalize_text), st.text("cd []()«»{}"))
def test_marking_and_extracting_a_name_round_trips(name, context):
    assume(name)
    sentence = Sentence(context, name, context)
    for markers in select_markers(name):
        assert markers.extract_span(markers.mark_span(sentence), sentence) == name


def extract_span(translation, original):
    return SQUARE_BRACKETS.extract_span(translation, Sentence("", original, " is a city."))


@pytest.mark.parametrize(
    ("translation", "original", "expected_reason"),
    [
        ("Berlin ist eine Stadt.", "Berlin", "lost markers"),
        ("] Berlin [", "Berlin", "lost markers"),
        ("In [Berlin] und [Bonn]", "Berlin", "doubled markers"),
        ("科波拉是《教父》的导演。", "Coppola", "lost markers"),
        ("[老\ufffd]", "eagle", "unknown token"),
        ("[Berlin Berlin]", "Berlin", "loop"),
        ("[ベルベルベルリン]", "Berlin", "loop"),
        ("[Berlin ist eine Stadt]", "Berlin", "became a sentence"),
    ],
)
def test_unusable_span_is_rejected_with_reason(translation, original, expected_reason):
    with pytest.raises(InvalidTermError, match=expected_reason):
        validate_term(extract_span(translation, original), original)


@pytest.mark.parametrize(
    ("translation", "original", "expected_span"),
    [
        ("【東京】は", "Tokyo", "東京"),
        ("[[Berlin]", "Berlin", "Berlin"),
        ("[ [Berlin] ] ist", "Berlin", "Berlin"),
        ("(Berlin) ist", "Berlin", "Berlin"),
        ("Die „Zeit“ ist", "Zeit", "Zeit"),
        ("「東京」は", "Tokyo", "東京"),
        ("《教父》是《教父2》的前传。", "The Godfather", "教父"),
        ("[《教父》]", "The Godfather", "教父"),
        ("\ufffd教父\ufffd是", "The Godfather", "教父"),
        ('["Heroes"]', '"Heroes"', '"Heroes"'),
        ("[Bora Bora]", "Bora Bora", "Bora Bora"),
        ("[Бора Бора]", "Bora-Bora", "Бора Бора"),
        ("Die [Volksrepublik China] ist", "中华人民共和国", "Volksrepublik China"),
        ("[Vereinigte Staaten von Amerika]", "USA", "Vereinigte Staaten von Amerika"),
        ("[1 000 000 000]", "1000000000", "1 000 000 000"),
    ],
)
def test_usable_span_is_extracted_and_accepted(translation, original, expected_span):
    assert extract_span(translation, original) == expected_span
    validate_term(expected_span, original)


@pytest.mark.parametrize(
    ("span", "original", "expected_reason"),
    [("Fluss", "river in Europe", "cut short"), ("Film von 1927", "1972 film", "changed number")],
)
def test_unusable_description_is_rejected_with_reason(span, original, expected_reason):
    with pytest.raises(InvalidTermError, match=expected_reason):
        validate_description(span, original)


@pytest.mark.parametrize(
    ("span", "source_span", "original_span", "expected"),
    [
        ("1995-96赛季", "1995-96 season", "1995–96 season", "1995–96赛季"),
        ("Saison 1995\ufffd96", "1995-96 season", "1995–96 season", "Saison 1995–96"),
        ("Nord-Paris - Lyon", "Paris - Lyon", "Paris – Lyon", "Nord-Paris – Lyon"),
        ("Bahnhof Lodz", "Lodz station", "Łódź station", "Bahnhof Łódź"),
        ("Лодзь", "Lodz", "Łódź", "Лодзь"),
    ],
)
def test_characters_that_the_model_lacks_are_restored(span, source_span, original_span, expected):
    assert restore_characters(span, source_span, original_span) == expected
