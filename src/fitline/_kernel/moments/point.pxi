# Single points: loaded from the planes of a tile, and merged one at a time.

ctypedef struct Point:
    DoubleDouble x
    DoubleDouble y
    vec weight  # 0 where the point is omitted
    vec count
    vec missing_count


cdef inline mask has_weight(vec x, vec y, vec weight) noexcept nogil:
    return mask_and(ordered(x, y), less(zero(), weight))


cdef inline DoubleDouble load_dd(const Plane* planes, int axis, Py_ssize_t row) noexcept nogil:
    cdef Plane low = planes[X_LOW + axis]
    return dd(load_row(planes[axis], row), zero() if low.data == NULL else load_row(low, row))


cdef inline Point load_point(const Plane* planes, Py_ssize_t row) noexcept nogil:
    cdef Point point
    point.x = load_dd(planes, X, row)
    point.y = load_dd(planes, Y, row)
    cdef vec weight = one() if planes[W].data == NULL else load_row(planes[W], row)
    cdef mask valid_mask = has_weight(point.x.high, point.y.high, weight)
    point.weight = zero_unless(valid_mask, weight)
    point.count = zero_unless(valid_mask, one())
    point.missing_count = where(mask_or(valid_mask, is_zero(weight)), zero(), one())
    return point


cdef void merge_point(Moments* total, const Point* point) noexcept nogil:
    """Add one point to `total` by a full merge, which is slow but accurate for any values."""
    cdef Moments moments
    cdef mask valid_mask = less(zero(), point.weight)
    clear_moments(&moments)
    moments.count = point.count
    moments.missing_count = point.missing_count
    moments.weight.high = mul(point.weight, choose_scale(point.weight, &moments.weight_exponent))
    moments.x.origin = dd_where(valid_mask, point.x, moments.x.origin)
    moments.y.origin = dd_where(valid_mask, point.y, moments.y.origin)
    moments.cross.high = add(
        mul_scalar(moments.x.origin.high, 0), mul_scalar(moments.y.origin.high, 0)
    )
    merge_moments(total, &moments)
