"""Alignment of the arguments of a method with a batch of fits.

An argument either has the layout of the fitted data, or broadcasts against the batch by NumPy's
rules. Its shape decides which. A shape that allows both, with different results, is an error.
"""

import math
from collections.abc import Container
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from .._input.labels import add_labels, create_dimension_error, has_dimension, pad_labels
from .._input.shapes import broadcast_shapes, format_indexing, make_positions, reject_square
from .._kernel.records import Column, DataLayout, Labels, Shape
from .fields import Fields

type Columns = dict[str, Column]


class Role(Enum):
    """The meaning of the arguments of a method."""

    NEW_VALUES = "new values of x or y"
    DATA = "points with the layout of the fitted data"
    DATA_WITHOUT_X = "the same, with x=None"
    FIELDS = "values to compare with a field, one for each fit"


class BatchShape(NamedTuple):
    shape: Shape
    full_shape: Shape  # `shape` with the fitted axes, which have length 1 unless they were kept
    lengths: Shape  # the lengths of the fitted axes in the data
    layout: DataLayout

    @staticmethod
    def from_fit(fit: Fields[Any]) -> BatchShape:
        layout = fit._layout
        full_shape, lengths = list(fit.shape), layout.lengths
        if not layout.keepdims:
            for axis in layout.axes:
                full_shape.insert(axis, 1)
        if lengths is None and layout.windows:
            lengths = (full_shape[layout.axes[0]],)
        elif lengths is None:  # Format 1 did not store them.
            lengths = (int(np.max(fit.nobs, initial=0)),) if len(layout.axes) == 1 else ()
        return BatchShape(fit.shape, tuple(full_shape), lengths, layout)


def _can_broadcast(a: Shape, b: Shape) -> bool:
    return all(1 in pair or pair[0] == pair[1] for pair in zip(a[::-1], b[::-1], strict=False))


def _make_ambiguity_error(name: str, shape: Shape, batch: BatchShape) -> ValueError:
    ndim, layout = len(batch.full_shape), batch.layout
    if len(shape) == 1:
        outer = format_indexing(name, layout.axes[0] if layout.keepdims else 0, ndim)
        elementwise = format_indexing(name, ndim - 1, ndim)
        remedy = (
            f"Write {outer} to evaluate every fit at every {name}, or {elementwise} for one {name} "
            "per fit."
        )
    else:
        remedy = f"Fit with keepdims=True for the first, or write {name}[None] for the second."
    return ValueError(
        f"{name} has the ambiguous shape {shape}: it matches both the fitted axis and the batch. "
        + remedy
    )


def _vector_has_data_layout(name: str, shape: Shape, batch: BatchShape, is_data: bool) -> bool:
    layout = batch.layout
    if shape == (1,) or shape != batch.lengths:
        return False
    is_last_axis_kept = layout.keepdims and layout.axes == (len(batch.full_shape) - 1,)
    if batch.shape[-1:] == shape and not (is_last_axis_kept or layout.windows):
        raise _make_ambiguity_error(name, shape, batch)
    # If the last axis of the batch has length 1, broadcasting also evaluates every fit at every x.
    return layout.keepdims or is_data or batch.shape[-1] != 1


def _has_data_layout(name: str, shape: Shape, batch: BatchShape, is_data: bool) -> bool:
    """Return whether the largest argument, and so all others, has the layout of the data."""
    axes, ndim = batch.layout.axes, len(batch.full_shape)
    if not 0 < len(shape) <= ndim:
        return False
    if len(shape) == ndim and (batch.layout.keepdims or axes == tuple(range(len(axes)))):
        return True  # Broadcasting gives the same result.
    if len(shape) == len(axes) == 1:
        return _vector_has_data_layout(name, shape, batch, is_data)
    padded = (1,) * (ndim - len(shape)) + shape
    if batch.layout.keepdims or not _can_broadcast(padded, batch.full_shape):
        return False
    fitted_lengths = tuple(padded[axis] for axis in axes)
    lengths_match = fitted_lengths == batch.lengths
    if not _can_broadcast(shape, batch.shape):
        return len(shape) == ndim or lengths_match
    if len(shape) < ndim:
        if lengths_match and max(batch.shape) > 1:
            raise _make_ambiguity_error(name, shape, batch)
        return False
    has_every_series = all(padded[a] == batch.full_shape[a] for a in range(ndim) if a not in axes)
    if is_data or not has_every_series or set(fitted_lengths) == {1}:
        return is_data
    if lengths_match or max(batch.shape) == 1:
        return True
    raise _make_ambiguity_error(name, shape, batch)


def _check_labels(
    columns: Columns,
    merged_labels: Labels | None,
    *,
    first_axes: dict[str, int],
    ndim: int,
    series_axes: Container[int],
) -> None:
    """Check the labels of each column, whose axes start at `first_axes[name]` among `ndim`."""
    for name, column in columns.items():
        labels = pad_labels(column.labels, first_axes[name], ndim)
        merged_labels = add_labels(merged_labels, labels, argument=name, series_axes=series_axes)


def _make_implicit_x(fit: Fields[Any], y: Column, axis: int | None) -> Column:
    if axis is None or not fit._layout.counted:
        raise ValueError(
            "x=None means 0, 1, 2, ..., which no longer matches the points of fits that were "
            "sliced, grouped or pooled. Pass their positions, as in np.arange(start, stop)."
        )
    return make_positions(tuple(size if a == axis else 1 for a, size in enumerate(y.values.shape)))


