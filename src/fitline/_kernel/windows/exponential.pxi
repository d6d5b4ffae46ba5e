# Exponentially weighted fits, as windows that never drop a point.
#
# Old points do not lose weight here: new ones gain it, which gives the same fit. So the sums are
# never multiplied by a rounded factor row after row. A batch of runs starts from the Moments of
# all earlier rows, and the scan adds its prefixes to those. Where the half-life or the runs
# are short, the stepping scan takes the rows instead.

cdef extern from *:
    # These are in half-lives. A weight is 2**(age - MAX_AGE), where ages count from a base row.
    const double REBASE_AGE "16.0"  # A batch that starts older than this takes a new base row.
    const double RUN_AGE "6.0"  # No run spans more than this.
    const double MAX_AGE "72.0"
    const double LONG_GAP "24.0"  # After this, a new weight is too large for a summing scan.

cdef enum:
    # The stepping scan takes half-lives of up to this many rows. Beyond that, its rounding errors
    # would add up over too many blocks.
    MAX_STEPPED_HALFLIFE = 1024

ctypedef struct RunBatch:  # consecutive runs, one in each lane
    Run runs[LANES]
    Py_ssize_t bases[LANES]  # the row of its series that the ages of each run count from
    double preceding_runs[LANES]  # the number of earlier runs of the same segment
    int count
    int continued  # the number of runs that continue the segment of the previous batch
    Py_ssize_t rows
    Py_ssize_t max_run_rows

ctypedef struct PrefixState:  # the sums of the processed rows of the current segment
    Moments moments
    Py_ssize_t base
    bint stepping  # Their sums are in `stepper`, and not in `moments`.
    Stepper stepper

ctypedef struct ExponentialMemory:
    Scan scan
    PrefixState prefix
    StepBuffers buffers
    BlockWeights block


cdef inline bint follows_gap(const Ages* ages, const Run* run, Py_ssize_t row) noexcept nogil:
    return row > run.low and get_age(ages, row - run.base - 1, row - run.base) > LONG_GAP


