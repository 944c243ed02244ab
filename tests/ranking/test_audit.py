import pytest

import kge
from kge.ranking.audit.description_errors import find_description_errors
from kge.terms import Entity
from tests.fakes import Response, get_chat_requests, make_completion, make_llm_settings
from tests.helpers import make_item

LATIN_SCRIPT_CODES = "en fr es it nl pl pt sv"
# The learned source is slow to load, and its votes do not affect these flags.
GRAPH_CONFIG = {"sources": {"sitelink": {}, "consensus": {}}}
BIRTH_DATE, DEATH_DATE, PUBLICATION_DATE = "P569", "P570", "P577"


def make_date_claims(years_by_property):
    return {
        property_id: [{"time": f"+{year}-01-01T00:00:00Z", "precision": 11}]
        for property_id, year in years_by_property.items()
    }


def make_person(labels=None, descriptions=None, sitelinks=None, years=None):
    claims = make_date_claims(years or {})
    return make_item("Q1", labels, descriptions, sitelinks=sitelinks, classes=["Q5"], **claims)


def run_audit(item, language, config=GRAPH_CONFIG):
    run = kge.enhance(item, language, audit=True, config=config)
    return [proposal for proposal in run.proposals() if proposal.action == "flag"]


@pytest.mark.parametrize(
    ("item", "language", "expected_reason", "expected_replacement"),
    [
        pytest.param(
            make_person({LATIN_SCRIPT_CODES: "Olivier Giroud", "de": "Oliver Giroud"}),
            "de",
            "near miss",
            "Olivier Giroud",
            id="misspelling",
        ),
        pytest.param(
            make_person({"en ru": "Ada Byron"}, sitelinks={"ruwiki": "Байрон, Ада"}),
            "ru",
            "wrong script",
            "Ада Байрон",
            id="latin-name-of-person",
        ),
        pytest.param(
            make_person(
                {LATIN_SCRIPT_CODES: "Olivier Giroud", "de fi da": "Oliver Giroud"},
                sitelinks={"dewiki": "Olivier Giroud"},
            ),
            "de",
            "near miss",
            "Olivier Giroud",
            id="copied-misspelling",
        ),
        (make_item("Q1", {"zh-hans": "圖書館"}), "zh-hans", "wrong variant", "图书馆"),
        (make_item("Q1", {"en": "Oxford", "de": "Oxford (Ohio)"}), "de", "disambiguator", "Oxford"),
        pytest.param(
            make_item("Q1", {"de": "Köln"}, aliases={"de": ["KÖLN", "Koln"]}),
            "de",
            "repeats the label",
            None,
            id="alias-equals-label",
        ),
        pytest.param(
            make_person(
                descriptions={"de": "Autor (1952–)"}, years={BIRTH_DATE: 1952, DEATH_DATE: 2001}
            ),
            "de",
            "died 2001",
            "Autor (1952–2001)",
            id="missing-death-year",
        ),
        pytest.param(
            make_person(descriptions={"en": "writer (born 1953)"}, years={BIRTH_DATE: 1952}),
            "en",
            "stale",
            "writer (born 1952)",
            id="wrong-birth-year",
        ),
        pytest.param(
            make_item(
                "Q1", descriptions={"en": "1998 film"}, **make_date_claims({PUBLICATION_DATE: 1999})
            ),
            "en",
            "stale",
            "1999 film",
            id="wrong-publication-year",
        ),
        pytest.param(
            make_person({LATIN_SCRIPT_CODES: "Gustav Lindau", "de": "Gusav Lindau"}),
            "de",
            "near miss of “Gustav Lindau”, as in en, es",
            "Gustav Lindau",
            id="dropped-letter",
        ),
        pytest.param(
            make_person({"en": "Alexander Fleming", "ru": "Алескандр Флеминг"}),
            "ru",
            "near miss",
            "Александр Флеминг",
            id="swapped-letters-without-other-cyrillic-label",
        ),
        pytest.param(
            make_person({"en": "Michael Owen", "ar": "مايككل أوين"}),
            "ar",
            "near miss",
            "مايكل أوين",
            id="doubled-letter",
        ),
        (make_item("Q1", {"en": "Karachi", "ur": "كراچي"}), "ur", "wrong letter", "کراچی"),
        (make_item("Q1", {"fr": "CafÃ© de Flore"}), "fr", "broken encoding", "Café de Flore"),
        (make_item("Q1", descriptions={"de": "<b>Stadt</b>"}), "de", "markup", "Stadt"),
        (
            make_item("Q1", {"en": "Salem", "fa": "سالم، ماساچوست", "de": "Salem"}),
            "fa",
            "disambiguator",
            "سالم",
        ),
        (make_item("Q1", {"az": "Irmaq"}, aliases={"az": ["ırmaq"]}), "az", "repeats", None),
        pytest.param(
            make_person({"en uk": "Ada Byron", "ru bg": "Ада Байрон"}),
            "uk",
            "wrong script",
            None,
            id="neighboring-language-is-no-replacement",
        ),
    ],
)
def test_flag_has_reason_and_replacement(item, language, expected_reason, expected_replacement):
    (flag,) = run_audit(item, language)
    assert expected_reason in flag.reasons[0]
    assert flag.better == expected_replacement


