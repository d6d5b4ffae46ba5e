# Partitioning windows into runs, whose scans never subtract a point (van Herk's method).
#
# All series are indexed as one flat sequence of rows. A run is a sequence of consecutive windows
# that share a core, which may be empty:
#
#     left            split          right                 end
#      | suffixes ...   |    core      |  prefixes ...       |
#
# Each window of the run is a suffix of [left, split), the core, and a prefix of [right, end). A
# core is made of whole leaves, and comes from a tree of their Moments. A window need not hold the
# row that it belongs to, and it may be empty.

cdef enum:
    RUN_ROWS = 256  # A run has at most this many windows. A scan's error grows with the square.
    LEAF_ROWS = 128  # A leaf of the tree has at most this many rows.
    SUFFIX_ROWS = RUN_ROWS + LEAF_ROWS

ctypedef struct Windows:
    Py_ssize_t length  # the number of rows in each series
    const int64_t* offsets  # These divide each series into segments. NULL means one segment.
    Py_ssize_t segments
    Py_ssize_t before  # This and the next three are as in WindowBounds.
    Py_ssize_t after
    const int64_t* starts  # These count rows within a series, and repeat after `bounds_size`.
    const int64_t* stops
    Py_ssize_t bounds_size
    const double* tree  # the states of the leaves, then of their pairs, and so on
    Py_ssize_t leaves
    Py_ssize_t leaf_rows

ctypedef struct Run:  # The first four are the row indices in the diagram above.
    Py_ssize_t left
    Py_ssize_t split
    Py_ssize_t right
    Py_ssize_t end
    Py_ssize_t first  # The run has the windows of the rows in [first, stop).
    Py_ssize_t stop
    Py_ssize_t slot  # the row whose window is in slot 0 of the scan
    Py_ssize_t base  # the first row of the series
    Py_ssize_t low  # The segment has the rows in [low, high).
    Py_ssize_t high
    Py_ssize_t bounds_shift  # the offset from a row to its index in `starts`
    bint in_step  # The window in slot i ends with row i of [right, end).


cdef int set_segments(Windows* windows, Source source) except -1:
    if source.layout.parts[SERIES].size != 1:
        raise ValueError("`source` must be flat: one series with all rows.")
    windows.length, windows.offsets = source.length, get_indexes(source.offsets)
    windows.segments = 1 if source.offsets is None else len(source.offsets) - 1
    return 0


cdef inline void find_segment(
    const Windows* windows, Py_ssize_t row, Run* run, Py_ssize_t* segment
) noexcept nogil:
    """Set the series and segment of a row. `segment` is a search hint, and is updated."""
    cdef const int64_t* offsets = windows.offsets
    cdef Py_ssize_t middle, low = 0, high = windows.segments
    run.base = row - row % windows.length if row >= windows.length else 0
    run.low, run.high = run.base, run.base + windows.length
    if offsets == NULL:
        return
    row -= run.base
    if offsets[segment[0]] <= row < offsets[min(segment[0] + 2, high)]:
        low, high = segment[0], min(segment[0] + 2, high)
    while high - low > 1:
        middle = (low + high) // 2
        if offsets[middle] <= row:
            low = middle
        else:
            high = middle
    segment[0], run.low, run.high = low, run.base + offsets[low], run.base + offsets[low + 1]


cdef inline Py_ssize_t get_window_start(
    const Windows* windows, const Run* run, Py_ssize_t row
) noexcept nogil:
    if windows.starts != NULL:
        return run.base + <Py_ssize_t>windows.starts[row + run.bounds_shift]
    return max(run.low, row - windows.before)


cdef inline Py_ssize_t get_window_stop(
    const Windows* windows, const Run* run, Py_ssize_t row
) noexcept nogil:
    if windows.stops != NULL:
        return run.base + <Py_ssize_t>windows.stops[row + run.bounds_shift]
    return min(run.high, row + 1 + windows.after)


