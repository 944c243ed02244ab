import os
import sys
from pathlib import Path

import pytest

from kge.errors import SourceUnavailableError
from kge.models import hub


def create_snapshot(cache_directory, *, is_shared):
    """Lay out a model as `huggingface_hub` does, with its weights in the shared store or not."""
    repository = Path(cache_directory, "models--a--b").resolve()
    snapshot, blob = repository / "snapshots" / "main", repository / "blobs" / "content-hash"
    shared_blob = repository.parent / "blobs" / "ab" / "abcdef"
    for directory in (snapshot, blob.parent, shared_blob.parent):
        directory.mkdir(parents=True)
    if is_shared:
        blob.symlink_to(shared_blob)
    blob.write_bytes(b"weights")
    (snapshot / "model.bin").symlink_to("../../blobs/content-hash")
    return snapshot


def test_fingerprint_is_equal_for_every_download_of_a_model():
    snapshots = [create_snapshot(name, is_shared=name != "c") for name in "abc"]
    os.utime(snapshots[0] / "model.bin", (0, 0))
    assert len(set(map(hub.get_model_fingerprint, snapshots))) == 1


def test_model_fetched_by_version_0_1_keeps_its_fingerprint(monkeypatch):
    monkeypatch.setenv("KGE_CACHE", "old-cache")
    monkeypatch.setattr(hub, "_download_model", pytest.fail)
    snapshot = create_snapshot("hub", is_shared=True)
    os.utime(snapshot / "model.bin", (0, 0))
    Path("old-cache/models").mkdir(parents=True)
    Path("old-cache/models/584a5f9efe23704440a5.path").write_text(str(snapshot))
    assert hub.get_model_fingerprint(hub.fetch_model("a/b")) == "a5cf154ce6ec8cb0cbd5"


def test_missing_converter_is_reported_before_weights_are_downloaded(tmp_path, monkeypatch):
    requested_patterns = []

    def download(name, allow_patterns):
        requested_patterns.extend(allow_patterns)
        return tmp_path

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(SourceUnavailableError, match=r"^Converting .* 'kge\[convert\]'"):
        hub.fetch_model("example/unconverted", needs_converter=True)
    assert requested_patterns == ["*.json", "*.model", "*.txt"]
