"""The records that every call builds, compiled because a named tuple costs half a small fit."""

cimport cython
cimport numpy as cnp
from cython.dataclasses cimport dataclass

cnp.import_array()

DIMENSIONLESS = "1"  # the name of the unit of a dimensionless quantity


cdef class Record:
    """The base of the records, which can be pickled, and copied with changes."""

    def _asdict(self):
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def _replace(self, **changes):
        return type(self)(**self._asdict() | changes)

    def __reduce__(self):
        return type(self), tuple(self._asdict().values())


@cython.final
@dataclass(frozen=True)
cdef class Labels(Record):
    """The names of a container's axes, and its labels along each. Absent ones are None."""

    names: object
    indexes: object

    def select_axes(self, axes):
        """Select these axes, in this order. An axis of None is a new one, with no labels."""
        return Labels(
            names=tuple([None if axis is None else self.names[axis] for axis in axes]),
            indexes=tuple([None if axis is None else self.indexes[axis] for axis in axes]),
        )


@cython.final
@dataclass(frozen=True, eq=False)
cdef class Column(Record):
    """One argument, with the metadata of its container. columns.pxd describes the fields."""

    mask = None
    drop_masked = False
    offsets = None
    labels = None
    unit = ""
    calendar = ""
    local_times = None
    grouped = False
    zone = ""
    time_zone = None

    @property
    def is_lazy(self):
        """Whether it holds a Dask collection, whose blocks are read when they are computed."""
        return type(self.values) is not cnp.ndarray

    @property
    def kind(self):
        """NumPy's letter for the kind of the values. It is empty while they are lazy."""
        if type(self.values) is not cnp.ndarray:
            return ""
        return <Py_UCS4>(<cnp.dtype>cnp.PyArray_DESCR(<cnp.ndarray>self.values)).kind

    cdef Column copy(self):
        cdef Column column = Column.__new__(Column)
        column.values, column.mask, column.drop_masked = self.values, self.mask, self.drop_masked
        column.offsets, column.labels, column.unit = self.offsets, self.labels, self.unit
        column.calendar, column.local_times = self.calendar, self.local_times
        column.grouped, column.zone, column.time_zone = self.grouped, self.zone, self.time_zone
        return column

    def with_labels(self, labels):
        cdef Column column = self.copy()
        column.labels = labels
        return column

    def map(self, function):
        """Rearrange the values, the mask and the local times alike."""
        cdef Column column = self.copy()
        column.values = function(self.values)
        if self.mask is not None:
            column.mask = function(self.mask)
        if self.local_times is not None:
            column.local_times = TransformedTimes(self.local_times, function)
        return column

    def reshape(self, shape):
        return self if self.values.shape == shape else self.map(lambda a: a.reshape(shape))


@dataclass(frozen=True, eq=False)
cdef class TransformedTimes(Record):
    """Local times that are computed and transformed only if a window of months needs them."""

    local_times: object
    function: object

    def __call__(self):
        return self.function(self.local_times())


@cython.final
@dataclass(frozen=True)
cdef class DataLayout(Record):
    """The layout of a LineFit's data, so that its methods align their arguments the same way."""

    axes = (0,)
    keepdims = False
    lengths = None
    windows = False
    labels = None
    mixed = False
    counted = True

    def get_batch_labels(self):
        """Return the labels of the axes that the batch has."""
        if self.labels is None or self.keepdims:
            return self.labels
        return self.labels.select_axes(
            [a for a in range(len(self.labels.names)) if a not in self.axes]
        )


@cython.final
@dataclass(frozen=True, eq=False)
cdef class WindowBounds(Record):
    """The rows of each window, counted in the order of the segments and clamped to them."""

    before: object  # the maximum number of rows before a window's own
    after: object = 0
    starts: object = None  # the first row of each window, if their lengths vary
    stops: object = None  # the row after each, if they also do not end at their own row


@cython.final
@dataclass(frozen=True, eq=False)
cdef class Line(Record):
    """The line y + slope * (input * factor - x). Each `low` holds further digits."""

    x: object = 0.0
    x_low: object = 0.0
    y: object = 0.0
    y_low: object = 0.0
    slope: object = 0.0
    factor: object = 1.0
    factor_low: object = 0.0

    def __iter__(self):
        return iter(
            (self.x, self.x_low, self.y, self.y_low, self.slope, self.factor, self.factor_low)
        )


@cython.final
@dataclass(frozen=True, eq=False)
cdef class Band(Record):
    """A band about a Line, where `run` is input * factor - x.

    Half its width is the length of (least, slope * (run - shift), noise / sqrt(weight)).
    """

    min_half_width: object
    slope: object
    noise: object = 0.0
    shift: object = 0.0

    def __iter__(self):
        return iter((self.min_half_width, self.slope, self.noise, self.shift))
