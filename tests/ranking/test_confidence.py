"""The confidence in labels, with the shipped model."""

import csv
import random
from pathlib import Path

import numpy as np
import pytest

import kge
from kge.ranking.cache import RankingCache
from kge.ranking.candidate_set import build_candidate_set
from kge.ranking.confidence.estimator import ConfidenceEstimator
from kge.ranking.confidence.features.arrays import MISSING, Groups
from kge.ranking.confidence.forest import Forest
from kge.ranking.confidence.model import ConfidenceModel
from kge.ranking.ranker import Ranker
from kge.ranking.reliability import Reliability
from kge.ranking.settings import RankingSettings
from kge.terms import Entity, Gap, Score, SourceResult, Vote, WorkItem
from tests.helpers import SAMPLE, make_item
from tests.recorded_source import RecordedTranslation, write_recorded_source

CATALOG = Path(__file__).with_name("catalog.csv")
# Model-labelled translations of the catalog's English labels.
GERMAN_BY_ENGLISH = {
    "Garden Hose": "Gartenschlauch",
    "Bosch GSR 12V-15": "Bosch GSR 12V-15",
    "Stainless Steel Water Bottle": "Edelstahl-Trinkflasche",
    "Gift Card": "Geschenkkarte",
    "Office Chair": "Bürostuhl",
    "Running Shoes": "Laufschuhe",
    "Apple": "Apfel",
    "Black Pepper": "Schwarzer Pfeffer",
    "Coffee Table": "Couchtisch",
    "Baby Monitor": "Babyphone",
    "Hand Cream": "Handcreme",
    "Red Wine": "Rotwein",
}
FILM = Entity("Q1", {"en": "The Silent Harbor"}, classes=("Q11424",))


def get_labels(run):
    return [proposal for proposal in run.proposals() if proposal.field == "label"]


def estimate_probabilities(work_items, field="label", reliabilities=None):
    candidate_sets = [
        build_candidate_set(item, item.gaps[0].language, RankingSettings()) for item in work_items
    ]
    estimates = ConfidenceEstimator().estimate_confidences(
        candidate_sets, field, reliabilities or {}
    )
    return [
        {key: confidence.probability for (_, key), confidence in confidences.items()}
        for confidences in estimates
    ]


def make_work_item(*results):
    return WorkItem(FILM, (Gap("de", ("label",)),), results)


def make_result(source, family, *names):
    return SourceResult(source, family, "de", tuple(Vote("de", "label", name) for name in names))


def test_ordinary_words_are_not_copied_offline():
    labels = get_labels(kge.enhance(CATALOG, "de,fr,es", config="offline"))
    assert {label.value for label in labels} <= {"Bosch GSR 12V-15"}
    assert not any(label.calibrated for label in labels)


def test_name_of_person_is_copied_from_single_label():
    item = make_item("Q1", {"en": "Priscilla Dunmore"}, classes=["Q5"])
    (label,) = get_labels(kge.enhance(item, "de", config="offline"))
    assert (label.value, label.calibrated) == ("Priscilla Dunmore", True)


def test_translations_of_unmeasured_source_outrank_english_copies():
    with CATALOG.open() as file:
        labels = {
            row["id"]: {"de": [GERMAN_BY_ENGLISH[row["label"]]]}
            for row in csv.DictReader(file)
            if row["label"] in GERMAN_BY_ENGLISH
        }
    config = {"extends": "offline", "sources": {"llm": write_recorded_source("llm", labels)}}
    values = {label.value for label in get_labels(kge.enhance(CATALOG, "de", config=config))}
    assert values <= set(GERMAN_BY_ENGLISH.values())
    assert len(values) >= len(GERMAN_BY_ENGLISH) - 1


@pytest.mark.parametrize("has_translation", [False, True])
def test_requesting_aliases_does_not_change_labels(has_translation):
    labels = {
        entity.id: {code: [entity.english_label, "Anderer Name"] for code in ("de", "pl", "sw")}
        for entity in kge.read(SAMPLE)
    }
    source = write_recorded_source("mt", labels, RecordedTranslation)
    config = {"extends": "offline", "sources": {"mt": source} if has_translation else {}}
    only_labels, with_aliases = (
        get_labels(
            kge.enhance(SAMPLE, "de,pl,sw,ru", config=config, fields=fields, min_confidence=0)
        )
        for fields in ("labels", "labels,aliases")
    )
    assert len(only_labels) > 10
    assert with_aliases == only_labels


def test_confidence_increases_with_reliability_of_source():
    work_item = make_work_item(make_result("llm", "llm", "Der stille Hafen"))
    low, high = (
        estimate_probabilities([work_item], "label", {"llm": {"de": Reliability(rate, 0, 0, 0, 0)}})
        for rate in (0.1, 0.85)
    )
    assert low[0]["der stille hafen"] < 0.3 < 0.45 < high[0]["der stille hafen"]


def test_judge_score_and_second_family_increase_confidence():
    translation = make_result("mt", "mt", "Der stille Hafen")
    score = Score("de", "label", "Der stille Hafen", 0.9)
    alone, judged, confirmed = (
        probabilities["der stille hafen"]
        for probabilities in estimate_probabilities(
            [
                make_work_item(translation),
                make_work_item(translation, SourceResult("judge", "search", "de", scores=(score,))),
                make_work_item(translation, make_result("llm", "llm", "Der stille Hafen")),
            ]
        )
    )
    assert alone < min(judged, confirmed)


