import pytest

import kge
from kge.descriptions.gender import has_valid_gender
from kge.terms import Entity, Gap, SourceResult, Vote, WorkItem
from tests.fakes import make_completion, make_llm_settings
from tests.helpers import disable_confidence_threshold, make_item, rank_work_item

TOWN = Entity("Q1", {"en": "Ulm"}, {"en": "town of 120,000 in Bavaria, Germany, founded in 850"})
OFFLINE_CONFIG = disable_confidence_threshold({"extends": "offline"})


def rank_descriptions(entity, language, *translations):
    """Return the proposed descriptions, followed by the reasons for withheld ones."""
    votes = tuple(Vote(language, "description", text) for text in translations)
    work_item = WorkItem(
        entity, (Gap(language, ("description",)),), (SourceResult("mt", "mt", language, votes),)
    )
    result = rank_work_item(work_item, "descriptions")
    values = [proposal.value for proposal in result.proposals]
    return values + [candidate.reason for candidate in result.withheld]


@pytest.mark.parametrize(
    ("language", "translation", "expected"),
    [
        ("de", "eine Stadt in Bayern.", ["Stadt in Bayern"]),
        ("fr", "Ville de 120 000 habitants", ["ville de 120 000 habitants"]),
        ("ar", "مدينة تأسست عام ٨٥٠", ["مدينة تأسست عام ٨٥٠"]),
        ("de", "Stadt, gegründet 1850", ["changed number"]),
        ("es", "El Danubio, río", ["El Danubio, río"]),
        ("fr", "Ulm, ville allemande", ["Ulm, ville allemande"]),
        ("ru", "town in Germany", ["wrong script"]),
        ("de", "town of 120,000 in Bavaria, Germany, founded in 850", ["not translated"]),
    ],
)
def test_description_is_normalized_or_withheld(language, translation, expected):
    assert rank_descriptions(TOWN, language, translation) == expected


def test_description_equal_to_label_is_not_proposed():
    assert rank_descriptions(Entity("Q1", {"de": "Stadt"}), "de", "Stadt") == []


@pytest.mark.parametrize(
    ("language", "feminine", "masculine"),
    [
        ("de", "britische Mathematikerin", "britischer Mathematiker"),
        ("de", "Autorin aus der Schweiz", "Autor aus Berlin"),
        ("fr", "écrivaine française", "écrivain français"),
        ("es", "futbolista argentina", "futbolista argentino"),
        ("it", "attrice italiana (1950)", "pianista e attore statunitense"),
        ("ru", "российская певица", "российский певец"),
        ("pl", "polska aktorka", "polski aktor"),
        ("ar", "كاتبة مصرية", "كاتب مصري"),
    ],
)
def test_gendered_description_requires_matching_gender(language, feminine, masculine):
    def find_valid_descriptions(gender):
        person = Entity("Q1", classes=("Q5",), gender=gender)
        return [
            text
            for text in (feminine, masculine)
            if has_valid_gender(text, person, language, is_source_gender_aware=False)
        ]

    assert find_valid_descriptions("female") == [feminine]
    assert find_valid_descriptions("male") == [masculine]
    assert find_valid_descriptions(None) == []


def test_similar_descriptions_share_votes_and_most_informative_is_proposed(serve, labse):
    short, informative = "Stadt in Bayern", "Stadt im deutschen Bundesland Bayern"
    unrelated = "Roman über eine lange Reise zum Mond und zurück"
    servers = [
        serve(lambda request, text=text: make_completion({"description": {"de": text}}))
        for text in (short, informative, short, unrelated)
    ]
    llms = {f"llm{index}": make_llm_settings(server) for index, server in enumerate(servers)}

    def propose_descriptions(sources):
        config = disable_confidence_threshold({"sources": sources})
        run = kge.enhance(
            make_item("Q1", {"en": "Hof"}, {"en": "town in Bavaria, Germany"}),
            "de",
            fields="descriptions",
            config=config,
        )
        return [(proposal.value, proposal.agreement) for proposal in run.proposals()]

    assert propose_descriptions(llms) == [(short, 2)]
    assert propose_descriptions(llms | {"similarity": {"model": labse}}) == [(informative, 3)]


def test_duplicate_label_and_description_pair_is_withheld():
    items = [
        make_item("Q1", {"zh-hans": "东门"}, {"zh-hans": "车站"}),
        make_item("Q2", {"zh-hans": "东门"}, {"zh-hans": "车站"}),
        make_item("Q3", {"zh-hans": "西门"}, {"zh-hant": "車站"}),
        make_item("Q4", {"zh-hant": "西門"}, {"zh-hant": "車站"}),
    ]
    run = kge.enhance(items, "zh-hant", fields="labels,descriptions", config=OFFLINE_CONFIG)
    assert [(proposal.entity, proposal.field) for proposal in run.proposals()] == [
        ("Q1", "label"),
        ("Q1", "description"),
        ("Q2", "label"),
    ]
    language_summary = run.summary.languages["zh-hant"]
    assert language_summary.proposals == {"description": 1, "label": 2}
    assert sum(language_summary.withheld.values()) == 2


def test_t5_translates_marked_description(t5_small):
    # t5-small prefers this translation by a wide margin, so it is the same on every processor.
    item = make_item("Q419", {"en": "Peru"}, {"en": "country in South America"})
    config = disable_confidence_threshold({"sources": {"t5": t5_small}})
    (proposal,) = kge.enhance(item, "de", fields="descriptions", config=config).proposals()
    assert proposal.value == "Land in Südamerika"
    assert proposal.evidence[0]["sentence"] == "Peru is a [country in South America]."


@pytest.mark.parametrize(("entity_type", "expected_count"), [("property", 1), ("item", 2)])
def test_duplicate_label_is_withheld_only_for_properties(entity_type, expected_count):
    entities = [
        make_item(entity_id, {"zh-hans": "东门"}) | {"type": entity_type}
        for entity_id in ("P1", "P2")
    ]
    run = kge.enhance(entities, "zh-hant", config=OFFLINE_CONFIG)
    assert len(list(run.proposals())) == expected_count
