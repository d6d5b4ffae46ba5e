# The residuals of a tile: y - (a + b x), accurate to about 2**-104 of the spread of y.
#
# Subtracting a line shifts the best line and preserves its SSE. So the Moments of x and the
# residuals give that SSE again, now with full precision relative to the residuals.

# With dx = x * x_scale - x_pivot, a residual times y_scale is y * y_scale - y_pivot - slope * dx.
ctypedef struct ScaledLine:
    vec x_scale
    vec x_pivot
    vec x_mean  # the mean of dx
    vec y_exponent  # y_scale = 2**-y_exponent
    vec y_scale
    DoubleDouble y_pivot
    DoubleDouble slope
    vec weight_scale


cdef inline mask is_nearly_exact(const Moments* moments) noexcept nogil:
    """Return where SSE is under 2**-42 of Syy. The sums then give fewer than 35 of its bits."""
    cdef vec inverse_weight = div(one(), moments.weight.high)
    cdef vec x_mean = mul(moments.x.total.high, inverse_weight)
    cdef vec y_mean = mul(moments.y.total.high, inverse_weight)
    cdef vec xx = sub(moments.x.squares.high, mul(x_mean, moments.x.total.high))
    cdef vec xy = sub(moments.cross.high, mul(x_mean, moments.y.total.high))
    cdef vec yy = sub(moments.y.squares.high, mul(y_mean, moments.y.total.high))
    cdef mask varies = less(zero(), minimum(xx, yy))
    return mask_and(
        varies, less_equal(mul_scalar(yy, 1 - scalar_power_of_two(-42)), mul(div(xy, xx), xy))
    )


cdef inline vec choose_working_exponent(const AxisMoments* axis, mask in_range) noexcept nogil:
    """Return the exponent that brings the spread near 1, limited so that the values stay finite."""
    cdef vec min_exponent = add_scalar(get_magnitude(axis.origin.high, zero()), -900)
    return where(in_range, zero(), clip(maximum(axis.exponent, min_exponent), -1022, 1022))


cdef inline void compute_scaled_line(const Moments* sums, ScaledLine* line) noexcept nogil:
    """Find the best line. Scaling by powers of two is exact, so no lane depends on another."""
    cdef mask in_range = has_sums_in_range(sums)
    cdef bint scaled = not all_lanes(in_range)
    cdef Moments moments = sums[0]
    if scaled:
        normalize_moments(&moments)
    cdef vec x_exponent = choose_working_exponent(&moments.x, in_range)
    line.y_exponent = choose_working_exponent(&moments.y, in_range)
    line.x_scale = power_of_two(negate(x_exponent))
    line.y_scale = power_of_two(negate(line.y_exponent))
    line.weight_scale = power_of_two(
        where(in_range, zero(), clip(negate(moments.weight_exponent), -1022, 1022))
    )
    cdef vec x_change = sub(moments.x.exponent, x_exponent)
    cdef vec y_change = sub(moments.y.exponent, line.y_exponent)
    cdef vec inverse_weight = div(one(), moments.weight.high)
    cdef DoubleDouble slope = dd_divide(
        centre_products(moments.cross, moments.x.total, moments.y.total, moments.weight),
        centre_products(moments.x.squares, moments.x.total, moments.x.total, moments.weight),
    )
    line.slope = renormalize(dd_scalb_if(slope, sub(y_change, x_change), scaled))
    cdef DoubleDouble dx = dd_scalb_if(
        dd_div_by_reciprocal(moments.x.total, moments.weight, inverse_weight), x_change, scaled
    )
    cdef DoubleDouble dy = dd_scalb_if(
        dd_div_by_reciprocal(moments.y.total, moments.weight, inverse_weight), y_change, scaled
    )
    dx = dd_add_double(dx, mul(moments.x.origin.low, line.x_scale))
    line.x_pivot, line.x_mean = mul(moments.x.origin.high, line.x_scale), dd_to_double(dx)
    line.y_pivot = dd_add(
        dd(mul(moments.y.origin.high, line.y_scale), mul(moments.y.origin.low, line.y_scale)),
        dd_sub(dy, dd_mul(line.slope, dx)),
    )


