# Compute the fields of a fit from its Moments, in double-double with one final rounding.

ctypedef struct ScaledMean:  # value * 2**exponent
    DoubleDouble value
    vec exponent


cdef inline vec scalb_if(vec a, vec exponent, bint scaled) noexcept nogil:
    return scalb(a, exponent) if scaled else a


cdef inline DoubleDouble dd_scalb_if(DoubleDouble a, vec exponent, bint scaled) noexcept nogil:
    return dd_scalb(a, exponent) if scaled else a


cdef inline ScaledMean compute_mean(
    const AxisMoments* axis, DoubleDouble weight, vec inverse_weight, bint scaled
) noexcept nogil:
    cdef ScaledMean mean
    mean.exponent = (
        maximum(axis.exponent, get_magnitude(axis.origin.high, zero())) if scaled else zero()
    )
    mean.value = dd_add(
        dd_scalb_if(axis.origin, negate(mean.exponent), scaled),
        dd_scalb_if(
            dd_div_by_reciprocal(axis.total, weight, inverse_weight),
            sub(axis.exponent, mean.exponent),
            scaled,
        ),
    )
    return mean


cdef inline DoubleDouble centre_products(
    DoubleDouble products, DoubleDouble a, DoubleDouble b, DoubleDouble weight
) noexcept nogil:
    """Return the centred sum times the weight. It is exact for small integers."""
    return dd_sub(dd_mul(weight, products), dd_mul(a, b))


cdef inline vec round_intercept(vec intercept, vec scale) noexcept nogil:
    """Round to a grid of about 2**-76 * scale, so that integer intercepts, and zero, are exact."""
    cdef vec limit = power_of_two(clip(add_scalar(get_exponent(scale), -25), -1023, 1000))
    return where(
        less(absolute(intercept), limit),
        round_to_anchor(intercept, mul_scalar(limit, 3)),
        intercept,
    )


cdef inline void solve_intercept(
    const Moments* moments, const ScaledMean* x, const ScaledMean* y, DoubleDouble slope, vec c,
    mask is_exact_fit, FitVector* fit, bint scaled,
) noexcept nogil:
    cdef vec slope_term_exponent = add(x.exponent, sub(moments.y.exponent, moments.x.exponent))
    cdef vec exponent = maximum(y.exponent, slope_term_exponent)
    cdef DoubleDouble y_term = dd_scalb_if(y.value, sub(y.exponent, exponent), scaled)
    cdef DoubleDouble slope_term = dd_scalb_if(
        dd_mul(slope, x.value), sub(slope_term_exponent, exponent), scaled
    )
    cdef vec intercept = dd_sub(y_term, slope_term).high
    cdef vec scale
    if any_lane(is_exact_fit):
        scale = scalb_if(
            div(sqrt(c), moments.weight.high), sub(moments.y.exponent, exponent), scaled
        )
        scale = add(scale, add(absolute(y_term.high), absolute(slope_term.high)))
        intercept = where(is_exact_fit, round_intercept(intercept, scale), intercept)
    fit.fields[INTERCEPT] = scalb_if(intercept, exponent, scaled)


cdef inline vec rescale_sse(const Moments* moments, const SseEstimate* sse_estimate) noexcept nogil:
    """Return a measured SSE in the units of the sums in `moments`."""
    cdef vec unit_exponent = muladd(moments.y.exponent, splat(2), moments.weight_exponent)
    return scalb(
        sse_estimate.sse,
        zero_unless(sse_estimate.measured_mask, sub(sse_estimate.exponent, unit_exponent)),
    )


cdef vec get_zero_threshold(
    const Moments* moments, const SseEstimate* sse_estimate, int parameters, DoubleDouble a,
    DoubleDouble* unexplained,
) noexcept nogil:
    """Return the fraction of Syy below which an SSE could be rounding error alone.

    Where the SSE was measured from the residuals, `unexplained` is set from it.
    """
    # Each merge has an unbiased error of about 2**-100. The accuracy bound allows at most 2**-77.
    cdef vec max_ratio = splat(scalar_power_of_two(-77))
    cdef vec threshold = mul_scalar(sqrt(moments.count), scalar_power_of_two(-98))
    if sse_estimate != NULL:
        threshold = add(threshold, sse_estimate.relative_error)
    threshold = where(
        mask_and(less(threshold, max_ratio), less(splat(parameters), moments.count)),
        threshold,
        max_ratio,
    )
    if sse_estimate == NULL or not any_lane(sse_estimate.measured_mask):
        return threshold
    cdef DoubleDouble measured = renormalize(
        dd_mul_double(dd_mul(a, moments.weight), rescale_sse(moments, sse_estimate))
    )
    unexplained[0] = dd_where(sse_estimate.measured_mask, measured, unexplained[0])
    return where(sse_estimate.measured_mask, splat(scalar_power_of_two(-170)), threshold)


