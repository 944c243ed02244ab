import json
from pathlib import Path
from statistics import fmean

import pytest

import kge
from kge.errors import RunError
from kge.evaluation.benchmark_files import get_gold_path, get_mnta_path, read_gold, read_predictions
from kge.io.files import write_json_lines
from tests.evaluation.names_directory import write_names_directory
from tests.fakes import (
    NO_RATE_LIMIT,
    Response,
    make_completion,
    make_llm_settings,
    make_wikibase_handler,
    make_wikidata_settings,
)
from tests.helpers import make_item, run_cli


def test_hidden_terms_reach_no_source_and_no_vote(serve, monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", "token")
    hidden_terms = {"zh zh-hans zh-hant zh-tw mul": "秘密"}
    entity = make_item(
        "Q1",
        {"en": "Cologne"} | hidden_terms,
        {"en": "city"} | hidden_terms,
        {languages: [name] for languages, name in hidden_terms.items()},
        {"zhwiki": "秘密"},
        P1705=[{"language": "zh-cn", "text": "秘密"}],
    )
    llm_server = serve(
        lambda request: make_completion(
            {"label": {"zh-hans": "科隆"}} if b"schema" in request.body else "科隆"
        )
    )
    leaking_urls = [
        "https://www.wikidata.org/wiki/Q1",
        "https://zh.wikipedia.org/wiki/x",
        "https://www.wikiwand.com/zh/x",
    ] * 2
    hits = [{"url": url, "description": "<strong>秘密</strong>"} for url in leaking_urls]
    search_server = serve(lambda request: {"type": "search", "web": {"results": hits}})
    article = {"title": "秘密", "snippet": "科隆 Cologne", "pageprops": {"wikibase_item": "Q1"}}
    wiki_server = serve(lambda request: {"query": {"search": [article], "pages": [article]}})
    sources = {
        "llm": make_llm_settings(llm_server),
        "one-shot": make_llm_settings(llm_server, prompt="paper"),
        "search": {"url": search_server.url, **NO_RATE_LIMIT},
        "witness": {"url": wiki_server.url, **NO_RATE_LIMIT},
    }
    kge.evaluate_wikikge(
        "out",
        names=write_names_directory("zh", ["秘密"], []),
        entities=[entity],
        languages=["zh"],
        config={"extends": "offline", "sources": sources},
    )
    requests = [
        (request.query, json.loads(request.body or "0"))
        for server in (llm_server, search_server, wiki_server)
        for request in server.requests
    ]
    votes = Path("out/zh.votes.jsonl").read_text()
    assert "Cologne" in str(requests)
    assert "科隆" in votes
    assert "秘密" not in str(requests) + votes
    assert '"pages":0' in votes


def test_benchmark_files_and_entities_are_downloaded_once(serve):
    names_directory = write_names_directory("de", ["Bonn"], [[1, "Bonn", True]])
    file_server = serve(lambda request: (names_directory / request.path[1:]).read_bytes())
    wikidata_server = serve(
        make_wikibase_handler([make_item("Q2", {"en fr": "Bonn"})], redirects={"Q1": "Q2"})
    )
    for _ in range(2):
        result = kge.evaluate_wikikge(
            "out",
            names=file_server.url,
            languages=["de"],
            config="offline",
            settings=make_wikidata_settings(wikidata_server),
        )
    assert (len(file_server.requests), len(wikidata_server.requests)) == (3, 1)
    scores = result.languages["de"]
    assert (scores.kge["coverage"].F1, scores.paper["coverage"].F1) == (100, 0)
    assert [means.coverage_f1 for means in result.by_rho.values()][:3] == [100, 100, 0]
    assert result.without_source.keys() >= {"consensus", "learned"}


def test_source_failure_raises_instead_of_reporting_scores(serve):
    config = {"sources": {"llm": make_llm_settings(serve(lambda request: Response("", 500)))}}
    with pytest.raises(RunError, match="llm: HTTP 500"):
        kge.evaluate_wikikge(
            "out",
            names=write_names_directory("de", ["x"], []),
            entities=[make_item("Q1", {"en": "x"})],
            languages=["de"],
            config=config,
        )


def format_row(title, values):
    return " ".join([title, *(f"{value:.1f}" for value in values)])


def test_command_prints_the_scores_of_the_written_predictions(data):
    names_directory = data / "wikikge10" / "names"
    inputs = ["--names", names_directory, "--entities", data / "wikikge10" / "entities.jsonl.gz"]
    options = ["--to", "de,fr", "--config", "offline", "-o", "out"]
    process = run_cli("evaluate", "wikikge", *inputs, *options)
    assert process.returncode == 0

    expected_rows, language_values = ["Language Coverage F1 paper Precision F1 paper"], []
    for language in ("de", "fr"):
        predictions_path = Path(f"out/{language}.json")
        entity_ids = read_predictions(predictions_path).keys()
        gold_by_id = read_gold(get_gold_path(names_directory, language))
        gold_path = Path("evaluated_gold.json")
        write_json_lines(gold_path, (gold_by_id[entity_id] for entity_id in entity_ids))
        paper_path = get_mnta_path(names_directory, language)
        systems = [kge.score_files(gold_path, path) for path in (predictions_path, paper_path)]
        values = [scores[task].F1 for task in ("coverage", "precision") for scores in systems]
        expected_rows.append(format_row(f"{language} ({len(entity_ids)})", values))
        language_values.append(values)
    expected_rows.append(format_row("mean", map(fmean, zip(*language_values, strict=True))))
    results = json.loads(Path("out/results.json").read_text())
    assert list(results["by_rho"]) == ["1", "2", "3", "4", "5", "6"]
    assert "consensus" in results["without_source"]
    for title, key in (("ρ", "by_rho"), ("Without", "without_source")):
        expected_rows.append(f"{title} Coverage P R F1 Precision F1")
        expected_rows += [format_row(name, means.values()) for name, means in results[key].items()]

    text_lines = (line for line in process.stdout.splitlines() if any(map(str.isalnum, line)))
    assert [" ".join(line.split()) for line in text_lines][: len(expected_rows)] == expected_rows
    german = results["languages"]["de"]
    assert german["entities"] + sum(german["left_out"].values()) == 705
    assert "Entities left out (not among the supplied entities): de " in process.stdout
