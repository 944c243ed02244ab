"""Notices, which readers yield for input records that are not usable entities."""

from kge.terms import Entity, Record


class Notice(Record, frozen=True):
    """A part of the input that is not a usable item or property.

    Attributes:
        kind: The category, such as "broken", "missing entity", "error reply" or "lexeme".
        detail: The location in the input, and the cause or the entity ID.
    """

    kind: str
    detail: str


EntityOrNotice = Entity | Notice

# Values of `Notice.kind`.
MALFORMED = "broken"
DUPLICATE = "duplicate"
