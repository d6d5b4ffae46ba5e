"""Dask arrays and in-memory arrays, chunked alike and mapped block by block."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from dask.array.blockwise import blockwise
from dask.array.core import from_array, normalize_chunks, slices_from_chunks, unify_chunks
from dask.array.creation import arange

from .._engine.results import FieldValues
from .._input.column import read_column
from .._input.points import NAMES, read_inputs
from .._input.shapes import Inputs
from .._input.types import XKind
from .._kernel import kernel
from .._kernel.records import Array, Column, Shape
from .internals import find_source_frames
from .reductions import Grid, compute_grids, create_name

type Chunks = tuple[tuple[int, ...], ...]

STATE_BYTES = 8 * kernel.STATE_SIZE


def check_array_pairing(arrays: Iterable[Any], *, by_position: bool) -> bool:
    """Return whether any array comes from a frame. Raise unless it pairs only with its slices."""
    sources = {find_source_frames(array) for array in arrays if array.size != 1}
    frames = frozenset[str]().union(*sources)
    if frames and (by_position or len(frames) > 1 or len(sources) > 1):
        raise ValueError(
            "Cannot verify that the row order of a Dask array made from a DataFrame is "
            "deterministic: a merge or another shuffle changes it between runs. Pass the Series "
            "themselves, without .values or .to_dask_array()."
        )
    return bool(frames)


def _coalesce_chunks(sizes: Sequence[int], max_size: int) -> tuple[int, ...]:
    """Merge adjacent chunks while their total size is at most `max_size`."""
    merged = [sizes[0]]
    for size in sizes[1:]:
        if merged[-1] + size <= max_size:
            merged[-1] += size
        else:
            merged.append(size)
    return tuple(merged)


def _choose_chunks(inputs: Inputs, lazy_arrays: Sequence[Any], whole_series: bool) -> Chunks:
    axes = tuple(range(len(inputs.shape)))
    common, _ = unify_chunks(*(item for array in lazy_arrays for item in (array, axes)), warn=False)
    # An axis that only in-memory arrays span is one chunk.
    chunks = [
        common[a] if sum(common[a]) == size else (size,) for a, size in enumerate(inputs.shape)
    ]
    if all(len(chunks[axis]) == 1 for axis in inputs.axes):
        return tuple(chunks)
    if whole_series:
        target = tuple(-1 if axis in inputs.axes else "auto" for axis in axes)
        return tuple(normalize_chunks(target, inputs.shape, dtype=float, previous_chunks=chunks))
    if len(inputs.axes) == 1 < len(axes):  # The states of a thin chunk would outweigh its data.
        (axis,) = inputs.axes
        point_bytes = sum(a.dtype.itemsize for a in lazy_arrays if a.size > inputs.shape[axis])
        chunks[axis] = _coalesce_chunks(chunks[axis], STATE_BYTES // max(point_bytes, 4))
    return tuple(chunks)


def _split_column(column: Column, common_chunks: Chunks) -> Any:
    """Return a lazy column's values rechunked, or a Dask array of an in-memory column's slices."""
    values: Any = column.values
    chunks = tuple(c if n != 1 else (1,) for n, c in zip(values.shape, common_chunks, strict=True))
    if column.is_lazy:
        return values.rechunk(chunks)
    column = column._replace(labels=None)
    slices = np.fromiter((column.map(itemgetter(s)) for s in slices_from_chunks(chunks)), object)
    return from_array(slices.reshape([len(sizes) for sizes in chunks]), chunks=1, name=False)


def _call_on_block(
    function: Callable[[Inputs], Any],
    lazy_units: Sequence[str | None],
    x_kind: XKind,
    axes: Shape,
    *blocks: Any,
) -> Any:
    """Call `function` on one block of x, y and any weights. An in-memory column's unit is None."""
    columns: list[Column | None] = [None, None, None]
    for index, (block, unit) in enumerate(zip(blocks, lazy_units, strict=True)):
        column = block.item() if unit is None else read_column(block, NAMES[index])
        columns[index] = column._replace(unit=column.unit or unit or "")
    points = read_inputs(columns[0], columns[1], columns[2], x_kind)
    assert points.x is not None
    shape = np.broadcast_shapes(*(column.values.shape for column in points if column))
    return function(Inputs(x=points.x, y=points.y, weights=points.weights, shape=shape, axes=axes))


def _get_field(name: str, fields: Any) -> Array:
    while isinstance(fields, list):  # blockwise nests a list for each axis that it drops.
        (fields,) = fields
    return np.asarray(fields[name])


class Blocks:
    """The inputs in common chunks. With `whole_series`, each fitted axis is a single chunk."""

    def __init__(self, inputs: Inputs, x_kind: XKind, *, whole_series: bool = False) -> None:
        columns = [column for column in inputs if column is not None]
        lazy_arrays = [column.values for column in columns if column.is_lazy]
        has_eager_array = any(not column.is_lazy and column.values.size != 1 for column in columns)
        self.is_from_frame = check_array_pairing(
            lazy_arrays, by_position=whole_series or has_eager_array
        )
        self.chunks = _choose_chunks(inputs, lazy_arrays, whole_series)
        self.axes = tuple(range(len(inputs.shape)))
        self.series_axes = tuple(axis for axis in self.axes if axis not in inputs.axes)
        if inputs.has_implicit_x:
            shape = inputs.x.values.shape
            positions = arange(inputs.x.values.size, chunks=(self.chunks[np.argmax(shape)],))
            columns[0] = Column(positions.reshape(shape))
        self._arrays = [_split_column(column, self.chunks) for column in columns]
        lazy_units = [column.unit if column.is_lazy else None for column in columns]
        self._block_arguments = lazy_units, x_kind, inputs.axes

    def map(self, function: Callable[[Inputs], Any]) -> Grid:
        """Return the grid of the results of `function` on the Inputs of each block."""
        return blockwise(
            partial(_call_on_block, function, *self._block_arguments),
            self.axes,
            *(item for array in self._arrays for item in (array, self.axes)),
            name=create_name("fitline"),
            align_arrays=False,
            adjust_chunks=dict.fromkeys(self.axes, 1),
            meta=np.empty((0,) * len(self.axes), object),
        )

    def compute(self, grid: Grid) -> list[Any]:
        """Compute the blocks of `grid`, in C order.

        The optimizer lets a slice read only its part of a file. It is off for an array that came
        from a frame, since a cluster identifies the tasks of a shuffle by their keys.
        """
        return list(compute_grids(grid, optimize=not self.is_from_frame)[0].flat)

    def concatenate(self, parts: Sequence[Array]) -> Array:
        """Join one array per block of series. Each has the series axes, and one more at the end."""
        chunks = tuple(self.chunks[axis] for axis in self.series_axes)
        result = np.empty((*map(sum, chunks), parts[0].shape[-1]))
        for slices, part in zip(slices_from_chunks(chunks), parts, strict=True):
            result[slices] = part
        return result

    def split_fields(self, grid: Grid, names: Sequence[str], axes: Shape) -> FieldValues:
        """Turn a grid of FieldValues into one Dask array per name, which has only `axes`."""
        options = {
            "adjust_chunks": {axis: self.chunks[axis] for axis in axes},
            "meta": np.empty((0,) * len(axes)),
        }
        return {
            name: blockwise(partial(_get_field, name), axes, grid, self.axes, token=name, **options)
            for name in names
        }
