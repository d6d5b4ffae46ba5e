# Finish a fit under any error model. `finish_moments` gives the line, with the standard errors of
# independent points. The other models replace or scale those here.

cdef extern from *:
    const double NORMAL_DF "1606938044258990275541962092341162602522202993782792835301376.0"

# With these 2**200 degrees of freedom, Student's t is the normal distribution to all digits.
DF_OF_NORMAL = NORMAL_DF


cdef void use_known_sigmas(const FitSpec* spec, FitVector* fit) noexcept nogil:
    """Take the errors from the weights, which are exactly 1 / sigma**2, and not from the SSE."""
    cdef vec* out = fit.fields
    cdef vec spread = out[X_STD]
    if spec.through_origin:
        spread = hypot3(spread, out[X_MEAN], zero())
    out[PIVOT_STDERR], out[PIVOT_SHIFT] = div(one(), out[SQRT_WEIGHT]), zero()
    out[STDERR] = div(out[PIVOT_STDERR], spread)
    cdef vec z = div(out[SLOPE], out[STDERR])
    out[SIGNED_T2_PER_DF] = mul(mul_scalar(z, 1 / NORMAL_DF), absolute(z))


cdef inline mask flag_too_few_points(const FitSpec* spec, vec count, FitVector* fit) noexcept nogil:
    """Return the lanes that have a line but too few points for its errors, and set that status."""
    cdef int min_count = MIN_AR1_POINTS if spec.pass_kind == AR1 else count_parameters(spec) + 1
    cdef mask too_few = less(count, splat(min_count))
    if not fit.failed_lanes:
        memset(fit.status, 0, sizeof(fit.status))
    fit.status[TOO_SHORT_FOR_ERRORS] = (
        mask_to_bits(too_few) & ~(fit.failed_lanes | fit.undefined_lanes)
    )
    fit.failed_lanes |= fit.status[TOO_SHORT_FOR_ERRORS]
    return too_few


cdef void inflate_errors(
    const FitSpec* spec, const SerialResults* results, vec count, FitVector* fit
) noexcept nogil:
    """Scale the standard errors by the variance inflation in `results`."""
    cdef vec* out = fit.fields
    cdef vec residual_df = add_scalar(count, -count_parameters(spec))
    cdef mask undefined = mask_or(flag_too_few_points(spec, count, fit), is_nan(out[SLOPE]))
    # An exact fit has standard errors of zero, and its residuals are only rounding errors.
    cdef mask has_residuals = less(zero(), out[RESIDUAL_STD])
    cdef vec slope = nan_where(undefined, where(has_residuals, results.inflation.slope, one()))
    cdef vec level = nan_where(undefined, where(has_residuals, results.inflation.level, one()))
    cdef vec mixed = zero_unless(has_residuals, results.inflation.mixed)
    out[DF] = nan_where(undefined, where(has_residuals, results.df, residual_df))
    out[AUTOCORRELATION] = where(
        mask_and_not(has_residuals, undefined), results.autocorrelation, splat(NAN)
    )
    out[DATE_ORDER] = results.date_order
    out[STDERR] = mul(out[STDERR], sqrt(slope))
    out[SIGNED_T2_PER_DF] = div(mul(out[SIGNED_T2_PER_DF], div(residual_df, out[DF])), slope)

    # The variance of the fitted y is smallest at the x where it is uncorrelated with the slope.
    cdef vec pivot_ratio = zero_unless(less(zero(), slope), div(mixed, slope))
    level = submul(level, mixed, pivot_ratio)
    level = where(less(level, zero()), zero(), level)
    out[PIVOT_STDERR] = mul(div(out[RESIDUAL_STD], out[SQRT_WEIGHT]), sqrt(level))
    pivot_ratio = add(pivot_ratio, zero_unless(has_residuals, results.pivot_offset))
    out[PIVOT_SHIFT] = negate(mul(pivot_ratio, out[X_STD]))


cdef void finish_with_errors(
    Moments* moments, const FitSpec* spec, const SseEstimate* sse_estimate,
    const ResidualPass* residual_pass, FitVector* fit,
) noexcept nogil:
    """Call `finish_moments`, and apply the error model: known, AR(1) or HAC."""
    cdef vec* out = fit.fields
    cdef vec count = moments.count, test_df = splat(NORMAL_DF)
    cdef FitSpec independent = spec[0]
    independent.field_mask = (
        ALL_FIELDS & ~(1 << PVALUE | UNCONSTRAINED_FIELDS) | spec.field_mask & UNCONSTRAINED_FIELDS
    )
    finish_moments(moments, &independent, sse_estimate, fit)
    if spec.known_sigmas:
        use_known_sigmas(spec, fit)
    else:
        inflate_errors(spec, &residual_pass.results, count, fit)
        test_df = out[DF]
    if spec.through_origin:
        out[PIVOT_STDERR], out[PIVOT_SHIFT] = nan_where(is_nan(out[STDERR]), zero()), zero()
    else:
        out[INTERCEPT_STDERR] = hypot3(
            out[PIVOT_STDERR], mul(out[STDERR], add(out[X_MEAN], out[PIVOT_SHIFT])), zero()
        )
    if spec.field_mask & 1 << PVALUE:
        out[PVALUE] = compute_t_p_value(out[SIGNED_T2_PER_DF], test_df, spec.alternative)


cdef inline void finish_fit(
    Moments* moments, const FitSpec* spec, ResidualPass* residual_pass, FitVector* fit
) noexcept nogil:
    """Finish fits with the results of their residual pass. `residual_pass` is NULL if there was
    none.
    """
    cdef SseEstimate measured_sse
    cdef const SseEstimate* sse_estimate = get_measured_sse(residual_pass, &measured_sse)
    if spec.known_sigmas or (is_serial(spec) and residual_pass != NULL):
        finish_with_errors(moments, spec, sse_estimate, residual_pass, fit)
    else:
        finish_moments(moments, spec, sse_estimate, fit)
