"""Whole runs with each mix of sources, on items thinned to English and up to three other labels.

No item was seen by the trees that score it, or by a learned model. WikiKGE-10's items are scored
against its rated names, and corpus items against their hidden label.
"""

import random
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from common import get_data_path, open_scratch_directory, print_table, read_items

import kge
from kge.evaluation.benchmark_files import LANGUAGES, get_gold_path, read_gold, to_wikidata_language
from kge.evaluation.examples import get_hidden_term, thin_entity
from kge.evaluation.recorded import load_recorded_work_items
from kge.evaluation.scoring import get_benchmark_key
from kge.graph.masking import mask_for_evaluation
from kge.languages.variants import get_variant_match_key
from kge.transliteration.training_data import get_hash_percentile

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.recorded_source import RecordedLlm, RecordedTranslation, write_recorded_source

CORPUS_LANGUAGES = "de es fr it pl sw tr hu lv ru uk el ar he fa ur hi bn ta th ka hy ja ko zh"
CORPUS_ITEMS_PER_LANGUAGE = 300
WORK_PROPERTIES = {"P50", "P57", "P175", "P161", "P136"}  # Creators, cast and genre.
PLACE_PROPERTIES = {"P131", "P17"}
MIXES = {
    "offline": [],
    "GPT-4": ["gpt-4"],
    "GPT-3": ["gpt-3"],
    "translation and search": ["m-nta"],
    "GPT-4, translation and search": ["m-nta", "gpt-4"],
    "recorded wrong names": ["wrong"],
    "misspelled names": ["misspelled"],
    "other items' names": ["shuffled"],
    "GPT-4 and recorded wrong names": ["gpt-4", "wrong"],
}


class Outcome(NamedTuple):
    language: str
    entity_type: str
    confidence: float
    is_correct: bool


def get_entity_type(entity):
    if entity.is_human:
        return "people"
    if entity.english_label[:1].islower():
        return "common nouns"
    if entity.published or WORK_PROPERTIES & entity.statements.keys():
        return "works"
    return "places" if PLACE_PROPERTIES & entity.statements.keys() else "other"


def read_test_items():
    """Return, by ID, each item that no learned model has seen, as an entity and as JSON."""
    gold_files = get_data_path("wikikge10/names/gold").iterdir()
    benchmark_ids = set().union(*map(read_gold, gold_files))
    corpus_files = sorted(f"corpus/{path.name}" for path in get_data_path("corpus").glob("items-*"))
    items = {
        item["id"]: item
        for path in ["wikikge10/entities.jsonl.gz", *corpus_files]
        for item in read_items(path)
        if item["id"] in benchmark_ids or get_hash_percentile(item["id"]) < 10
    }
    return {entity.id: (entity, items[entity.id]) for entity in kge.read(list(items.values()))}


def hide_language(entity, item, language, rng):
    """Return the entity, and its JSON without `language` and with few other languages."""
    thinned = thin_entity(mask_for_evaluation(entity, [language]), language, 3, rng)
    return entity, item | {
        field: {key: item[field][key] for key in getattr(thinned, field)}
        for field in ("labels", "descriptions", "aliases", "sitelinks")
    }


def load_benchmark(test_items, rng):
    """Return the items and their correct keys by language, and the labels of each source."""
    names_directory = get_data_path("wikikge10/names")
    items_by_language = defaultdict(list)
    labels_by_source = defaultdict(lambda: defaultdict(dict))
    for benchmark_language in sorted(set(LANGUAGES) - {"en"}):
        language = to_wikidata_language(benchmark_language)
        gold_by_id = read_gold(get_gold_path(names_directory, benchmark_language))
        all_names = [name for gold in gold_by_id.values() for name in gold.correct_values[:1]]
        for item in load_recorded_work_items(
            names_directory, benchmark_language, include_existing=False
        ):
            entity, raw_item = test_items.get(item.entity.id, (None, None))
            gold = gold_by_id.get(item.entity.id)
            if not (entity and gold and gold.correct_values and "en" in entity.labels):
                continue
            correct_keys = set(map(get_benchmark_key, gold.correct_values))
            items_by_language[language].append(
                (*hide_language(entity, raw_item, language, rng), correct_keys)
            )
            labels = {
                result.source: [vote.value for vote in result.votes if vote.field == "label"]
                for result in item.results
            }
            labels |= {source: labels[source][:1] for source in ("gpt-4", "gpt-3")}
            votes = [vote.value for result in item.results for vote in result.votes]
            wrong = [name for name in votes if get_benchmark_key(name) not in correct_keys]
            name = gold.correct_values[0]
            index = rng.randrange(len(name))
            labels["misspelled"] = [name[:index] + name[index] + name[index:]]
            labels["wrong"] = [rng.choice(wrong)] if wrong else labels["misspelled"]
            labels["shuffled"] = [rng.choice(all_names)]
            for source, values in labels.items():
                labels_by_source[source][entity.id][language] = values
    return items_by_language, labels_by_source


