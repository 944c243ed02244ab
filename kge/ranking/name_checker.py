"""Application of the rules for names to the votes for one entity in one language."""

from collections.abc import Hashable, Sequence

from kge.languages.casing import apply_mid_sentence_case
from kge.languages.text import normalize_text
from kge.languages.variants import get_variant_match_key
from kge.ranking.name_rules import NameContext, find_violations, repair_name
from kge.ranking.provenance import (
    is_attested,
    is_copying,
    is_from_graph,
    is_generated,
    may_know_entity,
)
from kge.terms import Entity, Field, Record, SourceResult, Vote


class NormalizedName(Record, frozen=True):
    value: str  # After normalization and repair.
    key: str  # From `get_variant_match_key`.
    unrepaired_value: str


class NameChecker:
    """Remembers its results, which depend on a source only through its family and kind."""

    def __init__(self, masked_entity: Entity, language: str) -> None:
        self.language = language
        self._entity = masked_entity
        self._normalized_names: dict[Hashable, NormalizedName] = {}
        self._labels: dict[str, str] = {}
        self._violations: dict[Hashable, tuple[str, ...]] = {}

    def normalize_vote(self, result: SourceResult, vote: Vote, *, repair: bool) -> NormalizedName:
        cache_key = vote.value, vote.field, not vote.origin, result.family, result.kind, repair
        if name := self._normalized_names.get(cache_key):
            return name
        original = normalize_text(vote.value)
        value = repair_name(original, self._entity, result, vote) if repair else original
        name = NormalizedName(value, get_variant_match_key(value, self.language), original)
        self._normalized_names[cache_key] = name
        return name

    def apply_label_case(self, name: str) -> str:
        if name not in self._labels:
            self._labels[name] = apply_mid_sentence_case(name, self._entity, self.language)
        return self._labels[name]

    def find_violations(
        self, name: str, field: Field, results: Sequence[SourceResult]
    ) -> tuple[str, ...]:
        """Return the codes of the rules that `name` violates, given the `results` that have it."""
        flags = (
            any(map(is_attested, results)),
            any(map(is_from_graph, results)),
            any(map(is_generated, results)),
            any(map(may_know_entity, results)),
            bool(results) and all(map(is_copying, results)),
        )
        cache_key = name, field, flags
        if (codes := self._violations.get(cache_key)) is not None:
            return codes
        context = NameContext(self._entity, self.language, field, *flags)
        codes = tuple([violation.code for violation in find_violations(name, context)])
        self._violations[cache_key] = codes
        return codes
