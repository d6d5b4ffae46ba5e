# The variance of a fitted line under AR(1) errors. docs/method.md gives the formulas.
#
# The computation takes two sweeps over the points. The first estimates rho from the autocorrelation
# of the residuals. The second computes the variance inflation for that rho and the given x.

cdef enum:
    MIN_AR1_POINTS = 5  # With fewer points, bias dominates the estimate of rho.

ctypedef struct Ar1Sums:
    # The first sweep sums squares and lag-1 products.
    PointSquares squares
    vec regressor_lag_products
    vec residual_lag_products
    vec level_step_squares  # the squared first differences of sqrt(weight)
    # The second sweep sums the products of each point with the filtered values in `Ar1FilterState`.
    vec level_products
    vec mixed_products
    vec regressor_products
    vec derivative_products

ctypedef struct Ar1FilterState:  # The recurrence state between consecutive points.
    vec last_level
    vec last_regressor
    vec last_residual
    # The filter is s[i] = value[i] + rho * s[i - 1].
    vec filtered_level
    vec filtered_regressor
    vec filtered_derivative  # d(filtered_regressor) / d(rho)

ctypedef struct Ar1State:
    Ar1Sums sums
    Ar1FilterState state
    bint has_rho  # The first sweep is complete.
    vec rho


cdef inline void add_lag_products(
    Ar1Sums* sums, Ar1FilterState* state, const WeightedPoint* point, bint weighted,
    bint skip_missing,
) noexcept nogil:
    cdef vec step
    add_squares(&sums.squares, point)
    if weighted:
        step = sub(point.level, state.last_level)
        step = zero_unless(mask_and(point.valid_mask, less(zero(), state.last_level)), step)
        sums.level_step_squares = muladd(step, step, sums.level_step_squares)
        state.last_level = where(point.valid_mask, point.level, state.last_level)
    sums.regressor_lag_products = muladd(
        point.regressor, state.last_regressor, sums.regressor_lag_products
    )
    sums.residual_lag_products = muladd(
        point.residual, state.last_residual, sums.residual_lag_products
    )
    if skip_missing:
        state.last_regressor = where(point.valid_mask, point.regressor, state.last_regressor)
        state.last_residual = where(point.valid_mask, point.residual, state.last_residual)
    else:
        state.last_regressor, state.last_residual = point.regressor, point.residual


cdef inline void add_filtered_products(
    Ar1Sums* sums, Ar1FilterState* state, const WeightedPoint* point, vec rho, bint skip_missing
) noexcept nogil:
    cdef vec decay = rho, previous_filtered = state.filtered_regressor
    if skip_missing:  # An omitted point leaves the filter state unchanged.
        decay, previous_filtered = (
            where(point.valid_mask, rho, one()), zero_unless(point.valid_mask, previous_filtered)
        )
    state.filtered_level = muladd(decay, state.filtered_level, point.level)
    state.filtered_regressor = muladd(decay, state.filtered_regressor, point.regressor)
    state.filtered_derivative = muladd(decay, state.filtered_derivative, previous_filtered)
    sums.level_products = muladd(point.level, state.filtered_level, sums.level_products)
    sums.regressor_products = muladd(
        point.regressor, state.filtered_regressor, sums.regressor_products
    )
    sums.derivative_products = muladd(
        point.regressor, state.filtered_derivative, sums.derivative_products
    )
    sums.mixed_products = add(
        sums.mixed_products,
        muladd(point.regressor, state.filtered_level, mul(point.level, state.filtered_regressor)),
    )


cdef inline void add_ar1_point(
    Ar1Sums* sums, Ar1FilterState* state, const WeightedPoint* point, vec rho, bint has_rho,
    bint weighted, bint skip_missing,
) noexcept nogil:
    """Advance the series in each lane by one point. `skip_missing` changes no result bit."""
    if has_rho:
        add_filtered_products(sums, state, point, rho, skip_missing=skip_missing)
    else:
        add_lag_products(sums, state, point, weighted=weighted, skip_missing=skip_missing)


