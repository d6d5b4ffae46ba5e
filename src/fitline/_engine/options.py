"""The parts of FitOptions that need Python: names of fields, units, and the number of threads."""

import os
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from .._input.dates import CalendarDuration, TimeUnit, get_tick_length
from .._input.units import is_inverse_square
from .._kernel import kernel
from .._result.fields import EXPONENTIAL, PUBLIC

FitOptions = kernel.FitOptions
make_options = kernel.make_options

type Extent = CalendarDuration | Fraction  # the length of a window or a half-life
EXPONENTIAL_FIELDS = (*EXPONENTIAL, "x_mean_low", "y_mean_low")  # `predict` needs the last two.
_MAX_AUTOMATIC_THREADS = 8


def validate_fields(
    names: tuple[Any, ...], errors: str, is_windowed: bool, is_exponential: bool
) -> tuple[str, ...]:
    """Check `names` against the fields that this kind of fit has, and drop repeats."""
    allowed, reason = PUBLIC, ""
    if is_exponential:
        allowed = EXPONENTIAL
        reason = " Exponential weights are not inverse variances, so they give no errors or tests."
    is_valid = bool(names)
    for name in names:
        if not isinstance(name, str) or name not in allowed:
            is_valid = False
        elif name == "autocorrelation" and errors != "ar1":
            is_valid, reason = False, " Only a fit with errors='ar1' has autocorrelation."
        elif name == "fitted" and not (is_windowed or is_exponential):
            is_valid, reason = False, " Only windows have fitted."
    if not is_valid:
        raise ValueError(
            f"fields must name one or more of {', '.join(allowed)}. It is {list(names)}.{reason}"
        )
    return tuple(dict.fromkeys(map(str, names)))


def validate_weight_unit(y_unit: str, weight_unit: str) -> None:
    """Check that the weights are in the unit of 1 / y**2, as their scale sets known errors."""
    if y_unit and weight_unit and not is_inverse_square(weight_unit, y_unit):
        raise TypeError(
            f"errors='known' needs weights in the unit of 1 / y**2. Here y is in {y_unit}, and "
            f"weights in {weight_unit}. Convert the sigmas to the unit of y."
        )


def validate_point_order(options: FitOptions, axes: tuple[int, ...]) -> None:
    if options.ordered and len(axes) != 1:
        raise ValueError(
            f"errors={options.errors!r} takes the points in order, and the pooled axes {axes} "
            "define no order. Fit along one axis."
        )


@lru_cache(maxsize=64)
def get_time_unit(
    x_unit: CalendarDuration, kind: str, tick: int | np.dtype[Any], calendar: str, zone: str
) -> tuple[TimeUnit, float, float]:
    """Return the TimeUnit of a fit, and two floats whose sum converts ticks of x to it.

    `tick` is a number of attoseconds, or the dtype of x.
    """
    time_unit = TimeUnit(
        length=x_unit.get_mean_length(calendar), kind=kind, calendar=calendar, zone=zone
    )
    return time_unit, *time_unit.get_factor(
        get_tick_length(tick) if isinstance(tick, np.dtype) else tick
    )


def get_max_threads(caller_limit: int) -> int:
    """Return the limit on the threads of a call with workers=None. `caller_limit` may be 0."""
    limits = [_MAX_AUTOMATIC_THREADS, caller_limit or os.process_cpu_count() or 1]
    outer_level = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outer_level.isdecimal():
        limits.append(max(int(outer_level), 1))
    return min(limits)


def restore_options(state: bytes, objects: tuple[Any, ...]) -> FitOptions:
    """Unpickle FitOptions, with whichever kernel this machine runs."""
    return kernel.restore_options(state, objects)
