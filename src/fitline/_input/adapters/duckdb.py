"""DuckDB relations, which are read through Arrow."""

from collections.abc import Generator
from contextlib import ExitStack
from typing import Any

import duckdb
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from ..types import Data
from .arrow import Arrow, read_batches
from .base import TableStream, find_infinite_dates, get_positional_names


def _validate_export(columns: list[Any], types: list[Any], names: list[Any]) -> None:
    """Reject the values that DuckDB changes when it exports `columns` of these `types`."""
    for column, dtype, name in zip(columns, map(str, types), names, strict=True):
        if "TIME WITH TIME ZONE" in dtype:
            raise TypeError(
                f"The column {name!r} is a TIMETZ, whose offset Arrow drops. Cast it to TIME."
            )
        if dtype.startswith("UHUGEINT"):
            items = pc.list_flatten(column, recursive=True) if dtype.endswith("]") else column
            if pc.any(pc.less(items, pa.scalar(0, items.type))).as_py():
                raise ValueError(
                    f"The column {name!r} holds a UHUGEINT of 2**127 or more, which Arrow reads as "
                    "negative. Cast it to DOUBLE, or to VARCHAR for a key."
                )


class DuckDB(Arrow):
    def unwrap(self, values: Any, name: str) -> Data:
        if not isinstance(values, duckdb.DuckDBPyRelation):
            return super().unwrap(values, name)
        table = pa.table(values)
        _validate_export(table.columns, values.types, values.columns)
        for column in table.columns:
            is_date = pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
            if is_date and find_infinite_dates(column.to_numpy()).any():
                raise ValueError(
                    f"{name} holds an infinite date. Filter it out with isfinite(), or pass the "
                    "relation to fit_table."
                )
        return table

    def resolve_key(self, table: Any, key: Any) -> list[tuple[Any, Any]]:
        return [(key.get_name(), key)] if isinstance(key, duckdb.Expression) else []

    def open_stream(self, table: Any, cleanup: ExitStack) -> TableStream | None:
        if not isinstance(table, duckdb.DuckDBPyRelation):
            return None
        names = table.columns

        def read_projection(selectors: list[Any]) -> Generator[Data]:
            # DuckDB ignores the case of names, and renames duplicates, so select by index.
            columns = [
                duckdb.SQLExpression(f"#{names.index(s) + 1}") if isinstance(s, str) else s
                for s in selectors
            ]
            aliases = get_positional_names(len(columns))
            query = table.project(*map(duckdb.Expression.alias, columns, aliases, strict=True))
            types = query.types
            for batch in read_batches(pa.RecordBatchReader.from_stream(query), aliases, cleanup):
                _validate_export(batch.columns, types, selectors)
                yield batch

        return TableStream(names=names, read_batches=read_projection, has_infinite_dates=True)


ADAPTER = DuckDB()
