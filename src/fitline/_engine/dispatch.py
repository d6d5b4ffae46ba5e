"""Dispatch between the in-memory engine and the Dask engine."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._input.adapters import get_adapter
from .._input.column import read_column
from .._input.points import NAMES, compute_lazy_columns, read_inputs
from .._input.shapes import Inputs, broadcast_inputs, to_inputs
from .._input.types import Axis, Data, XKind
from .._kernel import kernel
from .._kernel.records import Array, Column
from .engine import Engine
from .options import FitOptions

_MEMORY_ENGINE = Engine()


def get_engine(points: Inputs, by: Sequence[Data] = ()) -> Engine:
    for values in [column.values for column in points if column] + [*by]:
        if _is_lazy(values):
            return get_adapter(type(values)).get_engine()  # type: ignore[no-any-return]
    return _MEMORY_ENGINE


def _is_lazy(values: Data) -> bool:
    return type(values) is not np.ndarray and get_adapter(type(values)).is_lazy(values)


def compute_with_keys(
    points: Inputs, by: Sequence[Data], x_kind: XKind
) -> tuple[Inputs, tuple[Data, ...]]:
    """Compute lazy inputs and keys in one graph, so that their rows stay paired."""
    if get_engine(points, by) is _MEMORY_ENGINE:
        return points, tuple(by)
    columns = [read_column(key, "by") if _is_lazy(key) else None for key in by]
    by_position = points.x is None or not all(columns)
    x, y, weights, *results = compute_lazy_columns([*points, *columns], NAMES, by_position)
    keys = (
        computed_key.values if computed_key else key
        for computed_key, key in zip(results, by, strict=True)
    )
    return read_inputs(x, y, weights, x_kind), tuple(keys)


def require_in_memory(points: Inputs, function: str) -> Inputs:
    if points.is_lazy:
        raise TypeError(
            f"{function} requires in-memory input. Call .compute() on Dask input first."
        )
    return points


def fit_lazy_or_ragged(
    x: Column | Array | None,
    y: Column | Array,
    weights: Column | Array | None,
    options: FitOptions,
    axis: Axis,
) -> Any:
    """Do the work of `kernel.fit_arrays` for arguments that are not regular arrays in memory."""
    points = to_inputs(x, y, weights)
    if options.result_type == "residuals":
        points, _ = compute_with_keys(points, (), options.x_kind)
    elif options.window is not None or options.exponential:
        require_in_memory(points, "fit_ewm" if options.exponential else "fit_rolling")
    else:
        return get_engine(points).fit_series(points, options, axis)
    inputs, options = broadcast_inputs(points, axis), options.for_inputs(points)
    return kernel.fit_arrays(
        inputs.x, inputs.y, inputs.weights, options, inputs.axes, inputs.make_window_layout()
    )
