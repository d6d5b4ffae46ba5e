"""A search for slow inputs: each public function with its default arguments, crossed with dtypes,
missing values, weights, dates and sizes.

A cell is the plain float64 input with some variations. Its neighbours have one variation fewer. A
cell is listed if it costs over twice as much as each of them, so a slowdown is listed once, at the
variation that causes it.
"""

import itertools
import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
import xarray as xr

import fitline
import fitline.polars
import fitline.xarray
from inputs import scale_size
from timing import format_duration, format_number, time_calls

rng = np.random.default_rng(0)
SHAPES = [(60,), (scale_size(100_003),), (60, 9), (240, scale_size(500))]
SLOWDOWN_THRESHOLD = 2
PAIRED_SERIES_COUNT = 24  # the series of x that meet every series of y


@dataclass(frozen=True)
class Cell:
    x: object
    y: object
    weights: object = None
    x_unit: str | None = None

    def get_options(self, *without):
        names = {"weights", "x_unit"} - set(without)
        return {name: getattr(self, name) for name in names}


def draw_mask(values, fraction=0.05):
    return rng.random(np.shape(values)) < fraction


def make_cast(dtype):
    return lambda cell: replace(cell, y=cell.y.astype(dtype))


def make_y_variation(change):
    return lambda cell: replace(cell, y=change(cell.y))


def blank_first_row(y):
    y = y.copy()
    y[0] = np.nan
    return y


def convert_x_to_dates(cell):
    ticks = 1_700_000_000 * 10**9 + (cell.x * 10**9).astype(np.int64)
    return replace(cell, x=ticks.view("M8[ns]"), x_unit="D")


TYPES = {name: make_cast(name) for name in ("float32", "int16", "int64", ">f8")}
MISSING_VALUES = {
    "an empty mask": make_y_variation(lambda y: np.ma.array(y, mask=draw_mask(y, 0))),
    "5% masked": make_y_variation(lambda y: np.ma.array(y, mask=draw_mask(y))),
    "5% NaN": make_y_variation(lambda y: np.where(draw_mask(y), np.nan, y).astype(y.dtype)),
    "a blank first row": make_y_variation(blank_first_row),
}
WEIGHTS = {"weights": lambda cell: replace(cell, weights=rng.uniform(0.5, 2, len(cell.x)))}
DATES = {"dates": convert_x_to_dates}
UNCROSSED = {  # These variations are not crossed with the others.
    **{name: make_cast(name) for name in ("float16", "uint8", "longdouble")},
    "Fortran order": make_y_variation(np.asfortranarray),
    "every other element": make_y_variation(lambda y: np.repeat(y, 2, axis=-1)[..., ::2]),
    "float32 near 0": make_y_variation(lambda y: (y - 150).astype(np.float32)),
    "90% zeros": make_y_variation(lambda y: np.where(draw_mask(y, 0.9), 0, y)),
    "outliers of 1e20": make_y_variation(lambda y: np.where(draw_mask(y), 1e20, y)),
    "times 1e200": make_y_variation(lambda y: y * 1e200),
    "x offset by 1e12": lambda cell: replace(cell, x=cell.x + 1e12),
    "x masked": lambda cell: replace(cell, x=np.ma.array(cell.x, mask=draw_mask(cell.x))),
    "half the weights 0": lambda cell: replace(cell, weights=1.0 * draw_mask(cell.x, 0.5)),
}
VARIATIONS = TYPES | MISSING_VALUES | WEIGHTS | DATES | UNCROSSED


def generate_cells(shape):
    """Yield the variations and the input of each cell, after those of its neighbours."""
    plain = Cell(np.cumsum(rng.uniform(0.5, 1.5, shape[0])), rng.normal(150, 9, shape))
    crossed = itertools.product(
        *([None, *kind] for kind in (TYPES, MISSING_VALUES, WEIGHTS, DATES))
    )
    for chosen in [*crossed, *zip(UNCROSSED)]:
        names, cell = tuple(filter(None, chosen)), plain
        if {"int16", "int64"} & {*names} and {"5% NaN", "a blank first row"} & {*names}:
            continue
        for name in names:
            cell = VARIATIONS[name](cell)
        yield names, cell


def fit_with_accumulator(x, y, weights, **options):
    accumulator = fitline.Accumulator(**options)
    accumulator.update(x, y, weights=weights)
    return accumulator.fit()


