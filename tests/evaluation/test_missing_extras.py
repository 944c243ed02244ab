"""A missing extra is reported before a benchmark is downloaded or an input is parsed."""

import sys
from pathlib import Path

import pytest

import kge
from tests.evaluation.names_directory import write_names_directory

# Parsing this file would raise another error.
BROKEN_INPUT = '{"type": "item", "id": "Q1", "labels": {}}\n{"type": "item", "id": \n'
RDF_INPUT = '<http://example.org/a> <http://www.w3.org/2000/01/rdf-schema#label> "a"@en .\n'
COMMANDS = {
    "table": lambda url, path, options: kge.evaluate_table(url, entities=path),
    "crossvalidate": lambda url, path, options: kge.cross_validate("names", entities=path),
    "xc-translate": lambda url, path, options: kge.evaluate_xc_translate("broken.jsonl", path),
    "replay": lambda url, path, options: kge.replay("names", "blind", "out", entities=path),
    "fit": lambda url, path, options: kge.fit("names", path, "out.npz"),
    "replay --source": lambda url, path, options: kge.replay_with_source(
        "names", "blind", "out", source="added", entities=path, **options
    ),
    "wikikge": lambda url, path, options: kge.evaluate_wikikge(
        "out", names=url, entities=path, **options
    ),
    "hidden": lambda url, path, options: kge.evaluate_hidden(path, "de", output="out", **options),
    "calibrate": lambda url, path, options: kge.calibrate(path, "de", **options),
}
SOURCE_COMMANDS = ("replay --source", "wikikge", "hidden", "calibrate")
MODULES_BY_EXTRA = {
    "rdf": "pyoxigraph",
    "fit": "lightgbm",
    "postgres": "psycopg",
    "convert": "torch",
}


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("fit", "fit"),
        *((command, "rdf") for command in COMMANDS),
        *((command, extra) for command in SOURCE_COMMANDS for extra in ("postgres", "convert")),
    ],
)
def test_missing_extra_is_reported_before_any_work(serve, monkeypatch, command, extra):
    monkeypatch.setitem(sys.modules, MODULES_BY_EXTRA[extra], None)
    write_names_directory("de", ["Bonn"], [])
    Path("broken.jsonl").write_text(BROKEN_INPUT)
    Path("graph.nt").write_text(RDF_INPUT)
    Path("model").mkdir()
    Path("model/model.safetensors").touch()
    server = serve(lambda request: b"")
    config = {"sources": {"added": {"type": "consensus"}}}
    if extra == "convert":
        config["sources"]["added"] = {"type": "translation", "model": "./model"}
    if extra == "postgres":
        config["database"] = server.url.replace("http", "postgresql") + "/kge"
    path = "graph.nt" if extra == "rdf" else "broken.jsonl"
    with pytest.raises(kge.KgeError, match=rf"\[{extra}\]"):
        COMMANDS[command](server.url, path, {"config": config})
    assert not server.requests
    assert not Path("out").exists()