cdef inline void solve_line(
    const Moments* moments, int field_mask, int parameters, FitVector* fit, bint scaled,
    const SseEstimate* sse_estimate,
) noexcept nogil:
    """Fill the fields of a line through the mean. a, b and c are Sxx, Sxy and Syy times weight."""
    cdef vec* out = fit.fields
    cdef DoubleDouble weight = moments.weight
    cdef DoubleDouble a = centre_products(
        moments.x.squares, moments.x.total, moments.x.total, weight
    )
    cdef DoubleDouble b = centre_products(moments.cross, moments.x.total, moments.y.total, weight)
    cdef vec inverse_a = div(one(), a.high)
    cdef vec slope_exponent = sub(moments.y.exponent, moments.x.exponent)
    cdef DoubleDouble slope = dd_div_by_reciprocal(b, a, inverse_a)
    out[SLOPE] = scalb_if(dd_to_double(slope), slope_exponent, scaled)
    if not field_mask & SYY_DEPENDENT_FIELDS:
        return

    cdef DoubleDouble c = centre_products(
        moments.y.squares, moments.y.total, moments.y.total, weight
    )
    cdef DoubleDouble ac = dd_mul(a, c), bb = dd_mul(b, b)
    cdef DoubleDouble unexplained = dd_sub(ac, bb)
    cdef mask is_exact_fit = less_equal(
        unexplained.high, mul_scalar(ac.high, scalar_power_of_two(-77))
    )
    cdef DoubleDouble refined
    cdef vec threshold
    if any_lane(is_exact_fit) or (sse_estimate != NULL and any_lane(sse_estimate.measured_mask)):
        refined = unexplained
        threshold = get_zero_threshold(moments, sse_estimate, parameters, a, &refined)
        is_exact_fit = less_equal(refined.high, mul(ac.high, threshold))
        unexplained = dd_where(is_exact_fit, to_dd(zero()), refined)
    cdef vec df = add_scalar(moments.count, -parameters)
    df = where(less(zero(), df), df, splat(NAN))
    if field_mask & 1 << RVALUE:
        out[RVALUE] = dd_to_double(dd_divide(b, dd_sqrt(ac)))
    cdef vec signed_z
    if field_mask & (1 << SIGNED_T2_PER_DF | 1 << PVALUE):
        # As in SciPy, 1 - r**2 counts as at least 2e-20.
        signed_z = dd_to_double(dd_divide(bb, unexplained))
        signed_z = where(less(signed_z, splat(5e19)), signed_z, splat(5e19))
        signed_z = where(less(b.high, zero()), negate(signed_z), signed_z)
        out[SIGNED_T2_PER_DF] = nan_where(mask_or(is_zero(c.high), is_nan(df)), signed_z)

    cdef vec inverse_weight = div(one(), weight.high)
    cdef DoubleDouble stderr, x_variance, sse
    cdef ScaledMean x, y
    if field_mask & (1 << STDERR | 1 << INTERCEPT_STDERR):
        stderr = dd_div_by_reciprocal(dd_sqrt(dd_divide(unexplained, to_dd(df))), a, inverse_a)
        out[STDERR] = scalb_if(dd_to_double(stderr), slope_exponent, scaled)
    if field_mask & (1 << SSE | 1 << RESIDUAL_STD):
        sse = dd_div_by_reciprocal(unexplained, dd_mul(a, weight), mul(inverse_a, inverse_weight))
        out[SSE] = scalb_if(
            dd_to_double(sse), muladd(moments.y.exponent, splat(2), moments.weight_exponent), scaled
        )
        out[RESIDUAL_STD] = scalb_if(
            sqrt(div(dd_to_double(sse), df)),
            muladd(moments.weight_exponent, splat(0.5), moments.y.exponent),
            scaled,
        )
    if field_mask & 1 << X_STD:
        out[X_STD] = scalb_if(div(sqrt(a.high), weight.high), moments.x.exponent, scaled)
    if field_mask & 1 << SQRT_WEIGHT:
        out[SQRT_WEIGHT] = scalb_if(
            sqrt(weight.high), mul_scalar(moments.weight_exponent, 0.5), scaled
        )
    if not field_mask & MEAN_DEPENDENT_FIELDS:
        return

    x = compute_mean(&moments.x, weight, inverse_weight, scaled)
    y = compute_mean(&moments.y, weight, inverse_weight, scaled)
    out[X_MEAN] = scalb_if(x.value.high, x.exponent, scaled)
    out[Y_MEAN] = scalb_if(y.value.high, y.exponent, scaled)
    out[X_MEAN_LOW] = scalb_if(x.value.low, x.exponent, scaled)
    out[Y_MEAN_LOW] = scalb_if(y.value.low, y.exponent, scaled)
    solve_intercept(moments, &x, &y, slope, c.high, is_exact_fit, fit, scaled)
    if field_mask & 1 << INTERCEPT_STDERR:
        x_variance = dd_div_by_reciprocal(
            a, dd_mul(weight, weight), mul(inverse_weight, inverse_weight)
        )
        x_variance = dd_scalb_if(
            x_variance, mul_scalar(sub(moments.x.exponent, x.exponent), 2), scaled
        )
        out[INTERCEPT_STDERR] = scalb_if(
            dd_to_double(
                dd_mul(stderr, dd_sqrt(dd_add_unnormalized(x_variance, dd_mul(x.value, x.value))))
            ),
            add(slope_exponent, x.exponent),
            scaled,
        )


