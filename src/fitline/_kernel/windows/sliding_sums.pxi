# The sliding scan: unweighted windows of a fixed number of rows.
#
# Each lane holds one block of rows. Every sum starts from an anchor, so adding the entering term
# and subtracting the leaving one are error-free in the high part, and the low part collects the
# rounding errors. Each window is checked against the error bound that docs/method.md derives. The
# scan reports no failure: the caller repeats each window that it rejects with `scan_windows`.

cdef enum:
    MAX_SLIDING_WINDOW = 4096  # The error bound grows with the block, and so with the window.
    SLIDING_CHUNK = 32  # The low parts are renormalized after this many rows.
    BACKOFF_BLOCKS = 4  # This many blocks are skipped after one that was mostly rejected.
    LINE_FIELDS = 1 << SLOPE | 1 << INTERCEPT | 1 << NOBS  # These do not need Syy.

ctypedef struct SlidingSums:  # anchored sums of u = x - x_origin and v = y - y_origin
    vec count
    DoubleDouble u
    DoubleDouble v
    DoubleDouble uu
    DoubleDouble uv
    DoubleDouble vv  # only for fields beyond LINE_FIELDS

ctypedef struct WindowSums:  # The double-doubles are not renormalized.
    DoubleDouble squares  # Sxx times the count
    DoubleDouble cross  # Sxy times the count
    DoubleDouble slope
    DoubleDouble u
    DoubleDouble v
    vec count
    mask is_accepted
    mask has_accurate_intercept

ctypedef struct YChanges:  # where y last changed in the rows before `next_row`
    Py_ssize_t next_row
    vec last_value  # v of the last valid row
    vec last_row
    vec different_row  # the last valid row whose v is not `last_value`

ctypedef struct SlidingScan:
    # The caller sets these for each block.
    vec* u  # The caller writes x here and y to `v`. They are shifted in place as they enter.
    vec* v
    Py_ssize_t row_count
    Py_ssize_t window_rows
    vec window_count  # the number of windows in each lane
    vec first_row  # The rows outside [first_row, stop_row) are NaN padding.
    vec stop_row
    vec x_offset  # This plus the caller's `u` is x. With `x_is_index`, it is x of row 0.
    bint x_is_index  # x increases by 1 in each row, and the caller does not write `u`.
    # `start_sliding` sets the rest.
    int blocks_to_skip
    bint has_missing  # The counts vary, and `u` is written even with `x_is_index`.
    vec* valid  # 1 or 0 for each row, if `has_missing`
    vec x_origin
    vec y_origin
    SlidingSums anchors
    SlidingSums sums
    vec min_squares  # These three are 2**56 times the error bounds of count * Sxx, Sxy and Syy.
    vec min_cross
    vec min_y_squares
    vec max_x_total  # an upper bound for the magnitude of a window's sum of x
    vec first_rejected  # the range of the rejected windows of each lane
    vec last_rejected
    YChanges changes
    WindowSums windows[SLIDING_CHUNK]
    SlidingSums raw_sums[SLIDING_CHUNK]


cdef inline bint can_slide(
    const Windows* windows, const MemoryLayout* layout, const FitSpec* spec
) noexcept nogil:
    cdef Py_ssize_t window_rows = windows.before + 1 + windows.after
    if windows.starts != NULL or layout.columns[W].present or spec.through_origin:
        return False
    if not spec.field_mask & ~LINE_FIELDS:
        return 2 <= window_rows <= MAX_SLIDING_WINDOW
    # Two points have no scatter to check, and a masked point would be counted as missing.
    return 3 <= window_rows <= MAX_SLIDING_WINDOW and not layout.has_masks


cdef inline bint is_x_index(const MemoryLayout* layout, const FitSpec* spec) noexcept nogil:
    return (
        layout.columns[X].format.kind == POSITION and get_stride(layout, X, POINTS) == 1
        and not (layout.columns[X].gathered or layout.columns[MASK + X].present)
        and spec.x_factor[0] == 1
    )


cdef inline size_t get_sliding_size(Py_ssize_t row_capacity) noexcept nogil:
    return sizeof(SlidingScan) + 3 * row_capacity * sizeof(vec)


cdef inline SlidingScan* init_sliding_scan(
    void* memory, Py_ssize_t row_capacity, const MemoryLayout* layout, const FitSpec* spec
) noexcept nogil:
    cdef SlidingScan* sliding = <SlidingScan*>memory
    sliding.u = <vec*>(sliding + 1)
    sliding.v, sliding.valid = sliding.u + row_capacity, sliding.u + 2 * row_capacity
    sliding.x_is_index = is_x_index(layout, spec)
    sliding.has_missing, sliding.blocks_to_skip = False, 0
    return sliding


