"""Detection of an entity's missing terms, and of the special kinds of item that a job can skip."""

from collections.abc import Collection, Iterable
from typing import Literal

from kge.data import load_data
from kge.terms import Entity, Field, Gap

SpecialKind = Literal["category", "template", "disambiguation", "scholarly article"]

# The language whose terms identify the kind of an entity without a class.
SPECIAL_KIND_LANGUAGE = "en"

_KIND_RULES = load_data("special_kinds")
_KINDS_BY_CLASS_ID: dict[str, SpecialKind] = {
    class_id: kind for kind, class_ids in _KIND_RULES["classes"].items() for class_id in class_ids
}
_KINDS_BY_NAMESPACE: dict[str, SpecialKind] = _KIND_RULES["namespaces"]


def get_special_kind(entity: Entity) -> SpecialKind | None:
    for class_id in entity.classes:
        if class_id in _KINDS_BY_CLASS_ID:
            return _KINDS_BY_CLASS_ID[class_id]
    if entity.classes:
        return None
    if entity.descriptions.get(SPECIAL_KIND_LANGUAGE, "").endswith(
        _KIND_RULES["disambiguation_suffix"]
    ):
        return "disambiguation"
    # A space after the colon indicates an ordinary title, such as "Category: A Novel".
    namespace, _, title = entity.labels.get(SPECIAL_KIND_LANGUAGE, "").partition(":")
    return _KINDS_BY_NAMESPACE.get(namespace) if title[:1].strip() else None


def find_gaps(
    entity: Entity,
    languages: Iterable[str],
    requested_fields: Collection[Field],
    *,
    audit: bool = False,
) -> tuple[Gap, ...]:
    """Return the fields to query in each of `languages`. With `audit`, include existing terms.

    A `mul` label does not fill a gap, because the language may use a different name.
    """
    gaps = []
    for language in languages:
        fields: list[Field] = []
        # An alias is a name other than the label, so finding aliases requires both fields.
        if "alias" in requested_fields or (audit and entity.names(language)):
            fields += ["label", "alias"]
        elif "label" in requested_fields and language not in entity.labels:
            fields.append("label")
        has_description = language in entity.descriptions
        if "description" in requested_fields and (audit or not has_description):
            fields.append("description")
        if fields or (audit and has_description):
            gaps.append(Gap(language, tuple(fields)))
    return tuple(gaps)
