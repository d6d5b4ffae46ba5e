"""Loops over dates."""

from cpython.datetime cimport date, datetime, import_datetime, timedelta
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t

import numpy as np

import_datetime()


cdef enum Calendar:
    GREGORIAN
    STANDARD  # This is Julian until 4 October 1582, and Gregorian after.
    JULIAN
    NO_LEAP
    ALL_LEAP
    THIRTY_DAYS

CALENDARS = {
    "proleptic_gregorian": GREGORIAN,
    "tai": GREGORIAN,
    "standard": STANDARD,
    "julian": JULIAN,
    "noleap": NO_LEAP,
    "all_leap": ALL_LEAP,
    "360_day": THIRTY_DAYS,
}


cdef inline int64_t floor_divide(int64_t a, int64_t b) noexcept nogil:
    return a // b - (a % b < 0)


cdef inline int64_t get_day_number(
    Calendar calendar, int64_t year, int64_t month, int64_t day
) noexcept nogil:
    """Count the days since the calendar's own 1970-01-01. There is a year 0."""
    if calendar == THIRTY_DAYS:
        return 360 * (year - 1970) + 30 * (month - 1) + day - 1
    cdef bint is_gregorian = year * 512 + month * 32 + day >= 1582 * 512 + 10 * 32 + 15
    # Counted from March, a leap day ends its year and month lengths repeat every 153 days.
    if month < 3:
        year -= 1
    day += (153 * ((month + 9) % 12) + 2) // 5 + 365 * (year - 1969) - 307
    if calendar in (NO_LEAP, ALL_LEAP):
        return day + (year - 1969 if calendar == ALL_LEAP else 0)
    day += floor_divide(year, 4) - 492
    if calendar == JULIAN or (calendar == STANDARD and not is_gregorian):
        return day + (13 if calendar == STANDARD else 0)
    return day - floor_divide(year, 100) + floor_divide(year, 400) + 15


cdef inline int64_t get_month_start(Calendar calendar, int64_t months) noexcept nogil:
    """Return the day number of the month that starts `months` months after January of year 0."""
    cdef int64_t year = floor_divide(months, 12)
    return get_day_number(calendar, year, months - 12 * year + 1, 1)


cpdef int64_t count_microseconds(date value) except? -1:
    """Count microseconds since 1970-01-01 UTC. A naive `value` counts as UTC."""
    if value is None:
        raise TypeError("None is not a date.")
    cdef int64_t total = get_day_number(GREGORIAN, value.year, value.month, value.day) * 86400
    if not isinstance(value, datetime):
        return total * 1000000
    cdef datetime time = value
    cdef timedelta offset = None if time.tzinfo is None else time.utcoffset()
    total = (total + time.hour * 3600 + time.minute * 60 + time.second) * 1000000 + time.microsecond
    if offset is not None:
        total -= (<int64_t>offset.day * 86400 + offset.second) * 1000000 + offset.microsecond
    return total


def convert_naive_dates(items):
    """Return an array if each item is None, or a date or datetime with no time zone."""
    cdef tuple snapshot = tuple(items)
    ticks = np.empty(len(snapshot), np.int64)
    cdef int64_t[::1] out = ticks
    cdef Py_ssize_t row
    for row, item in enumerate(snapshot):
        if type(item) is date or (type(item) is datetime and (<datetime>item).tzinfo is None):
            out[row] = count_microseconds(item)
        elif item is None:
            out[row] = INT64_MIN
        else:
            return None
    return ticks.view("datetime64[us]")


