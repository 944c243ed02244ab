"""The walk-through in docs/own-graph.md, and a job that recurs with an LLM."""

import json
import re
import shlex
from pathlib import Path

from typer.testing import CliRunner

import kge
from kge.cli import app
from tests.fakes import get_chat_requests, make_completion, make_llm_settings
from tests.helpers import ROOT
from tests.run_helpers import save_decision

INPUT_NAMES = ("terms.csv", "thesaurus.ttl", "catalogue.csv")


def invoke_cli(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_walkthrough_produces_the_documented_files():
    page = (ROOT / "docs" / "own-graph.md").read_text()
    texts_by_name = dict(re.findall(r"`([\w.-]+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL))
    for name in INPUT_NAMES:
        Path(name).write_text(texts_by_name.pop(name))
    outputs = [
        invoke_cli(*shlex.split(line))
        for line in re.findall("^kge ((?:enhance|export) .*)", page, re.MULTILINE)
    ]
    assert list(texts_by_name) == ["changes.ru", "catalogue-de.csv"]
    assert {name: Path(name).read_text() for name in texts_by_name} == texts_by_name
    summary = json.loads(outputs[-1])
    assert (summary["ok"], summary["entities"]) == (True, 2)
    options = ["--format", "input", "--allow-uncalibrated", "--json", "-o", "next.csv"]
    assert json.loads(invoke_cli("export", summary["run"], *options))["files"] == [
        {"path": "next.csv", "format": "input", "purpose": "input", "total": 2}
    ]
    namespace = {}
    exec(re.search("```python\n(.*?)```", page, re.DOTALL)[1], namespace)
    assert list(namespace["filled"]["de"]) == ["Akku-Bohrschrauber", "Rechen"]
    assert len(namespace["proposals"]) == 2


def get_prompts(server):
    """Return the prompts about entities, without the start-up probe."""
    prompts = [request["messages"][-1]["content"] for request in get_chat_requests(server)]
    server.requests.clear()
    return [prompt for prompt in prompts if "Entity:" in prompt]


def test_second_run_pays_only_for_new_and_changed_entities_and_keeps_decisions(serve):
    def translate(request):
        number = re.search(rb"Hose (\d+)", request.body)
        return make_completion({"label": {"de": number and f"Schlauch {int(number[1])}"}})

    server = serve(translate)
    options = {"config": {"sources": {"llm": make_llm_settings(server)}}, "min_confidence": 0}
    Path("shop.csv").write_text("id,en,price\na,Hose 1,5\nb,Hose 2,5\nc,Hose 3,5\n")
    first_run = kge.enhance("shop.csv", "de", **options)
    assert len(get_prompts(server)) == 3
    accepted, rejected, _ = first_run.proposals()
    save_decision(first_run, accepted, result="Gartenschlauch 1")
    save_decision(first_run, rejected, "rejected")

    Path("shop.csv").write_text("id,en,price\nd,Hose 4,5\na,Hose 1,6\nb,Hose 2,5\nc,Hose 30,5\n")
    assert kge.estimate("shop.csv", "de", **options).sources["llm"].requests == 2
    second_run = kge.enhance("shop.csv", "de", **options)
    assert sorted(re.findall(r"Hose \d+", "".join(get_prompts(server)))) == ["Hose 30", "Hose 4"]
    kge.export(second_run, "input", "out.csv", allow_uncalibrated=True)
    labels = [entity.labels.get("de") for entity in kge.read("out.csv")]
    assert labels == ["Schlauch 4", "Gartenschlauch 1", None, "Schlauch 30"]


def test_glossary_outranks_the_llm_and_reaches_its_prompt(serve):
    server = serve(lambda request: make_completion({"label": {"de": "Rohr"}}))
    Path("terms.csv").write_text("en,de\nhose,Schlauch\nrake,Rechen\n")
    config = {"sources": {"llm": make_llm_settings(server)}, "asking": {"everyone": True}}
    rows = [{"id": 1, "en": "Hose"}, {"id": 2, "en": "Garden Hose"}]
    run = kge.enhance(rows, "de", config=config, glossary="terms.csv")
    assert next(run.proposals()).value == "Schlauch"
    (prompt,) = (prompt for prompt in get_prompts(server) if "Garden Hose" in prompt)
    assert "Schlauch" in prompt
    assert "Rechen" not in prompt
