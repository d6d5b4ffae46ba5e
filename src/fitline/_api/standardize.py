"""The transformation that turns the line of best fit into y = r * x."""

import numpy as np

from .._engine.options import make_options
from .._engine.warnings import ConstantInputWarning, warn
from .._input.points import read_in_memory
from .._input.shapes import Inputs, broadcast_inputs
from .._input.types import Axis, Data
from .._kernel import kernel
from .._kernel.records import Array, FailureCounts, Line
from .._result.predictions import evaluate

_TINY = 2.0**-900  # Smaller series are scaled up first, since their moments can be subnormal.


def _compute_statistics(inputs: Inputs) -> tuple[Array, FailureCounts]:
    """Return the count, the mean, its low digits and the spread of each series, and failures."""
    options = make_options(keepdims=True)
    options = options.replace(fields=("nobs", "x_mean", "x_mean_low", "x_spread"))
    return kernel.compute_arrays(inputs.x, inputs.y, inputs.weights, options, inputs.axes)


def standardize(values: Data, *, axis: Axis = 0) -> Array:
    """Shift and scale each series to a sum of zero and a sum of squares of one.

    The slope of standardized y on standardized x is Pearson's r. The values are not z-scores: for
    those, multiply by sqrt(n).

    Parameters
    ----------
    values : array_like
        Real numbers. A missing or masked value is omitted, and its result is NaN.
    axis : int, tuple of int or None, default 0
        The axis along which one series lies. A tuple pools several axes, and None pools all.

    Returns
    -------
    ndarray
        The standardized values, as float64.

    Raises
    ------
    ValueError
        If there is only one series, and it is constant.
    TypeError
        If the values are of a kind that cannot be scaled, such as text.

    Warns
    -----
    ConstantInputWarning
        If some of many series are constant. Those are NaN.
    RuntimeWarning
        If a series has an infinite value. That series is NaN.

    Examples
    --------
    >>> from fitline import standardize
    >>> standardize([1, 1, 5, 5])
    array([-0.5, -0.5,  0.5,  0.5])
    """
    column = read_in_memory(values, "values")
    inputs = broadcast_inputs(Inputs(x=column, y=column, weights=None), axis)
    np.empty(inputs.shape, np.float64)  # A result too large to allocate fails before the summation.
    (count, mean, mean_low, spread), failures = _compute_statistics(inputs)
    if (is_tiny := np.maximum(abs(mean), spread) < _TINY).any():
        with np.errstate(over="ignore"):  # Masked entries may overflow.
            column = inputs.x._replace(values=inputs.x.values * np.where(is_tiny, 1 / _TINY, 1))
        inputs = inputs._replace(x=column, y=column)
        (count, mean, mean_low, spread), failures = _compute_statistics(inputs)
    constant_count = failures.vertical + failures.too_short + failures.short_after_omitting
    problem = "has no two different values, so it cannot be scaled to a unit sum of squares"
    if constant_count and mean.size == 1:
        raise ValueError(f"values is constant: it {problem}. Omit that series.")
    if constant_count:
        message = f"{constant_count} of {mean.size} series are constant, and become NaN"
        warn(f"{message}: each {problem}.", ConstantInputWarning)
    elif failures.infinite:
        warn(f"values holds infinity, so {failures.infinite} series become NaN.", RuntimeWarning)
    # An exact scaling comes first, so that neither the differences nor 1 / spread can overflow.
    scale = np.ldexp(1.0, np.clip(-np.frexp(spread)[1], -1000, 1000))
    slope = 1 / (spread * scale * np.sqrt(count))
    line = Line(x=mean * scale, x_low=mean_low * scale, slope=slope, factor=scale)
    standardized: Array = evaluate(inputs.x, line, workers=0)
    return standardized