def convert_calendar_dates(items, str calendar):
    """Convert cftime dates to microseconds since their calendar's 1970-01-01."""
    cdef tuple snapshot = tuple(items)
    cdef Calendar calendar_code = CALENDARS[calendar]
    ticks = np.empty(len(snapshot), np.int64)
    cdef int64_t[::1] out = ticks
    cdef int64_t year, total
    cdef Py_ssize_t row
    for row, item in enumerate(snapshot):
        year = item.year
        if not -280_000 < year < 280_000:
            raise ValueError(f"The year {year} is outside the range -280,000 to 280,000.")
        if year < 0 and not item.has_year_zero:
            year += 1
        total = get_day_number(calendar_code, year, item.month, item.day) * 24 + <int64_t>item.hour
        total = (total * 60 + <int64_t>item.minute) * 60 + <int64_t>item.second
        out[row] = total * 1000000 + <int64_t>item.microsecond
    return ticks.view("datetime64[us]")


ctypedef struct Month:
    int64_t number  # the months since January of year 0
    int64_t start  # the day number of its first day
    int64_t stop  # the day number of the next month's first day


cdef inline Month make_month(Calendar calendar, int64_t number) noexcept nogil:
    cdef Month month
    month.number, month.start = number, get_month_start(calendar, number)
    month.stop = get_month_start(calendar, number + 1)
    return month


cdef inline Month find_month(Calendar calendar, int64_t day) noexcept nogil:
    cdef int64_t month = 1970 * 12 + day // 31
    while get_month_start(calendar, month) > day:
        month -= 1 + (get_month_start(calendar, month) - day) // 32
    while get_month_start(calendar, month + 1) <= day:
        month += 1 + (day - get_month_start(calendar, month + 1)) // 32
    return make_month(calendar, month)


cdef inline int64_t clip_day(int64_t ticks, int64_t per_day, int64_t max_days) noexcept nogil:
    """Return the day number of a date, clipped to the range -max_days to max_days."""
    return max(-max_days, min(floor_divide(ticks, per_day), max_days))


cdef inline int64_t get_max_days(int64_t per_day) except -1:
    if per_day < 1:
        raise ValueError("per_day must be at least 1.")
    return min(INT64_MAX // per_day - 1, <int64_t>10**15)


def get_month_positions(const int64_t[::1] ticks, int64_t per_day, str calendar):
    """Return for each date the day number of its month's first, and its days from either end."""
    cdef Calendar calendar_code = CALENDARS[calendar]
    cdef int64_t day, max_days = get_max_days(per_day)
    cdef Month month = make_month(calendar_code, 0)
    cdef Py_ssize_t row
    result = np.empty((3, ticks.shape[0]), np.int64)
    cdef int64_t[:, ::1] out = result
    for row in range(ticks.shape[0]):
        day = clip_day(ticks[row], per_day, max_days)
        if not month.start <= day < month.stop:
            month = find_month(calendar_code, day)
        out[0, row], out[1, row], out[2, row] = month.start, day - month.start, month.stop - day
    return result[0], result[1], result[2]


def add_months(const int64_t[::1] ticks, int64_t per_day, int64_t months, str calendar):
    """Add `months` to each date. A day past the end of the new month becomes its last day.

    Results out of range are INT64_MIN or INT64_MAX.
    """
    cdef Calendar calendar_code = CALENDARS[calendar]
    shifted = np.empty(ticks.shape[0], np.int64)
    cdef int64_t[::1] out = shifted
    cdef int64_t day, shifted_day, max_days = get_max_days(per_day)
    cdef Py_ssize_t row
    if not -10**14 < months < 10**14:
        raise ValueError(f"months={months} is out of range.")
    cdef Month month = make_month(calendar_code, 0), target = make_month(calendar_code, months)
    with nogil:
        for row in range(ticks.shape[0]):
            day = clip_day(ticks[row], per_day, max_days)
            if not month.start <= day < month.stop:
                month = find_month(calendar_code, day)
                target = make_month(calendar_code, month.number + months)
            shifted_day = min(target.start + (day - month.start), target.stop - 1)
            if -max_days < shifted_day < max_days and -max_days < day < max_days:
                out[row] = shifted_day * per_day + (ticks[row] - day * per_day)
            else:
                out[row] = INT64_MIN if months < 0 else INT64_MAX
    return shifted
