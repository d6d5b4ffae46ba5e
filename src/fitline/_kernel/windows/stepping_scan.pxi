# Exponential weights, one row or one block of rows after another. This takes every series whose
# half-life is short in rows.
#
# The sums are plain doubles about the mean, updated as in West (1979). That is enough for
# fit_ewm's promise, since old rows decay before their rounding errors add up.
# Old sums decay only by powers of two, which is exact; the fractional age scales the new weight.
# A row that fails a check ends the chunk, and is left to the other scans.

cdef extern from *:
    const double MAX_DECAY "4000.0"  # A gap of more half-lives than this changes no double.

cdef enum:
    STEP_ROWS = 256  # the maximum number of rows in a chunk
    STEP_CAPACITY = STEP_ROWS + LANES
    # Steps in x and y lie within 2**80 of 1, and weights from 2**-40 to 2**30 in all. After this
    # many half-lives, the old points are therefore negligible compared with any new step.
    MAX_STEP_DECAY = 460
    PHASE_BITS = 62

ctypedef struct Ages:  # Rows age by `ticks` or by `distances`. If both are NULL, they age by row.
    const int64_t* ticks
    const double* distances
    double per_halflife

ctypedef struct StepAxis:
    double origin  # the last valid point; `origin_low` has the low bits of a 64-bit integer
    double origin_low
    double offset  # the origin minus the mean
    double squares  # the sum of squares about the mean

ctypedef struct StepSums:
    double count
    double missing_count
    double weight
    StepAxis x
    StepAxis y
    double cross

ctypedef struct Stepper:
    StepSums sums
    int64_t phase  # the age of the last row within its half-life, in fixed point
    double decay_exponent  # the number of completed half-lives since the last valid point
    double deferred_decay  # half-lives beyond MAX_STEP_DECAY, not yet applied to the sums

ctypedef struct AxisRows:  # a StepAxis for each row
    double origin[STEP_CAPACITY]
    double origin_low[STEP_CAPACITY]
    double offset[STEP_CAPACITY]
    double squares[STEP_CAPACITY]

ctypedef struct StepBuffers:  # per-row values, which are processed a vector at a time
    double decay_exponent[STEP_ROWS]  # the half-lives since the row before
    int64_t phases[STEP_ROWS]
    double weights[STEP_CAPACITY]
    Py_ssize_t indices[STEP_ROWS]  # the output index of each row, if the rows are reordered
    double count[STEP_CAPACITY]  # This and the rest are the StepSums up to each row.
    double missing_count[STEP_CAPACITY]
    double weight[STEP_CAPACITY]
    AxisRows x
    AxisRows y
    double cross[STEP_CAPACITY]


cdef inline double get_age(const Ages* ages, Py_ssize_t base, Py_ssize_t row) noexcept nogil:
    if ages.ticks != NULL:
        return <double>(<uint64_t>ages.ticks[row] - <uint64_t>ages.ticks[base]) * ages.per_halflife
    if ages.distances != NULL:
        return (ages.distances[row] - ages.distances[base]) * ages.per_halflife
    return <double>(row - base) * ages.per_halflife


cdef inline void store_axis_state(StepAxis axis, AxisRows* rows, Py_ssize_t row) noexcept nogil:
    rows.origin[row], rows.origin_low[row] = axis.origin, axis.origin_low
    rows.offset[row], rows.squares[row] = axis.offset, axis.squares


cdef inline void store_step(StepSums sums, StepBuffers* buffers, Py_ssize_t row) noexcept nogil:
    buffers.count[row], buffers.missing_count[row] = sums.count, sums.missing_count
    buffers.weight[row], buffers.cross[row] = sums.weight, sums.cross
    store_axis_state(sums.x, &buffers.x, row)
    store_axis_state(sums.y, &buffers.y, row)


cdef inline void broadcast_step(
    StepSums sums, StepBuffers* buffers, Py_ssize_t first
) noexcept nogil:
    cdef int lane
    for lane in range(LANES):
        store_step(sums, buffers, first + lane)


