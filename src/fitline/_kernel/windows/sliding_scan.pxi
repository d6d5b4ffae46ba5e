# The loops of the sliding scan: from the sums of a chunk of windows to their fields and checks.
#
# A field passes if its error is under 2**-55 of its value, or within the absolute bound of the
# accuracy promise. The slope and the intercept are solved here; other fields go through
# `finish_moments`.

cdef enum:  # `finish_moments` is inlined for these, which are the fields that most callers read.
    COMMON_FIELDS = (
        LINE_FIELDS | 1 << RVALUE | 1 << STDERR | 1 << INTERCEPT_STDERR | 1 << SIGNED_T2_PER_DF
    )


cdef inline DoubleDouble subtract_anchor(DoubleDouble total, DoubleDouble anchor) noexcept nogil:
    return dd(sub(total.high, anchor.high), total.low)


cdef inline DoubleDouble center_anchored(
    DoubleDouble products, vec anchor, vec count, DoubleDouble a, DoubleDouble b
) noexcept nogil:
    """Return count * (products - anchor) - a * b. count * anchor anchors the subtraction."""
    cdef DoubleDouble total = dd_mul_double(products, count)
    subtract_product(&total, a.high, b.high)
    total.low = submul(submul(total.low, a.high, b.low), a.low, dd_to_double(b))
    return dd(submul(total.high, count, anchor), total.low)


cdef inline void sum_chunk(
    SlidingScan* sliding, Lookahead* lookahead, Py_ssize_t first, Py_ssize_t window_count,
    bint has_missing, bint with_intercept, bint with_vv,
) noexcept nogil:
    """Fill `sliding.windows`, or with `with_vv` `sliding.raw_sums`, from window `first` on."""
    cdef SlidingSums sums = sliding.sums
    cdef Lookahead ahead = lookahead[0]
    cdef Py_ssize_t i, last = sliding.window_rows - 1
    cdef vec* u = sliding.u + first
    cdef vec* v = sliding.v + first
    cdef vec* valid = sliding.valid + first
    cdef vec count = splat(<double>sliding.window_rows)
    cdef const SlidingSums* anchors = &sliding.anchors
    cdef DoubleDouble u_total, v_total
    cdef WindowSums* window
    for i in range(window_count):
        prefetch_points(&ahead, with_x=True)
        add_entering_row(
            sliding, &sums, u + i + last, v + i + last, valid + i + last, has_missing,
            x_is_index=False, with_vv=with_vv,
        )
        if with_vv:
            sliding.raw_sums[i] = sums
        else:
            window = &sliding.windows[i]
            if has_missing:
                window.count = count = sums.count
            u_total = subtract_anchor(sums.u, anchors.u)
            v_total = subtract_anchor(sums.v, anchors.v)
            window.squares = center_anchored(sums.uu, anchors.uu.high, count, u_total, u_total)
            window.cross = center_anchored(sums.uv, anchors.uv.high, count, u_total, v_total)
            if with_intercept:
                window.u, window.v = u_total, v_total
        subtract_leaving_row(&sums, u[i], v[i], x_is_index=False, with_vv=with_vv)
        if has_missing:
            sums.count = sub(sums.count, valid[i])
    sliding.sums, lookahead[0] = sums, ahead


cdef inline vec solve_sliding_intercept(
    const SlidingScan* sliding, DoubleDouble x_total, DoubleDouble y_total, DoubleDouble slope,
    vec squares, vec count, mask* is_accurate,
) noexcept nogil:
    """Return the intercept, and set `is_accurate` where its error is under 2**-56 of it."""
    cdef DoubleDouble total = dd_sub(y_total, dd_mul(slope, x_total))
    cdef vec slope_error = muladd(absolute(slope.high), sliding.min_squares, sliding.min_cross)
    is_accurate[0] = less_equal(
        mul(slope_error, sliding.max_x_total), mul(absolute(total.high), squares)
    )
    return dd_to_double(dd_divide(total, to_dd(count)))


