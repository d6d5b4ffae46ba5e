# The Moments of a tile of weighted points.
#
# The origin and the anchors first come from the range, as without weights, and the sums verify the
# accuracy. The check fails where an outlier of tiny weight sets the range. Then the origin is the
# point of maximum weight, which lies within sqrt(rows) standard deviations of the mean; differences
# from it are kept exactly, in double-double; and the anchors come from a preliminary plain sum.

cdef enum WeightedMethod:
    SPECULATIVE  # No value is missing, and the range was not scanned.
    BY_RANGE  # No value is missing.
    BY_RANGE_WITH_MISSING
    BY_RANGE_OF_Y  # No y is missing, and the sums of x and of the weights are cached.
    ABOUT_MAX_WEIGHT


cdef inline void add_dd_term(DoubleDouble* total, DoubleDouble term) noexcept nogil:
    add_term(total, term.high)
    total.low = add(total.low, term.low)


cdef inline vec find_max_weight(const Tile* tile, Ranges* ranges, Moments* moments) noexcept nogil:
    """Find the ranges, set the origin to the point of maximum weight, and return that weight."""
    cdef vec x, y, w, max_weight = zero(), heaviest_x = zero(), heaviest_y = zero()
    cdef mask valid_mask, heavier
    cdef Py_ssize_t row
    ranges[0] = make_empty_ranges()
    for row in range(tile.row_count):
        x = load_row(tile.planes[X], row)
        y = load_row(tile.planes[Y], row)
        w = load_row(tile.planes[W], row)
        valid_mask = has_weight(x, y, w)
        extend_ranges(ranges, x, y, valid_mask, skip_missing=True)
        heavier = mask_and(valid_mask, less(max_weight, w))
        max_weight = where(heavier, w, max_weight)
        heaviest_x = where(heavier, x, heaviest_x)
        heaviest_y = where(heavier, y, heaviest_y)
    if tile.pooled:
        heavier = equal(max_weight, reduce_lanes(maximum, max_weight))
        max_weight = reduce_lanes(maximum, max_weight)
        heaviest_x = reduce_lanes(maximum, where(heavier, heaviest_x, splat(-INFINITY)))
        heaviest_y = reduce_lanes(maximum, where(heavier, heaviest_y, splat(-INFINITY)))
    finalize_ranges(ranges, tile.pooled)
    moments.count = ranges.count
    moments.x.origin = to_dd(heaviest_x)
    moments.y.origin = to_dd(heaviest_y)
    return max_weight


cdef inline Transform choose_weighted_transform(
    ValueRange value_range, AxisMoments* axis
) noexcept nogil:
    cdef Transform transform
    transform.bound = minimum(sub(value_range.high, value_range.low), splat(1e308))
    transform.scale = choose_scale(transform.bound, &axis.exponent)
    transform.offset = mul(axis.origin.high, transform.scale)
    return transform


cdef inline vec load_weighted_row(
    const Tile* tile, Py_ssize_t row, const Transform* x_transform, const Transform* y_transform,
    vec scale, DoubleDouble* u, DoubleDouble* v,
) noexcept nogil:
    """Set u and v to the exact distances from the origin, and return the scaled weight."""
    cdef vec x = load_row(tile.planes[X], row), y = load_row(tile.planes[Y], row)
    cdef vec w = load_row(tile.planes[W], row)
    cdef mask valid_mask = has_weight(x, y, w)
    u[0] = two_difference(
        where(valid_mask, mul(x, x_transform.scale), x_transform.offset), x_transform.offset
    )
    v[0] = two_difference(
        where(valid_mask, mul(y, y_transform.scale), y_transform.offset), y_transform.offset
    )
    return zero_unless(valid_mask, mul(w, scale))


cdef inline mask has_underflow(vec squares, const Transform* transform) noexcept nogil:
    return mask_and(less(squares, splat(scalar_power_of_two(-600))), less(zero(), transform.bound))


