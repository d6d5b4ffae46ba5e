"""`fit_table`: fits of named columns, as a table."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from .._engine.batches import concatenate_batches, fit_batches
from .._engine.dispatch import get_engine
from .._engine.options import FitOptions, make_options
from .._input.adapters import get_adapter, structured
from .._input.adapters.base import (
    Adapter,
    create_nested_column_error,
    create_table_error,
    find_infinite_dates,
    get_positional_names,
)
from .._input.column import read_column, read_numbers
from .._input.points import read_inputs
from .._input.shapes import Inputs
from .._input.types import Alternative, Data, Duration, Errors, NanPolicy
from .._kernel.records import Array, Column
from .._result.fields import DEFAULT, FieldName
from .._result.linefit import LineFit


class GroupFits(NamedTuple):
    adapter: Adapter  # for the library of the result
    keys: list[Data]
    rows: Array  # the row of `keys` for each group
    fits: LineFit[Any]


class Selection(NamedTuple):
    """The columns that `fit_table` reads."""

    selectors: list[Any]  # Each name occurs once. Other keys are as `resolve_key` returns them.
    columns: dict[str, list[tuple[Any, int]]]  # by argument: (name, index into `selectors`)
    has_infinite_dates: bool = False

    def get_names(self, argument: str) -> list[Any]:
        return [name for name, _ in self.columns[argument]]

    def get_keys(self, columns: list[Data]) -> list[Data]:
        return [columns[index] for _, index in self.columns["by"]]


def _get_adapter(values: Data) -> Adapter:
    return structured.ADAPTER if isinstance(values, np.ndarray) else get_adapter(type(values))


def _count_matches(name: Any, name_counts: Counter[Any]) -> int:
    try:
        return name_counts[name]
    except TypeError:  # A column or an expression is not hashable.
        return 0


def _convert_to_list(value: Any, name_counts: Counter[Any]) -> list[Any]:
    if value is None:
        return []
    is_list = isinstance(value, list | tuple) and not _count_matches(value, name_counts)
    if type(value).__name__.endswith("Index"):  # This is df.columns[...], or a key for each row.
        is_list = len(value) <= len(name_counts) and all(name in name_counts for name in value)
    return list(value) if is_list else [value]


def _create_selector_error(argument: str, value: Any, name_counts: Counter[Any]) -> Exception:
    if not isinstance(value, Hashable) or hasattr(value, "alias") or hasattr(value, "__array__"):
        return TypeError(
            f"{argument} must be the name of a column or index level, not a "
            f"{type(value).__name__}. Add it to the table first, or use fit_groups."
        )
    problem = "more than one column" if _count_matches(value, name_counts) else "no column"
    return ValueError(
        f"{argument}={value!r}, but the table has {problem} of that name. Choose from "
        f"{list(name_counts)[:30]}{' and more' * (len(name_counts) > 30)}."
    )


def _resolve_columns(table: Data, names: list[Any], arguments: dict[str, Any]) -> Selection:
    """Match each argument to the `names` of the table's columns, or else to its index or keys."""
    adapter, name_counts = _get_adapter(table), Counter(names)
    name_counts |= Counter(adapter.get_index_names(table))
    selection, name_indices = Selection([], {argument: [] for argument in arguments}), {}
    for argument, values in arguments.items():
        for value in _convert_to_list(values, name_counts):
            match_count = _count_matches(value, name_counts)
            if match_count == 1:
                if value not in name_indices:
                    name_indices[value] = len(selection.selectors)
                    selection.selectors.append(value)
                selection.columns[argument].append((value, name_indices[value]))
                continue
            keys = adapter.resolve_key(table, value) if argument == "by" else []
            if not keys:
                raise _create_selector_error(argument, value, name_counts)
            for name, selector in keys:
                name = f"key_{len(selection.columns['by'])}" if name is None else name
                selection.columns["by"].append((name, len(selection.selectors)))
                selection.selectors.append(selector)
    counts = {argument: len(columns) for argument, columns in selection.columns.items()}
    if not counts["y"] or counts["x"] > 1 or counts["weights"] > 1:
        raise ValueError("y must name one or more columns, and x and weights one each at most.")
    return selection


