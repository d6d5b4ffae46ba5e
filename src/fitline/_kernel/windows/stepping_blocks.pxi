# The vectorized step of the stepping scan: it adds a block of rows to the same Stepper.
#
# The lanes hold consecutive rows, and the sums are prefix sums about the mean before the block.
# Centering them cancels at most the factor by which the total weight has grown, so bounding that
# factor bounds the error of every row. A block that fails a check is left to `step_rows`.

cdef enum:
    MAX_BLOCK_ROWS = 64
    MIN_BLOCK_ROWS = 4
    MAX_BLOCK_AGE = 3  # in half-lives; the total weight may grow by 2 to this power

ctypedef struct BlockWeights:  # 2**age of the rows of a block, from the row before it
    Py_ssize_t count
    Py_ssize_t requested_count
    double ages[MAX_BLOCK_ROWS]
    double weights[MAX_BLOCK_ROWS]

ctypedef struct BlockSums:  # Every lane has the total of the vectors so far.
    vec count
    vec missing_count
    vec weight
    vec u
    vec v
    vec uu
    vec uv
    vec vv


cdef inline Py_ssize_t compute_block_weights(
    BlockWeights* block, const Ages* ages, Py_ssize_t first, Py_ssize_t max_count
) noexcept nogil:
    """Weight up to `max_count` rows from `first` on. Return their number, in whole vectors."""
    cdef Py_ssize_t i, count = 0
    max_count = min(max_count, <Py_ssize_t>MAX_BLOCK_ROWS)
    # If rows age by their index, all blocks have the same weights.
    if ages.ticks != NULL or ages.distances != NULL or block.requested_count < max_count:
        while count < max_count:
            block.ages[count] = get_age(ages, first - 1, first + count)
            if not block.ages[count] <= MAX_BLOCK_AGE:
                break
            count += 1
        block.count, block.requested_count = count, max_count
        for i in range(count // LANES):
            store(&block.weights[i * LANES], exp2_negative(negate(load(&block.ages[i * LANES]))))
    return min(block.count, max_count) // LANES * LANES


cdef inline void add_lane_pairs(vec* prefixes, vec* totals, int distance) noexcept nogil:
    """Do one step of a parallel prefix sum, between blocks of `distance` lanes."""
    cdef vec other
    if distance < LANES:
        other = swap_lanes(totals[0], distance)
        prefixes[0] = muladd(other, interleave_even(zero(), one(), distance), prefixes[0])
        totals[0] = add(totals[0], other)


cdef inline vec accumulate_lanes(vec* total, vec terms) noexcept nogil:
    """Return `total` plus the inclusive prefix sums of `terms`, and add all terms to `total`."""
    cdef vec prefixes = terms
    add_lane_pairs(&prefixes, &terms, 1)
    add_lane_pairs(&prefixes, &terms, 2)
    add_lane_pairs(&prefixes, &terms, 4)
    prefixes, total[0] = add(total[0], prefixes), add(total[0], terms)
    return prefixes


cdef inline vec load_deviations(
    const Plane* planes, int axis, const StepAxis* state, Py_ssize_t row, bint has_extra_planes
) noexcept nogil:
    """Return the distances of a vector of rows from the mean in `state`."""
    cdef const double* lows = planes[X_LOW + axis].data
    cdef vec steps = sub(load(planes[axis].data + row), splat(state.origin))
    if has_extra_planes:
        steps = add(
            steps, add_scalar(zero() if lows == NULL else load(lows + row), -state.origin_low)
        )
    return add_scalar(steps, state.offset)


cdef inline void store_axis_rows(
    AxisRows* rows, Py_ssize_t row, const StepAxis* state, vec mean_change
) noexcept nogil:
    store(&rows.origin[row], splat(state.origin))
    store(&rows.origin_low[row], splat(state.origin_low))
    store(&rows.offset[row], sub(splat(state.offset), mean_change))


cdef inline Py_ssize_t sum_block(
    StepSums state, const Plane* loaded, const double* age_weights, vec scale, Py_ssize_t first,
    Py_ssize_t count, StepBuffers* buffers, BlockSums* result, bint has_extra_planes,
    bint slope_only,
) noexcept nogil:
    """Write the sums up to each row to `buffers`. Return the number of rows within the limit."""
    cdef Plane planes[PLANES]
    cdef BlockSums sums
    cdef vec u, v, weight, total_weight, previous_weight, weighted_u, weighted_v, x_change, y_change
    cdef vec u_total, v_total, squares, cross, counts, missing_count, user_weight = one()
    cdef vec max_weight = splat(state.weight * scalar_power_of_two(MAX_BLOCK_AGE))
    cdef vec lane_counts = zero()
    cdef mask is_valid
    cdef Py_ssize_t row = first
    memcpy(planes, loaded, sizeof(planes))
    lane_counts = accumulate_lanes(&lane_counts, one())
    sums.weight = sums.u = sums.v = sums.uu = sums.uv = sums.vv = zero()
    sums.count, sums.missing_count = splat(state.count), splat(state.missing_count)
    while row < first + count:
        u = load_deviations(planes, X, &state.x, row, has_extra_planes)
        v = load_deviations(planes, Y, &state.y, row, has_extra_planes)
        weight = mul(load(age_weights + row - first), scale)
        is_valid = ordered(u, v)
        if has_extra_planes:
            user_weight = one() if planes[W].data == NULL else load(planes[W].data + row)
            is_valid = has_weight(
                load(planes[X].data + row), load(planes[Y].data + row), user_weight
            )
            weight = mul(weight, user_weight)
        previous_weight = sums.weight
        weight = zero_unless(is_valid, weight)
        total_weight = add_scalar(accumulate_lanes(&sums.weight, weight), state.weight)
        if not all_lanes(less_equal(total_weight, max_weight)):
            sums.weight = previous_weight
            break
        if all_lanes(is_valid):
            counts, missing_count = add(sums.count, lane_counts), sums.missing_count
            sums.count = add_scalar(sums.count, LANES)
        else:
            u, v = zero_unless(is_valid, u), zero_unless(is_valid, v)
            counts = accumulate_lanes(&sums.count, zero_unless(is_valid, one()))
            missing_count = where(mask_or(is_valid, is_zero(user_weight)), zero(), one())
            missing_count = accumulate_lanes(&sums.missing_count, missing_count)
        weighted_u, weighted_v = mul(weight, u), mul(weight, v)
        u_total = accumulate_lanes(&sums.u, weighted_u)
        v_total = accumulate_lanes(&sums.v, weighted_v)
        x_change = div(u_total, total_weight)
        squares = submul(accumulate_lanes(&sums.uu, mul(weighted_u, u)), x_change, u_total)
        cross = submul(accumulate_lanes(&sums.uv, mul(weighted_u, v)), x_change, v_total)
        store(&buffers.count[row], counts)
        store(&buffers.missing_count[row], missing_count)
        store(&buffers.x.squares[row], add_scalar(squares, state.x.squares))
        store(&buffers.cross[row], add_scalar(cross, state.cross))
        if slope_only:  # Only the total is needed, so each lane sums its own rows.
            sums.vv = muladd(weighted_v, v, sums.vv)
        else:
            y_change = div(v_total, total_weight)
            squares = submul(accumulate_lanes(&sums.vv, mul(weighted_v, v)), y_change, v_total)
            store(&buffers.y.squares[row], add_scalar(squares, state.y.squares))
            store(&buffers.weight[row], total_weight)
            store_axis_rows(&buffers.x, row, &state.x, x_change)
            store_axis_rows(&buffers.y, row, &state.y, y_change)
        row += LANES
    if slope_only:
        sums.vv = reduce_lanes(add, sums.vv)
    result[0] = sums
    return row - first


cdef inline bint commit_block_axis(
    StepAxis* state, const Plane* planes, int axis, Py_ssize_t last_row, double total,
    double squares, double weight, double decay_factor,
) noexcept nogil:
    """Add a block's sums to one axis. Return whether it is in the range that `step_axis` keeps."""
    cdef double value = planes[axis].data[last_row]
    cdef double low = get_plane_value(planes, X_LOW + axis, last_row)
    cdef double mean_change = total / weight
    state.offset = (value - state.origin) + (low - state.origin_low) + state.offset - mean_change
    state.origin, state.origin_low = value, low
    state.squares = (state.squares + (squares - mean_change * total)) * decay_factor
    return (
        squares <= weight * scalar_power_of_two(160) and is_near_mean(state, weight * decay_factor)
    )


cdef Py_ssize_t step_block(
    Stepper* stepper, const Plane* planes, const BlockWeights* block, Py_ssize_t first,
    Py_ssize_t count, StepBuffers* buffers, bint slope_only,
) noexcept nogil:
    """Add up to `count` rows from `first` on, and return how many. For 0, `stepper` is intact."""
    cdef StepSums state = stepper.sums
    cdef BlockSums sums
    # Underflow errors are negligible compared with sums of squares of this size.
    if not (
        min(state.x.squares, state.y.squares) >= scalar_power_of_two(-600)
        and stepper.deferred_decay == 0
        and stepper.decay_exponent <= MAX_BLOCK_AGE
    ):
        return 0
    cdef vec scale = exp2_negative(splat(-stepper.phase * scalar_power_of_two(-PHASE_BITS)))
    scale = mul_scalar(scale, scalar_power_of_two(<int>stepper.decay_exponent))
    cdef bint has_extra_planes = (
        planes[W].data != NULL or planes[X_LOW].data != NULL or planes[Y_LOW].data != NULL
        or state.x.origin_low != 0 or state.y.origin_low != 0
    )
    if slope_only and not has_extra_planes:
        count = sum_block(
            state, planes, block.weights, scale, first, count, buffers, &sums,
            has_extra_planes=False, slope_only=True,
        )
    else:
        count = sum_block(
            state, planes, block.weights, scale, first, count, buffers, &sums,
            has_extra_planes=True, slope_only=slope_only,
        )
    if get_lane(sums.count, 0) == state.count:
        return 0
    cdef Py_ssize_t last_row = first + count - 1
    while last_row > first and buffers.count[last_row - 1] == buffers.count[last_row]:
        last_row -= 1
    cdef int64_t phase = stepper.phase
    cdef double exponent = stepper.decay_exponent + advance_phase(&phase, block.ages[count - 1])
    cdef double decay_factor = scalar_power_of_two(-<int>exponent)
    cdef double weight = state.weight + get_lane(sums.weight, 0)
    cdef double u = get_lane(sums.u, 0), v = get_lane(sums.v, 0)
    state.count, state.missing_count = get_lane(sums.count, 0), get_lane(sums.missing_count, 0)
    state.weight = weight * decay_factor
    state.cross = (state.cross + (get_lane(sums.uv, 0) - u / weight * v)) * decay_factor
    if not (
        scalar_power_of_two(-40) <= state.weight <= scalar_power_of_two(30)
        and commit_block_axis(
            &state.x, planes, X, last_row, u, get_lane(sums.uu, 0), weight, decay_factor
        )
        and commit_block_axis(
            &state.y, planes, Y, last_row, v, get_lane(sums.vv, 0), weight, decay_factor
        )
    ):
        return 0
    stepper.sums, stepper.phase, stepper.decay_exponent = state, phase, 0
    return count
