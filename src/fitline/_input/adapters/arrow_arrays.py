"""Operations on Arrow columns of every type, including those that pyarrow has no kernel for."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._kernel.records import Array
from ..types import Data
from .base import Lists

TEXT_TYPES = pa.string(), pa.binary(), pa.large_string(), pa.large_binary()
VIEW_TYPES = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
INTERVAL_DTYPE = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])


def get_chunks(values: Any) -> list[Any]:
    return list(values.chunks) if isinstance(values, pa.ChunkedArray) else [values]


def convert_to_numpy(values: Any) -> Array:
    return np.asarray(values.to_numpy(zero_copy_only=False))


def get_storage(values: Any) -> Any:
    return pa.chunked_array(
        [chunk.storage for chunk in get_chunks(values)], values.type.storage_type
    )


def get_bytes(values: Any) -> Array:
    """Return the bytes of a fixed-width column, with a row for each value. Nulls become zeros."""
    width = values.type.byte_width
    chunks = [chunk.view(pa.binary(width)) for chunk in get_chunks(values)]
    binary = pa.chunked_array(chunks, pa.binary(width)).fill_null(bytes(width)).combine_chunks()
    data = np.frombuffer(binary.buffers()[1] or b"", np.uint8)
    return data[binary.offset * width :][: len(binary) * width].reshape(len(binary), width)


def split_lists(values: Any) -> Lists:
    return Lists(
        items=pc.list_flatten(values),
        lengths=convert_to_numpy(pc.list_value_length(values).fill_null(0)),
    )


def convert_times(values: Any) -> Any:
    """Convert times of day to durations since midnight."""
    ticks = values.cast(f"int{values.type.bit_width}").cast(pa.int64())
    return ticks.cast(pa.duration(values.type.unit))


def _get_run_indices(runs: Any) -> Array:
    """Return the index into `runs.values` of each row."""
    ends = convert_to_numpy(runs.run_ends).astype(np.int64) - runs.offset
    return np.repeat(np.arange(len(ends)), np.diff(ends.clip(0, len(runs)), prepend=0))


def decode_column(values: Any) -> Any:
    """Decode a dictionary-encoded or run-end-encoded column."""
    if pa.types.is_dictionary(values.type):
        chunks = [take_rows(chunk.dictionary, chunk.indices) for chunk in get_chunks(values)]
    else:
        chunks = [take_rows(chunk.values, _get_run_indices(chunk)) for chunk in get_chunks(values)]
    return pa.chunked_array(chunks, values.type.value_type)


def replace_views(dtype: Any) -> Any:
    """Replace each string or binary view in `dtype` by a type for which Arrow implements take."""
    if isinstance(dtype, pa.BaseExtensionType):
        return replace_views(dtype.storage_type)
    fields = [dtype.field(index) for index in range(dtype.num_fields)]
    fields = [field.with_type(replace_views(field.type)) for field in fields]
    match dtype:
        case pa.StructType():
            return pa.struct(fields)
        case pa.MapType():
            return pa.map_(*fields[0].type)
        case pa.ListType() | pa.LargeListType() | pa.FixedSizeListType():
            return pa.large_list(*fields)
        case pa.DictionaryType():
            return pa.dictionary(dtype.index_type, replace_views(dtype.value_type), dtype.ordered)
    return VIEW_TYPES.get(dtype, dtype)


def take_rows(values: Any, rows: Data) -> Any:
    """Take `rows` from a column of any type, into a copy that does not retain the column."""
    dtype = values.type
    if pa.types.is_run_end_encoded(dtype):
        run_ends = np.arange(1, len(rows) + 1)
        return pa.RunEndEncodedArray.from_arrays(
            run_ends, take_rows(decode_column(values), rows), dtype
        )
    try:
        taken = values.cast(replace_views(dtype)).take(rows).cast(dtype)
    except pa.ArrowException:
        if not pa.types.is_dictionary(dtype):
            return pa.array([values[row].as_py() for row in pa.array(rows).to_pylist()], dtype)
        # Arrow cannot unify dictionaries that hold nulls, or that overflow their index type.
        taken, step = take_rows(decode_column(values), rows), 2 ** (dtype.index_type.bit_width - 1)
        chunks = (taken[start : start + step] for start in range(0, len(taken), step))
        return pa.chunked_array([chunk.dictionary_encode().cast(dtype) for chunk in chunks], dtype)
    return pa.concat_arrays(get_chunks(taken) or [pa.nulls(0, dtype)])  # This compacts list views.
