"""Fits of the columns of a Dask DataFrame: moments for each partition, merged in order."""

from collections.abc import Sequence
from functools import partial
from typing import Any

lazy import pandas as pd

from .._engine.groups import fit_groups as fit_groups_in_memory
from .._engine.keyed import GroupMoments, as_single_group, fit_by_key, merge_by_key, sum_by_key
from .._engine.options import FitOptions
from .._engine.totals import MomentState, compute_state
from .._input.column import read_column, read_numbers
from .._input.keys import Groups, find_groups
from .._input.points import read_inputs
from .._input.shapes import Inputs, broadcast_inputs
from .._input.types import Data
from .._kernel.records import Column, DataLayout
from .._result.linefit import LineFit
from . import partitions
from .internals import is_frame


def _sum_rows(
    options: FitOptions, x: Data, y: Data, weights: Data
) -> tuple[GroupMoments, DataLayout]:
    inputs = broadcast_inputs(read_inputs(x, y, weights, options.x_kind), 0)
    totals = compute_state(inputs, options.workers or 1)
    return as_single_group(totals, inputs.shape[0]), inputs.make_layout(keepdims=False)


def _merge_rows(
    has_implicit_x: bool, parts: list[tuple[GroupMoments, DataLayout]]
) -> tuple[GroupMoments, DataLayout]:
    return merge_by_key([moments for moments, _ in parts], has_implicit_x=has_implicit_x), parts[0][
        1
    ]


def sum_series(points: Inputs, options: FitOptions) -> tuple[MomentState, DataLayout]:
    has_implicit_x = points.x is None
    (_, totals, headers), layout = partitions.reduce(
        [*points],
        partial(_sum_rows, options),
        partial(_merge_rows, has_implicit_x),
        in_order=has_implicit_x,
    )
    return totals._replace(states=totals.states[0]), layout._replace(lengths=(int(headers[0, 0]),))


def _are_distinct_dates(x: Any, by: Sequence[Any]) -> bool:
    has_dates = x.ndim == 1 and read_column(x, "x").values.dtype.kind == "M"
    return has_dates and pd.MultiIndex.from_arrays([x, *by]).is_unique


def _read_arguments(
    options: FitOptions, more_y_count: int, arguments: Sequence[Data]
) -> tuple[Inputs, list[Column], list[Any]]:
    """Read computed arguments: x, y, the weights, further columns of y, and then the keys."""
    x, y, weights, *others = arguments
    extra_y = [read_numbers(column, "y") for column in others[:more_y_count]]
    return read_inputs(x, y, weights, options.x_kind), extra_y, others[more_y_count:]


def collect(
    points: Inputs, options: FitOptions, extra_y: Sequence[Column] = (), by: Sequence[Data] = ()
) -> tuple[Inputs, list[Column], list[Any]]:
    """Bring the frames into memory, in an order that is verified if the fit depends on it.

    Dates define the order of the points, unless some are equal within a group.
    """
    arguments = [*points, *extra_y, *by]
    by_dates = options.ordered and options.x_unit is not None and is_frame(points.x)
    in_order = points.x is None or (options.ordered and not by_dates)
    computed = partitions.collect(arguments, in_order=in_order)
    if by_dates and not _are_distinct_dates(computed[0], computed[len(computed) - len(by) :]):
        computed = partitions.collect(arguments, in_order=True)
    return _read_arguments(options, len(extra_y), computed)


def _build_key_table(by: Sequence[Any], groups: Groups) -> Any:
    """Return a pandas table of the sorted keys, in their own dtypes."""
    keys = (column.take(groups.rows).reset_index(drop=True) for column in by)
    return pd.DataFrame(dict(enumerate(keys)))


def _sum_groups(options: FitOptions, more_y_count: int, *arguments: Data) -> GroupMoments:
    """Sum one partition by key."""
    points, extra_y, by = _read_arguments(options, more_y_count, arguments)
    groups = find_groups(by)
    return sum_by_key(points, extra_y, groups, _build_key_table(by, groups), options.workers or 1)


def fit_groups(
    points: Inputs, extra_y: Sequence[Column], by: Sequence[Data], options: FitOptions
) -> tuple[Groups, LineFit[Any]]:
    if options.ordered:  # The rows of a group can be in any partitions, so all are collected.
        points, extra_y, by = collect(points, options, extra_y, by)
        groups, fits = fit_groups_in_memory(points, extra_y, by, options)
        table = _build_key_table(by, groups)
    else:
        has_implicit_x = points.x is None
        keyed = partitions.reduce(
            [*points, *extra_y, *by],
            partial(_sum_groups, options, len(extra_y)),
            partial(merge_by_key, has_implicit_x=has_implicit_x),
            in_order=has_implicit_x,
        )
        table, fits = keyed.keys, fit_by_key(keyed, options)
    return find_groups([keys for _, keys in table.items()])._replace(table=table), fits
