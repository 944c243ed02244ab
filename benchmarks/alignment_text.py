"""`kge align text` on the PUD sentences that have one entity of the same type on each side."""

import random
from functools import cache
from statistics import mean
from typing import NamedTuple

import numpy as np
from common import get_data_path, print_table
from msgspec.structs import replace

from kge.align.corpus import read_sentence_pairs
from kge.align.records import MatchCounts, Sentence
from kge.align.settings import DEFAULT_THRESHOLDS, TEXT_PAPER_PRESET, AlignmentMethod
from kge.align.span_aligner import SpanAligner
from kge.align.span_finder import SpanFinder

LANGUAGES = ("de", "ru", "zh")
SHUFFLE_COUNT = 5
# For tuning the finder: the number of names without a counterpart per name that has one.
ABSENT_NAME_RATIO = 0.2
THRESHOLD_GRID = np.arange(0.2, 0.96, 0.05).round(2).tolist()
# The indices of the sentences that are concatenated on the source side and on the target side.
TASKS = {
    "joined": ((0, 1, 2, 3), (0, 1, 2, 3)),
    "unmatched": ((0, 1, 2, 3), (1, 2, 3, 4)),
    "repeated": ((0, 1, 0, 2), (0, 0, 1, 2)),
    "repeated in the target": ((0, 1, 2), (0, 0, 1, 2)),
}


class FinderResult(NamedTuple):
    outcomes: list[tuple[float, bool]]  # The score of each span found, and whether it is exact.
    false_positive_scores: list[float]  # Scores of the spans found in unrelated sentences.
    sentence_count: int


@cache
def load_sentence_pairs(language, split):
    """Return the even pairs for the split "tuning", and the odd pairs for "test"."""
    paths = (get_data_path(f"parallel/pud.{code}.iob2.gz") for code in ("en", language))
    first_index = 1 if split == "test" else 0
    return [
        (source, target)
        for source, target in list(read_sentence_pairs(*paths))[first_index::2]
        if len(source.spans) == len(target.spans) == 1
        and source.spans[0].type == target.spans[0].type
    ]


def concatenate_sentences(sentences):
    text, spans = "", []
    for sentence in sentences:
        (span,) = sentence.spans
        spans.append(replace(span, start=span.start + len(text), end=span.end + len(text)))
        text += sentence.text + " "
    return Sentence(text, tuple(spans))


def iter_expected_links(source_indices, target_indices):
    """Yield the positions of equal indices. Repetitions on both sides are paired in order."""
    for source_position, index in enumerate(source_indices):
        positions = [position for position, other in enumerate(target_indices) if other == index]
        if source_indices.count(index) > 1:
            positions = [positions[source_indices[:source_position].count(index)]]
        yield from ((source_position, target_position) for target_position in positions)


@cache
def build_examples(task, language, split):
    """Return pairs of concatenated sentences, each with its expected pairs of spans."""
    rng, examples = random.Random(0), []
    source_indices, target_indices = TASKS[task]
    pairs, window_size = load_sentence_pairs(language, split), max(target_indices) + 1
    for _ in range(SHUFFLE_COUNT):
        shuffled_pairs = rng.sample(pairs, len(pairs))
        for start in range(0, len(pairs) - window_size + 1, window_size):
            sources, targets = zip(*shuffled_pairs[start : start + window_size], strict=True)
            target_order = rng.sample(target_indices, len(target_indices))
            source = concatenate_sentences(sources[index] for index in source_indices)
            target = concatenate_sentences(targets[index] for index in target_order)
            expected_links = iter_expected_links(source_indices, target_order)
            expected_pairs = {
                (source.spans[source_position], target.spans[target_position])
                for source_position, target_position in expected_links
            }
            examples.append(((source, target), expected_pairs))
    return examples


def compute_aligner_f1(aligner, task, language, split):
    sentence_pairs, expected_sets = zip(*build_examples(task, language, split), strict=True)
    correct_count = missed_count = spurious_count = 0
    for links, expected_pairs in zip(aligner(sentence_pairs), expected_sets, strict=True):
        pairs = {(link.source, link.target) for link in links}
        correct_count += len(pairs & expected_pairs)
        missed_count += len(expected_pairs - pairs)
        spurious_count += len(pairs - expected_pairs)
    return MatchCounts(correct_count, missed_count, spurious_count).f1


