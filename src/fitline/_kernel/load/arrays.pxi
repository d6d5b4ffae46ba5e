# NumPy arrays and scalars, and the checks on arrays of indexes.

cdef extern from "numpy/arrayscalars.h":
    """
    #define new_float64_scalar() PyObject_New(PyObject, &PyDoubleArrType_Type)
    #define set_float64_scalar(scalar, value) PyArrayScalar_ASSIGN(scalar, Double, value)
    """
    # Each macro is declared twice: for a reference that Cython counts, and for a bare pointer.
    object new_float64_scalar()
    void set_float64_scalar(object, double)
    PyObject* new_float64_pointer "new_float64_scalar"() except NULL
    void set_float64_pointer "set_float64_scalar"(PyObject*, double)


cdef inline object make_float64(double value):
    scalar = new_float64_scalar()
    set_float64_scalar(scalar, value)
    return scalar


cdef inline double* get_doubles(cnp.ndarray array) noexcept:
    return <double*>cnp.PyArray_DATA(array)


cdef cnp.ndarray to_double_array(values):
    return cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)


cdef cnp.ndarray make_view(
    cnp.ndarray base, int ndim, cnp.npy_intp* shape, cnp.npy_intp* strides, double* data
):
    cdef cnp.ndarray view = cnp.PyArray_New(
        cnp.ndarray, ndim, shape, cnp.NPY_DOUBLE, strides, data, 0, cnp.NPY_ARRAY_WRITEABLE, None
    )
    cnp.set_array_base(view, base)
    return view


cdef inline object get_row(cnp.ndarray block, Py_ssize_t row):
    """Return block[row] of an array of doubles, without parsing an index."""
    cdef double* data = <double*>(cnp.PyArray_BYTES(block) + row * cnp.PyArray_STRIDE(block, 0))
    cdef int ndim = cnp.PyArray_NDIM(block) - 1
    if not ndim:
        return make_float64(data[0])
    return make_view(block, ndim, cnp.PyArray_DIMS(block) + 1, cnp.PyArray_STRIDES(block) + 1, data)


cdef inline object unwrap_scalar(cnp.ndarray array):
    return array if cnp.PyArray_NDIM(array) else make_float64(get_doubles(array)[0])


cdef inline int64_t* get_indexes(cnp.ndarray array) noexcept:
    return NULL if array is None else <int64_t*>cnp.PyArray_DATA(array)


cdef cnp.ndarray to_index_array(values):
    return cnp.PyArray_FROMANY(values, cnp.NPY_INT64, 1, 1, cnp.NPY_ARRAY_IN_ARRAY)


cdef cnp.ndarray validate_indexes(values, Py_ssize_t count, Py_ssize_t limit):
    """Return `values` as an array, if they are `count` indexes from 0 to under `limit`."""
    cdef cnp.ndarray array = to_index_array(values)
    cdef const int64_t* items = get_indexes(array)
    cdef Py_ssize_t i
    cdef int64_t signs = 0  # An index that is out of range sets the sign bit.
    for i in range(cnp.PyArray_SIZE(array)):
        signs |= items[i] | <int64_t>(<uint64_t>limit - 1 - <uint64_t>items[i])
    if signs < 0 or cnp.PyArray_SIZE(array) != count:
        raise IndexError(f"The kernel needs {count} indexes from 0 to under {limit}.")
    return array


cdef cnp.ndarray validate_offsets(values, Py_ssize_t rows):
    """Return `values` as an array, if they run from 0 to `rows` and never fall."""
    cdef cnp.ndarray array = to_index_array(values)
    cdef const int64_t* items = get_indexes(array)
    cdef Py_ssize_t i, count = cnp.PyArray_SIZE(array)
    cdef bint is_invalid = count == 0 or items[0] != 0 or items[count - 1] != rows
    for i in range(1, count):
        is_invalid |= items[i] < items[i - 1]
    if is_invalid:
        raise IndexError(f"The kernel needs offsets that rise from 0 to {rows}.")
    return array
