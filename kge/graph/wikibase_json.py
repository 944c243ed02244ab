"""Parsing of Wikibase JSON: dumps, the action API, the REST API and simplified JSON.

Only the declared fields are decoded. Skipping all other statements makes reading a dump fast.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any, TypedDict

import msgspec

from kge.data import load_data
from kge.graph.notices import MALFORMED, EntityOrNotice, Notice
from kge.graph.statements import (
    CORE_PROPERTY_IDS,
    DESCRIPTION_PROPERTY_IDS,
    RawStatement,
    parse_statements,
)
from kge.io.lines import JSON_TOO_DEEP_MESSAGE
from kge.terms import Entity

_REDIRECT_BADGE_IDS = frozenset(load_data("wikidata_items")["redirect_badges"])


class _Term(msgspec.Struct, gc=False):
    value: str
    fallback_for: str | None = msgspec.field(name="for-language", default=None)


class _Sitelink(msgspec.Struct, gc=False):
    title: str
    badges: tuple[str, ...] = ()


_EmptyMap = tuple[()]  # Older dumps write an empty map as [].


class _Document(msgspec.Struct, gc=False):
    id: str | None = None
    type: str = "item"
    lastrevid: int | None = None
    labels: dict[str, _Term | str] | _EmptyMap = ()
    descriptions: dict[str, _Term | str] | _EmptyMap = ()
    aliases: dict[str, list[_Term | str]] | _EmptyMap = ()
    sitelinks: dict[str, _Sitelink | str] | _EmptyMap = ()
    claims: Any = ()  # `_get_decoder` declares its type.
    statements: Any = ()  # The REST API's name for `claims`.
    # Fields of API responses: a wrapper around entities, a missing entity, or an error.
    entities: dict[str, msgspec.Raw] | list[msgspec.Raw] | None = None
    missing: Any = None
    title: str = ""
    error: dict[str, Any] | str | None = None
    code: str | None = None
    message: str = ""


@cache
def _get_decoder(
    languages: frozenset[str] | None, with_statements: bool
) -> msgspec.json.Decoder[_Document]:
    """Return a decoder that skips unused properties and, if `languages` is set, other languages."""
    property_ids = CORE_PROPERTY_IDS + (DESCRIPTION_PROPERTY_IDS if with_statements else ())
    statements_type = _create_map_type(property_ids, tuple[RawStatement, ...])
    fields = [("claims", statements_type, ()), ("statements", statements_type, ())]
    if languages is not None:
        fields += [
            ("labels", _create_map_type(languages, _Term | str), ()),
            ("descriptions", _create_map_type(languages, _Term | str), ()),
            ("aliases", _create_map_type(languages, list[_Term | str]), ()),
        ]
    return msgspec.json.Decoder(msgspec.defstruct("RestrictedDocument", fields, bases=(_Document,)))


def _create_map_type(keys: Iterable[str], value_type: Any) -> Any:
    # msgspec skips the keys that a TypedDict does not declare.
    return TypedDict("Map", dict.fromkeys(keys, value_type), total=False) | _EmptyMap  # type: ignore[operator]


def parse_entities(
    data: bytes | msgspec.Raw,
    location: str,
    languages: frozenset[str] | None = None,
    *,
    with_statements: bool = True,
    is_response_member: bool = False,
) -> list[EntityOrNotice]:
    """Return the entities in one JSON object, and a notice at `location` for any other content.

    If `languages` is set, terms in other languages are not decoded. Unless `with_statements` is
    set, neither are the statements that only descriptions need. `is_response_member` means that
    `data` is a member of an API response, so it is not unwrapped again.
    """
    try:
        document = _get_decoder(languages, with_statements).decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        return [Notice(MALFORMED, f"{location}: {error}")]
    except RecursionError:
        return [Notice(MALFORMED, f"{location}: {JSON_TOO_DEEP_MESSAGE}")]
    if (members := document.entities) is not None and not is_response_member:
        return [
            item
            for member in (members.values() if isinstance(members, dict) else members)
            for item in parse_entities(
                member,
                location,
                languages,
                with_statements=with_statements,
                is_response_member=True,
            )
        ]
    if error_message := _get_error_message(document):
        return [Notice("error reply", f"{location}: {error_message}")]
    if document.missing is not None:
        return [Notice("missing entity", f"{location}: {document.id or document.title}")]
    if not document.id or not document.id.isprintable():
        return [Notice(MALFORMED, f"{location}: this JSON object has no entity id")]
    if document.type in {"lexeme", "form", "sense", "mediainfo"}:
        return [Notice(document.type, f"{location}: {document.id}")]
    if document.type not in {"item", "property"}:
        return [Notice(MALFORMED, f"{location}: unknown entity type {document.type[:40]!r}")]
    return [_build_entity(document.id, document)]


def _get_error_message(document: _Document) -> str | None:
    if isinstance(document.error, dict):  # The action API's format.
        return f"{document.error.get('code')}: {document.error.get('info')}"
    if document.code and not document.id:  # The REST API's format.
        return f"{document.code}: {document.message}"
    return document.error


def _build_entity(entity_id: str, document: _Document) -> Entity:
    # On this hot path, `tuple([...])` is used because it is faster than a generator expression.
    sitelinks = document.sitelinks or {}
    return Entity(
        id=entity_id,
        labels=_extract_texts(document.labels or {}),
        descriptions=_extract_texts(document.descriptions or {}),
        aliases={
            code: tuple(
                [text for term in terms if (text := term if isinstance(term, str) else term.value)]
            )
            for code, terms in (document.aliases or {}).items()
        },
        sitelinks={
            site: link if isinstance(link, str) else link.title for site, link in sitelinks.items()
        },
        redirected_sites=tuple(
            [
                site
                for site, link in sitelinks.items()
                if not isinstance(link, str)
                and link.badges
                and not _REDIRECT_BADGE_IDS.isdisjoint(link.badges)
            ]
        ),
        revision=document.lastrevid,
        is_property=document.type == "property",
        **parse_statements(document.claims or document.statements or {}),
    )


def _extract_texts(terms: dict[str, _Term | str]) -> dict[str, str]:
    """Return the non-empty texts by language, omitting fallback terms, which would hide a gap."""
    return {
        code: text
        for code, term in terms.items()
        if (text := term if isinstance(term, str) else not term.fallback_for and term.value)
    }


def strip_statements(entity: Entity) -> Entity:
    """Return `entity` without statement data, for a Wikibase whose IDs differ from Wikidata's."""
    return Entity(
        entity.id,
        entity.labels,
        entity.descriptions,
        entity.aliases,
        entity.sitelinks,
        revision=entity.revision,
        is_property=entity.is_property,
    )
