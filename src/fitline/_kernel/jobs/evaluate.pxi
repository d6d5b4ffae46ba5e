# A fitted line and its bands, evaluated element by element.

cdef enum:  # the fields of a Line, then those of a Band
    X_PIVOT
    X_PIVOT_LOW
    Y_PIVOT
    Y_PIVOT_LOW
    LINE_SLOPE
    FACTOR
    FACTOR_LOW
    MIN_HALF_WIDTH
    SLOPE_STDERR
    NOISE
    BAND_PIVOT_SHIFT
    PARAMETER_COUNT

cdef enum:
    EVALUATION_BLOCK_SIZE = 192  # This many values are evaluated at once.
    BLOCK_VECTORS = EVALUATION_BLOCK_SIZE // LANES
    ROWS_PER_GROUP = 8  # This many rows of the result use a block of parameters while it is cached.
    EVALUATION_TASK_SIZE = 1 << 15  # A result of fewer values needs no job, and keeps the GIL.

ctypedef struct LineParameters:  # the parameters of the lines of one block
    vec buffers[PARAMETER_COUNT][BLOCK_VECTORS]
    const double* values[PARAMETER_COUNT]  # Each points to its buffer, or into its source array.
    size_t sources[PARAMETER_COUNT]  # the address that each was loaded from
    int count
    bint x_scaled
    bint has_zero_y_pivot  # Y_PIVOT, Y_PIVOT_LOW and FACTOR_LOW are all the constant 0.

cdef tuple AXES = tuple(range(MAX_AXES))
cdef type LINE = records.Line, BAND = records.Band


cdef inline DoubleDouble drop_nonfinite_low(DoubleDouble a) noexcept nogil:
    """Set to 0 a low part that an overflow has made infinite or NaN."""
    return dd(a.high, zero_unless(less(absolute(a.low), splat(INFINITY)), a.low))


cdef inline DoubleDouble sanitize_intermediate(DoubleDouble a) noexcept nogil:
    """Without FMA a product of finite numbers can overflow in the low part, which is then dropped.

    With FMA only an infinite value can, so one check of the final result is enough.
    """
    return a if HAS_FMA else drop_nonfinite_low(a)


cdef inline DoubleDouble load_dd_parameter(const Plane* line, int k, Py_ssize_t row) noexcept nogil:
    return dd(load_row(line[k], row), load_row(line[k + 1], row))


cdef inline void evaluate_rows_specialized(
    const Plane* source_planes, const LineParameters* parameters, Py_ssize_t rows, double* out,
    double* high, bint line_only,
) noexcept nogil:
    """Write the line to `out`, or the edges of a band to `out` and `high`.

    The plane Y, which cannot be absent, holds x. The plane X holds the y to subtract, if any. With
    `line_only` there is no such y, and no band.
    """
    # These local copies cannot alias `out`, so they can stay in registers.
    cdef Plane planes[PLANES]
    cdef Plane line[PARAMETER_COUNT]
    cdef bint x_scaled = parameters.x_scaled
    cdef DoubleDouble dx, dy, y
    cdef vec value, noise, half_width
    cdef Py_ssize_t row
    cdef int k
    for k in range(PLANES):
        planes[k].data, planes[k].step = source_planes[k].data, LANES
    for k in range(PARAMETER_COUNT):
        line[k].data, line[k].step = parameters.values[k], LANES
    for row in range(rows):
        prefetch(<size_t>(planes[Y].data + row * LANES) + EVALUATION_BLOCK_SIZE * sizeof(double))
        prefetch(<size_t>(out + row * LANES) + EVALUATION_BLOCK_SIZE * sizeof(double))
        dx = load_dd(planes, Y, row)
        if x_scaled:
            dx = sanitize_intermediate(dd_mul(dx, load_dd_parameter(line, FACTOR, row)))
        dx = sanitize_intermediate(dd_sub_unnormalized(dx, load_dd_parameter(line, X_PIVOT, row)))
        y = load_dd_parameter(line, Y_PIVOT, row)
        if not line_only and planes[X].data != NULL:
            prefetch(
                <size_t>(planes[X].data + row * LANES) + EVALUATION_BLOCK_SIZE * sizeof(double)
            )
            y = dd_sub_unnormalized(y, load_dd(planes, X, row))
        dy = sanitize_intermediate(dd_mul_double(dx, load_row(line[LINE_SLOPE], row)))
        value = dd_to_double(drop_nonfinite_low(dd_add_unnormalized(y, dy)))
        if not line_only and high != NULL:
            noise = load_row(line[NOISE], row)
            if planes[W].data != NULL:
                noise = div(noise, sqrt(load_row(planes[W], row)))
            half_width = sub(
                dd_to_double(drop_nonfinite_low(dx)), load_row(line[BAND_PIVOT_SHIFT], row)
            )
            half_width = mul(load_row(line[SLOPE_STDERR], row), half_width)
            half_width = hypot3(load_row(line[MIN_HALF_WIDTH], row), half_width, noise)
            store(high + row * LANES, add(value, half_width))
            value = sub(value, half_width)
        store(out + row * LANES, value)


