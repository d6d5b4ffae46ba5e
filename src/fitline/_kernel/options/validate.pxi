# The validation of single options. Each function returns the value to store.

ALTERNATIVES = ("two-sided", "less", "greater")  # in the order of `Alternative`
cdef tuple NAN_POLICIES = ("propagate", "omit", "raise")
cdef tuple ERROR_KINDS = ("independent", "known", "ar1", "hac")
cdef tuple CLOSED_SIDES = ("right", "left")

cdef enum:
    MAX_WORKERS = 1024  # Each worker has a workspace from the start, so their number has a limit.
    AUTOMATIC_WORKERS = 0  # workers=None

cdef enum:  # indices in NAN_POLICIES
    PROPAGATE_MISSING
    OMIT_MISSING
    RAISE_ON_MISSING

cdef enum:  # indices in ERROR_KINDS
    INDEPENDENT_ERRORS
    KNOWN_ERRORS
    AR1_ERRORS
    HAC_ERRORS


cdef int validate_choice(value, tuple choices, str message) except -1:
    """Return the index of `value` in `choices`."""
    cdef int index
    for index in range(len(choices)):
        if choices[index] is value:
            return index
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{message} It is {value!r}.")
    return choices.index(value)


# Programs that were written for SciPy match on the next two messages.
cpdef int validate_alternative(value) except -1:
    return validate_choice(
        value, ALTERNATIVES, "`alternative` must be 'less', 'greater', or 'two-sided'."
    )


cdef int validate_nan_policy(value) except -1:
    return validate_choice(
        value, NAN_POLICIES, "nan_policy must be one of 'propagate', 'omit' and 'raise'."
    )


cdef inline bint validate_flag(value, str name) except -1:
    if value is not False and not isinstance(value, (int, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return value


cpdef object validate_integer(value, str name, str expected="an integer"):
    if type(value) is int:
        return value
    if isinstance(value, (bool, np.timedelta64)) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be {expected}, not {value!r}.")
    return operator.index(value)


cdef int validate_workers(value) except -1:
    if value is None:
        return AUTOMATIC_WORKERS
    count = validate_integer(value, "workers")
    if count == -1:
        count = os.process_cpu_count() or 1
    if count < 1:
        raise ValueError(f"workers must be at least 1, or -1 for every core. It is {value}.")
    return min(count, MAX_WORKERS)


cdef object validate_lags(value):
    count = validate_integer(value, "lags")
    if not 0 <= count < 2**53:
        raise ValueError(f"lags must be a number of rows, from 0 to under 2**53. It is {value}.")
    return count


cdef object validate_min_count(value):
    count = validate_integer(value, "min_count")
    if count < 0:
        raise ValueError(f"min_count cannot be negative. It is {count}.")
    return min(count, 2**63)


cdef object validate_duration(value, str name):
    return (
        value if type(value) is callbacks.CalendarDuration else callbacks.read_duration(value, name)
    )


cdef object validate_extent(value, str name):
    """Accept a duration, or a positive number. That is returned as an int, float or Fraction."""
    if type(value) is not int and type(value) is not float:
        if not isinstance(value, numbers.Real) or isinstance(value, (np.timedelta64, bool)):
            return validate_duration(value, name)
        if not isinstance(value, Fraction):
            value = int(value) if isinstance(value, numbers.Integral) else float(value)
    if value <= 0 or not value < INFINITY:
        raise ValueError(f"{name} must be positive and finite. It is {value}.")
    return min(value, 1e300)


cdef object to_exact_extent(extent):
    return Fraction(extent) if isinstance(extent, (int, float)) else extent


cdef object validate_window(value):
    """Accept a number of rows or a duration. With `on`, a window is any extent instead."""
    if type(value) is not int and (
        isinstance(value, (str, timedelta, np.timedelta64)) or hasattr(value, "freqstr")
    ):
        return validate_duration(value, "window")
    row_count = validate_integer(value, "window", "a number of rows or a duration")
    if row_count < 2:
        raise ValueError(f"window must be at least 2 rows, to define a line. It is {row_count}.")
    return row_count


cdef tuple validate_names(value):
    """Accept one name or several. Which names are allowed depends on the other options."""
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return (value,)
    return tuple(value)
