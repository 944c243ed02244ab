"""The roles that statements play in a description, and the slots of a template that they fill."""

from collections.abc import Iterable

import regex

from kge.data import load_data
from kge.terms import Entity

CLASS, OCCUPATION, COUNTRY, ORIGIN, LOCATION = (
    "class",
    "occupation",
    "country",
    "origin",
    "location",
)
YEAR, RANK, PARENT = "year", "rank", "parent"
# The slot for a country's adjective, which agrees with the head: the class or first occupation.
NATIONALITY = "nationality"
# A person's occupations, in the order in which they are mentioned.
OCCUPATION_ROLES = (OCCUPATION, f"{OCCUPATION}2", f"{OCCUPATION}3")
BIRTHPLACE = "P19"  # It fills no slot, but supports and distinguishes descriptions.
SLOT = regex.compile(r"\{([a-z0-9]+)\}")

_ROLES = load_data("description_roles")
IGNORED_CLASS_IDS = frozenset(_ROLES["ignored_classes"])
CREATOR_ROLES: tuple[str, ...] = tuple(_ROLES["creators"])
_PROPERTY_IDS_BY_ROLE: dict[str, list[str]] = _ROLES["other"] | _ROLES["creators"]


def get_values_by_role(entity: Entity) -> dict[str, tuple[str, ...]]:
    """Return the item IDs that may fill each role: those of its first property that has any."""
    values_by_role: dict[str, tuple[str, ...]] = {}
    property_ids_by_role = _ROLES["person"] if entity.is_human else _PROPERTY_IDS_BY_ROLE
    for role, property_ids in property_ids_by_role.items():
        for property_id in property_ids:
            if item_ids := tuple(id_ for id_ in entity.get_values(property_id) if id_ != entity.id):
                values_by_role.setdefault(role, item_ids)
    return values_by_role


def get_roles_key(roles: Iterable[str]) -> str:
    return " ".join(sorted(roles))
