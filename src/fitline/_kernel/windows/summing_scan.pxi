# Summing scans keep one origin for a whole run, so that joining is addition. Each window is then
# checked: a scan of k rows errs by under k**2 * 2**-106 of its largest partial sum, which must be
# under 2**-80 of the window's own centered sum.

ctypedef struct Sums:  # Moments without origins and units. The sums that a scan can omit come last.
    vec count
    vec missing_count
    DoubleDouble u
    DoubleDouble v
    DoubleDouble uu
    DoubleDouble uv
    DoubleDouble vv
    DoubleDouble weight

cdef enum:
    SUMS_SIZE = 14

ctypedef struct ScanStart:  # the initial state of a summing scan
    DoubleDouble x0
    DoubleDouble y0
    Transform x_transform  # Only the anchored scan uses the transforms and exponents.
    Transform y_transform
    vec x_exponent
    vec y_exponent
    bint scaled
    bint wide  # Some value or origin has a low part.
    Sums empty  # The sums of no rows are zeros, or the anchors.
    Sums core


cdef inline int count_stored_vectors(bint anchored, bint slope_only) noexcept nogil:
    """Return how many vectors at the start of a Sums the scan has to store."""
    if not anchored:
        return SUMS_SIZE
    # An anchored scan has no weights, and for the slope alone it has no low part of vv.
    return SUMS_SIZE - (3 if slope_only else 2)


cdef inline double get_error_bound(const Scan* scan) noexcept nogil:
    """Bound the error of a sum, relative to its largest partial sum."""
    cdef Py_ssize_t left = scan.left.count, right = scan.right.count
    return (left * left + right * right + 32) * scalar_power_of_two(-106)


cdef inline double get_min_variance_ratio(const Scan* scan) noexcept nogil:
    """Return the minimum ratio of a centered sum to its largest partial sum."""
    return (
        get_error_bound(scan)
        * (scalar_power_of_two(52) if scan.exponential else scalar_power_of_two(80))
    )


cdef inline void push_anchored(
    Sums* sums, const Side* side, Py_ssize_t row, const ScanStart* start, bint slope_only
) noexcept nogil:
    cdef vec x = load_row(side.planes[X], row), y = load_row(side.planes[Y], row)
    cdef mask is_valid = ordered(x, y)
    cdef vec u = zero_unless(is_valid, muladd(x, start.x_transform.scale, start.x_transform.offset))
    cdef vec v = zero_unless(is_valid, muladd(y, start.y_transform.scale, start.y_transform.offset))
    sums.count = where(is_valid, add_scalar(sums.count, 1), sums.count)
    sums.missing_count = where(is_valid, sums.missing_count, add_scalar(sums.missing_count, 1))
    add_linear_term(&sums.u, u)
    add_linear_term(&sums.v, v)
    add_product(&sums.uu, u, u)
    add_product(&sums.uv, u, v)
    if slope_only:  # Only the check needs this sum, so plain doubles suffice.
        sums.vv.high = muladd(v, v, sums.vv.high)
    else:
        add_product(&sums.vv, v, v)


cdef inline DoubleDouble subtract_origin(
    DoubleDouble origin, DoubleDouble value, mask is_valid, bint wide
) noexcept nogil:
    """Return value - origin. It is exact, as the low parts are integers below 2**11."""
    cdef DoubleDouble step = (
        dd_sub(value, origin) if wide else two_difference_fused(value.high, origin.high)
    )
    step.high = muladd(step.low, zero(), step.high)  # This turns an infinity into NaN.
    return dd_where(is_valid, step, to_dd(zero()))


cdef inline void push_pivoted(
    Sums* sums, const Side* side, Py_ssize_t row, const ScanStart* start, bint slope_only
) noexcept nogil:
    cdef Point point = load_point(side.planes, row)
    cdef mask is_valid = less(zero(), point.weight)
    cdef DoubleDouble u = subtract_origin(start.x0, point.x, is_valid, start.wide)
    cdef DoubleDouble v = subtract_origin(start.y0, point.y, is_valid, start.wide)
    cdef DoubleDouble wu = dd_mul_double(u, point.weight), wv = dd_mul_double(v, point.weight)
    sums.count = add(sums.count, point.count)
    sums.missing_count = add(sums.missing_count, point.missing_count)
    sums.weight = dd_add_double(sums.weight, point.weight)
    sums.u = dd_add_unnormalized(sums.u, wu)
    sums.v = dd_add_unnormalized(sums.v, wv)
    sums.uu = dd_add_unnormalized(sums.uu, dd_mul(wu, u))
    sums.uv = dd_add_unnormalized(sums.uv, dd_mul(wu, v))
    if slope_only:
        sums.vv.high = muladd(wv.high, v.high, sums.vv.high)
    else:
        sums.vv = dd_add_unnormalized(sums.vv, dd_mul(wv, v))


cdef inline void push_row(
    Sums* sums, const Side* side, Py_ssize_t row, const ScanStart* start, bint anchored,
    bint slope_only,
) noexcept nogil:
    if anchored:
        push_anchored(sums, side, row, start, slope_only)
    else:
        push_pivoted(sums, side, row, start, slope_only)


cdef inline DoubleDouble join_sum(
    DoubleDouble a, DoubleDouble b, DoubleDouble anchor, bint anchored, bint prefix_only
) noexcept nogil:
    if anchored:  # The high parts add exactly, as in `remove_anchor`.
        return dd(add(sub(a.high, anchor.high), sub(b.high, anchor.high)), add(a.low, b.low))
    return b if prefix_only else dd_add_unnormalized(a, b)


