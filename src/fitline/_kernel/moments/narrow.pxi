# Exact uncompensated sums for narrow types against a shared x: float32, and integers of 8 and 16
# bits. They need no range scan.
#
# Let v be y minus the first y of the tile, and q a power of two that divides every y of the tile.
# If the sum of v**2 stays under 2**53 * q**2, then every v, square and partial sum is an integer
# multiple of q or of q**2 with at most 53 bits, so none was rounded. The computed sum proves this:
# it is non-decreasing, and the first rounding would have taken it to that limit or past it.
#
# The transformed x is split into slices. Each of the first two is at most 2**23 times its own unit,
# so its squares sum to at most 2**53 units over TILE_ROWS rows, and by the Cauchy-Schwarz
# inequality its products with v sum exactly too. The third slice is under 2**-47 of the largest u,
# and the rounding errors of its sum are under 2**-85 of sqrt(Sxx * Syy).
#
# float32 values near zero have no such q. They use the anchored sums of tile.pxi instead, with a
# bound that is estimated from the first rows and verified by the final sums, as in
# `sum_speculatively`.

cdef enum:
    SLICE_COUNT = 3
    SLICE_BITS = 23

ctypedef struct SlicedRow:  # one row of the shared x
    double value  # u
    double slices[SLICE_COUNT]  # These add up to u.
    # The next two are summed over the rows where y is missing. Each is a high part whose sums are
    # exact and a low part, as in an anchored sum.
    double u[2]
    double uu[2]

ctypedef struct SlicedX:
    PreparedTile prepared
    SlicedRow rows[TILE_ROWS]
    bint has_one_slice  # u has so few digits that the other slices and the low parts are all zero.

ctypedef struct NarrowSums:
    vec origin  # This is NaN until the lane has had a point.
    vec min_magnitude  # the smallest |y|
    vec total
    vec squares
    vec cross[SLICE_COUNT]

ctypedef struct AnchoredSums:  # the replacement for inexact NarrowSums
    vec bound  # the estimated upper bound for the root mean square of v
    DoubleDouble total
    DoubleDouble squares
    DoubleDouble cross

ctypedef struct MissingSums:  # sums over the rows in which y is masked or NaN
    vec count
    vec masked
    DoubleDouble u
    DoubleDouble uu


cdef bint slice_x(SlicedX* x) noexcept nogil:
    """Slice the prepared x, whose lanes are equal. Return False if it has a NaN or an infinity."""
    cdef const PreparedTile* prepared = &x.prepared
    if prepared.has_missing or any_lane(is_nan(prepared.sums.axis.squares.high)):
        return False
    # The bound is under 2**exponent. Doubles around 1.5 * 2**(52 + k) are 2**k apart.
    cdef vec exponent = add_scalar(
        get_exponent(maximum(prepared.bound, splat(1 / UNSCALED_LIMIT))), 1
    )
    cdef vec first_anchor = mul_scalar(power_of_two(add_scalar(exponent, 52 - SLICE_BITS)), 1.5)
    cdef vec second_anchor = mul_scalar(first_anchor, scalar_power_of_two(-SLICE_BITS - 1))
    cdef vec u_anchor = compute_anchor(mul_scalar(prepared.bound, TILE_ROWS))
    cdef vec uu_anchor = mul(u_anchor, prepared.bound)
    cdef vec u, first_slice, remainder, second_slice, u_high, uu_high, remainder_total = zero()
    cdef DoubleDouble uu
    cdef SlicedRow* sliced_row
    cdef Py_ssize_t row
    for row in range(prepared.row_count):
        u, sliced_row = prepared.rows[row], &x.rows[row]
        sliced_row.value = get_lane(u, 0)
        first_slice, uu = round_to_anchor(u, first_anchor), two_product(u, u)
        remainder = sub(u, first_slice)
        second_slice = round_to_anchor(remainder, second_anchor)
        remainder_total = add(remainder_total, absolute(remainder))
        sliced_row.slices[0], sliced_row.slices[1] = (
            get_lane(first_slice, 0), get_lane(second_slice, 0)
        )
        sliced_row.slices[2] = get_lane(sub(remainder, second_slice), 0)
        u_high, uu_high = round_to_anchor(u, u_anchor), round_to_anchor(uu.high, uu_anchor)
        sliced_row.u[0], sliced_row.u[1] = get_lane(u_high, 0), get_lane(sub(u, u_high), 0)
        sliced_row.uu[0] = get_lane(uu_high, 0)
        sliced_row.uu[1] = get_lane(add(sub(uu.high, uu_high), uu.low), 0)
    x.has_one_slice = all_lanes(is_zero(remainder_total))
    if x.has_one_slice:  # The plain sums of u and u**2 are then exact.
        for row in range(prepared.row_count):
            sliced_row = &x.rows[row]
            sliced_row.u[0], sliced_row.uu[0] = (
                sliced_row.slices[0], sliced_row.slices[0] * sliced_row.slices[0]
            )
    return True


