# The loops over the series of a Source.
#
# Lanes hold different series where those are short or interleaved in memory, and otherwise the
# points of one series. In both cases a panel of series advances together, one band of points at a
# time, so that a shared x is loaded and summed once for the whole panel.

ctypedef struct SharedColumns:  # the columns that are the same for all series, and are loaded once
    bint x
    bint weights
    bint x_sums  # The sums of x are the same too, unless y has missing values.


cdef inline SharedColumns find_shared_columns(const MemoryLayout* layout) noexcept nogil:
    cdef SharedColumns shared
    shared.x = is_shared(layout, X)
    shared.weights = layout.columns[W].present and not layout.has_masks and is_shared(layout, W)
    shared.x_sums = shared.x and (shared.weights or not layout.columns[W].present)
    return shared


cdef inline void set_prefetch(
    const MemoryLayout* layout, Tile* tile, int column_index, Py_ssize_t series, Py_ssize_t point,
    Py_ssize_t rows,
) noexcept nogil:
    """Set the prefetch of a column to start at (series, point), with a stride of `rows` points."""
    tile.lookahead.address[column_index] = get_address(
        layout, &layout.columns[column_index], series, point
    )
    tile.lookahead.step[column_index] = <size_t>(get_stride(layout, column_index, POINTS) * rows)


cdef void sum_long_series(
    const MemoryLayout* layout, Workspace* work, const Region* task, Moments* totals,
    ResidualPass* passes,
) noexcept nogil:
    """Store the Moments of each series in every lane of its total, or sweep its residual pass."""
    cdef SharedColumns shared = find_shared_columns(layout)
    cdef Py_ssize_t first = task.first[SERIES], count = task.count[SERIES]
    cdef Py_ssize_t start = task.first[POINTS], stop = start + task.count[POINTS]
    cdef Py_ssize_t i, band, point = start
    cdef Region region
    cdef Tile tile
    cdef bint loaded
    cdef int column_index
    init_tile(&tile, layout.columns[W].present, is_pooled(stop - start))
    tile.single_series = layout.parts[SERIES].size == 1
    while point < stop:
        band = min(stop - point, <Py_ssize_t>TILE_POINTS)
        work.scratch.has_cached_x = False
        tile.first_point, loaded = point, False
        for i in range(count):
            if passes != NULL and not passes[i].active:
                continue
            region = make_row_region(first + i, point, band)
            load_columns(
                layout, &region, &work.points, with_x=not (loaded and shared.x),
                with_weights=not (loaded and shared.weights),
            )
            loaded = True
            interleave_points(&work.points, 0, band, &work.scratch, &tile)
            for column_index in range(W + 1):
                if column_index == W and not tile.weighted:
                    break
                if i + 1 < count:
                    set_prefetch(layout, &tile, column_index, first + i + 1, point, LANES)
                else:
                    set_prefetch(layout, &tile, column_index, first, point + band, LANES)
            add_tile(
                &tile, shared.x_sums, &work.scratch, &totals[i], get_pass(passes, i),
                is_first_tile=point == start,
            )
        point += band
        if poll(work, band * count):
            break
    for i in range(count):
        if start == stop and passes == NULL:
            clear_moments(&totals[i])
        elif not tile.pooled:
            merge_result_lanes(&totals[i], get_pass(passes, i))


