"""Bulk decisions bypass the checks of single ones, so they are compared on random runs."""

import random
from contextlib import suppress

import pytest

import kge
from kge.errors import DecisionError
from kge.storage.decision_repository import DecisionRepository
from tests.helpers import make_item
from tests.run_helpers import create_run, get_key, load_decisions, make_addition

LABELS, DESCRIPTIONS = ("Au", "Berg", "Celle", "Damm"), ("Dorf", "Stadt", "Weiler")
ITEMS = [make_item(f"Q{number}", {"en": f"Town {number}"}) for number in range(1, 13)]


def generate_proposals(rng):
    """Return proposals with so few values that many pairs conflict."""
    return [
        make_addition(item["id"], rng.choice(values), field, round(rng.uniform(0.5, 1), 1))
        for item in ITEMS
        for field, values in (("label", LABELS), ("description", DESCRIPTIONS), ("alias", ["Eck"]))
        if rng.random() < 0.9
    ]


def generate_choice(proposal, rng):
    values = DESCRIPTIONS if proposal.field == "description" else (*LABELS, "Eck")
    status = rng.choice(["accepted", "accepted", "rejected"])
    return kge.Choice(get_key(proposal), status, rng.choice([None, rng.choice(values)]))


def load_undecided_keys(decision_store, review_filter):
    with DecisionRepository.open(decision_store.run_store) as repository:
        return repository.load_matching_keys(review_filter)


@pytest.mark.usefixtures("store_backend")
@pytest.mark.parametrize("seed", range(3))
def test_accept_all_saves_exactly_what_single_decisions_allow(seed):
    rng = random.Random(seed)
    proposals = generate_proposals(rng)
    run = create_run(ITEMS, proposals)
    with kge.open_ledger(run) as decision_store:
        for proposal in rng.sample(proposals, 10):
            with suppress(DecisionError):
                decision_store.decide([generate_choice(proposal, rng)])
        for review_filter in (kge.Filter("de", min_confidence=0.8), kge.Filter("de")):
            keys, decisions = (
                load_undecided_keys(decision_store, review_filter),
                load_decisions(run),
            )
            undone = decision_store.decide_all(review_filter, "rejected", expected=len(keys))
            decision_store.undo(undone.transaction_id)
            assert load_undecided_keys(decision_store, review_filter) == keys
            assert load_decisions(run) == decisions

            result = decision_store.decide_all(review_filter, "accepted", expected=len(keys))
            refused_keys = load_undecided_keys(decision_store, review_filter)
            assert len(refused_keys) == result.refused_count == len(keys) - result.saved_count
            for key in refused_keys:
                with pytest.raises(DecisionError):
                    decision_store.decide([kge.Choice(key, "accepted")])
        decision_store.run_store.finalize_proposals()  # Rebuilds the queue.
        assert load_undecided_keys(decision_store, kge.Filter("de")) == refused_keys
    assert kge.export(run, "wikibase-cli", "out.jsonl", recheck=False).dropped == {}


def test_bulk_decisions_and_their_undo_reach_later_runs():
    items = [make_item("Q1", {"en": "Ulm"}, sitelinks={"dewiki": "Ulm an der Donau"})]
    run = create_run(items, [make_addition("Q1", "Ulm an der Donau")])
    with kge.open_ledger(run) as decision_store:
        result = decision_store.decide_all(kge.Filter("de"), "accepted", expected=1)
        assert load_decisions(create_run(items, [], run="second")) == load_decisions(run) != {}
        decision_store.undo(result.transaction_id)
    assert load_decisions(create_run(items, [], run="third")) == {}
