"""Every scorer of `kge align labels`, on pools of alphabetically adjacent names."""

import csv
import gzip
import random
from collections import defaultdict
from functools import cache
from statistics import mean
from typing import NamedTuple

import numpy as np
from common import LABELS_FILE, get_data_path, print_table

import kge
from kge.align import scorers
from kge.align.matchers import MATCHERS, boost_by_margin
from kge.align.records import MatchCounts
from kge.align.scorers.embedding import CombinedScorer, EmbeddingScorer
from kge.align.scorers.lexical import LexicalScorer
from kge.align.scorers.subword import STRATEGIES, SubwordScorer
from kge.align.settings import DEFAULT_THRESHOLDS, AlignmentMethod
from kge.models.encoder import Encoder, EncoderSettings

TUNING_LANGUAGES = ("de", "ru", "ja")
SLAVIC_LANGUAGE_PAIRS = (("pl", "ru"), ("cs", "bg"), ("sl", "uk"))
ITEMS_PER_BLOCK = 250
TUNING_POOL_COUNT = 800
THRESHOLD_GRID = np.arange(0.3, 0.99, 0.02).round(2).tolist()


class Pool(NamedTuple):
    sources: list[str]
    targets: list[str]
    expected_pairs: set[tuple[str, str]]


class CachingEncoder:
    """Caches the last result of an encoder, so that consecutive scorers share it."""

    def __init__(self, encoder):
        self._encoder, self._names, self._result = encoder, None, None

    def embed_texts(self, names):
        return self._call_cached(self._encoder.embed_texts, names)

    def embed_tokens(self, names):
        return self._call_cached(self._encoder.embed_tokens, names)

    def _call_cached(self, method, names):
        if names != self._names:
            self._names, self._result = names, method(names)
        return self._result


def iter_pools(pairs, pool_size=4, shared_count=3):
    """Yield pools of `pool_size` names per side, of which `shared_count` have a counterpart."""
    rng, window_size = random.Random(0), 2 * pool_size - shared_count
    for start in range(0, len(pairs) - window_size + 1, window_size):
        window = pairs[start : start + window_size]
        sources = list(dict.fromkeys(source for source, _ in window[:pool_size]))
        targets = list(dict.fromkeys(target for _, target in window[-pool_size:]))
        rng.shuffle(sources)
        rng.shuffle(targets)
        yield Pool(sources, targets, set(window[pool_size - shared_count : pool_size]))


@cache
def load_label_sets():
    """Return the labels of each item, sorted by English label."""
    entities = kge.read(get_data_path(LABELS_FILE))
    label_sets = (entity.labels for entity in entities if "en" in entity.labels)
    return sorted(label_sets, key=lambda labels: labels["en"])


def build_wikidata_pools(language, split, **pool_options):
    """Blocks of items alternate between the splits "tuning" and "test", so they are disjoint."""
    label_sets, pools = load_label_sets(), []
    first_index = ITEMS_PER_BLOCK if split == "test" else 0
    for start in range(first_index, len(label_sets), 2 * ITEMS_PER_BLOCK):
        block = label_sets[start : start + ITEMS_PER_BLOCK]
        pairs = [(labels["en"], labels[language]) for labels in block if language in labels]
        pools += iter_pools(pairs, **pool_options)
    random.Random(0).shuffle(pools)
    return pools if split == "test" else pools[:TUNING_POOL_COUNT]


def build_slavic_pools():
    """Name each entity by the lemma of its most frequent mention."""
    path = get_data_path("parallel/slavic-names.tsv.gz")
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    names_by_id = defaultdict(dict)
    for row in sorted(rows, key=lambda row: int(row["count"])):
        if row["lemma"].strip():
            names_by_id[row["id"]][row["lang"]] = row["lemma"]
    pools = []
    for source_language, target_language in SLAVIC_LANGUAGE_PAIRS:
        pairs = [
            (names[source_language], names[target_language])
            for names in names_by_id.values()
            if source_language in names and target_language in names
        ]
        pools += iter_pools(sorted(pairs))
    return pools


def score_pools(scorer, pools):
    return scorer([(pool.sources, pool.targets) for pool in pools])


def compute_similarities(pools_by_task):
    """Return the similarity matrices by scorer name and task."""
    encoder = Encoder(EncoderSettings())
    encoder.load()
    labse = CachingEncoder(encoder)
    mbert = CachingEncoder(scorers.load_word_encoder(AlignmentMethod(scorer="subword-match")))
    matrices_by_scorer = defaultdict(dict)
    for task, pools in pools_by_task.items():
        scorers_by_name = {
            "combined": CombinedScorer(EmbeddingScorer(labse), LexicalScorer()),
            "cosine": EmbeddingScorer(labse),
            "euclidean": EmbeddingScorer(labse, euclidean=True),
            **{name: SubwordScorer(mbert, strategy) for name, strategy in STRATEGIES.items()},
            **{
                name: scorers.create_scorer(AlignmentMethod(scorer=name))
                for name in ("lexical", "main-labels", "random")
            },
        }
        for name, scorer in scorers_by_name.items():
            matrices_by_scorer[name][task] = score_pools(scorer, pools)
    return matrices_by_scorer


