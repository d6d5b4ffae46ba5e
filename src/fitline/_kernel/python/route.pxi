# The route of every fit in memory: from the arguments of a public function to its result.

cdef enum:
    MAX_PLOTTED_POINTS = 10000  # A fit of up to this many retains its sigmas, for its plot.

cdef type LINE_FIT_TYPE = None, LINREGRESS_TYPE = None
cdef tuple FIRST_AXIS = (0,)


def set_result_types(type line_fit not None, type linregress_result not None):
    global LINE_FIT_TYPE, LINREGRESS_TYPE
    if <PyObject*>(<PyTypeObject*>linregress_result).tp_base != <PyObject*>RESULT_BASE:
        raise TypeError("The result of linregress must extend LinregressBase.")
    LINE_FIT_TYPE, LINREGRESS_TYPE = line_fit, linregress_result


cdef inline bint is_real_array(values) noexcept:
    if type(values) is not cnp.ndarray:
        return False
    cdef int code = cnp.PyArray_TYPE(<cnp.ndarray>values)
    return code <= cnp.NPY_LONGDOUBLE or code == cnp.NPY_FLOAT16


cdef inline bint has_ticks(values) noexcept:
    """Return whether `values` is an array of dates or durations that have a unit."""
    return (
        type(values) is cnp.ndarray
        and cnp.PyArray_TYPE(<cnp.ndarray>values) in (cnp.NPY_DATETIME, cnp.NPY_TIMEDELTA)
        and get_datetime_unit(<cnp.ndarray>values) != cnp.NPY_FR_GENERIC
    )


cdef object read_argument(values, int k, FitOptions options):
    """Return argument k as an array of real numbers, a Column, or None."""
    cdef bint labelled = options.scalars.result_type != SCIPY_RESULT  # SciPy pairs by position.
    if k != X or options.x_unit is None:
        values = convert_list(values)
        if is_real_array(values):
            return values
    if values is None and k == X and labelled:
        return callbacks.read_x(None, options.x_kind)
    cdef bint is_through_origin = options.scalars.spec.through_origin
    name = ARGUMENT_NAMES[k]
    cdef Column column = <Column?>callbacks.read_column(values, name, labelled)
    if k != X:
        return column if is_real_array(column.values) else callbacks.read_numbers(column, name)
    if options.x_unit is None and is_real_array(column.values):
        return column
    if options.x_unit is not None and has_ticks(column.values) and not is_through_origin:
        return column
    return callbacks.read_x(column, options.x_kind)


cdef inline bint is_lazy_or_ragged(argument) noexcept:
    """Return whether an argument is on Dask, or has rows that differ in length or are empty."""
    if type(argument) is Column:
        if (<Column>argument).offsets is not None:
            return True
        argument = (<Column>argument).values
    if type(argument) is not cnp.ndarray:
        return argument is not None
    return cnp.PyArray_NDIM(<cnp.ndarray>argument) == 2 and not cnp.PyArray_DIM(argument, 1)


cdef inline bint has_labels(argument) noexcept:
    return type(argument) is Column and (<Column>argument).labels is not None


cdef object copy_argument(argument):
    if type(argument) is Column:
        return argument.map(copy_argument)
    return None if argument is None else cnp.PyArray_NewCopy(argument, cnp.NPY_KEEPORDER)


