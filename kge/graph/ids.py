"""Parsing of entity IDs.

An *ID* is in canonical form: "Q42". A *reference* is any way to write one: "q42", "wd:Q42" or a
URL such as "https://www.wikidata.org/wiki/Q42". `_split_reference` parses all references.
"""

import re

from kge.graph.notices import MALFORMED, Notice

_REFERENCE = re.compile(
    r"""
    <?
    (?: (?P<site>https?://[^/\s]++) / (?:\S*[/:=])? | wd: )?
    (?P<id>[QPL]\d+)
    (?:\.json)? (?:[#?&]\S*)?
    >?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MAX_REFERENCE_LENGTH = 500  # Bounds the backtracking of `_REFERENCE`.
_CANONICAL_ID = re.compile(r"[QPL][1-9][0-9]{0,9}")
_MAX_NUMERIC_ID = 2**31 - 1


def is_entity_id(text: str) -> bool:
    """Return whether `text` is an item or property ID in canonical form, such as Q42."""
    return text.startswith(("Q", "P")) and bool(_CANONICAL_ID.fullmatch(text))


def is_reference(text: str) -> bool:
    return bool(_split_reference(text)[0])


def is_qualified_reference(text: str) -> bool:
    """Return whether `text` is a reference that names its site, as a URL or with "wd:"."""
    return ":" in text and is_reference(text)


def parse_item_id(text: str) -> str | None:
    """Return the ID in a reference to a Wikidata item, or None for any other text."""
    entity_id, host = _split_reference(text.strip())
    return entity_id if entity_id.startswith("Q") and host in {None, "wikidata.org"} else None


def parse_reference(text: str, graph_url: str, location: str) -> str | Notice:
    """Return the ID in a reference to an entity of `graph_url`, or a notice at `location`.

    Validation is strict because one ID that the API cannot parse fails its whole batch. The notices
    are part of `InputRecord.identity`, so stored runs depend on their wording.
    """
    entity_id, host = _split_reference(text)
    if not _CANONICAL_ID.fullmatch(entity_id) or int(entity_id[1:]) > _MAX_NUMERIC_ID:
        return Notice(MALFORMED, f"{location}: {text[:80]!r} is not an entity id")
    if host is not None and host != _get_host(graph_url):
        return Notice(
            MALFORMED, f"{location}: {text} is not on {graph_url}; name its site with --wikibase"
        )
    return entity_id


def _split_reference(text: str) -> tuple[str, str | None]:
    """Return the uppercase ID ("" if `text` is not a reference) and the host (None if absent)."""
    if len(text) > _MAX_REFERENCE_LENGTH or not (match := _REFERENCE.fullmatch(text)):
        return "", None
    return match["id"].upper(), match["site"] and _get_host(match["site"])


def _get_host(url: str) -> str:
    host = url.partition("://")[2].partition("/")[0]  # `urlsplit` raises on malformed hosts.
    return host.lower().removeprefix("www.").removeprefix("m.")
