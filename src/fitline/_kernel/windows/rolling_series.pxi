# Windows of many series that share their bounds. The lanes hold one run of different series, so
# the run is planned once, and an x that they share is loaded once.

cdef enum:
    PANEL_SERIES = 4 * STRIP_WIDTH
    SERIES_ROWS = 2 * RUN_ROWS + 1  # the maximum number of rows in a run with no core


cdef inline void copy_plane(Plane plane, Py_ssize_t row_count, vec* out) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(row_count):
        out[row] = load_row(plane, row)


cdef inline bint copy_sliding_block(
    const Plane* planes, const Windows* windows, const Run* block, SlidingScan* sliding
) noexcept nogil:
    """Copy the rows of `block` from `planes`. Return False if doubles cannot hold the values."""
    cdef Py_ssize_t row, padding = block.left - (block.first - windows.before)
    cdef Side side
    sliding.window_rows = windows.before + 1 + windows.after
    sliding.row_count = block.stop - block.first + sliding.window_rows - 1
    side.count = min(block.end - block.left, sliding.row_count - padding)
    sliding.first_row = splat(<double>padding)
    sliding.stop_row = splat(<double>(padding + side.count))
    sliding.x_offset = zero()
    if planes[Y_LOW].data != NULL:
        return False
    if sliding.x_is_index:
        sliding.x_offset = add_scalar(load_row(planes[X], 0), <double>-padding)
    elif planes[X_LOW].data != NULL:
        side.planes[X], side.planes[X_LOW] = planes[X], planes[X_LOW]
        sliding.x_offset = where(is_nan(load_row(planes[X], 0)), zero(), load_row(planes[X], 0))
        if not shift_side(&side, sliding.x_offset, sliding.u + padding):
            return False
    else:
        copy_plane(planes[X], side.count, sliding.u + padding)
    copy_plane(planes[Y], side.count, sliding.v + padding)
    for row in range(padding):
        sliding.u[row] = sliding.v[row] = splat(NAN)
    for row in range(padding + side.count, sliding.row_count):
        sliding.u[row] = sliding.v[row] = splat(NAN)
    return True


