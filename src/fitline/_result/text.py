"""The repr of a LineFit, and its summary as text and as HTML."""

import math
import re
from html import escape
from typing import Any, NamedTuple

import numpy as np

from .._input.dates import TimeUnit
from .._kernel.records import Array
from .fields import get_field_names
from .labels import get_axis_indexes
from .predictions import Fit, compute_interval

_REPR_FIELDS = ("slope", "intercept", "rvalue", "stderr", "nobs")
_TABLE_FIELDS = ("slope", "stderr", "intercept", "rsquared", "pvalue", "nobs")
_TIME_UNIT_NAMES = {"Y": "year", "10Y": "decade", "100Y": "century", "M": "month", "W": "week"}
_TIME_UNIT_NAMES |= {"D": "day", "h": "hour", "m": "minute", "s": "second"}
_EDGE_ROW_COUNT = 10  # The table of a long batch shows this many fits at each end.


class Report(NamedTuple):
    header_lines: list[str]
    rows: list[list[str]]  # The first row holds the column names.
    footer_lines: list[str]


def format_time_unit(time_unit: TimeUnit) -> str:
    """Return the unit in the form that follows 'per', such as 'decade' or '5 days'."""
    count, symbol = re.findall(r"(\d*)(\D+)", str(time_unit))[0]
    if count + symbol in _TIME_UNIT_NAMES:
        return _TIME_UNIT_NAMES[count + symbol]
    return (
        f"{count} {_TIME_UNIT_NAMES[symbol]}s"
        if symbol in _TIME_UNIT_NAMES
        else f"{count} {symbol}".strip()
    )


def format_time_axis(time_unit: TimeUnit) -> str:
    """Return the unit and origin of x in an equation, such as 'x in days since 1970'."""
    unit = format_time_unit(time_unit)
    if unit in _TIME_UNIT_NAMES.values():
        unit = "centuries" if unit == "century" else f"{unit}s"
    else:
        unit = f"units of {unit}"
    return f"x in {unit}" + (" since 1970" if time_unit.kind == "M" else "")


def _format_equation(fit: Fit) -> str:
    text, time_unit = f"y = {fit.slope:.6g} x", fit._options.time_unit
    if not fit._options.through_origin:
        text += f" {'-' if fit.intercept < 0 else '+'} {abs(fit.intercept):.6g}"
    if time_unit:
        text += f", {format_time_axis(time_unit)}"
        text += f" ({time_unit.calendar})" if time_unit.calendar else ""
    for name, unit in zip("xy", fit._options.units, strict=False):
        text += f", {name} in {unit}" if unit else ""
    return text


def format_error_model(fit: Fit) -> str:
    """Return the name of the fit's `errors` option, or '' for the default."""
    lags = fit._options.lags
    names = {"known": "known sigmas", "ar1": "AR(1) errors", "hac": "HAC errors"}
    return names.get(fit._options.errors, "") + ("" if lags is None else f" with lags={lags}")


def format_rsquared(rsquared: float, digit_count: int = 6) -> str:
    """Return `digit_count` digits, or as many as distinguish `rsquared` from 1."""
    if 0 < 1 - rsquared < 10.0**-digit_count:
        digit_count = min(math.ceil(-math.log10(1 - rsquared)), 16)
    return f"{rsquared:.{digit_count}g}"


def _format_pvalue(pvalue: float, log10_pvalue: float, digit_count: int) -> str:
    if not pvalue < 1e-300:
        return f"{pvalue:.{digit_count}g}"
    if not log10_pvalue > -1e9:  # The exponent then takes all the significant digits.
        return "< 1e-300" if math.isnan(log10_pvalue) else f"10^{log10_pvalue:.4g}"
    mantissa, _, carry = f"{10 ** (log10_pvalue % 1):.{min(digit_count, 4) - 1}e}".partition("e")
    return f"{mantissa}e{math.floor(log10_pvalue) + int(carry)}"


def format_repr(fit: Fit) -> str:
    options = fit._options
    parts = [f"shape={fit.shape}"] if fit.shape else []
    for name in get_field_names(fit, _REPR_FIELDS):
        value = getattr(fit, name)
        if fit.shape:
            text = np.array2string(value, precision=6, threshold=6, edgeitems=2, separator=", ")
            parts.append(f"{name}={' '.join(text.split())}")
        else:
            parts.append(f"{name}={value:.{15 if name == 'nobs' else 6}g}")
    if options.through_origin:
        parts.append("through_origin=True")
    if options.time_unit:
        parts.append(f"x_unit='{options.time_unit}'")
    if options.errors != "independent":
        parts.append(f"errors='{options.errors}'")
    return f"LineFit({', '.join(parts)})"


