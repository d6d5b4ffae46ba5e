# The unit of an array of dates or durations, which NumPy's own declarations do not reach.

cdef extern from *:
    """
    #define get_datetime_unit(array) \
        (((PyArray_DatetimeDTypeMetaData*)PyDataType_C_METADATA(PyArray_DESCR(array)))->meta.base)
    """
    cnp.NPY_DATETIMEUNIT get_datetime_unit(cnp.ndarray array)
