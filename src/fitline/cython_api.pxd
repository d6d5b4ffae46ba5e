# linregress for compiled callers. It needs no GIL, and gives the bits of fitline.linregress.
#
# Callers compile in the values of these enums and the layout of Result, so neither may change.

cdef enum Status:  # With any status but OK, the six fields are NaN.
    OK
    HAS_NAN
    TOO_SHORT
    SHORT_AFTER_OMITTING
    INFINITE
    VERTICAL
    NO_MEMORY
    BAD_ARGUMENT

cdef enum Alternative:
    TWO_SIDED
    LESS
    GREATER

ctypedef struct Result:
    double slope
    double intercept
    double rvalue
    double pvalue
    double stderr "slope_stderr"  # In C, stderr is a macro.
    double intercept_stderr
    Status status


# Strides are in bytes, as those of a memoryview are. Each function also returns the status.
cdef Status linregress(
    const double* x, Py_ssize_t x_stride, const double* y, Py_ssize_t y_stride, Py_ssize_t length,
    Result* result,
) noexcept nogil

cdef Status linregress_with(
    const double* x, Py_ssize_t x_stride, const double* y, Py_ssize_t y_stride, Py_ssize_t length,
    Alternative alternative, bint omit_nan, Result* result,
) noexcept nogil
