"""Sorting points by date, for the errors that depend on that order."""

import numpy as np

from .._input.shapes import broadcast_inputs, to_inputs
from .._kernel.records import Array, Column, Segments


def sort_by_date(
    x: Column,
    y: Column | Array,
    weights: Column | Array | None,
    axis: int,
    segments: Segments | None,
) -> tuple[Column, Column, Column | None]:
    """Return copies with the rows of each segment together, and sorted by date."""
    inputs = broadcast_inputs(to_inputs(x, y, weights), axis, check_labels=False)

    def gather_segments(column: Column, values: Array) -> Array:
        if segments is None or segments.order is None or column.grouped:
            return values
        return values.take(segments.order, axis)

    dates = gather_segments(inputs.x, inputs.x.values)
    lengths = [inputs.shape[axis]] if segments is None else np.diff(segments.offsets)
    segment_numbers = inputs.align_with_fitted_axis(np.repeat(np.arange(len(lengths)), lengths))
    indices = np.lexsort((dates, np.broadcast_to(segment_numbers, dates.shape)), axis)

    def sort_column(column: Column) -> Column:
        if column.values.shape[axis] == 1:
            return column
        result = column.map(lambda a: np.take_along_axis(gather_segments(column, a), indices, axis))
        return result._replace(grouped=True)

    return (
        sort_column(inputs.x),
        sort_column(inputs.y),
        inputs.weights and sort_column(inputs.weights),
    )


def make_tied_dates_error() -> ValueError:
    return ValueError(
        "These errors take the points in order, and the dates in x define none: they neither rise "
        "nor fall, and some are equal. Average the points of each date, fit each series as a group "
        "of its own, or sort the rows into the intended order."
    )
