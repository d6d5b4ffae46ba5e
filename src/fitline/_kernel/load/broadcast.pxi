# Broadcasting x, y and the weights together, and dividing their axes into series and points.

cdef tuple ARGUMENT_NAMES = ("x", "y", "weights")

ctypedef struct Broadcast:
    int ndim
    int series_ndim  # the number of axes that are not fitted
    uint64_t point_axes  # one bit for each fitted axis
    int trailing_axes[3]  # For x, y and the weights, the axes that follow their own.
    int order[MAX_AXES]  # the series axes and then the fitted axes, each from slowest to fastest
    cnp.npy_intp shape[MAX_AXES]


cdef inline int count_axes(const MemoryLayout* layout) noexcept:
    cdef int k, ndim = 1
    for k in range(W + 1):
        if layout.columns[k].present:
            ndim = max(ndim, layout.columns[k].ndim)
    return ndim


cdef inline int normalize_axis(axis, int ndim) except -1:
    cdef int overflow = 0
    if type(axis) is not int:
        axis = validate_integer(axis, "axis", "an integer, a tuple of integers or None")
    cdef long long index = PyLong_AsLongLongAndOverflow(axis, &overflow)
    if overflow or not -ndim <= index < ndim:
        raise np.exceptions.AxisError(axis, ndim)
    return <int>(index + ndim if index < 0 else index)


cdef uint64_t to_axis_mask(axes, int ndim) except? 0:
    cdef uint64_t axis_mask = 0, bit
    for axis in axes:
        bit = <uint64_t>1 << normalize_axis(axis, ndim)
        if axis_mask & bit:
            raise ValueError(f"axis={axes} has a repeated axis. Name each one once.")
        axis_mask |= bit
    return axis_mask


cdef tuple to_axes(uint64_t axis_mask, int ndim):
    cdef int axis
    return tuple([axis for axis in range(ndim) if axis_mask >> axis & 1])


def normalize_axes(axis, int ndim):
    """Return one axis or a sequence of them as a sorted tuple of non-negative axes."""
    return to_axes(to_axis_mask(axis if isinstance(axis, (tuple, list)) else (axis,), ndim), ndim)


cdef tuple to_shape(const cnp.npy_intp* lengths, int ndim):
    cdef int axis
    return tuple([lengths[axis] for axis in range(ndim)])


cdef dict get_shapes(const MemoryLayout* layout):
    """Return the shape of each argument, with its trailing axes."""
    cdef dict shapes = {}
    cdef const Operand* column
    cdef int k
    for k in range(W + 1):
        column = &layout.columns[k]
        if column.present and column.dims != &column.position_count:
            shape = to_shape(column.dims, column.ndim)
            shapes[ARGUMENT_NAMES[k]] = shape + (1,) * column.trailing_axes
    return shapes


cdef void align_vectors(MemoryLayout* layout, int axis, int ndim) noexcept:
    """Make each 1-D argument run along `axis`, if an N-d argument has its length there."""
    cdef Operand* columns = layout.columns
    cdef int k, other
    for k in range(W + 1):
        if not columns[k].present or columns[k].ndim != 1:
            continue
        for other in range(W + 1):
            if (
                columns[other].present and columns[other].ndim >= max(2, ndim - axis)
                and get_axis_length(&columns[other], axis, ndim) == columns[k].dims[0]
            ):
                columns[k].trailing_axes = columns[MASK + k].trailing_axes = ndim - 1 - axis


cdef bint has_vector(const MemoryLayout* layout) noexcept:
    cdef int k
    for k in range(W + 1):
        if layout.columns[k].present and layout.columns[k].ndim == 1:
            return True
    return False


cdef inline double count_bytes(const Operand* column) noexcept:
    cdef double size = column.format.size
    cdef int axis
    for axis in range(column.ndim):
        size *= column.dims[axis]
    return size


cdef void sort_axes(const MemoryLayout* layout, Broadcast* broadcast) noexcept:
    """Fill `order`, by the strides of the larger of x and y."""
    cdef const Operand* column = &layout.columns[Y]
    cdef double strides[MAX_AXES]
    cdef int axis, index, first, ndim = broadcast.ndim
    cdef int* order = broadcast.order
    cdef int[2] stops = [0, broadcast.series_ndim]
    cdef bint is_fitted
    if count_bytes(&layout.columns[X]) > count_bytes(column):
        column = &layout.columns[X]
    for axis in range(ndim):
        strides[axis] = fabs(<double>get_axis_stride(column, axis, ndim))
        if get_axis_length(column, axis, ndim) == 1:
            strides[axis] = INFINITY
        is_fitted = broadcast.point_axes >> axis & 1
        first, index = broadcast.series_ndim if is_fitted else 0, stops[is_fitted]
        stops[is_fitted] += 1
        while index > first and strides[order[index - 1]] < strides[axis]:
            order[index] = order[index - 1]
            index -= 1
        order[index] = axis


