# The inner loop: the Moments of a tile of unweighted points that fits in the L1 cache.
#
# A tile is up to TILE_ROWS vectors of each plane. Its lanes are summed separately, whether they
# hold different series or every LANES-th point of one. A point is omitted where x or y is NaN.
# docs/method.md derives the error bound, 2**-80 of the centred sums.

cdef enum:
    TILE_ROWS = 128  # The error bound grows with the cube of this.
    TILE_POINTS = TILE_ROWS * LANES
    POOLED_ROWS = 32  # A pooled tile has fewer rows, as its bound also grows with LANES**2.

cdef enum:  # The planes of a tile.
    X
    Y
    W  # The weights, or 0 and 1 from masks. The plane is absent if there are neither.
    X_LOW  # The low digits of integers above 2**53. The plane is absent if there are none.
    Y_LOW
    PLANES
    SCRATCH_PLANES = PLANES + 3

ctypedef struct Plane:
    const double* data  # This is NULL if the plane is absent.
    Py_ssize_t step  # the number of doubles from one row to the next

# The memory to prefetch while a tile is summed. Each row prefetches one address of X, Y and W.
ctypedef struct Lookahead:
    size_t address[W + 1]
    size_t step[W + 1]

ctypedef struct Tile:
    Plane planes[PLANES]
    Lookahead lookahead
    Py_ssize_t row_count
    vec point_counts  # in each lane, the number of rows that are not padding
    bint weighted
    bint single_series  # Any previous tiles belong to the same series.
    bint consecutive  # The lanes hold consecutive points of one series.
    Py_ssize_t first_point  # the index of the first row in its series
    bint pooled  # All lanes are summed as one series, and each gets the result.

ctypedef struct ValueRange:
    vec low
    vec high

ctypedef struct Ranges:
    ValueRange x
    ValueRange y
    vec count

ctypedef struct Transform:  # u = value * scale + offset, exactly
    vec scale
    vec offset
    vec bound  # the largest |u|

ctypedef struct TransformPrediction:  # the predicted transform of the next tile
    vec bound  # an upper bound for the root mean square of u
    mask shifted  # In these lanes the origin is the tile's first row. In the others it is zero.

ctypedef struct Scratch:
    vec* planes[PLANES]  # buffers for tiles that cannot be read in place
    vec* shifted[2]  # buffers for wide integers of X and Y, minus the midpoint of their range
    vec* residuals
    # The remaining fields carry state from each tile to the next.
    bint had_missing
    bint has_cached_x  # The next tile has the same x and weights. The caller clears this.
    Plane x_plane
    # With `has_cached_x`, the count, the weight and the sums of x are valid for that tile too.
    Moments cached_moments
    vec approximate_weight  # the uncompensated sum of the weights
    Transform x_transform
    Transform y_transform
    int pending_scans  # the number of range scans before `predictions` may be used
    TransformPrediction predictions[2]
    vec max_weight  # the predicted upper bound for the total weight


cdef inline void partition_scratch(Scratch* scratch, vec* memory, Py_ssize_t rows) noexcept nogil:
    """Divide `memory`, which holds SCRATCH_PLANES * rows vectors, among the planes."""
    cdef int plane_index
    for plane_index in range(PLANES):
        scratch.planes[plane_index] = memory + plane_index * rows
    for plane_index in range(X, Y + 1):
        scratch.shifted[plane_index] = memory + (PLANES + plane_index) * rows
    scratch.residuals = memory + (PLANES + 2) * rows


cdef inline void reset_scratch(Scratch* scratch) noexcept nogil:
    scratch.had_missing = False
    scratch.has_cached_x = False
    scratch.pending_scans = 1


cdef inline vec load_row(Plane plane, Py_ssize_t row) noexcept nogil:
    return load(plane.data + row * plane.step)


cdef inline Plane make_plane(const vec* rows) noexcept nogil:
    cdef Plane plane
    plane.data = <const double*>rows
    plane.step = LANES
    return plane


cdef inline bint is_padded(const Tile* tile) noexcept nogil:
    return any_lane(less(tile.point_counts, splat(<double>tile.row_count)))


