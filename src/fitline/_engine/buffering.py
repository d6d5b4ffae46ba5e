"""Chunks of few rows, such as the frames of a cube, that are buffered and summed together.

A state takes 21 doubles, so concatenating chunks is cheaper than merging a state for each.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .._input.concatenate import concatenate
from .._input.shapes import Inputs
from .._kernel import kernel
from .._kernel.records import Array, Column, Shape
from .totals import MomentState, sum_moments

BUFFER_BYTES_PER_STATE = 16 * kernel.STATE_SIZE  # This is twice the size of a state.
_BLOCK_BYTES = 1 << 22  # Chunks are concatenated in blocks of this size, which stay in the cache.


def _map_columns(inputs: Inputs, function: Callable[[Array], Array], shape: Shape) -> Inputs:
    """Apply `function` to x, y and the weights. The result has `shape`, with the rows first."""
    return Inputs(
        x=inputs.x.map(function),
        y=inputs.y.map(function),
        weights=inputs.weights and inputs.weights.map(function),
        shape=shape,
        axes=(0,),
    )


def copy_chunk(chunk: Inputs) -> Inputs:
    """Return a chunk that shares no memory with the caller's arrays."""
    return _map_columns(chunk, np.array, chunk.shape)


def concatenate_chunks(chunks: Sequence[Inputs]) -> Inputs:
    """Concatenate chunks along their first axis. Either all have weights or none has."""
    if len(chunks) == 1:
        return chunks[0]

    def concatenate_column(name: str) -> Column:
        parts = [getattr(chunk, name) for chunk in chunks]
        return concatenate(parts, name)._replace(unit=parts[0].unit)

    return Inputs(
        x=concatenate_column("x"),
        y=concatenate_column("y"),
        weights=chunks[0].weights and concatenate_column("weights"),
        shape=(sum(chunk.shape[0] for chunk in chunks), *chunks[0].shape[1:]),
        axes=(0,),
    )


def _slice_series(chunk: Inputs, series: slice) -> Inputs:
    """Slice a chunk along its second axis."""
    shape = (chunk.shape[0], len(range(chunk.shape[1])[series]), *chunk.shape[2:])
    return _map_columns(chunk, lambda a: a[:, series] if a.shape[1] > 1 else a, shape)


def move_rows_first(inputs: Inputs) -> Inputs:
    """Move the fitted axis first, and broadcast every column along it.

    A frame, which has no fitted axis, gets one of length 1.
    """
    axis = inputs.axes[0] if inputs.axes else None
    length = 1 if axis is None else inputs.shape[axis]

    def move_axis(values: Array) -> Array:
        if axis != 0:
            values = values[None] if axis is None else np.moveaxis(values, axis, 0)
        return (
            values
            if len(values) == length
            else np.broadcast_to(values, (length, *values.shape[1:]))
        )

    return _map_columns(inputs, move_axis, (length, *inputs.get_result_shape(keepdims=False)))


def sum_chunks(chunks: Sequence[Inputs]) -> MomentState:
    """Sum non-empty chunks along their first axis, concatenating one block of series at a time."""
    first = chunks[0]
    values_per_index = sum(chunk.shape[0] for chunk in chunks) * math.prod(first.shape[2:])
    step = max(1, _BLOCK_BYTES // (values_per_index * first.y.values.itemsize))
    states = np.empty((*first.shape[1:], kernel.STATE_SIZE))
    for start in range(0, first.shape[1], step):
        block = slice(start, start + step)
        inputs = concatenate_chunks([_slice_series(chunk, block) for chunk in chunks])
        states[block] = sum_moments(inputs)
    return MomentState.from_points(states, inputs)
