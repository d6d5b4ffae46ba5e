# One fit for each series of a Source, and the division of that work into tasks.

cdef enum:
    CHUNK_POINTS = 1 << 17  # the minimum number of points in a task
    # With fewer panels, series are split into chunks, independently of `workers`.
    SUFFICIENT_TASK_COUNT = 16
    MAX_TASK_COUNT = 64  # the limit on the number of those chunks, over all panels
    # Minimum length for vectorizing within one series, which costs a merge of the lanes.
    LONG_SERIES_LENGTH = 1200
    LONG_PANEL_WIDTH = 16  # the series in a task, if the lanes hold the points of one
    WIDE_PANEL_WIDTH = 512  # the series in a task, if the lanes hold different series


cdef inline bint is_series_major(const MemoryLayout* layout) noexcept nogil:
    """Return whether each series of the larger input is contiguous in memory."""
    return has_contiguous_points(layout, X if is_shared(layout, Y) else Y)


cdef bint should_vectorize_series(const MemoryLayout* layout) noexcept nogil:
    """Return whether the lanes should hold different series, and not the points of one."""
    cdef Py_ssize_t series = layout.parts[SERIES].size, points = layout.parts[POINTS].size
    if series < max(<int>LANES // 2, 2):
        return False
    if points < LONG_SERIES_LENGTH:
        return True
    # Strided loads from a few long columns cost less than leaving 3 lanes in 8 idle.
    return not is_series_major(layout) and 8 * series > 5 * round_up(series, LANES)


cdef inline Py_ssize_t choose_chunk_length(
    Py_ssize_t series, Py_ssize_t points, Py_ssize_t panel, bint in_lanes
) noexcept nogil:
    cdef Py_ssize_t panels = ceil_divide(series, panel)
    cdef Py_ssize_t length = max(
        CHUNK_POINTS // max(1, min(series, panel)),
        points // (MAX_TASK_COUNT // max(1, panels) if panels < SUFFICIENT_TASK_COUNT else 1) + 1,
    )
    return round_up(length, TILE_ROWS if in_lanes else TILE_POINTS)


cdef bint is_same_operand(const MemoryLayout* layout, int left, int right) noexcept nogil:
    cdef const Operand* a = &layout.columns[left]
    cdef const Operand* b = &layout.columns[right]
    if not (a.present and b.present):
        return a.present == b.present
    return a.array == b.array and (left < MASK or a.drop_masked == b.drop_masked)


cdef inline void replace_x_with_zero(MemoryLayout* layout) noexcept nogil:
    """Make x the constant 0, which all series share."""
    cdef Operand* x = &layout.columns[X]
    x.format.kind, x.format.size, x.direct, x.address = POSITION, 0, False, 0
    memset(x.strides, 0, sizeof(x.strides))
    layout.columns[MASK + X].present = False


@cython.final
cdef class SeriesJob(Job):
    """A task is one chunk of the points of one panel of series."""

    cdef bint in_lanes
    cdef bint narrow  # The first pass tries the sums of moments/narrow.pxi.
    cdef bint univariate  # x is y, as in `standardize`, so the first pass sums only y.
    # Residuals have the shape (points, series), not (series, points).
    cdef readonly bint interleaved
    cdef Py_ssize_t panel
    cdef Py_ssize_t slots  # the number of vectors of fits in a panel
    cdef Py_ssize_t chunk

    def __init__(self, Source source not None, Output output not None):
        cdef Py_ssize_t series = source.layout.parts[SERIES].size
        cdef Py_ssize_t points = source.layout.parts[POINTS].size
        self.attach(source, output, series)
        if source.order is not None:
            raise ValueError("SeriesJob requires a source without a row order.")
        self.in_lanes = should_vectorize_series(&source.layout)
        self.interleaved = self.in_lanes and not is_series_major(&source.layout)
        self.panel = WIDE_PANEL_WIDTH if self.in_lanes else LONG_PANEL_WIDTH
        if self.in_lanes and points > TILE_ROWS and not self.interleaved:
            self.panel = STRIP_WIDTH  # The bands of a panel are then contiguous in memory.
        self.buffer_size = TILE_ROWS * STRIP_PITCH if self.in_lanes else TILE_POINTS
        self.slots = min(self.panel, round_up(series, LANES)) // (LANES if self.in_lanes else 1)
        self.memory_size = self.slots * (sizeof(Moments) + sizeof(ResidualPass))
        self.univariate = (
            self.in_lanes and is_same_operand(&source.layout, X, Y)
            and is_same_operand(&source.layout, MASK + X, MASK + Y)
        )
        self.narrow = (
            self.in_lanes and (self.univariate or is_shared(&source.layout, X))
            and supports_narrow_sums(&source.layout)
        )
        if self.narrow:
            self.memory_size += get_narrow_memory_size(self.slots)
        self.reserve_histories(min(self.panel, round_up(series, LANES)), points)
        self.chunk = choose_chunk_length(series, points, self.panel, self.in_lanes)
        if is_serial(&output.destination.spec):
            self.chunk = points + 1
        self.set_chunk_count(max(1, ceil_divide(points, self.chunk)))
        self.tasks = ceil_divide(series, self.panel) * self.chunks

    cdef void sum(
        self, const MemoryLayout* layout, Workspace* work, const Region* region, Moments* totals,
        ResidualPass* passes,
    ) noexcept nogil:
        cdef void* narrow_memory = <ResidualPass*>(totals + self.slots) + self.slots
        reset_scratch(&work.scratch)
        if self.narrow and passes == NULL:
            sum_narrow_series(layout, work, region, totals, narrow_memory)
        elif self.in_lanes:
            sum_series_in_lanes(layout, work, region, totals, passes)
        else:
            sum_long_series(layout, work, region, totals, passes)

    cdef void sum_univariate(
        self, Workspace* work, const Region* region, Moments* totals
    ) noexcept nogil:
        """Sum y against a shared constant, and copy the sums of y to x and the cross term."""
        cdef MemoryLayout layout = self.source.layout
        cdef Moments* moments
        cdef Py_ssize_t slot
        replace_x_with_zero(&layout)
        self.sum(&layout, work, region, totals, passes=NULL)
        for slot in range(ceil_divide(region.count[SERIES], LANES)):
            moments = &totals[slot]
            moments.x, moments.cross = (
                moments.y, dd_where(is_nan(moments.cross.high), moments.cross, moments.y.squares)
            )

    cdef bint start_passes(
        self, Workspace* work, const Region* region, Moments* totals, ResidualPass* passes
    ) noexcept nogil:
        cdef const Destination* destination = &self.output.destination
        cdef const Part* parts = self.source.layout.parts
        cdef int lane, lanes = LANES if self.in_lanes else 1
        cdef Py_ssize_t slot, first, count = region.count[SERIES]
        cdef bint needed = False
        cdef ResidualPass* residual_pass
        for slot in range(ceil_divide(count, lanes)):
            residual_pass, first = &passes[slot], region.first[SERIES] + slot * lanes
            if self.merged is not None:
                self.read_merged(&totals[slot], first, count - slot * lanes)
            if not self.in_lanes:
                splat_lane(&totals[slot], 0, &totals[slot], MOMENTS_SIZE)
            if not start_pass(residual_pass, &totals[slot], &destination.spec):
                continue
            needed = True
            start_histories(
                residual_pass, lanes, memory=work.histories + 2 * work.history_size * slot * lanes,
                capacity=work.history_size,
            )
            residual_pass.out, residual_pass.order = destination.residuals, NULL
            residual_pass.lanes = <int>min(count - slot * lanes, <Py_ssize_t>lanes)
            residual_pass.step = parts[SERIES].size if self.interleaved else 1
            for lane in range(lanes):
                residual_pass.starts[lane] = (first + lane) * (
                    1 if self.interleaved else parts[POINTS].size
                )
        return needed

    cdef bint end_sweeps(self, const Region* region, ResidualPass* passes) noexcept nogil:
        """Return whether any pass needs another sweep."""
        cdef int lanes = LANES if self.in_lanes else 1
        cdef Py_ssize_t slot
        cdef bint needs_sweep = False
        for slot in range(ceil_divide(region.count[SERIES], lanes)):
            needs_sweep |= end_sweep(&passes[slot], lanes)
        return needs_sweep

    cdef void run_task(self, Py_ssize_t task, Workspace* work) noexcept nogil:
        cdef const MemoryLayout* layout = &self.source.layout
        cdef const Part* parts = self.source.layout.parts
        cdef Moments* totals = <Moments*>work.memory
        cdef ResidualPass* passes = <ResidualPass*>(totals + self.slots)
        cdef ResidualPass vector_pass
        cdef Region region
        cdef Py_ssize_t i, slot, first = task // self.chunks * self.panel
        cdef Py_ssize_t count = min(self.panel, parts[SERIES].size - first)
        region.first[SERIES], region.count[SERIES] = first, count
        region.first[POINTS] = task % self.chunks * self.chunk
        region.count[POINTS] = min(self.chunk, parts[POINTS].size - region.first[POINTS])
        if self.merged is None and self.univariate:
            self.sum_univariate(work, &region, totals)
        elif self.merged is None:
            self.sum(layout, work, &region, totals, passes=NULL)
        if self.has_complete_moments() and self.start_passes(work, &region, totals, passes):
            self.sum(layout, work, &region, totals, passes)
            while self.end_sweeps(&region, passes):
                self.sum(layout, work, &region, totals, passes)
        else:
            passes = NULL
        cdef ResidualPass* residual_pass
        for slot in range(ceil_divide(count, LANES)):
            residual_pass = get_pass(passes, slot)
            if not self.in_lanes:
                residual_pass, vector_pass.active = &vector_pass, False
                for i in range(slot * LANES, min(count, (slot + 1) * LANES)):
                    copy_lane(&totals[i], 0, &totals[slot], i % LANES, MOMENTS_SIZE)
                    if passes != NULL:
                        copy_pass_to_lane(&passes[i], &vector_pass, i % LANES)
            self.store_chunk_results(
                work, task % self.chunks, &totals[slot], residual_pass, first + slot * LANES,
                count - slot * LANES,
            )
        poll(work, count)
