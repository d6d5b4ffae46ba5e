"""Reductions of grids: Dask arrays with one Python object, such as a partial result, per block."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from dask.array.blockwise import blockwise
from dask.array.core import Array as DaskArray
from dask.highlevelgraph import HighLevelGraph

from .._kernel.records import Array
from .internals import reduction

type Grid = Any
type Merge[T] = Callable[[list[T]], T]  # It merges adjacent partial results, in order.

FAN_IN = 16


def create_name(prefix: str) -> str:
    return f"{prefix}-{uuid4().hex}"


def create_grid(graph: dict[Any, Any], keys: Sequence[Any]) -> Grid:
    """Return a 1-D grid whose blocks are the results of `keys` in `graph`."""
    name = create_name("partition")
    aliases = {(name, index): key for index, key in enumerate(keys)}
    return DaskArray(graph | aliases, name, ((1,) * len(keys),), dtype=object)


def map_grid(function: Callable[[Any], Any], grid: Grid) -> Grid:
    axes = tuple(range(grid.ndim))
    return blockwise(function, axes, grid, axes, meta=np.empty((0,) * grid.ndim, object))


def _return_block(block: Any, **reduction_options: Any) -> Any:
    return block


def _merge_blocks(merge: Merge[Any], blocks: list[Any], **reduction_options: Any) -> Any:
    return merge(blocks)


def reduce_tree(merge: Merge[Any], grid: Grid, axis: int = 0) -> Grid:
    """Reduce `axis` to one block, calling `merge` on up to FAN_IN adjacent blocks in order."""
    return reduction(
        grid,
        _return_block,
        partial(_merge_blocks, merge),
        axis,
        keepdims=True,
        dtype=object,
        split_every=FAN_IN,
        name="merge",
        concatenate=False,
        meta=np.empty((0,) * grid.ndim, object),
    )


def reduce_sequentially(merge: Merge[Any], grid: Grid, axis: int) -> Grid:
    """Reduce `axis` to one block by a left fold.

    That keeps one partial result in memory, where Dask's tree keeps some for each of its levels.
    """
    name = create_name("merge")
    layer: dict[Any, Any] = {}
    for index in np.ndindex(grid.numblocks):
        previous = name, *index[:axis], index[axis] - 1, *index[axis + 1 :]
        block = grid.name, *index
        layer[name, *index] = (merge, [previous, block]) if index[axis] else block
    graph = HighLevelGraph.from_collections(name, layer, [grid])
    return DaskArray(graph, name, grid.chunks, dtype=object).blocks[*[slice(None)] * axis, -1]


def _wrap_in_array(ndim: int, block: Any) -> Array:
    return np.fromiter([block], object).reshape((1,) * ndim)


def compute_grids(*grids: Grid, optimize: bool) -> tuple[Array, ...]:
    """Compute the grids in one graph, each to a NumPy array of its objects."""
    arrays = (map_grid(partial(_wrap_in_array, grid.ndim), grid) for grid in grids)
    return tuple(dask.compute(*arrays, optimize_graph=optimize))