def make_array_calls(cell, keys):
    x, y, options = cell.x, cell.y, cell.get_options()
    fit = partial(fitline.fit, x, y, **options)
    fits, steps = fit(), x.reshape(-1, *[1] * (y.ndim - 1))
    calls = {
        "fit": fit,
        "ar1": partial(fit, errors="ar1"),
        "hac": partial(fit, errors="hac"),
        "Accumulator": partial(fit_with_accumulator, x, y, **options),
        "fit_groups": partial(fitline.fit_groups, x, y, keys, **options),
        "fit_rolling": partial(fitline.fit_rolling, x, y, 20, **options),
        "fit_ewm": partial(fitline.fit_ewm, x, y, 25, **options),
        "detrend": partial(fitline.detrend, x, y, **cell.get_options("x_unit")),
        "residuals": partial(fits.residuals, x, y),
    }
    if cell.weights is None and cell.x_unit is None:
        calls["linregress"] = partial(fitline.linregress, steps, y, nan_policy="omit")
        calls["standardize"] = partial(fitline.standardize, y)
    if y.dtype == np.float64 and np.isfinite(y).all():  # These two do not read y.
        calls["predict"] = partial(fits.predict, steps)
        calls["confidence_band"] = partial(fits.confidence_band, steps)
    if y.ndim > 1 and cell.x_unit is None:
        weights = None if cell.weights is None else cell.weights[:, None, None]
        calls["all pairs"] = partial(
            fitline.fit,
            y[:, :PAIRED_SERIES_COUNT, None],
            y[:, None, PAIRED_SERIES_COUNT : 4 * PAIRED_SERIES_COUNT]
            if y.shape[1] > PAIRED_SERIES_COUNT
            else y[::-1, None],
            **options | {"weights": weights},
        )
    return calls


def make_labelled_calls(cell, keys):
    """Return the calls on xarray and polars, for the input that those can hold."""
    x, y, options = cell.x, cell.y, cell.get_options("weights")
    if np.ma.isMA(x) or np.ma.isMA(y):
        return {}
    if y.ndim > 1:
        cube, options = xr.DataArray(y, {"time": x}, ("time", "site")), cell.get_options()
        return {"xarray.fit": partial(fitline.xarray.fit, "time", cube, dim="time", **options)}
    if y.dtype not in (np.float64, np.float32, np.int16, np.int64):
        return {}
    frame = pl.DataFrame({"x": x, "y": y, "key": keys, "w": cell.weights})
    options["weights"] = None if cell.weights is None else "w"
    return {
        "fit_table": partial(fitline.fit_table, frame, "x", "y", by="key", **options),
        "polars.fit": partial(frame.group_by("key").agg, fitline.polars.fit("x", "y", **options)),
    }


def measure_slowdowns(shapes=SHAPES):
    warnings.simplefilter("ignore", RuntimeWarning)
    slowdowns = []
    for shape in shapes:
        keys = rng.integers(0, min(shape[0] // 20, 1000), shape[0])
        seconds = {}
        for names, cell in generate_cells(shape):
            for function, call in (
                make_array_calls(cell, keys) | make_labelled_calls(cell, keys)
            ).items():
                (cost,) = time_calls([call], round_count=2, batch_seconds=0.001)
                neighbours = [
                    seconds[function, fewer]
                    for fewer in itertools.combinations(names, max(len(names) - 1, 0))
                    if (function, fewer) in seconds
                ]
                neighbour_cost, neighbour_call = max(
                    neighbours, key=lambda timed: timed[0], default=(cost, call)
                )
                if (
                    cost > SLOWDOWN_THRESHOLD * neighbour_cost
                ):  # Repeat both, interleaved, to rule out noise.
                    cost, neighbour_cost = time_calls(
                        [call, neighbour_call], round_count=3, batch_seconds=0.003
                    )
                if cost > SLOWDOWN_THRESHOLD * neighbour_cost:
                    size = " x ".join(f"{length:,}" for length in shape)
                    slowdowns.append(
                        (cost / neighbour_cost, function, size, ", ".join(names), cost)
                    )
                seconds[function, names] = cost, call
    rows = [
        [*cell, format_duration(cost), format_number(ratio)]
        for ratio, *cell, cost in sorted(slowdowns)[::-1]
    ]
    return ["function", "size", "input", "time", "times its slowest neighbour"], rows
