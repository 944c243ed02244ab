"""Readable names for the classes by which results are grouped."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial

from kge.concurrency import run_in_thread
from kge.config.schema import Config
from kge.data import load_data
from kge.evaluation.hidden import NO_CLASS, OTHER_CLASSES
from kge.graph.classes import ClassLabels
from kge.graph.ids import is_entity_id
from kge.graph.inputs import Input
from kge.terms import Entity

UNNAMED_CLASS = "unnamed class"


async def find_class_names(
    class_ids: Collection[str], config: Config, inputs: Sequence[Input], limit: int | None
) -> dict[str, str]:
    """Return a distinct name for each of `class_ids`.

    Common classes have a packaged name. Only for others are `config.classes` and `inputs` read.
    """
    packaged_names = load_data("class_names") if config.wikibase.has_wikidata_ids else {}
    probe = Entity("", classes=tuple(key for key in class_ids if key not in packaged_names))
    labels = ClassLabels()
    if probe.classes:
        await run_in_thread(
            partial(labels.load_classes, inputs, config.classes, limit, entities=[probe])
        )
        await labels.attach_values([probe])
    names = {
        class_id: packaged_names.get(class_id)
        or _get_label(labels.classes_by_id.get(class_id) or Entity(class_id))
        for class_id in class_ids
    }
    name_counts = Counter([*names.values(), UNNAMED_CLASS, OTHER_CLASSES, NO_CLASS])
    return {
        class_id: name if name_counts[name] == 1 else f"{name} ({class_id})"
        for class_id, name in names.items()
    }


def _get_label(class_entity: Entity) -> str:
    fallback = UNNAMED_CLASS if is_entity_id(class_entity.id) else class_entity.id
    return class_entity.english_label or next(iter(class_entity.labels.values()), fallback)
