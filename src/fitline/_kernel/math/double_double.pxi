# Double-double arithmetic: a value is the unevaluated sum high + low, accurate to about 2**-104.
# The error-free transformations are those of Knuth (two_sum) and Dekker (fast_two_sum and the split
# product).

ctypedef struct DoubleDouble:
    vec high
    vec low


cdef inline DoubleDouble dd(vec high, vec low) noexcept nogil:
    cdef DoubleDouble a
    a.high = high
    a.low = low
    return a


cdef inline DoubleDouble to_dd(vec a) noexcept nogil:
    return dd(a, zero())


cdef inline vec dd_to_double(DoubleDouble a) noexcept nogil:
    return add(a.high, a.low)


cdef inline DoubleDouble fast_two_sum(vec a, vec b) noexcept nogil:
    """Return a + b exactly, given |a| >= |b|."""
    cdef vec total = add(a, b)
    return dd(total, add(sub(a, total), b))


cdef inline DoubleDouble two_sum(vec a, vec b) noexcept nogil:
    cdef vec total = add(a, b)
    cdef vec b_part = sub(total, a)
    return dd(total, add(sub(a, sub(total, b_part)), sub(b, b_part)))


cdef inline DoubleDouble two_difference(vec a, vec b) noexcept nogil:
    cdef vec total = sub(a, b)
    cdef vec b_part = sub(a, total)
    return dd(total, add(sub(a, add(total, b_part)), sub(b_part, b)))


cdef inline DoubleDouble two_difference_fused(vec a, vec b) noexcept nogil:
    """Compute `two_difference` on the multiply-add units, for loops that saturate the adders."""
    if not HAS_FMA:
        return two_difference(a, b)
    cdef vec minus_one = splat(-1), total = muladd(b, minus_one, a)
    cdef vec b_part = muladd(total, minus_one, a)
    cdef vec a_error = muladd(muladd(total, one(), b_part), minus_one, a)
    return dd(total, muladd(muladd(b, minus_one, b_part), one(), a_error))


cdef inline DoubleDouble veltkamp_split(vec a) noexcept nogil:
    """Split a into two halves of 26 bits, whose products are exact. This overflows past 2**996."""
    cdef vec scaled = mul_scalar(a, scalar_power_of_two(27) + 1)
    cdef vec high = sub(scaled, sub(scaled, a))
    return dd(high, sub(a, high))


cdef inline DoubleDouble two_product(vec a, vec b) noexcept nogil:
    cdef vec product = mul(a, b)
    if HAS_FMA:
        return dd(product, mulsub(a, b, product))
    cdef DoubleDouble p = veltkamp_split(a), q = veltkamp_split(b)
    cdef vec error = sub(mul(p.high, q.high), product)
    error = muladd(p.low, q.high, muladd(p.high, q.low, error))
    return dd(product, muladd(p.low, q.low, error))


cdef inline vec cancel_product(vec total, vec a, vec b) noexcept nogil:
    """Return total - a*b, where the two nearly cancel."""
    if HAS_FMA:
        return submul(total, a, b)
    cdef DoubleDouble product = two_product(a, b)
    return sub(sub(total, product.high), product.low)


cdef inline DoubleDouble dd_where(mask condition, DoubleDouble a, DoubleDouble b) noexcept nogil:
    return dd(where(condition, a.high, b.high), where(condition, a.low, b.low))


cdef inline DoubleDouble dd_scalb(DoubleDouble a, vec exponent) noexcept nogil:
    return dd(scalb(a.high, exponent), scalb(a.low, exponent))


cdef inline DoubleDouble renormalize(DoubleDouble a) noexcept nogil:
    """Make `high` the rounded value. Products and sign tests need this after cancellation.

    It is exact even then, because the remaining `high` is a multiple of the ulp of `low`.
    """
    return fast_two_sum(a.high, a.low)


cdef inline DoubleDouble dd_add_unnormalized(DoubleDouble a, DoubleDouble b) noexcept nogil:
    """Return a + b, not renormalized."""
    cdef DoubleDouble total = two_sum(a.high, b.high)
    return dd(total.high, add(a.low, add(total.low, b.low)))


cdef inline DoubleDouble dd_add_double(DoubleDouble a, vec b) noexcept nogil:
    cdef DoubleDouble total = two_sum(a.high, b)
    return dd(total.high, add(a.low, total.low))


cdef inline DoubleDouble dd_add(DoubleDouble a, DoubleDouble b) noexcept nogil:
    return renormalize(dd_add_unnormalized(a, b))


cdef inline DoubleDouble dd_sub_unnormalized(DoubleDouble a, DoubleDouble b) noexcept nogil:
    cdef DoubleDouble total = two_difference(a.high, b.high)
    return dd(total.high, add(total.low, sub(a.low, b.low)))


cdef inline DoubleDouble dd_sub(DoubleDouble a, DoubleDouble b) noexcept nogil:
    return renormalize(dd_sub_unnormalized(a, b))


cdef inline DoubleDouble dd_sub_accurate(DoubleDouble a, DoubleDouble b) noexcept nogil:
    """Return a - b, accurate to 2**-104 of the result even where the two nearly cancel."""
    return dd_add(two_difference(a.high, b.high), two_difference(a.low, b.low))


cdef inline DoubleDouble dd_mul_double(DoubleDouble a, vec b) noexcept nogil:
    cdef DoubleDouble product = two_product(a.high, b)
    return dd(product.high, muladd(a.low, b, product.low))


cdef inline DoubleDouble dd_mul(DoubleDouble a, DoubleDouble b) noexcept nogil:
    cdef DoubleDouble product = dd_mul_double(a, b.high)
    return dd(product.high, muladd(a.high, b.low, product.low))


cdef inline DoubleDouble dd_div_by_reciprocal(
    DoubleDouble a, DoubleDouble b, vec reciprocal
) noexcept nogil:
    """Return a / b, given an approximation of 1 / b, which several quotients can share."""
    cdef vec estimate = mul(a.high, reciprocal)
    cdef vec remainder = add(
        cancel_product(a.high, estimate, b.high), submul(a.low, estimate, b.low)
    )
    return dd(estimate, mul(remainder, reciprocal))


cdef inline DoubleDouble dd_divide(DoubleDouble a, DoubleDouble b) noexcept nogil:
    return dd_div_by_reciprocal(a, b, div(one(), b.high))


cdef inline DoubleDouble dd_sqrt(DoubleDouble a) noexcept nogil:
    cdef vec estimate = sqrt(a.high)
    cdef vec remainder = add(cancel_product(a.high, estimate, estimate), a.low)
    # 1e-300 prevents 0 / 0.
    return dd(estimate, div(remainder, muladd(estimate, splat(2), splat(1e-300))))
