"""The text of a plot: the equation, the slope with its interval, the bands and the axis labels."""

import math

import numpy as np
lazy import matplotlib

from .._input.types import Data
from .._kernel.columns import DIMENSIONLESS
from .._kernel.records import Array
from .predictions import Fit, compute_interval
from .text import format_error_model, format_rsquared, format_time_axis, format_time_unit

_TIME_UNIT_NAMES = "year", "month", "day", "hour", "minute", "second"
_TEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_MINUS = "\N{MINUS SIGN}"


def escape_text(text: str, usetex: bool, parse_math: bool) -> str:
    """Escape `text`, so that a matplotlib Text with these properties displays it literally."""
    if usetex:
        return text.translate(_TEX_ESCAPES)
    return text.replace("$", r"\$") if parse_math else text


def _escape_for_legend(text: str) -> str:
    rc_params = matplotlib.rcParams
    return escape_text(text, rc_params["text.usetex"], rc_params["text.parse_math"])


def _format_power(exponent: int) -> str:
    """Return the suffix that multiplies a number by 10**exponent."""
    if matplotlib.rcParams["text.usetex"] or matplotlib.rcParams["text.parse_math"]:
        return rf"$\,\times\,10^{{{exponent}}}$"
    return f"e{exponent}"


def _format_number(value: float, digit_count: int) -> str:
    mantissa, _, exponent = f"{value:.{digit_count}g}".partition("e")
    return mantissa.replace("-", _MINUS) + (_format_power(int(exponent)) if exponent else "")


def _get_attribute(values: Data, name: str) -> str:
    return str(getattr(values, "attrs", {}).get(name, ""))


def _get_unit(values: Data, fitted_unit: str) -> str:
    """Return the unit of a quantity, or else the one in a DataArray's attributes."""
    unit = fitted_unit or _get_attribute(values, "units")
    return "" if unit == DIMENSIONLESS else unit


def _get_name(values: Data) -> str:
    name = getattr(values, "name", None)
    return _get_attribute(values, "long_name") or ("" if name is None else str(name))


def _format_axis_label(name: str, unit: str) -> str:
    return f"{name} ({unit})".strip() if unit else name


def format_axis_labels(fit: Fit, x: Data, y: Data, y_name: str = "") -> tuple[str, str]:
    units, time_unit, x_name = fit._options.units, fit._options.time_unit, _get_name(x)
    if time_unit is None:
        x_label = _format_axis_label(x_name, _get_unit(x, units[0]))
    elif time_unit.calendar:
        x_label = _format_axis_label(x_name or "x", f"year, {time_unit.calendar}")
    elif time_unit.kind == "m":
        x_label = _format_axis_label(x_name or "x", str(time_unit))
    else:
        x_label = _format_axis_label(x_name, "")
    return x_label, _format_axis_label(y_name or _get_name(y), _get_unit(y, units[1]))


def format_estimate(value: float, half_width: float) -> str:
    """Return 'value ± half_width', rounded to the first digit of half_width, or two after a 1."""
    leading_digits, _, exponent = f"{half_width:.1e}".partition("e")
    last_exponent = int(exponent) - leading_digits.startswith("1")
    magnitude = int(f"{max(abs(value), half_width):e}".partition("e")[2])
    power = 0 if -4 < magnitude < 5 else magnitude
    value, half_width = (
        round(number, -last_exponent) / 10.0**power + 0.0 for number in (value, half_width)
    )
    decimals = max(power - last_exponent, 0)
    text = f"{value:.{decimals}f} ± {half_width:.{decimals}f}".replace("-", _MINUS)
    return f"({text}){_format_power(power)}" if power else text


def _format_slope_unit(fit: Fit, x: Data, y: Data) -> str:
    """Return text such as ' K per decade', or '' if neither x nor y has a unit."""
    options = fit._options
    if options.time_unit:
        x_unit = format_time_unit(options.time_unit)
    else:
        x_unit = _get_unit(x, options.units[0]).partition(" since ")[0]
        singular_name = (
            (x_unit or _get_name(x)).lower().removesuffix("s")
        )  # as in 'time.year' and 'days'
        x_unit = singular_name if singular_name in _TIME_UNIT_NAMES else x_unit
    if y_unit := _get_unit(y, options.units[1]):
        return f" {y_unit} per {x_unit or 'unit of x'}"
    return x_unit and f" per {x_unit}"


def _format_equation(fit: Fit, y_values: Array) -> str:
    """Return the equation and r². A large intercept gets the digits that cancellation removes."""
    with np.errstate(all="ignore"):
        lost_digits = np.log10(abs(fit.intercept) / (np.ptp(y_values) if y_values.size else 0))
    digit_count = 4 + int(np.clip(lost_digits, 0, 12)) if np.isfinite(lost_digits) else 4
    text = f"y = {_format_number(fit.slope, digit_count)} x"
    if not fit._options.through_origin:
        sign = _MINUS if fit.intercept < 0 else "+"
        text += f" {sign} {_format_number(abs(fit.intercept), digit_count)}"
    if not np.isnan(fit.rsquared):
        uncentred = "uncentred " if fit._options.through_origin else ""
        text += f", {uncentred}r² = {format_rsquared(fit.rsquared, 4)}"
    return text


def format_line_label(fit: Fit, x: Data, y: Data, y_values: Array, confidence_level: float) -> str:
    """Return the legend entry of the line. `y_values` are those of the plotted points."""
    options, slope = fit._options, float(fit.slope)
    lines = [_format_equation(fit, y_values)]
    unit = _escape_for_legend(_format_slope_unit(fit, x, y))
    half_width = math.nan
    if not options.exponential:
        half_width = float(compute_interval(fit, 0.0, fit.stderr, confidence_level)[1])
    if abs(slope) * 1e-12 < half_width < math.inf:
        note = _escape_for_legend(f"({100 * confidence_level:.10g}% CI)")
        lines.append(f"slope {format_estimate(slope, half_width)}{unit} {note}")
    elif unit:
        lines.append(f"slope {_format_number(slope, 4)}{unit}")
    notes = [format_time_axis(options.time_unit)] if options.time_unit else []
    lines.append("; ".join(filter(None, [*notes, format_error_model(fit)])))
    return "\n".join(filter(None, lines))


def format_band_label(name: str, confidence_level: float) -> str:
    return _escape_for_legend(f"{100 * confidence_level:.10g}% {name} band")
