"""From columns of keys to numbered, sorted groups."""

import numbers
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from .._kernel.keys import factorize_objects
from .._kernel.records import Array, Column, Labels, Segments
from .._kernel.rows import sort_rows
from .adapters import get_adapter
from .adapters.base import Factorized, Quantity
from .column import MAX_LIST_DEPTH, read_column
from .dates import find_missing
from .factorize import factorize_array, separate_missing
from .labels import join_labels
from .objects import convert_scalars, is_masked_constant, is_missing
from .types import Data

_SORT_BLOCK_SIZE = 1 << 16  # A block of this size sorts in a fraction of a second.
_SHAPE_MESSAGE = "by must be a 1-D column with the key of each row, or a tuple of such columns."


class Groups(NamedTuple):
    """The rows of some data, divided into groups by their keys."""

    codes: Array  # Each row has the int32 code of its group. They run from 0 with none unused.
    order: Array  # These are the codes, sorted by key.
    keys: tuple[Array, ...]  # Each column of keys has an array, with the key of each sorted group.
    rows: Array  # Each sorted group has one of its rows here.
    labels: Labels | None = None
    table: Data = None  # Dask has no rows in memory, so it returns the sorted keys as a table.

    def compute_ranks(self) -> Array:
        """Return the index of each row's group among the sorted groups."""
        return self.rank_codes().take(self.codes)

    def rank_codes(self) -> Array:
        code_ranks = np.empty(len(self.order), np.int64)
        code_ranks[self.order] = np.arange(len(self.order))
        return code_ranks

    def make_segments(self) -> Segments:
        return Segments(*sort_rows(self.codes, self.order))


def has_rows(item: object) -> bool:
    """Distinguish a column of keys from a scalar key, such as a string or a 0-d array."""
    if isinstance(item, str | bytes | frozenset) or hasattr(item, "as_py"):
        return False
    return hasattr(item, "__len__") and getattr(item, "ndim", 1) > 0


def split_key_columns(by: Data) -> tuple[Data, ...] | None:
    """Return the columns of a table, or of a tuple or list of columns. Return None for one column.

    A list of tuples or of lists could hold the key of each row, so it counts as one column.
    """
    if isinstance(by, tuple):
        return by if any(map(has_rows, by)) else None
    if isinstance(by, list):
        is_column_list = by and all(
            has_rows(item) and not isinstance(item, tuple | list) for item in by
        )
        return tuple(by) if is_column_list else None
    columns = None if type(by) is np.ndarray else get_adapter(type(by)).get_columns(by)
    if columns is not None and not columns:
        raise ValueError(_SHAPE_MESSAGE)
    return columns and tuple(columns)  # type: ignore[return-value]


def find_groups(columns: Sequence[Data]) -> Groups:
    column_groups = [_sort_groups(_factorize(column)) for column in columns]
    check_lengths([len(groups.codes) for groups in column_groups])
    groups, labels = reduce(_group_pairs, column_groups), merge_key_labels(columns)
    return groups if labels is None else groups._replace(labels=labels)


def _group_pairs(outer: Groups, inner: Groups) -> Groups:
    """Group the rows by both sets of keys, and sort them by `outer` first."""
    width = len(inner.order)
    fits_int32 = len(outer.order) * width < 2**31
    pairs: Array = np.multiply(outer.codes, width, dtype=np.int32 if fits_int32 else np.int64)
    pairs += inner.codes
    codes, rows = factorize_array(pairs)
    outer_ranks = outer.rank_codes()[outer.codes[rows]]
    inner_ranks = inner.rank_codes()[inner.codes[rows]]
    order = _argsort(outer_ranks * width + inner_ranks)
    return Groups(
        codes=codes,
        order=order,
        keys=(*(key[outer_ranks[order]] for key in outer.keys), inner.keys[0][inner_ranks[order]]),
        rows=rows[order],
    )


def create_single_group(row_count: int) -> Groups:
    """Put all rows into one group, which has no key."""
    first = np.zeros(1, np.int64)
    return Groups(codes=np.zeros(row_count, np.int32), order=first, keys=(), rows=first)


def group_arrays(arrays: Sequence[Array], row_count: int) -> Groups:
    """Group `row_count` rows by arrays of keys. With no array, they are one group."""
    return find_groups(arrays) if arrays else create_single_group(row_count)


def merge_key_labels(columns: Sequence[Data]) -> Labels | None:
    """Check that the columns of keys agree in their labels, and return those."""
    labels = None
    for column in columns:
        if type(column) is not np.ndarray:
            column_labels = get_adapter(type(column)).get_labels(column)
            labels = join_labels(labels, column_labels, "The columns of by")
    return labels


