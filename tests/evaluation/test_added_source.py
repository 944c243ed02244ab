import json
from pathlib import Path

import numpy as np
import pytest

import kge
from kge.errors import ConfigError
from kge.evaluation.benchmark_files import read_predictions
from kge.evaluation.measures import PairedCounts, run_paired_test
from tests.fakes import make_completion, make_llm_settings
from tests.helpers import make_item, run_cli, write_items

NUMBERS = range(900_000_100, 900_000_160)  # No shipped model has seen these items.


def make_name(number):
    return f"Neustadt {number % 1000}"


@pytest.fixture(autouse=True)
def names_directory():
    """Write a benchmark in which the recorded ensemble knows only the even entities."""
    for path, make_record in {
        "gold/de.json": lambda number: {"correct_values": [make_name(number)]},
        "wikidata/de.json": lambda number: {"values": ["Geheim"], "primary": [True]},
        "m-nta/with_gpt-4/de.m-nta.json": lambda number: {"values": [[5, make_name(number), True]]},
    }.items():
        Path("names", path).parent.mkdir(parents=True)
        numbers = NUMBERS[::2] if path.startswith("m-nta") else NUMBERS
        write_items(f"names/{path}", [{"wikidata_id": f"Q{n}"} | make_record(n) for n in numbers])


def write_source(path, numbers):
    return write_items(
        path,
        [{"wikidata_id": f"Q{number}", "values": [[1, make_name(number)]]} for number in numbers],
    )


def test_recorded_source_with_new_answers_gains_significantly():
    arguments = "--setting", "blind", "-o", "out", "--add", write_source("de.mine.json", NUMBERS)
    gain = json.loads(run_cli("evaluate", "replay", "names", *arguments, "--json").stdout)
    test = gain["languages"]["de"]["tests"]["coverage"]
    assert (test["baseline"], test["extended"]) == pytest.approx((66.67, 100), abs=5)
    assert 15 < test["interval"][0] < test["gain"] < test["interval"][1]
    assert test["p_value"] == 0.001
    assert read_predictions(Path("out/de.json"))[f"Q{NUMBERS[1]}"][0].name == make_name(NUMBERS[1])


def test_recorded_source_that_repeats_the_ensemble_gains_nothing():
    gain = kge.replay_with_source(
        "names", "blind", "out", add=write_source("de.json", NUMBERS[::2])
    )
    assert (gain.mean["coverage"].gain, gain.mean["coverage"].p_value) == (0, 1)
    assert "Entities tested: de 60. Answered by an added source: de 30." in gain.format()


@pytest.mark.parametrize("setting", ["blind", "in-place"])
def test_configured_source_is_queried_blind_about_the_supplied_entities(serve, setting):
    def answer(request):
        number = int(request.body.split(b"Newtown ")[1][:3]) if request.body else 0
        return make_completion({"label": {"de": make_name(number)}})

    server = serve(answer)
    entities = [
        make_item(f"Q{number}", {"en": f"Newtown {number % 1000}", "de": "Geheim"})
        for number in NUMBERS[:40]
    ]
    # The source has the name of a recorded one.
    config = {"extends": "offline", "sources": {"m-nta": make_llm_settings(server, type="llm")}}
    gain = kge.replay_with_source("names", setting, "out", config=config, entities=entities)
    german = gain.languages["de"]
    assert (gain.sources, german.entities, german.answered) == (["m-nta"], 40, 40)
    assert german.left_out == {"not among the supplied entities": 20}
    assert german.tests["coverage"].gain > 10
    assert not any(b"Geheim" in request.body for request in server.requests)


def test_configured_source_requires_entities():
    with pytest.raises(ConfigError, match="needs --entities"):
        kge.replay_with_source("names", "blind", "out", config="offline", source="learned")


def test_added_file_is_not_overwritten():
    with pytest.raises(kge.KgeError, match="also an input"):
        kge.replay_with_source("names", "blind", ".", add=write_source("de.json", NUMBERS))


def test_paired_test_rejects_a_true_null_hypothesis_at_its_nominal_rate():
    rng, entity_ids = np.random.default_rng(0), list(map(str, range(60)))

    def draw_counts():
        is_correct, ones = rng.random(60) < 0.5, np.ones(60)
        return np.stack([is_correct, ones, is_correct, ones], axis=1)

    # The same entities in two languages are no more evidence than in one.
    pairs = (PairedCounts(entity_ids, draw_counts(), draw_counts()) for _ in range(100))
    p_values = np.array([run_paired_test([pair, pair]).p_value for pair in pairs])
    assert 8 <= np.sum(p_values <= 0.2) <= 28
