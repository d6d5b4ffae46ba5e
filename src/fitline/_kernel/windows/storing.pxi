# Transposing the fields of a scan back into rows, and storing them in the output.


cdef inline void transpose_results(const vec* values, vec* square) noexcept nogil:
    cdef int lane
    for lane in range(LANES):
        square[lane] = values[lane]
    transpose(square)


cdef void store_runs(
    const Run* runs, const vec* values, Py_ssize_t rows, const int64_t* order, double* out
) noexcept nogil:
    cdef vec square[LANES]
    cdef double by_lane[LANES][RUN_ROWS + 8]  # The padding puts the lanes in different cache sets.
    cdef const Run* run
    cdef const double* results
    cdef Py_ssize_t block, row
    cdef int lane
    for block in range(ceil_divide(rows, LANES)):
        transpose_results(values + block * LANES, square)
        for lane in range(LANES):
            store(&by_lane[lane][block * LANES], square[lane])
    for lane in range(LANES):
        run = &runs[lane]
        results = &by_lane[lane][run.first - run.slot]
        if order == NULL:
            copy_doubles(out + run.first, results, run.stop - run.first)
            continue
        for row in range(run.stop - run.first):
            out[run.base + order[run.first - run.base + row]] = results[row]


cdef inline bint are_full(const Run* runs, Py_ssize_t rows) noexcept nogil:
    """Return whether every run has a window in each of `rows` slots, and those fill a square."""
    cdef bint full = rows >= LANES
    cdef int lane
    for lane in range(LANES):
        full &= runs[lane].stop - runs[lane].first == rows
    return full


cdef void store_full_runs(
    const Run* runs, const vec* values, Py_ssize_t rows, double* out
) noexcept nogil:
    cdef vec square[LANES]
    cdef Py_ssize_t block, row
    cdef int lane
    for block in range(ceil_divide(rows, LANES)):
        row = min(block * LANES, rows - LANES)  # The last square overlaps the one before.
        transpose_results(values + row, square)
        for lane in range(LANES):
            store(out + runs[lane].first + row, square[lane])


cdef inline void set_output_prefetches(
    const Destination* destination, Py_ssize_t row, Scan* scan
) noexcept nogil:
    cdef int k, requested = destination.spec.field_mask
    while requested:
        k = pop_lowest_bit(&requested)
        scan.targets[k] = destination.fields[k] + row


cdef inline void set_prefetches(
    const MemoryLayout* layout, const Destination* destination, Py_ssize_t row, Py_ssize_t next_row,
    Py_ssize_t slots, Scan* scan,
) noexcept nogil:
    """Set the prefetch addresses: the output from `row` on, and the input from `next_row` on."""
    cdef int k
    for k in range(X, Y + 1):
        scan.ahead.address[k] = get_address(layout, &layout.columns[k], 0, next_row)
        scan.ahead.step[k] = <size_t>(get_stride(layout, k, POINTS) * LANES)
        if layout.columns[k].gathered or layout.columns[k].format.kind == POSITION:
            scan.ahead.address[k], scan.ahead.step[k] = <size_t>scan, 0
    scan.target_step = sizeof(vec) if layout.order == NULL else 0
    set_output_prefetches(destination, row + LANES * slots, scan)


cdef inline void store_fields(
    const MemoryLayout* layout, const Destination* destination, const Run* runs, const Scan* scan
) noexcept nogil:
    cdef int k, requested = destination.spec.field_mask
    cdef Py_ssize_t slots = scan.stored + scan.slots
    cdef bint full = layout.order == NULL and are_full(runs, slots)
    while requested:
        k = pop_lowest_bit(&requested)
        if full:
            store_full_runs(runs, scan.fields[k], slots, destination.fields[k])
        else:
            store_runs(runs, scan.fields[k], slots, layout.order, destination.fields[k])
