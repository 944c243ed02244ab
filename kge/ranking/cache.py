"""Intermediate results that early stopping, judges and the final ranking share.

A gap is evaluated after each voter and once more at the end, mostly with the same names. Whatever
depends only on the entity, or on the entity and a name, is computed the first time.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property

from kge.graph.masking import mask_terms
from kge.languages.codes import get_base_code
from kge.languages.text import get_match_key
from kge.ranking.candidates import Candidate, build_name_candidates
from kge.ranking.name_checker import NameChecker
from kge.terms import Entity, Record, SourceResult

# The features of each name that do not depend on votes, as the bytes of a float32 array.
FeatureRows = dict[Hashable, bytes]


class EntityProfile:
    """An entity's labels, classes and English description, as the target languages see them.

    All targets share one profile, except those whose masking removes a part of it.
    """

    def __init__(self, entity: Entity) -> None:
        self.entity = entity
        self.feature_rows: FeatureRows = {}

    @cached_property
    def label_keys(self) -> dict[str, str]:
        """The match key of each label by language code, except in variants that repeat the base."""
        labels = self.entity.labels
        key_by_label = {label: get_match_key(label) for label in set(labels.values())}
        return {
            code: key_by_label[label]
            for code, label in labels.items()
            if code == (base_code := get_base_code(code)) or labels.get(base_code) != label
        }

    @cached_property
    def language_counts(self) -> Counter[str]:
        """The number of languages that have a label, by its match key. Variants count once."""
        pairs = {(get_base_code(code), key) for code, key in self.label_keys.items()}
        return Counter(key for _, key in pairs)


class Prediction(Record, frozen=True):
    names: list[Candidate]
    other_inputs: object  # All else that `log_odds` depend on.
    log_odds: list[float]  # For each of `names`.


class GapCache:
    """The results for one entity in one target language."""

    def __init__(self, masked_entity: Entity, language: str, profile: EntityProfile) -> None:
        self.masked_entity = masked_entity
        self.profile = profile
        self.name_checker = NameChecker(masked_entity, language)
        self.feature_rows: FeatureRows = {}
        self.last_prediction: Prediction | None = None
        self._last_inputs: object = None
        self._last_names: list[Candidate] = []

    def get_name_candidates(
        self, results: Sequence[SourceResult], *, repair: bool
    ) -> list[Candidate]:
        """Return the candidates of `results`: the same list as last time, if they are equal."""
        if (inputs := (tuple(results), repair)) != self._last_inputs:
            self._last_names = build_name_candidates(results, self.name_checker, repair=repair)
            self._last_inputs = inputs
        return self._last_names


class RankingCache:
    """The results for one batch of work items. It keeps them all, so discard it with the batch."""

    def __init__(self) -> None:
        # Entities are not hashable, and differently masked ones share an ID, so the keys use
        # `id`. A reference to each entity prevents the reuse of its `id`.
        self._entities: list[Entity] = []
        self._profiles: dict[tuple[int, str | None], EntityProfile] = {}
        self._gaps: dict[tuple[int, str], GapCache] = {}

    def get_gap_cache(self, entity: Entity, language: str) -> GapCache:
        if gap_cache := self._gaps.get((id(entity), language)):
            return gap_cache
        masked_entity = mask_terms(entity, (language,))
        is_shared = language != "en" and language not in entity.labels
        profile_key = id(entity), None if is_shared else language
        if not (profile := self._profiles.get(profile_key)):
            profile = self._profiles[profile_key] = EntityProfile(masked_entity)
            self._entities.append(entity)
        gap_cache = self._gaps[id(entity), language] = GapCache(masked_entity, language, profile)
        return gap_cache