def _get_fitted_dimension(layout: DataLayout) -> Any:
    if layout.labels is None or len(layout.axes) != 1:
        return None
    return layout.labels.names[layout.axes[0]]


def _check_broadcast_labels(fit: Fields[Any], columns: Columns) -> None:
    """Check the labels of columns that broadcast against the batch."""
    shape, layout = fit.shape, fit._layout
    ndim = max(len(shape), *(column.values.ndim for column in columns.values()))
    extra_ndim = ndim - len(shape)
    fitted = layout.axes if layout.keepdims else ()
    _check_labels(
        columns,
        pad_labels(layout.get_batch_labels(), extra_ndim, ndim) if shape else None,
        first_axes={name: ndim - column.values.ndim for name, column in columns.items()},
        ndim=ndim,
        series_axes=[extra_ndim + axis for axis in range(len(shape)) if axis not in fitted],
    )
    fitted_name = None if layout.keepdims else _get_fitted_dimension(layout)
    for name, column in columns.items():
        if column.labels and has_dimension(column.labels, fitted_name):
            end_offset = column.values.ndim - column.labels.names.index(fitted_name)
            if (
                end_offset <= len(shape)
                and min(shape[-end_offset], column.values.shape[-end_offset]) > 1
            ):
                raise create_dimension_error(f"{name} and the data")


def _align_by_broadcasting(fit: Fields[Any], columns: Columns, role: Role) -> Columns:
    for column in columns.values():
        if column.labels:
            _check_broadcast_labels(fit, columns)
            break
    if role is Role.DATA and not fit._layout.axes and len(fit.shape) > 1:
        shapes = {name: column.values.shape for name, column in columns.items()}
        ndim = max(len(fit.shape), *map(len, shapes.values()))
        reject_square(shapes, tuple(range(ndim)), ndim)
    if role is not Role.DATA_WITHOUT_X:
        return columns
    y = columns["y"].reshape(columns["y"].values.shape or (1,))
    axis = 0 if not fit.shape and y.values.ndim == 1 else None
    return columns | {"x": _make_implicit_x(fit, y, axis), "y": y}


def _align_as_data(fit: Fields[Any], columns: Columns, role: Role, batch: BatchShape) -> Columns:
    layout, ndim = batch.layout, len(batch.full_shape)
    axis = layout.axes[0] if len(layout.axes) == 1 else None
    shapes = {name: column.values.shape for name, column in columns.items()}
    lengths = {shape[axis] for shape in shapes.values() if len(shape) == ndim and axis is not None}
    if layout.mixed and (lengths - {1}) & set(batch.shape):
        raise ValueError(
            "The fitted axis is ambiguous for this shape, because the updates used different axes "
            "or an index moved them. Select one fit at a time, as in fits[i].residuals(x, y[:, i])."
        )
    first_axes = {name: ndim - len(shape) for name, shape in shapes.items()}
    for name, shape in shapes.items():
        if axis is None or len(shape) != 1 or (lengths and shape[0] not in lengths):
            continue
        matches_batch = shape == batch.shape[-1:] != (1,) and not layout.windows
        if role is Role.NEW_VALUES and lengths and matches_batch:
            raise _make_ambiguity_error(name, shape, batch)
        first_axes[name] = axis
    series_axes = [other for other in range(ndim) if other not in layout.axes]
    _check_labels(columns, layout.labels, first_axes=first_axes, ndim=ndim, series_axes=series_axes)
    columns = {
        name: column.reshape(((1,) * first_axes[name] + shapes[name] + (1,) * ndim)[:ndim])
        for name, column in columns.items()
    }
    if role is Role.DATA_WITHOUT_X:
        columns["x"] = _make_implicit_x(fit, columns["y"], axis)
    return columns


def align_arguments(fit: Fields[Any], columns: Columns, role: Role) -> tuple[Columns, Shape]:
    """Reshape `columns` to the axes of the result. Also return the axes that a field lacks."""
    if not fit.shape and len(columns) == 1 and role is not Role.DATA_WITHOUT_X:
        return columns, ()  # One argument of a single fit needs no alignment.
    layout = fit._layout
    if role is Role.FIELDS:
        broadcast_shapes(
            {name: column.values.shape for name, column in columns.items()} | {"the fit": fit.shape}
        )
    if not (fit.shape and layout.axes) or role is Role.FIELDS:
        return _align_by_broadcasting(fit, columns, role), ()
    batch, shapes = BatchShape.from_fit(fit), {name: c.values.shape for name, c in columns.items()}
    name = max(shapes, key=lambda name: (len(shapes[name]), math.prod(shapes[name])))
    shape, is_data = shapes[name], role is not Role.NEW_VALUES
    is_named = len(shape) == 1 and has_dimension(
        columns[name].labels, _get_fitted_dimension(layout)
    )
    if not (is_named or _has_data_layout(name, shape, batch, is_data)):
        return _align_by_broadcasting(fit, columns, role), ()
    return _align_as_data(fit, columns, role, batch), () if layout.keepdims else layout.axes


def format_broadcast_advice(name: str, ndim: int, batch_shape: Shape) -> str:
    """Return the remedy for an argument of `ndim` axes that does not broadcast with the batch."""
    if not batch_shape:
        return ""
    index = ", ".join([":" if ndim == 1 else "...", *["None"] * len(batch_shape)])
    return (
        f"To evaluate every fit at every {name}, write {name}[{index}]. After fits[i], pass the "
        "matching series, as in y[:, i]."
    )