def tune_aligner_threshold(method):
    aligner = SpanAligner(method)
    cached_scorer = cache(aligner.scorer)  # The scores do not depend on the threshold.
    aligner.scorer = lambda groups: cached_scorer(
        tuple((tuple(sources), tuple(targets)) for sources, targets in groups)
    )

    def compute_mean_f1(threshold):
        aligner.threshold = threshold
        return mean(
            compute_aligner_f1(aligner, task, language, "tuning")
            for task in TASKS
            for language in LANGUAGES
        )

    return max(THRESHOLD_GRID, key=compute_mean_f1)


def evaluate_aligners():
    paper_method = AlignmentMethod(**TEXT_PAPER_PRESET, paper=True)
    methods = {
        name: AlignmentMethod(scorer=name) for name in DEFAULT_THRESHOLDS if name != "main-labels"
    }
    methods["--paper"] = paper_method
    methods["--paper, tuned"] = paper_method.model_copy(
        update={"threshold": tune_aligner_threshold(paper_method)}
    )
    rows = []
    for name, method in methods.items():
        aligner = SpanAligner(method)
        cells = [
            " / ".join(
                f"{compute_aligner_f1(aligner, task, code, 'test'):.3f}" for code in LANGUAGES
            )
            for task in TASKS
        ]
        tuned_threshold = "" if method.paper or name == "random" else tune_aligner_threshold(method)
        rows.append([name, aligner.threshold, tuned_threshold, *cells])
    print_table([f"F1, {' / '.join(LANGUAGES)}", "Threshold", "Best in tuning", *TASKS], rows)


def run_finder(finder, language, split, *, has_tokens=True):
    """Search for each source span in its translation, and in an unrelated sentence."""
    sources, targets = zip(*load_sentence_pairs(language, split), strict=True)
    unmarked = [
        Sentence(target.text, tokens=target.tokens if has_tokens else ()) for target in targets
    ]
    link_lists = finder(list(zip(sources, unmarked, strict=True)))
    outcomes = [
        (link.score, (link.target.start, link.target.end) == (expected.start, expected.end))
        for links, target in zip(link_lists, targets, strict=True)
        for link, expected in zip(links, target.spans, strict=False)
    ]
    unrelated_link_lists = finder(list(zip(sources, unmarked[50:] + unmarked[:50], strict=True)))
    false_positive_scores = [link.score for links in unrelated_link_lists for link in links]
    return FinderResult(outcomes, false_positive_scores, len(sources))


def compute_finder_f1(result, threshold):
    accepted = [is_exact for score, is_exact in result.outcomes if score >= threshold]
    false_positive_count = sum(score >= threshold for score in result.false_positive_scores)
    spurious_count = accepted.count(False) + ABSENT_NAME_RATIO * false_positive_count
    return MatchCounts(sum(accepted), result.sentence_count - sum(accepted), spurious_count).f1


def evaluate_finders():
    rows = []
    for scorer in ("combined", "lexical"):
        finder = SpanFinder(AlignmentMethod(scorer=scorer))
        results = [run_finder(finder, language, "test") for language in LANGUAGES]
        results.append(run_finder(finder, "zh", "test", has_tokens=False))
        rates = [
            sum(is_exact for _, is_exact in result.outcomes) / result.sentence_count
            for result in results
        ]
        rates.append(
            mean(len(result.false_positive_scores) / result.sentence_count for result in results)
        )
        default_threshold, finder.threshold = finder.threshold, 0
        tuning_results = [run_finder(finder, language, "tuning") for language in LANGUAGES]
        tuned_threshold = max(
            THRESHOLD_GRID,
            key=lambda value: sum(compute_finder_f1(result, value) for result in tuning_results),
        )
        rows.append(
            [scorer, default_threshold, tuned_threshold, *(f"{rate:.1%}" for rate in rates)]
        )
    columns = [*LANGUAGES, "zh, no tokens", "Found in another sentence"]
    print_table(["Exact span", "Threshold", "Best in tuning", *columns], rows)


def main():
    sentence_counts = {code: len(load_sentence_pairs(code, "test")) for code in LANGUAGES}
    print("Held-out sentences:", sentence_counts)
    evaluate_aligners()
    evaluate_finders()


if __name__ == "__main__":
    main()
