"""`fit_groups`: a fit for each key."""

from typing import Any, SupportsIndex

from .._engine.dispatch import get_engine
from .._engine.options import make_options
from .._input.adapters import get_adapter
from .._input.keys import split_key_columns
from .._input.points import read_separate_columns
from .._input.types import Alternative, Data, Duration, Errors, NanPolicy
from .._kernel.records import Array, Labels
from .._result.labels import make_group_layout
from .._result.linefit import LineFit


def fit_groups(
    x: Data,
    y: Data,
    by: Data,
    *,
    workers: SupportsIndex | None = None,
    weights: Data = None,
    through_origin: bool = False,
    x_unit: Duration | None = None,
    alternative: Alternative = "two-sided",
    nan_policy: NanPolicy = "omit",
    min_count: SupportsIndex | None = None,
    errors: Errors = "independent",
    lags: SupportsIndex | None = None,
) -> tuple[Any, LineFit[Array]]:
    """Fit a line to the rows of each key. The rows may come in any order.

    Parameters
    ----------
    x : array_like or None
        Numbers, or with `x_unit`, dates or durations. None counts 0, 1, 2, ... within each group.
    y : array_like
        Real numbers, with the rows along the first axis. A y of shape (rows, k) gives fits of
        shape (groups, k).
    by : 1-D array_like, or a tuple, list or table of them
        The key of each row: integers, floats, text, dates or categories.
    workers, weights, through_origin, x_unit, alternative, nan_policy, min_count, errors, lags
        As in `fitline.fit`.

    Returns
    -------
    keys : ndarray, or a tuple of them if `by` has several columns
        The sorted keys. Rows with a missing key form a last group, whose key is NaN, NaT or None.
    fits : LineFit
        One fit for each key, along the first axis.

    Raises
    ------
    ValueError
        As in `fitline.fit`.
    TypeError
        As in `fitline.fit`. Also if the keys cannot be sorted.

    Warns
    -----
    SmallSampleWarning, ConstantInputWarning, RuntimeWarning
        As in `fitline.fit`.

    See Also
    --------
    fitline.fit_table : The same fits, from a table and as a table.
    fitline.GroupAccumulator : The same fits, for rows that come in chunks.

    Notes
    -----
    The guide `docs/tables.md` has the rules for keys.

    Examples
    --------
    >>> from fitline import fit_groups
    >>> keys, fits = fit_groups([0, 0, 1, 1], [5, 0, 4, 2], ["b", "a", "b", "a"])
    >>> print(keys, fits.slope)
    ['a' 'b'] [ 2. -1.]
    """
    options = make_options(
        workers=workers,
        weighted=weights is not None,
        through_origin=through_origin,
        x_unit=x_unit,
        alternative=alternative,
        nan_policy=nan_policy,
        min_count=min_count,
        errors=errors,
        lags=lags,
    )
    points, extra_y = read_separate_columns(x, y, weights, options.x_kind)
    key_columns = split_key_columns(by)
    columns = key_columns or (by,)
    groups, fits = get_engine(points, columns).fit_groups(points, extra_y, columns, options)
    ndim, series_labels = len(fits.shape), None
    if ndim > 1:
        labels = get_adapter(type(y)).get_labels(y) if extra_y else points.y.labels
        labels = labels or Labels((None,) * ndim, (None,) * ndim)
        series_labels = labels.select_axes(range(1, ndim))
    key_names = [getattr(column, "name", None) for column in columns]
    fits = fits._with_layout(make_group_layout(groups.keys, key_names, series_labels))
    return groups.keys if key_columns else groups.keys[0], fits
