"""polars Series, DataFrame and LazyFrame. This module does not need pyarrow."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import polars as pl

from ..._kernel.records import Array, Column, Labels
from ..dates import classify_zone
from ..factorize import factorize_array
from ..types import Data
from .base import (
    Adapter,
    Factorized,
    Lists,
    Table,
    TableStream,
    create_column_labels,
    create_extension_error,
    get_positional_names,
    make_hashable,
    project_columns,
)

_INT128_TYPES = pl.Int128, pl.UInt128  # NumPy has no equivalent.


def _validate_series(values: Any, name: str) -> None:
    if not isinstance(values, pl.Series):
        raise TypeError(
            f"{name} is a polars {type(values).__name__}; pass a Series or DataFrame. For names of "
            "columns use fit_table, and for expressions fitline.polars."
        )


def _drop_name(values: Any) -> Any:
    """Series methods select the column by its name, and read a name such as ^y$ as a pattern."""
    return values.alias("")


def create_result_series(name: str, values: Data) -> Any:
    """Create a result column with null for NaN, since polars ranks NaN above all numbers."""
    return pl.Series(name, values, nan_to_null=True)


def split_lists(values: Any) -> Lists:
    """Split a column of lists into their items and their lengths. A null list is empty."""
    if isinstance(values.dtype, pl.Array):
        lengths = np.full(len(values), values.dtype.size)
        if values.null_count():
            lengths[values.is_null().to_numpy()] = 0
    else:
        lengths = values.list.len().fill_null(0).to_numpy()
    return Lists(items=values.explode(empty_as_null=False, keep_nulls=False), lengths=lengths)


def _read_dates(values: Any) -> Column:
    time_zone = getattr(values.dtype, "time_zone", None)
    local_times = (lambda: values.dt.replace_time_zone(None).to_numpy()) if time_zone else None
    zone = classify_zone(time_zone)
    return Column(values.to_numpy(), local_times=local_times, zone=zone, time_zone=time_zone)


def _replace_maps(dtype: Any) -> Any:
    """Replace each Map in `dtype` by a list of entries. In Python, maps and structs are dicts."""
    if isinstance(dtype, pl.Map):
        return _replace_maps(pl.List(pl.Struct({"key": dtype.key, "value": dtype.value})))
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _replace_maps(field.dtype) for field in dtype.fields})
    return pl.List(_replace_maps(dtype.inner)) if isinstance(dtype, pl.List | pl.Array) else dtype


def _get_key_parts(values: Any) -> list[Data]:
    """Return columns of simple types that group and sort as `values` does, with nulls last."""
    values, dtype = _drop_name(values), values.dtype
    if isinstance(dtype, pl.Struct):  # Its rank would sort null fields first.
        parts = [part for field in values.struct.unnest() for part in _get_key_parts(field)]
    elif dtype.is_float():  # A null is not a NaN.
        parts = [values]
    elif dtype.is_nested() or dtype in (pl.Time, pl.Decimal, pl.Binary, *_INT128_TYPES):
        return [values.rank("dense")]
    else:
        return [values]
    return [values.is_null(), *parts] if values.null_count() or not parts else parts


def _factorize_by_rank(values: Any) -> Factorized:
    """Compare keys by rank, since Python objects lose nanoseconds, and NaN beside null."""
    parts = [part.rank("dense").fill_null(len(values) + 1) for part in _get_key_parts(values)]
    part_table = pl.DataFrame(parts, schema=get_positional_names(len(parts)))
    ranks = part_table.to_struct().rank("dense").to_numpy()
    codes, rows = factorize_array(ranks)
    distinct = values.gather(rows).cast(_replace_maps(values.dtype))
    objects = np.fromiter(map(make_hashable, distinct.to_list()), object, len(rows))
    keys = Column(objects, mask=distinct.is_null().to_numpy())
    return Factorized(codes=codes, rows=rows, keys=keys, ranks=ranks[rows])


def _factorize_text(values: Any) -> Data:
    # Hashing text and verifying the result is faster than a cast to Categorical.
    is_string = values.dtype == pl.String
    tags = values.hash() if is_string else values.to_physical().cast(pl.Int64).fill_null(-1)
    codes, rows = factorize_array(tags.to_numpy())
    distinct = values.gather(rows).cast(pl.String)
    if is_string and not distinct.gather(codes.view(np.uint32)).eq_missing(values).all():
        return values.to_list()
    ranks = (tags.gather(rows) if values.dtype == pl.Enum else distinct.rank()).to_numpy()
    keys = Column(distinct.to_numpy().astype(object), mask=distinct.is_null().to_numpy())
    return Factorized(codes=codes, rows=rows, keys=keys, ranks=ranks)


class Polars(Adapter):
    def unwrap(self, values: Any, name: str) -> Data:
        if isinstance(values, pl.DataFrame):
            return Table(columns=values.get_columns(), row_count=values.height)
        _validate_series(values, name)
        dtype = values.dtype
        if dtype.is_float():
            return values.to_numpy()
        if (dtype.is_integer() and dtype not in _INT128_TYPES) or dtype == pl.Boolean:
            if not values.null_count():
                return values.to_numpy()
            values = _drop_name(values)
            filled = values.fill_null(strategy="zero")
            return Column(filled.to_numpy(), mask=values.is_null().to_numpy())
        values = _drop_name(values)
        match dtype:
            case pl.Date() | pl.Datetime():
                return _read_dates(values)
            case pl.Duration():
                return values.to_numpy()
            case pl.Time():
                return values.cast(pl.Duration("ns"))
            case pl.Struct():
                return values.struct.unnest()
            case pl.List() | pl.Array():
                return split_lists(values)
            case pl.BaseExtension():
                remedy = "Convert it with its own library, or pass its .ext.storage() to fit those."
                raise create_extension_error(name, dtype.ext_name(), remedy)
        return values.to_list()

    def get_keys(self, values: Any) -> Data:
        _validate_series(values, "by")
        values, dtype = _drop_name(values), values.dtype
        if dtype in (pl.String, pl.Categorical, pl.Enum):
            return _factorize_text(values)
        if dtype.is_nested() or dtype == pl.Time:
            return _factorize_by_rank(values)
        if isinstance(dtype, pl.BaseExtension):
            return values.to_list()
        return self.unwrap(values, "by")

    def get_key_parts(self, values: Any) -> list[Data]:
        return _get_key_parts(values)

    def get_labels(self, values: Any) -> Labels | None:
        return create_column_labels(values.columns) if isinstance(values, pl.DataFrame) else None

    def get_names(self, values: Any) -> list[Any] | None:
        return values.columns if isinstance(values, pl.DataFrame) else None

    def get_columns(self, values: Any) -> list[Data] | None:
        return values.get_columns() if isinstance(values, pl.DataFrame) else None

    def resolve_key(self, table: Any, key: Any) -> list[tuple[Any, Any]]:
        if isinstance(key, pl.Series | np.ndarray):
            key = pl.lit(pl.Series(key))
        if not isinstance(key, pl.Expr):
            return []
        names = table.lazy().select(key).collect_schema().names()
        if len(names) == 1:
            return [(names[0] or None, key)]
        return [(name, pl.struct(key).struct[index]) for index, name in enumerate(names)]

    def select(self, table: Any, selectors: list[Any]) -> list[Data]:
        return list(project_columns(table, selectors, pl).get_columns())

    def open_stream(self, table: Any, cleanup: ExitStack) -> TableStream | None:
        if not isinstance(table, pl.LazyFrame):
            return None

        def read_batches(selectors: list[Any]) -> Generator[Data]:
            query = project_columns(table, selectors, pl)
            yield pl.DataFrame(schema=query.collect_schema())
            yield from query.collect_batches()

        return TableStream(names=table.collect_schema().names(), read_batches=read_batches)

    def concatenate(self, tables: Sequence[Any]) -> Data:
        return pl.concat([table for table in tables if table.height] or tables)

    def take(self, table: Any, names: list[Any], rows: Array, added: dict[str, Data]) -> Data:
        keys = [_drop_name(table[name]).gather(rows).alias(name) for name in names]
        return pl.DataFrame(
            keys + [create_result_series(name, values) for name, values in added.items()]
        )


ADAPTER = Polars()
