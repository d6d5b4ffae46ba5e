"""The Engine for Dask, which dispatches to the code for frames or for arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._engine.engine import Engine
from .._engine.options import FitOptions
from .._engine.totals import MomentState, finish_totals
from .._input.keys import Groups
from .._input.shapes import Inputs, broadcast_inputs
from .._input.types import Axis, Data
from .._kernel import kernel
from .._kernel.records import Column, DataLayout
from .._result.linefit import LineFit
from . import arrays, frames, partitions
from .internals import is_frame


def _are_frames_or_scalars(columns: Sequence[Column | None]) -> bool:
    """Return whether each column is a frame, or else a scalar in memory."""
    return all(c is None or is_frame(c) or not (c.is_lazy or c.values.ndim) for c in columns)


def _reduces_frame_rows(points: Inputs, axis: Axis) -> bool:
    if not _are_frames_or_scalars([*points]) or isinstance(axis, tuple | list):
        return False
    ndim = max(column.values.ndim for column in points if column is not None)
    return ndim == 1 if axis is None else kernel.normalize_axes(axis, ndim) == (0,)


class DaskEngine(Engine):
    resolve_time_unit = staticmethod(arrays.resolve_time_unit)
    compute_requested_fields = staticmethod(arrays.compute_requested_fields)
    map_series = staticmethod(arrays.map_series)

    def sum_series(
        self, points: Inputs, options: FitOptions, axis: Axis
    ) -> tuple[MomentState, DataLayout]:
        if _reduces_frame_rows(points, axis):
            return frames.sum_series(points, options)
        points, _, _ = frames.collect(points, options)
        if not points.is_lazy:
            return super().sum_series(points, options, axis)
        inputs = broadcast_inputs(points, axis, as_scipy=options.result_type == "LinregressResult")
        return arrays.compute_totals(inputs, options), inputs.make_layout(keepdims=False)

    def fit_series(self, points: Inputs, options: FitOptions, axis: Axis) -> Any:
        options = options.for_inputs(points)
        if options.ordered or not _reduces_frame_rows(points, axis):
            points, _, _ = frames.collect(points, options)
        if not points.is_lazy:
            return super().fit_series(points, options, axis)
        if options.ordered:
            return arrays.fit_in_order(broadcast_inputs(points, axis), options)
        totals, layout = self.sum_series(points, options, axis)
        if options.keepdims:
            totals = totals._replace(states=np.expand_dims(totals.states, layout.axes))
        return finish_totals(totals, options, layout._replace(keepdims=options.keepdims))

    @staticmethod
    def fit_groups(
        points: Inputs, extra_y: Sequence[Column], by: Sequence[Data], options: FitOptions
    ) -> tuple[Groups, LineFit[Any]]:
        y: Any = points.y.values
        if not by and is_frame(y):
            by = [y.isna() & False]  # This makes one group of all rows.
        if not (all(map(is_frame, by)) and _are_frames_or_scalars([*points, *extra_y])):
            raise ValueError(partitions.MISALIGNED_MESSAGE)
        return frames.fit_groups(points, extra_y, by, options.for_inputs(points))
