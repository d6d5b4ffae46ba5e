"""The row bounds of windows that are measured along a column."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from .._input.column import read_column
from .._input.dates import CalendarDuration, get_tick_length
from .._input.shapes import Inputs
from .._input.types import Data
from .._kernel.records import Array, Column, Segments, WindowBounds
from .._kernel.rows import compute_float_limits, search_limits
from .options import Extent, FitOptions

_INT64_MIN, _INT64_MAX = -(2**63), 2**63 - 1

# Shifts each row by a signed fraction of the window. Returns coordinates, and exact steps to add.
type ShiftRows = Callable[[Fraction], tuple[Array, Fraction]]


class WindowCoordinates(NamedTuple):
    """The coordinate of each row of all series, in segment order."""

    values: Array  # These are int64 or float64, and non-decreasing within each segment.
    offsets: Array
    tick: int  # Dates and durations count steps of this many attoseconds. For numbers it is 0.
    column: Column
    name: str  # This names the argument in messages.
    local_times: Callable[[], Array] | None = None  # It returns the local time of each row.
    is_reversed: bool = False  # whether the input was descending, and is stored in reverse


def _read_on(on: Data, inputs: Inputs) -> tuple[Inputs, Column]:
    """Read `on`. Return `inputs` with its labels merged in, and the column."""
    if isinstance(on, str):
        raise TypeError(f"on must be a column, not the name {on!r}. Pass table[{on!r}].")
    column = read_column(on, "on")
    if column.is_lazy:
        raise TypeError("on is on Dask, and windows work in memory. Call .compute() on it first.")
    if column.values.ndim != 1 or column.offsets is not None:
        raise ValueError("on must be a 1-D column with the date or number of each row.")
    inputs = inputs.check_rows(len(column.values), column.labels, "on")
    return inputs, column.map(inputs.align_with_fitted_axis)


def _flatten_in_segment_order(values: Array, inputs: Inputs, segments: Segments | None) -> Array:
    """Flatten the values in the order of the segments. A shared series is not repeated."""
    (axis,) = inputs.axes
    if values.size != values.shape[axis] or values.size == 1:
        values = np.broadcast_to(values, inputs.shape)
    values = values.transpose(*range(axis), *range(axis + 1, values.ndim), axis)
    if segments is not None and segments.order is not None:
        values = values.take(segments.order, -1)
    return values.reshape(-1)


def _convert_to_int64_or_float64(values: Array) -> Array:
    if values.dtype.kind == "f":
        values = values.astype(np.float64, copy=False)
    elif values.dtype.kind in "Mm":
        values = values.astype(values.dtype.newbyteorder("="), copy=False).view(np.int64)
    elif values.dtype.kind == "u" and values.itemsize == 8:
        values = (values ^ np.uint64(2**63)).view(np.int64)  # Differences are preserved.
    else:
        values = values.astype(np.int64, copy=False)
    return np.require(values, None, ["C", "A"])


def _check_coordinates(column: Column, name: str, extent: object, extent_name: str) -> None:
    """Check that the argument `name` is finite, and of the same kind as `extent`."""
    values, has_times = column.values, column.values.dtype.kind in "Mm"
    if has_times != isinstance(extent, CalendarDuration) and values.size:
        if name == "x":
            raise TypeError(
                f"A {extent_name} that is a duration needs dates or durations as x, with x_unit, "
                f"or as on=. Otherwise give {extent_name} as a number of rows."
            )
        actual, expected = (
            ("dates or durations", "a duration, such as '5min'")
            if has_times
            else ("numbers", "a number. If they count days since a date, decode them to dates")
        )
        raise TypeError(f"on holds {actual}, so {extent_name} must be {expected}.")
    has_non_finite = values.dtype.kind in "fMm" and not np.isfinite(values).all()
    if has_non_finite or (column.mask is not None and column.mask.any()):
        raise ValueError(
            f"{name} has missing {'dates' if has_times else 'or infinite values'}, which belong "
            "to no window. Drop those rows first."
        )
    if has_times and not get_tick_length(values.dtype):
        raise TypeError(
            f"{name} holds durations with no unit. Give them one, as timedelta64[s] has."
        )


def read_coordinates(
    inputs: Inputs, on: Data, options: FitOptions
) -> tuple[Inputs, Column | None, str]:
    """Return `inputs` with the labels of `on`, the column of coordinates, and its argument's name.

    The column is None if the window or the half-life is a number of rows.
    """
    extent, column, name = options.window or options.halflife, inputs.x, "x"
    if on is not None:
        (inputs, column), name = _read_on(on, inputs), "on"
    elif not isinstance(extent, CalendarDuration):
        return inputs, None, name
    elif options.exponential and column.values.size > inputs.shape[inputs.axes[0]]:
        raise ValueError("A halflife that is a duration needs one x for all series, or on=.")
    _check_coordinates(column, name, extent, "halflife" if options.exponential else "window")
    return inputs, column, name


def _find_first_violation(violation_mask: Array, offsets: Array) -> int | None:
    """Return the first i with violation_mask[i - 1] set that does not start a segment."""
    rows = np.flatnonzero(violation_mask) + 1
    rows = rows[offsets[np.searchsorted(offsets, rows)] != rows]
    return int(rows[0]) if rows.size else None


def build_coordinates(
    column: Column,
    name: str,
    inputs: Inputs,
    segments: Segments | None,
    *,
    allow_descending: bool = False,
) -> WindowCoordinates:
    """Flatten a column from `read_coordinates`, and check that it is sorted."""
    values, length = column.values, inputs.shape[inputs.axes[0]]

    def flatten(values: Array, is_reversed: bool) -> Array:
        flat = _flatten_in_segment_order(values, inputs, segments)
        return _convert_to_int64_or_float64(flat[::-1] if is_reversed else flat)

    flat = flatten(values, is_reversed=False)
    offsets = np.array([0, length]) if segments is None else segments.offsets
    series_starts = np.arange(0, len(flat), max(length, 1))
    offsets = np.append(np.add.outer(series_starts, offsets[:-1]), len(flat)).astype(np.int64)
    unsorted_index = _find_first_violation(flat[1:] < flat[:-1], offsets)
    if unsorted_index is not None:
        if not allow_descending or _find_first_violation(flat[1:] > flat[:-1], offsets) is not None:
            rows = np.array([unsorted_index - 1, unsorted_index]) % length
            if segments is not None and segments.order is not None:
                rows = segments.order[rows]
            scope = "" if segments is None else " within each group"
            raise ValueError(
                f"{name} must be sorted{scope} in ascending order, but row {rows[1]} is less than "
                f"row {rows[0]}. Sort the rows by {name}."
            )
        flat, offsets = flat[::-1].copy(), len(flat) - offsets[::-1]
    to_local, is_reversed = column.local_times, unsorted_index is not None
    return WindowCoordinates(
        values=flat,
        offsets=offsets,
        tick=get_tick_length(values.dtype) if values.dtype.kind in "Mm" else 0,
        column=column,
        name=name,
        local_times=to_local and (lambda: flatten(to_local().astype(values.dtype), is_reversed)),
        is_reversed=is_reversed,
    )


def convert_extent(extent: Extent, coords: WindowCoordinates) -> Fraction:
    """Convert `extent` to the unit of the coordinates. A month counts as its mean length."""
    if isinstance(extent, CalendarDuration):
        return Fraction(extent.get_mean_length(coords.column.calendar), coords.tick or 1)
    return extent


def _saturating_add(values: Array, steps: int) -> Array:
    """Add `steps` to int64 `values`, and clamp the sums to the range of int64."""
    steps = max(-(2**64) + 1, min(steps, 2**64 - 1))
    result = values.clip(_INT64_MIN - min(steps, 0), _INT64_MAX - max(steps, 0))
    result.view(np.uint64)[...] += np.uint64(steps % 2**64)
    return result


def _find_edge_rows(
    coords: WindowCoordinates,
    options: FitOptions,
    origins: Array,
    steps: Fraction,
    *,
    is_forward: bool,
    inclusive: bool,
) -> tuple[Array, int]:
    """Run `search_limits` for the limits origins + steps."""
    if origins.dtype.kind == "f":
        assert isinstance(options.window, CalendarDuration | Fraction)
        window = float(convert_extent(options.window, coords))
        dtype = coords.column.values.dtype
        epsilon = float(max(np.finfo(dtype).eps, np.finfo(np.float64).eps))
        limits = compute_float_limits(
            origins,
            coords.offsets,
            float(steps),
            window=window,
            epsilon=epsilon,
            inclusive=inclusive,
        )
    elif is_forward:
        limits = _saturating_add(origins, math.floor(steps))
    else:  # Unlike the last integer outside the window, the first inside cannot underflow.
        first_inside = math.ceil(steps) if inclusive else math.floor(steps) + 1
        limits, inclusive = _saturating_add(origins, first_inside), True
    return search_limits(
        coords.values, limits, coords.offsets, is_forward=is_forward, inclusive=inclusive
    )


def find_bounds(
    coords: WindowCoordinates, options: FitOptions, shift_rows: ShiftRows
) -> WindowBounds:
    """Find the rows of each window, indexed over all series, ignoring `include_ties`."""
    find_edge = partial(_find_edge_rows, coords, options)
    is_left = options.closed == "left"
    fraction = Fraction(-1, 2 if options.center else 1)
    starts, before = find_edge(*shift_rows(fraction), is_forward=False, inclusive=is_left)
    if options.center:
        stops, after = find_edge(*shift_rows(-fraction), is_forward=True, inclusive=False)
        return WindowBounds(before=before, after=after, starts=starts, stops=stops)
    if is_left:
        stops, _ = find_edge(coords.values, Fraction(0), is_forward=False, inclusive=True)
        return WindowBounds(before=before, after=-1, starts=starts, stops=stops)
    return WindowBounds(before=before, starts=starts)


def extend_over_ties(
    bounds: WindowBounds, coords: WindowCoordinates, options: FitOptions
) -> WindowBounds:
    """Under `include_ties`, give tied rows the window of the last of them."""
    if not options.include_ties or bounds.stops is not None:
        return bounds
    stops, after = _find_edge_rows(
        coords, options, coords.values, Fraction(0), is_forward=True, inclusive=False
    )
    if after == 0:
        return bounds
    assert bounds.starts is not None
    starts = bounds.starts[stops - 1]
    return WindowBounds(before=bounds.before, after=after, starts=starts, stops=stops)


def rebase_bounds(bounds: WindowBounds, coords: WindowCoordinates, length: int) -> WindowBounds:
    """Convert indices over all series to indices within each series, in input order."""
    total_count = len(coords.values)
    if coords.is_reversed:
        assert bounds.starts is not None
        assert bounds.stops is not None
        bounds = WindowBounds(
            before=bounds.after,
            after=bounds.before,
            starts=total_count - bounds.stops[::-1],
            stops=total_count - bounds.starts[::-1],
        )
    for rows in (bounds.starts, bounds.stops):
        if rows is not None and total_count > length:
            rows.reshape(-1, length)[...] -= np.arange(0, total_count, length)[:, None]
    return bounds
