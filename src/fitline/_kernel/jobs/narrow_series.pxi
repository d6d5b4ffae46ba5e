# The first pass over a cube of a narrow type, with the sums of moments/narrow.pxi.
#
# Those need no range scan, so y is read once, in place, and nearly in memory order: a few rows at a
# time, across the whole panel. A tile whose sums cannot be verified, or whose series are not
# contiguous, falls back to the general summation.

cdef enum:
    NARROW_ROW_COUNT = 8  # This many rows are read together.
    CACHE_LINE = 64

ctypedef fused narrow_number:
    float
    int8_t
    int16_t
    uint8_t
    uint16_t

cdef enum NarrowMethod:
    WITHOUT_MISSING
    WITH_MISSING
    GENERAL

ctypedef struct NarrowTile:
    NarrowSums sums
    MissingSums missing_sums
    AnchoredSums anchored_sums
    bint is_anchored  # `anchored_sums` replaces all of `sums` but the origin.
    size_t values  # the address of the first row
    size_t mask_data  # the address of the first row of its mask
    NarrowMethod route

ctypedef struct NarrowRows:  # The rows that are read together. Offsets and strides are in bytes.
    const SlicedRow* x
    Py_ssize_t count
    Py_ssize_t value_offset  # relative to the first row of the tile
    Py_ssize_t value_step
    Py_ssize_t mask_offset
    Py_ssize_t mask_step
    Py_ssize_t value_prefetch_distance  # the offset from these rows to the next that will be read
    Py_ssize_t mask_prefetch_distance
    bint masked


cdef bint supports_narrow_sums(const MemoryLayout* layout) noexcept nogil:
    """Return whether y has enough interleaved series of a narrow type, and there are no weights."""
    cdef const ItemFormat* item_format = &layout.columns[Y].format
    cdef const Operand* mask_data = &layout.columns[MASK + Y]
    return (
        item_format.kind in (FLOAT32, INT8, INT16, UINT8, UINT16)
        and not item_format.swapped
        and get_stride(layout, Y, SERIES) == item_format.size
        and layout.parts[SERIES].size >= STRIP_WIDTH
        and layout.parts[POINTS].size > 0
        and not layout.columns[W].present
        and (
            not mask_data.present
            or get_stride(layout, MASK + Y, SERIES) == mask_data.format.size == 1
        )
    )


cdef inline size_t get_narrow_memory_size(Py_ssize_t slots) noexcept nogil:
    return sizeof(SlicedX) + slots * sizeof(NarrowTile)


cdef inline void store_narrow_sums(
    narrow_number item, NarrowTile* tile, const NarrowSums* sums,
    const AnchoredSums* anchored_sums, bint one_slice, bint anchored,
) noexcept nogil:
    """Store the sums that the rows have changed, and no others."""
    cdef int slice_index
    if anchored:
        tile.anchored_sums.total = anchored_sums.total
        tile.anchored_sums.squares = anchored_sums.squares
        tile.anchored_sums.cross = anchored_sums.cross
        return
    if narrow_number is float:
        tile.sums.min_magnitude = sums.min_magnitude
    tile.sums.total, tile.sums.squares = sums.total, sums.squares
    tile.sums.cross[0] = sums.cross[0]
    if not one_slice:
        for slice_index in range(1, SLICE_COUNT):
            tile.sums.cross[slice_index] = sums.cross[slice_index]


cdef inline bint add_complete_rows(
    narrow_number item, NarrowTile* tile, const NarrowRows* rows, bint one_slice, bint anchored
) noexcept nogil:
    """Add the rows to the sums, unless they hold a NaN. Return whether they were added."""
    cdef const char* values = <const char*>tile.values + rows.value_offset
    cdef NarrowSums sums = tile.sums
    cdef AnchoredSums anchored_sums = tile.anchored_sums
    cdef Py_ssize_t row
    cdef vec y
    for row in range(rows.count):
        y = load_numbers(item, values + row * rows.value_step)
        if anchored:
            add_anchored_row(&anchored_sums, sub(y, sums.origin), &rows.x[row])
        else:
            add_narrow_row(&sums, sub(y, sums.origin), &rows.x[row], one_slice)
        if narrow_number is float:
            sums.min_magnitude = minimum(sums.min_magnitude, absolute(y))
    if narrow_number is float:
        if any_lane(is_nan(anchored_sums.squares.high if anchored else sums.squares)):
            return False
    store_narrow_sums(item, tile, &sums, &anchored_sums, one_slice, anchored)
    return True


