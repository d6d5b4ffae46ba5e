# Moments: the sufficient statistics of a fit, in a mergeable form.
#
# With u = (x - x.origin) / 2**x.exponent, v likewise for y, and w = weight / 2**weight_exponent,
# the struct holds the sums of w, wu, wv, wuu, wuv and wvv. The lanes are independent.
#
# The origin stays within a few standard deviations of the mean, so that centring the sums cancels
# few bits. It equals the value of constant data, whose sums are then exactly zero. Exponents are
# zero for data within `UNSCALED_LIMIT` of 1, and the scaling code is then skipped.

ctypedef struct AxisMoments:
    # `low` is an integer: the digits of a 64-bit integer that do not fit in `high`.
    DoubleDouble origin
    vec exponent
    DoubleDouble total
    DoubleDouble squares

ctypedef struct Moments:
    vec count  # the number of points summed
    vec missing_count  # the number of points omitted for a NaN
    vec weight_exponent
    DoubleDouble weight
    AxisMoments x
    AxisMoments y
    DoubleDouble cross  # An infinite point makes this NaN.

cdef enum:
    MOMENTS_SIZE = 21  # the number of vectors in a Moments
    NO_EXPONENT = -10000  # The magnitude of zero, which is below that of any other value.

cdef extern from *:
    # Values within this factor of 1 need no scaling: `finish_moments` multiplies up to eight of
    # them.
    const double UNSCALED_LIMIT "1267650600228229401496703205376.0"  # 2**100


cdef inline void clear_moments(Moments* moments) noexcept nogil:
    cdef int i
    for i in range(MOMENTS_SIZE):
        (<vec*>moments)[i] = zero()


cdef inline void blend_moments(
    Moments* moments, mask condition, const Moments* other
) noexcept nogil:
    cdef int i
    for i in range(MOMENTS_SIZE):
        (<vec*>moments)[i] = where(condition, (<const vec*>other)[i], (<vec*>moments)[i])


cdef inline void read_lane_state(Moments* moments, int lane, const double* state) noexcept nogil:
    """Set one lane from a state: a Moments stored as MOMENTS_SIZE doubles."""
    cdef int i
    for i in range(MOMENTS_SIZE):
        (<double*>moments)[i * LANES + lane] = state[i]


cdef inline void write_lane_state(const Moments* moments, int lane, double* state) noexcept nogil:
    cdef int i
    for i in range(MOMENTS_SIZE):
        state[i] = (<const double*>moments)[i * LANES + lane]


cdef inline mask is_unscaled(const Moments* moments) noexcept nogil:
    return mask_and(
        is_zero(moments.weight_exponent),
        mask_and(is_zero(moments.x.exponent), is_zero(moments.y.exponent)),
    )


cdef inline vec get_magnitude(vec a, vec exponent) noexcept nogil:
    """Return approximately log2 of a * 2**exponent."""
    return where(is_zero(a), splat(NO_EXPONENT), add(get_exponent(a), exponent))


cdef inline vec get_weight_magnitude(const Moments* moments) noexcept nogil:
    """Return an exponent near that of the total weight. It is even, so square roots stay exact."""
    return mul_scalar(floor_half(get_magnitude(moments.weight.high, moments.weight_exponent)), 2)


cdef inline vec get_spread_magnitude(
    const Moments* moments, const AxisMoments* axis, vec weight_exponent
) noexcept nogil:
    """Return the exponent that would bring the sum of squares near 1, given that of the weights."""
    cdef vec magnitude = add(
        get_exponent(axis.squares.high), sub(moments.weight_exponent, weight_exponent)
    )
    return where(
        is_zero(axis.squares.high), splat(NO_EXPONENT), add(axis.exponent, floor_half(magnitude))
    )


cdef inline mask is_exponent_in_range(
    const Moments* moments, const AxisMoments* axis, vec exponent
) noexcept nogil:
    """Return the lanes whose sums can be rescaled to `exponent` without overflow or underflow."""
    cdef vec magnitude = sub(get_spread_magnitude(moments, axis, zero()), exponent)
    return mask_or(is_zero(axis.squares.high), is_between(magnitude, -150, 150))


cdef inline vec set_axis_exponent(
    AxisMoments* axis, vec exponent, vec weight_change
) noexcept nogil:
    cdef vec exponent_change = sub(axis.exponent, exponent)
    axis.exponent = exponent
    axis.total = dd_scalb(axis.total, add(weight_change, exponent_change))
    axis.squares = dd_scalb(axis.squares, muladd(exponent_change, splat(2), weight_change))
    return exponent_change


