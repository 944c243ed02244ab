"""Workers as local subprocesses that exchange messages over standard input and output.

`multiprocessing` is unsuitable: it imports the user's script again in every worker, and leaves
the workers running when the driver is killed.
"""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO

_LENGTH_PREFIX_BYTES = 8
_MAIN_MODULE = "kge.pipeline.workers.worker_process"


class SubprocessTransport:
    def __init__(self) -> None:
        """Launch a worker with this process's import path and, by default, one BLAS thread."""
        python_path = os.pathsep.join(map(os.path.abspath, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", _MAIN_MODULE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONPATH": python_path},
            process_group=0,  # Only the driver receives Ctrl-C.
        )
        assert self._process.stdin and self._process.stdout
        self._stdin, self._stdout = self._process.stdin, self._process.stdout
        # asyncio's pipes transfer only 64 KB per loop iteration, and the driver's loop is busy.
        self._writer_thread, self._reader_thread = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def send(self, message: bytes) -> None:
        # A write error means that the worker has died, which `receive` reports.
        self._writer_thread.submit(write_message, self._stdin, message)

    async def receive(self) -> bytes:
        return await asyncio.wrap_future(self._reader_thread.submit(read_message, self._stdout))

    def kill(self) -> None:
        with suppress(OSError), self._process, self._writer_thread, self._reader_thread:
            self._process.kill()


def write_message(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(_LENGTH_PREFIX_BYTES) + message)
    stream.flush()


def read_message(stream: IO[bytes]) -> bytes:
    length = int.from_bytes(stream.read(_LENGTH_PREFIX_BYTES))
    message = stream.read(length)
    if not length or len(message) < length:
        raise EOFError
    return message
