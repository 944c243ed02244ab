"""The model calls that early stopping saves, and its effect on accuracy, on hidden labels.

The stopping rule was tuned on items with even IDs, so only odd IDs are used here.
`--llm` adds SmolLM2 on llama-server (see .ci/install-servers), on fewer items.
"""

import asyncio
import random
import sys
from itertools import batched
from pathlib import Path

from common import LABELS_FILE, get_data_path, open_scratch_directory, print_table
from msgspec.structs import replace

import kge
from kge.evaluation import benchmark_files
from kge.evaluation.calibration import fit_calibrations, score_held_out
from kge.evaluation.hidden import score_examples
from kge.evaluation.recorded import load_recorded_work_items
from kge.evaluation.sampling import draw_sample
from kge.languages.text import get_match_key
from kge.pipeline.early_stopping import StoppingRule
from kge.pipeline.ensemble import open_ensemble
from kge.pipeline.ranker_factory import create_estimator, create_ranker
from kge.terms import Gap, WorkItem

SOURCE_LANGUAGES = ["en", "de", "es", "fr"]
TRANSLATION_SOURCES = {
    "t5": {"type": "translation", "model": "google-t5/t5-small"},
    "flan": {
        "type": "translation",
        "model": "google/flan-t5-base",
        "from": SOURCE_LANGUAGES,
        "t5_from": SOURCE_LANGUAGES,
    },
}
MAX_RECORDED_VOTES = 7  # The paper translates from seven languages.
EARLY_STOPPING, ALL_SOURCES = "Early stopping", "All sources"
ACCURACY_COLUMNS = ["Top-1 accuracy", "Confidence 0.5 or more"]


def has_odd_id(entity):
    return int(entity.id[1:]) % 2 == 1


def format_ratio(numerator, denominator):
    return f"{numerator / denominator:.1%}" if denominator else "none"


def format_answered_and_precision(outcomes, min_confidence):
    """Summarize `outcomes`, which are pairs of a confidence and whether the label is correct."""
    accepted = [
        is_correct for confidence, is_correct in outcomes if (confidence or 0) >= min_confidence
    ]
    answered = format_ratio(len(accepted), len(outcomes))
    return f"{answered} at {format_ratio(sum(accepted), len(accepted))}"


def format_accuracy_cells(outcomes):
    correct_count = sum(is_correct for _, is_correct in outcomes)
    return format_ratio(correct_count, len(outcomes)), format_answered_and_precision(outcomes, 0.5)


async def run_and_count_calls(config, examples):
    """Return `examples` with source results, and the number of uncached model calls."""
    work_items = []
    async with open_ensemble(config) as ensemble:
        for batch in batched(examples, 1024):
            work_items += await ensemble.query_sources([example.work_item for example in batch])
    call_count = sum(
        runner.metrics["calls"]
        for runner in ensemble.runners
        if runner.source.family not in {"graph", "learned"}
    )
    completed = [
        example._replace(work_item=work_item)
        for example, work_item in zip(examples, work_items, strict=True)
    ]
    return completed, call_count


def evaluate_examples(examples, config):
    """Return table cells for the default weights, then for cross-validated calibration."""
    uncalibrated, calibrated = (
        [(scored.confidence, scored.is_correct) for scored in scored_examples]
        for scored_examples in (
            score_examples(examples, config, create_estimator(config, {}), {}),
            score_held_out(examples, config, fit_calibrations(examples, config)),
        )
    )
    bin_outcomes = [
        (confidence, is_correct)
        for confidence, is_correct in calibrated
        if 0.85 <= (confidence or 0) < 0.95
    ]
    bin_size = len(bin_outcomes)
    precision = format_ratio(sum(is_correct for _, is_correct in bin_outcomes), bin_size)
    mean_confidence = format_ratio(sum(confidence for confidence, _ in bin_outcomes), bin_size)
    return [
        *format_accuracy_cells(uncalibrated),
        format_answered_and_precision(calibrated, 0.9),
        f"{precision} of {bin_size:,}, predicted {mean_confidence}",
    ]


def compare_strategies(data_file, languages, sample_size, sources):
    overrides_by_strategy = {
        "Graph only": {},
        EARLY_STOPPING: {"sources": sources},
        ALL_SOURCES: {"sources": sources, "asking": {"everyone": True}},
    }
    configs = {
        strategy: kge.load_config("offline", {"to": languages}, overrides)
        for strategy, overrides in overrides_by_strategy.items()
    }
    entities = filter(has_odd_id, kge.read(get_data_path(data_file)))
    examples, _ = draw_sample(entities, configs[EARLY_STOPPING], "label", sample_size, "real")
    results, total_calls = [], 0
    with open_scratch_directory():
        for strategy, config in configs.items():
            # Each strategy repeats the cached calls of the previous one, so the counts accumulate.
            completed, call_count = asyncio.run(run_and_count_calls(config, examples))
            total_calls += call_count
            results.append((strategy, total_calls, evaluate_examples(completed, config)))
    print(
        f"{len(examples):,} labels of {data_file} in {', '.join(languages)}; {', '.join(sources)}"
    )
    calibrated_columns = ["Calibrated, 0.9 or more", "Calibrated, 0.85 to 0.95: precision"]
    print_table(
        ["Strategy", "Model calls", "Saved", *ACCURACY_COLUMNS, *calibrated_columns],
        [
            [
                strategy,
                f"{call_count:,}",
                format_ratio(total_calls - call_count, total_calls),
                *cells,
            ]
            for strategy, call_count, cells in results
        ],
    )


