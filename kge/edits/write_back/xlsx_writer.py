"""Applies a `TablePatch` to one worksheet's XML, and copies the rest of the workbook.

A workbook library would rewrite the whole file, and lose charts and the values of formulas.
"""

import io
import posixpath
import zipfile
from copy import deepcopy
from functools import lru_cache
from shutil import copyfileobj
from string import digits
from typing import Any

from lxml import etree
from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from kge.edits.write_back.table_patch import TablePatch
from kge.errors import ExportError
from kge.graph.tables.inputs import WorkbookInput

_WORKBOOK_MEMBER = "xl/workbook.xml"
_MAX_ROW_COUNT = 1 << 20


def patch_workbook(workbook_input: WorkbookInput, patch: TablePatch) -> bytes:
    if workbook_input.path.suffix.lower() not in {".xlsx", ".xlsm"}:
        raise ExportError(
            f"Only xlsx workbooks can be written back, so save {workbook_input.name} as xlsx and "
            "pass it with --input."
        )
    buffer = io.BytesIO()
    with zipfile.ZipFile(workbook_input.path) as source, zipfile.ZipFile(buffer, "w") as target:
        sheet_member = _find_sheet_member(source, workbook_input.sheet_name)
        for member in source.infolist():
            with source.open(member) as reader, target.open(deepcopy(member), "w") as writer:
                if member.filename == sheet_member:
                    root = _parse_xml(reader)
                    _Worksheet(root).apply_patch(patch)
                    writer.write(etree.tostring(root, encoding="UTF-8", standalone=True))
                else:
                    copyfileobj(reader, writer)
    return buffer.getvalue()


def _parse_xml(file: Any) -> etree._Element:
    return etree.parse(file, etree.XMLParser(resolve_entities=False, no_network=True)).getroot()


def _find_sheet_member(archive: zipfile.ZipFile, sheet_name: str) -> str:
    sheets = _parse_xml(archive.open(_WORKBOOK_MEMBER)).iter("{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == sheet_name)
    relationship_id = next(value for name, value in sheet.items() if name.endswith("}id"))
    relationships = _parse_xml(archive.open("xl/_rels/workbook.xml.rels"))
    target = next(
        item.attrib["Target"] for item in relationships if item.get("Id") == relationship_id
    )
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


@lru_cache(maxsize=1024)
def _get_column_position(letters: str) -> int:
    return int(xl_cell_to_rowcol(f"{letters}1")[1])


class _Worksheet:
    """Rows are numbered from 1, and column positions start at 0."""

    def __init__(self, root: etree._Element) -> None:
        self._root = root
        self._namespace = f"{{{etree.QName(root).namespace}}}"
        self._data = next(root.iter("{*}sheetData"))
        self._rows_by_number: dict[int, etree._Element] = {}
        number = 0
        for row in self._data:
            number = int(row.get("r", number + 1))  # The attribute is optional.
            row.set("r", str(number))
            self._rows_by_number[number] = row

    def apply_patch(self, patch: TablePatch) -> None:
        header_number = patch.header.line_number
        for number, cells in {header_number: patch.new_headings, **patch.cells_by_row}.items():
            elements = self._get_cells(number) if cells else {}
            for position, text in cells.items():
                cell = self._create_text_cell(text, elements.get(position))
                self._put_cell(number, elements, position, cell)
        last_number = patch.records[-1].line_number
        if last_number + len(patch.new_rows) > _MAX_ROW_COUNT:
            raise ExportError(f"The new rows exceed a worksheet's limit of {_MAX_ROW_COUNT:,}.")
        for number, row in enumerate(patch.new_rows, last_number + 1):
            self._ensure_row(number)
            elements = self._get_cells(number)
            template_elements = self._get_cells(row.template.line_number)
            for position, cell in template_elements.items():
                if position in patch.copied_positions:
                    # Keep the value of a formula, whose references are relative to its own row.
                    etree.strip_elements(copy := deepcopy(cell), "{*}f")
                    self._put_cell(number, elements, position, copy)
            for position, text in row.cells.items():
                cell = self._create_text_cell(text, template_elements.get(position))
                self._put_cell(number, elements, position, cell)
        self._extend_dimension(
            last_number + len(patch.new_rows), len(patch.header.cells) + len(patch.new_headings)
        )

    def _ensure_row(self, number: int) -> None:
        if number not in self._rows_by_number:
            row = self._data.makeelement(f"{self._namespace}row", r=str(number))
            self._rows_by_number[number - 1].addnext(row)
            self._rows_by_number[number] = row

    def _get_cells(self, number: int) -> dict[int, etree._Element]:
        cells, position = {}, -1
        for cell in self._rows_by_number[number].iterchildren("{*}c"):
            if reference := cell.get("r"):
                position = _get_column_position(reference.rstrip(digits))
            else:
                position += 1
                cell.set("r", xl_rowcol_to_cell(number - 1, position))
            cells[position] = cell
        return cells

    def _create_text_cell(self, text: str, style_cell: etree._Element | None) -> etree._Element:
        """Create an inline string, which a spreadsheet never evaluates."""
        cell = self._data.makeelement(f"{self._namespace}c", t="inlineStr")
        if style_cell is not None and (style := style_cell.get("s")):
            cell.set("s", style)
        string = etree.SubElement(cell, f"{self._namespace}is")
        etree.SubElement(string, f"{self._namespace}t").text = text
        return cell

    def _put_cell(
        self, number: int, cells: dict[int, etree._Element], position: int, cell: etree._Element
    ) -> None:
        """Put `cell` into the row `number`, and into `cells`, which `_get_cells` has returned."""
        row = self._rows_by_number[number]
        if position in cells:
            if cells[position].find("{*}f") is not None:
                raise ExportError(
                    f"The cell {cells[position].get('r')} needs a term, but it has a formula. "
                    "Replace the formula by its value."
                )
            row.remove(cells[position])
        cell.set("r", xl_rowcol_to_cell(number - 1, position))
        row.insert(sum(other < position for other in cells), cell)
        cells[position] = cell
        row.attrib.pop("spans", "")

    def _extend_dimension(self, row_count: int, column_count: int) -> None:
        """Update the declared size, beyond which some readers ignore cells."""
        for dimension in self._root.iterchildren("{*}dimension"):
            row_index, position = xl_cell_to_rowcol(dimension.attrib["ref"].rpartition(":")[2])
            end = xl_rowcol_to_cell(max(row_index, row_count - 1), max(position, column_count - 1))
            dimension.set("ref", f"A1:{end}")
