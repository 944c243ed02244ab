"""Coverage statistics: items with and without terms, by language and popularity tier."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, get_args

from msgspec import Struct

from kge.graph.filtering import deduplicate_entities, filter_entity
from kge.graph.gaps import SpecialKind
from kge.graph.notices import EntityOrNotice
from kge.languages.naming import get_default_label
from kge.terms import Entity

Tier = Literal["all", "head", "torso", "tail"]
# The paper's tiers: the top 10% of items by popularity, and the rest of the top 50%.
_HEAD_QUANTILE, _TORSO_QUANTILE = 0.1, 0.5


class CoverageCounts(Struct, frozen=True):
    """Numbers of items that have and lack each field in one language."""

    items: int = 0
    label: int = 0
    mul: int = 0  # Items covered only by a `mul` label in the language's script.
    no_label: int = 0
    alias: int = 0
    no_alias: int = 0
    description: int = 0
    no_description: int = 0


class LanguageCoverage(Struct, frozen=True, omit_defaults=True):
    before: dict[Tier, CoverageCounts]
    missing: list[str]  # IDs of the most linked items that have neither a label nor `mul`.
    after: dict[Tier, CoverageCounts] | None = None  # With a run's changes applied.


class Coverage(Struct, frozen=True):
    languages: dict[str, LanguageCoverage]
    sitelinks: dict[Tier, tuple[int, int]]  # Minimum and maximum sitelink count.
    skipped: dict[str, int]
    skipped_examples: dict[str, str]


class CoverageCounter:
    """Aggregates by sitelink count, so that a dump needs one pass and constant memory."""

    def __init__(
        self,
        languages: Sequence[str],
        max_missing: int,
        apply_changes: Callable[[Entity], Entity] | None,
    ) -> None:
        self._languages = languages
        self._max_missing = max_missing
        self._apply_changes = apply_changes
        self._item_counts_by_link_count: Counter[int] = Counter()
        # By (language, "before" or "after"), then by (sitelink count, field of `Counts`).
        self._counts: dict[tuple[str, str], Counter[tuple[int, str]]] = defaultdict(Counter)
        self._missing_heaps: dict[str, list[tuple[int, int, str]]] = defaultdict(list)

    def compute_coverage(
        self,
        items: Iterable[EntityOrNotice],
        skip: Sequence[SpecialKind],
        *,
        has_wikidata_ids: bool,
    ) -> Coverage:
        """Return the coverage of `items`, excluding duplicates and the kinds in `skip`."""
        skipped_counts: Counter[str] = Counter()
        skipped_examples: dict[str, str] = {}
        for index, item in enumerate(deduplicate_entities(items)):
            if isinstance(item, Entity):
                item = filter_entity(item, skip, has_wikidata_ids=has_wikidata_ids)
            if isinstance(item, Entity):
                self._add_entity(item, index)
            else:
                skipped_counts[item.kind] += 1
                skipped_examples.setdefault(item.kind, item.detail)
        tiers = _assign_tiers(self._item_counts_by_link_count)
        languages = {
            code: LanguageCoverage(
                self._sum_by_tier(code, "before", tiers),
                [entity_id for *_, entity_id in sorted(self._missing_heaps[code], reverse=True)],
                self._sum_by_tier(code, "after", tiers) if self._apply_changes else None,
            )
            for code in self._languages
        }
        link_ranges = {tier: (min(links), max(links)) for tier, links in tiers.items() if links}
        return Coverage(languages, link_ranges, dict(skipped_counts), skipped_examples)

    def _add_entity(self, entity: Entity, index: int) -> None:
        link_count = len(entity.sitelinks)
        self._item_counts_by_link_count[link_count] += 1
        versions = {"before": entity}
        if self._apply_changes:
            versions["after"] = self._apply_changes(entity)
        for code in self._languages:
            for version_name, version in versions.items():
                counts = self._counts[code, version_name]
                for field in _get_count_fields(version, code):
                    counts[link_count, field] += 1
            if code not in entity.labels and not get_default_label(entity, code):
                heap = self._missing_heaps[code]
                push = heapq.heappush if len(heap) < self._max_missing else heapq.heappushpop
                push(heap, (link_count, -index, entity.id))

    def _sum_by_tier(
        self, code: str, version_name: str, tiers: dict[Tier, list[int]]
    ) -> dict[Tier, CoverageCounts]:
        counts, fields = self._counts[code, version_name], CoverageCounts.__struct_fields__
        return {
            tier: CoverageCounts(
                *(sum(counts[links, field] for links in link_counts) for field in fields)
            )
            for tier, link_counts in tiers.items()
        }


def _get_count_fields(entity: Entity, code: str) -> tuple[str, ...]:
    has_label = code in entity.labels
    return (
        "items",
        "label" if has_label else "mul" if get_default_label(entity, code) else "no_label",
        "alias" if entity.aliases.get(code) else "no_alias",
        "description" if code in entity.descriptions else "no_description",
    )


def _assign_tiers(item_counts_by_link_count: Counter[int]) -> dict[Tier, list[int]]:
    """Return the sitelink counts in each tier. Tied items go to the tier of their median rank."""
    tiers: dict[Tier, list[int]] = {tier: [] for tier in get_args(Tier)}
    rank, total = 0, item_counts_by_link_count.total()
    for link_count, item_count in sorted(item_counts_by_link_count.items(), reverse=True):
        quantile = (rank + item_count / 2) / total
        tier: Tier = (
            "head"
            if quantile < _HEAD_QUANTILE
            else "torso"
            if quantile < _TORSO_QUANTILE
            else "tail"
        )
        tiers[tier].append(link_count)
        tiers["all"].append(link_count)
        rank += item_count
    return tiers
