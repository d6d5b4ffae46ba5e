"""The schema of a stream: all that its chunks must agree in, as an immutable record."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

from .._input.dates import CalendarDuration, merge_calendars, merge_zones
from .._input.key_schema import KeySchema
from .._input.labels import create_dimension_error, join_chunk_labels
from .._kernel.records import DataLayout, Labels, Shape
from .totals import MomentMetadata


class ChunkLayout(NamedTuple):
    """The layout of the chunks of a batch of series. The field names are a stored format."""

    axes: Shape | None = None  # the fitted axes; None until a chunk has had a point
    mixed: bool = False  # The chunks differed in those axes.
    rows: int | None = None  # the number of rows of each series, if it is known
    along: Any = None  # the name of the fitted dimension
    labels: Labels | None = None  # the labels of the axes of the fits

    @staticmethod
    def from_layout(layout: DataLayout) -> ChunkLayout:
        row_count, axes, labels = math.prod(layout.lengths or ()), layout.axes, layout.labels
        return ChunkLayout(
            axes=axes if row_count and axes else None,
            rows=row_count,
            along=labels.names[axes[0]] if labels and len(axes) == 1 else None,
            labels=layout.get_batch_labels(),
        )

    def merge_with(self, other: ChunkLayout) -> ChunkLayout:
        for left, right in ((self, other), (other, self)):
            if left.along is not None and right.labels and left.along in right.labels.names:
                raise create_dimension_error("These chunks")
        mixed = (
            self.mixed
            or other.mixed
            or (None not in (self.axes, other.axes) and self.axes != other.axes)
        )
        return ChunkLayout(
            axes=(0,) if mixed else self.axes or other.axes,
            mixed=mixed,
            rows=None if self.rows is None or other.rows is None else self.rows + other.rows,
            along=other.along if self.along is None else self.along,
            labels=join_chunk_labels(self.labels, other.labels),
        )

    def to_layout(self) -> DataLayout:
        axes, labels = self.axes or (0,), self.labels
        if labels is not None:
            names, indexes = list(labels.names), list(labels.indexes)
            for axis in axes:
                names.insert(axis, self.along)
                indexes.insert(axis, None)
            labels = Labels(names=tuple(names), indexes=tuple(indexes))
        lengths = None if self.rows is None or len(axes) > 1 else (self.rows,)
        return DataLayout(axes=axes, lengths=lengths, labels=labels, mixed=self.mixed)


NO_LAYOUT = ChunkLayout()  # A single series has none.


class Clock(NamedTuple):
    """The coordinate that measures ages. The field names are a stored format."""

    name: str  # "rows", or the kind of the times and their argument, as in "dates in on"
    calendar: str = ""
    zone: str = ""

    def merge_with(self, other: Clock) -> Clock:
        if self.name != other.name:
            raise TypeError(
                f"Ages were measured by {self.name}, and now are by {other.name}. Give every chunk "
                "the same kind of on, or give it to none."
            )
        calendar = merge_calendars(self.calendar, other.calendar)
        return Clock(self.name, calendar, merge_zones(self.zone, other.zone))

    def convert_halflife(self, halflife: CalendarDuration | Fraction) -> float:
        """Return the half-life in rows, attoseconds, or the unit of `on`."""
        length = (
            halflife.get_mean_length(self.calendar)
            if isinstance(halflife, CalendarDuration)
            else halflife
        )
        return max(float(length), 2.0**-900)


ROW_CLOCK = Clock("rows")


class StreamSchema(NamedTuple):
    shape: Shape | None = None  # the shape of the fits of one key; None before the first chunk
    metadata: MomentMetadata = MomentMetadata()
    layout: ChunkLayout = NO_LAYOUT
    keys: tuple[KeySchema, ...] = ()  # one for each column of keys
    clock: Clock | None = None  # With a half-life, this is known from the first row on.

    def merge_with(self, other: StreamSchema) -> StreamSchema:
        """Return the schema of both, which is `self` if it suffices. Raise if they conflict."""
        if self.shape is None or other.shape is None:
            return other if self.shape is None else self
        if not self.shape and other == self:
            return self
        if self.shape != other.shape:
            raise ValueError(
                f"These points are for fits of shape {other.shape}, and the accumulator has "
                f"shape {self.shape}. Chunks must agree in every axis but the fitted one."
            )
        if len(self.keys) != len(other.keys):
            raise ValueError(
                f"The number of columns in by was {len(self.keys)}, and now is {len(other.keys)}. "
                "Give every chunk the same columns of keys."
            )
        clock = self.clock or other.clock
        merged = StreamSchema(
            shape=self.shape,
            metadata=self.metadata.merge_with(other.metadata),
            layout=self.layout.merge_with(other.layout) if self.shape else self.layout,
            keys=tuple(map(KeySchema.merge_with, self.keys, other.keys, strict=True)),
            clock=clock and clock.merge_with(other.clock or clock),
        )
        return self if not self.shape and merged == self else merged

    def get_layout(self) -> DataLayout:
        """Return the layout of the fits of one key."""
        return self.layout.to_layout() if self.shape else DataLayout()
