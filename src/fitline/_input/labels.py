"""Label validation. Arguments pair by position, and are rejected if their labels disagree.

Along a fitted axis, all arguments that have an index must have the same one. Along a batch axis,
the series names of two arguments must be equal or disjoint, as for the columns of x and of y.
Series names are stored in a dict by argument, so that a later chunk, or an argument of a method,
is compared with the names of the same argument.
"""

import re
from collections.abc import Container, Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

from .._kernel.records import Column, Labels, Shape
from .objects import is_missing

_XARRAY_DEFAULT_NAME = re.compile(r"dim_\d+")
_BLOCK_SIZE = 4096  # Unequal indexes are searched for a difference in blocks of this size.
_NO_LABELS = Labels(names=(None,), indexes=(None,))


class RowIndexes(NamedTuple):
    """The index of each row of a list of Series, where the rows do not all share one."""

    rows: list[Any]


def convert_to_text(index: Any) -> list[str]:
    return [str(label) for label in index]


def _convert_to_list(index: Any, as_strings: bool) -> list[Any]:
    if as_strings:
        return convert_to_text(index)
    return [None if is_missing(label) else label for label in index]


def _are_equal(left: Any, right: Any) -> bool:
    if isinstance(left, list) or isinstance(right, list):
        return False
    if left.equals(right):
        return True
    are_dates = left.dtype.kind == right.dtype.kind == "M"  # Their time zones may differ.
    return bool(are_dates and len(left) == len(right) and (left == right).all())


def _describe_difference(left: Any, right: Any) -> str:
    """Describe the first difference between two indexes, or return "" if they are equal.

    An index is a pandas Index or a list. Lists hold column names, or labels that were serialized
    as text, so they are compared as text.
    """
    if left is right or left is None or right is None:
        return ""
    if isinstance(left, RowIndexes) or isinstance(right, RowIndexes):
        return _describe_row_difference(left, right)
    if getattr(left, "nlevels", 1) > 1:
        levels = list(left.names), list(getattr(right, "names", ()))
        if levels[0] != levels[1] and set(levels[0]) == set(levels[1]):
            return f"one has the levels {levels[0]} and the other {levels[1]}"
    if _are_equal(left, right):
        return ""
    as_strings = isinstance(left, list) or isinstance(right, list)
    for start in range(0, min(len(left), len(right)), _BLOCK_SIZE):
        blocks = left[start : start + _BLOCK_SIZE], right[start : start + _BLOCK_SIZE]
        if _are_equal(*blocks):
            continue
        pairs = zip(*(_convert_to_list(block, as_strings) for block in blocks), strict=False)
        for position, (left_label, right_label) in enumerate(pairs, start):
            if left_label != right_label:
                return (
                    f"at position {position}, one has {left_label!r} and the other {right_label!r}"
                )
    if len(left) != len(right):
        return f"one has {len(left)} labels and the other {len(right)}"
    return ""


def _describe_row_difference(left: Any, right: Any) -> str:
    if not isinstance(left, RowIndexes):
        left, right = right, left
    others = right.rows if isinstance(right, RowIndexes) else [right] * len(left.rows)
    for row, pair in enumerate(zip(left.rows, others, strict=False)):
        if difference := _describe_difference(*pair):
            return f"in row {row}, {difference}"
    return ""


def _create_label_error(subject: str, difference: str) -> ValueError:
    return ValueError(
        f"{subject} have different labels: {difference}. To pair by label, align them first, as "
        "with x.align(y, join='inner') or .reindex(...). To pair by position, drop the labels "
        "with .to_numpy(); for a lag, use .shift()."
    )


def create_dimension_error(subject: str) -> ValueError:
    return ValueError(
        f"{subject} have the same dimensions in a different order. To pair by label, use "
        ".transpose(...) or fitline.xarray. To pair by position, drop the labels with .to_numpy()."
    )


