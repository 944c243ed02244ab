"""Early stopping: expensive sources are not queried about settled labels."""

import asyncio
from itertools import batched

import pytest

import kge
from kge.errors import RunError
from kge.graph.masking import mask_for_evaluation
from kge.pipeline.ensemble import open_ensemble
from kge.terms import Gap, WorkItem
from tests.fakes import (
    NO_RATE_LIMIT,
    Response,
    get_chat_requests,
    make_completion,
    make_llm_settings,
)
from tests.helpers import (
    disable_confidence_threshold,
    get_proposal_keys,
    get_proposal_values,
    make_item,
)
from tests.pipeline.helpers import OFFLINE_CONFIG, clear_answer_cache

NO_EARLY_STOPPING = {"asking": {"everyone": True}}
# The graph sources settle the German label of ADAMS but not its Amharic label, and have no
# candidate for MUNICH.
ADAMS = make_item(
    "Q42",
    {"en fr es it nl pl sv fi cs pt da nb": "Douglas Adams"},
    {"en": "English writer and humorist"},
    classes=["Q5"],
    P21=[{"id": "Q6581097"}],
)
MUNICH = make_item("Q1726", {"en": "Munich"}, {"en": "city"})


@pytest.fixture
def server(serve):
    return serve(lambda request: make_completion({"label": {"de": "München", "am": "ሙኒክ"}}))


def make_config(**sources):
    return OFFLINE_CONFIG | {"sources": sources}


def get_requested_fields(server):
    """Return the part of each prompt that lists the requested fields and languages."""
    return sorted(
        chat["messages"][1]["content"].partition("\nEntity")[0]
        for chat in get_chat_requests(server)
    )


def test_settled_label_is_skipped_and_keeps_its_confidence(server):
    run = kge.enhance([ADAMS, MUNICH], "de", config=make_config(llm=make_llm_settings(server)))
    assert (get_proposal_values(run)[0], len(get_chat_requests(server))) == ("Douglas Adams", 1)
    llm_summary = run.summary.sources["llm"]
    assert (llm_summary.effort["skipped"], llm_summary.failed, run.summary.ok) == (1, {}, True)
    (offline_proposal,) = kge.enhance(ADAMS, "de", config="offline").proposals()
    assert next(run.proposals()).confidence == offline_proposal.confidence


@pytest.mark.parametrize(
    ("options", "expected_fields"),
    [
        ({}, "label: am (Amharic)"),
        ({"settings": NO_EARLY_STOPPING}, "label: am (Amharic), de"),
        ({"rho": 2}, "label: am (Amharic), de"),
        ({"min_confidence": 0.999}, "label: am (Amharic)"),
        ({"settings": {"asking": {"settled_at": 1}}}, "label: am (Amharic), de"),
        ({"fields": "labels,aliases"}, "label: am (Amharic), de\naliases: am (Amharic), de"),
        (
            {"fields": "labels,descriptions"},
            "label: am (Amharic), de\ndescription: am (Amharic), de",
        ),
    ],
)
def test_multilingual_request_omits_only_settled_labels(server, options, expected_fields):
    kge.enhance(ADAMS, "am,de", config=make_config(llm=make_llm_settings(server)), **options)
    assert get_requested_fields(server) == [expected_fields]


def test_audit_and_paper_preset_disable_early_stopping(server):
    labeled_item = ADAMS | {
        "labels": ADAMS["labels"] | make_item("", {"de": "Douglas Adams"})["labels"]
    }
    kge.enhance(labeled_item, "de", config=make_config(llm=make_llm_settings(server)), audit=True)
    assert get_requested_fields(server) == ["label: de\naliases: de"]
    assert kge.load_config("paper", {"ranking": {"rho": 1}}).asking.everyone


def test_description_is_translated_when_label_is_settled(t5_small):
    run = kge.enhance(ADAMS, "de", fields="labels,descriptions", config=make_config(mt=t5_small))
    metrics = run.summary.sources["mt"].effort
    assert (metrics["calls"], metrics["skipped"]) == (1, 1)
    assert [proposal.field for proposal in run.proposals()] == ["label", "description"]