def count_matches(pools, matrices, matcher, threshold):
    correct_count = missed_count = spurious_count = 0
    for (sources, targets, expected_pairs), matrix in zip(pools, matrices, strict=True):
        indices = MATCHERS[matcher](matrix, threshold)
        pairs = {(sources[row], targets[column]) for row, column in indices}
        correct_count += len(pairs & expected_pairs)
        missed_count += len(expected_pairs - pairs)
        spurious_count += len(pairs - expected_pairs)
    return MatchCounts(correct_count, missed_count, spurious_count)


def compare_scorers(pools_by_task, matrices_by_scorer):
    def compute_f1_scores(matrices_by_task, split, threshold, matcher="greedy"):
        return [
            count_matches(pools, matrices_by_task[name, split], matcher, threshold).f1
            for (name, task_split), pools in pools_by_task.items()
            if task_split == split
        ]

    def tune_threshold(matrices_by_task):
        return max(
            THRESHOLD_GRID,
            key=lambda threshold: sum(compute_f1_scores(matrices_by_task, "tuning", threshold)),
        )

    def format_test_scores(matrices_by_task, threshold, matcher="greedy"):
        *tuned, chinese, slavic = compute_f1_scores(matrices_by_task, "test", threshold, matcher)
        return [f"{f1:.3f}" for f1 in (*tuned, mean(tuned), chinese, slavic)]

    rows = []
    for name, raw_scores in matrices_by_scorer.items():
        threshold = DEFAULT_THRESHOLDS[name].labels
        if name in scorers.BASELINE_SCORERS:
            rows.append([name, "", "", *format_test_scores(raw_scores, threshold), ""])
            continue
        scores = {
            task: list(map(boost_by_margin, matrices)) for task, matrices in raw_scores.items()
        }
        paper_mean = format_test_scores(raw_scores, threshold=0)[len(TUNING_LANGUAGES)]
        cells = format_test_scores(scores, threshold)
        rows.append([name, threshold, tune_threshold(scores), *cells, paper_mean])
        if name == "combined":
            cells = format_test_scores(scores, threshold, "optimal")
            rows.append([f"{name}, optimal", threshold, "", *cells, ""])
        if name == "cosine":
            threshold = tune_threshold(raw_scores)
            cells = format_test_scores(raw_scores, threshold)
            rows.append([f"{name}, no lead", threshold, threshold, *cells, ""])
    columns = [*TUNING_LANGUAGES, "Mean", "zh", "Slavic", "Mean with --paper"]
    print_table(["Scorer", "Threshold", "Best in tuning", *columns], rows)


def compare_pool_sizes():
    """Check that the default method does not rely on three of four names having a counterpart."""
    scorer, rows = scorers.create_scorer(AlignmentMethod()), []
    for pool_size, shared_count in ((1, 1), (1, 0), (2, 1), (4, 1), (4, 4), (8, 6)):
        pools = []
        for language in TUNING_LANGUAGES:
            options = {"pool_size": pool_size, "shared_count": shared_count}
            pools += build_wikidata_pools(language, "test", **options)[: 400 // pool_size]
        matrices = list(map(boost_by_margin, score_pools(scorer, pools)))
        counts = count_matches(pools, matrices, "greedy", DEFAULT_THRESHOLDS["combined"].labels)
        cells = counts.correct, counts.missed, counts.spurious
        rows.append([pool_size, shared_count, len(pools), *cells])
    header = ["Names per side", "With a counterpart", "Pools", "Correct", "Missed", "Spurious"]
    print_table(header, rows)


def main():
    pools_by_task = {
        (language, split): build_wikidata_pools(language, split)
        for language in TUNING_LANGUAGES
        for split in ("tuning", "test")
    }
    pools_by_task["zh", "test"] = build_wikidata_pools("zh", "test")[:500]
    pools_by_task["slavic", "test"] = build_slavic_pools()
    sizes = {name: len(pools) for (name, split), pools in pools_by_task.items() if split == "test"}
    print("Held-out pools:", sizes)
    compare_scorers(pools_by_task, compute_similarities(pools_by_task))
    compare_pool_sizes()


if __name__ == "__main__":
    main()
