import asyncio
import queue
import shutil
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest

from kge.review.server import run_review_server


@contextmanager
def serve_review(run, reads="en"):
    """Run the review server on a thread, and yield its URL."""
    urls, loop = queue.Queue(), asyncio.new_event_loop()
    task = loop.create_task(run_review_server(run, reads, 0, urls.put))

    def run_loop():
        with suppress(asyncio.CancelledError):
            loop.run_until_complete(task)
        loop.close()

    thread = threading.Thread(target=run_loop)
    thread.start()
    try:
        yield urls.get(timeout=30)
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join()


@pytest.fixture
def start_review():
    """Return a function that starts the review server for a run and returns its URL."""
    with ExitStack() as cleanup:
        yield lambda run, reads="en": cleanup.enter_context(serve_review(run, reads))


# Not session-scoped: while Playwright runs, its thread has an event loop.
@pytest.fixture(scope="module")
def shared_tab():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed: run .ci/install-servers")
    loopback_only_flag = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[loopback_only_flag])
        context = browser.new_context()
        context.set_default_timeout(20_000)
        yield context.new_page()


@pytest.fixture
def page(shared_tab):
    """A tab that fails the test on a script error, or on a request that leaves the machine."""
    errors = []

    def record_error(error):
        errors.append(error)

    def check_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "file:", "data:")):
            errors.append(request.url)

    shared_tab.set_viewport_size({"width": 1280, "height": 900})
    with ExitStack() as cleanup:
        for event, listener in (("pageerror", record_error), ("request", check_request)):
            shared_tab.on(event, listener)
            cleanup.callback(shared_tab.remove_listener, event, listener)
        yield shared_tab
    assert not errors
