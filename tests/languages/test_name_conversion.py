import pytest
from hypothesis import given
from hypothesis import strategies as st

from kge.languages.variants import convert_name_to_variant, convert_to_variant, is_wrong_variant
from tests.languages.helpers import HUMAN, TOWN, make_entity


@pytest.mark.parametrize(
    ("name", "class_id", "language", "expected"),
    [
        ("余华", HUMAN, "zh-hant", "余華"),
        ("钟南山", HUMAN, "zh-tw", "鍾南山"),
        ("朴智星", HUMAN, "zh-hk", "朴智星"),
        ("路德·范德罗斯", HUMAN, "zh-hant", "路德·范德羅斯"),
        ("李连杰", HUMAN, "zh-hant", None),  # 杰 or 傑.
        ("蕭乾", HUMAN, "zh-hans", "萧乾"),
        ("马托格罗索州", TOWN, "zh-hant", "馬托格羅索州"),
        ("师范大学", TOWN, "zh-hant", "師範大學"),
        ("konjugacija", None, "sr-ec", "конјугација"),
        ("podžanr", None, "sr-ec", "поджанр"),
        ("konj", None, "sh-cyrl", "коњ"),
        ("Luj XIV", HUMAN, "sr-ec", "Луј XIV"),
        ("Karlo V", HUMAN, "sr-ec", "Карло V"),
        ("V. Đurić", HUMAN, "sr-ec", "В. Ђурић"),
        ("Petar I. Karađorđević", HUMAN, "sr-ec", None),  # A numeral or an initial.
        ("New York", TOWN, "sr-ec", None),
        ("Thomas Mann", HUMAN, "sr-ec", None),
    ],
)
def test_name_is_converted_unless_ambiguous(name, class_id, language, expected):
    assert convert_name_to_variant(name, make_entity({}, class_id), language) == expected


@pytest.mark.parametrize(
    ("name", "labels", "expected"),
    [
        ("Jean Reno", {"fr": "Jean Reno"}, None),
        ("Marat Safin", {"en": "Marat Safin", "ru": "Марат Сафин"}, "Марат Сафин"),
        ("Novak Đoković", {"de": "Novak Đoković"}, "Новак Ђоковић"),
    ],
)
def test_serbian_copy_of_another_label_needs_evidence(name, labels, expected):
    assert convert_name_to_variant(name, make_entity(labels, HUMAN), "sr-ec") == expected


def test_name_characters_are_valid_in_simplified_chinese():
    assert not is_wrong_variant("毕昇", "zh-hans")
    assert is_wrong_variant("畢昇", "zh-hans")


@given(st.text("абвгдђежзијклљмнњопрстћуфхцчџш ", min_size=1))
def test_serbian_conversion_round_trips_or_abstains(text):
    latin = convert_to_variant(text, "sr-el")
    cyrillic = convert_name_to_variant(latin, make_entity(), "sr-ec")
    assert cyrillic is None or convert_to_variant(cyrillic, "sr-el") == latin
