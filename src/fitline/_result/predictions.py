"""Predictions, residuals and intervals. They start from the centroid, to avoid cancellation."""

import numbers
from functools import lru_cache
from typing import Any

import numpy as np

from .._input.column import read_column, read_numbers
from .._input.concatenate import make_ragged_error
from .._input.dates import get_tick_length, is_blank, merge_calendars, merge_zones, require_times
from .._input.points import compute_lazy_columns
from .._input.shapes import broadcast_shapes
from .._input.types import Data
from .._kernel import kernel
from .._kernel.columns import DIMENSIONLESS
from .._kernel.records import Band, Column, Floats, Line, Shape
from .alignment import Columns, Role, align_arguments, format_broadcast_advice
from .fields import Fields

type Fit = Fields[Any]
_ZERO = Column(np.zeros(()))
_UNIT_INDICES = {"x": 0, "y": 1, "intercept": 1, "weights": 2}  # in kernel.FitOptions.units


def evaluate(
    x: Column,
    line: Line,
    y: Column | None = None,
    band: Band | None = None,
    weights: Column | None = None,
    name: str = "x",
    workers: int = 1,
) -> Any:
    """Return the Line at x minus y, or the two edges of `band`. In errors, x is `name`."""
    result = kernel.evaluate(x, y, weights, line, band, workers)
    if result is None:
        columns = {name: x, "the other values": y, "weights": weights}
        shapes = {label: column.values.shape for label, column in columns.items() if column}
        batch_shape = np.broadcast(*line, *band or ()).shape
        advice = format_broadcast_advice(name, x.values.ndim, batch_shape)
        broadcast_shapes(shapes | {"the fit": batch_shape}, advice)
    return result


def read_arguments(fit: Fit, by_position: bool = False, **arguments: Data) -> Columns:
    """Read the arguments into memory, and check their units. Weights of None are omitted."""
    columns = {}
    has_lazy_column = False
    for name, values in arguments.items():
        if values is not None or name != "weights":
            columns[name] = column = read_column(values, name)
            has_lazy_column |= column.is_lazy
    if has_lazy_column:
        loaded_columns = compute_lazy_columns([*columns.values()], [*columns], by_position)
        columns = dict(zip(columns, loaded_columns, strict=True))  # type: ignore[arg-type]
    for name, column in columns.items():
        if column.offsets is not None:
            raise make_ragged_error(name)
        if name != "x":
            read_numbers(column, name)
        if column.unit:
            _check_unit(fit, column.unit, name)
    return columns


def _check_unit(fit: Fit, unit: str, name: str) -> None:
    fitted = fit._options.units[_UNIT_INDICES[name]] if name in _UNIT_INDICES else ""
    if unit != (fitted or DIMENSIONLESS):
        raise TypeError(
            f"{name} is in {unit}, and the fit takes it "
            + (f"in {fitted}. Convert it, or" if fitted else "as a plain number. Convert it and")
            + " strip the unit, as with .value or .magnitude."
        )


def make_line(fit: Fit, x: Column | None = None) -> Line:
    """Return the fitted line as its slope and its centroid. `factor` converts the unit of x."""
    options, (factor, factor_low) = fit._options, (1.0, 0.0)
    if x is not None and options.time_unit:
        factor, factor_low = options.time_unit.get_factor(get_tick_length(x.values.dtype))
    if options.through_origin:
        return Line(slope=fit.slope, factor=factor, factor_low=factor_low)
    return Line(
        x=fit.x_mean,
        x_low=fit._x_mean_low,
        y=fit.y_mean,
        y_low=fit._y_mean_low,
        slope=fit.slope,
        factor=factor,
        factor_low=factor_low,
    )


def check_fitted_x(options: kernel.FitOptions, x: Column) -> Column:
    """Check that x is of the kind that was fitted: numbers, dates or durations."""
    time_unit, kind = options.time_unit, x.kind
    if time_unit is None and kind not in ("M", "m"):
        return x
    # A column of missing values has an arbitrary dtype, calendar and zone.
    if time_unit and ((kind, x.calendar, x.zone) == time_unit[1:] or is_blank(x)):
        return require_times(x)
    if time_unit is None or kind != time_unit.kind:
        fitted = {"M": "dates", "m": "durations"}[time_unit.kind] if time_unit else "numbers"
        raise TypeError(f"This line was fitted to {fitted}, so x must hold {fitted}.")
    merge_calendars(time_unit.calendar, x.calendar)
    merge_zones(time_unit.zone, x.zone)
    return require_times(x)


