"""`detrend`: the residuals of fits, in the layout of y."""

from typing import SupportsIndex

from .._engine.dispatch import compute_with_keys
from .._engine.groups import GROUP_LAYOUT, segment_by_key
from .._engine.options import FitOptions, make_options
from .._input.column import read_numbers
from .._input.keys import split_key_columns
from .._input.points import read_inputs
from .._input.shapes import broadcast_inputs
from .._input.types import Axis, Data, NanPolicy
from .._kernel import kernel
from .._kernel.records import Array


def detrend(
    x: Data,
    y: Data,
    *,
    by: Data = None,
    axis: Axis = 0,
    workers: SupportsIndex | None = None,
    weights: Data = None,
    through_origin: bool = False,
    nan_policy: NanPolicy = "omit",
) -> Array:
    """Subtract from y its line of best fit.

    Parameters
    ----------
    x : array_like or None
        Numbers, dates or durations; no unit is needed. None means 0, 1, 2, ... along the axis.
    y
        As in `fitline.fit`.
    by : 1-D array_like, or a tuple, list or table of them, optional
        The key of each row along `axis`, which must then be one axis. Each group has its own line.
    axis, workers, weights, through_origin, nan_policy
        As in `fitline.fit`.

    Returns
    -------
    ndarray
        The residuals as float64, in the shape of y. Missing and masked points give NaN, and a
        point of weight 0 gets its residual.

    Raises
    ------
    ValueError, TypeError
        As in `fitline.fit`.

    Warns
    -----
    SmallSampleWarning, ConstantInputWarning, RuntimeWarning
        As in `fitline.fit`.

    See Also
    --------
    fitline.LineFit.residuals : The residuals of any points from a fitted line.
    fitline.xarray.detrend : The same along a named dimension.

    Examples
    --------
    >>> from fitline import detrend
    >>> detrend(None, [1, 5, 3])
    array([-1.,  2., -1.])
    >>> detrend(None, [1, 5, 3, None])
    array([-1.,  2., -1., nan])
    """
    options = make_options(
        result_type="residuals",
        workers=workers,
        through_origin=through_origin,
        nan_policy=nan_policy,
    )
    return compute_residuals(x, y, weights, options, axis, by)


def compute_residuals(
    x: Data, y: Data, weights: Data, options: FitOptions, axis: Axis, by: Data
) -> Array:
    if by is not None:
        points = read_inputs(x, y, weights, options.x_kind)
        points, keys = compute_with_keys(points, split_key_columns(by) or (by,), options.x_kind)
        inputs = broadcast_inputs(points, kernel.validate_integer(axis, "axis"))
        (x, y, weights), segments = segment_by_key(inputs, keys)
        return kernel.fit_arrays(x, y, weights, options, axis, GROUP_LAYOUT, segments=segments)  # type: ignore[no-any-return]
    if axis is None:
        y = read_numbers(y, "y")
    residuals: Array = kernel.fit_arrays(x, y, weights, options, axis)
    if axis is None and residuals.size == y.values.size:
        return residuals.reshape(y.values.shape)
    return residuals
