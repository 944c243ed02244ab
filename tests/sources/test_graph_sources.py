import pytest

from kge.sources.base import Context, SourceSettings
from kge.sources.registry import load_source_class
from kge.terms import Entity, Gap, NativeName
from tests.helpers import expand_language_keys


def get_votes(source_type, entity, language, fields=("label",)):
    source = load_source_class(source_type)(SourceSettings(type=source_type), Context())
    return list(source.votes(entity, Gap(language, fields))) if source.serves(language) else []


def get_vote_values(source_type, entity, language):
    return [vote.value for vote in get_votes(source_type, entity, language)]


@pytest.mark.parametrize(
    ("language", "site", "title", "english_label", "class_id", "expected"),
    [
        ("de", "dewiki", "Merkur (Planet)", "Mercury", "Q634", "Merkur"),
        ("sv", "svwiki", "Oxford, Ohio", "Oxford", "Q515", "Oxford"),
        (
            "de",
            "dewiki",
            "Sweet Dreams (Are Made of This)",
            "Sweet Dreams (Are Made of This)",
            "Q7366",
            "Sweet Dreams (Are Made of This)",
        ),
        ("ru", "ruwiki", "Адамс, Дуглас", "Douglas Adams", "Q5", "Дуглас Адамс"),
        ("ru", "ruwiki", "Чарльз, принц Уэльский", "Charles", "Q5", "Чарльз, принц Уэльский"),
        ("ru", "ruwiki", "Гуд бай, Ленин!", "Good Bye, Lenin!", "Q11424", "Гуд бай, Ленин!"),
        ("fr", "frwiki", "Bibliothèque", "library", "Q1", "bibliothèque"),
        ("de", "dewiki", "Bibliothek", "library", "Q1", "Bibliothek"),
        ("de", "dewiki", "IPhone", "iPhone", "Q1", "iPhone"),
        ("fr", "frwiki", "ADN", "deoxyribonucleic acid", "Q1", "ADN"),
        ("tr", "trwiki", "Işık", "light", "Q1", "ışık"),
        ("sv", "svwiki", "Frankrikes ekonomi", "economy of France", "Q1", "Frankrikes ekonomi"),
        ("nb", "nowiki", "Roma", "Rome", "Q515", "Roma"),
        ("zh-hans", "zhwiki", "蘋果 (電影)", "Lost in Beijing", "Q11424", "苹果"),
        ("sr-el", "srwiki", "Београд", "Belgrade", "Q515", "Beograd"),
    ],
)
def test_sitelink_title_is_converted_to_label(
    language, site, title, english_label, class_id, expected
):
    entity = Entity("Q1", {"en": english_label}, sitelinks={site: title}, classes=(class_id,))
    assert get_vote_values("sitelink", entity, language) == [expected]


def test_sitelink_to_redirect_gives_no_vote():
    entity = Entity("Q1", sitelinks={"dewiki": "Bonnie und Clyde"}, redirected_sites=("dewiki",))
    assert get_vote_values("sitelink", entity, "de") == []


def test_consensus_merges_matching_labels_into_single_vote():
    labels = {"en fr es it nl pl": "Donald Trump", "pt": "Trump", "ru": "Трамп"}
    entity = Entity("Q1", expand_language_keys(labels))
    (vote,) = get_votes("consensus", entity, "sw")
    assert (vote.value, vote.strength, vote.evidence["agreeing"]) == ("Donald Trump", 0.75, 6)
    assert get_votes("consensus", entity, "lv") == []  # Latvian respells names.
    assert get_votes("consensus", entity, "el") == []  # No label is in Greek script.


def test_consensus_counts_variants_of_language_once():
    entity = Entity("Q1", expand_language_keys({"en en-gb en-ca fr": "Paris"}))
    (vote,) = get_votes("consensus", entity, "de")
    assert vote.evidence["agreeing"] == 2


def test_consensus_votes_for_aliases_shared_by_two_languages():
    entity = Entity("Q1", aliases={"en": ("JFK", "Jack"), "fr": ("JFK",)})
    votes = get_votes("consensus", entity, "de", ("label", "alias"))
    assert [(vote.field, vote.value) for vote in votes] == [("alias", "JFK")]


@pytest.mark.parametrize(
    ("labels", "language", "expected"),
    [
        ({"zh zh-cn": "图书馆"}, "zh-tw", ["圖書館"]),
        ({"sr-el": "Njegoš"}, "sr-ec", ["Његош"]),
        ({"sr-el en": "Douglas Adams"}, "sr-ec", []),
        ({"no": "Norge"}, "nb", ["Norge"]),
    ],
)
def test_variant_source_converts_labels_of_related_codes(labels, language, expected):
    entity = Entity("Q1", expand_language_keys(labels))
    assert get_vote_values("variant", entity, language) == expected


def test_native_name_votes_once_and_only_in_its_language():
    native_names = (NativeName("de", "Köln", "P1705"), NativeName("de", "Köln", "P1476"))
    entity = Entity("Q1", native_names=native_names)
    assert get_vote_values("native-name", entity, "de") == ["Köln"]
    assert get_vote_values("native-name", entity, "fr") == []


@pytest.mark.parametrize(
    ("language", "text", "english_label", "expected"),
    [
        ("uk", "Тара́с Шевче́нко", "Taras Shevchenko", "Тарас Шевченко"),
        ("ru", "Гагарин Юрий Алексеевич", "Yuri Gagarin", "Юрий Алексеевич Гагарин"),
        ("ar", "مُحَمَّد صَلَاح", "Mohamed Salah", "محمد صلاح"),
        ("ja", "宇多田\u3000ヒカル", "Hikaru Utada", "宇多田ヒカル"),
        ("ko", "김 연아", "Yuna Kim", "김연아"),
    ],
)
def test_native_name_is_converted_to_label_style(language, text, english_label, expected):
    native_names = (NativeName(language, text, "P1559"),)
    entity = Entity("Q1", {"en": english_label}, classes=("Q5",), native_names=native_names)
    assert get_vote_values("native-name", entity, language) == [expected]
