"""Groups in memory."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._input.concatenate import make_ragged_error
from .._input.keys import Groups, create_single_group, find_groups
from .._input.shapes import Inputs, broadcast_inputs
from .._input.types import Data
from .._kernel import kernel
from .._kernel.records import Column, DataLayout, Segments
from .._kernel.rows import enumerate_by_code, enumerate_by_segment
from .._result.linefit import LineFit
from .options import FitOptions
from .results import make_result
from .warnings import sum_failures

GROUP_LAYOUT = DataLayout(lengths=())


def broadcast_grouped_inputs(points: Inputs, groups: Groups) -> Inputs:
    """Broadcast `points`, and check their row count and labels against those of `groups`."""
    return broadcast_inputs(points, 0).check_rows(len(groups.codes), groups.labels, "by")


def segment_by_key(inputs: Inputs, by: Sequence[Data]) -> tuple[Inputs, Segments]:
    """Return the inputs, with the labels of `by`, and a segment of the fitted axis for each key."""
    groups = find_groups(by)
    inputs, segments = (
        inputs.check_rows(len(groups.codes), groups.labels, "by"),
        groups.make_segments(),
    )
    return prepare_segments(inputs, segments), segments


def prepare_segments(inputs: Inputs, segments: Segments) -> Inputs:
    """Prepare the inputs for fitting by segment.

    x=None counts within each segment. A column that several series share is put in the order of
    the segments once, so that the kernel need not gather it for each series.
    """
    row_count = inputs.shape[inputs.axes[0]]
    if inputs.has_implicit_x:
        positions = inputs.align_with_fitted_axis(enumerate_by_segment(segments.offsets, row_count))
        inputs = inputs._replace(x=Column(positions, grouped=True))
    if math.prod(inputs.shape) == row_count:
        return inputs
    return inputs._replace(
        x=_gather_shared(inputs.x, inputs, segments),
        weights=inputs.weights and _gather_shared(inputs.weights, inputs, segments),
    )


def _gather_shared(column: Column, inputs: Inputs, segments: Segments) -> Column:
    axis, order = inputs.axes[0], segments.order
    if (
        column.grouped
        or order is None
        or not column.values.size == column.values.shape[axis] == len(order)
    ):
        return column
    return column.map(lambda values: values.take(order, axis))._replace(grouped=True)


def partition_rows(
    inputs: Inputs, groups: Groups, *, in_order: bool = False
) -> tuple[Inputs, dict[str, Any]]:
    """Return the inputs, and the keyword that gives their groups to the kernel."""
    if len(inputs.shape) > 1 or in_order:
        segments = groups.make_segments()
        return prepare_segments(inputs, segments), {"segments": segments}
    if inputs.has_implicit_x:
        inputs = inputs._replace(x=Column(enumerate_by_code(groups.codes, len(groups.order))))
    return inputs, {"groups": groups}


def fit_groups(
    points: Inputs, extra_y: Sequence[Column], by: Sequence[Data], options: FitOptions
) -> tuple[Groups, LineFit[Any]]:
    """Fit each group.

    With `extra_y`, y is the first of several 1-D columns, and the fits have an axis for them.
    """
    options = options.for_inputs(points)
    groups = find_groups(by) if by else create_single_group(len(points.y.values))
    inputs = broadcast_grouped_inputs(points, groups)
    if extra_y:
        return groups, _fit_columns(inputs, extra_y, groups.make_segments(), options)
    inputs, partition = partition_rows(inputs, groups, in_order=options.ordered)
    return groups, kernel.fit_arrays(
        inputs.x, inputs.y, inputs.weights, options, 0, GROUP_LAYOUT, **partition
    )


def _fit_columns(
    inputs: Inputs, extra_y: Sequence[Column], segments: Segments, options: FitOptions
) -> LineFit[Any]:
    """Fit each column of y in place, as stacking them would cost as much as the fits."""
    inputs = prepare_segments(inputs, segments)
    x = _gather_shared(inputs.x, inputs, segments)
    weights = inputs.weights and _gather_shared(inputs.weights, inputs, segments)
    blocks, reports = [], []
    for y in (inputs.y, *extra_y):
        if y.offsets is not None or y.values.shape != inputs.shape:
            raise make_ragged_error("y")
        block, failures = kernel.compute_arrays(x, y, weights, options, 0, segments=segments)
        blocks.append(block)
        reports.append(failures)
    block = np.stack(blocks, axis=1).swapaxes(1, 2)
    return make_result(block, sum_failures(reports), options, GROUP_LAYOUT)  # type: ignore[no-any-return]