cdef inline void prefetch_next(Lookahead* lookahead, int plane_index) noexcept nogil:
    prefetch(lookahead.address[plane_index])
    lookahead.address[plane_index] += lookahead.step[plane_index]


cdef inline void prefetch_points(Lookahead* lookahead, bint with_x) noexcept nogil:
    """Prefetch one row.

    The range scan prefetches a quarter of the rows and the summation the rest, so that memory
    transfers overlap both loops.
    """
    if with_x:
        prefetch_next(lookahead, X)
    prefetch_next(lookahead, Y)


cdef inline ValueRange make_empty_range() noexcept nogil:
    cdef ValueRange value_range
    value_range.low = splat(INFINITY)
    value_range.high = splat(-INFINITY)
    return value_range


cdef inline void extend_range(
    ValueRange* value_range, vec value, mask valid_mask, bint skip_missing
) noexcept nogil:
    """Extend a range to include `value`. With `skip_missing`, only lanes in `valid_mask` change."""
    cdef vec low = minimum(value_range.low, value), high = maximum(value_range.high, value)
    value_range.low = where(valid_mask, low, value_range.low) if skip_missing else low
    value_range.high = where(valid_mask, high, value_range.high) if skip_missing else high


cdef inline ValueRange finalize_range(ValueRange value_range, bint pooled) noexcept nogil:
    if pooled:
        value_range.low = reduce_lanes(minimum, value_range.low)
        value_range.high = reduce_lanes(maximum, value_range.high)
    cdef mask non_empty = less_equal(value_range.low, value_range.high)
    value_range.low = zero_unless(non_empty, value_range.low)
    value_range.high = zero_unless(non_empty, value_range.high)
    return value_range


cdef inline Ranges make_empty_ranges() noexcept nogil:
    cdef Ranges ranges
    ranges.x, ranges.y, ranges.count = make_empty_range(), make_empty_range(), zero()
    return ranges


cdef inline void extend_ranges(
    Ranges* ranges, vec x, vec y, mask valid_mask, bint skip_missing
) noexcept nogil:
    ranges.count = where(valid_mask, add_scalar(ranges.count, 1), ranges.count)
    extend_range(&ranges.x, x, valid_mask, skip_missing)
    extend_range(&ranges.y, y, valid_mask, skip_missing)


cdef inline void finalize_ranges(Ranges* ranges, bint pooled) noexcept nogil:
    if pooled:
        ranges.count = reduce_lanes(add, ranges.count)
    ranges.x, ranges.y = finalize_range(ranges.x, pooled), finalize_range(ranges.y, pooled)


cdef inline Ranges scan_range(
    const Tile* tile, Lookahead* lookahead, bint skip_missing, bint with_x
) noexcept nogil:
    """Count the valid points and find their range. Without `skip_missing`, a NaN invalidates it."""
    cdef Plane xs = tile.planes[X], ys = tile.planes[Y]
    cdef Ranges ranges = make_empty_ranges()
    cdef vec x, y
    cdef Py_ssize_t row
    for row in range(tile.row_count):
        y = load_row(ys, row)
        x = load_row(xs, row) if with_x else y
        if not row & 3:
            prefetch_points(lookahead, with_x)
        extend_ranges(&ranges, x, y, valid_mask=ordered(x, y), skip_missing=skip_missing)
    if not skip_missing:
        ranges.count = splat(<double>tile.row_count)
    finalize_ranges(&ranges, tile.pooled)
    return ranges


cdef inline vec choose_scale(vec magnitude, vec* exponent) noexcept nogil:
    """Return the power of two that brings `magnitude` near 1, or 1 if it needs no scaling."""
    cdef mask in_range = is_zero_or_in_range(magnitude, UNSCALED_LIMIT)
    exponent[0] = zero()
    if all_lanes(in_range):
        return one()
    exponent[0] = where(in_range, zero(), clip(get_exponent(magnitude), -1022, 1022))
    return power_of_two(negate(exponent[0]))