cdef inline void add_rows_with_missing(
    narrow_number item, NarrowTile* tile, const NarrowRows* rows, bint one_slice, bint anchored,
    bint masked,
) noexcept nogil:
    cdef const char* values = <const char*>tile.values + rows.value_offset
    cdef const char* mask_data = <const char*>tile.mask_data + rows.mask_offset
    cdef NarrowSums sums = tile.sums
    cdef AnchoredSums anchored_sums = tile.anchored_sums
    cdef MissingSums missing_sums = tile.missing_sums
    cdef Py_ssize_t row
    cdef mask valid_mask
    cdef vec y
    if any_lane(is_nan(sums.origin)):
        for row in range(rows.count):
            y = load_numbers(item, values + row * rows.value_step)
            if masked:
                y = where(load_zero_byte_mask(mask_data + row * rows.mask_step), y, splat(NAN))
            sums.origin = where(ordered(sums.origin, sums.origin), sums.origin, y)
        tile.sums.origin = sums.origin
    for row in range(rows.count):
        y = load_numbers(item, values + row * rows.value_step)
        if masked:
            valid_mask = load_zero_byte_mask(mask_data + row * rows.mask_step)
        if narrow_number is float:
            if masked:
                missing_sums.masked = add(missing_sums.masked, where(valid_mask, zero(), one()))
            valid_mask = mask_and(valid_mask, ordered(y, y)) if masked else ordered(y, y)
            sums.min_magnitude = minimum(
                sums.min_magnitude, where(valid_mask, absolute(y), splat(INFINITY))
            )
        if anchored:
            add_anchored_row(
                &anchored_sums, zero_unless(valid_mask, sub(y, sums.origin)), &rows.x[row]
            )
        else:
            add_narrow_row(
                &sums, zero_unless(valid_mask, sub(y, sums.origin)), &rows.x[row], one_slice
            )
        add_missing_row(&missing_sums, valid_mask, &rows.x[row], one_slice)
    if narrow_number is not float:
        missing_sums.masked = missing_sums.count
    store_narrow_sums(item, tile, &sums, &anchored_sums, one_slice, anchored)
    tile.missing_sums = missing_sums


cdef inline void add_rows_to_tile(
    narrow_number item, NarrowTile* tile, const NarrowRows* rows, bint one_slice, bint anchored
) noexcept nogil:
    if tile.route == WITHOUT_MISSING:
        if add_complete_rows(item, tile, rows, one_slice, anchored):
            return
        tile.route = WITH_MISSING
    if tile.route == GENERAL:
        return
    if rows.masked:
        add_rows_with_missing(item, tile, rows, one_slice, anchored, masked=True)
    elif narrow_number is float:
        add_rows_with_missing(item, tile, rows, one_slice, anchored, masked=False)


cdef inline void prefetch_rows(size_t address, Py_ssize_t step) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(NARROW_ROW_COUNT):  # An unaligned row ends in one more cache line.
        prefetch(address + CACHE_LINE - 1 + row * step)


cdef inline void add_rows_specialized(
    narrow_number item, NarrowTile* tiles, Py_ssize_t slots, NarrowRows rows, bint one_slice
) noexcept nogil:
    """Add the same rows to every tile of a band, and prefetch the next rows."""
    cdef NarrowTile* tile
    cdef size_t slot
    for slot in range(<size_t>slots):
        tile = &tiles[slot]
        if slot * LANES * sizeof(narrow_number) % CACHE_LINE == 0:
            prefetch_rows(
                tile.values + rows.value_offset + rows.value_prefetch_distance, rows.value_step
            )
        if rows.masked and slot * LANES % CACHE_LINE == 0:
            prefetch_rows(
                tile.mask_data + rows.mask_offset + rows.mask_prefetch_distance, rows.mask_step
            )
        if narrow_number is float and tile.is_anchored:
            add_rows_to_tile(item, tile, &rows, one_slice, anchored=True)
        else:
            add_rows_to_tile(item, tile, &rows, one_slice, anchored=False)


cdef void add_narrow_rows(
    narrow_number item, NarrowTile* tiles, Py_ssize_t slots, NarrowRows rows, bint one_slice
) noexcept nogil:
    if one_slice:
        add_rows_specialized(item, tiles, slots, rows, one_slice=True)
    else:
        add_rows_specialized(item, tiles, slots, rows, one_slice=False)


