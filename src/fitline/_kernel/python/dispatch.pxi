# Choosing and running the job for arguments that have been broadcast.

cdef enum:
    MIN_PAIRED_SERIES = 8  # x and y each need this many series for a PairsJob.
    MIN_ROLLING_SERIES = 16  # This many series fill the lanes of a RollingSeriesJob.
    MAX_GROUP_WORKERS = 8  # Each worker of a GroupsJob reads all rows, so more do not help.
    GROUPING_WORK = 8  # the extra work of sorting or gathering a row
    RESIDUAL_PASS_WORK = 3


@cython.final
@cython.no_gc
cdef class Dispatcher:
    """The arguments of one call, and after `run_job`, its failures."""

    cdef Broadcast* broadcast
    cdef object x
    cdef object y
    cdef object weights
    cdef FitOptions options
    cdef object segments  # Segments, if the rows of each series are divided
    cdef object groups  # Groups, if the rows of one series have codes in place of segments
    cdef object windows  # WindowBounds, or the times and the half-life of exponential weights
    cdef object failures
    cdef Py_ssize_t fit_count

    cdef Source make_source(self, int x_index, int y_index, int series_ndim):
        """Make a Source whose x and y are the arguments with these indices."""
        cdef const Broadcast* broadcast = self.broadcast
        cdef Source source = Source.__new__(Source)
        cdef Operand* columns = source.layout.columns
        cdef int[3] indices = [x_index, y_index, W]
        cdef int k, trailing_axes
        source.set_columns(
            self.x if x_index == X else self.y, self.x if y_index == X else self.y, self.weights
        )
        for k in range(W + 1):
            trailing_axes = broadcast.trailing_axes[indices[k]]
            columns[k].trailing_axes = columns[MASK + k].trailing_axes = trailing_axes
        if not columns[X].present:
            trailing_axes = columns[X].trailing_axes
            set_positions(
                &columns[X], broadcast.shape[broadcast.ndim - 1 - trailing_axes], trailing_axes
            )
        source.set_axes(broadcast.ndim, broadcast.order, series_ndim, self.segments)
        return source

    cdef Output make_output(self, const FitSpec* spec, double min_count):
        if self.options.scalars.result_type == STATES_RESULT:
            return Output(self.fit_count)
        cdef Output output = Output.__new__(Output)
        output.allocate_fields(self.fit_count, spec, min_count)
        return output

    cdef cnp.ndarray run_job(self, const MemoryLayout* layout):
        """Return the results, with a first axis of fields or of the items of a state."""
        if self.options.window is not None or self.options.scalars.exponential:
            return self.fit_windows()
        cdef FitSpec spec = self.options.scalars.spec
        spec.checks_dates = spec.checks_dates and not has_sorted_dates(layout)
        if not spec.checks_dates:
            return self.fit_series(layout, &spec)

        # Only the kernel knows which points are dropped, so it reports which fits have dates that
        # neither rise nor fall. Those are fitted again, in the order of their dates.
        spec.field_mask |= 1 << DATE_ORDER
        block = self.fit_series(layout, &spec)
        unordered = block[len(block) - 1].astype(int) & UNORDERED != 0
        if unordered.any():
            failures = self.failures
            self.x, self.y, self.weights = callbacks.sort_by_date(
                self.x, self.y, self.weights, self.get_fitted_axis(), self.segments
            )
            memset(self.broadcast.trailing_axes, 0, sizeof(self.broadcast.trailing_axes))
            sorted_block = self.fit_series(layout, &spec)
            if (unordered & (sorted_block[len(block) - 1].astype(int) & TIED != 0)).any():
                raise callbacks.make_tied_dates_error()
            np.copyto(block, sorted_block, where=unordered)
            self.failures = failures
        return block[:len(block) - 1]

    cdef int get_fitted_axis(self) noexcept:
        return self.broadcast.order[self.broadcast.ndim - 1]

    cdef cnp.ndarray fit_series(self, const MemoryLayout* layout, const FitSpec* spec):
        """Fit each series, or each segment or group of each series."""
        cdef Broadcast* broadcast = self.broadcast
        cdef const ScalarOptions* options = &self.options.scalars
        cdef Py_ssize_t segment_count = -1
        cdef bint has_pairs = (
            broadcast.series_ndim > 1 and self.segments is None and spec.pass_kind <= REFINE
            and order_pair_axes(layout, broadcast)
        )
        cdef Source source = self.make_source(X, Y, broadcast.series_ndim)
        cdef const Part* parts = source.layout.parts
        if self.groups is not None:
            segment_count = len(self.groups.order)
        elif self.segments is not None:
            segment_count = len(source.offsets) - 1
        self.fit_count = <object>parts[SERIES].size * abs(segment_count)

        # In a batch, a series with no valid point is NaN without a warning, except as in SciPy.
        cdef bint is_batch = broadcast.series_ndim or segment_count >= 0
        cdef Output output = self.make_output(
            spec, min_count=is_batch and options.result_type != SCIPY_RESULT
        )
        if spec.pass_kind == RESIDUALS:
            output.residuals = np.empty((1, <object>parts[SERIES].size * parts[POINTS].size))
            output.destination.residuals = get_doubles(output.residuals)

        cdef Job job
        if self.groups is not None:
            workers = count_workers(options.workers, (1.0 + GROUPING_WORK) * parts[POINTS].size)
            job = GroupsJob(
                source, output, self.groups.codes, self.groups.order,
                min(workers, MAX_GROUP_WORKERS),
            )
        elif self.segments is not None:
            job = SegmentsJob(source, output)
        elif has_pairs:
            job = PairsJob(
                source, self.make_source(X, X, broadcast.series_ndim),
                self.make_source(Y, Y, broadcast.series_ndim), output,
            )
        else:
            job = SeriesJob(source, output)
        job.extra_point_work = (
            GROUPING_WORK * (segment_count >= 0) + RESIDUAL_PASS_WORK * (spec.pass_kind > REFINE)
        )
        self.failures = run(job, options.workers)

        if spec.pass_kind == RESIDUALS:
            interleaved = type(job) is SeriesJob and (<SeriesJob>job).interleaved
            return self.reshape_by_point(output.residuals, interleaved)
        return reshape_results(
            output.array.T if options.result_type == STATES_RESULT else output.array, broadcast,
            broadcast.series_ndim, options.keepdims, segment_count,
        )

    cdef cnp.ndarray reshape_by_point(self, cnp.ndarray results, bint interleaved):
        """Give results the shape of the input. If `interleaved`, the fitted axes are slowest."""
        cdef Broadcast reordered = self.broadcast[0]
        cdef int index, ndim = reordered.ndim
        if interleaved:
            for index in range(ndim):
                reordered.order[index] = (
                    self.broadcast.order[(index + reordered.series_ndim) % ndim]
                )
        return reshape_results(results, &reordered, ndim, keepdims=False, segment_count=-1)

    cdef cnp.ndarray fit_windows(self):
        """Fit the window of each row."""
        cdef FitOptions options = self.options
        cdef Broadcast* broadcast = self.broadcast
        cdef int axis, fitted_axis = self.get_fitted_axis()
        starts = getattr(self.windows, "starts", None) if self.windows is not None else None
        if starts is not None and len(starts) != broadcast.shape[fitted_axis]:
            for axis in range(broadcast.series_ndim):  # Each series has its own bounds, in C order.
                broadcast.order[axis] = axis + (axis >= fitted_axis)
        cdef Source source = self.make_source(X, Y, series_ndim=0)
        self.fit_count, self.failures = source.layout.parts[POINTS].size, NO_FAILURES
        cdef Output output = self.make_output(&options.scalars.spec, options.get_window_min_count())
        cdef Job job = None
        if self.fit_count:
            if options.window is not None:
                job = self.make_rolling_job(source, output)
            else:
                times, halflife = self.windows or (None, options.halflife_value)
                job = ExponentialJob(
                    source, output, times, max(<double>halflife, scalar_power_of_two(-900))
                )
            self.failures = run(job, options.scalars.workers)
        interleaved = type(job) is RollingSeriesJob and (<RollingSeriesJob>job).interleaved
        return self.reshape_by_point(output.array, interleaved)

    cdef Job make_rolling_job(self, Source source, Output output):
        bounds = self.windows or make_row_bounds(self.options, source)
        if (
            self.segments is None and self.fit_count // MIN_ROLLING_SERIES >= source.length
            and bounds.before + 1 + bounds.after <= SHORT_WINDOW
            and (bounds.starts is None or len(bounds.starts) == source.length)
        ):
            source = self.make_source(X, Y, self.broadcast.series_ndim)
            return RollingSeriesJob(source, output, bounds)
        return RollingJob(source, output, bounds)