cdef inline void load_axis_moments(
    const AxisRows* rows, Py_ssize_t first, vec weight, AxisMoments* a
) noexcept nogil:
    cdef vec mean = negate(load(&rows.offset[first]))
    a.origin, a.exponent = dd(load(&rows.origin[first]), load(&rows.origin_low[first])), zero()
    a.total = two_product(weight, mean)
    a.squares = dd_add_double(dd_mul_double(a.total, mean), load(&rows.squares[first]))


cdef inline void load_step_moments(
    const StepBuffers* buffers, Py_ssize_t first, Moments* moments
) noexcept nogil:
    """Give each lane the Moments up to one row, from row `first` on."""
    moments.count, moments.missing_count = (
        load(&buffers.count[first]), load(&buffers.missing_count[first])
    )
    moments.weight, moments.weight_exponent = to_dd(load(&buffers.weight[first])), zero()
    load_axis_moments(&buffers.x, first, moments.weight.high, &moments.x)
    load_axis_moments(&buffers.y, first, moments.weight.high, &moments.y)
    moments.cross = dd_mul_double(moments.x.total, negate(load(&buffers.y.offset[first])))
    moments.cross = dd_add_double(moments.cross, load(&buffers.cross[first]))


cdef inline bint read_stepped_axis(
    const Moments* moments, const AxisMoments* a, StepAxis* axis
) noexcept nogil:
    cdef double weight = get_lane(moments.weight.high, 0)
    axis.origin, axis.origin_low = get_lane(a.origin.high, 0), get_lane(a.origin.low, 0)
    axis.offset = -get_lane(a.total.high, 0) / weight
    axis.squares = (
        get_lane(centre_products(a.squares, a.total, a.total, moments.weight).high, 0) / weight
    )
    return axis.squares <= weight * scalar_power_of_two(160)


cdef bint import_stepper(Stepper* stepper, const Moments* moments) noexcept nogil:
    """Import Moments in which the last row has weight 1. Return whether they are in range."""
    cdef StepSums* sums = &stepper.sums
    cdef Moments rescaled = moments[0]
    memset(stepper, 0, sizeof(Stepper))
    sums.count, sums.missing_count = (
        get_lane(rescaled.count, 0), get_lane(rescaled.missing_count, 0)
    )
    if not sums.count:
        return True
    sums.weight = get_lane(rescaled.weight.high, 0)
    if not (
        all_lanes(is_unscaled(&rescaled))
        and scalar_power_of_two(-40) <= sums.weight <= scalar_power_of_two(30)
    ):
        return False
    sums.cross = (
        get_lane(
            centre_products(
                rescaled.cross, rescaled.x.total, rescaled.y.total, rescaled.weight
            ).high,
            0,
        )
        / sums.weight
    )
    return (
        fabs(sums.cross) < INFINITY
        and read_stepped_axis(&rescaled, &rescaled.x, &sums.x)
        and read_stepped_axis(&rescaled, &rescaled.y, &sums.y)
    )


cdef double export_stepper(
    const Stepper* stepper, StepBuffers* buffers, Moments* moments
) noexcept nogil:
    """Write the sums to `moments`, and return the half-lives by which those must still decay."""
    cdef StepSums sums = stepper.sums
    cdef double half = floor(stepper.deferred_decay / 2)
    cdef double odd = 0.5 if stepper.deferred_decay > 2 * half else 1
    cdef double shrink = pow(0.5, stepper.deferred_decay - half)
    sums.x.offset, sums.y.offset = sums.x.offset * shrink, sums.y.offset * shrink
    sums.x.squares, sums.y.squares = sums.x.squares * odd, sums.y.squares * odd
    sums.cross *= odd
    broadcast_step(sums, buffers, 0)
    load_step_moments(buffers, 0, moments)
    moments.x.exponent = moments.y.exponent = splat(-half)
    return stepper.decay_exponent + stepper.phase * scalar_power_of_two(-PHASE_BITS)


cdef inline bint step_axis(
    StepAxis* axis, double value, double low, double gain, double decay_factor, double old_fraction,
    bint requires_change, double* deviation,
) noexcept nogil:
    """Add a value to one axis, and return whether the result is within the range limits."""
    cdef double step = (value - axis.origin) + (low - axis.origin_low)
    deviation[0] = step + axis.offset
    cdef double undecayed = axis.squares + gain * deviation[0] * deviation[0]
    axis.origin, axis.origin_low = value, low
    axis.offset, axis.squares = old_fraction * deviation[0], decay_factor * undecayed
    if not (
        fabs(step) <= scalar_power_of_two(80)
        and (axis.squares >= scalar_power_of_two(-700) or undecayed == 0)
    ):
        return False
    return (fabs(step) >= scalar_power_of_two(-80)) | ((step == 0) & (not requires_change))


