"""The behavior of the name models that ship in the package."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kge
from kge.terms import Entity, NativeName
from kge.transliteration.registry import SHIPPED_DIRECTORY, ModelRegistry, load_registry
from kge.transliteration.tokenization import get_name_key
from kge.transliteration.training_data import get_hash_percentile
from tests.fakes import NO_RATE_LIMIT
from tests.helpers import disable_confidence_threshold, make_item
from training.corpus import read_benchmark_ids
from training.name_models import LIMITS_BY_LANGUAGE

REGISTRY = load_registry()
FRANCE, GERMANY, HUNGARY, RUSSIA, SCOTLAND = "Q142", "Q183", "Q28", "Q159", "Q22"


def make_entity(name, class_id=None, country=None, **labels):
    return Entity(
        "Q1",
        {"en": name, **labels},
        classes=(class_id,) if class_id else (),
        statements={"P17": (country,)} if country else {},
    )


def make_person(name, country=None, **labels):
    return make_entity(name, "Q5", country, **labels)


def predict_texts(entity, language):
    return [prediction.text for prediction in REGISTRY.predict_names([entity], language)[0]]


def test_at_least_40_models_total_less_than_40_megabytes():
    assert {path.stem for path in SHIPPED_DIRECTORY.glob("*.zip")} == LIMITS_BY_LANGUAGE.keys()
    assert len(LIMITS_BY_LANGUAGE) >= 40
    assert sum(path.stat().st_size for path in SHIPPED_DIRECTORY.iterdir()) < 40e6


def test_training_entities_exclude_benchmarks_and_low_percentiles(data):
    models = [ModelRegistry([]).get_models(language)[0] for language in LIMITS_BY_LANGUAGE]
    entity_ids = set().union(*(model.training_entity_ids for model in models))
    assert min(map(get_hash_percentile, entity_ids)) == 12
    assert entity_ids.isdisjoint(read_benchmark_ids(data))


@pytest.mark.parametrize(
    ("entity", "language", "expected"),
    [
        (make_person("Robert Linden"), "ru", "Роберт Линден"),
        (make_person("Robert Kalman"), "ka", "რობერტ კალმანი"),
        (make_person("Robert Anderson"), "lv", "Roberts Andersons"),
        (make_person("Martin Lake"), "ru", "Мартин Лейк"),
        (Entity("Q1", {"mul": "Robert Linden"}, classes=("Q5",)), "ru", "Роберт Линден"),
        (make_person("Anna Petrova", ru="Петрова, Анна"), "sr-el", "Ana Petrova"),
        (make_entity("Panvela", ta="பன்வேலா", mr="पनवेला"), "hi", "पनवेला"),
        (make_entity("1594"), "bn", "১৫৯৪"),
        (make_entity("Volvo XC95", ru="Volvo XC95", be="Volvo XC95"), "uk", "Volvo XC95"),
        # Generic words.
        (make_entity("Malondo District"), "sw", "Wilaya ya Malondo"),
        (
            make_entity("Malondo Island", nl="Malondo Island", sv="Malondo Island"),
            "sw",
            "Kisiwa cha Malondo",
        ),
        (make_entity("Malondo Department"), "ko", "말론도주"),
        # Latin to Latin.
        (make_person("Yevgeny Shubin", RUSSIA, ru="Евгений Шубин"), "de", "Jewgeni Schubin"),
        (make_person("Yevgeny Shubin", RUSSIA, ru="Евгений Шубин"), "pl", "Jewgienij Szubin"),
        (make_person("Imre Barna", HUNGARY), "hu", "Barna Imre"),
        (make_person("Henry IV"), "de", "Heinrich IV."),
        (make_person("Henry IV"), "es", "Enrique IV"),
        (make_person("Henry XIX"), "ru", "Генрих XIX"),
    ],
)
def test_most_probable_name_is_the_expected_one(entity, language, expected):
    assert get_name_key(predict_texts(entity, language)[0]) == get_name_key(expected)


def test_country_or_native_name_decides_the_pronunciation():
    french, scottish = (make_person("Charles Chaval", country) for country in (FRANCE, SCOTLAND))
    assert predict_texts(french, "ru")[0] == "Шарль Шаваль"
    assert predict_texts(scottish, "ru")[0] == "Чарльз Чаваль"
    native_names = (NativeName("fr", "Charles Chaval", "P1559"),)
    entity = Entity("Q1", {"en": "Charles Chaval"}, classes=("Q5",), native_names=native_names)
    assert predict_texts(entity, "ru")[0] == "Шарль Шаваль"


@pytest.mark.parametrize(
    ("entity", "language"),
    [
        (make_entity("sand", de="Sand", sv="sand"), "ru"),
        (make_entity("spoke wrench"), "ru"),
        (make_entity("thimble"), "ka"),
        (make_entity("Warsaw, North Carolina"), "ru"),
        (make_entity("Broken Morning", "Q11424"), "ru"),
    ],
)
def test_ordinary_word_or_title_is_not_spelled(entity, language):
    assert set(predict_texts(entity, language)) <= {entity.english_label, "песок"}


def test_certain_copy_is_the_only_prediction_unless_the_name_is_romanized():
    labels = dict.fromkeys(["es", "it"], "Anna Shubina")
    assert predict_texts(make_person("Anna Shubina", GERMANY, **labels), "pl") == ["Anna Shubina"]
    assert "Anna Szubina" in predict_texts(make_person("Anna Shubina", RUSSIA, **labels), "pl")


@settings(max_examples=30, deadline=None)
@given(st.dictionaries(st.sampled_from(["en", "mul", "uk", "xx", "ja"]), st.text(min_size=1)))
def test_probabilities_are_a_distribution_for_any_labels(labels):
    (predictions,) = REGISTRY.predict_names([Entity("Q1", labels)], "ka")
    assert all(prediction.text for prediction in predictions)
    assert 0 <= sum(prediction.probability for prediction in predictions) <= 1


def test_predictions_do_not_depend_on_the_batch():
    entities = [make_person("Helen Brodsky"), make_entity("Malondo River"), make_person("Al Brod")]
    separate = [ModelRegistry([]).predict_names([entity], "sw")[0] for entity in entities]
    assert ModelRegistry([]).predict_names(entities, "sw") == separate


def test_preloaded_models_predict_as_those_loaded_on_demand():
    registry, entity = ModelRegistry([]), make_person("Robert Linden")
    languages = ["sr-ec", "sr-el", "kk"]  # The first two share a model.
    registry.preload_models(languages)
    for language in languages:
        [predictions] = registry.predict_names([entity], language)
        assert predictions
        assert [predictions] == REGISTRY.predict_names([entity], language)


def test_predicted_and_other_names_are_scored_on_one_scale():
    person = make_person("Martin Forest")
    [[best, *_]] = REGISTRY.predict_names([person], "ru")
    names = [best.text, "Мартин Форестъ", "Мартин Лес"]
    scores = [score.log_probability for score in REGISTRY.score_names([person] * 3, "ru", names)]
    assert math.exp(scores[0]) == pytest.approx(best.probability)
    assert scores[0] > scores[1] > scores[2]


def test_run_has_one_vote_for_a_name_and_the_judge_scores_other_sources(serve):
    message = {"role": "assistant", "content": "Мартин Форест"}
    server = serve(lambda _: {"choices": [{"message": message, "finish_reason": "stop"}]})
    llm = {"base_url": server.url, "model": "any", "prompt": "paper", **NO_RATE_LIMIT}
    config = {"extends": "offline", "sources": {"llm": llm}, "asking": {"everyone": True}}
    item = make_item("Q1", {"en": "Martin Forest"}, classes=["Q5"])
    (proposal,) = kge.enhance(item, "ru", config=disable_confidence_threshold(config)).proposals()
    vote, score = (entry for entry in proposal.evidence if entry["family"] == "learned")
    assert (vote["source"], score["source"]) == ("learned", "spelling")
    assert vote["strength"] == score["score"] > 0.1
