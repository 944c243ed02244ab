"""Conversion of a table's rows to entities."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from kge.graph.language_tags import LanguageTags
from kge.graph.notices import MALFORMED, EntityOrNotice, Notice
from kge.graph.tables.layout import TableLayout
from kge.io.csv_records import CsvRecord
from kge.io.workbooks import CELL_LINE_BREAK, NON_TEXT_PLACEHOLDER
from kge.languages.codes import MUL
from kge.languages.text import normalize_text
from kge.terms import Entity

ALIAS_SEPARATOR = re.compile(f"[|\r\n{CELL_LINE_BREAK}]")


class Table(NamedTuple):
    layout: TableLayout
    header: CsvRecord
    rows: Iterable[tuple[CsvRecord, bool]]  # Each with its `Row.has_extra_cells`.
    delimiter: str = ","


def get_cell(cells: list[str], position: int | None) -> str:
    return cells[position] if position is not None and position < len(cells) else ""


def _has_terms(entity: Entity) -> bool:
    return bool(entity.labels or entity.aliases or entity.descriptions)


class TableParser:
    """Collects the entities of a table, whose rows need not be adjacent."""

    def __init__(self, layout: TableLayout, input_name: str) -> None:
        self.language_tags = LanguageTags(input_name)
        self.classes_by_id: dict[str, Entity] = {}
        self._layout = layout
        self._input_name = input_name
        self._entities_by_id: dict[str, Entity] = {}
        self._aliases_by_id_and_language: dict[tuple[str, str], list[str]] = defaultdict(list)

    def parse_rows(self, rows: Iterable[tuple[CsvRecord, bool]]) -> Iterator[EntityOrNotice]:
        """Yield a notice for each invalid row, then the entities."""
        for record, has_extra_cells in rows:
            try:
                self.add_row(record, has_extra_cells)
            except ValueError as error:
                yield Notice(MALFORMED, f"{self._input_name}:{record.line_number}: {error}")
        for (entity_id, language), aliases in self._aliases_by_id_and_language.items():
            if aliases:
                self._entities_by_id[entity_id].aliases[language] = tuple(dict.fromkeys(aliases))
        entities = self._entities_by_id.values()
        if self._layout.language_position is None:  # In a wide table, a footer looks like an ID.
            yield from (
                Notice("row without terms", f"{self._input_name}: {entity.id}")
                for entity in entities
                if not _has_terms(entity)
            )
            yield from filter(_has_terms, entities)
        else:
            yield from entities

    def add_row(self, record: CsvRecord, has_extra_cells: bool) -> tuple[str, str | None]:
        """Add a row's terms, and return its entity ID and, in a long table, its language.

        The error messages are part of `InputRecord.identity`, so stored runs depend on them.
        """
        if has_extra_cells:
            raise ValueError("more cells than columns; put quotes around a cell with a separator")
        layout, cells, row_language = self._layout, record.cells, None
        is_numbered = layout.id_position is None
        entity_id = str(record.line_number) if is_numbered else get_cell(cells, layout.id_position)
        if layout.language_position is not None:
            if not (entity_id and (tag := get_cell(cells, layout.language_position))):
                raise ValueError("a row needs an id and a language")
            row_language = self.language_tags.resolve_code(tag)
        elif not entity_id:
            raise ValueError("a row needs an id")
        if NON_TEXT_PLACEHOLDER in cells:
            positions = (layout.id_position, *(column.position for column in layout.term_columns))
            if any(get_cell(cells, position) == NON_TEXT_PLACEHOLDER for position in positions):
                raise ValueError(
                    "an id or term is a date, a fraction or an error; format it as text"
                )
        if (entity := self._entities_by_id.get(entity_id)) is None:
            entity = self._entities_by_id[entity_id] = Entity(entity_id)
        for position, field, language in layout.term_columns:
            if position < len(cells) and (cell := cells[position]):
                self._add_term(entity, field, language or row_language or MUL, cell)
        if layout.class_position is not None and (label := get_cell(cells, layout.class_position)):
            self._add_class(entity, normalize_text(label))
        return entity_id, row_language

    def _add_term(self, entity: Entity, field: str, language: str, cell: str) -> None:
        if field == "alias":
            aliases = map(normalize_text, ALIAS_SEPARATOR.split(cell))
            self._aliases_by_id_and_language[entity.id, language] += filter(None, aliases)
            return
        terms = entity.labels if field == "label" else entity.descriptions
        if (term := normalize_text(cell)) and terms.setdefault(language, term) != term:
            raise ValueError(f"{entity.id} already has {terms[language]!r} in {language}")

    def _add_class(self, entity: Entity, label: str) -> None:
        class_id = f"class:{label}"  # The prefix keeps it apart from Wikidata's classes.
        self.classes_by_id[class_id] = Entity(class_id, {MUL: label})
        if not entity.classes:
            self._entities_by_id[entity.id] = replace(entity, classes=(class_id,))
