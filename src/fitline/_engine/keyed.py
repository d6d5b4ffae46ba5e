"""Moments by key: summed for some rows, merged with those of other rows, and finished.

This serves the partitions of a Dask frame, the batches of a table, and the accumulators.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._input.adapters import get_adapter
from .._input.keys import Groups, create_single_group, find_groups
from .._input.shapes import Inputs
from .._input.types import Data
from .._kernel import kernel
from .._kernel.records import Array, Column, DataLayout, Shape
from .._kernel.rows import count_group_rows
from .._result.linefit import LineFit
from .._result.predictions import evaluate, make_line
from .groups import GROUP_LAYOUT, broadcast_grouped_inputs, partition_rows
from .options import FitOptions
from .totals import WEIGHT_EXPONENT, MomentState, finish_totals, merge_metadata, sum_moments

HEADER_TIME, HEADER_X = 1, 3  # These are indices in a header, as in _kernel/streams/slots.pxi.


class GroupMoments(NamedTuple):
    """The slots of some groups. Each attribute runs over the groups."""

    keys: Data  # A table of some library, or a tuple of columns. With () there is one group.
    totals: MomentState
    headers: Array  # the number of rows; with a half-life, then the newest row's time and x


def create_slots(count: int, shape: Shape, *, decays: bool = False) -> tuple[Array, Array]:
    """Return the states and the headers of `count` empty slots, whose series have that shape."""
    header_size = HEADER_X + 2 * math.prod(shape) if decays else HEADER_TIME
    return np.zeros((count, *shape, kernel.STATE_SIZE)), np.zeros((count, header_size))


def as_single_group(totals: MomentState, row_count: int) -> GroupMoments:
    headers = np.array(row_count, np.float64, ndmin=2)
    return GroupMoments((), MomentState(totals.states[None], totals.metadata), headers)


def sum_by_key(
    points: Inputs, extra_y: Sequence[Column], groups: Groups, keys: Data, workers: int
) -> GroupMoments:
    """Sum the rows of each group. `keys` holds the sorted keys of the groups.

    With `extra_y`, y is the first of several columns, and the states have an axis for them.
    """
    group_count, columns = len(groups.order), []
    for y in (points.y, *extra_y):
        inputs = broadcast_grouped_inputs(Inputs(points.x, y, points.weights), groups)
        inputs, partition = partition_rows(inputs, groups)
        columns.append(sum_moments(inputs, workers, **partition))
    totals = MomentState.from_points(np.stack(columns, axis=1) if extra_y else columns[0], points)
    headers = np.zeros((group_count, 1))
    if points.x is None:  # Without a half-life, nothing else needs the number of rows.
        headers[:, 0] = count_group_rows(groups.codes, group_count)[groups.order]
    return GroupMoments(keys, totals, headers)


def group_table(table: Data, names: Sequence[Any]) -> tuple[Groups, Data]:
    """Group the rows of a table by the named columns. Also return a table of the sorted keys."""
    adapter = get_adapter(type(table))
    groups = find_groups([part for name in names for part in adapter.get_key_parts(table[name])])
    return groups, adapter.take(table, list(names), groups.rows, {})


def merge_by_key(parts: Sequence[GroupMoments], *, has_implicit_x: bool) -> GroupMoments:
    """Merge the groups of equal keys in the order of the parts, whose keys are tables or ().

    With `has_implicit_x`, x was None, and its positions continue from each part to the next.
    """
    parts = [part for part in parts if len(part.headers)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    groups, keys = create_single_group(len(parts)), parts[0].keys
    if type(keys) is not tuple:
        adapter = get_adapter(type(keys))
        table = adapter.concatenate([part.keys for part in parts])
        groups, keys = group_table(table, adapter.get_names(keys) or [])
    metadata, factors = merge_metadata([part.totals for part in parts])
    states, headers = create_slots(len(groups.order), parts[0].totals.states.shape[1:-1])
    indices = np.split(
        groups.compute_ranks(), np.cumsum([len(part.headers) for part in parts[:-1]])
    )
    for part, part_indices, factor in zip(parts, indices, factors, strict=True):
        kernel.merge_groups(
            states, headers, part.totals.states, part.headers, part_indices, factor, has_implicit_x
        )
    return GroupMoments(keys, MomentState(states, metadata), headers)


def fit_by_key(
    moments: GroupMoments,
    options: FitOptions,
    layout: DataLayout = GROUP_LAYOUT,
    *,
    single: bool = False,
) -> LineFit[Any]:
    """Finish the fit of each group. With `single`, the result has no axis for its one group."""
    totals, index = moments.totals, 0 if single else slice(None)
    totals = totals._replace(states=totals.states[index])
    if not options.exponential:
        return finish_totals(totals, options, layout)  # type: ignore[no-any-return]
    totals.states[..., WEIGHT_EXPONENT] = 0  # No field of `fit_ewm` depends on it.
    names = tuple(name for name in options.fields if name != "fitted")
    fits = finish_totals(totals, options.replace(fields=names), layout)
    newest_x = moments.headers[index, HEADER_X:].reshape(*totals.states.shape[:-1], 2)
    line = make_line(fits)
    fitted = evaluate(Column(newest_x[..., 0]), line._replace(x_low=line.x_low - newest_x[..., 1]))
    options = fits._options.replace(fields=options.fields)
    return LineFit._from_dict(fits._get_stored_fields() | {"fitted": fitted}, options, layout)