cdef inline void start_narrow_tiles(
    narrow_number item, const MemoryLayout* layout, const Region* band, NarrowTile* tiles
) noexcept nogil:
    cdef const Operand* mask_data = &layout.columns[MASK + Y]
    cdef Py_ssize_t slot, series, point = band.first[POINTS]
    cdef Py_ssize_t stop = band.first[SERIES] + band.count[SERIES]
    cdef NarrowTile* tile
    for slot in range(ceil_divide(band.count[SERIES], LANES)):
        tile, series = &tiles[slot], band.first[SERIES] + slot * LANES
        memset(tile, 0, sizeof(NarrowSums) + sizeof(MissingSums))
        tile.sums.origin, tile.sums.min_magnitude = splat(NAN), splat(INFINITY)
        tile.is_anchored = False
        tile.values, tile.mask_data = get_address(layout, &layout.columns[Y], series, point), 0
        if mask_data.present:
            tile.mask_data = get_address(layout, mask_data, series, point)
        if min(stop - series, count_evenly_spaced(layout, SERIES, series)) < LANES:
            tile.route = GENERAL
        elif mask_data.present:
            tile.route = WITH_MISSING
        else:
            tile.route = WITHOUT_MISSING
            tile.sums.origin = load_numbers(item, <const char*>tile.values)


cdef Py_ssize_t reroute_inexact_tiles(
    const SlicedX* x, NarrowTile* tiles, Py_ssize_t slots, const NarrowRows* first_rows
) noexcept nogil:
    """After `first_rows`, restart each inexact float32 tile with anchored sums if they are likely
    to succeed, or else route it to the general sums. Return the number of GENERAL tiles.
    """
    cdef Py_ssize_t slot, general_count = 0
    cdef NarrowTile* tile
    cdef vec count
    for slot in range(slots):
        tile = &tiles[slot]
        if tile.route != GENERAL and not all_lanes(are_float32_sums_exact(&tile.sums)):
            count = sub(splat(<double>first_rows.count), tile.missing_sums.count)
            tile.is_anchored = start_anchored_sums(x, &tile.sums, count, &tile.anchored_sums)
            if tile.is_anchored:
                memset(&tile.missing_sums, 0, sizeof(MissingSums))
                add_narrow_rows[float](0, tile, 1, first_rows[0], x.has_one_slice)
            else:
                tile.route = GENERAL
        general_count += tile.route == GENERAL
    return general_count


cdef inline bint sum_narrow_band(
    narrow_number item, const MemoryLayout* layout, const Region* task, const Region* band,
    const SlicedX* x, NarrowTile* tiles,
) noexcept nogil:
    """Sum the tiles of a band. Return False if the first rows send most tiles to the fallback."""
    cdef Py_ssize_t slots = ceil_divide(band.count[SERIES], LANES)
    cdef Py_ssize_t slot, rows_ahead, series_ahead, row_offset = 0, row_count = band.count[POINTS]
    cdef Py_ssize_t band_offset = band.first[POINTS] - task.first[POINTS]
    cdef NarrowRows rows
    cdef NarrowTile* tile
    rows.masked, rows.value_step = layout.columns[MASK + Y].present, get_stride(layout, Y, POINTS)
    rows.mask_step = get_stride(layout, MASK + Y, POINTS) if rows.masked else 0
    start_narrow_tiles(item, layout, band, tiles)
    while row_offset < row_count:
        rows.x = &x.rows[row_offset]
        rows.count = min(row_count - row_offset, <Py_ssize_t>NARROW_ROW_COUNT)
        rows.value_offset, rows.mask_offset = (
            row_offset * rows.value_step, row_offset * rows.mask_step
        )
        rows_ahead, series_ahead = NARROW_ROW_COUNT, 0
        # The next panel follows.
        if band_offset + row_offset + NARROW_ROW_COUNT >= task.count[POINTS]:
            rows_ahead, series_ahead = -(band_offset + row_offset), task.count[SERIES]
        rows.value_prefetch_distance = (
            rows_ahead * rows.value_step + series_ahead * sizeof(narrow_number)
        )
        rows.mask_prefetch_distance = rows_ahead * rows.mask_step + series_ahead
        add_narrow_rows(item, tiles, slots, rows, x.has_one_slice)
        if narrow_number is float:
            if row_offset == 0 and reroute_inexact_tiles(x, tiles, slots, &rows) > slots // 2:
                return False
        row_offset += NARROW_ROW_COUNT
    if narrow_number is float:
        for slot in range(slots):
            tile = &tiles[slot]
            if not (tile.is_anchored or all_lanes(are_float32_sums_exact(&tile.sums))):
                tile.route = GENERAL
    return True


