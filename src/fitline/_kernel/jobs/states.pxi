# Merging stored Moments. A state is one Moments as the MOMENTS_SIZE doubles along the last axis of
# an array, and a state of all zeros holds no points.

from cpython.exc cimport PyErr_CheckSignals

cdef enum:
    MIN_WEIGHT_EXPONENT = -4000  # A smaller share of the total weight changes no field of a fit.


cdef inline void read_states(
    Moments* moments, const double* states, Py_ssize_t count, Py_ssize_t step
) noexcept nogil:
    """Fill up to `count` lanes from every `step`-th state."""
    cdef int lane
    if count < LANES:
        clear_moments(moments)
    for lane in range(<int>min(count, <Py_ssize_t>LANES)):
        read_lane_state(moments, lane, states + lane * step * MOMENTS_SIZE)


cdef void merge_layers(
    Moments* total, const double* states, Py_ssize_t size, Py_ssize_t layers, Py_ssize_t first
) noexcept nogil:
    """Merge one vector of states, from `first` on, across layers of `size` states each."""
    cdef Moments moments
    cdef Py_ssize_t layer
    read_states(total, states + first * MOMENTS_SIZE, size - first, step=1)
    for layer in range(1, layers):
        read_states(&moments, states + (layer * size + first) * MOMENTS_SIZE, size - first, step=1)
        merge_moments(total, &moments)


def merge_states(layers, Output output not None, factors=None):
    """Merge arrays of states in order into the output, and return the FailureCounts.

    The x of each array is first multiplied by the sum of its two floats in `factors`.
    """
    cdef list arrays = [to_double_array(layer) for layer in layers]
    cdef Py_ssize_t k, first = 0, size = output.size, count = len(arrays)
    cdef size_t[::1] addresses = np.empty(count, np.uintp)
    cdef const double[:, ::1] x_factors = None
    cdef Moments total, moments
    cdef FailureCounts failures
    for k in range(count):
        if cnp.PyArray_SIZE(<cnp.ndarray>arrays[k]) != size * MOMENTS_SIZE:
            raise ValueError(f"Each layer must hold {size} states.")
        addresses[k] = <size_t>get_doubles(arrays[k])
    if factors is not None:
        x_factors = to_double_array(factors).reshape(count, 2)
    memset(&failures, 0, sizeof(FailureCounts))
    with nogil:
        while first < size:
            clear_moments(&total)
            for k in range(count):
                read_states(
                    &moments, <double*>addresses[k] + first * MOMENTS_SIZE, size - first, step=1
                )
                if x_factors is not None and x_factors[k, 0] != 1:
                    scale_x(&moments, splat_factor(&x_factors[k, 0]))
                if k:
                    merge_moments(&total, &moments)
                else:
                    total = moments
            store_results(&output.destination, &failures, &total, NULL, first, size - first)
            first += LANES
    return make_failure_counts(&failures)


cdef void zero_underflowed_x(Moments* moments) noexcept nogil:
    """Treat x as constant where the weights of the points in which it differs have underflowed.

    The slope is r * sqrt(Syy / Sxx). If r underflows while the root is huge, it would be 0.
    """
    if all_lanes(is_unscaled(moments)):
        return
    normalize_moments(moments)
    # The centred cross sum has two terms, and either can be 0 while their difference is not.
    cdef vec bound = add(
        absolute(moments.cross.high), absolute(mul(moments.x.total.high, moments.y.total.high))
    )
    cdef mask underflowed = mask_and(
        less(add_scalar(moments.x.exponent, 500), moments.y.exponent),
        less(bound, splat(scalar_power_of_two(-1000))),
    )
    moments.x.total = dd_where(underflowed, to_dd(zero()), moments.x.total)
    moments.x.squares = dd_where(underflowed, to_dd(zero()), moments.x.squares)
    moments.cross = dd_where(underflowed, to_dd(zero()), moments.cross)
