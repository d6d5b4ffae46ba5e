"""The Adapter interface, and the intermediate records that adapters return."""

from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..._kernel.records import Array, Column, Labels
from ..types import Data


class Table(NamedTuple):
    columns: Sequence[Data]
    row_count: int


class Lists(NamedTuple):
    """A column of lists: the concatenated items of all rows, and the length of each row."""

    items: Data
    lengths: Array


class Categories(NamedTuple):
    categories: Data
    codes: Array  # A negative code marks a missing value.


class Quantity(NamedTuple):
    magnitude: Data
    unit: str


class Factorized(NamedTuple):
    """Keys as integer codes. Keys that are equal or missing may still have several codes."""

    codes: Array  # the int32 code of each row
    rows: Array  # the first row of each code
    keys: Data  # the key of each code, as a Column or as a container that is factorized again
    ranks: Array | None = None  # the sort order of the codes, if it overrides that of `keys`


class TableStream(NamedTuple):
    """A table that is read in batches, perhaps only once."""

    names: list[Any]
    # Yields one or more in-memory tables with the rows in order, and a column for each selector.
    read_batches: Callable[[list[Any]], Generator[Data]]
    has_infinite_dates: bool = False  # The extreme ticks of a date column mean infinity.


class Adapter:
    def unwrap(self, values: Any, name: str) -> Data:
        """Convert one level: to a Column, an array, a record above, or another container."""
        raise NotImplementedError

    def get_keys(self, values: Any) -> Data:
        """Convert a key column one level, as `unwrap` does, or to Factorized."""
        return self.unwrap(values, "by")

    def get_key_parts(self, values: Any) -> list[Data]:
        """Return columns that group and sort like `values`, for a caller that needs no key values.

        They distinguish the keys that a join would. Those of two calls are not comparable.
        """
        return [values]

    def is_lazy(self, values: Any) -> bool:
        return False

    def compute(
        self, columns: Sequence[Column | None], names: Sequence[str], *, by_position: bool
    ) -> list[Column | None]:
        """Compute the lazy columns in one graph. Only a lazy library implements this."""
        raise NotImplementedError

    def get_engine(self) -> Any:
        """Return the Engine that fits lazy columns. Only a lazy library implements this."""
        raise NotImplementedError

    def get_labels(self, values: Any) -> Labels | None:
        return None

    def get_names(self, values: Any) -> list[Any] | None:
        """Return the names of the columns of a table, and None for anything else."""
        return None

    def get_columns(self, values: Any) -> list[Data] | None:
        names = self.get_names(values)
        return None if names is None else [values[name] for name in names]

    def get_index_names(self, table: Any) -> list[Any]:
        """Return the names by which `select` finds the levels of the table's index."""
        return []

    def resolve_key(self, table: Any, key: Any) -> list[tuple[Any, Any]]:
        """Return the output name and the selector of each column of a key that is not a name.

        The list is empty if the library does not group by such a key. A name may be None.
        """
        return []

    def select(self, table: Any, selectors: list[Any]) -> list[Data]:
        """Return a column for each selector: a name, or an item from `resolve_key`."""
        return [table[name] for name in selectors]

    def open_stream(self, table: Any, cleanup: ExitStack) -> TableStream | None:
        """Open a table that is not in memory, or return None. Readers close with `cleanup`."""
        return None

    def concatenate(self, tables: Sequence[Any]) -> Data:
        """Concatenate the rows of tables that have the same columns."""
        raise create_table_error(tables[0])

    def take(self, table: Any, names: list[Any], rows: Array, added: dict[str, Data]) -> Data:
        """Build a table from `rows` of the named columns, followed by the `added` columns.

        `table` is a table of this library, or a dict of its columns.
        """
        raise create_table_error(table)


def create_table_error(values: object) -> TypeError:
    type_name = type(values).__name__
    return TypeError(
        "fit_table takes a table of pandas, polars, Arrow, DuckDB or Dask, an Arrow stream or a "
        f"structured array, not a {type_name}."
    )


def find_infinite_dates(values: Array) -> Array:
    """Return where `values` has the ticks by which DuckDB represents an infinite date."""
    if values.dtype.kind != "M":
        return np.zeros(values.shape, bool)
    max_tick = np.iinfo(np.int32 if values.dtype == "M8[D]" else np.int64).max
    return np.isin(values.view(np.int64), (-max_tick, max_tick))


def get_positional_names(count: int) -> list[str]:
    """Return column names that no library reads as a pattern, a path or a duplicate."""
    return [f"column_{index}" for index in range(count)]


def project_columns(table: Any, selectors: list[Any], library: ModuleType) -> Any:
    """Evaluate names and expressions of polars or narwhals, under positional names.

    Named columns are selected by index, since a name could be read as a pattern.
    """
    names = table.collect_schema().names()
    columns = [s if isinstance(s, library.Expr) else library.nth(names.index(s)) for s in selectors]
    aliases = get_positional_names(len(columns))
    return table.select(map(library.Expr.alias, columns, aliases, strict=True))


def create_column_labels(names: Sequence[Any] | None) -> Labels | None:
    """Return the labels of a table that has names for its columns and no index."""
    return None if names is None else Labels(names=(None, None), indexes=(None, list(names)))


def create_column_error(values: object, name: str, remedy: str) -> TypeError:
    return TypeError(f"{name} is a {type(values).__name__}; pass {remedy}.")


def create_extension_error(name: str, extension: str, remedy: str) -> TypeError:
    return TypeError(
        f"{name} has the extension type {extension!r}, whose stored numbers need not be its "
        f"values. {remedy}"
    )


def make_hashable(key: Any) -> Any:
    """Convert a struct or list key to a tuple, recursively."""
    parts = key.values() if isinstance(key, dict) else key
    return tuple(map(make_hashable, parts)) if isinstance(key, dict | list) else key


def create_nested_column_error(subject: str) -> TypeError:
    return TypeError(
        f"{subject} holds lists or structs, where each row must have one number. For a fit of each "
        "list, pass the columns to fit(..., axis=1)."
    )
