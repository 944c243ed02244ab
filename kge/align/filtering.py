"""Optional filters on entities and names, after the data set of Amaral et al. (2022)."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from kge.align.records import NameField
from kge.data import load_data
from kge.errors import ConfigError, InputError
from kge.graph.ids import parse_item_id
from kge.io.lines import MAX_IN_MEMORY_BYTES, read_lines
from kge.io.tables import read_rows_without_header, skip_title_rows
from kge.languages.codes import MUL
from kge.languages.naming import get_default_label, is_latin_name_allowed
from kge.languages.scripts import find_foreign_letters, is_in_script
from kge.terms import Entity

_CLASS_IDS_BY_GROUP = load_data("alignment_filters")["class_groups"]
_RICH_LANGUAGES = load_data("alignment_filters")["rich_languages"]


class NameFilter(NamedTuple):
    """Selects the entities and names to align."""

    class_ids: frozenset[str]  # Empty to accept every class.
    requires_rich_labels: bool
    drops_foreign_names: bool

    def get_required_languages(self, aligned_languages: Iterable[str]) -> list[str] | None:
        """Return the languages to read from the input, or None for all of them."""
        if self.drops_foreign_names:
            return None  # Whether a name is foreign depends on its use in other languages.
        return [*aligned_languages, MUL, *(_RICH_LANGUAGES if self.requires_rich_labels else ())]

    def get_skip_reason(self, entity: Entity) -> str | None:
        if self.class_ids and self.class_ids.isdisjoint(entity.classes):
            return "of another class"
        if self.requires_rich_labels and not _is_richly_labeled(entity):
            return "not richly labelled"
        return None

    def select_names(self, entity: Entity, language: str) -> dict[str, NameField]:
        """Return the field of each distinct name in `language`, starting with the label."""
        label = entity.labels.get(language) or get_default_label(entity, language)
        return {
            name: "label" if name == label else "alias"
            for name in (label, *entity.terms(language, "alias"))
            if name and name.strip()
            if not (self.drops_foreign_names and _is_foreign(name, entity, language))
        }


def resolve_class_ids(references: Iterable[str], encoding: str | None = None) -> Iterator[str]:
    """Yield the class IDs of each reference: a group name, an item ID, or a file of item IDs."""
    for reference in references:
        if class_ids := _CLASS_IDS_BY_GROUP.get(reference.lower().replace("organiz", "organis")):
            yield from class_ids
        elif class_id := parse_item_id(reference):
            yield class_id
        elif (path := Path(reference).expanduser()).is_file():
            yield from _read_class_ids(path, encoding)
        else:
            raise ConfigError(
                f"only: {reference!r} is not {', '.join(_CLASS_IDS_BY_GROUP)}, "
                "an item ID or a file."
            )


def _read_class_ids(path: Path, encoding: str | None) -> Iterator[str]:
    rows = read_rows_without_header(
        read_lines(path, MAX_IN_MEMORY_BYTES, encoding=encoding), str(path)
    )
    for line_number, cells in skip_title_rows(rows, _find_item_id):
        if not (class_id := _find_item_id(cells)):
            raise InputError(f"{path}:{line_number}: expected an item ID such as Q5 in this row.")
        yield class_id


def _find_item_id(cells: list[str]) -> str | None:
    return next(filter(None, map(parse_item_id, cells)), None)


def _is_richly_labeled(entity: Entity) -> bool:
    """Return whether 4 of the paper's languages have a label, and 3 have at least 3 aliases."""
    label_count = sum(code in entity.labels for code in _RICH_LANGUAGES)
    aliased_language_count = sum(len(entity.terms(code, "alias")) >= 3 for code in _RICH_LANGUAGES)
    return label_count >= 4 and aliased_language_count >= 3


def _is_foreign(name: str, entity: Entity, language: str) -> bool:
    return bool(find_foreign_letters(name, language)) or not (
        is_in_script(name, language) or is_latin_name_allowed(name, entity, language)
    )
