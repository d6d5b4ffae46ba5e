"""Columns with common axes, for the callers that divide the input before the kernel fits it."""

cimport cython
from cython.dataclasses cimport dataclass

import numpy as np

from fitline._input.concatenate import make_ragged_error
from fitline._input.labels import (
    add_labels, validate_flattened_labels, broadcast_labels, drop_fitted_indexes, pad_labels
)
from fitline._kernel import kernel
from fitline._kernel.columns import Column, DataLayout

cdef object NO_ITEMS = np.dtype([])
cdef object empty = np.empty, ndarray = np.ndarray


@cython.final
@dataclass(frozen=True, eq=False)
cdef class Inputs:
    """x, y and weights as Columns. After `broadcast_inputs`, all have the same number of axes."""

    x: object  # Before broadcasting, this is None where the points are to be counted.
    y: object
    weights: object
    shape: tuple = ()  # the shape that they broadcast to
    axes: tuple = ()  # the fitted axes
    labels: object = None

    def _replace(self, **changes):
        return Inputs(**{name: getattr(self, name) for name in self.__dataclass_fields__} | changes)

    def __reduce__(self):
        return Inputs, (self.x, self.y, self.weights, self.shape, self.axes, self.labels)

    def __iter__(self):
        return iter((self.x, self.y, self.weights))

    @property
    def units(self):
        return tuple([kernel.get_unit(column) for column in (self.x, self.y, self.weights)])

    @property
    def is_lazy(self):
        return any([c is not None and c.is_lazy for c in (self.x, self.y, self.weights)])

    @property
    def is_ragged(self):
        """Whether an argument has rows that differ in length."""
        return any(
            [c is not None and c.offsets is not None for c in (self.x, self.y, self.weights)]
        )

    @property
    def has_implicit_x(self):
        """Whether x was None."""
        return not self.x.values.dtype.itemsize

    cpdef tuple get_result_shape(self, bint keepdims):
        if keepdims:
            return tuple([1 if a in self.axes else size for a, size in enumerate(self.shape)])
        return tuple([size for a, size in enumerate(self.shape) if a not in self.axes])

    def make_layout(self, bint keepdims):
        """Return the DataLayout of a fit for each series."""
        lengths = tuple([self.shape[axis] for axis in self.axes])
        labels = None if self.labels is None else drop_fitted_indexes(self.labels, self.axes)
        return DataLayout(axes=self.axes, keepdims=keepdims, lengths=lengths, labels=labels)

    def make_window_layout(self):
        """Return the DataLayout of a fit for each row."""
        lengths = tuple([self.shape[axis] for axis in self.axes])
        return DataLayout(
            self.axes, keepdims=True, lengths=lengths, windows=True, labels=self.labels
        )

    def align_with_fitted_axis(self, values):
        """Reshape a 1-D array to run along the one fitted axis."""
        return values.reshape([-1 if a in self.axes else 1 for a in range(len(self.shape))])

    def check_rows(self, length, labels, name):
        """Check the length of the per-row argument `name`, and merge its labels."""
        rows = self.shape[self.axes[0]]
        if length != rows:
            raise ValueError(
                f"{name} has length {length}, but there are {rows} rows. Give each row one value."
            )
        if labels is None:
            return self
        labels = pad_labels(labels, self.axes[0], len(self.shape))
        labels = add_labels(self.labels, labels, argument=name, series_axes=())
        return Inputs(
            x=self.x, y=self.y, weights=self.weights, shape=self.shape, axes=self.axes,
            labels=labels,
        )


cpdef make_positions(shape):
    """Return a Column of 0, 1, 2, ... along its one long axis, which the kernel generates."""
    return Column(empty(shape, NO_ITEMS))


def make_broadcast_error(dict shapes, str advice=""):
    """Return the error for shapes that do not broadcast, which names each by its key."""
    listing = ", ".join([f"{name} has shape {shape}" for name, shape in shapes.items()])
    return ValueError(
        f"Array shapes are incompatible for broadcasting. Here {listing}. "
        + (advice or "Give each point one value of each.")
    )


