"""The review page, the report and export, on runs of 10,000 and 1,000,000 proposals."""

import random
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from common import WORK_DIRECTORY, measure_seconds, open_scratch_directory, print_table
from playwright.sync_api import Page, sync_playwright
from timing import KGE_COMMAND, make_cli_action

import kge
from kge.edits.decisions import DecisionStore
from kge.ranking.ranker import RankingResult
from kge.review.pages import PageLoader
from kge.storage.chunk import Chunk
from kge.storage.review_repository import ReviewRepository
from kge.storage.rows import ResultRows
from kge.storage.run_directory import open_exclusive_store
from kge.terms import Entity, Proposal, WorkItem

PROPOSAL_COUNTS = (10_000, 1_000_000)
ITEMS_PER_CHUNK = 5000
Timings = Iterator[tuple[str, float]]  # Row titles and seconds.


def generate_result_rows(position: int, rng: random.Random) -> ResultRows:
    """Return a synthetic item with a unique proposed label and one of 200 descriptions."""
    labels = {code: f"Place {position} {code}" for code in ("en", "fr", "es", "it", "nl", "pl")}
    entity = Entity(f"Q{position}", labels, {"en": "village in a made-up country"})
    proposals = []
    for field, value in (("label", f"Ort {position}"), ("description", f"Dorf {position % 200}")):
        vote = {"source": "nllb", "family": "mt", "from": "en", "as": field, "value": value}
        vote |= {"sentence": f"[{labels['en']}] is a village.", "translation": f"[{value}] ist …"}
        confidence = round(rng.uniform(0.5, 1), 4)
        proposals.append(
            Proposal(entity.id, "de", field, "add", value, 2, confidence, (), (vote, vote), True)
        )
    return ResultRows(position, WorkItem(entity, ()), RankingResult(tuple(proposals), ()))


def prepare_run(proposal_count: int) -> Path:
    """Return a cached run directory in which no proposal is accepted."""
    run_directory = WORK_DIRECTORY / f"review-{proposal_count}"
    if not run_directory.exists():
        partial_directory, rng = run_directory.with_suffix(".partial"), random.Random(0)
        shutil.rmtree(partial_directory, ignore_errors=True)
        kge.enhance({"id": "Q999999999"}, "de", config="offline", run=partial_directory)
        with open_exclusive_store(partial_directory) as store:
            for start in range(2, proposal_count // 2 + 2, ITEMS_PER_CHUNK):
                positions = range(start, start + ITEMS_PER_CHUNK)
                chunk = Chunk(positions_by_id={f"Q{position}": position for position in positions})
                rows = [generate_result_rows(position, rng) for position in positions]
                store.save_chunk(store.load_state(), chunk, rows)
            store.finalize_proposals()
        partial_directory.rename(run_directory)
    with kge.open_ledger(run_directory) as decision_store:
        accepted = kge.Filter("de", "accepted")
        decision_store.reopen_all(accepted, expected=decision_store.count_matching(accepted))
    return run_directory


def measure_wait_seconds(page: Page, selector: str) -> float:
    """Poll for `selector` on every frame. Playwright's backoff would inflate the time."""
    script = """async (selector) => {
        while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
    }"""
    return measure_seconds(lambda: page.evaluate(script, selector))


def time_review_page(run_directory: Path, page: Page) -> Timings:
    start_time, command = time.perf_counter(), [*KGE_COMMAND, "review", run_directory]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            yield "`kge review` prints its address", time.perf_counter() - start_time
            seconds = measure_seconds(lambda: page.goto(url))
            yield "The first page is drawn", seconds + measure_wait_seconds(page, "#rows li")
            seconds = measure_seconds(lambda: page.keyboard.press("a"))
            seconds += measure_wait_seconds(page, "[data-status=accepted]")
            yield "A decision is saved", seconds
            next_row = f"#rows li:nth-child({page.locator('#rows li').count() + 1})"
            seconds = measure_seconds(lambda: page.evaluate("scrollTo(0, 1e6)"))
            yield "The next page is drawn", seconds + measure_wait_seconds(page, next_row)
        finally:
            server.kill()


def measure_first_page(decision_store: DecisionStore) -> float:
    def load_page_and_count() -> None:
        with ReviewRepository.open(decision_store.run_store) as repository:
            PageLoader(repository, kge.Filter("de"), ["en"]).load_page()
            repository.count_matching(kge.Filter("de"))

    return measure_seconds(load_page_and_count, repeat_count=3)


def time_bulk_operations(run_directory: Path) -> Timings:
    batch_path, sheet_path = run_directory / "batch.qs", run_directory / "sheet.csv"
    yield "`kge.report`", measure_seconds(lambda: kge.report(run_directory), repeat_count=2)
    yield "`kge report`", measure_seconds(make_cli_action("report", run_directory))
    options = "--format", "quickstatements", "--min-confidence", 0, "--no-recheck", "-o", batch_path
    seconds = measure_seconds(make_cli_action("export", run_directory, *options))
    yield "`kge export`, all as QuickStatements", seconds
    seconds = measure_seconds(
        lambda: kge.export(run_directory, "sheet", sheet_path, min_confidence=0.95)
    )
    yield "`kge.export`, the most confident 10% as a CSV sheet", seconds
    sheet_path.unlink()
    with kge.open_ledger(run_directory) as decision_store:
        yield "Loading the undecided view, none decided", measure_first_page(decision_store)
        confident = kge.Filter("de", min_confidence=0.55)
        confident_count = decision_store.count_matching(confident)
        seconds = measure_seconds(
            lambda: decision_store.decide_all(confident, "accepted", expected=confident_count)
        )
        yield "Accepting the most confident 90%", seconds
        yield "Loading the undecided view, 90% decided", measure_first_page(decision_store)
    seconds = measure_seconds(
        lambda: kge.export(run_directory, "quickstatements", batch_path, recheck=False)
    )
    yield "`kge.export`, those as QuickStatements", seconds


def main() -> None:
    with open_scratch_directory():  # Keeps these decisions out of the user's history.
        print_timings()


def print_timings() -> None:
    run_directories = [prepare_run(proposal_count) for proposal_count in PROPOSAL_COUNTS]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        columns = [dict(time_review_page(path, browser.new_page())) for path in run_directories]
    for run_directory, column in zip(run_directories, columns, strict=True):
        column.update(time_bulk_operations(run_directory))
    rows = [[title, *(f"{column[title]:.2f}" for column in columns)] for title in columns[0]]
    print_table(["Seconds", *(f"{count:,} proposals" for count in PROPOSAL_COUNTS)], rows)


if __name__ == "__main__":
    main()
