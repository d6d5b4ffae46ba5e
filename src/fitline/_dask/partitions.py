"""The partitions of a frame's columns, with the checks that their rows are paired and in order.

A shuffle leaves rows in an order that differs from run to run. So columns are only ever computed
together, in one graph, and their rows are counted or paired with other data only if their order
can be verified.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import Any

lazy import pandas as pd

from .._kernel.records import Column
from . import internals
from .internals import is_frame
from .reductions import Grid, Merge, compute_grids, create_grid, map_grid, reduce_tree

MISALIGNED_MESSAGE = (
    "Cannot verify that the rows are aligned. On Dask, x, y, by and weights must be columns of one "
    "DataFrame, with the same partitions. Join them into one frame first; and persist that frame, "
    "not its columns one by one."
)
_UNORDERED_MESSAGE = (
    "Cannot verify that the row order of the Dask DataFrame is deterministic: a merge or another "
    "shuffle changes it between runs. The order is needed for x=None, for errors='ar1' or 'hac', "
    "and to pair rows with other data. Add the other column to the frame, sort the frame by keys "
    "that have no ties, or call .compute() on it."
)


def _is_index(frame: Any) -> bool:
    return type(frame).__name__ == "Index"


def _has_labels(frame: Any) -> bool:
    """Return whether the index labels the rows.

    A merge only renumbers its rows, with an index that has neither divisions nor a name.
    """
    return frame.known_divisions or None not in internals.get_meta(frame).index.names


def _align_partitions(frames: Sequence[Any]) -> list[Any]:
    divisions = frames[0].divisions
    bounds = {(frame.divisions[0], frame.divisions[-1]) for frame in frames}
    if frames[0].known_divisions and len(bounds) == 1:
        frames = [
            frame if frame.divisions == divisions else frame.repartition(divisions=divisions)
            for frame in frames
        ]
    if len({frame.npartitions for frame in frames}) > 1:
        raise ValueError(MISALIGNED_MESSAGE)
    return list(frames)


def _check_alignment(
    names: dict[int, Any], value_positions: dict[int, int], origins_differ: bool, *parts: Any
) -> Any:
    """Check that the parts share an index and are the columns of those `names`, and return them.

    An Index arrives as its frame's index, and `value_positions` maps it to its own values.
    If `origins_differ`, the index must also be unique.
    """
    columns = list(parts[: len(parts) - len(value_positions)])
    index = columns[0].index
    if not all(index.equals(part.index) for part in columns) or (
        origins_differ and not index.is_unique
    ):
        raise ValueError(MISALIGNED_MESSAGE)
    for position, name in names.items():
        if columns[position].name != name:
            raise ValueError(
                f"Dask computed the column {columns[position].name!r} instead of {name!r}. Call "
                ".persist() or .compute() on the frame first."
            )
    for position, value_position in value_positions.items():
        columns[position] = parts[value_position].set_axis(index)
    return tuple(columns)


def _zip_partitions(frames: Sequence[Any]) -> Grid:
    """Return a grid with a tuple for each partition, which holds that part of every frame."""
    indexes = {k: frame.to_series() for k, frame in enumerate(frames) if _is_index(frame)}
    columns = [internals.find_source_index(f).to_series() if _is_index(f) else f for f in frames]
    origins_differ = len(set(map(internals.find_row_origins, frames))) > 1
    if origins_differ and not all(map(_has_labels, columns)):
        raise ValueError(MISALIGNED_MESSAGE)
    names = {k: frame.name for k, frame in enumerate(frames) if internals.is_named_column(frame)}
    value_positions = {k: len(frames) + i for i, k in enumerate(indexes)}
    check = partial(_check_alignment, names, value_positions, origins_differ)
    columns = _align_partitions([*columns, *indexes.values()])
    return create_grid(*internals.build_partition_graph(check, columns))


def _get_index_bounds(parts: tuple[Any, ...]) -> list[Any]:
    index = parts[0].index
    if not (index.is_monotonic_increasing and index.is_unique):
        raise ValueError(_UNORDERED_MESSAGE)
    return [index[0], index[-1]] if len(index) else []


def _merge_index_bounds(all_bounds: list[list[Any]]) -> list[Any]:
    bounds = list(filter(None, all_bounds))
    if not all(left[-1] < right[0] for left, right in pairwise(bounds)):
        raise ValueError(_UNORDERED_MESSAGE)
    return [bounds[0][0], bounds[-1][-1]] if bounds else []


def _has_ties(keys: Any) -> bool:
    """Return whether the keys of a sort repeat. Equal ones are in one partition, in any order."""
    return reduce([keys], lambda part: bool(part.duplicated().any()), any)


def _call_with_partitions[T](
    function: Callable[..., T], arguments: Sequence[Any], parts: tuple[Any, ...]
) -> T:
    remaining = iter(parts)
    return function(*(next(remaining) if item is Ellipsis else item for item in arguments))


def reduce[T](
    arguments: Sequence[Any],
    function: Callable[..., T],
    merge: Merge[T],
    *,
    in_order: bool = False,
) -> T:
    """Call the function with each partition in place of the frames, and merge what it returns.

    With `in_order`, raise unless the row order is verified: by the frame's expressions, or by known
    divisions and a strictly increasing index.
    """
    frames: list[Any] = [
        item.values if isinstance(item, Column) else item for item in filter(is_frame, arguments)
    ]
    partitions, checks = _zip_partitions(frames), []
    sorts = internals.find_sort_keys(frames[0]) if in_order else []
    if sorts != [] and frames[0].known_divisions:
        checks.append(reduce_tree(_merge_index_bounds, map_grid(_get_index_bounds, partitions)))
    elif sorts is None or any(map(_has_ties, sorts)):
        raise ValueError(_UNORDERED_MESSAGE)
    template = [Ellipsis if is_frame(item) else item for item in arguments]
    call = partial(_call_with_partitions, function, template)
    total = reduce_tree(merge, map_grid(call, partitions))
    # A cluster identifies the tasks of a shuffle by their keys, which the optimizer would change.
    result: T = compute_grids(total, *checks, optimize=False)[0].item()
    return result


def collect(arguments: Sequence[Any], *, in_order: bool) -> list[Any]:
    """Return the Columns or Series with each frame computed to one of pandas.

    With any other argument but a scalar, the row order must be verified, as with `in_order`.
    """
    frames = list(filter(is_frame, arguments))
    if not frames:
        return list(arguments)
    in_order |= any(
        item is not None and not is_frame(item) and item.values.ndim for item in arguments
    )
    rows = reduce(frames, lambda *parts: [parts], lambda lists: [*chain(*lists)], in_order=in_order)
    columns = map(pd.concat, zip(*rows, strict=True))
    return [next(columns) if is_frame(item) else item for item in arguments]
