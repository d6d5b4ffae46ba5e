# The records whose fields the kernel reads or sets directly.

cimport cython


cdef class Record:
    pass


@cython.final
cdef class Column(Record):
    cdef readonly object values  # an array, or a Dask collection
    cdef readonly object mask  # True where there is no value
    cdef readonly bint drop_masked  # Masked points are always excluded, and are not missing.
    cdef readonly object offsets  # These divide a flat `values` into rows that differ in length.
    cdef readonly object labels
    cdef readonly object unit  # the unit of a quantity
    cdef readonly object calendar  # The ticks of cftime dates count from its 1970-01-01.
    cdef readonly object local_times  # a function that returns the clock times of zoned dates
    cdef readonly bint grouped  # The rows are already in the order of their Segments.
    cdef readonly object zone  # "naive" or "zoned" for dates; "" for UTC, which mixes with both
    cdef readonly object time_zone  # the tzinfo or IANA name of zoned dates

    cdef Column copy(self)


@cython.final
cdef class DataLayout(Record):
    cdef readonly object axes  # the fitted axes
    cdef readonly bint keepdims  # The batch still has those axes.
    cdef readonly object lengths  # the lengths of those axes, if known
    cdef readonly bint windows  # There is a fit for each point.
    cdef readonly object labels  # the Labels of the data
    cdef readonly bint mixed  # `axes` is ambiguous: chunks differed, or an index moved axes.
    cdef readonly bint counted  # x=None would give each point the position that it had.