@pytest.mark.parametrize(
    ("item", "language"),
    [
        (make_item("Q1", {"en ru": "IBM", "ar": "آي بي إم", "fa": "آی‌بی‌ام", "he": "יבמ"}), "ru"),
        (make_item("Q1", {"en ru": "Radiohead"}), "ru"),
        (
            make_item(
                "Q1",
                {
                    "en de": "Frankfurt (Oder)",
                    "fr": "Francfort",
                    "es": "Fráncfort",
                    "ru": "Франкфурт",
                },
            ),
            "de",
        ),
        (make_item("Q1", {"de": "Ich (Nicht Du)"}), "de"),
        (make_item("Q1", {LATIN_SCRIPT_CODES: "Canada", "de": "Kanada"}), "de"),
        (
            make_person(
                {LATIN_SCRIPT_CODES: "Andrey Volkov", "de": "Andrei Wolkow", "ru": "Андрей Волков"}
            ),
            "de",
        ),
        (
            make_person(
                {"en fr de it nl": "Robert Burns", "es": "Robert Burns", "ru": "Бёрнс, Роберт"}
            ),
            "ru",
        ),
        (make_person({"en fr de nl sv": "Victor Emmanuel", "pl": "Wiktor Emanuel"}), "pl"),
        (
            make_item(
                "Q1",
                {"en": "iron(II) oxide", "fr": "oxyde de fer(II)", "pt": "óxido de ferro (II)"},
            ),
            "pt",
        ),
        (make_item("Q1", {"en": "olive oil", "fr": "huile d'olive", "de": "Öl (Olive)"}), "de"),
        (
            make_item("Q1", {"en": "dictionary", "gl pt ast": "dicionario", "es": "diccionario"}),
            "es",
        ),
        (make_item("Q1", {"zh-hant": "哈里"}), "zh-hant"),
        (make_item("Q1", {"de": "Straße"}, aliases={"de": ["Strasse"]}), "de"),
        (
            make_item(
                "Q1", {"fr": "commune française"}, sitelinks={"frwiki": "Commune françaises"}
            ),
            "fr",
        ),
        (
            make_item(
                "Q1",
                {"en simple fr it": "Boston"},
                aliases={"en": ["Beantown"]},
                sitelinks={"enwiki": "Boston"},
            ),
            "en",
        ),
        (
            make_person(
                descriptions={"en": "king of England (1509–1547)"},
                years={BIRTH_DATE: 1491, DEATH_DATE: 1547},
            ),
            "en",
        ),
    ],
)
def test_correct_terms_are_not_flagged(item, language):
    assert run_audit(item, language) == []


@pytest.mark.parametrize(
    ("voter_count", "failure_count", "expected_flags"),
    [(3, 0, [(("unsupported: given by 0 of 3 voters",), "Köln")]), (2, 0, []), (3, 1, [])],
)
def test_unsupported_flag_requires_min_voters_and_no_failures(
    serve, voter_count, failure_count, expected_flags
):
    working_server = serve(lambda request: make_completion({"label": {"de": "Köln"}}))
    failing_server = serve(lambda request: Response("", 500))
    servers = [working_server] * voter_count + [failing_server] * failure_count
    sources = {
        f"llm{index}": make_llm_settings(server, model=str(index))
        for index, server in enumerate(servers)
    }
    item = make_item("Q1", {"en": "Cologne", "de": "Parfüm"})
    flags = run_audit(item, "de", config={"sources": sources})
    assert [(flag.reasons, flag.better) for flag in flags] == expected_flags
    assert "Parfüm" not in str(get_chat_requests(working_server))


@pytest.mark.parametrize(
    ("replacements", "expected"), [([], []), (["Ort"], []), (["Tal in Island"], ["Tal in Island"])]
)
def test_short_description_is_reported_only_with_a_longer_one(replacements, expected):
    descriptions = {"en": "valley in Iceland", "fr": "vallée en Islande", "es": "valle de Islandia"}
    findings = find_description_errors("Tal", Entity("Q1", {}, descriptions), "de", replacements)
    assert [finding.replacement for finding in findings] == expected


def test_typo_with_more_evidence_has_higher_confidence():
    labels = {"de": "Hermann Kreuzberger", "en": "Hermann Kreutzberger"}
    without_title = run_audit(make_person(labels), "de")
    (flag,) = run_audit(make_person(labels, sitelinks={"dewiki": labels["en"]}), "de")
    assert all(other.confidence < flag.confidence for other in without_title)