cdef object scale_ewm_weights(weights):
    """Return a float copy of the weights, times a power of two that makes the greatest at most 1.

    They stay larger than that if age would otherwise make the least of them underflow.
    """
    cdef Column column = (<Column>weights).copy() if type(weights) is Column else Column(weights)
    column.values = cnp.PyArray_FROM_OTF(
        column.values, cnp.NPY_DOUBLE,
        cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_ENSURECOPY | cnp.NPY_ARRAY_FORCECAST,
    )
    if column.mask is not None:
        np.copyto(column.values, NAN, where=column.mask)
    cdef double* values = get_doubles(column.values)
    cdef double max_weight = 0, min_weight = INFINITY
    cdef Py_ssize_t index, count = cnp.PyArray_SIZE(column.values)
    cdef int max_exponent, min_exponent
    for index in range(count):
        if 0 < values[index] < INFINITY:
            max_weight, min_weight = max(max_weight, values[index]), min(min_weight, values[index])
    frexp(max_weight, &max_exponent)
    frexp(min(min_weight, max_weight), &min_exponent)
    cdef int exponent = max(min(max_exponent, min_exponent + 900), max_exponent - 1020)
    # One factor would overflow for subnormal weights, so there are two.
    cdef double[2] factors = [ldexp(1, -(exponent // 2)), ldexp(1, exponent // 2 - exponent)]
    for index in range(count):
        values[index] = values[index] * factors[0] * factors[1]
    return column


cdef DataLayout make_data_layout(const Broadcast* broadcast, FitOptions options, labels):
    cdef bint is_one_series = broadcast.point_axes == broadcast.ndim == 1
    if is_one_series and options is DEFAULT_OPTIONS and labels is None:
        return COUNTED  # The methods of one fit align nothing, so they need no length.
    cdef DataLayout layout = DataLayout.__new__(DataLayout)
    cdef int axis
    layout.windows = options.window is not None or options.scalars.exponential
    layout.keepdims, layout.counted = layout.windows or options.scalars.keepdims, True
    if broadcast.point_axes == 1:
        layout.axes, layout.lengths = FIRST_AXIS, (broadcast.shape[0],)
    else:
        layout.axes = to_axes(broadcast.point_axes, broadcast.ndim)
        layout.lengths = tuple([broadcast.shape[axis] for axis in layout.axes])
    if labels is not None:
        layout.labels = (
            labels if layout.windows else callbacks.drop_fitted_indexes(labels, layout.axes)
        )
    return layout


cdef FitOptions retain_weights(FitOptions options, weights, cnp.npy_intp length):
    """Return the options with a float copy of the weights, which is NaN where they are masked."""
    options = options.copy()
    options.point_weights = cnp.PyArray_EMPTY(1, &length, cnp.NPY_DOUBLE, 0)
    cdef bint is_column = type(weights) is Column
    cnp.PyArray_CopyInto(options.point_weights, weights.values if is_column else weights)
    if is_column and weights.mask is not None:
        np.copyto(options.point_weights, NAN, where=weights.mask)
    return options


cdef inline bint is_one_task(const Broadcast* broadcast, FitOptions options) noexcept:
    """Return whether the input is one short series, which needs no Job and no workspace."""
    cdef const ScalarOptions* scalars = &options.scalars
    return (
        broadcast.ndim == 1 and not broadcast.series_ndim and broadcast.shape[0] <= CHUNK_POINTS
        and options.window is None and scalars.spec.pass_kind != HAC
        and not (scalars.exponential or scalars.keepdims or scalars.has_derived_fields)
    )


cdef inline object fit_one_task(
    MemoryLayout* layout, const Broadcast* broadcast, FitOptions options, data_layout
):
    """Return the result of one short series, or None if there is a failure to report."""
    cdef const ScalarOptions* scalars = &options.scalars
    cdef FitVector fit
    cdef double* out = NULL
    cdef bint is_done
    if scalars.spec.checks_dates and not has_sorted_dates(layout):
        return None
    set_single_axis(layout, broadcast.shape[0])
    residuals = None
    if scalars.result_type == RESIDUALS_RESULT:
        residuals = cnp.PyArray_EMPTY(1, <cnp.npy_intp*>broadcast.shape, cnp.NPY_DOUBLE, 0)
        out = get_doubles(residuals)
    if broadcast.shape[0] < GIL_POINTS:
        is_done = fit_layout(layout, &scalars.spec, &fit, NULL, out)
    else:
        with nogil:
            is_done = fit_layout(layout, &scalars.spec, &fit, NULL, out)
    if not is_done or fit.failed_lanes & 1 and not (
        scalars.nan_policy == PROPAGATE_MISSING and fit.status[HAS_NAN] & 1
    ):
        return None
    if scalars.result_type == SCIPY_RESULT:
        return make_linregress_result(LINREGRESS_TYPE, &fit)
    if scalars.result_type == RESIDUALS_RESULT:
        return residuals
    return store_lane(LINE_FIT_TYPE, &fit, scalars.spec.field_mask, options, data_layout)


cdef Dispatcher make_dispatcher(x, y, weights, FitOptions options, Broadcast* broadcast):
    cdef Dispatcher dispatcher = Dispatcher.__new__(Dispatcher)
    dispatcher.x, dispatcher.y, dispatcher.weights = x, y, weights
    dispatcher.options, dispatcher.broadcast = options, broadcast
    return dispatcher


cdef object wrap_results(Dispatcher dispatcher, cnp.ndarray block, axis, data_layout):
    """Report the failures of a job, and wrap its results."""
    cdef FitOptions options = dispatcher.options
    cdef const Broadcast* broadcast = dispatcher.broadcast
    if dispatcher.failures is not NO_FAILURES:
        shape = to_shape(broadcast.shape, broadcast.ndim) if broadcast.point_axes == 1 else ()
        callbacks.report_failures(dispatcher.failures, options, dispatcher.fit_count, shape)
    if options.scalars.result_type == SCIPY_RESULT:
        return unpack_linregress_result(LINREGRESS_TYPE, block)
    if options.scalars.result_type == RESIDUALS_RESULT:
        return get_row(block, 0)
    if options.scalars.has_derived_fields:
        return callbacks.derive_fields(
            block, options, data_layout, dispatcher.x, dispatcher.segments
        )
    cdef FitStorage fits = store_block(LINE_FIT_TYPE, block, options, data_layout)
    if options.scalars.deferred:
        fits.deferred_arguments = (
            dispatcher.x, dispatcher.y, dispatcher.weights, axis, data_layout, dispatcher.segments,
            dispatcher.windows,
        )
    return fits


cdef object fit_columns(
    x, y, weights, FitOptions options, axis, data_layout, segments, groups, windows
):
    """Fit arrays or Columns in memory. Their labels are checked, unless `data_layout` is given."""
    cdef const ScalarOptions* scalars = &options.scalars
    cdef MemoryLayout layout
    cdef Broadcast broadcast
    if scalars.deferred:
        x, y, weights = copy_argument(x), copy_argument(y), copy_argument(weights)
    if scalars.exponential and weights is not None:
        weights = scale_ewm_weights(weights)
    start_layout(&layout)
    set_operands(&layout, x, y, weights)
    if axis is None and count_axes(&layout) > 1:
        x, y, weights = callbacks.flatten_columns(x, y, weights)
        start_layout(&layout)
        set_operands(&layout, x, y, weights)
    broadcast_operands(&layout, &broadcast, axis, as_scipy=scalars.result_type == SCIPY_RESULT)
    if broadcast.ndim != broadcast.series_ndim + 1:
        callbacks.validate_point_order(options, to_axes(broadcast.point_axes, broadcast.ndim))

    if data_layout is None and scalars.result_type != SCIPY_RESULT:
        labels = None
        if has_labels(x) or has_labels(y) or has_labels(weights):
            axes = to_axes(broadcast.point_axes, broadcast.ndim)
            labels = callbacks.merge_labels(
                x, y, weights, get_shapes(&layout), broadcast.ndim, axes
            )
        data_layout = make_data_layout(&broadcast, options, labels)

    cdef bint is_whole = segments is None and groups is None
    if (
        scalars.errors == KNOWN_ERRORS and is_whole and weights is not None
        and broadcast.ndim == 1 and broadcast.shape[0] <= MAX_PLOTTED_POINTS
    ):
        options = retain_weights(options, weights, broadcast.shape[0])
    if is_whole and is_one_task(&broadcast, options):
        result = fit_one_task(&layout, &broadcast, options, data_layout)
        if result is not None:
            return result
    cdef Dispatcher dispatcher = make_dispatcher(x, y, weights, options, &broadcast)
    dispatcher.segments, dispatcher.groups, dispatcher.windows = segments, groups, windows
    return wrap_results(dispatcher, dispatcher.run_job(&layout), axis, data_layout)


cdef inline object fit_arguments(x, y, weights, FitOptions options, axis):
    """Read the arguments of a public function, and fit them."""
    cdef bint needs_x = options.scalars.result_type == SCIPY_RESULT
    if options.x_unit is not None or not (is_real_array(x) or (x is None and not needs_x)):
        x = read_argument(x, X, options)
    if not is_real_array(y):
        y = read_argument(y, Y, options)
    if not (weights is None or is_real_array(weights)):
        weights = read_argument(weights, W, options)
    if is_lazy_or_ragged(x) or is_lazy_or_ragged(y) or is_lazy_or_ragged(weights):
        return callbacks.fit_lazy_or_ragged(x, y, weights, options, axis)
    if type(x) is Column or type(y) is Column or type(weights) is Column:
        options = options.for_columns(x, y, weights)
    return fit_columns(x, y, weights, options, axis, None, None, None, None)


def fit_arrays(
    x, y, weights, FitOptions options not None, axis, DataLayout layout=None, *, segments=None,
    groups=None, windows=None,
):
    """Fit x, y and the weights along `axis`, report failures, and return `options.result_type`.

    The arguments may be any containers. With `layout`, they are Columns in memory whose labels
    are already checked, and their rows may be divided into `segments`, `groups` or `windows`.
    """
    if layout is None:
        return fit_arguments(x, y, weights, options, axis)
    return fit_columns(x, y, weights, options, axis, layout, segments, groups, windows)


def compute_arrays(
    x, y not None, weights, FitOptions options not None, axis, *, segments=None, groups=None,
    windows=None,
):
    """Run the job of `fit_arrays` on Columns, and return its block and its FailureCounts.

    The first axis of the block has the fields `options.computed_fields`, or the items of a state.
    """
    cdef MemoryLayout layout
    cdef Broadcast broadcast
    start_layout(&layout)
    set_operands(&layout, x, y, weights)
    broadcast_operands(&layout, &broadcast, axis, as_scipy=True)
    cdef Dispatcher dispatcher = make_dispatcher(x, y, weights, options, &broadcast)
    dispatcher.segments, dispatcher.groups, dispatcher.windows = segments, groups, windows
    block = dispatcher.run_job(&layout)
    return block, dispatcher.failures