def make_sort_error(reason: object) -> TypeError:
    return TypeError(f"The keys in by cannot be sorted ({reason}). Give them one type.")


def check_lengths(lengths: Sequence[int]) -> None:
    if len(set(lengths)) > 1:
        other = next(length for length in lengths if length != lengths[0])
        raise ValueError(f"The columns of by differ in length: {lengths[0]} and {other}.")


def _factorize(values: Data) -> Factorized:
    """Factorize any container of keys, until the distinct keys are a Column."""
    if type(values) is np.ndarray:
        values = Column(values)
    if type(values) is Column:
        return _factorize_column(values)
    if type(values) is Quantity:
        return _factorize(values.magnitude)
    if type(values) in (list, tuple, range):
        first = values[0] if values else None
        # NumPy's own scalars, text included, also export DLPack from NumPy 2.6 on.
        is_array = hasattr(first, "__dlpack__") and not isinstance(first, np.generic)
        is_array_scalar = is_array and not has_rows(first)
        if hasattr(first, "as_py"):  # These are Arrow's scalars.
            values = [item.as_py() for item in values]
        elif type(values) is range or (is_array_scalar and not is_missing(first)):
            return _factorize_column(read_column(values, "by", labelled=False))
        return _factorize_objects(values)
    if isinstance(values, str):
        raise ValueError(_SHAPE_MESSAGE + " For names of columns, use fit_table.")
    if type(values) is not Factorized:
        return _factorize(get_adapter(type(values)).get_keys(values))
    if type(values.keys) is Column:
        return values
    inner = _factorize(values.keys)
    ranks = inner.ranks if values.ranks is None else values.ranks[inner.rows]
    return inner._replace(
        codes=inner.codes[values.codes], rows=values.rows[inner.rows], ranks=ranks
    )


def _factorize_column(column: Column) -> Factorized:
    if column.is_lazy:
        raise TypeError("by is on Dask, and this works in memory. Call .compute() on it first.")
    values = column.values
    if values.ndim != 1 or column.offsets is not None:
        raise ValueError(_SHAPE_MESSAGE)
    if values.dtype.kind in "OT" or values.dtype.names:
        items = values.tolist()
        for row in () if column.mask is None else np.flatnonzero(column.mask):
            items[row] = None
        return _factorize_objects(items)
    codes, rows = separate_missing(*factorize_array(values), column.mask)
    mask = None if column.mask is None else column.mask[rows]
    keys = Column(values[rows], mask=mask, zone=column.zone)
    return Factorized(codes=codes, rows=rows, keys=keys)


def _normalize_key(key: Any, depth: int = 0) -> Any:
    """Give one representation to keys of one group that compare unequal under ==."""
    if isinstance(key, tuple):
        if depth >= MAX_LIST_DEPTH:
            raise ValueError(f"by has tuples nested more than {MAX_LIST_DEPTH} deep. Flatten them.")
        return tuple(
            [part if type(part) is str else _normalize_key(part, depth + 1) for part in key]
        )
    if is_missing(key):
        return None
    if isinstance(key, datetime) and key.tzinfo is not None:  # == ignores `fold` within a zone
        return key.astimezone(UTC)
    return key.item() if isinstance(key, np.number) and key.dtype.kind != "m" else key


def _factorize_objects(items: Sequence[Any]) -> Factorized:
    try:
        codes, rows = factorize_objects(items, _normalize_key)
    except TypeError as error:
        if any(map(is_masked_constant, map(type, items))):
            return _factorize_objects([_normalize_key(item) for item in items])
        raise TypeError(
            f"by must hold hashable keys ({error}). Pass several columns as a tuple."
        ) from None
    return Factorized(
        codes=codes, rows=rows, keys=_infer_column([items[row] for row in rows.tolist()])
    )


def _infer_column(items: list[Any]) -> Column:
    """Convert objects to integers, floats or dates if all are such, and mark the missing ones."""
    if set(map(type, items)) <= {str}:
        return Column(np.array(items, object))
    items = [_normalize_key(item) for item in items]
    valid_keys = [item for item in items if item is not None]
    time_types = date | timedelta | np.datetime64 | np.timedelta64
    if all(isinstance(key, time_types) for key in valid_keys):
        return convert_scalars(items, set(map(type, items)), "by")
    missing = np.array([item is None for item in items], bool)
    if all(isinstance(key, numbers.Integral | float | np.bool_) for key in valid_keys):
        numeric_keys = np.array(valid_keys)
        if numeric_keys.tolist() == valid_keys:
            keys = np.zeros(len(items), numeric_keys.dtype)
            keys[~missing] = numeric_keys
            return Column(keys, mask=missing)
    return Column(np.fromiter(items, object, len(items)), mask=missing)