cdef inline bint solve_chunk(
    SlidingScan* sliding, Scan* scan, const FitSpec* spec, Py_ssize_t slot, Py_ssize_t window_count,
    bint has_missing, bint with_intercept,
) noexcept nogil:
    """Write the fields of `sliding.windows` from `slot` on. Return whether all are accepted.

    The sums, the slopes and the intercepts each have a loop, which keeps dependency chains short.
    """
    cdef vec squares, cross, reciprocal, remainder, result
    cdef vec count = splat(<double>sliding.window_rows), min_count = splat(spec.min_count)
    cdef vec min_squares = sliding.min_squares, min_cross = sliding.min_cross
    cdef DoubleDouble slope, x_origin = two_sum(sliding.x_offset, sliding.x_origin)
    cdef vec y_origin = sliding.y_origin
    cdef DoubleDouble inverse_factor = to_dd(one())
    cdef mask is_accepted, is_short = false_mask(), all_accepted = true_mask()
    cdef bint has_factor = spec.x_factor[0] != 1
    cdef size_t step = scan.target_step, target = <size_t>scan.targets[SLOPE] + slot * step
    cdef WindowSums* window
    cdef Py_ssize_t i
    if has_factor:
        inverse_factor = dd_divide(inverse_factor, splat_factor(spec.x_factor))
    for i in range(window_count):
        prefetch(target + i * step)
        window = &sliding.windows[i]
        squares, cross = dd_to_double(window.squares), dd_to_double(window.cross)
        reciprocal = div(one(), squares)
        slope.high = mul(cross, reciprocal)
        remainder = cancel_product(window.cross.high, slope.high, window.squares.high)
        remainder = add(remainder, submul(window.cross.low, slope.high, window.squares.low))
        slope.low = mul(remainder, reciprocal)
        is_accepted = mask_and(less(min_squares, squares), less_equal(min_cross, absolute(cross)))
        if has_missing:
            count = window.count
            is_short = less(count, min_count)
        if with_intercept:
            window.slope = slope
        result = dd_to_double(dd_mul(slope, inverse_factor) if has_factor else slope)
        if has_missing:
            result, is_accepted = nan_where(is_short, result), mask_or(is_accepted, is_short)
        scan.fields[SLOPE][slot + i], window.is_accepted = result, is_accepted
        all_accepted = mask_and(all_accepted, is_accepted)
    for i in range(window_count if with_intercept else 0):
        window = &sliding.windows[i]
        if has_missing:
            count = window.count
            is_short = less(count, min_count)
        result = solve_sliding_intercept(
            sliding, dd_add_unnormalized(dd_mul_double(x_origin, count), window.u),
            dd_add_unnormalized(two_product(y_origin, count), window.v), window.slope,
            dd_to_double(window.squares), count, &window.has_accurate_intercept,
        )
        scan.fields[INTERCEPT][slot + i] = nan_where(is_short, result)
        is_accepted = mask_or(window.has_accurate_intercept, is_short)
        window.is_accepted = mask_and(window.is_accepted, is_accepted)
        all_accepted = mask_and(all_accepted, is_accepted)
    return all_lanes(all_accepted)


cdef inline double get_index_squares(const SlidingScan* sliding) noexcept nogil:
    """Return Sxx times the count for a window of consecutive integers. It is exact."""
    cdef double squared = sliding.window_rows * sliding.window_rows
    return squared * (squared - 1) / 12