cdef inline bint is_near_mean(const StepAxis* axis, double weight) noexcept nogil:
    """Return whether the offset is within 32 standard deviations, which bounds its rounding."""
    return weight * axis.offset * axis.offset <= scalar_power_of_two(10) * axis.squares


cdef inline double get_plane_value(const Plane* planes, int plane, Py_ssize_t row) noexcept nogil:
    return 0 if planes[plane].data == NULL else planes[plane].data[row * planes[plane].step]


cdef inline bint step_row(
    Stepper* stepper, const Plane* planes, Py_ssize_t row, double decay_exponent, double weight,
    bint can_defer_decay, Py_ssize_t* infinite_count,
) noexcept nogil:
    """Add one row, or return False and change nothing.

    Unless `can_defer_decay`, a gap of over MAX_STEP_DECAY half-lives is rejected. An infinite
    point is dropped and counted, unless `infinite_count` is NULL.
    """
    cdef StepSums sums = stepper.sums
    cdef double x = planes[X].data[row * planes[X].step], y = planes[Y].data[row * planes[Y].step]
    cdef double x_low = get_plane_value(planes, X_LOW, row)
    cdef double y_low = get_plane_value(planes, Y_LOW, row)
    cdef double user_weight = 1 if planes[W].data == NULL else planes[W].data[row * planes[W].step]
    cdef double dx, dy, applied, decay_factor, ratio
    decay_exponent += stepper.decay_exponent
    cdef bint is_valid = x == x and y == y and user_weight > 0
    if is_valid and infinite_count != NULL and max(fabs(x), fabs(y)) == INFINITY:
        infinite_count[0] += 1
        is_valid = False
    if not is_valid:
        stepper.sums.missing_count += user_weight != 0
        stepper.decay_exponent = decay_exponent
        return True
    if not sums.count:
        sums.x.origin, sums.x.origin_low, sums.y.origin, sums.y.origin_low = x, x_low, y, y_low
        decay_exponent = 0
    weight *= user_weight
    applied = min(decay_exponent, <double>MAX_STEP_DECAY)
    decay_factor = scalar_power_of_two(-<int>applied)
    sums.count, sums.weight = sums.count + 1, sums.weight * decay_factor + weight
    ratio = stepper.sums.weight / sums.weight
    # Deferred decay can be discarded only if x and y both change: the old sums are then negligible.
    cdef bint has_deferred_decay = stepper.deferred_decay > 0
    cdef double gain = weight * ratio, old_fraction = decay_factor * ratio
    if not (
        scalar_power_of_two(-40) <= user_weight <= 1
        and (can_defer_decay or decay_exponent == applied)
        and step_axis(&sums.x, x, x_low, gain, decay_factor, old_fraction, has_deferred_decay, &dx)
        and step_axis(&sums.y, y, y_low, gain, decay_factor, old_fraction, has_deferred_decay, &dy)
        and is_near_mean(&sums.x, sums.weight)
        and is_near_mean(&sums.y, sums.weight)
    ):
        return False
    sums.cross = decay_factor * (sums.cross + gain * dx * dy)
    stepper.sums, stepper.decay_exponent = sums, 0
    stepper.deferred_decay = min(decay_exponent - applied, MAX_DECAY)
    return True


cdef inline int64_t advance_phase(int64_t* phase, double halflives) noexcept nogil:
    """Add `halflives` to `phase`, and return the number of half-lives that this completes."""
    cdef int64_t completed = <int64_t>halflives
    phase[0] += <int64_t>((halflives - completed) * scalar_power_of_two(PHASE_BITS))
    completed += phase[0] >> PHASE_BITS
    phase[0] &= (<int64_t>1 << PHASE_BITS) - 1
    return completed


