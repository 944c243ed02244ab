"""Applies a `TablePatch` to a copy of a data frame, a Parquet file or a list of rows."""

import io
from typing import Any

import narwhals

from kge.edits.write_back.table_patch import Cells, TablePatch
from kge.graph.tables.entities import ALIAS_SEPARATOR
from kge.graph.tables.inputs import ParquetInput, RowListInput
from kge.io.extras import import_extra
from kge.io.frames import has_named_index, is_list, list_values, wrap_frame


def patch_frame(frame: Any, patch: TablePatch) -> Any:
    """Return a frame of the same library. A lazy frame is collected."""
    wrapped = wrap_frame(frame)
    row_count, original_schema = len(wrapped), wrapped.schema
    cells_by_index = {number - 1: cells for number, cells in patch.cells_by_row.items()}
    cells_by_index |= {index: row.cells for index, row in enumerate(patch.new_rows, row_count)}
    if patch.new_rows:
        wrapped = _append_rows(wrapped, patch)
    names = dict(enumerate(wrapped.columns)) | patch.new_headings
    for position in sorted({position for cells in cells_by_index.values() for position in cells}):
        name = names[position]
        is_new = position in patch.new_headings
        dtype = narwhals.String() if is_new else wrapped.schema[name]
        values = [None] * len(wrapped) if is_new else list_values(wrapped.get_column(name))
        has_lists = dtype == narwhals.List or any(map(is_list, values))
        for index, cells in cells_by_index.items():
            if position in cells:
                values[index] = _convert_text(cells[position], has_lists)
        if has_lists:
            dtype = narwhals.List(narwhals.String) if dtype == narwhals.List else dtype
        elif dtype != narwhals.Categorical:  # An empty column may have had a numeric type.
            dtype, values = narwhals.String(), [value and str(value) for value in values]
        series = narwhals.new_series(
            name,
            values,
            None if dtype == narwhals.Object else dtype,
            backend=wrapped.implementation,
        )
        wrapped = wrapped.with_columns(series)
    result: Any = wrapped.to_native()
    if wrapped.implementation.is_pandas():  # It has several string types.
        text_names = [name for name in frame.columns if original_schema[name] == narwhals.String]
        result = result.astype(frame.dtypes[text_names].to_dict())
    return result.set_index(frame.index.names) if has_named_index(frame) else result


def _append_rows(frame: narwhals.DataFrame[Any], patch: TablePatch) -> narwhals.DataFrame[Any]:
    """Append the new rows with only their copied cells."""
    copied_names = [frame.columns[position] for position in sorted(patch.copied_positions)]
    new_rows = frame[[row.template.line_number - 1 for row in patch.new_rows]].select(copied_names)
    if not frame.implementation.is_pandas():
        return narwhals.concat([frame, new_rows], how="diagonal")
    native = frame.to_native().copy()
    for name, dtype in frame.schema.items():
        # Missing values would turn NumPy's integers into floats.
        if name not in copied_names and (dtype.is_integer() or dtype == narwhals.Boolean):
            native[name] = native[name].convert_dtypes()
    pandas = narwhals.get_native_namespace(frame)
    has_default_index = isinstance(native.index, pandas.RangeIndex)
    combined = pandas.concat([native, new_rows.to_native()], ignore_index=has_default_index)
    return wrap_frame(combined)


def patch_parquet(parquet_input: ParquetInput, patch: TablePatch) -> bytes:
    parquet = import_extra("pyarrow.parquet", "parquet")
    with parquet.ParquetFile(parquet_input.path) as file:
        original, compression = file.read(), file.metadata.row_group(0).column(0).compression
    table = patch_frame(original, patch)
    for index, field in enumerate(original.schema):
        column = table.column(index)
        if not (
            field.type.equals(column.type) or original.column(index).null_count == len(original)
        ):
            column = column.cast(field.type)  # Such as from string back to large_string.
        field = field.with_type(column.type).with_nullable(field.nullable or column.null_count > 0)
        table = table.set_column(index, field, column)
    buffer = io.BytesIO()
    parquet.write_table(
        table.replace_schema_metadata(original.schema.metadata),
        buffer,
        compression=compression.replace("UNCOMPRESSED", "NONE").replace("LZ4_RAW", "LZ4"),
    )
    return buffer.getvalue()


def patch_rows(row_input: RowListInput, patch: TablePatch) -> list[Any]:
    keys = [*row_input.keys, *patch.new_headings.values()]
    is_mapping = row_input.has_dictionaries
    originals = row_input.rows if is_mapping else row_input.rows[1:]
    # A row without headings is keyed by position.
    row_keys = keys if is_mapping else list(range(len(keys)))
    rows = [dict(row if is_mapping else enumerate(row)) for row in originals]
    list_keys = {key for row in rows for key, value in row.items() if is_list(value)}

    def convert_cells(cells: Cells) -> dict[Any, Any]:
        return {
            row_keys[position]: _convert_text(text, row_keys[position] in list_keys)
            for position, text in cells.items()
        }

    for row in patch.new_rows:
        template = rows[row.template.line_number - 1]
        copied = {
            key: value if row_keys.index(key) in patch.copied_positions else None
            for key, value in template.items()
            if key in row_keys
        }
        rows.append(copied | convert_cells(row.cells))
    for number, cells in patch.cells_by_row.items():
        rows[number - 1] |= convert_cells(cells)
    if is_mapping:
        return [
            row | {heading: row.get(heading) for heading in patch.new_headings.values()}
            for row in rows
        ]
    return [keys, *([row.get(index) for index in range(max(len(keys), len(row)))] for row in rows)]


def _convert_text(text: str, as_list: bool) -> str | list[str] | None:
    return list(filter(None, ALIAS_SEPARATOR.split(text))) if as_list else text or None
