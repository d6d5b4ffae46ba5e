# A tile of one variable, transformed and summed once, to be paired with many tiles of the other.
#
# Only the cross term is then specific to a pair. Where the other variable has missing values, the
# sums of the pair are those of the full tile minus those of the excluded rows. A pair whose
# transform fails the accuracy check for the remaining points falls back to the general summation.

ctypedef struct Subtotal:  # the sums of one variable over a subset of the rows
    vec count
    DoubleDouble weight
    AxisMoments axis

ctypedef struct PreparedTile:
    vec rows[TILE_ROWS]  # the transformed values, with 0 in invalid rows
    vec weights[TILE_ROWS]  # 0 for an excluded point, and NaN for a missing one
    # the exact products of `rows` and `weights`, if `weighted`
    DoubleDouble weighted_rows[TILE_ROWS]
    Subtotal sums
    vec bound  # the largest transformed value
    vec approximate_weight  # the uncompensated sum of the weights
    vec missing_count
    mask inexact  # the lanes with integers so far apart that their distances were rounded
    Py_ssize_t row_count
    bint weighted
    bint has_missing
    uint8_t occupied[TILE_ROWS]  # whether any lane has a point in the row
    # for each lane, the indices of the rows without a valid point
    uint8_t missing_rows[LANES][TILE_ROWS]
    Py_ssize_t missing_counts[LANES]


cdef inline void sum_prepared_rows(
    const PreparedTile* prepared, const uint8_t* row_indices, Py_ssize_t count, Subtotal* sums,
    bint weighted,
) noexcept nogil:
    """Sum the `count` rows listed in `row_indices`, or all rows if that is NULL."""
    cdef vec w_anchor = compute_anchor(prepared.approximate_weight)
    cdef vec u_anchor = compute_anchor(mul(prepared.approximate_weight, prepared.bound))
    cdef vec uu_anchor = mul(u_anchor, prepared.bound)
    cdef DoubleDouble sw = to_dd(w_anchor), su = to_dd(u_anchor), suu = to_dd(uu_anchor)
    cdef vec u, points = zero()
    cdef mask valid_mask
    cdef Py_ssize_t i, row
    for i in range(count):
        row = i if row_indices == NULL else row_indices[i]
        if not prepared.occupied[row]:
            continue
        u, valid_mask = prepared.rows[row], less(zero(), prepared.weights[row])
        points = add(points, zero_unless(valid_mask, one()))
        if weighted:
            add_term(&sw, zero_unless(valid_mask, prepared.weights[row]))
            add_dd_term(&su, prepared.weighted_rows[row])
            add_weighted_product(&suu, prepared.weighted_rows[row], to_dd(u), b_has_low=False)
        else:
            add_linear_term(&su, u)
            add_product(&suu, u, u)
    sums.count = points
    sums.weight = remove_anchor(sw, w_anchor, pooled=False) if weighted else to_dd(points)
    sums.axis.total = remove_anchor(su, u_anchor, pooled=False)
    sums.axis.squares = remove_anchor(suu, uu_anchor, pooled=False)


cdef inline void check_subtotal(const PreparedTile* prepared, Subtotal* sums) noexcept nogil:
    """Set the squares to NaN in the lanes where sums over a subset of the rows are inaccurate.

    The errors of the full sums and of the excluded rows both scale with the anchors of the full
    tile. Without weights, a `max_ratio` of 1.8 instead of 3.6 per point compensates for the second
    error. With weights, `max_ratio` shrinks with the count by more than that error grows, and the
    weight must be checked too.
    """
    cdef vec inverse_weight = div(one(), sums.weight.high)
    cdef vec weight_ratio = mul(prepared.approximate_weight, inverse_weight)
    cdef vec max_ratio = get_weighted_max_ratio(
        sums.count if prepared.weighted else prepared.sums.count
    )
    cdef mask accurate = is_bound_tight(
        &sums.axis,
        mul(weight_ratio, mul(prepared.bound, prepared.bound)),
        inverse_weight,
        max_ratio,
    )
    if prepared.weighted:
        accurate = mask_and(accurate, less_equal(weight_ratio, max_ratio))
        accurate = mask_and(
            accurate, is_between(sums.weight.high, 1 / UNSCALED_LIMIT, UNSCALED_LIMIT)
        )
    accurate = mask_and_not(accurate, prepared.inexact)
    sums.axis.squares.high = where(accurate, sums.axis.squares.high, splat(NAN))
    cdef mask empty = is_zero(sums.count)
    if any_lane(empty):
        sums.weight = dd_where(empty, to_dd(zero()), sums.weight)
        sums.axis.total = dd_where(empty, to_dd(zero()), sums.axis.total)
        sums.axis.squares = dd_where(empty, to_dd(zero()), sums.axis.squares)


