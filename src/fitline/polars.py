"""Fits as polars expressions. Needs the extra `polars`.

Columns are given by name or as expressions, and a name is never read as a pattern. Nulls are
missing values, and an undefined field is null. If y is a list of names or selects several columns,
there is one result for each, under that column's name.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, SupportsIndex

import numpy as np
lazy import polars as pl

from ._api.detrend import compute_residuals
from ._docstrings import expand_docstrings
from ._engine.options import FitOptions, make_options
from ._engine.windows import fit_windows
from ._input.adapters.base import Lists, create_nested_column_error
from ._input.extras import require_extra
from ._input.types import Alternative, Closed, Duration, Errors, NanPolicy
from ._kernel import kernel
from ._result.fields import DEFAULT, EXPONENTIAL, FieldName
from ._result.linefit import LineFit
lazy from ._input.adapters.polars import ADAPTER, create_result_series, split_lists

require_extra("polars", "polars")

__all__ = ["detrend", "fit", "fit_ewm", "fit_rolling"]

type _Column = str | pl.Expr
# Takes the columns by argument name, and the options of the fit.
type _Function = Callable[[dict[str, Any], FitOptions], pl.Series]

_active_calls: list[None] = []  # One item for each running call; append and pop are atomic.


def _to_expression(column: Any, name: str) -> pl.Expr:
    if isinstance(column, pl.Expr):
        return column
    if not isinstance(column, str):
        raise TypeError(
            f"{name} must be the name of a column or an expression, not a {type(column).__name__}."
        )
    is_pattern = pl.col(column).meta.has_multiple_outputs()
    return pl.selectors.by_name(column).as_expr() if is_pattern else pl.col(column)


def _collect_inputs(y: Any, by: Any = None, **others: Any) -> dict[str, pl.Expr]:
    """Return the expressions by argument. y is first, as polars names a result after the first."""
    if isinstance(y, list | tuple) and y and all(isinstance(name, str) for name in y):
        y = pl.selectors.by_name(y).as_expr()
    columns = {"y": y} | {name: column for name, column in others.items() if column is not None}
    inputs = {name: _to_expression(column, name) for name, column in columns.items()}
    if by is not None:
        keys = by if isinstance(by, list | tuple) and by else [by]
        # Each key has a struct of its own, since the output names of two keys may be equal.
        inputs["by"] = pl.struct(
            pl.struct(_to_expression(key, "by")).alias(str(index)) for index, key in enumerate(keys)
        )
    return inputs


def _is_single_column(y: Any) -> bool:
    return isinstance(y, str) or (isinstance(y, pl.Expr) and not y.meta.has_multiple_outputs())


def _call_function(
    function: _Function, names: Sequence[str], options: FitOptions, batch: Sequence[pl.Series]
) -> pl.Series:
    """Call `function` on a batch, in which columns of one row, such as literals, are broadcast."""
    row_count = next((len(column) for column in batch if len(column) != 1), 1)
    columns = {  # The methods of a Series fail if its name looks like a pattern.
        name: (column.new_from_index(0, row_count) if len(column) == 1 else column).alias(name)
        for name, column in zip(names, batch, strict=True)
    }
    _active_calls.append(None)
    try:
        if not options.workers:  # polars runs groups and expressions concurrently.
            options = options.replace(
                max_workers=max(1, pl.thread_pool_size() // len(_active_calls))
            )
        return function(columns, options)
    finally:
        _active_calls.pop()


def _map_columns(
    function: _Function, inputs: dict[str, pl.Expr], options: FitOptions, *, is_elementwise: bool
) -> pl.Expr:
    """Make the expression that calls `function`.

    Unless it is elementwise, the function gets whole columns, or whole groups under `over`: polars
    neither splits its input nor moves a filter or a slice past it.
    """
    dtype = pl.Struct(dict.fromkeys(options.fields, pl.Float64)) if options.partial else pl.Float64
    callback = partial(_call_function, function, [*inputs], options)
    return pl.map_batches([*inputs.values()], callback, dtype, is_elementwise=is_elementwise)


def _require_scalars(columns: dict[str, pl.Series]) -> None:
    for name, column in columns.items():
        if column.dtype.is_nested():
            raise create_nested_column_error(name)


def _to_struct(fits: LineFit[Any]) -> pl.Series:
    columns = [create_result_series(name, values) for name, values in fits.to_dict().items()]
    return pl.DataFrame(columns).to_struct()


def _split_groups(columns: dict[str, pl.Series]) -> dict[str, Lists]:
    """Split columns that have a list for each group. A literal has one item in each list."""
    groups = {name: split_lists(column) for name, column in columns.items()}
    if rows := groups.get("rows"):
        return {column.name: rows._replace(items=column) for column in rows.items.struct.unnest()}
    lengths = next((lists.lengths for lists in groups.values() if (lists.lengths != 1).any()), None)
    for name, lists in groups.items():
        if lengths is None or np.array_equal(lists.lengths, lengths):
            continue
        if (lists.lengths != 1).any():
            raise ValueError(
                f"{name} and the other columns differ in length. Apply the same filter to each."
            )
        repeated = lists.items.gather(np.repeat(np.arange(len(lengths)), lengths))
        groups[name] = Lists(items=repeated, lengths=lengths)
    return groups


def _fit_groups(columns: dict[str, pl.Series], options: FitOptions) -> pl.Series:
    groups = _split_groups(columns)
    _require_scalars({name: lists.items for name, lists in groups.items()})
    x, y, weights = groups.get("x"), groups["y"], groups.get("weights")
    return _to_struct(kernel.fit_arrays(x, y, weights, options, axis=1))


def _unpack_rows(columns: dict[str, pl.Series]) -> tuple[Any, Any, Any, tuple[Any, ...] | None]:
    """Return x, y, the weights, and the key columns of `by`."""
    key_parts = None
    if "by" in columns:
        keys = (key for keys in columns.pop("by").struct.unnest() for key in keys.struct.unnest())
        key_parts = tuple(part for key in keys for part in ADAPTER.get_key_parts(key.alias("by")))
    _require_scalars(columns)
    return columns.get("x"), columns["y"], columns.get("weights"), key_parts


def _fit_windows(columns: dict[str, pl.Series], options: FitOptions) -> pl.Series:
    x, y, weights, keys = _unpack_rows(columns)
    return _to_struct(fit_windows(x, y, weights, options, 0, keys, columns.get("on")))


def _compute_residuals(columns: dict[str, pl.Series], options: FitOptions) -> pl.Series:
    x, y, weights, keys = _unpack_rows(columns)
    return create_result_series("residuals", compute_residuals(x, y, weights, options, 0, keys))


def _map_windows(y: Any, columns: dict[str, Any], **keywords: Any) -> pl.Expr:
    inputs = _collect_inputs(y, **columns)
    options = make_options(weighted="weights" in inputs, has_on="on" in inputs, **keywords)
    result = _map_columns(_fit_windows, inputs, options, is_elementwise=False)
    return result.alias("fit") if _is_single_column(y) else result


def fit(
    x: _Column | None,
    y: _Column | Sequence[str],
    *,
    weights: _Column | None = None,
    min_count: SupportsIndex | None = None,
    fields: Iterable[FieldName] | FieldName | None = None,
    workers: SupportsIndex | None = None,
    through_origin: bool = False,
    x_unit: Duration | None = None,
    alternative: Alternative = "two-sided",
    nan_policy: NanPolicy = "omit",
    errors: Errors = "independent",
    lags: SupportsIndex | None = None,
) -> pl.Expr:
    """Make an expression that fits a line to each group, in `group_by().agg`, `over` or `select`.

    Parameters
    ----------
    x : str, Expr or None
        The column of x. None counts 0, 1, 2, ... within each group.
    y : str, Expr or list of str
        The column of y. If it is a list or selects several columns, there is a result for each.
    weights : str or Expr, optional
        The column of weights, which are relative inverse variances, 1 / sigma**2.
    min_count : int, optional
        A group of fewer valid points has null fields, with no warning.
    fields
        As in `fitline.fit_table`.
    workers : int, optional
        The maximum number of threads. By default the calls that polars runs concurrently share the
        size of its thread pool, and one call uses at most 8.
    through_origin, x_unit, alternative, nan_policy, errors, lags
        As in `fitline.fit`.

    Returns
    -------
    Expr
        An aggregation to a struct of the fields, with null where one is undefined. It is named
        'fit', or for several y, after each.

    Raises
    ------
    ValueError
        If an option is out of range. Errors in the data are raised when the query runs.
    TypeError
        If a column is neither a name nor an expression, or an option has the wrong type.

    Warns
    -----
    SmallSampleWarning, ConstantInputWarning, RuntimeWarning
        As in `fitline.fit`.

    See Also
    --------
    fitline.fit_table : The same fits outside a query, where the table need not fit in memory.

    Notes
    -----
    The guide `docs/tables.md` has more examples.

    Examples
    --------
    >>> import polars as pl
    >>> import fitline.polars as fp
    >>> rows = pl.DataFrame({"site": list("abab"), "x": [0, 0, 1, 1], "y": [3, 9, 4, 7]})
    >>> fits = rows.group_by("site").agg(fp.fit("x", "y", fields=["slope", "intercept"]))
    >>> fits.unnest("fit").sort("site").rows()
    [('a', 1.0, 3.0), ('b', -2.0, 9.0)]
    """
    options = make_options(
        fields=DEFAULT if fields is None else fields,
        min_count=min_count,
        workers=workers,
        weighted=weights is not None,
        through_origin=through_origin,
        x_unit=x_unit,
        alternative=alternative,
        nan_policy=nan_policy,
        errors=errors,
        lags=lags,
    )
    inputs = _collect_inputs(y, x=x, weights=weights)
    if _is_single_column(y):
        # polars gathers one struct faster than its columns, but would put several y in one struct.
        inputs = {"rows": pl.struct(**inputs)}
    # An elementwise function of the groups' lists is called once for all groups.
    lists = {name: column.implode() for name, column in inputs.items()}
    result = _map_columns(_fit_groups, lists, options, is_elementwise=True)
    return result.alias("fit") if _is_single_column(y) else result


def fit_rolling(
    x: _Column | None,
    y: _Column | Sequence[str],
    window: SupportsIndex | float | Duration,
    *,
    by: _Column | Sequence[_Column] | None = None,
    on: _Column | None = None,
    center: bool = False,
    closed: Closed = "right",
    min_count: SupportsIndex | None = None,
    fields: Iterable[FieldName] | FieldName | None = None,
    weights: _Column | None = None,
    workers: SupportsIndex | None = None,
    through_origin: bool = False,
    x_unit: Duration | None = None,
    alternative: Alternative = "two-sided",
    nan_policy: NanPolicy = "omit",
) -> pl.Expr:
    """Make an expression that fits a line to the window of each row.

    Parameters
    ----------
    x, y
        As in `fitline.polars.fit`.
    window : int, float, str or timedelta
        A number of rows, at least 2, or a duration along x, such as '30D'. With `on`, it is a
        duration or a distance along that. The window at t holds every row in (t - window, t], so
        rows with equal times share one window, as in polars.
    by : str, Expr or a list of them, optional
        The columns of keys. This gives what `.over(by)` gives, but in one call for all groups.
    on : str or Expr, optional
        The column of dates or numbers along which windows are measured, instead of x or the rows.
        It must be sorted within each group, with none missing.
    center, closed, min_count
        As in `fitline.fit_rolling`.
    fields
        As in `fitline.fit_table`. 'fitted' is the value of the line at the row's own x.
    weights, workers
        As in `fitline.polars.fit`.
    through_origin, x_unit, alternative, nan_policy
        As in `fitline.fit`.

    Returns
    -------
    Expr
        A struct of the fields for each row, with null where one is undefined. It is named 'fit',
        or for several y, after each.

    Raises
    ------
    ValueError, TypeError
        As in `fitline.polars.fit`.

    Warns
    -----
    ConstantInputWarning, RuntimeWarning
        As in `fitline.fit`.

    Examples
    --------
    >>> import polars as pl
    >>> import fitline.polars as fp
    >>> rows = pl.DataFrame({"site": list("ababab"), "y": [3, 9, 1, 7, 4, 2]})
    >>> rows.select(fp.fit_rolling(None, "y", 2, by="site")).unnest("fit")["slope"].to_list()
    [None, None, -2.0, -2.0, 3.0, -5.0]
    """
    return _map_windows(
        y,
        {"x": x, "weights": weights, "on": on, "by": by},
        window=window,
        center=center,
        closed=closed,
        include_ties=True,
        min_count=min_count,
        fields=DEFAULT if fields is None else fields,
        workers=workers,
        through_origin=through_origin,
        x_unit=x_unit,
        alternative=alternative,
        nan_policy=nan_policy,
    )


def fit_ewm(
    x: _Column | None,
    y: _Column | Sequence[str],
    halflife: SupportsIndex | float | Duration,
    *,
    by: _Column | Sequence[_Column] | None = None,
    on: _Column | None = None,
    min_count: SupportsIndex = 2,
    fields: Iterable[FieldName] | FieldName | None = None,
    weights: _Column | None = None,
    workers: SupportsIndex | None = None,
    through_origin: bool = False,
    x_unit: Duration | None = None,
    nan_policy: NanPolicy = "omit",
) -> pl.Expr:
    """Make an expression that fits the points up to each row, with exponential weights.

    Parameters
    ----------
    x, y
        As in `fitline.polars.fit`.
    halflife
        As in `fitline.fit_ewm`.
    by, on
        As in `fitline.polars.fit_rolling`.
    min_count
        As in `fitline.fit_ewm`.
    fields : str or list of str, optional
        Some of slope, intercept, rvalue, rsquared, x_mean, y_mean, nobs and fitted. The default is
        all of those.
    weights, workers
        As in `fitline.polars.fit`.
    through_origin, x_unit
        As in `fitline.fit`.
    nan_policy
        As in `fitline.fit_ewm`.

    Returns
    -------
    Expr
        As in `fitline.polars.fit_rolling`.

    Raises
    ------
    ValueError, TypeError
        As in `fitline.polars.fit`.

    Warns
    -----
    ConstantInputWarning, RuntimeWarning
        As in `fitline.fit`.

    Examples
    --------
    >>> import polars as pl
    >>> import fitline.polars as fp
    >>> slope = fp.fit_ewm(None, "y", halflife=2).struct.field("slope").round(2)
    >>> pl.DataFrame({"y": [3, 1, 4, 6]}).select(slope)["slope"].to_list()
    [None, -2.0, 0.79, 1.46]
    """
    return _map_windows(
        y,
        {"x": x, "weights": weights, "on": on, "by": by},
        halflife=halflife,
        min_count=min_count,
        fields=EXPONENTIAL if fields is None else fields,
        workers=workers,
        through_origin=through_origin,
        x_unit=x_unit,
        nan_policy=nan_policy,
    )


def detrend(
    x: _Column | None,
    y: _Column | Sequence[str],
    *,
    by: _Column | Sequence[_Column] | None = None,
    weights: _Column | None = None,
    workers: SupportsIndex | None = None,
    through_origin: bool = False,
    nan_policy: NanPolicy = "omit",
) -> pl.Expr:
    """Make an expression that subtracts from y its line of best fit.

    Parameters
    ----------
    x
        As in `fitline.polars.fit`. Dates need no unit.
    y
        As in `fitline.polars.fit`.
    by
        As in `fitline.polars.fit_rolling`.
    weights, workers
        As in `fitline.polars.fit`.
    through_origin, nan_policy
        As in `fitline.fit`.

    Returns
    -------
    Expr
        The residual of each row as Float64, under the name of y.

    Raises
    ------
    ValueError, TypeError
        As in `fitline.polars.fit`.

    Warns
    -----
    SmallSampleWarning, ConstantInputWarning, RuntimeWarning
        As in `fitline.fit`.

    Examples
    --------
    >>> import polars as pl
    >>> import fitline.polars as fp
    >>> pl.DataFrame({"y": [1, 5, 3]}).select(fp.detrend(None, "y"))["y"].to_list()
    [-1.0, 2.0, -1.0]
    """
    options = make_options(
        result_type="residuals",
        workers=workers,
        through_origin=through_origin,
        nan_policy=nan_policy,
    )
    inputs = _collect_inputs(y, x=x, weights=weights, by=by)
    return _map_columns(_compute_residuals, inputs, options, is_elementwise=False)


expand_docstrings(globals()[name] for name in __all__)
