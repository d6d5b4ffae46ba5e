"""The reader: every argument of every function and method becomes a Column here.

`read_column` unwraps other libraries' containers until it reaches a type that is registered below.
"""

import numbers
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import chain
from typing import Any

import numpy as np

from .._kernel.records import Array, Column
from .adapters.base import Categories, Lists, Quantity, Table
from .concatenate import concatenate, make_ragged_error
from .dates import convert_to_fixed_ticks
from .factorize import factorize_array
from .labels import stack_labels
from .objects import convert_scalars, is_masked_constant, is_missing, make_type_error, read_builtins
from .reader import exceeds_depth, register_readers
from .reader import read_column as read_column
from .types import Data

MAX_LIST_DEPTH = 16
_KIND_NAMES = {"U": "text", "S": "text", "T": "text", "c": "complex numbers"}
_SCALAR_TYPES = numbers.Number, np.generic, str, bytes, date, timedelta
_CONTAINER_METHODS = "__len__", "__array__", "__buffer__", "__dlpack__", "as_py"


def read_numbers(values: Data, name: str, labelled: bool = True) -> Column:
    column = read_column(values, name, labelled)
    if column.kind not in ("M", "m"):
        return column
    array = f"np.asanyarray(values, '{column.values.dtype.name}')"
    if column.calendar:
        conversion = "cftime.date2num(values, 'days since 1970-01-01')"
    elif column.kind == "M":
        conversion = f"({array} - np.datetime64('1970-01-01')) / np.timedelta64(1, 'D')"
    else:
        conversion = f"{array} / np.timedelta64(1, 's'). For times of day, use .hour and .minute."
    raise TypeError(
        f"{name} holds {'dates' if column.kind == 'M' else 'durations'}, which are accepted only "
        f"as x, in fit(..., x_unit=...). Convert the values to numbers, as with {conversion}"
    )


def _read_array(values: Array | Column, name: str) -> Column:
    """Convert an array whose dtype the kernel does not read. A lazy one is converted by block."""
    column = values if isinstance(values, Column) else Column(values)
    if column.is_lazy:
        return column
    dtype = column.values.dtype
    if dtype.kind == "O":
        return _read_object_array(column, name)
    if dtype.kind == "M":
        return column._replace(values=convert_to_fixed_ticks(column.values))
    if np.can_cast(dtype, np.float32):  # These are bfloat16 and the other types of ml_dtypes.
        return column._replace(values=column.values.astype(np.float32))
    raise make_type_error(name, f"{_KIND_NAMES.get(dtype.kind, 'records')} (dtype {dtype})")


def _read_object_array(column: Column, name: str) -> Column:
    array, shape = column.values, column.values.shape
    if column.mask is not None:
        array = array.copy()
        array[column.mask] = [np.ma.masked if column.drop_masked else None]
    array = array[(..., *(slice(None if stride else 1) for stride in array.strides))]
    if array.ndim > 1 and array.size and read_builtins([array.flat[0]]) is None:
        # A copy of a broadcast repeats a few objects, so convert each distinct object once.
        codes, rows = factorize_array(np.frombuffer(array.tobytes(), np.intp))
        distinct = _require_rectangular(_read_list(array.flat[rows].tolist(), name), name)
        flat = distinct.map(lambda a: a[codes])
    else:
        flat = _read_list(array.ravel().tolist(), name)
    if flat.offsets is not None and array.shape == shape == (array.size,):
        return flat
    item_shape = _require_rectangular(flat, name).values.shape[1:]
    result = flat.reshape(array.shape + item_shape)
    if array.shape == shape:
        return result
    return result.map(lambda a: np.broadcast_to(a, shape + item_shape))


def _is_container(item_type: type) -> bool:
    if issubclass(item_type, _SCALAR_TYPES) or is_masked_constant(item_type):
        return False
    return any(hasattr(item_type, method) for method in _CONTAINER_METHODS)