def _validate_series_names(known: dict[str, Any], argument: str, names: Any, subject: str) -> None:
    """Accept `names` if they equal known ones, or belong to a new argument and are disjoint."""
    candidates = {key: index for key, index in known.items() if len(index) == len(names)}
    differences = {key: _describe_difference(names, index) for key, index in candidates.items()}
    if not all(differences.values()):
        return
    for key, index in candidates.items():
        as_strings = isinstance(index, list) or isinstance(names, list)
        if key == argument or not set(_convert_to_list(index, as_strings)).isdisjoint(
            _convert_to_list(names, as_strings)
        ):
            raise _create_label_error(subject, differences[key])


def _join_indexes(left: Any, right: Any, subject: str) -> Any:
    if left is None or right is None:
        return right if left is None else left
    if not (isinstance(left, dict) or isinstance(right, dict)):
        if difference := _describe_difference(right, left):  # `subject` names `right` first.
            raise _create_label_error(subject, difference)
        return left
    known, new = (side if isinstance(side, dict) else {"y": side} for side in (left, right))
    # Pickles before format 3 do not record the argument that the names belong to.
    if isinstance(left, list) and not all(
        _describe_difference(left, names) for names in new.values()
    ):
        return new
    for argument, names in new.items():
        _validate_series_names(known, argument, names, subject)
    return new | known


def has_dimension(labels: Labels | None, name: Any) -> bool:
    """Return whether one of the axes is a dimension called `name`."""
    return bool(
        labels and name in labels.names and name and not _XARRAY_DEFAULT_NAME.fullmatch(str(name))
    )


def _join_names(left: Labels, right: Labels, subject: str) -> tuple[Any, ...]:
    if left.names == right.names:
        return left.names
    for left_name, name in zip(left.names, right.names, strict=True):
        is_moved = name is not None and name != left_name and name in left.names
        if is_moved and not (
            _XARRAY_DEFAULT_NAME.fullmatch(str(name)) and None in (*left.names, *right.names)
        ):
            raise create_dimension_error(subject)
    return tuple(b if a is None else a for a, b in zip(left.names, right.names, strict=True))


def join_labels(left: Labels | None, right: Labels | None, subject: str) -> Labels | None:
    """Validate two Labels of the same axes against each other, and return their union."""
    if left is None or right is None:
        return left or right
    names = _join_names(left, right, subject)
    indexes = tuple(map(_join_indexes, left.indexes, right.indexes, repeat(subject)))
    return Labels(names=names, indexes=indexes)


def join_chunk_labels(left: Labels | None, right: Labels | None) -> Labels | None:
    """Join the labels of two chunks of a stream, where each argument must keep its own names."""
    if left is not None and right is not None:
        for known, new in zip(left.indexes, right.indexes, strict=True):
            if isinstance(known, dict) and isinstance(new, dict):
                for argument in known:
                    if argument in new and len(known[argument]) == len(new[argument]):
                        _join_indexes(known[argument], new[argument], "These chunks")
    return join_labels(left, right, "These chunks")


def pad_labels(labels: Labels | None, first: int, ndim: int) -> Labels | None:
    """Pad the labels of a container whose axes start at `first` among `ndim`."""
    if labels is None or len(labels.names) == ndim:
        return labels
    count = len(labels.names)
    return labels.select_axes([*[None] * first, *range(count), *[None] * (ndim - first - count)])


def add_labels(
    known: Labels | None, labels: Labels | None, *, argument: str, series_axes: Container[int]
) -> Labels | None:
    """Join the padded `labels` of one more argument to the `known` ones."""
    if labels is not None and series_axes:
        indexes = list(labels.indexes)
        for axis, index in enumerate(indexes):
            if axis not in series_axes or index is None:
                continue
            if isinstance(index, RowIndexes):  # Then the rows are paired with each other.
                first = next(row for row in index.rows if row is not None)
                raise _create_label_error(
                    f"The rows of {argument}", _describe_difference(first, index)
                )
            if isinstance(index, dict):  # The argument is a batch of fits, with names of its own.
                indexes[axis] = {f"{argument}.{key}": names for key, names in index.items()}
            else:
                indexes[axis] = {argument: index}
        labels = Labels(names=labels.names, indexes=tuple(indexes))
    return join_labels(known, labels, f"{argument} and the other data")


