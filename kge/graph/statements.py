"""Parsing of statements, in the formats of dumps, the REST API and simplified JSON.

Simplified JSON is the output of wikibase-cli and wikibase-dump-filter. It reduces a statement to
its value, or with their `--keep` options to an object that has a `value`.
"""

import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

import msgspec

from kge.data import load_data
from kge.terms import INSTANCE_OF, NativeName, WordForm

_ITEMS = load_data("wikidata_items")
_PROPERTIES = load_data("wikidata_properties")
_FEMALE_IDS, _MALE_IDS = frozenset(_ITEMS["female"]), frozenset(_ITEMS["male"])
_DESCRIPTIVE_PROPERTY_IDS = frozenset(_PROPERTIES["descriptive"])
_GENDER, _BIRTH, _DEATH, _PUBLICATION, _TAXON_NAME = "P21", "P569", "P570", "P577", "P225"
_END_TIME, _APPLIES_TO_PART = "P582", "P518"

# The properties that every run reads, and those that only descriptions need.
CORE_PROPERTY_IDS = (
    *(INSTANCE_OF, _GENDER, _BIRTH, _DEATH, _PUBLICATION, _TAXON_NAME),
    *_PROPERTIES["names"],
    *_PROPERTIES["core"],
)
DESCRIPTION_PROPERTY_IDS = (*_PROPERTIES["descriptive"], *_PROPERTIES["word_forms"])

_YEAR = re.compile(r"[+-]?[0-9]{1,16}")
_ISO_DATE = re.compile(r"[+-]?[0-9]{1,16}(?:-[0-9]{2}){0,2}(?:T.*)?")
YEAR_PRECISION = 9  # Wikibase's precision code for a year; higher codes are more precise.


class _DataValue(msgspec.Struct, gc=False):
    value: Any = None


class _Snak(msgspec.Struct, gc=False):
    datavalue: _DataValue | None = None


class _Qualifiers(msgspec.Struct, gc=False):
    P518: tuple[Any, ...] = ()
    P582: tuple[Any, ...] = ()


class _StatementObject(msgspec.Struct, gc=False):
    rank: str = "normal"
    mainsnak: _Snak | None = None
    value: Any = None  # Replaces `mainsnak` in the REST API and in simplified JSON.
    qualifiers: _Qualifiers | tuple[Any, ...] | None = None  # A list in the REST API.
    # With `--keep richvalues` alone, a text or a date replaces its statement.
    text: str | None = None
    language: str | None = None
    time: Any = None
    precision: Any = None


RawStatement = _StatementObject | str | float | None
_RawStatements = Sequence[RawStatement]


def parse_statements(statements_by_property: Mapping[str, _RawStatements]) -> dict[str, Any]:
    """Return the fields of `Entity` that the statements determine, as keyword arguments."""
    fields: dict[str, Any] = {}
    for property_id, statements in statements_by_property.items():
        best_values, other_values = _partition_values(statements)
        if property_id in _DESCRIPTIVE_PROPERTY_IDS or property_id == INSTANCE_OF:
            best_ids = _extract_item_ids(best_values)
            other_ids = _extract_item_ids(other_values) if other_values else ()
            if other_ids := other_ids and tuple(id_ for id_ in other_ids if id_ not in best_ids):
                fields.setdefault("secondary_statements", {})[property_id] = other_ids
            if property_id == INSTANCE_OF:
                fields["classes"] = best_ids + other_ids
            elif best_ids:
                fields.setdefault("statements", {})[property_id] = best_ids
        elif property_id == _GENDER:
            fields["gender"] = _classify_gender(_extract_item_ids(best_values))
        elif property_id in {_BIRTH, _DEATH}:
            # If the statements disagree, none is reliable.
            if len(years := _extract_years(best_values)) == 1:
                fields["born" if property_id == _BIRTH else "died"] = years[0]
        elif property_id == _PUBLICATION:
            fields["published"] = _extract_years(best_values + other_values)
        elif property_id == _TAXON_NAME:
            names = (value.strip() for value in best_values if isinstance(value, str))
            fields["taxon_name"] = next(names, None) or None
        elif property_id in _PROPERTIES["names"]:
            fields["native_names"] = tuple(_iter_native_names(statements_by_property))
        else:
            forms = _iter_word_forms(property_id, statements)
            fields["word_forms"] = (*fields.get("word_forms", ()), *forms)
    return fields


