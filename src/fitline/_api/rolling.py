"""`fit_rolling`: a fit for each window."""

from collections.abc import Iterable
from typing import SupportsIndex

from .._engine.options import make_options
from .._engine.windows import fit_windows
from .._input.types import Alternative, Closed, Data, Duration, NanPolicy
from .._kernel.records import Array
from .._result.fields import FieldName
from .._result.linefit import LineFit


def fit_rolling(
    x: Data,
    y: Data,
    window: SupportsIndex | float | Duration,
    *,
    by: Data = None,
    on: Data = None,
    center: bool = False,
    closed: Closed = "right",
    min_count: SupportsIndex | None = None,
    fields: Iterable[FieldName] | FieldName | None = None,
    axis: SupportsIndex = 0,
    workers: SupportsIndex | None = None,
    weights: Data = None,
    through_origin: bool = False,
    x_unit: Duration | None = None,
    alternative: Alternative = "two-sided",
    nan_policy: NanPolicy = "omit",
) -> LineFit[Array]:
    """Fit a line to the window of each row.

    Parameters
    ----------
    x : array_like or None
        Numbers, or with `x_unit`, dates or durations. None counts rows from the start of the
        series or of the group, and the intercept is then at that row.
    y
        As in `fitline.fit`.
    window : int, float, str or timedelta
        A number of rows, at least 2, or a duration along x, such as '30D' or '1Y'. With
        `on`, it is a duration or a distance along `on`. The window at t holds the rows up
        to its own in (t - window, t].
    by : 1-D array_like, or a tuple, list or table of them, optional
        The key of each row. A window holds the rows of one key, in their order.
    on : 1-D array_like, optional
        The date or number of each row, along which windows are measured instead of x or the rows.
        It must be sorted within each group, with none missing.
    center : bool, default False
        Whether each window is centred on its row, (t - window / 2, t + window / 2]. The
        times may then also be descending.
    closed : {'right', 'left'}, default 'right'
        With 'left', a window ends before its row: it holds `window` earlier rows, or those in
        [t - window, t). The field `fitted` is then a forecast. Such a window cannot be centred.
    min_count : int, optional
        Windows of fewer points are NaN, with no warning, and dropped points do not count. The
        default is the whole window if that is a number of rows. Otherwise it is 2, so the first
        windows of '30Y' are fits of only a few points.
    fields : str or list of str, optional
        Compute and store only these fields of `LineFit`. Other fields, and the methods that need
        them, then raise AttributeError. 'fitted' is the predicted y at the row's x.
        By default the call copies the input and computes the slope, and the other fields are
        computed when first read.
    axis : int, default 0
        The axis that indexes the rows.
    workers, weights, through_origin, x_unit, alternative, nan_policy
        As in `fitline.fit`.

    Returns
    -------
    LineFit
        A fit for each row, in the shape and the order of the input.

    Raises
    ------
    ValueError
        As in `fitline.fit`. Also if the times are not sorted, or one is missing.
    TypeError
        As in `fitline.fit`. Also if the input is on Dask.

    Warns
    -----
    ConstantInputWarning, RuntimeWarning
        As in `fitline.fit`.

    See Also
    --------
    fitline.fit_ewm : Exponentially weighted fits.
    fitline.polars.fit_rolling : The same windows inside a polars query.
    fitline.xarray.fit_rolling : The same windows along a named dimension.

    Notes
    -----
    The guide `docs/windows.md` has the rules for tied times and for months.

    Examples
    --------
    >>> from fitline import fit_rolling
    >>> fit_rolling(None, [3, 1, 4, 6, 5, 9], 3).slope
    array([nan, nan, 0.5, 2.5, 0.5, 1.5])

    Forecast each row from the two before it:

    >>> fit_rolling(None, [3, 1, 4, 6, 5, 9], 2, closed="left", fields="fitted").fitted
    array([nan, nan, -1.,  7.,  8.,  4.])
    """
    options = make_options(
        window=window,
        has_on=on is not None,
        center=center,
        closed=closed,
        min_count=min_count,
        fields=fields,
        workers=workers,
        weighted=weights is not None,
        through_origin=through_origin,
        x_unit=x_unit,
        alternative=alternative,
        nan_policy=nan_policy,
    )
    return fit_windows(x, y, weights, options, axis, by, on)
