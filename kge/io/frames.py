"""Data frames and Parquet files as rows of text."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kge.errors import InputError
from kge.io.extras import import_extra
from kge.io.lines import MAX_IN_MEMORY_BYTES

if TYPE_CHECKING:
    import narwhals

HeadingsAndRows = tuple[list[str], Iterator[list[str]]]

# Small, because dictionary encoding lets every row repeat a very long value.
_PARQUET_ROWS_PER_BATCH = 256


def is_frame(value: object) -> bool:
    """Return whether `value` is an eager or lazy data frame, without importing any library."""
    return hasattr(type(value), "columns") and not isinstance(value, tuple)


def has_named_index(frame: Any) -> bool:
    """Return whether `frame` is a pandas frame whose index counts among its columns."""
    names = getattr(getattr(frame, "index", None), "names", ())
    return bool(names) and all(name is not None and name not in frame.columns for name in names)


def wrap_frame(frame: Any) -> narwhals.DataFrame[Any]:
    import narwhals

    try:
        wrapped = narwhals.from_native(frame.reset_index() if has_named_index(frame) else frame)
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot read the data frame: {error}") from error
    eager: narwhals.DataFrame[Any] = (
        wrapped.collect() if isinstance(wrapped, narwhals.LazyFrame) else wrapped
    )
    return eager


def list_values(series: narwhals.Series[Any]) -> list[Any]:
    """Return the values of `series`, with None for each library's kind of missing value."""
    values = zip(series.to_list(), series.is_null().to_list(), strict=True)
    return [None if is_null else value for value, is_null in values]


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or bool(getattr(value, "ndim", None))


def format_cell(value: Any) -> str:
    """Return `value` as text. The strings in a list are aliases, and get one line each."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    if is_list(value):
        return "\n".join(value) if all(isinstance(item, str) for item in value) else ""
    return "" if value is None else str(value)


def read_frame_cells(frame: Any) -> HeadingsAndRows:
    wrapped = wrap_frame(frame)
    columns = [map(format_cell, list_values(series)) for series in wrapped.iter_columns()]
    return list(map(format_cell, wrapped.columns)), map(list, zip(*columns, strict=True))


def read_parquet_cells(path: Path) -> HeadingsAndRows:
    parquet, arrow = import_extra("pyarrow.parquet", "parquet"), import_module("pyarrow")
    limit_error = InputError(
        f"{path} is over the limit of {MAX_IN_MEMORY_BYTES >> 20} MB when decompressed. Split it."
    )

    def iter_rows() -> Iterator[list[str]]:
        """Yield the headings, then the rows."""
        try:
            with parquet.ParquetFile(path) as file:
                metadata = file.metadata
                groups = map(metadata.row_group, range(metadata.num_row_groups))
                byte_count = metadata.num_rows * metadata.num_columns
                if (
                    max(byte_count, sum(group.total_byte_size for group in groups))
                    > MAX_IN_MEMORY_BYTES
                ):
                    raise limit_error
                yield list(map(format_cell, file.schema_arrow.names))
                for batch in file.iter_batches(_PARQUET_ROWS_PER_BATCH, use_threads=False):
                    if (byte_count := byte_count + batch.nbytes) > MAX_IN_MEMORY_BYTES:
                        raise limit_error
                    columns = [map(format_cell, column.to_pylist()) for column in batch.columns]
                    yield from map(list, zip(*columns, strict=True))
        except (arrow.ArrowException, OSError, ValueError) as error:
            raise InputError(f"{path} is not a Parquet file that can be read: {error}") from error

    rows = iter_rows()
    return next(rows), rows
