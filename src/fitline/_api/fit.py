"""`fit`: linregress with weights, dates, a fixed origin, and a LineFit as the result."""

from functools import update_wrapper
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypedDict, Unpack, overload

from .._input.types import Alternative, Axis, Data, Duration, Errors, NanPolicy, Vector
from .._kernel import kernel
from .._result.linefit import LineFit


class FitKeywords(TypedDict, total=False):
    """The keywords that the overloads of `fit` share."""

    workers: SupportsIndex | None
    through_origin: bool
    x_unit: Duration | None
    alternative: Alternative
    nan_policy: NanPolicy
    min_count: SupportsIndex | None
    errors: Errors
    lags: SupportsIndex | None


@overload
def fit(
    x: Vector | None,
    y: Vector,
    *,
    keepdims: Literal[False] = ...,
    weights: Vector | float | None = ...,
    **options: Unpack[FitKeywords],
) -> LineFit[float]: ...
@overload
def fit(
    x: Data,
    y: Data,
    *,
    axis: Axis = ...,
    keepdims: bool = ...,
    weights: Data = ...,
    **options: Unpack[FitKeywords],
) -> LineFit[Any]: ...
def fit(
    x: Data,
    y: Data,
    *,
    axis: Axis = 0,
    keepdims: bool = False,
    workers: SupportsIndex | None = None,
    weights: Data = None,
    through_origin: bool = False,
    x_unit: Duration | None = None,
    alternative: Alternative = "two-sided",
    nan_policy: NanPolicy = "omit",
    min_count: SupportsIndex | None = None,
    errors: Errors = "independent",
    lags: SupportsIndex | None = None,
) -> LineFit[Any]:
    """Fit a line to one series or to many, with weights, dates and a choice of errors.

    Parameters
    ----------
    x : array_like or None
        Numbers, or with `x_unit`, dates or durations. None means 0, 1, 2, ... along the axis.
    y : array_like
        Real numbers. x, y and the weights broadcast together, and a 1-D one runs along `axis` if
        its length matches. Arguments that have an index must have the same one.
    axis : int, tuple of int or None, default 0
        The axis that indexes the points of one fit. A tuple pools several axes, and None
        flattens each input.
    keepdims : bool, default False
        Whether the result keeps the fitted axes, each with length one.
    workers : int, optional
        The number of threads, or -1 for every core that the process may use. At most 1,024 start.
        The default is proportional to the input size, and limited by 8, the available cores and
        OMP_NUM_THREADS. The result does not depend on the number.
    weights : array_like, optional
        Relative inverse variances, 1 / sigma**2. A weight of zero drops its point, from `nobs` and
        `df` too. A weight cannot be negative or infinite.
    through_origin : bool, default False
        Whether to fit y = slope * x. Then `df` is `nobs - 1`, r is uncentred, and the intercept and
        its error are 0. One point is enough for a slope, and a constant x other than 0 is valid.
    x_unit : str or timedelta, optional
        The length of time that the slope is per, such as 'D', 'year' or '10Y'. It is required if x
        holds dates or durations, and only then. For dates, the intercept is at 1970-01-01 UTC.
    alternative : {'two-sided', 'less', 'greater'}, default 'two-sided'
        The hypothesis that `pvalue` tests against a slope of zero: that the slope is not zero, is
        negative, or is positive.
    nan_policy : {'propagate', 'omit', 'raise'}, default 'omit'
        Whether a missing value (NaN, None, NaT or a null) makes its fit NaN, drops its point, or
        is a ValueError. Masked entries are always dropped.
    min_count : int, optional
        A fit of fewer points is NaN, with no warning. Dropped points are not counted.
    errors : {'independent', 'known', 'ar1', 'hac'}, default 'independent'
        What the standard errors assume. 'independent' is SciPy's assumption. 'known' treats the
        weights as exactly 1 / sigma**2. 'ar1' suits a time series of 40 points or more. 'hac'
        gives Newey and West's errors, for long series. `docs/errors.md` compares them.
    lags : int, optional
        For errors='hac', the number of points over which residuals may be correlated. The default
        is floor(4 * (n / 100)**(2 / 9)), and 0 gives White's errors.

    Returns
    -------
    LineFit
        Its fields are float64 scalars for one series, and arrays over the other axes for many.

    Raises
    ------
    ValueError
        If shapes or labels do not match, if an option or a weight is out of range, or if a value
        is missing under nan_policy='raise'.
    TypeError
        If the data have a type that cannot be fitted, such as text or complex numbers, or if an
        option has the wrong type or is incompatible with x.

    Warns
    -----
    SmallSampleWarning
        If a fit has too few points for its line or its errors. Those are then NaN.
    ConstantInputWarning
        If all x of a fit are equal. That fit is NaN.
    RuntimeWarning
        If a fit has an infinite value. That fit is NaN.

    See Also
    --------
    fitline.linregress : The drop-in for SciPy's function.
    fitline.fit_table : A fit for each group of a table.
    fitline.fit_rolling : A fit for each window.

    Notes
    -----
    The guides `docs/calibration.md`, `docs/trends.md` and `docs/batches.md` have examples.

    Examples
    --------
    >>> from fitline import fit
    >>> line = fit([0, 1, 2, 3], [1, 3, 5, 100], weights=[1, 2, 1, 0])
    >>> print(line.slope, line.predict(10))
    2.0 21.0

    Each column is a series, and dates need a unit:

    >>> import numpy as np
    >>> days = np.array(["2024-03-01", "2024-03-08", "2024-03-15"], "datetime64[D]")
    >>> fit(days, [[0, 5], [1, 3], [2, 4]], x_unit="week").slope
    array([ 1. , -0.5])
    """
    raise NotImplementedError  # The compiled entry takes this signature and docstring.


if not TYPE_CHECKING:
    fit = update_wrapper(kernel.make_fit_entry(fit.__kwdefaults__), fit)
