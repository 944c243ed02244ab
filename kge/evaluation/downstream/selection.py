"""Selection of the task items to score, with a count of the others by reason."""

import random
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from kge.errors import InputError
from kge.evaluation.downstream.experiment import Experiment
from kge.evaluation.downstream.result import format_named_counts
from kge.evaluation.downstream.task_files import TaskItem
from kge.evaluation.downstream.tasks import Task
from kge.evaluation.examples import NOT_SAMPLED


class Selection[T: TaskItem](NamedTuple):
    items: list[T]
    left_out: dict[str, int]  # The other items of the language, by reason.


def select_task_items[T: TaskItem](
    task: Task[T], experiment: Experiment, sample_size: int, seed: int
) -> dict[str, Selection[T]]:
    """Return the selection of each language that has items, or raise if none can be scored."""
    selections = {
        language: _select_items(items, experiment, language, sample_size, seed)
        for language in experiment.languages
        if (items := [item for item in task.items if item.applies_to(language)])
    }
    if any(selection.items for selection in selections.values()):
        return selections
    counts = sum((Counter(entry.left_out) for entry in selections.values()), Counter[str]())
    item_languages = ", ".join(sorted({item.language or "" for item in task.items}))
    cause = (
        f"Left out: {format_named_counts(counts)}" if counts else f"They are in {item_languages}"
    )
    raise InputError(
        f"No items of {task.name.replace('_', ' ')} can be scored in "
        f"{', '.join(experiment.languages)}. {cause}."
    )


def _select_items[T: TaskItem](
    items: Iterable[T], experiment: Experiment, language: str, sample_size: int, seed: int
) -> Selection[T]:
    eligible_items, left_out = [], Counter[str]()
    for item in items:
        if reason := _find_exclusion_reason(item, experiment, language):
            left_out[reason] += 1
        else:
            eligible_items.append(item)
    if len(eligible_items) > sample_size:
        left_out[NOT_SAMPLED] = len(eligible_items) - sample_size
        eligible_items = random.Random(seed).sample(eligible_items, sample_size)
    return Selection(eligible_items, dict(left_out.most_common()))


def _find_exclusion_reason(item: TaskItem, experiment: Experiment, language: str) -> str | None:
    if any(id_ not in experiment.graph for id_ in (*item.entity_ids, *item.target_ids)):
        return "the entity is not in the graph"
    reasons = (experiment.find_exclusion_reason(id_, language) for id_ in item.entity_ids)
    return next(filter(None, reasons), None)