cdef inline void plan_run(
    const Windows* windows, Py_ssize_t first, Py_ssize_t limit, Run* run, Py_ssize_t* segment
) noexcept nogil:
    """Plan the longest run that starts at row `first` and ends by row `limit`."""
    find_segment(windows, first, run, segment)
    run.bounds_shift = -run.base if windows.bounds_size == windows.length else 0
    run.first, run.left = first, get_window_start(windows, run, first)
    run.end = get_window_stop(windows, run, first)
    run.right = max(run.end - 1, run.left)
    cdef bint has_core = run.right - run.left > RUN_ROWS
    if has_core:
        run.right -= run.right % windows.leaf_rows
    cdef Py_ssize_t start, stop, highest = run.left
    cdef Py_ssize_t last_start = min(run.right, run.left + RUN_ROWS)
    cdef Py_ssize_t last_stop = run.right + (2 * windows.leaf_rows if has_core else RUN_ROWS)
    limit = min(limit, run.high, first + RUN_ROWS)
    if windows.starts == NULL:
        run.stop = min(limit, last_start + windows.before + 1)
        if last_stop < run.high:
            run.stop = min(run.stop, last_stop - windows.after)
        highest = get_window_start(windows, run, run.stop - 1)
        run.end = get_window_stop(windows, run, run.stop - 1)
    else:
        run.stop = first + 1
        while run.stop < limit:
            start = get_window_start(windows, run, run.stop)
            stop = get_window_stop(windows, run, run.stop)
            if not (run.left <= start <= last_start and run.right <= stop <= last_stop):
                break
            highest, run.end = max(highest, start), max(run.end, stop)
            run.stop += 1
    run.split = min(run.right, round_up(highest, windows.leaf_rows)) if has_core else run.right
    run.in_step = (
        windows.stops == NULL and run.right <= first + windows.after
        and run.end == run.stop + windows.after
    )
    run.slot = run.right - windows.after if run.in_step else first


cdef void find_depths(
    const Windows* windows, const Run* runs, Py_ssize_t slots, vec* suffixes, vec* prefixes
) noexcept nogil:
    """Find how many rows each window takes from each side. A slot with no window gets -1.

    `prefixes` is NULL if all the runs are in step.
    """
    cdef double first[LANES]
    cdef double stop[LANES]
    cdef double base_depths[2][LANES]
    cdef double max_depths[2][LANES]
    cdef const Run* run
    cdef Py_ssize_t row, rows
    cdef int lane
    cdef vec slot = zero(), depth
    cdef mask used
    for lane in range(LANES):
        run = &runs[lane]
        first[lane], stop[lane] = run.first - run.slot, run.stop - run.slot
        base_depths[0][lane] = run.split - run.slot + windows.before
        max_depths[0][lane] = run.split - run.low
        base_depths[1][lane] = run.slot + 1 + windows.after - run.right
        max_depths[1][lane] = run.high - run.right
        if windows.starts != NULL:
            for row in range(run.first, run.stop):
                rows = run.split - get_window_start(windows, run, row)
                (<double*>&suffixes[row - run.slot])[lane] = rows
        if windows.stops != NULL:
            for row in range(run.first, run.stop):
                rows = get_window_stop(windows, run, row) - run.right
                (<double*>&prefixes[row - run.slot])[lane] = rows
    for row in range(slots):
        used = mask_and(less_equal(load(first), slot), less(slot, load(stop)))
        depth = minimum(load(max_depths[0]), sub(load(base_depths[0]), slot))
        suffixes[row] = where(used, depth if windows.starts == NULL else suffixes[row], splat(-1))
        if prefixes != NULL:
            depth = minimum(load(max_depths[1]), add(load(base_depths[1]), slot))
            prefixes[row] = where(
                used, depth if windows.stops == NULL else prefixes[row], splat(-1)
            )
        slot = add_scalar(slot, 1)
