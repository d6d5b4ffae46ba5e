"""Chunks of a stream that has a half-life. `_kernel/streams/decay.pxi` has the arithmetic."""

import math

import numpy as np

from .._input.column import read_column
from .._input.dates import divide_exactly, get_tick_length
from .._input.keys import Groups, has_rows
from .._input.shapes import Inputs
from .._input.types import Data
from .._kernel import kernel
from .._kernel.records import Array, Column, FailureCounts, Line
from .._result.predictions import evaluate, to_float64
from .bounds import read_coordinates
from .keyed import GroupMoments, create_slots
from .options import FitOptions
from .stream_schema import ROW_CLOCK, Clock
from .totals import UNIT_FACTOR, MomentState, sum_moments
from .warnings import report_failures


def _split_digits(column: Column, factor: tuple[float, float] = UNIT_FACTOR) -> tuple[Array, Array]:
    """Return the values times the sum of `factor`: the nearest floats, and their remainders."""
    values = column.values
    if values.dtype.kind not in "Mm" and (values.dtype.kind == "f" or values.itemsize < 8):
        return np.asarray(to_float64(column)), np.zeros((1,) * values.ndim)
    line = Line(slope=1.0, factor=factor[0], factor_low=factor[1])
    high = evaluate(column, line)
    return high, np.nan_to_num(evaluate(column, line._replace(x=high)), copy=False)


def read_times(inputs: Inputs, on: Data, options: FitOptions) -> tuple[Clock, Array | None]:
    """Return the clock, and two floats for each row's time, by the rules of `fit_ewm`.

    A scalar `on` is the time of all rows. Dates and durations are in attoseconds.
    """
    row_count = inputs.shape[inputs.axes[0]]
    if not (on is None or has_rows(on) or isinstance(on, str)):
        on = read_column(on, "on").map(lambda values: np.broadcast_to(values, row_count))
    _, column, name = read_coordinates(inputs, on, options)
    if column is None:
        return ROW_CLOCK, None
    dtype = column.values.dtype
    high, low = _split_digits(
        column, divide_exactly(get_tick_length(dtype), 1) if dtype.kind in "Mm" else UNIT_FACTOR
    )
    times = np.empty((row_count, 2))
    times[:, 0], times[:, 1] = high.ravel(), low.ravel()
    kind = {"M": "dates", "m": "durations"}.get(dtype.kind, column.unit or "numbers")
    return Clock(f"{kind} in {name}", column.calendar, column.zone), times


def _omit_infinite(x: Array, y: Array, weights: Array, options: FitOptions) -> tuple[Array, Array]:
    """Replace infinite values by NaN, and warn if that drops a point."""
    if not (np.isinf(x).any() or np.isinf(y).any()):
        return x, y
    is_valid = ~(np.isnan(x) | np.isnan(y)) & (weights > 0)
    count = np.count_nonzero((np.isinf(x) | np.isinf(y)) & is_valid)
    report_failures(FailureCounts(infinite=int(count)), options, 1)
    return np.where(np.isinf(x), np.nan, x), np.where(np.isinf(y), np.nan, y)


def sum_decayed(
    inputs: Inputs, groups: Groups, times: Array | None, halflife: float, options: FitOptions
) -> GroupMoments:
    """Sum the rows of each group, weighted by their ages. The rows run along the first axis."""
    series_shape = inputs.shape[1:]
    weights = to_float64(inputs.weights) if inputs.weights else np.ones((1,) * len(inputs.shape))
    if (weights < 0).any() or np.isinf(weights).any():
        sum_moments(inputs)  # This raises the kernel's error for invalid weights.
    for column in inputs:
        if column and column.drop_masked and column.mask is not None:
            weights = np.where(column.mask, 0.0, weights)
    (x, x_low), (y, y_low) = _split_digits(inputs.x), _split_digits(inputs.y)
    if options.nan_policy == "omit":
        x, y = _omit_infinite(x, y, weights, options)

    def flatten_series(values: Array) -> Array:
        shape = values.shape[1:] if math.prod(values.shape[1:]) == 1 else series_shape
        return np.broadcast_to(values, (len(values), *shape)).reshape(len(values), math.prod(shape))

    planes = [flatten_series(values) for values in (x, y, weights, x_low, y_low)]
    states, headers = create_slots(len(groups.order), series_shape, decays=True)
    x_factor = options.for_x(inputs.x).x_factor
    kernel.sum_decayed_rows(
        states, headers, groups.compute_ranks(), planes, times, halflife, x_factor
    )
    return GroupMoments(groups.keys, MomentState.from_points(states, inputs), headers)
