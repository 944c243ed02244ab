import json
import os
import subprocess
import threading
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kge
from kge.edits import conflicts
from kge.edits.batch_writer import BatchWriter
from kge.edits.export_files import ExportFiles
from kge.errors import ExportError
from kge.storage.records import Change, Edit
from kge.terms import FIELDS, Entity
from tests.fakes import NO_RATE_LIMIT, make_wikibase_handler, make_wikidata_settings
from tests.helpers import make_item, run_cli
from tests.run_helpers import (
    accept_proposals,
    create_run,
    export_quickstatements,
    make_addition,
    make_flag,
    read_json_lines,
    read_quickstatements,
    save_decision,
)
from tests.servers import SERVERS_DIRECTORY

EMPTY_ITEMS = [make_item(f"Q{number}") for number in range(1, 8)]
QUICKSTATEMENTS_UNSAFE_VALUES = ['12" Single', "„Köln“", "AC|DC", "C:\\", "a /* b"]


def test_empty_export_error_suggests_review_and_min_confidence():
    create_run(EMPTY_ITEMS, [make_addition("Q1", "Köln")])
    result = run_cli("export", "run", "--format", "quickstatements", "-o", "out.qs")
    assert result.returncode == 2
    assert "kge review run" in result.stderr
    assert "--min-confidence" in result.stderr
    assert not Path("out.qs").exists()


@pytest.mark.usefixtures("store_backend")
def test_min_confidence_adds_only_calibrated_undecided_additions():
    proposals = [
        make_addition("Q1", "confident"),
        make_addition("Q2", "unconfident", confidence=0.79),
        make_addition("Q3", "rejected"),
        make_addition("Q4", "uncalibrated", calibrated=False),
        make_addition("Q5", "accepted", confidence=0.1, calibrated=False),
        make_flag("Q9", "flagged", "corrected"),
    ]
    run = create_run([*EMPTY_ITEMS, make_item("Q9", {"de": "flagged"})], proposals)
    save_decision(run, proposals[2], "rejected")
    accept_proposals(run, proposals[4])
    assert export_quickstatements(run) == [("Q5", "Lde", "accepted")]
    result = kge.export(run, "quickstatements", "out.qs", min_confidence=0.8, recheck=False)
    assert Path("out.qs").read_text() == (
        'Q1\tLde\t"confident" /* machine-suggested with kge without full review by a person */\n'
        'Q5\tLde\t"accepted" /* machine-suggested with kge and accepted by a person */\n'
    )
    assert [file.path.name for file in result.files] == ["out.qs"]
    assert result.dropped == {"unreviewed, and its confidence is not calibrated": 1}


def test_only_requested_languages_are_exported():
    proposals = [make_addition("Q1", "Roma", language=code) for code in ("de", "es", "it")]
    run = create_run(EMPTY_ITEMS, proposals, to="de,es,it")
    lines = export_quickstatements(run, min_confidence=0, to=["it,de"])
    assert [command for _, command, _ in lines] == ["Lde", "Lit"]
    with pytest.raises(kge.KgeError, match="not for fr"):
        export_quickstatements(run, to="fr")


def test_export_of_only_uncalibrated_additions_suggests_calibration():
    run = create_run(EMPTY_ITEMS, [make_addition("Q1", "Köln", calibrated=False)])
    with pytest.raises(ExportError, match="kge calibrate"):
        export_quickstatements(run, min_confidence=0.5)


