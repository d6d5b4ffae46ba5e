"""The labels of a batch: group keys, the index of each axis, and lookup by label.

An index is a pandas Index, a KeyIndex, or a list of strings such as the column names of a table.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._input.labels import map_indexes
from .._kernel.records import Array, DataLayout, Labels, Shape
from .indexing import find_item_axes


class KeyIndex:
    """Labels in NumPy arrays, one array for each level.

    It implements the part of the interface of `pandas.Index` that fitline uses, so that group keys
    are labels without pandas.
    """

    dtype = np.dtype(object)

    def __init__(self, levels: Sequence[Array], names: Sequence[Any] = ()) -> None:
        self.levels, self.names = levels, names or [None] * len(levels)

    def __len__(self) -> int:
        return len(self.levels[0])

    def __getitem__(self, positions: Array | slice) -> KeyIndex:
        return KeyIndex([level[positions] for level in self.levels], self.names)

    take = __getitem__

    def __iter__(self) -> Iterator[Any]:
        # tolist() would convert datetime64[ns] to integers.
        levels = [level if level.dtype.kind in "Mm" else level.tolist() for level in self.levels]
        return zip(*levels, strict=True) if len(levels) > 1 else iter(levels[0])

    def equals(self, other: object) -> bool:
        return (
            isinstance(other, KeyIndex)
            and len(self.levels) == len(other.levels)
            and all(map(np.array_equal, self.levels, other.levels, strict=True))
        )

    def get_level_values(self, level: int) -> Array:
        return self.levels[level]

    @cached_property
    def _positions_by_label(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, label in enumerate(self.levels[0].tolist()):
            if isinstance(label, str):
                positions.setdefault(label, []).append(position)
        return positions

    def get_loc(self, label: str) -> int | list[int]:
        """Return the position of a unique label, or all positions of `label` in the first level."""
        positions = self._positions_by_label[label]
        return positions[0] if len(positions) == len(self.levels) == 1 else positions


def make_group_layout(
    keys: Sequence[Array], key_names: Sequence[Any] = (), series_labels: Labels | None = None
) -> DataLayout:
    """Return the layout of fits whose axes are the groups and then the series of y.

    `keys` has one array for each key column. They are copied, because the caller returns them to
    the user. `series_labels` are the labels of y without its row axis.
    """
    index = KeyIndex([level.copy() for level in keys], key_names)
    series = series_labels or Labels((), ())
    labels = Labels((None, None, *series.names), (None, {"by": index}, *series.indexes))
    return DataLayout(lengths=(), labels=labels)


def _select_index(entry: Any, size: int) -> Any:
    """Return the index of length `size` in one entry of `Labels.indexes`, preferring that of y."""
    if isinstance(entry, dict):
        candidates = [entry.get("y"), entry.get("x"), *entry.values()]
    else:
        candidates = [map_indexes(entry, lambda index: index)]
    index = next((index for index in candidates if index is not None and len(index) == size), None)
    return KeyIndex([np.array(index, object)]) if isinstance(index, list) else index


def get_axis_indexes(layout: DataLayout, shape: Shape) -> list[Any]:
    """Return the pandas Index or KeyIndex of each axis of a batch, or None where it has none."""
    labels = layout.get_batch_labels()
    entries = labels.indexes if labels else ()
    return [
        _select_index(entries[axis], size) if axis < len(entries) else None
        for axis, size in enumerate(shape)
    ]


def _is_text(item: Any) -> bool:
    """Return whether an item of a NumPy index is a string or a non-empty sequence of strings."""
    if isinstance(item, str):
        return True
    if isinstance(item, int | slice) or np.ndim(item) != 1:
        return False
    return len(item) > 0 and all(isinstance(label, str) for label in item)


def _find_positions(index: Any, item: Any) -> Any:
    """Return the NumPy index that selects the labels in `item`, or raise KeyError."""
    if index is None:
        raise KeyError(item)
    if isinstance(item, str):
        return index.get_loc(item)
    positions = np.arange(len(index))
    return np.hstack([positions[index.get_loc(label)] for label in item])


def _search_axes(indexes: list[Any], item: Any, axes: Sequence[Any]) -> tuple[int, Any]:
    """Return the one axis among `axes` that has the labels in `item`, and their positions."""
    matches = {}
    for axis in axes:
        try:
            matches[axis] = _find_positions(indexes[axis], item)
        except KeyError, ValueError:  # CFTimeIndex raises ValueError for text that is no date.
            continue
    if not matches:
        raise KeyError(
            f"{item!r} is not among the labels of axes {list(axes)}. Labels come from the columns "
            "or coordinates of y, or from group keys; fits.to_pandas() shows them."
        )
    if len(matches) > 1:
        raise KeyError(
            f"{item!r} is a label of each of the axes {list(matches)}. Select one axis with a "
            f"tuple index, such as fits[{item!r}, :] or fits[:, {item!r}]."
        )
    return matches.popitem()


def resolve_labels(index: Any, layout: DataLayout, shape: Shape) -> Any:
    """Replace the text labels in the `index` of `fits[index]` by positions."""
    if not any(map(_is_text, index if isinstance(index, tuple) else (index,))):
        return index
    indexes, ndim = get_axis_indexes(layout, shape), len(shape)
    if isinstance(index, tuple):
        return tuple(
            _search_axes(indexes, item, [axis])[1] if _is_text(item) else item
            for item, axis in zip(index, find_item_axes(index, ndim), strict=True)
        )
    # The row axis of windows is searched only if it is the only axis: "MAR" also parses as a date.
    series_axes = [axis for axis in range(ndim) if not (layout.keepdims and axis in layout.axes)]
    axis, positions = _search_axes(indexes, index, series_axes or range(ndim))
    return (*[slice(None)] * axis, positions)
