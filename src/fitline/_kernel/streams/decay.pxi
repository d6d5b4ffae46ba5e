# Exponential decay in a stream, and the addition of rows to a slot.
#
# A row at time t has a weight proportional to 2**(t / halflife). That power is split into an
# integer and a phase from 0 to 1. The phase enters the row's weight once. Moments then decay by
# whole half-lives only, which is exact, so rounding does not accumulate over updates.

from libc.math cimport exp2, fmod, rint

cdef enum:
    MAX_UNSCALED_AGE = 32  # Sums of ordinary magnitude can decay this far with no exponent.
    MAX_RUN_ROWS = 32  # `add_rows` adds up to this many rows between a load and a store.
    POLL_VALUES = 1 << 16  # `sum_decayed_rows` checks for signals after this many values.

ctypedef struct Decay:
    double halflife  # in rows, or in the unit of the times; 0 for no decay
    bint by_row  # The time of a row is its number within its slot, counted from 1.


cdef inline double floor_modulo(double value, double divisor) noexcept nogil:
    cdef double remainder = value, multiple
    if not fabs(value) < divisor:  # With the right multiple this is exact, and faster than fmod.
        multiple = floor(value / divisor)
        remainder = get_lane(cancel_product(splat(value), splat(multiple), splat(divisor)), 0)
        if not (0 < multiple < scalar_power_of_two(52) and 0 <= remainder < divisor):
            remainder = fmod(value, divisor)
    return remainder + divisor if remainder < 0 else remainder


cdef inline double compute_phase(const double* time, double halflife) noexcept nogil:
    """Return the fractional part of time / halflife. The stored weights depend on this rounding."""
    cdef double phase = floor_modulo(time[0], halflife) + floor_modulo(time[1], halflife)
    phase /= halflife
    return phase - floor(phase)


cdef inline bint advance_time(
    double* header, const double* time, double phase, double halflife, double* ages
) noexcept nogil:
    """Make `time` the newest of the slot unless it is earlier, and return whether it now is.

    `ages` receives the whole half-lives by which the slot, and then the new rows, must decay.
    """
    cdef double* newest = header + HEADER_TIME
    cdef double gap = (time[0] - newest[0]) + (time[1] - newest[1]), age = 0
    if header[<int>HEADER_ROWS]:
        # Doubles count these exactly.
        age = min(max(gap / halflife, -scalar_power_of_two(50)), scalar_power_of_two(50))
        age = rint(age + compute_phase(newest, halflife) - phase)
    ages[0], ages[1] = max(age, 0.0), max(-age, 0.0)
    if header[<int>HEADER_ROWS] and gap < 0:
        return False
    newest[0], newest[1] = time[0], time[1]
    return True


cdef inline bint can_decay_unscaled(const Moments* moments, double age) noexcept nogil:
    return (
        age <= MAX_UNSCALED_AGE
        and all_lanes(mask_and(is_unscaled(moments), has_sums_in_range(moments)))
    )


cdef void merge_decayed(
    Moments* total, Moments* moments, double total_age, double age
) noexcept nogil:
    """Multiply the weights by 2**-total_age and 2**-age, and merge. `total_age` is an integer."""
    if can_decay_unscaled(total, total_age) and can_decay_unscaled(moments, age):
        scale_weights(total, splat(scalar_power_of_two(-<int>total_age)))
        scale_weights(moments, splat(exp2(-age)))
        merge_moments(total, moments)
        return
    cdef double whole_age = floor(age)
    scale_weights(moments, splat(exp2(whole_age - age)))
    # Old points can have any exponent, so the merge is relative to the larger of the two.
    cdef vec right = add_scalar(moments.weight_exponent, -whole_age)
    cdef vec left = where(
        is_zero(total.count), right, add_scalar(total.weight_exponent, -total_age)
    )
    right = where(is_zero(moments.count), left, right)
    cdef vec larger = maximum(left, right)
    total.weight_exponent = maximum(sub(left, larger), splat(MIN_WEIGHT_EXPONENT))
    moments.weight_exponent = maximum(sub(right, larger), splat(MIN_WEIGHT_EXPONENT))
    merge_moments(total, moments)
    zero_underflowed_x(total)
    total.weight_exponent = zero_unless(
        less(zero(), total.count), add(total.weight_exponent, larger)
    )
    reset_exponents(total)


cdef inline void merge_decayed_point(
    Moments* total, Point* point, double factor, const double* ages
) noexcept nogil:
    """Merge a point whose phase gives its weight the `factor`."""
    cdef Moments moments
    if (
        ages[1] <= MAX_UNSCALED_AGE and can_decay_unscaled(total, ages[0])
        and all_lanes(is_zero_or_in_range(point.weight, UNSCALED_LIMIT))
    ):
        if ages[0]:
            scale_weights(total, splat(scalar_power_of_two(-<int>ages[0])))
        point.weight = mul_scalar(point.weight, factor * scalar_power_of_two(-<int>ages[1]))
        merge_point(total, point)
    else:
        clear_moments(&moments)
        merge_point(&moments, point)
        scale_weights(&moments, splat(factor))
        merge_decayed(total, &moments, ages[0], ages[1])


