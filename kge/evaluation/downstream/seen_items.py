"""The IDs of the public items that any shipped model was fitted on, in any language.

The name and description models also record their own training items. This list adds the items that
only the confidence model's word statistics, or a glossary, were derived from.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

_IDS_PATH = Path(__file__).with_name("seen_items.npz")


def load_seen_item_ids() -> frozenset[str]:
    with np.load(_IDS_PATH) as arrays:
        return frozenset(f"Q{number}" for number in arrays["differences"].cumsum().tolist())


def save_seen_item_ids(item_ids: Iterable[str]) -> None:
    """Store the differences between the sorted numeric IDs, which compress well."""
    numbers = sorted({int(item_id.removeprefix("Q")) for item_id in item_ids})
    np.savez_compressed(_IDS_PATH, differences=np.diff(numbers, prepend=0).astype(np.uint32))
