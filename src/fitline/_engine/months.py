"""The row bounds of windows of months, quarters or years."""

import math
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from functools import partial
lazy from zoneinfo import ZoneInfo

import numpy as np

from .._input.dates import DAY, CalendarDuration
from .._kernel.dates import add_months, get_month_positions
from .._kernel.records import Array, WindowBounds
from .._kernel.rows import search_limits
from .bounds import WindowCoordinates, find_bounds
from .options import FitOptions

_SECOND = DAY // 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DATETIME_SECONDS = -62 * 10**9, 253 * 10**9  # `datetime` can represent this range from _EPOCH.
_DAY_TOLERANCE = 6  # The day of the month may vary by this much, as that of first Fridays does.
# This many earlier rows must be monthly too, since two events are often a month apart by chance.
_MIN_EARLIER_ROWS = 3


def _get_calendar(coords: WindowCoordinates) -> str:
    return coords.column.calendar or "proleptic_gregorian"


def _get_segment_ends(coords: WindowCoordinates) -> tuple[Array, Array]:
    """Return for each row the first and the last row of its segment."""
    offsets, lengths = coords.offsets, np.diff(coords.offsets)
    return np.repeat(offsets[:-1], lengths), np.repeat(offsets[1:] - 1, lengths)


def _look_up_utc_offsets(instants: Array, coords: WindowCoordinates) -> Array:
    """Return the UTC offset of the column's time zone at each instant. Both are in ticks."""
    zone, ticks_per_second = coords.column.time_zone, _SECOND // coords.tick
    zone = ZoneInfo(zone) if isinstance(zone, str) else zone
    seconds, inverse = np.unique(
        (instants // ticks_per_second).clip(*_DATETIME_SECONDS), return_inverse=True
    )
    datetimes = (_EPOCH + timedelta(seconds=second) for second in seconds.tolist())
    offsets = np.array([moment.astimezone(zone).utcoffset() for moment in datetimes], "m8[s]")
    offset_ticks: Array = offsets.view(np.int64)[inverse] * ticks_per_second
    return offset_ticks


def _convert_to_utc(
    limits: Array, coords: WindowCoordinates, local_ticks: Array, *, is_forward: bool
) -> Array:
    """Convert each row's limit from local time to UTC.

    The offset is the one in force at the limit, when that is read with the row's own offset. So in
    a repeated hour the reading with the row's own offset is chosen, as in polars.
    """
    values, utc_offsets, day = coords.values, local_ticks - coords.values, DAY // coords.tick
    limits = limits.clip(-(2**63) + day, 2**63 - 1 - day)
    estimates = limits - utc_offsets
    next_rows, _ = search_limits(
        values, estimates, coords.offsets, is_forward=is_forward, inclusive=False
    )
    first, last = _get_segment_ends(coords)
    below, above = np.maximum(next_rows - 1, first), np.minimum(next_rows, last)
    nearest = np.where(estimates <= (values[below] >> 1) + (values[above] >> 1), below, above)
    limit_offsets = utc_offsets[nearest]
    if coords.column.time_zone is not None:
        # The offset matters only next to a row, and is known between two close rows that share it.
        is_near = abs(estimates - values[nearest]) < day
        is_known = (utc_offsets[below] == utc_offsets[above]) & (below < above)
        is_known &= values[above] - values[below] < 7 * day
        rows = np.flatnonzero(is_near & ~is_known)
        limit_offsets[rows] = _look_up_utc_offsets(estimates[rows], coords)
    converted: Array = limits - limit_offsets
    return converted


def _shift_by_months(
    coords: WindowCoordinates, local_ticks: Array, duration: CalendarDuration, fraction: Fraction
) -> tuple[Array, Fraction]:
    """Shift each row by a signed `fraction` of `duration`. This is the `ShiftRows` of months."""
    months = duration.months * fraction
    limits = add_months(local_ticks, DAY // coords.tick, months.numerator, _get_calendar(coords))
    if months.denominator > 1:  # Take the midpoint of the row and its shift by the whole duration.
        limits = (limits >> 1) + (local_ticks >> 1) + (limits & local_ticks & 1)
    if coords.local_times is not None:
        limits = _convert_to_utc(limits, coords, local_ticks, is_forward=fraction > 0)
    return limits, duration.fixed * fraction / coords.tick


def _select_monthly_bounds(
    coords: WindowCoordinates,
    local_ticks: Array,
    duration: CalendarDuration,
    options: FitOptions,
    by_date: WindowBounds,
) -> WindowBounds:
    """Where the rows are monthly, replace `by_date` by bounds that compare only the months."""
    months, from_start, from_end = get_month_positions(
        local_ticks, DAY // coords.tick, _get_calendar(coords)
    )
    month_coords = coords._replace(values=months, tick=DAY, local_times=None)
    by_month = find_bounds(
        month_coords, options, partial(_shift_by_months, month_coords, months, duration)
    )
    assert by_date.starts is not None
    assert by_month.starts is not None

    def is_same_day(a: Array, b: Array) -> Array:
        day_difference = np.minimum(
            abs(from_start[a] - from_start[b]), abs(from_end[a] - from_end[b])
        )
        is_close: Array = day_difference <= _DAY_TOLERANCE
        return is_close

    rows = np.arange(len(local_ticks))
    is_tied = local_ticks[1:] == local_ticks[:-1]
    is_monthly_step = (months[1:] > months[:-1]) & is_same_day(rows[1:], rows[:-1])
    irregular_counts = np.append(0, np.cumsum(~(is_tied | is_monthly_step)))  # up to each row

    # Test every row that is in the window by date or in the window by month.
    first_rows, last_rows = np.minimum(by_date.starts, by_month.starts), rows
    if by_date.stops is not None and by_month.stops is not None:
        last_rows = np.maximum(np.maximum(by_date.stops, by_month.stops) - 1, rows)
    history_starts = np.minimum(
        first_rows, np.maximum(last_rows - _MIN_EARLIER_ROWS, _get_segment_ends(coords)[0])
    )
    is_monthly = irregular_counts[history_starts] == irregular_counts[last_rows]
    is_monthly &= is_same_day(first_rows, rows) & is_same_day(last_rows, rows)

    def select_rows(monthly_rows: Array | None, dated_rows: Array | None) -> Array | None:
        if monthly_rows is None or dated_rows is None:
            return None
        return np.where(is_monthly, monthly_rows, dated_rows)

    return WindowBounds(
        before=max(by_month.before, by_date.before),
        after=max(by_month.after, by_date.after),
        starts=select_rows(by_month.starts, by_date.starts),
        stops=select_rows(by_month.stops, by_date.stops),
    )


def find_calendar_bounds(
    coords: WindowCoordinates, duration: CalendarDuration, options: FitOptions
) -> WindowBounds:
    """Find the rows of each window, as `find_bounds` does, by the calendar and in local time."""
    local_ticks = coords.values if coords.local_times is None else coords.local_times()
    tick = math.gcd(coords.tick, DAY)
    factor = coords.tick // tick
    if DAY // tick >= 2**63 or int(np.abs(local_ticks).max(initial=0)) * factor >= 2**63:
        raise ValueError(
            f"{coords.name} has the dtype {coords.column.values.dtype}, in which a window "
            "of months overflows int64. Convert it to datetime64[s]."
        )
    if factor > 1:  # The ticks must divide a day.
        coords = coords._replace(values=coords.values * factor, tick=tick)
        local_ticks = local_ticks * factor
    bounds = find_bounds(coords, options, partial(_shift_by_months, coords, local_ticks, duration))
    if (np.diff(local_ticks) >= (27 - _DAY_TOLERANCE) * (DAY // tick)).any():
        return _select_monthly_bounds(coords, local_ticks, duration, options, bounds)
    return bounds
