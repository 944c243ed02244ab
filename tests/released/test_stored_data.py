"""Data stored by commit f5138c1 opens, whole, in the current code."""

import json
import os
import shutil
from pathlib import Path

import pytest

import kge
from tests.fakes import Response
from tests.helpers import SAMPLE, get_proposal_values
from tests.released import scenarios

FIXTURES = Path(__file__).with_name("f5138c1")
STORED_EDITS = ['Q1726\tLde\t"München"', 'Q7259\tLru\t"Ада Байрон"']


def read_stored_values(file_name):
    lines = (FIXTURES / file_name).read_text("utf-8").splitlines()
    return [json.loads(line)["value"] for line in lines]


def export_edits(run):
    kge.export(run, "quickstatements", "batch.qs", recheck=False)
    lines = Path("batch.qs").read_text("utf-8").splitlines()
    return sorted(line.partition(" /*")[0] for line in lines)


@pytest.fixture
def stored_run():
    return kge.Run(shutil.copytree(FIXTURES / "run", "run"))


def test_stored_run_exposes_summary_proposals_and_decisions(stored_run):
    assert stored_run.summary.entities == 10
    assert get_proposal_values(stored_run) == read_stored_values("run/proposals.jsonl")
    assert export_edits(stored_run) == STORED_EDITS
    assert "München" in kge.report(stored_run).read_text("utf-8")


def test_reranking_stored_votes_keeps_labels_and_decisions(stored_run):
    job = {"config": stored_run.folder / "config.toml", "run": stored_run.folder}
    strict_run = kge.enhance(SAMPLE, min_confidence=0.99, **job)
    assert len(list(strict_run.proposals())) < 10
    reranked_run = kge.enhance(SAMPLE, min_confidence=0, **job)
    assert {"München", "Ада Лавлейс"} <= set(get_proposal_values(reranked_run))
    assert reranked_run.summary.sources == stored_run.summary.sources
    assert export_edits(reranked_run) == STORED_EDITS


def test_filled_sheet_imports(stored_run):
    result = kge.import_sheet(stored_run, FIXTURES / "sheet.csv")
    assert result.problems == []
    assert result.counts == {"accepted": 1, "rejected": 1, "corrected": 1}
    sheet_edits = ['Q1726\tLko\t"뮌헨"', 'Q46795\tLko\t"왕가리 무타 마타이"']
    assert export_edits(stored_run) == sorted(STORED_EDITS + sheet_edits)


def test_learned_model_loads():
    run = scenarios.run_learned_job(FIXTURES / "learned", "new")
    assert "Нікола Тесла" in get_proposal_values(run)


def test_calibration_file_opens_and_is_reported_as_outdated(caplog):
    caplog.set_level("INFO", "kge")
    run = kge.enhance(SAMPLE, **scenarios.get_calibrated_job(FIXTURES / "calibration.json"))
    assert "no longer applies" in caplog.text
    assert set(read_stored_values("calibrated.proposals.jsonl")) <= set(get_proposal_values(run))


@pytest.mark.usefixtures("t5_small")
def test_answer_cache_serves_every_question(serve, monkeypatch):
    shutil.copy(FIXTURES / "answers.sqlite", os.environ["KGE_CACHE"])
    server = serve(lambda request: Response(status=500))
    for name, value in scenarios.get_service_environment(server).items():
        monkeypatch.setenv(name, value)
    run = scenarios.run_cached_job("new")
    for name in scenarios.CACHED_SOURCES:
        assert run.summary.sources[name].effort.keys() == {"cached"}
    assert "München" in get_proposal_values(run)