cdef void sum_point_by_point(const Tile* tile, mask condition, Moments* moments) noexcept nogil:
    cdef Moments total
    cdef Point point
    cdef Py_ssize_t row
    clear_moments(&total)
    for row in range(tile.row_count):
        point = load_point(tile.planes, row)
        merge_point(&total, &point)
    if tile.pooled:
        merge_lanes(&total)
    blend_moments(moments, condition, &total)


cdef inline void add_weighted_product(
    DoubleDouble* total, DoubleDouble a, DoubleDouble b, bint b_has_low
) noexcept nogil:
    """Add a * b to an anchored sum. Only one addition depends on the previous `total.low`."""
    cdef DoubleDouble step = to_dd(total.high)
    cdef vec error
    if HAS_FMA:
        step.high = muladd(a.high, b.high, total.high)
        error = muladd(a.high, b.high, sub(total.high, step.high))
    else:
        add_product(&step, a.high, b.high)
        error = step.low
    if b_has_low:
        error = muladd(a.high, b.low, error)
    total.high, total.low = step.high, add(total.low, muladd(a.low, b.high, error))


cdef inline vec sweep_weighted_rows(
    const Tile* tile, const Transform* x_transform, const Transform* y_transform, vec scale,
    vec max_w, vec max_uu, vec max_vv, Moments* moments, Lookahead* lookahead,
    WeightedMethod method, bint with_x, bint with_y,
) noexcept nogil:
    """Compute the sums that do not involve y if `with_x`, and the others if `with_y`."""
    # The Cauchy-Schwarz inequality bounds the mixed sums.
    cdef vec w_anchor = compute_anchor(max_w)
    cdef vec uu_anchor = compute_anchor(max_uu), vv_anchor = compute_anchor(max_vv)
    cdef vec u_anchor = mul(sqrt(w_anchor), sqrt(uu_anchor))
    cdef vec v_anchor = mul(sqrt(w_anchor), sqrt(vv_anchor))
    cdef vec uv_anchor = mul(sqrt(uu_anchor), sqrt(vv_anchor))
    cdef DoubleDouble sw = to_dd(w_anchor), su = to_dd(u_anchor), sv = to_dd(v_anchor)
    cdef DoubleDouble suu = to_dd(uu_anchor), suv = to_dd(uv_anchor), svv = to_dd(vv_anchor)
    cdef DoubleDouble u, v, wu, wv
    cdef Plane xs = tile.planes[X], ys = tile.planes[Y], ws = tile.planes[W]
    cdef Py_ssize_t row
    cdef mask valid_mask
    cdef vec w, min_weight = splat(INFINITY)
    cdef bint by_range = method != ABOUT_MAX_WEIGHT
    for row in range(tile.row_count):
        if method == SPECULATIVE or (by_range and row & 3):
            if with_x:
                prefetch_next(lookahead, X)
                prefetch_next(lookahead, W)
            if with_y:
                prefetch_next(lookahead, Y)
        if by_range:
            w = load_row(ws, row)
            u = to_dd(muladd(load_row(xs, row), x_transform.scale, x_transform.offset))
            v = to_dd(muladd(load_row(ys, row), y_transform.scale, y_transform.offset))
            min_weight = minimum(min_weight, w)
            if method == BY_RANGE_WITH_MISSING:
                valid_mask = has_weight(u.high, v.high, w)
                w, u.high, v.high = (
                    zero_unless(valid_mask, w),
                    zero_unless(valid_mask, u.high),
                    zero_unless(valid_mask, v.high),
                )
            wu, wv = two_product(u.high, w), two_product(v.high, w)
        else:
            w = load_weighted_row(tile, row, x_transform, y_transform, scale, &u, &v)
            wu, wv = dd_mul_double(u, w), dd_mul_double(v, w)
        if with_x:
            add_term(&sw, w)
            if by_range and HAS_FMA:  # This balances the load on the adders and the multipliers.
                add_product(&su, u.high, w)
            else:
                add_dd_term(&su, wu)
            add_weighted_product(&suu, wu, u, b_has_low=not by_range)
        if with_y:
            add_dd_term(&sv, wv)
            add_weighted_product(&suv, wv, u, b_has_low=not by_range)
            add_weighted_product(&svv, wv, v, b_has_low=not by_range)
    if with_x:
        moments.weight = remove_anchor(sw, w_anchor, tile.pooled)
        moments.x.total = remove_anchor(su, u_anchor, tile.pooled)
        moments.x.squares = remove_anchor(suu, uu_anchor, tile.pooled)
    if with_y:
        moments.y.total = remove_anchor(sv, v_anchor, tile.pooled)
        moments.y.squares = remove_anchor(svv, vv_anchor, tile.pooled)
        moments.cross = remove_anchor(suv, uv_anchor, tile.pooled)
    return min_weight


