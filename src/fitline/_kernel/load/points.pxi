# Load a region of the input as planes of doubles, in place where possible.
#
# In the planes a missing value is NaN. A masked point has weight 0 and a NaN for y.

cdef enum:
    GATHER_RUN_LENGTH = 256
    GATHER_PREFETCH_DISTANCE = 64

# Why a call is aborted. Its loops raise nothing, but exit as soon as they safely can.
cdef enum StopReason:
    RUNNING
    INVALID_WEIGHTS
    CANCELLED

ctypedef struct Region:  # A range of points of a range of series.
    Py_ssize_t first[2]  # This and `count` are indexed by SERIES and POINTS.
    Py_ssize_t count[2]
    # The part, SERIES or POINTS, that varies within a row. With POINTS there is one row and series.
    int row_part
    Py_ssize_t pitch  # The row stride of the buffers, in doubles. It is a multiple of LANES.

ctypedef struct LoadedPoints:
    Plane planes[PLANES]  # Here `step` is the stride between the points of a series.
    double* buffers[PLANES + 1]  # The last buffer is scratch space.
    volatile int* stop  # All the threads of a call share this `StopReason`.


cdef inline void init_loaded_points(
    LoadedPoints* points, double* memory, Py_ssize_t buffer_size, volatile int* stop
) noexcept nogil:
    cdef int column_index
    points.stop = stop
    for column_index in range(PLANES + 1):
        points.buffers[column_index] = memory + column_index * buffer_size


