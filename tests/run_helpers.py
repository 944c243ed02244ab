"""Builds runs with proposals that the test specifies, so that tests do not depend on ranking."""

import json
from pathlib import Path

import kge
from kge.ranking.ranker import RankingResult
from kge.storage.chunk import Chunk
from kge.storage.rows import ResultRows
from kge.terms import Entity, Proposal, WorkItem
from tests.fakes import NO_RATE_LIMIT
from tests.helpers import write_items

# Nothing listens on port 1, so a test without a fake server fails without any network access.
UNREACHABLE_WIKIBASE = {
    "wikibase": {"api": "http://127.0.0.1:1/w/api.php", "attempts": 1, **NO_RATE_LIMIT}
}
DEFAULT_OPTIONS = {"config": "offline", "min_confidence": 0}


def make_addition(entity_id, value, field="label", confidence=0.9, language="de", **overrides):
    vote = {"source": "sitelink", "family": "graph", "from": None, "value": value}
    fields = {"evidence": (vote,), "calibrated": True} | overrides
    return Proposal(entity_id, language, field, "add", value, 1, confidence, (), **fields)


def make_flag(entity_id, value, better=None, field="label", language="de", confidence=0.99):
    return Proposal(
        entity_id, language, field, "flag", value, 0, confidence, ("wrong",), (), better=better
    )


def get_key(proposal):
    return kge.Key(*(getattr(proposal, name) for name in kge.Key.__struct_fields__))


def enhance_offline(inputs, to="de", settings=UNREACHABLE_WIKIBASE, run="run", **options):
    return kge.enhance(inputs, to, run=run, settings=settings, **DEFAULT_OPTIONS | options)


def create_run(items, proposals, **options):
    """Create a run with `proposals`. `items` is a list of entities or the path of an input."""
    input_path = write_items("items.jsonl", items) if isinstance(items, list) else items
    run = enhance_offline(input_path, **options)
    replace_proposals(run, proposals, input_path)
    return run


def replace_proposals(run, proposals, input_path="items.jsonl"):
    with run.open_store() as store:
        save_proposals(store, proposals, input_path)


def save_proposals(store, proposals, input_path="items.jsonl"):
    """Replace all stored proposals by `proposals`, as a re-rank does."""
    entities = [item for item in kge.read(input_path) if isinstance(item, Entity)]
    work_items, result_rows = {}, []
    for position, entity in enumerate(entities, 1):
        entity_proposals = tuple(proposal for proposal in proposals if proposal.entity == entity.id)
        work_items[position] = WorkItem(entity, ())
        result_rows.append(
            ResultRows(position, work_items[position], RankingResult(entity_proposals, ()))
        )
    store.save_chunk(store.load_state(), Chunk(work_items_by_position=work_items), result_rows)
    store.finalize_proposals()


def save_decision(run, proposal, status="accepted", result=None):
    choice = kge.Choice(get_key(proposal), status, result or proposal.better)
    with kge.open_ledger(run) as decision_store:
        return decision_store.decide([choice])


def accept_proposals(run, *proposals):
    for proposal in proposals:
        save_decision(run, proposal)


def read_quickstatements(path):
    """Return each line of the file as (entity ID, command, value)."""
    lines = Path(path).read_text().split("\n")[:-1]
    rows = (line.rpartition(" /* ")[0].split("\t") for line in lines)
    return [(entity_id, command, value[1:-1]) for entity_id, command, value in rows]


def export_quickstatements(run, **options):
    kge.export(run, "quickstatements", "out.qs", **{"recheck": False} | options)
    return read_quickstatements("out.qs")


def read_json_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().split(b"\n")[:-1]]


def load_decisions(run):
    """Return the accepted term, or False for a rejection, by entity ID and proposed value."""
    with run.open_store() as store, store.engine.connect() as connection:
        rows = connection.exec_driver_sql("SELECT entity, value, accepted, result FROM decisions")
        return {(row.entity, row.value): row.result if row.accepted else False for row in rows}
