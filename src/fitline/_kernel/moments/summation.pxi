# Select the summation method for a tile.


cdef vec shift_wide_integers(Tile* tile, int axis, Scratch* scratch) noexcept nogil:
    """Subtract the midpoint of their range from integers above 2**53, and return the midpoint.

    The differences are exact while the range is under 2**53.
    """
    cdef ValueRange value_range = make_empty_range()
    cdef vec low_total = zero(), midpoint
    cdef Point point
    cdef DoubleDouble value
    cdef mask valid_mask
    cdef Py_ssize_t row
    for row in range(tile.row_count):
        point = load_point(tile.planes, row)
        valid_mask = less(zero(), point.weight)
        value = point.x if axis == X else point.y
        extend_range(&value_range, value.high, valid_mask, skip_missing=True)
        low_total = add(low_total, zero_unless(valid_mask, absolute(value.low)))
    value_range = finalize_range(value_range, tile.pooled)
    if tile.pooled:
        low_total = reduce_lanes(add, low_total)
    midpoint = zero_unless(
        less(zero(), low_total), mul_scalar(add(value_range.low, value_range.high), 0.5)
    )
    for row in range(tile.row_count):
        value = load_dd(tile.planes, axis, row)
        scratch.shifted[axis][row] = add(sub(value.high, midpoint), value.low)
    tile.planes[axis] = make_plane(scratch.shifted[axis])
    tile.planes[X_LOW + axis].data = NULL
    return midpoint


cdef inline vec count_missing(const Tile* tile, vec valid_count) noexcept nogil:
    """Count the points that were omitted for a NaN, and not for a weight of 0."""
    cdef vec missing_count = sub(
        reduce_lanes(add, tile.point_counts) if tile.pooled else tile.point_counts, valid_count
    )
    cdef vec nonzero_count = splat(<double>tile.row_count)  # Rows of padding have weight 0 too.
    cdef Plane weights = tile.planes[W]
    cdef Py_ssize_t row
    if weights.data == NULL or all_lanes(is_zero(missing_count)):
        return missing_count
    for row in range(tile.row_count):
        nonzero_count = sub(nonzero_count, zero_unless(is_zero(load_row(weights, row)), one()))
    return sub(reduce_lanes(add, nonzero_count) if tile.pooled else nonzero_count, valid_count)


cdef void sum_tile(Tile* tile, bint same_x_next, Scratch* scratch, Moments* moments) noexcept nogil:
    """Compute the Moments of a tile. With `same_x_next`, the next tile has the same x and weights.
    """
    cdef bint wide_x = tile.planes[X_LOW].data != NULL, wide_y = tile.planes[Y_LOW].data != NULL
    cdef Plane x_plane = tile.planes[X]
    if scratch.has_cached_x and not wide_y:
        tile.planes[X] = scratch.x_plane
        if (
            sum_weighted_with_cached_x(tile, scratch, moments) if tile.weighted
            else sum_with_cached_x(tile, scratch, moments)
        ):
            moments.missing_count = zero()
            return
        tile.planes[X] = x_plane

    cdef bint can_speculate = (
        tile.single_series and (tile.weighted or tile.planes[W].data == NULL)
        and not (wide_x or wide_y)
        and all_lanes(equal(tile.point_counts, splat(TILE_ROWS)))
    )
    if can_speculate and not scratch.pending_scans and (
        sum_speculatively(tile, scratch, moments, weighted=True) if tile.weighted
        else sum_speculatively(tile, scratch, moments, weighted=False)
    ):
        return

    cdef vec x_midpoint = shift_wide_integers(tile, X, scratch) if wide_x else zero()
    cdef vec y_midpoint = shift_wide_integers(tile, Y, scratch) if wide_y else zero()
    cdef bint reusable
    if tile.weighted:
        reusable = sum_weighted(tile, scratch, moments)
    else:
        sum_unweighted(tile, scratch, moments)
        reusable = not scratch.had_missing
    if can_speculate:
        predict_next_tile(scratch, moments, tile.weighted)
    if wide_x:
        moments.x.origin = two_sum(x_midpoint, moments.x.origin.high)
    if wide_y:
        moments.y.origin = two_sum(y_midpoint, moments.y.origin.high)
    moments.missing_count = count_missing(tile, moments.count)
    scratch.has_cached_x = same_x_next and reusable and all_lanes(is_zero(moments.missing_count))
    if scratch.has_cached_x:
        scratch.x_plane = tile.planes[X]
        scratch.cached_moments = moments[0]
