"""A source that converts terms from another script variant or a legacy code of the language."""

from collections.abc import Iterator
from functools import cache

from kge.data import load_data
from kge.languages.chinese import OPENCC_CONFIG_BY_LANGUAGE
from kge.languages.codes import LEGACY_CODES
from kge.languages.scripts import is_in_script
from kge.languages.variants import (
    convert_name_to_variant,
    convert_to_variant,
    get_variant_match_key,
)
from kge.sources.base import GraphSource
from kge.terms import Entity, Field, Gap, Vote

_CLOSEST_VARIANT_STRENGTH = 0.95
# Regions often use different names, so each further variant that has terms gets a weaker vote.
_STRENGTH_DECAY = 0.85


class VariantSource(GraphSource):
    kind = "variant"

    def votes(self, entity: Entity, gap: Gap) -> Iterator[Vote]:
        language, seen_keys = gap.language, set()
        for field in gap.fields:
            strength = _CLOSEST_VARIANT_STRENGTH
            for origin in _get_related_codes(language):
                terms = entity.terms(origin, field)
                for term in terms:
                    value = _convert_term(term, field, entity, language)
                    if value and (key := get_variant_match_key(value, language)) not in seen_keys:
                        seen_keys.add(key)
                        yield Vote(
                            language, field, value, origin, round(strength, 3), {"text": term}
                        )
                strength *= _STRENGTH_DECAY if terms else 1


@cache
def _get_related_codes(language: str) -> tuple[str, ...]:
    """Return the codes whose terms can be converted to `language`, the closest first."""
    legacy_codes = [legacy for legacy, current in LEGACY_CODES.items() if current == language]
    return tuple(load_data("scripts")["related_variants"].get(language, legacy_codes))


def _convert_term(term: str, field: Field, entity: Entity, language: str) -> str | None:
    """Return `term` in the script of `language`, or None if the conversion is ambiguous."""
    if language == "sr" and not is_in_script(term, "sr-ec"):
        language = "sr-ec"  # Both scripts are valid, but Cyrillic is the default.
    if field == "description" and language in OPENCC_CONFIG_BY_LANGUAGE:
        return convert_to_variant(term, language)
    return convert_name_to_variant(term, entity, language)