def to_float64(column: Column) -> Floats:
    """Convert to float64, with NaN for what is missing or masked."""
    floats = column.values.astype(np.float64, copy=False)
    return (floats if column.mask is None else np.where(column.mask, np.nan, floats))[()]


def _expand_record(record: Any, new_axes: Shape) -> Any:
    """Insert `new_axes` into each array of a Line or a Band."""
    if not new_axes:
        return record
    return type(record)(*(np.expand_dims(v, new_axes) if np.ndim(v) else v for v in record))


def _evaluate_fit(fit: Fit, columns: Columns, new_axes: Shape, band: Band | None = None) -> Any:
    """Call `evaluate` for the fitted line and the results of `align_arguments`."""
    options = fit._options
    x = check_fitted_x(options, columns["x"])
    line = _expand_record(make_line(fit, x), new_axes)
    band = band and _expand_record(band, new_axes)
    return evaluate(x, line, columns.get("y"), band, columns.get("weights"), "x", options.workers)


def predict(fit: Fit, x: Data) -> Floats:
    columns, new_axes = align_arguments(fit, read_arguments(fit, x=x), Role.NEW_VALUES)
    return _evaluate_fit(fit, columns, new_axes)


def read_data(fit: Fit, x: Data, y: Data, weights: Data = None) -> tuple[Columns, Shape]:
    """Read and align points that have the layout of the fitted data."""
    if x is None and not fit._options.time_unit:
        columns = read_arguments(fit, by_position=True, y=y, weights=weights)
        return align_arguments(fit, columns, Role.DATA_WITHOUT_X)
    return align_arguments(fit, read_arguments(fit, x=x, y=y, weights=weights), Role.DATA)


def compute_residuals(fit: Fit, x: Data, y: Data) -> Floats:
    result = _evaluate_fit(fit, *read_data(fit, x, y))
    return np.subtract(0.0, result, out=result if result.ndim else None)


@lru_cache(maxsize=256)
def _compute_scalar_quantile(level: float, df: float) -> float:
    return float(kernel.compute_t_quantiles(level, df))


def compute_t_quantile(level: float, df: Floats) -> Floats:
    """Return the half-width of a two-sided interval at `level`, in standard errors."""
    if type(level) is not float and not isinstance(level, numbers.Real):
        raise TypeError(f"confidence_level must be one number, such as 0.95, not {level!r}.")
    if not 0 < level < 1:
        raise ValueError(f"confidence_level must be between 0 and 1, such as 0.95. It is {level}.")
    if isinstance(df, float):
        return _compute_scalar_quantile(level, float(df))
    return kernel.compute_t_quantiles(float(level), df)


def _compute_critical_value(fit: Fit, level: float) -> Floats:
    errors = fit._options.errors
    df = fit._test_df if errors == "known" else fit.df
    # If many fits share a few integer values of df, a lookup table needs fewer quantiles.
    if (
        errors != "ar1"
        and not isinstance(df, float)
        and (max_df := df.max(initial=0)) < df.size // 2
    ):
        return compute_t_quantile(level, np.arange(max_df + 1))[df.astype(np.intp)]
    return compute_t_quantile(level, df)


def compute_interval(
    fit: Fit, estimate: Floats, error: Floats, level: float
) -> tuple[Floats, Floats]:
    half_width = _compute_critical_value(fit, level) * error
    return estimate - half_width, estimate + half_width


def _get_observation_std(fit: Fit, weights: Data) -> Floats:
    """Return the standard deviation of a new observation of weight 1."""
    if weights is None and fit._options.weighted:
        raise ValueError(
            "This fit is weighted, so the variance of a new observation depends on its weight. "
            "Pass weights=, on the same scale as those of the fit."
        )
    if weights is not None and not fit._options.weighted:
        raise ValueError(
            "weights has no scale, because this fit is unweighted. Omit weights, or fit with "
            "weights."
        )
    return 1.0 if fit._options.errors == "known" else fit.residual_std


def _make_band(fit: Fit, level: float, noise: Floats) -> Band:
    t = _compute_critical_value(fit, level)
    shift = fit._pivot_shift if fit._options.errors in ("ar1", "hac") else 0.0
    return Band(
        min_half_width=t * fit._pivot_stderr, slope=t * fit.stderr, noise=t * noise, shift=shift
    )


