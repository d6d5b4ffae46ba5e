"""narwhals objects, read as the native ones: their own conversion rounds nullable integers."""

from collections.abc import Generator
from contextlib import ExitStack
from typing import Any

import narwhals as nw

from ..._kernel.records import Labels
from ..types import Data
from . import get_adapter
from .base import Adapter, TableStream, create_column_error, project_columns


class Narwhals(Adapter):
    def unwrap(self, values: Any, name: str) -> Data:
        if not hasattr(values, "to_native"):
            raise create_column_error(values, name, "a Series or DataFrame")
        return values.to_native()

    def get_labels(self, values: Any) -> Labels | None:
        native = values.to_native()
        return get_adapter(type(native)).get_labels(native)

    def get_names(self, values: Any) -> list[Any] | None:
        return values.collect_schema().names() if hasattr(values, "collect_schema") else None

    def resolve_key(self, table: Any, key: Any) -> list[tuple[Any, Any]]:
        if not isinstance(key, nw.Expr):
            return []
        names = table.lazy().select(key).collect_schema().names()
        if len(names) != 1:
            raise ValueError(f"An expression in by gives the columns {names}. Pass one for each.")
        return [(names[0], key)]

    def select(self, table: Any, selectors: list[Any]) -> list[Data]:
        table = project_columns(table, selectors, nw)
        native = (table.collect() if isinstance(table, nw.LazyFrame) else table).to_native()
        return get_adapter(type(native)).select(native, table.columns)

    def open_stream(self, table: Any, cleanup: ExitStack) -> TableStream | None:
        def open_native(frame: Any) -> Any:
            native = frame.to_native()
            return get_adapter(type(native)).open_stream(native, cleanup)

        def read_batches(selectors: list[Any]) -> Generator[Data]:
            projected = open_native(project_columns(table, selectors, nw))
            yield from projected.read_batches(projected.names)

        stream = open_native(table) if isinstance(table, nw.LazyFrame) else None
        return stream and stream._replace(read_batches=read_batches)


ADAPTER = Narwhals()
