"""The names that the recorded systems and kge give for XC-Translate's examples."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from kge.concurrency import run_blocking
from kge.config.schema import Config
from kge.evaluation.batch_ranking import iter_top_proposals
from kge.evaluation.examples import keep_sources, query_sources
from kge.evaluation.xc_translate.examples import SYSTEM_NAMES, NameExample
from kge.evaluation.xc_translate.sentences import build_result
from kge.languages.text import get_match_key
from kge.pipeline.ranker_factory import create_estimator
from kge.ranking.reliability_measurement import measure_reliabilities
from kge.sources.registry import load_source_class
from kge.terms import Gap, SourceResult, WorkItem

# The recorded systems that each of kge's rows ranks, in addition to the `offline` sources.
_MIXES = ((), ("nllb",), ("gpt-4",), ("nllb", "gpt-4"))


class Outcome(NamedTuple):
    """One system's result for one example."""

    accuracy: float  # 0 or 1 for a name, and the share of correct ones for sentences.
    is_proposed: bool


def compute_outcomes(examples: Sequence[NameExample], config: Config) -> dict[str, list[Outcome]]:
    """Return the outcomes of `examples`, which have one language, by the name of the system."""
    results_by_system = {
        system: [
            build_result(system, example.entity.english_label, example.sentences)
            for example in examples
        ]
        for system in SYSTEM_NAMES
    }
    outcomes = {}
    for system, name in SYSTEM_NAMES.items():
        outcomes[f"{name} sentence"] = [_score_sentences(example, system) for example in examples]
        outcomes[f"{name} name"] = list(
            map(_score_votes, examples, results_by_system[system], strict=True)
        )

    gaps = (Gap(examples[0].sentences[0].language, ("label",)),)
    offline_items = run_blocking(
        query_sources(config, [WorkItem(example.entity, gaps) for example in examples])
    )
    for systems in _MIXES:
        recorded = [results_by_system[system] for system in systems]
        work_items = [
            replace(item, results=(*item.results, *results))
            for item, *results in zip(offline_items, *recorded, strict=True)
        ]
        if systems:
            work_items = _query_judges(work_items, config)
        name = " + ".join(["kge", *map(SYSTEM_NAMES.__getitem__, systems)])
        outcomes[name] = _score_ranking(examples, work_items, config)
    return outcomes


def _score_sentences(example: NameExample, system: str) -> Outcome:
    keys = (get_match_key(sentence.outputs[system]) for sentence in example.sentences)
    matches = (any(expected in key for expected in example.expected_keys) for key in keys)
    return Outcome(fmean(matches), is_proposed=True)


def _score_votes(example: NameExample, result: SourceResult) -> Outcome:
    top_keys = Counter(get_match_key(vote.value) for vote in result.votes).most_common(1)
    is_correct = any(key in example.expected_keys for key, _ in top_keys)
    return Outcome(is_correct, is_proposed=bool(top_keys))


def _query_judges(work_items: Sequence[WorkItem], config: Config) -> list[WorkItem]:
    judges = [
        name
        for name, settings in config.sources.items()
        if load_source_class(settings.type).is_judge
    ]
    judge_config = keep_sources(config, judges)
    return run_blocking(query_sources(judge_config, work_items, has_recorded_votes=True))


def _score_ranking(
    examples: Sequence[NameExample], work_items: Sequence[WorkItem], config: Config
) -> list[Outcome]:
    estimator = create_estimator(config, {})
    reliabilities = measure_reliabilities(work_items, estimator)
    top_proposals = iter_top_proposals(work_items, ["label"], config, estimator, reliabilities)
    return [
        Outcome(
            get_match_key(proposal.value) in example.expected_keys,
            is_proposed=(proposal.confidence or 0) >= config.ranking.min_confidence,
        )
        if proposal
        else Outcome(0, is_proposed=False)
        for example, proposal in zip(examples, top_proposals, strict=True)
    ]
