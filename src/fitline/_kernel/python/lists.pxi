# The conversion of lists of builtin numbers to arrays.

cpdef object convert_builtin_numbers(values):
    """Make an array of floats, None and ints that floats can hold. Other items give None."""
    cdef cnp.npy_intp i = 0, size = len(values)
    cdef long long integer
    cdef int overflow = 0
    array = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
    cdef double* out = get_doubles(array)
    for item in values:
        if i == size:
            return None
        if isinstance(item, float):
            out[i] = PyFloat_AS_DOUBLE(item)
        elif type(item) is int:
            integer = PyLong_AsLongLongAndOverflow(item, &overflow)
            if overflow or not -scalar_power_of_two(53) < <double>integer < scalar_power_of_two(53):
                return None
            out[i] = <double>integer
        elif item is None:
            out[i] = NAN
        else:
            return None
        i += 1
    return array if i == size else None


cdef inline object convert_list(values):
    """Return a list or tuple of builtin numbers as an array, and any other value unchanged."""
    if type(values) is not list and type(values) is not tuple:
        return values
    array = convert_builtin_numbers(values)
    return values if array is None else array
