"""Plots of one fit, with matplotlib."""

import math
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib import collections, dates, pyplot

from .._input.dates import CalendarDuration, get_tick_length
from .._input.extras import require_extra
from .._input.shapes import broadcast_shapes
from .._input.types import Data
from .._kernel.records import Array, Column
from .plot_labels import escape_text, format_axis_labels, format_band_label, format_line_label
from .predictions import (
    Fit,
    check_fitted_x,
    compute_band,
    compute_residuals,
    predict,
    read_data,
    to_float64,
)

_LINEAR_SAMPLE_COUNT = 200
_SAMPLES_PER_DECADE = 10  # On log-log axes, a chord then deviates from the line by under 0.2%.
_MIN_DECADE_COUNT = 6
_MAX_VECTOR_POINTS = 5000  # More points are rasterized, to keep saved files small.
_LEGEND_MARGIN = 0.02  # the distance from the legend to the data, as a fraction of the axes
_MIN_DATA_HEIGHT = 0.25  # The data keep this fraction of the axes under a tall legend.
_BAND_STYLES = {
    "confidence": {"alpha": 0.3, "zorder": 2, "linewidth": 0},
    "prediction": {"alpha": 0.1, "zorder": 1, "linewidth": 0},
}
_LEGEND_STYLE = {
    "fontsize": "small",
    "frameon": False,
    "handlelength": 1.2,
    "handletextpad": 0.5,
    "labelspacing": 0.25,
    "borderpad": 0.1,
}


class PlotPoints(NamedTuple):
    """The valid points to draw."""

    x: Column
    y: Array
    weights: Array | None


def _read_valid_points(fit: Fit, x: Data, y: Data, weights: Data) -> PlotPoints:
    """Read the points, and drop those that are missing, infinite or of weight 0."""
    columns, _ = read_data(fit, x, y, weights)
    if x is None:  # Only the kernel can read implicit positions.
        columns["x"] = Column(np.arange(columns["y"].values.size))
    x_column = check_fitted_x(fit._options, columns["x"])
    shape = broadcast_shapes({name: column.values.shape for name, column in columns.items()})
    weight_values = 1.0 if weights is None else to_float64(columns["weights"])
    x_values, y_values, weight_values = (
        np.broadcast_to(values, shape)
        for values in (x_column.values, to_float64(columns["y"]), weight_values)
    )
    is_valid = np.isfinite(x_values) & np.isfinite(y_values) & (weight_values > 0)
    if x_column.mask is not None:
        is_valid &= ~x_column.mask
    return PlotPoints(
        x=Column(x_values[is_valid], calendar=x_column.calendar),
        y=y_values[is_valid],
        weights=None if weights is None else weight_values[is_valid],
    )


def _read_points(fit: Fit, x: Data, y: Data, weights: Data) -> PlotPoints:
    """Read the points. Use the fit's stored weights if they reproduce its weighted mean of y."""
    if fit.shape:
        raise ValueError(
            f"A plot shows one fit, but this batch has shape {fit.shape}. Select one with fits[i]."
        )
    stored_weights = fit._options.point_weights
    if weights is None and stored_weights is not None and np.shape(y) == stored_weights.shape:
        points = _read_valid_points(fit, x, y, stored_weights)
        if points.y.size:
            mean = np.average(points.y, weights=points.weights)
            if np.isclose(mean, fit.y_mean, rtol=1e-12, atol=1e-12 * np.ptp(points.y)):
                return points
    return _read_valid_points(fit, x, y, weights)


def _to_axis_values(x: Array, fit: Fit) -> Array:
    """Convert durations and cftime dates to numbers, since matplotlib has no axis for them."""
    unit = fit._options.time_unit
    if unit is None or (unit.kind == "M" and not unit.calendar):
        return x
    origin = 0
    if unit.calendar:
        year = CalendarDuration(months=12, fixed=0).get_mean_length(unit.calendar)
        unit, origin = unit._replace(length=year), 1970
    values: Array = origin + x.astype(np.int64) * unit.get_factor(get_tick_length(x.dtype))[0]
    return values