cdef inline Region make_row_region(
    Py_ssize_t series, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef Region region
    region.first[SERIES], region.count[SERIES] = series, 1
    region.first[POINTS], region.count[POINTS] = first, count
    region.row_part = POINTS
    region.pitch = round_up(count, LANES)
    return region


cdef bint fetch_transposed(
    const MemoryLayout* layout, int column_index, const Region* region, double* out, double* low
) noexcept nogil:
    """Fetch series that are each contiguous in memory, and transpose them."""
    cdef const Operand* column = &layout.columns[column_index]
    cdef double converted[2][LANES][TILE_ROWS]
    cdef const double* series[2][LANES]
    cdef vec matrix[LANES]
    cdef Py_ssize_t rows = region.count[POINTS], stride = get_stride(layout, column_index, POINTS)
    cdef Py_ssize_t slot, block, row, index
    cdef size_t address
    cdef int lane, part, parts = 2 if column.format.kind >= INT64 else 1  # Part 1 is `low`.
    cdef bint wide = False
    for slot in range(ceil_divide(region.count[SERIES], LANES)):
        for lane in range(LANES):
            index = region.first[SERIES] + min(slot * LANES + lane, region.count[SERIES] - 1)
            address = get_address(layout, column, index, region.first[POINTS])
            series[0][lane], series[1][lane] = converted[0][lane], converted[1][lane]
            if column.direct and stride == sizeof(double):
                series[0][lane] = <const double*>address
            else:
                wide |= convert_runs(
                    &column.format, make_single_run(address, stride, rows), converted[0][lane],
                    converted[1][lane],
                )
        for part in range(parts):
            for block in range(ceil_divide(rows, LANES)):
                row = min(block * LANES, rows - LANES)  # The last block overlaps the previous one.
                for lane in range(LANES):
                    matrix[lane] = load(series[part][lane] + row)
                transpose(matrix)
                for lane in range(LANES):
                    index = (row + lane) * region.pitch + slot * LANES
                    store((low if part else out) + index, matrix[lane])
    return wide


cdef inline void gather_items(
    size_t address, Py_ssize_t stride, const int64_t* order, Py_ssize_t count, size_t size,
    char* out,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if i + GATHER_PREFETCH_DISTANCE < count:
            prefetch(address + order[i + GATHER_PREFETCH_DISTANCE] * stride)
        memcpy(out + i * size, <const char*>address + order[i] * stride, size)


cdef bint fetch_gathered(
    const MemoryLayout* layout, int column_index, const Region* region, double* out, double* low
) noexcept nogil:
    """Fetch one row of points, indexed by `layout.order`."""
    cdef const Operand* column = &layout.columns[column_index]
    cdef char items[GATHER_RUN_LENGTH * 16]
    cdef Py_ssize_t stride = get_stride(layout, column_index, POINTS), size = column.format.size
    cdef Py_ssize_t run_length, row, index = 0, count = region.count[POINTS]
    cdef size_t address
    cdef bint wide = False
    while index < count:
        row = (region.first[POINTS] + index) % layout.order_size
        run_length = min(count - index, layout.order_size - row)
        address = get_address(
            layout, column, region.first[SERIES], region.first[POINTS] + index - row
        )
        if column.direct:
            gather_items(address, stride, layout.order + row, run_length, 8, <char*>(out + index))
        else:
            run_length = min(run_length, <Py_ssize_t>GATHER_RUN_LENGTH)
            if size == 8:
                gather_items(address, stride, layout.order + row, run_length, 8, items)
            elif size == 4:
                gather_items(address, stride, layout.order + row, run_length, 4, items)
            elif size == 1:
                gather_items(address, stride, layout.order + row, run_length, 1, items)
            else:
                gather_items(address, stride, layout.order + row, run_length, size, items)
            wide |= convert_runs(
                &column.format,
                make_single_run(<size_t>items, size, run_length),
                out + index,
                low + index,
            )
        index += run_length
    return wide


cdef inline bint fetch_row(
    const MemoryLayout* layout, int column_index, const Region* region, double* out, double* low
) noexcept nogil:
    """Fetch one row of points. Whole runs of the fastest axis are converted many at a time."""
    cdef const Operand* column = &layout.columns[column_index]
    cdef int axis = layout.parts[POINTS].last
    cdef Py_ssize_t point, index = 0, count = region.count[POINTS], length = layout.shape[axis]
    cdef ItemRuns runs
    cdef bint wide = False
    while index < count:
        point = region.first[POINTS] + index
        runs = make_single_run(
            get_address(layout, column, region.first[SERIES], point), column.strides[axis],
            min(count - index, count_evenly_spaced(layout, POINTS, point)),
        )
        if runs.count == length and count - index >= 2 * length:
            runs.rows = min(
                (count - index) // length,
                layout.shape[axis - 1] - point // length % layout.shape[axis - 1],
            )
            runs.row_stride, runs.pitch = column.strides[axis - 1], length
        wide |= convert_runs(&column.format, runs, out + index, low + index)
        index += runs.rows * runs.count
    return wide


cdef bint fetch_strip(
    const MemoryLayout* layout, int column_index, const Region* region, double* out, double* low
) noexcept nogil:
    """Fetch a range of points of several series, with a row for each point."""
    cdef const Operand* column = &layout.columns[column_index]
    cdef Py_ssize_t series, point, row, offset, index = 0
    cdef ItemRuns runs
    cdef bint wide = False
    runs.stride, runs.row_stride = (
        get_stride(layout, column_index, SERIES), get_stride(layout, column_index, POINTS)
    )
    runs.pitch = region.pitch
    while index < region.count[SERIES]:
        series, row = region.first[SERIES] + index, 0
        runs.count = min(region.count[SERIES] - index, count_evenly_spaced(layout, SERIES, series))
        while row < region.count[POINTS]:
            point, offset = region.first[POINTS] + row, row * region.pitch + index
            runs.rows = min(region.count[POINTS] - row, count_evenly_spaced(layout, POINTS, point))
            runs.address = get_address(layout, column, series, point)
            wide |= convert_runs(&column.format, runs, out + offset, low + offset)
            row += runs.rows
        index += runs.count
    return wide


cdef inline void pad_row(double* row, Py_ssize_t count) noexcept nogil:
    """Fill the rest of a last, partial vector with the last value of the row."""
    cdef double* last_vector = row + count - count % LANES
    store(
        last_vector,
        where(make_prefix_mask(count % LANES), load(last_vector), splat(row[count - 1])),
    )


cdef bint fetch_region(
    const MemoryLayout* layout, int column_index, const Region* region, double* out, double* low
) noexcept nogil:
    """Convert a region of a column, and return whether `low` has a nonzero value.

    Rows are padded to full vectors with their last value.
    """
    cdef Py_ssize_t count = region.count[region.row_part]
    cdef Py_ssize_t row, offset, index = 0
    cdef bint wide = False
    cdef Region band
    if (
        region.row_part == SERIES
        and has_contiguous_points(layout, column_index)
        and LANES
        <= region.count[POINTS]
        <= count_evenly_spaced(layout, POINTS, region.first[POINTS])
    ):
        band = region[0]
        while index < region.count[POINTS]:  # The last band may overlap the one before.
            band.count[POINTS] = min(region.count[POINTS], <Py_ssize_t>TILE_ROWS)
            index = min(index, region.count[POINTS] - band.count[POINTS])
            band.first[POINTS], offset = region.first[POINTS] + index, index * region.pitch
            wide |= fetch_transposed(layout, column_index, &band, out + offset, low + offset)
            index += TILE_ROWS
        return wide
    if layout.columns[column_index].gathered:
        wide = fetch_gathered(layout, column_index, region, out, low)
    elif region.row_part == POINTS:
        wide = fetch_row(layout, column_index, region, out, low)
    else:
        wide = fetch_strip(layout, column_index, region, out, low)
    if count % LANES:
        for row in range(region.count[1 - region.row_part]):
            pad_row(out + row * region.pitch, count)
            if wide:
                pad_row(low + row * region.pitch, count)
    return wide


cdef inline bint has_dense_rows(
    const MemoryLayout* layout, int column_index, const Region* region
) noexcept nogil:
    """Return whether a region of a column has evenly spaced rows of contiguous items."""
    cdef const Operand* column = &layout.columns[column_index]
    return (
        not column.gathered
        and get_stride(layout, column_index, region.row_part) == column.format.size
        and count_evenly_spaced(layout, POINTS, region.first[POINTS]) >= region.count[POINTS]
        and (
            region.row_part == POINTS
            or count_evenly_spaced(layout, SERIES, region.first[SERIES]) >= region.count[SERIES]
        )
    )


cdef inline bint is_readable_in_place(
    const MemoryLayout* layout, int column_index, const Region* region
) noexcept nogil:
    """Return whether a region of a column can be used as a plane without a copy."""
    if not (layout.columns[column_index].direct and has_dense_rows(layout, column_index, region)):
        return False
    if region.row_part == POINTS:  # Masks are applied to whole vectors.
        return not layout.has_masks or region.count[POINTS] % LANES == 0
    # Rows that are a multiple of 1024 bytes apart would evict each other between two passes.
    return (
        region.count[SERIES] % LANES == 0 and get_stride(layout, column_index, POINTS) % 1024 != 0
    )


cdef inline Plane make_buffer_plane(
    LoadedPoints* points, int column_index, const Region* region
) noexcept nogil:
    cdef Plane plane
    plane.data, plane.step = (
        points.buffers[column_index], 1 if region.row_part == POINTS else region.pitch
    )
    return plane


cdef inline void load_column(
    const MemoryLayout* layout, int column_index, const Region* region, LoadedPoints* points
) noexcept nogil:
    cdef Plane* plane = &points.planes[column_index]
    cdef double* low = points.buffers[PLANES if column_index == W else X_LOW + column_index]
    cdef bint wide = False
    if is_readable_in_place(layout, column_index, region):
        plane.data = <const double*>get_address(
            layout, &layout.columns[column_index], region.first[SERIES], region.first[POINTS]
        )
        plane.step = get_stride(layout, column_index, POINTS) // <Py_ssize_t>sizeof(double)
    else:
        plane[0] = make_buffer_plane(points, column_index, region)
        wide = fetch_region(layout, column_index, region, points.buffers[column_index], low)
    if column_index != W:
        points.planes[X_LOW + column_index].data = low if wide else NULL
        points.planes[X_LOW + column_index].step = plane.step


cdef inline void broadcast_to_lanes(
    const double* values, Py_ssize_t count, LoadedPoints* points, int column_index
) noexcept nogil:
    cdef double* rows = points.buffers[column_index]
    cdef Py_ssize_t row
    for row in range(count):
        store(rows + row * LANES, splat(values[row]))
    points.planes[column_index].data, points.planes[column_index].step = rows, LANES


cdef void load_shared_column(
    const MemoryLayout* layout, int column_index, Py_ssize_t first, Py_ssize_t count,
    LoadedPoints* points,
) noexcept nogil:
    """Load points of an x or weights that all series share, each broadcast to a row of lanes."""
    cdef Region region = make_row_region(0, first, count)
    cdef double* values = points.buffers[PLANES]
    cdef double* low = values + region.pitch
    cdef bint wide = fetch_region(layout, column_index, &region, values, low)
    broadcast_to_lanes(values, count, points, column_index)
    if column_index == X and wide:
        broadcast_to_lanes(low, count, points, X_LOW)
    elif column_index == X:
        points.planes[X_LOW].data = NULL


cdef inline void mask_rows(
    const Region* region, ItemRuns mask_runs, LoadedPoints* points, int column_index, bint drop,
    bint as_bytes,
) noexcept nogil:
    """Copy a plane to its buffer, with NaN where the mask is set. `drop` also zeroes the weights.

    The mask items are bytes if `as_bytes`, and otherwise doubles.
    """
    cdef Plane values = points.planes[column_index], weights = points.planes[W]
    cdef double* masked_values = points.buffers[column_index]
    cdef double* masked_weights = points.buffers[W]
    cdef Py_ssize_t row, vector, i, pitch = region.pitch
    cdef vec value, weight
    cdef mask unmasked
    for row in range(mask_runs.rows):
        for vector in range(ceil_divide(mask_runs.count, LANES)):
            i = vector * LANES
            if as_bytes:
                unmasked = load_zero_byte_mask(get_run_address(&mask_runs, row) + i)
            else:
                unmasked = is_zero(load(<const double*>get_run_address(&mask_runs, row) + i))
            value = load(values.data + row * values.step + i)
            store(masked_values + row * pitch + i, where(unmasked, value, splat(NAN)))
            if drop:
                weight = (
                    one() if weights.data == NULL else load(weights.data + row * weights.step + i)
                )
                store(masked_weights + row * pitch + i, zero_unless(unmasked, weight))
    points.planes[column_index] = make_buffer_plane(points, column_index, region)
    if drop:
        points.planes[W] = make_buffer_plane(points, W, region)


cdef void apply_mask(
    const MemoryLayout* layout, int column_index, const Region* region, LoadedPoints* points
) noexcept nogil:
    """Apply the mask of a column to the planes."""
    cdef const Operand* column = &layout.columns[MASK + column_index]
    cdef double* scratch_buffer = points.buffers[PLANES]
    cdef bint drop = column.drop_masked
    cdef int masked_plane = Y if drop else column_index
    cdef ItemRuns mask_runs
    mask_runs.count, mask_runs.rows = (
        region.count[region.row_part], region.count[1 - region.row_part]
    )
    if (
        column.format.size == 1 and mask_runs.count % LANES == 0
        and has_dense_rows(layout, MASK + column_index, region)
    ):
        mask_runs.address = get_address(layout, column, region.first[SERIES], region.first[POINTS])
        mask_runs.row_stride = get_stride(layout, MASK + column_index, POINTS)
        if mask_runs.count == LANES and drop and points.planes[W].data == NULL:
            # One tile of a masked cube: with constant arguments, the compiler specializes the loop.
            mask_rows(region, mask_runs, points, Y, drop=True, as_bytes=True)
        else:
            mask_rows(region, mask_runs, points, masked_plane, drop, as_bytes=True)
    else:
        fetch_region(layout, MASK + column_index, region, scratch_buffer, scratch_buffer)
        mask_runs.address, mask_runs.row_stride = (
            <size_t>scratch_buffer, region.pitch * sizeof(double)
        )
        mask_rows(region, mask_runs, points, masked_plane, drop, as_bytes=False)


cdef void check_weights(const Region* region, LoadedPoints* points) noexcept nogil:
    """Abort the call if a weight is negative or infinite, and zero all weights of the region."""
    cdef Plane* weights = &points.planes[W]
    cdef Py_ssize_t row, i
    cdef const double* values
    cdef uint64_t bits, suspect_bits = 0, invalid = 0
    for row in range(region.count[1 - region.row_part]):
        values = weights.data + row * weights.step
        # The top bit shows a sign, or a carry out of the exponent of an infinity or NaN.
        for i in range(region.count[region.row_part]):
            memcpy(&bits, values + i, 8)
            suspect_bits |= bits | bits + (<uint64_t>1 << 52)
        if suspect_bits >> 63:
            for i in range(region.count[region.row_part]):
                invalid |= (values[i] < 0) | (values[i] == INFINITY)
    if invalid:
        points.stop[0] = INVALID_WEIGHTS
        weights[0] = make_buffer_plane(points, W, region)
        fill_doubles(points.buffers[W], region.count[1 - region.row_part] * region.pitch, 0)


cdef int raise_for_weights(int stop) except -1:
    if stop == INVALID_WEIGHTS:
        raise ValueError(
            "weights holds a negative or infinite value. Weights are relative inverse variances "
            "(1 / sigma**2); use 0 to leave a point out."
        )
    return 0


cdef void load_columns(
    const MemoryLayout* layout, const Region* region, LoadedPoints* points, bint with_x,
    bint with_weights,
) noexcept nogil:
    """Load a region of y, and optionally of x and the weights. The other planes are unchanged.

    `with_weights` may be False only if the layout has no masks, because masks modify the weights.
    """
    cdef bint weighted = with_weights and layout.columns[W].present
    cdef int column_index
    if with_x:
        load_column(layout, X, region, points)
    load_column(layout, Y, region, points)
    if weighted:
        load_column(layout, W, region, points)
    elif with_weights:
        points.planes[W].data = NULL
    if layout.has_masks:
        # The mask of the weights is applied first, so that another mask can drop a point of missing
        # weight.
        for column_index in range(W, X - 1, -1):
            if layout.columns[MASK + column_index].present and (with_x or column_index != X):
                apply_mask(layout, column_index, region, points)
    if weighted:
        check_weights(region, points)


cdef inline void load_points(
    const MemoryLayout* layout, const Region* region, LoadedPoints* points, bint with_x
) noexcept nogil:
    """Load a region of all columns. Without `with_x`, the planes of x are unchanged."""
    load_columns(layout, region, points, with_x, with_weights=True)