cdef inline int broadcast_operands(
    MemoryLayout* layout, Broadcast* broadcast, axis, bint as_scipy
) except -1:
    """Fill `broadcast` from the operands, and make an absent x count along the fitted axis.

    With `as_scipy`, a 1-D argument under a tuple of axes runs along the last, even on a square.
    For axis=None, arguments of different shapes must already be flattened.
    """
    cdef int k, ndim = count_axes(layout), fitted_axis = ndim - 1
    cdef bint has_x = layout.columns[X].present
    broadcast.ndim, broadcast.series_ndim = ndim, ndim - 1
    if axis is None:
        broadcast.point_axes, broadcast.series_ndim = ~<uint64_t>0 >> 64 - ndim, 0
    elif type(axis) is not int and isinstance(axis, (tuple, list)):
        broadcast.point_axes, broadcast.series_ndim = to_axis_mask(axis, ndim), ndim - len(axis)
        if not has_x and len(axis) != 1:
            raise ValueError("x=None counts along one axis, so axis cannot be a tuple. Pass an x.")
        if not has_x:
            fitted_axis = normalize_axis(axis[0], ndim)
        if ndim > 1 and not as_scipy and has_vector(layout):
            callbacks.reject_square(get_shapes(layout), to_axes(broadcast.point_axes, ndim), ndim)
    else:
        fitted_axis = normalize_axis(axis, ndim)
        broadcast.point_axes = <uint64_t>1 << fitted_axis
        if ndim > 1:
            align_vectors(layout, fitted_axis, ndim)
    # The constant lets the compiler unroll the loops for one axis.
    if not (
        fill_shape(layout, W + 1, 1, broadcast.shape) if ndim == 1
        else fill_shape(layout, W + 1, ndim, broadcast.shape)
    ):
        raise callbacks.make_broadcast_error(get_shapes(layout))
    if not has_x:
        set_positions(&layout.columns[X], broadcast.shape[fitted_axis], ndim - 1 - fitted_axis)
    for k in range(W + 1):
        broadcast.trailing_axes[k] = layout.columns[k].trailing_axes
    broadcast.order[0] = 0
    if ndim > 1:
        sort_axes(layout, broadcast)
    return 0


def broadcast_arrays(x, y not None, weights, axis, bint as_scipy):
    """Return the common shape, the fitted axes, and each argument's shape with trailing axes."""
    cdef MemoryLayout layout
    cdef Broadcast broadcast
    start_layout(&layout)
    set_operands(&layout, x, y, weights)
    broadcast_operands(&layout, &broadcast, axis, as_scipy)
    axes = to_axes(broadcast.point_axes, broadcast.ndim)
    return to_shape(broadcast.shape, broadcast.ndim), axes, get_shapes(&layout)


cdef cnp.ndarray reshape_results(
    cnp.ndarray results, const Broadcast* broadcast, int flat_ndim, bint keepdims,
    Py_ssize_t segment_count,
):
    """View (fields, fits) as (fields, *shape), where the fits ran over `order[:flat_ndim]`.

    Unless `segment_count` is negative, each series has that many consecutive fits, and they
    become the first axis of the shape.
    """
    cdef cnp.npy_intp shape[MAX_AXES]
    cdef cnp.npy_intp strides[MAX_AXES]
    cdef cnp.npy_intp axis_strides[MAX_AXES]
    cdef cnp.npy_intp stride = cnp.PyArray_STRIDE(results, 1)
    cdef int index, axis, ndim = 1
    cdef uint64_t flat_axes = 0
    shape[0], strides[0] = cnp.PyArray_DIM(results, 0), cnp.PyArray_STRIDE(results, 0)
    if segment_count >= 0:
        shape[1], strides[1], ndim = segment_count, stride, 2
        stride *= segment_count
    for index in reversed(range(flat_ndim)):
        axis = broadcast.order[index]
        flat_axes |= <uint64_t>1 << axis
        axis_strides[axis] = stride
        stride *= broadcast.shape[axis]
    for axis in range(broadcast.ndim):
        if flat_axes >> axis & 1:
            shape[ndim], strides[ndim] = broadcast.shape[axis], axis_strides[axis]
        elif keepdims:
            shape[ndim], strides[ndim] = 1, sizeof(double)
        else:
            continue
        ndim += 1
    if ndim == 2 and shape[1] == cnp.PyArray_DIM(results, 1):
        return results
    return make_view(results, ndim, shape, strides, get_doubles(results))
