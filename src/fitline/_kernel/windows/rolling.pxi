# One fit for each window: plan blocks or runs, transpose them into lanes, scan them,
# and store the results.

cdef enum:
    TASK_ROWS = 1 << 16  # the number of rows in a task
    LANE_WINDOWS = 128  # A lane scans this many windows per load. More would leave the L1 cache.

ctypedef struct RowRange:
    Py_ssize_t start
    Py_ssize_t stop


cdef int check_bounds(const Windows* windows) except -1:
    """Check that each window lies in its series, and within `before` and `after` of its row."""
    cdef Py_ssize_t base, row, length = windows.length
    cdef int64_t start, stop
    cdef bint is_invalid = False
    for base in range(windows.bounds_size // length):
        for row in range(length):
            start = windows.starts[base * length + row]
            is_invalid |= (start < 0) | (start < row - windows.before) | (start > row)
            if windows.stops != NULL:
                stop = windows.stops[base * length + row]
                is_invalid |= (stop < start) | (stop > length) | (stop > row + 1 + windows.after)
    if is_invalid:
        raise IndexError("`starts` or `stops` exceeds the series, `before` or `after`.")
    return 0


cdef object set_bounds(Windows* windows, bounds, Py_ssize_t rows):
    """Read WindowBounds whose arrays have one series or `rows` rows. Return what to keep alive."""
    windows.before, windows.after = bounds.before, bounds.after
    if not (0 <= windows.before < windows.length and -1 <= windows.after < windows.length):
        raise IndexError("`before` and `after` must be less than the series length.")
    if bounds.starts is None:
        return None
    starts, stops = (
        to_index_array(bounds.starts), to_index_array(bounds.stops) if windows.after else None
    )
    windows.starts, windows.stops = get_indexes(starts), get_indexes(stops)
    windows.bounds_size = len(starts)
    if len(starts) not in (windows.length, rows) or (windows.after and len(stops) != len(starts)):
        raise IndexError("`starts` and `stops` must have one value for each row.")
    check_bounds(windows)
    return starts, stops


cdef inline Py_ssize_t get_repeating_length(const Windows* windows, const Run* runs) noexcept nogil:
    """Return the length of the runs if later runs can be shifted copies of them, or else 0."""
    cdef Py_ssize_t length = runs[0].stop - runs[0].first
    cdef int lane
    if windows.starts != NULL or runs[0].first - windows.before < runs[0].low:
        return 0
    if windows.leaf_rows and LANES * length % windows.leaf_rows:
        return 0
    for lane in range(LANES):
        if runs[lane].low != runs[0].low or runs[lane].stop - runs[lane].first != length:
            return 0
    return length


cdef inline void move_run(Run* run, Py_ssize_t first, Py_ssize_t windows) noexcept nogil:
    """Move a run to start at row `first`, with `windows` windows."""
    cdef Py_ssize_t rows = first - run.first
    run.left += rows
    run.split += rows
    run.right += rows
    run.end += rows
    run.slot += rows
    run.first, run.stop = first, first + windows


@cython.final
cdef class RollingJob(Job):
    """Fit the windows of a flat Source, by WindowBounds. A task is a range of rows.

    The sliding scan takes the windows if it can, and the general scans take the rest. If all
    windows go to those and need cores, a first round of tasks builds the tree.
    """

    cdef Windows windows
    cdef object bounds
    cdef TreeJob tree
    cdef bint is_building_tree
    cdef Py_ssize_t block_windows  # the maximum windows in a lane of the sliding scan, or 0
    cdef Py_ssize_t block_capacity  # the same for its rows

    def __init__(self, Source source not None, Output output not None, bounds):
        cdef Windows* windows = &self.windows
        cdef const FitSpec* spec = &output.destination.spec
        self.attach(source, output, source.layout.parts[POINTS].size)
        set_segments(windows, source)
        if not output.size:
            return
        self.bounds = set_bounds(windows, bounds, output.size)
        cdef Py_ssize_t window_rows = windows.before + 1 + windows.after
        self.buffer_size, self.memory_size = 2 * VIEW_ROWS, sizeof(Scan)
        self.tasks = ceil_divide(output.size, TASK_ROWS)
        if can_slide(windows, &source.layout, spec):
            # A longer block amortizes its first window, but has a wider range and leaves the cache.
            self.block_windows = min(round_up(192 + 3 * window_rows, SLIDING_CHUNK), output.size)
            self.block_capacity = self.block_windows + window_rows + LANES
            self.memory_size += get_sliding_size(self.block_capacity)
            self.buffer_size = max(
                self.buffer_size, round_up(LANES * (self.block_windows + 1) + window_rows, LANES)
            )
            windows.leaf_rows = LEAF_ROWS if window_rows > RUN_ROWS + 1 else 0
        elif window_rows > RUN_ROWS + 1:
            self.tree = TreeJob(source, window_rows, spec.field_mask != 1 << SLOPE)
            windows.tree, windows.leaves = self.tree.output.destination.states, self.tree.leaves
            windows.leaf_rows = self.tree.leaf_rows
            self.is_building_tree, self.tasks = True, self.tree.tasks

    cdef int finish_round(self, FailureCounts* failures) except -1:
        if not self.is_building_tree:
            return False
        self.tree.finish_round(failures)
        self.is_building_tree, self.tasks = False, ceil_divide(self.output.size, TASK_ROWS)
        return True

    cdef int plan_runs(
        self, Py_ssize_t row, Py_ssize_t limit, Run* runs, Py_ssize_t* segment
    ) noexcept nogil:
        """Plan runs from `row` while both their sides fit a view, and return how many there are.

        Unused lanes get empty runs.
        """
        cdef int lane, count = 0
        cdef Run* run
        while count < LANES and row < limit:
            run = &runs[count]
            plan_run(&self.windows, row, limit, run, segment)
            if max(run.split - runs[0].left, run.end - runs[0].right) > VIEW_ROWS - SUFFIX_ROWS:
                break
            if run.left < runs[0].left or run.right < runs[0].right:
                break
            row = run.stop
            count += 1
        for lane in range(count, LANES):
            runs[lane] = runs[0]
            runs[lane].stop = runs[lane].first
        return count

    cdef inline Py_ssize_t count_rounds(
        self, const Run* run, Py_ssize_t row, Py_ssize_t limit, Py_ssize_t length
    ) noexcept nogil:
        """Return how many runs of this length each lane can take next, from `row` on."""
        cdef Py_ssize_t max_rounds = 1 if self.windows.leaf_rows else max(LANE_WINDOWS // length, 1)
        limit = min(limit, run.high - max(self.windows.after, 0))
        return min((limit - row) // (LANES * length), max_rounds)

    cdef void scan_long_windows(
        self, Workspace* work, Scan* scan, const Run* runs, View* left_view, View* right_view
    ) noexcept nogil:
        """Scan runs whose sides may lie far apart, with a core between them."""
        cdef const MemoryLayout* layout = &self.source.layout
        cdef Py_ssize_t lefts[LANES]
        cdef Py_ssize_t rights[LANES]
        cdef Py_ssize_t split = 0, end = 0
        cdef int lane
        if self.windows.tree != NULL:
            scan.has_core = find_cores(&self.windows, runs, &scan.core)
        else:
            scan.has_core = sum_cores(layout, work, runs, &scan.core)
            left_view.stop = right_view.stop = -1
        for lane in range(LANES):
            lefts[lane], rights[lane] = runs[lane].split - scan.left.count, runs[lane].right
            split, end = max(split, runs[lane].split), max(end, runs[lane].end)
        load_view(layout, left_view, runs[0].left, split, may_shift=False)
        load_view(layout, right_view, runs[0].right, end, may_shift=False)
        transpose_view(left_view, lefts, scan.left.count, scan, offset=0)
        transpose_view(right_view, rights, scan.right.count, scan, offset=scan.left.count)
        set_side_planes(&scan.left, left_view, scan, offset=0)
        set_side_planes(&scan.right, right_view, scan, offset=scan.left.count)
        set_prefetches(
            layout, &self.output.destination, runs[0].first, end + RUN_ROWS, scan.slots, scan
        )
        scan_windows(scan, &self.output.destination.spec)

    cdef void scan_short_windows(
        self, Scan* scan, const Run* runs, View* view, Py_ssize_t rounds
    ) noexcept nogil:
        """Scan `rounds` consecutive runs in each lane. Their sides adjoin, as there is no core."""
        cdef const MemoryLayout* layout = &self.source.layout
        cdef const Destination* destination = &self.output.destination
        cdef Py_ssize_t firsts[LANES]
        cdef Py_ssize_t round_index, end = 0, later = (rounds - 1) * scan.slots
        cdef Py_ssize_t rows = scan.left.count + scan.right.count + later
        cdef const FitSpec* spec = &destination.spec
        cdef Py_ssize_t vertical = scan.failures.counts[VERTICAL]
        cdef int k
        for k in range(LANES):
            firsts[k], end = runs[k].split - scan.left.count, max(end, runs[k].end + later)
        load_view(layout, view, runs[0].left, end, may_shift=is_slope_only(spec))
        set_prefetches(layout, destination, runs[0].first, end + RUN_ROWS, later + scan.slots, scan)
        transpose_view(view, firsts, rows, scan, offset=0)
        for round_index in range(rounds):
            select_round(scan, view, round_index)
            scan_windows(scan, spec)
            for k in range(X, Y + 1):
                scan.ahead.address[k] += scan.slots * scan.ahead.step[k]
        if scan.failures.counts[VERTICAL] != vertical:
            scan.failures.vertical_at += view.x_shift * spec.x_factor[0]

    cdef void scan_runs(
        self, Workspace* work, Scan* scan, Py_ssize_t row, Py_ssize_t limit
    ) noexcept nogil:
        """Fit the windows from `row` to `limit` with the general scans.

        Where short runs repeat, each lane is given several consecutive ones. They are scanned in
        rounds, and share the cost of transposing the rows and of storing the results.
        """
        cdef Py_ssize_t segment = 0, length = 0, rounds
        cdef Run runs[LANES]
        cdef View left_view, right_view
        cdef int lane, last = 0
        cdef double* buffers = work.points.buffers[0]
        init_loaded_points(&left_view.points, buffers, VIEW_ROWS, work.points.stop)
        init_loaded_points(
            &right_view.points, buffers + (PLANES + 1) * VIEW_ROWS, VIEW_ROWS, work.points.stop
        )
        left_view.first = left_view.stop = right_view.first = right_view.stop = -1
        scan.stored = 0
        while row < limit:
            rounds = self.count_rounds(runs, row, limit, length) if length else 0
            if rounds > 0:
                for lane in range(LANES):
                    move_run(&runs[lane], row + lane * rounds * length, rounds * length)
            else:
                last, rounds = self.plan_runs(row, limit, runs, &segment) - 1, 1
                length = get_repeating_length(&self.windows, runs)
                shape_scan(scan, &self.windows, runs)
            if not self.windows.leaf_rows:
                self.scan_short_windows(scan, runs, &right_view, rounds)
            else:
                self.scan_long_windows(work, scan, runs, &left_view, &right_view)
            store_fields(&self.source.layout, &self.output.destination, runs, scan)
            poll(work, 4 * (runs[last].stop - row))
            row = runs[last].stop

    cdef Py_ssize_t plan_blocks(
        self, Py_ssize_t row, Py_ssize_t limit, Run* blocks, Py_ssize_t* segment
    ) noexcept nogil:
        """Give each lane consecutive windows of one segment. Return the row after the last."""
        cdef Py_ssize_t batch_count = ceil_divide(limit - row, LANES * self.block_windows)
        cdef Py_ssize_t remaining, max_count = ceil_divide(limit - row, LANES * batch_count)
        cdef Run* block
        cdef int lane
        for lane in range(LANES):
            block = &blocks[lane]
            if row == limit:
                block[0] = blocks[0]
                block.stop = block.first
                continue
            find_segment(&self.windows, row, block, segment)
            remaining = min(block.high, limit) - row
            block.first = row
            row = block.stop = row + ceil_divide(remaining, ceil_divide(remaining, max_count))
        return row

    cdef bint slide_blocks(
        self, Workspace* work, Scan* scan, SlidingScan* sliding, const Run* blocks, Py_ssize_t stop
    ) noexcept nogil:
        """Fit and store the windows of `blocks`. Return False if every window is rejected."""
        cdef const MemoryLayout* layout = &self.source.layout
        cdef const Destination* destination = &self.output.destination
        cdef Py_ssize_t count, window_count, first = 0
        cdef Run parts[LANES]
        cdef int lane
        if not (
            load_sliding_blocks(layout, work, &self.windows, blocks, sliding)
            and start_sliding(sliding, &destination.spec)
        ):
            return False
        window_count = sliding.row_count - sliding.window_rows + 1
        set_prefetches(layout, destination, stop, stop, 0, scan)
        while first < window_count:
            count = min(window_count - first, <Py_ssize_t>LANE_WINDOWS)
            set_output_prefetches(destination, stop + LANES * first, scan)
            slide_windows(sliding, scan, &destination.spec, first, count)
            for lane in range(LANES):
                parts[lane].base, parts[lane].slot = blocks[lane].base, blocks[lane].first + first
                parts[lane].first = parts[lane].slot
                parts[lane].stop = parts[lane].first + max(
                    min(blocks[lane].stop - parts[lane].first, count), 0
                )
            store_fields(layout, destination, parts, scan)
            first += count
        end_sliding(sliding)
        return True

    cdef void slide_rows(
        self, Workspace* work, Scan* scan, Py_ssize_t row, Py_ssize_t limit
    ) noexcept nogil:
        """Fit the windows from `row` to `limit` with the sliding scan, and repeat rejected ones."""
        cdef SlidingScan* sliding = init_sliding_scan(
            scan + 1, self.block_capacity, &self.source.layout, &self.output.destination.spec
        )
        cdef Run blocks[LANES]
        cdef Py_ssize_t start, stop, segment = 0
        cdef RowRange rejected = RowRange(0, 0)
        cdef int lane, lanes
        while row < limit:
            stop = self.plan_blocks(row, limit, blocks, &segment)
            if self.slide_blocks(work, scan, sliding, blocks, stop):
                lanes = mask_to_bits(less_equal(zero(), sliding.last_rejected))
                while lanes:
                    lane = pop_lowest_bit(&lanes)
                    start = blocks[lane].first
                    self.defer_rows(
                        work, scan, &rejected,
                        start + <Py_ssize_t>get_lane(sliding.first_rejected, lane),
                        start + <Py_ssize_t>get_lane(sliding.last_rejected, lane) + 1,
                    )
            else:
                self.defer_rows(work, scan, &rejected, row, stop)
            poll(work, 2 * (stop - row))
            row = stop
        self.scan_runs(work, scan, rejected.start, rejected.stop)

    cdef void defer_rows(
        self, Workspace* work, Scan* scan, RowRange* pending, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        """Coalesce [start, stop) with `pending` so that runs fill the lanes, or flush `pending`."""
        if pending.start == pending.stop or start - pending.stop > 2 * self.windows.before:
            self.scan_runs(work, scan, pending.start, pending.stop)
            pending.start = start
        pending.stop = stop

    cdef void run_task(self, Py_ssize_t task, Workspace* work) noexcept nogil:
        cdef Scan* scan = <Scan*>work.memory
        cdef Py_ssize_t row = task * TASK_ROWS, limit = min(row + TASK_ROWS, self.output.size)
        if self.is_building_tree:
            self.tree.run_task(task, work)
            return
        start_scan(scan, &work.failures, exponential=False)
        if self.block_windows:
            self.slide_rows(work, scan, row, limit)
        else:
            self.scan_runs(work, scan, row, limit)
        work.failures = scan.failures
