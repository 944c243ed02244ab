"""GPU detection. CTranslate2's wheels require cuBLAS 12, but do not include it."""

import ctypes
import logging
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata

from kge.errors import SourceUnavailableError

log = logging.getLogger(__name__)

_CUBLAS_LIBRARY = "libcublas.so.12"
_INSTALL_HINT = "To install cuBLAS 12, run pip install 'kge[cuda]'."


@cache  # Also limits the warning to one per process.
def count_usable_gpus(*, is_required: bool) -> int:
    """Return the number of GPUs to run on, or 0 to run on the CPU.

    With `is_required`, GPUs count even without cuBLAS 12, which other builds of CTranslate2 do not
    need, and having none raises `SourceUnavailableError`.
    """
    import ctranslate2

    gpu_count: int = ctranslate2.get_cuda_device_count()
    if is_required and not gpu_count:
        raise SourceUnavailableError('No CUDA device was found. Set device = "auto".')
    if gpu_count and not load_cublas() and not is_required:
        log.warning("Running on the CPU, since the GPU needs cuBLAS 12. %s", _INSTALL_HINT)
        return 0
    return gpu_count


def get_gpu_error_hint() -> str:
    cpu_hint = 'Set device = "cpu" to run without the GPU.'
    return cpu_hint if load_cublas() else f"{_INSTALL_HINT} {cpu_hint}"


def load_cublas() -> bool:
    """Load cuBLAS 12 from the system or its pip package, and return whether that succeeded.

    CTranslate2 does not search the pip package, but uses a library that is already loaded.
    """
    if sys.platform != "linux":
        return True  # On other platforms, CTranslate2 locates the library.
    package_paths = [
        package.locate_file(f"nvidia/cublas/lib/{_CUBLAS_LIBRARY}")
        for package in metadata.distributions(name="nvidia-cublas-cu12")
    ]
    for path in (_CUBLAS_LIBRARY, *package_paths):
        with suppress(OSError):
            ctypes.CDLL(str(path))
            return True
    return False
