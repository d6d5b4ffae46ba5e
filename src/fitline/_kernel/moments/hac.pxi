# The Newey-West (HAC) variance of a fitted line.
#
# The scores of a point are weight * residual, and that times the centred x. With Bartlett weights,
# the sum of their lagged products equals the sum of their squared sums over every window of lags +
# 1 points, divided by lags + 1. So the run time does not depend on `lags`.
#
# A point of extreme leverage multiplies the rounding error of its residual into a score that can
# exceed all the true scores. By the normal equations each score sums to zero, so a nonzero total
# measures that error. The sweep then repeats, with the line that the totals imply subtracted from
# the residuals. This is iterative refinement, and each iteration gains about 53 bits.

cdef enum:
    MAX_CORRECTIONS = 10  # With 53 bits each, this reaches scores whose squares underflow.

ctypedef struct ScoreWindow:  # The sliding sums of the scores of one series.
    double* history  # a ring buffer with both scores of the last `width` points
    Py_ssize_t width
    Py_ssize_t oldest_index
    double lags
    double sums[2]  # the sum of each score over the ring buffer

ctypedef struct Correction:  # A line to subtract from the residuals, or the totals that give one.
    vec level
    vec slope

ctypedef struct HacSums:
    PointSquares squares
    VarianceInflation products  # the sums of the squares and of the product of the two sliding sums
    Correction score_totals

ctypedef struct HacState:
    HacSums sums
    vec pivot_offset  # This multiple of the slope score is subtracted from the level score.
    int correction_count
    Correction corrections[MAX_CORRECTIONS]
    ScoreWindow scores[LANES]


cdef inline double get_default_lags(double count) noexcept nogil:
    return floor(4 * pow(count / 100, 2.0 / 9))


cdef inline void clear_scores(ScoreWindow* scores) noexcept nogil:
    scores.sums[0], scores.sums[1], scores.oldest_index = 0, 0, 0
    memset(scores.history, 0, 2 * scores.width * sizeof(double))


cdef void start_scores(
    ScoreWindow* scores, double lags, double count, double* history, Py_ssize_t capacity
) noexcept nogil:
    """Start a series of `count` points. Negative `lags` selects the default.

    The scores of all points sum to zero, so the ring buffer need not be longer than the series.
    """
    scores.lags = lags if lags >= 0 else get_default_lags(count)
    scores.width = min(<Py_ssize_t>min(scores.lags, count) + 1, capacity)
    scores.history = history
    clear_scores(scores)


cdef void slide_scores(
    ScoreWindow* scores, double* levels, double* slopes, Py_ssize_t step, Py_ssize_t count
) noexcept nogil:
    """Replace the scores of `count` points, with stride `step`, by their sliding sums.

    A NaN in `levels` marks an omitted point, which gets zeros.
    """
    cdef double level_sum = scores.sums[0], slope_sum = scores.sums[1], level, slope
    cdef double* history = scores.history
    cdef Py_ssize_t i, index = scores.oldest_index, width = scores.width
    for i in range(count):
        level, slope = levels[i * step], slopes[i * step]
        if level != level:
            levels[i * step] = slopes[i * step] = 0
            continue
        level_sum += level - history[2 * index]
        slope_sum += slope - history[2 * index + 1]
        history[2 * index], history[2 * index + 1] = level, slope
        levels[i * step], slopes[i * step] = level_sum, slope_sum
        index = index + 1 if index + 1 < width else 0
    scores.sums[0], scores.sums[1], scores.oldest_index = level_sum, slope_sum, index


cdef void add_score_products(
    VarianceInflation* total, const vec* levels, const vec* slopes, Py_ssize_t rows, bint reduce
) noexcept nogil:
    cdef vec level = zero(), mixed = zero(), slope = zero()
    cdef Py_ssize_t row
    for row in range(rows):
        level = muladd(levels[row], levels[row], level)
        mixed = muladd(levels[row], slopes[row], mixed)
        slope = muladd(slopes[row], slopes[row], slope)
    add_lane_terms(&total.level, level, reduce)
    add_lane_terms(&total.mixed, mixed, reduce)
    add_lane_terms(&total.slope, slope, reduce)


cdef inline void compute_scores(
    const Tile* tile, const ScaledLine* line, HacState* hac, vec* levels, vec* slopes,
    bint corrected,
) noexcept nogil:
    """Fill `levels` and `slopes` with both scores of each row, and accumulate their totals."""
    cdef vec level_score, level_total = zero(), slope_total = zero()
    cdef PointSquares squares
    cdef WeightedPoint point
    cdef Py_ssize_t row
    cdef int i
    squares.level = squares.regressor = squares.residual = zero()
    for row in range(tile.row_count):
        point = load_weighted_point(
            tile.planes, line, row, weighted=tile.weighted, skip_missing=True
        )
        for i in range(hac.correction_count if corrected else 0):
            point.residual = submul(point.residual, hac.corrections[i].level, point.level)
            point.residual = submul(point.residual, hac.corrections[i].slope, point.regressor)
        add_squares(&squares, &point)
        if corrected:
            point.level = submul(point.level, hac.pivot_offset, point.regressor)
        level_score, slopes[row] = (
            mul(point.level, point.residual), mul(point.regressor, point.residual)
        )
        level_total, slope_total = add(level_total, level_score), add(slope_total, slopes[row])
        levels[row] = where(point.valid_mask, level_score, splat(NAN))
    add_lane_terms(&hac.sums.squares.level, squares.level, reduce=tile.consecutive)
    add_lane_terms(&hac.sums.squares.regressor, squares.regressor, reduce=tile.consecutive)
    add_lane_terms(&hac.sums.squares.residual, squares.residual, reduce=tile.consecutive)
    add_lane_terms(&hac.sums.score_totals.level, level_total, reduce=tile.consecutive)
    add_lane_terms(&hac.sums.score_totals.slope, slope_total, reduce=tile.consecutive)


