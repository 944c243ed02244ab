import pytest

from kge.terms import Entity, Gap, SourceResult, Vote, WorkItem
from tests.helpers import rank_work_item


def rank_names(entity, language, labels=(), aliases=(), **settings):
    """Rank `labels` and `aliases` as the votes of a translation source."""
    votes = [Vote(language, "label", name) for name in labels]
    votes += [Vote(language, "alias", name) for name in aliases]
    result = SourceResult("mt", "mt", language, tuple(votes))
    work_item = WorkItem(entity, (Gap(language, ("label", "alias")),), (result,))
    return rank_work_item(work_item, "labels,aliases", **settings)


def propose_names(entity, language, labels=(), aliases=(), **settings):
    """Return the field, value and agreement of each proposal, except for derived aliases."""
    return [
        (proposal.field, proposal.value, proposal.agreement)
        for proposal in rank_names(entity, language, labels, aliases, **settings).proposals
        if not proposal.reasons
    ]


JORDAN = Entity("Q1", {"en": "Michael B. Jordan"})


def test_agreement_counts_matching_votes_and_most_common_spelling_is_proposed():
    labels = [
        "Michael B Jordan",
        "Michael B. Jordan",
        "michael b. jordan",
        "Michael B. Jordan",
        "Michel",
    ]
    assert propose_names(JORDAN, "de", labels, rho=4) == [("label", "Michael B. Jordan", 4)]
    assert propose_names(JORDAN, "de", labels, rho=5) == []


def test_lower_ranked_label_is_not_proposed_as_alias():
    proposals = propose_names(
        JORDAN, "de", labels=["Jordan", "Jordan", "Jordanien"], aliases=["MBJ", "jordan", "M.B.J."]
    )
    assert proposals == [("label", "Jordan", 2), ("alias", "M.B.J.", 2)]


def test_alias_is_derived_only_from_top_label():
    label, alias = rank_names(Entity("Q1"), "ru", ["Нил Янг"] * 4 + ["Нил Молодой"]).proposals
    assert (label.value, alias.value) == ("Нил Янг", "Янг, Нил")
    assert "surname first" in alias.reasons[0]


def test_arabic_alias_is_derived_without_space():
    label, alias = rank_names(Entity("Q1"), "ar", ["عبد الرحمن"] * 4).proposals
    assert (label.value, alias.value) == ("عبد الرحمن", "عبدالرحمن")


def test_regional_variant_gets_label_only_if_it_differs_from_base_language():
    entity = Entity("Q1", {"en": "color"})
    assert propose_names(entity, "en-gb", ["color"]) == []
    assert propose_names(entity, "en-gb", ["colour"]) == [("label", "colour", 1)]


def test_existing_names_are_not_replaced_or_duplicated():
    entity = Entity("Q1", {"de": "Köln"}, aliases={"de": ("Cöln",)})
    proposals = propose_names(
        entity, "de", labels=["Kölle"] * 5, aliases=["köln", "CÖLN", "Domstadt"]
    )
    assert proposals == [("alias", "Domstadt", 1)]


def test_second_label_is_not_proposed_when_top_label_equals_mul():
    entity = Entity("Q1", {"mul": "Bill Gates"}, aliases={"mul": ("William Gates",)})
    labels = ["Bill Gates", "Bill Gates", "Rechnung Tore"]
    assert propose_names(entity, "de", labels, aliases=["William Gates"]) == []
    assert propose_names(entity, "ru", ["Билл Гейтс"]) == [("label", "Билл Гейтс", 1)]


@pytest.mark.parametrize(
    ("english_label", "language", "translation", "expected"),
    [
        ("Cologne", "de", " Ko\u0308ln\u200e\n", "Köln"),
        ("Cologne", "de", "Köln.", "Köln"),
        ("Cologne", "de", "Köln (Stadt)", "Köln"),
        ("Germany", "fr", "L'Allemagne", "Allemagne"),
        ("La Paz", "fr", "La Paz", "La Paz"),
        ("The Godfather", "de", "Der Pate", "Der Pate"),
        ("Apple Inc.", "de", "Apple Inc.", "Apple Inc."),
        ("Henry VIII", "de", "Heinrich VIII.", "Heinrich VIII."),
        ("library", "zh-hans", "圖書館。", "图书馆"),
        ("Douglas Adams", "ru", "Адамс, Дуглас", "Дуглас Адамс"),
        ("Goodbye America", "ru", "Прощай, Америка", "Прощай, Америка"),
        ("John Smith", "ja", "ジョン スミス", "ジョン・スミス"),
        ("Taro Yamada", "ja", "山田 太郎", "山田太郎"),
        ("John Smith", "zh-hans", "约翰•史密斯", "约翰·史密斯"),
        ("IBM", "ru", "IBM", "IBM"),
        ("α-amylase", "ru", "α-амилаза", "α-амилаза"),
    ],
)
def test_repair_changes_only_invalid_names(english_label, language, translation, expected):
    entity = Entity("Q1", {"en": english_label})
    assert propose_names(entity, language, [translation]) == [("label", expected, 1)]


@pytest.mark.parametrize(
    ("language", "translation", "expected_reason"),
    [
        ("de", "x" * 251, "empty or too long"),
        ("de", "Кёльн", "wrong script"),
        ("ru", "Cologne", "wrong script"),
        ("ru", "Кeльн", "wrong script"),
        ("uk", "Кёльн", "wrong script"),
        ("zh-hans", "圖書館", "wrong variant"),
        ("de", "Köln (Stadt)", "disambiguator"),
        ("de", "Köln.", "added full stop"),
    ],
)
def test_invalid_name_is_withheld_with_reason(language, translation, expected_reason):
    result = rank_names(Entity("Q1", {"en": "Cologne"}), language, [translation], repair=False)
    assert result.proposals == ()
    assert result.withheld == ((language, expected_reason),)