def _partition_values(statements: _RawStatements) -> tuple[list[Any], list[Any]]:
    """Return the current values of the best rank, and the other values that are not deprecated."""
    preferred: list[Any] = []
    normal: list[Any] = []
    ended: list[Any] = []
    for statement in statements:
        if not isinstance(statement, _StatementObject):
            normal.append(statement)
        elif statement.rank == "deprecated":
            continue
        elif statement.qualifiers and _has_ended(statement):
            ended.append(_get_value(statement))
        else:
            (preferred if statement.rank == "preferred" else normal).append(_get_value(statement))
    return (preferred, normal + ended) if preferred else (normal, ended)


def _get_value(statement: RawStatement) -> Any:
    if not isinstance(statement, _StatementObject):
        return statement
    if snak := statement.mainsnak:
        return snak.datavalue and snak.datavalue.value
    if statement.value is None:
        return msgspec.structs.asdict(statement)
    return _unwrap_value(statement.value)


def _unwrap_value(snak: Any) -> Any:
    """Return the value of a snak in any format. A snak without a value is returned unchanged."""
    match snak:
        case {"datavalue": {"value": value}} | {"content": value}:
            return value
        case {"value": value}:
            return _unwrap_value(value)
    return snak


def _get_qualifier_values(statement: RawStatement, property_id: str) -> list[Any]:
    if not isinstance(statement, _StatementObject) or not statement.qualifiers:
        return []
    if isinstance(statement.qualifiers, _Qualifiers):
        return [_unwrap_value(snak) for snak in getattr(statement.qualifiers, property_id)]
    values = []
    for qualifier in statement.qualifiers:
        match qualifier:
            case {"property": {"id": qualifier_property_id}} if (
                qualifier_property_id == property_id
            ):
                values.append(_unwrap_value(qualifier))
    return values


def _has_ended(statement: _StatementObject) -> bool:
    """Return whether there is an end time, even an unknown one, that is not in a future year."""
    for value in _get_qualifier_values(statement, _END_TIME):
        match value:
            case {"snaktype": "novalue"} | {"type": "novalue"}:
                continue
        if all(year <= time.gmtime().tm_year for year in _extract_years([value])):
            return True
    return False


def _extract_item_ids(values: Iterable[Any]) -> tuple[str, ...]:
    item_ids: dict[str, None] = {}
    for value in values:
        if isinstance(value, dict):
            # Older dumps have only the numeric ID.
            value = value.get("id") or ("numeric-id" in value and f"Q{value['numeric-id']}")
        if isinstance(value, str):
            item_ids[value] = None
    return tuple(item_ids)


def _extract_years(values: Iterable[Any]) -> tuple[int, ...]:
    """Return the distinct years, in order, of the dates that are precise to a year or better."""
    years: set[int] = set()
    for value in values:
        match value:
            case {"time": str(date), "precision": int(precision)} if precision >= YEAR_PRECISION:
                years.update(map(int, _YEAR.findall(date)[:1]))
            case str(date) if _ISO_DATE.fullmatch(date):  # Simplified JSON omits the precision.
                years.update(map(int, _YEAR.findall(date)[:1]))
    return tuple(sorted(years))


def _classify_gender(item_ids: Sequence[str]) -> Literal["female", "male", "other"] | None:
    if not item_ids:
        return None
    if _FEMALE_IDS.issuperset(item_ids):
        return "female"
    return "male" if _MALE_IDS.issuperset(item_ids) else "other"


def _iter_native_names(
    statements_by_property: Mapping[str, _RawStatements],
) -> Iterator[NativeName]:
    """Yield the current names of the best rank in each language, preferred names first."""
    for property_id in _PROPERTIES["names"]:
        statements = statements_by_property.get(property_id, ())
        best_names = list(_iter_texts(_partition_values(statements)[0]))
        best_languages = {language for language, _ in best_names}
        normal_statements = [
            statement
            for statement in statements
            if isinstance(statement, _StatementObject) and statement.rank == "normal"
        ]
        other_names = (
            (language, text)
            for language, text in _iter_texts(_partition_values(normal_statements)[0])
            if language not in best_languages
        )
        for language, text in (*best_names, *other_names):
            yield NativeName(language, text, property_id)


def _iter_word_forms(property_id: str, statements: _RawStatements) -> Iterator[WordForm]:
    for statement in statements:
        for language, text in _iter_texts(_partition_values([statement])[0]):
            features = _extract_item_ids(_get_qualifier_values(statement, _APPLIES_TO_PART))
            yield WordForm(language, text, property_id, features)


def _iter_texts(values: Iterable[Any]) -> Iterator[tuple[str, str]]:
    """Yield the language and text of each value. Simplified JSON omits the language by default."""
    for value in values:
        match value:
            case {"language": str(language), "text": str(text)}:
                yield language, text
