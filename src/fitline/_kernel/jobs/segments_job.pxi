# One fit for each segment of each series of a Source: groups, ragged rows, or leaves of a tree.

cdef enum:
    SEGMENT_ROWS = 4096  # This many rows are loaded at once.


cdef class SegmentsJob(Job):
    """The results have the shape (series, segments). A task is a block of segments of one series.
    """

    cdef const int64_t* offsets
    cdef Py_ssize_t segments
    cdef Py_ssize_t block
    cdef Py_ssize_t blocks

    def __init__(self, Source source not None, Output output not None):
        cdef Py_ssize_t i, max_length = 0, rows = source.layout.parts[POINTS].size
        if source.offsets is None or rows != source.length:
            raise ValueError("The source has no segments along one axis.")
        self.offsets, self.segments = get_indexes(source.offsets), len(source.offsets) - 1
        self.attach(source, output, self.segments * source.layout.parts[SERIES].size)
        self.block = round_up(4 * SEGMENT_ROWS * self.segments // (rows + 1) + 1, LANES)
        self.blocks = ceil_divide(self.segments, self.block)
        self.tasks = self.blocks * source.layout.parts[SERIES].size
        self.buffer_size = SEGMENT_ROWS
        if output.destination.spec.pass_kind == HAC:
            for i in range(self.segments):
                max_length = max(max_length, self.offsets[i + 1] - self.offsets[i])
            self.reserve_histories(LANES, max_length)

    @cython.final
    cdef void sum_segments_separately(
        self, Workspace* work, Py_ssize_t series, const int64_t* offsets, int count,
        Moments* moments, ResidualPass* residual_pass,
    ) noexcept nogil:
        """The equivalent of `sum_segments` for segments that are too long to load together."""
        cdef Moments lane_moments
        cdef ResidualPass single_pass
        cdef Region region
        cdef int lane
        if residual_pass == NULL:
            clear_moments(moments)
        for lane in range(count):
            region = make_row_region(series, offsets[lane], offsets[lane + 1] - offsets[lane])
            reset_scratch(&work.scratch)
            if residual_pass == NULL:
                sum_long_series(&self.source.layout, work, &region, &lane_moments, passes=NULL)
                copy_lane(&lane_moments, 0, moments, lane, MOMENTS_SIZE)
            elif start_lane_pass(work, residual_pass, moments, lane, &single_pass):
                # The tiles count their points from the start of the series.
                single_pass.starts[0] = 0
                while True:
                    sum_long_series(&self.source.layout, work, &region, &lane_moments, &single_pass)
                    if not end_sweep(&single_pass, lanes=1):
                        break
                copy_pass_to_lane(&single_pass, residual_pass, lane)

    cdef void run_task(self, Py_ssize_t task, Workspace* work) noexcept nogil:
        cdef const MemoryLayout* layout = &self.source.layout
        cdef const Destination* destination = &self.output.destination
        cdef const int64_t* offsets = self.offsets
        cdef Py_ssize_t series = task // self.blocks, block = task % self.blocks
        if not has_contiguous_points(layout, Y):  # Adjacent series then share cache lines.
            series, block = task % layout.parts[SERIES].size, task // layout.parts[SERIES].size
        cdef Py_ssize_t first = block * self.block, stop = min(first + self.block, self.segments)
        cdef Py_ssize_t bounds[LANES + 1]
        cdef Py_ssize_t loaded = first  # The segments before this index are in `region`.
        cdef bint fits_buffer, weighted = layout.columns[W].present
        cdef Region region
        cdef Moments moments
        cdef ResidualPass residual_pass
        cdef int lane, count
        while first < stop and not is_stopped(work):
            count = <int>min(stop - first, <Py_ssize_t>LANES)
            fits_buffer = offsets[first + count] - offsets[first] <= SEGMENT_ROWS
            if fits_buffer and first >= loaded:
                loaded = first + count
                while loaded < stop and (
                    offsets[min(loaded + LANES, stop)] - offsets[first] <= SEGMENT_ROWS
                ):
                    loaded = min(loaded + LANES, stop)
                region = make_row_region(series, offsets[first], offsets[loaded] - offsets[first])
                load_points(layout, &region, &work.points, with_x=True)
            if fits_buffer:
                for lane in range(count + 1):
                    bounds[lane] = offsets[first + lane] - region.first[POINTS]
                sum_segments(
                    work, &work.points, region.count[POINTS], bounds, count, weighted, &moments,
                    residual_pass=NULL,
                )
            else:
                self.sum_segments_separately(
                    work, series, offsets + first, count, &moments, residual_pass=NULL
                )
            if start_pass(&residual_pass, &moments, &destination.spec):
                residual_pass.out = destination.residuals + series * self.source.length
                residual_pass.order, residual_pass.step, residual_pass.lanes = (
                    layout.order, 1, count
                )
                for lane in range(count):
                    residual_pass.starts[lane] = offsets[first + lane]
                if fits_buffer:
                    sum_segments(
                        work, &work.points, region.count[POINTS], bounds, count, weighted, &moments,
                        &residual_pass,
                    )
                else:
                    self.sum_segments_separately(
                        work, series, offsets + first, count, &moments, &residual_pass
                    )
            self.store_chunk_results(
                work, 0, &moments, &residual_pass, series * self.segments + first, count
            )
            first += count
