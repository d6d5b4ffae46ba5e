"""pandas Series, DataFrame, Index and extension arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._kernel.records import Array, Column, Labels
from ..dates import classify_zone
from ..factorize import factorize_array
from ..types import Data
from .base import Categories, Factorized, Table, create_column_error
from .numpy import NumPy
lazy from .arrow_arrays import take_rows

_WRAPPER_TYPES = pd.Series, pd.Index
_COLUMN_TYPES = *_WRAPPER_TYPES, pd.api.extensions.ExtensionArray
_COLUMN_REMEDY = "the column itself, such as df['time'].dt.floor('D')"


def _mark_naive_dates(array: Array) -> Data:
    """Mark dates as naive, which datetime64 is in pandas."""
    return Column(array, zone="naive") if array.dtype.kind == "M" else array


def _read_dates(array: Any) -> Column:
    time_zone = array.tz
    if time_zone is None:
        return Column(array._ndarray, zone="naive")
    return Column(
        array._ndarray,
        local_times=lambda: array.tz_localize(None).to_numpy(),
        zone=classify_zone(time_zone),
        time_zone=time_zone,
    )


def _read_extension(array: Any) -> Data:
    dtype = array.dtype
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return array.__arrow_array__()
    if isinstance(dtype, pd.PeriodDtype):
        return array.to_timestamp(how="start")
    if isinstance(dtype, pd.CategoricalDtype) and len(dtype.categories):
        return Categories(categories=dtype.categories, codes=array.codes)
    if hasattr(array, "quantity"):
        return array.quantity
    if isinstance(dtype, pd.SparseDtype) and dtype.subtype.kind in "iu":
        return np.asarray(array.astype(object))  # A NaN fill value would force float64.
    if not hasattr(dtype, "numpy_dtype") or dtype.kind not in "fiub":
        return _mark_naive_dates(np.asarray(array))
    if dtype.kind == "f":
        return array.to_numpy(dtype.numpy_dtype, na_value=np.nan)
    mask = array.isna()
    numbers = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
    return Column(numbers, mask=mask if mask.any() else None)


def _take_rows(column: Any, rows: Array) -> Any:
    if not isinstance(column.dtype, pd.ArrowDtype):
        return column.take(rows).reset_index(drop=True)
    return pd.Series(pd.arrays.ArrowExtensionArray(take_rows(column.array.__arrow_array__(), rows)))


def _concatenate(columns: Sequence[Any]) -> Any:
    if len({column.dtype for column in columns}) == 1:
        return pd.concat(columns, ignore_index=True)
    # Differing integer categories with missing values would otherwise become floats.
    joined = pd.concat([column.astype(object) for column in columns], ignore_index=True)
    categorical = all(column.dtype == "category" for column in columns)
    return joined.astype("category") if categorical else joined


def _evaluate_grouper(table: Any, grouper: Any) -> Any:
    """Return the key of each row, as an Index."""
    # Outside a list, a Grouper with a frequency would sort the rows.
    grouped = table.groupby([grouper], dropna=False)
    codes = grouped.ngroup().fillna(-1).to_numpy(np.int64)
    keys = grouped.size().index
    return pd.Index(keys.array.take(codes, allow_fill=True), name=keys.name or grouper.key)


def _select_column(table: Any, selector: Any) -> Any:
    if isinstance(selector, pd.Series):
        return selector
    if selector in table.columns:
        return table[selector]
    level = selector if selector in table.index.names else 0
    return pd.Series(table.index.get_level_values(level), copy=False)


class Pandas(NumPy):
    def unwrap(self, values: Any, name: str) -> Data:
        # The public equivalents of _values and _ndarray each take as long as a small fit.
        array = values._values if isinstance(values, _WRAPPER_TYPES) else values
        if type(array) is np.ndarray:
            return array
        if isinstance(array, pd.arrays.DatetimeArray):
            return _read_dates(array)
        if isinstance(array, pd.api.extensions.ExtensionArray):
            return _read_extension(array)
        if isinstance(values, pd.DataFrame):
            dtypes = set(values.dtypes)
            if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):
                return _mark_naive_dates(values.to_numpy())
            return Table(columns=[column for _, column in values.items()], row_count=len(values))
        if not pd.api.types.is_scalar(values):
            raise create_column_error(values, name, _COLUMN_REMEDY)
        return super().unwrap(values, name)

    def get_keys(self, values: Any) -> Data:
        if not isinstance(values, _COLUMN_TYPES):
            raise create_column_error(values, "by", _COLUMN_REMEDY)
        if isinstance(values, pd.MultiIndex):
            codes, rows = factorize_array(np.column_stack(values.codes))
            levels = (values.get_level_values(level)[rows] for level in range(values.nlevels))
            return Factorized(codes=codes, rows=rows, keys=list(zip(*levels, strict=True)))
        dtype = values.dtype
        if isinstance(dtype, np.dtype):
            return np.asarray(values)
        array = getattr(values, "array", values)
        if isinstance(array, pd.arrays.ArrowExtensionArray) or dtype.kind in "iufbMm":
            return self.unwrap(array, "by")
        if isinstance(dtype, pd.CategoricalDtype):
            codes, rows = factorize_array(array.codes)
            category_codes = array.codes[rows]
            categories = np.asarray(dtype.categories.astype(object))
            keys = [categories[code] if code >= 0 else None for code in category_codes.tolist()]
            return Factorized(
                codes=codes, rows=rows, keys=keys, ranks=category_codes if dtype.ordered else None
            )
        if isinstance(dtype, pd.StringDtype):  # pandas' own factorize stops at a NUL
            return np.asarray(array)
        codes, rows = factorize_array(array.factorize()[0])  # pandas marks missing keys by -1
        return Factorized(codes=codes, rows=rows, keys=list(array.take(rows)))

    def get_labels(self, values: Any) -> Labels | None:
        if isinstance(values, pd.Series):
            return Labels((None,), (values.index,))
        if isinstance(values, pd.DataFrame):
            return Labels(names=(None, None), indexes=(values.index, values.columns))
        return None

    def get_names(self, values: Any) -> list[Any] | None:
        return list(values.columns) if isinstance(values, pd.DataFrame) else None

    def get_columns(self, values: Any) -> list[Data] | None:
        is_table = isinstance(values, pd.DataFrame)
        return [column for _, column in values.items()] if is_table else None

    def get_index_names(self, table: Any) -> list[Any]:
        names = list(table.index.names)
        return ["index"] if names == [None] else [name for name in names if name is not None]

    def resolve_key(self, table: Any, key: Any) -> list[tuple[Any, Any]]:
        if isinstance(key, pd.Grouper):
            key = _evaluate_grouper(table, key)
        if isinstance(key, pd.MultiIndex):
            key = key.to_flat_index()
        if not isinstance(key, (*_COLUMN_TYPES, np.ndarray)):
            return []
        column = pd.Series(key, index=table.index)  # This aligns a Series, as groupby does.
        return [(column.name, column)]

    def select(self, table: Any, selectors: list[Any]) -> list[Data]:
        columns = (_select_column(table, selector) for selector in selectors)
        return [column.reset_index(drop=True) for column in columns]

    def concatenate(self, tables: Sequence[Any]) -> Data:
        return pd.DataFrame(
            {name: _concatenate([table[name] for table in tables]) for name in tables[0]}
        )

    def take(self, table: Any, names: list[Any], rows: Array, added: dict[str, Data]) -> Data:
        keys = {name: _take_rows(table[name], rows) for name in names}
        return pd.DataFrame(keys | added)


ADAPTER = Pandas()
