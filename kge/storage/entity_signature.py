"""Recognizes an entity in a later input, where its ID may have been reused for something else."""

from itertools import islice

import msgspec
from rapidfuzz import fuzz

from kge.io.files import encode_json
from kge.languages.text import get_match_key
from kge.terms import Entity, Record

_MAX_LANGUAGES = 6
_MIN_DESCRIPTION_SIMILARITY = 90  # Out of 100. Allows a corrected typo or added words.


class EntitySignature(Record, frozen=True, array_like=True):
    """The part of an entity that is stored with a decision about it."""

    labels: dict[str, str]
    descriptions: dict[str, str]
    classes: tuple[str, ...]
    sitelinks: dict[str, str]
    has_revision: bool

    @classmethod
    def from_entity(cls, entity: Entity) -> EntitySignature:
        return cls(
            _select_terms(entity.labels),
            _select_terms(entity.descriptions),
            entity.classes,
            {} if entity.labels else _select_terms(entity.sitelinks),
            entity.revision is not None,
        )

    def matches(self, entity: Entity) -> bool:
        """Return whether `entity` is the same thing, possibly with added or edited terms."""
        if not self._has_same_names(entity):
            return False
        if self.has_revision and entity.revision is not None:
            return True  # Both come from a Wikibase, which never reuses an ID.
        # A description distinguishes namesakes, such as the planet and the element Mercury.
        similarities = [
            fuzz.token_set_ratio(description, entity.descriptions[code], processor=get_match_key)
            for code, description in self.descriptions.items()
            if code in entity.descriptions
        ]
        return max(similarities, default=100) >= _MIN_DESCRIPTION_SIMILARITY

    def has_other_class(self, entity: Entity) -> bool:
        """Return whether `entity` was reclassified, which is routine for a few rows of a table."""
        return bool(self.classes and entity.classes) and set(self.classes).isdisjoint(
            entity.classes
        )

    def _has_same_names(self, entity: Entity) -> bool:
        """Compare labels or, if there were none, sitelinks. Most of the shared keys must agree."""
        old, new = (
            (self.labels, entity.labels) if self.labels else (self.sitelinks, entity.sitelinks)
        )
        if shared_keys := old.keys() & new.keys():
            equal_count = sum(
                get_match_key(old[key]) == get_match_key(new[key]) for key in shared_keys
            )
            return 2 * equal_count > len(shared_keys)
        # A label may have moved to another code, typically `mul`.
        return not set(old.values()).isdisjoint(new.values()) if old else not entity.labels


decode_signature = msgspec.json.Decoder(EntitySignature).decode


def encode_signature(entity: Entity) -> str:
    return encode_json(EntitySignature.from_entity(entity))


def _select_terms(terms_by_code: dict[str, str]) -> dict[str, str]:
    """Return the first few terms and the English one, which most inputs have."""
    if len(terms_by_code) <= _MAX_LANGUAGES:
        return terms_by_code
    selected = dict(islice(terms_by_code.items(), _MAX_LANGUAGES))
    if "en" in terms_by_code:
        selected["en"] = terms_by_code["en"]
    return selected
