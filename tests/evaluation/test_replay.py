import json
import shutil

import pytest

import kge
from kge.evaluation.recorded import load_recorded_work_items
from tests.evaluation.names_directory import copy_names_directory, write_names_directory
from tests.helpers import run_cli


def test_gpt_votes_are_subtracted_from_pooled_votes():
    names_directory = write_names_directory(
        "de",
        ["Köln"],
        mnta_predictions=[[3, "Köln", True], [1, "Kölle", False]],
        gpt_predictions=[[1, "Köln", True], [1, "Kölle", False]],
    )
    (work_item,) = load_recorded_work_items(names_directory, "de", include_existing=False)
    values_by_source = {
        result.source: [vote.value for vote in result.votes] for result in work_item.results
    }
    assert values_by_source == {"m-nta": ["Köln", "Köln"], "gpt-4": ["Köln", "Kölle"]}


@pytest.mark.parametrize(
    ("language", "recorded_name", "derived_name"),
    [
        ("zh", "圖書館", "图书馆"),
        ("ja", "ジョン レノン", "ジョン・レノン"),
        ("de", "Merkur (Planet)", "Merkur"),
        ("ru", "Нил Янг", "Янг, Нил"),
    ],
)
def test_replay_predicts_derived_names(language, recorded_name, derived_name):
    names_directory = write_names_directory(language, ["x"], [[3, recorded_name, True]])
    (path,) = kge.replay(names_directory, "blind", "out")
    predicted_names = {name for _, name, _ in json.loads(path.read_text())["values"]}
    assert predicted_names == {recorded_name, derived_name}


def test_replay_rejects_the_gold_directory_as_output():
    with pytest.raises(kge.KgeError, match="also an input"):
        kge.replay(write_names_directory("de", ["Köln"], []), "blind", "names/gold")


def test_replay_outperforms_the_paper_without_reading_gold_files(data):
    full_directory = data / "wikikge10" / "names"
    copy_names_directory(full_directory, ["it", "ko"])
    shutil.rmtree("names/gold")
    process = run_cli("evaluate", "replay", "names", "--setting", "in-place", "-o", "in-place")
    assert process.returncode == 0
    shutil.rmtree("names/wikidata")
    kge.replay("names", "blind", "blind")
    for language in ("it", "ko"):
        gold_path = full_directory / "gold" / f"{language}.json"
        paper_path = full_directory / "m-nta" / "with_gpt-4" / f"{language}.m-nta.json"
        paper_scores = kge.score_files(gold_path, paper_path)
        blind_scores = kge.score_files(gold_path, f"blind/{language}.json")
        in_place_scores = kge.score_files(gold_path, f"in-place/{language}.json")
        assert blind_scores["coverage"].F1 > paper_scores["coverage"].F1 + 4
        assert in_place_scores["flags"].F1 > paper_scores["flags"].F1 + 4
        assert in_place_scores["new_names"].P > 70