def broadcast_labels(
    columns: Mapping[str, Column],
    shapes: Mapping[str, Shape],
    ndim: int,
    axes: Sequence[int],
) -> Labels | None:
    """Validate and merge the labels of arguments that broadcast to `ndim` axes.

    The mappings are by argument name. `shapes` include any trailing axes of length 1, and
    `axes` are the fitted axes.
    """
    merged, is_one_series = None, ndim == 1 and axes
    for name in columns:
        labels = columns[name].labels
        if labels is None:
            continue
        if is_one_series and labels.names == (None,):  # This is a fast path for pandas Series.
            if merged is None:
                merged = labels
                continue
            (left,), (right,) = merged.indexes, labels.indexes
            if hasattr(left, "equals") and not hasattr(left, "levels") and left.equals(right):
                continue
        first = ndim - len(shapes[name])
        series_axes = [axis for axis in range(ndim) if axis not in axes]
        if len(axes) > 1:  # A column that is broadcast over a pooled table has a name, no index.
            series_axes += [first + axis for axis, size in enumerate(shapes[name]) if size == 1]
        labels = pad_labels(labels, first, ndim)
        merged = add_labels(merged, labels, argument=name, series_axes=series_axes)
    return merged


def validate_flattened_labels(columns: dict[str, Column]) -> None:
    """Validate arguments of different shapes that are each flattened, as `axis=None` does."""
    known = None
    for name, column in columns.items():
        if column.labels is None:
            continue
        long_axes = [axis for axis, size in enumerate(column.values.shape) if size != 1]
        labels = column.labels.select_axes(long_axes)
        if known is None or len(known.names) == len(labels.names):
            known = add_labels(known, labels, argument=name, series_axes=())
        elif all(any(index is not None for index in side.indexes) for side in (known, labels)):
            raise _create_label_error(
                f"{name} and the other data", "their indexes are on different axes"
            )


def drop_fitted_indexes(labels: Labels | None, axes: Sequence[int]) -> Labels | None:
    """Drop the indexes along the fitted axes, which new points need not share."""
    if labels is None:
        return None
    if labels.names == _NO_LABELS.names and axes:  # This is a fast path for pandas Series.
        return _NO_LABELS
    indexes = [*labels.indexes]
    for axis in axes:
        indexes[axis] = None
    return Labels(labels.names, tuple(indexes))


def stack_labels(rows: Sequence[Column], name: str) -> Labels | None:
    """Return the labels of a list of containers. The list itself is the first axis."""
    labelled = [row.labels for row in rows if row.labels]
    if not labelled:
        return None
    names, indexes = labelled[0].names, []
    for labels in labelled:
        names = _join_names(labels._replace(names=names), labels, f"The rows of {name}")
    for axis in range(len(names)):
        row_indexes = RowIndexes([row.labels and row.labels.indexes[axis] for row in rows])
        first = next((index for index in row_indexes.rows if index is not None), None)
        indexes.append(row_indexes if _describe_difference(first, row_indexes) else first)
    return Labels(names=(None, *names), indexes=(None, *indexes))


def map_indexes(index: Any, function: Any) -> Any:
    """Apply `function` to the entry of Labels for one axis: None, an index, or names by argument.

    RowIndexes cannot be sliced or serialized, so they become None.
    """
    if isinstance(index, dict):
        results = {argument: function(names) for argument, names in index.items()}
        return {argument: names for argument, names in results.items() if names is not None}
    return None if index is None or isinstance(index, RowIndexes) else function(index)
