# Slots: the moments of some groups, in two arrays. Each slot has one state for each series, and a
# header. A slot of all zeros has no rows.

cdef enum:  # The indices in a header. Only a stream with a half-life has those after the first.
    HEADER_ROWS  # the number of rows, including those whose points were omitted
    HEADER_TIME  # the time of the newest row, as the sum of two doubles
    HEADER_X = HEADER_TIME + 2  # the x of that row in the unit of the fit: two doubles a series

ctypedef struct Slots:
    double* states
    double* headers
    Py_ssize_t count
    Py_ssize_t width  # the number of series in a slot
    Py_ssize_t header_size


cdef int view_slots(Slots* slots, cnp.ndarray states, cnp.ndarray headers, bint decays) except -1:
    """Check the arrays, of shapes (count, *series, MOMENTS_SIZE) and (count, header_size)."""
    cdef int axis
    if (
        states is None or headers is None or states.ndim < 2 or headers.ndim != 2
        or to_double_array(states) is not states or to_double_array(headers) is not headers
    ):
        raise ValueError("states and headers must be contiguous arrays of doubles, by slot.")
    slots.count, slots.width = states.shape[0], 1
    for axis in range(1, states.ndim - 1):
        slots.width *= states.shape[axis]
    slots.header_size = HEADER_X + 2 * slots.width if decays else HEADER_TIME
    if (
        states.shape[states.ndim - 1] != MOMENTS_SIZE
        or headers.shape[0] != slots.count or headers.shape[1] != slots.header_size
    ):
        raise ValueError("The shapes of states and headers do not match.")
    slots.states, slots.headers = get_doubles(states), get_doubles(headers)
    return 0


cdef inline double* get_state(
    const Slots* slots, Py_ssize_t index, Py_ssize_t series
) noexcept nogil:
    return slots.states + (index * slots.width + series) * MOMENTS_SIZE


cdef inline double* get_header(const Slots* slots, Py_ssize_t index) noexcept nogil:
    return slots.headers + index * slots.header_size


cdef void copy_slots(
    const Slots* target, Py_ssize_t target_index, const Slots* source, Py_ssize_t source_index,
    Py_ssize_t count,
) noexcept nogil:
    memcpy(
        get_state(target, target_index, 0), get_state(source, source_index, 0),
        count * source.width * MOMENTS_SIZE * sizeof(double),
    )
    memcpy(
        get_header(target, target_index), get_header(source, source_index),
        count * source.header_size * sizeof(double),
    )


cdef inline void clear_slot(const Slots* slots, Py_ssize_t index) noexcept nogil:
    memset(get_state(slots, index, 0), 0, slots.width * MOMENTS_SIZE * sizeof(double))
    memset(get_header(slots, index), 0, slots.header_size * sizeof(double))


cdef inline void load_states(
    Moments* moments, const double* states, Py_ssize_t count
) noexcept nogil:
    """Load up to `count` consecutive states.

    The remaining lanes repeat the first, so that they cause no branch of their own in
    `merge_moments`.
    """
    cdef int i
    for i in range(MOMENTS_SIZE):
        (<vec*>moments)[i] = splat(states[i])
    for i in range(1, <int>min(count, <Py_ssize_t>LANES)):
        read_lane_state(moments, i, states + i * MOMENTS_SIZE)


cdef inline void store_states(
    const Moments* moments, double* states, Py_ssize_t count
) noexcept nogil:
    cdef int lane
    for lane in range(<int>min(count, <Py_ssize_t>LANES)):
        write_lane_state(moments, lane, states + lane * MOMENTS_SIZE)
