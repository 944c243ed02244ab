"""Conversion of the worksheets of an xlsx, xls or ods workbook to CSV text.

A workbook of one kilobyte can declare gigabytes of cells, and the parser aborts its process when it
runs out of memory. The parser therefore runs in a subprocess, with memory and CPU time limits that
grow with the file size.
"""

import csv
import io
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from kge.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

# Replaces a date or a non-integer number, from which the typed text cannot be recovered.
NON_TEXT_PLACEHOLDER = "#VALUE!"
# Replaces a line break inside a cell, so that line numbers equal row numbers.
CELL_LINE_BREAK = "\u2028"
_MAX_FILE_BYTES = 100 << 20
_BASE_MEMORY_BYTES, _MEMORY_BYTES_PER_FILE_BYTE = 256 << 20, 100
_BASE_CPU_SECONDS, _CPU_SECONDS_PER_MEGABYTE = 3, 3
_PARSE_ERROR_EXIT_CODE = 3


def read_worksheets(path: Path) -> list[tuple[str, str]]:
    """Return the name, as "PATH[SHEET]", and the CSV text of each worksheet in `path`."""
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > _MAX_FILE_BYTES:
                raise InputError(
                    f"{path} is over the limit of {_MAX_FILE_BYTES >> 20} MB. Split it."
                )
            command = [sys.executable, "-P", "-m", __name__]
            process = subprocess.run(command, stdin=file, capture_output=True)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if process.returncode == _PARSE_ERROR_EXIT_CODE:
        raise InputError(f"{path} is not a workbook that can be read: {process.stdout.decode()}.")
    if process.returncode:
        raise InputError(
            f"{path} is corrupt, or over the limit of memory or time for a workbook of its size. "
            'Delete unused cells far from the table, or save it as "CSV UTF-8".'
        )
    csv_by_sheet_name = msgspec.json.decode(process.stdout, type=dict[str, str])
    return [(f"{path}[{name}]", text) for name, text in csv_by_sheet_name.items()]


def _convert_workbook() -> None:
    """Read a workbook from stdin, and write a JSON object of CSV text by sheet name to stdout."""
    from python_calamine import CalamineError, CalamineWorkbook

    data = sys.stdin.buffer.read(_MAX_FILE_BYTES)
    _set_resource_limits(len(data))
    csv_by_sheet_name = {}
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False)
            buffer = io.StringIO()
            csv.writer(buffer).writerows(map(_format_cell, row) for row in rows)
            csv_by_sheet_name[name] = buffer.getvalue()
    except CalamineError as error:
        sys.stdout.buffer.write(str(error).encode())
        sys.exit(_PARSE_ERROR_EXIT_CODE)
    sys.stdout.buffer.write(msgspec.json.encode(csv_by_sheet_name))


def _set_resource_limits(file_size: int) -> None:
    if sys.platform != "win32":
        import resource

        for resource_id, limit in (
            (resource.RLIMIT_DATA, _BASE_MEMORY_BYTES + _MEMORY_BYTES_PER_FILE_BYTE * file_size),
            (
                resource.RLIMIT_CPU,
                _BASE_CPU_SECONDS + (_CPU_SECONDS_PER_MEGABYTE * file_size >> 20),
            ),
            (resource.RLIMIT_CORE, 0),
        ):
            with suppress(ValueError):  # A lower limit is already set.
                resource.setrlimit(resource_id, (limit, limit))


def _format_cell(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    if not isinstance(cell, str | int):
        return NON_TEXT_PLACEHOLDER
    return CELL_LINE_BREAK.join(" ".join(line.split()) for line in str(cell).splitlines())


if __name__ == "__main__":
    _convert_workbook()
