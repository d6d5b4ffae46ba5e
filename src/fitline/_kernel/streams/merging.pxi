# Merging one set of slots into another. The target indices of one merge must be distinct.


cdef void merge_plain_slots(
    const Slots* target, const Slots* source, const int64_t* indices, const double* x_factor,
    bint offset_x,
) noexcept nogil:
    """Merge slots that do not decay. A vector takes consecutive states, across slots."""
    cdef double* targets[LANES]
    cdef double offsets[LANES]
    cdef Moments total, moments
    cdef Py_ssize_t slot = 0, series = 0, first = 0, size = source.count * source.width
    cdef int lane, lane_count
    while first < size:
        lane_count = <int>min(size - first, <Py_ssize_t>LANES)
        read_states(&moments, source.states + first * MOMENTS_SIZE, lane_count, step=1)
        if lane_count < LANES:
            clear_moments(&total)
        for lane in range(lane_count):
            targets[lane] = get_state(target, indices[slot], series)
            offsets[lane] = get_header(target, indices[slot])[<int>HEADER_ROWS]
            read_lane_state(&total, lane, targets[lane])
            series += 1
            if series == source.width:
                slot, series = slot + 1, 0
        if x_factor[0] != 1:
            scale_x(&moments, splat_factor(x_factor))
        if offset_x:
            moments.x.origin = dd_add(moments.x.origin, to_dd(load_partial(offsets, lane_count)))
        if all_lanes(is_zero(add(total.count, total.missing_count))):
            total = moments
        else:
            merge_moments(&total, &moments)
        for lane in range(lane_count):
            write_lane_state(&total, lane, targets[lane])
        first += LANES


cdef void merge_decayed_slot(
    const Slots* target, Py_ssize_t index, const Slots* source, Py_ssize_t source_index,
    const double* x_factor, const Decay* decay,
) noexcept nogil:
    cdef double* header = get_header(target, index)
    cdef const double* source_header = get_header(source, source_index)
    cdef double[2] time = [source_header[<int>HEADER_TIME], source_header[HEADER_TIME + 1]]
    cdef double ages[2]
    cdef double source_phase = compute_phase(time, decay.halflife)
    cdef Moments total, moments
    cdef Py_ssize_t first = 0, width = source.width
    if decay.by_row:  # The source numbered its rows from 1, so their phases change.
        time[0] += header[<int>HEADER_ROWS]
    cdef double phase = compute_phase(time, decay.halflife)
    if advance_time(header, time, phase, decay.halflife, ages):
        memcpy(header + HEADER_X, source_header + HEADER_X, 2 * width * sizeof(double))
    while first < width:
        load_states(&moments, get_state(source, source_index, first), width - first)
        load_states(&total, get_state(target, index, first), width - first)
        if x_factor[0] != 1:
            scale_x(&moments, splat_factor(x_factor))
        merge_decayed(&total, &moments, ages[0], ages[1] + (source_phase - phase))
        store_states(&total, get_state(target, index, first), width - first)
        first += LANES


cdef void merge_slots(
    const Slots* target, const Slots* source, const int64_t* indices, const double* x_factor,
    const Decay* decay, bint offset_x,
) noexcept nogil:
    """Merge slot i of `source` into slot indices[i] of `target`, with its x times `x_factor`.

    `offset_x` adds the row count of the target slot to that x, which is what x=None needs.
    """
    cdef Py_ssize_t i
    if not decay.halflife:
        merge_plain_slots(target, source, indices, x_factor, offset_x)
    for i in range(source.count):
        if decay.halflife:
            merge_decayed_slot(target, indices[i], source, i, x_factor, decay)
        get_header(target, indices[i])[<int>HEADER_ROWS] += get_header(source, i)[<int>HEADER_ROWS]


cdef void scale_slots(const Slots* slots, const double* x_factor) noexcept nogil:
    cdef Moments moments
    cdef Py_ssize_t first = 0, size = slots.count * slots.width
    while first < size:
        load_states(&moments, slots.states + first * MOMENTS_SIZE, size - first)
        scale_x(&moments, splat_factor(x_factor))
        store_states(&moments, slots.states + first * MOMENTS_SIZE, size - first)
        first += LANES


def merge_groups(
    states, headers, source_states, source_headers, indices, x_factor_pair, bint offset_x, /
):
    """Apply `merge_slots` to arrays that do not decay, and that no other thread uses."""
    cdef Slots target, source
    cdef Decay decay = Decay(0, False)
    cdef double[2] x_factor = x_factor_pair
    view_slots(&target, states, headers, decays=False)
    source_states, source_headers = to_double_array(source_states), to_double_array(source_headers)
    view_slots(&source, source_states, source_headers, decays=False)
    if source.width != target.width:
        raise ValueError("Both sets of slots must have the same number of series.")
    cdef cnp.ndarray checked = validate_indexes(indices, source.count, target.count)
    cdef const int64_t* slot_indices = get_indexes(checked)
    with nogil:
        merge_slots(&target, &source, slot_indices, x_factor, &decay, offset_x)
