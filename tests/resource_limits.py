"""Execution of a statement under resource limits, for tests of oversized input.

Each statement runs in a fork of one server process, so kge is imported only once.
"""

import json
import os
import resource
import signal
import subprocess
import sys
import traceback
from functools import cache
from pathlib import Path

_MAX_MEMORY_BYTES = 512 << 20
_MAX_CPU_SECONDS = 30
_TIMEOUT_SECONDS = 300


def get_rejection_message(statement):
    """Run `statement` with limited memory and CPU time, and return its `KgeError` message."""
    server, result_path = _start_server(), Path(".rejection").resolve()
    result_path.write_text("")
    request = [statement, str(result_path), dict(os.environ)]
    print(json.dumps(request), file=server.stdin, flush=True)
    exit_code, message = int(server.stdout.readline()), result_path.read_text()
    assert exit_code == 0, message[-2000:]
    assert message, f"no KgeError was raised by: {statement}"
    return message


@cache
def _start_server():
    """Start the server, which exits when this process closes its standard input."""
    return subprocess.Popen(
        [sys.executable, "-P", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Its buffers grow with the core count.
    )


def _serve_requests():
    import kge

    assert kge.read and kge.align_text  # Imports their modules.
    for line in sys.stdin:
        if not (process_id := os.fork()):
            os._exit(_run_statement(kge, *json.loads(line)))
        print(os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1]), flush=True)


def _run_statement(kge, statement, result_name, environment):
    result_path = Path(result_name)
    try:
        os.chdir(result_path.parent)
        os.environ.clear()
        os.environ.update(environment)
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (_MAX_CPU_SECONDS, _MAX_CPU_SECONDS))
        signal.alarm(_TIMEOUT_SECONDS)
        exec(statement, {"kge": kge, "Path": Path})
    except kge.KgeError as error:
        result_path.write_text(str(error))
    except BaseException:  # noqa: BLE001
        result_path.write_text(traceback.format_exc())
        return 1
    return 0


if __name__ == "__main__":
    _serve_requests()
