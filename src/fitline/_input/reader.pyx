"""The dispatch of the reader, and its loops. In Python they cost more than a small fit."""

cimport numpy as cnp
from cpython.buffer cimport PyObject_CheckBuffer
from cpython.sequence cimport PySequence_Check
from libc.stdint cimport int64_t, uint64_t

from fitline._kernel.columns cimport Column

from collections.abc import Sequence

import numpy as np

from fitline._input.adapters import ADAPTER_CACHE, get_adapter
from fitline._input.labels import join_labels, pad_labels

cnp.import_array()

include "../_kernel/datetime_unit.pxi"


cdef extern from *:
    """
    #define view_as_ndarray(array) PyArray_View(array, NULL, &PyArray_Type)
    """
    object view_as_ndarray(cnp.ndarray array)

cdef Column EMPTY_COLUMN = Column(None)
cdef dict readers = {}
cdef dict adapter_cache = ADAPTER_CACHE


def register_readers(dict readers_by_type):
    """Make `read_column` call `reader(values, name)` for values of exactly these types."""
    readers.update(readers_by_type)


cdef inline Column create_column(values):
    cdef Column column = EMPTY_COLUMN.copy()  # The constructor costs three times as much.
    column.values = values
    return column


cdef inline bint is_kernel_array(values) noexcept:
    """Return whether `values` is an ndarray that the kernel reads without conversion."""
    if type(values) is not cnp.ndarray:
        return False
    cdef int type_number = cnp.PyArray_TYPE(<cnp.ndarray>values)
    if type_number == cnp.NPY_DATETIME:  # Years and months differ in length.
        return get_datetime_unit(<cnp.ndarray>values) > cnp.NPY_FR_M
    return type_number <= cnp.NPY_LONGDOUBLE or type_number in (cnp.NPY_FLOAT16, cnp.NPY_TIMEDELTA)


cdef inline bint is_plain_masked_array(values) except -1:
    if not isinstance(values, cnp.ndarray):  # This avoids importing numpy.ma for other input.
        return False
    return type(values) is np.ma.MaskedArray and values.baseclass is cnp.ndarray


cdef Column read_range(values, name):
    cdef int64_t start, step
    try:
        start, step, _ = values.start, values.step, <int64_t>values.stop
    except OverflowError:
        return read_column(list(values), name)
    cdef cnp.npy_intp index, size = len(values)
    cdef cnp.ndarray array = cnp.PyArray_EMPTY(1, &size, cnp.NPY_INT64, 0)
    cdef uint64_t* output = <uint64_t*>cnp.PyArray_DATA(array)
    for index in range(size):  # The product can overflow, but the sum lies between start and stop.
        output[index] = <uint64_t>start + <uint64_t>index * <uint64_t>step
    return create_column(array)


cdef Column read_masked_array(values, name):
    cdef Column column = create_column(view_as_ndarray(<cnp.ndarray>values))
    mask = np.ma.getmask(values)
    column.mask, column.drop_masked = mask if type(mask) is cnp.ndarray else None, True
    return read_column(column, name)


cpdef Column read_column(values, name, bint labelled=True):
    """Read any container of numbers, dates or durations as a Column. Arrays are not copied."""
    cdef Column column
    if is_kernel_array(values):
        return create_column(values)
    if type(values) is range:
        return read_range(values, name)
    if type(values) is Column and is_kernel_array((<Column>values).values):
        column = values
    elif (reader := readers.get(type(values))) is not None:
        column = reader(values, name)
    elif is_plain_masked_array(values):
        return read_masked_array(values, name)
    else:
        return read_with_adapter(values, name, labelled)
    return column if labelled or column.labels is None else column.with_labels(None)


cdef Column read_with_adapter(values, name, bint labelled):
    if (adapter := adapter_cache.get(type(values))) is None:
        adapter = get_adapter(type(values))
    unwrapped = adapter.unwrap(values, name)
    cdef Column column = read_column(unwrapped, name, labelled)
    labels = adapter.get_labels(values) if labelled else None
    if labels is None:
        return column
    cdef Py_ssize_t ndim = 2
    if column.offsets is None:
        is_array = type(column.values) is cnp.ndarray
        ndim = cnp.PyArray_NDIM(<cnp.ndarray>column.values) if is_array else column.values.ndim
    if len(labels.names) < ndim:  # The items of a column of lists lie along further axes.
        labels = join_labels(pad_labels(labels, 0, ndim), column.labels, f"The rows of {name}")
    if type(unwrapped) is not cnp.ndarray:  # Otherwise the column is new.
        column = column.copy()
    column.labels = labels
    return column


cdef object get_nested_items(item):
    """Return the items of a sequence that can hold other sequences, or else None."""
    if isinstance(item, (list, tuple)):
        return item
    if isinstance(item, cnp.ndarray):
        is_object_array = cnp.PyArray_TYPE(<cnp.ndarray>item) == cnp.NPY_OBJECT
        return cnp.PyArray_IterNew(item) if is_object_array else None
    if isinstance(item, (str, range)) or PyObject_CheckBuffer(item):
        return None
    return item if isinstance(item, Sequence) else None


def exceeds_depth(items, int max_depth):
    """Return whether sequences are nested more than `max_depth` deep, counting `items` as 1.

    Each level visits a sequence once, however often it recurs, so cycles and sharing are cheap.
    """
    cdef dict parents, level = {id(items): (items, items)}
    for _ in range(max_depth):
        parents, level = level, {}
        for _, children in parents.values():
            for item in children:
                if PySequence_Check(item) and (nested := get_nested_items(item)) is not None:
                    level[id(item)] = item, nested  # The reference keeps its id unique.
        if not level:
            return False
    return True