cdef void set_exponents(Moments* moments, vec weight, vec x, vec y) noexcept nogil:
    """Rescale the sums to new exponents."""
    cdef vec exponent_change = sub(moments.weight_exponent, weight)
    moments.weight_exponent = weight
    moments.weight = dd_scalb(moments.weight, exponent_change)
    x = set_axis_exponent(&moments.x, x, exponent_change)
    y = set_axis_exponent(&moments.y, y, exponent_change)
    moments.cross = dd_scalb(moments.cross, add(exponent_change, add(x, y)))


cdef void normalize_moments(Moments* moments) noexcept nogil:
    """Rescale so that the weight and both sums of squares are near 1."""
    cdef vec weight = get_weight_magnitude(moments)
    set_exponents(
        moments,
        weight,
        get_spread_magnitude(moments, &moments.x, weight),
        get_spread_magnitude(moments, &moments.y, weight),
    )


cdef inline DoubleDouble subtract_scaled(
    DoubleDouble a, DoubleDouble b, vec* exponent
) noexcept nogil:
    """Return (a - b) / 2**exponent, and set `exponent` so that this cannot overflow."""
    exponent[0] = zero_unless(
        less(splat(1e300), maximum(absolute(a.high), absolute(b.high))), splat(2)
    )
    return dd_sub_accurate(dd_scalb(a, negate(exponent[0])), dd_scalb(b, negate(exponent[0])))


cdef void rescale_for_move(
    Moments* moments, DoubleDouble x, DoubleDouble y, DoubleDouble* dx, DoubleDouble* dy
) noexcept nogil:
    """Rescale `moments` so that the offsets from the new origin are in range, and set dx and dy to
    them.
    """
    cdef vec x_exponent, y_exponent, weight = get_weight_magnitude(moments)
    dx[0] = subtract_scaled(moments.x.origin, x, &x_exponent)
    dy[0] = subtract_scaled(moments.y.origin, y, &y_exponent)
    set_exponents(
        moments,
        weight,
        maximum(
            get_spread_magnitude(moments, &moments.x, weight), get_magnitude(dx.high, x_exponent)
        ),
        maximum(
            get_spread_magnitude(moments, &moments.y, weight), get_magnitude(dy.high, y_exponent)
        ),
    )
    dx[0] = dd_scalb(dx[0], sub(x_exponent, moments.x.exponent))
    dy[0] = dd_scalb(dy[0], sub(y_exponent, moments.y.exponent))


cdef inline void shift_axis(
    AxisMoments* axis, DoubleDouble offset, DoubleDouble weight
) noexcept nogil:
    """Add `offset` to every u."""
    cdef DoubleDouble total = dd_add(axis.total, dd_mul(weight, offset))
    axis.squares = dd_add(axis.squares, dd_mul(offset, dd_add(axis.total, total)))
    axis.total = total


cdef void move_origin(Moments* moments, DoubleDouble x, DoubleDouble y) noexcept nogil:
    cdef DoubleDouble dx = dd_sub_accurate(moments.x.origin, x)
    cdef DoubleDouble dy = dd_sub_accurate(moments.y.origin, y)
    if all_lanes(mask_and(is_zero(dx.high), is_zero(dy.high))):
        return
    cdef mask in_range = mask_and(
        is_zero_or_in_range(dx.high, UNSCALED_LIMIT), is_zero_or_in_range(dy.high, UNSCALED_LIMIT)
    )
    if not all_lanes(mask_and(in_range, is_unscaled(moments))):
        rescale_for_move(moments, x, y, &dx, &dy)
    shift_axis(&moments.x, dx, moments.weight)
    moments.cross = dd_add(
        moments.cross, dd_add_unnormalized(dd_mul(dx, moments.y.total), dd_mul(dy, moments.x.total))
    )
    shift_axis(&moments.y, dy, moments.weight)
    moments.x.origin = x
    moments.y.origin = y


cdef inline mask is_off_centre(const AxisMoments* axis, vec weight, double ratio) noexcept nogil:
    """Return the lanes whose squares about the mean are under `ratio` of those about the origin."""
    cdef vec about_origin = mul(axis.squares.high, weight)
    return less(mul_scalar(about_origin, 1 - ratio), mul(axis.total.high, axis.total.high))


cdef inline DoubleDouble compute_new_origin(
    const AxisMoments* axis, vec weight, mask condition
) noexcept nogil:
    cdef vec offset = clip(scalb(div(axis.total.high, weight), axis.exponent), -1e308, 1e308)
    cdef DoubleDouble mean = two_sum(axis.origin.high, add(axis.origin.low, offset))
    return dd_where(condition, dd(mean.high, round_to_integer(mean.low)), axis.origin)


