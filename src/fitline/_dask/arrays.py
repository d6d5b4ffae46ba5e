"""Fits of Dask arrays: the moments of each block, merged in order along the fitted axes."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from .._engine.engine import compute_series_fields
from .._engine.options import FitOptions, validate_point_order
from .._engine.results import FieldValues, make_result
from .._engine.totals import MomentMetadata, MomentState, compute_state, finish_totals, merge
from .._engine.warnings import sum_failures
from .._input.points import read_x
from .._input.shapes import Inputs
from .._input.types import XKind
from .._kernel import kernel
from .._kernel.records import Array, DataLayout, FailureCounts
from .blocks import STATE_BYTES, Blocks
from .reductions import FAN_IN, Grid, map_grid, reduce_sequentially, reduce_tree

_MAX_TREE_BYTES = 1 << 24  # of the states in one merge of a tree reduction


def _sum_blocks(blocks: Blocks, axes: Sequence[int], options: FitOptions) -> Grid:
    """Return a grid with the MomentState of each block of series."""
    grid = blocks.map(partial(compute_state, workers=options.workers or 1))
    series_count = math.prod(max(blocks.chunks[axis]) for axis in blocks.series_axes)
    fits_tree = FAN_IN * series_count * STATE_BYTES <= _MAX_TREE_BYTES
    for axis in reversed(axes):
        if grid.numblocks[axis] > 1:
            grid = (reduce_tree if fits_tree else reduce_sequentially)(merge, grid, axis)
    return grid


def compute_totals(inputs: Inputs, options: FitOptions) -> MomentState:
    blocks = Blocks(inputs, options.x_kind)
    parts = blocks.compute(_sum_blocks(blocks, inputs.axes, options))
    metadata = reduce(MomentMetadata.merge_with, (part.metadata for part in parts))
    for index, part in enumerate(parts):
        if part.metadata != metadata:  # A merge with empty states converts it to the common tick.
            parts[index] = merge(
                [MomentState(states=np.zeros(part.states.shape), metadata=metadata), part]
            )
    return MomentState(
        states=blocks.concatenate([part.states for part in parts]), metadata=metadata
    )


def resolve_time_unit(inputs: Inputs, options: FitOptions) -> FitOptions:
    """Return the options for a task: with the time unit of x, and by default one thread.

    The time unit of a lazy x follows from its dtype, or else from its first block with a date.
    """
    options = options.replace(workers=options.workers or 1)
    if not inputs.x.is_lazy:
        return options.for_x(inputs.x)
    array: Any = inputs.x.values
    sample = None
    if array.dtype != object:
        sample = read_x(np.zeros(1, array.dtype), options.x_kind)
    elif options.x_unit is not None:
        for block in array.blocks.ravel():
            sample = read_x(block.compute(), options.x_kind)
            if sample is not None and not np.isnat(sample.values).all():
                break
    return options.for_x(sample)


def _fit_block(options: FitOptions, inputs: Inputs) -> tuple[Array, FailureCounts]:
    """Return the kernel's output with the field axis last, and the failures, without warning."""
    options = options.for_x(inputs.x).replace(keepdims=False)
    x, y, weights = inputs
    block, failures = kernel.compute_arrays(x, y, weights, options, inputs.axes)
    return np.moveaxis(block, 0, -1), failures


def fit_in_order(inputs: Inputs, options: FitOptions) -> Any:
    """Fit whole series, for the `errors` that depend on the order of the points."""
    validate_point_order(options, inputs.axes)
    options, shape = resolve_time_unit(inputs, options), inputs.get_result_shape(options.keepdims)
    blocks = Blocks(inputs, options.x_kind, whole_series=True)
    parts = blocks.compute(blocks.map(partial(_fit_block, options)))
    block = np.moveaxis(blocks.concatenate([fields for fields, _ in parts]), -1, 0)
    failures = sum_failures(failures for _, failures in parts)
    layout = inputs.make_layout(options.keepdims)
    return make_result(block.reshape(len(block), *shape).copy(), failures, options, layout)


def _compute_fields(options: FitOptions, totals: MomentState) -> FieldValues:
    return finish_totals(totals, options, DataLayout())._get_stored_fields()  # type: ignore[no-any-return]


def compute_requested_fields(inputs: Inputs, options: FitOptions) -> tuple[FieldValues, FitOptions]:
    options = resolve_time_unit(inputs, options)
    blocks = Blocks(inputs, options.x_kind, whole_series=options.ordered)
    if all(len(blocks.chunks[axis]) == 1 for axis in inputs.axes):
        grid = blocks.map(partial(compute_series_fields, options))
    else:
        grid = map_grid(
            partial(_compute_fields, options), _sum_blocks(blocks, inputs.axes, options)
        )
    return blocks.split_fields(grid, options.fields, blocks.series_axes), options


def map_series(
    function: Callable[[Inputs], FieldValues],
    inputs: Inputs,
    names: Sequence[str],
    x_kind: XKind,
) -> FieldValues:
    blocks = Blocks(inputs, x_kind, whole_series=True)
    return blocks.split_fields(blocks.map(function), names, blocks.axes)