def test_origins_are_queried_sequentially_before_llm(t5_small, server):
    origins = ["fr", "en", "it", "es"]
    sources = {
        "llm": make_llm_settings(server),
        "mt": t5_small | {"from": origins, "t5_from": origins},
    }

    def get_voters_and_llm_call_count(**early_stopping):
        config = disable_confidence_threshold({"sources": sources, "asking": early_stopping})
        item = make_item("Q1", {"en es fr it": "John Smith"})
        (label,) = kge.enhance(item, "de", config=config, run=f"run{early_stopping}").proposals()
        return [vote["from"] for vote in label.evidence], len(get_chat_requests(server))

    assert get_voters_and_llm_call_count(lead=3, settled_at=1)[0] == origins[:3]
    assert get_voters_and_llm_call_count(lead=5, settled_at=1) == (origins, 1)


@pytest.mark.parametrize(
    ("languages", "expected_count"), [("en", 1), ("en fr", 1), ("en fr it nl", 0)]
)
def test_copy_settles_label_only_if_several_languages_agree(server, languages, expected_count):
    item = make_item("Q1", {languages: "Douglas Adams"}, classes=["Q5"])
    config = make_config(llm=make_llm_settings(server)) | {"asking": {"settled_at": 0.5}}
    kge.enhance(item, "de", config=config)
    assert len(get_chat_requests(server)) == expected_count


def test_witness_skips_settled_label(serve):
    wiki_server = serve(lambda request: {"query": {"search": []}})
    config = make_config(witness={"url": wiki_server.url, **NO_RATE_LIMIT})
    kge.enhance([ADAMS, MUNICH], "de", config=config)
    search_queries = " ".join(request.query["srsearch"] for request in wiki_server.requests)
    assert ("Munich" in search_queries, "Adams" in search_queries) == (True, False)


def test_failure_falls_through_to_next_source_and_resume_matches_new_run(serve, server):
    responses = [Response("", 400)]
    failing_server = serve(lambda request: responses[-1])
    config = make_config(first=make_llm_settings(failing_server), second=make_llm_settings(server))
    assert not kge.enhance(MUNICH, "de", config=config, run="run").summary.ok
    assert len(get_chat_requests(server)) == 1
    responses.append(make_completion({"label": {"de": "München"}}))
    resumed_run, new_run = (
        kge.enhance(MUNICH, "de", config=config, run=name) for name in ("run", "new")
    )
    assert list(resumed_run.proposals()) == list(new_run.proposals())


def test_rho_above_1_is_rejected_for_run_with_skipped_questions(serve):
    server = serve(lambda request: make_completion({"label": {"de": "Douglas Adams"}}))
    config = make_config(llm=make_llm_settings(server))
    kge.enhance(ADAMS, "de", config=config, run="run")
    with pytest.raises(RunError, match="--rho 2"):
        kge.enhance(ADAMS, "de", config=config, run="run", rho=2)
    run = kge.enhance(ADAMS, "de", config=config, run="other", rho=2)
    assert get_proposal_values(run) == ["Douglas Adams"]
    assert get_proposal_keys(kge.enhance(ADAMS, "de", config=config, run="other", rho=4)) == []


def test_estimate_is_upper_bound_regardless_of_cache(server):
    job = {
        "inputs": [ADAMS, MUNICH],
        "to": "am,de",
        "config": make_config(llm=make_llm_settings(server)),
    }
    kge.enhance(**job, settings=NO_EARLY_STOPPING, run="everyone")
    estimated_request_count = kge.estimate(**job).sources["llm"].requests
    assert (
        0 < kge.enhance(**job).summary.sources["llm"].effort["requests"] <= estimated_request_count
    )


async def test_votes_are_independent_of_chunk_size_and_cache(data, t5_small):
    entities = kge.read(data / "labels" / "labels.jsonl.gz", limit=150)
    gaps = (Gap("de", ("label",)), Gap("fr", ("label",)))
    work_items = [WorkItem(mask_for_evaluation(entity, ["de", "fr"]), gaps) for entity in entities]
    config = kge.load_config(make_config(mt=t5_small), {"to": "de,fr"})

    async def query_in_chunks(chunk_size, cached_items=()):
        async with open_ensemble(config) as ensemble:
            await ensemble.query_sources(cached_items)
            queries = map(ensemble.query_sources, batched(work_items, chunk_size))
            chunks = await asyncio.gather(*queries)
        clear_answer_cache()
        return [work_item for chunk in chunks for work_item in chunk], ensemble.metrics["mt"]

    expected_items, metrics = await query_in_chunks(150)
    assert metrics["skipped"] > 50
    assert metrics["questions"] > 50
    actual_items, _ = await query_in_chunks(7, cached_items=work_items[::3])
    assert actual_items == expected_items
