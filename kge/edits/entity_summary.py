"""The context that a reviewer needs in order to judge a proposal."""

from collections.abc import Sequence

from kge.data import load_data
from kge.descriptions.shipped import get_value_label
from kge.languages.codes import MUL
from kge.terms import HUMAN_CLASS_ID, INSTANCE_OF, Entity, Record

_MAX_STATEMENTS = 5
_MAX_VALUES_PER_STATEMENT = 3


class EntitySummary(Record, frozen=True):
    """An entity's terms in one language."""

    language: str
    label: str | None
    aliases: tuple[str, ...]
    description: str | None


class StatementValue(Record, frozen=True):
    text: str
    item_id: str | None = None


class KeyStatement(Record, frozen=True):
    name: str  # The property's English label.
    values: list[StatementValue]

    def __str__(self) -> str:
        return f"{self.name}: {', '.join(value.text for value in self.values)}"


def list_key_statements(entity: Entity, reviewer_languages: Sequence[str]) -> list[KeyStatement]:
    """Return the statements that best identify `entity`: its class, its years, and a few others.

    A value is shown by its label in `reviewer_languages` or English, or else by its ID.
    """
    statements = []
    if entity.classes:
        values = _describe_values(entity, INSTANCE_OF, reviewer_languages)
        statements.append(KeyStatement("instance of", values))
    for name, literal in (
        ("gender", entity.gender),
        ("born", entity.born),
        ("died", entity.died),
        ("published", min(entity.published) if entity.published else None),
        ("taxon name", entity.taxon_name),
    ):
        if literal:
            statements.append(KeyStatement(name, [StatementValue(str(literal))]))
    if entity.statements:
        names_by_property = load_data("wikidata_properties")["descriptive"]
        property_ids = [key for key in names_by_property if key in entity.statements]
        statements += [
            KeyStatement(names_by_property[key], _describe_values(entity, key, reviewer_languages))
            for key in property_ids[:_MAX_STATEMENTS]
        ]
    return statements


def _describe_values(
    entity: Entity, property_id: str, languages: Sequence[str]
) -> list[StatementValue]:
    return [
        StatementValue(_find_label(entity, item_id, languages), item_id)
        for item_id in entity.get_values(property_id)[:_MAX_VALUES_PER_STATEMENT]
    ]


def _find_label(entity: Entity, item_id: str, languages: Sequence[str]) -> str:
    labels = (get_value_label(entity, item_id, code, is_name=True) for code in (*languages, "en"))
    # A table's classes have IDs such as "class:garden".
    fallback = "human" if item_id == HUMAN_CLASS_ID else item_id.removeprefix("class:")
    return next(filter(None, labels), fallback)


def summarize_entity(entity: Entity, language: str) -> EntitySummary:
    return EntitySummary(
        language,
        label=entity.labels.get(language),
        aliases=entity.terms(language, "alias"),
        description=entity.descriptions.get(language),
    )


def summarize_for_reviewer(
    entity: Entity, reviewer_languages: Sequence[str], target_language: str
) -> list[EntitySummary]:
    """Summarize `entity` in `reviewer_languages` and `mul`, excluding `target_language`.

    If it has no label in any of them, one other language is added, preferably English.
    """
    codes = [code for code in (*reviewer_languages, MUL) if code != target_language]
    if entity.labels.keys().isdisjoint(codes):
        labeled_codes = (code for code in ("en", *entity.labels) if code in entity.labels)
        codes += [code for code in labeled_codes if code != target_language][:1]
    return [
        summarize_entity(entity, code)
        for code in codes
        if entity.labels.get(code) or entity.descriptions.get(code)
    ]