cdef inline void subtract_rows(
    const Tile* tile, const ScaledLine* source_line, vec* out, bint is_unscaled
) noexcept nogil:
    """Write the residuals to `out`. With `is_unscaled`, the scales are 1 and no low planes exist.
    """
    cdef ScaledLine line = source_line[0]
    cdef Plane xs = tile.planes[X], ys = tile.planes[Y]
    cdef Plane x_lows = tile.planes[X_LOW], y_lows = tile.planes[Y_LOW]
    cdef Lookahead lookahead = tile.lookahead
    cdef vec x, y, difference, integer_part = zero(), pivot_low = line.y_pivot.low
    cdef DoubleDouble dx, dy, detrended
    cdef Py_ssize_t row
    # The integer part of `pivot_low` cancels the low digits of y.
    if not is_unscaled and y_lows.data != NULL:
        integer_part = round_to_integer(div(pivot_low, line.y_scale))
        pivot_low = sub(pivot_low, mul(integer_part, line.y_scale))
    for row in range(tile.row_count):
        prefetch_points(&lookahead, with_x=True)
        x, y = load_row(xs, row), load_row(ys, row)
        if not is_unscaled:
            x, y = mul(x, line.x_scale), mul(y, line.y_scale)
        dx = two_difference_fused(x, line.x_pivot)
        if not is_unscaled and x_lows.data != NULL:
            dx = dd_add_double(dx, mul(load_row(x_lows, row), line.x_scale))
        dy = dd_mul(line.slope, dx)
        detrended = two_difference(y, dy.high)
        # Each of the next steps is exact, or rounds a value no larger than the residual.
        difference = sub(detrended.high, line.y_pivot.high)
        if not is_unscaled and y_lows.data != NULL:
            difference = muladd(sub(load_row(y_lows, row), integer_part), line.y_scale, difference)
        out[row] = sub(sub(add(difference, detrended.low), pivot_low), dy.low)


cdef void subtract_line(Tile* tile, const ScaledLine* line, Scratch* scratch) noexcept nogil:
    """Replace the Y plane by the scaled residuals."""
    cdef mask unit_scales = mask_and(equal(line.x_scale, one()), equal(line.y_scale, one()))
    if (
        all_lanes(unit_scales)
        and tile.planes[X_LOW].data == NULL
        and tile.planes[Y_LOW].data == NULL
    ):
        subtract_rows(tile, line, scratch.residuals, is_unscaled=True)
    else:
        subtract_rows(tile, line, scratch.residuals, is_unscaled=False)
    tile.planes[Y], tile.planes[Y_LOW].data = make_plane(scratch.residuals), NULL


cdef void measure_sse(
    Moments* residuals, const ScaledLine* line, bint through_origin, SseEstimate* sse_estimate
) noexcept nogil:
    """Compute the SSE from the Moments of the residuals. This overwrites `residuals`."""
    cdef FitVector fit
    if through_origin:
        reflect_through_origin(residuals)
    sse_estimate.exponent = mul_scalar(line.y_exponent, 2)
    if not all_lanes(has_sums_in_range(residuals)):
        normalize_moments(residuals)
        sse_estimate.exponent = add(
            sse_estimate.exponent, muladd(residuals.y.exponent, splat(2), residuals.weight_exponent)
        )
        residuals.y.exponent = residuals.weight_exponent = zero()
    solve_line(residuals, 1 << SSE, parameters=2, fit=&fit, scaled=False, sse_estimate=NULL)
    sse_estimate.sse, sse_estimate.relative_error = fit.fields[SSE], zero()
    sse_estimate.measured_mask = mask_and(
        sse_estimate.measured_mask, less(sse_estimate.sse, splat(INFINITY))
    )


cdef void correct_squares(Moments* moments, const SseEstimate* sse_estimate) noexcept nogil:
    """Adjust Syy within its error bound, so that the sums imply the measured SSE.

    Errors in the other sums only perturb the line. So after any merges, the SSE of these Moments is
    still accurate to about 2**-100 of Syy.
    """
    if not all_lanes(has_sums_in_range(moments)):
        normalize_moments(moments)
    cdef DoubleDouble a = centre_products(
        moments.x.squares, moments.x.total, moments.x.total, moments.weight
    )
    cdef DoubleDouble b = centre_products(
        moments.cross, moments.x.total, moments.y.total, moments.weight
    )
    cdef DoubleDouble explained = dd_add(
        dd_divide(dd_mul(b, b), a), dd_mul(moments.y.total, moments.y.total)
    )
    cdef DoubleDouble squares = dd_add(
        dd_divide(explained, moments.weight), to_dd(rescale_sse(moments, sse_estimate))
    )
    moments.y.squares = dd_where(sse_estimate.measured_mask, squares, moments.y.squares)
