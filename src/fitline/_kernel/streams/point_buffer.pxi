# The buffer of an Accumulator's single points. A tile sums points several times faster than a merge
# for each, so unweighted points wait here until the buffer is full or the state is used.

cdef enum:
    BUFFERED_POINTS = 32
    MIN_TILE_POINTS = 4  # Fewer points are merged one at a time.

cdef Py_ssize_t[PLANES] SCALAR_STEPS = [0, 0, 0, 0, 0]

ctypedef struct PointBuffer:
    int count
    double x[BUFFERED_POINTS]
    double y[BUFFERED_POINTS]


cdef void add_point(
    const Slots* slots, Py_ssize_t index, const double* point, const double* time,
    const Decay* decay, const double* x_factor,
) noexcept nogil:
    """Add one point, which has a value for each plane, to a slot of one series."""
    cdef const double* values[PLANES]
    cdef int k
    for k in range(PLANES):
        values[k] = point + k
    add_rows(slots, index, 1, 1, values, SCALAR_STEPS, SCALAR_STEPS, time, decay, x_factor)


cdef inline bint can_buffer(const double* point, const Decay* decay) noexcept nogil:
    """Return whether a point may be buffered. The weights of a buffer then exceed 2**-32."""
    return (
        point[W] == 1 and point[X_LOW] == 0 and point[Y_LOW] == 0
        and (not decay.halflife or (decay.by_row and decay.halflife >= 1))
    )


cdef void fill_buffer_weights(double* weights, double halflife) noexcept nogil:
    """Fill the weights of a full buffer, relative to that of its last point."""
    cdef int row
    for row in range(BUFFERED_POINTS):
        weights[row] = exp2((row + 1 - BUFFERED_POINTS) / halflife)


cdef void flush_points(
    PointBuffer* buffer, const Slots* slots, const Decay* decay, const double* weights,
    const double* x_factor,
) noexcept nogil:
    """Add the buffered points to slot 0. This cannot fail, as their workspace is on the stack."""
    cdef double[PLANES] point = [0, 0, 1, 0, 0]
    cdef double state[MOMENTS_SIZE]
    cdef double ages[2]
    cdef MemoryLayout layout
    cdef Moments total, moments
    cdef int row, count = buffer.count
    buffer.count = 0
    if count < MIN_TILE_POINTS:
        for row in range(count):
            point[X], point[Y] = buffer.x[row], buffer.y[row]
            add_point(slots, 0, point, NULL, decay, x_factor)
        return

    start_layout(&layout)
    layout.shape[POINTS] = count
    set_strided(&layout.columns[X], buffer.x, sizeof(double), cnp.NPY_DOUBLE, sizeof(double))
    set_strided(&layout.columns[Y], buffer.y, sizeof(double), cnp.NPY_DOUBLE, sizeof(double))
    if decay.halflife:
        weights += BUFFERED_POINTS - count
        set_strided(&layout.columns[W], weights, sizeof(double), cnp.NPY_DOUBLE, sizeof(double))
    fit_layout(&layout, &STATE_SPEC, NULL, state)
    load_states(&moments, state, 1)
    load_states(&total, slots.states, 1)
    cdef double[2] time = [slots.headers[<int>HEADER_ROWS] + count, 0]
    cdef double phase
    if decay.halflife:
        phase = compute_phase(time, decay.halflife)
        advance_time(slots.headers, time, phase, decay.halflife, ages)
        store_newest_x(slots.headers, 0, 1, to_dd(splat(buffer.x[count - 1])), x_factor)
        merge_decayed(&total, &moments, ages[0], ages[1] + (1 - phase))
    else:
        merge_moments(&total, &moments)
    slots.headers[<int>HEADER_ROWS] = time[0]
    store_states(&total, slots.states, 1)