def _make_sort_key(key: Any) -> Any:
    """Make the missing parts of a compound key sort last."""
    if not isinstance(key, tuple):
        return key
    return tuple([(True, 0) if part is None else (False, _make_sort_key(part)) for part in key])


def _argsort_block(keys: Array) -> Array:
    if keys.dtype != object:
        return keys.argsort()
    items = keys.tolist()  # Python sorts its own objects faster than NumPy does.
    return np.array(sorted(range(len(items)), key=items.__getitem__), np.intp)


def _argsort_in_buckets(keys: Array) -> Array:
    """Partition the keys into ranges, and sort each, since one long sort is not interruptible."""
    count = len(keys) // _SORT_BLOCK_SIZE + 1
    sample = keys[np.random.default_rng(0).integers(len(keys), size=16 * count)]
    splitters = sample[_argsort_block(sample)][16::16]
    buckets = [
        splitters.searchsorted(part).astype(np.int32) for part in np.array_split(keys, count)
    ]
    offsets, rows = sort_rows(np.concatenate(buckets), np.arange(count))
    parts = np.split(rows, offsets[1:-1])
    return np.concatenate([part[_argsort_block(keys[part])] for part in parts])


def _argsort(keys: Array) -> Array:
    if keys.dtype == object and len(keys) and isinstance(keys[0], tuple):
        keys = np.fromiter(map(_make_sort_key, keys), object, len(keys))
    max_count = _SORT_BLOCK_SIZE * (4 if keys.dtype.kind in "OUS" else 32)
    try:
        return _argsort_block(keys) if len(keys) <= max_count else _argsort_in_buckets(keys)
    except TypeError as error:
        raise make_sort_error(error) from None


def _fill_missing(values: Array, missing: Array) -> Array:
    """Return the keys with NaN, NaT or None for the missing ones."""
    if not missing.any():
        return values
    fill_value = {"f": np.nan, "M": "NaT", "m": "NaT"}.get(values.dtype.kind)
    filled = values.astype(object if fill_value is None else values.dtype)
    filled[missing] = fill_value
    return filled


def _sort_groups(factorized: Factorized) -> Groups:
    """Sort the keys, give equal ones one code, and put the missing ones last as one."""
    codes, rows, column, ranks = factorized
    values = column.values
    if values.dtype.kind in "iuUS" and column.mask is None and ranks is None:
        order = _argsort(values)  # Such keys are equal only if their bytes are, so all differ.
        return Groups(codes=codes, order=order, keys=(values[order],), rows=rows[order])
    missing = find_missing(column)
    order = np.flatnonzero(~missing)
    sortable = values if ranks is None else ranks
    order = order[_argsort(sortable[order])]
    sortable = sortable[order]
    is_new = np.ones(len(values), bool)
    is_new[1 : len(order)] = sortable[1:] != sortable[:-1]
    is_new[len(order) + 1 :] = False
    order = np.concatenate([order, np.flatnonzero(missing)], dtype=np.int64)
    first_codes = order[is_new]
    if len(first_codes) < len(order):
        merged = np.empty(len(values), np.int32)
        merged[order] = np.cumsum(is_new) - 1
        codes, order = merged[codes], np.arange(len(first_codes))
    keys = _fill_missing(values[first_codes], missing[first_codes])
    return Groups(codes=codes, order=order, keys=(keys,), rows=rows[first_codes])


def read_row_keys(values: Data) -> tuple[Array, Array, str]:
    """Return the key of each row in the form of `Groups.keys`, the distinct keys, and their zone.

    Neither array shares memory with the column. Nothing is sorted; plain arrays are only copied.
    """
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "iufUS":
        row_keys = values.copy()
        return row_keys, row_keys, ""
    codes, _, column, ranks = _factorize(values)
    missing = find_missing(column)
    distinct = _fill_missing(column.values, missing)
    if (
        ranks is not None
        and distinct.dtype == object
        and len(set(distinct[~missing].tolist())) < len(np.unique(ranks[~missing]))
    ):
        raise ValueError(
            "by holds keys that differ only in nanoseconds, which Python's objects lack. Cast "
            "them to integers."
        )
    return distinct.take(codes), distinct, column.zone