cdef inline void join_sums(
    const Sums* a, const Sums* b, const ScanStart* start, Moments* moments, bint anchored,
    bint slope_only, bint prefix_only,
) noexcept nogil:
    moments.count = b.count if prefix_only else add(a.count, b.count)
    moments.missing_count = (
        b.missing_count if prefix_only else add(a.missing_count, b.missing_count)
    )
    moments.weight = to_dd(moments.count)
    if not anchored:
        moments.weight = join_sum(a.weight, b.weight, start.empty.weight, anchored, prefix_only)
    moments.x.total = join_sum(a.u, b.u, start.empty.u, anchored, prefix_only)
    moments.y.total = join_sum(a.v, b.v, start.empty.v, anchored, prefix_only)
    moments.x.squares = join_sum(a.uu, b.uu, start.empty.uu, anchored, prefix_only)
    moments.cross = join_sum(a.uv, b.uv, start.empty.uv, anchored, prefix_only)
    moments.y.squares = join_sum(a.vv, b.vv, start.empty.vv, anchored, prefix_only)
    if slope_only:
        moments.y.squares.low = zero()
    moments.x.origin, moments.y.origin = start.x0, start.y0
    moments.x.exponent, moments.y.exponent, moments.weight_exponent = (
        start.x_exponent, start.y_exponent, zero()
    )


cdef inline mask exceeds_error_bound(
    const AxisMoments* a, vec weight, DoubleDouble anchor, double ratio, bint anchored
) noexcept nogil:
    """Return the lanes whose centered squares are under `ratio` times their largest partial sum."""
    if not anchored:
        return is_off_centre(a, weight, ratio)
    cdef vec margin = muladd(anchor.high, splat(-ratio), a.squares.high)
    return less(mul(margin, weight), mul(a.total.high, a.total.high))


cdef inline vec estimate_relative_error(
    const Moments* moments, const ScanStart* start, double rounding, bint anchored
) noexcept nogil:
    """Return the sum of the relative error bounds of Sxx and Syy."""
    cdef vec weight = moments.weight.high
    cdef vec xx = sub(
        mul(moments.x.squares.high, weight), mul(moments.x.total.high, moments.x.total.high)
    )
    cdef vec yy = sub(
        mul(moments.y.squares.high, weight), mul(moments.y.total.high, moments.y.total.high)
    )
    cdef vec x_size = start.empty.uu.high if anchored else moments.x.squares.high
    cdef vec y_size = start.empty.vv.high if anchored else moments.y.squares.high
    cdef vec errors = mul(muladd(x_size, yy, mul(y_size, xx)), mul_scalar(weight, rounding))
    return div(errors, mul(xx, yy))


cdef inline bint run_summing_scan(
    Scan* scan, const FitSpec* spec, const ScanStart* start, bint anchored, bint slope_only,
    bint expanding,
) noexcept nogil:
    """Fit the windows of a scan, and return whether every one passed its check.

    `expanding` windows have no suffix, so their prefix can start from the core.
    """
    cdef int i, lanes, size = count_stored_vectors(anchored, slope_only)
    cdef Py_ssize_t row, left = scan.left.count, right = scan.right.count
    cdef double rounding = get_error_bound(scan), ratio = get_min_variance_ratio(scan)
    cdef bint in_step = scan.in_step or expanding
    cdef Sums suffix = start.core, prefix = start.core if expanding else start.empty
    cdef Lookahead ahead = scan.ahead
    cdef Moments moments
    cdef SseEstimate sse_estimate
    cdef FitVector fit
    cdef mask failed
    sse_estimate.measured_mask = false_mask()
    for row in range(left + 1):
        if row:
            push_row(&suffix, &scan.left, left - row, start, anchored, slope_only)
        for i in range(size):
            scan.suffixes[row * size + i] = (<vec*>&suffix)[i]
    if not in_step:
        for row in range(right + 1):
            if row:
                push_row(&prefix, &scan.right, row - 1, start, anchored, slope_only)
            for i in range(size):
                scan.prefixes[row * size + i] = (<vec*>&prefix)[i]
    for row in range(scan.slots):
        prefetch_points(&ahead, with_x=True)
        if in_step:
            push_row(&prefix, &scan.right, row, start, anchored, slope_only)
        else:
            gather_by_depth(scan.prefixes, &scan.prefix_depths[row], size, <vec*>&prefix)
        if expanding:
            lanes = mask_to_bits(is_zero(scan.depths[row]))
        else:
            lanes = gather_by_depth(scan.suffixes, &scan.depths[row], size, <vec*>&suffix)
        join_sums(&suffix, &prefix, start, &moments, anchored, slope_only, prefix_only=expanding)
        failed = mask_or(
            exceeds_error_bound(&moments.x, moments.weight.high, start.empty.uu, ratio, anchored),
            exceeds_error_bound(&moments.y, moments.weight.high, start.empty.vv, ratio, anchored),
        )
        if slope_only:
            finish_slope(&moments, spec, &fit)
        else:
            sse_estimate.relative_error = estimate_relative_error(
                &moments, start, rounding, anchored
            )
            finish_moments(&moments, spec, &sse_estimate, &fit)
        if mask_to_bits(failed) & lanes & ~fit.undefined_lanes:
            return False
        count_failures(&scan.failures, &fit, &moments, lanes)
        buffer_fit(scan, row, &fit, 1 << SLOPE if slope_only else spec.field_mask)
    return True