cdef inline void evaluate_standardizing_rows(
    const double* x, const LineParameters* parameters, Py_ssize_t rows, double* out
) noexcept nogil:
    """Do `evaluate_rows_specialized` for a line that `has_zero_y_pivot`, with its zero terms
    omitted.
    """
    cdef Plane line[PARAMETER_COUNT]
    cdef DoubleDouble dx
    cdef Py_ssize_t row
    cdef int k
    for k in range(PARAMETER_COUNT):
        line[k].data, line[k].step = parameters.values[k], LANES
    for row in range(rows):
        prefetch(<size_t>(out + row * LANES) + EVALUATION_BLOCK_SIZE * sizeof(double))
        dx = sanitize_intermediate(two_product(load(x + row * LANES), load_row(line[FACTOR], row)))
        dx = sanitize_intermediate(dd_sub_unnormalized(dx, load_dd_parameter(line, X_PIVOT, row)))
        dx = dd_mul_double(dx, load_row(line[LINE_SLOPE], row))
        store(out + row * LANES, dd_to_double(drop_nonfinite_low(dx)))


cdef void evaluate_rows(
    const Plane* planes, const LineParameters* parameters, Py_ssize_t rows, double* out,
    double* high,
) noexcept nogil:
    if planes[X].data != NULL or high != NULL:
        evaluate_rows_specialized(planes, parameters, rows, out, high, line_only=False)
    elif parameters.has_zero_y_pivot and parameters.x_scaled and planes[Y_LOW].data == NULL:
        evaluate_standardizing_rows(planes[Y].data, parameters, rows, out)
    else:
        evaluate_rows_specialized(planes, parameters, rows, out, high, line_only=True)


cdef inline void load_parameters(
    const MemoryLayout* layout, const Region* block, LineParameters* parameters,
    double* scratch_buffer,
) noexcept nogil:
    """Load the parameters that are arrays, unless the previous block had the same values."""
    cdef bint one_axis = layout.parts[POINTS].first == layout.parts[POINTS].last
    cdef bint is_full_block = block.count[POINTS] == EVALUATION_BLOCK_SIZE
    cdef size_t source
    cdef int k
    for k in range(parameters.count):
        if not layout.columns[EXTRA + k].present:
            continue
        source = get_address(
            layout, &layout.columns[EXTRA + k], block.first[SERIES], block.first[POINTS]
        )
        if one_axis and source == parameters.sources[k]:
            continue
        parameters.sources[k] = source if is_full_block else 0
        if block.count[POINTS] >= LANES and is_readable_in_place(layout, EXTRA + k, block):
            parameters.values[k] = <const double*>source
        else:
            parameters.values[k] = <double*>parameters.buffers[k]
            fetch_region(layout, EXTRA + k, block, <double*>parameters.buffers[k], scratch_buffer)


