"""A fit for each row: over a window, or with exponential weights."""

from fractions import Fraction
from typing import Any

import numpy as np

from .._input.dates import CalendarDuration
from .._input.keys import split_key_columns
from .._input.points import read_inputs
from .._input.shapes import Inputs, broadcast_inputs
from .._input.types import Data
from .._kernel import kernel
from .._kernel.records import Array, Column, Segments, WindowBounds
from .._result.linefit import LineFit
from .bounds import (
    build_coordinates,
    convert_extent,
    extend_over_ties,
    find_bounds,
    read_coordinates,
    rebase_bounds,
)
from .dispatch import require_in_memory
from .groups import segment_by_key
from .months import find_calendar_bounds
from .options import FitOptions


def fit_windows(
    x: Data, y: Data, weights: Data, options: FitOptions, axis: Any, by: Data, on: Data
) -> LineFit[Any]:
    """Fit the window of each row, or the rows up to it under exponential weights."""
    axis = kernel.validate_integer(axis, "axis")
    if by is None and options.has_row_windows:
        return kernel.fit_arrays(x, y, weights, options, axis)  # type: ignore[no-any-return]
    points = read_inputs(x, y, weights, options.x_kind)
    require_in_memory(points, "fit_ewm" if options.exponential else "fit_rolling")
    return fit_window_inputs(broadcast_inputs(points, axis), options.for_inputs(points), by, on)


def fit_window_inputs(inputs: Inputs, options: FitOptions, by: Data, on: Data) -> LineFit[Any]:
    """Do the work of `fit_windows` for arranged inputs. `options` has the time unit of x."""
    segments, windows = None, None
    inputs, times, name = read_coordinates(inputs, on, options)
    if by is not None:
        inputs, segments = segment_by_key(inputs, split_key_columns(by) or (by,))
    if times is not None:
        find_windows = _find_decay if options.exponential else _find_bounds
        windows = find_windows(times, name, inputs, segments, options)
    return kernel.fit_arrays(  # type: ignore[no-any-return]
        inputs.x,
        inputs.y,
        inputs.weights,
        options,
        inputs.axes,
        inputs.make_window_layout()._replace(counted=segments is None),
        segments=segments,
        windows=windows,
    )


def _find_bounds(
    times: Column, name: str, inputs: Inputs, segments: Segments | None, options: FitOptions
) -> WindowBounds:
    """Return the rows of windows that are measured along `times`, which is the argument `name`."""
    window = options.window
    assert isinstance(window, CalendarDuration | Fraction)
    coords = build_coordinates(times, name, inputs, segments, allow_descending=options.center)
    if isinstance(window, CalendarDuration) and window.months and times.values.dtype.kind == "M":
        bounds = find_calendar_bounds(coords, window, options)
    else:
        steps = convert_extent(window, coords)
        bounds = find_bounds(coords, options, lambda fraction: (coords.values, steps * fraction))
    bounds = extend_over_ties(bounds, coords, options)
    return rebase_bounds(bounds, coords, inputs.shape[inputs.axes[0]])


def _find_decay(
    times: Column, name: str, inputs: Inputs, segments: Segments | None, options: FitOptions
) -> tuple[Array, float]:
    """Return the time of each row, and the half-life in the same unit."""
    halflife, length = options.halflife, inputs.shape[inputs.axes[0]]
    assert halflife is not None
    one_series = inputs._replace(shape=inputs.align_with_fitted_axis(np.empty(length, bool)).shape)
    coords = build_coordinates(times, name, one_series, segments)
    values = coords.values.copy()  # Deferred fields retain it.
    return values, float(convert_extent(halflife, coords))
