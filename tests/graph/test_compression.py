import bz2
import gzip
import io
import lzma
import os
import random
import subprocess
import sys
import threading
from compression import zstd
from pathlib import Path

import pytest

import kge
from kge.errors import InputError
from kge.graph.classes import ClassLabels
from kge.io.compression import open_decompressed
from tests.helpers import make_item, write_items

COMPRESSORS_BY_FORMAT = {
    "gz": gzip.compress,
    "bz2": lambda data: bz2.compress(data, 1),  # Level 1 uses blocks of 100 kB.
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": zstd.compress,
}
parametrize_compressor = pytest.mark.parametrize(
    "compress", COMPRESSORS_BY_FORMAT.values(), ids=COMPRESSORS_BY_FORMAT
)
RANDOM_GENERATOR = random.Random(0)
# The random padding makes the compressed data span several blocks.
ITEMS = [
    make_item(f"Q{n}", {"en fr": f"Town {n}"}) | {"padding": RANDOM_GENERATOR.randbytes(1000).hex()}
    for n in range(1, 301)
]
ITEM_IDS = [item["id"] for item in ITEMS]


def encode_items():
    return write_items("plain", ITEMS).read_bytes()


def split_in_half(data):
    return data[: len(data) // 2], data[len(data) // 2 :]


def read_decompressed(name):
    with Path(name).open("rb") as file, open_decompressed(file) as stream:
        return stream.read()


@parametrize_compressor
def test_concatenated_streams_are_decompressed_regardless_of_file_name(compress):
    first, second = split_in_half(encode_items())
    Path("in.json").write_bytes(compress(first) + compress(second) + compress(b""))
    assert read_decompressed("in.json") == first + second


def test_uncompressed_file_with_gz_suffix_is_read():
    assert [entity.id for entity in kge.read(write_items("in.json.gz", ITEMS))] == ITEM_IDS


@parametrize_compressor
def test_compressed_input_is_read_from_a_named_pipe(compress):
    os.mkfifo("in")
    compressed = compress(encode_items())
    threading.Thread(target=Path("in").write_bytes, args=(compressed,), daemon=True).start()
    assert [entity.id for entity in kge.read("in")] == ITEM_IDS


@parametrize_compressor
def test_truncation_is_detected_at_every_offset(compress):
    first, second = (compress(text * 20) for text in (b"one\n", b"two\n"))
    for length in {*range(6, len(first + second))} - {len(first)}:
        Path("in").write_bytes((first + second)[:length])
        with pytest.raises(OSError, match=r"\w"):
            read_decompressed("in")


@parametrize_compressor
def test_corrupt_header_of_second_stream_is_not_treated_as_end_of_file(compress):
    first, second = map(compress, split_in_half(encode_items()))
    Path("in").write_bytes(first + b"X" + second[1:])
    with pytest.raises(InputError, match=r"in is truncated or corrupt after line 1\d\d"):
        list(kge.read("in"))


@parametrize_compressor
def test_run_over_truncated_file_resumes_with_the_complete_file(compress):
    compressed = compress(encode_items())
    options = {"inputs": "in", "to": "de", "config": "offline", "run": "run", "min_confidence": 0}
    Path("in").write_bytes(compressed[: len(compressed) * 2 // 3])
    stopped_run = kge.enhance(**options)
    processed_ids = [proposal.entity for proposal in stopped_run.proposals()]
    assert "in is truncated or corrupt after line" in stopped_run.summary.stopped
    assert len(processed_ids) > 100
    assert processed_ids == ITEM_IDS[: len(processed_ids)]

    Path("in").write_bytes(compressed)
    resumed_run = kge.enhance(**options)
    assert [proposal.entity for proposal in resumed_run.proposals()] == ITEM_IDS
    assert not resumed_run.summary.skipped


@pytest.mark.parametrize(
    "text", ["id,language,label\n" + "1,en,x\n" * 9999, "Q1\n" * 9999], ids=["table", "id list"]
)
def test_truncated_table_or_id_list_is_rejected_entirely(text):
    Path("in").write_bytes(gzip.compress(text.encode())[:-4])
    with pytest.raises(InputError, match="in is truncated"):
        kge.read("in")


@pytest.mark.parametrize(
    "run_job",
    [
        lambda: kge.coverage("in", "de"),
        lambda: kge.align_labels("in", "en,fr", "out.jsonl", scorer="lexical"),
        lambda: ClassLabels().load_classes([], Path("in"), None),
    ],
    ids=["coverage", "align", "classes"],
)
def test_non_resumable_job_produces_no_result_from_truncated_input(run_job):
    Path("in").write_bytes(gzip.compress(encode_items())[:-999])
    with pytest.raises(InputError, match="in is truncated"):
        run_job()
    assert not Path("out.jsonl").exists()


def test_process_exits_cleanly_with_a_partly_read_bz2_file():
    Path("in").write_bytes(COMPRESSORS_BY_FORMAT["bz2"](encode_items()) * 40)
    program = "import kge; items = kge.read('in'); print(next(items).id)"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "Q1\n", "")


def test_text_with_a_partial_magic_number_is_not_decompressed():
    file = io.BufferedReader(io.BytesIO(b"BZh is no archive"))
    assert open_decompressed(file).read() == b"BZh is no archive"