cdef inline void evaluate_block(
    const MemoryLayout* layout, const Region* block, LineParameters* parameters,
    LoadedPoints* points, double* out, double* high,
) noexcept nogil:
    """Evaluate an integer number of vectors, or the final partial vector of a row."""
    cdef Py_ssize_t count = block.count[POINTS]
    cdef vec last_vectors[2]
    cdef int k
    load_points(layout, block, points, with_x=layout.columns[X].present)
    load_parameters(layout, block, parameters, scratch_buffer=points.buffers[PLANES])
    if count >= LANES:
        evaluate_rows(points.planes, parameters, count // LANES, out, high)
        return
    for k in range(PLANES):
        if points.planes[k].data != NULL:
            store(points.buffers[k], load_partial(points.planes[k].data, count))
            points.planes[k].data = points.buffers[k]
    evaluate_rows(
        points.planes, parameters, 1, <double*>&last_vectors[0],
        NULL if high == NULL else <double*>&last_vectors[1],
    )
    store_partial(out, count, last_vectors[0])
    if high != NULL:
        store_partial(high, count, last_vectors[1])


cdef inline void split_into_rows(MemoryLayout* layout) noexcept nogil:
    """Make a long last axis the POINTS of a row, and the axes before it the SERIES."""
    cdef Part* rows = &layout.parts[SERIES]
    cdef Part* columns = &layout.parts[POINTS]
    cdef Py_ssize_t width = layout.shape[columns.last]
    if columns.first < columns.last and width >= EVALUATION_BLOCK_SIZE:
        rows.first, rows.last, rows.size = columns.first, columns.last - 1, columns.size // width
        columns.first, columns.size = columns.last, width


cdef inline bint is_constant(
    const MemoryLayout* layout, const double* constants, int parameter, double value
) noexcept nogil:
    return not layout.columns[EXTRA + parameter].present and constants[parameter] == value


cdef inline void prefetch_next_block(
    const MemoryLayout* layout, const Region* block
) noexcept nogil:
    """Prefetch the input that follows `block` in its row, as the hardware loses track of a row."""
    cdef const Operand* column = &layout.columns[Y]
    cdef Py_ssize_t line, size = block.count[POINTS] * column.format.size
    cdef size_t address = get_address(layout, column, block.first[SERIES], block.first[POINTS])
    if get_stride(layout, Y, POINTS) == column.format.size:
        for line in range(ceil_divide(size, 64)):
            prefetch(address + size + 64 * line)


cdef int evaluate_region(
    const MemoryLayout* layout, const Region* region, const double* constants, int count,
    double* out, double* high,
) noexcept nogil:
    """Fill one region of `out`, and of `high` for a band. Return a `StopReason`."""
    cdef double buffers[(PLANES + 1) * EVALUATION_BLOCK_SIZE]
    cdef LineParameters parameters
    cdef LoadedPoints points
    cdef Region block
    cdef Py_ssize_t i, row, length, column, rows_per_group = 1, row_start = region.first[SERIES]
    cdef Py_ssize_t row_stop = row_start + region.count[SERIES], width = layout.parts[POINTS].size
    cdef Py_ssize_t column_stop = region.first[POINTS] + region.count[POINTS]
    cdef int k, stop = RUNNING
    init_loaded_points(&points, buffers, EVALUATION_BLOCK_SIZE, &stop)
    points.planes[X].data = points.planes[X_LOW].data = NULL
    parameters.count = count
    parameters.x_scaled = not is_constant(layout, constants, FACTOR, 1)
    parameters.has_zero_y_pivot = (
        is_constant(layout, constants, Y_PIVOT, 0)
        and is_constant(layout, constants, Y_PIVOT_LOW, 0)
        and is_constant(layout, constants, FACTOR_LOW, 0)
    )
    memset(parameters.values, 0, sizeof(parameters.values))
    for k in range(count):
        parameters.values[k], parameters.sources[k] = <double*>parameters.buffers[k], 0
        if not layout.columns[EXTRA + k].present:
            for i in range(min(ceil_divide(width, LANES), <Py_ssize_t>BLOCK_VECTORS)):
                parameters.buffers[k][i] = splat(constants[k])
        elif get_stride(layout, EXTRA + k, SERIES) == 0:
            rows_per_group = ROWS_PER_GROUP
    while row_start < row_stop:
        column = region.first[POINTS]
        while column < column_stop:
            length = min(<Py_ssize_t>EVALUATION_BLOCK_SIZE, column_stop - column)
            if length > LANES:
                length -= length % LANES
            for row in range(row_start, min(row_start + rows_per_group, row_stop)):
                block = make_row_region(row, column, length)
                if rows_per_group > 1:
                    prefetch_next_block(layout, &block)
                evaluate_block(
                    layout, &block, &parameters, &points, out + row * width + column,
                    NULL if high == NULL else high + row * width + column,
                )
            column += length
        row_start += rows_per_group
    return stop


@cython.final
@cython.internal
cdef class EvaluationJob(Job):
    """A task is a rectangle of the result. The job borrows its pointers from `evaluate_layout`."""

    cdef const MemoryLayout* layout
    cdef const double* constants
    cdef int parameter_count
    cdef double* out
    cdef double* high
    cdef Py_ssize_t task_shape[2]
    cdef Py_ssize_t tasks_per_row

    cdef void plan_tasks(self) noexcept:
        cdef const Part* parts = &self.layout.parts[0]
        cdef Py_ssize_t width = min(parts[POINTS].size, <Py_ssize_t>EVALUATION_TASK_SIZE)
        cdef Py_ssize_t height = round_up(EVALUATION_TASK_SIZE // width, ROWS_PER_GROUP)
        self.task_shape[SERIES], self.task_shape[POINTS] = (
            height, round_up(width, EVALUATION_BLOCK_SIZE)
        )
        self.tasks_per_row = ceil_divide(parts[POINTS].size, self.task_shape[POINTS])
        self.tasks = ceil_divide(parts[SERIES].size, height) * self.tasks_per_row

    cdef void run_task(self, Py_ssize_t task, Workspace* work) noexcept nogil:
        cdef Region region
        cdef int part
        region.first[SERIES] = task // self.tasks_per_row * self.task_shape[SERIES]
        region.first[POINTS] = task % self.tasks_per_row * self.task_shape[POINTS]
        for part in range(2):
            region.count[part] = min(
                self.task_shape[part], self.layout.parts[part].size - region.first[part]
            )
        if evaluate_region(
            self.layout, &region, self.constants, self.parameter_count, self.out, self.high
        ) == INVALID_WEIGHTS:
            work.points.stop[0] = INVALID_WEIGHTS
        poll(work, region.count[SERIES] * region.count[POINTS])


cdef object evaluate_layout(MemoryLayout* layout, const double* constants, int count, workers=1):
    """Evaluate with the first `count` parameters. Each is a column of the layout, or a constant."""
    cdef cnp.npy_intp shape[MAX_AXES]
    cdef EvaluationJob job
    cdef int ndim = broadcast_shape(layout, shape)
    if ndim < 0:
        return None
    add_part(layout, SERIES, shape, ndim, ())
    add_part(layout, POINTS, shape, ndim, AXES[:ndim])
    low = cnp.PyArray_EMPTY(ndim, shape, cnp.NPY_DOUBLE, 0)
    high = cnp.PyArray_EMPTY(ndim, shape, cnp.NPY_DOUBLE, 0) if count == PARAMETER_COUNT else None
    cdef double* low_data = get_doubles(low)
    cdef double* high_data = NULL if high is None else get_doubles(high)
    split_into_rows(layout)
    cdef Region region = make_row_region(0, 0, layout.parts[POINTS].size)
    region.count[SERIES] = layout.parts[SERIES].size
    if region.count[SERIES] * region.count[POINTS] < EVALUATION_TASK_SIZE:
        raise_for_weights(evaluate_region(layout, &region, constants, count, low_data, high_data))
    else:
        job = EvaluationJob.__new__(EvaluationJob)
        job.layout, job.constants, job.parameter_count = layout, constants, count
        job.out, job.high = low_data, high_data
        job.plan_tasks()
        run(job, workers)
    return unwrap_scalar(low) if high is None else (unwrap_scalar(low), unwrap_scalar(high))


def evaluate(x not None, y, weights, line, band=None, workers=1):
    """Return the Line at x, minus y, computed in double-double. With a Band, return its two edges.

    y and weights may be None. The result is None if the shapes do not broadcast.
    """
    if type(line) is not LINE or not (band is None or type(band) is BAND):
        raise TypeError("line must be a Line, and band must be a Band or None.")
    cdef tuple parameters = (*line,) if band is None else (*line, *band)
    cdef double constants[PARAMETER_COUNT]
    cdef MemoryLayout layout
    cdef int k, count = MIN_HALF_WIDTH if band is None else PARAMETER_COUNT
    start_layout(&layout)
    set_operands(&layout, y, x, weights)  # x is passed as column Y, which cannot be absent.
    for k in range(count):
        constants[k] = 0
        if isinstance(parameters[k], float):
            constants[k] = PyFloat_AS_DOUBLE(parameters[k])
        else:
            set_readable(&layout.columns[EXTRA + k], parameters[k])
    return evaluate_layout(&layout, constants, count, workers)
