import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kge
from kge.errors import InputError
from kge.evaluation.benchmark_files import (
    Prediction,
    read_predictions,
    write_predictions,
)
from tests.helpers import run_cli, write_items

GOLD = [
    {
        "wikidata_id": "Q1",
        "correct_values": ["Köln", "Cöln", "Domstadt"],
        "incorrect_values": ["Koeln!"],
    },
    {"wikidata_id": "Q2", "correct_values": ["Wien"], "incorrect_values": []},
]
PREDICTED = [{"wikidata_id": "Q1", "values": [[3, "KÖLN", True], [2, "Domstadt"], [2, "Kölle"]]}]
EXISTING = [
    {"wikidata_id": "Q1", "values": ["Köln", "Cöln", "Koeln!"], "primary": [True, False, False]},
    {"wikidata_id": "Q2", "values": ["Wien"], "primary": [True]},
]


def test_score_command_matches_a_hand_computed_example():
    paths = write_items("gold", GOLD), write_items("predictions.json", PREDICTED)
    existing_path = write_items("existing", EXISTING)
    process = run_cli("evaluate", "score", *paths, "--existing", existing_path, "--json")
    scores = json.loads(process.stdout)
    assert {metric: (measure["P"], measure["R"]) for metric, measure in scores.items()} == {
        "coverage": (66.67, 50),
        "precision": (60, 100),
        "new_names": (50, 100),
        "flags": (33.33, 100),
        "coverage_relaxed": (100, 50),
        "precision_relaxed": (50, 100),
    }
    for measure in scores.values():
        assert measure["interval"][0] <= measure["F1"] <= measure["interval"][1]
        assert (measure["entities"], measure["unanswered"]) == (2, 1)
    assert "rated correct" in scores["coverage"]["meaning"]


def test_thresholds_file_applies_unless_a_threshold_is_passed():
    paths = write_items("gold", GOLD), write_items("de.json", PREDICTED)
    Path("thresholds.json").write_text('{"de": {"coverage": 3}}')
    assert kge.score_files(*paths)["coverage"].P == 100
    assert kge.score_files(*paths, coverage_threshold=2)["coverage"].P == 66.67


@pytest.mark.parametrize("scores", [(1, 1), (0.9, 0.4), (1, 0.4)])
def test_every_name_counts_if_no_score_reaches_two(scores, caplog):
    values = [[scores[0], "Köln"], [scores[1], "Cöln"], [0, "Kölle"]]
    paths = write_items("gold", GOLD), write_items("de.json", [GOLD[0] | {"values": values}])
    measure = kge.score_files(*paths)["coverage"]
    assert (measure.P, measure.R, measure.threshold) == (100, 50, scores[1])
    assert not caplog.text
    assert kge.score_files(*paths, coverage_threshold=2)["coverage"].F1 == 0
    assert "No name in de.json reaches the threshold 2" in caplog.text


@pytest.mark.parametrize("name", ["Ko\N{COMBINING DIAERESIS}ln", "Köln "])
def test_name_that_misses_only_for_lack_of_normalization_is_reported(name, caplog):
    predicted = [{"wikidata_id": "Q1", "values": [[2, name]]}]
    scores = kge.score_files(write_items("gold", GOLD), write_items("de.json", predicted))
    assert scores["coverage"].F1 == 0
    assert "whitespace or Unicode form" in caplog.text


def test_left_out_entities_are_counted_by_reason():
    gold = [*GOLD, {"wikidata_id": "Q3", "correct_values": [], "incorrect_values": ["Rom!"]}]
    predicted = [*PREDICTED, {"wikidata_id": "Q9", "values": [[2, "Bern"]]}]
    scores = kge.score_files(write_items("gold", gold), write_items("de.json", predicted))
    assert (scores["coverage"].entities, scores["precision"].entities) == (2, 3)
    assert scores["coverage"].left_out == {
        "predicted, but not in the gold file": 1,
        "from coverage, for having no correct name": 1,
    }


def write_files(records_by_path):
    for path, records in records_by_path.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_items(path, records)


def test_directories_are_scored_by_system_and_language():
    single_vote = [{"wikidata_id": "Q2", "values": [[1, "Wien"]]}]
    write_files({f"names/gold/{code}.json": GOLD for code in ("de", "fr", "zh")})
    write_files(
        {
            "out/de.json": PREDICTED,
            "out/zh-hans.jsonl": single_vote,
            "out/de.llm-3.5.json": single_vote,
            "out/old/run_de.json": PREDICTED,
            "out/de.votes.jsonl": [{"entity": "Q1"}],
            "out/._de.json": [{}],
            "out/results.json": [{}],
        }
    )
    table = kge.score_directories("names", "out")
    assert {
        system: {code: scores["coverage"].F1 for code, scores in result.languages.items()}
        for system, result in table.systems.items()
    } == {"out": {"de": 57.14, "zh": 40}, "llm-3.5": {"de": 40}, "old/run": {"de": 57.14}}
    assert table.systems["out"].mean["coverage"].F1 == 48.57
    assert kge.score_directories("names/gold/zh.json", "out").languages == ["zh"]
    assert kge.score_directories("names/gold", "out/de.json").languages == ["de"]
    output = run_cli("evaluate", "score", "names/gold", "out", "--format", "markdown").stdout
    assert "| coverage | 57.1 | 40.0 |" in output
    assert "Languages left out (no prediction file): fr." in output


@pytest.mark.parametrize(
    ("file_names", "message"),
    [
        (["mine.json"], "Put the language in the file name"),
        (["de.json", "de.jsonl"], "are both the system 'out' in de"),
    ],
)
def test_ambiguous_prediction_directory_is_rejected(file_names, message):
    write_files({"gold/de.json": GOLD} | {f"out/{name}": PREDICTED for name in file_names})
    with pytest.raises(InputError, match=message):
        kge.score_directories("gold", "out")


def test_swapped_arguments_report_the_file_and_missing_key():
    with pytest.raises(InputError, match="predictions:1: .*correct_values"):
        kge.score_files(write_items("predictions", PREDICTED), write_items("gold", GOLD))


@given(
    st.dictionaries(
        st.text(),
        st.lists(st.builds(Prediction, st.integers(0, 100), st.text()), max_size=3),
        max_size=3,
    )
)
def test_predictions_round_trip_through_a_file(tmp_path_factory, predictions):
    path = tmp_path_factory.getbasetemp() / "predictions.json"
    write_predictions(path, predictions)
    assert read_predictions(path) == predictions
