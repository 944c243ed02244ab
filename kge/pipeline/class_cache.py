"""A per-run cache of class labels, because collecting them takes two passes over the input."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from kge.config.schema import Config
from kge.graph.classes import ClassLabels
from kge.graph.entity_store import EntityStore
from kge.graph.inputs import Input
from kge.pipeline.identity import get_input_identity


def load_class_labels(
    class_labels: ClassLabels,
    inputs: Sequence[Input],
    config: Config,
    limit: int | None,
    cache_path: Path,
) -> None:
    """Fill `class_labels` from `cache_path` if it matches `inputs`, or else collect them."""
    if not config.wikibase.has_wikidata_ids:
        return
    store = EntityStore(cache_path)
    # `config.classes` needs no check here, because it is part of the job's identity.
    identity = msgspec.json.encode(get_input_identity(inputs, limit))
    if store.get_identity() == identity and all(input_.fingerprint for input_ in inputs):
        class_labels.use_store(store, inputs)
    else:
        store.clear()
        class_labels.load_classes(inputs, config.classes, limit, store=store)
        store.set_identity(identity)
