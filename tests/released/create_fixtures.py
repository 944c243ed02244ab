"""Write the stored-data fixtures of the checked-out release. Never regenerate existing ones.

Usage: python -m tests.released.create_fixtures OUTPUT_DIRECTORY
"""

import csv
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import kge
from tests.fakes import make_completion, serve_http
from tests.helpers import SAMPLE
from tests.released import scenarios


def respond(request):
    if request.path == "/brave":
        hit = {"url": "https://example.org", "description": "Munich: <b>Isar-Athen</b>, München"}
        return {"type": "search", "web": {"results": [hit, hit]}}
    if b"json_schema" in request.body:
        return make_completion({"label": {"de": "München" if b"Munich" in request.body else None}})
    return make_completion("München" if b"Munich" in request.body else "unknown")


def create_reviewed_run(directory):
    """Store three decisions in a run, and leave three more in a filled sheet."""
    run = kge.enhance(shutil.copy(SAMPLE, "."), run="run", **scenarios.FULL_JOB)
    with kge.open_ledger(run) as ledger:
        ledger.decide(
            [
                kge.Choice(kge.Key("Q1726", "de", "label", "add", "München"), "accepted"),
                kge.Choice(kge.Key("Q7075", "ja", "label", "add", "図書館"), "rejected"),
                kge.Choice(
                    kge.Key("Q7259", "ru", "label", "add", "Ада Лавлейс"), "accepted", "Ада Байрон"
                ),
            ]
        )
    shutil.copytree("run", directory / "run", ignore=shutil.ignore_patterns(".*", "*.html"))
    kge.export(run, "sheet", "sheet.csv", to="ko")
    with Path("sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    edits = {
        "뮌헨": {"decision": "accept"},
        "도서관": {"decision": "reject"},
        "왕가리 마타이": {"correction": "왕가리 무타 마타이"},
    }
    with (directory / "sheet.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows(row | edits.get(row["proposal"], {}) for row in rows)


def create_fixtures(directory):
    def keep_proposals(run, name):
        shutil.copy(run.folder / "proposals.jsonl", directory / f"{name}.proposals.jsonl")

    create_reviewed_run(directory)
    keep_proposals(kge.enhance(SAMPLE, run="demo", **scenarios.DEMO_JOB), "demo")

    kge.learn(SAMPLE, "uk", output=directory / "learned")
    keep_proposals(scenarios.run_learned_job(directory / "learned", "learned"), "learned")

    # Calibration needs 100 answered items.
    items = scenarios.read_sample() * 30
    copies = [item | {"id": f"Q{number}"} for number, item in enumerate(items, 1)]
    job = scenarios.get_calibrated_job(directory / "calibration.json")
    kge.calibrate(copies, labels="all", **job)
    keep_proposals(kge.enhance(SAMPLE, run="calibrated", **job), "calibrated")

    with serve_http(respond) as server:
        os.environ.update(scenarios.get_service_environment(server))
        keep_proposals(scenarios.run_cached_job("cached"), "cached")
    shutil.copy("cache/answers.sqlite", directory)


if __name__ == "__main__":
    output_directory = Path(sys.argv[1]).resolve()
    output_directory.mkdir()
    with TemporaryDirectory() as working_directory:
        os.chdir(working_directory)
        os.environ.update(KGE_CACHE=f"{working_directory}/cache", KGE_CONTACT="tests@example.org")
        create_fixtures(output_directory)