@pytest.mark.usefixtures("store_backend")
def test_corrections_are_written_separately_and_undo_file_survives_reexport():
    before = make_item("Q1", {"de": "Rom (Stadt)"}, {"de": "falsch"}, {"de": ["Rom (Stadt)"]})
    flags = [
        make_flag("Q1", "Rom (Stadt)", "Rom"),
        make_flag("Q1", "falsch", field="description"),
        make_flag("Q1", "Rom (Stadt)", field="alias"),
    ]
    run = create_run([before, make_item("Q2")], [*flags, make_addition("Q2", "Genf")])
    accept_proposals(run, *flags, make_addition("Q2", "Genf"))
    assert export_quickstatements(run) == [("Q2", "Lde", "Genf")]
    assert read_quickstatements("out.corrections.qs") == [("Q1", "Lde", "Rom"), ("Q1", "Dde", "")]
    (removal,) = read_json_lines("out.corrections.wikibase-cli.jsonl")
    assert removal["aliases"] == {"de": [{"value": "Rom (Stadt)", "remove": True}]}
    undo = read_quickstatements("out.undo.qs")
    assert undo == [
        ("Q1", "Ade", "Rom (Stadt)"),
        ("Q1", "Dde", "falsch"),
        ("Q1", "Lde", "Rom (Stadt)"),
    ]
    for proposal in flags:
        save_decision(run, proposal, "rejected")
    export_quickstatements(run)
    (archived_undo,) = Path().glob("out.*.*")
    assert archived_undo.name.startswith("out.undo.2")
    assert read_quickstatements(archived_undo) == undo


def test_recheck_drops_changes_that_conflict_with_live_graph(serve):
    live_items = [
        make_item("Q1") | {"lastrevid": 77},
        make_item("Q2", {"de": "Genève"}),
        make_item("Q5", aliases={"de": ["Fünf"]}),
        make_item("Q6", {"mul": "Sechs"}),
        make_item("Q9", {"de": "Roma"}),
    ]
    server = serve(make_wikibase_handler(live_items, redirects={"Q3": "Q1"}))
    proposals = [
        *(make_addition(f"Q{number}", f"Ort {number}") for number in (1, 2, 3, 4)),
        make_addition("Q5", "Fünf", "alias"),
        make_addition("Q6", "Sechs"),
        make_flag("Q9", "Rom (Stadt)", "Rom"),
    ]
    items = [*EMPTY_ITEMS, make_item("Q9", {"de": "Rom (Stadt)"})]
    run = create_run(items, proposals, settings=make_wikidata_settings(server))
    accept_proposals(run, *proposals)
    result = kge.export(run, "wikibase-cli", "out.jsonl")
    assert [(edit["id"], edit["baserevid"]) for edit in read_json_lines("out.jsonl")] == [
        ("Q1", 77)
    ]
    assert result.dropped == dict.fromkeys(
        [
            "already filled",
            "item merged",
            "item deleted or unreadable",
            "already there",
            "same as mul",
            "changed since the run",
        ],
        1,
    )
    assert len(server.requests) == 1


def test_failed_recheck_raises_and_keeps_existing_output():
    run = create_run(EMPTY_ITEMS, [make_addition("Q1", "Köln")])
    accept_proposals(run, make_addition("Q1", "Köln"))
    Path("out.qs").write_text("earlier")
    with pytest.raises(ExportError, match="cannot connect.*--no-recheck"):
        kge.export(run, "quickstatements", "out.qs")
    assert [path.read_text() for path in Path().glob("*out*")] == ["earlier"]


def test_recheck_server_that_hangs_fails_the_export_at_the_recheck_timeout(serve, monkeypatch):
    monkeypatch.setitem(conflicts._RECHECK_LIMITS, "timeout", 0.05)
    test_finished = threading.Event()
    server = serve(lambda request: test_finished.wait(60) and "")
    proposal = make_addition("Q1", "Köln")
    run = create_run(EMPTY_ITEMS, [proposal], settings=make_wikidata_settings(server))
    Path("out.qs").write_text("earlier")
    with pytest.raises(ExportError, match="timed out. Nothing was written.*--no-recheck"):
        kge.export(run, "quickstatements", "out.qs", min_confidence=0)
    test_finished.set()
    assert len(server.requests) <= 3
    assert [path.read_text() for path in Path().glob("*out*")] == ["earlier"]


