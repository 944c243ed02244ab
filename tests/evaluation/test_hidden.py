import json
import xml.etree.ElementTree as ElementTree
from collections import Counter
from pathlib import Path

import pytest

import kge
from kge.errors import InputError
from kge.evaluation.sampling import draw_sample
from kge.ranking.confidence.forest import FOLD_COUNT, get_fold
from kge.terms import Entity
from kge.transliteration.training_data import get_hash_percentile
from tests.fakes import make_completion, make_llm_settings
from tests.helpers import (
    disable_confidence_threshold,
    expand_language_keys,
    make_item,
    run_cli,
    write_items,
)

UNSEEN_ID = 900_000_000  # No shipped model has seen an item from this number upward.
TRUMP = make_item("Q22686", {"en de fr es it nl pl pt sv fi cs tr": "Donald Trump"}, classes=["Q5"])


def make_entities(numbers, languages):
    return [
        Entity(f"Q{UNSEEN_ID + number}", expand_language_keys({languages: "x"}))
        for number in numbers
    ]


@pytest.mark.parametrize("label_limit", ["all", 3])
def test_precision_is_at_least_90_percent_at_confidence_0_9(data, label_limit):
    input_path = data / "labels" / "labels.jsonl.gz"
    results = kge.evaluate_hidden(
        input_path, "de,fr,sw,tr", config="offline", sample=800, labels=label_limit, output="out"
    )
    points = {language: result.overall.from_nine_tenths for language, result in results.items()}
    assert all(point.precision >= 90 for point in points.values())
    if label_limit == "all":
        assert min(points["de"].answered, points["fr"].answered) >= 40
    assert len(ElementTree.parse("out/precision.svg").findall("{*}polyline")) == 4


def test_consensus_name_is_withheld_in_latvian_and_uncalibrated_in_an_unseen_language():
    run = kge.enhance(TRUMP, "lv,sw,agq", config="offline")
    unseen, swahili = run.proposals()
    assert (unseen.language, swahili.language, swahili.calibrated) == ("agq", "sw", True)
    assert unseen.confidence > 0.5
    assert not unseen.calibrated


def test_sampled_examples_keep_the_label_languages_of_items_with_gaps():
    entities = make_entities(range(50), "sw en de fr es it nl pl")
    entities += make_entities(range(50, 100), "en nl")
    config = kge.load_config("offline", {"to": "sw"})
    examples = draw_sample(entities, config, "label", 100, "real").examples
    assert {len(example.entity.labels) for example in examples} == {2}
    assert sum(example.entity.labels.keys() == {"en", "nl"} for example in examples) > 40


def test_limited_sample_is_uniform_over_folds_percentiles_and_input_positions():
    entities = make_entities(range(20_000), "sw en")
    config = kge.load_config("offline", {"to": "sw"})
    examples = draw_sample(entities, config, "label", 2000, "all").examples
    entity_ids = [example.entity.id for example in examples]
    fold_counts = Counter(map(get_fold, entity_ids))
    percentile_counts = Counter(get_hash_percentile(entity_id) // 20 for entity_id in entity_ids)
    position_counts = Counter((int(entity_id[1:]) - UNSEEN_ID) // 4000 for entity_id in entity_ids)
    tolerance = 54  # Three standard deviations.
    assert list(fold_counts.values()) == pytest.approx([400] * FOLD_COUNT, abs=tolerance)
    assert list(percentile_counts.values()) == pytest.approx([400] * 5, abs=tolerance)
    assert list(position_counts.values()) == pytest.approx([400] * 5, abs=tolerance)


@pytest.mark.parametrize("field", ["label", "description"])
def test_calibrated_confidence_matches_the_accuracy_of_a_new_source(serve, field):
    def answer_even_towns_correctly(request):
        prompt = json.loads(request.body)["messages"][1]["content"] if request.body else "Town 0"
        number = int(prompt.split("Town ")[1][:3])
        return make_completion({field: {"de": f"{'Dorf' if number % 2 else 'Stadt'} {number}"}})

    items = []
    for number in range(100, 400):
        terms = {"en": f"Town {number}", "de": f"Stadt {number}"}
        items.append(make_item(f"Q{number}", terms, terms))
    llm_settings = make_llm_settings(serve(answer_even_towns_correctly))
    config = disable_confidence_threshold({"sources": {"llm": llm_settings}})

    def propose_term():
        item = make_item("Q1", {"en": "Town 500"})
        (proposal,) = kge.enhance(
            item, "de", fields=f"{field}s", config=config, run="run"
        ).proposals()
        return proposal

    before = propose_term()
    result = kge.calibrate(items, "de", field=field, config=config)
    after = propose_term()
    assert (before.calibrated, after.calibrated) == (False, True)
    assert after.confidence == pytest.approx(0.5, abs=0.07)
    assert result.after["de"].overall.top_right == 50


def test_calibrate_rejects_too_few_answered_items():
    with pytest.raises(InputError, match="answered for 1 items in de"):
        kge.calibrate(TRUMP, "de", config="offline")


def test_commands_report_by_type_and_label_count():
    write_items("in", [TRUMP | {"id": f"Q{UNSEEN_ID + number}"} for number in range(120)])
    output = run_cli("evaluate", "hidden", "in", "--to", "de", "--config", "offline").stdout
    assert all(text in output for text in ("human", "3 to 5 labels", "precision.svg"))
    assert "de after" in run_cli("calibrate", "in", "--to", "de", "--config", "offline").stdout
    assert len(list(Path("cache/calibrations").iterdir())) == 1


def test_results_name_classes_and_count_left_out_items():
    class_ids = ["Q515", f"Q{UNSEEN_ID}", f"Q{UNSEEN_ID + 1}", f"Q{UNSEEN_ID + 2}"]
    items = [
        make_item(f"Q{UNSEEN_ID + 10 + number}", {"en fr de": "Bonn"}, classes=[class_id])
        for number, class_id in enumerate(class_ids)
    ]
    items.append(make_item(class_ids[1], {"en": "spa town"}))
    items.append(make_item(class_ids[2], {"en": "city"}))
    result = kge.evaluate_hidden(items, "de", config="offline")["de"]
    assert list(result.by_type) == [
        "city (Q515)",
        "spa town",
        f"city ({class_ids[2]})",
        f"unnamed class ({class_ids[3]})",
    ]
    assert result.left_out == {"no label to hide": 2}
    class_file = write_items("classes.jsonl", [make_item(class_ids[3], {"de": "Kurort"})])
    result = kge.evaluate_hidden(items[3], "de", config="offline", classes=class_file)["de"]
    assert list(result.by_type) == ["Kurort"]
    result = kge.evaluate_hidden(items + items[:1], "de", config="offline", sample=1)["de"]
    assert result.left_out == {
        "no label to hide": 2,
        "over the sample size": 3,
        "skipped as duplicate": 1,
    }
