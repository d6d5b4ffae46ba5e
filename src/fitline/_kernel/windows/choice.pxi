# The fallback order of the general scans. If a window fails its check, the next scan is tried:
#
# 1. Anchored, as in a tile. The partial sums are as large as the range of the whole run makes them.
# 2. Pivoted, in double-double about a point that is in every window. This handles weights,
#    outliers, infinities and constant values.
# 3. The merging scan.


cdef inline mask is_extreme(vec a) noexcept nogil:
    """Return where products of five such values, or of their differences, could be out of range."""
    cdef vec size = absolute(a)
    cdef mask tiny = mask_and(less(zero(), size), less(size, splat(scalar_power_of_two(-200))))
    return mask_or(tiny, is_between(size, scalar_power_of_two(200), DBL_MAX))


cdef inline void init_scan_start(ScanStart* start, const Moments* core) noexcept nogil:
    start.x_exponent, start.y_exponent = core.x.exponent, core.y.exponent
    start.scaled = not all_lanes(is_unscaled(core))
    start.x0, start.y0 = core.x.origin, core.y.origin
    start.core.count, start.core.missing_count, start.core.weight = (
        core.count, core.missing_count, core.weight
    )
    start.core.u, start.core.v = core.x.total, core.y.total
    start.core.uu, start.core.uv, start.core.vv = core.x.squares, core.cross, core.y.squares
    start.empty.count = start.empty.missing_count = zero()
    start.empty.u = start.empty.v = start.empty.weight = to_dd(zero())
    start.empty.uu = start.empty.uv = start.empty.vv = to_dd(zero())


cdef inline void add_anchor(DoubleDouble* empty, DoubleDouble* core, vec max_added) noexcept nogil:
    """Set `empty` to an anchor that allows for the core and `max_added`, and add it to `core`."""
    cdef DoubleDouble total = to_dd(compute_anchor(add(max_added, absolute(core.high))))
    empty[0] = total
    add_dd_term(&total, core[0])
    core[0] = total


cdef inline void extend_side_ranges(const Side* side, Ranges* result) noexcept nogil:
    cdef Py_ssize_t row
    cdef vec x, y
    for row in range(side.count):
        x, y = load_row(side.planes[X], row), load_row(side.planes[Y], row)
        extend_ranges(result, x, y, valid_mask=ordered(x, y), skip_missing=True)


cdef bint run_anchored_scan(Scan* scan, const FitSpec* spec, bint slope_only) noexcept nogil:
    cdef Ranges result = make_empty_ranges()
    cdef AxisMoments x, y
    cdef ScanStart start
    extend_side_ranges(&scan.left, &result)
    extend_side_ranges(&scan.right, &result)
    finalize_ranges(&result, pooled=False)
    start.x_transform = choose_transform(result.x, &x)
    start.y_transform = choose_transform(result.y, &y)
    if has_plane(scan, X_LOW):
        x.origin = two_sum(scan.x_shift, x.origin.high)
    cdef vec u = start.x_transform.bound, v = start.y_transform.bound
    cdef Moments moved
    cdef Moments* core = &scan.core
    if any_lane(less(zero(), core.count)):
        moved, core = scan.core, &moved
        move_origin(core, x.origin, y.origin)
        if not (
            all_lanes(is_exponent_in_range(core, &core.x, x.exponent))
            and all_lanes(is_exponent_in_range(core, &core.y, y.exponent))
        ):
            return False
        if not all_lanes(
            mask_and(is_unscaled(core), mask_and(is_zero(x.exponent), is_zero(y.exponent)))
        ):
            set_exponents(core, zero(), x.exponent, y.exponent)
    core.x.origin, core.y.origin = x.origin, y.origin
    core.x.exponent, core.y.exponent = x.exponent, y.exponent
    init_scan_start(&start, core)
    if not all_lanes(less(add(add(u, v), absolute(core.cross.high)), splat(INFINITY))):
        return False
    cdef double rows = scan.left.count + scan.right.count
    add_anchor(&start.empty.u, &start.core.u, mul_scalar(u, rows))
    add_anchor(&start.empty.v, &start.core.v, mul_scalar(v, rows))
    add_anchor(&start.empty.uu, &start.core.uu, mul_scalar(mul(u, u), rows))
    add_anchor(&start.empty.uv, &start.core.uv, mul_scalar(mul(u, v), rows))
    add_anchor(&start.empty.vv, &start.core.vv, mul_scalar(mul(v, v), rows))
    if not slope_only or start.scaled:
        return run_summing_scan(
            scan, spec, &start, anchored=True, slope_only=False, expanding=False
        )
    return run_summing_scan(scan, spec, &start, anchored=True, slope_only=True, expanding=False)


