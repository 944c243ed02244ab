"""Measuring the reliability of sources within a run."""

import itertools
import json

import pytest

import kge
from kge.errors import RunError
from kge.storage.run_store import RunStore
from tests.fakes import Response, get_chat_requests, make_completion, make_llm_settings
from tests.helpers import get_proposal_values, make_item, read_run_results
from tests.recorded_source import write_recorded_source

GIVEN_NAMES = ["Anna", "Boris", "Ivan", "Marina", "Viktor", "Nina"]
RUSSIAN_GIVEN_NAMES = ["Анна", "Борис", "Иван", "Марина", "Виктор", "Нина"]
SURNAMES = {"Bauer": "Бауэр", "Martin": "Мартин", "Novak": "Новак", "Berg": "Берг", "Lang": "Ланг"}
RUSSIAN_BY_ENGLISH = {
    f"{given} {surname}": f"{russian_given} {russian_surname}"
    for given, russian_given in zip(GIVEN_NAMES, RUSSIAN_GIVEN_NAMES, strict=True)
    for surname, russian_surname in SURNAMES.items()
}


def make_fruit_items(labeled_count, gap_count):
    """Return common nouns, which no built-in source can translate. The first have a label."""
    return [
        make_item(
            f"Q{number}",
            {"en": f"fruit {number}"}
            | ({"de": f"Obst {number}"} if number < 100 + labeled_count else {}),
        )
        for number in range(100, 100 + labeled_count + gap_count)
    ]


def make_config(**sources):
    return {"extends": "offline", "sources": sources}


def write_fruit_source(name, word):
    labels = {f"Q{number}": {"de": [f"{word} {number}"]} for number in range(100, 3000)}
    return write_recorded_source(name, labels)


def answer_fruit(request):
    prompt = json.loads(request.body)["messages"][1]["content"] if request.body else "fruit 100"
    return make_completion({"label": {"de": f"Obst {prompt.split('fruit ')[1][:3]}"}})


def test_hidden_labels_tell_reliable_source_from_unreliable_one():
    sources = {
        "bad": write_fruit_source("bad", "Gemüse"),
        "good": write_fruit_source("good", "Obst"),
    }
    run = kge.enhance(make_fruit_items(60, 20), "de", config=make_config(**sources))
    bad, good = (run.summary.sources[name].reliability["de"] for name in sources)
    assert (bad.hidden, bad.recovered, good.hidden, good.recovered) == (20, 0, 20, 20)
    assert bad.estimate < 0.2 < 0.9 < good.estimate
    assert get_proposal_values(run) == [f"Obst {number}" for number in range(160, 180)]


def test_agreement_measures_source_in_language_without_labels():
    items = [
        make_item(f"Q{number}", {"en": name}, classes=["Q5"])
        for number, name in enumerate(RUSSIAN_BY_ENGLISH, 1)
    ]
    names = list(RUSSIAN_BY_ENGLISH.values())
    sources = {
        source: write_recorded_source(
            source, {item["id"]: {"ru": [name]} for item, name in zip(items, answers, strict=True)}
        )
        for source, answers in {"bad": [name + "ов" for name in names], "good": names}.items()
    }
    run = kge.enhance(items, "ru", config=make_config(**sources) | {"asking": {"everyone": True}})
    bad, good = (run.summary.sources[name].reliability["ru"] for name in sources)
    assert (bad.hidden, bad.agreed) == (0, 0)
    assert bad.estimate < 0.2 < 0.6 < good.estimate
    assert get_proposal_values(run) == names


def test_trusted_source_outranks_others_whatever_its_reliability():
    sources = {
        "glossary": write_fruit_source("glossary", "Frucht") | {"trusted": True},
        "good": write_fruit_source("good", "Obst"),
    }
    config = make_config(**sources) | {"asking": {"everyone": True}}
    run = kge.enhance(make_fruit_items(10, 10), "de", config=config)
    assert get_proposal_values(run) == [f"Frucht {number}" for number in range(110, 120)]


@pytest.mark.parametrize(
    ("labeled_count", "gap_count", "hidden_count"), [(50, 0, 0), (50, 3, 3), (50, 50, 40)]
)
def test_dry_run_includes_hidden_labels(serve, labeled_count, gap_count, hidden_count):
    server = serve(answer_fruit)
    job = {
        "inputs": make_fruit_items(labeled_count, gap_count),
        "to": "de",
        "config": make_config(llm=make_llm_settings(server)),
    }
    estimate = kge.estimate(**job)
    assert (estimate.with_gaps, estimate.hidden_labels) == (gap_count, hidden_count)
    kge.enhance(**job)
    requests = get_chat_requests(server)
    assert estimate.sources["llm"].requests == len(requests) == gap_count + hidden_count
    assert not any("Obst" in json.dumps(request) for request in requests)


def test_hidden_labels_count_toward_budget(serve):
    server = serve(answer_fruit)
    config = make_config(llm=make_llm_settings(server)) | {"budget": {"requests": 15}}
    run = kge.enhance(make_fruit_items(10, 10), "de", config=config)
    assert len(get_chat_requests(server)) == 15
    assert "budget" in run.summary.stopped


def test_resume_after_failed_hidden_labels_matches_new_run(serve):
    failing_numbers = {"101", "102", "103", "115"}

    def answer_unless_failing(request):
        is_failing = any(f"fruit {number}" in str(request.body) for number in failing_numbers)
        return Response("", 400) if is_failing else answer_fruit(request)

    config = make_config(llm=make_llm_settings(serve(answer_unless_failing)))
    job = {"inputs": make_fruit_items(10, 10), "to": "de", "config": config}
    assert kge.enhance(**job, run="resumed").summary.sources["llm"].reliability["de"].hidden == 7
    failing_numbers.clear()
    for name in ("resumed", "new"):
        kge.enhance(**job, run=name)
    assert read_run_results("resumed") == read_run_results("new")


@pytest.mark.parametrize("worker_count", [0, 1])
def test_items_after_sample_are_ranked_with_its_reliability(monkeypatch, worker_count):
    monkeypatch.setattr("kge.pipeline.reliability_sample._SAMPLE_ENTITY_COUNT", 100)
    config = make_config(bad=write_fruit_source("bad", "Gemüse"))
    run = kge.enhance(make_fruit_items(40, 1400), "de", config=config, workers=worker_count)
    assert run.summary.sources["bad"].votes == 1440
    assert get_proposal_values(run) == []


@pytest.mark.parametrize("failing_commit", [2, 4])
def test_resume_within_sample_or_its_ranking_matches_new_run(failing_commit, monkeypatch):
    monkeypatch.setattr("kge.pipeline.reliability_sample._SAMPLE_ENTITY_COUNT", 200)
    monkeypatch.setattr("kge.pipeline.chunking._GAPS_PER_CHUNK", 1)
    config = make_config(good=write_fruit_source("good", "Obst"))
    job = {"inputs": make_fruit_items(40, 400), "to": "de", "config": config, "workers": 0}
    save_chunk, commit_numbers = RunStore.save_chunk, itertools.count(1)

    def save_chunk_or_fail(store, state, chunk, result_rows):
        if result_rows and next(commit_numbers) == failing_commit:
            raise RunError("The disk is full.")
        save_chunk(store, state, chunk, result_rows)

    monkeypatch.setattr(RunStore, "save_chunk", save_chunk_or_fail)
    with pytest.raises(RunError, match="disk is full"):
        kge.enhance(**job, run="resumed")
    assert len(get_proposal_values(kge.enhance(**job, run="resumed"))) == 400
    kge.enhance(**job, run="new")
    assert read_run_results("resumed") == read_run_results("new")