cdef inline vec sum_weighted_rows(
    const Tile* tile, const Transform* x_transform, const Transform* y_transform, vec scale,
    vec max_w, vec max_uu, vec max_vv, Moments* moments, Lookahead* lookahead,
    WeightedMethod method,
) noexcept nogil:
    """Fill the sums of `moments`, given bounds for three. For `SPECULATIVE`, return the minimum
    weight.

    The twelve accumulators and their operands exceed 16 registers, and a spilled accumulator
    lengthens its dependency chain. So where a row is cheap to load, there are two sweeps.
    """
    cdef bint two_sweeps = method == SPECULATIVE or method == BY_RANGE
    cdef vec min_weight = sweep_weighted_rows(
        tile, x_transform, y_transform, scale, max_w, max_uu, max_vv, moments, lookahead, method,
        with_x=method != BY_RANGE_OF_Y, with_y=not two_sweeps,
    )
    if two_sweeps:
        sweep_weighted_rows(
            tile, x_transform, y_transform, scale, max_w, max_uu, max_vv, moments, lookahead,
            method, with_x=False, with_y=True,
        )
    return min_weight


cdef inline vec get_weighted_max_ratio(vec count) noexcept nogil:
    """Return the `max_ratio` for `is_bound_tight`.

    It is half of what a range scan guarantees without weights, since `low` rounds twice per term.
    """
    return mul_scalar(count, 1.8)


cdef inline mask sum_within_bounds(
    const Tile* tile, const Scratch* scratch, Moments* moments, Lookahead* lookahead,
    WeightedMethod method,
) noexcept nogil:
    """Sum with the transforms in `scratch`, and return the lanes whose sums are accurate."""
    cdef Transform x_transform = scratch.x_transform, y_transform = scratch.y_transform
    cdef vec weight = scratch.approximate_weight
    cdef vec uu = mul(x_transform.bound, x_transform.bound)
    cdef vec vv = mul(y_transform.bound, y_transform.bound)
    sum_weighted_rows(
        tile,
        &x_transform,
        &y_transform,
        one(),
        weight,
        mul(weight, uu),
        mul(weight, vv),
        moments,
        lookahead,
        method,
    )
    cdef vec inverse_weight = div(one(), weight), max_ratio = get_weighted_max_ratio(moments.count)
    cdef mask accurate = mask_and(
        is_bound_tight(&moments.x, uu, inverse_weight, max_ratio),
        is_bound_tight(&moments.y, vv, inverse_weight, max_ratio),
    )
    return mask_and(accurate, is_between(weight, 1 / UNSCALED_LIMIT, UNSCALED_LIMIT))