def _propagate_infinite_dates(x: Column, y: Column) -> Column:
    """Make y infinite where x is an infinite date, since datetime64 has no infinity."""
    infinite = find_infinite_dates(x.values)
    if not infinite.any():
        return y
    infinity = np.longdouble("inf")  # This dtype holds 64-bit integers where the platform can.
    return y._replace(values=np.where(infinite & ~np.isnan(y.values), infinity, y.values))


def _read_inputs(
    columns: list[Data], selection: Selection, options: FitOptions
) -> tuple[Inputs, list[Column]]:
    """Read x, the first y and the weights as points. Also return the other columns of y."""
    readers = {"x": read_column, "y": read_numbers, "weights": read_column}
    results: dict[str, list[Column]] = {argument: [] for argument in readers}
    for argument, reader in readers.items():
        for name, index in selection.columns[argument]:
            column = reader(columns[index], f"{argument}={name!r}", labelled=False)
            if column.offsets is not None or column.values.ndim > 1:
                raise create_nested_column_error(f"The column {name!r}")
            results[argument].append(column)
    x, weights = (next(iter(results[argument]), None) for argument in ("x", "weights"))
    if selection.has_infinite_dates and x is not None:
        results["y"] = [_propagate_infinite_dates(x, y) for y in results["y"]]
    first_y, *extra_y = results["y"]
    return read_inputs(x, first_y, weights, options.x_kind, labelled=False), extra_y


def _fit_columns(columns: list[Data], selection: Selection, options: FitOptions) -> GroupFits:
    points, extra_y = _read_inputs(columns, selection, options)
    keys = selection.get_keys(columns)
    parts = [part for key in keys for part in _get_adapter(key).get_key_parts(key)]
    groups, fits = get_engine(points).fit_groups(points, extra_y, parts, options.for_inputs(points))
    if groups.table is not None:  # Dask returns the keys as a pandas table.
        columns = _get_columns(groups.table)
        keys = columns[: len(keys)]
    return GroupFits(_get_adapter(columns[0]), keys, groups.rows, fits)


def _fit_batches(batches: Iterator[Data], selection: Selection, options: FitOptions) -> GroupFits:
    if options.ordered:  # These errors need all the rows of a group at once.
        return _fit_columns(_get_columns(concatenate_batches([*batches])), selection, options)
    key_names = selection.get_keys(get_positional_names(len(selection.selectors)))
    schema = next(batches)
    keys, fits = fit_batches(
        chain([schema], batches),
        lambda batch: _read_inputs(_get_columns(batch), selection, options),
        key_names,
        options,
    )
    key_columns = [keys[name] for name in key_names]
    return GroupFits(_get_adapter(schema), key_columns, np.arange(len(fits)), fits)


def _get_columns(table: Data) -> list[Data]:
    return get_adapter(type(table)).get_columns(table) or []