cdef object make_row_bounds(FitOptions options, Source source):
    """Return the WindowBounds of a window that is a number of rows."""
    cdef Py_ssize_t before, after = 0, max_rows = source.length
    cdef Py_ssize_t row_count = min(options.window, 2 * max_rows + 2)
    if source.offsets is not None:
        max_rows = np.diff(source.offsets).max()
    if options.scalars.center:
        before, after = row_count // 2, (row_count - 1) // 2
    elif options.scalars.closed:
        before, after = row_count, -1
    else:
        before = row_count - 1
    return records.WindowBounds(min(before, max_rows - 1), min(after, max_rows - 1))


cdef bint has_sorted_dates(const MemoryLayout* layout) noexcept:
    """Return whether all series share dates that never fall, which then need no check."""
    cdef const Operand* x = &layout.columns[X]
    cdef Py_ssize_t index, stride = 0, count = 1
    cdef int64_t date, previous = INT64_MIN
    cdef int axis
    for axis in range(x.ndim):
        if x.dims[axis] != 1 and count != 1:
            return False
        if x.dims[axis] != 1:
            count, stride = x.dims[axis], x.array_strides[axis]
    if x.format.kind != TICKS or x.format.swapped:
        return False
    for index in range(count):
        memcpy(&date, <const char*>x.address + index * stride, sizeof(date))
        if date < previous:
            return False
        previous = date
    return True