def compute_band(
    fit: Fit, x: Data, level: float, is_prediction: bool, weights: Data = None
) -> tuple[Floats, Floats]:
    arguments = read_arguments(fit, x=x, weights=weights)
    columns, new_axes = align_arguments(fit, arguments, Role.NEW_VALUES)
    band = _make_band(fit, level, _get_observation_std(fit, weights) if is_prediction else 0.0)
    return _evaluate_fit(fit, columns, new_axes, band)  # type: ignore[no-any-return]


def _has_true(flags: Any) -> bool:
    return bool(flags.any() if flags.ndim else flags)  # any() of a scalar takes ten times as long


def _validate_positive(column: Column, name: str, finite: bool) -> Floats:
    floats = to_float64(column)
    if _has_true((floats <= 0) | (floats == np.inf) if finite else floats <= 0):
        raise ValueError(f"{name} must be positive{' and finite' * finite} for a new observation.")
    return floats


def inverse_predict(
    fit: Fit, y: Data, level: float, replicates: Data, weights: Data
) -> tuple[Any, Any, Any]:
    arguments = read_arguments(fit, y=y, replicates=replicates, weights=weights)
    columns, new_axes = align_arguments(fit, arguments, Role.NEW_VALUES)
    band = _expand_record(_make_band(fit, level, _get_observation_std(fit, weights)), new_axes)
    line = _expand_record(make_line(fit), new_axes)
    sqrt_weight = np.sqrt(_validate_positive(columns["replicates"], "replicates", finite=False))
    if weights is not None:
        sqrt_weight = sqrt_weight * np.sqrt(
            _validate_positive(columns["weights"], "weights", finite=True)
        )
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        inverse_slope = 1 / line.slope + 0 / line.slope  # NaN if the slope is 0
        inverse_band = Band(
            min_half_width=band.min_half_width * inverse_slope,
            slope=band.slope * inverse_slope * inverse_slope,
            noise=band.noise / sqrt_weight * inverse_slope,
            shift=band.shift * line.slope,
        )
    inverse = Line(x=line.y, x_low=line.y_low, y=line.x, y_low=line.x_low, slope=inverse_slope)
    x = evaluate(columns["y"], inverse, name="y")
    low, high = evaluate(columns["y"], inverse, band=inverse_band, name="y")
    # If the slope's confidence interval contains 0, the interval of x is unbounded.
    if _has_true(unbounded := (band.slope >= abs(line.slope)) & (band.slope > 0)):
        unbounded = unbounded & ~np.isnan(to_float64(columns["y"]) + 1 / sqrt_weight)
        low, high = np.where(unbounded, -np.inf, low)[()], np.where(unbounded, np.inf, high)[()]
    time_unit = fit._options.time_unit
    return tuple(map(time_unit.convert_to_times, (x, low, high))) if time_unit else (x, low, high)


def compute_squared_error(fit: Fit, slope: Data, intercept: Data) -> Floats:
    """Return SSE + W * (mean residual)**2 + Sxx * (change of slope)**2, for total weight W."""
    columns = align_arguments(
        fit, read_arguments(fit, slope=slope, intercept=intercept), Role.FIELDS
    )[0]
    slope = to_float64(columns["slope"])
    line = Line(
        x=fit.x_mean, x_low=fit._x_mean_low, y=fit.y_mean, y_low=fit._y_mean_low, slope=slope
    )
    mean_residual = evaluate(_ZERO, line, columns["intercept"])
    best_slope, min_sse = fit.slope, fit.sse
    if fit._options.through_origin:
        best_slope, min_sse = fit._free_slope, fit._free_sse
    weight = fit._root_weight
    with np.errstate(over="ignore", invalid="ignore"):
        return (
            min_sse
            + (weight * mean_residual) ** 2
            + (weight * fit._x_spread * (slope - best_slope)) ** 2
        )


def compute_covariance(fit: Fit) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        slope, intercept = fit.stderr**2, fit.intercept_stderr**2
        pivot = 0.0 if fit._options.through_origin else fit.x_mean + fit._pivot_shift
        cross_term = 0.0 - fit.stderr * (fit.stderr * pivot)
    return np.stack([slope, cross_term, cross_term, intercept], axis=-1).reshape(*fit.shape, 2, 2)