cdef inline mask is_axis_in_range(const AxisMoments* axis) noexcept nogil:
    cdef mask in_range = less(absolute(axis.origin.high), splat(UNSCALED_LIMIT))
    return mask_and(
        in_range, is_zero_or_in_range(axis.squares.high, UNSCALED_LIMIT * UNSCALED_LIMIT)
    )


cdef inline mask has_sums_in_range(const Moments* moments) noexcept nogil:
    cdef mask in_range = mask_and(
        mask_and(is_unscaled(moments), is_zero_or_in_range(moments.weight.high, UNSCALED_LIMIT)),
        mask_and(is_axis_in_range(&moments.x), is_axis_in_range(&moments.y)),
    )
    return mask_or(in_range, is_nan(moments.cross.high))


cdef void solve_at_any_scale(
    Moments* moments, int field_mask, int parameters, FitVector* fit,
    const SseEstimate* sse_estimate,
) noexcept nogil:
    """Solve sums of any magnitude. Scaling by powers of two is exact, so it changes no bit."""
    cdef Moments normalized
    if all_lanes(has_sums_in_range(moments)):
        solve_line(moments, field_mask, parameters, fit, scaled=False, sse_estimate=sse_estimate)
    else:
        normalized = moments[0]
        normalize_moments(&normalized)
        solve_line(&normalized, field_mask, parameters, fit, scaled=True, sse_estimate=sse_estimate)


cdef inline void reflect_through_origin(Moments* moments) noexcept nogil:
    """Set the mean to (0, 0) and keep the sums of products, as adding reflected points would."""
    move_origin(moments, to_dd(zero()), to_dd(zero()))
    moments.x.total = moments.y.total = to_dd(zero())


cdef void solve_about_mean(const Moments* moments, FitVector* fit) noexcept nogil:
    """Fill the fields of `CENTRED_FIELDS`. For a constant x the unconstrained slope is taken as 0.
    """
    cdef Moments adjusted = moments[0]
    cdef mask constant = is_zero(moments.x.squares.high)
    adjusted.x.squares = dd_where(constant, moments.weight, moments.x.squares)
    solve_at_any_scale(
        &adjusted, MEAN_FIELDS | 1 << X_STD | 1 << SSE, parameters=2, fit=fit, sse_estimate=NULL
    )
    fit.fields[X_STD] = where(constant, zero(), fit.fields[X_STD])
    fit.fields[UNCONSTRAINED_SLOPE], fit.fields[UNCONSTRAINED_SSE] = (
        fit.fields[SLOPE], fit.fields[SSE]
    )


