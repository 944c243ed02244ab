"""Examples with known answers, grouped into simulated runs that each have a mix of sources."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from kge.concurrency import run_blocking
from kge.config.loading import load_config
from kge.evaluation.examples import query_sources
from kge.ranking.provenance import is_measured
from kge.terms import SourceResult, WorkItem

_JUDGE = "spelling"
# Small runs show the model how uncertain a reliability can be.
_RUN_SIZES = (6, 12, 25, 50, 100, 200)
# The probabilities with which a run lacks the judge, the learned sources and all built-in sources.
_JUDGE_DROP_RATE, _LEARNED_DROP_RATE, _BUILT_IN_DROP_RATE = 0.15, 0.08, 0.04


class Example(NamedTuple):
    work_item: WorkItem  # It has a single gap.
    correct_names: tuple[str, ...]
    # Whether people rated the names. If not, they are the graph's hidden names.
    is_rated: bool = False
    incorrect_names: tuple[str, ...] = ()  # Existing names that were rated as wrong.
    is_common_noun: bool = False

    @property
    def language(self) -> str:
        return self.work_item.gaps[0].language

    def replace_results(self, results: Iterable[SourceResult]) -> Example:
        return self._replace(work_item=replace(self.work_item, results=tuple(results)))


class SimulatedRun(NamedTuple):
    field: Literal["label", "alias"]
    examples: list[Example]  # All in one language.


# Returns the results of the measured sources that an example has in one run.
SourceMix = Callable[[Example], Iterable[SourceResult]]


def add_built_in_results(examples: Sequence[Example]) -> list[Example]:
    """Add the votes of the `offline` sources."""
    return _query_sources(examples, {_JUDGE: False})


def add_judge_scores(examples: Sequence[Example]) -> list[Example]:
    """Add the spelling judge's scores for all names that `examples` have votes for."""
    other_sources = load_config("offline", {}).sources.keys() - {_JUDGE}
    return _query_sources(examples, dict.fromkeys(other_sources, False))


def _query_sources(examples: Sequence[Example], sources: dict[str, bool]) -> list[Example]:
    config = load_config("offline", {"sources": sources})
    work_items = [example.work_item for example in examples]
    completed = run_blocking(query_sources(config, work_items, has_recorded_votes=True))
    return [
        example._replace(work_item=work_item)
        for example, work_item in zip(examples, completed, strict=True)
    ]


def simulate_runs(
    examples: Iterable[Example],
    field: Literal["label", "alias"],
    draw_mix: Callable[[random.Random], SourceMix],
    rng: random.Random,
) -> Iterator[SimulatedRun]:
    """Split `examples` into runs, each with its own measured sources and built-in sources."""
    for language_examples in group_by_language(examples):
        rng.shuffle(language_examples)
        while language_examples:
            size = rng.choice(_RUN_SIZES)
            batch, language_examples = language_examples[:size], language_examples[size:]
            get_measured_results, is_kept = draw_mix(rng), _draw_built_in_filter(rng)
            run_examples = []
            for example in batch:
                measured = list(get_measured_results(example))
                built_in = (
                    result
                    for result in example.work_item.results
                    if is_kept(result) and (measured or result.source != _JUDGE)
                )
                run_examples.append(example.replace_results([*built_in, *measured]))
            yield SimulatedRun(field, run_examples)


def group_by_language(examples: Iterable[Example]) -> list[list[Example]]:
    examples_by_language = defaultdict(list)
    for example in examples:
        examples_by_language[example.language].append(example)
    return list(examples_by_language.values())


def get_built_in_proposers(example: Example) -> list[SourceResult]:
    """Return the results that `example` has in a run of the `offline` preset."""
    results = example.work_item.results
    return [result for result in results if not is_measured(result) and result.source != _JUDGE]


def _draw_built_in_filter(rng: random.Random) -> Callable[[SourceResult], bool]:
    has_graph = rng.random() >= _BUILT_IN_DROP_RATE
    has_learned = has_graph and rng.random() >= _LEARNED_DROP_RATE
    has_judge = has_learned and rng.random() >= _JUDGE_DROP_RATE
    return lambda result: (
        not is_measured(result)
        and (
            has_judge
            if result.source == _JUDGE
            else (has_learned if result.family == "learned" else has_graph)
        )
    )
