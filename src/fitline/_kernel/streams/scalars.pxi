# Reading the scalars of a single point as the sum of two doubles. Each reader returns False for a
# value that needs the checks of the method in Python.

from datetime import UTC, date, datetime, timedelta

from fitline._kernel.dates import count_microseconds

cdef tuple NUMPY_NUMBERS = (np.floating, np.integer, np.bool_)
cdef type DATE = date, DATETIME = datetime, TIMEDELTA = timedelta
# Attoseconds in each of NumPy's units from days to nanoseconds. Doubles hold these exactly.
cdef double[7] UNIT_LENGTHS = [86400e18, 3600e18, 60e18, 1e18, 1e15, 1e12, 1e9]


cdef int read_numpy_number(value, double* high, double* low) except -1:
    cdef long_double item[2]  # This is large enough for any of NumPy's real numbers.
    if not isinstance(value, NUMPY_NUMBERS):
        return False
    cdef cnp.dtype dtype = cnp.PyArray_DescrFromScalar(value)
    cdef ItemKind kind = get_item_kind(dtype.type_num, dtype.itemsize)
    if kind in (TICKS, UNREADABLE):
        return False
    cnp.PyArray_ScalarAsCtype(value, item)
    convert_native(kind, make_single_run(<size_t>item, dtype.itemsize, 1), high, low)
    return True


cdef inline int read_number(value, double* high, double* low) except -1:
    """Read a real number of up to 64 bits with all its digits."""
    cdef int64_t integer = 0
    cdef int overflow = 0
    low[0] = 0
    if isinstance(value, float):
        high[0] = PyFloat_AS_DOUBLE(value)
        return True
    if type(value) is not int and type(value) is not bool:
        return read_numpy_number(value, high, low)
    integer = PyLong_AsLongLongAndOverflow(value, &overflow)
    convert_wide_run(INT64, <const char*>&integer, 8, 1, high, low)
    return not overflow


@cython.final
cdef class ScalarReader:
    """Reads numbers, or dates or durations (`kind` "M" or "m") in steps of `tick` attoseconds."""

    cdef bint is_time, is_date, is_naive, is_zoned
    cdef double factors[7]  # the steps in each of UNIT_LENGTHS, or 0 if that is not an integer

    def __cinit__(self, str kind, tick, str zone):
        cdef int unit
        self.is_time, self.is_date = bool(kind), kind == "M"
        self.is_naive, self.is_zoned = zone == "naive", zone == "zoned"
        for unit in range(7):
            if tick and not int(UNIT_LENGTHS[unit]) % tick:
                self.factors[unit] = int(UNIT_LENGTHS[unit]) // tick

    cdef inline int read(self, value, double* high, double* low) except -1:
        return self.read_time(value, high, low) if self.is_time else read_number(value, high, low)

    cdef bint accepts_zone(self, value) except -1:
        if not isinstance(value, DATETIME) or value.tzinfo is None:
            return self.is_naive
        return self.is_zoned or value.tzinfo is UTC

    cdef int read_time(self, value, double* high, double* low) except -1:
        cdef cnp.PyDatetimeScalarObject* scalar
        cdef int64_t ticks
        cdef int unit = cnp.NPY_FR_us
        if isinstance(value, DATE) and not (self.is_date and self.accepts_zone(value)):
            return False
        if type(value) is DATETIME or type(value) is DATE:
            ticks = count_microseconds(value)
        else:
            if type(value) is TIMEDELTA and abs(value.days) < 100_000_000:
                value = np.timedelta64(value)
            elif isinstance(value, DATE) or isinstance(value, TIMEDELTA):
                value = getattr(value, "asm8", None)  # pandas' scalars keep nanoseconds there.
            if not (cnp.is_datetime64_object if self.is_date else cnp.is_timedelta64_object)(value):
                return False
            scalar = <cnp.PyDatetimeScalarObject*>value  # Both types have this layout.
            ticks, unit = scalar.obval, scalar.obmeta.base
            if ticks == INT64_MIN or scalar.obmeta.num != 1:
                return False
        unit -= cnp.NPY_FR_D
        if not (0 <= unit < 7 and self.factors[unit]):
            return False
        convert_wide_run(INT64, <const char*>&ticks, 8, 1, high, low)
        cdef DoubleDouble steps = dd(splat(high[0]), splat(low[0]))
        steps = renormalize(dd_mul_double(steps, splat(self.factors[unit])))
        high[0], low[0] = get_lane(steps.high, 0), get_lane(steps.low, 0)
        return True
