import json
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from kge.evaluation.fitting.forest_trainer import TrainingSet, train_forests
from kge.io.lines import read_lines
from kge.ranking.confidence.forest import FOLD_COUNT
from kge.ranking.confidence.model import ConfidenceModel, load_shipped_model
from tests.evaluation.names_directory import copy_names_directory
from tests.helpers import run_cli

FOLDS, NOISE = np.arange(2000) % FOLD_COUNT, np.arange(2000) % 7
MATRIX = np.stack([FOLDS, NOISE], axis=1).astype(np.float32)
TRAINING_SET = TrainingSet(["fold", "noise"], MATRIX, (FOLDS == 2) | (NOISE == 0), FOLDS)


def copy_head(source_path, path, line_count):
    lines = [line for _, line in islice(read_lines(Path(source_path)), line_count)]
    Path(path).write_text("".join(line.rstrip("\n") + "\n" for line in lines))


def test_forest_predictions_match_lightgbm(monkeypatch):
    import lightgbm

    boosters, train = [], lightgbm.train

    def train_and_record(*arguments):
        boosters.append(train(*arguments))
        return boosters[-1]

    monkeypatch.setattr(lightgbm, "train", train_and_record)
    forest = train_forests(TRAINING_SET, tree_count=30)[0]
    expected = boosters[0].predict(MATRIX, raw_score=True)
    assert forest.predict_log_odds(MATRIX) == pytest.approx(expected, abs=0.02)


def test_each_forest_is_trained_without_its_fold():
    # Only a forest that was trained on fold 2 can predict that these rows are positive.
    probes = MATRIX[(FOLDS == 2) & (NOISE > 0)]
    forests = train_forests(TRAINING_SET, tree_count=30)
    is_positive = [bool(forest.predict_log_odds(probes).min() > 0) for forest in forests]
    assert is_positive == [True, True, False, True, True]


@pytest.mark.usefixtures("t5_small")
def test_fit_command_writes_model_with_features_of_shipped_one(data):
    copy_names_directory(data / "wikikge10" / "names", ["it"])
    copy_head("names/gold/it.json", "names/gold/it.json", 60)
    copy_head(data / "corpus" / "items-1.jsonl.gz", "items.jsonl", 300)
    copy_head(data / "downstream" / "xc-translate.jsonl.gz", "sentences.jsonl", 50)
    arguments = "names", "items.jsonl", "--translations", "sentences.jsonl", "-o", "model.npz"
    assert run_cli("evaluate", "fit", *arguments).returncode == 0
    metadata = ConfidenceModel.load(Path("model.npz")).metadata
    assert sorted(metadata.feature_names) == sorted(load_shipped_model().metadata.feature_names)
    assert metadata.thresholds["blind"].keys() == {"it"}


def test_crossvalidate_command_beats_paper_in_one_language(data):
    copy_names_directory(data / "wikikge10" / "names", ["en"])
    scores = json.loads(run_cli("evaluate", "crossvalidate", "names", "--json").stdout)
    assert scores["blind"]["en"]["coverage"]["F1"] > 50
