"""The examples in the documentation, run as written."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from playwright.sync_api import expect

from tests.fakes import make_wikibase_handler
from tests.helpers import KGE_COMMAND, ROOT, SAMPLE, run_cli
from tests.run_helpers import read_json_lines


def read_first_code_block(language, page_name="review.md"):
    manual = (ROOT / "docs" / page_name).read_text()
    return re.search(f"```{language}\n(.*?)```", manual, re.DOTALL)[1]


def test_documented_commands_turn_id_list_into_edit_batch(page, serve):
    wikidata = serve(make_wikibase_handler(read_json_lines(SAMPLE)))
    loopback_options = ["--set", f"wikibase.api={wikidata.url}/w/api.php"]
    Path("items.txt").write_text("Q1726\nQ42\n")
    coverage, enhance, review, export = (
        shlex.split(line)[1:] for line in read_first_code_block("sh").splitlines()
    )

    assert "German" in run_cli(*coverage, *loopback_options).stdout
    assert run_cli(*enhance, *loopback_options, "--min-confidence", 0).returncode == 0
    with subprocess.Popen([*KGE_COMMAND, *review], stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().split()[-1])
            expect(page.locator(".selected .value")).to_have_text("München")
            page.keyboard.press("a")
            expect(page.locator("#accepted")).to_have_text("1")
        finally:
            server.kill()  # Decisions must survive an unclean shutdown.
    assert run_cli(*export).stdout.startswith("batch.qs: 1 ")
    assert Path("batch.qs").read_text() == read_first_code_block("text")


def test_documented_python_example_exports_accepted_label():
    shutil.copytree(ROOT / "examples", "examples")
    exec(read_first_code_block("python", "python-api.md"))
    assert read_json_lines("batch.jsonl")[0]["labels"] == {"de": "München"}