cdef inline void store_newest_x(
    double* header, Py_ssize_t first, Py_ssize_t count, DoubleDouble x, const double* x_factor
) noexcept nogil:
    """Store the x of the newest row for up to `count` series, from series `first` on."""
    cdef int lane
    if x_factor[0] != 1:
        x = renormalize(dd_mul(x, splat_factor(x_factor)))
    for lane in range(<int>min(count, <Py_ssize_t>LANES)):
        header[HEADER_X + 2 * (first + lane)] = get_lane(x.high, lane)
        header[HEADER_X + 2 * (first + lane) + 1] = get_lane(x.low, lane)


cdef inline void add_rows(
    const Slots* slots, Py_ssize_t index, Py_ssize_t width, int row_count, const double** values,
    const Py_ssize_t* row_steps, const Py_ssize_t* steps, const double* times, const Decay* decay,
    const double* x_factor,
) noexcept nogil:
    """Add rows to a slot. Plane k of row r, series i is values[k][r * row_steps[k] + i * steps[k]].

    Each of `steps` is 0 or 1. `width` is that of the slots, as an argument so that it can be a
    constant. `times` has two doubles for each row.
    """
    cdef double* header = get_header(slots, index)
    cdef double[2] row_number = [0, 0]
    cdef double ages[MAX_RUN_ROWS][2]
    cdef double factors[MAX_RUN_ROWS]
    cdef const double* time
    cdef const double* source
    cdef double phase
    cdef vec vectors[PLANES]
    cdef Plane planes[PLANES]
    cdef Point point
    cdef Moments total
    cdef Py_ssize_t first = 0
    cdef int k, row, newest_row = -1
    for row in range(row_count):
        if decay.halflife:
            row_number[0] = header[<int>HEADER_ROWS] + 1
            time = <const double*>row_number if decay.by_row else times + 2 * row
            phase = compute_phase(time, decay.halflife)
            factors[row] = exp2(phase - 1)
            if advance_time(header, time, phase, decay.halflife, ages[row]):
                newest_row = row
        header[<int>HEADER_ROWS] += 1
    while first < width:
        load_states(&total, get_state(slots, index, first), width - first)
        for row in range(row_count):
            for k in range(PLANES):
                source = values[k] + row * row_steps[k]
                vectors[k] = (
                    load_partial(source + first, width - first) if steps[k] else splat(source[0])
                )
                planes[k] = make_plane(&vectors[k])
            point = load_point(planes, 0)
            if decay.halflife:
                merge_decayed_point(&total, &point, factors[row], ages[row])
            else:
                merge_point(&total, &point)
            if row == newest_row:
                store_newest_x(header, first, width - first, point.x, x_factor)
        store_states(&total, get_state(slots, index, first), width - first)
        first += LANES


def sum_decayed_rows(
    states, headers, indices, planes, time_array, double halflife, x_factor_pair, /
):
    """Add row i to the slot indices[i], in order.

    `planes` has x, y, the weights, and the low digits of x and y. Each has the shape (rows, series)
    or 1 in either axis. `time_array` has two doubles for each row, or is None for ages in rows.
    """
    cdef Slots slots
    view_slots(&slots, states, headers, decays=True)
    cdef Py_ssize_t stop, row = 0, row_count = len(indices)
    cdef cnp.ndarray plane, checked = validate_indexes(indices, row_count, slots.count)
    cdef const int64_t* slot_indices = get_indexes(checked)
    cdef list arrays = [to_double_array(each) for each in planes]
    cdef const double* values[PLANES]
    cdef double* time = NULL
    cdef Py_ssize_t row_steps[PLANES]
    cdef Py_ssize_t steps[PLANES]
    cdef double[2] x_factor = x_factor_pair
    cdef Decay decay = Decay(halflife, time_array is None)
    cdef int k, count
    if len(arrays) != PLANES or not halflife > 0:
        raise ValueError(f"The kernel needs {<int>PLANES} planes and a positive halflife.")
    for k in range(PLANES):
        plane = arrays[k]
        if (
            plane.ndim != 2 or plane.shape[0] not in (1, row_count)
            or plane.shape[1] not in (1, slots.width)
        ):
            raise ValueError("Each plane must broadcast to (rows, series).")
        values[k], steps[k] = get_doubles(plane), plane.shape[1] > 1
        row_steps[k] = plane.shape[1] if plane.shape[0] > 1 else 0
    if time_array is not None:
        time_array = to_double_array(time_array).reshape(row_count, 2)
        time = get_doubles(time_array)
    while row < row_count:
        stop = min(row_count, row + 1 + POLL_VALUES // (slots.width + 1))
        with nogil:
            while row < stop:
                count = 1
                while (
                    count < MAX_RUN_ROWS and row + count < row_count
                    and slot_indices[row + count] == slot_indices[row]
                ):
                    count += 1
                add_rows(
                    &slots, slot_indices[row], slots.width, count, values, row_steps, steps,
                    NULL if decay.by_row else time + 2 * row, &decay, x_factor,
                )
                for k in range(PLANES):
                    values[k] += count * row_steps[k]
                row += count
        PyErr_CheckSignals()