cdef inline bint shift_side(Side* side, vec shift, vec* out) noexcept nogil:
    """Replace the x of `side` by x - shift, in `out`. Return whether the differences are exact."""
    cdef mask is_inexact = false_mask()
    cdef DoubleDouble value
    cdef Py_ssize_t row
    for row in range(side.count):
        value = load_dd(side.planes, X, row)
        out[row] = add(sub(value.high, shift), value.low)
        is_inexact = mask_or(is_inexact, less(splat(scalar_power_of_two(52)), absolute(out[row])))
    side.planes[X] = make_plane(out)
    return not any_lane(is_inexact)


cdef inline bint shift_wide_x(Scan* scan) noexcept nogil:
    """Shift integers beyond 2**53, such as nanoseconds. Return whether the results are exact."""
    if not scan.right.count:
        return False
    cdef vec first = load_row(scan.right.planes[X], 0)
    scan.x_shift = zero_unless(ordered(first, first), first)
    return (
        shift_side(&scan.left, scan.x_shift, scan.shifted_x)
        and shift_side(&scan.right, scan.x_shift, scan.shifted_x + scan.left.count)
    )


cdef inline bint has_extremes(const Side* side) noexcept nogil:
    cdef mask result = false_mask()
    cdef Py_ssize_t row
    cdef int k
    for k in range(W + 1):
        if side.planes[k].data != NULL:
            for row in range(side.count):
                result = mask_or(result, is_extreme(load_row(side.planes[k], row)))
    return any_lane(result)


cdef inline void find_pivots(Scan* scan) noexcept nogil:
    """Give each empty or infinite core an origin: the nearest valid, finite point.

    An infinite point then turns the sums of its own windows into NaN, and no others.
    """
    cdef mask is_pivot
    cdef mask needs_pivot = mask_or(is_zero(scan.core.count), is_nan(scan.core.cross.high))
    cdef Py_ssize_t row = 0, rows = scan.right.count + scan.left.count
    cdef Point point
    scan.core.weight_exponent = where(needs_pivot, zero(), scan.core.weight_exponent)
    scan.core.x.origin = dd_where(needs_pivot, to_dd(zero()), scan.core.x.origin)
    scan.core.y.origin = dd_where(needs_pivot, to_dd(zero()), scan.core.y.origin)
    scan.core.x.exponent = where(needs_pivot, zero(), scan.core.x.exponent)
    scan.core.y.exponent = where(needs_pivot, zero(), scan.core.y.exponent)
    while any_lane(needs_pivot) and row < rows:
        if row < scan.right.count:
            point = load_point(scan.right.planes, row)
        else:
            point = load_point(scan.left.planes, rows - 1 - row)
        is_pivot = mask_and(needs_pivot, less(zero(), point.weight))
        is_pivot = mask_and(
            is_pivot, ordered(mul_scalar(point.x.high, 0), mul_scalar(point.y.high, 0))
        )
        scan.core.x.origin = dd_where(is_pivot, point.x, scan.core.x.origin)
        scan.core.y.origin = dd_where(is_pivot, point.y, scan.core.y.origin)
        needs_pivot = mask_and_not(needs_pivot, is_pivot)
        row += 1


cdef bint run_pivoted_scan(Scan* scan, const FitSpec* spec, bint slope_only) noexcept nogil:
    cdef ScanStart start
    find_pivots(scan)
    init_scan_start(&start, &scan.core)
    if start.scaled or any_lane(mask_or(is_extreme(start.x0.high), is_extreme(start.y0.high))):
        return False
    if has_extremes(&scan.left) or has_extremes(&scan.right):
        return False
    start.wide = not all_lanes(mask_and(is_zero(start.x0.low), is_zero(start.y0.low)))
    start.wide |= has_plane(scan, X_LOW) or has_plane(scan, Y_LOW)
    if not slope_only:
        return run_summing_scan(
            scan, spec, &start, anchored=False, slope_only=False, expanding=False
        )
    if scan.in_step and not scan.left.count:
        return run_summing_scan(scan, spec, &start, anchored=False, slope_only=True, expanding=True)
    return run_summing_scan(scan, spec, &start, anchored=False, slope_only=True, expanding=False)


cdef void scan_windows(Scan* scan, const FitSpec* spec) noexcept nogil:
    cdef FailureCounts before = scan.failures
    cdef Plane left_x = scan.left.planes[X], right_x = scan.right.planes[X]
    cdef bint is_done = False, slope_only = is_slope_only(spec)
    if not scan.has_core:
        clear_moments(&scan.core)
    if not (has_plane(scan, W) or has_plane(scan, Y_LOW)):
        if not has_plane(scan, X_LOW) or shift_wide_x(scan):
            is_done = run_anchored_scan(scan, spec, slope_only)
        scan.left.planes[X], scan.right.planes[X] = left_x, right_x
    if is_done:
        return
    scan.failures = before
    if not scan.has_core:
        clear_moments(&scan.core)
    if not run_pivoted_scan(scan, spec, slope_only):
        scan.failures = before
        run_merging_scan(scan, spec)