cdef inline void recentre_origin(Moments* moments) noexcept nogil:
    """Move each origin that is about four standard deviations from the mean, or more."""
    cdef vec weight = moments.weight.high
    cdef mask x = is_off_centre(&moments.x, weight, 1 / 16.0)
    cdef mask y = is_off_centre(&moments.y, weight, 1 / 16.0)
    if any_lane(mask_or(x, y)):
        move_origin(
            moments,
            compute_new_origin(&moments.x, weight, x),
            compute_new_origin(&moments.y, weight, y),
        )


cdef inline void add_sums(Moments* target, const Moments* source) noexcept nogil:
    """Add sums that have the same origin and exponents."""
    target.count = add(target.count, source.count)
    target.missing_count = add(target.missing_count, source.missing_count)
    target.weight = dd_add(target.weight, source.weight)
    target.x.total = dd_add(target.x.total, source.x.total)
    target.x.squares = dd_add(target.x.squares, source.x.squares)
    target.y.total = dd_add(target.y.total, source.y.total)
    target.y.squares = dd_add(target.y.squares, source.y.squares)
    target.cross = dd_add(target.cross, source.cross)


cdef void align_exponents(Moments* target, Moments* source) noexcept nogil:
    cdef vec weight = maximum(get_weight_magnitude(target), get_weight_magnitude(source))
    cdef vec x = maximum(
        get_spread_magnitude(target, &target.x, weight),
        get_spread_magnitude(source, &source.x, weight),
    )
    cdef vec y = maximum(
        get_spread_magnitude(target, &target.y, weight),
        get_spread_magnitude(source, &source.y, weight),
    )
    set_exponents(target, weight, x, y)
    set_exponents(source, weight, x, y)


cdef void merge_moments(Moments* target, Moments* source) noexcept nogil:
    """Add the points of `source` to `target`. This overwrites `source`.

    The operand with less weight moves to the origin of the other. That adds to its squares at most
    a small multiple of the combined sum of squares, so the relative error stays near 2**-100.
    """
    cdef vec source_weight = source.weight.high
    if not all_lanes(equal(target.weight_exponent, source.weight_exponent)):
        source_weight = scalb(source_weight, sub(source.weight_exponent, target.weight_exponent))
    cdef mask swapped = mask_or(
        less(mul_scalar(target.weight.high, 2), source_weight), is_zero(target.count)
    )
    cdef Moments previous
    if any_lane(swapped):
        previous = target[0]
        blend_moments(target, swapped, source)
        blend_moments(source, swapped, &previous)
    cdef mask empty = is_zero(source.count)
    source.x.origin = dd_where(empty, target.x.origin, source.x.origin)
    source.y.origin = dd_where(empty, target.y.origin, source.y.origin)
    move_origin(source, target.x.origin, target.y.origin)
    if not all_lanes(mask_and(is_unscaled(target), is_unscaled(source))):
        align_exponents(target, source)
    add_sums(target, source)
    recentre_origin(target)


cdef inline void merge_lanes_at(Moments* moments, int lane_distance) noexcept nogil:
    cdef Moments other
    cdef int i
    if lane_distance < LANES:
        for i in range(MOMENTS_SIZE):
            (<vec*>&other)[i] = swap_lanes((<vec*>moments)[i], lane_distance)
        merge_moments(moments, &other)


cdef void merge_lanes(Moments* moments) noexcept nogil:
    """Merge all lanes, and broadcast the result to every lane."""
    merge_lanes_at(moments, 4)
    merge_lanes_at(moments, 2)
    merge_lanes_at(moments, 1)


cdef inline void scale_weights(Moments* moments, vec factor) noexcept nogil:
    moments.weight, moments.cross = (
        dd_mul_double(moments.weight, factor), dd_mul_double(moments.cross, factor)
    )
    moments.x.total, moments.x.squares = (
        dd_mul_double(moments.x.total, factor), dd_mul_double(moments.x.squares, factor)
    )
    moments.y.total, moments.y.squares = (
        dd_mul_double(moments.y.total, factor), dd_mul_double(moments.y.squares, factor)
    )


cdef inline void scale_x(Moments* moments, DoubleDouble factor) noexcept nogil:
    """Multiply every x by a factor. The origin stays exact while it has under 106 bits."""
    moments.x.origin = renormalize(dd_mul(moments.x.origin, factor))
    moments.x.total = dd_mul(moments.x.total, factor)
    moments.x.squares = dd_mul(dd_mul(moments.x.squares, factor), factor)
    moments.cross = dd_mul(moments.cross, factor)
