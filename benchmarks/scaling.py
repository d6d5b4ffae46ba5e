"""How the time grows with the size and the shape, and what containers add to it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from fitline import (
    Accumulator,
    detrend,
    fit,
    fit_ewm,
    fit_groups,
    fit_rolling,
    linregress,
    standardize,
)
from inputs import make_line, scale_size
from timing import format_duration, format_number, time_calls

SIZES = [*map(scale_size, (3, 37, 1_001, 30_011, 1_000_003, 30_000_001))]
CONVERTED_SIZES = [*map(scale_size, (101, 1_000_003))]
rng = np.random.default_rng(0)


def fit_with_accumulator(x, y, weights=None, **options):
    accumulator = Accumulator(**options)
    accumulator.update(x, y, weights=weights)
    return accumulator.fit()


def make_functions(n):
    keys = rng.integers(0, max(1, min(n // 20, 1000)), n)
    return {
        "fit": fit,
        "Accumulator": fit_with_accumulator,
        "fit_groups": lambda x, y, **options: fit_groups(x, y, keys, **options),
        "fit_rolling": lambda x, y, **o: fit_rolling(x, y, 50, min_count=9, fields=["slope"], **o),
        "rolling by": lambda x, y, **o: fit_rolling(
            x, y, 9, by=keys, center=True, fields=["slope"], **o
        ),
        "fit_ewm": lambda x, y, **o: fit_ewm(x, y, 25, fields=["slope"], **o),
        "hac": lambda x, y, **o: fit(x, y, errors="hac", **o),
        "detrend": detrend,
    }


def generate_containers(n):
    """Yield the name, x, y and options of each input that has to be converted."""
    x, y = make_line(n)
    missing_mask = rng.random(n) < 0.05
    integers = np.round(x * 8).astype(np.int64)
    nanoseconds = 1_700_000_000 * 10**9 + np.cumsum(rng.integers(1, 10**9, n))
    yield "longdouble", x.astype(np.longdouble), y.astype(np.longdouble), {}
    yield "every other element", np.repeat(x, 2)[::2], np.repeat(y, 2)[::2], {}
    yield "masked", x, np.ma.array(y, mask=missing_mask), {}
    yield "lists", x.tolist(), y.tolist(), {}
    yield "lists with None", x.tolist(), np.where(missing_mask, None, y).tolist(), {}
    yield (
        "list of datetime",
        nanoseconds.view("M8[ns]").astype("M8[us]").tolist(),
        y,
        {"x_unit": "D"},
    )
    yield "pandas", pd.Series(x), pd.Series(y), {}
    yield "pandas Int64 with NA", pd.Series(integers, dtype="Int64").mask(missing_mask), y, {}
    yield "polars", pl.Series(x), pl.Series(y), {}
    yield "polars with nulls", x, pl.from_arrow(pa.array(y, mask=missing_mask)), {}
    yield "Arrow with nulls", pa.array(integers, mask=missing_mask), pa.array(y), {}


def measure_sizes():
    rows = {}
    for n in SIZES:
        x, y = make_line(n)
        result = fit(x, y)
        calls = {
            "linregress": lambda: linregress(x, y),
            **{name: lambda f=function: f(x, y) for name, function in make_functions(n).items()},
            "fit_rolling, expanding": lambda: fit_rolling(x, y, n, min_count=2, fields=["slope"]),
            "standardize": lambda: standardize(x),
            "predict": lambda: result.predict(x),
            "residuals": lambda: result.residuals(x, y),
            "prediction_band": lambda: result.prediction_band(x),
            "inverse_predict": lambda: result.inverse_predict(y),
            "squared_error": lambda: result.squared_error(slope=x, intercept=y),
        }
        for name, time in zip(calls, time_calls(list(calls.values()), round_count=2), strict=True):
            rows.setdefault(name, [name]).append(format_duration(time))
    return ["function", *(f"n = {n:,}" for n in SIZES)], list(rows.values())


def measure_shapes():
    """Return nanoseconds per point for a batch of 6 million, in both layouts."""
    lengths = [*map(scale_size, (3, 11, 101, 301, 701, 3001, 100_003, 2_000_003))]
    rows = {}
    for n in lengths:
        x, y = rng.normal(size=n), rng.normal(size=(scale_size(6_000_009) // n, n))
        with_nans = np.where(rng.random(y.shape) < 0.05, np.nan, y) if n > 3 else y
        cases = {"rows": y, "rows, float32": y.astype(np.float32), "rows, 5% NaN": with_nans}
        cases |= {
            name.replace("rows", "columns"): np.asfortranarray(v) for name, v in cases.items()
        }
        calls = [lambda v=v: linregress(x, v, axis=1, nan_policy="omit") for v in cases.values()]
        for name, time in zip(cases, time_calls(calls, round_count=2), strict=True):
            rows.setdefault(name, [name]).append(format_number(time / y.size * 1e9))
    return ["layout of the series", *(f"n = {n:,}" for n in lengths)], list(rows.values())


def measure_conversions():
    """Time a fit of each container, beside the usual way to get arrays out of it."""
    converters = {
        "longdouble": lambda values: values.astype(np.float64),
        "every other element": np.ascontiguousarray,
        "masked": np.ma.filled,
        "lists": np.array,
        "lists with None": lambda values: np.array(values, np.float64),
        "list of datetime": lambda values: pd.Series(values).to_numpy(),
        "pandas": np.asarray,
        "pandas Int64 with NA": lambda values: np.asarray(values, np.float64),
        "polars": np.asarray,
        "polars with nulls": np.asarray,
        "Arrow with nulls": np.asarray,
    }
    header, rows = ["input"], {}
    for n in CONVERTED_SIZES:
        header += [f"fit, {n:,}", "converting alone"]
        for name, x, y, options in generate_containers(n):
            calls = [
                lambda: fit(x, y, **options),
                lambda: (converters[name](x), converters[name](y)),
            ]
            rows.setdefault(name, [name]).extend(
                map(format_duration, time_calls(calls, round_count=2))
            )
    return header, list(rows.values())
