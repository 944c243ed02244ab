import gzip
import json
from pathlib import Path

import pytest

import kge
from kge.errors import ExportError, InputError
from tests.fakes import make_wikibase_handler, make_wikidata_settings
from tests.helpers import make_item, write_items
from tests.run_helpers import (
    accept_proposals,
    create_run,
    enhance_offline,
    make_addition,
    make_flag,
    read_json_lines,
)

COLOGNE = make_item("Q1", {"en": "Cologne"}, sitelinks={"dewiki": "Köln"})
COLOGNE_WITH_GERMAN_LABEL = make_item(
    "Q1", {"en": "Cologne", "de": "Köln"}, sitelinks={"dewiki": "Köln"}
)


def export_entities(run, **options):
    kge.export(run, "entities", "out.jsonl", **options)
    return read_json_lines("out.jsonl")


def test_export_merges_terms_and_preserves_all_other_bytes():
    claims = '{"P1":[{"amount":1.10,"large":123456789012345678901234567890,"text":"\\u00e9"}]}'
    unchanged_lines = ['{"id": "Q2", "labels": []}', '{"id": "L1", "type": "lexeme"}']
    changed_line = (
        '{"id":"Q1","labels":[],"aliases":{"de":[{"language":"de","value":"alt"}]},'
        f'"claims":{claims}}}'
    )
    Path("dump.json").write_text("[\n" + ",\n".join([changed_line, *unchanged_lines]) + "\n]\n")
    proposals = [
        make_addition("Q1", "Köln"),
        make_addition("Q1", "Stadt", "description"),
        make_addition("Q1", "Kölle", "alias"),
    ]
    proposals.append(make_flag("Q1", "alt", field="alias"))
    run = create_run("dump.json", [*proposals, make_addition("Q2", "undecided")])
    accept_proposals(run, *proposals)
    kge.export(run, "entities", "out.jsonl.gz")
    lines = gzip.decompress(Path("out.jsonl.gz").read_bytes()).decode().splitlines()
    assert lines[1:] == unchanged_lines
    assert claims in lines[0]
    expected = make_item("Q1", {"de": "Köln"}, {"de": "Stadt"}, {"de": ["Kölle"]})
    for name in ("labels", "descriptions", "aliases"):
        assert json.loads(lines[0])[name] == expected[name]


def test_export_preserves_term_encoding_of_api_responses(data):
    for api_name in ("rest-api", "entity-data"):
        file = sorted((data / "entities" / api_name).glob("*Q*"))[0]
        response = json.loads(file.read_bytes())
        (before,) = response["entities"].values() if "entities" in response else [response]
        proposal = make_addition(before["id"], "Jina jipya", "alias", language="sw")
        run = create_run(file, [proposal], to="sw", run=api_name)
        (after,) = export_entities(run, min_confidence=0)
        added = after["aliases"]["sw"].pop()
        assert added == (
            "Jina jipya" if api_name == "rest-api" else {"language": "sw", "value": "Jina jipya"}
        )
        remaining_aliases = {code: terms for code, terms in after["aliases"].items() if terms}
        assert after | {"aliases": remaining_aliases} == before


def test_input_is_reopened_from_any_directory_unless_it_moved(tmp_path, monkeypatch):
    run = enhance_offline(write_items("in.jsonl", [COLOGNE]), run=tmp_path / "run")
    accept_proposals(run, *run.proposals())
    monkeypatch.chdir(run.folder)
    assert export_entities(run) == [COLOGNE_WITH_GERMAN_LABEL]
    moved_path = (tmp_path / "in.jsonl").rename("moved.jsonl")
    with pytest.raises(InputError, match="in.jsonl no longer exists.*--input"):
        export_entities(run)
    with pytest.raises(ExportError, match="other.jsonl has changed since the run"):
        export_entities(run, inputs=write_items("other.jsonl", [make_item("Q2")]))
    with pytest.raises(ExportError, match="is also an input"):
        kge.export(run, "entities", moved_path, inputs=moved_path)
    assert export_entities(run, inputs=moved_path) == [COLOGNE_WITH_GERMAN_LABEL]


def test_in_memory_input_must_be_passed_again():
    run = enhance_offline([COLOGNE])
    accept_proposals(run, *run.proposals())
    with pytest.raises(InputError, match="--input"):
        export_entities(run)
    assert export_entities(run, inputs=[COLOGNE]) == [COLOGNE_WITH_GERMAN_LABEL]


@pytest.mark.usefixtures("store_backend")
def test_live_entities_are_refetched_and_newer_terms_are_kept(serve):
    live_items = [COLOGNE, make_item("Q2", sitelinks={"dewiki": "Genf"})]
    run = enhance_offline(
        ["Q1", "Q2"], settings=make_wikidata_settings(serve(make_wikibase_handler(live_items)))
    )
    accept_proposals(run, *run.proposals())
    live_items[1] = make_item("Q2", {"de": "Genève"})
    assert export_entities(run) == [COLOGNE_WITH_GERMAN_LABEL, live_items[1]]


def test_table_input_is_exported_as_wikibase_json():
    Path("table.csv").write_text("id,language,label\nx-1,en,Cologne\n")
    (entity,) = export_entities(
        create_run("table.csv", [make_addition("x-1", "Köln")]), min_confidence=0
    )
    assert (entity["id"], entity["labels"]) == ("x-1", COLOGNE_WITH_GERMAN_LABEL["labels"])