cdef inline mask sum_by_range(const Tile* tile, Scratch* scratch, Moments* moments) noexcept nogil:
    """Scan the range, sum, and return the lanes whose sums are accurate."""
    cdef Ranges ranges = make_empty_ranges()
    cdef Plane xs = tile.planes[X], ys = tile.planes[Y], ws = tile.planes[W]
    cdef Lookahead lookahead = tile.lookahead
    cdef vec x, y, w, weight = zero()
    cdef Py_ssize_t row
    cdef mask valid_mask, accurate
    for row in range(tile.row_count):
        if not row & 3:
            prefetch_points(&lookahead, with_x=True)
            prefetch_next(&lookahead, W)
        x, y, w = load_row(xs, row), load_row(ys, row), load_row(ws, row)
        valid_mask = has_weight(x, y, w)
        weight = where(valid_mask, add(weight, w), weight)
        extend_ranges(&ranges, x, y, valid_mask, skip_missing=True)
    cdef bint has_missing = any_lane(less(ranges.count, splat(<double>tile.row_count)))
    finalize_ranges(&ranges, tile.pooled)
    scratch.x_transform = choose_transform(ranges.x, &moments.x)
    scratch.y_transform = choose_transform(ranges.y, &moments.y)
    scratch.approximate_weight = reduce_lanes(add, weight) if tile.pooled else weight
    moments.count, moments.weight_exponent = ranges.count, zero()
    if has_missing:
        accurate = sum_within_bounds(tile, scratch, moments, &lookahead, BY_RANGE_WITH_MISSING)
    else:
        accurate = sum_within_bounds(tile, scratch, moments, &lookahead, BY_RANGE)
    return mask_or(is_zero(ranges.count), accurate)


cdef bint sum_weighted_with_cached_x(
    const Tile* tile, Scratch* scratch, Moments* moments
) noexcept nogil:
    """Compute the sums that depend on y, and return whether that succeeded. A NaN y makes it fail.

    Rows of weight 0 add nothing to the sums. They can widen the range, or make the cross term NaN
    with an x that is not finite, and both are checked.
    """
    cdef Lookahead lookahead = tile.lookahead
    cdef Ranges ranges = scan_range(tile, &lookahead, skip_missing=False, with_x=False)
    moments[0] = scratch.cached_moments
    scratch.y_transform = choose_transform(ranges.y, &moments.y)
    cdef mask accurate = sum_within_bounds(tile, scratch, moments, &lookahead, BY_RANGE_OF_Y)
    return all_lanes(mask_and_not(accurate, is_nan(moments.cross.high)))


cdef void sum_about_max_weight(const Tile* tile, Moments* moments) noexcept nogil:
    cdef Ranges ranges
    cdef vec scale = choose_scale(find_max_weight(tile, &ranges, moments), &moments.weight_exponent)
    cdef Transform x_transform = choose_weighted_transform(ranges.x, &moments.x)
    cdef Transform y_transform = choose_weighted_transform(ranges.y, &moments.y)
    cdef vec w, approximate_w = zero(), approximate_uu = zero(), approximate_vv = zero()
    cdef DoubleDouble u, v
    cdef Py_ssize_t row
    for row in range(tile.row_count):
        w = load_weighted_row(tile, row, &x_transform, &y_transform, scale, &u, &v)
        approximate_w = add(approximate_w, w)
        approximate_uu = muladd(mul(w, u.high), u.high, approximate_uu)
        approximate_vv = muladd(mul(w, v.high), v.high, approximate_vv)
    if tile.pooled:
        approximate_w = reduce_lanes(add, approximate_w)
        approximate_uu = reduce_lanes(add, approximate_uu)
        approximate_vv = reduce_lanes(add, approximate_vv)

    sum_weighted_rows(
        tile, &x_transform, &y_transform, scale, approximate_w, approximate_uu, approximate_vv,
        moments, lookahead=NULL, method=ABOUT_MAX_WEIGHT,
    )

    # Where only points of tiny weight contribute to the variance, the terms underflow at any one
    # scale.
    cdef mask underflowed = mask_or(
        has_underflow(approximate_uu, &x_transform), has_underflow(approximate_vv, &y_transform)
    )
    if any_lane(underflowed):
        sum_point_by_point(tile, underflowed, moments)


cdef bint sum_weighted(const Tile* tile, Scratch* scratch, Moments* moments) noexcept nogil:
    """Sum a tile, and return whether the transforms in `scratch` were accurate for all lanes."""
    cdef mask accurate = sum_by_range(tile, scratch, moments)
    cdef Moments fallback
    if all_lanes(accurate):
        return True
    sum_about_max_weight(tile, &fallback)
    blend_moments(moments, mask_not(accurate), &fallback)
    return False
