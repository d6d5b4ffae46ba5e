# Compute the Moments of segments of loaded points.


cdef void sum_long_segment(
    Workspace* work, const LoadedPoints* points, Py_ssize_t first, Py_ssize_t count, bint weighted,
    Moments* moments, ResidualPass* residual_pass,
) noexcept nogil:
    """Sum one segment with its points across the lanes, or make one sweep of its pass."""
    cdef Tile tile
    cdef Py_ssize_t offset = 0
    init_tile(&tile, weighted, pooled=is_pooled(count))
    while offset < count:
        interleave_points(
            points,
            first + offset,
            min(count - offset, <Py_ssize_t>TILE_POINTS),
            &work.scratch,
            &tile,
        )
        tile.first_point = offset
        add_tile(
            &tile, same_x_next=False, scratch=&work.scratch, total=moments,
            residual_pass=residual_pass, is_first_tile=offset == 0,
        )
        offset += TILE_POINTS
        if poll(work, TILE_POINTS):
            break
    if not tile.pooled:
        merge_result_lanes(moments, residual_pass)


cdef bint start_lane_pass(
    Workspace* work, const ResidualPass* residual_pass, const Moments* moments, int lane,
    ResidualPass* single_pass,
) noexcept nogil:
    """Start a pass for one lane of `residual_pass` alone, and return whether that lane needs it."""
    cdef Moments lane_moments
    splat_lane(moments, lane, &lane_moments, MOMENTS_SIZE)
    if start_pass(single_pass, &lane_moments, residual_pass.spec):
        start_histories(single_pass, lanes=1, memory=work.histories, capacity=work.history_size)
        single_pass.out, single_pass.order, single_pass.step = (
            residual_pass.out, residual_pass.order, 1
        )
        single_pass.starts[0] = residual_pass.starts[lane]
    return single_pass.active


cdef void run_segment_pass(
    Workspace* work, const Tile* tile, ResidualPass* residual_pass
) noexcept nogil:
    """Run all sweeps of the pass for the segments in the lanes of one tile."""
    cdef Tile tile_copy
    start_histories(residual_pass, lanes=LANES, memory=work.histories, capacity=work.history_size)
    while True:
        tile_copy = tile[0]  # A sweep replaces planes of its tile.
        add_tile(
            &tile_copy, same_x_next=False, scratch=&work.scratch, total=&residual_pass.residuals,
            residual_pass=residual_pass, is_first_tile=True,
        )
        if not end_sweep(residual_pass, lanes=LANES):
            return


cdef void sum_segments(
    Workspace* work, const LoadedPoints* points, Py_ssize_t size, const Py_ssize_t* bounds,
    int segments, bint weighted, Moments* moments, ResidualPass* residual_pass,
) noexcept nogil:
    """Sum the points from bounds[lane] to bounds[lane + 1] into each of the first lanes.

    If `residual_pass` is not NULL, run that residual pass instead.
    """
    cdef Py_ssize_t start_indices[LANES]
    cdef double counts[LANES]
    cdef Py_ssize_t row, count, min_length = TILE_ROWS
    cdef Moments segment_moments
    cdef ResidualPass single_pass
    cdef Tile tile
    cdef vec* rows
    cdef int lane, plane_index
    init_tile(&tile, weighted, pooled=False)
    tile.row_count = 0
    for lane in range(LANES):
        count = bounds[lane + 1] - bounds[lane] if lane < segments else 0
        if count > TILE_ROWS:
            count = 0
        start_indices[lane] = bounds[lane if lane < segments else 0]
        counts[lane] = <double>count
        min_length, tile.row_count = min(min_length, count), max(tile.row_count, count)
    tile.point_counts = load(counts)
    for plane_index in range(PLANES):
        tile.planes[plane_index].data = NULL
        if points.planes[plane_index].data != NULL:
            rows = work.scratch.planes[plane_index]
            transpose_segments(
                points.planes[plane_index], size, start_indices, tile.row_count, rows
            )
            tile.planes[plane_index] = make_plane(rows)
            if plane_index == Y or plane_index == W:
                for row in range(min_length, tile.row_count):
                    rows[row] = where(
                        less(splat(<double>row), tile.point_counts),
                        rows[row],
                        splat(get_padding_value(plane_index)),
                    )
    # Prefetch the next segments. Two planes may share their cache lines.
    for plane_index in range(X, Y + 1):
        tile.lookahead.step[plane_index] = points.planes[plane_index].step * sizeof(vec)
        tile.lookahead.address[plane_index] = plane_index * 64 + <size_t>(
            points.planes[plane_index].data + bounds[segments] * points.planes[plane_index].step
        )
    if residual_pass == NULL:
        add_tile(
            &tile, same_x_next=False, scratch=&work.scratch, total=moments, residual_pass=NULL,
            is_first_tile=True,
        )
    else:
        run_segment_pass(work, &tile, residual_pass)
    for lane in range(segments):  # The tile excluded the segments that are longer than TILE_ROWS.
        count = bounds[lane + 1] - bounds[lane]
        if count <= TILE_ROWS:
            continue
        if residual_pass == NULL:
            sum_long_segment(
                work, points, bounds[lane], count, weighted, &segment_moments, residual_pass=NULL
            )
            copy_lane(&segment_moments, 0, moments, lane, MOMENTS_SIZE)
        elif start_lane_pass(work, residual_pass, moments, lane, &single_pass):
            while True:
                sum_long_segment(
                    work, points, bounds[lane], count, weighted, &segment_moments, &single_pass
                )
                if not end_sweep(&single_pass, lanes=1):
                    break
            copy_pass_to_lane(&single_pass, residual_pass, lane)
    poll(work, (tile.row_count + 8) * LANES)
