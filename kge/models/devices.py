"""Selection of a model's device, precision and parallelism."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from pydantic import PositiveInt

from kge.errors import CallError, SourceUnavailableError
from kge.models import cuda
from kge.settings import Settings

_MAX_CPU_REPLICAS = 8
_DEFAULT_BATCH_SIZES = {"cpu": 128, "cuda": 1024}
# CTranslate2's GPU compute types for each precision, in order of preference. The fallback is
# float32. The wide-range types are for models whose activations overflow float16.
_COMPUTE_TYPES = {"int8": ("int8_float16", "int8_float32", "float16"), "float16": ("float16",)}
_WIDE_RANGE_COMPUTE_TYPES = {"int8": ("int8_float32",), "float16": ("bfloat16",)}


class ModelSettings(Settings):
    model: str  # A Hugging Face Hub ID or a directory.
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["int8", "float16", "float32"] = "int8"
    batch_size: PositiveInt | None = None
    threads: PositiveInt | None = None
    replicas_per_gpu: PositiveInt = 1  # They share the weights, and each runs one batch.


class DeviceConfig:
    """`ModelSettings` resolved for this machine: all GPUs if any are usable, else all cores."""

    def __init__(self, settings: ModelSettings) -> None:
        self._model_name = settings.model
        self.gpu_count = (
            0
            if settings.device == "cpu"
            else cuda.count_usable_gpus(is_required=settings.device == "cuda")
        )
        self.device = "cuda" if self.gpu_count else "cpu"
        # CPUs have no float16, and CTranslate2 would fall back to float32, which is far slower.
        self.precision = (
            "int8" if settings.precision == "float16" and not self.gpu_count else settings.precision
        )
        self.batch_size = settings.batch_size or _DEFAULT_BATCH_SIZES[self.device]
        self._thread_count = settings.threads or os.process_cpu_count() or 1
        # CPU replicas share their weights, and scale better than threads within one replica,
        # because a decoding step is small.
        cpu_replica_count = min(self._thread_count, _MAX_CPU_REPLICAS)
        self.replica_count = self.gpu_count * settings.replicas_per_gpu or cpu_replica_count

    def get_model_options(self, *, overflows_float16: bool = False) -> dict[str, Any]:
        """Return the keyword arguments for constructing a CTranslate2 model."""
        if self.gpu_count:
            types_by_precision = _WIDE_RANGE_COMPUTE_TYPES if overflows_float16 else _COMPUTE_TYPES
            supported_types = filter(self._is_supported, types_by_precision.get(self.precision, ()))
            return {
                "device": "cuda",
                "device_index": list(range(self.gpu_count)),
                "inter_threads": self.replica_count // self.gpu_count,
                "compute_type": next(supported_types, "float32"),
            }
        return {
            "compute_type": self.precision,
            "inter_threads": self.replica_count,
            "intra_threads": self._thread_count // self.replica_count,
        }

    @contextmanager
    def translate_load_errors(self) -> Iterator[None]:
        """Re-raise a failure to load or warm up the model as `SourceUnavailableError`."""
        try:
            yield
        except (RuntimeError, ValueError, CallError) as error:
            hint = f" {cuda.get_gpu_error_hint()}" if self.gpu_count else ""
            raise SourceUnavailableError(
                f"Cannot run {self._model_name}: {error}.{hint}"
            ) from error

    def _is_supported(self, compute_type: str) -> bool:
        import ctranslate2

        return all(
            compute_type in ctranslate2.get_supported_compute_types("cuda", gpu_index)
            for gpu_index in range(self.gpu_count)
        )
