"""Groups of a table that comes in batches, and need not fit in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from .._input.adapters import get_adapter
from .._input.keys import create_single_group
from .._input.shapes import Inputs
from .._input.types import Data
from .._kernel.records import Column
from .._result.linefit import LineFit
from .keyed import GroupMoments, fit_by_key, group_table, merge_by_key, sum_by_key
from .options import FitOptions

# Batches are concatenated until the cost per key is small compared with the cost of their rows.
_MIN_BATCH_VALUES = 1 << 20  # A batch holds at least this many values, over all its columns.
_ROWS_PER_KEY = 16


def concatenate_batches(batches: Sequence[Data]) -> Data:
    """Concatenate one or more batches into one table."""
    return get_adapter(type(batches[0])).concatenate(batches)


def _coalesce_batches(batches: Iterable[Data], get_min_rows: Callable[[], int]) -> Iterator[Data]:
    pending, row_count = [], 0
    for batch in batches:
        pending.append(batch)
        row_count += len(batch)
        if row_count >= max(get_min_rows(), _MIN_BATCH_VALUES // batch.shape[1]):
            yield concatenate_batches(pending)
            pending, row_count = [], 0
    if pending:
        yield concatenate_batches(pending)


def fit_batches(
    batches: Iterable[Data],
    read_columns: Callable[[Data], tuple[Inputs, list[Column]]],
    key_names: Sequence[Any],
    options: FitOptions,
) -> tuple[Data, LineFit[Any]]:
    """Fit one or more batches by key, and return the table of the keys and the fits.

    `read_columns` returns the points of a table, and its further columns of y.
    """
    merged: list[GroupMoments] = []  # This has one item, from the first batch on.
    for table in _coalesce_batches(
        batches, lambda: _ROWS_PER_KEY * sum(len(part.headers) for part in merged)
    ):
        points, extra_y = read_columns(table)
        groups, keys = (
            group_table(table, key_names) if key_names else (create_single_group(len(table)), ())
        )
        part = sum_by_key(points, extra_y, groups, keys, options.workers)
        merged[:] = [merge_by_key([*merged, part], has_implicit_x=points.x is None)]
    return merged[0].keys, fit_by_key(merged[0], options)
