import re
import sys
from pathlib import Path

import pytest

import kge
from kge.errors import ConfigError
from tests.helpers import ROOT, SAMPLE


@pytest.mark.parametrize("source_type", ["kge_names:NameList", "names", "glossary"])
def test_documented_plugin_loads_by_class_or_entry_point(source_type, monkeypatch):
    """An installed plug-in also takes precedence over the built-in `glossary`."""
    docs = (ROOT / "docs" / "plugins.md").read_text()
    Path("kge_names.py").write_text(re.search(r"```python\n(# kge_names.*?)```", docs, re.S)[1])
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.delitem(sys.modules, "kge_names", raising=False)
    if ":" not in source_type:
        monkeypatch.syspath_prepend(Path.cwd())
        (dist_info := Path("kge_names-1.dist-info")).mkdir()
        (dist_info / "METADATA").write_text("Name: kge-names\nVersion: 1")
        (dist_info / "entry_points.txt").write_text(
            f"[kge.sources]\n{source_type} = kge_names:NameList"
        )
    Path("names.csv").write_text("Mercury,sw,Utaridi")
    config = {"sources": {"own": {"type": source_type, "file": "names.csv"}}}
    (proposal,) = kge.enhance(SAMPLE, "sw", config=config, min_confidence=0).proposals()
    assert (proposal.value, proposal.evidence[0]["source"]) == ("Utaridi", "own")


def test_class_that_is_not_a_source_is_refused():
    with pytest.raises(ConfigError, match="not a subclass"):
        kge.load_config({"sources": {"own": {"type": "kge.terms:Vote"}}})
