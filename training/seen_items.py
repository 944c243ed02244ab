"""List the items that the shipped models may be fitted on, which `evaluate downstream` leaves out.

Run `python -m training.seen_items DATA_DIRECTORY` when the corpus or its split has changed.
"""

import sys
from pathlib import Path

import kge
from kge.evaluation.downstream.seen_items import save_seen_item_ids
from kge.transliteration.training_data import get_hash_percentile
from training.corpus import RERANKER_PERCENTILES

_ENTITY_FILE_PATTERNS = (
    "corpus/items-*.jsonl.gz",
    "wikikge10/entities.jsonl.gz",
    "entities/items.jsonl.gz",
    "entities/dump-2015-head.json.bz2",
)


def main(data_directory: Path) -> None:
    paths = [path for pattern in _ENTITY_FILE_PATTERNS for path in data_directory.glob(pattern)]
    # Only the confidence trees see lower percentiles, and never those of the fold that they score.
    save_seen_item_ids(
        entity.id
        for entity in kge.read(paths)
        if isinstance(entity, kge.Entity)
        and not entity.is_property
        and get_hash_percentile(entity.id) >= RERANKER_PERCENTILES.start
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