cdef void add_tile_sums(Ar1Sums* total, Ar1Sums tile_sums, bint reduce) noexcept nogil:
    """Add the sums of one tile. Summing tiles separately limits the growth of rounding errors."""
    cdef size_t i
    for i in range(sizeof(Ar1Sums) // sizeof(vec)):
        add_lane_terms(<vec*>total + i, (<vec*>&tile_sums)[i], reduce=reduce)


cdef inline void sweep_series_in_lanes(
    const Tile* source_tile, const ScaledLine* source_line, Ar1State* ar1, bint has_rho,
    bint weighted, bint skip_missing,
) noexcept nogil:
    """Sweep a tile with one series in each lane. Local copies can stay in registers."""
    cdef Tile tile = source_tile[0]
    cdef ScaledLine line = source_line[0]
    cdef Ar1FilterState state = ar1.state
    cdef vec rho = ar1.rho
    cdef Ar1Sums sums
    cdef WeightedPoint point
    cdef Py_ssize_t row
    memset(&sums, 0, sizeof(Ar1Sums))
    for row in range(tile.row_count):
        if has_rho and skip_missing:
            prefetch_points(&tile.lookahead, with_x=True)
        point = load_weighted_point(
            tile.planes, &line, row, weighted=weighted, skip_missing=skip_missing
        )
        add_ar1_point(
            &sums, &state, &point, rho, has_rho, weighted=weighted, skip_missing=skip_missing
        )
    ar1.state = state
    add_tile_sums(&ar1.sums, sums, reduce=False)


cdef inline vec filter_preceding_lanes(
    vec values, vec initial, const double* powers
) noexcept nogil:
    """Return for each lane the filtered value of the preceding point. Lane 0 gets `initial`.

    `powers` has LANES zeros, and then 1, rho, rho**2... With rho = 0, the filtered value is the
    preceding value itself.
    """
    cdef vec filtered = zero()
    cdef int lane
    for lane in range(LANES - 1):
        filtered = muladd(splat(get_lane(values, lane)), load(powers + LANES - 1 - lane), filtered)
    return muladd(initial, load(powers + LANES), filtered)


cdef inline vec splat_last_lane(vec a) noexcept nogil:
    return splat(get_lane(a, LANES - 1))


cdef inline void add_full_row(
    Ar1Sums* sums, Ar1FilterState* state, const WeightedPoint* points, vec rho,
    const double* powers, bint has_rho, bint weighted,
) noexcept nogil:
    """Add LANES consecutive points at once, by giving each lane the state of its predecessor."""
    cdef Ar1FilterState lane_states = state[0]
    if has_rho:
        lane_states.filtered_level = filter_preceding_lanes(
            points.level, state.filtered_level, powers
        )
        lane_states.filtered_regressor = filter_preceding_lanes(
            points.regressor, state.filtered_regressor, powers
        )
        lane_states.filtered_derivative = filter_preceding_lanes(
            lane_states.filtered_regressor, state.filtered_derivative, powers
        )
        add_filtered_products(sums, &lane_states, points, rho, skip_missing=False)
        state.filtered_level, state.filtered_regressor = (
            splat_last_lane(lane_states.filtered_level),
            splat_last_lane(lane_states.filtered_regressor),
        )
        state.filtered_derivative = splat_last_lane(lane_states.filtered_derivative)
    else:
        if weighted:
            lane_states.last_level = filter_preceding_lanes(points.level, state.last_level, powers)
        lane_states.last_regressor = filter_preceding_lanes(
            points.regressor, state.last_regressor, powers
        )
        lane_states.last_residual = filter_preceding_lanes(
            points.residual, state.last_residual, powers
        )
        add_lag_products(sums, &lane_states, points, weighted=weighted, skip_missing=False)
        state.last_level, state.last_regressor = (
            splat_last_lane(points.level), splat_last_lane(points.regressor)
        )
        state.last_residual = splat_last_lane(points.residual)


cdef inline void sweep_one_series(
    const Tile* tile, const ScaledLine* line, Ar1State* ar1, bint has_rho
) noexcept nogil:
    """Sweep a tile of consecutive points. All lanes of `ar1` are equal."""
    cdef Ar1FilterState state = ar1.state
    cdef double powers[2 * LANES]
    cdef double rho = get_lane(ar1.rho, 0), power = 1
    cdef Ar1Sums row_sums, point_sums
    cdef WeightedPoint points, point
    cdef Py_ssize_t row
    cdef int lane, valid_bits
    for lane in range(LANES):
        powers[lane], powers[LANES + lane] = 0, power
        power *= rho
    memset(&row_sums, 0, sizeof(Ar1Sums))
    memset(&point_sums, 0, sizeof(Ar1Sums))
    point.valid_mask = true_mask()
    for row in range(tile.row_count):
        points = load_weighted_point(
            tile.planes, line, row, weighted=tile.weighted, skip_missing=False
        )
        valid_bits = mask_to_bits(points.valid_mask)
        if valid_bits == ALL_LANES:
            add_full_row(&row_sums, &state, &points, splat(rho), powers, has_rho, tile.weighted)
            continue
        while valid_bits:
            lane = pop_lowest_bit(&valid_bits)
            point.level = splat(get_lane(points.level, lane))
            point.regressor = splat(get_lane(points.regressor, lane))
            point.residual = splat(get_lane(points.residual, lane))
            add_ar1_point(
                &point_sums, &state, &point, splat(rho), has_rho, tile.weighted, skip_missing=False
            )
    ar1.state = state
    add_tile_sums(&ar1.sums, row_sums, reduce=True)
    add_tile_sums(&ar1.sums, point_sums, reduce=False)


cdef inline void dispatch_ar1_sweep(
    const Tile* tile, const ScaledLine* line, Ar1State* ar1, bint has_rho, bint has_missing
) noexcept nogil:
    if tile.consecutive:
        sweep_one_series(tile, line, ar1, has_rho)
    elif tile.weighted:
        sweep_series_in_lanes(tile, line, ar1, has_rho, weighted=True, skip_missing=True)
    elif has_missing or is_padded(tile) or tile.planes[W].data != NULL:
        sweep_series_in_lanes(tile, line, ar1, has_rho, weighted=False, skip_missing=True)
    else:
        sweep_series_in_lanes(tile, line, ar1, has_rho, weighted=False, skip_missing=False)


cdef void sweep_ar1(
    const Tile* tile, const ScaledLine* line, Ar1State* ar1, bint has_missing
) noexcept nogil:
    """Sweep a tile. The first sweep needs residuals in y; the second reads y only to detect NaN."""
    if ar1.has_rho:
        dispatch_ar1_sweep(tile, line, ar1, has_rho=True, has_missing=has_missing)
    else:
        dispatch_ar1_sweep(tile, line, ar1, has_rho=False, has_missing=has_missing)


cdef inline vec compute_autocorrelation(const Ar1Sums* sums, vec count) noexcept nogil:
    return mul(
        div(count, add_scalar(count, -1)), div(sums.residual_lag_products, sums.squares.residual)
    )


cdef void estimate_rho(Ar1State* ar1, vec count, int parameters) noexcept nogil:
    """End the first sweep. Fitting a line biases the residuals' autocorrelation downwards."""
    cdef vec r = compute_autocorrelation(&ar1.sums, count)
    cdef vec x_autocorrelation = div(ar1.sums.regressor_lag_products, ar1.sums.squares.regressor)
    cdef vec bias_coefficient = add_scalar(
        zero_unless(less(zero(), x_autocorrelation), x_autocorrelation), parameters - 1
    )
    cdef vec bias = div(
        muladd(bias_coefficient, add_scalar(r, 1), mul_scalar(r, 2)),
        sub(add_scalar(count, -2), bias_coefficient),
    )
    cdef vec rho = add(r, bias)
    ar1.rho = minimum(zero_unless(less(zero(), rho), rho), sub(one(), div(one(), count)))
    ar1.has_rho = True


cdef inline vec compute_inflation(vec products, vec squares) noexcept nogil:
    """Return u'Ru / u'u. `products` covers the diagonal of R and one of its two triangles."""
    return add_scalar(div(mul_scalar(products, 2), squares), -1)


cdef vec finish_ar1(
    const Ar1State* ar1, vec count, int parameters, VarianceInflation* inflation
) noexcept nogil:
    """End the second sweep, and return the degrees of freedom."""
    cdef const Ar1Sums* sums = &ar1.sums
    cdef vec slope = compute_inflation(sums.regressor_products, sums.squares.regressor)
    cdef vec level = zero(), mixed = zero()
    if parameters == 2:
        level = compute_inflation(sums.level_products, sums.squares.level)
        mixed = div(
            sums.mixed_products, mul(sqrt(sums.squares.level), sqrt(sums.squares.regressor))
        )
    # The line absorbs `slope + level` degrees of freedom of the SSE, instead of one per parameter.
    cdef vec residual_df = add_scalar(count, -parameters)
    cdef vec variance = div(residual_df, sub(count, add(slope, level)))
    inflation.level, inflation.mixed = mul(variance, level), mul(variance, mixed)
    inflation.slope = mul(variance, slope)

    # The sampling error of rho adds uncertainty to the variance of the slope, which lowers df.
    # `log_derivative` is the derivative of the log of that variance with respect to rho. Two terms
    # were chosen by simulation: the one for irregular weights, and the lower bound of `df_penalty`,
    # for an x whose `log_derivative` is near zero.
    # 1 - rho**2
    cdef vec rho = ar1.rho, innovation_variance = mul(sub(one(), rho), add_scalar(rho, 1))
    cdef vec roughness = div(sums.level_step_squares, sums.squares.level)
    cdef vec log_derivative = div(
        mul_scalar(sums.derivative_products, 2), mul(sums.squares.regressor, slope)
    )
    log_derivative = muladd(
        mul(mul_scalar(roughness, 2), rho), maximum(log_derivative, zero()), log_derivative
    )
    log_derivative = add(log_derivative, div(mul_scalar(rho, 2), innovation_variance))
    cdef vec df_penalty = maximum(
        mul(mul(log_derivative, log_derivative), mul_scalar(innovation_variance, 0.5)),
        mul_scalar(mul(rho, rho), 2),
    )
    return maximum(div(residual_df, add_scalar(df_penalty, 1)), one())
