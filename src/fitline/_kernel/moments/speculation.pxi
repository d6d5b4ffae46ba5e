# Speculative summation, which skips the range scan along one long series. The transform of a tile
# is predicted from the previous tile, and the sums then verify every condition that a range scan
# guarantees.

cdef enum:
    # Speculation pauses for this many tiles, since a misprediction wastes most of a tile.
    SCANS_AFTER_MISPREDICTION = 8


cdef inline mask is_predicted_bound_tight(
    const AxisMoments* axis, vec bound, vec inverse_weight
) noexcept nogil:
    """Return the lanes where a predicted bound is as tight as a scanned bound would be."""
    return is_bound_tight(axis, mul(bound, bound), inverse_weight, max_ratio=splat(3 * TILE_ROWS))


cdef inline vec get_safety_factor(
    const Scratch* scratch, vec inverse_weight, bint weighted
) noexcept nogil:
    """Return the factor by which a bound is enlarged before it is checked.

    With weights `low` rounds twice, and the anchors also grow with the predicted total weight.
    """
    return mul_scalar(mul(scratch.max_weight, inverse_weight), 1.3) if weighted else one()


cdef inline mask predict_transform(
    TransformPrediction* prediction, const Transform* transform, const AxisMoments* axis,
    vec inverse_weight, vec safety_factor,
) noexcept nogil:
    """Predict the next transform from this one, and return the lanes likely to be verified."""
    cdef vec offset = absolute(axis.origin.high)
    prediction.shifted = less_equal(mul_scalar(transform.bound, 32), offset)
    prediction.bound = where(prediction.shifted, transform.bound, add(offset, transform.bound))
    cdef mask in_range = mask_and(is_zero(axis.exponent), less(zero(), prediction.bound))
    return mask_and(
        in_range,
        is_predicted_bound_tight(axis, mul(prediction.bound, safety_factor), inverse_weight),
    )


cdef inline Transform make_predicted_transform(
    const TransformPrediction* prediction, Plane values, AxisMoments* axis
) noexcept nogil:
    cdef Transform transform
    axis.origin, axis.exponent = to_dd(zero_unless(prediction.shifted, load_row(values, 0))), zero()
    transform.scale, transform.offset, transform.bound = (
        one(), negate(axis.origin.high), prediction.bound
    )
    return transform


cdef inline mask verify_prediction(
    const TransformPrediction* prediction, const AxisMoments* axis, vec max_sum, vec min_weight,
    vec inverse_weight, vec safety_factor,
) noexcept nogil:
    # By the Cauchy-Schwarz inequality, the bound on the squares kept every sum near its anchor.
    cdef mask anchored = less_equal(axis.squares.high, max_sum)
    # No |u| exceeded half the origin, so the shift was exact.
    cdef vec origin = axis.origin.high
    cdef mask inexact_shift = less_equal(
        mul(mul(origin, min_weight), origin), mul_scalar(axis.squares.high, 4.001)
    )
    cdef mask is_tight = is_predicted_bound_tight(
        axis, mul(prediction.bound, safety_factor), inverse_weight
    )
    return mask_and_not(mask_and(anchored, is_tight), mask_and(prediction.shifted, inexact_shift))


cdef inline bint sum_speculatively(
    const Tile* tile, Scratch* scratch, Moments* moments, bint weighted
) noexcept nogil:
    """Sum a tile without a range scan, and return whether the prediction was verified.

    The tile must be full, and have no planes but X and Y, and W if it is `weighted`.
    """
    cdef Lookahead lookahead = tile.lookahead
    cdef const TransformPrediction* predictions = scratch.predictions
    cdef Transform x_transform = make_predicted_transform(
        &predictions[X], tile.planes[X], &moments.x
    )
    cdef Transform y_transform = make_predicted_transform(
        &predictions[Y], tile.planes[Y], &moments.y
    )
    cdef vec max_weight = scratch.max_weight if weighted else splat(TILE_ROWS), min_weight = one()
    cdef vec uu = mul(max_weight, mul(x_transform.bound, x_transform.bound))
    cdef vec vv = mul(max_weight, mul(y_transform.bound, y_transform.bound))
    set_count(moments, splat(TILE_ROWS))
    moments.missing_count = zero()
    if weighted:
        min_weight = sum_weighted_rows(
            tile,
            &x_transform,
            &y_transform,
            one(),
            max_weight,
            uu,
            vv,
            moments,
            &lookahead,
            SPECULATIVE,
        )
    else:
        sum_rows(
            tile, &lookahead, &x_transform, &y_transform, moments, skip_missing=False, with_x=True,
            scanned=False,
        )
    cdef vec inverse_weight = (
        div(one(), moments.weight.high) if weighted else splat(1.0 / TILE_ROWS)
    )
    cdef vec safety_factor = get_safety_factor(scratch, inverse_weight, weighted)
    cdef mask verified = mask_and(
        verify_prediction(
            &predictions[X], &moments.x, uu, min_weight, inverse_weight, safety_factor
        ),
        verify_prediction(
            &predictions[Y], &moments.y, vv, min_weight, inverse_weight, safety_factor
        ),
    )
    if weighted:
        verified = mask_and(
            verified,
            mask_and(less(zero(), min_weight), less_equal(moments.weight.high, max_weight)),
        )
        verified = mask_and(
            verified, is_between(moments.weight.high, 1 / UNSCALED_LIMIT, UNSCALED_LIMIT)
        )
    if all_lanes(verified):
        return True
    scratch.pending_scans = SCANS_AFTER_MISPREDICTION
    return False


cdef inline void predict_next_tile(
    Scratch* scratch, const Moments* moments, bint weighted
) noexcept nogil:
    """Make the predictions for the next tile, from the range scan and the sums of this one."""
    scratch.max_weight = mul_scalar(moments.weight.high, 1.5)
    cdef vec inverse_weight = div(one(), moments.weight.high)
    # 1.25 is a margin.
    cdef vec safety_factor = mul_scalar(get_safety_factor(scratch, inverse_weight, weighted), 1.25)
    cdef mask x = predict_transform(
        &scratch.predictions[X], &scratch.x_transform, &moments.x, inverse_weight, safety_factor
    )
    cdef mask y = predict_transform(
        &scratch.predictions[Y], &scratch.y_transform, &moments.y, inverse_weight, safety_factor
    )
    cdef mask complete = mask_and(
        equal(moments.count, splat(TILE_ROWS)), is_zero(moments.weight_exponent)
    )
    cdef bint usable = all_lanes(mask_and(complete, mask_and(x, y)))
    scratch.pending_scans = max(scratch.pending_scans - 1, 0 if usable else 1)
