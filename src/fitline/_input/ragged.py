"""Rows that differ in length, as segments of one flat series."""

from operator import itemgetter

import numpy as np

from .._kernel import kernel
from .._kernel.records import Column, DataLayout, Segments
from .._kernel.rows import enumerate_by_segment
from .concatenate import make_ragged_error
from .labels import add_labels, drop_fitted_indexes, pad_labels
from .points import NAMES
from .shapes import Inputs
from .types import Axis


def mark_empty_rows(points: Inputs, axis: Axis) -> Inputs:
    """Treat an argument whose rows are all empty as ragged, so that it matches rows of any length.

    A filter can empty every row of a column of lists, which then looks like a regular array.
    """
    if type(axis) is not int or axis not in (1, -1):
        return points
    shapes = [column.values.shape for column in points if column]
    has_empty = any(shape[1:] == (0,) for shape in shapes)
    if not (has_empty and any(0 < len(shape) < 3 and shape[-1] > 1 for shape in shapes)):
        return points
    x, y, weights = (column and _convert_if_empty(column) for column in points)
    assert y is not None
    return Inputs(x=x, y=y, weights=weights)


def _convert_if_empty(column: Column) -> Column:
    if column.values.shape[1:] != (0,):
        return column
    return column.reshape((0,))._replace(offsets=np.zeros(len(column.values) + 1, np.int64))


def flatten_ragged_inputs(points: Inputs, axis: Axis) -> tuple[Inputs, Segments, DataLayout]:
    """Concatenate rows that differ in length. A row empty in any column is empty in all."""
    columns = {name: column for name, column in zip(NAMES, points, strict=True) if column}
    first = next(name for name, column in columns.items() if column.offsets is not None)
    if axis is None or kernel.normalize_axes(axis, 2) != (1,):
        raise make_ragged_error(first)
    counts, labels, row_count = {}, None, len(columns[first].offsets) - 1  # type: ignore[arg-type]
    for name, column in columns.items():
        shape = column.values.shape
        if column.labels and len(column.labels.names) <= 2:
            padded_labels = pad_labels(column.labels, 2 - len(column.labels.names), 2)
            labels = add_labels(labels, padded_labels, argument=name, series_axes=[0])
        if column.offsets is not None:
            counts[name] = np.diff(column.offsets)
        elif len(shape) == 2:
            counts[name] = np.full(shape[0], shape[1])
        elif len(shape) == 1 and shape != (1,):  # All series share this one row.
            counts[name] = np.full(row_count, shape[0])
            columns[name] = column.map(lambda values: np.tile(values, row_count))
        elif column.values.size != 1:
            counts[name] = np.empty(0)
    if len({len(count) for count in counts.values()}) > 1:
        raise ValueError(f"The rows of {first} differ in length, so the others need such rows too.")
    lengths = np.minimum.reduce(list(counts.values()))
    for name, count in counts.items():
        column, is_longer = columns[name].reshape((-1,)), count > lengths
        if (mismatched_rows := np.flatnonzero(is_longer & (lengths > 0))).size:
            row = mismatched_rows[0]
            raise ValueError(
                f"Row {row} of {name} has {count[row]} items, and another argument has "
                f"{lengths[row]}. Give each point one value of each."
            )
        if is_longer.any():
            column = column.map(itemgetter(np.repeat(~is_longer, count)))
        columns[name] = column._replace(offsets=None)
    offsets = np.cumulative_sum(lengths, dtype=np.int64, include_initial=True)
    point_count = int(offsets[-1])
    x = columns.get("x") or Column(enumerate_by_segment(offsets, point_count))
    inputs = Inputs(
        x=x, y=columns["y"], weights=columns.get("weights"), shape=(point_count,), axes=(0,)
    )
    return (
        inputs,
        Segments(offsets=offsets),
        DataLayout(axes=(1,), lengths=(), labels=drop_fitted_indexes(labels, [1])),
    )