def _read_list(items: Sequence[Any], name: str) -> Column:
    if (column := read_builtins(items)) is not None:
        return column
    types = set(map(type, items))
    if not any(map(_is_container, types)):
        return convert_scalars(items, types, name)
    if exceeds_depth(items, MAX_LIST_DEPTH):
        raise ValueError(
            f"{name} has lists nested more than {MAX_LIST_DEPTH} deep, or a list that contains "
            "itself. Pass a NumPy array."
        )
    if types <= {list, tuple}:
        flat: Data = list(chain.from_iterable(items))
    elif types == {np.ndarray} and len({(a.dtype, a.ndim and a.shape[1:]) for a in items}) == 1:
        if not items[0].ndim:
            return read_column(np.stack(items), name)
        flat = np.concatenate(items)
    else:
        return _read_containers(items, name)
    return _split_rows(
        read_column(flat, name), np.fromiter(map(len, items), np.int64, len(items)), name
    )


def _read_item(item: Any, name: str) -> Column:
    column = (
        read_column(item, name)
        if _is_container(type(item))
        else read_column([item], name).reshape(())
    )
    if column.is_lazy:
        raise TypeError(f"{name} is a list of Dask collections. Stack them, or compute them first.")
    return _require_rectangular(column, name)


def _read_containers(items: Sequence[Any], name: str) -> Column:
    parts = [_read_item(item, name) for item in items]
    present = [part for item, part in zip(items, parts, strict=True) if not is_missing(item)]
    units = {part.unit for part in present}
    if len(units) > 1:
        raise TypeError(
            f"{name} mixes the units {sorted(units)}. Convert to one, or strip the units."
        )
    if not any(part.values.ndim for part in present):
        column = concatenate([part.reshape((1,)) for part in parts], name)
    elif all(part.values.ndim for part in present):  # A missing row counts as an empty one.
        lengths = np.array([len(part.values) if part.values.ndim else 0 for part in parts])
        column = _split_rows(concatenate(present, name), lengths, name)
    else:
        raise make_ragged_error(name)
    return column._replace(unit=units.pop(), labels=stack_labels(parts, name))


def _require_rectangular(column: Column, name: str) -> Column:
    if column.offsets is not None:
        raise make_ragged_error(name)
    return column


def _split_rows(flat: Column, lengths: Array, name: str) -> Column:
    flat = _require_rectangular(flat, name).with_labels(None)
    width = int(lengths[0]) if len(lengths) else 0
    if (lengths == width).all():
        return flat.reshape((len(lengths), width, *flat.values.shape[1:]))
    if flat.values.ndim > 1:
        raise make_ragged_error(name)
    return flat._replace(offsets=np.cumulative_sum(lengths, dtype=np.int64, include_initial=True))


def _read_list_column(lists: Lists, name: str) -> Column:
    return _split_rows(read_column(lists.items, name, labelled=False), lists.lengths, name)


def _read_table(table: Table, name: str) -> Column:
    if not table.columns:
        return Column(np.empty((table.row_count, 0)))
    parts = [
        _require_rectangular(read_column(part, name, labelled=False), name)
        for part in table.columns
    ]
    stacked = concatenate([part.map(lambda a: a[None]) for part in parts], name)
    units = [part.unit for part in parts]
    unit = units[0] if len(set(units)) == 1 else ", ".join(units)
    return stacked.map(lambda a: a.swapaxes(0, 1))._replace(unit=unit)


def _read_categories(encoded: Categories, name: str) -> Column:
    column = read_column(encoded.categories, name, labelled=False).map(lambda a: a[encoded.codes])
    missing = encoded.codes < 0 if column.mask is None else column.mask | (encoded.codes < 0)
    return column._replace(mask=missing)


def _read_quantity(quantity: Quantity, name: str) -> Column:
    return read_column(quantity.magnitude, name)._replace(unit=quantity.unit)


def _read_number(number: float, name: str) -> Column:
    is_exact = type(number) is not int or abs(number) < 2**63
    return Column(np.array(number)) if is_exact else _read_list([number], name).reshape(())


register_readers(
    {
        float: _read_number,
        np.float64: _read_number,
        int: _read_number,
        np.ndarray: _read_array,
        Column: _read_array,
        list: _read_list,
        tuple: _read_list,
        Lists: _read_list_column,
        Table: _read_table,
        Categories: _read_categories,
        Quantity: _read_quantity,
    }
)