cdef inline Transform choose_transform(ValueRange value_range, AxisMoments* axis) noexcept nogil:
    # Subtracting the origin is exact for values within a factor of two of it (Sterbenz's lemma).
    # Where the range is too wide for that, no value exceeds 4/3 of it, and no shift is needed.
    cdef Transform transform
    cdef vec origin = where(
        less_equal(value_range.high, mul_scalar(value_range.low, 4)),
        minimum(value_range.high, mul_scalar(value_range.low, 2)),
        zero_unless(
            less_equal(mul_scalar(value_range.high, 4), value_range.low),
            maximum(value_range.low, mul_scalar(value_range.high, 2)),
        ),
    )
    cdef vec bound = maximum(sub(value_range.high, origin), sub(origin, value_range.low))
    axis.origin = to_dd(origin)
    transform.scale = choose_scale(bound, &axis.exponent)
    transform.offset = negate(mul(origin, transform.scale))
    transform.bound = mul(bound, transform.scale)
    return transform


cdef inline vec compute_anchor(vec max_sum) noexcept nogil:
    """Return an initial value such that every partial sum stays within a factor of two of it."""
    return mul_scalar(max_sum, 2.25)


cdef inline mask is_bound_tight(
    const AxisMoments* axis, vec bound_squared, vec inverse_weight, vec max_ratio
) noexcept nogil:
    """Return the lanes where the squared bound on u is at most `max_ratio` times its variance.

    The anchors grow with that bound, and the error of the sums with the anchors.
    """
    cdef vec mean = mul(axis.total.high, inverse_weight)
    cdef vec variance = submul(mul(axis.squares.high, inverse_weight), mean, mean)
    return less_equal(bound_squared, mul(max_ratio, variance))


cdef inline void add_term(DoubleDouble* total, vec term) noexcept nogil:
    """Add to an anchored sum. The change in `high` is exact, so `low` gets the rounding error."""
    cdef DoubleDouble step = fast_two_sum(total.high, term)
    total.high = step.high
    total.low = add(total.low, step.low)


cdef inline void add_product(DoubleDouble* total, vec a, vec b) noexcept nogil:
    cdef vec high
    cdef DoubleDouble product
    if HAS_FMA:
        high = muladd(a, b, total.high)
        total.low = add(total.low, muladd(a, b, sub(total.high, high)))
        total.high = high
    else:
        product = two_product(a, b)
        add_term(total, product.high)
        total.low = add(total.low, product.low)


cdef inline void add_linear_term(DoubleDouble* total, vec term) noexcept nogil:
    """Compute `add_term` on the multiply-add units, if any, since the adders are the bottleneck."""
    if HAS_FMA:
        add_product(total, term, one())
    else:
        add_term(total, term)


cdef inline DoubleDouble remove_anchor(DoubleDouble total, vec anchor, bint pooled) noexcept nogil:
    # The high parts are multiples of the anchor's ulp, so they subtract and add exactly.
    total.high = sub(total.high, anchor)
    if pooled:
        total = dd(reduce_lanes(add, total.high), reduce_lanes(add, total.low))
    return renormalize(total)


ctypedef struct TileSums:  # anchored sums of the transformed x and y, which are called u and v
    DoubleDouble u
    DoubleDouble v
    DoubleDouble uu
    DoubleDouble uv
    DoubleDouble vv


cdef inline void add_tile_row(
    TileSums* sums, vec x, vec y, const Transform* x_transform, const Transform* y_transform,
    bint skip_missing, bint with_x,
) noexcept nogil:
    cdef vec u = muladd(x, x_transform.scale, x_transform.offset)
    cdef vec v = muladd(y, y_transform.scale, y_transform.offset)
    if skip_missing:
        u = zero_unless(ordered(x, y), u)
        v = zero_unless(ordered(x, y), v)
    if with_x:
        add_linear_term(&sums.u, u)
        add_product(&sums.uu, u, u)
    add_linear_term(&sums.v, v)
    add_product(&sums.uv, u, v)
    add_product(&sums.vv, v, v)


