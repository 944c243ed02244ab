"""Accuracy and speed of t5-small on real entities whose German and French labels are hidden."""

import json
import os
import re
import subprocess
from functools import partial

import ctranslate2
import tomli_w
import transformers
from common import measure_seconds, open_scratch_directory, print_table, read_items, remove_terms
from timing import KGE_COMMAND

import kge
from kge.languages.text import get_match_key
from kge.models import hub
from kge.sources.markers import select_markers
from kge.sources.sentences import SentenceBuilder
from kge.terms import Request

MODEL = "google-t5/t5-small"
TARGET_LANGUAGES = {"de": "German", "fr": "French"}
T5_SOURCE = {"type": "translation", "model": MODEL, "device": "cpu"}
# No confidence threshold, since the baseline has none.
T5_CONFIG = {"sources": {"t5": T5_SOURCE}, "ranking": {"min_confidence": 0}}


def load_test_set():
    """Return items without target-language terms, and their labels by entity ID and language."""
    items = read_items("wikikge10/entities.jsonl.gz")
    expected_labels = {
        (item["id"], language): item["labels"][language]["value"]
        for item in items
        for language in TARGET_LANGUAGES
        if language in item["labels"]
    }
    for item in items:
        remove_terms(item, {*TARGET_LANGUAGES, "mul"})
    return items, expected_labels


def translate_with_baseline(items, device="cpu"):
    """Follow CTranslate2's guide (beam 2, whole sentences), with int8 and batches of 32."""
    directory = hub.get_converted_model(hub.fetch_model(MODEL), "int8", hub.convert_transformers)
    translator = ctranslate2.Translator(
        str(directory), device, compute_type="int8", intra_threads=os.cpu_count()
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub.fetch_model(MODEL))
    sentence_builder, keys, token_lists = SentenceBuilder(None), [], []
    for entity in kge.read(items):
        sentence = sentence_builder.build_for_name(entity.labels["en"], Request(entity, ()), "en")
        for language, language_name in TARGET_LANGUAGES.items():
            prompt = (
                f"translate English to {language_name}: {select_markers('')[0].mark_span(sentence)}"
            )
            keys.append((entity.id, language))
            token_lists.append(tokenizer.convert_ids_to_tokens(tokenizer.encode(prompt)))
    labels = {}
    results = translator.translate_batch(token_lists, max_batch_size=32)
    for key, result in zip(keys, results, strict=True):
        translation = tokenizer.decode(tokenizer.convert_tokens_to_ids(result.hypotheses[0]))
        if match := re.search(r"\[(.+?)\]", translation):
            labels[key] = match[1]
    return labels


def enhance_with_api(items, config):
    with open_scratch_directory() as directory:
        run = kge.enhance(items, list(TARGET_LANGUAGES), config=config, run=directory / "run")
        return {
            (proposal.entity, proposal.language): proposal.value for proposal in run.proposals()
        }


def enhance_with_cli(items):
    with open_scratch_directory() as directory:
        (directory / "t5.toml").write_text(tomli_w.dumps(T5_CONFIG))
        (directory / "items.jsonl").write_text("\n".join(map(json.dumps, items)))
        options = ["--to", "de,fr", "--config", "t5.toml", "--run", "run"]
        command = [*KGE_COMMAND, "enhance", "items.jsonl", *options]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)


def format_accuracy(labels, expected_labels, languages=TARGET_LANGUAGES):
    outcomes = [
        get_match_key(labels.get((entity_id, language), "")) == get_match_key(expected)
        for (entity_id, language), expected in expected_labels.items()
        if language in languages
    ]
    return f"{sum(outcomes) / len(outcomes):.1%}"


def print_accuracy(items, expected_labels):
    english_labels = {item["id"]: item["labels"]["en"]["value"] for item in items}
    labels_by_system = {
        "Copy the English label": {key: english_labels[key[0]] for key in expected_labels},
        "CTranslate2 baseline": translate_with_baseline(items),
        "kge, t5-small alone": enhance_with_api(items, T5_CONFIG),
        "kge, t5-small and the graph": enhance_with_api(items, T5_CONFIG | {"extends": "offline"}),
    }
    columns = ["de"], ["fr"], TARGET_LANGUAGES
    rows = [
        [system, *(format_accuracy(labels, expected_labels, languages) for languages in columns)]
        for system, labels in labels_by_system.items()
    ]
    print(f"{len(expected_labels)} hidden labels of {len(items)} entities")
    print_table(["Accuracy", "de", "fr", "both"], rows)


def print_speed(items):
    rows = []
    for subset in (items[-140:], items):
        baseline_seconds = measure_seconds(partial(translate_with_baseline, subset), 2)
        api_seconds = measure_seconds(partial(enhance_with_api, subset, T5_CONFIG), 2)
        cli_seconds = measure_seconds(partial(enhance_with_cli, subset), 2)
        speedups = (f"{baseline_seconds / seconds:.1f}" for seconds in (api_seconds, cli_seconds))
        rows.append([len(TARGET_LANGUAGES) * len(subset), f"{baseline_seconds:.1f} s", *speedups])
    print_table(["Sentences", "Baseline", "kge.enhance, speedup", "kge enhance, speedup"], rows)


def main():
    items, expected_labels = load_test_set()
    print_accuracy(items, expected_labels)
    print_speed(items)


if __name__ == "__main__":
    main()