cdef void sweep_hac(const Tile* tile, const ScaledLine* line, HacState* hac) noexcept nogil:
    """Add a tile whose Y plane holds the residuals."""
    cdef vec levels[TILE_ROWS]
    cdef vec slopes[TILE_ROWS]
    cdef int lane
    if hac.correction_count:
        compute_scores(tile, line, hac, levels, slopes, corrected=True)
    else:
        compute_scores(tile, line, hac, levels, slopes, corrected=False)
    if tile.consecutive:
        slide_scores(
            hac.scores, <double*>levels, <double*>slopes, step=1, count=tile.row_count * LANES
        )
    else:
        for lane in range(LANES):
            slide_scores(
                &hac.scores[lane], <double*>levels + lane, <double*>slopes + lane, step=LANES,
                count=tile.row_count,
            )
    add_score_products(&hac.sums.products, levels, slopes, tile.row_count, reduce=tile.consecutive)


cdef void add_trailing_windows(HacState* hac, int lanes) noexcept nogil:
    """Add the windows that extend past the end of each series, padding the scores with zeros."""
    cdef vec levels[TILE_ROWS]
    cdef vec slopes[TILE_ROWS]
    cdef Py_ssize_t row, rows, max_row_count = 0, row_offset = 0
    cdef int lane
    for lane in range(lanes):
        max_row_count = max(max_row_count, hac.scores[lane].width - 1)
    while row_offset < max_row_count:
        rows = min(max_row_count - row_offset, <Py_ssize_t>TILE_ROWS)
        for row in range(rows):
            levels[row] = slopes[row] = zero()
        for lane in range(lanes):
            slide_scores(
                &hac.scores[lane], <double*>levels + lane, <double*>slopes + lane, step=LANES,
                count=min(rows, hac.scores[lane].width - 1 - row_offset),
            )
        add_score_products(&hac.sums.products, levels, slopes, rows, reduce=lanes == 1)
        row_offset += rows


cdef inline mask exceeds_rounding(vec score_total, vec score_squares) noexcept nogil:
    return less(mul_scalar(score_squares, scalar_power_of_two(-76)), mul(score_total, score_total))


cdef bint refine_hac(HacState* hac, vec count, int parameters, int lanes) noexcept nogil:
    """End a sweep. If a lane is inaccurate, prepare a corrected sweep and return True.

    An accurate lane gets a correction of zero, so no lane depends on another.
    """
    cdef const HacSums* sums = &hac.sums
    cdef const VarianceInflation* products = &sums.products
    cdef int lane
    add_trailing_windows(hac, lanes)
    cdef mask eligible = mask_and(less(splat(parameters), count), is_zero(hac.pivot_offset))
    cdef mask biased = exceeds_rounding(sums.score_totals.slope, products.slope)
    cdef mask collinear = false_mask()
    cdef vec offset = div(products.mixed, products.slope), level_correction = zero()
    if parameters == 2:
        biased = mask_or(biased, exceeds_rounding(sums.score_totals.level, products.level))
        level_correction = div(sums.score_totals.level, sums.squares.level)
        # If the two scores are nearly proportional, the variance at the pivot would cancel.
        collinear = less(
            mul_scalar(products.level, 1 - scalar_power_of_two(-20)), mul(offset, products.mixed)
        )
    biased, collinear = (
        mask_and(eligible, biased), mask_and_not(mask_and(eligible, collinear), biased)
    )
    if not any_lane(mask_or(biased, collinear)) or hac.correction_count == MAX_CORRECTIONS:
        return False
    cdef Correction* correction = &hac.corrections[hac.correction_count]
    correction.level = zero_unless(biased, level_correction)
    correction.slope = zero_unless(biased, div(sums.score_totals.slope, sums.squares.regressor))
    hac.pivot_offset = where(collinear, offset, hac.pivot_offset)
    hac.correction_count += 1
    memset(&hac.sums, 0, sizeof(HacSums))
    for lane in range(lanes):
        clear_scores(&hac.scores[lane])
    return True


cdef vec finish_hac(
    const HacState* hac, vec count, int lanes, VarianceInflation* inflation
) noexcept nogil:
    """Fill the first `lanes` lanes of `inflation`, and return `pivot_offset` in its units."""
    cdef const PointSquares* squares = &hac.sums.squares
    cdef double widths[LANES]
    cdef int lane
    for lane in range(LANES):
        widths[lane] = hac.scores[min(lane, lanes - 1)].lags + 1
    cdef vec variance = mul(div(squares.residual, count), load(widths))
    cdef vec level = mul(variance, squares.level), slope = mul(variance, squares.regressor)
    inflation.level = div(hac.sums.products.level, level)
    inflation.mixed = div(hac.sums.products.mixed, mul(sqrt(level), sqrt(slope)))
    inflation.slope = div(hac.sums.products.slope, slope)
    return mul(hac.pivot_offset, sqrt(div(squares.regressor, squares.level)))
