"""The DataLayout of `fits[index]`.

NumPy does the indexing. Each axis of the batch has a probe: an array of the batch's shape that
holds the position along that axis. The indexed probes show how the index maps the axes.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._input.labels import map_indexes
from .._kernel.records import Array, DataLayout, Labels, Shape


class ResultAxis(NamedTuple):
    """One axis of the data after indexing."""

    sources: list[int]  # the axes of the data before indexing that vary along it
    origin: int | None = None  # the only source, if it is the source of no other axis
    positions: Array | None = None  # the selected positions along `origin`


def make_probes(shape: Shape) -> list[Array]:
    """Make the probes. Each has a stride along its own axis only, even if that has length one."""
    probes = []
    for axis, size in enumerate(shape):
        positions = np.arange(size)
        strides = [positions.itemsize if other == axis else 0 for other in range(len(shape))]
        probes.append(np.ndarray(shape, positions.dtype, positions, strides=strides))
    return probes


def _count_indexed_axes(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    array = np.asarray(item)
    return array.ndim if array.dtype == bool else 1


def find_item_axes(items: tuple[Any, ...], ndim: int) -> list[int | None]:
    """Return the first axis to which each item of a tuple index applies, or None for no axis."""
    counts = list(map(_count_indexed_axes, items))
    if sum(counts) > ndim:
        raise IndexError(f"Too many indices for a batch of {ndim} dimensions.")
    axes, axis = [], 0
    for item, count in zip(items, counts, strict=True):
        axes.append(axis if count else None)
        axis += ndim - sum(counts) if item is Ellipsis else count
    return axes


def _varies_along_axis(probe: Array, axis: int, is_view: bool) -> bool:
    if is_view:
        return bool(probe.strides[axis])
    return probe.shape[axis] > 1 and bool(np.diff(probe, axis=axis).any())


def _trace_axes(
    probes: dict[int, Array], items: dict[int, Any], sizes: dict[int, int], is_view: bool
) -> list[ResultAxis]:
    """Find the source of each axis of the result.

    `probes` are the indexed probes, `items` the items of the index and `sizes` the lengths before
    indexing, each by source axis.
    """
    shape = next(iter(probes.values())).shape
    sources = [
        [source for source, probe in probes.items() if _varies_along_axis(probe, axis, is_view)]
        for axis in range(len(shape))
    ]
    # A copy does not show the source of an axis of length 1. It is unmoved if all others are.
    unmoved_sources = [
        [source] for source in probes if not isinstance(items.get(source), int | np.integer)
    ]
    if not is_view and len(sources) == len(unmoved_sources):
        pairs = zip(sources, unmoved_sources, strict=True)
        if all(traced in ([], unmoved) for traced, unmoved in pairs):
            sources = unmoved_sources
    result_axes = []
    for axis, origins in enumerate(sources):
        if len(origins) == 1 and sum(origins[0] in others for others in sources) == 1:
            item = items.get(origins[0], slice(None))
            if 0 in shape and shape[axis] and isinstance(item, slice):  # The probe is empty.
                positions = np.arange(sizes[origins[0]])[item]
            else:
                line = tuple(slice(None if other == axis else 1) for other in range(len(shape)))
                positions = probes[origins[0]][line].reshape(-1)
            result_axes.append(ResultAxis(sources=origins, origin=origins[0], positions=positions))
        else:
            result_axes.append(ResultAxis(sources=origins))
    return result_axes


def _take_labels(positions: Array | None, size: int | None, index: Any) -> Any:
    """Select from `index`, unless it has one label that was broadcast over a longer axis."""
    if positions is None or len(index) != size:
        return None
    return [index[k] for k in positions] if isinstance(index, list) else index.take(positions)


def _index_labels(
    labels: Labels | None, axes: list[ResultAxis], sizes: dict[int, int]
) -> Labels | None:
    if labels is None:
        return None
    labels = labels.select_axes([axis.origin for axis in axes])
    indexes = (
        map_indexes(index, partial(_take_labels, axis.positions, sizes.get(axis.origin)))  # type: ignore[arg-type]
        for index, axis in zip(labels.indexes, axes, strict=True)
    )
    return labels._replace(indexes=tuple(indexes))


def _insert_fitted_axes(
    layout: DataLayout, axes: list[ResultAxis], series_axes: list[int]
) -> list[ResultAxis]:
    """Insert the fitted axes among those of the series. A first or last axis keeps its position."""
    axes = list(axes)
    for fitted in layout.axes:
        if all(fitted > axis for axis in series_axes):
            position = len(axes)
        else:
            position = 0
            for count, axis in enumerate(axes, 1):
                if axis.sources and axis.sources[0] < fitted:
                    position = count
        axes.insert(position, ResultAxis(sources=[fitted], origin=fitted))
    return axes


def _may_move_axes(items: tuple[Any, ...]) -> bool:
    """Return whether an advanced index has several non-slice items, which can transpose axes."""
    return sum(not (isinstance(item, slice) or item is Ellipsis) for item in items) > 1


def _is_prefix(axis: ResultAxis) -> bool:
    assert axis.positions is not None
    return bool((axis.positions == np.arange(len(axis.positions))).all())


def index_layout(layout: DataLayout, probes: list[Array], index: Any) -> DataLayout:
    """Return the layout of fits[index], for data that are indexed in the same way."""
    ndim = len(probes) if layout.keepdims else len(probes) + len(layout.axes)
    series_axes = [axis for axis in range(ndim) if axis not in layout.axes]
    old_axes = range(ndim) if layout.keepdims else series_axes
    sizes = dict(zip(old_axes, probes[0].shape, strict=True))
    indexed_probes = {axis: probe[index] for axis, probe in zip(old_axes, probes, strict=True)}
    first_probe = indexed_probes[old_axes[0]]
    is_view = first_probe.base is probes[0].base
    items = index if isinstance(index, tuple) else (index,)
    items_by_axis = {}
    if not (is_view and first_probe.size):  # Otherwise the strides of the probes suffice.
        pairs = zip(find_item_axes(items, len(probes)), items, strict=True)
        items_by_axis = {old_axes[axis]: item for axis, item in pairs if axis is not None}
    axes = _trace_axes(indexed_probes, items_by_axis, sizes, is_view)

    kept_axes = [position for position, axis in enumerate(axes) if axis.origin in layout.axes]
    # A kept axis could be any axis of length one whose source is unknown.
    is_kept_axis_ambiguous = (
        not is_view
        and layout.keepdims
        and 1 in first_probe.shape
        and not all(a.sources for a in axes)
    )
    if layout.keepdims and len(kept_axes) == len(layout.axes):
        changes: dict[str, Any] = {}
        if layout.windows:
            changes["lengths"] = (first_probe.shape[kept_axes[0]],)
            changes["counted"] = layout.counted and _is_prefix(axes[kept_axes[0]])
    elif is_kept_axis_ambiguous or any(
        source in layout.axes for axis in axes for source in axis.sources
    ):
        return DataLayout(axes=(), counted=layout.counted and not layout.windows)
    else:
        axes = _insert_fitted_axes(layout, axes, series_axes)
        is_interior = any(
            series_axes[0] < fitted < series_axes[-1] for fitted in layout.axes if series_axes
        )
        is_ambiguous = is_interior and not is_view and _may_move_axes(items)
        changes = {"keepdims": False, "mixed": layout.mixed or is_ambiguous}
        if layout.windows:
            changes |= {"windows": False, "lengths": (), "counted": False}
    fitted = tuple(position for position, axis in enumerate(axes) if axis.origin in layout.axes)
    return layout._replace(axes=fitted, labels=_index_labels(layout.labels, axes, sizes), **changes)
