# Ordered points, for the error models that allow for autocorrelation.
#
# An omitted point is treated as an absent row, so the points before and after it are adjacent.

cdef enum:  # Bit flags for the order of the dates of a fit.
    UNORDERED = 1  # The dates are not monotonic.
    TIED = 2  # Two adjacent dates are equal.

# Each vector is multiplied by sqrt(weight), and is 0 for an omitted point.
ctypedef struct WeightedPoint:
    mask valid_mask
    vec level  # the constant 1
    vec regressor  # x minus its mean, or x itself for a line through the origin
    vec residual

ctypedef struct PointSquares:  # The sums of squares of the vectors of `WeightedPoint`.
    vec level
    vec regressor
    vec residual

# The variances of the fitted y at the mean x and of the slope, and their covariance. Each is
# divided by the product of the two standard errors that independent points would give.
ctypedef struct VarianceInflation:
    vec level
    vec mixed
    vec slope

ctypedef struct DateSteps:  # Statistics of the first differences of x.
    DoubleDouble last_x  # This is NaN before the first point.
    vec min_step
    vec max_step
    vec min_step_size


cdef inline WeightedPoint load_weighted_point(
    const Plane* planes, const ScaledLine* line, Py_ssize_t row, bint weighted, bint skip_missing
) noexcept nogil:
    """Load a row of a tile whose Y plane holds the residuals."""
    cdef WeightedPoint point
    cdef vec x = load_row(planes[X], row), weight
    point.level, point.residual = one(), load_row(planes[Y], row)
    point.regressor = sub(mulsub(x, line.x_scale, line.x_pivot), line.x_mean)
    point.valid_mask = ordered(x, point.residual)
    if planes[X_LOW].data != NULL:
        point.regressor = muladd(load_row(planes[X_LOW], row), line.x_scale, point.regressor)
    if weighted:
        weight = load_row(planes[W], row)
        point.valid_mask = has_weight(x, point.residual, weight)
        point.level = sqrt(mul(weight, line.weight_scale))
        point.regressor, point.residual = (
            mul(point.regressor, point.level), mul(point.residual, point.level)
        )
    if skip_missing:
        point.level = zero_unless(point.valid_mask, point.level)
        point.regressor = zero_unless(point.valid_mask, point.regressor)
        point.residual = zero_unless(point.valid_mask, point.residual)
    return point


cdef inline void add_squares(PointSquares* sums, const WeightedPoint* point) noexcept nogil:
    sums.level = muladd(point.level, point.level, sums.level)
    sums.regressor = muladd(point.regressor, point.regressor, sums.regressor)
    sums.residual = muladd(point.residual, point.residual, sums.residual)


cdef inline void add_lane_terms(vec* total, vec terms, bint reduce) noexcept nogil:
    total[0] = add(total[0], reduce_lanes(add, terms) if reduce else terms)


cdef inline void start_date_steps(DateSteps* steps) noexcept nogil:
    steps.last_x = to_dd(splat(NAN))
    steps.min_step, steps.max_step, steps.min_step_size = zero(), zero(), one()


cdef inline void add_date(DateSteps* steps, DoubleDouble x, mask valid_mask) noexcept nogil:
    cdef vec step = add(sub(x.high, steps.last_x.high), sub(x.low, steps.last_x.low))
    cdef mask has_step = mask_and(valid_mask, ordered(step, step))
    steps.min_step = minimum(steps.min_step, zero_unless(has_step, step))
    steps.max_step = maximum(steps.max_step, zero_unless(has_step, step))
    steps.min_step_size = minimum(steps.min_step_size, where(has_step, absolute(step), one()))
    steps.last_x = dd_where(valid_mask, x, steps.last_x)


cdef void add_dates(const Tile* tile, DateSteps* total) noexcept nogil:
    cdef DateSteps steps = total[0]
    cdef Point point
    cdef Py_ssize_t row
    cdef int lane
    for row in range(tile.row_count):
        point = load_point(tile.planes, row)
        if not tile.consecutive:
            add_date(&steps, point.x, less(zero(), point.weight))
            continue
        for lane in range(LANES):
            add_date(
                &steps,
                dd(splat(get_lane(point.x.high, lane)), splat(get_lane(point.x.low, lane))),
                less(zero(), splat(get_lane(point.weight, lane))),
            )
    total[0] = steps


cdef inline vec get_date_order(const DateSteps* steps) noexcept nogil:
    """Return the bitwise OR of the flags UNORDERED and TIED that apply."""
    cdef mask changes_direction = mask_and(
        less(steps.min_step, zero()), less(zero(), steps.max_step)
    )
    return add(
        zero_unless(changes_direction, splat(UNORDERED)),
        zero_unless(is_zero(steps.min_step_size), splat(TIED)),
    )