cdef inline bint fit_index_chunk(
    SlidingScan* sliding, Scan* scan, Py_ssize_t first, Py_ssize_t slot, Py_ssize_t window_count,
    bint with_intercept,
) noexcept nogil:
    """Do `sum_chunk` and `solve_chunk` for `x_is_index`, where Sxx is constant and exact."""
    cdef SlidingSums sums = sliding.sums
    cdef Lookahead ahead = scan.ahead
    cdef Py_ssize_t i, last = sliding.window_rows - 1
    cdef vec* v = sliding.v + first
    cdef vec count = splat(<double>sliding.window_rows), squares = splat(get_index_squares(sliding))
    cdef vec min_slope = div(sliding.min_cross, squares), result, x_mean
    cdef vec leaving = sub(splat(<double>first), sliding.x_origin), entering, u_mean
    cdef vec x_origin = add(sliding.x_offset, sliding.x_origin)
    cdef DoubleDouble inverse = dd_divide(to_dd(count), to_dd(squares)), v_total, cross, slope
    cdef DoubleDouble origin_total = two_product(sliding.y_origin, count)
    cdef mask is_accepted, all_accepted = true_mask()
    cdef size_t step = scan.target_step, target = <size_t>scan.targets[SLOPE] + slot * step
    for i in range(window_count):
        prefetch_points(&ahead, with_x=False)
        prefetch(target + i * step)
        entering, u_mean = add_scalar(leaving, <double>last), add_scalar(leaving, 0.5 * last)
        add_entering_row(
            sliding, &sums, &entering, v + i + last, NULL, has_missing=False, x_is_index=True,
            with_vv=False,
        )
        v_total, cross = subtract_anchor(sums.v, sliding.anchors.v), sums.uv
        subtract_product(&cross, u_mean, v_total.high)
        cross.low = submul(cross.low, u_mean, v_total.low)
        slope = dd_mul(subtract_anchor(cross, sliding.anchors.uv), inverse)
        result = dd_to_double(slope)
        is_accepted = less_equal(min_slope, absolute(result))
        if with_intercept:
            x_mean = add(x_origin, u_mean)
            scan.fields[INTERCEPT][slot + i] = solve_sliding_intercept(
                sliding, two_product(x_mean, count), dd_add_unnormalized(origin_total, v_total),
                renormalize(slope), squares, count, &sliding.windows[i].has_accurate_intercept,
            )
            is_accepted = mask_and(is_accepted, sliding.windows[i].has_accurate_intercept)
        scan.fields[SLOPE][slot + i], sliding.windows[i].is_accepted = result, is_accepted
        all_accepted = mask_and(all_accepted, is_accepted)
        subtract_leaving_row(&sums, leaving, v[i], x_is_index=True, with_vv=False)
        leaving = add_scalar(leaving, 1)
    sliding.sums.v, sliding.sums.uv, scan.ahead = sums.v, sums.uv, ahead
    return all_lanes(all_accepted)


cdef inline void reject_window(SlidingScan* sliding, mask lanes, vec index) noexcept nogil:
    sliding.last_rejected = where(lanes, index, sliding.last_rejected)
    sliding.first_rejected = minimum(sliding.first_rejected, where(lanes, index, splat(INFINITY)))


cdef inline mask get_valid_lanes(const SlidingScan* sliding, Py_ssize_t row) noexcept nogil:
    return less(zero(), sliding.valid[row]) if sliding.has_missing else true_mask()


cdef inline vec get_point_count(const SlidingScan* sliding, Py_ssize_t index) noexcept nogil:
    if sliding.has_missing:
        return sliding.windows[index].count
    return splat(<double>sliding.window_rows)


cdef inline mask find_constant_y(SlidingScan* sliding, Py_ssize_t start) noexcept nogil:
    """Return the lanes whose y is constant in window `start`. No row of a block is read twice."""
    cdef YChanges* changes = &sliding.changes
    cdef Py_ssize_t row, stop = start + sliding.window_rows
    cdef mask is_valid, is_changed
    if changes.next_row < start:
        changes.next_row, changes.last_value = start, zero()
        changes.last_row = changes.different_row = splat(-1)
    for row in range(changes.next_row, stop):
        is_valid = get_valid_lanes(sliding, row)
        is_changed = mask_and_not(is_valid, equal(sliding.v[row], changes.last_value))
        changes.different_row = where(is_changed, changes.last_row, changes.different_row)
        changes.last_value = where(is_valid, sliding.v[row], changes.last_value)
        changes.last_row = where(is_valid, splat(<double>row), changes.last_row)
    changes.next_row = stop
    return less(changes.different_row, splat(<double>start))


cdef inline vec estimate_y_squares(const SlidingScan* sliding, Py_ssize_t start) noexcept nogil:
    """Return a lower bound for Syy of window `start`: that of its last SLIDING_CHUNK rows."""
    cdef Py_ssize_t row, stop = start + sliding.window_rows
    cdef vec deviation, total = zero(), squares = zero(), count = zero()
    cdef mask is_valid
    for row in range(max(start, stop - SLIDING_CHUNK), stop):
        is_valid = get_valid_lanes(sliding, row)
        deviation = zero_unless(is_valid, sub(sliding.v[row], sliding.changes.last_value))
        total, squares = add(total, deviation), muladd(deviation, deviation, squares)
        count = add(count, zero_unless(is_valid, one()))
    return submul(squares, total, div(total, maximum(count, one())))