cdef inline void compute_step_weights(
    StepBuffers* buffers, Py_ssize_t first, Py_ssize_t stop, int64_t phase
) noexcept nogil:
    """Split the ages in `buffers.decay_exponent` into integer exponents and fractional weights."""
    cdef Py_ssize_t row
    for row in range(first, stop):
        buffers.decay_exponent[row] = advance_phase(
            &phase, min(buffers.decay_exponent[row], MAX_DECAY)
        )
        buffers.phases[row], buffers.weights[row] = (
            phase, 1 - phase * scalar_power_of_two(-PHASE_BITS)
        )
    store(&buffers.weights[stop], zero())
    while first < stop:
        store(&buffers.weights[first], mul_scalar(exp2_negative(load(&buffers.weights[first])), 2))
        first += LANES


cdef Py_ssize_t step_rows(
    Stepper* carried, const LoadedPoints* points, StepBuffers* buffers, Py_ssize_t first,
    Py_ssize_t stop, const FitSpec* spec, FailureCounts* failures,
) noexcept nogil:
    """Add rows of one segment, aged by `buffers.decay_exponent`. Return the index reached."""
    cdef Stepper stepper = carried[0]
    cdef Plane planes[PLANES]  # The compiler can keep a local copy in registers.
    cdef Py_ssize_t row = first
    # Through the origin, the old points can set the slope even after a step.
    cdef bint can_defer_decay = not spec.through_origin
    cdef Py_ssize_t* infinite_count = &failures.counts[INFINITE] if spec.omit_missing else NULL
    memcpy(planes, points.planes, sizeof(planes))
    compute_step_weights(buffers, first, stop, stepper.phase)
    while row < stop and step_row(
        &stepper, planes, row, buffers.decay_exponent[row], buffers.weights[row], can_defer_decay,
        infinite_count,
    ):
        store_step(stepper.sums, buffers, row)
        row += 1
    if row > first:
        stepper.phase = buffers.phases[row - 1]
    carried[0] = stepper
    return row


cdef inline void finish_stepped_slope(
    const StepBuffers* buffers, Py_ssize_t first, const FitSpec* spec, Moments* moments,
    FitVector* fit,
) noexcept nogil:
    """Divide the centered sums of a vector of rows. `moments` gets only what the status depends on.
    """
    moments.count, moments.missing_count = (
        load(&buffers.count[first]), load(&buffers.missing_count[first])
    )
    moments.x.squares.high, moments.cross.high = (
        load(&buffers.x.squares[first]), load(&buffers.cross[first])
    )
    fit.fields[SLOPE] = div(
        moments.cross.high, mul_scalar(moments.x.squares.high, spec.x_factor[0])
    )
    set_status(moments, spec, 1 << SLOPE, fit)
    if fit.failed_lanes:
        moments.x.origin = dd(load(&buffers.x.origin[first]), load(&buffers.x.origin_low[first]))
        moments.x.origin = renormalize(dd_mul(moments.x.origin, splat_factor(spec.x_factor)))


cdef inline void finish_steps(
    const StepBuffers* buffers, Py_ssize_t start, Py_ssize_t rows, const Destination* destination,
    FailureCounts* failures, bint in_order, bint slope_only,
) noexcept nogil:
    """Finish and store `rows` fits, the first of which is that of row `start`."""
    cdef FitSpec spec = destination.spec
    cdef Moments moments
    cdef FitVector fit
    cdef Py_ssize_t first = 0
    cdef int k, lane, lanes, requested
    while first < rows:
        lanes = <int>min(rows - first, <Py_ssize_t>LANES)
        if slope_only:
            finish_stepped_slope(buffers, first, &spec, &moments, &fit)
        else:
            load_step_moments(buffers, first, &moments)
            finish_moments(&moments, &destination.spec, sse_estimate=NULL, fit=&fit)
        count_failures(failures, &fit, &moments, (1 << lanes) - 1)
        requested = 1 << SLOPE if slope_only else spec.field_mask
        while requested:
            k = SLOPE if slope_only else find_lowest_bit(requested)
            requested &= requested - 1
            if in_order:
                store_partial(destination.fields[k] + start + first, lanes, fit.fields[k])
                continue
            for lane in range(lanes):
                destination.fields[k][buffers.indices[first + lane]] = get_lane(fit.fields[k], lane)
        first += LANES
