# The memory layout of the input: arrays broadcast together and viewed as series by points.
#
# The axes fall into two parts. Those of SERIES number the fits, those of POINTS the points of a
# fit. Each part is indexed as if flattened, and axes that can be iterated as one are coalesced.

cdef enum:
    MAX_AXES = 66  # This is NumPy's limit, plus a placeholder for each part that has no axes.
    MASK = 3  # Column MASK + k is the mask of column k, for X, Y and W.
    EXTRA = 6  # The columns from here on hold the parameters of `evaluate`.
    MAX_COLUMNS = 17

cdef double MAX_POINTS = scalar_power_of_two(53)  # Counts are doubles, and must stay exact.

cdef enum:
    SERIES
    POINTS

ctypedef struct Operand:
    bint present
    PyObject* array  # The reference is borrowed.
    int ndim
    int trailing_axes  # This many axes of length 1 follow the array's own.
    const cnp.npy_intp* dims  # These two point into the array, and serve only to fill `strides`.
    const cnp.npy_intp* array_strides
    cnp.npy_intp position_count  # For x=None there is no array, and `dims` points here.
    ItemFormat format
    bint direct  # The items are doubles that can be used in place.
    bint drop_masked  # The points under this mask are excluded, and do not count as missing.
    bint gathered  # The rows are read through the order of the layout.
    size_t address
    Py_ssize_t strides[MAX_AXES]

ctypedef struct Part:
    int first  # the first and last axis of the part
    int last
    Py_ssize_t size

ctypedef struct MemoryLayout:
    Part parts[2]
    Py_ssize_t shape[MAX_AXES]
    bint has_masks
    const int64_t* order  # the order of the rows along the fastest axis of the points, or NULL
    Py_ssize_t order_size
    Operand columns[MAX_COLUMNS]


cdef inline void start_layout(MemoryLayout* layout) noexcept nogil:
    cdef int k
    layout.has_masks, layout.order = False, NULL
    for k in range(MAX_COLUMNS):
        layout.columns[k].present = False


cdef inline void set_column(Operand* column, cnp.ndarray array) noexcept:
    column.present, column.gathered, column.array = True, False, <PyObject*>array
    column.ndim, column.trailing_axes = cnp.PyArray_NDIM(array), 0
    column.dims, column.array_strides = cnp.PyArray_DIMS(array), cnp.PyArray_STRIDES(array)
    column.format.size = cnp.PyArray_ITEMSIZE(array)
    column.format.kind = get_item_kind(cnp.PyArray_TYPE(array), column.format.size)
    column.format.swapped = not cnp.PyArray_ISNOTSWAPPED(array)
    column.direct = column.format.kind == FLOAT64 and cnp.PyArray_ISBEHAVED_RO(array)
    column.address = 0 if column.format.kind == POSITION else <size_t>cnp.PyArray_DATA(array)


cdef inline void set_positions(Operand* column, Py_ssize_t count, int trailing_axes) noexcept:
    """Make a column that counts 0, 1, 2, ... along one axis."""
    column.present, column.gathered, column.direct = True, False, False
    column.ndim, column.trailing_axes = 1, trailing_axes
    column.position_count, column.dims = count, &column.position_count
    column.format.kind, column.format.size, column.format.swapped = POSITION, 0, False
    column.address, column.array = 0, NULL


cdef inline int set_readable(Operand* column, array) except -1:
    if not cnp.PyArray_Check(array):
        raise TypeError(f"The kernel needs an array, not a {type(array).__name__}.")
    set_column(column, <cnp.ndarray>array)
    if column.format.kind == UNREADABLE:
        raise TypeError(f"The kernel cannot read {array.dtype}.")
    return 0


cdef inline int set_operand(MemoryLayout* layout, int k, argument) except -1:
    """Set column k and its mask from None, an array or a Column."""
    if type(argument) is not Column:
        return 0 if argument is None else set_readable(&layout.columns[k], argument)
    set_readable(&layout.columns[k], (<Column>argument).values)
    if (<Column>argument).mask is not None:
        set_readable(&layout.columns[MASK + k], (<Column>argument).mask)
        layout.columns[MASK + k].drop_masked = (<Column>argument).drop_masked
        layout.has_masks = True
    return 0


cdef inline int set_operands(MemoryLayout* layout, x, y, weights) except -1:
    set_operand(layout, X, x)
    set_operand(layout, Y, y)
    return set_operand(layout, W, weights)


cdef inline int count_operands(const MemoryLayout* layout) noexcept:
    """Return a bound on the numbers of the columns that `set_operands` has set."""
    return EXTRA if layout.has_masks else W + 1 if layout.columns[W].present else Y + 1


