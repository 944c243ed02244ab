import sys
import unicodedata

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from kge.data import load_data
from kge.errors import ConfigError
from kge.languages.codes import LANGUAGES, resolve_language
from kge.languages.scripts import find_foreign_letters, is_in_script
from kge.languages.text import get_match_key, normalize_text
from kge.languages.variants import (
    convert_to_variant,
    get_variant_match_key,
)


@pytest.mark.parametrize(
    ("raw_code", "expected_code", "expected_site", "expected_nllb_code"),
    [
        ("DE ", "de", "dewiki", "deu_Latn"),
        ("ja-JP", "ja", "jawiki", "jpn_Jpan"),
        ("no", "nb", "nowiki", "nob_Latn"),
        ("als", "gsw", "alswiki", None),
        ("sq", "sq", "sqwiki", "als_Latn"),
        ("pt_BR", "pt-br", "ptwiki", "por_Latn"),
        ("zh-yue", "yue", "zh_yuewiki", "yue_Hant"),
        ("zh-TW", "zh-tw", "zhwiki", "zho_Hant"),
        ("sr-Latn", "sr-el", "srwiki", "srp_Cyrl"),
        ("fi-FI", "fi", "fiwiki", "fin_Latn"),
        ("en-AU", "en", "enwiki", "eng_Latn"),
        ("sr-Latn-RS", "sr-el", "srwiki", "srp_Cyrl"),
        ("zh-Hant-TW", "zh-tw", "zhwiki", "zho_Hant"),
        ("ja-Jpan-JP", "ja", "jawiki", "jpn_Jpan"),
        ("be-tarask", "be-tarask", "be_x_oldwiki", None),
        ("nds-nl", "nds-nl", "nds_nlwiki", None),
    ],
)
def test_resolve_language_normalizes_code(
    raw_code, expected_code, expected_site, expected_nllb_code
):
    language = resolve_language(raw_code)
    assert language.code == expected_code
    assert language.site_id == expected_site
    assert language.nllb_code == expected_nllb_code


@pytest.mark.parametrize(
    ("raw_code", "expected_suggestion"),
    [("jp", "ja"), ("german", "de"), ("deu", "de"), ("zh-hanz", "zh-hans"), ("swahilli", "sw")],
)
def test_unknown_code_raises_with_suggestion(raw_code, expected_suggestion):
    with pytest.raises(ConfigError, match=rf"Did you mean .*\b{expected_suggestion} \("):
        resolve_language(raw_code)


@pytest.mark.parametrize("tag", ["ja-Latn", "zh-tq", "xx-US"])
def test_tag_with_another_script_or_an_unknown_subtag_is_refused(tag):
    with pytest.raises(ConfigError, match="not a Wikidata language code"):
        resolve_language(tag)


def test_every_language_accepts_its_scripts_and_rejects_another():
    letters = "".join(filter(str.isalpha, map(chr, range(sys.maxunicode + 1))))
    scripts = {script for language in LANGUAGES.values() for script in language.scripts}
    letter_by_script = {
        script: regex.search(rf"\p{{sc={script}}}", letters)[0] for script in scripts
    }
    linear_b = "\N{LINEAR B SYLLABLE B008 A}"
    for code, language in LANGUAGES.items():
        assert language.scripts, code
        assert all(is_in_script(letter_by_script[script], code) for script in language.scripts), (
            code
        )
        assert is_in_script("1984", code), code
        assert not is_in_script(linear_b, code), code
        assert find_foreign_letters(linear_b, code) == {linear_b}, code


@pytest.mark.parametrize(
    ("file_name", "key"),
    [
        ("language_codes", "regional_variants"),
        ("language_codes", "wikipedia_subdomains"),
        ("scripts", "related_variants"),
        ("orthography", "languages"),
        ("description_style", "lowercase_languages"),
        ("description_style", "leading_articles"),
        ("grammatical_gender", "languages_without_rules"),
    ],
)
def test_data_file_lists_only_valid_language_codes(file_name, key):
    assert set(load_data(file_name)[key]) <= LANGUAGES.keys()


@pytest.mark.parametrize(
    ("text", "language", "expected_in_script", "expected_foreign_letters"),
    [
        ("ジョン・レノンー", "ja", True, ""),
        ("Hawaiʻi", "en", True, ""),
        ("Berlin", "ru", False, ""),
        ("Берлін", "ru", True, "і"),
        ("Берлин", "de", False, "Берлин"),
        ("ᱥᱟᱱᱛᱟᱲᱤ", "sat", True, ""),
    ],
)
def test_script_checks_distinguish_native_and_foreign_letters(
    text, language, expected_in_script, expected_foreign_letters
):
    assert is_in_script(text, language) is expected_in_script
    assert find_foreign_letters(text, language) == set(expected_foreign_letters)


@pytest.mark.parametrize(
    ("name", "other_name", "expected_match"),
    [
        ("Michael B. Jordan", "michael b jordan", True),
        ("Olivier", "Oliver", False),
        ("किला", "कला", False),  # A vowel sign is not punctuation.
        ("!!!", "???", False),
        ("C++", "C", False),
    ],
)
def test_match_key_ignores_only_case_and_punctuation(name, other_name, expected_match):
    assert (get_match_key(name) == get_match_key(other_name)) is expected_match


def test_normalize_text_keeps_zero_width_non_joiner():
    assert normalize_text("\u200f می\u200cخواهم\t x\u0301e\u0301 ") == "می\u200cخواهم x\u0301é"


@given(st.text())
def test_normalize_text_is_idempotent_and_returns_valid_term(text):
    normalized = normalize_text(text)
    assert normalize_text(normalized) == normalized == normalized.strip()
    assert unicodedata.is_normalized("NFC", normalized)
    assert "  " not in normalized
    assert all(unicodedata.category(character) != "Cc" for character in normalized)


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("圖書館", "zh-hans", "图书馆"),
        ("图书馆", "zh-hant", "圖書館"),
        ("哈里·杜魯門", "zh-hant", "哈里·杜魯門"),
        ("圣埃克絮佩里机场", "zh-hant", "聖埃克絮佩里機場"),
        ("城里的月光", "zh-hant", "城裡的月光"),
        ("Љубљана", "sr-el", "Ljubljana"),
        ("ЊЕГОШ", "sr-el", "NJEGOŠ"),
    ],
)
def test_convert_to_variant_uses_script_of_variant(text, language, expected):
    assert convert_to_variant(text, language) == expected


def test_zh_name_key_is_equal_for_both_scripts():
    assert get_variant_match_key("圖書館", "zh") == get_variant_match_key("图书馆", "zh")
