"""Concatenation of Columns, in a dtype that loses no digits."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from .._kernel.records import Array, Column
from .dates import (
    convert_to_common_unit,
    find_missing,
    get_common_time_zone,
    merge_calendars,
    merge_zones,
)
from .objects import MAX_EXACT_INTEGER, convert_scalars, convert_to_float64, make_type_error


def make_ragged_error(name: str) -> ValueError:
    return ValueError(
        f"{name} is ragged: its rows differ in length. Pad them with NaN, or flatten them and "
        "pass their keys as by. fit and linregress also take such rows, with axis=1."
    )


def _has_wide_integers(array: Array) -> bool:
    if array.dtype.kind not in "iu":
        return False
    return max(-int(array.min(initial=0)), int(array.max(initial=0))) > MAX_EXACT_INTEGER


def _replace_mask_with_nan(column: Column, name: str) -> Column:
    values = column.values
    if _has_wide_integers(values):
        values = convert_to_float64(values.ravel().tolist(), name).reshape(values.shape)
    nan = np.array("NaT", values.dtype) if values.dtype.kind in "Mm" else np.float64("nan")
    return column._replace(values=np.where(column.mask, nan, values), mask=None)  # type: ignore[arg-type]


def _concatenate_times(columns: Sequence[Column], name: str) -> Column:
    """Concatenate dates or durations in one unit, with their calendar and zone but no mask."""
    time_columns = [column for column in columns if column.kind in "Mm"]
    time_columns = [
        column for column in time_columns if not find_missing(column).all()
    ] or time_columns
    dtype, arrays = time_columns[0].values.dtype, []
    for column in columns:
        if column.kind == dtype.kind:
            arrays.append(column.values)
        elif find_missing(column).all():  # A column with no value is compatible with any dtype.
            arrays.append(np.full(column.values.shape, "NaT", dtype))
        else:
            raise make_type_error(name, "dates mixed with columns of another type")
    has_local_times = any(column.local_times for column in time_columns)
    return Column(
        np.concatenate(convert_to_common_unit(arrays, name)),
        calendar=reduce(merge_calendars, (column.calendar for column in time_columns)),
        local_times=partial(_concatenate_local_times, columns, name) if has_local_times else None,
        zone=reduce(merge_zones, (column.zone for column in time_columns)),
        time_zone=get_common_time_zone(column.time_zone for column in time_columns),
    )


def _concatenate_local_times(columns: Sequence[Column], name: str) -> Array:
    local = [Column(c.local_times() if c.local_times else c.values) for c in columns]
    return _concatenate_times(local, name).values


def concatenate(columns: Sequence[Column], name: str) -> Column:
    """Concatenate the columns along their first axis. The caller sets labels and units."""
    if len({column.values.shape[1:] for column in columns}) > 1:
        raise make_ragged_error(name)
    drop_flags = {column.drop_masked for column in columns if column.mask is not None}
    mask, drop_masked = None, True in drop_flags
    if len(drop_flags) > 1:  # A Column has one mask, so missing values become NaN.
        columns = [
            column
            if column.mask is None or column.drop_masked
            else _replace_mask_with_nan(column, name)
            for column in columns
        ]
    if drop_flags:
        masks = [np.zeros(c.values.shape, bool) if c.mask is None else c.mask for c in columns]
        mask = np.concatenate(masks)
    arrays, kinds = [column.values for column in columns], {column.kind for column in columns}
    if kinds & set("Mm"):
        return _concatenate_times(columns, name)._replace(mask=mask, drop_masked=drop_masked)
    if len(kinds) == 1 or not any(map(_has_wide_integers, arrays)):
        return Column(np.concatenate(arrays), mask=mask, drop_masked=drop_masked)
    objects = np.concatenate(arrays, dtype=object)
    if mask is not None:
        objects[mask] = [np.ma.masked if drop_masked else None]
    items = objects.ravel().tolist()
    return convert_scalars(items, set(map(type, items)), name).reshape(objects.shape)
