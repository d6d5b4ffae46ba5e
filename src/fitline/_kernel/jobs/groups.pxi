# One fit for each group of rows. Each chunk of rows is counting-sorted by group, and the sorted
# segments are summed. With few groups a chunk fits in the L2 cache.

cdef enum:
    GROUP_CHUNK_ROWS = 1 << 15
    # Chunks grow with the group count, so that states take less than one word per row.
    ROWS_PER_STATE = 32
    SORT_BLOCK_ROWS = 256
    # The destination of a row is prefetched this many rows before it is written.
    SORT_PREFETCH_DISTANCE = 48


cdef int check_codes(const int32_t[::1] codes, Py_ssize_t rows, Py_ssize_t groups) except -1:
    cdef uint32_t max_code = 0
    cdef Py_ssize_t i
    for i in range(codes.shape[0]):
        max_code = max(max_code, <uint32_t>codes[i])
    if codes.shape[0] != rows or (rows and max_code >= min(groups, <Py_ssize_t>1 << 31)):
        raise IndexError(f"The kernel needs {rows} codes from 0 to under {groups}.")
    return 0


cdef cnp.ndarray validate_permutation(values, Py_ssize_t count):
    cdef cnp.ndarray order = validate_indexes(values, count, count)
    cdef const int64_t* items = get_indexes(order)
    cdef uint8_t[::1] seen = np.zeros(count, np.uint8)
    cdef Py_ssize_t i
    for i in range(count):
        if seen[items[i]]:
            raise IndexError("The kernel needs an order with no repeats.")
        seen[items[i]] = True
    return order


