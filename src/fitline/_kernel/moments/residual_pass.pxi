# The residual pass of one vector of fits: when it is needed, and how it processes each tile.
#
# A pass is one sweep over the points, two for AR(1) errors, and one or more for HAC errors. Its
# driver calls `start_pass`, and then passes every tile to `add_tile` and calls `end_sweep`, until
# that returns False.

ctypedef struct SerialResults:  # The results of a pass for AR1 or HAC.
    VarianceInflation inflation
    vec pivot_offset  # `inflation.level` refers to the mean y minus this multiple of the slope.
    vec df
    vec autocorrelation
    vec date_order

ctypedef struct ResidualPass:
    # These vectors are the complete result of a finished pass.
    ScaledLine line
    Moments residuals
    vec refined  # This is 1 in the lanes whose SSE is measured again.
    SerialResults results

    bint active
    bint refines  # Some lane's SSE is measured again.
    bint finished  # Further sweeps, which other passes of the task may need, skip this one.
    bint sums_residuals  # The current sweep measures that SSE.
    const FitSpec* spec
    # These fields are for AR1 and HAC.
    vec count
    bint has_missing
    bint is_first_sweep
    DateSteps dates
    Ar1State ar1
    HacState hac
    # A residual is stored at starts[lane] + row * step, or through `order` if that is not NULL.
    double* out
    const int64_t* order
    Py_ssize_t starts[LANES]
    Py_ssize_t step
    int lanes


cdef inline size_t count_result_vectors() noexcept nogil:
    """Return how many vectors at the start of a `ResidualPass` hold its results."""
    return (sizeof(ScaledLine) + sizeof(Moments) + sizeof(SerialResults)) // sizeof(vec) + 1


cdef inline mask needs_refinement(const Moments* moments, const FitSpec* spec) noexcept nogil:
    cdef mask has_residual_df = less(splat(count_parameters(spec)), moments.count)
    if not spec.omit_missing:
        has_residual_df = mask_and(has_residual_df, is_zero(moments.missing_count))
    return mask_and(has_residual_df, is_nearly_exact(moments))


cdef void prepare_pass(ResidualPass* residual_pass, const Moments* moments) noexcept nogil:
    compute_scaled_line(moments, &residual_pass.line)
    if not residual_pass.spec.omit_missing:
        residual_pass.line.slope.high = nan_where(
            less(zero(), moments.missing_count), residual_pass.line.slope.high
        )
    clear_moments(&residual_pass.residuals)
    residual_pass.is_first_sweep, residual_pass.finished = True, False
    if is_serial(residual_pass.spec):
        residual_pass.count, residual_pass.has_missing = (
            moments.count, any_lane(less(zero(), moments.missing_count))
        )
        start_date_steps(&residual_pass.dates)
        memset(&residual_pass.ar1, 0, sizeof(Ar1State))
        memset(&residual_pass.hac.sums, 0, sizeof(HacSums))
        residual_pass.hac.pivot_offset, residual_pass.hac.correction_count = zero(), 0


cdef inline bint start_pass(
    ResidualPass* residual_pass, const Moments* sums, const FitSpec* spec
) noexcept nogil:
    """Start a pass if the fits need one, and return whether they do."""
    cdef const Moments* moments = sums
    cdef Moments mirrored
    residual_pass.active = False
    if spec.pass_kind == NO_PASS:
        return False
    if spec.through_origin:
        mirrored, moments = sums[0], &mirrored
        reflect_through_origin(&mirrored)
    cdef mask refined = needs_refinement(moments, spec)
    residual_pass.refines = residual_pass.sums_residuals = (
        spec.pass_kind != RESIDUALS and any_lane(refined)
    )
    if spec.pass_kind == REFINE and not residual_pass.refines:
        return False
    residual_pass.active, residual_pass.spec, residual_pass.refined = (
        True, spec, zero_unless(refined, one())
    )
    prepare_pass(residual_pass, moments)
    return True


cdef void start_histories(
    ResidualPass* residual_pass, int lanes, double* memory, Py_ssize_t capacity
) noexcept nogil:
    """Assign the ring buffers of a HAC pass. `memory` has 2 * capacity doubles for each lane."""
    cdef int lane
    if residual_pass.active and residual_pass.spec.pass_kind == HAC:
        for lane in range(lanes):
            start_scores(
                &residual_pass.hac.scores[lane],
                residual_pass.spec.lags,
                get_lane(residual_pass.count, lane),
                memory + 2 * capacity * lane,
                capacity,
            )


cdef void store_residuals(
    const ResidualPass* residual_pass, const Tile* tile, vec* rows
) noexcept nogil:
    cdef Py_ssize_t row, count, step = 1 if tile.consecutive else LANES
    cdef vec unscale = power_of_two(residual_pass.line.y_exponent)
    cdef const double* values
    cdef const int64_t* order
    cdef double* out
    cdef int lane, series = 1 if tile.consecutive else residual_pass.lanes
    if not all_lanes(equal(unscale, one())):
        for row in range(tile.row_count):
            rows[row] = mul(rows[row], unscale)
    if tile.weighted:
        for row in range(tile.row_count):
            rows[row] = nan_where(is_nan(load_row(tile.planes[W], row)), rows[row])
    if residual_pass.step > 1:  # The series are interleaved.
        out = residual_pass.out + residual_pass.starts[0] + tile.first_point * residual_pass.step
        for row in range(tile.row_count):
            store_partial(out + row * residual_pass.step, residual_pass.lanes, rows[row])
            # Prefetch for a later vector of series.
            prefetch(<size_t>(out + row * residual_pass.step) + 191)
        return
    for lane in range(series):
        values = <const double*>rows + lane
        count = <Py_ssize_t>get_lane(
            reduce_lanes(add, tile.point_counts) if tile.consecutive else tile.point_counts, lane
        )
        if residual_pass.order != NULL:
            order = residual_pass.order + residual_pass.starts[lane] + tile.first_point
            for row in range(count):
                residual_pass.out[order[row]] = values[row * step]
            continue
        out = residual_pass.out + residual_pass.starts[lane] + tile.first_point
        if tile.consecutive:
            memcpy(out, values, count * sizeof(double))
        else:
            for row in range(count):
                out[row] = values[row * LANES]