cdef bint order_pair_axes(const MemoryLayout* layout, Broadcast* broadcast) noexcept:
    """If the input is all pairs, make the series axes of x the slowest and return True.

    In all pairs, each of enough series of x meets each of enough series of y, and any weights
    are the same for every pair.
    """
    cdef const Operand* columns = &layout.columns[0]
    cdef int order[MAX_AXES]
    cdef int index, axis, count = 0, ndim = broadcast.ndim
    cdef double x_series = 1, y_series = 1
    cdef Py_ssize_t x_length, y_length
    for axis in range(ndim):
        x_length = get_axis_length(&columns[X], axis, ndim)
        y_length = get_axis_length(&columns[Y], axis, ndim)
        if broadcast.point_axes >> axis & 1:
            if not 0 < x_length == y_length == broadcast.shape[axis]:
                return False
        elif (x_length > 1 and y_length > 1) or (
            columns[W].present and get_axis_length(&columns[W], axis, ndim) != 1
        ):
            return False
        else:
            x_series, y_series = x_series * x_length, y_series * y_length
    if min(x_series, y_series) < MIN_PAIRED_SERIES:
        return False
    cdef int is_x_axis
    for is_x_axis in (True, False):
        for index in range(broadcast.series_ndim):
            axis = broadcast.order[index]
            if (get_axis_length(&columns[X], axis, ndim) > 1) == is_x_axis:
                order[count] = axis
                count += 1
    memcpy(broadcast.order, order, count * sizeof(int))
    return True
