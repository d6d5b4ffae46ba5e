# The tree of Moments that gives long windows their cores.


cdef bint find_cores(const Windows* windows, const Run* runs, Moments* core) noexcept nogil:
    """Merge the fewest nodes of the tree that cover each core. Return whether any run has one."""
    cdef Py_ssize_t leaf[LANES]
    cdef Py_ssize_t stops[LANES]
    cdef Py_ssize_t stop, span, level_start
    cdef Moments node
    cdef bint has_more = False
    cdef int lane
    for lane in range(LANES):
        has_more |= runs[lane].split < runs[lane].right
    if not has_more:
        return False
    clear_moments(core)
    for lane in range(LANES):
        leaf[lane] = runs[lane].split // windows.leaf_rows
        stops[lane] = runs[lane].right // windows.leaf_rows
    while has_more:
        has_more = False
        clear_moments(&node)
        for lane in range(LANES):
            stop = stops[lane]
            if leaf[lane] >= stop:
                continue
            span, level_start = 1, 0
            while not leaf[lane] & span and leaf[lane] + 2 * span <= stop:
                level_start += windows.leaves // span
                span *= 2
            read_lane_state(
                &node, lane, windows.tree + (level_start + leaf[lane] // span) * MOMENTS_SIZE
            )
            leaf[lane] += span
            has_more |= leaf[lane] < stop
        merge_moments(core, &node)
    return True


cdef bint sum_cores(
    const MemoryLayout* layout, Workspace* work, const Run* runs, Moments* core
) noexcept nogil:
    """Do `find_cores` from the input, for a job with no tree. This overwrites `work.points`."""
    cdef Moments lane_core
    cdef Region region
    cdef Py_ssize_t row_count
    cdef bint has_core = False
    cdef int lane
    clear_moments(core)
    for lane in range(LANES):
        row_count = runs[lane].right - runs[lane].split
        if row_count and runs[lane].first < runs[lane].stop:
            region, has_core = make_row_region(0, runs[lane].split, row_count), True
            load_points(layout, &region, &work.points, with_x=True)
            reset_scratch(&work.scratch)
            sum_long_segment(
                work, &work.points, 0, row_count, False, &lane_core, residual_pass=NULL
            )
            copy_lane(&lane_core, 0, core, lane, MOMENTS_SIZE)
    return has_core


@cython.final
cdef class TreeJob(Job):
    """Build the tree for windows of over SHORT_WINDOW rows. A task sums one leaf in each lane."""

    cdef Py_ssize_t leaves
    cdef Py_ssize_t leaf_rows
    cdef Py_ssize_t window
    cdef int levels  # the levels above the leaves, up to the largest node that a window can hold

    def __init__(self, Source source not None, Py_ssize_t window, bint refine):
        cdef Py_ssize_t rows
        self.leaf_rows, self.window = LEAF_ROWS, window
        # Minimize window % leaf_rows, since the suffixes must cover the remainder.
        for rows in range(LEAF_ROWS, 3 * LEAF_ROWS // 4, -1):
            if window % rows < window % self.leaf_rows:
                self.leaf_rows = rows
        self.leaves = source.layout.parts[POINTS].size // self.leaf_rows
        self.levels = int(window // self.leaf_rows).bit_length() - 1
        self.attach(source, Output(2 * self.leaves, refine=refine), 2 * self.leaves)
        self.buffer_size = LEAF_ROWS * LANES
        self.tasks = ceil_divide(self.leaves, LANES)

    cdef void run_task(self, Py_ssize_t task, Workspace* work) noexcept nogil:
        cdef Py_ssize_t bounds[LANES + 1]
        cdef int lane, count = <int>min(self.leaves - task * LANES, <Py_ssize_t>LANES)
        cdef Region region = make_row_region(
            0, task * LANES * self.leaf_rows, count * self.leaf_rows
        )
        cdef bint weighted = self.source.layout.columns[W].present
        cdef Moments moments
        cdef ResidualPass residual_pass
        for lane in range(LANES + 1):
            bounds[lane] = lane * self.leaf_rows
        load_points(&self.source.layout, &region, &work.points, with_x=True)
        sum_segments(
            work, &work.points, bounds[count], bounds, count, weighted, &moments, residual_pass=NULL
        )
        if start_pass(&residual_pass, &moments, &self.output.destination.spec):
            sum_segments(
                work, &work.points, bounds[count], bounds, count, weighted, &moments, &residual_pass
            )
        self.store_chunk_results(work, 0, &moments, &residual_pass, task * LANES, count)

    cdef int finish_round(self, FailureCounts* failures) except -1:
        cdef const double* below = self.output.destination.states
        cdef Py_ssize_t i, count = self.leaves, top = self.leaves
        cdef Moments a, b
        for _ in range(self.levels):
            below = self.output.destination.states + (top - count) * MOMENTS_SIZE
            count //= 2
            for i in range(0, count, <int>LANES):
                read_states(&a, below + 2 * i * MOMENTS_SIZE, count - i, step=2)
                read_states(&b, below + (2 * i + 1) * MOMENTS_SIZE, count - i, step=2)
                merge_moments(&a, &b)
                store_results(&self.output.destination, NULL, &a, NULL, top + i, count - i)
            top += count
        return False


SHORT_WINDOW = RUN_ROWS + 1