cdef inline Py_ssize_t get_axis_length(const Operand* column, int axis, int ndim) noexcept:
    """Return a column's length along one of `ndim` broadcast axes, which align from the last."""
    axis += column.ndim + column.trailing_axes - ndim
    return column.dims[axis] if 0 <= axis < column.ndim else 1


cdef inline Py_ssize_t get_axis_stride(const Operand* column, int axis, int ndim) noexcept:
    if get_axis_length(column, axis, ndim) == 1:
        return 0
    if column.format.kind == POSITION:
        return 1
    return column.array_strides[axis + column.ndim + column.trailing_axes - ndim]


cdef inline bint fill_shape(
    const MemoryLayout* layout, int column_count, int ndim, cnp.npy_intp* shape
) noexcept:
    """Fill the common shape of the first `column_count` columns. Return whether they have one."""
    cdef int k, axis
    cdef Py_ssize_t length
    for axis in range(ndim):
        shape[axis] = 1
        for k in range(column_count):
            if not layout.columns[k].present:
                continue
            length = get_axis_length(&layout.columns[k], axis, ndim)
            if length != 1 and shape[axis] not in (1, length):
                return False
            if length != 1:
                shape[axis] = length
    return True


cdef int broadcast_shape(const MemoryLayout* layout, cnp.npy_intp* shape) noexcept:
    """Fill `shape`, and return the number of axes, or -1 if the columns do not broadcast."""
    cdef int k, ndim = 0
    for k in range(MAX_COLUMNS):
        if layout.columns[k].present:
            ndim = max(ndim, layout.columns[k].ndim)
    return ndim if fill_shape(layout, MAX_COLUMNS, ndim, shape) else -1


cdef inline int set_part(
    MemoryLayout* layout, int column_count, int part_index, const cnp.npy_intp* shape, int ndim,
    const int* axes, int axis_count,
) except -1:
    """Make `axes` the part SERIES or POINTS, and coalesce those that are contiguous in all."""
    cdef Part* part = &layout.parts[part_index]
    cdef Operand* column
    cdef int k, axis, index, joined_axis
    cdef bint joins
    part.first = 0 if part_index == SERIES else layout.parts[SERIES].last + 1
    part.size = 1
    joined_axis = part.first
    for index in range(axis_count):
        axis = axes[index]
        if shape[axis] == 1:
            continue
        if <double>part.size * shape[axis] > MAX_POINTS:
            raise ValueError("The inputs broadcast to more than 2**53 points, which is the limit.")
        joins = joined_axis > part.first
        for k in range(column_count):
            column = &layout.columns[k]
            if column.present:
                column.strides[joined_axis] = get_axis_stride(column, axis, ndim)
                joins = (
                    joins
                    and column.strides[joined_axis - 1] == column.strides[joined_axis] * shape[axis]
                )
        part.size *= shape[axis]
        if joins:
            layout.shape[joined_axis - 1] *= shape[axis]
            for k in range(column_count):
                layout.columns[k].strides[joined_axis - 1] = layout.columns[k].strides[joined_axis]
        else:
            layout.shape[joined_axis] = shape[axis]
            joined_axis += 1
    part.last = max(joined_axis - 1, part.first)
    if joined_axis == part.first:
        layout.shape[joined_axis] = 1
        for k in range(column_count):
            layout.columns[k].strides[joined_axis] = 0
    return 0


cdef int add_part(
    MemoryLayout* layout, int part_index, const cnp.npy_intp* shape, int ndim, axes
) except -1:
    cdef int indices[MAX_AXES]
    cdef int index
    for index in range(len(axes)):
        indices[index] = axes[index]
    return set_part(layout, MAX_COLUMNS, part_index, shape, ndim, indices, len(axes))


cdef inline int set_parts(
    MemoryLayout* layout, const cnp.npy_intp* shape, int ndim, const int* order, int series_ndim
) except -1:
    """Make the first `series_ndim` axes of `order` the series, and the others the points."""
    cdef int count = count_operands(layout)
    set_part(layout, count, SERIES, shape, ndim, order, series_ndim)
    return set_part(layout, count, POINTS, shape, ndim, order + series_ndim, ndim - series_ndim)


cdef inline void set_single_axis(MemoryLayout* layout, Py_ssize_t length) noexcept:
    """Do the part of `set_parts` that `fit_layout` needs, for columns of at most one axis."""
    cdef int k
    layout.shape[POINTS] = length
    for k in range(count_operands(layout)):
        if layout.columns[k].present:
            layout.columns[k].strides[SERIES] = 0
            layout.columns[k].strides[POINTS] = get_axis_stride(&layout.columns[k], 0, ndim=1)