cdef inline void fill_ages(
    const Ages* ages, Py_ssize_t base, Py_ssize_t first, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = get_age(ages, base, first + i)


cdef inline Py_ssize_t find_run_end(
    const Ages* ages, Py_ssize_t first, Py_ssize_t limit
) noexcept nogil:
    cdef Py_ssize_t middle, low = first + 1, high = limit
    if get_age(ages, first, high - 1) <= RUN_AGE:
        return high
    while low < high:
        middle = (low + high) // 2
        if get_age(ages, first, middle) <= RUN_AGE:
            low = middle + 1
        else:
            high = middle
    return low


cdef void reset_exponents(Moments* moments) noexcept nogil:
    """Set the exponents to 0 where that is possible. Only the merging scan takes any others."""
    cdef mask is_in_range = is_between(get_weight_magnitude(moments), -200, 100)
    is_in_range = mask_and(is_in_range, is_exponent_in_range(moments, &moments.x, zero()))
    is_in_range = mask_and(is_in_range, is_exponent_in_range(moments, &moments.y, zero()))
    if all_lanes(mask_or(is_in_range, is_zero(moments.count))):
        set_exponents(moments, zero(), zero(), zero())
    else:
        normalize_moments(moments)
        zero_underflowed_x(moments)


cdef void decay_moments(Moments* moments, double halflives) noexcept nogil:
    """Multiply all weights by 2**-halflives."""
    halflives = min(halflives, MAX_DECAY)
    cdef double integer_part = floor(halflives)
    moments.weight_exponent = add_scalar(moments.weight_exponent, -integer_part)
    scale_weights(moments, exp2_negative(splat(halflives - integer_part)))
    reset_exponents(moments)


cdef inline void shift_lanes(
    const Moments* moments, int gap, mask is_valid, Moments* out
) noexcept nogil:
    """Give lane i of `out` lane i - gap of m where `is_valid`, and no points elsewhere."""
    cdef vec padded[MOMENTS_SIZE + 1]
    cdef int i
    padded[0] = zero()
    memcpy(&padded[1], moments, sizeof(Moments))
    for i in range(MOMENTS_SIZE):
        (<vec*>out)[i] = zero_unless(is_valid, load(<double*>&padded[i + 1] - gap))


cdef void accumulate_runs(
    Moments* totals, vec preceding_runs, mask continued, const Moments* carried, Moments* cores
) noexcept nogil:
    """Set each core to its `preceding_runs`, merged with `carried` where `continued`.

    Each of the totals then includes its core.
    """
    cdef Moments other
    cdef int gap = 1
    clear_moments(cores)
    blend_moments(cores, mask_and(continued, is_zero(preceding_runs)), carried)
    other = cores[0]
    merge_moments(totals, &other)
    while gap < LANES:
        if any_lane(less_equal(splat(gap), preceding_runs)):
            shift_lanes(totals, gap, less_equal(splat(gap), preceding_runs), &other)
            merge_moments(totals, &other)
        gap *= 2
    shift_lanes(totals, 1, less(zero(), preceding_runs), &other)
    blend_moments(cores, less(zero(), preceding_runs), &other)


cdef inline bint is_stepping_cheaper(const RunBatch* batch) noexcept nogil:
    """Return whether stepping is faster. A batch costs about 20 steps, and 3 more per slot."""
    return batch.rows < min(20 + 3 * batch.max_run_rows, <Py_ssize_t>(32 * LANES))


cdef inline bint has_short_memory(const Ages* ages, const Run* run, Py_ssize_t row) noexcept nogil:
    """Return whether a half-life or the segment ends within MAX_STEPPED_HALFLIFE rows."""
    cdef Py_ssize_t later_row = row + MAX_STEPPED_HALFLIFE
    return later_row >= run.high or get_age(ages, row - run.base, later_row - run.base) >= 1


cdef Py_ssize_t drop_infinite_points(LoadedPoints* points, Py_ssize_t row_count) noexcept nogil:
    """Set y to NaN in the valid points that are infinite, and return their number."""
    cdef const double* x = points.planes[X].data
    cdef const double* y = points.planes[Y].data
    cdef const double* weights = points.planes[W].data
    cdef double* result = points.buffers[Y]
    cdef Py_ssize_t row, count = 0
    cdef bint is_dropped, has_infinity = False
    for row in range(row_count):
        has_infinity |= (fabs(x[row]) == INFINITY) | (fabs(y[row]) == INFINITY)
    if not has_infinity:
        return 0
    for row in range(row_count):
        is_dropped = (
            fabs(x[row]) + fabs(y[row]) >= 0 and max(fabs(x[row]), fabs(y[row])) == INFINITY
            and (weights == NULL or weights[row] > 0)
        )
        result[row] = NAN if is_dropped else y[row]
        count += is_dropped
    points.planes[Y].data = result
    return count


@cython.final
cdef class ExponentialJob(Job):
    """Fit each row of a flat Source. `on` is None, or int64 or float64 in order of the segments.

    A task is the segments that start within one range of TASK_ROWS rows.
    """

    cdef Windows windows
    cdef Ages ages
    cdef cnp.ndarray on

    def __init__(self, Source source not None, Output output not None, on, double halflife):
        self.attach(source, output, source.layout.parts[POINTS].size)
        set_segments(&self.windows, source)
        if on is not None:
            has_ticks = on.dtype.kind != "f"
            self.on = to_index_array(on) if has_ticks else to_double_array(on)
            if cnp.PyArray_SIZE(self.on) != source.length:
                raise ValueError("`on` must have one value for each row.")
            self.ages.ticks = get_indexes(self.on) if has_ticks else NULL
            self.ages.distances = NULL if has_ticks else get_doubles(self.on)
        self.ages.per_halflife = min(1 / halflife, 1e280)
        self.buffer_size = max(<int>TILE_POINTS, <int>STEP_ROWS)
        self.memory_size = sizeof(ExponentialMemory)
        self.tasks = ceil_divide(output.size, TASK_ROWS)

    cdef void plan_runs(
        self, RunBatch* batch, Py_ssize_t row, Py_ssize_t limit, Py_ssize_t base,
        Py_ssize_t* segment, Py_ssize_t max_rows,
    ) noexcept nogil:
        """Plan runs from `row` on, until the lanes are full or the weights would grow too far."""
        cdef Run* run
        cdef Py_ssize_t stop
        cdef double age
        cdef int count = 0
        batch.continued = batch.rows = batch.max_run_rows = 0
        while count < LANES and row < limit:
            run = &batch.runs[count]
            find_segment(&self.windows, row, run, segment)
            age = 0 if row == run.low else get_age(&self.ages, base, row - run.base)
            if count and (age > MAX_AGE - RUN_AGE or follows_gap(&self.ages, run, row)):
                break
            if row == run.low or (not count and age > REBASE_AGE):
                base = row - run.base
            if batch.continued == count and row != run.low:
                batch.continued += 1
            batch.preceding_runs[count] = (
                batch.preceding_runs[count - 1] + 1 if count and row != run.low else 0
            )
            run.first = run.slot = row
            stop = min(run.high, row + max_rows)
            row = run.stop = run.base + find_run_end(&self.ages, row - run.base, stop - run.base)
            batch.bases[count] = base
            batch.rows += run.stop - run.first
            batch.max_run_rows = max(batch.max_run_rows, run.stop - run.first)
            count += 1
        batch.count = count
        for count in range(batch.count, LANES):
            batch.runs[count], batch.preceding_runs[count] = batch.runs[0], 0
            batch.runs[count].stop = batch.runs[0].first

    cdef void apply_age_weights(self, LoadedPoints* points, const RunBatch* batch) noexcept nogil:
        """Multiply the loaded weights by those of the ages."""
        cdef double* ages = points.buffers[PLANES]
        cdef const double* user_weights = points.planes[W].data
        cdef Ages scale = self.ages
        cdef const Run* run
        cdef Py_ssize_t i, rows = batch.rows
        cdef vec weight
        cdef int lane
        for lane in range(batch.count):
            run = &batch.runs[lane]
            fill_ages(
                &scale, batch.bases[lane], run.first - run.base, run.stop - run.first,
                ages + run.first - batch.runs[0].first,
            )
        for i in range(ceil_divide(rows, LANES)):
            weight = sub(splat(MAX_AGE), load_partial(ages + i * LANES, rows - i * LANES))
            weight = exp2_negative(maximum(weight, zero()))
            if user_weights != NULL:
                weight = mul(weight, load_partial(user_weights + i * LANES, rows - i * LANES))
            store(points.buffers[W] + i * LANES, weight)
        points.planes[W].data, points.planes[W].step = points.buffers[W], 1

    cdef void scan_batch(
        self, Workspace* work, Scan* scan, const RunBatch* batch, PrefixState* prefix
    ) noexcept nogil:
        cdef const MemoryLayout* layout = &self.source.layout
        cdef const Destination* destination = &self.output.destination
        cdef Py_ssize_t start = batch.runs[0].first
        cdef Py_ssize_t bounds[LANES + 1]
        cdef double lengths[LANES]
        cdef Region region = make_row_region(0, start, batch.rows)
        cdef Moments totals
        cdef int k
        for k in range(LANES):
            bounds[k] = batch.runs[k].first - start
            lengths[k] = batch.runs[k].stop - batch.runs[k].first
        bounds[batch.count] = batch.rows
        load_points(layout, &region, &work.points, with_x=True)
        if destination.spec.omit_missing:
            scan.failures.counts[INFINITE] += drop_infinite_points(&work.points, batch.rows)
        self.apply_age_weights(&work.points, batch)
        sum_segments(
            work, &work.points, batch.rows, bounds, batch.count, weighted=True, moments=&totals,
            residual_pass=NULL,
        )
        accumulate_runs(
            &totals, load(batch.preceding_runs), make_prefix_mask(batch.continued), &prefix.moments,
            &scan.core,
        )
        splat_lane(&totals, batch.count - 1, &prefix.moments, MOMENTS_SIZE)
        prefix.base = batch.bases[batch.count - 1]
        if not all_lanes(is_unscaled(&prefix.moments)):
            reset_exponents(&prefix.moments)
        for k in range(PLANES):  # `sum_segments` has left the runs in the lanes of the scratch.
            scan.left.planes[k].data = NULL
            scan.right.planes[k] = make_plane(work.scratch.planes[k])
            if work.points.planes[k].data == NULL:
                scan.right.planes[k].data = NULL
        scan.left.count, scan.right.count, scan.slots = 0, batch.max_run_rows, batch.max_run_rows
        scan.in_step = scan.has_core = True
        for k in range(scan.slots):
            scan.depths[k] = where(less(splat(k), load(lengths)), zero(), splat(-1))
        set_prefetches(layout, destination, start, start + batch.rows, scan.slots, scan)
        scan_windows(scan, &destination.spec)
        store_fields(layout, destination, batch.runs, scan)

    cdef bint start_stepping(self, PrefixState* prefix, const Run* run) noexcept nogil:
        """Convert the sums before `run` to a Stepper. Return whether they are in its range."""
        cdef Moments moments
        if prefix.stepping or run.first == run.low:
            return True
        moments = prefix.moments
        moments.weight_exponent = add_scalar(moments.weight_exponent, MAX_AGE)
        decay_moments(&moments, get_age(&self.ages, prefix.base, run.first - run.base - 1))
        return import_stepper(&prefix.stepper, &moments)

    cdef void stop_stepping(self, PrefixState* prefix, StepBuffers* buffers) noexcept nogil:
        cdef double halflives = export_stepper(&prefix.stepper, buffers, &prefix.moments)
        prefix.moments.weight_exponent = splat(-MAX_AGE)
        decay_moments(&prefix.moments, halflives)
        prefix.stepping = False

    cdef inline Py_ssize_t step_segment(
        self, const LoadedPoints* points, ExponentialMemory* memory, const Run* run,
        Py_ssize_t start, Py_ssize_t index, Py_ssize_t stop,
    ) noexcept nogil:
        """Step the points from `index` to `stop`, which were loaded from row `start` on.

        Return the index reached. After a rejected block, a number of rows that doubles each time
        is stepped singly.
        """
        cdef const FitSpec* spec = &self.output.destination.spec
        cdef Stepper* stepper = &memory.prefix.stepper
        cdef Ages ages = self.ages
        cdef Py_ssize_t i, count, end, offset = start - run.base, single_rows = MIN_BLOCK_ROWS
        while index < stop:
            count = 0
            if stepper.sums.count:
                count = compute_block_weights(&memory.block, &ages, offset + index, stop - index)
            if count >= MIN_BLOCK_ROWS:
                count = step_block(
                    stepper, points.planes, &memory.block, index, count, &memory.buffers,
                    is_slope_only(spec),
                )
                if count:
                    index, single_rows = index + count, MIN_BLOCK_ROWS
                    continue
            end, single_rows = min(index + single_rows, stop), 2 * single_rows
            for i in range(index, end):
                memory.buffers.decay_exponent[i] = get_age(
                    &ages, max(offset + i - 1, run.low - run.base), offset + i
                )
            index = step_rows(
                stepper, points, &memory.buffers, index, end, spec, &memory.scan.failures
            )
            if index < end:
                break
        return index

    cdef Py_ssize_t step_chunk(
        self, Workspace* work, ExponentialMemory* memory, Py_ssize_t start, Py_ssize_t limit,
        Py_ssize_t* segment,
    ) noexcept nogil:
        """Run the stepping scan from row `start` on, and return how many rows it took."""
        cdef const MemoryLayout* layout = &self.source.layout
        cdef const Destination* destination = &self.output.destination
        cdef StepBuffers* buffers = &memory.buffers
        cdef PrefixState* prefix = &memory.prefix
        cdef Py_ssize_t i, stop = 0, completed = 0, rows = min(limit - start, <Py_ssize_t>STEP_ROWS)
        cdef Region region = make_row_region(0, start, rows)
        cdef FailureCounts* failures = &memory.scan.failures
        cdef bint in_order = layout.order == NULL
        cdef Run run
        load_points(layout, &region, &work.points, with_x=True)
        while completed == stop and completed < rows:
            find_segment(&self.windows, start + completed, &run, segment)
            if start + completed == run.low:
                memset(&prefix.stepper, 0, sizeof(Stepper))
            stop = min(rows, run.high - start)
            if not in_order:
                for i in range(completed, stop):
                    buffers.indices[i] = run.base + layout.order[start + i - run.base]
            completed = self.step_segment(&work.points, memory, &run, start, completed, stop)
        if not completed:
            return 0
        prefix.stepping, prefix.base = True, start + completed - run.base - 1
        broadcast_step(prefix.stepper.sums, buffers, completed)  # This pads the last vector.
        if is_slope_only(&destination.spec):
            finish_steps(buffers, start, completed, destination, failures, in_order, True)
        else:
            finish_steps(buffers, start, completed, destination, failures, in_order, False)
        return completed

    cdef void run_task(self, Py_ssize_t task, Workspace* work) noexcept nogil:
        cdef ExponentialMemory* memory = <ExponentialMemory*>work.memory
        cdef PrefixState* prefix = &memory.prefix
        cdef Py_ssize_t row = task * TASK_ROWS, rows, segment = 0
        cdef Py_ssize_t limit = min(row + TASK_ROWS, self.output.size)
        cdef RunBatch batch
        cdef Run* first = batch.runs
        cdef bint should_step
        find_segment(&self.windows, limit - 1, first, &segment)
        limit = first.high
        find_segment(&self.windows, row, first, &segment)
        row = row if first.low == row else first.high
        start_scan(&memory.scan, &work.failures, exponential=True)
        clear_moments(&prefix.moments)
        prefix.base, prefix.stepping, memory.block.requested_count = 0, False, 0
        while row < limit:
            find_segment(&self.windows, row, first, &segment)
            first.first, rows = row, 0
            should_step = has_short_memory(&self.ages, first, row)
            if not should_step:
                self.plan_runs(&batch, row, limit, prefix.base, &segment, max_rows=TILE_ROWS)
                should_step = is_stepping_cheaper(&batch) or follows_gap(&self.ages, first, row)
            if should_step and self.start_stepping(prefix, first):
                rows = self.step_chunk(work, memory, row, limit, &segment)
            if should_step and not rows:
                self.plan_runs(&batch, row, limit, prefix.base, &segment, max_rows=TILE_ROWS)
            if not rows:
                if prefix.stepping:
                    self.stop_stepping(prefix, &memory.buffers)
                if batch.continued and batch.bases[0] != prefix.base:
                    decay_moments(&prefix.moments, get_age(&self.ages, prefix.base, batch.bases[0]))
                    # The merging scan is slow, and needed until a few new points outweigh the old.
                    if not all_lanes(is_unscaled(&prefix.moments)):
                        self.plan_runs(&batch, row, limit, batch.bases[0], &segment, max_rows=1)
                self.scan_batch(work, &memory.scan, &batch, prefix)
                rows = batch.rows
            row += rows
            if poll(work, 4 * rows):
                break
        work.failures = memory.scan.failures
