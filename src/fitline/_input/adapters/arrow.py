"""pyarrow arrays, tables and datasets, and any object with the Arrow PyCapsule protocol."""

import copy
import math
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from ..._kernel.records import Array, Column, Labels
from ..dates import classify_zone
from ..extras import require_extra
from ..objects import make_type_error
from ..types import Data
from .base import (
    Adapter,
    Lists,
    Table,
    TableStream,
    create_column_error,
    create_column_labels,
    create_extension_error,
    get_positional_names,
)
lazy from .arrow_arrays import (
    INTERVAL_DTYPE,
    TEXT_TYPES,
    VIEW_TYPES,
    convert_times,
    convert_to_numpy,
    decode_column,
    get_bytes,
    get_storage,
    split_lists,
    take_rows,
)
lazy from .arrow_keys import get_key_parts, read_keys

require_extra("arrow", "pyarrow")

_TABLE_TYPES = pa.Table, pa.RecordBatch


def _import_column(values: Any, name: str) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(values, "__arrow_c_schema__"):
        _validate_fields([pa.field(values)], name)
    if hasattr(values, "__arrow_c_stream__"):
        return pa.chunked_array(values)
    if hasattr(values, "__arrow_c_array__"):
        return pa.array(values)
    raise create_column_error(values, name, "an array or a table")


def _read_tensors(storage: Any, dtype: Any, name: str) -> Data:
    """Read a column of tensors as lists of lists, since NumPy's view of them has no nulls."""
    if dtype.permutation and list(dtype.permutation) != sorted(dtype.permutation):
        raise TypeError(f"{name} holds tensors with permuted axes; pass its .to_numpy_ndarray().")
    items, sizes = split_lists(storage)
    for axis in range(len(dtype.shape) - 1, 0, -1):
        count = np.count_nonzero(sizes) * math.prod(dtype.shape[:axis])
        items = Lists(items=items, lengths=np.full(count, dtype.shape[axis]))
    return Lists(items=items, lengths=np.where(sizes, dtype.shape[0], 0)) if dtype.shape else items


def _read_extension(values: Any, name: str) -> Data:
    """Decode the extension types whose meaning is known, and reject all others."""
    dtype = values.type
    if dtype.extension_name == "pandas.period":
        return dtype.to_pandas_dtype().__from_arrow__(values)
    storage = get_storage(values)
    if dtype.extension_name == "arrow.bool8":
        return pc.not_equal(storage, 0)
    if dtype.extension_name == "arrow.fixed_shape_tensor":
        return _read_tensors(storage, dtype, name)
    remedy = f"Convert it with its own library, or cast it to {dtype.storage_type} to fit those."
    raise create_extension_error(name, dtype.extension_name, remedy)


def _validate_fields(fields: Iterable[Any], name: str) -> None:
    """Reject an unregistered extension type, which pyarrow leaves in the metadata of its field.

    Text is accepted, since it is used only as keys.
    """
    for field in fields:
        extension = (field.metadata or {}).get(b"ARROW:extension:name")
        if extension and field.type not in (*TEXT_TYPES, *VIEW_TYPES):
            remedy = "Import its library before you read the data, or pass that column alone."
            raise create_extension_error(f"{field.name!r} in {name}", extension.decode(), remedy)


def _read_dates(values: Any) -> Column:
    time_zone = getattr(values.type, "tz", None)
    local_times = (lambda: convert_to_numpy(pc.local_timestamp(values))) if time_zone else None
    zone = classify_zone(time_zone)
    return Column(convert_to_numpy(values), local_times=local_times, zone=zone, time_zone=time_zone)