def list_vote_steps(work_item, rng):
    """Return `work_item` as it is after each vote, in random order: only sums were released."""
    pooled_result, *llm_results = (
        replace(result, votes=tuple(vote for vote in result.votes if vote.field == "label"))
        for result in work_item.results
    )
    votes = rng.sample(pooled_result.votes, min(MAX_RECORDED_VOTES, len(pooled_result.votes)))
    step_results = [
        (replace(pooled_result, votes=tuple(votes[:vote_count])),)
        for vote_count in range(len(votes) + 1)
    ]
    step_results.append((*step_results[-1], *llm_results))
    gaps = (Gap(work_item.gaps[0].language, ("label",)),)
    return [WorkItem(work_item.entity, gaps, results) for results in step_results]


def iter_recorded_items(items_per_language):
    """Yield WikiKGE-10's work items, each with the match keys of its correct names."""
    names_directory = get_data_path("wikikge10/names")
    for language in benchmark_files.LANGUAGES:
        gold = benchmark_files.read_gold(benchmark_files.get_gold_path(names_directory, language))
        work_items = load_recorded_work_items(
            names_directory, language, include_existing=False, gpt_versions=["gpt-4"]
        )
        eligible = [
            item for item in work_items if has_odd_id(item.entity) and item.entity.id in gold
        ]
        for work_item in eligible[:items_per_language]:
            yield work_item, set(map(get_match_key, gold[work_item.entity.id].correct_values))


def compare_on_recorded_answers(items_per_language):
    """Use the paper's NLLB, search and GPT-4 answers, without the graph sources."""
    config = kge.load_config("offline", {"ranking": {"min_confidence": 0}})
    ranker, rng = create_ranker(config), random.Random(0)
    vote_counts = {EARLY_STOPPING: 0, ALL_SOURCES: 0}
    outcomes_by_strategy = {EARLY_STOPPING: [], ALL_SOURCES: []}
    for work_item, correct_keys in iter_recorded_items(items_per_language):
        steps = list_vote_steps(work_item, rng)
        stopping_rule = StoppingRule(config.asking, frozenset())
        stopping_rule.start_source("m-nta")
        settled = stopping_rule.find_settled_languages(steps, [step.gaps for step in steps])
        last_index = len(steps) - 1
        stop_index = next(
            (index for index, languages in enumerate(settled) if languages), last_index
        )
        for strategy, index in ((EARLY_STOPPING, stop_index), (ALL_SOURCES, last_index)):
            vote_counts[strategy] += index
            (ranking,) = ranker.rank_work_items([steps[index]], {})
            outcomes = [
                (proposal.confidence, get_match_key(proposal.value) in correct_keys)
                for proposal in ranking.proposals
            ]
            outcomes_by_strategy[strategy] += outcomes or [(None, False)]
    label_count, total_votes = len(outcomes_by_strategy[ALL_SOURCES]), vote_counts[ALL_SOURCES]
    print(f"{label_count:,} labels of WikiKGE-10, from the paper's recorded answers")
    print_table(
        ["Strategy", "Votes", "Saved", *ACCURACY_COLUMNS],
        [
            [
                strategy,
                f"{vote_count:,}",
                format_ratio(total_votes - vote_count, total_votes),
                *format_accuracy_cells(outcomes_by_strategy[strategy]),
            ]
            for strategy, vote_count in vote_counts.items()
        ],
    )


def compare_with_llm():
    sys.path.insert(0, str(Path(__file__).parent.parent))
    from tests.servers import run_llama_server

    with open_scratch_directory() as directory, run_llama_server(directory) as server:
        llm = {"base_url": f"{server.url}/v1", "model": "smol", "concurrency": 4, "timeout": 600}
        compare_strategies(LABELS_FILE, ["de"], 130, TRANSLATION_SOURCES | {"llm": llm})


if __name__ == "__main__":
    if "--llm" in sys.argv:
        compare_with_llm()
    else:
        compare_strategies(LABELS_FILE, ["de", "fr"], 2500, TRANSLATION_SOURCES)
        compare_strategies("labels/classes.jsonl.gz", ["de"], 600, TRANSLATION_SOURCES)
        compare_on_recorded_answers(200)