cdef void recheck_chunk(
    SlidingScan* sliding, Scan* scan, Py_ssize_t first, Py_ssize_t slot, Py_ssize_t window_count,
    bint with_intercept,
) noexcept nogil:
    """Accept the windows whose slope is 0 or near it, and record the others as rejected."""
    cdef const WindowSums* window
    cdef vec* slopes = scan.fields[SLOPE] + slot
    cdef vec* intercepts = scan.fields[INTERCEPT] + slot
    cdef vec index, squares, y_squares, constant
    cdef vec min_product = mul_scalar(
        mul(sliding.min_cross, sliding.min_cross), scalar_power_of_two(2 * (76 - 56))
    )
    cdef mask is_rejected, has_slope, is_constant
    cdef Py_ssize_t i
    for i in range(window_count):
        window, index = &sliding.windows[i], splat(<double>(first + i))
        is_rejected = mask_and_not(less(index, sliding.window_count), window.is_accepted)
        if not any_lane(is_rejected):
            continue
        if sliding.x_is_index and not sliding.has_missing:
            squares = splat(get_index_squares(sliding))
        else:
            squares = dd_to_double(window.squares)
        has_slope = mask_and(is_rejected, less(sliding.min_squares, squares))
        is_constant = mask_and(has_slope, find_constant_y(sliding, first + i))
        slopes[i] = where(is_constant, zero(), slopes[i])
        is_rejected, has_slope = (
            mask_and_not(is_rejected, is_constant), mask_and_not(has_slope, is_constant)
        )
        if with_intercept:
            constant = add(sliding.y_origin, sliding.changes.last_value)
            intercepts[i] = where(is_constant, constant, intercepts[i])
            has_slope = mask_and(has_slope, window.has_accurate_intercept)
        if any_lane(has_slope):  # Sxy may also err by 2**-76 * sqrt(Sxx * Syy).
            y_squares = mul(estimate_y_squares(sliding, first + i), get_point_count(sliding, i))
            has_slope = mask_and(has_slope, less(min_product, mul(squares, y_squares)))
            is_rejected = mask_and_not(is_rejected, has_slope)
        reject_window(sliding, is_rejected, index)


cdef inline void fit_line_chunk(
    SlidingScan* sliding, Scan* scan, const FitSpec* spec, Py_ssize_t first, Py_ssize_t slot,
    Py_ssize_t count, bint with_intercept,
) noexcept nogil:
    """Write LINE_FIELDS for `count` windows from window `first` on, to the slots from `slot` on."""
    cdef bint all_accepted
    cdef Py_ssize_t i
    if sliding.has_missing:
        sum_chunk(sliding, &scan.ahead, first, count, True, with_intercept, with_vv=False)
        all_accepted = solve_chunk(sliding, scan, spec, slot, count, True, with_intercept)
    elif sliding.x_is_index:
        all_accepted = fit_index_chunk(sliding, scan, first, slot, count, with_intercept)
    else:
        sum_chunk(sliding, &scan.ahead, first, count, False, with_intercept, with_vv=False)
        all_accepted = solve_chunk(sliding, scan, spec, slot, count, False, with_intercept)
    if not all_accepted:
        recheck_chunk(sliding, scan, first, slot, count, with_intercept)
    if spec.field_mask & 1 << NOBS:
        for i in range(count):
            scan.fields[NOBS][slot + i] = get_point_count(sliding, i)


cdef inline mask check_all_fields(
    const SlidingScan* sliding, const Moments* moments, vec* min_intercept
) noexcept nogil:
    """Return the lanes where every field is accurate, if the intercept reaches `min_intercept`.

    Plain doubles suffice here: their rounding errors are under 2**-12 of each threshold.
    """
    cdef vec u = moments.x.total.high, v = moments.y.total.high
    cdef vec a = mulsub(moments.count, moments.x.squares.high, mul(u, u))
    cdef vec b = absolute(mulsub(moments.count, moments.cross.high, mul(u, v)))
    cdef vec c = mulsub(moments.count, moments.y.squares.high, mul(v, v)), product = mul(a, c)
    # This is 2**56 times the error of a * c. That of b * b is no larger.
    cdef vec error = muladd(a, sliding.min_y_squares, mul(c, sliding.min_squares))
    cdef mask is_resolved = mask_and(less(sliding.min_squares, a), less(sliding.min_y_squares, c))
    is_resolved = mask_and(is_resolved, less(add(error, error), submul(product, b, b)))
    # Sums within 2**-79 meet the absolute bounds, so that the slope and the intercept may be 0.
    cdef mask is_precise = less(mul_scalar(error, scalar_power_of_two(79 - 56)), product)
    error = mul(muladd(b, sliding.min_squares, mul(a, sliding.min_cross)), sliding.max_x_total)
    min_intercept[0] = where(is_precise, zero(), div(error, mul(moments.count, mul(a, a))))
    return mask_and(is_resolved, mask_or(is_precise, less_equal(sliding.min_cross, b)))


