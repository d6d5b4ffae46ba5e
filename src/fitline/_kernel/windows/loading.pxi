# Loading rows of a flat Source, and transposing them into the lanes of a scan.

cdef enum:
    VIEW_ROWS = 2 * LANES * RUN_ROWS + SUFFIX_ROWS + LANES

ctypedef struct View:  # the rows of the input that are loaded
    LoadedPoints points
    Py_ssize_t first
    Py_ssize_t stop
    double x_shift  # This has been subtracted from x.


cdef inline void shift_view(View* view) noexcept nogil:
    """Subtract the first row from an x beyond 2**53, if the differences are exact doubles."""
    cdef Side rows
    cdef Plane* planes = view.points.planes
    cdef vec* shifted = <vec*>view.points.buffers[PLANES]
    if planes[X_LOW].data == NULL or planes[X].data[0] != planes[X].data[0]:
        return
    rows.count = ceil_divide(view.stop - view.first, LANES)
    rows.planes[X] = make_plane(<const vec*>planes[X].data)
    rows.planes[X_LOW] = make_plane(<const vec*>planes[X_LOW].data)
    if shift_side(&rows, splat(planes[X].data[0]), shifted):
        view.x_shift = planes[X].data[0]
        planes[X].data, planes[X_LOW].data = <const double*>shifted, NULL


cdef inline void load_view(
    const MemoryLayout* layout, View* view, Py_ssize_t start, Py_ssize_t stop, bint may_shift
) noexcept nogil:
    """Load up to VIEW_ROWS rows from `start` on, unless `view` already has [start, stop)."""
    cdef Region region
    if start < view.first or stop > view.stop:
        view.first, view.stop = start, min(start + VIEW_ROWS, layout.parts[POINTS].size)
        region = make_row_region(0, start, view.stop - start)
        load_points(layout, &region, &view.points, with_x=True)
        view.x_shift = 0
        if may_shift:
            shift_view(view)


cdef void transpose_view(
    const View* view, const Py_ssize_t* firsts, Py_ssize_t count, Scan* scan, Py_ssize_t offset
) noexcept nogil:
    """Copy `count` rows from `firsts[lane]` on into each lane of `scan.rows`, at `offset`."""
    cdef Py_ssize_t indices[LANES]
    cdef int k
    for k in range(LANES):
        indices[k] = firsts[k] - view.first
    for k in range(PLANES):
        if view.points.planes[k].data != NULL:
            transpose_segments(
                view.points.planes[k], view.stop - view.first, indices, count, scan.rows[k] + offset
            )


cdef inline void set_side_planes(
    Side* side, const View* view, const Scan* scan, Py_ssize_t offset
) noexcept nogil:
    cdef int k
    for k in range(PLANES):
        side.planes[k] = make_plane(scan.rows[k] + offset)
        if view.points.planes[k].data == NULL:
            side.planes[k].data = NULL


cdef inline void select_round(Scan* scan, const View* view, Py_ssize_t round_index) noexcept nogil:
    """Point both sides at the rows of one of the consecutive runs that each lane holds."""
    scan.stored = round_index * scan.slots
    set_side_planes(&scan.left, view, scan, offset=scan.stored)
    set_side_planes(&scan.right, view, scan, offset=scan.stored + scan.left.count)


cdef bint load_sliding_blocks(
    const MemoryLayout* layout, Workspace* work, const Windows* windows, const Run* blocks,
    SlidingScan* sliding,
) noexcept nogil:
    """Write one block of rows to each lane. Return False if doubles cannot hold the values."""
    cdef Py_ssize_t starts[LANES]
    cdef double window_counts[LANES]
    cdef double first_rows[LANES]
    cdef double stop_rows[LANES]
    cdef double x_offsets[LANES]
    cdef Py_ssize_t row, low, high, before = 2, after = 0, window_count = 0
    cdef const Run* block
    cdef View view
    cdef int lane
    # The window is clipped to the segments, so that short ones do not cost its full length.
    view.first, view.stop = max(blocks[0].low, blocks[0].first - windows.before), 0
    for lane in range(LANES):
        block = &blocks[lane]
        before, after = max(before, block.stop - block.low), max(after, block.high - block.first)
        window_count = max(window_count, block.stop - block.first)
        view.stop = max(view.stop, min(block.high, block.stop + max(windows.after, 0)))
    before, after = min(before, windows.before), min(after, windows.after)
    sliding.window_rows, sliding.row_count = before + 1 + after, window_count + before + after
    cdef Region region = make_row_region(0, view.first, view.stop - view.first)
    view.points, view.x_shift = work.points, 0
    view.points.planes[X_LOW].data = NULL
    load_points(layout, &region, &view.points, with_x=not sliding.x_is_index)
    shift_view(&view)
    if view.points.planes[X_LOW].data != NULL or view.points.planes[Y_LOW].data != NULL:
        return False
    for lane in range(LANES):
        starts[lane] = blocks[lane].first - before - view.first
    cdef Py_ssize_t size = view.stop - view.first
    transpose_segments(view.points.planes[Y], size, starts, sliding.row_count, sliding.v)
    if not sliding.x_is_index:
        transpose_segments(view.points.planes[X], size, starts, sliding.row_count, sliding.u)
    for lane in range(LANES):  # Rows of other segments become NaN padding.
        block = &blocks[lane]
        low = max(block.low - (block.first - before), 0)
        high = min(min(block.high, view.stop) - (block.first - before), sliding.row_count)
        for row in range(low):
            (<double*>&sliding.v[row])[lane] = NAN
        for row in range(high, sliding.row_count):
            (<double*>&sliding.v[row])[lane] = NAN
        window_counts[lane], first_rows[lane], stop_rows[lane] = block.stop - block.first, low, high
        x_offsets[lane] = view.x_shift
        if sliding.x_is_index:
            row = <Py_ssize_t>get_address(layout, &layout.columns[X], 0, block.first)
            x_offsets[lane] = row - before
    sliding.window_count, sliding.x_offset = load(window_counts), load(x_offsets)
    sliding.first_row, sliding.stop_row = load(first_rows), load(stop_rows)
    return True