cdef inline void sum_rows(
    const Tile* tile, Lookahead* lookahead, const Transform* x_transform,
    const Transform* y_transform, Moments* moments, bint skip_missing, bint with_x, bint scanned,
) noexcept nogil:
    cdef Plane xs = tile.planes[X], ys = tile.planes[Y]
    cdef vec u_anchor = compute_anchor(mul(moments.count, x_transform.bound))
    cdef vec v_anchor = compute_anchor(mul(moments.count, y_transform.bound))
    cdef vec uu_anchor = mul(u_anchor, x_transform.bound)
    cdef vec uv_anchor = mul(u_anchor, y_transform.bound)
    cdef vec vv_anchor = mul(v_anchor, y_transform.bound)
    cdef TileSums sums
    sums.u, sums.v = to_dd(u_anchor), to_dd(v_anchor)
    sums.uu, sums.uv, sums.vv = to_dd(uu_anchor), to_dd(uv_anchor), to_dd(vv_anchor)
    cdef Py_ssize_t row = 0, rows = tile.row_count
    for _iteration in range(rows // UNROLL_FACTOR):
        for _ in range(UNROLL_FACTOR):  # The compiler unrolls this loop.
            add_tile_row(
                &sums,
                load_row(xs, row),
                load_row(ys, row),
                x_transform,
                y_transform,
                skip_missing,
                with_x,
            )
            if row & 3 or not scanned:
                prefetch_points(lookahead, with_x)
            row += 1
    for _ in range(rows % UNROLL_FACTOR):
        add_tile_row(
            &sums,
            load_row(xs, row),
            load_row(ys, row),
            x_transform,
            y_transform,
            skip_missing,
            with_x,
        )
        row += 1
    if with_x:
        moments.x.total = remove_anchor(sums.u, u_anchor, tile.pooled)
        moments.x.squares = remove_anchor(sums.uu, uu_anchor, tile.pooled)
    moments.y.total = remove_anchor(sums.v, v_anchor, tile.pooled)
    moments.y.squares = remove_anchor(sums.vv, vv_anchor, tile.pooled)
    moments.cross = remove_anchor(sums.uv, uv_anchor, tile.pooled)


cdef inline void set_count(Moments* moments, vec count) noexcept nogil:
    moments.count, moments.weight, moments.weight_exponent = count, to_dd(count), zero()


cdef inline bint try_sum_tile(
    const Tile* tile, Scratch* scratch, Moments* moments, bint skip_missing, bint with_x
) noexcept nogil:
    """Sum a tile, and return whether that succeeded. Without `skip_missing`, a NaN makes it fail.

    Without `with_x`, the sums of x are those in `scratch.cached_moments`. The flags change no bit.
    """
    cdef Lookahead lookahead = tile.lookahead
    cdef Ranges ranges = scan_range(tile, &lookahead, skip_missing, with_x)
    if with_x:
        scratch.x_transform = choose_transform(ranges.x, &moments.x)
    else:
        moments.x = scratch.cached_moments.x
    scratch.y_transform = choose_transform(ranges.y, &moments.y)
    cdef Transform x_transform = scratch.x_transform, y_transform = scratch.y_transform
    set_count(moments, ranges.count)
    sum_rows(
        tile, &lookahead, &x_transform, &y_transform, moments, skip_missing, with_x, scanned=True
    )
    return skip_missing or not any_lane(is_nan(moments.cross.high))


cdef void sum_unweighted(const Tile* tile, Scratch* scratch, Moments* moments) noexcept nogil:
    cdef double capacity = tile.row_count * (LANES if tile.pooled else 1)
    if (
        is_padded(tile)
        or scratch.had_missing
        or not try_sum_tile(tile, scratch, moments, skip_missing=False, with_x=True)
    ):
        try_sum_tile(tile, scratch, moments, skip_missing=True, with_x=True)
        scratch.had_missing = any_lane(less(moments.count, splat(capacity)))


cdef bint sum_with_cached_x(const Tile* tile, Scratch* scratch, Moments* moments) noexcept nogil:
    scratch.had_missing = not try_sum_tile(tile, scratch, moments, skip_missing=False, with_x=False)
    return not scratch.had_missing
