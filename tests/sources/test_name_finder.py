import pytest
from hypothesis import given
from hypothesis import strategies as st

from kge.languages.text import normalize_text
from kge.sources.name_finder import find_name


@pytest.mark.parametrize(
    ("name", "sentence", "translation", "hints", "expected"),
    [
        ("Ada Lovelace", "{} is a writer.", "Ада Лавлейс - писательница.", [], "Ада Лавлейс"),
        ("Ada Lovelace", "{} is a writer.", "エイダ・ラブレスは作家です。", [], "エイダ・ラブレス"),
        (
            "Ada Lovelace",
            "{} is a writer.",
            "에이다 러브레이스는 작가이다.",
            [],
            "에이다 러브레이스",
        ),
        ("Black Sea", "{} is a sea.", "La mer Noire est une mer.", ["Mer Noire"], "mer Noire"),
        ("The Godfather", "{} is a film.", "教父是一部电影。", ["教父"], "教父"),
        ("The Godfather", "Who wrote {}?", "Wer schrieb „Der Pate“?", [], "Der Pate"),
        ("Ada Lovelace", "{} is a writer.", "est une écrivaine.", ["Ada Lovelace"], None),
        ("Ada Lovelace", "{} is a writer.", "Ada Lovelace " * 1000, [], None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_name_is_found_in_an_unmarked_translation(name, sentence, translation, hints, expected):
    assert find_name(name, sentence.format(name), translation, hints) == expected


@given(st.lists(st.text("aB1 '«.は東ー가는ไ\u0301\ufffd", max_size=12), min_size=3, max_size=5))
def test_result_is_part_of_the_translation(texts):
    name, sentence, translation, *hints = texts
    assert (find_name(name, sentence, translation, hints) or "") in normalize_text(translation)