def _compute_sample_fractions(fit: Fit, x: Column) -> Array:
    """Return where to sample the line, as sorted fractions of the range of x.

    matplotlib joins samples by straight segments on the screen, and the scale of an axis can change
    later. A nonlinear scale magnifies an end of the range, or the neighbourhood of x = 0 or y = 0,
    so geometric sequences of samples approach each of those.
    """
    x_values = x.values.astype(np.float64)
    magnitudes = np.log10(np.abs(x_values[x_values != 0]))
    decade_count = _MIN_DECADE_COUNT + math.ceil(np.ptp(magnitudes) if magnitudes.size else 0)
    offsets = np.logspace(-decade_count, 0, _SAMPLES_PER_DECADE * decade_count)
    endpoints = x._replace(values=x.values[[x.values.argmin(), x.values.argmax()]])
    with np.errstate(all="ignore"):
        zeros = [
            1 / (1 - high / low)
            for low, high in (endpoints.values.astype(np.float64), predict(fit, endpoints))
        ]
    fractions = np.append(
        np.add.outer([0, 1, *zeros], [-offsets, offsets]), np.linspace(0, 1, _LINEAR_SAMPLE_COUNT)
    )
    return np.unique(fractions[(fractions >= 0) & (fractions <= 1)])


def _make_grid(fit: Fit, x: Column) -> Column:
    """Return sorted samples of the range of x, in a dtype that keeps the precision of x."""
    if not x.values.size:
        return x
    fractions, kind = _compute_sample_fractions(fit, x), x.values.dtype.kind
    low, high = x.values.min(), x.values.max()
    if kind not in "Mm" and (kind == "f" or max(-int(low), int(high)) < 2**53):
        return Column(np.sort(float(low) * (1 - fractions) + float(high) * fractions))
    if kind in "Mm" and np.datetime_data(low.dtype)[0] in ("W", "D", "h", "m", "s"):
        low, high = (end.astype(f"{kind}8[ms]") for end in (low, high))  # for a smooth curve
    first, last = (int(end if kind == "u" else end.astype(np.int64)) for end in (low, high))
    ratios = map(float.as_integer_ratio, fractions)
    ticks = [first + (last - first) * numerator // denominator for numerator, denominator in ratios]
    return x._replace(values=np.array(ticks, low.dtype))


def _get_axes(ax: Any) -> Any:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def _draw_points(ax: Any, fit: Fit, points: PlotPoints, color: Any) -> None:
    """Draw the points. They are grey unless `color` has to distinguish the points of two fits."""
    x = _to_axis_values(points.x.values, fit)
    style = {"color": "0.3", "alpha": 0.7} if color is None else {"color": color, "alpha": 0.5}
    style |= {"zorder": 1.5, "rasterized": x.size > _MAX_VECTOR_POINTS}
    if fit._options.errors == "known" and points.weights is not None:
        ax.errorbar(x, points.y, points.weights**-0.5, fmt="none", elinewidth=1, **style)
    # Markers shrink as their density grows. Their area is in square points of 1/72 inch.
    width_inches = ax.bbox.width / ax.figure.dpi
    area = np.clip(45 * width_inches / np.sqrt(max(x.size, 1)), 1, 16)
    ax.scatter(x, points.y, s=area, linewidths=0, **style)
    if x.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def _set_axis_labels(ax: Any, x_label: str, y_label: str) -> None:
    for artist, text in ((ax.xaxis.label, x_label), (ax.yaxis.label, y_label)):
        if not artist.get_text():
            artist.set_text(escape_text(text, artist.get_usetex(), artist.get_parse_math()))


def _extend_y_axis(ax: Any, legend: Any) -> None:
    """Extend the y axis until the legend overlaps no data, unless its limits were set."""
    ax.autoscale_view()
    data_to_axes = ax.transData - ax.transAxes
    box = legend.get_window_extent().transformed(ax.transAxes.inverted())
    vertices = [line.get_xydata() for line in ax.lines if line.get_transform() == ax.transData]
    for collection in ax.collections:
        if isinstance(collection, collections.PathCollection):
            vertices.append(collection.get_offsets())
        elif collection.get_transform() == ax.transData:
            vertices += [path.vertices for path in collection.get_paths()]
    x, y = data_to_axes.transform(np.asarray(np.concatenate(vertices))).T
    in_columns = (x > box.x0 - _LEGEND_MARGIN) & (x < box.x1 + _LEGEND_MARGIN) & np.isfinite(y)
    top = y[in_columns].max(initial=0) / max(box.y0 - _LEGEND_MARGIN, _MIN_DATA_HEIGHT)
    if top > 1:
        ax.update_datalim([data_to_axes.inverted().transform((0.5, top))], updatex=False)
        ax.autoscale_view()


def plot_fit(
    fit: Fit,
    x: Data,
    y: Data,
    ax: Any,
    *,
    label: str | None,
    weights: Data,
    color: Any,
    confidence_level: float,
    confidence_band: bool,
    prediction_band: bool,
) -> Any:
    points, options = _read_points(fit, x, y, weights), fit._options
    require_extra("plot", "matplotlib")
    grid = _make_grid(fit, points.x)
    grid_x, grid_y = _to_axis_values(grid.values, fit), predict(fit, grid)
    bands = {}
    if confidence_band and not options.exponential:
        bands["confidence"] = compute_band(fit, grid, confidence_level, is_prediction=False)
    # After a weighted fit, the variance of a new observation depends on its unknown weight.
    if prediction_band and not (options.exponential or options.weighted):
        bands["prediction"] = compute_band(fit, grid, confidence_level, is_prediction=True)
    line_label = (
        format_line_label(fit, x, y, points.y, confidence_level) if label is None else label
    )

    ax = _get_axes(ax)
    is_only_fit = not ax.has_data() and label is None and color is None
    # Each artist is added with the two ends of the grid, which alone set the data limits. The
    # samples near zero would extend a logarithmic axis by many decades.
    endpoints = [0, -1] if grid_x.size else []
    (line,) = ax.plot(grid_x[endpoints], grid_y[endpoints], label=line_label, color=color, zorder=3)
    line.set_data(grid_x, grid_y)
    color = line.get_color()
    for name, (low, high) in bands.items():
        band_label = format_band_label(name, confidence_level)
        is_listed = band_label in ax.get_legend_handles_labels()[1]
        style = {"label": "" if is_listed else band_label, "color": color, **_BAND_STYLES[name]}
        ax.fill_between(grid_x[endpoints], low[endpoints], high[endpoints], **style).set_data(
            grid_x, low, high
        )
    _draw_points(ax, fit, points, None if is_only_fit else color)
    _set_axis_labels(ax, *format_axis_labels(fit, x, y))
    legend_location = "upper left" if fit.slope >= 0 else "upper right"
    legend = ax.legend(loc=legend_location, **_LEGEND_STYLE)
    _extend_y_axis(ax, legend)
    if points.y.size <= _MAX_VECTOR_POINTS:
        legend.set_loc("best")  # This is evaluated at each draw, so it follows a change of scale.
    return ax


def plot_residuals(fit: Fit, x: Data, y: Data, ax: Any) -> Any:
    points = _read_points(fit, x, y, weights=None)
    require_extra("plot", "matplotlib")
    points = points._replace(y=compute_residuals(fit, points.x, points.y))
    ax = _get_axes(ax)
    _draw_points(ax, fit, points, color=None)
    ax.axhline(0, zorder=1)
    _set_axis_labels(ax, *format_axis_labels(fit, x, y, y_name="residual"))
    return ax
