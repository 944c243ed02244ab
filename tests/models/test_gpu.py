"""Translation on GPUs. Tests without the `gpu` mark inject CUDA errors into a model on the CPU."""

import ctypes
import shutil
from dataclasses import dataclass, field

import ctranslate2
import pytest

import kge
from kge.errors import SourceUnavailableError
from kge.models import cuda
from tests.helpers import get_proposal_values
from tests.tiny_models import (
    TARGET_LANGUAGES,
    TRAINING_ITEMS,
    get_translated_spans,
    make_translation_config,
)

MUNICH = TRAINING_ITEMS[0]


@dataclass
class FakeGpus:
    capacity: int = 1024  # The largest batch that fits in memory.
    capacity_after_warm_up: int | None = None
    has_cublas: bool = True
    compute_types: set[str] = field(
        default_factory=lambda: {"int8_float16", "int8_float32", "float16", "bfloat16"}
    )
    # Recorded from kge's calls.
    model_options: dict = field(default_factory=dict)
    batch_sizes: list[int] = field(default_factory=list)


@pytest.fixture
def fake_gpus(monkeypatch):
    """Make CTranslate2 report two GPUs, and fail as the returned `FakeGpus` specifies."""
    gpus = FakeGpus()

    class FakeGpuTranslator(ctranslate2.Translator):
        has_stale_error = False

        def __init__(self, directory, **options):
            gpus.model_options = options
            super().__init__(directory, compute_type="int8", intra_threads=1)

        def translate_batch(self, sources, *prefixes, **options):
            if "device" in gpus.model_options and not gpus.has_cublas:
                raise RuntimeError("Library libcublas.so.12 is not found or cannot be loaded")
            if self.has_stale_error:  # On a real GPU, the call after a failed allocation fails too.
                self.has_stale_error = False
                raise RuntimeError("parallel_for failed: cudaErrorInvalidDevice")
            gpus.batch_sizes.append(len(sources))
            if len(sources) > gpus.capacity:
                self.has_stale_error = True
                raise RuntimeError("CUDA failed with error out of memory")
            if gpus.capacity_after_warm_up is not None:
                gpus.capacity = gpus.capacity_after_warm_up
            return super().translate_batch(sources, *prefixes, **options)

    monkeypatch.setattr(ctranslate2, "Translator", FakeGpuTranslator)
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 2)
    monkeypatch.setattr(ctranslate2, "get_supported_compute_types", lambda *_: gpus.compute_types)
    monkeypatch.setattr(cuda, "load_cublas", lambda: gpus.has_cublas)
    cuda.count_usable_gpus.cache_clear()
    yield gpus
    cuda.count_usable_gpus.cache_clear()


def translate_munich(model, **settings):
    return kge.enhance(MUNICH, "de", config=make_translation_config(model, **settings))


def translate_training_items(model, run_directory=None, **settings):
    config = make_translation_config(model, **settings)
    return kge.enhance(TRAINING_ITEMS, TARGET_LANGUAGES, config=config, run=run_directory)


@pytest.mark.parametrize(
    ("model_fixture", "precision", "unsupported_type", "expected_type"),
    [
        ("tiny_nllb", "int8", None, "int8_float16"),
        ("tiny_nllb", "int8", "int8_float16", "int8_float32"),
        ("tiny_nllb", "float16", None, "float16"),
        ("tiny_madlad", "int8", None, "int8_float32"),
        ("tiny_madlad", "float16", None, "bfloat16"),
        ("tiny_madlad", "float16", "bfloat16", "float32"),
    ],
)
def test_model_uses_all_gpus_and_a_supported_compute_type(
    fake_gpus, request, model_fixture, precision, unsupported_type, expected_type
):
    fake_gpus.compute_types.discard(unsupported_type)
    model = request.getfixturevalue(model_fixture)
    run = translate_munich(model, precision=precision, batch_size=4, replicas_per_gpu=3)
    assert get_proposal_values(run) == ["München"]
    assert fake_gpus.model_options == {
        "device": "cuda",
        "device_index": [0, 1],
        "inter_threads": 3,
        "compute_type": expected_type,
    }


def test_batch_size_is_halved_on_out_of_memory(fake_gpus, tiny_nllb):
    fake_gpus.capacity = 100
    reference_run = translate_training_items(tiny_nllb, "reference")
    assert fake_gpus.batch_sizes[:6] == [1024, 512, 256, 128, 64, 64]

    shutil.move("cache/answers.sqlite", "reference.sqlite")
    fake_gpus.capacity_after_warm_up, fake_gpus.batch_sizes = 3, []
    low_memory_run = translate_training_items(tiny_nllb, "low-memory", batch_size=32)
    assert max(fake_gpus.batch_sizes[1:]) > 3 >= fake_gpus.batch_sizes[-1]
    assert low_memory_run.summary.ok
    assert get_translated_spans(low_memory_run) == get_translated_spans(reference_run)


def test_out_of_memory_for_one_sentence_at_startup_stops_the_run(fake_gpus, tiny_nllb):
    fake_gpus.capacity = 0
    with pytest.raises(SourceUnavailableError, match='out of GPU memory. Set device = "cpu"'):
        translate_munich(tiny_nllb)


def test_out_of_memory_for_one_sentence_after_startup_fails_the_call(fake_gpus, tiny_nllb):
    fake_gpus.capacity, fake_gpus.capacity_after_warm_up = 4, 0
    run = translate_munich(tiny_nllb, batch_size=4)
    assert run.summary.sources["mt"].failed == {"out of GPU memory": 1}


def test_missing_cublas_falls_back_to_cpu_unless_device_is_cuda(fake_gpus, tiny_nllb, caplog):
    fake_gpus.has_cublas = False
    assert get_proposal_values(translate_munich(tiny_nllb)) == ["München"]
    assert caplog.text.count("Running on the CPU, since the GPU needs cuBLAS 12") == 1
    with pytest.raises(SourceUnavailableError, match=r"not found .* pip install 'kge\[cuda\]'"):
        translate_munich(tiny_nllb, device="cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["int8", "float16"])
def test_cuda_spans_match_cpu_spans(tiny_model, precision):
    cpu_run = translate_training_items(tiny_model, device="cpu", precision=precision)
    gpu_run = translate_training_items(tiny_model, device="cuda", precision=precision)
    assert get_translated_spans(gpu_run) == get_translated_spans(cpu_run)


@pytest.fixture
def nearly_full_gpu():
    """Allocate all but 1 GiB of the GPU's memory, as another program might."""
    driver = ctypes.CDLL("libcuda.so.1")
    context, allocation, free_bytes = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t()
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    driver.cuMemGetInfo_v2(ctypes.byref(free_bytes), ctypes.byref(ctypes.c_size_t()))
    allocation_size = ctypes.c_size_t(free_bytes.value - 2**30)
    assert driver.cuMemAlloc_v2(ctypes.byref(allocation), allocation_size) == 0
    yield
    driver.cuMemFree_v2(allocation)


@pytest.mark.gpu
@pytest.mark.usefixtures("nearly_full_gpu")
def test_cuda_recovers_from_out_of_memory(tiny_nllb, caplog):
    caplog.set_level("INFO")
    run = translate_munich(tiny_nllb, device="cuda", precision="float32", batch_size=100_000)
    assert get_proposal_values(run) == ["München"]
    assert "Out of GPU memory; reduced the batch size" in caplog.text