cdef inline void set_strip_prefetch(
    const MemoryLayout* layout, Tile* tile, int column_index, const Region* strip,
    const Py_ssize_t* next_start, Py_ssize_t slot,
) noexcept nogil:
    """Make the tile in `slot` of a strip prefetch its part of a column of the next strip."""
    if has_contiguous_points(layout, column_index):  # The next strip is contiguous in memory.
        set_prefetch(layout, tile, column_index, strip.first[SERIES] + STRIP_WIDTH, 0, LANES)
        tile.lookahead.address[column_index] += tile.lookahead.step[column_index] * (
            strip.first[POINTS] * (STRIP_WIDTH // LANES) + slot * tile.row_count
        )
    else:
        set_prefetch(
            layout, tile, column_index, next_start[SERIES] + slot * LANES, next_start[POINTS], 1
        )
        # An unaligned strip ends in one more cache line.
        tile.lookahead.address[column_index] += 63


cdef inline void prefetch_mask(
    const MemoryLayout* layout, const Py_ssize_t* next_start, Py_ssize_t slot
) noexcept nogil:
    """Prefetch the part of the mask of y that `slot` covers in the next strip, a cache line a row.
    """
    cdef Py_ssize_t row, share = TILE_ROWS * LANES // STRIP_WIDTH
    cdef size_t step = get_stride(layout, MASK + Y, POINTS)
    cdef size_t address = get_address(
        layout, &layout.columns[MASK + Y], next_start[SERIES], next_start[POINTS] + slot * share
    )
    for row in range(share):
        prefetch(address + 63 + row * step)


cdef void sum_strip(
    const MemoryLayout* layout, Workspace* work, const Region* strip, const Py_ssize_t* next_start,
    SharedColumns shared, bint is_first_tile, Moments* totals, ResidualPass* passes,
) noexcept nogil:
    """Add the tiles of a strip to their totals. `next_start` is the position of the next strip."""
    cdef Region loaded = strip[0]
    cdef Tile tile
    cdef Py_ssize_t slot
    # The masked copy of one tile stays in the L1 cache, and that of a whole strip would not.
    cdef bint by_tile = (
        layout.has_masks and shared.x_sums and is_readable_in_place(layout, Y, strip)
    )
    if by_tile:
        loaded.count[SERIES] = loaded.pitch = LANES
    init_tile(&tile, layout.columns[W].present, pooled=False)
    tile.row_count = strip.count[POINTS]
    tile.point_counts, tile.first_point = splat(<double>tile.row_count), strip.first[POINTS]
    for slot in range(ceil_divide(strip.count[SERIES], LANES)):
        if slot == 0 or by_tile:
            loaded.first[SERIES] = strip.first[SERIES] + slot * LANES
            load_columns(
                layout, &loaded, &work.points, with_x=not shared.x, with_weights=not shared.weights
            )
        select_lanes(
            tile.planes, &work.points, row=0, slot=0 if by_tile else slot, shared_x=shared.x,
            shared_weights=shared.weights,
        )
        set_strip_prefetch(layout, &tile, Y, strip, next_start, slot)
        if not shared.x:
            set_strip_prefetch(layout, &tile, X, strip, next_start, slot)
        if tile.weighted and not shared.weights:
            set_strip_prefetch(layout, &tile, W, strip, next_start, slot)
        if layout.columns[MASK + Y].present and not has_contiguous_points(layout, MASK + Y):
            prefetch_mask(layout, next_start, slot)
        add_tile(
            &tile,
            shared.x_sums,
            &work.scratch,
            &totals[slot],
            get_pass(passes, slot),
            is_first_tile,
        )
    poll(work, (tile.row_count + 8) * STRIP_WIDTH)


cdef inline Region make_band(const Region* task, Py_ssize_t point) noexcept nogil:
    """Return the rows of one tile from `point` on, for all series of a task."""
    cdef Region band = task[0]
    band.row_part, band.pitch, band.first[POINTS] = SERIES, STRIP_PITCH, point
    band.count[POINTS] = min(task.first[POINTS] + task.count[POINTS] - point, <Py_ssize_t>TILE_ROWS)
    return band


cdef void load_shared_columns(
    const MemoryLayout* layout, Region band, SharedColumns shared, Workspace* work
) noexcept nogil:
    """Load a band of the shared columns, each as a plane that is one vector wide."""
    band.first[SERIES], band.count[SERIES], band.pitch = 0, 1, LANES
    work.scratch.has_cached_x = False
    if shared.x:
        load_shared_column(layout, X, band.first[POINTS], band.count[POINTS], &work.points)
    if shared.weights:
        load_shared_column(layout, W, band.first[POINTS], band.count[POINTS], &work.points)
        check_weights(&band, &work.points)


cdef void sum_band(
    const MemoryLayout* layout, Workspace* work, const Region* task, const Region* band,
    SharedColumns shared, Moments* totals, ResidualPass* passes,
) noexcept nogil:
    """Sum a range of series in one band of a task, strip by strip. The shared columns are loaded.

    `totals` and `passes` are those of the whole task.
    """
    cdef Py_ssize_t point = band.first[POINTS], stop = band.first[SERIES] + band.count[SERIES]
    cdef Py_ssize_t slot, start = task.first[POINTS]
    cdef Py_ssize_t next_start[2]
    cdef Region strip = band[0]
    while strip.first[SERIES] < stop:
        strip.count[SERIES] = min(stop - strip.first[SERIES], <Py_ssize_t>STRIP_WIDTH)
        next_start[SERIES], next_start[POINTS] = strip.first[SERIES] + STRIP_WIDTH, point
        if next_start[SERIES] >= task.first[SERIES] + task.count[SERIES]:
            if point + TILE_ROWS < start + task.count[POINTS]:  # The next band follows.
                next_start[SERIES], next_start[POINTS] = task.first[SERIES], point + TILE_ROWS
            else:  # The next panel follows.
                next_start[POINTS] = start
        slot = (strip.first[SERIES] - task.first[SERIES]) // LANES
        sum_strip(
            layout, work, &strip, next_start, shared, point == start, totals + slot,
            get_pass(passes, slot),
        )
        strip.first[SERIES] += STRIP_WIDTH


cdef void sum_series_in_lanes(
    const MemoryLayout* layout, Workspace* work, const Region* task, Moments* totals,
    ResidualPass* passes,
) noexcept nogil:
    """Store the Moments of series i in lane i % LANES of totals[i // LANES]."""
    cdef SharedColumns shared = find_shared_columns(layout)
    cdef Py_ssize_t slot, band_index
    cdef Region band
    if task.count[POINTS] == 0:
        for slot in range(ceil_divide(task.count[SERIES], LANES)):
            clear_moments(&totals[slot])
    for band_index in range(ceil_divide(task.count[POINTS], TILE_ROWS)):
        band = make_band(task, task.first[POINTS] + band_index * TILE_ROWS)
        load_shared_columns(layout, band, shared, work)
        sum_band(layout, work, task, &band, shared, totals, passes)
        if is_stopped(work):
            break
