import json

import pytest

import kge
from kge.errors import InputError
from tests.helpers import make_item, run_cli, write_items

UNSEEN_ID = 900_000_000


def make_sentence(number, label, mention, nllb_name, gpt_name, **fields):
    names = {"nllb": nllb_name, "gpt-4": gpt_name}
    return {
        "entity": f"Q{UNSEEN_ID + number}",
        "types": ["Movie"],
        "split": "test",
        "language": "de",
        "source": f"Who directed {label}?",
        "targets": [{"mention": mention}],
        "outputs": {key: f"Wer führte bei „{name}“ Regie?" for key, name in names.items() if name},
    } | fields


SENTENCES = [
    make_sentence(1, "The Birds", "Die Vögel", "Die Vögel", "Die Vögel"),
    make_sentence(2, "Rear Window", "Das Fenster zum Hof", "Heckscheibe", "Das Fenster zum Hof"),
    make_sentence(3, "Jaws", "Der weiße Hai", "Kiefer", "Jaws"),
    make_sentence(4, "Rope", "Cocktail für eine Leiche", "Seil", "Seil"),
    make_sentence(4, "Rope", "La Corde", "Corde", "Corde", language="fr", split="validation"),
    make_sentence(5, "Vertigo", "Vertigo", "Schwindel", None),
    make_sentence(6, "Psycho", "Psycho", "Psycho", "Psycho"),
    make_sentence(7, "Marnie", "Marnie", "Marnie", "Marnie"),
]
ITEMS = [
    make_item(f"Q{UNSEEN_ID + number}", {"en": label, "de": "Der weiße Hai"})
    for number, label in enumerate(["The Birds", "Rear Window", "Jaws", "Rope", "Vertigo", "X"], 1)
]


def test_command_scores_only_unseen_entities_with_their_labels_hidden():
    paths = write_items("sentences.jsonl", SENTENCES), write_items("items.jsonl", ITEMS)
    result = json.loads(run_cli("evaluate", "xc-translate", *paths, "--json").stdout)
    accuracies = {name: system["overall"]["accuracy"] for name, system in result["systems"].items()}
    for name in ("kge + NLLB", "kge + GPT-4", "kge + NLLB + GPT-4"):
        assert 0 < accuracies.pop(name) <= 66.67  # No source has the third name.
    assert accuracies == {
        "NLLB sentence": 33.33,
        "NLLB name": 33.33,
        "GPT-4 sentence": 66.67,
        "GPT-4 name": 66.67,
        "kge": 0,
    }
    assert result["entities"] == {"de": 3, "fr": 0}
    assert result["left_out"]["de"] == {
        "in a split that kge was fitted on, in some language": 1,
        "no sentence with a reference and both systems' outputs": 1,
        "its English label is in none of its sentences": 1,
        "not among the supplied entities": 1,
    }


def test_sample_size_limits_the_entities_and_is_reported():
    path = write_items("sentences.jsonl", SENTENCES)
    text = kge.evaluate_xc_translate(path, ITEMS, languages="de", sample=2).format()
    assert "Entities scored: de 2." in text
    assert "Entities left out (over the sample size): de 1." in text


def test_error_gives_the_reasons_if_nothing_can_be_scored():
    with pytest.raises(InputError, match=r"was fitted on, in some language\): fr 1"):
        kge.evaluate_xc_translate(write_items("sentences.jsonl", SENTENCES), ITEMS, languages="fr")