def run_mix(items_by_language, labels_by_source, get_key):
    """Run `offline` and the recorded sources, one language at a time."""
    outcomes = []
    with open_scratch_directory() as directory:
        sources = {
            source: write_recorded_source(
                directory / source,
                labels,
                RecordedTranslation if source == "m-nta" else RecordedLlm,
            )
            for source, labels in labels_by_source.items()
        }
        for language, items in items_by_language.items():
            items_by_id = {entity.id: (entity, keys) for entity, _, keys in items}
            run = kge.enhance(
                [item for _, item, _ in items],
                language,
                config={"extends": "offline", "sources": sources, "workers": {"count": 0}},
                run=directory / language,
            )
            for proposal in run.proposals():
                entity, correct_keys = items_by_id[proposal.entity]
                is_correct = get_key(proposal.value, language) in correct_keys
                outcomes.append(
                    Outcome(language, get_entity_type(entity), proposal.confidence, is_correct)
                )
    return outcomes


def format_precision(outcomes):
    correct_count = sum(outcome.is_correct for outcome in outcomes)
    return f"{correct_count / len(outcomes):.0%} of {len(outcomes)}" if outcomes else "none"


def print_calibration(outcomes_by_mix, attribute):
    confident = {
        mix: [outcome for outcome in outcomes if outcome.confidence >= 0.8]
        for mix, outcomes in outcomes_by_mix.items()
    }
    groups = sorted(
        {getattr(entry, attribute) for entries in confident.values() for entry in entries}
    )
    rows = [
        [mix, format_precision(outcomes)]
        + [
            format_precision([entry for entry in outcomes if getattr(entry, attribute) == group])
            for group in groups
        ]
        for mix, outcomes in confident.items()
    ]
    print_table(["Correct from 0.8", "all", *groups], rows)


def measure_benchmark(test_items, rng):
    items_by_language, labels_by_source = load_benchmark(test_items, rng)
    outcomes_by_mix, rows = {}, []
    for mix, sources in MIXES.items():
        outcomes = outcomes_by_mix[mix] = run_mix(
            items_by_language,
            {source: labels_by_source[source] for source in sources},
            lambda name, _: get_benchmark_key(name),
        )
        alone_count = sum(
            get_benchmark_key(max(labels, key=labels.count)) in correct_keys
            for source in sources[:1]
            for language, items in items_by_language.items()
            for entity, _, correct_keys in items
            if (labels := labels_by_source[source][entity.id][language])
        )
        correct_count = sum(outcome.is_correct for outcome in outcomes)
        rows.append([mix, alone_count, correct_count, format_precision(outcomes)])
    item_count = sum(map(len, items_by_language.values()))
    print_table([f"{item_count} items", "First source alone", "kge", "Precision"], rows)
    print_calibration(outcomes_by_mix, "language")
    print_calibration(outcomes_by_mix, "entity_type")


def measure_corpus(test_items, rng):
    items_by_language = {}
    for language in CORPUS_LANGUAGES.split():
        eligible = (
            (entity, item)
            for entity, item in test_items.values()
            if get_hash_percentile(entity.id) < 10 and {"en", language} <= entity.labels.keys()
        )
        items_by_language[language] = [
            (
                *hide_language(entity, item, language, rng),
                {get_variant_match_key(get_hidden_term(entity, language, "label"), language)},
            )
            for entity, item in rng.sample(list(eligible), CORPUS_ITEMS_PER_LANGUAGE)
        ]
    outcomes = {"offline, corpus": run_mix(items_by_language, {}, get_variant_match_key)}
    print(
        f"Corpus items at the default threshold: {format_precision(outcomes['offline, corpus'])}\n"
    )
    print_calibration(outcomes, "language")
    print_calibration(outcomes, "entity_type")


def main():
    test_items = read_test_items()
    measure_benchmark(test_items, random.Random(0))
    measure_corpus(test_items, random.Random(0))


if __name__ == "__main__":
    main()
