"""Simulated sources, from excellent to always wrong.

Recorded answers exist for ten languages and a few good systems. Simulation extends the model to
other languages, to common nouns and to sources that must be ignored.
"""

import random
from collections.abc import Iterator, Sequence

from kge.evaluation.fitting.runs import Example, SourceMix, group_by_language
from kge.languages.scripts import is_in_script
from kge.languages.variants import get_variant_match_key
from kge.ranking.confidence.estimator import sigmoid
from kge.ranking.provenance import is_measured
from kge.terms import Family, SourceResult, Vote

# The result whose votes are the correct label, followed by the wrong labels that a source may give.
_POOL = "pool"
_WRONG_LABEL_COUNT = 2
# A source's skill is the log-odds that it is correct. Each of these means is equally likely.
_SKILLS = (2.2, 1.8, 1.4, 1.2, 0.8, -0.3, -1.5, -5)
_FAMILY_MIXES: tuple[tuple[Family, ...], ...] = (("llm",),) * 4 + (("mt",), ("mt", "llm")) * 2
# The changes in log-odds for a name that a built-in source finds, and for other proper names.
_EASY_BONUS, _HARD_PENALTY = 1.5, 0.4
_VOTER_CORRELATION = 0.6  # How often a source's voter repeats the answer of the first.


def add_answer_pools(examples: Sequence[Example], rng: random.Random) -> list[Example]:
    """Add the labels that simulated sources may give, so that the judge can score them once."""
    pooled_examples = []
    for group in group_by_language(examples):
        for example in group:
            names = [*example.correct_names[:1], *_draw_wrong_labels(example, group, rng)]
            votes = tuple(Vote(example.language, "label", name) for name in names)
            pool = SourceResult(_POOL, "llm", example.language, votes)
            pooled_examples.append(example.replace_results([*example.work_item.results, pool]))
    return pooled_examples


def draw_simulated_mix(rng: random.Random) -> SourceMix:
    sources = [
        (family, rng.gauss(rng.choice(_SKILLS), 0.3), rng.randint(1, 4) if family == "mt" else 1)
        for family in rng.choice(_FAMILY_MIXES)
    ]
    return lambda example: (_simulate_result(example, *source, rng) for source in sources)


def get_recorded_results(example: Example) -> list[SourceResult]:
    results = example.work_item.results
    return [result for result in results if is_measured(result) and result.source != _POOL]


def _simulate_result(
    example: Example, family: Family, skill: float, voter_count: int, rng: random.Random
) -> SourceResult:
    results = example.work_item.results
    correct, *wrong = next(result.votes for result in results if result.source == _POOL)
    if any(
        vote.value == correct.value and vote.strength > 0.3
        for result in results
        if not is_measured(result)
        for vote in result.votes
    ):
        skill += _EASY_BONUS
    elif not example.is_common_noun:
        skill -= _HARD_PENALTY

    def draw_vote() -> Vote:
        return correct if rng.random() < sigmoid(skill) else rng.choice(wrong)

    votes = [draw_vote()] if wrong else []
    while 0 < len(votes) < voter_count:
        votes.append(votes[0] if rng.random() < _VOTER_CORRELATION else draw_vote())
    return SourceResult(family, family, example.language, tuple(votes))


def _draw_wrong_labels(
    example: Example, same_language_examples: Sequence[Example], rng: random.Random
) -> list[str]:
    language, work_item = example.language, example.work_item
    correct_keys = {get_variant_match_key(name, language) for name in example.correct_names}
    unrelated = rng.choice(same_language_examples).correct_names[0]
    voted = [vote.value for result in work_item.results for vote in result.votes]
    copies = [label for label in work_item.entity.labels.values() if is_in_script(label, language)]
    options = [
        *rng.sample(voted, min(4, len(voted))),
        *copies[:1],
        *_iter_corruptions(example.correct_names[0], unrelated, rng),
        unrelated,
    ]
    wrong = [name for name in options if get_variant_match_key(name, language) not in correct_keys]
    return rng.sample(wrong, min(_WRONG_LABEL_COUNT, len(wrong)))


def _iter_corruptions(name: str, unrelated_name: str, rng: random.Random) -> Iterator[str]:
    """Yield `name` with a letter, a word or the word order changed."""
    index = rng.randrange(len(name))
    yield name[:index] + rng.choice(unrelated_name).lower().strip() + name[index + 1 :] or name
    words = name.split()
    index, other_word = rng.randrange(len(words)), rng.choice(unrelated_name.split())
    yield " ".join([*words[:index], other_word, *words[index + 1 :]])
    yield " ".join(rng.choice([words[1:] or words, words[::-1], [*words, other_word]]))