@cython.final
cdef class RollingSeriesJob(Job):
    """Fit windows of up to SHORT_WINDOW rows. A task is a chunk of the rows of a panel."""

    cdef Windows windows
    cdef object bounds
    cdef Py_ssize_t chunk_rows
    cdef Py_ssize_t chunk_count
    cdef Py_ssize_t block_windows  # the number of windows in a block of the sliding scan, or 0
    cdef readonly bint interleaved  # The output shape is (points, series) if this is set.

    def __init__(self, Source source not None, Output output not None, bounds):
        cdef Py_ssize_t series = source.layout.parts[SERIES].size, length = source.length
        if source.offsets is not None or source.layout.parts[POINTS].size != length:
            raise ValueError("`source` must have no segments, and one axis of points.")
        self.attach(source, output, series * length)
        self.windows.length, self.windows.segments = length, 1
        self.bounds = set_bounds(&self.windows, bounds, length)
        if self.windows.before + self.windows.after > RUN_ROWS:
            raise ValueError("The window must have at most SHORT_WINDOW rows.")
        self.interleaved = not is_series_major(&source.layout)
        self.chunk_rows = TASK_ROWS * 16 // min(max(series, 1), <Py_ssize_t>PANEL_SERIES)
        self.chunk_count = ceil_divide(length, self.chunk_rows)
        self.tasks = ceil_divide(series, PANEL_SERIES) * self.chunk_count
        self.buffer_size = min(length, <Py_ssize_t>SERIES_ROWS) * STRIP_PITCH
        self.memory_size = sizeof(Scan)
        if can_slide(&self.windows, &source.layout, &output.destination.spec):
            self.block_windows = min(
                round_up(32 + 3 * self.windows.before, SLIDING_CHUNK), RUN_ROWS
            )
            self.memory_size += get_sliding_size(SERIES_ROWS)

    cdef inline void prefetch_series(self, const Run* run, Py_ssize_t series) noexcept nogil:
        """Prefetch the results of a contiguous series, and the input of one in the next strip."""
        cdef const MemoryLayout* layout = &self.source.layout
        cdef const Destination* destination = &self.output.destination
        cdef size_t y = get_address(layout, &layout.columns[Y], series + STRIP_WIDTH, run.left)
        cdef size_t step = get_stride(layout, Y, POINTS) * 8
        cdef Py_ssize_t line, first = series * self.windows.length + run.first
        cdef int k, requested = destination.spec.field_mask
        for line in range((run.end - run.left) // 8 + 2):
            prefetch(y + line * step)
        while requested:
            k = pop_lowest_bit(&requested)
            for line in range((run.stop - run.first) // 8 + 2):
                prefetch(<size_t>(destination.fields[k] + first) + line * 64)

    cdef void prefetch_lanes(self, Scan* scan, const Run* run, Py_ssize_t first) noexcept nogil:
        """Set up the prefetches for one run of the series from `first` on."""
        cdef const MemoryLayout* layout = &self.source.layout
        cdef const Destination* destination = &self.output.destination
        cdef Py_ssize_t series = layout.parts[SERIES].size
        cdef int k, lane
        for k in range(X, Y + 1):  # Prefetch the series of the next lanes.
            scan.ahead.address[k] = get_address(
                layout, &layout.columns[k], first + LANES, run.right
            )
            scan.ahead.step[k] = <size_t>get_stride(layout, k, POINTS)
            if not self.interleaved:
                scan.ahead.address[k] = <size_t>scan
                scan.ahead.step[k] = 0
        scan.target_step = series * sizeof(double) if self.interleaved else 0
        for k in range(FIELD_COUNT):
            if destination.spec.field_mask & 1 << k:
                scan.targets[k] = destination.fields[k] + run.slot * series + first + LANES
        if not self.interleaved:
            for lane in range(LANES):
                self.prefetch_series(run, first + lane)

    cdef void shape_run(
        self, Scan* scan, Py_ssize_t row, Py_ssize_t limit, Run* run
    ) noexcept nogil:
        """Plan the run that starts at `row`, and give its shape to every lane of `scan`."""
        cdef Run runs[LANES]
        cdef Py_ssize_t segment = 0
        cdef int lane
        plan_run(&self.windows, row, limit, run, &segment)
        for lane in range(LANES):
            runs[lane] = run[0]
        shape_scan(scan, &self.windows, runs)

    cdef void scan_lanes(
        self, Scan* scan, const Plane* planes, Py_ssize_t loaded_row, const Run* run,
        Py_ssize_t first, Py_ssize_t count,
    ) noexcept nogil:
        """Scan and store one run of `count` series, whose `planes` start at row `loaded_row`."""
        cdef Py_ssize_t row
        cdef int k
        for k in range(PLANES):
            scan.left.planes[k] = scan.right.planes[k] = planes[k]
            if planes[k].data != NULL:
                scan.left.planes[k].data += (run.left - loaded_row) * planes[k].step
                scan.right.planes[k].data += (run.right - loaded_row) * planes[k].step
        if count < LANES:
            for row in range(scan.slots):
                scan.depths[row] = where(make_prefix_mask(count), scan.depths[row], splat(-1))
        scan_windows(scan, &self.output.destination.spec)
        self.store_lanes(scan, run, first, count)

    cdef void slide_lanes(
        self, Scan* scan, SlidingScan* sliding, const Plane* planes, const Run* block,
        Py_ssize_t first, Py_ssize_t count,
    ) noexcept nogil:
        """Fit and store one block of `count` series, and repeat the rejected windows."""
        cdef const FitSpec* spec = &self.output.destination.spec
        cdef Py_ssize_t row = block.first, limit = block.stop
        cdef Run run
        sliding.window_count = zero_unless(make_prefix_mask(count), splat(<double>(limit - row)))
        cdef bint is_copied = copy_sliding_block(planes, &self.windows, block, sliding)
        if is_copied and start_sliding(sliding, spec):
            slide_windows(sliding, scan, spec, 0, limit - row)
            end_sliding(sliding)
            self.store_lanes(scan, block, first, count)
            limit = row + <Py_ssize_t>get_lane(reduce_lanes(maximum, sliding.last_rejected), 0) + 1
            if limit > row:
                row += <Py_ssize_t>get_lane(reduce_lanes(minimum, sliding.first_rejected), 0)
        while row < limit:
            self.shape_run(scan, row, limit, &run)
            self.scan_lanes(scan, planes, block.left, &run, first, count)
            row = run.stop

    cdef inline void store_lanes(
        self, const Scan* scan, const Run* run, Py_ssize_t first, Py_ssize_t count
    ) noexcept nogil:
        cdef const Destination* destination = &self.output.destination
        cdef Py_ssize_t row, series = self.source.layout.parts[SERIES].size
        cdef Run runs[LANES]
        cdef int k, lane
        if not self.interleaved:
            for lane in range(LANES):
                row = (first + lane) * self.windows.length
                runs[lane].first, runs[lane].slot = row + run.first, row + run.slot
                runs[lane].stop = row + (run.stop if lane < count else run.first)
            store_fields(&self.source.layout, destination, runs, scan)
            return
        for k in range(FIELD_COUNT):
            if destination.spec.field_mask & 1 << k:
                for row in range(run.first, run.stop):
                    store_partial(
                        destination.fields[k] + row * series + first, count,
                        scan.fields[k][row - run.slot],
                    )

    cdef void run_task(self, Py_ssize_t task, Workspace* work) noexcept nogil:
        cdef const MemoryLayout* layout = &self.source.layout
        cdef Scan* scan = <Scan*>work.memory
        cdef Py_ssize_t first = task // self.chunk_count * PANEL_SERIES, slot, series, count
        cdef Py_ssize_t stop = min(first + PANEL_SERIES, layout.parts[SERIES].size)
        cdef Py_ssize_t row = task % self.chunk_count * self.chunk_rows
        cdef Py_ssize_t limit = min(row + self.chunk_rows, self.windows.length)
        cdef bint shared = is_shared(layout, X)
        cdef SlidingScan* sliding = NULL
        cdef Plane planes[PLANES]
        cdef Run run
        cdef Region strip
        start_scan(scan, &work.failures, exponential=False)
        if self.block_windows:
            sliding = init_sliding_scan(
                scan + 1, SERIES_ROWS, layout, &self.output.destination.spec
            )
        strip.row_part = SERIES
        while row < limit:
            if self.block_windows:
                run.first = run.slot = run.right = row
                run.stop = min(row + self.block_windows, limit)
                run.left = max(row - self.windows.before, 0)
                run.end = min(run.stop + max(self.windows.after, 0), self.windows.length)
            else:
                self.shape_run(scan, row, limit, &run)
            strip.first[POINTS], strip.count[POINTS] = run.left, run.end - run.left
            if shared:
                load_shared_column(layout, X, run.left, run.end - run.left, &work.points)
            strip.first[SERIES], strip.pitch = first, STRIP_PITCH
            while strip.first[SERIES] < stop:
                strip.count[SERIES] = min(stop - strip.first[SERIES], <Py_ssize_t>STRIP_WIDTH)
                load_points(layout, &strip, &work.points, with_x=not shared)
                for slot in range(ceil_divide(strip.count[SERIES], LANES)):
                    series = strip.first[SERIES] + slot * LANES
                    count = strip.count[SERIES] - slot * LANES
                    select_lanes(planes, &work.points, 0, slot, shared, shared_weights=False)
                    self.prefetch_lanes(scan, &run, series)
                    if self.block_windows:
                        self.slide_lanes(scan, sliding, planes, &run, series, count)
                    else:
                        self.scan_lanes(scan, planes, run.left, &run, series, count)
                strip.first[SERIES] += STRIP_WIDTH
            poll(work, 4 * (run.stop - row) * (stop - first))
            row = run.stop
        work.failures = scan.failures
