"""The public function behind `kge review`."""

from collections.abc import Callable

from kge.concurrency import run_blocking
from kge.settings import StringList
from kge.storage.run_directory import RunLike


def serve_review(
    run: RunLike,
    *,
    reads: StringList = "en",
    port: int = 0,
    on_ready: Callable[[str], None] = print,
) -> None:
    """Serve the review page on the loopback interface, and block until interrupted.

    Args:
        run: A `Run`, or the path of a run directory.
        reads: The languages in which the page shows each entity's label and description.
        port: The TCP port, or 0 for any free port.
        on_ready: Called with the page's URL once the server is listening.

    Raises:
        ConfigError: If `port` is unavailable or a language in `reads` is unknown.
        RunError: If the run cannot be opened.
    """
    from kge.review.server import run_review_server

    run_blocking(run_review_server(run, reads, port, on_ready))