cdef void solve_through_origin(
    Moments* moments, int field_mask, FitVector* fit, const SseEstimate* sse_estimate
) noexcept nogil:
    if field_mask & CENTRED_FIELDS:
        solve_about_mean(moments, fit)
    reflect_through_origin(moments)
    solve_at_any_scale(
        moments,
        field_mask & ~(CENTRED_FIELDS | MEAN_DEPENDENT_FIELDS),
        parameters=1,
        fit=fit,
        sse_estimate=sse_estimate,
    )
    fit.fields[INTERCEPT] = fit.fields[INTERCEPT_STDERR] = zero()


cdef inline void set_status(
    const Moments* moments, const FitSpec* spec, int field_mask, FitVector* fit
) noexcept nogil:
    """Set the status of each lane, and set its undefined fields to NaN."""
    cdef vec nobs = (
        moments.count if spec.omit_missing else add(moments.count, moments.missing_count)
    )
    cdef mask has_nan = less(moments.count, nobs)
    cdef mask below_min_count = less(nobs, splat(spec.min_count))
    cdef mask too_few = less(moments.count, splat(count_parameters(spec)))
    cdef mask infinite = is_nan(moments.cross.high)
    cdef mask empty = mask_or(
        mask_or(has_nan, below_min_count), mask_or(infinite, is_zero(moments.count))
    )
    cdef mask no_line = mask_or(empty, mask_or(too_few, is_zero(moments.x.squares.high)))
    cdef int field, failed_bits = mask_to_bits(no_line)
    fit.fields[NOBS] = nobs
    fit.fields[MISSING_COUNT] = moments.missing_count if spec.omit_missing else zero()
    fit.failed_lanes = 0
    fit.undefined_lanes = mask_to_bits(
        mask_or(has_nan, mask_or(below_min_count, is_zero(moments.count)))
    )
    if not failed_bits:
        return
    fit.fields[SLOPE] = nan_where(no_line, fit.fields[SLOPE])
    if field_mask & SYY_DEPENDENT_FIELDS:
        for field in range(SLOPE + 1, FIELD_COUNT):
            if field_mask & SYY_DEPENDENT_FIELDS & 1 << field:
                fit.fields[field] = nan_where(
                    empty if MEAN_FIELDS & 1 << field else no_line, fit.fields[field]
                )
    fit.status[HAS_NAN] = mask_to_bits(has_nan)
    failed_bits &= ~mask_to_bits(mask_or(has_nan, below_min_count))
    fit.failed_lanes = failed_bits | fit.status[HAS_NAN]
    fit.status[TOO_SHORT] = (
        failed_bits & mask_to_bits(mask_and(too_few, is_zero(moments.missing_count)))
    )
    fit.status[SHORT_AFTER_OMITTING] = (
        failed_bits & mask_to_bits(mask_and_not(too_few, is_zero(moments.missing_count)))
    )
    fit.status[INFINITE] = failed_bits & mask_to_bits(mask_and_not(infinite, too_few))
    fit.status[VERTICAL] = failed_bits & ~mask_to_bits(mask_or(infinite, too_few))
    fit.status[TOO_SHORT_FOR_ERRORS] = 0


cdef inline DoubleDouble splat_factor(const double* factor) noexcept nogil:
    return dd(splat(factor[0]), splat(factor[1]))


cdef void finish_moments(
    Moments* moments, const FitSpec* spec, const SseEstimate* sse_estimate, FitVector* fit
) noexcept nogil:
    """Fill the requested fields and the status. This overwrites `moments`."""
    cdef int parameters = count_parameters(spec)
    if spec.x_factor[0] != 1:
        scale_x(moments, splat_factor(spec.x_factor))
    if spec.through_origin:
        solve_through_origin(moments, spec.field_mask, fit, sse_estimate)
    else:
        solve_at_any_scale(moments, spec.field_mask, parameters, fit, sse_estimate)
    if spec.field_mask & 1 << PVALUE:
        fit.fields[PVALUE] = compute_t_p_value(
            fit.fields[SIGNED_T2_PER_DF], add_scalar(moments.count, -parameters), spec.alternative
        )
    set_status(moments, spec, spec.field_mask, fit)


cdef inline void finish_slope(Moments* moments, const FitSpec* spec, FitVector* fit) noexcept nogil:
    """Finish only the slope. The sums must be unscaled, and the line not through the origin."""
    if spec.x_factor[0] != 1:
        scale_x(moments, splat_factor(spec.x_factor))
    solve_line(moments, 1 << SLOPE, parameters=2, fit=fit, scaled=False, sse_estimate=NULL)
    set_status(moments, spec, 1 << SLOPE, fit)
