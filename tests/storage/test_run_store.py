import pickle
from pathlib import Path

import pytest

from kge.ranking.ranker import RankingResult
from kge.storage.chunk import Chunk
from kge.storage.report_repository import ReportRepository
from kge.storage.rows import ResultRows
from kge.storage.run_directory import open_exclusive_store
from kge.storage.state import RunState
from kge.terms import Entity, Gap, SourceResult, Vote, WorkItem
from tests.run_helpers import make_addition


@pytest.mark.parametrize("label_count", [1, 200], ids=["uncompressed", "compressed"])
def test_rerank_replaces_proposals_and_keeps_work_item(label_count):
    entity = Entity("Q1", {f"x-{index}": "Köln" for index in range(label_count)})
    result = SourceResult("nllb", "mt", "de", (Vote("de", "label", "Köln"),))
    work_item = WorkItem(entity, (Gap("de", ("label", "alias")),), (result,))
    label, alias = make_addition("Q1", "Köln"), make_addition("Q1", "Koeln", "alias")
    state = RunState({}, {}, {}, [])
    with open_exclusive_store(Path("run")) as store:
        for chunk, proposal, rank_only in (
            (Chunk(positions_by_id={"Q1": 1}), label, False),
            (Chunk(work_items_by_position={1: work_item}), alias, True),
        ):
            rows = ResultRows(1, work_item, RankingResult((proposal,), ()), rank_only=rank_only)
            store.save_chunk(state, chunk, [pickle.loads(pickle.dumps(rows))])
        assert list(store.iter_work_item_pages({"nllb": "generic"})) == [{1: work_item}]
        with ReportRepository.open(store) as repository:
            assert repository.sample_proposals(10) == [alias]
            assert set(repository.count_gaps_with_candidates()) == {
                ("de", "label"),
                ("de", "alias"),
            }


def test_copied_state_is_counted_independently():
    state = RunState({}, {}, {}, [], counts={"input": {"entities": 1}}, notices={"bad": ["a"]})
    copy = state.copy()
    copy.add_counts({("input", "entities"): 1})
    copy.add_notices([("bad", "b")])
    assert (state.counts, state.notices) == ({"input": {"entities": 1}}, {"bad": ["a"]})
    assert (copy.counts, copy.notices) == ({"input": {"entities": 2}}, {"bad": ["a", "b"]})