def _make_single_report(fit: Fit) -> Report:
    options = fit._options
    rows = [["", "estimate", "std. error", "95% low", "95% high"]]
    estimates = [("slope", fit.slope, fit.stderr)]
    if not options.through_origin:
        estimates.append(("intercept", fit.intercept, fit.intercept_stderr))
    for name, estimate, stderr in estimates:
        values = estimate, stderr, *compute_interval(fit, estimate, stderr, 0.95)
        rows.append([name, *(f"{value:.6g}" for value in values)])
    weighted = " (weighted)" if options.weighted else ""
    uncentred = "uncentred " if options.through_origin else ""
    statistics = (
        f"n = {fit.nobs:.0f}{weighted}, "
        f"df = {fit.df:.{1 if options.errors == 'ar1' else 0}f}, "
        f"{uncentred}r squared = {format_rsquared(fit.rsquared)}, "
        f"residual std = {fit.residual_std:.6g}, "
        f"p = {_format_pvalue(fit.pvalue, fit.log10_pvalue, 4)} ({options.alternative})"
    )
    return Report([_format_equation(fit)], rows, [statistics])


def _format_cell(fit: Fit, name: str, index: tuple[int, ...]) -> str:
    value = getattr(fit, name)[index]
    if name == "pvalue" and value < 1e-300:
        has_log = hasattr(fit, "log10_pvalue")
        return _format_pvalue(value, fit.log10_pvalue[index] if has_log else math.nan, 6)
    return format_rsquared(value) if name == "rsquared" else f"{value:.6g}"


def _format_labels(index: Any, positions: Array) -> list[list[str]]:
    """Return the labels at `positions` as text, in one list for each level of `index`."""
    if index is None:
        return [list(map(str, positions))]
    labels = index.take(positions)
    levels = [labels.get_level_values(level) for level in range(len(labels.names))]
    # pandas converts dates to text without a time of day if all are at midnight.
    return [
        list(map(str, level.astype(str) if level.dtype.kind == "M" else level)) for level in levels
    ]


def _make_batch_report(fit: Fit) -> Report:
    names, size = get_field_names(fit, _TABLE_FIELDS), math.prod(fit.shape)
    head_count = min(size, _EDGE_ROW_COUNT)
    flat_positions: Array = np.r_[:head_count, max(size - _EDGE_ROW_COUNT, head_count) : size]
    positions = np.unravel_index(flat_positions, fit.shape) if fit.shape else ()
    label_columns = [
        level
        for axis, index in enumerate(get_axis_indexes(fit._layout, fit.shape))
        for level in _format_labels(index, positions[axis])
    ]
    rows = [["fit", *names]]
    for row in range(len(flat_positions)):
        index = tuple(axis_positions[row] for axis_positions in positions)
        label = ", ".join(column[row] for column in label_columns)
        rows.append([label, *(_format_cell(fit, name, index) for name in names)])
    if len(flat_positions) < size:
        rows.insert(_EDGE_ROW_COUNT + 1, [f"... {size - len(flat_positions)} more"])
    uncentred = fit._options.through_origin and "rsquared" in names
    return Report([], rows, ["r squared is uncentred"] if uncentred else [])


def _make_report(fit: Fit) -> Report:
    is_batch = fit.shape or fit._options.partial
    report = _make_batch_report(fit) if is_batch else _make_single_report(fit)
    if dropped_count := np.nansum(getattr(fit, "_missing_count", 0)):
        points = "1 point was" if dropped_count == 1 else f"{dropped_count:.0f} points were"
        report.footer_lines.append(f"{points} dropped for missing values.")
    if error_model := format_error_model(fit):
        report.footer_lines.append(f"Standard errors, intervals and p are for {error_model}.")
    return report


def format_summary(fit: Fit) -> str:
    header_lines, rows, footer_lines = _make_report(fit)
    width = max(10, *(len(row[0]) for row in rows))
    lines = [row[0].ljust(width) + "".join(f" {cell:>13}" for cell in row[1:]) for row in rows]
    return "\n".join([*header_lines, *lines, *footer_lines])


def _format_elements(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def format_html(fit: Fit) -> str:
    header_lines, rows, footer_lines = _make_report(fit)
    head = f"<tr>{_format_elements('th', rows[0])}</tr>"
    body = "".join(f"<tr>{_format_elements('td', row)}</tr>" for row in rows[1:])
    # The classes stop MathJax from typesetting the text between two dollar signs in labels.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">{_format_elements("p", header_lines)}'
        f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
        f"{_format_elements('p', footer_lines)}</div>"
    )