@pytest.mark.parametrize("field", ["label", "alias"])
def test_confidence_is_independent_of_other_sets_in_batch(field):
    rng = random.Random(0)
    names = ["Hafen", "Der Hafen", "Der stille Hafen", "Häfen", "港", "!!!", "", "a b a", "😀 x"]
    work_items = [
        WorkItem(
            Entity(
                f"Q{number}", dict(zip(["en", "fr", "ru", "de"][: number % 5], names, strict=False))
            ),
            (Gap("de", ("label", "alias")),),
            tuple(
                make_result(family, family, *rng.choices(names, k=rng.randrange(4)))
                for family in ("mt", "llm", "graph", "search")
            ),
        )
        for number in range(30)
    ]
    expected = [estimate_probabilities([item], field)[0] for item in work_items]
    assert estimate_probabilities(work_items, field) == expected


def test_shared_cache_gives_the_results_of_ranking_each_gap_alone():
    rng = random.Random(0)
    ranker = Ranker(RankingSettings(min_confidence=0), ["label", "alias"], ConfidenceEstimator())
    names = ["Hafen", "Hafen.", "hafen", "Der Hafen", "Harbor", "Hafen (Film)", "Гавань", "港"]
    labels = {"fr": "Hafen", "de": "Der Hafen", "de-ch": "Der Hafen", "ru": "Гавань"}
    # The entities have the same ID, as the differently masked ones of an evaluation do.
    entities = [
        Entity("Q1", dict(rng.sample(sorted(labels.items()), 3)) | extra, {"en": "a harbor"})
        for extra in ({"en": "Harbor"}, {"mul": "Harbor"}, {})
    ]
    gaps = [Gap(language, ("label", "alias")) for language in ("nl", "en", "de", "ru")]
    voters = [("graph", "consensus"), ("graph", "sitelink"), ("mt", "generic"), ("llm", "generic")]
    cache, results = RankingCache(), []
    for family, kind in voters:
        for gap in gaps:
            votes = (Vote(gap.language, rng.choice(gap.fields), name) for name in names)
            votes = tuple(rng.sample(list(votes), 3))
            results.append(SourceResult(family + kind, family, gap.language, votes, kind=kind))
        items = [WorkItem(entity, (gap,), tuple(results)) for entity in entities for gap in gaps]
        expected = [ranker.rank_work_items([item], {})[0] for item in items]
        assert any(result.proposals for result in expected)
        assert ranker.rank_work_items(items, {}, cache) == expected


def test_cached_prediction_is_reused_only_for_equal_inputs(monkeypatch):
    estimator, cache, batch_sizes = ConfidenceEstimator(), RankingCache(), []
    item = make_work_item(make_result("mt", "mt", "Der stille Hafen"))
    predict_log_odds = ConfidenceModel.predict_log_odds

    def record_batch(model, batch, *arguments):
        batch_sizes.append(len(batch.names))
        return predict_log_odds(model, batch, *arguments)

    def estimate(field, reliability):
        candidate_set = build_candidate_set(item, "de", RankingSettings(), cache)
        reliabilities = {"mt": {"de": Reliability(reliability, 40, 20, 0, 0)}}
        return estimator.estimate_confidences([candidate_set], field, reliabilities)

    monkeypatch.setattr(ConfidenceModel, "predict_log_odds", record_batch)
    first = estimate("label", 0.9)
    assert estimate("label", 0.9) == first
    assert batch_sizes == [1]
    assert estimate("label", 0.1) != first
    estimate("alias", 0.1)
    assert batch_sizes == [1, 1, 1]


@pytest.mark.parametrize("row_count", [0, 1, 9, 300])
def test_forest_matches_descent_of_each_tree(row_count):
    rng = np.random.default_rng(row_count)
    forest = Forest(
        rng.integers(0, 4, (3, 127)).astype(np.uint8),
        rng.integers(-2, 3, (3, 127)).astype(np.float32),
        rng.normal(size=(3, 128)).astype(np.float16),
    )
    matrix = rng.integers(-3, 4, (row_count, 4)).astype(np.float32)

    def find_leaf(row, tree):
        node = 0
        while node < 127:
            goes_right = row[forest.features[tree, node]] > forest.thresholds[tree, node]
            node = 2 * node + 1 + int(goes_right)
        return float(forest.leaves[tree, node - 127])

    expected = [sum(find_leaf(row, tree) for tree in range(3)) for row in matrix]
    assert forest.predict_log_odds(matrix).tolist() == expected


@pytest.mark.parametrize("seed", range(5))
def test_group_operations_match_loops(seed):
    rng = np.random.default_rng(seed)
    groups, values = Groups(rng.integers(0, 8, 20), 9), rng.integers(0, 5, 20)
    other = Groups(np.sort(rng.integers(0, 9, 15)), 9)
    rows = list(enumerate(groups.indices))
    assert groups.max_of_others(values).tolist() == [
        max(
            (values[j] for j, other_group in rows if other_group == group and j != i),
            default=MISSING,
        )
        for i, group in rows
    ]
    assert list(zip(*groups.join(other), strict=True)) == [
        (i, j) for i, group in rows for j in np.flatnonzero(other.indices == group)
    ]