cdef inline void subtract_excluded(const PreparedTile* prepared, Subtotal* sums) noexcept nogil:
    """Convert `sums` from those of the excluded rows to the checked sums of the remaining rows."""
    sums.count = sub(prepared.sums.count, sums.count)
    sums.weight = (
        dd_sub(prepared.sums.weight, sums.weight) if prepared.weighted else to_dd(sums.count)
    )
    sums.axis.origin, sums.axis.exponent = prepared.sums.axis.origin, prepared.sums.axis.exponent
    sums.axis.total = dd_sub(prepared.sums.axis.total, sums.axis.total)
    sums.axis.squares = dd_sub(prepared.sums.axis.squares, sums.axis.squares)
    check_subtotal(prepared, sums)


cdef void sum_excluding(
    const PreparedTile* prepared, const uint8_t* excluded_rows, Py_ssize_t count, Subtotal* sums
) noexcept nogil:
    """Sum all rows of `prepared` except the `count` listed in `excluded_rows`."""
    if prepared.weighted:
        sum_prepared_rows(prepared, excluded_rows, count, sums, weighted=True)
    else:
        sum_prepared_rows(prepared, excluded_rows, count, sums, weighted=False)
    subtract_excluded(prepared, sums)


cdef inline const Subtotal* get_paired_sums(
    const PreparedTile* prepared, const PreparedTile* other, int lane, Subtotal* buffer
) noexcept nogil:
    """Return the sums of `prepared` over the rows in which one lane of `other` has a point."""
    if other.missing_counts[lane] == 0:
        return &prepared.sums
    sum_excluding(prepared, other.missing_rows[lane], other.missing_counts[lane], buffer)
    return buffer


cdef inline ValueRange find_missing_rows(
    Plane values, Plane weights, PreparedTile* prepared
) noexcept nogil:
    """Fill the weights and `missing_rows` of `prepared`, and return the range of its points."""
    cdef ValueRange value_range = make_empty_range()
    cdef vec value, weight, total = zero(), missing_count = zero()
    cdef mask valid_mask
    cdef Py_ssize_t row
    cdef int lane, missing_bits, any_missing_bits = 0
    memset(prepared.missing_counts, 0, sizeof(prepared.missing_counts))
    for row in range(prepared.row_count):
        value = load_row(values, row)
        weight = one() if weights.data == NULL else load_row(weights, row)
        valid_mask = has_weight(value, value, weight)
        extend_range(&value_range, value, valid_mask, skip_missing=True)
        total = add(total, zero_unless(valid_mask, weight))
        missing_bits = ALL_LANES & ~mask_to_bits(valid_mask)
        prepared.occupied[row] = missing_bits != ALL_LANES
        if missing_bits:
            weight = where(mask_or(valid_mask, is_zero(weight)), weight, splat(NAN))
            missing_count = add(missing_count, zero_unless(is_nan(weight), one()))
            any_missing_bits |= missing_bits
            # Branchless append: the entry stays only if the count increases.
            for lane in range(LANES):
                prepared.missing_rows[lane][prepared.missing_counts[lane]] = <uint8_t>row
                prepared.missing_counts[lane] += missing_bits >> lane & 1
        prepared.weights[row] = weight
    prepared.approximate_weight, prepared.missing_count, prepared.has_missing = (
        total, missing_count, any_missing_bits != 0
    )
    return finalize_range(value_range, pooled=False)


cdef void prepare_tile(
    const Plane* planes, int axis, Py_ssize_t rows, bint weighted, Scratch* scratch,
    PreparedTile* prepared,
) noexcept nogil:
    """Prepare X or Y of a tile's planes. Unless it is `weighted`, W holds only 0 and 1."""
    cdef Tile tile
    cdef Py_ssize_t row
    cdef mask valid_mask
    cdef int plane_index
    tile.row_count, tile.pooled, tile.planes[W] = rows, False, planes[W]
    for plane_index in range(X, Y + 1):
        tile.planes[plane_index], tile.planes[X_LOW + plane_index] = (
            planes[axis], planes[X_LOW + axis]
        )
    cdef bint wide = tile.planes[X_LOW].data != NULL
    cdef vec midpoint = shift_wide_integers(&tile, X, scratch) if wide else zero()
    cdef Plane values = tile.planes[X]
    prepared.row_count, prepared.weighted = rows, weighted
    cdef ValueRange value_range = find_missing_rows(values, planes[W], prepared)
    cdef Transform transform = choose_transform(value_range, &prepared.sums.axis)
    prepared.bound = transform.bound
    prepared.inexact = less_equal(
        splat(scalar_power_of_two(53) if wide else NAN), sub(value_range.high, value_range.low)
    )
    if wide:
        prepared.sums.axis.origin = two_sum(midpoint, prepared.sums.axis.origin.high)
    for row in range(rows):
        valid_mask = less(zero(), prepared.weights[row])
        prepared.rows[row] = zero_unless(
            valid_mask, muladd(load_row(values, row), transform.scale, transform.offset)
        )
        if weighted:
            prepared.weighted_rows[row] = two_product(
                prepared.rows[row], zero_unless(valid_mask, prepared.weights[row])
            )
    if weighted:
        sum_prepared_rows(prepared, NULL, rows, &prepared.sums, weighted=True)
        check_subtotal(prepared, &prepared.sums)
    else:
        sum_prepared_rows(prepared, NULL, rows, &prepared.sums, weighted=False)
