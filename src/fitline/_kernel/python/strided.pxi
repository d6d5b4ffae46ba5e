# The entry for compiled callers: one fit of two strided arrays, with no Python objects.

cdef enum:  # `fit_strided` returns 0, or a status plus 1, or one of these.
    NO_MEMORY = VERTICAL + 2
    BAD_ARGUMENT


cdef inline bint set_strided(
    Operand* column, const void* data, Py_ssize_t stride, int code, int size
) noexcept nogil:
    column.present, column.gathered, column.address = True, False, <size_t>data
    column.format.kind, column.format.size = get_item_kind(code, size), size
    column.format.swapped = False
    column.direct = column.format.kind == FLOAT64 and not (column.address | stride) % 8
    column.strides[SERIES], column.strides[POINTS] = 0, stride
    return column.format.kind not in (POSITION, TICKS, UNREADABLE)


cdef int fit_strided(
    const void* x, Py_ssize_t x_stride, int x_code, int x_size, const void* y, Py_ssize_t y_stride,
    int y_code, int y_size, Py_ssize_t length, int alternative, int omit_missing, double* out,
) noexcept nogil:
    """Put SciPy's six fields in `out`. Strides are in bytes, and codes are NumPy's type numbers."""
    cdef MemoryLayout layout
    cdef FitSpec spec
    cdef FitVector fit
    cdef int k
    fill_doubles(out, 6, NAN)
    start_layout(&layout)
    if not (
        set_strided(&layout.columns[X], x, x_stride, x_code, x_size)
        and set_strided(&layout.columns[Y], y, y_stride, y_code, y_size)
        and 0 <= length <= MAX_POINTS and TWO_SIDED <= alternative <= GREATER
    ):
        return BAD_ARGUMENT
    layout.shape[POINTS] = length
    start_spec(
        &spec, field_mask=SCIPY_FIELDS, through_origin=False, omit_missing=omit_missing,
        alternative=<Alternative>alternative,
    )
    if not fit_layout(&layout, &spec, &fit, state=NULL):
        return NO_MEMORY
    for k in range(6):
        out[k] = get_first_lane(&fit, k)
    if fit.failed_lanes & 1:
        for k in range(STATUS_COUNT):
            if fit.status[k] & 1:
                return k + 1
    return 0


FIT_STRIDED = <size_t>&fit_strided  # Compiled callers find the function by this address.
