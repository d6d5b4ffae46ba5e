"""Factorization of Arrow key columns."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._kernel.keys import factorize_text
from ..._kernel.records import Array, Column
from ..factorize import factorize_array, separate_missing
from ..types import Data
from .arrow_arrays import (
    INTERVAL_DTYPE,
    TEXT_TYPES,
    VIEW_TYPES,
    convert_times,
    convert_to_numpy,
    decode_column,
    get_bytes,
    get_chunks,
    get_storage,
    replace_views,
    split_lists,
    take_rows,
)
from .base import Factorized, make_hashable

_MAX_RANKED_KEYS = 1 << 20  # Ctrl-C cannot stop Arrow's sort, so more keys are sorted in buckets.


def _factorize_text(values: Any) -> Factorized:
    chunks = get_chunks(values)
    if len(chunks) != 1:
        large = pa.large_string() if "string" in str(values.type) else pa.large_binary()
        chunks = [values.cast(large).combine_chunks()]
    text = chunks[0]
    _, offsets, data = text.buffers()
    width = np.int64 if "large" in str(text.type) else np.int32
    offsets = np.frombuffer(offsets, width, text.offset + len(text) + 1)[text.offset :]
    data = np.frombuffer(data or b"", np.uint8)
    codes, rows, ranks = factorize_text(data, np.require(offsets, None, "A"))
    has_ties = not np.diff(np.sort(ranks)).all()
    if text.null_count:
        text_codes = codes.copy()
        codes, rows = separate_missing(codes, rows, convert_to_numpy(text.is_null()))
        ranks = ranks[text_codes[rows]]
    distinct = text.take(rows)
    keys = Column(convert_to_numpy(distinct), mask=convert_to_numpy(distinct.is_null()))
    if has_ties and len(rows) > _MAX_RANKED_KEYS:
        return Factorized(codes=codes, rows=rows, keys=keys)
    if has_ties:
        ranks = convert_to_numpy(pc.rank(distinct, tiebreaker="dense"))
    return Factorized(codes=codes, rows=rows, keys=keys, ranks=ranks)


def _factorize_dictionary(values: Any) -> Factorized:
    """Factorize by the indices. Each chunk may have its own dictionary, which may hold nulls."""
    index_chunks, size, starts, dictionaries = [], 0, {}, []
    for chunk in get_chunks(values):
        dictionary = chunk.dictionary
        buffer_identity = (
            dictionary.offset,
            len(dictionary),
            *(getattr(part, "address", 0) for part in dictionary.buffers()),
        )
        if buffer_identity not in starts:  # The chunks of one file mostly share one dictionary.
            starts[buffer_identity], size = size, size + len(dictionary)
            dictionaries.append(dictionary)
        start = starts[buffer_identity]
        indices = convert_to_numpy(chunk.indices.cast(pa.int64()).fill_null(-1))
        index_chunks.append(np.where(indices < 0, -1, indices + start) if start else indices)
    all_indices = index_chunks[0] if len(index_chunks) == 1 else np.concatenate(index_chunks)
    codes, rows = factorize_array(all_indices)
    entries = pa.concat_arrays(dictionaries).cast(replace_views(values.type.value_type))
    distinct = entries.take(pa.array(all_indices[rows], mask=all_indices[rows] < 0))
    ranks = convert_to_numpy(pc.index_in(distinct, entries)) if values.type.ordered else None
    return Factorized(codes=codes, rows=rows, keys=distinct, ranks=ranks)


def get_key_parts(values: Any) -> list[Data]:
    """Return columns of simple types that group and sort as `values` does, with nulls last."""
    dtype, types = values.type, pa.types
    if not len(values) or types.is_null(dtype):
        return [np.zeros(len(values), np.int8)]
    if isinstance(dtype, pa.BaseExtensionType):
        return get_key_parts(get_storage(values))
    if types.is_run_end_encoded(dtype):
        return get_key_parts(decode_column(values))
    if types.is_map(dtype):
        return get_key_parts(values.cast(pa.list_(dtype.field(0))))
    if types.is_union(dtype):
        return _get_union_parts(pa.concat_arrays(get_chunks(values)))
    if types.is_fixed_size_binary(dtype):
        return [values.cast(pa.large_binary())]
    if types.is_time(dtype):
        return [convert_times(values)]
    if types.is_struct(dtype):
        parts = [part for field in values.flatten() for part in get_key_parts(field)]
    elif types.is_nested(dtype):
        parts = [_encode_lists(values)]
    elif types.is_interval(dtype):
        intervals = get_bytes(values).view(INTERVAL_DTYPE)[:, 0]
        parts = [intervals[name] for name in intervals.dtype.fields or ()]
    elif types.is_decimal(dtype):
        *low_words, high_word = get_bytes(values).view(f"u{min(dtype.byte_width, 8)}").T
        parts = [high_word.view(f"i{high_word.itemsize}"), *reversed(low_words)]
    elif types.is_floating(dtype):  # A null is not a NaN.
        parts = [values]
    else:
        return [values]
    return [values.is_null(), *parts] if values.null_count or not parts else parts


def _rank_part(part: Any) -> Array:
    """Return the dense rank of each row of a key part, from 1. Only distinct values are sorted."""
    part = pa.array(part) if isinstance(part, np.ndarray) else part
    if pa.types.is_dictionary(part.type):
        return _rank_rows(decode_column(part))
    dtype = pa.float64() if pa.types.is_floating(part.type) else replace_views(part.type)
    encoded = pa.concat_arrays(get_chunks(part.cast(dtype))).dictionary_encode("encode")
    return convert_to_numpy(pc.rank(encoded.dictionary, tiebreaker="dense").take(encoded.indices))


def _rank_rows(values: Any) -> Array:
    """Return the dense rank of each row of a column of any type."""
    ranks, *inner_ranks = map(_rank_part, get_key_parts(values))
    for inner in inner_ranks:
        ranks = _rank_part(ranks * (len(values) + 1) + inner)
    return ranks


def _encode_lists(values: Any) -> Any:
    """Encode each list as the big-endian ranks of its items, which sort as the list does."""
    items, lengths = split_lists(values)
    offsets = np.cumulative_sum(lengths, dtype=np.int64, include_initial=True) * 4
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(_rank_rows(items).astype(">u4"))]
    return pa.Array.from_buffers(pa.large_binary(), len(values), buffers)


def _get_union_parts(values: Any) -> list[Data]:
    """Return the type code of each row, and the rank of its value among those of that type."""
    type_codes, ranks = convert_to_numpy(values.type_codes), np.zeros(len(values), np.int64)
    offsets = (
        convert_to_numpy(values.offsets) if values.type.mode == "dense" else np.arange(len(values))
    )
    for index, type_code in enumerate(values.type.type_codes):
        selected = type_codes == type_code
        ranks[selected] = _rank_rows(values.field(index))[offsets[selected]]
    return [type_codes, ranks]


def _factorize_by_rank(values: Any) -> Factorized:
    """Compare keys by rank, since Python objects lose nanoseconds, and NaN beside null."""
    ranks = _rank_rows(values)
    codes, rows = factorize_array(ranks)
    distinct = take_rows(values, rows)
    objects = np.fromiter(map(make_hashable, distinct.to_pylist()), object, len(rows))
    keys = Column(objects, mask=convert_to_numpy(distinct.is_null()))
    return Factorized(codes=codes, rows=rows, keys=keys, ranks=ranks[rows])


def read_keys(values: Any) -> Data:
    """Implement `Adapter.get_keys` for an Array or ChunkedArray that is not numeric."""
    dtype = values.type
    if not len(values):
        return []
    if pa.types.is_dictionary(dtype):
        return _factorize_dictionary(values)
    if dtype in TEXT_TYPES or dtype in VIEW_TYPES:
        return _factorize_text(values.cast(VIEW_TYPES[dtype]) if dtype in VIEW_TYPES else values)
    if pa.types.is_run_end_encoded(dtype):
        return decode_column(values)
    return _factorize_by_rank(values)
