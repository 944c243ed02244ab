"""Aliases derived by rule from the names that sources voted for."""

from itertools import product

from kge.data import load_data
from kge.languages.naming import may_be_person
from kge.languages.text import compile_pattern
from kge.languages.variants import get_variant_match_key
from kge.ranking.candidates import Candidate
from kge.terms import Entity

_MAX_BASE_NAMES = 3


def derive_aliases(names: list[Candidate], entity: Entity, language: str) -> list[Candidate]:
    """Return new forms of the valid `names` with the most agreement, each with its base's votes."""
    rules = [
        rule
        for rule in load_data("derived_aliases").get(language, ())
        if may_be_person(entity) or not rule["people_only"]
    ]
    base_names = sorted(
        (name for name in names if not name.violations),
        key=lambda name: (-name.agreement, name.value),
    )
    seen_keys = {name.key for name in names}
    aliases = []
    for base, rule in product(base_names[:_MAX_BASE_NAMES], rules):
        value, match_count = compile_pattern(rule["pattern"]).subn(rule["replacement"], base.value)
        if match_count and (key := get_variant_match_key(value, language)) not in seen_keys:
            seen_keys.add(key)
            aliases.append(
                Candidate(
                    key, value, base.votes, derivation_rule=rule["name"], derived_from=base.key
                )
            )
    return aliases