cdef bint process_pass_tile(
    Tile* tile, ResidualPass* residual_pass, Scratch* scratch
) noexcept nogil:
    """Replace the Y plane by the residuals and process them. Return whether they must be summed."""
    cdef PassKind pass_kind = residual_pass.spec.pass_kind
    if residual_pass.finished:
        return False
    if residual_pass.is_first_sweep and residual_pass.spec.checks_dates:
        add_dates(tile, &residual_pass.dates)
    if residual_pass.is_first_sweep or pass_kind == HAC:
        subtract_line(tile, &residual_pass.line, scratch)
    if pass_kind == RESIDUALS:
        store_residuals(residual_pass, tile, scratch.residuals)
    elif pass_kind == AR1:
        sweep_ar1(
            tile, &residual_pass.line, &residual_pass.ar1, has_missing=residual_pass.has_missing
        )
    elif pass_kind == HAC:
        sweep_hac(tile, &residual_pass.line, &residual_pass.hac)
    return residual_pass.sums_residuals


cdef inline void add_tile(
    Tile* tile, bint same_x_next, Scratch* scratch, Moments* total, ResidualPass* residual_pass,
    bint is_first_tile,
) noexcept nogil:
    """Add a tile to `total`, or to the residual pass `residual_pass` if that is not NULL."""
    cdef Moments moments
    if residual_pass != NULL:
        if not (residual_pass.active and process_pass_tile(tile, residual_pass, scratch)):
            return
        total = &residual_pass.residuals
    sum_tile(tile, same_x_next, scratch, total if is_first_tile else &moments)
    if not is_first_tile:
        merge_moments(total, &moments)


cdef bint end_serial_sweep(ResidualPass* residual_pass, int lanes) noexcept nogil:
    cdef SerialResults* results = &residual_pass.results
    cdef int parameters = count_parameters(residual_pass.spec)
    if residual_pass.finished:
        return False
    residual_pass.is_first_sweep = residual_pass.sums_residuals = False
    if residual_pass.spec.pass_kind == HAC:
        if refine_hac(&residual_pass.hac, residual_pass.count, parameters, lanes):
            return True
        results.pivot_offset = finish_hac(
            &residual_pass.hac, residual_pass.count, lanes, &results.inflation
        )
        results.df, results.autocorrelation = (
            add_scalar(residual_pass.count, -parameters), splat(NAN)
        )
    elif residual_pass.ar1.has_rho:
        results.pivot_offset = zero()
        results.df = finish_ar1(
            &residual_pass.ar1, residual_pass.count, parameters, &results.inflation
        )
        results.autocorrelation = compute_autocorrelation(
            &residual_pass.ar1.sums, residual_pass.count
        )
    else:
        estimate_rho(&residual_pass.ar1, residual_pass.count, parameters)
        return True
    residual_pass.finished = True
    results.date_order = get_date_order(&residual_pass.dates)
    return False


cdef inline bint end_sweep(ResidualPass* residual_pass, int lanes) noexcept nogil:
    """Return whether the pass, whose series fill `lanes` lanes, needs another sweep."""
    return (
        residual_pass.active
        and is_serial(residual_pass.spec)
        and end_serial_sweep(residual_pass, lanes)
    )


cdef inline const SseEstimate* get_measured_sse(
    ResidualPass* residual_pass, SseEstimate* sse_estimate
) noexcept nogil:
    """Return the SSE that a finished pass measured, or NULL."""
    if residual_pass == NULL or not (residual_pass.active and residual_pass.refines):
        return NULL
    sse_estimate.measured_mask = less(zero(), residual_pass.refined)
    measure_sse(
        &residual_pass.residuals, &residual_pass.line, residual_pass.spec.through_origin,
        sse_estimate,
    )
    return sse_estimate


cdef inline ResidualPass* get_pass(ResidualPass* passes, Py_ssize_t slot) noexcept nogil:
    return NULL if passes == NULL else passes + slot


cdef inline void merge_result_lanes(Moments* total, ResidualPass* residual_pass) noexcept nogil:
    """Merge the lanes, after tiles in which they held consecutive points of one series."""
    if residual_pass == NULL:
        merge_lanes(total)
    elif residual_pass.active and residual_pass.sums_residuals:
        merge_lanes(&residual_pass.residuals)


cdef void copy_pass_to_lane(
    ResidualPass* single_pass, ResidualPass* vector_pass, int lane
) noexcept nogil:
    """Copy the finished pass of one series to one lane of `vector_pass`."""
    if not single_pass.active:
        return
    if not vector_pass.active:
        memset(vector_pass, 0, count_result_vectors() * sizeof(vec))
        vector_pass.active, vector_pass.refines, vector_pass.spec = True, False, single_pass.spec
    vector_pass.refines |= single_pass.refines
    copy_lane(single_pass, 0, vector_pass, lane, count_result_vectors())