cdef int has_each_axis_once(tuple axes, int ndim) except -1:
    cdef uint64_t seen = 0
    cdef int axis
    for axis in axes:
        if not 0 <= axis < ndim or seen >> axis & 1:
            return False
        seen |= <uint64_t>1 << axis
    return len(axes) == ndim


@cython.final
cdef class Source:
    """x, y and weights broadcast together, with the axes of each part from slowest to fastest."""

    cdef MemoryLayout layout
    cdef tuple operands  # This keeps the memory alive.
    cdef cnp.ndarray order
    cdef cnp.ndarray offsets  # These divide each series into segments. None means one segment.
    cdef Py_ssize_t length  # the length of the last axis of the points

    def __init__(self, x not None, y not None, weights, series_axes, point_axes, segments=None):
        cdef int order[MAX_AXES]
        cdef cnp.npy_intp shape[MAX_AXES]
        cdef tuple axes = (*series_axes, *point_axes)
        self.set_columns(x, y, weights)
        cdef int index, ndim = broadcast_shape(&self.layout, shape)
        if ndim < 0 or not has_each_axis_once(axes, ndim):
            raise ValueError("The arrays do not broadcast to these axes.")
        for index in range(ndim):
            order[index] = axes[index]
        self.set_axes(ndim, order, len(series_axes), segments)

    cdef int set_columns(self, x, y, weights) except -1:
        if self.operands is not None:
            raise RuntimeError("A Source is initialized once.")
        self.operands = x, y, weights
        return set_operands(&self.layout, x, y, weights)

    cdef int set_axes(self, int ndim, const int* order, int series_ndim, segments) except -1:
        cdef cnp.npy_intp shape[MAX_AXES]
        if not fill_shape(&self.layout, count_operands(&self.layout), ndim, shape):
            raise ValueError("A mask does not have the shape of its values.")
        set_parts(&self.layout, shape, ndim, order, series_ndim)
        self.length = shape[order[ndim - 1]] if series_ndim < ndim else 1
        if segments is not None:
            self.offsets = validate_offsets(segments.offsets, self.length)
        if segments is not None and segments.order is not None and self.length > 1:
            self.gather_by(segments.order)
        return 0

    cdef int gather_by(self, order) except -1:
        cdef int k
        self.order = validate_indexes(order, self.length, self.length)
        self.layout.order, self.layout.order_size = get_indexes(self.order), self.length
        for k, column in enumerate(self.operands):
            if type(column) is not Column or not (<Column>column).grouped:
                self.layout.columns[k].gathered = self.layout.columns[MASK + k].gathered = True
        return 0


cdef inline Py_ssize_t get_offset(
    const MemoryLayout* layout, const Operand* column, int part_index, Py_ssize_t index
) noexcept nogil:
    cdef int axis
    cdef Py_ssize_t offset = 0
    for axis in range(layout.parts[part_index].last, layout.parts[part_index].first, -1):
        offset += index % layout.shape[axis] * column.strides[axis]
        index //= layout.shape[axis]
    return offset + index * column.strides[layout.parts[part_index].first]


cdef inline size_t get_address(
    const MemoryLayout* layout, const Operand* column, Py_ssize_t series, Py_ssize_t point
) noexcept nogil:
    return column.address + <size_t>(
        get_offset(layout, column, SERIES, series) + get_offset(layout, column, POINTS, point)
    )


cdef inline Py_ssize_t get_stride(const MemoryLayout* layout, int k, int part_index) noexcept nogil:
    """Return the bytes between neighbours along the fastest axis of a part."""
    return layout.columns[k].strides[layout.parts[part_index].last]


cdef inline Py_ssize_t count_evenly_spaced(
    const MemoryLayout* layout, int part_index, Py_ssize_t index
) noexcept nogil:
    """Return how many items from `index` on are evenly spaced."""
    cdef const Part* part = &layout.parts[part_index]
    if part.first == part.last:
        return part.size - index
    return layout.shape[part.last] - index % layout.shape[part.last]


cdef inline bint has_contiguous_points(const MemoryLayout* layout, int k) noexcept nogil:
    """Return whether the points of a series have a smaller stride than the series."""
    return fabs(<double>get_stride(layout, k, POINTS)) < fabs(<double>get_stride(layout, k, SERIES))


cdef bint is_shared(const MemoryLayout* layout, int k) noexcept nogil:
    """Return whether there are several series, and column k is the same for all of them."""
    cdef int axis
    for axis in range(layout.parts[SERIES].last + 1):
        if layout.columns[k].strides[axis] != 0:
            return False
    return layout.parts[SERIES].size > 1 and not layout.columns[MASK + k].present
