# Arrange loaded points in the lanes of a tile.

cdef enum:
    STRIP_WIDTH = 64  # the number of series that are loaded at once
    STRIP_PITCH = STRIP_WIDTH + 8  # With a power of two, a tile's rows would share cache sets.


cdef inline double get_padding_value(int plane) noexcept nogil:
    return NAN if plane == Y else 0


cdef inline bint is_pooled(Py_ssize_t series_length) noexcept nogil:
    """Return whether a series is so short that its lanes share an origin, which saves a merge."""
    return series_length <= POOLED_ROWS * LANES


cdef inline void init_tile(Tile* tile, bint weighted, bint pooled) noexcept nogil:
    cdef int plane_index
    tile.weighted = weighted
    tile.pooled = pooled
    tile.single_series = tile.consecutive = False
    tile.first_point = 0
    for plane_index in range(W + 1):
        tile.lookahead.address[plane_index], tile.lookahead.step[plane_index] = <size_t>tile, 0


cdef inline void select_lanes(
    Plane* planes, const LoadedPoints* points, Py_ssize_t row, Py_ssize_t slot, bint shared_x,
    bint shared_weights,
) noexcept nogil:
    """Point `planes` at one vector of the series in a loaded strip, from `row` on.

    A plane that all series share is only one vector wide.
    """
    cdef int plane_index
    for plane_index in range(PLANES):
        planes[plane_index] = points.planes[plane_index]
        if planes[plane_index].data == NULL:
            continue
        planes[plane_index].data += row * planes[plane_index].step
        if not (shared_x and plane_index in (X, X_LOW) or shared_weights and plane_index == W):
            planes[plane_index].data += slot * LANES


cdef void interleave_points(
    const LoadedPoints* points, Py_ssize_t first, Py_ssize_t count, Scratch* scratch, Tile* tile
) noexcept nogil:
    """Make a tile of 1 to TILE_POINTS consecutive points of one series."""
    cdef Py_ssize_t step, remainder = count % LANES
    cdef const double* values
    cdef double* copy
    cdef int plane_index
    tile.consecutive = True
    tile.row_count = ceil_divide(count, LANES)
    tile.point_counts = add(
        splat(<double>(count // LANES)), zero_unless(make_prefix_mask(remainder), one())
    )
    for plane_index in range(PLANES):
        tile.planes[plane_index].data = NULL
        if points.planes[plane_index].data == NULL:
            continue
        step = points.planes[plane_index].step
        values = points.planes[plane_index].data + first * step
        tile.planes[plane_index].data, tile.planes[plane_index].step = values, LANES
        if step == 1 and not remainder:
            continue
        copy = <double*>scratch.planes[plane_index]
        tile.planes[plane_index].data = copy
        scratch.planes[plane_index][tile.row_count - 1] = splat(get_padding_value(plane_index))
        if step == 1:
            memcpy(copy, values, count * sizeof(double))
        else:
            convert_native(
                FLOAT64, make_single_run(<size_t>values, step * 8, count), copy, low=NULL
            )


cdef inline void gather_segment_rows(
    Plane plane, Py_ssize_t size, const Py_ssize_t* start_indices, Py_ssize_t start,
    Py_ssize_t stop, vec* out,
) noexcept nogil:
    """Fill the rows from `start` to `stop` of `transpose_segments`, one value at a time."""
    cdef Py_ssize_t row, index
    cdef int lane
    for row in range(start, stop):
        for lane in range(LANES):
            index = start_indices[lane] + row
            (<double*>&out[row])[lane] = (
                plane.data[index * plane.step] if <size_t>index < <size_t>size else NAN
            )


cdef void transpose_segments(
    Plane plane, Py_ssize_t size, const Py_ssize_t* start_indices, Py_ssize_t rows, vec* out
) noexcept nogil:
    """Load each lane from its own start index, with NaN outside [0, size).

    The capacity of `out` must be `rows` rounded up to a multiple of LANES.
    """
    cdef vec matrix[LANES]
    cdef Py_ssize_t starts[LANES]  # This local copy cannot alias `out`.
    cdef Py_ssize_t row = 0, min_start = start_indices[0], max_start = start_indices[0]
    cdef int lane
    for lane in range(LANES):
        starts[lane] = start_indices[lane]
        min_start, max_start = min(min_start, starts[lane]), max(max_start, starts[lane])
    cdef Py_ssize_t vector_stop = min(rows, size - max_start - LANES + 1) if plane.step == 1 else 0
    if min_start < 0:
        row = min(round_up(-min_start, LANES), rows)
        gather_segment_rows(plane, size, start_indices, 0, row, out)
    while row < vector_stop:
        for lane in range(LANES):
            matrix[lane] = load(plane.data + starts[lane] + row)
        transpose(matrix)
        for lane in range(LANES):
            out[row + lane] = matrix[lane]
        row += LANES
    gather_segment_rows(plane, size, start_indices, row, rows, out)
