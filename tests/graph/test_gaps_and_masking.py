import pytest

from kge.graph.gaps import find_gaps, get_special_kind
from kge.graph.masking import build_request, mask_for_evaluation
from kge.terms import Entity, Gap, NativeName
from tests.helpers import expand_language_keys

ENTITY = Entity(
    "Q1",
    labels=expand_language_keys({"en mul zh zh-hant yue nb no": "x"}),
    descriptions=expand_language_keys({"en zh zh-cn": "x"}),
    aliases=expand_language_keys({"en zh mul": ("x",)}),
    sitelinks=expand_language_keys({"enwiki zhwiki zhwikiquote nowiki": "x"}),
    native_names=(NativeName("zh-tw", "x", "P1705"),),
)


def test_find_gaps_skips_existing_labels_unless_aliases_are_requested():
    assert find_gaps(ENTITY, ["de", "en"], {"label"}) == (Gap("de", ("label",)),)
    assert find_gaps(ENTITY, ["en"], {"alias"}) == (Gap("en", ("label", "alias")),)


@pytest.mark.parametrize(
    ("entity", "expected_kind"),
    [
        (Entity("Q1", classes=("Q5", "Q13442814")), "scholarly article"),
        (Entity("Q1", {"en": "Template:Infobox"}), "template"),
        (Entity("Q1", {"en": "Category: A Novel"}), None),
        (Entity("Q1", descriptions={"en": "Wikimedia disambiguation page"}), "disambiguation"),
    ],
)
def test_special_kind_is_detected_from_class_label_or_description(entity, expected_kind):
    assert get_special_kind(entity) == expected_kind


def test_request_masks_terms_in_the_requested_language():
    masked_entity = build_request(ENTITY, (Gap("zh", ("label",)),), {}).entity
    assert "zh" not in {*masked_entity.labels, *masked_entity.descriptions, *masked_entity.aliases}
    assert "zh-hant" not in masked_entity.labels  # It repeats the masked label.
    assert "zh-cn" in masked_entity.descriptions
    assert "zhwiki" in masked_entity.sitelinks


def test_evaluation_masks_variants_sitelinks_and_mul():
    assert mask_for_evaluation(ENTITY, ["zh-hans", "nb"]) == Entity(
        "Q1", expand_language_keys({"en yue": "x"}), {"en": "x"}, {"en": ("x",)}, {"enwiki": "x"}
    )