cdef inline bint find_block_ranges(
    const SlidingScan* sliding, Ranges* result, bint has_missing, bint with_x
) noexcept nogil:
    """Find the ranges of the block, and return whether it has no NaN."""
    cdef Ranges ranges = make_empty_ranges()
    cdef mask is_valid, all_valid = true_mask()
    cdef vec x, y
    cdef Py_ssize_t row
    for row in range(sliding.row_count):
        y = sliding.v[row]
        x = sliding.u[row] if with_x else y
        is_valid = ordered(x, y)
        all_valid = mask_and(all_valid, is_valid)
        extend_range(&ranges.y, y, is_valid, has_missing)
        if with_x:
            extend_range(&ranges.x, x, is_valid, has_missing)
    finalize_ranges(&ranges, pooled=False)
    result[0] = ranges
    return all_lanes(all_valid)


cdef inline bint has_missing_points(const SlidingScan* sliding) noexcept nogil:
    """Return whether a row that is not padding has a NaN."""
    cdef vec count = zero()
    cdef Py_ssize_t row
    for row in range(sliding.row_count):
        count = add(count, zero_unless(ordered(sliding.u[row], sliding.v[row]), one()))
    return any_lane(less(count, sub(sliding.stop_row, sliding.first_row)))


cdef inline bint choose_origin(ValueRange values, vec* origin, vec* bound) noexcept nogil:
    """Choose an origin whose subtraction is exact. Return whether the values need no scaling."""
    # Sterbenz's lemma covers values within a factor of two of the midpoint.
    cdef vec midpoint = mul_scalar(add(values.low, values.high), 0.5)
    cdef mask is_narrow = less_equal(
        sub(values.high, values.low), mul_scalar(absolute(midpoint), 0.99)
    )
    origin[0] = zero_unless(is_narrow, midpoint)
    bound[0] = maximum(sub(values.high, origin[0]), sub(origin[0], values.low))
    cdef mask is_bounded = less(absolute(midpoint), splat(UNSCALED_LIMIT))
    return all_lanes(mask_and(is_bounded, is_zero_or_in_range(bound[0], UNSCALED_LIMIT)))


cdef inline DoubleDouble choose_anchor(vec max_sum) noexcept nogil:
    """Return over 3 * max_sum, in 26 bits so that its product with a count is exact."""
    return to_dd(veltkamp_split(mul_scalar(max_sum, 3.25)).high)


cdef inline void subtract_product(DoubleDouble* total, vec a, vec b) noexcept nogil:
    """Do `add_product` for -a * b."""
    cdef vec high
    if HAS_FMA:
        high = submul(total.high, a, b)
        total.low = add(total.low, submul(sub(total.high, high), a, b))
        total.high = high
    else:
        add_product(total, negate(a), b)


cdef inline void subtract_first_power(DoubleDouble* total, vec term) noexcept nogil:
    if HAS_FMA:
        subtract_product(total, term, one())
    else:
        add_term(total, negate(term))


cdef inline void add_entering_row(
    const SlidingScan* sliding, SlidingSums* sums, vec* x, vec* y, vec* valid, bint has_missing,
    bint x_is_index, bint with_vv,
) noexcept nogil:
    """Shift one row in place and add it. With `x_is_index`, x[0] is shifted already."""
    cdef vec u = x[0] if x_is_index else sub(x[0], sliding.x_origin)
    cdef vec v = sub(y[0], sliding.y_origin), count
    cdef mask is_valid = ordered(u, v)
    if has_missing:
        u, v, count = (
            zero_unless(is_valid, u), zero_unless(is_valid, v), zero_unless(is_valid, one())
        )
        valid[0], sums.count = count, add(sums.count, count)
    x[0], y[0] = u, v
    add_linear_term(&sums.v, v)
    add_product(&sums.uv, u, v)
    if not x_is_index:
        add_linear_term(&sums.u, u)
        add_product(&sums.uu, u, u)
    if with_vv:
        add_product(&sums.vv, v, v)


cdef inline void subtract_leaving_row(
    SlidingSums* sums, vec u, vec v, bint x_is_index, bint with_vv
) noexcept nogil:
    subtract_first_power(&sums.v, v)
    subtract_product(&sums.uv, u, v)
    if not x_is_index:
        subtract_first_power(&sums.u, u)
        subtract_product(&sums.uu, u, u)
    if with_vv:
        subtract_product(&sums.vv, v, v)


cdef inline void renormalize_sums(SlidingSums* sums) noexcept nogil:
    sums.u, sums.v = renormalize(sums.u), renormalize(sums.v)
    sums.uu, sums.uv, sums.vv = renormalize(sums.uu), renormalize(sums.uv), renormalize(sums.vv)


