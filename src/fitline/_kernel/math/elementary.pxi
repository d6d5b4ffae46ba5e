# Vector log1p, exp and hypot, each accurate to about one ulp.

# ln 2 in two parts. The first has 32 bits, so its product with an exponent is exact.
cdef extern from *:
    const double LN2_HIGH "0.69314718036912381649017333984375"
    const double LN2_LOW "1.9082149292705878161e-10"


cdef inline vec evaluate_cubic(
    vec x, vec x_squared, double a, double b, double c, double d
) noexcept nogil:
    """Return a + bx + cx**2 + dx**3 by Estrin's scheme, which has lower latency than Horner's."""
    return muladd(muladd(x, splat(d), splat(c)), x_squared, muladd(x, splat(b), splat(a)))


cdef inline vec vector_log1p(vec z) noexcept nogil:
    """Return log(1 + z) for z from 0 to 1e300."""
    cdef DoubleDouble one_plus_z = two_sum(one(), z)
    cdef vec k = get_exponent(mul_scalar(one_plus_z.high, 1.4142135623730951))
    cdef vec scale = power_of_two(negate(k))
    # 1 + z = 2**k * (1 + f), and log(1 + f) = 2 atanh(s) with |s| < 0.172.
    cdef vec f = muladd(one_plus_z.low, scale, muladd(one_plus_z.high, scale, splat(-1)))
    cdef vec s = div(f, add_scalar(f, 2))
    cdef vec s2 = mul(s, s)
    cdef vec s4 = mul(s2, s2)
    cdef vec s8 = mul(s4, s4)
    cdef vec series = muladd(s2, splat(2.0 / 21), splat(2.0 / 19))
    series = muladd(series, s8, evaluate_cubic(s2, s4, 2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17))
    series = muladd(series, s8, evaluate_cubic(s2, s4, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9))
    # 2s = f - s*f, which leaves the rounding of s in a small term only.
    cdef vec correction = muladd(s, mulsub(series, s2, f), mul_scalar(k, LN2_LOW))
    return muladd(k, splat(LN2_HIGH), add(f, correction))


cdef inline vec exp_negative(vec a) noexcept nogil:
    """Return exp(-a) for a >= 0."""
    a = minimum(a, splat(800))
    cdef vec k = round_to_integer(mul_scalar(a, 1.4426950408889634))
    cdef vec r = muladd(k, splat(LN2_LOW), mulsub(k, splat(LN2_HIGH), a))
    cdef vec r2 = mul(r, r)
    cdef vec r4 = mul(r2, r2)
    cdef vec series = evaluate_cubic(
        r, r2, 1 / 3628800.0, 1 / 39916800.0, 1 / 479001600.0, 1 / 6227020800.0
    )
    series = muladd(
        series, r4, evaluate_cubic(r, r2, 1 / 720.0, 1 / 5040.0, 1 / 40320.0, 1 / 362880.0)
    )
    series = muladd(series, r4, evaluate_cubic(r, r2, 1 / 2.0, 1 / 6.0, 1 / 24.0, 1 / 120.0))
    cdef vec value = mul(add_scalar(muladd(series, r2, r), 1), power_of_two(sub(splat(200), k)))
    # Scaling in two steps reaches the subnormals.
    return mul_scalar(value, scalar_power_of_two(-200))


cdef inline vec exp2_negative(vec exponent) noexcept nogil:
    """Return 2**-exponent."""
    return exp_negative(mul_scalar(exponent, LN2_HIGH + LN2_LOW))


cdef inline vec hypot3(vec a, vec b, vec c) noexcept nogil:
    """Return sqrt(a**2 + b**2 + c**2), without intermediate overflow."""
    cdef vec exponent = get_exponent(maximum(absolute(a), maximum(absolute(b), absolute(c))))
    exponent = clip(exponent, -1022, 1022)
    cdef vec scale = power_of_two(negate(exponent))
    a, b, c = mul(a, scale), mul(b, scale), mul(c, scale)
    return mul(sqrt(muladd(a, a, muladd(b, b, mul(c, c)))), power_of_two(exponent))