@cython.final
cdef class GroupsJob(Job):
    """Result i is the fit of the rows whose code is order[i]. `order` is a permutation.

    A task is one partition of the groups within one chunk. There are several partitions only with
    fewer chunks than workers, and they do not change the result bits.
    """

    cdef const int32_t[::1] all_codes
    cdef const int32_t* codes
    cdef const int64_t[::1] order
    cdef Py_ssize_t chunk
    cdef Py_ssize_t partition_size
    cdef bint has_weights

    def __init__(
        self, Source source not None, Output output not None, codes, order, Py_ssize_t workers
    ):
        cdef const Operand* columns = source.layout.columns
        cdef Py_ssize_t rows = source.layout.parts[POINTS].size, groups = output.size
        cdef int plane_index
        self.attach(source, output, groups)
        if source.layout.parts[SERIES].size != 1 or output.destination.spec.pass_kind > REFINE:
            raise ValueError("GroupsJob requires one series, and no serial errors or residuals.")
        self.all_codes, self.order = codes, validate_permutation(order, groups)
        check_codes(self.all_codes, rows, groups)
        self.codes = &self.all_codes[0] if rows else NULL
        # Each chunk costs a state for every group, so the remainder is divided among the other
        # chunks.
        self.chunk = max(<Py_ssize_t>GROUP_CHUNK_ROWS, groups * ROWS_PER_STATE)
        self.chunk = max(1, ceil_divide(rows, max(1, (rows + self.chunk // 2) // self.chunk)))
        self.set_chunk_count(max(1, ceil_divide(rows, self.chunk)))
        cdef Py_ssize_t partition_count = max(1, workers // max(1, self.chunks))
        self.partition_size = round_up(groups // partition_count + 1, LANES)
        self.tasks = self.chunks * (ceil_divide(groups, self.partition_size))
        self.has_weights = columns[W].present
        for plane_index in range(MASK, MASK + 3):
            self.has_weights |= columns[plane_index].present and columns[plane_index].drop_masked
        self.buffer_size = SORT_BLOCK_ROWS
        cdef int max_plane_count = 3 if self.has_weights else 2
        for plane_index in range(X, Y + 1):
            if columns[plane_index].format.kind >= INT64:
                max_plane_count += 1
        self.memory_size = (2 * groups + 1 + (self.chunk + 1) * max_plane_count) * sizeof(double)

    cdef void compute_group_offsets(
        self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t first, Py_ssize_t count,
        Py_ssize_t* cursors, Py_ssize_t* bounds,
    ) noexcept nogil:
        """Compute the offset of each group of the partition. All other rows will go to index 0."""
        cdef Py_ssize_t i
        cdef const int32_t* codes = self.codes
        memset(cursors, 0, self.output.size * sizeof(Py_ssize_t))
        for i in range(start, stop):
            cursors[codes[i]] += 1
        bounds[0] = 1
        for i in range(count):
            bounds[i + 1] = bounds[i] + cursors[self.order[first + i]]
        memset(cursors, 0, self.output.size * sizeof(Py_ssize_t))
        for i in range(count):
            cursors[self.order[first + i]] = bounds[i]

    cdef int sort_rows(
        self, Workspace* work, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t* cursors, int planes,
        double* records, LoadedPoints* sorted_points,
    ) noexcept nogil:
        """Copy the bit set `planes` into one record per row. Return the set that the rows require.
        """
        cdef const Plane* loaded = work.points.planes
        cdef const int32_t* codes = self.codes
        cdef Py_ssize_t offsets[SORT_BLOCK_ROWS]
        cdef Py_ssize_t i, index, count, width = 0
        cdef Region region
        cdef double* column
        cdef const double* xs
        cdef const double* ys
        cdef int plane_index
        for plane_index in range(PLANES):
            sorted_points.planes[plane_index].data = NULL
            if planes & 1 << plane_index:
                sorted_points.planes[plane_index].data = records + width
                width += 1
        for plane_index in range(PLANES):
            sorted_points.planes[plane_index].step = width
        fill_doubles(records, width, 0)
        while start < stop:
            count = min(stop - start, <Py_ssize_t>SORT_BLOCK_ROWS)
            region = make_row_region(0, start, count)
            load_points(&self.source.layout, &region, &work.points, with_x=True)
            xs, ys = loaded[X].data, loaded[Y].data
            for i in range(count):
                if start + i + SORT_PREFETCH_DISTANCE < stop:
                    prefetch(
                        <size_t>(
                            records + cursors[codes[start + i + SORT_PREFETCH_DISTANCE]] * width
                        )
                    )
                index = cursors[codes[start + i]]
                cursors[codes[start + i]] = index + 1 if index else 0
                offsets[i] = index * width
                records[offsets[i]], records[offsets[i] + 1] = xs[i], ys[i]
            for plane_index in range(W, PLANES):
                column = <double*>sorted_points.planes[plane_index].data
                if loaded[plane_index].data != NULL and column == NULL:
                    return planes | 1 << plane_index
                if loaded[plane_index].data != NULL:
                    for i in range(count):
                        column[offsets[i]] = loaded[plane_index].data[i]
                elif column != NULL:
                    for i in range(count):
                        column[offsets[i]] = 0
            start += count
            if poll(work, count):
                break
        return planes

    cdef void run_task(self, Py_ssize_t task, Workspace* work) noexcept nogil:
        cdef Py_ssize_t groups = self.output.size, group_offset = 0
        cdef Py_ssize_t start = task % self.chunks * self.chunk
        cdef Py_ssize_t stop = min(start + self.chunk, self.source.layout.parts[POINTS].size)
        cdef Py_ssize_t first = task // self.chunks * self.partition_size
        cdef Py_ssize_t count = min(self.partition_size, groups - first)
        cdef Py_ssize_t* cursors = <Py_ssize_t*>work.memory
        cdef Py_ssize_t* bounds = cursors + groups
        cdef double* records = <double*>work.memory + 2 * groups + 1
        cdef bint weighted = self.source.layout.columns[W].present
        cdef LoadedPoints points
        cdef Moments moments
        cdef ResidualPass residual_pass
        cdef int lanes, planes = 0, required_planes = 1 << X | 1 << Y
        if self.has_weights:
            required_planes |= 1 << W
        while planes != required_planes:  # The sort restarts if it finds integers above 2**53.
            planes = required_planes
            self.compute_group_offsets(start, stop, first, count, cursors, bounds)
            required_planes = self.sort_rows(work, start, stop, cursors, planes, records, &points)
        while group_offset < count and not is_stopped(work):
            lanes = <int>min(count - group_offset, <Py_ssize_t>LANES)
            if self.merged is None:
                sum_segments(
                    work, &points, bounds[count], bounds + group_offset, lanes, weighted, &moments,
                    residual_pass=NULL,
                )
            else:
                self.read_merged(&moments, first + group_offset, lanes)
            residual_pass.active = False
            if (
                self.has_complete_moments()
                and start_pass(&residual_pass, &moments, &self.output.destination.spec)
            ):
                sum_segments(
                    work, &points, bounds[count], bounds + group_offset, lanes, weighted, &moments,
                    &residual_pass,
                )
            self.store_chunk_results(
                work, task % self.chunks, &moments, &residual_pass, first + group_offset, lanes
            )
            group_offset += LANES