def broadcast_shapes(dict shapes, str advice=""):
    """Return the shape that these broadcast to."""
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        raise make_broadcast_error(shapes, advice) from None


def format_indexing(name, axis, ndim):
    """Format the index expression that aligns a 1-D array with one of `ndim` axes."""
    return f"{name}[{', '.join([':' if a == axis else 'None' for a in range(ndim)])}]"


def reject_square(shapes, axes, ndim):
    """Reject a 1-D input that is as long as the last axis and also as another of `axes`."""
    for name, shape in shapes.items():
        if len(shape) != 1 or shape[0] <= 1:
            continue
        for other in shapes.values():
            full = (1,) * (ndim - len(other)) + other
            for axis in axes:
                if axis < ndim - 1 and full[axis] == full[ndim - 1] == shape[0]:
                    raise ValueError(
                        f"{name} could run along axis {axis} or axis {ndim - 1}, which are equally "
                        f"long. Write {format_indexing(name, axis, ndim)} or "
                        f"{format_indexing(name, ndim - 1, ndim)}."
                    )


cdef object to_column(argument):
    return argument if argument is None or type(argument) is Column else Column(argument)


def to_inputs(x, y, weights):
    """Return Inputs for arguments that are arrays, Columns or None."""
    return Inputs(to_column(x), to_column(y), to_column(weights))


cdef dict name_columns(x, y, weights):
    cdef dict columns = {} if x is None else {"x": to_column(x)}
    columns["y"] = to_column(y)
    if weights is not None:
        columns["weights"] = to_column(weights)
    return columns


def flatten_columns(x, y, weights):
    """For axis=None, flatten each argument, unless all have one shape and x is given."""
    cdef dict columns = name_columns(x, y, weights)
    shapes = {column.values.shape for column in columns.values()}
    if x is not None and len(shapes) == 1:
        return x, y, weights
    validate_flattened_labels(columns)
    leading = (1,) * (max(map(len, shapes)) - 1)
    for name, column in columns.items():
        columns[name] = column.reshape((*leading, column.values.size)).with_labels(None)
    return columns.get("x"), columns["y"], columns.get("weights")


cpdef merge_labels(x, y, weights, dict shapes, int ndim, tuple axes):
    """Check and merge the labels of arguments, whose `shapes` include their trailing axes."""
    return broadcast_labels(name_columns(x, y, weights), shapes, ndim, axes)


cdef object make_placeholder(column):
    """Return an array with the shape of a Column, which may be lazy."""
    if column is None or type(column.values) is ndarray:
        return None if column is None else column.values
    return empty(column.values.shape, NO_ITEMS)


def broadcast_inputs(points, axis, *, bint as_scipy=False, bint check_labels=True):
    """Give all columns the same number of axes, by the rules of the kernel's broadcasting."""
    x, y, weights = points.x, points.y, points.weights
    cdef bint has_labels = False
    cdef tuple shape, axes, own_shape
    cdef dict shapes
    for name, column in name_columns(x, y, weights).items():
        if column.offsets is not None:
            raise make_ragged_error(name)
        has_labels |= column.labels is not None
    if axis is None and any([c is not None and c.values.ndim > 1 for c in (x, y, weights)]):
        x, y, weights = flatten_columns(x, y, weights)
    shape, axes, shapes = kernel.broadcast_arrays(
        make_placeholder(x), make_placeholder(y), make_placeholder(weights), axis, as_scipy
    )
    labels = None
    if has_labels and check_labels:
        labels = merge_labels(x, y, weights, shapes, len(shape), axes)
    cdef dict columns = name_columns(x, y, weights)
    for name, own_shape in shapes.items():
        columns[name] = columns[name].reshape((1,) * (len(shape) - len(own_shape)) + own_shape)
    x = columns.get("x")
    if x is None:
        x = make_positions(tuple([size if a in axes else 1 for a, size in enumerate(shape)]))
    return Inputs(x, columns["y"], columns.get("weights"), shape, axes, labels)