cdef bint sum_narrow_tiles(
    const MemoryLayout* layout, Workspace* work, const Region* task, const Region* band, SlicedX* x,
    NarrowTile* tiles,
) noexcept nogil:
    """Sum the tiles of a band whose x is loaded. Return False if all must use the fallback."""
    cdef ItemKind kind = layout.columns[Y].format.kind
    if count_evenly_spaced(layout, POINTS, band.first[POINTS]) < band.count[POINTS]:
        return False
    work.points.planes[W].data = NULL
    prepare_tile(
        work.points.planes, X, band.count[POINTS], weighted=False, scratch=&work.scratch,
        prepared=&x.prepared,
    )
    if not slice_x(x):
        return False
    if kind == FLOAT32:
        return sum_narrow_band[float](0, layout, task, band, x, tiles)
    if kind == INT8:
        return sum_narrow_band[int8_t](0, layout, task, band, x, tiles)
    if kind == INT16:
        return sum_narrow_band[int16_t](0, layout, task, band, x, tiles)
    if kind == UINT8:
        return sum_narrow_band[uint8_t](0, layout, task, band, x, tiles)
    return sum_narrow_band[uint16_t](0, layout, task, band, x, tiles)


cdef inline bint add_narrow_tile(
    const MemoryLayout* layout, const SlicedX* x, const NarrowTile* tile, Moments* total,
    bint is_first_tile,
) noexcept nogil:
    """Add a summed tile to `total` and return True, unless it must use the fallback."""
    cdef Moments tile_moments
    cdef const MissingSums* missing_sums = (
        &tile.missing_sums if tile.route == WITH_MISSING else NULL
    )
    cdef const AnchoredSums* anchored = &tile.anchored_sums if tile.is_anchored else NULL
    cdef bint drop_masked = layout.has_masks and layout.columns[MASK + Y].drop_masked
    if tile.route == GENERAL:
        return False
    if not make_narrow_moments(
        x, &tile.sums, anchored, missing_sums, drop_masked,
        total if is_first_tile else &tile_moments,
    ):
        return False
    if not is_first_tile:
        merge_moments(total, &tile_moments)
    return True


cdef void sum_narrow_series(
    const MemoryLayout* layout, Workspace* work, const Region* task, Moments* totals, void* memory
) noexcept nogil:
    """Do the first pass of `sum_series_in_lanes`, in `get_narrow_memory_size` bytes of memory."""
    cdef SlicedX* x = <SlicedX*>memory
    cdef NarrowTile* tiles = <NarrowTile*>(x + 1)
    cdef SharedColumns shared = find_shared_columns(layout)
    cdef Py_ssize_t band_index, slot, slots = ceil_divide(task.count[SERIES], LANES)
    cdef Py_ssize_t stop = task.first[SERIES] + task.count[SERIES]
    cdef Region band, pending  # `pending` is a range of series that use the fallback.
    for band_index in range(ceil_divide(task.count[POINTS], TILE_ROWS)):
        band = pending = make_band(task, task.first[POINTS] + band_index * TILE_ROWS)
        load_shared_columns(layout, band, shared, work)
        if sum_narrow_tiles(layout, work, task, &band, x, tiles):
            for slot in range(slots):
                if add_narrow_tile(
                    layout, x, &tiles[slot], &totals[slot], is_first_tile=band_index == 0
                ):
                    pending.count[SERIES] = (
                        task.first[SERIES] + slot * LANES - pending.first[SERIES]
                    )
                    if pending.count[SERIES] > 0:
                        sum_band(layout, work, task, &pending, shared, totals, passes=NULL)
                    pending.first[SERIES] += pending.count[SERIES] + LANES
        pending.count[SERIES] = stop - pending.first[SERIES]
        sum_band(layout, work, task, &pending, shared, totals, passes=NULL)
        if poll(work, band.count[POINTS] * band.count[SERIES]):
            break
