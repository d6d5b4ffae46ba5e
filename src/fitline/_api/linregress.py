"""The drop-in for scipy.stats.linregress."""

from functools import update_wrapper
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, overload

from .._input.types import Alternative, Axis, Data, NanPolicy, Vector
from .._kernel import kernel
from .._result.linregress_result import LinregressResult


@overload
def linregress(
    x: Vector,
    y: Vector,
    alternative: Alternative = ...,
    *,
    nan_policy: NanPolicy = ...,
    keepdims: Literal[False] = ...,
    workers: SupportsIndex | None = ...,
) -> LinregressResult[float]: ...
@overload
def linregress(
    x: Data,
    y: Data,
    alternative: Alternative = ...,
    *,
    axis: Axis = ...,
    nan_policy: NanPolicy = ...,
    keepdims: bool = ...,
    workers: SupportsIndex | None = ...,
) -> LinregressResult[Any]: ...
def linregress(
    x: Data,
    y: Data,
    alternative: Alternative = "two-sided",
    *,
    axis: Axis = 0,
    nan_policy: NanPolicy = "propagate",
    keepdims: bool = False,
    workers: SupportsIndex | None = None,
) -> LinregressResult[Any]:
    """Fit y = intercept + slope * x by least squares, as scipy.stats.linregress does.

    Parameters
    ----------
    x, y : array_like
        Real numbers. They broadcast together, and a 1-D one runs along `axis` if its length
        matches. They are paired by position, and labels are ignored.
    alternative, axis
        As in `fitline.fit`.
    nan_policy : {'propagate', 'omit', 'raise'}, default 'propagate'
        Whether a missing value makes its fit NaN, drops its point, or is a ValueError. The default
        is SciPy's. Masked entries are always dropped.
    keepdims, workers
        As in `fitline.fit`.

    Returns
    -------
    LinregressResult
        The tuple (slope, intercept, rvalue, pvalue, stderr), with those names and intercept_stderr
        as attributes. Each is a float64 scalar for one series, and an array for many.

    Raises
    ------
    ValueError
        If the shapes do not match, if an option is out of range, or if a value is missing under
        nan_policy='raise'.
    TypeError
        If the data are not real numbers. For dates, use `fit`.

    Warns
    -----
    SmallSampleWarning, ConstantInputWarning, RuntimeWarning
        As in `fitline.fit`.

    See Also
    --------
    fitline.fit : The same fit with weights, dates, intervals and a plot.

    Notes
    -----
    The guide `docs/scipy.md` lists the few cases in which the result differs from SciPy's.

    Examples
    --------
    >>> from fitline import linregress
    >>> result = linregress([0, 1, 2, 3], [1, 3, 5, 7])
    >>> print(result.slope, result.intercept, result.stderr)
    2.0 1.0 0.0
    >>> linregress([0, 1, 2], [[3, 1, 4], [9, 7, 2]], axis=1).slope
    array([ 0.5, -3.5])
    """
    raise NotImplementedError  # The compiled entry takes this signature and docstring.


if not TYPE_CHECKING:
    linregress = update_wrapper(kernel.linregress, linregress)
