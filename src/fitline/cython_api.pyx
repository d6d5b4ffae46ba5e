"""linregress for Cython: `from fitline.cython_api cimport Result, linregress`."""

from libc.string cimport memcpy

import numpy as np

from fitline._kernel import kernel

ctypedef int (*FitStrided)(
    const void*, Py_ssize_t, int, int, const void*, Py_ssize_t, int, int, Py_ssize_t, int, int,
    double*,
) noexcept nogil

cdef FitStrided fit_strided = <FitStrided><size_t>kernel.FIT_STRIDED
cdef int DOUBLE = np.dtype(np.float64).num


cdef Status linregress_with(
    const double* x, Py_ssize_t x_stride, const double* y, Py_ssize_t y_stride, Py_ssize_t length,
    Alternative alternative, bint omit_nan, Result* result,
) noexcept nogil:
    cdef double fields[6]
    result.status = <Status>fit_strided(
        x, x_stride, DOUBLE, 8, y, y_stride, DOUBLE, 8, length, alternative, omit_nan, fields
    )
    memcpy(result, fields, sizeof(fields))
    return result.status


cdef Status linregress(
    const double* x, Py_ssize_t x_stride, const double* y, Py_ssize_t y_stride, Py_ssize_t length,
    Result* result,
) noexcept nogil:
    return linregress_with(x, x_stride, y, y_stride, length, TWO_SIDED, False, result)