cdef inline void add_narrow_row(
    NarrowSums* sums, vec v, const SlicedRow* x, bint one_slice
) noexcept nogil:
    cdef int slice_index
    sums.total = add(sums.total, v)
    sums.squares = muladd(v, v, sums.squares)
    sums.cross[0] = muladd(v, splat(x.slices[0]), sums.cross[0])
    if not one_slice:
        for slice_index in range(1, SLICE_COUNT):
            sums.cross[slice_index] = muladd(
                v, splat(x.slices[slice_index]), sums.cross[slice_index]
            )


cdef inline void add_anchored_row(AnchoredSums* sums, vec v, const SlicedRow* x) noexcept nogil:
    add_term(&sums.total, v)
    add_product(&sums.squares, v, v)
    add_product(&sums.cross, v, splat(x.value))


cdef inline void add_missing_row(
    MissingSums* sums, mask valid_mask, const SlicedRow* x, bint one_slice
) noexcept nogil:
    cdef vec is_missing = where(valid_mask, zero(), one())
    sums.count = add(sums.count, is_missing)
    sums.u.high = muladd(is_missing, splat(x.u[0]), sums.u.high)
    sums.uu.high = muladd(is_missing, splat(x.uu[0]), sums.uu.high)
    if not one_slice:
        sums.u.low = muladd(is_missing, splat(x.u[1]), sums.u.low)
        sums.uu.low = muladd(is_missing, splat(x.uu[1]), sums.uu.low)


cdef inline mask are_float32_sums_exact(const NarrowSums* sums) noexcept nogil:
    """Return the lanes whose sums so far are proved exact. Those of 16-bit integers always are.

    Every float32 of at least 2**e is a multiple of q = 2**(e - 23), so the limit on the squares is
    2**(2 * e + 7). Values that would need scaling are rejected too.
    """
    cdef vec limit = power_of_two(muladd(get_exponent(sums.min_magnitude), splat(2), splat(7)))
    cdef mask in_range = is_between(
        sums.min_magnitude, scalar_power_of_two(-70), scalar_power_of_two(70)
    )
    return mask_or(is_zero(sums.squares), mask_and(in_range, less(sums.squares, limit)))


cdef inline AnchoredSums make_anchors(const SlicedX* x, vec bound) noexcept nogil:
    cdef AnchoredSums sums
    cdef vec anchor = compute_anchor(mul_scalar(bound, <double>x.prepared.row_count))
    sums.bound, sums.total = bound, to_dd(anchor)
    sums.squares, sums.cross = to_dd(mul(anchor, bound)), to_dd(mul(anchor, x.prepared.bound))
    return sums


