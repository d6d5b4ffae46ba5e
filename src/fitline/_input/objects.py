"""Columns from Python scalars."""

import numbers
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from functools import reduce
from typing import Any

import numpy as np

from .._kernel import kernel
from .._kernel.dates import (
    CALENDARS,
    convert_calendar_dates,
    convert_naive_dates,
    count_microseconds,
)
from .._kernel.records import Array, Column
from .dates import (
    classify_zone,
    convert_to_common_unit,
    convert_to_fixed_ticks,
    get_common_time_zone,
    merge_calendars,
    merge_zones,
)

MAX_EXACT_INTEGER = 2**53  # float64 holds every integer up to this.
_MICROSECONDS = np.dtype("datetime64[us]")
_MAX_MICROSECOND_DAYS = 2**63 // (86_400 * 10**6) - 1  # timedelta64[us] holds this many days.
_NUMBER_TYPES = int, float, np.integer, np.floating, np.bool_


def make_type_error(name: str, description: object) -> TypeError:
    return TypeError(
        f"{name} must hold real numbers, but it holds {description}. Convert it to numbers first. "
        "If it represents dates, parse it, as with np.datetime64('2030-01-01')."
    )


def is_masked_constant(item_type: type) -> bool:
    return item_type.__name__ == "MaskedConstant"


def is_missing(item: object) -> bool:
    if item is None or type(item).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return isinstance(item, numbers.Number | np.generic) and bool(item != item)


def read_builtins(items: Sequence[Any]) -> Column | None:
    """Convert built-in numbers or naive dates quickly. Return None for any other items."""
    if (array := kernel.convert_builtin_numbers(items)) is not None:
        return Column(array)
    array = convert_naive_dates(items)
    return None if array is None else Column(array, zone="naive")


def convert_scalars(items: Sequence[Any], types: set[type], name: str) -> Column:
    """Convert scalars of any type, with no loss. `types` is the set of their types."""
    if np.timedelta64 not in types and all(issubclass(cls, _NUMBER_TYPES) for cls in types):
        array = np.array(items)
        if array.dtype.kind in "iub" or (
            array.dtype.kind == "f" and not (np.abs(array) >= np.float64(MAX_EXACT_INTEGER)).any()
        ):
            return Column(array)
    if all(map(_is_cftime_type, types)):
        return _convert_cftime_dates(items, name)
    missing = np.array([is_missing(item) for item in items], dtype=bool)
    present = [item for item, is_null in zip(items, missing.tolist(), strict=True) if not is_null]
    converted = _convert_scalars(present, name)
    masked = None
    if any(map(is_masked_constant, types)):
        masked = np.array([is_masked_constant(type(item)) for item in items])
        if converted.values.dtype.kind in "iu" and (missing != masked).any():
            converted = Column(convert_to_float64(present, name))  # A Column has only one mask.
    values = np.zeros(len(items), converted.values.dtype)
    values[~missing] = converted.values
    mask = masked
    if values.dtype.kind not in "iu":
        values[missing] = "NaT" if values.dtype.kind in "Mm" else np.nan
    elif missing.any():
        mask = missing
    local_times = None if missing.any() else converted.local_times  # Windows reject missing dates.
    return converted._replace(
        values=values, mask=mask, drop_masked=masked is not None, local_times=local_times
    )


def _is_real_type(item_type: type) -> bool:
    if issubclass(item_type, np.generic):  # The cast accepts bfloat16, and rejects durations.
        return bool(np.can_cast(item_type, np.longdouble))
    return issubclass(item_type, numbers.Real) or item_type.__name__ == "Decimal"


def _is_cftime_type(item_type: type) -> bool:
    return hasattr(item_type, "calendar") and hasattr(item_type, "has_year_zero")


def _is_date_type(item_type: type) -> bool:
    is_period = hasattr(item_type, "start_time") and hasattr(item_type, "ordinal")
    return is_period or issubclass(item_type, date | np.datetime64)


def _convert_scalars(items: list[Any], name: str) -> Column:
    types = set(map(type, items))
    if types and all(map(_is_cftime_type, types)):
        return _convert_cftime_dates(items, name)
    if types and all(map(_is_date_type, types)):
        return _convert_dates(items, types, name)
    if types and all(issubclass(cls, time | timedelta | np.timedelta64) for cls in types):
        return _convert_durations(items, name)
    for cls in types:
        if _is_cftime_type(cls):
            raise make_type_error(
                name, "cftime dates mixed with other values; calendars do not mix"
            )
        if issubclass(cls, str | bytes):
            raise make_type_error(name, f"text ({cls.__name__})")
        if not _is_real_type(cls):
            raise make_type_error(name, cls.__name__)
    items = [item.item() if isinstance(item, np.generic) else item for item in items]
    if not all(issubclass(cls, float | np.floating) for cls in types):
        for dtype in (np.int64, np.uint64):
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            if all(low <= item <= high and item == int(item) for item in items):
                return Column(np.array([int(item) for item in items], dtype=dtype))
    return Column(convert_to_float64(items, name))