cdef inline void fit_moments_chunk(
    SlidingScan* sliding, Scan* scan, const FitSpec* spec, Py_ssize_t first, Py_ssize_t slot,
    Py_ssize_t count, bint common_only,
) noexcept nogil:
    """Do `fit_line_chunk` for any fields, through `finish_moments`."""
    cdef const SlidingSums* anchors = &sliding.anchors
    cdef const SlidingSums* sums
    cdef DoubleDouble x_origin = two_sum(sliding.x_offset, sliding.x_origin)
    cdef vec min_intercept, row_count, index = splat(<double>first)
    cdef mask is_accepted, is_rejected
    cdef Moments moments
    cdef FitVector fit
    cdef Py_ssize_t i
    sum_chunk(sliding, &scan.ahead, first, count, True, with_intercept=False, with_vv=True)
    clear_moments(&moments)
    moments.y.origin.high = sliding.y_origin
    for i in range(count):
        sums = &sliding.raw_sums[i]
        row_count = minimum(add_scalar(index, <double>sliding.window_rows), sliding.stop_row)
        row_count = sub(row_count, maximum(index, sliding.first_row))
        moments.count, moments.missing_count, moments.weight.high = (
            sums.count, sub(row_count, sums.count), sums.count
        )
        moments.x.origin = x_origin
        moments.x.total = remove_anchor(sums.u, anchors.u.high, pooled=False)
        moments.y.total = remove_anchor(sums.v, anchors.v.high, pooled=False)
        moments.x.squares = remove_anchor(sums.uu, anchors.uu.high, pooled=False)
        moments.y.squares = remove_anchor(sums.vv, anchors.vv.high, pooled=False)
        moments.cross = remove_anchor(sums.uv, anchors.uv.high, pooled=False)
        is_accepted = check_all_fields(sliding, &moments, &min_intercept)
        if common_only:  # `choose_origin` has checked that the sums need no scaling.
            solve_line(
                &moments, COMMON_FIELDS, parameters=2, fit=&fit, scaled=False, sse_estimate=NULL
            )
            set_status(&moments, spec, COMMON_FIELDS, &fit)
        else:
            finish_moments(&moments, spec, sse_estimate=NULL, fit=&fit)
        buffer_fit(scan, slot + i, &fit, spec.field_mask & (COMMON_FIELDS if common_only else -1))
        if spec.field_mask & 1 << INTERCEPT:
            is_accepted = mask_and(
                is_accepted, less_equal(min_intercept, absolute(fit.fields[INTERCEPT]))
            )
        is_accepted = mask_or(is_accepted, less(sums.count, splat(spec.min_count)))
        is_rejected = mask_and_not(less(index, sliding.window_count), is_accepted)
        if any_lane(is_rejected):
            reject_window(sliding, is_rejected, index)
        index = add_scalar(index, 1)


cdef void slide_windows(
    SlidingScan* sliding, Scan* scan, const FitSpec* spec, Py_ssize_t first, Py_ssize_t window_count
) noexcept nogil:
    """Fit the next `window_count` windows, which start with window `first`, into `scan.fields`."""
    cdef Py_ssize_t count, slot = 0
    scan.stored, scan.slots = 0, window_count
    while slot < window_count:
        count = min(window_count - slot, <Py_ssize_t>SLIDING_CHUNK)
        renormalize_sums(&sliding.sums)
        if spec.field_mask & ~LINE_FIELDS:
            if spec.field_mask & ~COMMON_FIELDS or spec.x_factor[0] != 1:
                fit_moments_chunk(sliding, scan, spec, first + slot, slot, count, common_only=False)
            else:
                fit_moments_chunk(sliding, scan, spec, first + slot, slot, count, common_only=True)
        elif spec.field_mask & 1 << INTERCEPT:
            fit_line_chunk(sliding, scan, spec, first + slot, slot, count, with_intercept=True)
        else:
            fit_line_chunk(sliding, scan, spec, first + slot, slot, count, with_intercept=False)
        slot += count
