"""Tests of hypotheses about the slope and the intercept."""

from typing import Any

import numpy as np

from .._input.types import Data
from .._kernel.records import Column, Floats
from .alignment import Role, align_arguments
from .fields import NORMAL_DF, Fields, compute_t_test
from .predictions import Fit, read_arguments, to_float64
from .text import format_time_unit


def _align_with_fields(fit: Fit, columns: dict[str, Column]) -> Floats:
    """Return the one column as float64, after checking its shape and labels against the batch."""
    (column,) = align_arguments(fit, columns, Role.FIELDS)[0].values()
    return to_float64(column)


def run_slope_test(fit: Fit, value: Data, alternative: str) -> Floats:
    null_value = _align_with_fields(fit, read_arguments(fit, value=value))
    with np.errstate(all="ignore"):
        return compute_t_test(fit.slope - null_value, fit.stderr, fit._test_df, alternative)


def run_intercept_test(fit: Fit, value: Data, alternative: str) -> Floats:
    if fit._options.through_origin:
        raise ValueError(
            "This line was forced through the origin, so its intercept was not estimated. To test "
            "the intercept, fit without through_origin."
        )
    null_value = _align_with_fields(fit, read_arguments(fit, intercept=value))
    with np.errstate(all="ignore"):
        return compute_t_test(
            fit.intercept - null_value, fit.intercept_stderr, fit._test_df, alternative
        )


def _format_slope_unit(fit: Fit) -> str:
    """Return the unit of the slope. It ignores the calendar and the time zone of dates."""
    options = fit._options
    x_unit = format_time_unit(options.time_unit) if options.time_unit else options.units[0]
    return f"{options.units[1] or 'y'} per {x_unit or 'plain number'}"


def compare_slopes(fit: Fit, other: Any, alternative: str) -> tuple[Floats, Floats, Floats]:
    if not isinstance(other, Fields):
        raise TypeError(
            f"other must be a LineFit, not a {type(other).__name__}. To test against a slope that "
            "has no standard error, use slope_test."
        )
    unit, other_unit = _format_slope_unit(fit), _format_slope_unit(other)
    if unit != other_unit:
        raise TypeError(
            f"One slope is in {unit}, and the other in {other_unit}. Fit both in the same units, "
            "with the same x_unit."
        )
    labels = other._layout.get_batch_labels() if other.shape else None
    other_slope = _align_with_fields(
        fit, {"other": Column(values=np.asarray(other.slope), labels=labels)}
    )
    with np.errstate(all="ignore"):
        difference, stderr = fit.slope - other_slope, np.hypot(fit.stderr, other.stderr)
        # Welch's formula uses fractions of the total variance, which cannot overflow. If both
        # standard errors are 0, then t is infinite or NaN, and df has no effect.
        inverse_df = sum((line.stderr / stderr) ** 4 / line._test_df for line in (fit, other))
        df = np.fmin(1 / inverse_df, NORMAL_DF)
        return difference, stderr, compute_t_test(difference, stderr, df, alternative)
