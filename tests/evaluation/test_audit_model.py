import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from kge.evaluation.fitting.audit_model import measure_rules
from kge.evaluation.planted_faults import TYPOS, Target, plant_fault
from kge.ranking.audit.model import load_audit_model
from kge.ranking.audit.typos import find_corrections
from kge.terms import Entity


def make_entity(index, label):
    return Entity(f"Q{index}", {"de": label, "en": "Oxford"}, sitelinks={"dewiki": label})


def test_rule_precision_falls_with_findings_on_untouched_labels():
    clean_entities = [make_entity(index, "Oxford") for index in range(100)]
    qualified_entities = [make_entity(index, "Oxford (Ohio)") for index in range(100, 110)]
    assert measure_rules(clean_entities)["disambiguator"]["de"] > 0.8
    assert measure_rules(clean_entities + qualified_entities)["disambiguator"]["de"] < 0.2


@pytest.mark.parametrize("kind", TYPOS)
@given(
    label=st.from_regex(r"[A-Z][a-zäß]{2,8}( [A-Z][a-z]{2,8})?", fullmatch=True),
    seed=st.integers(),
)
def test_corrections_are_single_edits_with_the_features_of_the_model(kind, label, seed):
    entity = Entity("Q1", {"en": label})
    typo = plant_fault(TYPOS[kind], Target(label, entity, "de", random.Random(seed))) or label
    for correction in find_corrections(typo, entity, "de", None):
        assert OSA.distance(correction.label.lower(), typo.lower()) == 1
        assert correction.features.keys() == set(load_audit_model().metadata.feature_names)
