"""Reading x, y and weights as one Inputs."""

from collections.abc import Sequence

import numpy as np

from .._kernel.records import Column
from .adapters import get_adapter
from .column import read_column, read_numbers
from .dates import is_blank, require_times
from .shapes import Inputs
from .types import Data, XKind

NAMES = "x", "y", "weights"
_THROUGH_ORIGIN_KINDS = XKind.DURATIONS, XKind.NOT_DATES


def read_x(x: Data, x_kind: XKind, labelled: bool = True) -> Column | None:
    """Read x, and check that the call accepts its kind. A lazy x is checked block by block."""
    needs_times = x_kind is XKind.TIMES or x_kind is XKind.DURATIONS
    if x is None:
        if needs_times:
            raise TypeError("x_unit needs dates or durations as x, and x is None.")
        return None
    column = read_column(x, "x", labelled)
    kind = column.kind
    if kind == "M" and x_kind in _THROUGH_ORIGIN_KINDS and not is_blank(column):
        raise ValueError(
            "through_origin=True with dates in x would force the line through 1970-01-01. "
            "Subtract the start date from x, and fit the durations."
        )
    if kind in ("M", "m") and x_kind is XKind.NUMBERS:
        raise TypeError(
            "x holds dates or durations, so the slope needs a unit of time: use "
            "fit(x, y, x_unit='D'), or 's', 'h', 'Y' or a timedelta."
        )
    return require_times(column) if needs_times and not column.is_lazy else column


def read_inputs(
    x: Data, y: Data, weights: Data, x_kind: XKind = XKind.NUMBERS, labelled: bool = True
) -> Inputs:
    return Inputs(
        x=read_x(x, x_kind, labelled),
        y=read_numbers(y, "y", labelled),
        weights=None if weights is None else read_numbers(weights, "weights", labelled),
    )


def compute_lazy_columns(
    columns: Sequence[Column | None], names: Sequence[str], by_position: bool = False
) -> list[Column | None]:
    """Compute the lazy columns in one graph, so that the rows of a frame stay paired.

    Columns beyond `names` are keys, whose values remain containers. `by_position` means that the
    rows will also be enumerated, or paired with other data by position.
    """
    for column in columns:
        if column is not None and column.is_lazy:
            return get_adapter(type(column.values)).compute(columns, names, by_position=by_position)
    return list(columns)


def read_separate_columns(
    x: Data, y: Data, weights: Data, x_kind: XKind
) -> tuple[Inputs, list[Column]]:
    """Read the points without copying a table of y into one array.

    The first column of such a table is the y of the points, and the list holds the others.
    """
    table_columns = y if type(y) is np.ndarray else get_adapter(type(y)).get_columns(y)
    if isinstance(table_columns, list) and len(table_columns) > 1:
        first, *other_columns = (read_numbers(column, "y") for column in table_columns)
        points = read_inputs(x, first, weights, x_kind)
        if all(
            c is None or (c.offsets is None and c.values.ndim < 2)
            for c in (*points, *other_columns)
        ) and not any(c.unit for c in (first, *other_columns)):
            return points, other_columns
    return read_inputs(x, y, weights, x_kind), []


def read_in_memory(values: Data, name: str) -> Column:
    column = read_column(values, name)
    return compute_lazy_columns([column], [name])[0] or column