def fit_table(
    table: Data,
    x: Hashable | None,
    y: Hashable | list[Any],
    *,
    by: Any = None,
    fields: Iterable[FieldName] | FieldName | None = None,
    workers: SupportsIndex | None = None,
    weights: Hashable | None = None,
    through_origin: bool = False,
    x_unit: Duration | None = None,
    alternative: Alternative = "two-sided",
    nan_policy: NanPolicy = "omit",
    errors: Errors = "independent",
    lags: SupportsIndex | None = None,
    min_count: SupportsIndex | None = None,
) -> Any:
    """Fit named columns of a table, and return a table with a row for each group.

    Parameters
    ----------
    table : DataFrame, Table, LazyFrame or Arrow stream
        A table of pandas, polars, Arrow or Dask, or a NumPy structured array. A LazyFrame, a DuckDB
        relation, a pyarrow dataset or fragment, or an Arrow stream is read in batches and need not
        fit in memory.
    x : name or None
        The column of x. None counts 0, 1, 2, ... within each group. In pandas, any name may also be
        that of an index level, and an unnamed index is called 'index'.
    y : name, or list of names
        The column of y. With a list, the result has a row for each group and y, and a column 'y'
        that names it.
    by : key, or list of keys, optional
        What to group by. A key is a name, or an object that the table's library evaluates: a
        Series, an array, a `pandas.Grouper`, or an expression of polars, DuckDB or narwhals.
        Without keys, all rows are one group.
    fields : str or list of str, optional
        The fields of `LineFit` to compute. The default is the 13 of `LineFit.to_dict`.
    workers
        As in `fitline.fit`.
    weights : name, optional
        The column of weights, which are relative inverse variances, 1 / sigma**2.
    through_origin, x_unit, alternative, nan_policy, errors, lags, min_count
        As in `fitline.fit`.

    Returns
    -------
    DataFrame or Table
        The keys, sorted and in their own types, and then the fields. The table is of the input's
        library, except that Dask gives one of pandas, and DuckDB one of Arrow. In polars and
        Arrow, an undefined field is null.

    Raises
    ------
    ValueError
        If the table has no column of a given name, if a key has the name of a field, if an option
        or a weight is out of range, or if a value is missing under nan_policy='raise'.
    TypeError
        As in `fitline.fit`. Also if `table` is not a table.

    Warns
    -----
    SmallSampleWarning, ConstantInputWarning, RuntimeWarning
        As in `fitline.fit`.

    See Also
    --------
    fitline.fit_groups : The same fits as a LineFit, with its intervals and predictions.
    fitline.polars.fit : The same fits inside a polars query.

    Notes
    -----
    The guides `docs/tables.md` and `docs/large-data.md` have more examples.

    Examples
    --------
    >>> import pandas as pd
    >>> from fitline import fit_table
    >>> rows = pd.DataFrame({"site": list("abab"), "x": [0, 0, 1, 1], "y": [3, 9, 4, 7]})
    >>> fit_table(rows, "x", "y", by="site", fields=["slope", "intercept"])
      site  slope  intercept
    0    a    1.0        3.0
    1    b   -2.0        9.0
    """
    options = make_options(
        fields=DEFAULT if fields is None else fields,
        workers=workers,
        weighted=weights is not None,
        through_origin=through_origin,
        x_unit=x_unit,
        alternative=alternative,
        nan_policy=nan_policy,
        errors=errors,
        lags=lags,
        min_count=min_count,
    )
    adapter = _get_adapter(table)
    with ExitStack() as cleanup:
        stream = adapter.open_stream(table, cleanup)
        names = adapter.get_names(table) if stream is None else stream.names
        if names is None:
            raise create_table_error(table)
        selection = _resolve_columns(table, names, {"x": x, "y": y, "weights": weights, "by": by})
        y_names, key_names = selection.get_names("y"), selection.get_names("by")
        has_y_column = y_names[0] is not y
        name_counts = Counter([*key_names, *["y"] * has_y_column, *(options.fields or ())])
        if duplicates := [name for name, count in name_counts.items() if count > 1]:
            raise ValueError(
                f"The result would have two columns named {duplicates[0]!r}. Rename that key."
            )
        if stream is None:
            columns = adapter.select(table, selection.selectors)
            adapter, keys, rows, fits = _fit_columns(columns, selection, options)
        else:
            selection = selection._replace(has_infinite_dates=stream.has_infinite_dates)
            batches = cleanup.enter_context(closing(stream.read_batches(selection.selectors)))
            adapter, keys, rows, fits = _fit_batches(batches, selection, options)
    if math.prod(fits.shape) != len(rows) * len(y_names):  # Dask shows lists only when computed.
        raise create_nested_column_error(
            f"One of the columns {[*selection.get_names('x'), *y_names]}"
        )

    added: dict[str, Data] = {}
    if has_y_column:
        is_text = all(isinstance(name, str) for name in y_names)
        added["y"] = np.tile(y_names, len(rows)) if is_text else y_names * len(rows)
    added |= {name: np.array(values).ravel() for name, values in fits._get_stored_fields().items()}
    key_columns = dict(zip(key_names, keys, strict=True))
    return adapter.take(key_columns, key_names, np.repeat(rows, len(y_names)), added)