cdef bint start_anchored_sums(
    const SlicedX* x, NarrowSums* first_rows, vec count, AnchoredSums* sums
) noexcept nogil:
    """Estimate the bound from `count` points, and return whether it is likely to be verified.

    If so, the origin becomes 0, which makes v exact. A lane that is constant so far keeps its
    origin and has a bound of 0, so it is verified only if it stays constant.
    """
    cdef mask varies = mask_not(is_zero(first_rows.squares))
    cdef vec shift = div(first_rows.total, count), mean = add(first_rows.origin, shift)
    cdef vec variance = submul(div(first_rows.squares, count), shift, shift)
    # `finish_anchored_sums` accepts a squared bound from 1 to 3 * size variances. This margin is
    # just under the geometric mean of those limits.
    cdef vec margin = sqrt(splat(2.0 * x.prepared.row_count))
    cdef vec bound_squared = zero_unless(varies, mul(margin, muladd(mean, mean, variance)))
    cdef mask likely_tight = less_equal(
        bound_squared, mul_scalar(variance, 2.0 * x.prepared.row_count)
    )
    sums[0] = make_anchors(x, sqrt(bound_squared))
    if any_lane(
        mask_and_not(
            varies,
            mask_and(likely_tight, is_between(sums.bound, 1 / UNSCALED_LIMIT, UNSCALED_LIMIT)),
        )
    ):
        return False
    first_rows.origin = where(varies, zero(), first_rows.origin)
    return True


cdef inline bint finish_anchored_sums(
    const SlicedX* x, const AnchoredSums* sums, Moments* moments
) noexcept nogil:
    """Set the sums of y in `moments`, which has its count, and return whether the bound held."""
    cdef AnchoredSums anchors = make_anchors(x, sums.bound)
    cdef vec bound_squared = mul(sums.bound, sums.bound)
    moments.y.total = remove_anchor(sums.total, anchors.total.high, pooled=False)
    moments.y.squares = remove_anchor(sums.squares, anchors.squares.high, pooled=False)
    moments.cross = remove_anchor(sums.cross, anchors.cross.high, pooled=False)
    # By the Cauchy-Schwarz inequality, the bound on the squares kept every sum near its anchor.
    cdef mask anchored = less_equal(moments.y.squares.high, mul(moments.count, bound_squared))
    cdef vec inverse_count = div(one(), maximum(moments.count, one()))
    cdef mask tight = is_bound_tight(
        &moments.y, bound_squared, inverse_count, max_ratio=mul_scalar(moments.count, 3)
    )
    return all_lanes(mask_and(anchored, tight))


cdef bint make_narrow_moments(
    const SlicedX* x, const NarrowSums* sums, const AnchoredSums* anchored,
    const MissingSums* missing_sums, bint drop_masked, Moments* moments,
) noexcept nogil:
    """Make the Moments of a tile, and return whether they are accurate.

    `anchored` is NULL for exact sums, and `missing_sums` is NULL if no y is missing. The result is
    False if the bound on x is not tight for the valid points, or if that of `anchored` did not
    hold.
    """
    cdef Subtotal subtotal = x.prepared.sums
    moments.missing_count = zero()
    if missing_sums != NULL:
        subtotal.count, subtotal.axis.total = missing_sums.count, renormalize(missing_sums.u)
        subtotal.axis.squares = renormalize(missing_sums.uu)
        subtract_excluded(&x.prepared, &subtotal)
        moments.missing_count = (
            sub(missing_sums.count, missing_sums.masked) if drop_masked else missing_sums.count
        )
    set_count(moments, subtotal.count)
    moments.x = subtotal.axis
    moments.y.origin, moments.y.exponent = (
        to_dd(zero_unless(less(zero(), subtotal.count), sums.origin)), zero()
    )
    if anchored == NULL:
        moments.y.total, moments.y.squares = to_dd(sums.total), to_dd(sums.squares)
        moments.cross = dd_add(two_sum(sums.cross[0], sums.cross[1]), to_dd(sums.cross[2]))
    elif not finish_anchored_sums(x, anchored, moments):
        return False
    return not any_lane(is_nan(moments.x.squares.high))
