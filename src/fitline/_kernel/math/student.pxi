# Student's t distribution for vectors, with any positive degrees of freedom.
#
# The argument is z = t**2 / df = r**2 / (1 - r**2). With a = df / 2, both tails together
# are the incomplete beta function I(1 / (1 + z); a, 1/2). Near the centre a power series gives its
# complement, and elsewhere Gauss's continued fraction gives it directly.
# All terms of both are positive. No lane's result depends on another lane.

cdef enum:
    # From this df on, the asymptotic series for 1 / B(a, 1/2) is exact in doubles.
    TABULATED_DF_LIMIT = 64
    SERIES_TERM_COUNT = 64  # The boundary of the central region needs 45.
    # The truncation error is 2e-14 at the boundary of the central region, and smaller outside it.
    FRACTION_DEPTH = 32

cdef extern from *:
    const double ONE_OVER_PI "0.31830988618379067154"
    # Below this df the continued fraction overflows, and p is 1 to four digits.
    const double MIN_DF "1e-6"
    const double MAX_T "1e140"  # A larger quantile is reported as infinite.

cdef enum Alternative:
    TWO_SIDED
    LESS
    GREATER

ctypedef struct Tails:
    vec tail  # P(|T| > t)
    vec central_mass  # P(|T| < t)
    vec density  # the derivative of `central_mass` with respect to log t
    # Outside the central region, `tail` is factor * exp(-negative_log_kernel).
    vec negative_log_kernel
    vec factor

cdef double INVERSE_BETA[TABULATED_DF_LIMIT]
cdef double SERIES_SLOPE[SERIES_TERM_COUNT]
cdef double SERIES_BASE[SERIES_TERM_COUNT]
cdef double FRACTION_LINEAR[FRACTION_DEPTH + 1]
cdef double FRACTION_QUADRATIC[FRACTION_DEPTH + 1]


cdef void fill_student_tables() noexcept nogil:
    cdef DoubleDouble value
    cdef int first_df, df, n
    for first_df in range(1, 3):
        # B(1/2, 1/2) = pi, B(1, 1/2) = 2 and B(a + 1, 1/2) = B(a, 1/2) * a / (a + 1/2).
        value = to_dd(splat(ONE_OVER_PI if first_df == 1 else 0.5))
        for df in range(first_df, TABULATED_DF_LIMIT, 2):
            INVERSE_BETA[df] = get_lane(dd_to_double(value), 0)
            value = dd_divide(dd_mul_double(value, splat(df + 1)), to_dd(splat(df)))
    for n in range(SERIES_TERM_COUNT):
        SERIES_SLOPE[n] = 1 / (2.0 * n + 3)
        SERIES_BASE[n] = (2.0 * n + 1) / (2.0 * n + 3)
    for n in range(FRACTION_DEPTH + 1):
        FRACTION_LINEAR[n] = n
        FRACTION_QUADRATIC[n] = n * (n - 1)


fill_student_tables()


cdef inline vec expand_inverse_beta(vec df, vec inverse_df) noexcept nogil:
    # The series expands Gamma(a + 1/2) / (Gamma(a) sqrt(a)) in powers of 1 / df.
    cdef vec square = mul(inverse_df, inverse_df)
    cdef vec series = muladd(
        evaluate_cubic(
            inverse_df, square, -399 / 8192.0, 869 / 65536.0, 39325 / 262144.0, -334477 / 8388608.0
        ),
        mul(square, square),
        evaluate_cubic(inverse_df, square, -1 / 4.0, 1 / 32.0, 5 / 128.0, -21 / 2048.0),
    )
    cdef vec leading = sqrt(mul_scalar(df, 0.5 * ONE_OVER_PI))
    return muladd(mul(series, inverse_df), leading, leading)


