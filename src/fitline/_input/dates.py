"""Time units, durations and zones. Every fixed duration is an integer number of attoseconds."""

import re
from collections.abc import Iterable
from datetime import timedelta
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
lazy import cftime

from .._kernel.records import Array, Column, Floats
from .types import Duration

SECOND = 10**18
DAY = 86_400 * SECOND
_GREGORIAN_YEAR = 31_556_952 * SECOND  # 365.2425 days
# The mean year of each calendar that does not mix with UTC dates.
_YEAR_LENGTHS = {
    "360_day": 360 * DAY,
    "noleap": 365 * DAY,
    "all_leap": 366 * DAY,
    "julian": 1461 * DAY // 4,
    "tai": _GREGORIAN_YEAR,
}
_TAI_START = np.datetime64("1958", "us").astype(np.int64)  # cftime has no earlier TAI date.
_UTC_NAMES = {"UTC", "UCT", "GMT", "ZULU", "UNIVERSAL", "Z", "+00:00", "+0000", "TZUTC()"}
_UNIT_LENGTHS = {
    "W": 7 * DAY,
    "D": DAY,
    "h": 3600 * SECOND,
    "m": 60 * SECOND,
    **{unit: SECOND // 1000**k for k, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs", "as"])},
}
_UNIT_MONTHS = {"century": 1200, "decade": 120, "Y": 12, "Q": 3, "M": 1}
# The case-sensitive abbreviations of polars and pandas.
_UNIT_ALIASES = {"y": "Y", "q": "Q", "mo": "M", "w": "W", "d": "D", "H": "h", "µs": "us"}
_UNIT_NAMES = {
    "century": "century centuries",
    "decade": "decade decades",
    "Y": "year years yr yrs",
    "Q": "quarter quarters",
    "M": "month months",
    "W": "week weeks",
    "D": "day days",
    "h": "hour hours hr hrs",
    "m": "minute minutes min mins",
    "s": "second seconds sec secs",
    "ms": "millisecond milliseconds",
    "us": "microsecond microseconds",
    "ns": "nanosecond nanoseconds",
}
_UNITS_BY_NAME = {word: unit for unit, words in _UNIT_NAMES.items() for word in words.split()}
_TERM_PATTERN = re.compile(r"(\d{1,40}(?:\.\d{1,40})?)? ?([^\W\d_]+),? ?")


class CalendarDuration(NamedTuple):
    """A duration: calendar months plus a fixed number of attoseconds."""

    months: int
    fixed: int

    def get_mean_length(self, calendar: str = "") -> int:
        return self.months * _YEAR_LENGTHS.get(calendar, _GREGORIAN_YEAR) // 12 + self.fixed


_INVALID_DURATION = CalendarDuration(months=0, fixed=0)


class TimeUnit(NamedTuple):
    """The unit, calendar and zone of the dates or durations in x."""

    length: int  # The slope is per this many attoseconds.
    kind: str  # "M" for dates and "m" for durations, as in NumPy
    calendar: str = ""
    zone: str = ""  # as in Column.zone

    def get_factor(self, tick: int) -> tuple[float, float]:
        return divide_exactly(tick, self.length)

    def convert_to_times(self, x: Floats) -> Any:
        """Convert units to dates or durations. Those out of range are NaT, or None for cftime."""
        with np.errstate(all="ignore"):
            overflows_ns = (
                np.isfinite(x) & (np.abs(x) * (self.length / _UNIT_LENGTHS["ns"]) >= 2.0**63)
            ).any()
            name = "us" if self.length >= SECOND or self.calendar or overflows_ns else "ns"
            ticks = np.asarray(np.rint(x * (self.length / _UNIT_LENGTHS[name])))
            ticks = np.where(np.abs(ticks) < 2.0**63, ticks, -(2.0**63)).astype(np.int64)
        if not self.calendar:
            return ticks.view(f"{self.kind}8[{name}]")[()]
        dates = np.full(ticks.shape, None, object)
        valid = ticks >= _TAI_START if self.calendar == "tai" else ticks > -(2**63)
        if valid.any():
            dates[valid] = cftime.num2date(
                ticks[valid], "microseconds since 1970-01-01", self.calendar
            )
        return dates[()]

    def __str__(self) -> str:
        year = CalendarDuration(months=12, fixed=0).get_mean_length(self.calendar)
        units = {"Y": year, "M": year // 12, **_UNIT_LENGTHS}
        name, size = next(unit for unit in units.items() if self.length % unit[1] == 0)
        return name if size == self.length else f"{self.length // size}{name}"


@lru_cache(maxsize=64)
def divide_exactly(numerator: int, denominator: int) -> tuple[float, float]:
    """Return the quotient as the sum of two floats."""
    high = numerator / denominator
    p, q = high.as_integer_ratio()
    return high, (numerator * q - p * denominator) / (denominator * q)


def _sum_terms(*terms: tuple[Any, str]) -> CalendarDuration:
    """Sum pairs of a count and a unit.

    An unknown unit, a negative count, or a fractional month or attosecond makes the sum invalid.
    """
    total_months = total_fixed = 0
    for count, word in terms:
        unit = _UNIT_ALIASES.get(word) or _UNITS_BY_NAME.get(word.lower(), word)
        months, fixed = _UNIT_MONTHS.get(unit, 0), _UNIT_LENGTHS.get(unit, 0)
        if not (months or fixed) or count < 0 or count * (months or fixed) % 1:
            return _INVALID_DURATION
        total_months += int(count * months)
        total_fixed += int(count * fixed)
    return CalendarDuration(total_months, total_fixed)


@lru_cache(maxsize=64)
def get_tick_length(dtype: np.dtype[Any]) -> int:
    """Return the resolution of a date or duration type, or 0 for one with no unit."""
    unit, count = np.datetime_data(dtype)
    return _sum_terms((count, unit)).get_mean_length()


def _parse_duration(text: str) -> CalendarDuration:
    """Parse text such as '1h30m'. Return an invalid duration if it is malformed."""
    text = " ".join(text.split())
    terms = _TERM_PATTERN.findall(text)
    lacks_count = len(terms) > 1 and not all(count for count, _ in terms)
    if lacks_count or _TERM_PATTERN.sub("", text):  # "quarter hour" is not a sum.
        return _INVALID_DURATION
    return _sum_terms(*((Fraction(count or 1), unit) for count, unit in terms))


def _convert_offset(offset: Any) -> CalendarDuration:
    if type(offset).__name__ != "DateOffset":  # Anchored ones, such as "ME", do not parse.
        return _parse_duration(offset.freqstr)
    counts = offset.kwds or {"days": 1}
    # A singular keyword, such as day=1, sets a part of the date and is not a duration.
    if not all(word.endswith("s") for word in counts):
        return _INVALID_DURATION
    return _sum_terms(*((offset.n * count, word) for word, count in counts.items()))


def read_duration(duration: Duration, name: str) -> CalendarDuration:
    if type(duration) is str:
        return _read_cached_duration(duration, name)
    return _read_duration(duration, name)


def _read_duration(duration: Duration, name: str) -> CalendarDuration:
    value: Any = duration
    if isinstance(value, str):
        parsed = _parse_duration(value)
    elif hasattr(value, "to_timedelta64") or isinstance(value, np.timedelta64):
        value = value if isinstance(value, np.timedelta64) else value.to_timedelta64()
        unit, count = np.datetime_data(value.dtype)
        parsed = _sum_terms((count * int(value.astype(np.int64)), unit))
    elif isinstance(value, timedelta):
        parsed = _sum_terms((value // timedelta.resolution, "us"))
    elif hasattr(value, "freqstr"):
        parsed = _convert_offset(value)
    else:
        raise TypeError(
            f"{name} must be a unit such as 'D', or a timedelta, not {type(value).__name__}."
        )
    if not 0 < parsed.get_mean_length() < 10**12 * _GREGORIAN_YEAR:
        raise ValueError(
            f"{name} must be a positive timedelta of under 1e12 years, or one of the units Y, Q, "
            f"M, {', '.join(_UNIT_LENGTHS)} or its name, with an optional count, as in '30D', "
            f"'1h30m', '3 days' or 'decade'. Months must be integers. It is {duration!r}."
        )
    return parsed


_read_cached_duration = lru_cache(maxsize=64)(_read_duration)


def merge_calendars(left: str, right: str) -> str:
    """Check that two calendars mix. The Gregorian ones of cftime count days as NumPy does."""
    if left == right or not (left in _YEAR_LENGTHS or right in _YEAR_LENGTHS):
        return left
    raise ValueError(
        f"Dates of the calendars {left or 'standard'} and {right or 'standard'} do not mix. "
        "Convert them to one, as with xarray's convert_calendar."
    )


def classify_zone(time_zone: object) -> str:
    """Return the `Column.zone` of dates with this tzinfo or zone name. None is naive."""
    if time_zone is None:
        return "naive"
    return "" if str(time_zone).upper().removeprefix("ETC/") in _UTC_NAMES else "zoned"


def get_common_time_zone(time_zones: Iterable[Any]) -> Any:
    """Return the tzinfo or zone name that all share, or None if they differ."""
    first, *others = time_zones
    return first if all(str(other) == str(first) for other in others) else None


def merge_zones(left: str, right: str) -> str:
    """Return the `zone` of two sets of dates. UTC, which is "", mixes with either kind."""
    if left and right and left != right:
        raise ValueError(
            "Dates with a time zone and naive dates do not mix, because a naive date does not "
            "identify an instant. Give every date a time zone, or remove it from all of them."
        )
    return left or right


def convert_to_common_unit(arrays: list[Array], name: str) -> list[Array]:
    """Convert dates or durations to a unit that holds them all. NumPy would let them overflow."""
    dtypes = {array.dtype for array in arrays}
    if len(dtypes) == 1:
        return arrays
    unit = next(
        u for u, size in _UNIT_LENGTHS.items() if not any(get_tick_length(d) % size for d in dtypes)
    )
    dtype = np.dtype(f"{arrays[0].dtype.kind}8[{unit}]")
    converted = []
    for array in arrays:
        is_valid, factor = ~np.isnat(array), get_tick_length(array.dtype) // _UNIT_LENGTHS[unit]
        ticks = array.astype(np.int64)
        max_ticks = int(np.abs(ticks[is_valid]).max(initial=0))
        if max_ticks * factor >= 2**63 or (is_valid.any() and not factor):
            raise ValueError(
                f"{name} mixes units of time, and some values overflow {dtype} or have no unit. "
                "Convert all to one coarser unit."
            )
        ticks[is_valid] *= factor if max_ticks else 0
        converted.append(ticks.view(dtype))
    return converted


def convert_to_fixed_ticks(values: Array) -> Array:
    """Convert dates in years or months to days, since those ticks differ in length."""
    is_variable = values.dtype.kind == "M" and np.datetime_data(values.dtype)[0] in ("Y", "M")
    return values.astype("datetime64[D]") if is_variable else values


def find_missing(column: Column) -> Array:
    """Return where a column is masked, NaN or NaT."""
    values = column.values
    missing = np.isnan(values) if values.dtype.kind in "fcMm" else np.zeros(values.shape, bool)
    return missing if column.mask is None else missing | column.mask


def is_blank(x: Column) -> bool:
    """Return whether x is like [], [None] or np.ma.masked, whose dtype is arbitrary."""
    values = x.values
    if values.dtype.kind not in "fMm":
        return False
    if x.mask is None and values.size and values.flat[0] == values.flat[0]:
        return False  # This saves a pass over most columns.
    return bool(find_missing(x).all())


def require_times(x: Column) -> Column:
    """Accept dates or durations that have a unit, or else a column with no value at all."""
    values = x.values
    if x.kind in "Mm" and get_tick_length(values.dtype):
        return x
    if is_blank(x):
        return x._replace(values=np.full(values.shape, "NaT", "datetime64[s]"))
    raise TypeError(
        "With x_unit, x must hold dates or durations that have a unit, such as datetime64[D]; "
        "it holds plain numbers. Pass dates, or fit without x_unit. Numbers in units such as 'days "
        "since 1850-01-01' become dates through xr.decode_cf(dataset) or cftime.num2date."
    )