def convert_to_float64(items: list[Any], name: str) -> Array:
    """Convert to float64, and raise if rounding an integer could change a fit."""
    try:
        floats = np.array([float(item) for item in items], np.float64)
    except OverflowError:
        raise ValueError(f"{name} holds a number too large for float64. Rescale it.") from None
    large_indices = np.flatnonzero((np.abs(floats) >= MAX_EXACT_INTEGER) & np.isfinite(floats))
    integers = {int(items[i]) for i in large_indices if items[i] == int(items[i])}
    inexact = [abs(item) for item in integers if item != float(item)]
    if not inexact:
        return floats
    # No dtype holds integers above 2**64, so round them if their spacing is far above the error.
    distinct = np.unique(floats[large_indices])
    is_spacing_small = np.diff(distinct / 2) < np.abs(distinct[1:]) / 2**22
    if min(inexact) < 2**64 or len(distinct) < len(integers) or is_spacing_small.any():
        raise ValueError(
            f"{name} holds integers with more digits than float64 has, and no 64-bit integer type "
            "holds all its values. Subtract an offset, fit the integer columns separately, or "
            "convert to float to accept the rounding."
        )
    return floats


def _stack_times(items: list[Any], name: str) -> Array:
    rows: dict[np.dtype[Any], list[int]] = {}
    for row, item in enumerate(items):
        rows.setdefault(item.dtype, []).append(row)
    parts = [np.array([items[row] for row in indices], dtype) for dtype, indices in rows.items()]
    stacked = np.concatenate(
        convert_to_common_unit([convert_to_fixed_ticks(part) for part in parts], name)
    )
    return stacked[np.argsort(np.concatenate(list(rows.values())))] if len(rows) > 1 else stacked


def _convert_to_timedelta64(item: Any, name: str, use_milliseconds: bool) -> Any:
    if hasattr(item, "to_timedelta64"):  # This keeps the nanoseconds of pandas.
        return item.to_timedelta64()
    if isinstance(item, np.timedelta64):
        return item
    count = item // timedelta.resolution
    if not use_milliseconds:
        return np.timedelta64(count, "us")
    if count % 1000:
        raise ValueError(f"{name} holds a duration that overflows timedelta64[us]. Round it.")
    return np.timedelta64(count // 1000, "ms")


def _convert_to_datetime64(item: Any) -> Any:
    item = getattr(item, "start_time", item)
    if hasattr(item, "to_datetime64"):
        return item.to_datetime64()
    return (
        item if isinstance(item, np.datetime64) else np.datetime64(count_microseconds(item), "us")
    )


def _convert_dates(items: list[Any], types: set[type], name: str) -> Column:
    tzinfos = [getattr(item, "tzinfo", None) for item in items if type(item) is not np.datetime64]
    distinct = {id(tzinfo): tzinfo for tzinfo in tzinfos}  # A tzinfo need not be hashable.
    zone = reduce(merge_zones, map(classify_zone, distinct.values()), "")
    if types <= {date, datetime}:
        values = np.array([count_microseconds(item) for item in items], dtype=_MICROSECONDS)
    else:
        values = _stack_times([_convert_to_datetime64(item) for item in items], name)

    def get_local_times() -> Array:
        naive = [item.replace(tzinfo=None) if hasattr(item, "tzinfo") else item for item in items]
        return _convert_dates(naive, types, name).values

    if zone != "zoned":
        return Column(values, zone=zone)
    time_zone = get_common_time_zone(distinct.values())
    return Column(values, local_times=get_local_times, zone=zone, time_zone=time_zone)


def _subtract_midnight(item: time, name: str) -> timedelta:
    if item.tzinfo is not None:
        raise TypeError(
            f"{name} holds times of day with a time zone, whose UTC offset can depend on the date. "
            "Pass datetimes, or remove the zone with .replace(tzinfo=None)."
        )
    return datetime.combine(date.min, item) - datetime.min


def _convert_durations(items: list[Any], name: str) -> Column:
    items = [_subtract_midnight(item, name) if isinstance(item, time) else item for item in items]
    overflows = any(abs(getattr(item, "days", 0)) > _MAX_MICROSECOND_DAYS for item in items)
    durations = [_convert_to_timedelta64(item, name, overflows) for item in items]
    return Column(_stack_times(durations, name))


def _convert_cftime_dates(items: Sequence[Any], name: str) -> Column:
    calendars = sorted({item.calendar for item in items})
    if not set(calendars) <= set(CALENDARS):
        raise TypeError(f"{name} holds cftime dates of an unknown calendar: {calendars}.")
    calendar = reduce(merge_calendars, calendars)
    ticks = np.empty(len(items), _MICROSECONDS)
    for item_calendar in calendars:
        rows = [row for row, item in enumerate(items) if item.calendar == item_calendar]
        ticks[rows] = convert_calendar_dates([items[row] for row in rows], item_calendar)
    return Column(ticks, calendar=calendar)
