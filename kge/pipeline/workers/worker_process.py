"""The main module of a subprocess worker."""

import os
import sys
import threading
from contextlib import suppress

from kge.pipeline.workers.processes import read_message, write_message
from kge.pipeline.workers.worker import Worker


def _forward_stdin(worker: Worker) -> None:
    """Pass messages to `worker`, and exit when the parent's exit or death closes the pipe."""
    with suppress(EOFError, OSError):
        while True:
            worker.put_message(read_message(sys.stdin.buffer))
    os._exit(0)


def _main() -> None:
    message_stream = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Redirect stdout to stderr, so that a source's output cannot corrupt messages.
    worker = Worker()
    threading.Thread(target=_forward_stdin, args=(worker,), daemon=True).start()
    with suppress(OSError):
        while True:
            write_message(message_stream, worker.get_message())
    os._exit(0)


if __name__ == "__main__":
    _main()