def _read_intervals(values: Any, name: str) -> Array:
    """Convert intervals to durations, in microseconds if possible. A day is 24 hours."""
    intervals = get_bytes(values).view(INTERVAL_DTYPE)[:, 0]
    if intervals["months"].any():
        raise ValueError(
            f"{name} holds an interval with months, which has no fixed length. Convert it to days, "
            "or pass the number of months."
        )
    unit, tick = ("ns", 1) if (intervals["nanoseconds"] % 1000).any() else ("us", 1000)
    days, ticks = pa.array(intervals["days"], pa.int64()), intervals["nanoseconds"] // tick
    try:
        total = pc.add_checked(pc.multiply_checked(days, 86_400 * 10**9 // tick), ticks)
    except pa.ArrowInvalid:
        raise ValueError(
            f"{name} holds an interval that overflows timedelta64[{unit}]. Pass the number of days."
        ) from None
    return convert_to_numpy(pc.if_else(values.is_null(), None, total).cast(pa.duration(unit)))


def read_batches(reader: Any, names: list[Any], cleanup: ExitStack) -> Generator[Data]:
    """Yield the named columns of each batch, under positional names. The first has no rows."""
    cleanup.enter_context(reader)
    _validate_fields(map(reader.schema.field, names), "the table")
    positional_names = get_positional_names(len(names))
    yield pa.Table.from_batches([], reader.schema).select(names).rename_columns(positional_names)
    for batch in reader:
        yield pa.Table.from_batches([batch.select(names)]).rename_columns(positional_names)


def _get_unbuffered_options(dataset: Any) -> Any:
    """Return the dataset's options for Parquet without `pre_buffer`, or None to keep its own.

    With that option, pyarrow keeps every row group that it has read until the end of the file.
    """
    if not hasattr(dataset, "format") or dataset.format.default_extname != "parquet":
        return None
    options = dataset.format.default_fragment_scan_options
    with suppress(NotImplementedError):  # pyarrow can be built with no encryption.
        if options.parquet_decryption_config or options.decryption_properties:
            return None  # A copy would lack the decryption keys.
    options = copy.copy(options)
    options.pre_buffer = False
    return options


def _read_dataset(
    dataset: Any, schema: Any, cleanup: ExitStack, names: list[Any]
) -> Generator[Data]:
    """Scan only the named columns of a Dataset or Fragment, with little readahead."""
    _validate_fields(map(schema.field, names), "the table")
    scanner = dataset.scanner(
        columns={name: pc.field(name) for name in names},  # A bare name could be read as a path.
        batch_readahead=1,
        fragment_readahead=1,
        fragment_scan_options=_get_unbuffered_options(dataset),
        use_threads=False,
    )
    return read_batches(scanner.to_reader(), names, cleanup)


class Arrow(Adapter):
    def unwrap(self, values: Any, name: str) -> Data:
        if isinstance(values, _TABLE_TYPES):
            _validate_fields(values.schema, name)
            return Table(columns=values.columns, row_count=values.num_rows)
        if isinstance(values, pa.ExtensionScalar):
            remedy = "Pass the array, and not its items."
            raise create_extension_error(name, values.type.extension_name, remedy)
        if isinstance(values, pa.Scalar):
            column = self.unwrap(pa.array([values]), name)
            return column.reshape(()) if isinstance(column, Column) else values.as_py()
        values = _import_column(values, name)
        dtype = values.type
        if not pa.types.is_primitive(dtype):
            if isinstance(dtype, pa.BaseExtensionType):
                return _read_extension(values, name)
            _validate_fields(map(dtype.field, range(dtype.num_fields)), name)
            if pa.types.is_dictionary(dtype) or pa.types.is_run_end_encoded(dtype):
                return decode_column(values)
            if pa.types.is_struct(dtype):
                return pa.table(values.flatten(), names=[field.name for field in dtype])
            if pa.types.is_map(dtype) or pa.types.is_union(dtype):
                raise make_type_error(name, dtype)
            if pa.types.is_nested(dtype):
                return split_lists(values)
        if values.null_count and (pa.types.is_integer(dtype) or dtype == pa.bool_()):
            filled = values.fill_null(pa.scalar(0).cast(dtype))
            return Column(convert_to_numpy(filled), mask=convert_to_numpy(values.is_null()))
        if pa.types.is_timestamp(dtype) or pa.types.is_date(dtype):
            return _read_dates(values)
        if pa.types.is_time(dtype):
            return Column(convert_to_numpy(convert_times(values)))
        if pa.types.is_interval(dtype):
            return Column(_read_intervals(values, name))
        return Column(convert_to_numpy(values))

    def get_keys(self, values: Any) -> Data:
        values = _import_column(values, "by")
        dtype = values.type
        is_compared_by_rank = pa.types.is_time(dtype) or pa.types.is_interval(dtype)
        is_numeric = pa.types.is_primitive(dtype) and not is_compared_by_rank
        return self.unwrap(values, "by") if is_numeric else read_keys(values)

    def get_key_parts(self, values: Any) -> list[Data]:
        return get_key_parts(values)

    def get_labels(self, values: Any) -> Labels | None:
        return create_column_labels(self.get_names(values))

    def get_names(self, values: Any) -> list[Any] | None:
        return list(values.column_names) if isinstance(values, _TABLE_TYPES) else None

    def get_columns(self, values: Any) -> list[Data] | None:
        if not isinstance(values, _TABLE_TYPES):
            return None
        _validate_fields(values.schema, "the table")
        return list(values.columns)

    def select(self, table: Any, selectors: list[Any]) -> list[Data]:
        _validate_fields(map(table.schema.field, selectors), "the table")
        return super().select(table, selectors)

    def open_stream(self, table: Any, cleanup: ExitStack) -> TableStream | None:
        if hasattr(table, "scanner"):  # a Dataset or a Fragment
            schema = table.schema if hasattr(table, "schema") else table.physical_schema
            return TableStream(schema.names, partial(_read_dataset, table, schema, cleanup))
        if isinstance(table, pa.RecordBatchReader):  # Importing it would turn errors into OSError.
            reader = table
        elif hasattr(table, "projected_schema"):  # a Scanner
            reader = cleanup.enter_context(table.to_reader())
        elif isinstance(table, _TABLE_TYPES) or not hasattr(table, "__arrow_c_stream__"):
            return None
        else:
            try:
                reader = cleanup.enter_context(pa.RecordBatchReader.from_stream(table))
            except pa.ArrowInvalid:  # It streams one column, not a table.
                return None
        return TableStream(reader.schema.names, partial(read_batches, reader, cleanup=cleanup))

    def concatenate(self, tables: Sequence[Any]) -> Data:
        return pa.concat_tables(tables)

    def take(self, table: Any, names: list[Any], rows: Array, added: dict[str, Data]) -> Data:
        keys = {name: take_rows(table[name], rows) for name in names}
        nullable = {name: pa.array(values, from_pandas=True) for name, values in added.items()}
        return pa.table(keys | nullable)


ADAPTER = Arrow()
