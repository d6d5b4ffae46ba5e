"""Conversion of the fields of a LineFit to a pandas DataFrame or Series."""

import math
from typing import Any

import numpy as np
lazy import pandas as pd

from .._input.extras import require_extra
from .._kernel.records import Floats
from .fields import PUBLIC
from .labels import KeyIndex, get_axis_indexes
from .predictions import Fit


def _convert_keys(keys: KeyIndex) -> Any:
    # A pandas Index supports neither float16 nor a non-native byte order.
    levels = [
        level.astype(
            np.promote_types(level.dtype, "f4" if level.dtype.kind == "f" else level.dtype)
        )
        for level in keys.levels
    ]
    if len(levels) > 1:
        return pd.MultiIndex.from_arrays(levels, names=keys.names)
    return pd.Index(levels[0], name=keys.names[0])


def _make_axis_indexes(fit: Fit) -> list[Any]:
    """Return a new pandas Index for each axis. An axis without labels gets its positions."""
    labels = fit._layout.get_batch_labels()
    dimensions = dict(enumerate(labels.names if labels else ()))
    indexes = []
    for axis, index in enumerate(get_axis_indexes(fit._layout, fit.shape)):
        if index is None:
            index = pd.RangeIndex(fit.shape[axis])
        elif isinstance(index, KeyIndex):
            index = _convert_keys(index)
        is_unnamed = index.nlevels == 1 and index.name is None
        indexes.append(index.rename(dimensions.get(axis)) if is_unnamed else index.view())
    return indexes


def _make_row_index(indexes: list[Any]) -> Any:
    """Return the Cartesian product of `indexes` in C order, with all levels of any MultiIndex."""
    if len(indexes) < 2:
        return indexes[0] if indexes else pd.RangeIndex(1)
    shape = tuple(map(len, indexes))
    levels, codes, names = [], [], []
    for axis, index in enumerate(indexes):
        factorized = (
            index if isinstance(index, pd.MultiIndex) else pd.MultiIndex.from_arrays([index])
        )
        outer_count, inner_count = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        levels += factorized.levels
        names += factorized.names
        codes += [np.tile(level.repeat(inner_count), outer_count) for level in factorized.codes]
    return pd.MultiIndex(levels, codes, names=names, verify_integrity=False)


def make_table(fit: Fit, columns: dict[str, Floats]) -> Any:
    """Return a DataFrame with a row for each fit. `columns` are the flattened fields."""
    require_extra("pandas", "pandas")
    return pd.DataFrame(columns, index=_make_row_index(_make_axis_indexes(fit)), copy=True)


def label_field(fit: Fit, field: str) -> Any:
    """Return one field as a DataFrame if the batch is 2-D, and otherwise as a Series."""
    require_extra("pandas", "pandas")
    if not isinstance(field, str) or field not in PUBLIC:
        raise ValueError(f"field must be None or one of {', '.join(PUBLIC)}. It is {field!r}.")
    values, indexes = getattr(fit, field), _make_axis_indexes(fit)
    if len(indexes) == 2:
        return pd.DataFrame(values, index=indexes[0], columns=indexes[1], copy=True)
    return pd.Series(np.ravel(values), index=_make_row_index(indexes), name=field, copy=True)
