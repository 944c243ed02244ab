import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

import kge
from kge.pipeline.ranker_factory import create_ranker

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "examples" / "sample.jsonl"
KGE_COMMAND = [sys.executable, "-m", "kge"]


def expand_language_keys(terms):
    """Expand {"en fr": x} to {"en": x, "fr": x}."""
    return {code: term for codes, term in (terms or {}).items() for code in codes.split()}


def make_statement(value):
    return {"mainsnak": {"snaktype": "value", "datavalue": {"value": value}}, "rank": "normal"}


def make_item(
    item_id, labels=None, descriptions=None, aliases=None, sitelinks=None, classes=(), **claims
):
    """Return an item in the action API's JSON format."""

    def make_term(code, value):
        return {"language": code, "value": value}

    claims["P31"] = [{"id": class_id} for class_id in classes]
    return {
        "type": "item",
        "id": item_id,
        "labels": {
            code: make_term(code, value) for code, value in expand_language_keys(labels).items()
        },
        "descriptions": {
            code: make_term(code, value)
            for code, value in expand_language_keys(descriptions).items()
        },
        "aliases": {
            code: [make_term(code, alias) for alias in values]
            for code, values in expand_language_keys(aliases).items()
        },
        "sitelinks": {site: {"title": title} for site, title in (sitelinks or {}).items()},
        "claims": {
            property_id: [make_statement(value) for value in values]
            for property_id, values in claims.items()
        },
    }


def make_town_items(count):
    return [
        make_item(f"Q{number}", {"en fr": f"Town {number}"}, {"en": "city"})
        for number in range(1, count + 1)
    ]


def write_items(path, items):
    Path(path).write_text("".join(json.dumps(item) + "\n" for item in items))
    return Path(path)


def run_cli(*arguments, stdin=None):
    return subprocess.run(
        [*KGE_COMMAND, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=True,
        timeout=300,
    )


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition not met in {timeout_seconds} s"
        time.sleep(0.01)
    return value


def is_running(process_id):
    try:
        status = Path(f"/proc/{process_id}/stat").read_text()
    except OSError:
        return False
    return status.rpartition(") ")[2][0] != "Z"


def read_run_results(run):
    """Return a run's summary and proposal lines, without timings and call metrics."""
    summary = json.loads(Path(run, "summary.json").read_text())
    del summary["seconds"]
    for source in summary["sources"].values():
        del source["effort"]
    return summary, Path(run, "proposals.jsonl").read_text().splitlines()


def get_proposal_keys(run):
    """Return the fields on which two equivalent runs must agree."""
    return [
        (proposal.entity, proposal.language, proposal.field, proposal.action, proposal.value)
        for proposal in run.proposals()
    ]


def get_proposal_values(run):
    return [proposal.value for proposal in run.proposals()]


def disable_confidence_threshold(config):
    """Return `config` with a `min_confidence` of 0, unless it sets one."""
    return config | {"ranking": {"min_confidence": 0} | config.get("ranking", {})}


def require_model(name):
    from huggingface_hub import snapshot_download

    try:
        snapshot_download(name, allow_patterns=["config.json"])
    except Exception as error:  # noqa: BLE001
        pytest.skip(f"cannot download {name}: {error}")
    return name


def rank_work_item(work_item, fields, **settings):
    config = kge.load_config(
        disable_confidence_threshold({"extends": "offline", "fields": fields, "ranking": settings})
    )
    return create_ranker(config).rank_work_items([work_item], {})[0]
