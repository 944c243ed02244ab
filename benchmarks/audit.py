"""The `offline` audit: the share of planted faults and of untouched labels that it flags.

The items are those that neither the spelling models nor the audit model saw.
"""

import random
from itertools import islice

from common import get_data_path, print_table
from msgspec.structs import replace

import kge
from kge.evaluation.fitting.audit_model import SCORING_PERCENTILES
from kge.evaluation.planted_faults import FAULTS_BY_FIELD, TYPOS, Target, plant_fault, replace_term
from kge.pipeline.ranker_factory import create_ranker
from kge.terms import Gap, WorkItem
from kge.transliteration.training_data import get_hash_percentile

LANGUAGES = ["de", "es", "ru", "ar"]
FAULTS = ["dropped letter", "doubled letter", "swapped letters", "qualifier", "wrong script"]
PLANTERS = TYPOS | FAULTS_BY_FIELD["label"]
UNTOUCHED_COUNT, PLANTED_COUNT = 1500, 300


def find_label_flags(entities, language):
    """Return each entity's label flag or None. Offline, votes only add evidence to a flag."""
    ranker = create_ranker(kge.load_config("offline", {"to": [language], "audit": True}))
    work_items = [WorkItem(entity, (Gap(language, ("label", "alias")),)) for entity in entities]
    return [
        next((flag for flag in result.proposals if flag.field == "label"), None)
        for result in ranker.rank_work_items(work_items, {})
    ]


def plant_faults(entities, language, fault):
    rng = random.Random(0)
    for entity in entities:
        target = Target(entity.labels[language], entity, language, rng)
        if label := plant_fault(PLANTERS[fault], target):
            yield replace_term(entity, language, "label", label)


def measure_language(entities, language):
    """Return the percentages flagged: of each fault, their mean, untouched, and as a typo."""
    rates = []
    for fault in FAULTS:
        faulty_entities = list(islice(plant_faults(entities, language, fault), PLANTED_COUNT))
        flags = find_label_flags(faulty_entities, language)
        rates.append(sum(map(bool, flags)) / len(flags))
    flags = list(filter(None, find_label_flags(entities, language)))
    typo_count = sum(flag.reasons[0].startswith("near miss") for flag in flags)
    rates += [sum(rates) / len(rates), len(flags) / len(entities), typo_count / len(entities)]
    return [f"{rate:.1%}" for rate in rates]


def main():
    paths = sorted(get_data_path("corpus").glob("items-*.jsonl.gz"))
    unseen_entities = [
        entity
        for entity in kge.read(paths)
        if get_hash_percentile(entity.id) in SCORING_PERCENTILES
    ]
    rows = []
    for language in LANGUAGES:
        entities = [entity for entity in unseen_entities if language in entity.labels]
        entities = entities[:UNTOUCHED_COUNT]
        without_sitelinks = [replace(entity, sitelinks={}) for entity in entities]
        rows += [
            [language, *measure_language(entities, language)],
            [f"{language}, no sitelinks", *measure_language(without_sitelinks, language)],
        ]
    print_table(["Language", *FAULTS, "mean", "untouched", "untouched, as a typo"], rows)


if __name__ == "__main__":
    main()