@pytest.mark.usefixtures("store_backend")
def test_pair_conflicts_and_invalid_ids_are_dropped_at_export():
    proposals = [
        make_addition("Q1", "Ort"),
        make_addition("Q1", "Stadt", "description"),
        make_addition("Q2", "Dorf"),
    ]
    proposals += [make_addition("Q2", "Stadt", "description"), make_addition("LAST", "Befehl")]
    run = create_run([*EMPTY_ITEMS, make_item("LAST")], proposals)
    save_decision(run, proposals[2], result="Ort")
    result = kge.export(run, "quickstatements", "out.qs", min_confidence=0, recheck=False)
    assert read_quickstatements("out.qs") == [("Q1", "Lde", "Ort"), ("Q1", "Dde", "Stadt")]
    assert result.dropped == {"same label and description as another item": 2, "not an item id": 1}


@pytest.mark.parametrize("syntax", ["quickstatements", "wikibase-cli"])
def test_run_on_other_graph_is_not_exported_as_wikidata_edits(syntax, serve):
    Path("table.csv").write_text("id,language,label\nQ1,en,Cologne\n")
    table_run = create_run("table.csv", [make_addition("Q1", "Köln")], run="table")
    server = serve(make_wikibase_handler(EMPTY_ITEMS))
    other_graph_run = create_run(
        EMPTY_ITEMS,
        [make_addition("Q1", "Köln")],
        settings={"wikibase": NO_RATE_LIMIT},
        wikibase=server.url,
    )
    for run, message in (
        (table_run, "from a table"),
        (other_graph_run, f"--wikibase {server.url}"),
    ):
        with pytest.raises(ExportError, match=message):
            kge.export(run, syntax, "out", min_confidence=0, recheck=False)
    kge.export(other_graph_run, "wikibase-cli", "out", min_confidence=0, wikibase=server.url)
    assert read_json_lines("out")[0]["labels"] == {"de": "Köln"}


def test_cli_reports_terms_written_in_wikibase_cli_format():
    proposals = [
        make_addition(f"Q{number}", value)
        for number, value in enumerate([*QUICKSTATEMENTS_UNSAFE_VALUES, "Köln"], 1)
    ]
    accept_proposals(create_run(EMPTY_ITEMS, proposals), *proposals)
    result = run_cli("export", "run", "--format", "quickstatements", "--no-recheck", "-o", "b.qs")
    assert "b.wikibase-cli.jsonl: 5 terms to add\n  QuickStatements cannot encode" in result.stdout
    assert read_quickstatements("b.qs") == [("Q6", "Lde", "Köln")]
    assert [
        edit["labels"]["de"] for edit in read_json_lines("b.wikibase-cli.jsonl")
    ] == QUICKSTATEMENTS_UNSAFE_VALUES


_SPECIAL_TEXT = st.sampled_from([*'"“”|\\\t\n\r\u2028\x85 -', "/*", "*/", "||", "Q1", "é", "א"])
_VALUES = (
    st.lists(_SPECIAL_TEXT | st.text(max_size=3), min_size=1, max_size=5).map("".join).filter(bool)
)


@given(st.lists(st.tuples(st.sampled_from(["de", "es-419"]), st.sampled_from(FIELDS), _VALUES)))
def test_batch_writer_preserves_any_value_and_line_structure(terms):
    edits = [
        Edit(Entity(f"Q{number}"), [Change(language, field, None, value)])
        for number, (language, field, value) in enumerate(terms, 1)
    ]
    BatchWriter(ExportFiles(Path("out.qs")), "quickstatements").write_edits(edits)
    parsed_terms_by_id = {}
    text = Path("out.qs").read_bytes().decode()
    for line in text.splitlines():
        # Versions 2 and 3 of QuickStatements parse a line identically only if these hold.
        assert (line.count('"'), line.count("\t"), line.count("/*")) == (2, 2, 1)
        assert not set(line) & set("|“”\\")
        entity_id, command, value = line.partition(" /*")[0].split("\t")
        assert not any(map(str.isdigit, command))
        field = {"L": "label", "A": "alias", "D": "description"}[command[0]]
        parsed_terms_by_id[entity_id] = (command[1:], field, value.strip('"').strip())
    fallback_path = Path("out.wikibase-cli.jsonl")
    for edit in read_json_lines(fallback_path) if fallback_path.exists() else ():
        for field, name in zip(FIELDS, ("labels", "aliases", "descriptions"), strict=True):
            for language, value in edit.get(name, {}).items():
                assert edit["id"] not in parsed_terms_by_id
                text = value[0]["value"] if field == "alias" else value
                parsed_terms_by_id[edit["id"]] = (language, field, text)
    assert parsed_terms_by_id == {f"Q{number}": term for number, term in enumerate(terms, 1)}