cdef inline void add_initial_rows(
    SlidingScan* sliding, bint has_missing, bint x_is_index, bint with_vv
) noexcept nogil:
    """Sum all rows of the first window but its last."""
    cdef SlidingSums sums = sliding.anchors
    cdef vec index = negate(sliding.x_origin)
    cdef vec* u = sliding.u
    cdef vec* v = sliding.v
    cdef vec* valid = sliding.valid
    cdef Py_ssize_t row
    for row in range(sliding.window_rows - 1):
        add_entering_row(
            sliding, &sums, &index if x_is_index else u + row, v + row, valid + row, has_missing,
            x_is_index, with_vv,
        )
        index = add_scalar(index, 1)
        if row % SLIDING_CHUNK == SLIDING_CHUNK - 1:
            renormalize_sums(&sums)
    sliding.sums = sums


cdef bint start_sliding(SlidingScan* sliding, const FitSpec* spec) noexcept nogil:
    """Prepare the block that the caller has written. Return False if every window is rejected."""
    cdef Ranges ranges
    cdef vec u_bound, v_bound, index = zero()
    cdef double window_rows = sliding.window_rows
    cdef Py_ssize_t row
    cdef bint with_vv = spec.field_mask & ~LINE_FIELDS
    if sliding.blocks_to_skip:
        sliding.blocks_to_skip -= 1
        return False
    # If the previous block had a NaN, the pass that assumes none is skipped.
    cdef bint is_complete = not sliding.has_missing and (
        find_block_ranges(sliding, &ranges, has_missing=False, with_x=False) if sliding.x_is_index
        else find_block_ranges(sliding, &ranges, has_missing=False, with_x=True)
    )
    sliding.has_missing = with_vv or window_rows < spec.min_count
    if sliding.has_missing or not is_complete:
        for row in range(sliding.row_count if sliding.x_is_index else 0):
            sliding.u[row], index = index, add_scalar(index, 1)
        sliding.has_missing |= not find_block_ranges(sliding, &ranges, True, with_x=True)
        if not spec.omit_missing and has_missing_points(sliding):
            return False
    if not choose_origin(ranges.y, &sliding.y_origin, &v_bound):
        return False
    if sliding.x_is_index:
        sliding.x_origin = u_bound = splat(<double>(sliding.row_count // 2))
    elif not choose_origin(ranges.x, &sliding.x_origin, &u_bound):
        return False

    cdef vec max_u = mul_scalar(u_bound, window_rows), max_v = mul_scalar(v_bound, window_rows)
    sliding.anchors.count = zero()
    sliding.anchors.u, sliding.anchors.v = choose_anchor(max_u), choose_anchor(max_v)
    sliding.anchors.uu = choose_anchor(mul(max_u, u_bound))
    sliding.anchors.uv = choose_anchor(mul(max_u, v_bound))
    sliding.anchors.vv = choose_anchor(mul(max_v, v_bound))
    cdef double relative_error = (
        (sliding.row_count + 8) * scalar_power_of_two(-96 if HAS_FMA else -94)
    )
    sliding.min_squares = mul_scalar(mul(max_u, max_u), relative_error * scalar_power_of_two(56))
    sliding.min_cross = mul_scalar(mul(max_u, max_v), relative_error * scalar_power_of_two(56))
    sliding.min_y_squares = mul_scalar(mul(max_v, max_v), relative_error * scalar_power_of_two(56))
    cdef vec x_magnitude = absolute(add(sliding.x_offset, sliding.x_origin))
    sliding.max_x_total = muladd(x_magnitude, splat(window_rows), mul_scalar(max_u, 2))
    sliding.first_rejected, sliding.last_rejected = splat(INFINITY), splat(-1)
    sliding.changes.next_row = -1
    if with_vv:
        add_initial_rows(sliding, has_missing=True, x_is_index=False, with_vv=True)
    elif sliding.has_missing:
        add_initial_rows(sliding, has_missing=True, x_is_index=False, with_vv=False)
    elif sliding.x_is_index:
        add_initial_rows(sliding, has_missing=False, x_is_index=True, with_vv=False)
    else:
        add_initial_rows(sliding, has_missing=False, x_is_index=False, with_vv=False)
    return True


cdef inline void end_sliding(SlidingScan* sliding) noexcept nogil:
    """Back off if most windows of the block are to be repeated, as the next block is similar."""
    cdef vec repeated = maximum(sub(sliding.last_rejected, sliding.first_rejected), zero())
    if get_lane(reduce_lanes(add, muladd(repeated, splat(-2), sliding.window_count)), 0) < 0:
        sliding.blocks_to_skip = BACKOFF_BLOCKS
