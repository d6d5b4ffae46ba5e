"""`fit_ewm`: a fit for each row, with exponentially decaying weights."""

from collections.abc import Iterable
from typing import SupportsIndex

from .._engine.options import make_options
from .._engine.windows import fit_windows
from .._input.types import Alternative, Data, Duration, NanPolicy
from .._kernel.records import Array
from .._result.fields import FieldName
from .._result.linefit import LineFit


def fit_ewm(
    x: Data,
    y: Data,
    halflife: SupportsIndex | float | Duration,
    *,
    by: Data = None,
    on: Data = None,
    min_count: SupportsIndex = 2,
    fields: Iterable[FieldName] | FieldName | None = None,
    axis: SupportsIndex = 0,
    workers: SupportsIndex | None = None,
    weights: Data = None,
    through_origin: bool = False,
    x_unit: Duration | None = None,
    alternative: Alternative = "two-sided",
    nan_policy: NanPolicy = "omit",
) -> LineFit[Array]:
    """Fit a line to the points up to each row, each with the weight 2**(-age / halflife).

    Parameters
    ----------
    x
        As in `fitline.fit_rolling`.
    y
        As in `fitline.fit`.
    halflife : float, str or timedelta
        The age at which a point's weight is halved: a number of rows, or a duration along x.
        With `on`, it is a duration or a distance along `on`. Dropped rows count towards the age.
    by, on
        As in `fitline.fit_rolling`.
    min_count : int, default 2
        Fits of fewer points are NaN, with no warning. Dropped points are not counted.
    fields, axis
        As in `fitline.fit_rolling`.
    workers, weights, through_origin, x_unit
        As in `fitline.fit`.
    alternative : {'two-sided', 'less', 'greater'}, default 'two-sided'
        It has no effect, since these fits have no p-value.
    nan_policy : {'propagate', 'omit', 'raise'}, default 'omit'
        Whether a missing value makes all later fits of its group NaN, drops its point, or is a
        ValueError. 'omit' also drops an infinite value, with a RuntimeWarning. Masked entries
        are always dropped.

    Returns
    -------
    LineFit
        A fit for each row, in the shape and the order of the input. It has slope, intercept,
        rvalue, rsquared, x_mean, y_mean, nobs and fitted. Such weights are not inverse variances,
        so it has no errors or p-value.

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
    fitline.fit_rolling : Finite windows, with standard errors.
    fitline.Accumulator : The last of these fits, for a stream of points.

    Notes
    -----
    The guide `docs/windows.md` has examples.

    Examples
    --------
    >>> from fitline import fit_ewm
    >>> fit_ewm(None, [3, 1, 4, 6, 5, 9], halflife=2).slope.round(2)
    array([  nan, -2.  ,  0.79,  1.46,  0.88,  1.44])
    """
    options = make_options(
        halflife=halflife,
        has_on=on is not None,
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