@pytest.fixture
def upload_with_wikibase_cli(serve, tmp_path):
    """A function that uploads a file with `wb` and returns the edits that the server received."""
    executable = SERVERS_DIRECTORY / "wikibase-cli/node_modules/.bin/wb"
    if not executable.exists():
        pytest.skip("wikibase-cli is not installed: run .ci/install-servers")
    token = {"query": {"tokens": {"csrftoken": "0123456789abcdef0123456789abcdef01234567+\\"}}}
    server = serve(lambda request: {"success": 1} if request.body else token)
    credentials = {server.url: {"oauth2": {"accessToken": "test"}}}
    Path("wb.json").write_text(json.dumps({"instance": server.url, "credentials": credentials}))

    def upload_file(path):
        server.requests.clear()
        subprocess.run(
            [executable, "edit-entity", "--batch", "--instance", server.url],
            input=Path(path).read_bytes(),
            env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "WB_CONFIG": "wb.json"},
            check=True,
            timeout=60,
        )
        forms = [
            dict(parse_qsl(request.body.decode())) for request in server.requests if request.body
        ]
        return [form | {"data": json.loads(form["data"])} for form in forms]

    return upload_file


def test_real_wikibase_cli_sends_accepted_changes(upload_with_wikibase_cli):
    before = make_item("Q1", {"fr": "Rome (ville)"}, {"fr": "faux"}, {"fr": ["Urbs"]})
    proposals = [
        make_addition("Q1", "Rom"),
        make_addition("Q1", "Stadt", "description", language="de"),
        *(make_addition("Q1", value, "alias") for value in QUICKSTATEMENTS_UNSAFE_VALUES),
        make_flag("Q1", "Rome (ville)", "Rome", language="fr"),
        make_flag("Q1", "faux", field="description", language="fr"),
        make_flag("Q1", "Urbs", field="alias", language="fr"),
    ]
    run = create_run([before | {"lastrevid": 77}], proposals, to="de,fr")
    accept_proposals(run, *proposals)
    kge.export(run, "wikibase-cli", "out.jsonl", recheck=False)

    (edit,) = upload_with_wikibase_cli("out.jsonl")
    assert (edit["id"], edit["baserevid"]) == ("Q1", "77")
    assert "machine-suggested" in edit["summary"]
    assert "clear" not in edit
    assert edit["data"] == {
        "labels": {"de": {"language": "de", "value": "Rom"}},
        "descriptions": {"de": {"language": "de", "value": "Stadt"}},
        "aliases": {
            "de": [
                {"language": "de", "value": value, "add": ""}
                for value in sorted(QUICKSTATEMENTS_UNSAFE_VALUES)
            ]
        },
    }
    (correction,) = upload_with_wikibase_cli("out.corrections.jsonl")
    assert correction["data"] == {
        "labels": {"fr": {"language": "fr", "value": "Rome"}},
        "descriptions": {"fr": {"language": "fr", "remove": True}},
        "aliases": {"fr": [{"language": "fr", "value": "Urbs", "remove": True}]},
    }
    (undo,) = upload_with_wikibase_cli("out.undo.jsonl")
    assert "baserevid" not in undo
    assert undo["data"] == {
        "labels": before["labels"],
        "descriptions": before["descriptions"],
        "aliases": {"fr": [{"language": "fr", "value": "Urbs", "add": ""}]},
    }