cdef vec recur_inverse_beta(vec df) noexcept nogil:
    """Return 1 / B(df/2, 1/2) for a small fractional df, by recurrence from df +
    `TABULATED_DF_LIMIT`.
    """
    cdef vec numerator = one(), denominator = one()
    for _ in range(TABULATED_DF_LIMIT // 2):
        numerator, denominator = mul(numerator, df), mul(denominator, add_scalar(df, 1))
        df = add_scalar(df, 2)
    return mul(div(numerator, denominator), expand_inverse_beta(df, div(one(), df)))


cdef inline vec compute_inverse_beta(vec df, vec inverse_df) noexcept nogil:
    """Return 1 / B(df/2, 1/2)."""
    cdef double values[LANES]
    cdef int lane
    cdef mask small = mask_and(less(zero(), df), less(df, splat(TABULATED_DF_LIMIT)))
    cdef mask tabulated = mask_and(small, equal(df, round_to_integer(df)))
    cdef vec result = zero()
    if any_lane(tabulated):
        store(values, zero_unless(tabulated, df))
        if all_lanes(equal(df, splat(values[0]))):
            return splat(INVERSE_BETA[<int>values[0]])
        for lane in range(LANES):
            values[lane] = INVERSE_BETA[<int>values[lane]]
        result = load(values)
    if any_lane(mask_and_not(small, tabulated)):
        result = where(tabulated, result, recur_inverse_beta(where(small, df, one())))
    return where(small, result, expand_inverse_beta(df, inverse_df))


cdef inline vec sum_central_series(vec r2, vec df) noexcept nogil:
    """Return 2F1(a + 1/2, 1; 3/2; r**2). The series stops when a term cannot change the sum."""
    cdef vec scaled = mul(r2, df), term = one(), total = one()
    cdef int n
    for n in range(SERIES_TERM_COUNT):
        term = mul(term, muladd(scaled, splat(SERIES_SLOPE[n]), mul_scalar(r2, SERIES_BASE[n])))
        total = add(total, term)
        if n % 4 == 3 and not any_lane(less(mul_scalar(total, scalar_power_of_two(-54)), term)):
            break
    return total


cdef inline vec evaluate_tail_fraction(vec inverse_t2, vec inverse_df) noexcept nogil:
    """Return 2F1(1/2, 1; a + 1; -1/z) = 1 / (d0 + e1 / (d1 + e2 / ...)), by backward recurrence.

    Here d[n] = 1 + 2n / df and e[n] = n (1 + (n - 1) / df) / t**2.
    """
    cdef vec quadratic_step = mul(inverse_t2, inverse_df), d_step = mul_scalar(inverse_df, 2)
    cdef double last_index = FRACTION_DEPTH + 0.5
    # The truncated remainder is approximated by the fixed point of one more step.
    cdef vec half = muladd(inverse_df, splat(FRACTION_DEPTH), splat(0.5))
    cdef vec e = muladd(
        quadratic_step, splat(last_index * (last_index - 1)), mul_scalar(inverse_t2, last_index)
    )
    cdef vec denominator = add(half, sqrt(muladd(half, half, e))), numerator = one(), d
    cdef int n
    for n in range(FRACTION_DEPTH, 0, -1):
        d = muladd(d_step, splat(FRACTION_LINEAR[n - 1]), one())
        e = muladd(
            quadratic_step, splat(FRACTION_QUADRATIC[n]), mul_scalar(inverse_t2, FRACTION_LINEAR[n])
        )
        denominator, numerator = muladd(d, denominator, mul(e, numerator)), denominator
    return div(numerator, denominator)


cdef Tails compute_student_tails(vec z, vec df) noexcept nogil:
    """Return P(|T| < t) and P(|T| > t), for a finite z >= 0 and df >= `MIN_DF`."""
    cdef Tails tails
    cdef vec t2 = mul(z, df), inverse_df = div(one(), df), r2 = div(z, add_scalar(z, 1))
    # In the central region `tail` exceeds 0.008, so 1 - central_mass loses fewer than 7 bits.
    cdef mask central = mask_and(less(t2, splat(7)), less(z, splat(0.4)))
    cdef vec inverse_t2, central_mass = zero(), tail = zero()
    tails.negative_log_kernel = mul(mul_scalar(df, 0.5), vector_log1p(z))
    tails.factor = mul(mul_scalar(compute_inverse_beta(df, inverse_df), 2), sqrt(r2))
    tails.density = mul(exp_negative(tails.negative_log_kernel), tails.factor)
    if any_lane(central):
        central_mass = mul(tails.density, sum_central_series(zero_unless(central, r2), df))
    if not all_lanes(central):
        inverse_t2 = div(one(), where(central, splat(7), t2))
        tail = mul(evaluate_tail_fraction(inverse_t2, inverse_df), add(inverse_t2, inverse_df))
        tails.factor, tail = mul(tails.factor, tail), mul(tails.density, tail)
    tails.central_mass = where(central, central_mass, sub(one(), tail))
    tails.tail = where(central, sub(one(), central_mass), tail)
    return tails


cdef inline Tails compute_valid_tails(mask valid, vec signed_z, vec df) noexcept nogil:
    cdef vec z = minimum(zero_unless(valid, absolute(signed_z)), splat(1e300))
    return compute_student_tails(z, where(valid, maximum(df, splat(MIN_DF)), one()))


cdef inline mask matches_alternative(vec signed_z, Alternative alternative) noexcept nogil:
    """Return the lanes whose slope has the sign of the one-sided `alternative`."""
    return less(signed_z, zero()) if alternative == LESS else less(zero(), signed_z)


cdef inline vec compute_t_p_value(vec signed_z, vec df, Alternative alternative) noexcept nogil:
    """Return the p-value for a z that carries the sign of the slope. A NaN gives NaN."""
    cdef mask valid = mask_and(ordered(signed_z, signed_z), less(zero(), df))
    cdef vec p = compute_valid_tails(valid, signed_z, df).tail
    if alternative != TWO_SIDED:
        p = mul_scalar(p, 0.5)
        p = where(matches_alternative(signed_z, alternative), p, sub(one(), p))
    return where(valid, p, splat(NAN))


cdef inline vec vector_log(vec ratio) noexcept nogil:
    cdef mask exceeds_one = less(one(), ratio)
    cdef vec magnitude = vector_log1p(add_scalar(where(exceeds_one, ratio, div(one(), ratio)), -1))
    return where(exceeds_one, magnitude, negate(magnitude))


cdef inline vec compute_log_probability(vec p, vec complement) noexcept nogil:
    return negate(vector_log1p(div(complement, maximum(p, splat(1e-300)))))


cdef vec compute_t_log_p_value(vec signed_z, vec df, Alternative alternative) noexcept nogil:
    """Return the natural logarithm of the p-value, accurate both near 0 and near 1."""
    cdef mask valid = mask_and(ordered(signed_z, signed_z), less(zero(), df))
    cdef Tails tails = compute_valid_tails(valid, signed_z, df)
    cdef vec half = mul_scalar(tails.tail, 0.5)
    cdef vec value = compute_log_probability(tails.tail, tails.central_mass)
    cdef mask tiny = less(tails.tail, splat(1e-200))
    value = where(
        tiny, sub(vector_log(where(tiny, tails.factor, one())), tails.negative_log_kernel), value
    )
    if alternative != TWO_SIDED:
        value = where(
            matches_alternative(signed_z, alternative),
            add_scalar(value, -(LN2_HIGH + LN2_LOW)),
            compute_log_probability(sub(one(), half), half),
        )
    return where(valid, add_scalar(value, 0), splat(NAN))


cdef vec compute_student_quantile(double level, vec df) noexcept nogil:
    """Find the t with P(|T| < t) = level, by Newton's method on log probability against log t.

    It uses the smaller of the two probabilities. Both curves are concave, so the iteration
    converges monotonically after the first step.
    """
    cdef mask valid = less(zero(), df)
    cdef mask unconverged = valid
    df = where(valid, maximum(df, splat(MIN_DF)), one())
    cdef bint central = level < 0.5
    cdef double target = level if central else 1 - level
    # Below 1e-9 the quantile is proportional to the level, and z would soon underflow.
    cdef double level_scale = min(1.0, target * 1e9) if central else 1
    target /= level_scale
    cdef vec t = splat(target) if central else sqrt(mul_scalar(vector_log(splat(1 / target)), 2))
    cdef vec probability, step, factor
    cdef Tails tails
    for _ in range(60):
        tails = compute_student_tails(div(mul(t, t), df), df)
        probability = tails.central_mass if central else tails.tail
        step = mul(vector_log(div(probability, splat(target))), div(probability, tails.density))
        factor = exp_negative(absolute(step))
        if central:
            step = negate(step)
        t = where(unconverged, where(less(step, zero()), mul(t, factor), div(t, factor)), t)
        t = minimum(t, splat(MAX_T))
        unconverged = mask_and(unconverged, less(splat(1e-9), absolute(step)))
        if not any_lane(unconverged):
            break
    t = where(less(t, splat(MAX_T)), t, splat(INFINITY))
    return where(valid, mul_scalar(t, level_scale), splat(NAN))
